"""Listing, installing, removing and registering runtimes."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from typing import Literal

from inspector.display import Displayable
from inspector.errors import InputError, UnavailableError
from inspector.runtimes import pool, registry, store
from inspector.runtimes.catalogue import releases, this_platform
from inspector.runtimes.client import WorkerFailure
from inspector.runtimes.resolve import WORKER_SCRIPT, Runtime, built_in_names, choose, obtain

State = Literal["included", "installed", "not installed", "no wheel", "registered", "damaged"]


@dataclass(frozen=True)
class RuntimeEntry:
    name: str
    version: str
    state: State
    download_size: int | None = None
    """Of the TensorFlow wheel, in bytes."""
    location: str = ""


@dataclass(frozen=True, repr=False)
class RuntimeList(Displayable):
    view = "runtimes"

    entries: tuple[RuntimeEntry, ...]

    def __iter__(self) -> Iterator[RuntimeEntry]:
        return iter(self.entries)


def list_runtimes() -> RuntimeList:
    entries = [RuntimeEntry("litert", version("ai-edge-litert"), "included")]
    for name, release in (releases() | {"patched": releases()["stock"]}).items():
        wheel = release.wheels.get(this_platform())
        if record := store.installed(name):
            entries.append(RuntimeEntry(name, record["version"], "installed", None, str(record["python"])))
        elif wheel:
            entries.append(RuntimeEntry(name, release.version, "not installed", wheel.size))
        else:
            entries.append(RuntimeEntry(name, release.version, "no wheel"))
    return RuntimeList((*entries, *map(_registered_entry, registry.registered_names())))


def _registered_entry(name: str) -> RuntimeEntry:
    try:
        record = registry.read_registration(name)
    except UnavailableError as error:
        return RuntimeEntry(name, "unknown", "damaged", location=str(error))
    return RuntimeEntry(name, record["version"], "registered", location=record["python"])


def install_runtime(name: str) -> None:
    """Install now what would otherwise be installed on first use."""
    obtain(choose(name).name)


def remove_runtime(name: str) -> None:
    """Delete an installed runtime, or forget a registered one, whose Python is left as it is."""
    from inspector.runtimes.probe import forget_probe

    name = choose(name).name
    pool.stop_workers(name)
    if name not in built_in_names():
        registry.delete_registration(name)
        forget_probe(name)
    elif name == "litert":
        raise InputError("litert comes with the package, and cannot be removed.")
    else:
        was_installed = store.installed(name)
        store.remove(name)  # in any case, to clear what a killed install left
        if not was_installed:
            raise InputError(f"{name} is not installed.")


def register_runtime(name: str, python: str | os.PathLike[str], *, package: str = "any") -> None:
    """Make a Python of your own a runtime. It needs numpy and a TFLite, and is tried before it is kept.

    `package` chooses among "ai_edge_litert", "tflite_runtime" and "tensorflow", should it have several.
    """
    from inspector.runtimes.probe import probe_registered

    if not registry.NAME.fullmatch(name) or name in (*built_in_names(), "gpu", "expected"):
        raise InputError(
            f"{name!r} cannot name a runtime: use letters, digits, '.', '-' and '_', and no built-in name."
        )
    found = shutil.which(os.path.expanduser(python))
    if found is None:
        raise InputError(f"{python} is not a program. Give the path of a Python, such as env/bin/python.")
    # Not resolved: a virtual environment's python is a link, and its target lacks the packages.
    runtime = Runtime(name, (os.path.abspath(found), str(WORKER_SCRIPT)), package)
    with pool.borrow(runtime, reuse=False) as worker:
        try:
            identity = worker.identity
        except WorkerFailure as failure:
            last_line = worker.read_log().strip().rpartition("\n")[2]
            cause = last_line if failure.ending == "crashed" and last_line else failure
            raise UnavailableError(f"{found} cannot be a runtime: {cause}") from None
    pool.stop_workers(name)
    registry.write_registration(
        name, {"python": runtime.command[0], "package": package, "version": identity["version"]}
    )
    probe_registered(name)
