"""The results that the papers state, ours beside them, and the rule that gives each a verdict."""

import math
from typing import Literal

import pandas as pd

from gridlib.errors import InputError

COLUMNS = ["claim", "source", "paper", "ours", "low", "high", "verdict", "size"]
VERDICTS = ("reproduced", "better", "not reproduced", "not comparable")

Stated = float | tuple[float, float]
Better = Literal["lower", "higher"] | None


def verdict(
    paper: Stated,
    low: float,
    high: float,
    *,
    better: Better = None,
    tolerance: float = 0.0,
    comparable: bool = True,
) -> str:
    """Judge a paper's figure, or range of figures, by our interval from `low` to `high`.

    "reproduced" if the interval reaches the figure, give or take `tolerance`; "better" if all of
    it lies on the `better` side; else "not reproduced". A one-sided statement such as "A beats B"
    is the range ``(0, inf)`` for their difference, and needs the whole interval inside it.
    """
    if better not in ("lower", "higher", None):
        raise InputError(f"better must be 'lower', 'higher' or None, not {better!r}.")
    if not comparable:
        return "not comparable"
    if not low <= high:
        raise InputError(f"A verdict needs an interval, and {low} to {high} is not one.")
    least, most = paper if isinstance(paper, tuple) else (paper, paper)
    least, most = least - tolerance, most + tolerance
    if math.isinf(least) or math.isinf(most):
        return "reproduced" if least < low and high < most else "not reproduced"
    if low <= most and high >= least:
        return "reproduced"
    return "better" if better == ("lower" if high < least else "higher") else "not reproduced"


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
        ours: float,
        low: float,
        high: float,
        *,
        better: Better = None,
        tolerance: float = 0.0,
        comparable: bool = True,
    ) -> None:
        """Add a row, judged by `verdict`. `claim` is unique and ends with the unit."""
        judged = verdict(
            paper, low, high, better=better, tolerance=tolerance, comparable=comparable
        )
        figures = [float(f"{value:.5g}") for value in (ours, low, high)]
        self._rows[f"{source}: {claim}"] = [claim, source, _words(paper), *figures, judged]

    def table(self) -> pd.DataFrame:
        """The rows, as the results file holds them."""
        return pd.DataFrame([[*row, self.size] for row in self._rows.values()], columns=COLUMNS)


def for_reading(table: pd.DataFrame) -> pd.DataFrame:
    """A table of claims with rounded figures, and the interval in one column."""
    pairs = zip(table["low"], table["high"], strict=True)
    interval = [
        "" if math.isnan(low) else f"{_short(low)} to {_short(high)}" for low, high in pairs
    ]
    shown = table.assign(ours=table["ours"].map(_short), interval=interval)
    return shown[["claim", "source", "paper", "ours", "interval", "verdict"]]


def _short(value: float) -> str:
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 2) + 0:.3g}"


def _words(paper: Stated) -> str:
    if not isinstance(paper, tuple):
        return f"{paper:.5g}"
    least, most = paper
    if math.isinf(most):
        return f"above {least:.5g}"
    return f"below {most:.5g}" if math.isinf(least) else f"{least:.5g} to {most:.5g}"
