"""The stored book is what a clean run of its code produced, and the README's example works."""

import ast
import importlib
import re
import shlex
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from gridlib import Grid, cascade, load_grid, monitor, transient
from gridlib.grid import example_files
from gridlib.report import prose, stored
from gridlib.report.claims import COLUMNS, GROUNDS, VERDICTS, verdict

ROOT = Path(__file__).parents[1]
BOOK = ROOT / "book"
README = (ROOT / "README.md").read_text("utf-8")
CHAPTERS = sorted(BOOK.glob("[0-9]*.ipynb"))
NOTEBOOKS = CHAPTERS + sorted(BOOK.glob("appendix/*.ipynb"))

NOISE = {
    "a local path": r"(?<![\w./])/(?:home|Users|root|tmp|work|var|opt|mnt)/|\b[A-Z]:\\\w",
    "a log line": r"(?m)^(?:[IWE]\d{4} |WARNING\b|INFO\b|Epoch \d+/)|\b\w+Warning: ",
    "a progress bar": r"\d+%\||it/s\]|ms/step|vnd\.jupyter\.widget",
    "a remote file": r"""(?:src=["']|url\(["']?)(?:https?:)?//""",
}
# A role, a directive or a label.
MYST = r"(?m)\{[a-z][\w:-]*\}`|^\s*(?:`{3,}|:{3,})\{.*|^\([\w-]+\)=$"


@pytest.fixture(params=NOTEBOOKS, ids=lambda path: path.stem)
def page(request):
    return stored.read(request.param)


@pytest.fixture
def extension(monkeypatch):
    monkeypatch.syspath_prepend(BOOK / "_ext")
    return importlib.import_module


def code(page):
    return [cell for cell in page.cells if cell["cell_type"] == "code"]


def tagged(page, tag):
    cells = [cell for cell in code(page) if tag in cell["metadata"].get("tags", [])]
    return ["".join(cell["source"]).strip() for cell in cells]


def outputs(page):
    return [output for cell in code(page) for output in cell["outputs"]]


def texts(output):
    forms = {"text": output.get("text", "")} | output.get("data", {})
    for kind, content in forms.items():
        yield kind
        if not kind.startswith("image/"):
            yield "".join(content)


def test_the_contents_and_the_makefile_list_every_chapter():
    listed = re.findall(r"file: (\S+)", (ROOT / "_toc.yml").read_text())
    assert {path.relative_to(ROOT).with_suffix("").as_posix() for path in NOTEBOOKS} <= set(listed)
    built = re.search(r"CHAPTERS \?= (.*)", (ROOT / "Makefile").read_text())[1].split()
    assert sorted(built) == [path.stem[:2] for path in CHAPTERS]


def test_it_ran_once_from_top_to_bottom(page):
    counts = [cell["execution_count"] for cell in code(page)]
    assert counts == list(range(1, len(counts) + 1))


def test_it_takes_a_size_and_a_seed_and_ran_at_paper_size(page):
    (defaults,) = tagged(page, "parameters")
    assert re.search(r'^size = "(quick|paper)"', defaults, re.M)
    assert re.search(r"^seed = 0", defaults, re.M)
    assert tagged(page, "injected-parameters") == ['# Parameters\nsize = "paper"']
    assert (page.size, page.seed) == ("paper", 0)


def test_it_holds_no_error_or_noise(page):
    assert not [
        o for o in outputs(page) if o["output_type"] == "error" or o.get("name") == "stderr"
    ]
    shown = [text for output in outputs(page) for text in texts(output)]
    text = "\n".join(shown + ["".join(cell["source"]) for cell in page.cells])
    assert not {kind: hit[0] for kind, sign in NOISE.items() if (hit := re.search(sign, text))}


def markdown(page):
    typed = [cell["source"] for cell in page.cells if cell["cell_type"] == "markdown"]
    said = [output.get("data", {}).get("text/markdown", "") for output in outputs(page)]
    return list(map("".join, typed + said))


def says(cell):
    """The arguments of each call to `chapter.say`."""
    nodes = ast.walk(ast.parse("".join(cell["source"])))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    return [call.args for call in calls if ast.unparse(call.func) == "chapter.say"]


