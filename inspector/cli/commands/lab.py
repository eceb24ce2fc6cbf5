import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import nbformat.sign

from inspector.files import atomic_write, bundled_folder, holds_model
from inspector.model.loading import load
from inspector.model.model import Model
from inspector.views.graph.picture import overview
from inspector.views.render.html import STATIC
from inspector.views.widgets.base import saved_view
from inspector.views.widgets.explorer.app import MODEL_VARIABLE

TOUR = "00-start-here.ipynb"
MODEL_NOTEBOOKS = "explored"
DEFAULT_FOLDER = "tflite-inspector-notebooks"
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
BUNDLED_DIGESTS = Path(__file__).with_name("bundled_notebooks.json")
"""By file name. A checkout's notebooks cannot vouch for themselves, since anything may overwrite them."""
_LINKS_TO_DOCS = (b"](../docs/", b"](docs/")
_SHOWN_MODEL = "model_sha256"
_NO_OUTSIDE_REQUESTS = (
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", help="a model to open, in place of the tour")
    parser.add_argument(
        "--folder",
        type=Path,
        help="where to keep the notebooks; those already there are left alone "
        f"(default: a checkout's own notebooks/, or else ~/{DEFAULT_FOLDER})",
    )
    parser.add_argument("--port", type=int, help="for JupyterLab, which listens on localhost only")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")


def main(arguments: argparse.Namespace) -> int:
    # First on the path, so that Jupyter's "python" kernel is the one that has this package.
    environment = os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    }
    environment["JUPYTER_PREFER_ENV_PATH"] = "1"
    settings = [str(STATIC / "jupyter"), *filter(None, [os.environ.get("JUPYTER_CONFIG_PATH")])]
    environment["JUPYTER_CONFIG_PATH"] = os.pathsep.join(settings)  # there, the docs open as pages
    model = load(arguments.model) if arguments.model else None
    folder = notebook_folder(arguments.folder)
    trust_bundled(folder)
    # A checkout's notebooks link to the docs beside their folder.
    root = folder.parent if folder == bundled_folder("notebooks") else folder
    first = folder / TOUR
    if model:
        environment[MODEL_VARIABLE] = location = os.path.abspath(os.path.expanduser(arguments.model))
        first = model_notebook(model, location, root / MODEL_NOTEBOOKS)
    command = [
        *(sys.executable, "-m", "jupyterlab", "--ip=127.0.0.1", f"--ServerApp.root_dir={root}"),
        f"--LabApp.default_url=/lab/tree/{quote(first.relative_to(root).as_posix())}",
        *_NO_OUTSIDE_REQUESTS,
    ]
    if arguments.port is not None:
        command.append(f"--port={arguments.port}")
    if arguments.no_browser:
        command.append("--no-browser")
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # as in a container
        command.append("--allow-root")
    print(f"Opening {first}.", file=sys.stderr, flush=True)
    if os.name == "posix":
        os.execve(sys.executable, command, environment)  # so that Ctrl+C and kill reach Jupyter itself
    return subprocess.run(command, env=environment, check=False).returncode


def notebook_folder(chosen: Path | None) -> Path:
    """A folder that holds every bundled notebook. A copy that is already there may hold the user's work."""
    bundled = bundled_folder("notebooks")
    is_checkout = bundled.parent.name != "bundled"
    folder = (chosen or Path.home() / DEFAULT_FOLDER).expanduser().absolute()
    is_own = chosen is None or folder.resolve() == bundled.resolve()
    if is_own and is_checkout and os.access(bundled, os.W_OK):
        return bundled
    # JupyterLab opens nothing above its folder, so the docs go inside it, and the links follow them.
    _copy_missing(bundled, folder, _LINKS_TO_DOCS)
    _copy_missing(bundled_folder("docs"), folder / "docs", (b"../notebooks/", b"../"))
    return folder


def trust_bundled(folder: Path) -> None:
    """Those that are as we ship them. JupyterLab would otherwise drop the styles of their outputs."""
    untyped: Any = nbformat
    notary = untyped.sign.NotebookNotary()
    for name, digest in json.loads(BUNDLED_DIGESTS.read_bytes()).items():
        with suppress(OSError):
            content = (folder / name).read_bytes()
            if notebook_digest(content) == digest:
                notary.sign(untyped.reader.reads(content.decode()))


def notebook_digest(content: bytes) -> str:
    """The same for a notebook and for our copy of it, whichever line ends git gave it."""
    return hashlib.sha256(content.replace(*_LINKS_TO_DOCS).replace(b"\r\n", b"\n")).hexdigest()


def _copy_missing(origin: Path, folder: Path, link: tuple[bytes, bytes]) -> None:
    for source in sorted(origin.rglob("*")):
        relative = source.relative_to(origin)
        target, is_hidden = folder / relative, any(part.startswith(".") for part in relative.parts)
        if source.is_file() and not is_hidden and not os.path.lexists(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            content = source.read_bytes()
            with atomic_write(target, is_model=holds_model(source)) as file:
                file.write(content.replace(*link) if source.suffix in (".ipynb", ".md") else content)


def model_notebook(model: Model, location: str, folder: Path) -> Path:
    """One for each path, which shows the model at once.

    One from last time may hold the user's work. Only its picture is replaced, if that is of an older file.
    """
    stem = re.sub(r"[^\w.-]+", "_", Path(model.name).stem)[:60]
    path = folder / f"{stem}-{zlib.crc32(os.fsencode(location)):08x}.ipynb"
    untyped: Any = nbformat
    v4, notary = untyped.v4, untyped.sign.NotebookNotary()
    source = f"import inspector\n\nmodel = inspector.load({location!r})\ninspector.explore(model)"
    if os.path.lexists(path):
        try:
            notebook = untyped.read(path, as_version=4)
        except (OSError, ValueError, untyped.ValidationError):  # JupyterLab says what is wrong with it
            return path
        is_trusted = notary.check_signature(notebook)
    else:
        cells = [v4.new_code_cell(source), v4.new_code_cell()]
        notebook, is_trusted = v4.new_notebook(cells=cells, metadata={"kernelspec": KERNEL}), True
    cell = next((cell for cell in notebook.cells if cell.cell_type == "code" and cell.source == source), None)
    if cell is None or cell.metadata.get(_SHOWN_MODEL) == model.sha256:
        return path
    cell.outputs = [v4.new_output("display_data", saved_view(overview(model)))]
    cell.metadata[_SHOWN_MODEL] = model.sha256
    if is_trusted:
        notary.sign(notebook)  # or JupyterLab would drop the picture's styles
    folder.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(untyped.writes(notebook).encode())
    return path
