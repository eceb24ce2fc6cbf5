"""The one parser of runtime names: NAME[:KERNELS][@PLATFORM]. Every function and command uses it."""

import os
import re
from dataclasses import dataclass, replace
from functools import cache

from inspector.errors import UnknownRuntimeError

KERNELS = ("reference", "optimized", "xnnpack")
GPU_KERNELS = ("gpu", "gpu-f32")
"""LiteRT's accelerator, in its default float16 and in float32."""
STOCK_RELEASE = "tf-2.10"
ARM64 = "arm64"
ARM_CPUS = (
    "cortex-a35", "cortex-a53", "cortex-a55", "cortex-a57", "cortex-a72", "cortex-a76", "cortex-a710",
    "neoverse-n1", "neoverse-n2", "neoverse-v1",
)  # fmt: skip
"""Those that the emulator can be. The platform is then written 'arm64-cortex-a53'."""
_TFLITE_RUNTIME_MINORS = tuple(f"2.{minor}" for minor in range(7, 15))
"""Those that have a wheel for Linux. For any other, TensorFlow stands in."""

_RELEASE = re.compile(
    r"(?:(?P<tflite_runtime>tflite[-_]runtime)|(?P<litert>(?:ai[-_]edge[-_])?litert)"
    r"|(?P<library>tflite|tensorflow-lite)|tf|tensorflow(?:-cpu)?)?(?:[- ]| ?== ?)?v?"
    r"(?P<minor>\d{1,3}\.\d{1,3})(?P<patch>\.\d{1,3}(?:-?rc\d|\.post\d|\+\w{1,40})?)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class RuntimeName:
    """Its parts, as they were written. Whether such a runtime exists is for the caller to say."""

    text: str
    base: str
    suffix: str | None = None
    """What follows the colon: kernels, or a device."""
    platform: str | None = None
    release: str | None = None
    """Such as 'tf-2.5', 'tflite-runtime-2.14' or 'litert-1.2', if the base is a spelling of a release."""
    version: str | None = None
    """Such as '2.5.3', if it names one build of that release."""
    stands_in_for: str | None = None
    """Such as 'tflite-runtime-2.5', if it names a package of TFLite alone, and `release` is TensorFlow's."""

    @property
    def names_other_package(self) -> bool:
        return self.stands_in_for is not None

    @property
    def runtime(self) -> str:
        """The same for every spelling of one runtime, whatever its kernels."""
        return self.release or self.base

    def kernels(self) -> str:
        if self.suffix is None:
            return "default"
        if self.suffix not in KERNELS:
            raise UnknownRuntimeError(
                f"{self.base} has no {self.suffix!r} kernels. The kernels are: {', '.join(KERNELS)}."
            )
        return self.suffix

    def with_kernels(self, kernels: str) -> str:
        return f"{self.base}:{kernels}@{self.platform}" if self.platform else f"{self.base}:{kernels}"

    def require_this_machine(self) -> None:
        if self.platform is not None:
            raise UnknownRuntimeError(
                f"{self.text.partition('@')[0]} is not known for the platform {self.platform!r}. "
                f"Only the CPU kernels of 'litert' and of the official releases are, as in 'litert@{ARM64}'."
            )

    def arm_cpu(self) -> str | None:
        """The CPU that the platform names, if it names one. Raises for a platform that is not known."""
        if self.platform in (None, ARM64):
            return None
        for cpu in ARM_CPUS:
            if self.platform == f"{ARM64}-{cpu}":
                return cpu
        raise UnknownRuntimeError(
            f"{self.base} is not known for the platform {self.platform!r}. Write '@{ARM64}', or add a CPU, "
            f"as in '@{ARM64}-cortex-a53'. The CPUs are: {', '.join(ARM_CPUS)}."
        )


def parse_runtime_name(name: str | os.PathLike[str]) -> RuntimeName:
    if not isinstance(name, str | os.PathLike):
        raise UnknownRuntimeError(f"A runtime is named by a string, such as 'tf-2.5', not by {name!r}.")
    text = os.fspath(name)
    rest, at, platform = text.partition("@")
    base, colon, suffix = rest.partition(":")
    parts = RuntimeName(text, base, suffix if colon else None, platform if at else None)
    if base == "stock":
        return replace(parts, release=STOCK_RELEASE)
    match = _RELEASE.fullmatch(base)
    if match is None:
        return parts
    minor = match["minor"]
    parts = replace(parts, version=minor + match["patch"] if match["patch"] else None)
    if match["litert"]:
        return replace(parts, release=f"litert-{minor}")
    if match["tflite_runtime"] and minor in _TFLITE_RUNTIME_MINORS:
        return replace(parts, release=f"tflite-runtime-{minor}")
    if match["tflite_runtime"]:
        return replace(parts, release=f"tf-{minor}", stands_in_for=f"tflite-runtime-{minor}")
    if match["library"]:
        return replace(parts, release=f"tf-{minor}", stands_in_for=f"tensorflow-lite-{minor}")
    return replace(parts, release=f"tf-{minor}")


@cache
def included_litert_version() -> str | None:
    """The version that the name 'litert' stands for in this installation."""
    from importlib import metadata

    try:
        return metadata.version("ai-edge-litert")
    except metadata.PackageNotFoundError:
        return None
