"""Notebooks hold plain Markdown, which Jupyter can show. This makes the book's MyST of it.

A cell tagged `prose` gives way to what it said. A link to an entry of the glossary, the references
or the API page becomes a reference that Sphinx checks, and an empty anchor becomes a label.
"""

import re
from functools import partial
from pathlib import Path

from docutils import nodes
from notebook_cells import on_cells
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.util import logging

from gridlib.report.prose import VERBATIM

_GLOSSARY = "book/appendix/glossary.md"
_LINK = re.compile(
    rf"{VERBATIM}|\[(?P<text>[^\[\]]+)\]\((?:appendix/)?"
    r"(?P<page>glossary(?=\.md#term-)|references|api(?=\.md#gridlib))\.md#(?P<entry>[^\s()]+)\)"
    r'|^<a id="(?P<label>[\w-]+)"></a>$',
    re.M,
)


def terms(glossary: str) -> dict[str, str]:
    """The terms of the glossary's source, by their anchors."""
    found = re.findall(r"(?m)^(\w.*)\n(?=(?:\w.*\n)* +\S)", glossary)
    return {"term-" + re.sub(r"[^\w.]+", "-", term).strip("-"): term for term in found}


def with_roles(markdown: str, terms: dict[str, str]) -> str:
    """Markdown with a role in place of each link to a term, a source or a name in gridlib."""

    def role(link: re.Match[str]) -> str:
        if link["label"]:
            return f"({link['label']})="
        if not link["page"]:
            return link[0]
        text, entry = " ".join(link["text"].replace("`", "").split()), link["entry"]
        if link["page"] == "references":
            return f"{{cite:{'p' if text.startswith('(') else 't'}}}`{entry}`"
        if link["page"] == "glossary":
            return f"{{term}}`{text} <{terms.get(entry, entry)}>`"
        return f"{{py:obj}}`{text} <{entry}>`"

    return _LINK.sub(role, markdown)


def for_the_book(cell: dict, terms: dict[str, str]) -> dict:
    """A cell as the book shows it."""
    said = [o["data"] for o in cell.get("outputs", []) if "text/markdown" in o.get("data", {})]
    for forms in said:
        forms["text/markdown"] = with_roles("".join(forms["text/markdown"]), terms)
    if cell["cell_type"] == "markdown":
        return cell | {"source": with_roles("".join(cell["source"]), terms)}
    if "prose" not in cell["metadata"].get("tags", []):
        return cell
    text = "\n\n".join(forms["text/markdown"] for forms in said)
    return {"cell_type": "markdown", "id": cell["id"], "metadata": {}, "source": text}


def _read_page(app: Sphinx, cells: list[dict], name: str) -> None:
    for output in (output for cell in cells for output in cell.get("outputs", [])):
        for value in output.get("metadata", {}).get("gridlib", {}).get("missing", []):
            message = f"The prose quotes {value!r}, which the run never gave to chapter.glue."
            logging.getLogger(__name__).warning(message, location=name)
    known = terms(Path(app.srcdir, _GLOSSARY).read_text("utf-8"))
    cells[:] = [for_the_book(cell, known) for cell in cells]


def _check_names(app: Sphinx, tree: nodes.document) -> None:
    """Left alone, Sphinx says nothing of a Python name that it cannot find."""
    if str(app.env.doc2path(app.env.docname)).endswith(".ipynb"):
        for reference in tree.findall(addnodes.pending_xref):
            if reference["reftype"] == "obj":
                reference["refwarn"] = True


def setup(app: Sphinx) -> dict[str, bool]:
    on_cells(app, partial(_read_page, app), priority=400)  # before those that read Markdown cells
    app.connect("doctree-read", _check_names)
    return {"parallel_read_safe": True}