def test_jupyter_can_show_all_its_markdown(page):
    shown = markdown(page) + [text for output in outputs(page) for text in texts(output)]
    assert not re.findall(MYST, "\n".join(shown))
    assert not prose.names(*markdown(page)), "only chapter.say fills in a value"


def test_its_prose_quotes_real_numbers(page):
    assert not [o for o in outputs(page) if "missing" in o.get("metadata", {}).get("gridlib", {})]
    said = "\n".join("".join(o.get("data", {}).get("text/markdown", "")) for o in outputs(page))
    said = re.sub(prose.VERBATIM + r"|\]\(\S+\)", "", said)
    assert not re.findall(r"\b(?:nan|inf)\b|(?<=[a-z,] )None\b", said)
    assert not re.findall(r"\d\.\d{7,}", said), "a value needs a format"


def test_a_prose_cell_is_folded_and_shows_its_text_with_the_values_of_the_run(page):
    values = page.values()
    for cell in code(page):
        if "prose" in cell["metadata"].get("tags", []):
            assert cell["metadata"]["jupyter"]["source_hidden"]
            lines = [tuple(map(ast.literal_eval, arguments)) for arguments in says(cell)]
            said = ["".join(output["data"]["text/markdown"]) for output in cell["outputs"]]
            assert said == [prose.render(each, values) for each in lines]


def test_no_f_string_passes_a_readers_text_for_markup(page):
    lines = [line for cell in code(page) for arguments in says(cell) for line in arguments]
    assert not [ast.unparse(line) for line in lines if isinstance(line, ast.JoinedStr)]


@pytest.mark.parametrize("path", CHAPTERS, ids=lambda path: path.stem)
def test_its_claims_are_those_of_its_results_file(path):
    page, file = stored.read(path), BOOK / "results" / f"{path.stem}.csv"
    assert file.exists() == (page.claims is not None)
    if file.exists():
        pd.testing.assert_frame_equal(stored.read_claims(file), page.claims[COLUMNS])
        assert list(page.claims) == COLUMNS + GROUNDS
        assert set(page.claims["verdict"]) <= set(VERDICTS)
        assert set(page.claims["size"]) == {"paper"}


def test_no_claim_is_judged_outside_the_rule():
    claims = pd.concat(stored.read(path).claims for path in CHAPTERS)
    claims = claims.astype({"better": object, "unlike": object})
    assert len(claims) > 100
    for row in claims.itertuples():
        better, unlike = (None if pd.isna(x) else x for x in (row.better, row.unlike))
        assert row.verdict == verdict((row.least, row.most), row.low, row.high, better, unlike), row
        assert bool(unlike) == (row.verdict == "not comparable"), row


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_each_figure_has_its_own_alternative_text(path):
    descriptions = [
        cell["metadata"].get("mystnb", {}).get("image", {}).get("alt", "")
        for cell in code(stored.read(path))
        for output in cell["outputs"]
        if any(kind.startswith("image/") for kind in output.get("data", {}))
    ]
    assert not [text for text in descriptions if len(text.split()) < 8]
    assert len(set(descriptions)) == len(descriptions), "draw one figure in a cell"


def test_no_output_scrolls_inside_the_page(page):
    assert not tagged(page, "scroll-output") + tagged(page, "output_scroll")


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_its_commands_fit_its_download_and_link_to_the_install_page(path, extension):
    page, name = stored.read(path), path.relative_to(ROOT).with_suffix("").as_posix()
    cells = ["".join(cell["source"]) for cell in page.cells if cell["cell_type"] == "markdown"]
    shown = [extension("rerun").with_directions(cell, name) for cell in cells]
    shown = [cell.replace("\\\n", "") for cell in shown if re.search("(?m)^papermill ", cell)]
    parameters = re.findall(r"(?m)^(\w+) = ", *tagged(page, "parameters"))
    assert shown
    for cell in shown:
        assert "install.md" in cell
        assert f'_sources/{name}.ipynb"' in cell
        assert ("peers.zip" in cell) == (path not in CHAPTERS)
        for command in re.findall(r"(?m)^papermill .*", cell):
            _, notebook, result, *options = shlex.split(command)
            assert notebook == path.name != result
            assert "--cwd" not in options
            assert set(re.findall(r" -p (\S+)", command)) <= set(parameters)


