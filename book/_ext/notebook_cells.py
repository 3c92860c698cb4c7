"""Lets an extension change a notebook's cells before Sphinx reads them."""

import json
from collections.abc import Callable

from sphinx.application import Sphinx


def on_cells(app: Sphinx, change: Callable[[list[dict], str], None], priority: int = 500) -> None:
    """Call `change` with each notebook's cells, to edit in place, and the name of its page."""

    def read(app: Sphinx, name: str, source: list[str]) -> None:
        if str(app.env.doc2path(name)).endswith(".ipynb"):
            notebook = json.loads(source[0])
            change(notebook["cells"], name)
            source[0] = json.dumps(notebook, ensure_ascii=False)

    app.connect("source-read", read, priority)
