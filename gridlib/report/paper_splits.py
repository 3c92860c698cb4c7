"""The splits, the trained models and the trials that chapters 02 to 06 share."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache
from importlib import import_module

import numpy as np
import pandas as pd
import xarray as xr
from filelock import FileLock

from gridlib.errors import InputError
from gridlib.grid import Grid
from gridlib.monitor.baselines import SVM, ThresholdRule
from gridlib.monitor.monitor import Monitor
from gridlib.monitor.noise import add_noise
from gridlib.monitor.scores import first_alarms, outcomes
from gridlib.monitor.window_gru.critical import fault_seen
from gridlib.report.cache import cached, location
from gridlib.transient import campaign

THRESHOLD = 0.99
CLEARED_BY = 2.0  # seconds: every fault of the recipe is over, and the SVM has its samples
TUNING_STABLE = 1500  # stable profiles on which a threshold rule is tuned, at most

_load = lru_cache(maxsize=16)(Monitor.load)


@dataclass
class PaperSplits:
    """The "paper" campaign on a grid at a size of the book. Its splits are numbered from 0.

    No profile is in the test set of two splits, so ten of them test every unstable profile once.
    """

    grid: Grid
    size: str
    seed: int
    profiles: int = field(init=False)
    duration: float = field(init=False)
    test_unstable: int = field(init=False)
    test_stable: int = field(init=False)
    gru_steps: int = field(init=False)
    noise_steps: int = field(init=False)

    def __post_init__(self) -> None:
        # A cache key covers every module that an import statement names. This way it covers
        # the fields above, and a change to another chapter's count retrains nothing.
        counts = import_module("gridlib.report.sizes").counts(self.size)
        for name in (each.name for each in fields(self) if not each.init):
            setattr(self, name, getattr(counts, name))

    @cached_property
    def runs(self) -> xr.Dataset:
        """The whole campaign: that of `shared_campaign`."""
        return cached(campaign)(
            self.grid, "paper", self.profiles, seed=self.seed, duration=self.duration
        )

    def fresh(self, unstable: int, stable: int, out: Sequence[tuple] = ()) -> xr.Dataset:
        """New profiles of the same recipe, which no split has seen, perhaps with lines `out`."""
        grid, n = self.grid.without(list(out)) if out else self.grid, unstable + stable
        return cached(campaign)(
            grid, "paper", n, self.seed_of(999), unstable_share=unstable / n, duration=self.duration
        )

    def train(self, number: int, seconds: float | None = None) -> xr.Dataset:
        """The training profiles of a split, or their first `seconds`."""
        return _measured(self.runs, ~self._held(number), seconds)

    def test(self, number: int, seconds: float | None = None) -> xr.Dataset:
        """The test profiles of a split, or their first `seconds`."""
        return _measured(self.runs, self._held(number), seconds)

    def seed_of(self, number: int) -> int:
        """A seed for all that is random in one split."""
        return 1000 * self.seed + number

    def noisy(self, runs: xr.Dataset, level: float, kind: str = "type1") -> xr.Dataset:
        """Test profiles with noise: other draws than in training, and the same for every model."""
        return add_noise(runs, level, kind, self.seed_of(500))

    def monitor(
        self, number: int, level: float = 0.0, kind: str = "type1", window: int = 5
    ) -> Monitor:
        """The paper's GRU, trained on a split with this noise once, and then cached."""
        settings = (number, float(level), kind if level else "type1", window)
        path = location(_fit, self, *settings).with_suffix(".npz")
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                _fit(self, *settings).save(path)
        return _load(path)

    def svm(
        self, number: int, level: float = 0.0, kind: str = "type1", timing: str = "exact"
    ) -> SVM:
        """The SVM, trained on a split with this noise and this knowledge of the clearing time."""
        return cached(_svm)(self, number, float(level), kind if level else "type1", timing)

    def rule(self, number: int, quantity: str, level: float = 0.0) -> ThresholdRule:
        """A rule tuned, with type I noise, on a split's unstable profiles and some stable ones."""
        return cached(_rule)(self, number, quantity, float(level))

    def probabilities(self, number: int, window: int = 5) -> xr.DataArray:
        """What the GRU of a split makes of each window of its test profiles, free of noise."""
        return cached(_probabilities)(self, number, window)

    def trial(
        self,
        drawn: tuple[int, int],
        nets: int,
        trained: float,
        tested: float,
        kind: str = "type1",
        *,
        stable: int | None = None,
        out: Sequence[tuple] = (),
        above: float = THRESHOLD,
    ) -> pd.DataFrame:
        """The GRUs' outcomes on ``fresh(*drawn, out)``, with these levels of noise.

        The profiles are dealt in turn to the GRUs of the first `nets` splits. `stable` keeps only
        so many of the stable ones. The columns are those of `watch`, and `net`.
        """
        noise = float(trained), float(tested), kind if trained or tested else "type1"
        kept = drawn[1] if stable is None else stable
        return cached(_trial)(self, drawn, nets, *noise, kept, tuple(out), above)

    def _held(self, number: int) -> np.ndarray:
        unstable, rng = self.runs.unstable.values, np.random.default_rng(self.seed)
        held = np.zeros(len(unstable), bool)
        for label, count in ((True, self.test_unstable), (False, self.test_stable)):
            pool = rng.permutation(np.flatnonzero(unstable == label))
            if not 0 <= number * count < len(pool):
                raise InputError(f"{len(unstable)} profiles are too few for a split {number}.")
            held[pool[number * count :][:count]] = True
        return held


