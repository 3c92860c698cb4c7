"""A small chapter, run by papermill."""

import sys
from pathlib import Path

import pytest

from gridlib.report import stored

nbformat = pytest.importorskip("nbformat")
papermill = pytest.importorskip("papermill")

CELLS = [
    'from gridlib.report import chapter\nchapter.say("It misses {missed:.0%} on {grid}.")',
    'size = "quick"\nseed = 0\nthreshold = 0.5\nlevels = [1, 2]',
    "from pathlib import Path\nfrom gridlib.report.claims import Claims\n"
    'chapter.BOOK = Path("book")\nchapter.glue(stale=1)\nchapter.start(size, seed)\nlevels = None',
    'chapter.glue(missed=threshold / 2, gap=float("nan"))',
    'chapter.glue(grid="my_grid")\nchapter.say("Left from another run: {stale}")',
    'claims = Claims(size)\nclaims.add("Delay (cycles)", "Text", 4, 4, 4, 5)\n'
    'chapter.finish("01-small", claims, seed)',
]


@pytest.mark.parametrize(
    ("changed", "missed", "folder"),
    [({}, 25, "book/results"), ({"threshold": 0.8}, 40, "cache/results/paper-seed-0")],
)
def test_a_run_says_and_keeps_its_own_numbers(changed, missed, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    monkeypatch.setenv("GRIDLIB_CACHE", str(tmp_path / "cache"))
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    notebook.cells[1].metadata.tags = ["parameters"]
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "", "language": "python"}
    source, result = tmp_path / "book/01-small.ipynb", tmp_path / "out.ipynb"
    source.parent.mkdir()
    nbformat.write(notebook, source)
    papermill.execute_notebook(
        source, result, {"size": "paper"} | changed, cwd=tmp_path, progress_bar=False
    )

    page = stored.read(result)
    (opening,), unfilled = page.cells[0]["outputs"], page.cells[-2]["outputs"][-1]
    assert opening["data"]["text/markdown"] == [f"It misses {missed}\xa0% on my\\_grid."]
    assert not opening["metadata"]
    assert unfilled["metadata"] == {"gridlib": {"missing": ["stale"]}}
    assert (page.values()["missed"], page.values()["grid"]) == (missed / 100, "my_grid")
    assert list(tmp_path.rglob("*.csv")) == [tmp_path / folder / "01-small.csv"]
