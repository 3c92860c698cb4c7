"""Our design: a small GRU that follows the most disturbed machines from frame to frame."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from gridlib.errors import InputError
from gridlib.monitor import gru, storage
from gridlib.monitor.design import TRIPPED, Design, Reading, Tracker
from gridlib.monitor.frames import blocks, sample_rate
from gridlib.monitor.labels import ALERT, STATES
from gridlib.monitor.noise import add_noise
from gridlib.monitor.scores import first_alarms, outcomes
from gridlib.monitor.swing_gru.channels import Channels
from gridlib.monitor.swing_gru.examples import Viewing, draw_examples
from gridlib.monitor.swing_gru.inputs import Swings, apart
from gridlib.monitor.swing_gru.recurrence import Recurrence, shapes
from gridlib.monitor.swing_gru.swings import POLE_SLIP
from gridlib.monitor.thresholds import choose_threshold, hold_out, trade_off
from gridlib.monitor.uncertainty import intervals

SHIPPED = Path(__file__).with_name("any-grid.npz")
UNITS = 32  # of a network that is trained from nothing
BATCH = 64
RATES = {True: 2e-3, False: 6e-3}  # of learning, by whether it starts from the shipped weights
BACKSTOP = {True: 300.0, False: POLE_SLIP}  # degrees, by whether tripped machines are looked for
CERTAIN = np.arange(len(STATES)) == ALERT
PIECE = 2_000  # scenario-frames that pass through the network at once


class BestDesign(Design):
    """The default design of `Monitor`. It is given no fault times and keeps no window.

    - `regions`: lists of machine names. Each region is watched on its own, from its own machines
      alone, and the first to be sure raises the alarm. By default all machines are one region.
    - `noise`: the total vector error to train for. Give `fit` clean runs: it adds fresh noise.
    - `outages`: whether to train for every flaw of `add_flaw`, for machines with no PMU, and for
      records that begin in the middle of an event.
    - `steps`: of training. By default they grow with the number of runs.
    - `head_start`: whether to begin from the weights that ship for any grid. If not, a smaller
      network learns from the given runs alone.
    - `guards`: whether to set aside bad channels, jumps of the clock, and machines that trip soon
      after a fault.
    """

    def __init__(
        self,
        seed: int = 0,
        regions: Sequence[Sequence[str]] | None = None,
        noise: float = 0.01,
        outages: bool = True,
        steps: int | None = None,
        head_start: bool = True,
        guards: bool = True,
    ) -> None:
        if not 0 <= noise < 0.5:
            raise InputError(f"noise is a fraction below 0.5 (0.01 is 1 %), not {noise}.")
        if steps is not None and steps < 1:
            raise InputError(f"steps must be 1 or more, not {steps}.")
        if regions is not None and (not len(regions) or any(isinstance(r, str) for r in regions)):
            raise InputError(
                "regions is a list of lists of machine names, such as [['10:1', ...]]."
            )
        self.seed, self.noise, self.outages = seed, float(noise), bool(outages)
        self.regions = None if regions is None else [list(map(str, r)) for r in regions]
        self.steps = None if steps is None else int(steps)
        self.head_start, self.guards = bool(head_start), bool(guards)

    def fit(self, runs: xr.Dataset) -> None:
        """Train on most fault sites, choose the threshold on the others, and then train on all.

        A site left out for good would be one that the monitor never learns, however many runs it
        has. Where few sites are unstable, that is a large part of what there is to know.
        """
        from gridlib.monitor.swing_gru import training  # only training needs TensorFlow

        self._locate([str(name) for name in runs.machine.values], sample_rate(runs))
        rng = np.random.default_rng(self.seed)
        held = hold_out(runs, self.seed)
        per_step = 5 if self.head_start else 2
        steps = self.steps or int(np.clip(runs.sizes["scenario"] // per_step, 300, 3000))
        viewing = Viewing(self._members, self.noise, self.outages, self.guards)
        examples = draw_examples(runs, min(12 * steps, 36_000) + 200, viewing, rng)
        if self.head_start:
            shipped = storage.read(SHIPPED)[1]
            blank = np.zeros((self._machines + 1, shipped["traits"].shape[1]), np.float32)
            self._weights = shipped | {"traits": blank}
        else:
            fresh = training.build(UNITS, self._machines, int(rng.integers(2**30)))
            self._weights = training.weights_of(fresh)

        def learn(pool: np.ndarray, steps: int, rate: float) -> None:
            batches = rng.choice(np.flatnonzero(pool), (steps, BATCH))
            rates = training.schedule(steps, rate)
            self._weights = training.train(self._weights, examples, batches, rates)

        learn(~held[examples.run], steps - steps // 3, RATES[self.head_start])
        self._validate(runs.isel(scenario=held))
        learn(examples.run >= 0, steps // 3, RATES[self.head_start] / 2)

    def _validate(self, runs: xr.Dataset) -> None:
        alerts = []
        for block in blocks(runs):
            noisy = add_noise(block, self.noise, seed=self.seed)
            reading = self.tracker(block.sizes["scenario"])(noisy.vm.values, noisy.va.values)
            alerts.append(reading.probabilities[..., ALERT].copy())
        alert = np.concatenate(alerts)
        self.threshold = choose_threshold(trade_off(alert, runs))
        self.validation = intervals(outcomes(first_alarms(alert > self.threshold, runs), runs))

    def tracker(self, scenarios: int) -> Tracker:
        """Report, for each frame, what the most worried region says."""
        watchers = [
            (
                members,
                Channels(scenarios, len(members), self._rate),
                Swings(scenarios, len(members), self._rate, self.guards),
                Recurrence(self._weights, scenarios),
            )
            for members in self._members
        ]

        def track(vm: np.ndarray, va: np.ndarray) -> Reading:
            frames, length = vm.shape[1], max(1, PIECE // scenarios)
            probabilities = np.full((frames, scenarios, len(STATES)), -1, np.float32)
            suspect = np.empty((frames, scenarios), np.int32)
            causes = np.zeros(vm.shape, np.int8)
            for start in range(0, frames, length):
                piece = slice(start, start + length)
                for members, channels, swings, recurrence in watchers:
                    sizes, angles = (x[:, piece].take(members, 2) for x in (vm, va))
                    sizes, bad = channels.advance(sizes, angles) if self.guards else (sizes, 0)
                    inputs, slots = swings.advance(sizes, angles)
                    causes[:, piece, members] = np.maximum(bad, swings.tripped * np.int8(TRIPPED))
                    slots = np.where(slots < 0, -1, members[slots])
                    said, logits = recurrence.advance(inputs, slots)
                    # A pole slip needs no forecast, and training may have shown too few.
                    said[apart(inputs, BACKSTOP[self.guards])] = CERTAIN
                    best = np.where(slots >= 0, logits, -np.inf).argmax(axis=2, keepdims=True)
                    named = np.take_along_axis(slots, best, axis=2)[..., 0]
                    louder = said[..., ALERT] > probabilities[piece, :, ALERT]
                    np.copyto(probabilities[piece], said, where=louder[..., None])
                    np.copyto(suspect[piece], named, where=louder)
            return Reading(probabilities.swapaxes(0, 1), suspect.T, causes)

        return track

    @property
    def model(self) -> Any:
        """A Keras copy of the network, from the inputs of `Swings` to the logits."""
        from gridlib.monitor.swing_gru import training

        model = training.build(len(self._weights["gru_recurrent"]), self._machines)
        return training.with_weights(model, self._weights)

    def export(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The options and the weights. The inputs have fixed physical scales."""
        names = ("regions", "noise", "outages", "steps", "head_start", "guards")
        return {name: getattr(self, name) for name in names}, self._weights

    def restore(self, arrays: dict[str, np.ndarray], machines: list[str], rate: float) -> None:
        """Take back the weights that `export` gave."""
        self._locate(machines, rate)
        self._weights = gru.restored(arrays, shapes(len(arrays["gru_recurrent"]), self._machines))

    def _locate(self, machines: list[str], rate: float) -> None:
        position = {name: i for i, name in enumerate(machines)}
        regions = self.regions or [machines]
        if unknown := [name for region in regions for name in region if name not in position]:
            raise InputError(f"The regions name machines that the runs lack: {', '.join(unknown)}.")
        if any(len(set(region)) < 2 for region in regions):
            raise InputError("A monitor compares machines, so each region needs two or more.")
        self._members = [np.unique([position[name] for name in region]) for region in regions]
        self._machines, self._rate = len(machines), rate
