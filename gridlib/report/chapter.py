"""The first and last cell of a chapter: its settings, its numbers in prose, and its claims."""

import logging
import os
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import myst_nb
import numpy as np
import pandas as pd
from IPython.display import Markdown, display
from matplotlib_inline.backend_inline import set_matplotlib_formats

from gridlib.data import cache_folder
from gridlib.report import figures, sizes
from gridlib.report.claims import COLUMNS, Claims, for_reading, reasons
from gridlib.sources import PACKAGE

BOOK = PACKAGE.parent / "book"
_BANNERS = {
    "quick": "**Quick size**, random seed {seed}. The same code as the full study on far less "
    "data, so expect wide intervals.",
    "paper": '**Full study** (`size="paper"`), random seed {seed}.',
}


def start(size: str, seed: int) -> SimpleNamespace:
    """Set the style, silence logs and progress bars, say the size, and return its counts."""
    counts = sizes.counts(size)
    os.environ.update(TQDM_DISABLE="1", TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0")
    logging.disable(logging.WARNING)
    pd.set_option("display.precision", 3, "display.max_colwidth", 120)
    figures.use_style()
    set_matplotlib_formats("retina")
    banner = Markdown(_BANNERS[size].format(seed=seed))
    display(banner, metadata={"gridlib": {"size": size, "seed": seed}})
    return counts


def glue(**values: Any) -> None:
    """Keep numbers and words for the prose, which quotes them as ``{glue:text}`name:.1%```."""
    for name, value in values.items():
        myst_nb.glue(name, np.asarray(value).item(), display=False)


def finish(name: str, claims: Claims, seed: int) -> None:
    """Show a chapter's claims and write them to ``<name>.csv``.

    The published run (paper size, seed 0) writes to ``book/results``. Any other writes to
    ``results`` in the cache, and so changes nothing in the checkout.
    """
    table = claims.table()
    path = _results_folder(claims.size, seed) / f"{name}.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    table[COLUMNS].to_csv(path, index=False, lineterminator="\n")
    shown = for_reading(table)
    forms = {
        "text/html": shown.to_html(index=False, border=0, classes="claims"),
        "text/plain": shown.to_string(index=False),
    }
    # The page carries its own claims, for the front page and for the test against the file.
    text = table.to_csv(index=False, lineterminator="\n")
    display(forms, raw=True, metadata={"gridlib": {"claims": text}})
    if why := reasons(table):
        display(Markdown("\n".join(f"- {sentence}" for sentence in why)))


def _results_folder(size: str, seed: int) -> Path:
    if size == "paper" and seed == 0 and BOOK.is_dir():
        return BOOK / "results"
    return cache_folder() / "results" / f"{size}-seed-{seed}"
