"""Installing, removing and registering runtimes."""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from inspector.errors import InputError, UnavailableError
from inspector.runtimes import registrations
from inspector.runtimes.edgetpu.compiler import compile_edgetpu
from inspector.runtimes.edgetpu.runner import (
    EDGETPU_INTERPRETER,
    LINUX_LIBRARY,
    device_options,
    edgetpu_library,
)
from inspector.runtimes.install import store
from inspector.runtimes.install.builds import Build, is_emulated
from inspector.runtimes.listing import RuntimeList as RuntimeList
from inspector.runtimes.listing import list_runtimes as list_runtimes
from inspector.runtimes.listing import location_of, parts
from inspector.runtimes.probe.asking import forget_probe, probe_registered
from inspector.runtimes.recording import RECORDING_SUFFIX
from inspector.runtimes.registry import built_in_names, runner_for
from inspector.runtimes.workers import pool
from inspector.runtimes.workers.client import WorkerFailure
from inspector.runtimes.workers.environment import own_environment
from inspector.runtimes.workers.worker import PACKAGES
from inspector.targets.registry import TARGETS


def install_runtime(name: str) -> None:
    """Install now what would otherwise be installed on first use. It takes any name of `list_runtimes`."""
    if name in parts() and not registrations.is_registered(name):
        parts()[name].obtain()
    else:
        runner_for(name).install()


def remove_runtime(name: str) -> None:
    """Delete an installed runtime, or forget a registered one, whose Python or library is left as it is."""
    if name in registrations.registered_names():
        pool.stop_workers(name)
        registrations.delete_registration(name)
        forget_probe(name)
        return
    is_part = name in parts()
    if not is_part:
        name = _installed_as(name)
    pool.stop_workers(None if is_part else name)  # any runtime may be using a part
    was_installed = store.installed(name)
    store.remove(name)  # in any case, to clear what a killed install left
    if not was_installed:
        raise InputError(f"{name} is not installed.")


def _installed_as(text: str) -> str:
    """The name that a runtime has in the cache, whatever its spelling, kernels and CPU."""
    parsed = runner_for(text).name
    is_release = parsed.release is not None or (parsed.base == "litert" and is_emulated(parsed))
    name = Build.named(parsed).name if is_release else parsed.base
    states = {entry.name: entry.state for entry in list_runtimes()}
    if registrations.is_registered(parsed.base) or states.get(name) in (None, "included"):
        raise InputError(
            f"{text} was neither installed nor registered under that name, so it cannot be removed. "
            "`list_runtimes()` shows the names that can."
        )
    return name


def register_runtime(
    name: str,
    python: str | os.PathLike[str] = "python3",
    *,
    package: str = "any",
    ssh: str | None = None,
    ssh_options: Sequence[str] = (),
) -> None:
    """Make a Python of your own a runtime. It needs numpy and a TFLite, and is tried before it is kept.

    `package` chooses among "ai_edge_litert", "tflite_runtime" and "tensorflow", should it have several.
    With `ssh`, a host as your ssh client takes it, `python` is a program on that machine.
    """
    _require_free(name)
    if package not in ("any", *PACKAGES):
        raise InputError(f"`package` is one of {', '.join(PACKAGES)}, not {package!r}.")
    program = os.fspath(python) if ssh is not None else shutil.which(os.path.expanduser(python))
    if program is None:
        raise InputError(f"{python} is not a program. Give the path of a Python, such as env/bin/python.")
    # Not resolved: a virtual environment's python is a link, and its target lacks the packages.
    record: dict[str, Any] = {
        "kind": "python",
        "python": os.path.abspath(program) if ssh is None else program,
    }
    record |= {"package": package, "ssh": ssh, "ssh_options": list(map(os.fspath, ssh_options))}
    with pool.borrow(own_environment(name, record), reuse=False) as worker:
        try:
            record["version"] = worker.identity["version"]
        except WorkerFailure as failure:
            raise UnavailableError(f"{location_of(record)} cannot be a runtime: {failure}") from None
    pool.stop_workers(name)
    registrations.write_registration(name, record)
    probe_registered(name)


def register_delegate(
    name: str,
    library: str | os.PathLike[str],
    *,
    on: str = "litert",
    options: Mapping[str, Any] | None = None,
) -> None:
    """Name a runtime that is `on` with an external delegate. The library is on the machine of `on`."""
    _require_free(name)
    _register(name, os.fspath(library), on, {key: str(value) for key, value in (options or {}).items()})


def register_edgetpu(
    name: str = "edgetpu",
    *,
    on: str = EDGETPU_INTERPRETER,
    device: str = "",
    library: str | os.PathLike[str] | None = None,
    **compiler_options: Any,
) -> None:
    """Say which interpreter, device and libedgetpu a name stands for; by default, `edgetpu` itself.

    `compiler_options` go to `compile_edgetpu`, for models that have yet to be compiled.
    """
    if name != "edgetpu":
        _require_free(name)
    if unknown := compiler_options.keys() - (compile_edgetpu.__kwdefaults__ or {}).keys():
        raise InputError(f"The compiler has no option {min(unknown)!r}.")
    default = LINUX_LIBRARY if _is_remote(on) else edgetpu_library()
    _register(name, os.fspath(library or default), on, device_options(device), compiler_options)


def _is_remote(name: str) -> bool:
    return registrations.is_registered(name) and bool(registrations.read_registration(name).get("ssh"))


def _register(
    name: str, library: str, on: str, options: dict[str, str], compiler_options: dict[str, Any] | None = None
) -> None:
    """An Edge TPU is a delegate that has `compiler_options`."""
    host = runner_for(on).delegate_host()
    if host is None or host == name:
        raise InputError(f"`on` must be another, plain runtime, such as 'litert', not {on!r}.")
    path = Path(library).expanduser()
    if not _is_remote(host) and path.is_file():
        library = str(path.absolute())
    record = {"kind": "delegate", "library": library, "on": host, "options": options}
    forget_probe(name)
    registrations.write_registration(
        name,
        record | {"is_edgetpu": compiler_options is not None, "compiler_options": compiler_options or {}},
    )


def _require_free(name: str) -> None:
    is_ours = name in (*built_in_names(), *parts(), *TARGETS, "expected") or name.endswith(RECORDING_SUFFIX)
    # A name that the user took before it was ours can be registered again.
    is_taken = is_ours and (name == "edgetpu" or not registrations.is_registered(name))
    if is_taken or not registrations.NAME.fullmatch(name):
        raise InputError(
            f"{name!r} cannot name a runtime: use letters, digits, '.', '-' and '_', and no built-in name."
        )
