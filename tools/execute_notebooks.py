"""Execute notebooks in place, in the form that is committed."""

import json
import re
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from inspector.cli.commands.lab import BUNDLED_DIGESTS, notebook_digest
from inspector.views.widgets.base import WIDGET_VIEW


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
        if "outputs" in cell:
            cell.outputs = [output for output in cell.outputs if _is_kept(output)]
            for data in (output.data for output in cell.outputs if "text/html" in output.get("data", ())):
                # The id of its live widget would change with every run.
                data["text/html"] = re.sub(r"tfi-[0-9a-f]{32}\b", "tfi-none", data["text/html"])
    return notebook


def _is_kept(output):
    """Progress bars and notices of an install depend on the machine."""
    return WIDGET_VIEW not in output.get("data", ()) and output.get("name") != "stderr"


def record_digests(paths):
    """`tflite-inspector lab` trusts a notebook only while it has the digest recorded here."""
    digests = json.loads(BUNDLED_DIGESTS.read_bytes())
    digests |= {path.name: notebook_digest(path.read_bytes()) for path in paths}
    BUNDLED_DIGESTS.write_text(json.dumps(digests, indent=2, sort_keys=True) + "\n")


if __name__ == "__main__":
    import tempfile

    for name in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            nbformat.write(execute(Path(name), scratch), name)
    record_digests(map(Path, sys.argv[1:]))
