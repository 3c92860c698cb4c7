"""Set aside the PMUs that are plainly bad, frame by frame and from past frames alone."""

from typing import Any

import numpy as np
from numba import njit

from gridlib.compilation import kernel
from gridlib.monitor.design import FROZEN, IN_RADIANS, NOT_PER_UNIT, SILENT
from gridlib.monitor.noise import wrap

PATIENCE = 0.2  # seconds for which a channel is missed before it is named
RESTLESS = 5  # frames in a row with a visible change: such a channel does not stop by itself
VISIBLE = 1e-4  # per unit; a simulation comes to rest in smaller steps
PLAUSIBLE = (0.7, 1.4)  # per unit; at some time, a healthy machine's voltage lies here
RECOVERY = 2.0  # seconds; no fault holds it below that for so long
TURNED = 20.0  # degrees; once the grid has turned so far, radians can be told from degrees
CONVINCING = 0.1  # seconds

_CHANNEL = np.dtype(
    [
        (name, float)
        for name in (
            "vm",  # the last values, as they came
            "va",
            "frames",  # with a measurement
            "lost",  # frames since one was taken
            "changes",  # frames in a row with a visible one
            "has_changed",
            "frozen",
            "began_high",  # whether its first magnitude was above the plausible
            "high",  # frames in which it was
            "has_risen",  # whether it ever was above the least that is plausible
            "is_degrees",  # its angle has been beyond a turn in radians
            "turned",  # degrees since the start
            "as_radians",  # the same, had its angle been in radians
            "fits",  # frames in a row in which that kept pace with the grid
        )
    ],
    align=True,
)
_wrap: Any = njit(inline="always")(wrap)


class Channels:
    """Watches the PMUs of some scenarios."""

    def __init__(self, scenarios: int, machines: int, rate: float) -> None:
        self._each = np.zeros((scenarios, machines), _CHANNEL)
        self._was_still = np.zeros(scenarios, bool)
        self._rate = float(rate)

    def advance(self, vm: np.ndarray, va: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Take (scenario, time, machine) phasors. Return `vm` with NaN for what is set aside, and
        for each value the index in `CAUSES` of why its channel is."""
        vm, causes = np.array(vm, np.float32, order="C"), np.zeros(vm.shape, np.int8)
        va = np.require(va, np.float32, ["C", "W"])
        _advance(vm, va, self._rate, self._each, self._was_still, causes)
        return vm, causes


@kernel()
def _advance(
    vm: np.ndarray,
    va: np.ndarray,
    rate: float,
    each: np.ndarray,
    was_still: np.ndarray,
    causes: np.ndarray,
) -> None:
    turns = np.empty(vm.shape[2])
    for s in range(vm.shape[0]):
        for t in range(vm.shape[1]):
            was_still[s] |= _spot_frozen(vm[s, t], va[s, t], each[s], was_still[s])
            _spot_radians(rate, each[s], turns)
            for i in range(vm.shape[2]):
                c = each[s, i]
                cause = _cause(c, rate) if measured(vm[s, t, i], va[s, t, i]) else SILENT
                c.lost = c.lost + 1 if cause else 0
                if cause:
                    vm[s, t, i] = np.nan
                    causes[s, t, i] = cause * (c.lost > PATIENCE * rate)


@njit(inline="always")
def measured(vm: float, va: float) -> bool:
    # Many PMUs report zeros while they are down.
    return 0 < vm < np.inf and abs(va) < np.inf


@njit(inline="always")
def _cause(c: Any, rate: float) -> int:
    if c.frozen:
        return FROZEN
    too_low = not c.has_risen and c.frames > RECOVERY * rate
    if too_low or (c.began_high and 2 * c.high > c.frames):
        return NOT_PER_UNIT
    return IN_RADIANS if c.fits > CONVINCING * rate and not c.is_degrees else 0


@njit(error_model="numpy")
def _spot_frozen(vm: np.ndarray, va: np.ndarray, each: np.ndarray, was_still: bool) -> bool:
    """Take one frame, and say whether all of it is still, as only a simulation's can be.

    A repeated value is stale if its channel was restless until now, or if most others are. A
    last digit that ticks over is not restless. An infinite bus never moves either, but then the
    others were once still too.
    """
    known, moving, restless = 0, 0, 0
    for i in range(len(vm)):
        c = each[i]
        if c.frames and measured(vm[i], va[i]):
            known += 1
            moves = vm[i] != c.vm or va[i] != c.va
            moving += moves
            restless += moves and c.changes >= RESTLESS
    for i in range(len(vm)):
        c = each[i]
        if not measured(vm[i], va[i]):
            continue
        if c.frames and vm[i] == c.vm and va[i] == c.va:
            left_behind = 2 * restless >= known and (c.has_changed or not was_still)
            c.frozen, c.changes = c.frozen or c.changes >= RESTLESS or left_behind, 0
        elif c.frames:
            step = va[i] - c.va
            c.changes = c.changes + 1 if abs(vm[i] - c.vm) + abs(step) / 57 > VISIBLE else 0
            c.frozen, c.has_changed = 0, 1
            c.turned += _wrap(step)
            c.as_radians += _wrap(np.degrees(step))
        else:
            c.began_high = vm[i] > PLAUSIBLE[1]
        c.vm, c.va, c.frames = vm[i], va[i], c.frames + 1
        c.high += vm[i] > PLAUSIBLE[1]
        c.has_risen = c.has_risen or vm[i] > PLAUSIBLE[0]
        c.is_degrees = c.is_degrees or abs(va[i]) > 2 * np.pi + 0.01
    return known > 0 and not moving


@njit(error_model="numpy")
def _spot_radians(rate: float, each: np.ndarray, turns: np.ndarray) -> None:
    """Radians pass for degrees until the grid turns. Then they keep pace only as radians."""
    count, suspects = 0, 0
    for i in range(len(each)):
        c = each[i]
        if c.is_degrees and not c.lost:
            turns[count] = c.turned
            count += 1
        suspects += not c.is_degrees and c.fits <= CONVINCING * rate and abs(c.as_radians) > TURNED
    usual = np.median(turns[:count]) if count and suspects else 0.0
    for i in range(len(each)):
        c = each[i]
        if c.fits <= CONVINCING * rate:
            keeps_pace = abs(usual) > TURNED and abs(c.as_radians - usual) < 0.3 * abs(usual)
            c.fits = c.fits + 1 if keeps_pace else 0
