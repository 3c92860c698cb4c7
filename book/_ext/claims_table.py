"""The front page's table of claims, and a coloured badge for each verdict on any page."""

import re
from html import escape
from pathlib import Path

import pandas as pd
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

from gridlib.report import stored
from gridlib.report.claims import VERDICTS, for_reading, reasons

_PAPERS = {  # by the first chapter about each
    "01": "Gupta, Gurrala and Sastry (2017)",
    "07": "Pani, Bera and Samal (2025)",
}
_SUBJECTS = 3  # the most that a row names
_VERDICT_CELL = re.compile(f"<td>({'|'.join(VERDICTS)})</td>")


def _chapters(directive: SphinxDirective) -> dict[str, stored.Page]:
    paths = sorted(Path(directive.env.srcdir, "book").glob("[0-9]*.ipynb"))
    for path in paths:
        directive.env.note_dependency(str(path))
    return {path.stem: stored.read(path) for path in paths}


class BookSize(SphinxDirective):
    """Says which of the chapters being built were run at quick size."""

    def run(self) -> list[nodes.Node]:
        chapters = _chapters(self)
        quick = [str(int(name[:2])) for name, page in chapters.items() if page.size != "paper"]
        if not quick:
            return []
        which = f"chapter{'s' * (len(quick) > 1)} {', '.join(quick)}"
        text = (
            f"In this build, {'every chapter' if len(quick) == len(chapters) else which} ran at "
            "quick size: the same code on far less data. Take those figures as rough."
        )
        return [nodes.note("", nodes.paragraph(text=text))]


class ClaimsTable(SphinxDirective):
    """One row for each table of a paper, which opens to show its claims.

    The claims come from the pages being built, so the front page cannot contradict a chapter.
    """

    def run(self) -> list[nodes.Node]:
        parts = []
        for name, page in _chapters(self).items():
            if page.claims is None:
                continue
            if name[:2] in _PAPERS:
                parts.append(f'<p class="paper">{_PAPERS[name[:2]]}</p>')
            link = f'<a href="{name}.html">{int(name[:2])}. {escape(page.title)}</a>'
            groups = "".join(group(*rows) for rows in page.claims.groupby("source", sort=False))
            parts.append(f'<div class="chapter">{link}{groups}</div>')
        return [nodes.raw("", f'<div class="all-claims">{"".join(parts)}</div>', format="html")]


def group(source: str, claims: pd.DataFrame) -> str:
    """A row that says what the claims of one source are about, and counts their verdicts."""
    subjects = list(dict.fromkeys(re.split(r", | \(", claim)[0] for claim in claims["claim"]))
    about = "; ".join(subjects[:_SUBJECTS] + ["…"] * (len(subjects) > _SUBJECTS))
    if len(claims) == 1:
        about = claims["claim"].item()
    counts = claims["verdict"].value_counts()
    badges = " ".join(_badge(verdict, counts[verdict]) for verdict in VERDICTS if verdict in counts)
    row = f"<span><b>{escape(source)}:</b> {escape(about)}</span><span>{badges}</span>"
    shown = for_reading(claims).drop(columns="source")
    table = shown.to_html(index=False, border=0, classes="claims")
    why = "".join(f'<p class="reason">{escape(sentence)}</p>' for sentence in reasons(claims))
    return f'<details><summary class="row">{row}</summary>{table}{why}</details>'


def _badge(verdict: str, count: int | str = "") -> str:
    kind, text = verdict.replace(" ", "-"), f"{count} {verdict}".strip()
    return f'<span class="verdict {kind}">{text}</span>'


def with_badges(html: str) -> str:
    """Some HTML, with a badge in each cell of a table that holds only a verdict."""
    return _VERDICT_CELL.sub(lambda cell: f"<td>{_badge(cell[1])}</td>", html)


def _colour_verdicts(app: Sphinx, tree: nodes.document, name: str) -> None:
    for raw in tree.findall(nodes.raw):
        raw[:] = [nodes.Text(with_badges(raw.astext()))]


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("book-size", BookSize)
    app.add_directive("claims-table", ClaimsTable)
    app.connect("doctree-resolved", _colour_verdicts)
    return {"parallel_read_safe": True}