def judge(probabilities: xr.DataArray, runs: xr.Dataset, above: float = THRESHOLD) -> pd.DataFrame:
    """The outcomes of an alarm at the first window with P(alert) `above` a threshold."""
    raised = probabilities.sel(state="alert").values.astype(float) > above
    return outcomes(first_alarms(raised, runs), runs)


def watch(oms: Monitor, runs: xr.Dataset, above: float = THRESHOLD) -> pd.DataFrame:
    """The outcomes of `judge`, with the samples at which the GRU saw the fault and gave the alarm.

    Those are `fault_at` and `alarm_at`, and -1 with no alarm. Nothing after a first alarm counts,
    so an unstable profile is read to its end only if its beginning raises none.
    """
    fault_at, alarm_at = np.full((2, runs.sizes["scenario"]), -1)
    for among, seconds in ((runs.unstable.values, CLEARED_BY), (True, None)):
        waiting = np.flatnonzero(among & (alarm_at < 0))
        seen = oms.probabilities(_measured(runs, waiting, seconds))
        raised = seen.sel(state="alert").values.astype(float) > above
        for i in np.flatnonzero(raised.any(axis=1)):
            alarm_at[waiting[i]] = alarm = raised[i].argmax()
            fault_at[waiting[i]] = fault_seen(seen.values[i].argmax(axis=1), alarm)
    first = alarm_at[:, None] == np.arange(runs.sizes["time"])
    return outcomes(first_alarms(first, runs), runs).assign(fault_at=fault_at, alarm_at=alarm_at)


def dealt(runs: xr.Dataset, hands: int, stable: int | None = None) -> list[xr.Dataset]:
    """The profiles dealt in turn into test sets, keeping at most so many `stable` ones in all."""
    unstable = runs.unstable.values
    # Neighbours share an operating point, so a few are taken from all over the campaign.
    calm = np.random.default_rng(0).permutation(np.flatnonzero(~unstable))[:stable]
    order = np.concatenate([np.flatnonzero(unstable), calm])
    return [_measured(runs, np.sort(order[hand::hands])) for hand in range(hands)]


def _measured(runs: xr.Dataset, chosen: np.ndarray, seconds: float | None = None) -> xr.Dataset:
    seen = runs.drop_vars(["rotor_angle", "speed"], errors="ignore")
    return seen.sel(time=slice(seconds)).isel(scenario=chosen)


def _fit(study: PaperSplits, number: int, level: float, kind: str, window: int) -> Monitor:
    seed, steps = study.seed_of(number), study.noise_steps if level else study.gru_steps
    train = add_noise(study.train(number), level, kind, seed)
    return Monitor("paper", seed, window=window, steps=steps).fit(train)


def _svm(study: PaperSplits, number: int, level: float, kind: str, timing: str) -> SVM:
    seed = study.seed_of(number)
    return SVM(seed).fit(add_noise(study.train(number, CLEARED_BY), level, kind, seed), timing)


def _rule(study: PaperSplits, number: int, quantity: str, level: float) -> ThresholdRule:
    seed, free, unstable = study.seed_of(number), ~study._held(number), study.runs.unstable.values
    chosen = free & unstable
    calm = np.random.default_rng(seed).permutation(np.flatnonzero(free & ~unstable))
    chosen[calm[:TUNING_STABLE]] = True
    train = add_noise(_measured(study.runs, chosen), level, "type1", seed)
    return ThresholdRule(quantity).fit(train)


def _probabilities(study: PaperSplits, number: int, window: int) -> xr.DataArray:
    return study.monitor(number, window=window).probabilities(study.test(number))


def _trial(
    study: PaperSplits,
    drawn: tuple[int, int],
    nets: int,
    trained: float,
    tested: float,
    kind: str,
    stable: int,
    out: tuple[tuple, ...],
    above: float,
) -> pd.DataFrame:
    tables = []
    for net, test in enumerate(dealt(study.fresh(*drawn, out), nets, stable)):
        oms = study.monitor(net, trained, kind)
        tables.append(watch(oms, study.noisy(test, tested, kind), above).assign(net=net))
    return pd.concat(tables)
