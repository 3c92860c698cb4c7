"""What the build makes of a notebook's cells."""

import importlib
from pathlib import Path

import pytest

from gridlib.report.claims import Claims

BOOK = Path(__file__).parents[1] / "book"


@pytest.fixture
def extension(monkeypatch):
    monkeypatch.syspath_prepend(BOOK / "_ext")
    return importlib.import_module


def text(source):
    return {"cell_type": "markdown", "metadata": {}, "source": source}


def code(source, tag, *outputs):
    cell = {"cell_type": "code", "id": "a", "source": source, "outputs": list(outputs)}
    return cell | {"metadata": {"tags": [tag]}}


@pytest.mark.parametrize(
    ("link", "role"),
    [
        (
            "[false\nalarms](appendix/glossary.md#term-false-alarm)",
            "{term}`false alarms <false alarm>`",
        ),
        ("[N-2](glossary.md#term-N-k)", "{term}`N-2 <N-k>`"),
        ("[Gupta et al. (2017)](appendix/references.md#gupta2017)", "{cite:t}`gupta2017`"),
        ("[(Kundur, 1994)](references.md#kundur1994)", "{cite:p}`kundur1994`"),
        ("[`Grid`](appendix/api.md#gridlib.Grid)", "{py:obj}`Grid <gridlib.Grid>`"),
        ('<a id="evidence"></a>', "(evidence)="),
        ("[variables](appendix/api.md#environment-variables)", None),
        ("`[bus](glossary.md#term-bus)`", None),
        (r"\[bus\](glossary.md#term-bus)", None),
    ],
)
def test_a_plain_link_becomes_a_reference(link, role, extension):
    plain = extension("plain_markdown")
    terms = plain.terms((BOOK / "appendix/glossary.md").read_text("utf-8"))
    assert plain.with_roles(link, terms) == (role or link)


def test_a_prose_cell_gives_way_to_what_it_said(extension):
    said = {"data": {"text/markdown": ["It has 3\n", "[buses](glossary.md#term-bus)."]}}
    cell = extension("plain_markdown").for_the_book(code("", "prose", said), {"term-bus": "bus"})
    assert (cell["cell_type"], cell["source"]) == ("markdown", "It has 3\n{term}`buses <bus>`.")


def test_folds_that_show_nothing_join_a_neighbour(extension):
    glued, figure = {"metadata": {"scrapbook": {"name": "x"}}}, {"data": {"image/png": ""}}
    cells = [
        code("a", "hide-cell", glued),
        text("## First"),
        text("Words."),
        code("b", "hide-input"),
        code("c", "hide-input", figure),
        code("d", "hide-input"),
        text("## Next"),
        code("e", "hide-input"),
        code("f", "open"),
    ]
    extension("pages").join_folds(cells)
    sources = [cell["source"] for cell in cells]
    assert sources == ["## First", "Words.", "a\n\nb\n\nc\n\nd", "## Next", "e", "f"]
    assert cells[2]["outputs"] == [figure, glued]


def test_a_row_of_the_front_page_speaks_for_all_its_claims(extension):
    claims = Claims("paper")
    claims.add("Missed, 1 % noise (%)", "Table 4", 1, 1, 1, 1)
    claims.add("Missed, 2 % noise (%)", "Table 4", 1, 1, 1, 1)
    claims.add("Lead (cycles)", "Table 4", 35, unlike="Our machines differ.")
    row, _, opened = extension("claims_table").group("Table 4", claims.table()).partition("<table")
    assert all(words in row for words in ("Missed; Lead", "2 reproduced", "1 not comparable"))
    assert "<th>band</th>" in opened
    assert "Our machines differ." in opened
