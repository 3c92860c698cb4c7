"""What our network sees: the few machines that matter most, and a summary of the rest.

So the cost of the network does not depend on the number of machines.
"""

import numpy as np
from numba import njit

from gridlib.compilation import kernel
from gridlib.monitor.swing_gru.swings import (
    GROUP,
    MACHINE,
    Memory,
    connected,
    follow,
    is_live,
    spot_trips,
)

LEADERS = 4  # machines picked for the size of their disturbance
LAGGING, FALLING, FASTEST = range(LEADERS, LEADERS + 3)  # and one for each of these
SLOTS = LEADERS + 3
NAMED = SLOTS + 2  # the network is told which machines fill the slots, and two that are silent
PER_SLOT, SUMMARY = 15, 11
INPUTS = SLOTS * PER_SLOT + SUMMARY
WIDEST_GAP = SLOTS * PER_SLOT  # between two swings: the input with which the summary begins

LOOK_AHEAD = 0.15  # seconds; machines are ranked by where their angle will be this much later
CEILING = 5.0  # the inputs level off towards this, so that a wild value is only a large one
SPREAD = 60.0  # degrees; the scale of the widest gap between two swings


class Swings:
    """Follows the machines of some scenarios, and gives the network's inputs for each frame."""

    def __init__(self, scenarios: int, machines: int, rate: float, guards: bool = True) -> None:
        self._each = np.zeros((scenarios, machines), MACHINE)
        self._group = np.zeros(scenarios, GROUP)
        self._rate, self._guards = float(rate), guards
        self.tripped = np.zeros((scenarios, 0, machines), bool)  # in the frames last taken

    def advance(self, vm: np.ndarray, va: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Take (scenario, time, machine) phasors, NaN where missing.

        Return the inputs, and the machines named (-1: none), by (time, scenario, ...).
        """
        scenarios, frames, machines = vm.shape
        assert vm.shape == va.shape and (scenarios, machines) == self._each.shape[:2]
        inputs = np.zeros((frames, scenarios, INPUTS), np.float32)
        slots = np.empty((frames, scenarios, NAMED), np.int32)
        vm, va = (np.require(x, np.float32, ["C", "W"]) for x in (vm, va))
        self.tripped = tripped = np.empty(vm.shape, bool)
        _advance(vm, va, self._rate, self._guards, self._each, self._group, inputs, slots, tripped)
        return inputs, slots


def apart(inputs: np.ndarray, degrees: float) -> np.ndarray:
    """Whether the inputs of each frame show machines that have swung farther apart than this."""
    return inputs[..., WIDEST_GAP] > _level_off.py_func(np.float32(degrees / SPREAD))


@kernel()
def _advance(
    vm: np.ndarray,
    va: np.ndarray,
    rate: float,
    guards: bool,
    each: np.ndarray,
    group: np.ndarray,
    inputs: np.ndarray,
    slots: np.ndarray,
    tripped: np.ndarray,
) -> None:
    ranks = np.empty(LEADERS)
    for s in range(vm.shape[0]):
        for t in range(vm.shape[1]):
            follow(vm[s, t], va[s, t], rate, guards, each[s], group[s])
            spot_trips(rate, guards, each[s], group[s])
            _describe(rate, each[s], group[s], ranks, inputs[t, s], slots[t, s])
            for i in range(vm.shape[2]):
                tripped[s, t, i] = each[s, i].off > 0


@njit(inline="always")
def _level_off(x: np.float32) -> np.float32:
    return x / np.sqrt(np.float32(1) + x * x * np.float32(CEILING**-2))


@njit(inline="always")
def _write(out: np.ndarray, first: int, values: tuple[float, ...]) -> None:
    for j, value in enumerate(values):
        out[first + j] = value


@njit(error_model="numpy")
def _describe(
    rate: float,
    each: np.ndarray,
    group: Memory,
    ranks: np.ndarray,
    out: np.ndarray,
    slots: np.ndarray,
) -> None:
    """Fill the slots and write one frame's inputs, each scaled to be near 1 in a large swing."""
    for k in range(NAMED):
        slots[k] = -1
    live, silent, mean = 0, 0, 0.0
    for i in range(len(each)):
        if is_live(each[i], rate):
            live += 1
            mean += each[i].swing
        elif connected(each[i]):
            if SLOTS + silent < NAMED:
                slots[SLOTS + silent] = i
            silent += 1
    if not live:
        return
    mean /= live

    for k in range(LEADERS):
        ranks[k] = -1.0
    least, most, squares, slips, dips, doses = np.inf, -np.inf, 0.0, 0.0, 0.0, 0.0
    fall, speed = -np.inf, -np.inf
    for i in range(len(each)):
        m = each[i]
        if not is_live(m, rate):
            continue
        swing, dip = m.swing - mean, m.rest_vm - m.vm
        if swing < least:
            least, slots[LAGGING] = swing, i
        if m.quick - m.crest > fall:
            fall, slots[FALLING] = m.quick - m.crest, i
        if m.trend > speed:
            speed, slots[FASTEST] = m.trend, i
        most = max(most, swing)
        squares += swing**2
        slips += m.smoothed**2
        dips += dip
        doses += m.dose
        rank = abs(swing + 360 * LOOK_AHEAD * m.smoothed) + 100 * abs(dip) + 500 * abs(m.dose)
        k = LEADERS
        while k and rank > ranks[k - 1]:
            if k < LEADERS:
                ranks[k], slots[k] = ranks[k - 1], slots[k - 1]
            k -= 1
        if k < LEADERS:
            ranks[k], slots[k] = rank, i

    for k in range(SLOTS):
        if slots[k] >= 0:
            m = each[slots[k]]
            angle = ((m.swing - mean) / 40, m.slip, m.smoothed * 1.5)
            voltage = ((m.rest_vm - m.vm) * 5, m.dvm * 10, m.dose * 20, m.ripple * 30)
            dips_past = (m.quick * 8, m.lasting * 10, m.deepest * 3, m.passage * 8)
            course = ((1 - m.vm) * 5, (m.quick - m.crest) * 15, m.trend * 2)
            _write(out, k * PER_SLOT, (*angle, *voltage, 1.0 * (m.age > 0), *dips_past, *course))
    angle = ((most - least) / SPREAD, np.sqrt(squares / live) / 15, np.sqrt(slips / live) * 4)
    shared = (dips / live * 15, doses / live * 60, group.surge * 3)
    gaps = (min(silent, 3) / 2, 1.0 * (group.gap > 0))
    tripped = min(len(each) - live - silent, 2)
    setting = (np.log(live) - 3, 1.0 * tripped, 2 * np.exp(-group.frames / rate))
    _write(out, WIDEST_GAP, (*angle, *shared, *gaps, *setting))
    for j in range(INPUTS):
        out[j] = _level_off(out[j])
