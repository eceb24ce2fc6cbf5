"""From a name to its runner. A new kind of runner is one row of `RUNNERS`."""

import os
from collections.abc import Callable
from typing import Any

from inspector.errors import UnknownRuntimeError, did_you_mean
from inspector.runtimes import registrations
from inspector.runtimes.install.catalogue import all_releases
from inspector.runtimes.recording import RECORDING_SUFFIX
from inspector.runtimes.runner import Runner
from inspector.runtimes.runners.delegate import DelegateRunner, delegate_settings
from inspector.runtimes.runners.recording import RecordingRunner
from inspector.runtimes.runners.release import release_runner
from inspector.runtimes.runners.wheel import WheelRunner
from inspector.targets.micro.builds import BUILDS as MICRO_BUILDS
from inspector.versioning.runtime_names import ARM64, GPU_KERNELS, RuntimeName, parse_runtime_name


def _edgetpu(name: RuntimeName, record: dict[str, Any] | None = None) -> Runner:
    from inspector.runtimes.edgetpu.runner import edgetpu_runner  # with its rule tables, it is slow to import

    return edgetpu_runner(name, record)


def _litert(name: RuntimeName) -> Runner:
    if name.suffix not in GPU_KERNELS:
        return release_runner(name)

    from inspector.runtimes.gpu.runner import gpu_runner

    return gpu_runner(name)


def _micro(name: RuntimeName) -> Runner:

    from inspector.runtimes.micro.runner import micro_runner

    return micro_runner(name)


RUNNERS: dict[str, Callable[[RuntimeName], Runner]] = {
    "litert": _litert,
    "micro": _micro,
    "patched": lambda name: WheelRunner.named(name, "patched"),
    "edgetpu": _edgetpu,
}
"""By the first part of the name. The official releases, recordings and registered names need no row."""


def runner_for(text: str | os.PathLike[str]) -> Runner:
    """Raises UnknownRuntimeError if nothing has this name. A name that the user registered comes first."""
    name = parse_runtime_name(text)
    if name.text.endswith(RECORDING_SUFFIX):
        return RecordingRunner(name)
    if registrations.is_registered(name.base):
        return _registered(name, registrations.read_registration(name.base))
    if name.base in RUNNERS:
        return RUNNERS[name.base](name)
    if name.base.startswith("micro-"):
        return _micro(name)
    if any(name.release in release.aliases for release in all_releases().values()):
        return release_runner(name)
    from inspector.targets.registry import TARGETS  # only this error needs the targets

    if name.text in TARGETS:
        advice = " To run on a GPU, name 'litert:gpu'." if name.text == "gpu" else ""
        raise UnknownRuntimeError(f"{name.text} is a target for `check`, and runs no model.{advice}")
    registered = registrations.registered_names()
    listed = dict.fromkeys(["litert", "stock", *RUNNERS, *MICRO_BUILDS, *_release_spans(), *registered])
    raise UnknownRuntimeError(
        f"There is no runtime {name.base!r}.{did_you_mean(name.base, [*built_in_names(), *registered])}"
        f" The runtimes are: {', '.join(listed)}. LiteRT's GPU accelerator is 'litert:gpu', and "
        f"'@{ARM64}' after a release names its Arm build. `list_runtimes()` shows them all."
    )


def _release_spans() -> list[str]:
    lines: dict[str, list[str]] = {}
    for release in all_releases().values():
        lines.setdefault(release.line, []).append(release.aliases[0])
    return [f"{names[0]} to {names[-1]}" for names in lines.values()]


def _registered(name: RuntimeName, record: dict[str, Any]) -> Runner:
    if record["kind"] == "python":
        return WheelRunner.named(name, name.base)
    if record["is_edgetpu"]:
        return _edgetpu(name, record)
    return DelegateRunner(name, record["on"], delegate_settings(name, record["library"], record["options"]))


def built_in_names() -> list[str]:
    """Those that every installation knows, and that a user cannot register."""
    spellings = [spelling for each in all_releases().values() for spelling in (each.name, *each.aliases)]
    return list(dict.fromkeys([*RUNNERS, *spellings, *MICRO_BUILDS]))
