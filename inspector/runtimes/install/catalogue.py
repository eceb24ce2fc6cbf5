"""The pinned official releases. tools/lock_runtimes.py writes the data."""

import json
import platform
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from inspector.errors import UnavailableError, UnknownRuntimeError
from inspector.versioning.runtime_names import RuntimeName

STOCK_VERSION = "2.10.1"


@dataclass(frozen=True)
class Wheel:
    project: str
    size: int
    sha256: str


@dataclass(frozen=True)
class Release:
    version: str
    python: str
    wheels: dict[str, Wheel]
    """By platform."""
    pins: tuple[str, ...]
    """Its dependencies, at the versions of its own day."""

    @property
    def name(self) -> str:
        return "stock" if self.version == STOCK_VERSION else self.aliases[0]

    @property
    def aliases(self) -> tuple[str, str]:
        return f"tf-{self.version.rpartition('.')[0]}", f"tf-{self.version}"

    def wheel(self) -> Wheel:
        """The wheel for this machine."""
        here = this_platform()
        if here not in self.wheels:
            usable = ["litert", *(other.name for other in releases().values() if here in other.wheels)]
            raise UnavailableError(
                f"TensorFlow {self.version} has no official wheel for {here}, only for "
                f"{', '.join(self.wheels)}. These runtimes do work here: {', '.join(usable)}."
            )
        return self.wheels[here]

    def requirement(self) -> str:
        wheel = self.wheel()
        return f"{wheel.project}=={self.version} --hash=sha256:{wheel.sha256}"


def this_platform() -> str:
    return f"{platform.system()}-{platform.machine()}".lower()


@cache
def releases() -> dict[str, Release]:
    """By runtime name, oldest first."""
    entries = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    listed = (
        Release(
            entry["version"],
            entry["python"],
            {name: Wheel(**wheel) for name, wheel in entry["wheels"].items()},
            tuple(entry["pins"].split()),
        )
        for entry in entries
    )
    return {release.name: release for release in listed}


def release_named(name: RuntimeName) -> Release:
    """Raises UnknownRuntimeError unless it is one that can be installed."""
    release = next((each for each in releases().values() if name.release in each.aliases), None)
    if release is None:
        raise UnknownRuntimeError(f"There is no runtime {name.base!r}.")
    if name.version not in (None, release.version):
        raise UnknownRuntimeError(
            f"Of {name.release}, only {release.version} can be installed, and not {name.version}. "
            f"Name {name.release!r}, or register a Python that has your build: `register_runtime`."
        )
    return release
