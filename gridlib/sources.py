"""Which of gridlib's files a name depends on, and a digest of the code in them.

Imports are followed by reading the source, so that nothing (TensorFlow above all) gets imported.
"""

import ast
import functools
import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent

# The code in memory is older than the file if that was edited since, and newer after a reload.
# A digest covers both versions, so neither can be mistaken for the other.
_AT_IMPORT = {path: path.read_bytes() for path in PACKAGE.rglob("*.py")}


def digest(names: Iterable[str]) -> str:
    """A hash of the code behind dotted names such as ``"gridlib.transient.campaign"``."""
    total = hashlib.sha256()
    for path in sorted(files(names)):
        now = path.read_bytes()
        for code in sorted({_code(now), _code(_AT_IMPORT.get(path, now))}):
            total.update(code.encode())
        # This file reads only code, but would otherwise bring in all the package's data.
        if path != PACKAGE / "sources.py" and (b"__file__" in now or b"resources" in now):
            for data in _data_beside(path):
                total.update(data.read_bytes())
    return total.hexdigest()


def edited(paths: Iterable[Path]) -> bool:
    """Whether any of these files has changed since gridlib was imported."""
    return any(not path.is_file() or path.read_bytes() != _AT_IMPORT.get(path) for path in paths)


def files(names: Iterable[str]) -> set[Path]:
    """The files that define these names, and all of gridlib that those files import."""
    found: set[Path] = set()
    waiting = [path for name in names for path in _defining(name)]
    while waiting:
        path = waiting.pop()
        if path not in found:
            found.add(path)
            waiting += [file for _, name in _imports(path) for file in _defining(name)]
    return found


def _defining(name: str) -> list[Path]:
    """The module that holds a name; for a package, every module in it."""
    top, *parts = name.split(".")
    if top != PACKAGE.name:
        return []
    folder = PACKAGE
    for part in parts:
        if (folder / part).is_dir():
            folder /= part
        elif (module := folder / f"{part}.py").is_file():
            return [module]
        else:
            exports = dict(pair for init in folder.glob("__init__.py*") for pair in _imports(init))
            origin = exports.get(part, name)
            return _defining(origin) if origin != name else [folder / "__init__.py"]
    return list(folder.rglob("*.py"))


def _imports(path: Path) -> tuple[tuple[str, str], ...]:
    return _parse_imports(path.read_bytes(), path.parent.relative_to(PACKAGE.parent).parts)


@functools.cache
def _parse_imports(source: bytes, package: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    """(local name, full dotted name) of every import, wherever in the file it stands."""
    pairs = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            pairs += [(alias.asname or alias.name, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parents = package[: len(package) - node.level + 1] if node.level else ()
            module = ".".join([*parents, *filter(None, [node.module])])
            pairs += [(a.asname or a.name, f"{module}.{a.name}") for a in node.names]
    return tuple(pairs)


@functools.cache
def _code(source: bytes) -> str:
    """The syntax tree without docstrings: rewording or reformatting keeps cached results."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        documented = isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
        if documented and ast.get_docstring(node) is not None:  # type: ignore[arg-type]
            del node.body[0]  # type: ignore[attr-defined]
    return ast.dump(tree)


def _data_beside(module: Path) -> Iterator[Path]:
    for path in sorted(module.parent.rglob("*")):
        code = path.suffix in (".py", ".pyi") or "__pycache__" in path.parts
        if path.is_file() and not code:
            yield path
