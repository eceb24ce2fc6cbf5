"""Execute notebooks in place, in the form that is committed."""

import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient


def execute(path, folder):
    """Run a notebook with `folder` as its working directory, and return it. Raises if a cell does."""
    notebook = nbformat.read(path, as_version=4)
    # Widget state is left out: readers see each widget's static fallback.
    NotebookClient(
        notebook, timeout=900, kernel_name="python3", record_timing=False, store_widget_state=False
    ).execute(cwd=str(folder))
    notebook.metadata.pop("widgets", None)
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        for output in cell.get("outputs", ()):
            output.get("data", {}).pop("application/vnd.jupyter.widget-view+json", None)
    return notebook


if __name__ == "__main__":
    import tempfile

    for name in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            nbformat.write(execute(Path(name), scratch), name)
