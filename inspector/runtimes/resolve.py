"""From a runtime's name to the command that starts its worker."""

import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from inspector.errors import UnavailableError, UnknownRuntimeError, did_you_mean
from inspector.runtimes import registry, store
from inspector.runtimes.catalogue import releases

WORKER_SCRIPT = Path(__file__).with_name("worker.py")
KERNELS = ("reference", "optimized", "xnnpack")


@dataclass(frozen=True)
class Runtime:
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


@cache
def built_in_names() -> dict[str, str]:
    """Every spelling, with the name that it stands for."""
    spellings = {name: name for name in ("litert", "patched", "edgetpu", *releases())}
    return spellings | {alias: release.name for release in releases().values() for alias in release.aliases}


def choose(label: str) -> Choice:
    if not isinstance(label, str):
        raise UnknownRuntimeError(f"A runtime is named by a string, such as 'tf-2.5', not by {label!r}.")
    spelling, colon, kernels = label.partition(":")
    name = built_in_names().get(spelling)
    if name is None:
        registered = registry.registered_names()
        if spelling not in registered:
            first, *_, last = releases()
            names = ["litert", "stock", "patched", "edgetpu", first, f"tf-2.1 to {last}", *registered]
            raise UnknownRuntimeError(
                f"There is no runtime {spelling!r}.{did_you_mean(spelling, [*built_in_names(), *registered])}"
                f" The runtimes are: {', '.join(names)}."
            )
    if colon and kernels not in KERNELS:
        raise UnknownRuntimeError(f"There are no {kernels!r} kernels. Choose from: {', '.join(KERNELS)}.")
    return Choice(label, name or spelling, kernels or "default")


def environment_runtime(name: str, python: Path) -> Runtime:
    # Isolated mode keeps the user's PYTHONPATH and site-packages out of a pinned environment.
    return Runtime(name, (str(python), "-I", str(WORKER_SCRIPT)))


def obtain(name: str, *, install: bool = True) -> Runtime:
    """The runtime, installed first if need be. Raises UnavailableError with the reason if it cannot be."""
    if name == "litert":
        return Runtime(name, (sys.executable, str(WORKER_SCRIPT)), "ai_edge_litert")
    if name == "edgetpu":
        raise UnavailableError("Running on an Edge TPU is not supported yet.")
    if name not in built_in_names():
        registration = registry.read_registration(name)
        return Runtime(name, (registration["python"], str(WORKER_SCRIPT)), registration["package"])
    if record := store.installed(name):
        return environment_runtime(name, record["python"])
    if not install:
        raise UnavailableError(f"{name} is not installed.")
    # The installers are imported only now: they take longer to import than a warm run takes.
    if name == "patched":
        from inspector.runtimes.patched import build_patched

        return build_patched(rebuild=False).runtime
    from inspector.runtimes.install import install_release

    return install_release(releases()[name])
