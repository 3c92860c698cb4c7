import numpy as np
import pandas as pd
import pytest

from gridlib import load_grid, sources
from gridlib.errors import InputError
from gridlib.grid import example_files
from gridlib.report import sizes
from gridlib.report.campaigns import shared_campaign
from gridlib.report.fingerprint import fingerprint
from gridlib.report.paper_splits import PaperSplits, dealt, judge, watch

TINY = {"profiles": 120, "duration": 4.0, "test_unstable": 5, "test_stable": 20, "gru_steps": 150}


@pytest.fixture
def study(monkeypatch):
    for name, count in TINY.items():
        monkeypatch.setitem(sizes.COUNTS, name, (count, count))
    return PaperSplits(load_grid("ieee39"), "quick", 0)


def test_its_campaign_is_the_shared_one(study):
    assert study.runs.identical(shared_campaign(study.grid, "paper", "quick", 0))


def test_the_test_sets_share_no_profile_and_cover_the_unstable_ones(study):
    tested = np.concatenate([study.test(number).scenario for number in range(3)])
    assert len(set(tested)) == len(tested)
    assert set(study.runs.scenario.values[study.runs.unstable.values]) <= set(tested)
    sides = np.concatenate([study.train(1).scenario, study.test(1).scenario])
    assert sorted(sides) == list(study.runs.scenario.values)
    with pytest.raises(InputError, match="too few for a split 3"):
        study.test(3)


def test_a_key_follows_only_the_counts_that_the_splits_use(monkeypatch):
    grid = load_grid(*example_files())

    def key():
        return fingerprint(PaperSplits(grid, "quick", 0).monitor, 0)

    before = key()
    monkeypatch.setitem(sizes.COUNTS, "outage_sets", (3, 3))
    assert key() == before
    monkeypatch.setitem(sizes.COUNTS, "gru_steps", (3, 3))
    assert key() != before
    assert "sizes.py" not in {path.name for path in sources.files([PaperSplits.__module__])}


@pytest.mark.parametrize("stable", [None, 0, 7])
def test_dealing_gives_each_profile_to_one_hand(study, stable):
    hands = dealt(study.runs, 2, stable)
    labels = pd.concat(hand.unstable.to_series() for hand in hands)
    assert labels.index.is_unique
    assert labels.sum() == study.runs.unstable.sum()
    assert (~labels).sum() == ((~study.runs.unstable).sum() if stable is None else stable)


@pytest.mark.parametrize("above", [0.05, 0.6, 0.999999])
def test_stopping_at_the_first_alarm_changes_no_outcome(study, above):
    oms = study.monitor(0)
    for runs in (study.runs, *dealt(study.runs, 1, 0)):
        whole, short = judge(oms.probabilities(runs), runs, above), watch(oms, runs, above)
        pd.testing.assert_frame_equal(short[whole.columns], whole)
        assert (short.fault_at < short.alarm_at)[short.alarm_at >= 0].all()


def test_a_trial_scores_each_fresh_profile_once(study):
    table = study.trial((4, 10), 2, 0, 0.01, stable=6)
    assert table.index.is_unique
    assert table.groupby("net").unstable.agg(["sum", "size"]).to_numpy().tolist() == [[2, 5]] * 2
