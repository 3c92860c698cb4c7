"""A monitor fed one frame at a time."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from gridlib.errors import InputError
from gridlib.monitor.design import CAUSES, Design
from gridlib.monitor.fillers import all_usable, usable
from gridlib.monitor.frames import without_fillers
from gridlib.monitor.labels import ALERT, STATES

NO_DATA = "no data"


class Status(NamedTuple):
    """What a monitor says after a frame."""

    state: str
    """The likeliest of the five states, or "no data" if no channel has a usable phasor."""
    probability: float
    """P(alert): the chance that the grid is losing synchronism."""
    alarm: bool
    """Whether that probability has passed the threshold, now or since the last `acknowledge`."""
    critical: str
    """The machine that was named when the alarm came; otherwise empty."""


class Stream:
    """Watches one grid frame by frame, in constant memory. Get one from `Monitor.stream`."""

    def __init__(self, design: Design, machines: list[str], threshold: float) -> None:
        self.machines = machines
        self._threshold = threshold
        self._track = design.tracker(1)
        self._alarm, self._critical = False, ""
        self._causes = np.zeros(len(machines), int)

    def update(self, vm: ArrayLike, va: ArrayLike) -> Status:
        """Take the next frame: per unit and degrees, in the order of `machines`.

        Call it at the monitor's `rate`, with NaN for whatever did not arrive; a filler such as
        9999 counts as NaN. A pandas Series, a DataArray or a dict is matched to the machines by
        name or by bus number. Only an index of 0, 1, 2, ... stands for positions.
        """
        vm, va = self._frame(vm, "vm"), self._frame(va, "va")
        if not (heard := all_usable(vm, va)):
            vm, va = without_fillers(vm, va)
            heard = bool(usable(vm, va).any())
        reading = self._track(vm, va)
        probabilities = reading.probabilities[0, 0]
        if reading.causes is not None:
            self._causes = reading.causes[0, 0]
            heard = heard and not self._causes.all()
        alert = float(probabilities[ALERT])
        if alert > self._threshold and not self._alarm:
            self._alarm = True
            suspect = -1 if reading.suspect is None else reading.suspect[0, 0]
            self._critical = self.machines[suspect] if suspect >= 0 else ""
        state = STATES[probabilities.argmax()] if heard else NO_DATA
        return Status(state, alert, self._alarm, self._critical)

    @property
    def set_aside(self) -> dict[str, str]:
        """The machines that are left out now, each with the cause: a bad channel, or a trip."""
        return {self.machines[i]: CAUSES[self._causes[i]] for i in np.flatnonzero(self._causes)}

    def acknowledge(self) -> None:
        """Clear the alarm. It comes back on the next frame that passes the threshold."""
        self._alarm, self._critical = False, ""

    def _frame(self, values: ArrayLike, name: str) -> np.ndarray:
        if isinstance(values, xr.DataArray) and values.ndim == 1:
            values = values.to_series()
        if isinstance(values, pd.Series | Mapping):
            values = self._matched(pd.Series(values), name)
        frame = np.array(values, np.float32)
        if frame.shape != (len(self.machines),):
            raise InputError(
                f"{name} has shape {frame.shape}, but a frame has one value for each of "
                f"{len(self.machines)} machines, in the order of `machines`, with NaN for a gap."
            )
        return frame[None, None]

    def _matched(self, values: pd.Series, name: str) -> np.ndarray:
        numbers, by_label = values.to_numpy(np.float32, na_value=np.nan), dict[str, float]()
        for label, number in zip(values.index, numbers, strict=True):
            key = str(label).strip().upper().removesuffix(".0")
            if abs(by_label.setdefault(key, number) - number) > 0:
                raise InputError(f"{name} has two different values for {label}. Keep one.")
        keys = {m: m.upper() if m.upper() in by_label else m.split(":")[0] for m in self.machines}
        if not (missing := [machine for machine, key in keys.items() if key not in by_label]):
            return np.array([by_label[key] for key in keys.values()])
        if values.index.equals(pd.RangeIndex(len(values))):
            return numbers
        raise InputError(
            f"{name} lacks machines {', '.join(missing)}. Index it by machine or by bus number, "
            "with NaN for a gap."
        )

    def __repr__(self) -> str:
        return f"<Stream of {len(self.machines)} machines, alarm {'on' if self._alarm else 'off'}>"
