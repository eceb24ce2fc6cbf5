"""What is installed, and what is missing. It installs nothing."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from inspector.errors import InspectorError, UnavailableError
from inspector.files import cache_folder
from inspector.results import Basis, Judged, Result
from inspector.runtimes.edgetpu.compiler import compiler_version, find_compiler
from inspector.runtimes.install import store
from inspector.runtimes.listing import RuntimeEntry, list_runtimes
from inspector.runtimes.registry import runner_for
from inspector.runtimes.vela.install import VELA, vela_command
from inspector.runtimes.workers.process import run_captured


@dataclass(frozen=True)
class Item(Judged):
    name: str
    _works: bool
    detail: str
    optional: bool = False
    """Most machines lack it, and only some features need it."""

    @property
    def ok(self) -> bool:
        return self._works

    @property
    def basis(self) -> Basis:
        return "measured"


@dataclass(frozen=True, repr=False)
class Health(Result):
    """What works on this machine, and what is missing."""

    view = "runtimes"

    items: tuple[Item, ...]
    not_installed: tuple[str, ...]
    """Runtimes that would install on first use."""

    @property
    def ok(self) -> bool:
        return all(item.ok or item.optional for item in self.items)

    @property
    def basis(self) -> Basis:
        return "measured"


def doctor() -> Health:
    """Start each runtime that is here or registered, and look for the compiler, the device and ssh."""
    entries = list_runtimes().entries
    present = [entry.name for entry in entries if _can_be_started(entry)]
    items = [_try("cache folder", _cache), *(_try(name, partial(_examine, name)) for name in present)]
    if VELA.is_installed:
        items.append(_try("Vela", _vela))
    items.append(_try("Edge TPU compiler", lambda: f"{compiler_version()}, {find_compiler()}", optional=True))
    if "edgetpu" not in present:
        items.append(_try("edgetpu", partial(_examine, "edgetpu"), optional=True))
    ssh = shutil.which("ssh")
    items.append(Item("ssh", bool(ssh), ssh or "Not on PATH. Only runtimes on other machines need it.", True))
    return Health(tuple(items), tuple(entry.name for entry in entries if entry.state == "not installed"))


def _can_be_started(entry: RuntimeEntry) -> bool:
    if entry.state == "included":  # the GPU accelerator may still lack a driver
        return runner_for(entry.name).is_installed
    return entry.group != "part" and entry.state not in ("not installed", "no wheel")


def _vela() -> str:
    code, printed = run_captured([*vela_command(VELA.obtain(install=False)), "--version"])
    if code:
        raise UnavailableError(f"It does not start: {printed.strip()[-300:]} Remove the runtime 'vela'.")
    return f"starts: {printed.strip()}"


def _try(name: str, examine: Callable[[], str], *, optional: bool = False) -> Item:
    try:
        return Item(name, True, examine(), optional)
    except InspectorError as error:
        return Item(name, False, str(error), optional)


def _cache() -> str:
    folder = cache_folder()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise UnavailableError(f"{folder} cannot be written. TFLITE_INSPECTOR_CACHE chooses another.")
    used, free = store.disk_size(folder), shutil.disk_usage(existing).free
    return f"{folder}: {used / 1e9:.1f} GB used, {free / 1e9:.0f} GB free"


def _examine(name: str) -> str:
    return runner_for(name).examine()
