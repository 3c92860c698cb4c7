"""Markdown with the values of a run filled in."""

import math
import re
from collections.abc import Mapping
from string.templatelib import Template, convert
from typing import Any

PLACEHOLDER = "\N{HORIZONTAL ELLIPSIS}"
# Code, mathematics and escaped characters, in which braces and brackets mean something else.
VERBATIM = (
    r"(?s:(?P<ticks>`+).+?(?P=ticks)|\$\$.+?\$\$|\$[^$]+\$"
    r"|\\begin\{(?P<block>[\w*]+)\}.*?\\end\{(?P=block)\}|\\.)"
)
_FIELD = re.compile(rf"{VERBATIM}|\{{(?P<name>\w+)(?::(?P<spec>[^{{}}\n]*))?\}}")
_PER_CENT = re.compile(rf"{VERBATIM}|(?<=[\d{PLACEHOLDER}])(?P<sign> ?%)(?!\.?\w)")
# Markup anywhere in a line, and then what would open a list, a rule or a comment at its start.
_MARKUP = re.compile(r"[\\`*_\[\]<>&$|~#{}]|^(?:[-+](?!\d)|[=:%])")

type Line = str | Template


def names(*lines: Line) -> set[str]:
    """The names of the values that these lines quote."""
    texts = [line for line in lines if isinstance(line, str)]
    return {found["name"] for text in texts for found in _FIELD.finditer(text) if found["name"]}


def render(lines: tuple[Line, ...], values: Mapping[str, Any]) -> str:
    """The lines as one text, with a placeholder for each name that is not among `values`."""

    def field(found: re.Match[str]) -> str:
        if not found["name"]:
            return found[0]
        if found["name"] not in values:
            return PLACEHOLDER
        return escape(_format(values[found["name"]], found["spec"] or ""))

    filled = [_FIELD.sub(field, line) if isinstance(line, str) else _join(line) for line in lines]
    return _PER_CENT.sub(
        lambda found: "\N{NO-BREAK SPACE}%" if found["sign"] else found[0],
        "\n".join(filled).strip(),
    )


def escape(text: str) -> str:
    """Markdown that shows `text` as it is, on one line."""
    text = _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
    text = re.sub(r"^(\d+)(?=[.)] )", r"\1\\", text)
    # Jupyter looks for mathematics after it has dropped the backslashes, but not across tags.
    return text.replace(r"\$", r"<span>\$</span>")


def _join(template: Template) -> str:
    text, in_code = "", False
    for part in template:
        if isinstance(part, str):
            text += part
            in_code ^= part.count("`") % 2 == 1
        elif isinstance(part.value, Template):
            text += _join(part.value)
        else:
            shown = _format(convert(part.value, part.conversion), part.format_spec)
            # Between backticks nothing is markup, and nothing can be escaped.
            text += " ".join(shown.replace("`", "'").splitlines()) if in_code else escape(shown)
    return text


def _format(value: Any, spec: str) -> str:
    if spec.endswith("d") and isinstance(value, float):  # pandas makes floats of counts
        return format(int(value), spec) if math.isfinite(value) else str(value)
    return format(value, spec)
