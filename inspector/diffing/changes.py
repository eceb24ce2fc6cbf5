"""What a diff is made of."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from inspector.accuracy.difference import Magnitude

if TYPE_CHECKING:
    from inspector.model.graph import Op, Tensor

InterfaceKind = Literal["input", "output", "input_order", "output_order", "signature"]
GraphKind = Literal[
    "version", "added", "removed", "replaced", "rewired", "op_order", "subgraph", "option", "custom_option",
    "dtype", "shape", "quantization", "weights", "tensor",
]  # fmt: skip
FileKind = Literal[
    "format", "unused_opcode", "min_runtime", "metadata", "associated_file", "encoding", "unknown"
]
Kind = InterfaceKind | GraphKind | FileKind
KINDS: tuple[Kind, ...] = (*get_args(InterfaceKind), *get_args(GraphKind), *get_args(FileKind))
"""In the order in which changes are listed."""


@dataclass(frozen=True, slots=True)
class Change:
    kind: Kind
    where: str
    before: Any
    """None if the thing is new."""
    after: Any
    """None if the thing is gone."""
    field: str = ""
    """The option, key or operand that changed, where the kind has several."""
    op_before: Op | None = None
    """For a tensor, the op that writes it; for a constant, the first that reads it."""
    op_after: Op | None = None
    tensor_before: Tensor | None = dataclasses.field(default=None, repr=False)
    tensor_after: Tensor | None = dataclasses.field(default=None, repr=False)
    magnitude: Magnitude | None = None

    @property
    def op(self) -> Op | None:
        return self.op_before or self.op_after


def place(before: Op | Tensor | None, after: Op | Tensor | None, noun: str) -> str:
    """'op 3 ADD', 'op 3→4 ADD' if its index moved, 'subgraph 1, tensor 7 bias' outside the main subgraph."""
    sides = [side for side in (before, after) if side is not None]
    subgraph = moved([side.subgraph.index for side in sides])
    text = f"{noun} {moved([side.index for side in sides])} {sides[0].name}".rstrip()
    return text if subgraph == "0" else f"subgraph {subgraph}, {text}"


def moved(indices: list[int]) -> str:
    return "→".join(map(str, dict.fromkeys(indices)))


def same(one: Any, other: Any) -> bool:
    """Equality under which NaN equals itself, and 1, 1.0 and True differ, as they do on the wire."""
    if isinstance(one, np.ndarray) or isinstance(other, np.ndarray):
        one, other = np.asarray(one), np.asarray(other)
        return bool(one.dtype == other.dtype and np.array_equal(one, other, equal_nan=one.dtype.kind in "fc"))
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(same, one, other))
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if any(isinstance(one, kind) != isinstance(other, kind) for kind in (bool, float)):
        return False
    return bool(one == other or (one != one and other != other))


def differing_keys(
    before: Mapping[Any, Any], after: Mapping[Any, Any], prefix: str = ""
) -> Iterator[tuple[str, Any, Any]]:
    """Each key whose value differs, with both values. The keys of nested maps are joined by dots."""
    for key in {**before, **after}:
        one, other = before.get(key), after.get(key)
        if isinstance(one, Mapping) and isinstance(other, Mapping):
            yield from differing_keys(one, other, f"{prefix}{key}.")
        elif not same(one, other) or (key in before) != (key in after):
            yield f"{prefix}{key}", one, other
