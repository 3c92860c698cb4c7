"""The book's Sphinx extension: the front page's table of claims, and tidier chapter pages."""

import json
import re
from html import escape
from pathlib import Path

import pandas as pd
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

from gridlib.report import stored
from gridlib.report.claims import VERDICTS, for_reading

_PAPERS = {  # by the first chapter about each
    "01": "Gupta, Gurrala and Sastry (2017)",
    "07": "Pani, Bera and Samal (2025)",
    "09": "Our monitor, against the figures of Gupta et al.",
}
_VERBATIM = nodes.FixedTextElement | nodes.literal | nodes.raw | nodes.math
_INTERVAL = re.compile(r" \(([-\d.]+\sto\s[-\d.]+)\)</td>")
_SIGNS = dict(zip(VERDICTS, "✓▲✗?", strict=True))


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
        legend = " ".join(f"{_badge(verdict)}&nbsp;{verdict}" for verdict in VERDICTS)
        parts = [f'<div class="row heading">{_cells("Claim", "Paper", "Ours", "Verdicts")}</div>']
        for name, page in _chapters(self).items():
            if page.claims is None:
                continue
            if name[:2] in _PAPERS:
                parts.append(f'<p class="paper">{_PAPERS[name[:2]]}</p>')
            link = f'<a href="{name}.html">{int(name[:2])}. {escape(page.title)}</a>'
            groups = "".join(_group(*group) for group in page.claims.groupby("source", sort=False))
            parts.append(f'<div class="chapter">{link}<div>{groups}</div></div>')
        parts.append(f'<p class="legend">{legend}</p>')
        return [nodes.raw("", f'<div class="all-claims">{"".join(parts)}</div>', format="html")]


def _group(source: str, claims: pd.DataFrame) -> str:
    shown = for_reading(claims).drop(columns="source")
    counts, first = claims["verdict"].value_counts(), shown.iloc[0]
    badges = "".join(_badge(verdict, counts[verdict]) for verdict in VERDICTS if verdict in counts)
    claim = f"{escape(first['claim'])} <small>{escape(source)}</small>"
    row = _cells(claim, escape(first["paper"]), escape(first["ours"]), badges)
    table = shown.to_html(index=False, border=0, classes="claims")
    return f'<details><summary class="row">{row}</summary>{table}</details>'


def _cells(*contents: str) -> str:
    return "".join(f"<span>{content}</span>" for content in contents)


def _badge(verdict: str, count: int | str = "") -> str:
    kind, text = verdict.replace(" ", "-"), f"{_SIGNS[verdict]} {count}".strip()
    return f'<span class="verdict {kind}" title="{verdict}">{text}</span>'


def _fold_parameters(app: Sphinx, name: str, source: list[str]) -> None:
    """The banner says which size ran; defaults that say otherwise would only confuse."""
    if not str(app.env.doc2path(name)).endswith(".ipynb"):
        return
    notebook = json.loads(source[0])
    for cell in notebook["cells"]:
        tags = cell["metadata"].get("tags", [])
        if "injected-parameters" in tags:
            tags.append("remove-cell")
        elif "parameters" in tags:
            tags.append("hide-input")
            cell["metadata"]["mystnb"] = {"code_prompt_show": "Parameters and their defaults"}
    source[0] = json.dumps(notebook, ensure_ascii=False)


def _stack_intervals(app: Sphinx, name: str, source: list[str]) -> None:
    """In a table, an interval stands in small type under its score, so that columns stay narrow."""
    source[0] = _INTERVAL.sub(r"<small class='interval'>\1</small></td>", source[0])


def _drop_remote_scripts(
    app: Sphinx, page: str, template: str, context: dict, tree: object
) -> None:
    """Jupyter Book adds a loader for a script on another host, which no page here uses."""
    scripts = context.get("script_files", [])
    scripts[:] = [js for js in scripts if "thebe" not in f"{js.filename}{js.attributes}".lower()]


def _space_per_cent(app: Sphinx, tree: nodes.document, name: str) -> None:
    """Typed or glued, a per cent sign in prose follows a space that does not break."""
    for text in list(tree.findall(nodes.Text)):
        if "%" in text and not isinstance(text.parent, _VERBATIM):
            spaced = re.sub(r"(?:(?<=\d) ?|^ ?)%", "\N{NO-BREAK SPACE}%", text)
            text.parent.replace(text, nodes.Text(spaced))


def _keep_colons(
    app: Sphinx, what: str, name: str, member: object, options: object, lines: list[str]
) -> None:
    """Napoleon takes all before the first colon of a property's docstring for its type."""
    if what in ("attribute", "property") and lines and lines[0]:
        lines[0] = f": {lines[0]}"


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("book-size", BookSize)
    app.add_directive("claims-table", ClaimsTable)
    app.connect("source-read", _fold_parameters)
    app.connect("source-read", _stack_intervals)
    app.setup_extension("sphinx.ext.autodoc")
    app.connect("autodoc-process-docstring", _keep_colons, priority=100)
    app.connect("doctree-resolved", _space_per_cent)
    app.connect("html-page-context", _drop_remote_scripts, priority=900)
    return {"parallel_read_safe": True}
