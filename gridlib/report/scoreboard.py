"""Monitors' scores as the book shows them: in per cent or cycles, each with its interval."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gridlib.monitor.uncertainty import difference, intervals

ESTIMATE = ["value", "low", "high"]
HEADINGS = {
    "false_alarm": "False alarms (%)",
    "missed": "Missed (%)",
    "late": "Late (%)",
    "lead": "Mean lead (cycles)",
    "delay": "Median delay (cycles)",
    "delay_90": "90th percentile of delay (cycles)",
}


def estimates(
    outcomes: pd.DataFrame, minus: pd.DataFrame | None = None, shares: tuple[str, ...] = ()
) -> pd.DataFrame:
    """Value, low and high by score, with shares in per cent; or those of a paired difference."""
    table = intervals(outcomes, shares) if minus is None else difference(outcomes, minus, shares)
    in_cycles = ["cycles" in HEADINGS.get(name, "") for name in table.index]
    return table[ESTIMATE].mul(np.where(in_cycles, 1, 100), axis=0)


def board(
    results: Mapping[Any, pd.DataFrame], scores: Sequence[str] = ("false_alarm", "missed", "lead")
) -> pd.DataFrame:
    """A table to read, with a row for each set of outcomes: "value (low to high)"."""
    shares = tuple(name for name in scores if name not in HEADINGS)
    rows = {
        label: estimates(outcomes, shares=shares).loc[list(scores)].apply(_words, axis=1)
        for label, outcomes in results.items()
    }
    return pd.DataFrame(rows).T.rename(columns=HEADINGS).rename_axis(columns=None)


def draw_estimates(rows: Sequence[pd.Series], at: Any, *, ax: Axes, **style: Any) -> Axes:
    """Draw rows of `estimates` as dots with whiskers, at these places along the x axis."""
    import seaborn as sns  # slow to import, and the tables do not need it

    # seaborn draws intervals that it works out. Ours come from resampling sites, so it is handed
    # each value with its two ends, and told to take the first and to span them all.
    return sns.lineplot(
        x=np.repeat(at, len(ESTIMATE)),
        y=np.array([row[ESTIMATE] for row in rows], float).ravel(),
        estimator=lambda three: three.iloc[0],
        errorbar=("pi", 100),
        err_style="bars",
        err_kws={"elinewidth": style.get("lw", 1)},
        sort=False,
        legend=False,
        ax=ax,
        **{"marker": "o", "ms": 4, "mew": 0, "ls": "", **style},
    )


def _words(row: pd.Series) -> str:
    value, low, high = (f"{number:.1f}" for number in row)
    interval = f"({low} to {high})".replace(" ", "\N{NO-BREAK SPACE}")
    return "" if value == "nan" else value if low == "nan" else f"{value} {interval}"
