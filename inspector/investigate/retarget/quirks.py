"""Nodes that an old kernel gets wrong or fails on, although no version marks them. Each row was measured."""

from collections.abc import Callable
from dataclasses import dataclass

from inspector.model.graph import Op
from inspector.versioning.support import Support, shipped


@dataclass(frozen=True)
class Quirk:
    op: str
    fits: Callable[[Op], bool]
    mended_in: str
    reason: str


def _types(op: Op, *positions: int) -> tuple[str, ...]:
    inputs = op.inputs
    return tuple(x.dtype if at < len(inputs) and (x := inputs[at]) else "" for at in positions)


def _is_per_channel(op: Op) -> bool:
    weights = (*op.inputs, None, None)[1]
    return bool(weights and weights.quantization and weights.quantization.per_channel)


def _is_dilated(op: Op) -> bool:
    return any(op.options.get(f"dilation_{axis}_factor", 1) > 1 for axis in "wh")


QUIRKS = (
    Quirk(
        "FULLY_CONNECTED",
        lambda op: _types(op, 0) != ("float32",) and _is_per_channel(op),
        "tf-2.10",
        "It is quantized with a scale for each channel, and {} loads that but computes it wrongly.",
    ),
    Quirk(
        "CONV_2D",
        lambda op: _types(op, 0, 1) == ("float32", "int8") and _is_per_channel(op) and _is_dilated(op),
        "tf-2.6",
        "It is dilated, with float input and per-channel int8 weights, and {} computes that wrongly.",
    ),
    Quirk(
        "TRANSPOSE_CONV",
        lambda op: _types(op, 2, 1) == ("float32", "int8"),
        "tf-2.17",
        "It has float input and int8 weights, for which {} has no kernel.",
    ),
)


def quirks_of(support: Support) -> dict[str, Quirk]:
    """By op. A runtime's age is told by the last op in its schema, since its version may be of any scheme."""
    if support.listed:
        return {}
    newest = support.highest_code or 0
    return {quirk.op: quirk for quirk in QUIRKS if newest < (shipped()[quirk.mended_in].highest_code or 0)}
