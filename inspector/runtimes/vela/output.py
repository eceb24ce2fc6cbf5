"""Reading what Vela prints, and its summary file."""

import csv
import re
from dataclasses import dataclass

_REJECTION = re.compile(
    r"^Warning \(supported operators\) operator: (?P<op>[^\n]*?), ofm: '(?P<output>.*?)'\n"
    r"Reason: (?P<reason>[^\n]*)\n(?P<rule>(?:[^\n]+\n)*)",
    re.MULTILINE | re.DOTALL,
)
# The warnings of a default that was taken are left out, since the result names the settings.
_WARNING = re.compile(
    r"^Warning: (?!No [a-z ]+ specified\.)(.+)|^(Tensor '.*' (?:contains sparsity|specifies custom).+)",
    re.MULTILINE,
)
_EXCEPTION = re.compile(r"^(?:[\w.]+\.)?(\w+(?:Error|Exception))\b:? ?(.*)", re.MULTILINE | re.DOTALL)
_INVALID_TENSOR = re.compile(r"Error: \w* '(.+)' Does not have valid TFLite Semantics")
_CONFIG_SIGNS = ("architecture_features.py", "memory not configured", "Unable to parse memory configuration")
_TRACEBACK = "Traceback (most recent call last):"


@dataclass(frozen=True)
class Rejection:
    """One of Vela's warnings of an op that the NPU cannot take. The op may be one that Vela itself made."""

    op: str
    output: str
    reason: str
    rule: str
    """The constraint that it breaks; often empty."""


@dataclass(frozen=True)
class Summary:
    """Vela's figures for one compilation. Sizes are in bytes."""

    system_config: str
    memory_mode: str
    clock_hz: float
    arena_cache_size: int
    sram_bytes: int
    flash_bytes: int
    """The NPU's constants, on chip and off chip."""
    dram_bytes: int
    estimated_seconds: float
    """Vela's estimate for the NPU's ops. It counts nothing for those on the CPU."""


def rejections(output: str) -> list[Rejection]:
    return [
        Rejection(found["op"], found["output"], found["reason"].strip(), " ".join(found["rule"].split()))
        for found in _REJECTION.finditer(output)
    ]


def other_warnings(output: str) -> list[str]:
    return list(dict.fromkeys(found[1] or found[2] for found in _WARNING.finditer(output)))


def error_message(output: str) -> str:
    """Of the exception that ended Vela, on one line. Empty if none did."""
    _, has_traceback, ending = output.rpartition(_TRACEBACK)
    found = _EXCEPTION.search(ending) if has_traceback else None
    if found is None:
        return ""
    kind, message = found[1], " ".join(found[2].split())
    if kind in ("CliOptionError", "ConfigOptionError"):
        return message.strip("'\"").removeprefix("Error: ")
    if kind == "RuntimeError":
        return message.removeprefix("Compilation failed: ").removesuffix(" Failed to parse TFLite file")
    return f"{kind}: {message}"


def blames_the_config(output: str) -> bool:
    """Whether Vela failed on the system configuration or the memory mode, whatever the model."""
    ending = output.partition(_TRACEBACK)[2]
    return any(sign in ending for sign in _CONFIG_SIGNS)


def is_refusal(output: str) -> bool:
    """The compiler raises RuntimeError on purpose. Any other exception is a fault of its own."""
    return "\nRuntimeError: " in output.partition(_TRACEBACK)[2]


def flag_error(output: str) -> str:
    """Empty unless Vela refused the value of a flag."""
    found = re.search(r"^vela: error: (.+)|(Unrecognised ignore_ops value .+)", output, re.MULTILINE)
    return found[found.lastindex or 0] if found else ""


def invalid_tensor(message: str) -> str | None:
    """The name of the tensor that a refusal is about."""
    found = _INVALID_TENSOR.search(message)
    return found[1] if found else None


def read_summary(text: str) -> Summary:
    """Raises ValueError or LookupError if it is damaged."""
    [row] = csv.DictReader(text.splitlines(), restval="")

    def size(column: str) -> int:
        return round(float(row[column]) * 1024)

    return Summary(
        system_config=row["system_config"],
        memory_mode=row["memory_mode"],
        clock_hz=float(row["core_clock"]),
        arena_cache_size=size("arena_cache_size"),
        sram_bytes=size("sram_memory_used"),
        flash_bytes=size("on_chip_flash_memory_used") + size("off_chip_flash_memory_used"),
        dram_bytes=size("dram_memory_used"),
        estimated_seconds=float(row["inference_time"]),
    )
