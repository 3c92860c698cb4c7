"""The five states of a grid, and which of them each sliding window shows."""

import numpy as np
import xarray as xr

from gridlib.errors import InputError

STATES = ("no disturbance", "fault occurrence", "fault duration", "fault clearance", "alert")
QUIET, OCCURRENCE, DURATION, CLEARANCE, ALERT = range(len(STATES))


def stability_index(runs: xr.Dataset) -> xr.DataArray:
    """Return eta = (360 - d) / (360 + d) at each instant, d being the widest rotor angle gap.

    A run is unstable from the first instant at which eta is negative. Every machine in `runs`
    counts, so drop one that was tripped.
    """
    gap = runs.rotor_angle.max("machine") - runs.rotor_angle.min("machine")
    return ((360 - gap) / (360 + gap)).rename("eta")


def switching_samples(runs: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Return F and C for each scenario: the first sample after the fault and after its clearing.

    Where there is no such sample, as in a run with no event, the value is the number of samples.
    """
    time = runs.time.values
    # searchsorted puts NaN last. The allowance absorbs rounding in times such as 0.5 + 0.16.
    fault, clear = (np.searchsorted(time, runs[t].values - 1e-9) for t in ("t_fault", "t_clear"))
    return fault, clear


def label_windows(runs: xr.Dataset, window: int = 5) -> xr.DataArray:
    """Return the state of the window that ends at each sample, as an index into `STATES`.

    F and C are the first samples after the fault and after its clearing. A window from sample s to
    sample e takes the first of these that fits:

    ============ ==================================================
    e < F        0, no disturbance
    s < F <= e   1, fault occurrence
    e < C        2, fault duration
    s < C <= e   3, fault clearance
    otherwise    4, alert, if the run is unstable; else 0
    ============ ==================================================

    So the first alert window ends `window` - 1 samples after C.
    """
    if window < 1:
        raise InputError(f"A window needs at least one sample, not {window}.")
    fault, clear = (sample[:, None] for sample in switching_samples(runs))
    end = np.arange(runs.sizes["time"])
    settled = np.where(runs.unstable.values, ALERT, QUIET).astype(np.int8)[:, None]
    states = np.select(
        [end < fault, end < fault + window - 1, end < clear, end < clear + window - 1],
        np.array([QUIET, OCCURRENCE, DURATION, CLEARANCE], np.int8),
        settled,
    )
    coords = {"scenario": runs.scenario, "time": runs.time}
    return xr.DataArray(states, coords, dims=("scenario", "time"), name="state")
