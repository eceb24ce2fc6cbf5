"""How an official release is installed."""

from pathlib import Path
from typing import TYPE_CHECKING

from inspector.runtimes.install.catalogue import X86_LINUX, Release, this_platform
from inspector.runtimes.install.installable import Installable
from inspector.runtimes.workers.environment import installed_environment

if TYPE_CHECKING:
    from inspector.runtimes.install.installation import Installation

# Estimates, for the announcement and the progress bar: Python and the dependencies, and how a wheel grows.
OTHER_DOWNLOADS = 90_000_000
OTHER_FILES = 350_000_000
UNPACKED_PER_BYTE = 4


def installable_release(release: Release) -> Installable:
    def steps(installation: "Installation") -> Path:
        installation.install_python(release.python)
        installation.install_wheels(release.requirement(), release.pins)
        with installation.trial(installed_environment(release.name, installation.python)) as worker:
            _ = worker.identity
        return installation.python

    wheel = release.wheels.get(this_platform()) or release.wheels[X86_LINUX]  # or built from source
    return Installable(
        name=release.name,
        contents=f"TensorFlow {release.version}, Python {release.python}",
        version=release.version,
        download_size=wheel.size + OTHER_DOWNLOADS,
        disk_size=wheel.size * UNPACKED_PER_BYTE + OTHER_FILES,
        steps=steps,
    )
