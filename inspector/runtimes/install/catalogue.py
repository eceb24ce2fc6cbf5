"""The pinned official releases. tools/lock_runtimes.py writes the data."""

import json
import platform
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from inspector.errors import UnavailableError, UnknownRuntimeError
from inspector.versioning.runtime_names import ARM64, RuntimeName, included_litert_version

STOCK_VERSION = "2.10.1"
X86_LINUX = "linux-x86_64"
ARM_LINUX = "linux-aarch64"
UV_PLATFORMS = {
    "linux-x86_64": "x86_64-manylinux_2_28",
    ARM_LINUX: "aarch64-manylinux_2_34",
    "darwin-x86_64": "x86_64-apple-darwin",
    "darwin-arm64": "aarch64-apple-darwin",
    "windows-amd64": "x86_64-pc-windows-msvc",
}
"""The platforms of the catalogue, and uv's names for them."""
_TITLES = {"tf": "TensorFlow", "tflite-runtime": "tflite-runtime", "litert": "LiteRT"}


@dataclass(frozen=True)
class Wheel:
    project: str
    size: int
    sha256: str
    other_pins: str = ""
    """The dependencies that differ from those of x86-64 Linux."""


@dataclass(frozen=True)
class Release:
    line: Literal["tf", "tflite-runtime", "litert"]
    version: str
    python: str
    wheels: dict[str, Wheel]
    """By platform."""
    common_pins: tuple[str, ...]
    """Its dependencies on x86-64 Linux, at the versions of its own day."""

    @property
    def is_tensorflow(self) -> bool:
        return self.line == "tf"

    @property
    def name(self) -> str:
        return "stock" if self.is_tensorflow and self.version == STOCK_VERSION else self.aliases[0]

    @property
    def aliases(self) -> tuple[str, str]:
        return f"{self.line}-{self.version.rpartition('.')[0]}", f"{self.line}-{self.version}"

    @property
    def title(self) -> str:
        return f"{_TITLES[self.line]} {self.version}"

    def why_not_on(self, where: str) -> str:
        """Empty if it has a wheel for that platform."""
        if where in self.wheels:
            return ""
        line = [other for other in all_releases().values() if other.line == self.line]
        suffix = "" if where == this_platform() or where != ARM_LINUX else f"@{ARM64}"
        usable = [name + suffix for name in ("litert", *(each.name for each in line if where in each.wheels))]
        return (
            f"{self.title} has no official wheel for {where}, only for {', '.join(self.wheels)}. "
            f"These runtimes have one: {', '.join(usable)}."
        )

    def wheel(self, where: str | None = None) -> Wheel:
        """By default, the wheel for this machine."""
        where = where or this_platform()
        if reason := self.why_not_on(where):
            raise UnavailableError(reason)
        return self.wheels[where]

    def requirement(self, where: str | None = None) -> str:
        wheel = self.wheel(where)
        return f"{wheel.project}=={self.version} --hash=sha256:{wheel.sha256}"

    def pins_for(self, where: str) -> tuple[str, ...]:
        others = self.wheels[where].other_pins.split() if where in self.wheels else []
        by_project = {pin.partition("==")[0]: pin for pin in (*self.common_pins, *others)}
        return tuple(by_project.values())

    @property
    def pins(self) -> tuple[str, ...]:
        """For this machine."""
        return self.pins_for(this_platform())


def this_platform() -> str:
    return f"{platform.system()}-{platform.machine()}".lower()


@cache
def all_releases() -> dict[str, Release]:
    """By runtime name. Each line is oldest first."""
    entries = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    listed = (
        Release(
            entry["line"],
            entry["version"],
            entry["python"],
            {name: Wheel(**wheel) for name, wheel in entry["wheels"].items()},
            tuple(entry["pins"].split()),
        )
        for entry in entries
    )
    return {release.name: release for release in listed}


def releases() -> dict[str, Release]:
    """TensorFlow's."""
    return {name: release for name, release in all_releases().items() if release.is_tensorflow}


def small_releases() -> dict[str, Release]:
    """Those of tflite-runtime, and then those of LiteRT, which follows it."""
    return {name: release for name, release in all_releases().items() if not release.is_tensorflow}


def included_release() -> Release:
    """The release of the LiteRT that comes with this package, or else the newest."""
    minor = ".".join((included_litert_version() or "").split(".")[:2])
    *_, newest = small_releases().values()
    return all_releases().get(f"litert-{minor}", newest)


def release_named(name: RuntimeName) -> Release:
    """Raises UnknownRuntimeError unless it is one that can be installed."""
    release = next((each for each in all_releases().values() if name.release in each.aliases), None)
    if release is None:
        raise UnknownRuntimeError(f"There is no runtime {name.base!r}.")
    if name.version not in (None, release.version):
        raise UnknownRuntimeError(
            f"Of {name.release}, only {release.version} can be installed, and not {name.version}. "
            f"Name {name.release!r}, or register a Python that has your build: `register_runtime`."
        )
    return release
