"""What a notebook's stored outputs say about the run that made them."""

import ast
import contextlib
import io
import json
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd


class Page(NamedTuple):
    """A notebook as it is on disk. `size` is None if it has not been run."""

    title: str
    size: str | None
    seed: int | None
    claims: pd.DataFrame | None
    cells: list[dict[str, Any]]

    def defaults(self) -> dict[str, Any]:
        """The constants that its `parameters` cell sets."""
        cells = [cell for cell in self.cells if "parameters" in cell["metadata"].get("tags", [])]
        found = {}
        for line in (line for cell in cells for line in ast.parse("".join(cell["source"])).body):
            match line:
                case ast.Assign([ast.Name(name)], value):
                    with contextlib.suppress(ValueError):
                        found[name] = ast.literal_eval(value)
        return found

    def values(self) -> dict[str, Any]:
        """What its run gave to `chapter.glue`."""
        found = {}
        for output in (output for cell in self.cells for output in cell.get("outputs", [])):
            if mark := output.get("metadata", {}).get("scrapbook"):
                text = "".join(output["data"][f"{mark['mime_prefix']}text/plain"])
                special = text in ("nan", "inf", "-inf")
                found[mark["name"]] = float(text) if special else ast.literal_eval(text)
        return found


def read(path: Path) -> Page:
    """Read the marks that `chapter.start` and `chapter.finish` leave in a notebook."""
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    marks: dict[str, Any] = {}
    for cell in cells:
        for output in cell.get("outputs", []):
            marks |= output.get("metadata", {}).get("gridlib", {})
    title = "".join(cells[0]["source"]).partition("\n")[0].lstrip("# ")
    claims = read_claims(io.StringIO(marks["claims"])) if "claims" in marks else None
    return Page(title, marks.get("size"), marks.get("seed"), claims, cells)


def read_claims(file: Path | io.StringIO) -> pd.DataFrame:
    """A results file. The paper's figure stays text, because it may be a range."""
    return pd.read_csv(file, dtype={"paper": str})
