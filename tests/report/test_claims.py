import math

import numpy as np
import pandas as pd
import pytest

from gridlib import InputError
from gridlib.report import chapter, sizes
from gridlib.report.claims import COLUMNS, Claims, band, for_reading, reasons, verdict


@pytest.mark.parametrize(
    ("paper", "kind", "expected"),
    [
        (1.61, "error rate", (0.61, 2.61)),
        (4, "error rate", (3, 5)),
        (24, "error rate", (18, 30)),
        (90.6, "accuracy", (88.6, 92.6)),
        (71.7, "class share", (68.7, 74.7)),
        ((4, 7), "delay", (3, 8)),
        (35, "other", (31.5, 38.5)),
        (-10, "other", (-11, -9)),
        ((0, math.inf), "accuracy", (0, math.inf)),
        ((-math.inf, 5), "error rate", (-math.inf, 5)),
    ],
)
def test_the_band_goes_by_the_kind_of_claim(paper, kind, expected):
    assert band(paper, kind) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("within", "low", "high", "options", "expected"),
    [
        ((4, 6), 4.5, 5.5, {}, "reproduced"),
        ((4, 6), 4, 6, {"better": "lower"}, "reproduced"),
        ((4, 6), 1, 2, {"better": "lower"}, "better"),
        ((4, 6), 7, 8, {"better": "higher"}, "better"),
        ((4, 6), 1, 2, {"better": "higher"}, "not reproduced"),
        ((4, 6), 7, 8, {"better": "lower"}, "not reproduced"),
        ((4, 6), 1, 2, {}, "not reproduced"),
        ((4, 6), 3, 5, {"better": "lower"}, "inconclusive"),
        ((4, 6), 5, 7, {}, "inconclusive"),
        ((4, 6), 0, 100, {}, "inconclusive"),
        ((4, 6), 1, 4, {"better": "lower"}, "inconclusive"),
        ((0, math.inf), 0.1, 3, {}, "reproduced"),
        ((0, math.inf), -0.1, 3, {}, "inconclusive"),
        ((0, math.inf), 0, 3, {}, "inconclusive"),
        ((0, math.inf), -3, -0.1, {}, "not reproduced"),
        ((0, math.inf), 0, 0, {}, "not reproduced"),
        ((-math.inf, 1), 0, 0.5, {}, "reproduced"),
        ((-math.inf, 1), 0, 2, {}, "inconclusive"),
        ((-math.inf, 1), 1.5, 2, {}, "not reproduced"),
        ((4, 6), math.nan, math.nan, {}, "not comparable"),
        ((4, 6), 4.5, 5.5, {"unlike": "Their computer is not ours."}, "not comparable"),
    ],
)
def test_verdict(within, low, high, options, expected):
    assert verdict(within, low, high, **options) == expected


def test_a_wider_interval_never_earns_a_firmer_verdict():
    rng = np.random.default_rng(0)
    for outer, low, high, beyond in np.sort(rng.uniform(0, 10, (500, 4))):
        narrow, wide = (verdict((4, 6), *ends, "lower") for ends in ((low, high), (outer, beyond)))
        assert wide in (narrow, "inconclusive")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: verdict((0, 2), 2, 1), "not an interval"),
        (lambda: verdict((0, 2), 1, 2, "less"), "'lower', 'higher' or None"),
        (lambda: band(1, "rate"), "error rate"),
    ],
)
def test_a_claim_that_cannot_be_judged_is_refused(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_the_table_shows_each_band_and_why_a_claim_is_not_comparable():
    claims = Claims("quick")
    assert (
        claims.add("Missed (%)", "Table 4", 0.16, 0, 0, 1.18, kind="error rate") == "inconclusive"
    )
    claims.add("Time (s)", "Table I", 30, 2, unlike="Their computer is not ours.")
    claims.add("Accuracy (%)", "Table I", 100, 100, 99.9, 100, kind="accuracy")
    claims.add("Missed (%)", "Text", (-math.inf, 5), 1, 0, 2)
    assert list(for_reading(claims.table()).band) == ["0 to 1.16", "27 to 33", "98 to 100", ""]
    assert reasons(claims.table()) == ["Not comparable (Table I): Their computer is not ours."]


@pytest.mark.parametrize(
    ("size", "seed", "folder"),
    [
        ("paper", 0, "book/results"),
        ("paper", 1, "cache/results/paper-seed-1"),
        ("quick", 0, "cache/results/quick-seed-0"),
    ],
)
def test_only_the_published_run_writes_to_the_book(size, seed, folder, tmp_path, monkeypatch):
    (tmp_path / "book").mkdir()
    monkeypatch.setattr(chapter, "BOOK", tmp_path / "book")
    monkeypatch.setenv("GRIDLIB_CACHE", str(tmp_path / "cache"))
    claims = Claims(size)
    claims.add("Delay, median (cycles)", "Text", (4, 7), 4.0, 4.0, 5.0, kind="delay")
    chapter.finish("03-example", claims, seed)

    (path,) = tmp_path.rglob("*.csv")
    assert path == tmp_path / folder / "03-example.csv"
    table = pd.read_csv(path)
    assert list(table) == COLUMNS
    assert list(table.iloc[0])[2:] == ["4 to 7", 4, 4, 5, "reproduced", size]


def test_an_unknown_size_is_refused():
    with pytest.raises(InputError, match="'quick' or 'paper', not 'full'"):
        sizes.counts("full")
