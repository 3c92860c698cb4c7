"""What a monitor's design provides. `Monitor` does the checking, resampling and storing."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

# Why a channel is set aside
CAUSES = (
    "",
    "taken for tripped",
    "silent or out of range",
    "frozen",
    "magnitude not in per unit",
    "angle in radians",
)
TRIPPED, SILENT, FROZEN, NOT_PER_UNIT, IN_RADIANS = range(1, len(CAUSES))


class Reading(NamedTuple):
    """What a design makes of some frames."""

    probabilities: np.ndarray  # (scenario, time, state)
    suspect: np.ndarray | None = None  # (scenario, time): the likeliest critical machine
    causes: np.ndarray | None = None  # (scenario, time, machine): an index into CAUSES


# Takes the next frames of vm and va, float32 (scenario, time, machine), NaN where nothing was
# measured. It remembers what it needs, so that any cut into calls gives the same readings.
Tracker = Callable[[np.ndarray, np.ndarray], Reading]


class Design(ABC):
    """A way to turn frames into state probabilities. Built as `Design(seed=seed, **options)`."""

    threshold: float  # the alarm is the first frame with P(alert) above this
    validation: pd.DataFrame | None = None  # scores on what was held out of training

    @abstractmethod
    def fit(self, runs: xr.Dataset) -> None:
        """Learn from labelled runs, none of them failed. They may be lazy: read them in blocks."""

    @abstractmethod
    def tracker(self, scenarios: int) -> Tracker:
        """Start watching this many scenarios side by side."""

    def critical(
        self, vm: np.ndarray, va: np.ndarray, reading: Reading, alarm: np.ndarray
    ) -> np.ndarray:
        """Each scenario's critical machine, by position, from the frames up to its `alarm` frame.

        -1 stands for none, in `alarm` and in the result.
        """
        assert reading.suspect is not None
        return np.where(alarm >= 0, reading.suspect[np.arange(len(alarm)), alarm], -1)

    @property
    @abstractmethod
    def model(self) -> Any:
        """A Keras copy of the network."""

    @abstractmethod
    def export(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The options that rebuild this design (JSON), and all that it learned (numeric arrays)."""

    @abstractmethod
    def restore(self, arrays: dict[str, np.ndarray], machines: list[str], rate: float) -> None:
        """Take back what `export` gave. Raise KeyError or ValueError if the arrays do not fit."""
