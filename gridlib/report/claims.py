"""The results that the papers state, ours beside them, and the rule that gives each a verdict."""

import math
from typing import Literal

import numpy as np
import pandas as pd

from gridlib.errors import InputError

COLUMNS = ["claim", "source", "paper", "ours", "low", "high", "verdict", "size"]
GROUNDS = ["least", "most", "better", "unlike"]  # a page keeps these beside each claim
VERDICTS = ("reproduced", "better", "inconclusive", "not reproduced", "not comparable")
# kind: (tolerance in its unit, tolerance as a share of the figure). The larger one holds.
TOLERANCES = {
    "error rate": (1, 0.25),
    "accuracy": (2, 0),
    "class share": (3, 0),
    "delay": (1, 0),
    "other": (0, 0.1),
}

type Stated = float | tuple[float, float]
type Better = Literal["lower", "higher"] | None


def band(paper: Stated, kind: str = "other") -> tuple[float, float]:
    """The paper's figure, or range of figures, give or take the tolerance of its kind.

    Rates, accuracies and shares are in per cent, and delays in cycles. A one-sided statement such
    as "A beats B" is the range ``(0, inf)`` for their difference, and has no tolerance.
    """
    if kind not in TOLERANCES:
        raise InputError(f"There is no kind of claim {kind!r}. Choose from {list(TOLERANCES)}.")
    least, most = paper if isinstance(paper, tuple) else (paper, paper)
    if math.isinf(most - least):
        return least, most
    fixed, share = TOLERANCES[kind]
    return least - max(fixed, share * abs(least)), most + max(fixed, share * abs(most))


def verdict(
    band: tuple[float, float], low: float, high: float, better: Better = None, unlike: str = ""
) -> str:
    """Judge a claim by where our 95 % interval, `low` to `high`, lies against its `band`.

    Inside it is "reproduced", across its edge "inconclusive", and outside it "not reproduced".
    Outside on the `better` side is "better": give that side only for a paper's own method on its
    own test. With no interval (NaN), or with a way in which our data is `unlike` theirs, the claim
    is "not comparable". A tie does not meet a one-sided band.
    """
    if better not in ("lower", "higher", None):
        raise InputError(f"better must be 'lower', 'higher' or None, not {better!r}.")
    if low > high:
        raise InputError(f"{low} to {high} is not an interval.")
    if unlike or math.isnan(low) or math.isnan(high):
        return "not comparable"
    least, most = band
    if math.isinf(most - least):
        least, most = math.nextafter(least, most), math.nextafter(most, least)
    if high < least or low > most:
        return "better" if better == ("lower" if high < least else "higher") else "not reproduced"
    return "reproduced" if least <= low and high <= most else "inconclusive"


class Claims:
    """The claims of one chapter."""

    def __init__(self, size: str) -> None:
        self.size = size
        self._rows: dict[str, list[object]] = {}

    def __repr__(self) -> str:
        return f"<{len(self._rows)} claims at {self.size} size>"

    def add(
        self,
        claim: str,
        source: str,
        paper: Stated,
        ours: float = math.nan,
        low: float = math.nan,
        high: float = math.nan,
        *,
        kind: str = "other",
        better: Better = None,
        unlike: str = "",
    ) -> str:
        """Add a row and return its `verdict`. `claim` is unique and ends with the unit.

        `unlike` is a sentence that says why our data cannot stand in for theirs.
        """
        if not unlike and (math.isnan(low) or math.isnan(high)):
            unlike = "This run has too few cases for an interval."
        least, most, ours, low, high = (
            float(f"{value:.5g}") for value in (*band(paper, kind), ours, low, high)
        )
        judged = verdict((least, most), low, high, better, unlike)
        shown = [claim, source, _words(paper), ours, low, high, judged, self.size]
        self._rows[f"{source}: {claim}"] = [*shown, least, most, better, unlike or None]
        return judged

    def table(self) -> pd.DataFrame:
        """The columns of the results file, and then the grounds of each verdict."""
        return pd.DataFrame(self._rows.values(), columns=COLUMNS + GROUNDS)


def for_reading(table: pd.DataFrame) -> pd.DataFrame:
    """A table of claims with rounded figures, and the band and the interval in a column each."""

    def span(least: float, most: float) -> str:
        return f"{_short(least)} to {_short(most)}" if math.isfinite(most - least) else ""

    rates = table["claim"].str.endswith("%)") & (table["most"] > 0)
    least, most = (table[end].mask(rates, table[end].clip(0, 100)) for end in ("least", "most"))
    sided = np.isinf(table["most"] - table["least"])
    shown = table.assign(
        band=list(map(span, least.mask(sided), most, strict=True)),
        ours=table["ours"].map(_short),
        interval=list(map(span, table["low"], table["high"], strict=True)),
    )
    return shown[["claim", "source", "paper", "band", "ours", "interval", "verdict"]]


def reasons(table: pd.DataFrame) -> list[str]:
    """Why those claims are not comparable that are not: a sentence for each reason."""
    return [
        f"Not comparable ({', '.join(rows['source'].unique())}): {why}"
        for why, rows in table.groupby("unlike", sort=False)
    ]


def _short(value: float) -> str:
    if math.isnan(value):
        return ""
    # Two decimals, so that an interval is not rounded onto the edge of its band.
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{round(value, 2) + 0:.4g}"


def _words(paper: Stated) -> str:
    if not isinstance(paper, tuple):
        return "not read" if math.isnan(paper) else f"{paper:.5g}"
    least, most = paper
    if math.isinf(most):
        return f"above {least:.5g}"
    return f"below {most:.5g}" if math.isinf(least) else f"{least:.5g} to {most:.5g}"
