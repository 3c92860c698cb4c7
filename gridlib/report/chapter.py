"""What every chapter calls: its settings, its numbers in prose, and its claims."""

import logging
import os
from pathlib import Path
from string.templatelib import Template
from types import SimpleNamespace
from typing import Any

import myst_nb
import numpy as np
import pandas as pd
from IPython import get_ipython
from IPython.display import DisplayHandle, Markdown, display
from matplotlib_inline.backend_inline import set_matplotlib_formats

from gridlib.data import cache_folder
from gridlib.report import figures, prose, sizes, stored
from gridlib.report.claims import COLUMNS, Claims, for_reading, reasons
from gridlib.sources import PACKAGE

BOOK = PACKAGE.parent / "book"
_BANNERS = {
    "quick": "**Quick size**, random seed {seed}. The same code as the full study on far less "
    "data, so expect wide intervals.",
    "paper": '**Full study** (`size="paper"`), random seed {seed}.',
}

# A kernel runs one chapter, and these belong to its run.
_at_start: dict[str, Any] = {}
_values: dict[str, Any] = {}
_passages: list[tuple[DisplayHandle, tuple[prose.Line, ...]]] = []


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
    _at_start.clear()
    _at_start.update(getattr(get_ipython(), "user_ns", {}))
    earlier = set(_values)
    _values.clear()
    _refresh(earlier)
    return counts


def glue(**values: Any) -> None:
    """Keep numbers and words for `say` to quote, and for the book's other pages."""
    for name, value in values.items():
        _values[name] = np.asarray(value).item()
        myst_nb.glue(name, _values[name], display=False)
    _refresh(set(values))


def say(*lines: str | Template) -> None:
    """Show lines of Markdown with values filled in. A value is shown as text, never as markup.

    A string quotes what `glue` keeps, as in ``"It misses {missed:.1%}."``. It may come first: dots
    stand in until the value arrives. Braces in code and mathematics are left alone.

    A t-string quotes any expression, as in ``t"Read {len(rows):,} rows of {path}."``. Use it in
    place of an f-string, whose values would be taken for markup.
    """
    handle = DisplayHandle()
    handle.display(**_output(lines, _values), raw=True)
    if prose.names(*lines):
        _passages.append((handle, lines))


def _refresh(changed: set[str]) -> None:
    for handle, lines in _passages:
        if changed & prose.names(*lines):
            handle.update(**_output(lines, _values), raw=True)


def _output(lines: tuple[prose.Line, ...], values: dict[str, Any]) -> dict[str, Any]:
    text, missing = prose.render(lines, values), sorted(prose.names(*lines) - set(values))
    return {
        "obj": {"text/markdown": text, "text/plain": text},
        "metadata": {"gridlib": {"missing": missing}} if missing else {},
    }


def finish(name: str, claims: Claims, seed: int) -> None:
    """Show a chapter's claims and write them to ``<name>.csv``.

    The published run (paper size, seed 0, every other parameter at its default) writes to
    ``book/results``. Any other writes to ``results`` in the cache, and so changes nothing in the
    checkout.
    """
    table = claims.table()
    path = _results_folder(name, claims.size, seed) / f"{name}.csv"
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


def _has_defaults(name: str) -> bool:
    """Whether this run began with the parameters of the book's copy of the chapter, size aside."""
    path = BOOK / f"{name}.ipynb"
    defaults = stored.read(path).defaults() if path.is_file() else {}
    defaults.pop("size", None)
    return all(_at_start.get(key, value) == value for key, value in defaults.items())


def _results_folder(name: str, size: str, seed: int) -> Path:
    if size == "paper" and seed == 0 and BOOK.is_dir() and _has_defaults(name):
        return BOOK / "results"
    return cache_folder() / "results" / f"{size}-seed-{seed}"
