"""External delegates, of which the Edge TPU's is one."""

import platform
import re
from dataclasses import dataclass, replace
from typing import Any

from inspector.errors import InputError

EDGETPU_LIBRARIES = {"Darwin": "libedgetpu.1.dylib", "Windows": "edgetpu.dll"}
LINUX_EDGETPU_LIBRARY = "libedgetpu.so.1"
EDGETPU_INTERPRETER = "tf-2.5"
"""Google's libedgetpu 16.0 is built against this release, and crashes in much later ones."""

_DEVICE = re.compile(r"(usb|pci)?(:\d+)?", re.ASCII)


@dataclass(frozen=True)
class Delegate:
    library: str
    on: str
    """The runtime whose interpreter loads it."""
    options: tuple[tuple[str, str], ...] = ()
    is_edgetpu: bool = False
    compiler_options: tuple[tuple[str, Any], ...] = ()
    """For `compile_edgetpu`, when a model has yet to be compiled."""

    def with_device(self, device: str) -> "Delegate":
        # libedgetpu gives one and the same error for a misspelt device and a missing one.
        if not _DEVICE.fullmatch(device):
            raise InputError(f"{device!r} is not an Edge TPU device. Use usb, pci, :N, usb:N or pci:N.")
        return replace(self, options=(("device", device),) if device else ())

    def explain(self, stage: str, message: str) -> str:
        """Why the library could not be opened, or the delegate made."""
        if stage == "library":
            advice = " Install Coral's libedgetpu, or name it with register_edgetpu(library=...)."
            return f"{self.library} cannot be loaded ({message}).{advice * self.is_edgetpu}"
        if not self.is_edgetpu:
            return f"{self.library} would not make a delegate: {message}."
        device = dict(self.options).get("device")
        return (
            f"{self.library} found no usable Edge TPU{f' at {device!r}' if device else ''}. Check that it is "
            "plugged in, that no other program holds it, and that you may open it (group plugdev or apex)."
        )


def edgetpu_library() -> str:
    return EDGETPU_LIBRARIES.get(platform.system(), LINUX_EDGETPU_LIBRARY)


def delegate_from_record(record: dict[str, Any]) -> Delegate:
    options, compiler_options = (tuple(record[key].items()) for key in ("options", "compiler_options"))
    return Delegate(record["library"], record["on"], options, record["is_edgetpu"], compiler_options)


def delegate_record(delegate: Delegate) -> dict[str, Any]:
    return vars(delegate) | {
        "options": dict(delegate.options),
        "compiler_options": dict(delegate.compiler_options),
    }
