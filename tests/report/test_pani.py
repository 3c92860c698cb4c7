"""The interval behind the verdicts on the paper of Pani, Bera and Samal."""

import numpy as np
import pytest
from scipy import stats

from gridlib.report import pani


@pytest.mark.parametrize(("between_fits", "between_outages"), [(1, 0), (0, 10), (1, 10)])
def test_the_interval_covers_the_true_mean(between_fits, between_outages):
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(1000):
        scores = rng.normal(0, between_fits, (5, 1)) + rng.normal(0, between_outages, 400)
        _, low, high = pani.mean_interval(scores)
        covered.append(low < 0 < high)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)


def test_one_fit_has_students_interval():
    scores = np.random.default_rng(0).normal(size=30)
    expected = scores.mean(), *stats.ttest_1samp(scores, 0).confidence_interval()
    assert pani.mean_interval(scores[None]) == pytest.approx(expected)


def test_scores_with_no_spread_have_no_interval():
    assert pani.mean_interval(np.ones((2, 9))) == pytest.approx([1, np.nan, np.nan], nan_ok=True)


def test_each_entry_of_table_iii_is_a_count_out_of_a_whole_published_set():
    right = 5000 * pani.TABLE_III.to_numpy()
    assert right == pytest.approx(right.round())
