"""The installed environments in the cache folder.

A conda environment cannot be moved once made, so each is built in place, in a folder of its own, and
counts as installed only when `ready.json` points to it. That file is written last, and atomically.
"""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from inspector.errors import UnavailableError
from inspector.files import atomic_write, cache_folder

FORMAT = 1


def runtime_folder(name: str) -> Path:
    return cache_folder() / "runtimes" / name


def installed(name: str) -> dict[str, Any] | None:
    """The record of a finished install, with its `python` as a full path."""
    folder = runtime_folder(name)
    try:
        record: dict[str, Any] = json.loads((folder / "ready.json").read_bytes())
        python = folder / record["python"]
        return record | {"python": python} if record["format"] == FORMAT and python.exists() else None
    except (OSError, ValueError, KeyError):
        return None


def mark_installed(name: str, python: Path, **facts: str) -> None:
    folder = runtime_folder(name)
    with atomic_write(folder / "ready.json", failure=UnavailableError) as file:
        file.write(
            json.dumps({"format": FORMAT, "python": str(python.relative_to(folder)), **facts}).encode()
        )


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Be the only one to change this runtime. Whatever is unfinished is removed, before and after."""
    from filelock import FileLock

    folder = runtime_folder(name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.parent / f"{name}.lock"):
            _sweep(name)
            try:
                yield
            finally:
                _sweep(name)
    except OSError as error:
        raise UnavailableError(
            f"{name} cannot be set up in {folder}: {error.strerror or error}. "
            "TFLITE_INSPECTOR_CACHE chooses another folder."
        ) from None


def new_attempt(name: str) -> Path:
    """A folder that nothing has used: a killed installer's children may still be writing to the last one."""
    attempt = runtime_folder(name) / os.urandom(4).hex()
    attempt.mkdir()
    return attempt


def remove(name: str) -> None:
    with locked(name):
        (runtime_folder(name) / "ready.json").unlink(missing_ok=True)


def disk_size(folder: Path) -> int:
    """Counts a hard-linked file once, and copes with files that vanish meanwhile."""
    sizes = {}
    for parent, _, files in os.walk(folder):
        for file in files:
            try:
                status = os.lstat(os.path.join(parent, file))
            except OSError:
                continue
            sizes[status.st_ino] = status.st_size
    return sum(sizes.values())


def _sweep(name: str) -> None:
    record = installed(name)
    for child in runtime_folder(name).iterdir():
        if child.is_dir() and not (record and record["python"].is_relative_to(child)):
            shutil.rmtree(child, ignore_errors=True)
