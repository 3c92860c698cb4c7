"""Every count that differs between the two sizes of the book. The code is the same at both."""

from types import SimpleNamespace
from typing import Any

from gridlib.errors import InputError

SIZES = ("quick", "paper")

# name: (quick, paper)
COUNTS: dict[str, tuple[Any, Any]] = {
    # Chapters 01 to 06 share these campaigns
    "profiles": (800, 6046),
    "wide_profiles": (400, 1000),  # of the "faults" recipe
    "duration": (8.0, 20.0),
    # Chapters 02 to 06
    "splits": (2, 10),
    "test_unstable": (16, 60),
    "test_stable": (144, 540),
    "gru_steps": (800, 6000),
    "noise_steps": (500, 6000),
    "window_splits": (1, 1),
    "noise_splits": (1, 2),  # GRUs for each level of type I noise
    "fresh_profiles": ((12, 40), (540, 2000)),  # unstable and stable, to test those GRUs
    "mismatch_stable": (20, 1000),  # of them, where the noise differs from that of training
    "matrix_stable": (20, 200),  # the same, where no claim rests on it
    "outage_sets": (2, 8),
    "outage_profiles": (60, 300),
    # Chapters 07 and 08 (None: every pair of lines)
    "cascade_grid": ("ieee118", "uiuc150"),
    "pairs": (2000, None),
    "other_outages": (400, 5000),
    "fitted_pairs": (400, None),
    "share_outages": (400, 20_000),
    "reinforced_pairs": (2000, 5000),
    "cascade_draws": (40, 80),
    "classifier_fits": (2, 5),
    "search_iterations": (12, 50),
    "search_tree_share": (0.03, 0.1),
    "tuned_tree_share": (0.2, 1.0),
    "embedded_outages": (400, 2000),
    # Chapter 09
    "folds": (2, 3),
    "fold_profiles": (400, 2000),
    "fold_duration": (5.0, 10.0),
    "our_steps": (150, None),  # None: the design's default
    "rival_steps": (500, None),
    "boosting": ({"examples": 1500, "trees": 60}, {}),
    "scratch_steps": (90, 1500),
    "recipe_splits": (1, 2),
    "unseen_grids": (
        ("two-area", "ieee39"),
        ("two-area", "ieee39", "hawaii40", "npcc", "uiuc150", "wecc179", "activsg200", "wecc240"),
    ),
    "unseen_profiles": (90, 900),
    "flawed_profiles": (200, 2000),
    "edge_profiles": (64, 1000),
    # Chapter 10
    "own_profiles": (500, 4000),
    "own_test_profiles": (200, 2000),
    "own_steps": (150, None),
    "own_outages": (2000, 50_000),  # at most
    # Chapter 11
    "replayed_profiles": (250, 2000),
    "studied_buses": (200, 300),  # a larger grid skips that campaign, unless asked
    "public_recordings": (False, True),  # they are downloaded
    # The speed appendix
    "timed_faults": (40, 200),
    "timed_profiles": (800, 2000),
}


def counts(size: str) -> SimpleNamespace:
    """The counts of one size, as attributes: ``counts("paper").profiles``."""
    if size not in SIZES:
        raise InputError(f"size must be 'quick' or 'paper', not {size!r}.")
    return SimpleNamespace(**{name: pair[SIZES.index(size)] for name, pair in COUNTS.items()})
