"""Tidier pages: folded code, narrow tables, linked citations and spaced per cent signs."""

import re

from docutils import nodes
from notebook_cells import on_cells
from sphinx.application import Sphinx

_VERBATIM = nodes.FixedTextElement | nodes.literal | nodes.raw | nodes.math
_INTERVAL = re.compile(r" \(([-+\d.]+\sto\s[-+\d.]+)\)</td>")
_FIGURE = re.compile(r"<td>(?=-?\d[^\s<]*<)")


def _fold_parameters(cells: list[dict], name: str) -> None:
    """The banner says which size ran; defaults that say otherwise would only confuse."""
    for cell in cells:
        tags = cell["metadata"].get("tags", [])
        if "injected-parameters" in tags:
            tags.append("remove-cell")
        elif "parameters" in tags:
            tags.append("hide-input")
            cell["metadata"]["mystnb"] = {"code_prompt_show": "Parameters and their defaults"}


def _tags(cell: dict) -> set[str]:
    return set(cell["metadata"].get("tags", []))


def _is_folded(cell: dict) -> bool:
    return bool(_tags(cell) & {"hide-input", "hide-cell"}) and "parameters" not in _tags(cell)


def _is_paragraphs(cell: dict) -> bool:
    return _is_markdown(cell) and not re.search("(?m)^#+ ", "".join(cell["source"]))


def _is_markdown(cell: dict) -> bool:
    return cell["cell_type"] == "markdown"


def join_folds(cells: list[dict]) -> None:
    """Move each folded cell that shows nothing into the next fold, or else into the last.

    The code keeps its order, and passes a heading only if its own section has no fold for it.
    """
    for step, passes in ((1, _is_paragraphs), (-1, _is_paragraphs), (1, _is_markdown)):
        for cell in cells[::step]:
            shown = [o for o in cell.get("outputs", []) if "scrapbook" not in o.get("metadata", {})]
            if shown or not _is_folded(cell):
                continue
            at = next(i for i, other in enumerate(cells) if other is cell)
            beyond = cells[at::step][1:]
            host = next((other for other in beyond if not passes(other)), None)
            if host and _is_folded(host):
                host["source"] = "\n\n".join("".join(c["source"]) for c in [cell, host][::step])
                host["outputs"] += cell["outputs"]
                del cells[at]


def _stack_intervals(app: Sphinx, name: str, source: list[str]) -> None:
    """In a table, an interval stands in small type under its score, so that columns stay narrow."""
    source[0] = _INTERVAL.sub(r"<small class='interval'>\1</small></td>", source[0])


def _keep_figures_whole(app: Sphinx, name: str, source: list[str]) -> None:
    """A narrow column would break 7.6e-05 or the line 23-25 at its hyphen."""
    source[0] = _FIGURE.sub("<td class='whole'>", source[0])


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


def _link_whole_citations(app: Sphinx, tree: nodes.document, name: str) -> None:
    """The citation's style links only its year."""
    for citation in list(tree.findall(nodes.inline)):
        links = list(citation.findall(nodes.reference))
        if "bibtex-citation" in citation["classes"] and len(links) == 1:
            (link,) = links
            link.parent.replace(link, link.children)
            link[:] = citation.children
            citation[:] = [link]


def setup(app: Sphinx) -> dict[str, bool]:
    on_cells(app, _fold_parameters)
    on_cells(app, lambda cells, _: join_folds(cells))
    app.connect("source-read", _stack_intervals)
    app.connect("source-read", _keep_figures_whole)
    app.connect("doctree-resolved", _link_whole_citations)
    app.connect("doctree-resolved", _space_per_cent)
    app.connect("html-page-context", _drop_remote_scripts, priority=900)
    return {"parallel_read_safe": True}
