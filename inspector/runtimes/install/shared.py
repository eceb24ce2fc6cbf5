"""What several runtimes have in common, and is installed once: Pythons, and the Arm emulator."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from inspector.runtimes.install import conda_python
from inspector.runtimes.install.catalogue import (
    ARM_LINUX,
    X86_LINUX,
    all_releases,
    small_releases,
    this_platform,
)
from inspector.runtimes.install.installable import Installable
from inspector.runtimes.workers.environment import Environment
from inspector.versioning.runtime_names import ARM64

if TYPE_CHECKING:
    from inspector.runtimes.install.installation import Installation

DEFAULT_CPU = "cortex-a76"
"""The Raspberry Pi 5's. Like most phones, it has instructions for int8 dot products and for float16."""

_QEMU_VERSION = "10.2.2"
_QEMU_HOST = X86_LINUX
# tflite-runtime 2.14 needs this C library.
_GLIBC = "2.34"
_SYSROOT = "aarch64-conda-linux-gnu/sysroot"


def is_arm_host() -> bool:
    return this_platform() in (ARM_LINUX, "darwin-arm64", "windows-arm64")


def why_no_emulator() -> str:
    if this_platform() == _QEMU_HOST:
        return ""
    if is_arm_host():
        return (
            f"Only the emulator can be another CPU, and it runs on {_QEMU_HOST}. '@{ARM64}' uses this "
            "machine's own CPU."
        )
    return (
        f"The Arm emulator runs on {_QEMU_HOST}, and this is {this_platform()}. To use an Arm board, "
        "register its Python over SSH: `register_runtime`."
    )


def emulator() -> Installable:
    def steps(installation: "Installation") -> Path:
        specs = [f"qemu-execve-aarch64 =={_QEMU_VERSION}", f"sysroot_linux-aarch64 {_GLIBC}.*"]
        prefix = installation.install_conda("getting QEMU", specs)
        # Locales and manuals are most of the sysroot.
        for unused in ("usr/lib64/locale", "usr/share"):
            shutil.rmtree(prefix / _SYSROOT / unused, ignore_errors=True)
        program = prefix / "bin" / "qemu-execve-aarch64"
        installation.step("starting QEMU", [program, "--version"])
        return program

    return Installable(
        name=f"qemu-{ARM64}",
        contents=f"QEMU {_QEMU_VERSION}, and Arm's C library",
        version=_QEMU_VERSION,
        download_size=54_000_000,
        disk_size=120_000_000,
        steps=steps,
        why_not_here=why_no_emulator(),
    )


def shared_python(version: str, *, emulated: bool) -> Installable:
    """It has no packages: each runtime brings a folder of its own."""

    def steps(installation: "Installation") -> Path:
        specs, step = [conda_python.python_spec(version)], f"getting Python {version}"
        if emulated:
            installation.install_conda(step, [*specs, "libstdcxx"], platform=ARM_LINUX, glibc=_GLIBC)
        else:
            installation.install_conda(step, specs)
        return installation.python

    return Installable(
        name=f"python-{version}@{ARM64}" if emulated else f"python-{version}",
        contents=f"Python {version} for Arm" if emulated else f"Python {version}",
        version=version,
        download_size=50_000_000,
        disk_size=190_000_000,
        steps=steps,
        why_not_here=why_no_emulator() if emulated else "",
    )


def emulated_python(version: str, cpu: str | None = None, *, install: bool = True) -> Environment:
    """Its command starts Arm's Python of this version, and as yet no script."""
    qemu = emulator().obtain(install=install)
    python = shared_python(version, emulated=True).obtain(install=install)
    sysroot = qemu.parent.parent / _SYSROOT
    command = (str(qemu), "-cpu", cpu or DEFAULT_CPU, "-L", str(sysroot), str(python))
    # Some wheels expect the system's C++ library, and the sysroot has none.
    variables = (("LD_LIBRARY_PATH", str(python.parent.parent / "lib")),)
    return Environment(f"python-{version}@{ARM64}", command, variables=variables, is_emulated=True)


def shared_installables() -> list[Installable]:
    native = dict.fromkeys(release.python for release in small_releases().values())
    for_arm = dict.fromkeys(each.python for each in all_releases().values() if ARM_LINUX in each.wheels)
    return [
        *(shared_python(version, emulated=False) for version in native),
        emulator(),
        *(shared_python(version, emulated=True) for version in for_arm),
    ]
