import argparse
import os
import subprocess
import sys
from pathlib import Path

from inspector.files import atomic_write, bundled_folder, holds_model
from inspector.model.loading import load
from inspector.views.widgets.explorer.app import MODEL_VARIABLE

TOUR = "00-start-here.ipynb"
DEFAULT_FOLDER = "tflite-inspector-notebooks"
_NO_OUTSIDE_REQUESTS = (
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", help="a model for the tour's `inspector.explore()` to open")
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
    if arguments.model:
        environment[MODEL_VARIABLE] = str(load(arguments.model).path)
    folder = notebook_folder(arguments.folder)
    command = [
        *(sys.executable, "-m", "jupyterlab", "--ip=127.0.0.1", f"--ServerApp.root_dir={folder}"),
        f"--LabApp.default_url=/lab/tree/{TOUR}",
        *_NO_OUTSIDE_REQUESTS,
    ]
    if arguments.port is not None:
        command.append(f"--port={arguments.port}")
    if arguments.no_browser:
        command.append("--no-browser")
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # as in a container
        command.append("--allow-root")
    hint = f" Its last cell opens {arguments.model}." if arguments.model else ""
    print(f"Opening {folder / TOUR}.{hint}", file=sys.stderr, flush=True)
    if os.name == "posix":
        os.execve(sys.executable, command, environment)  # so that Ctrl+C and kill reach Jupyter itself
    return subprocess.run(command, env=environment, check=False).returncode


def notebook_folder(chosen: Path | None) -> Path:
    """A folder that holds every bundled notebook. A copy that is already there may hold the user's work."""
    bundled = bundled_folder("notebooks")
    is_checkout = bundled.parent.name != "bundled"
    if chosen is None and is_checkout and os.access(bundled, os.W_OK):
        return bundled
    folder = (chosen or Path.home() / DEFAULT_FOLDER).expanduser().absolute()
    folder.mkdir(parents=True, exist_ok=True)
    for source in sorted(bundled.rglob("*")):
        relative = source.relative_to(bundled)
        target, is_hidden = folder / relative, any(part.startswith(".") for part in relative.parts)
        if source.is_file() and not is_hidden and not os.path.lexists(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(target, is_model=holds_model(source)) as file:
                file.write(source.read_bytes())
    return folder
