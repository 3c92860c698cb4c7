"""What our monitor remembers of each machine, and how a frame changes that.

Each machine's angle and magnitude are followed as departures from their own slow averages, with
the turning that all machines share taken out. So nothing depends on the angle reference, on an
off-nominal frequency or on a PMU's fixed phase offset.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

from gridlib.monitor.noise import wrap
from gridlib.monitor.swing_gru.channels import measured

# Seconds
SETTLE = 0.2  # the first average is a plain mean over this long
BASELINE = 10.0  # memory of the slow averages
SMOOTH = 0.06  # memory of the smoothed slip
EXPOSURE = 1.0  # memory of the voltage dip, whose integral stands for the energy gained
STALE = 0.15  # a machine that is silent for longer is left out
QUICK, LASTING = 0.04, 0.2  # memories of the dip, and the latter of the slip too
AFTERSHOCK = 10.0  # for this long after a fault, racing alone does not show that a machine tripped
REJOIN = 2.0  # a tripped machine counts again when it has kept pace for this long

HALF_WAY = 110.0  # degrees; from here on, a machine that pulls against the grid drags its voltage
POLE_SLIP = 200.0  # degrees; a machine that has swung this far does not come back
DRAGGED = 0.15  # per unit; by this much or more
HEALTHY = 0.85  # per unit; a record that begins lower begins in a fault
MOVED = 0.04  # per unit; more than noise
GLITCH = 20.0  # degrees; a machine at rest cannot jump this far with its voltage unmoved
WEAK = 0.02  # per unit; a phasor this small has no angle to speak of
CREPT = 40.0  # degrees; a free rotor races before it has swung this far
TUGGED = 0.015  # per unit; the smoothed voltage of a lone machine changes less, noise and all
JOLT = 4.0  # degrees; a breaker that opens throws the angle farther off its course than this
FAULTED = 0.2  # per unit; a dip this deep is a fault, or a machine that pulls against the grid
RACING = 0.25  # hertz of slip; far more than noise


def _record(*fields: str) -> np.dtype:
    return np.dtype([(name, float) for name in fields], align=True)


# The memory. Angles are in degrees, magnitudes in per unit, slips in hertz and ages in frames.
MACHINE = _record(
    "seen",  # how many measurements there were
    "age",  # of the last one
    "anchor",  # where its angle would be had it turned with the group since then
    "step",  # from there to this frame's angle: NaN if there is none, infinite for a glitch
    "swing",  # its angle's departure from the slow average
    "slip",
    "smoothed",  # slip
    "vm",
    "rest_vm",  # the slow average
    "dvm",  # the last change
    "dose",  # the fading integral of its voltage dip
    "ripple",  # the recent size of dvm
    "quick",  # its dip, smoothed
    "lasting",
    "deepest",  # the fading greatest
    "crest",  # the fading least since the voltage last jumped up
    "passage",  # the greatest while the machine was past half way
    "trend",  # its slip, smoothed for longer
    "jolted",  # frames for which the last jolt still counts
    "crept",  # whether it swung far before it raced, with no jolt since
    "crept_at",  # its lasting dip then
    "tied",  # whether its voltage has also moved since then
    "loose",  # whether it may have tripped
    "off",  # it has tripped, and must keep pace for so many more frames
)
GROUP = _record(
    "frames",  # in which it was followed
    "gap",  # frames since any angle moved it on
    "drift",  # the slow average of its frequency
    "surge",  # the departure from that
    "pace",  # its frequency of late, which no single frame moves far
    "shaken",  # frames until the last fault is over
)
type Memory = Any  # a record with those fields, which numba gives as attributes


_wrap: Callable[[float], float] = njit(inline="always")(wrap)  # type: ignore[assignment]


@njit(inline="always")
def _pull(count: float, rate: float) -> float:
    """The weight of the newest sample in a slow average."""
    return 1 / count if count <= SETTLE * rate else 1 / (BASELINE * rate)


@njit(inline="always")
def connected(m: Memory) -> bool:
    return not (m.loose or m.off)


@njit(inline="always")
def is_live(m: Memory, rate: float) -> bool:
    return m.seen > 0 and m.age <= STALE * rate and connected(m)


@njit(inline="always")
def _at_rest(m: Memory, vm: float) -> bool:
    steady = abs(vm - m.rest_vm) < MOVED and m.ripple < 0.015 and abs(m.dose) < 0.01
    return steady and abs(m.swing) < 10 and abs(m.smoothed) < 0.2


@njit(inline="always")
def _is_wild(m: Memory, surprise: float, vm: float) -> bool:
    """A switching that throws the angle so far off its course moves the magnitude too."""
    return abs(surprise) > 1.5 * GLITCH and abs(vm - m.vm) < MOVED / 2 and vm > HEALTHY


@njit(error_model="numpy")
def _any_near(step: float, vm: np.ndarray, va: np.ndarray, each: np.ndarray) -> bool:
    """Whether any angle took about this step. If none did, it was the clock that jumped."""
    for i in range(len(vm)):
        m = each[i]
        if m.seen and measured(vm[i], va[i]) and abs(_wrap(va[i] - m.anchor - step)) < GLITCH / 2:
            return True
    return False


@njit(inline="always")
def _follow_dip(m: Memory, rate: float) -> None:
    dip, lasting, fade = m.rest_vm - m.vm, 1 / (LASTING * rate), 1 / (EXPOSURE * rate)
    recovered = m.dvm > MOVED
    m.quick = dip if recovered else m.quick + min(1.0, 1 / (QUICK * rate)) * (dip - m.quick)
    m.crest = m.quick if recovered else min(m.quick, m.crest + 2 * fade * (m.quick - m.crest))
    m.lasting += lasting * (dip - m.lasting)
    m.deepest = max(dip, m.deepest * (1 - fade))
    m.passage = max(m.passage, m.quick) if abs(m.swing) > HALF_WAY else 0.0
    m.trend += lasting * (m.slip - m.trend)


@njit(error_model="numpy")
def follow(
    vm: np.ndarray, va: np.ndarray, rate: float, guards: bool, each: np.ndarray, group: Memory
) -> None:
    """Bring the memory up to date with one frame."""
    hertz = rate / 360
    group.gap += 1
    resumed = group.gap > STALE * rate

    turn, count, first, moved = 0.0, 0, group.pace * group.gap / hertz, 0
    jumped = guards and not _any_near(first, vm, va, each)
    for i in range(len(vm)):
        m = each[i]
        m.age += 1
        m.step = np.nan
        if m.seen and measured(vm[i], va[i]) and vm[i] > WEAK:
            moved += abs(vm[i] - m.rest_vm) > MOVED
            if (resumed or jumped) and count == 0:  # the group may have turned by any amount
                first = _wrap(va[i] - m.anchor)
            m.step = first + _wrap(va[i] - m.anchor - first)
            wild = guards and _is_wild(m, m.step - first - m.slip * m.age / hertz, vm[i])
            if wild or (abs(m.step - first) > GLITCH and _at_rest(m, vm[i])):
                m.step = np.inf  # the PMU's doing: follow on from the new angle
            elif connected(m):
                turn += m.step
                count += 1
    if count:
        turn /= count
        if guards and not resumed:
            change = turn * hertz / group.gap - group.pace
            group.pace += min(max(change, -RACING), RACING) if group.frames else change
        if not resumed and not (jumped and group.frames):
            group.frames += 1
            offset = turn * hertz / group.gap - group.drift
            group.drift += _pull(group.frames, rate) * offset
            group.surge = offset if group.frames > 1 else 0.0
        group.gap = 0

    smooth, fade = min(1.0, 1 / (SMOOTH * rate)), 1 / (EXPOSURE * rate)
    for i in range(len(vm)):
        m = each[i]
        m.anchor += turn
        # A real fault would move this machine's angle too, or another machine's voltage.
        alone = moved == 1 and abs(m.step - turn) < 2 and _at_rest(m, m.vm)
        if measured(vm[i], va[i]) and not (alone and abs(vm[i] - m.rest_vm) > 3 * MOVED):
            if not m.seen:
                if group.frames == 0:
                    group.gap = 0
                m.anchor, m.vm = va[i], vm[i]
            elif np.isinf(m.step):
                m.anchor = va[i]
            elif not np.isnan(m.step):
                m.anchor = va[i]
                m.swing += m.step - turn
                m.slip = (m.step - turn) * hertz / m.age
                if abs(m.slip - m.smoothed) * m.age > JOLT * hertz:
                    m.jolted, m.crept = 2 * LASTING * rate, 0
            m.seen += 1
            pull = _pull(m.seen, rate)
            m.swing -= pull * m.swing
            in_fault = guards and m.seen <= SETTLE * rate and vm[i] < HEALTHY
            m.rest_vm += pull * ((1.0 if in_fault else vm[i]) - m.rest_vm)
            m.dvm, m.vm, m.age = vm[i] - m.vm, vm[i], 0
        if m.age <= STALE * rate:
            m.smoothed += smooth * (m.slip - m.smoothed)
            m.ripple += 4 * fade * (abs(m.dvm) - m.ripple)
            m.dose += fade * (m.rest_vm - m.vm - m.dose)
            _follow_dip(m, rate)


@njit(error_model="numpy")
def spot_trips(rate: float, guards: bool, each: np.ndarray, group: Memory) -> None:
    """Set aside a machine whose breaker has opened: its rotor runs free, but that is no danger.

    It races ahead alone, with no fault before and no dip on the way. A machine that is still
    connected must either swing back or drag its voltage down, and then it counts again. After a
    fault, only a lone half turn with no such drag tells. On a weak tie a connected machine drags
    little, but it creeps away before it races, and its voltage then moves with its angle.
    """
    group.shaken = max(group.shaken - 1, 0)
    leader, fastest, second, ahead = 0, 0.0, 0.0, 0
    for i in range(len(each)):
        m = each[i]
        if m.off or m.age > STALE * rate:
            continue
        if m.rest_vm - m.vm > FAULTED:
            group.shaken = AFTERSHOCK * rate
        ahead += m.swing > POLE_SLIP / 3
        if m.smoothed > fastest:
            leader, fastest, second = i, m.smoothed, fastest
        else:
            second = max(second, m.smoothed)
    alone = not group.shaken and fastest > 2 * second
    for i in range(len(each)):
        m = each[i]
        m.jolted = max(m.jolted - 1, 0)
        if guards and m.smoothed < RACING:
            m.crept, m.crept_at = m.swing > CREPT and not m.jolted, m.lasting
        m.tied = m.crept and (m.tied or abs(m.quick - m.crept_at) > TUGGED)
        runs_free = m.loose or (guards and ahead == 1 and m.passage < DRAGGED and not m.tied)
        if m.off or (runs_free and m.swing > POLE_SLIP):
            m.off = REJOIN * rate if abs(m.smoothed) > RACING else max(m.off - 1, 0)
            m.loose, m.swing, m.dose, m.rest_vm = 0, 0, 0, m.vm
        else:
            m.loose = alone and i == leader and not m.tied and (fastest > RACING or m.loose > 0)
