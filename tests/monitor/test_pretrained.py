"""The shipped monitor, on simulated runs that it was not trained on."""

import numpy as np
import pytest
from scipy.integrate import odeint

from gridlib import Grid, load_grid, monitor, transient
from gridlib.errors import InputError
from gridlib.grid import example_files
from gridlib.monitor import Monitor
from gridlib.monitor.flaws import FLAWS
from gridlib.monitor.noise import wrap
from gridlib.monitor.swing_gru.design import SHIPPED
from gridlib.monitor.swing_gru.traits import traits


@pytest.fixture(scope="module")
def oms():
    return Monitor.pretrained("ieee118")


@pytest.fixture(scope="module")
def runs():
    clean = transient.campaign(load_grid("ieee118"), "wide", 200, seed=1, duration=5.0)
    return monitor.add_noise(clean, 0.01)


def test_it_still_suits_the_simulator(oms, runs):
    alarms = oms.predict(runs)
    scores = monitor.score(alarms, runs)
    assert scores.false_alarm < 0.02
    assert scores.missed + scores.late <= 0.05
    assert scores.delay <= 8
    first_swing = (runs.t_unstable - runs.t_clear < 1).values
    assert (alarms.critical == runs.critical.values)[first_swing].mean() >= 0.8


def test_a_quiet_grid_off_its_frequency_raises_no_alarm_through_outages(oms, runs):
    time = np.arange(6000) / oms.rate
    quiet = runs.isel(scenario=[0], time=np.zeros(len(time), int)).assign_coords(time=time)
    quiet = monitor.add_noise(quiet.assign(va=wrap(quiet.va + 360 * 0.05 * quiet.time)), 0.01)
    quiet.vm[:, 1000:1500] = np.nan  # meanwhile the grid turns by half a circle
    quiet.vm[:, 2000:4000, :3] = 0
    quiet.vm[:, :3000, 7] = np.nan
    quiet.va[:, 5000, 4] += 90  # wild samples, and a clock that jumps
    quiet.vm[:, 5200, 5] -= 0.5
    quiet.va[:, 5400:, 6] += 45
    assert not oms.predict(quiet).alarm.item()


def test_a_tripped_machine_raises_no_alarm_and_hides_no_later_instability(oms):
    grid = load_grid("ieee118").scaled(load=1.02)
    trips = [transient.MachineTrip(bus, start=1.0) for bus in grid.machines.bus]
    then_a_fault = [transient.MachineTrip(25, start=1.0), transient.BusFault(10, 4.0, 0.25)]
    runs = transient.simulate(grid, [*trips, then_a_fault], duration=12.0)
    alarms = oms.predict(monitor.add_noise(runs, 0.01))
    assert list(alarms.alarm) == list(runs.unstable.values) == [False] * len(trips) + [True]
    assert 4.0 < alarms.t_alarm.iloc[-1] < runs.t_unstable[-1]
    assert alarms.critical.iloc[-1] == "10:1"
    assert alarms.set_aside.iloc[0] == "10:1 (taken for tripped)"


@pytest.mark.parametrize(("racing", "dips"), [(1, True), (3, False)])
def test_machines_that_race_away_with_a_dip_or_together_are_no_trip(oms, runs, racing, dips):
    quiet = runs.isel(scenario=[0], time=np.zeros(150, int)).assign_coords(time=runs.time[:150])
    ahead = 400 * np.maximum(quiet.time.values - 1, 0)[:, None] ** 2
    quiet.va[0, :, :racing] = wrap(quiet.va.values[0, :, :racing] + ahead)
    if dips:  # the voltage midway between two sources that drift apart
        quiet.vm[0, :, :racing] *= abs(np.cos(np.radians(ahead / 2)))
    assert oms.predict(quiet).t_alarm.item() < 1 + (360 / 400) ** 0.5


@pytest.mark.parametrize("share", [0.05, 0.07])
def test_a_machine_that_creeps_out_of_step_on_a_weak_tie_is_no_trip(oms, runs, share):
    time = np.arange(600) / 50
    quiet = runs.isel(scenario=[0], time=np.zeros(len(time), int)).assign_coords(time=time)

    def swing(state, t):  # its load rises until the tie cannot carry it
        return state[1], 8 * (np.sin(0.5) + 0.1 * max(t - 1, 0) - np.sin(state[0])) - state[1]

    rotor = odeint(swing, [0.5, 0], time)[:, 0]
    terminal = (1 - share) * np.exp(1j * rotor) + share
    terminal /= terminal[0]
    quiet.vm[0, :, 0] *= abs(terminal)
    quiet.va[0, :, 0] = wrap(quiet.va.values[0, :, 0] + np.angle(terminal, deg=True))
    (said,) = oms.predict(monitor.add_noise(quiet, 0.01)).itertuples()
    assert time[rotor > 1][0] < said.t_alarm < time[rotor > 2 * np.pi][0]
    assert said.critical == "10:1"


