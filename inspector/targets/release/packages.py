"""The packages that people name in build files, and which measured runtime stands in for each version.

Nothing here was measured on a phone. Each fact has its source, or says that it is unconfirmed.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from inspector.versioning.support import generation, release_lines, releases, shipped, support_for
from inspector.versioning.support_table import Support

Tool = Literal["pip", "Gradle", "CocoaPods", "Flutter"]


@dataclass(frozen=True)
class Package:
    tool: Tool
    name: str
    wheels: tuple[str, ...]
    """The lines of measured runtimes that can stand in for a version of the same number, best first."""
    listed: tuple[str, ...] = ()
    """The versions that `source` shows to exist, oldest first. For pip they are the measured ones."""
    source: str = ""
    ending: str = ""
    """If the package has ended, what comes after it."""
    not_advised: tuple[str, ...] = ()

    @property
    def versions(self) -> tuple[str, ...]:
        return self.listed or tuple(shipped()[name].version for name in release_lines()[self.wheels[0]])

    @property
    def end_text(self) -> str:
        if self.ending:
            return f"{self.name} ends at {self.versions[-1]}. {self.ending}"
        return f"The newest {self.name} that is known here is {self.versions[-1]}."

    def spelling(self, version: str) -> str:
        """As it is written in a build file."""
        forms = {"pip": "{}=={}", "Gradle": "{}:{}", "CocoaPods": "pod '{}', '{}'", "Flutter": "{}: {}"}
        return forms[self.tool].format(self.name, version)

    def stand_in(self, version: str) -> str | None:
        """The name of the runtime. None if no wheel of that number was measured."""
        names = (f"{line}-{minor_of(version)}" for line in self.wheels)
        return next((name for name in names if name in shipped()), None)


_TFLITE_WHEELS = ("tflite-runtime", "tf")

TFLITE_RUNTIME = Package("pip", "tflite-runtime", _TFLITE_WHEELS, ending="It continues as ai-edge-litert.")
LITERT_WHEEL = Package("pip", "ai-edge-litert", ("litert",))
TENSORFLOW = Package("pip", "tensorflow", ("tf",))
ANDROID_TFLITE = Package(
    "Gradle",
    "org.tensorflow:tensorflow-lite",
    _TFLITE_WHEELS,
    ("2.4.0", "2.8.0", "2.9.0", "2.10.0", "2.11.0", "2.12.0", "2.13.0", "2.14.0", "2.15.0", "2.16.1"),
    "mvnrepository.com/artifact/org.tensorflow/tensorflow-lite",
    "It continues as com.google.ai.edge.litert:litert.",
)
ANDROID_LITERT = Package(
    "Gradle",
    "com.google.ai.edge.litert:litert",
    ("litert",),
    ("1.0.1", "1.2.0", "1.3.0", "1.4.0", "1.4.1", "1.4.2", "2.0.3", "2.1.0", "2.1.5", "2.3.2"),
    "ai.google.dev/edge/litert/android; for 2.3.2, the changelog of flutter_litert 4.1.0 on pub.dev",
    # The later 1.x may accept no more than 1.0.1 does, and 2.0.3 has no Interpreter class.
    not_advised=("1.2.0", "1.3.0", "1.4.0", "1.4.1", "1.4.2", "2.0.3"),
)
ANDROID_FLEX = Package(
    "Gradle",
    "org.tensorflow:tensorflow-lite-select-tf-ops",
    ("tf",),
    ("2.10.0", "2.11.0", "2.16.1"),
    "central.sonatype.com/artifact/org.tensorflow/tensorflow-lite-select-tf-ops",
    "LiteRT is not known to have one of its own.",
)
IOS_TFLITE = Package(
    "CocoaPods",
    "TensorFlowLiteSwift",
    _TFLITE_WHEELS,
    ("2.4.0", "2.6.0", "2.7.0", "2.10.0", "2.12.0", "2.13.0", "2.14.0", "2.17.0"),
    "tensorflow/tensorflow issues 56030, 58671 and 71180; tensorflow/flutter-tflite issue 308; Podfiles",
    "The later pods, such as LiteRTSwift, are nightly builds.",
)
IOS_FLEX = Package(
    "CocoaPods",
    "TensorFlowLiteSelectTfOps",
    ("tf",),
    ("2.4.0", "2.17.0"),
    "public Podfiles; that it has every version of TensorFlowLiteSwift is unconfirmed",
    "The later pods are nightly builds.",
)

RUNTIMES: dict[Tool, tuple[Package, ...]] = {
    "pip": (TFLITE_RUNTIME, LITERT_WHEEL),
    "Gradle": (ANDROID_TFLITE, ANDROID_LITERT),
    "CocoaPods": (IOS_TFLITE,),
}
"""For each tool, the way up: a package, then the one that continues it."""
FLEX: dict[Tool, Package] = {"pip": TENSORFLOW, "Gradle": ANDROID_FLEX, "CocoaPods": IOS_FLEX}


@dataclass(frozen=True)
class Offer:
    """A version that advice may name."""

    package: Package
    version: str
    support: Support
    """Of its stand-in."""

    @property
    def spelling(self) -> str:
        return self.package.spelling(self.version)


@cache
def offers(package: Package) -> tuple[Offer, ...]:
    """Oldest first."""
    return tuple(_offers(package))


def _offers(package: Package) -> Iterator[Offer]:
    for version in package.versions:
        if version not in package.not_advised and (name := package.stand_in(version)):
            support = support_for(name)
            if package not in FLEX.values():
                support = with_flex_of(support, None)
            yield Offer(package, version, support)


def runtime_offers(tool: Tool) -> list[Offer]:
    return [offer for package in RUNTIMES[tool] for offer in offers(package)]


def with_flex_of(support: Support, release: str | None) -> Support:
    """On a phone, Flex is a library of its own, which may be absent or of another release."""
    if release is None:
        return replace(support, flex=False, flex_ops=frozenset())
    flex = support_for(release)
    return replace(support, flex=flex.flex, flex_ops=flex.flex_ops)


def age_of(support: Support) -> int:
    """Orders the runtimes of different packages: a newer one has a higher number."""
    return releases().index(generation(support) or releases()[0])


def minor_of(version: str) -> str:
    return ".".join([*version.split("."), "0"][:2])


def numbers_of(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))
