"""From a runtime's name to the command that starts its worker."""

import os
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from inspector.errors import UnavailableError, UnknownRuntimeError, did_you_mean
from inspector.runtimes import registrations as registry
from inspector.runtimes.delegates import EDGETPU_INTERPRETER, Delegate, delegate_from_record, edgetpu_library
from inspector.runtimes.install import store
from inspector.runtimes.install.catalogue import releases
from inspector.runtimes.workers.ssh import ssh_command

WORKER_SCRIPT = Path(__file__).parent / "workers" / "worker.py"
KERNELS = ("reference", "optimized", "xnnpack")
RECORDING_SUFFIX = ".recording"


@dataclass(frozen=True)
class Environment:
    """One that is ready to start."""

    name: str
    command: tuple[str, ...]
    package: str = "any"
    """Which TFLite the worker imports, should its Python have several."""


@dataclass(frozen=True)
class Choice:
    """A runtime as the user named it, checked but not yet installed."""

    label: str
    name: str
    kernels: str = "default"
    delegate: Delegate | None = None
    recording: Path | None = None
    insist: bool = True
    """Whether it is unavailable if XNNPACK or the delegate that was asked for takes no op."""


@cache
def built_in_names() -> dict[str, str]:
    """Every spelling, with the name that it stands for."""
    spellings = {name: name for name in ("litert", "patched", "edgetpu", *releases())}
    return spellings | {alias: release.name for release in releases().values() for alias in release.aliases}


def choose(label: str | os.PathLike[str]) -> Choice:
    if not isinstance(label, str | os.PathLike):
        raise UnknownRuntimeError(f"A runtime is named by a string, such as 'tf-2.5', not by {label!r}.")
    label = os.fspath(label)
    if label.endswith(RECORDING_SUFFIX):
        return Choice(label, label, recording=Path(label).expanduser())
    spelling, colon, suffix = label.partition(":")
    name = built_in_names().get(spelling, spelling)
    delegate = _delegate_named(name)
    if delegate and delegate.is_edgetpu and colon:
        delegate = delegate.with_device(":" + suffix if suffix.isdigit() else suffix)
    elif colon and (suffix not in KERNELS or (delegate and suffix == "xnnpack")):
        raise UnknownRuntimeError(f"{name} has no {suffix!r} kernels. The kernels are: {', '.join(KERNELS)}.")
    # XNNPACK is kept away from an external delegate, so that what was delegated is that delegate's work.
    kernels = suffix if suffix in KERNELS else "optimized" if delegate else "default"
    return Choice(label, name, kernels, delegate)


def _delegate_named(name: str) -> Delegate | None:
    """Raises if nothing has this name."""
    if name != "edgetpu" and name in built_in_names():
        return None
    registered = registry.registered_names()
    if name in registered:
        record = registry.read_registration(name)
        return delegate_from_record(record) if record["kind"] == "delegate" else None
    if name == "edgetpu":
        return Delegate(edgetpu_library(), EDGETPU_INTERPRETER, is_edgetpu=True)
    first, *_, last = releases()
    names = dict.fromkeys(["litert", "stock", "patched", "edgetpu", first, f"tf-2.1 to {last}", *registered])
    raise UnknownRuntimeError(
        f"There is no runtime {name!r}.{did_you_mean(name, [*built_in_names(), *registered])}"
        f" The runtimes are: {', '.join(names)}."
    )


def own_environment(name: str, record: dict[str, Any]) -> Environment:
    if record["ssh"] is None:
        return Environment(name, (record["python"], str(WORKER_SCRIPT)), record["package"])
    command = ssh_command(record["ssh"], record["ssh_options"], record["python"], WORKER_SCRIPT)
    return Environment(name, command, record["package"])


def installed_environment(name: str, python: Path) -> Environment:
    # Isolated mode keeps the user's PYTHONPATH and site-packages out of a pinned environment.
    return Environment(name, (str(python), "-I", str(WORKER_SCRIPT)))


def obtain(name: str, *, install: bool = True) -> Environment:
    """The runtime, installed first if need be. Raises UnavailableError with the reason if it cannot be."""
    if name == "litert":
        return Environment(name, (sys.executable, str(WORKER_SCRIPT)), "ai_edge_litert")
    if delegate := _delegate_named(name):
        return obtain(delegate.on, install=install)
    if name not in built_in_names():
        return own_environment(name, registry.read_registration(name))
    if record := store.installed(name):
        return installed_environment(name, record["python"])
    if not install:
        raise UnavailableError(f"{name} is not installed.")
    # The installers are imported only now: they take longer to import than a warm run takes.
    if name == "patched":
        from inspector.runtimes.install.patched import build_patched

        return build_patched(rebuild=False).runtime
    from inspector.runtimes.install.installation import install_release

    return install_release(releases()[name])
