import math
from html import escape

import pytest
from markdown_it import MarkdownIt

from gridlib.report import prose


def said(*lines, **values):
    return prose.render(lines, values).replace("\N{NO-BREAK SPACE}", "~")


@pytest.mark.parametrize(
    ("line", "value", "text"),
    [
        ("{x:.1%} and {x:.2f}% and 95 %.", 0.25, "25.0~% and 0.25~% and 95~%."),
        ("{x:,d} runs", 1200.0, "1,200 runs"),
        ("{x:d} runs", math.nan, "nan runs"),
        ("{x:+.1f} to {y:.1f}%", -2, "-2.0 to …~%"),
        ("in {x}", "load50%.raw", "in load50%.raw"),
    ],
)
def test_a_value_is_formatted(line, value, text):
    assert said(line, x=value) == text


@pytest.mark.parametrize(
    "line",
    [
        r"$V_\mathrm{x}$",
        "$$\n\\frac{x}{2}\n$$",
        "\\begin{align}\n\\bar{x}\n\\end{align}",
        "`{x} 5%`",
        "```bash\n-y 'base: {x: 20}'\n```",
        r"\{x}",
    ],
)
def test_braces_in_code_and_mathematics_are_left_alone(line):
    assert said(line, x=1) == line
    assert prose.names(line, "{y:.1f}") == {"y"}


@pytest.mark.parametrize(
    "name",
    [
        "*G1* _a_ ~~b~~",
        r"C:\grids\[new](case).raw",
        "<b>Ash</b> &amp; Birch",
        "{term}`bus` {x}",
        "# 1 | 2",
        "- unit",
        "1. unit",
        "> unit",
    ],
)
def test_a_name_stays_text(name):
    parser = MarkdownIt().enable(["table", "strikethrough"])
    for text in said("{x}", x=name), said(t"{name}"):
        assert parser.render(text) == f"<p>{escape(name)}</p>\n"


def test_a_name_opens_no_paragraph_or_mathematics():
    assert said("{x}", x="$a\n\nb$") == r"<span>\$</span>a b<span>\$</span>"


def test_a_t_string_keeps_its_own_markup():
    path, outcome = "my_`case.raw", t"a **false alarm** at {1.234:.1f} s"
    assert said(t"`{path}` raises {outcome}", t"on {'a_b'!r}.") == (
        "`my_'case.raw` raises a **false alarm** at 1.2 s\non 'a\\_b'."
    )
