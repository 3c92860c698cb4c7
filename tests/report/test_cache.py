import shutil
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray as xr

from gridlib import sources
from gridlib.report import cache
from gridlib.report.fingerprint import fingerprint
from gridlib.sources import PACKAGE

NOTEBOOK = """
from types import SimpleNamespace
import numpy as np
seed, unused, counts = 0, 1, SimpleNamespace(n=5, other=6)
def helper(x, scale=2):
    return [scale * value for value in x]
def experiment(x):
    return np.sum(helper(x), axis=0) + seed + counts.n
"""


def key(source, *args):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return fingerprint(namespace["experiment"], *(args or [[1, 2]]))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("= 0, 1", "= 1, 1"),
        ("n=5", "n=4"),
        ("scale=2", "scale=3"),
        ("scale * value", "scale + value"),
        ("np.sum", "np.mean"),
        ("axis=0", "keepdims=0"),
    ],
)
def test_key_follows_all_that_a_function_reads(old, new):
    assert key(NOTEBOOK) != key(NOTEBOOK.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new"), [("0, 1", "0, 2"), ("other=6", "other=7"), ("def exp", "\n# note\ndef exp")]
)
def test_key_ignores_what_it_does_not_read(old, new):
    assert key(NOTEBOOK) == key(NOTEBOOK.replace(old, new))


def test_an_annotation_need_not_be_defined():
    assert key("def experiment(x: Unimported): return x") == key("def experiment(x): return x")


def test_key_follows_the_content_of_arguments(tmp_path):
    runs = xr.Dataset({"vm": ("time", np.ones(5000))})
    changed = runs.copy(deep=True)
    assert key(NOTEBOOK, runs) == key(NOTEBOOK, changed)
    changed["vm"][2500] = 0.0
    assert key(NOTEBOOK, runs) != key(NOTEBOOK, changed)

    file = tmp_path / "case.raw"
    file.write_text("one")
    before = key(NOTEBOOK, file)
    file.write_text("three")
    assert key(NOTEBOOK, file) != before


def test_key_follows_the_modules_behind_a_function_and_no_others(tmp_path):
    package = tmp_path / "gridlib"
    shutil.copytree(PACKAGE / "report", package / "report")
    shutil.copy(PACKAGE / "sources.py", package)
    (package / "part").mkdir()
    files = {
        "__init__.py": "",
        "part/__init__.py": "from .front import run",
        "part/front.py": "from gridlib.part.back import GAIN\ndef run(): return GAIN",
        "part/back.py": "GAIN = 1",
        "part/other.py": "GAIN = 1",
    }
    for name, text in files.items():
        (package / name).write_text(text)
    script = """
        from pathlib import Path
        from gridlib import part
        from gridlib.report.fingerprint import fingerprint
        def experiment(): return part.run()
        print(fingerprint(experiment))
        for name, text in ("other", "GAIN = 2"), ("back", "'Doc'\\nGAIN=1"), ("back", "GAIN = 2"):
            Path(f"gridlib/part/{name}.py").write_text(text)
            print(fingerprint(experiment))
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    first, unrelated, reworded, edited = subprocess.check_output(command, cwd=tmp_path).split()
    assert first == unrelated == reworded != edited


def test_an_edit_to_cascades_keeps_the_monitors():
    folders = {path.parent.name for path in sources.files(["gridlib.monitor"])}
    assert "monitor" in folders
    assert "cascade" not in folders


def test_key_follows_data_beside_a_module_however_its_path_is_spelt(tmp_path, monkeypatch):
    module, data = tmp_path / "reader.py", tmp_path / "table.csv"
    module.write_text("TABLE = Path(__file__).parent / 'table.csv'")
    monkeypatch.setattr(sources, "files", lambda names: {module})
    data.write_text("1")
    before = sources.digest(["reader"])
    data.write_text("2")
    assert sources.digest(["reader"]) != before


def test_new_shipped_weights_keep_the_campaigns(monkeypatch):
    covered, beside = [], sources._data_beside
    monkeypatch.setattr(sources, "_data_beside", lambda path: covered.extend(beside(path)) or [])
    sources.digest(["gridlib.transient.campaign"])
    assert "any-grid.npz" not in [path.name for path in covered]
    sources.digest(["gridlib.monitor.Monitor"])
    assert "any-grid.npz" in [path.name for path in covered]


def test_two_callers_compute_once(tmp_path):
    log = str(tmp_path / "calls")

    @cache.cached
    def slow(x, power=2):
        with open(log, "a") as file:
            file.write("call\n")
        time.sleep(0.1)
        return x**power

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(slow, [3, 3])) == [9, 9]
    assert slow(x=3, power=2) == 9
    assert (tmp_path / "calls").read_text() == "call\n"


def test_a_write_that_breaks_off_is_never_served(monkeypatch):
    def dump_half(value, path):
        path.write_bytes(b"half")
        raise KeyboardInterrupt

    double = cache.cached(lambda x: 2 * x)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(cache.joblib, "dump", dump_half)
        double(4)
    assert double(4) == 8


def test_changing_a_mapped_result_leaves_the_cache_alone(monkeypatch):
    monkeypatch.setattr(cache, "_MAP_ABOVE_BYTES", 0)
    make = cache.cached(lambda: xr.Dataset({"vm": ("time", np.ones(9))}))
    make()["vm"][:] = 0
    assert make()["vm"].sum() == 9