def test_a_download_has_the_commands_of_its_page_and_the_peers(tmp_path, extension):
    folder = tmp_path / "_sources/book/appendix"
    folder.mkdir(parents=True)
    download = (BOOK / "appendix/validation.ipynb").copy_into(folder)
    app = SimpleNamespace(srcdir=ROOT, outdir=tmp_path, builder=SimpleNamespace(format="html"))
    extension("rerun").mend_downloads(app, None)
    assert "papermill validation.ipynb out.ipynb -p" in download.read_text("utf-8")
    assert outputs(stored.read(download)) == outputs(stored.read(BOOK / "appendix" / download.name))
    with zipfile.ZipFile(folder / "peers.zip") as archive:
        names = archive.namelist()
    assert "peers/traces.py" in names
    assert any(name.startswith("peers/typed/") for name in names)


def test_each_verdict_has_a_badge_of_its_own_colour(extension):
    styles, colours = (BOOK / "_static/book.css").read_text("utf-8"), set()
    for word in VERDICTS:
        cell = extension("claims_table").with_badges(f"<td>{word}</td>")
        kind = re.fullmatch(f'<td><span class="verdict (.+)">{word}</span></td>', cell)[1]
        colours.add(re.search(rf"\.verdict\.{kind} {{ background: (#\w+)", styles)[1])
    assert len(colours) == len(VERDICTS)


def test_the_search_indexes_a_hyphenated_term_whole(extension):
    words = extension("search_terms").Hyphenated({}).split("Every N-2 outage")
    assert {"N-2", "outage"} <= set(words)


def test_the_api_page_shows_default_values_and_return_types(extension):
    describe = extension("signatures").describe
    assert describe(transient.contingencies) == ("(grid, clearing=0.1)", "dict[str, Event]")
    assert describe(monitor.Monitor.predict, method=True) == ("(runs)", "pandas.DataFrame")
    assert describe(monitor.Monitor.load, method=True) == ("(path)", "Monitor")
    assert "criteria=Criteria()," in describe(transient.screen)[0]
    assert "devices={}," in describe(Grid)[0]
    assert re.search(r"margin=\d", describe(cascade.simulate)[0])
    assert re.search(r"thresholds=\[\d", describe(monitor.trade_off)[0])


def test_every_results_file_has_a_chapter():
    assert {path.stem for path in BOOK.glob("results/*")} <= {path.stem for path in CHAPTERS}


def test_the_readme_table_is_that_of_chapter_9():
    page = stored.read(BOOK / "09-unseen-conditions.ipynb")
    shown = " ".join(text for output in outputs(page) for text in texts(output))
    figures = re.findall(r"[\d.]+ \([\d.]+ to [\d.]+\)", README)
    assert figures
    assert not [figure for figure in figures if figure not in shown.replace("\xa0", " ")]


def readme_example(number):
    names = {}
    exec(re.findall(r"```python\n(.*?)```", README, re.S)[number], names)
    return names


def test_the_readme_screens_and_watches_a_readers_files(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    raw, dyr = (path.copy(tmp_path / f"case{path.suffix}") for path in example_files())
    run = transient.simulate(load_grid(raw, dyr), transient.BusFault(6, duration=0.7), 3.0)
    run.isel(scenario=0, drop=True)[["vm", "va"]].to_dataframe().to_csv("pmus.csv")
    names = readme_example(0)
    assert names["watcher"].predict(names["recording"]).t_alarm.item() < run.t_unstable.item()
    assert "fault on line" in capsys.readouterr().out


def test_the_readme_example_with_no_files_runs():
    names = readme_example(1)
    runs, alarms = names["runs"], names["alarms"]
    assert list(runs.unstable.values) == list(alarms.alarm) == [False, True]
    assert alarms.t_alarm[1] < runs.t_unstable[1]
    assert alarms.critical[1] == runs.critical[1]
