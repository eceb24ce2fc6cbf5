"""How a build of TFLite Micro is installed: its wheel and numpy, without the TensorFlow that it asks for."""

import json
import os
import platform
import sys
import sysconfig
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inspector.runtimes.install.catalogue import X86_LINUX, this_platform
from inspector.runtimes.install.installable import Installable
from inspector.runtimes.workers.environment import WORKER_SCRIPT, Environment
from inspector.targets.micro.builds import BUILDS, date_of

if TYPE_CHECKING:
    from inspector.runtimes.install.installation import Installation

WHEELS_FILE = Path(__file__).with_name("wheels.json")
"""tools/lock_micro.py writes it."""
SESSION_SCRIPT = Path(__file__).with_name("session_task.py")

PLATFORM = X86_LINUX
OLDEST_GLIBC = (2, 28)
FALLBACK_PYTHON = "3.11"
"""Every build has a wheel for it."""
DISK_SIZE = 70_000_000
PYTHON_DOWNLOAD, PYTHON_DISK_SIZE = 60_000_000, 200_000_000


def micro_environment(build: str, python: Path) -> Environment:
    return Environment(build, (str(python), "-I", str(WORKER_SCRIPT)), session=SESSION_SCRIPT)


def why_no_wheel(build: str, machine: str, libc: tuple[str, str]) -> str:
    """Empty if there is one. `libc` is as `platform.libc_ver` gives it."""
    library, version = libc
    if machine == PLATFORM:
        if library == "glibc" and tuple(map(int, version.split(".")[:2])) >= OLDEST_GLIBC:
            return ""
        machine += f" with {library} {version}" if library else " without glibc"
    return (
        f"TFLite Micro has no wheel for {machine}, only for {PLATFORM} with glibc 2.28 or later. "
        f"Run it there, for example in a container. `check(model, {build!r})` works on every machine."
    )


def _own_python() -> str | None:
    """Its version, if it is an ordinary CPython. Wheels for no other kind exist."""
    if sys.implementation.name != "cpython" or sysconfig.get_config_var("ABIFLAGS"):
        return None
    return f"{sys.version_info.major}.{sys.version_info.minor}"


def installable_build(build: str, wheels: dict[str, Any], own_python: str | None) -> Installable:
    """`wheels` are by Python version. To use our own Python where it fits saves most of the time."""
    needs_python = own_python not in wheels
    python = own_python if own_python and not needs_python else FALLBACK_PYTHON

    def steps(installation: "Installation") -> Path:
        from uv import find_uv_bin

        if needs_python:
            installation.install_python(python)
        else:
            # By its real path, so that the environment outlives the one that made it.
            base = os.path.realpath(sys.executable)
            command = [find_uv_bin(), "venv", "--no-cache", "--python", base]
            installation.step("making its environment", [*command, installation.folder / "env"])
        options: list[str | Path] = ["--python", installation.python, "--no-deps", "--require-hashes"]
        installation.install_wheels("\n".join(wheels[python]["requirements"]), options=options)
        with installation.trial(micro_environment(build, installation.python)) as worker:
            _ = worker.identity
        return installation.python

    machine = this_platform()
    return Installable(
        name=build,
        contents=f"TFLite Micro of {date_of(build)}, " + (f"Python {python}" if needs_python else "numpy"),
        version=BUILDS[build],
        download_size=wheels[python]["size"] + (PYTHON_DOWNLOAD if needs_python else 0),
        disk_size=DISK_SIZE + (PYTHON_DISK_SIZE if needs_python else 0),
        steps=steps,
        why_not_here=why_no_wheel(build, machine, platform.libc_ver() if machine == PLATFORM else ("", "")),
    )


INSTALLABLES = tuple(
    installable_build(build, wheels, _own_python())
    for build, wheels in json.loads(WHEELS_FILE.read_bytes()).items()
)
