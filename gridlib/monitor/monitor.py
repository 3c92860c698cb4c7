"""The monitor as its user sees it: fit, predict, stream, save and load."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gridlib.errors import FileFormatError, InputError, listed
from gridlib.grid.grid import Grid, check_grid
from gridlib.grid.load import BUILT_IN, load_grid
from gridlib.monitor import storage
from gridlib.monitor.design import CAUSES, Design, Reading
from gridlib.monitor.frames import FrameLayout, blocks, check_runs
from gridlib.monitor.labels import ALERT, STATES
from gridlib.monitor.splits import trainable
from gridlib.monitor.streaming import Stream
from gridlib.monitor.swing_gru.design import SHIPPED, BestDesign
from gridlib.monitor.swing_gru.migration import from_version_1
from gridlib.monitor.swing_gru.traits import traits
from gridlib.monitor.window_gru.design import PaperDesign

DESIGNS = {"best": BestDesign, "paper": PaperDesign}


class Monitor:
    """Watches the voltage phasors at a grid's machines, and warns of a loss of synchronism.

    `design` is "best" (`BestDesign`) or "paper" (`PaperDesign`, the GRU of Gupta et al.).
    Further `options` go to that class.
    """

    def __init__(self, design: str = "best", seed: int = 0, **options: Any) -> None:
        self.name, self.seed = design, seed
        if design not in DESIGNS:
            raise InputError(f"There is no design {design!r}. Choose 'best' or 'paper'.")
        self.design: Design = DESIGNS[design](seed=seed, **options)
        self._layout: FrameLayout | None = None

    def fit(self, runs: xr.Dataset) -> Monitor:
        """Train on simulated runs, in memory or on disk. Failed runs have no label to learn."""
        check_runs(runs, "unstable", "t_unstable", "critical", "t_fault", "t_clear")
        runs = trainable(runs, fewest=2)
        layout, self._layout = FrameLayout.of(runs), None
        self.design.fit(runs)
        self._layout = layout
        return self

    def predict(self, runs: xr.Dataset) -> pd.DataFrame:
        """By scenario: `alarm`, its time `t_alarm` (else NaN) and the `critical` machine (else "").

        `set_aside` names each machine that was left out at some time, and why: its channel was
        plainly bad, or it was taken for tripped.
        Runs at another rate are resampled from past samples only. NaN is a missing measurement.
        """
        names = np.array([*self.machines, ""])
        t_alarm, critical, set_aside = [np.empty(0)], [names[:0]], list[str]()
        for time, vm, va, reading in self._read(runs):
            over = reading.probabilities[..., ALERT].astype(float) > self.threshold
            alarm = np.where(over.any(axis=1), over.argmax(axis=1), -1)
            t_alarm.append(np.where(alarm >= 0, time[alarm], np.nan))
            critical.append(names[self.design.critical(vm, va, reading, alarm)])
            worst = np.zeros((len(vm), 0)) if reading.causes is None else reading.causes.max(axis=1)
            for causes in worst:
                bad = (f"{names[i]} ({CAUSES[causes[i]]})" for i in np.flatnonzero(causes))
                set_aside.append(", ".join(bad))
        times = np.concatenate(t_alarm)
        return pd.DataFrame(
            {"alarm": ~np.isnan(times), "t_alarm": times, "critical": np.concatenate(critical)},
            index=pd.Index(runs.scenario.values, name="scenario"),
        ).assign(set_aside=set_aside)

    def probabilities(self, runs: xr.Dataset) -> xr.DataArray:
        """The probability of each of the five states, by scenario and by frame of this monitor."""
        parts = [reading.probabilities for *_, reading in self._read(runs)]
        time, _ = self.layout.clock(runs)
        return xr.DataArray(
            np.concatenate(parts) if parts else np.empty((0, len(time), len(STATES))),
            coords={"scenario": runs.scenario.values, "time": time, "state": list(STATES)},
            dims=("scenario", "time", "state"),
            name="probability",
        )

    def stream(self) -> Stream:
        """Start watching live frames. The alarms are those that `predict` would give."""
        return Stream(self.design, self.machines, self.threshold)

    def save(self, path: str | Path) -> None:
        """Write one file with the weights, scaling, machines, sample rate and threshold."""
        header = {"design": self.name, "seed": int(self.seed), "layout": asdict(self.layout)}
        options, arrays = self.design.export()
        header["validation"] = storage.as_text(self.validation)
        storage.write(
            Path(path), header | {"options": options, "threshold": self.threshold}, arrays
        )

    @classmethod
    def load(cls, path: str | Path) -> Monitor:
        """Read a file that `save` wrote. It holds only numbers and text, so no code runs."""
        header, arrays = storage.read(Path(path))
        try:
            return cls._restored(header, arrays)
        except (LookupError, TypeError, ValueError, ArithmeticError) as error:
            raise FileFormatError(f"{path} is damaged ({error}). Save it again.") from error

    @classmethod
    def pretrained(cls, grid: Grid | str, machines: Iterable[str] | None = None) -> Monitor:
        """The monitor that ships with gridlib, for a grid or the name of a built-in one.

        It has learned on other grids, and needs no training. It takes a frame each cycle, from PMUs
        at the terminals or at the substations of `machines`: by default, of all.
        """
        if isinstance(grid, str) and grid.lower() not in BUILT_IN:
            raise InputError(
                f"{grid!r} is not one of {', '.join(BUILT_IN)}. For any other, give the grid "
                "itself: Monitor.pretrained(load_grid('case.raw', 'case.dyr'))."
            )
        grid = load_grid(grid) if isinstance(grid, str) else grid
        check_grid(grid)
        known = grid.machines.index
        chosen = (
            known if machines is None else [machines] if isinstance(machines, str) else machines
        )
        names = [str(np.asarray(name)) for name in chosen]
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"{grid.name} has no machine {listed(unknown)}. See grid.machines.")
        if len(names) < 2:
            remedy = "" if len(known) else " Load it with dynamics='case.dyr' or 'typical'."
            raise InputError(
                f"A monitor compares machines, so it needs two or more of {grid.name}, not "
                f"{len(names)}.{remedy}"
            )
        header, arrays = storage.read(SHIPPED)
        arrays["traits"] = np.vstack([arrays["traits"], traits(grid)[known.get_indexer(names)]])
        layout = FrameLayout(grid.name, names, grid.frequency, grid.frequency)
        return cls._restored(header | {"layout": asdict(layout)}, arrays)

    @classmethod
    def _restored(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Monitor:
        options = header["options"]
        if header["version"] == 1 and header["design"] == "best":
            options, arrays = from_version_1(options, arrays)
        monitor = cls(header["design"], header["seed"], **options)
        monitor._layout = layout = FrameLayout(**header["layout"])
        monitor.design.restore(arrays, layout.machines, layout.rate)
        monitor.threshold = header["threshold"]
        if scores := header.get("validation"):
            table = pd.DataFrame(**scores).rename_axis("score")
            monitor.design.validation = table.astype(dict.fromkeys(table.columns[:3], float))
        return monitor

    @property
    def validation(self) -> pd.DataFrame | None:
        """Each score of `score`, with its interval, on runs that the network had not learned from.

        After `fit` they are those of a fifth of the fault sites, on which the threshold was chosen.
        For `pretrained` they are those of other random grids. None for the paper's design, and for
        a monitor that gridlib 0.1.0 saved.
        """
        return self._trained.validation

    @property
    def layout(self) -> FrameLayout:
        """The grid, machines, sample rate and frequency that it was trained on."""
        if self._layout is None:
            raise InputError("This monitor is not trained. Call fit(runs), or Monitor.load(path).")
        return self._layout

    @property
    def machines(self) -> list[str]:
        """The machines that it watches, in the order of a frame."""
        return list(self.layout.machines)

    @property
    def rate(self) -> float:
        """Frames a second."""
        return self.layout.rate

    @property
    def threshold(self) -> float:
        """The alarm comes at the first frame with P(alert) above this. It may be set."""
        return float(self._trained.threshold)

    @threshold.setter
    def threshold(self, value: float) -> None:
        if not 0 < value < 1:
            raise InputError(f"A threshold is a probability between 0 and 1, not {value}.")
        self.design.threshold = value

    @property
    def model(self) -> Any:
        """A Keras copy of the network. It needs TensorFlow, as training does."""
        return self._trained.model

    @property
    def _trained(self) -> Design:
        _ = self.layout
        return self.design

    def _read(
        self, runs: xr.Dataset
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, Reading]]:
        check_runs(runs)
        runs = self.layout.select(runs[["vm", "va"]])
        time, source = self.layout.clock(runs)
        for block in blocks(runs, max(len(time), runs.sizes["time"])):
            vm, va = self.layout.phasors(block, source)
            yield time, vm, va, self.design.tracker(len(vm))(vm, va)

    def __repr__(self) -> str:
        if self._layout is None:
            return f"<Monitor {self.name!r}, not trained>"
        return (
            f"<Monitor {self.name!r} for {self.layout.grid}: {len(self.machines)} machines, "
            f"{self.rate:g} frames/s, threshold {self.threshold:.4g}>"
        )