def test_another_grid_is_refused_with_the_missing_names(oms):
    other = transient.simulate(load_grid("ieee39"), [transient.BusFault(16)], duration=2.0)
    with pytest.raises(InputError, match="lack machines 10:1, 12:1"):
        oms.predict(other)


def test_it_is_small():
    assert SHIPPED.stat().st_size < 1e6


@pytest.mark.parametrize("pmus", ["terminal", "substation"])
def test_it_takes_any_grid_and_is_saved_for_it(pmus, tmp_path):
    grid = load_grid(*example_files(inverters=True))
    faults = [transient.BusFault(6, duration=seconds) for seconds in (0.05, 0.7)]
    runs = monitor.add_noise(transient.simulate(grid, faults, 4.0, pmus=pmus), 0.01)
    Monitor.pretrained(grid).save(tmp_path / "oms")
    oms = Monitor.load(tmp_path / "oms")
    alarms = oms.predict(runs)
    assert list(alarms.alarm) == list(runs.unstable.values) == [False, True]
    assert alarms.t_alarm[1] < runs.t_unstable[1]
    assert oms.validation.sites.false_alarm > 20


def test_it_watches_some_machines_in_the_order_given(runs):
    lost = runs.isel(scenario=(runs.critical == "10:1").values)
    some = ["89:1", "10:1", "69:1", "26:1", "65:1"]
    alarms = Monitor.pretrained("ieee118", some).predict(lost.sel(machine=sorted(some)))
    assert len(alarms) and alarms.alarm.all() and (alarms.critical == "10:1").all()


def test_a_unit_that_trips_just_after_a_fault_is_no_alarm(oms):
    grid = load_grid("ieee118")
    fault = transient.BusFault(38, 1.0, 0.1)
    cases = [[fault, transient.MachineTrip(bus, 1.15)] for bus in grid.machines.bus]
    runs = transient.simulate(grid, cases, 5.0)
    assert not runs.unstable.any()
    assert not oms.predict(monitor.add_noise(runs, 0.01)).alarm.any()


@pytest.mark.parametrize("flaw", FLAWS)
def test_no_flaw_of_a_pmu_raises_many_false_alarms(oms, runs, flaw):
    spoilt = monitor.add_flaw(runs, flaw)
    assert not spoilt[["vm", "va"]].equals(runs[["vm", "va"]])
    assert monitor.score(oms.predict(spoilt), runs).false_alarm < 0.03


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("ieee118", ["10:1", "11:1"]), "no machine 11:1"),
        (("ieee118", ["10:1"]), "two or more"),
        (("ieee118", ["10:1", "10:1"]), "twice"),
        ((118,), "Give a Grid"),
    ],
)
def test_misuse_is_explained(arguments, message):
    with pytest.raises(InputError, match=message):
        Monitor.pretrained(*arguments)


def test_a_grid_with_no_dynamics_is_told_how_to_get_them():
    with pytest.raises(InputError, match="dynamics="):
        Monitor.pretrained(load_grid(example_files()[0]))


def test_the_traits_of_one_machine_on_an_infinite_bus_are_the_textbook_ones():
    inner, step_up, line, power = 0.3, 0.1, 0.4, 0.8
    grid = Grid.from_tables(
        {"bus": [1, 2]},
        {"from_bus": [1], "to_bus": [2], "x": [line]},
        {"bus": [1, 2], "mw": [0, 100 * power], "x_source": [0, inner], "x_step": [0, step_up]},
        dynamics={"GENCLS": {"1:1": {"H": 0, "D": 0}, "2:1": {"H": 4, "D": 0}}},
    )
    found, whole = traits(grid), inner + step_up + line
    assert np.isfinite(found).all()
    shown = np.exp(found[1, 3:5] - 1) - 0.02
    np.testing.assert_allclose(shown, [(step_up + line) / whole, line / whole], atol=1e-4)
    assert (found[1, 5] + 2) / 4 == pytest.approx(power * whole, abs=1e-4)
