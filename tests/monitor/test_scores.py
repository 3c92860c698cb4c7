import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

from gridlib import InputError
from gridlib.monitor.scores import outcomes, score
from gridlib.monitor.uncertainty import difference, intervals
from gridlib.report.scoreboard import board

NAN = np.nan


@pytest.fixture
def judged():
    """Three stable runs, four unstable and one that failed, at 60 Hz, with their alarms."""
    facts = {
        "unstable": [False] * 3 + [True] * 4 + [False],
        "failed": [False] * 7 + [True],
        "t_clear": [1.0] * 8,
        "t_unstable": [NAN] * 3 + [1.5] * 4 + [NAN],
    }
    runs = xr.Dataset({k: ("scenario", v) for k, v in facts.items()}, attrs={"frequency": 60})
    t_alarm = pd.Series([NAN, NAN, 2.0, 0.95, 1.1, 1.6, NAN, 1.0])
    return pd.DataFrame({"alarm": t_alarm.notna(), "t_alarm": t_alarm}), runs


def test_scores_of_a_worked_example(judged):
    expected = {
        "false_alarm": 1 / 3,
        "missed": 1 / 4,
        "late": 1 / 4,
        "lead": (33 + 24 - 6) / 3,
        "delay": 6,
        "delay_90": 6 + 0.8 * 30,
    }
    alarms, runs = judged
    assert score(alarms, runs).to_dict() == pytest.approx(expected)
    assert score(alarms[::-1], runs).to_dict() == pytest.approx(expected)
    assert intervals(outcomes(alarms, runs)).value.to_dict() == pytest.approx(expected)


def test_no_unstable_run_means_no_miss_rate(judged):
    alarms, runs = judged
    stable = runs.isel(scenario=[0, 1, 2])
    assert score(alarms, stable).drop("false_alarm").isna().all()
    assert intervals(outcomes(alarms, stable)).high.drop("false_alarm").isna().all()


def test_alarms_of_other_runs_are_refused(judged):
    alarms, runs = judged
    with pytest.raises(InputError, match="one row for each scenario"):
        score(alarms[:5], runs)
    with pytest.raises(InputError, match="no unstable"):
        score(alarms, runs.drop_vars("unstable"))


def misses(missed, sites=None):
    sites = range(len(missed)) if sites is None else sites
    return pd.DataFrame({"missed": np.array(missed, float), "site": [f"bus {s}" for s in sites]})


def ends(table, name="missed"):
    return table.loc[name, ["low", "high"]].to_numpy(float)


@pytest.mark.parametrize("count", [0, 1, 6, 60])
def test_independent_profiles_get_the_clopper_pearson_interval(count):
    exact = stats.binomtest(count, 60).proportion_ci()
    assert ends(intervals(misses(np.arange(60) < count))) == pytest.approx(exact, abs=0.005)


@pytest.mark.parametrize("count", [0, 6])
def test_a_profile_in_ten_test_sets_counts_once(count):
    once = misses(np.arange(60) < count)
    pd.testing.assert_frame_equal(intervals(pd.concat([once] * 10)), intervals(once))


def test_intervals_cover_the_truth_when_sites_are_alike():
    rng = np.random.default_rng(0)
    sites = np.repeat(np.arange(25), 20)
    by_site = by_profile = 0
    for _ in range(60):
        missed = rng.random(len(sites)) < rng.beta(0.3, 0.7, 25)[sites]
        low, high = ends(intervals(misses(missed, sites)))
        by_site += low <= 0.3 <= high
        low, high = stats.binomtest(missed.sum(), len(missed)).proportion_ci()
        by_profile += low <= 0.3 <= high
    assert by_site >= 53
    assert by_profile < 40


def test_times_get_the_intervals_of_normal_theory():
    times = stats.norm(10, 2).ppf((np.arange(400) + 0.5) / 400)
    table = intervals(pd.DataFrame({"lead": times, "delay": times, "site": ""}))
    margin = 1.96 * 2 / np.sqrt(400) * np.array([-1, 1])
    assert ends(table, "lead") == pytest.approx(10 + margin, abs=0.02)
    assert ends(table, "delay") == pytest.approx(10 + np.sqrt(np.pi / 2) * margin, abs=0.03)


def test_one_site_gives_no_interval_for_a_time():
    table = intervals(pd.DataFrame({"lead": [3.0, 5.0], "site": "bus 1"}))
    assert table.value["lead"] == 4
    assert np.isnan(ends(table, "lead")).all()


def test_the_book_shows_shares_in_per_cent_and_times_in_cycles():
    shown = board({"GRU": misses([0] * 60).assign(lead=12.0)}, ["missed", "lead"])
    assert shown.loc["GRU", "Mean lead (cycles)"].split() == ["12.0", "(12.0", "to", "12.0)"]
    value, low, _, high = shown.loc["GRU", "Missed (%)"].strip(")").split()
    assert (value, low, round(float(high))) == ("0.0", "(0.0", 6)


def test_pairing_finds_a_gap_that_separate_intervals_hide():
    worse, better = misses(np.arange(200) < 100), misses(np.arange(200) < 88)
    assert ends(intervals(worse))[0] < ends(intervals(better))[1]
    low, high = ends(difference(worse, better))
    assert 0 < low < 0.06 < high < 0.12
    low, high = ends(difference(worse, worse))
    assert low < 0 < high
    with pytest.raises(InputError, match="same profiles"):
        difference(worse, better[::-1])
