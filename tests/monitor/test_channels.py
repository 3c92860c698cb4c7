"""A channel that is plainly bad is set aside and named, and a sound one never is."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gridlib import load_grid, monitor, transient
from gridlib.monitor.noise import wrap
from gridlib.monitor.swing_gru.channels import Channels
from gridlib.monitor.swing_gru.inputs import Swings, apart


@pytest.fixture(scope="module")
def oms():
    return monitor.Monitor.pretrained("ieee39")


@pytest.fixture(scope="module")
def clean():
    events = [transient.BusFault(16, 1.5), transient.MachineTrip(32, 1.5), []]
    return transient.simulate(load_grid("ieee39"), events, 6.0, rate=60)


@pytest.fixture
def runs(clean):
    return monitor.add_noise(clean.assign(va=wrap(clean.va + 360 * 0.05 * clean.time)), 0.01)


def freeze(vm, va):
    vm[:, 30:], va[:, 30:] = vm[:, 29:30], va[:, 29:30]


def freeze_from_the_start(vm, va):
    vm[:], va[:] = 1.02, 17.0


BAD = [
    (freeze, "frozen"),
    (freeze_from_the_start, "frozen"),
    (lambda vm, va: np.radians(va, out=va), "angle in radians"),
    (lambda vm, va: np.multiply(vm, 3**0.5, out=vm), "magnitude not in per unit"),
    (lambda vm, va: np.divide(vm, 3**0.5, out=vm), "magnitude not in per unit"),
    (lambda vm, va: np.multiply(vm, 345, out=vm), "silent or out of range"),
    (lambda vm, va: vm.fill(np.nan), "silent or out of range"),
]


@pytest.mark.parametrize(("spoil", "cause"), BAD)
def test_a_bad_channel_is_named_and_raises_no_alarm(oms, runs, spoil, cause):
    runs = runs.isel(scenario=[0, 2])
    spoil(runs.vm.values[..., 3], runs.va.values[..., 3])
    alarms = oms.predict(runs)
    assert list(alarms.set_aside) == [f"33:1 ({cause})"] * 2
    assert not alarms.alarm.any()
    stream = oms.stream()
    for frame in zip(runs.vm.values[0], runs.va.values[0], strict=True):
        stream.update(*frame)
    assert stream.set_aside == {"33:1": cause}


def test_a_sound_channel_is_named_only_if_its_machine_trips(oms, clean, runs):
    relative = runs.assign(va=wrap(runs.va - runs.va.isel(machine=0, drop=True)))
    rounded = clean.assign(vm=clean.vm.round(4), va=clean.va.round(2))
    for each in (clean, runs, relative, rounded):
        assert list(oms.predict(each).set_aside) == ["", "32:1 (taken for tripped)", ""]


def test_a_channel_that_comes_to_rest_first_in_a_rounded_export_is_not_frozen(oms, clean):
    time = np.arange(600) / oms.rate
    rest = clean.isel(scenario=[0], time=np.zeros(len(time), int)).assign_coords(time=time)
    decay = np.where(np.arange(rest.sizes["machine"]) == 3, 2.0, 0.2)
    swing = 0.03 * np.exp(-decay * time[:, None]) * np.sin(5 * time[:, None])
    assert oms.predict(rest.assign(va=(rest.va + swing).round(4))).set_aside.item() == ""


def test_a_channel_that_thaws_counts_again(oms, runs):
    vm, va = runs.vm.values[2], runs.va.values[2]
    freeze(vm[None, :100, 3], va[None, :100, 3])
    stream = oms.stream()
    named = [(stream.update(*frame), stream.set_aside)[1] for frame in zip(vm, va, strict=True)]
    assert named[99] == {"33:1": "frozen"}
    assert named[100] == named[29] == {}


def test_a_feed_that_repeats_one_frame_is_no_data(oms, runs):
    stream = oms.stream()
    frames = [(runs.vm.values[2, t], runs.va.values[2, t]) for t in [*range(30), *[29] * 30]]
    states = [stream.update(*frame).state for frame in frames]
    assert (states[29], states[-1]) == ("no disturbance", "no data")


@settings(max_examples=15, deadline=None, derandomize=True)
@given(jump=st.floats(-180, 180), at=st.integers(1, 300), hertz=st.floats(-4, 4))
def test_neither_the_clock_nor_the_frequency_parts_the_machines(clean, jump, at, hertz):
    vm, va, frame = clean.vm.values[:1], clean.va.values[:1], np.arange(clean.sizes["time"])
    moved = wrap(va + (jump * (frame >= at) + 6 * hertz * frame)[:, None])
    inputs, _ = Swings(1, 10, 60).advance(Channels(1, 10, 60).advance(vm, moved)[0], moved)
    assert apart(inputs, 10).any()
    assert not apart(inputs, 90).any()
