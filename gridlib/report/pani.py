"""Figures stated by Pani, Bera and Samal (2025), facts of their data, and our interval for them."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from gridlib.report import downloads

_MODELS = [
    "decision tree", "random forest", "naive Bayes", "k-nearest neighbours", "logistic regression",
    "neural network",
]  # fmt: skip

PAIRS = 20_503
CLASS_COUNTS = {"critical": 14_700, "relatively critical": 2_099, "non-critical": 3_704}
TABLE_I = pd.DataFrame(
    {
        "training accuracy": [1.0, 1.0, 0.7522, 0.8042, 0.8244, 0.9488],
        "test accuracy": [0.8766, 0.9010, 0.7501, 0.7848, 0.8132, 0.8997],
        "training time (s)": [30.1860, 198.0825, 3.8943, 1.1150, 12.6935, 1408.41],
        "test time (s)": [0.8789, 2.0514, 2.9879, 17.1373, 2.3645, 0.0200],
    },
    _MODELS,
)
TUNED_ACCURACY = 0.9060
EARLIER_ACCURACY = 0.8993  # the network of Fang, Liu and Tse, as the paper quotes it
TABLE_III = pd.DataFrame(
    {
        "N-2 modified": [0.6686, 0.6816, 0.5458, 0.5992, 0.6976, 0.6474],
        "N-3": [0.8508, 0.9220, 0.7738, 0.7584, 0.8418, 0.8826],
        "N-4": [0.8356, 0.9490, 0.8548, 0.8232, 0.8612, 0.9170],
        "N-5": [0.8182, 0.9672, 0.9146, 0.8724, 0.8854, 0.9418],
        "N-6": [0.7886, 0.9668, 0.9380, 0.9034, 0.9008, 0.9508],
    },
    _MODELS,
)
# Counted from the published onsets, so that the quick book can show them with no download.
CRITICAL_SHARE = pd.Series(
    {
        "N-2": 0.717,
        "N-2 modified": 0.7804,
        "N-3": 0.9194,
        "N-4": 0.9568,
        "N-5": 0.9722,
        "N-6": 0.9658,
    }
)
MATRIX = "data_inout_uiuc150_Nm2/data_inout_setTwo/data_mat_beforeNmk_3d.mat"


def published_folder() -> Path:
    """The folder of the published onsets and of `MATRIX`, downloaded if need be."""
    for name in downloads.sources():
        if name.startswith("fang2022/"):
            downloads.fetch(name)
    return downloads.fetch("fang2022/adj.csv").parent


def mean_interval(scores: np.ndarray) -> np.ndarray:
    """The mean of `scores` (fit, outage) and its 95 % interval, over both outages and fits.

    The two variances add, with Satterthwaite's degrees of freedom. The noise of a single score is
    in both, so the interval errs on the wide side. With one fit it covers the outages alone.
    """
    samples = [means for means in (scores.mean(axis=0), scores.mean(axis=1)) if len(means) > 1]
    variances = np.array([means.var(ddof=1) / len(means) for means in samples])
    if not (total := variances.sum()):
        return np.array([scores.mean(), np.nan, np.nan])
    freedom = total**2 / np.sum(variances**2 / [len(means) - 1 for means in samples])
    return scores.mean() + stats.t.ppf(0.975, freedom) * np.sqrt(total) * np.array([0, -1, 1])
