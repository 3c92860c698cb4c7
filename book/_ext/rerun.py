"""Makes a page's papermill commands work on its download, and says what they need.

In the repository a command runs from the root, and names the notebook by its path from there.
"""

import re
import zipfile
from pathlib import Path, PurePosixPath

from notebook_cells import on_cells
from sphinx.application import Sphinx

_FOLDER = re.compile(r"(?<=papermill )book/(?:appendix/)?| --cwd book/appendix")
_COMMANDS = re.compile(r"^```\w*\n(papermill .*?)^```$", re.M | re.S)
_PEERS = "book/appendix/peers"


def beside_the_notebook(text: str) -> str:
    """Text whose commands run in the notebook's own folder."""
    return _FOLDER.sub("", text)


def with_directions(markdown: str, page: str) -> str:
    """Markdown of a page such as "book/02-labelling", with links under each block of commands."""
    folder = PurePosixPath(page).parent
    root = "../" * len(folder.parts)
    files = f'<a href="{root}_sources/{page}.ipynb" download>this notebook</a>'
    if folder == PurePosixPath(_PEERS).parent:
        files += f' and <a href="{root}_sources/{_PEERS}.zip" download>peers.zip</a>, unpacked'
    directions = (
        f"First [install gridlib](/book/appendix/install.md). Run papermill in the folder that "
        f"holds {files}: in a clone, that is `{folder}`."
    )
    return _COMMANDS.sub(
        lambda block: f"```bash\n{beside_the_notebook(block[1])}```\n\n{directions}\n", markdown
    )


def _mend_page(cells: list[dict], name: str) -> None:
    for cell in cells:
        if cell["cell_type"] == "markdown":
            cell["source"] = with_directions("".join(cell["source"]), name)


def mend_downloads(app: Sphinx, error: Exception | None) -> None:
    """Give each download the commands of its page, and pack the folder that the appendix needs."""
    if error or app.builder.format != "html":
        return
    downloads, peers = Path(app.outdir, "_sources"), Path(app.srcdir, _PEERS)
    for path in downloads.rglob("*.ipynb"):
        path.write_text(beside_the_notebook(path.read_text("utf-8")), "utf-8")
    with zipfile.ZipFile(downloads / f"{_PEERS}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(peers.rglob("*.*")):
            if "__pycache__" not in path.parts:
                archive.write(path, path.relative_to(peers.parent))


def setup(app: Sphinx) -> dict[str, bool]:
    on_cells(app, _mend_page)
    app.connect("build-finished", mend_downloads)
    return {"parallel_read_safe": True}
