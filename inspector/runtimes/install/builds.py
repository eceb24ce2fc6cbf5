"""One official release, built for this machine or for the emulator, and the environment that it gives."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from inspector.errors import UnavailableError
from inspector.runtimes.install.catalogue import (
    ARM_LINUX,
    UV_PLATFORMS,
    Release,
    included_release,
    release_named,
    this_platform,
)
from inspector.runtimes.install.installable import Installable
from inspector.runtimes.install.releases import OTHER_FILES, UNPACKED_PER_BYTE, installable_release
from inspector.runtimes.install.shared import emulated_python, is_arm_host, shared_python, why_no_emulator
from inspector.runtimes.workers.environment import WORKER_SCRIPT, Environment, installed_environment
from inspector.versioning.runtime_names import ARM64, RuntimeName

if TYPE_CHECKING:
    from inspector.runtimes.install.installation import Installation

# Estimates, in bytes.
_NUMPY_DOWNLOAD = 18_000_000
_NUMPY_FILES = 65_000_000
_TENSORFLOW_DEPENDENCIES_DOWNLOAD = 60_000_000

# Isolated mode ignores PYTHONPATH, so the folder of packages is the first argument, and the script the next.
_LAUNCHER = (
    "import runpy, site, sys; site.addsitedir(sys.argv[1]); del sys.argv[:2]; "
    "runpy.run_path(sys.argv[0], run_name='__main__')"
)


def is_emulated(name: RuntimeName) -> bool:
    """Raises UnknownRuntimeError for a platform that is not known."""
    if name.arm_cpu() is not None:
        return True
    return name.platform is not None and not is_arm_host()


@dataclass(frozen=True)
class Build:
    """TensorFlow for this machine has a Python of its own. Any other is packages for a shared Python."""

    release: Release
    is_emulated: bool = False
    cpu: str | None = None

    @classmethod
    def named(cls, name: RuntimeName) -> "Build":
        """Raises UnknownRuntimeError unless it is one that can be installed."""
        release = included_release() if name.base == "litert" else release_named(name)
        return cls(release, is_emulated(name), name.arm_cpu())

    @property
    def name(self) -> str:
        """Of its install, which serves every CPU."""
        return f"{self.release.name}@{ARM64}" if self.is_emulated else self.release.name

    @property
    def platform(self) -> str:
        return ARM_LINUX if self.is_emulated else this_platform()

    @property
    def why_not_here(self) -> str:
        if self.is_emulated and why_no_emulator():
            return why_no_emulator()
        return self.release.why_not_on(self.platform)

    @property
    def is_installed(self) -> bool:
        """With the shared parts that it needs."""
        try:
            self.environment(install=False)
        except UnavailableError:
            return False
        return True

    @property
    def _has_own_python(self) -> bool:
        return self.release.is_tensorflow and not self.is_emulated

    def installable(self) -> Installable:
        release = self.release
        if self._has_own_python:
            return replace(installable_release(release), why_not_here=self.why_not_here)
        size = release.wheels[self.platform].size if self.platform in release.wheels else 0
        other_downloads, other_files = _NUMPY_DOWNLOAD, _NUMPY_FILES
        if release.is_tensorflow:
            other_downloads, other_files = _TENSORFLOW_DEPENDENCIES_DOWNLOAD, OTHER_FILES
        return Installable(
            name=self.name,
            contents=f"{release.title} for Arm" if self.is_emulated else release.title,
            version=release.version,
            download_size=size + other_downloads,
            disk_size=size * UNPACKED_PER_BYTE + other_files,
            steps=self._install_packages,
            why_not_here=self.why_not_here,
        )

    def environment(self, *, install: bool = True) -> Environment:
        """Raises UnavailableError, with the reason, if it cannot be had."""
        if self._has_own_python:
            return installed_environment(self.name, self.installable().obtain(install=install))
        if self.why_not_here:
            raise UnavailableError(self.why_not_here)
        python = self._python(install)  # first, so that one progress bar does not open inside another
        return self._environment(python, self.installable().obtain(install=install))

    def _python(self, install: bool) -> Environment:
        if self.is_emulated:
            return emulated_python(self.release.python, self.cpu, install=install)
        python = shared_python(self.release.python, emulated=False)
        return Environment(python.name, (str(python.obtain(install=install)),))

    def _environment(self, python: Environment, packages: Path) -> Environment:
        command = (*python.command, "-I", "-c", _LAUNCHER, str(packages), str(WORKER_SCRIPT))
        return replace(python, name=self.name, command=command)

    def _install_packages(self, installation: "Installation") -> Path:
        python, packages = self._python(install=True), installation.folder / "packages"
        options = ["--python", python.command[0]]
        if self.is_emulated:
            options = ["--python", sys.executable, "--python-version", self.release.python]
            options += ["--python-platform", UV_PLATFORMS[ARM_LINUX]]
        requirement, pins = self.release.requirement(self.platform), self.release.pins_for(self.platform)
        installation.install_wheels(requirement, pins, [*options, "--target", packages])
        with installation.trial(self._environment(python, packages)) as worker:
            _ = worker.identity
        return packages
