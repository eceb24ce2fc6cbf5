"""The one parser of runtime names: NAME[:KERNELS][@PLATFORM]. Every function and command uses it."""

import os
import re
from dataclasses import dataclass, replace

from inspector.errors import UnknownRuntimeError

KERNELS = ("reference", "optimized", "xnnpack")
GPU_KERNELS = ("gpu", "gpu-f32")
"""LiteRT's accelerator, in its default float16 and in float32."""
STOCK_RELEASE = "tf-2.10"

_RELEASE = re.compile(
    r"(?:(?P<package>tflite(?:[-_]runtime)?|tensorflow-lite)|tf|tensorflow(?:-cpu)?)?(?:[- ]|==)?v?"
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
    """Such as 'tf-2.5', if the base is a spelling of a TensorFlow release."""
    version: str | None = None
    """Such as '2.5.3', if it names one build of that release."""
    names_other_package: bool = False
    """Whether it names TFLite's own package of that release, and not TensorFlow."""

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
            raise UnknownRuntimeError(f"{self.base} is not known for the platform {self.platform!r}.")


def parse_runtime_name(name: str | os.PathLike[str]) -> RuntimeName:
    if not isinstance(name, str | os.PathLike):
        raise UnknownRuntimeError(f"A runtime is named by a string, such as 'tf-2.5', not by {name!r}.")
    text = os.fspath(name)
    rest, at, platform = text.partition("@")
    base, colon, suffix = rest.partition(":")
    parts = RuntimeName(text, base, suffix if colon else None, platform if at else None)
    if base == "stock":
        return replace(parts, release=STOCK_RELEASE)
    if match := _RELEASE.fullmatch(base):
        version = match["minor"] + match["patch"] if match["patch"] else None
        return replace(
            parts, release=f"tf-{match['minor']}", version=version, names_other_package=bool(match["package"])
        )
    return parts
