"""The ways into a model, and the names of their inputs and outputs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from inspector.model.graph import Subgraph, Tensor


@dataclass(frozen=True, slots=True)
class Signature:
    key: str | None
    """None for the main subgraph of a model that has no signature for it."""
    subgraph: int
    inputs: dict[str, Tensor]
    """In the subgraph's own order, which is the one that an interpreter reports."""
    outputs: dict[str, Tensor]


def read_signature(entry: dict[str, Any], subgraph: Subgraph) -> Signature:
    return Signature(
        entry.get("signature_key"),
        subgraph.index,
        _name_tensors(subgraph.inputs, entry.get("inputs", ()), "input"),
        _name_tensors(subgraph.outputs, entry.get("outputs", ()), "output"),
    )


def _name_tensors(
    tensors: Sequence[Tensor], aliases: Sequence[dict[str, Any]], role: str
) -> dict[str, Tensor]:
    """Give each tensor a distinct name: the signature's, else its own, else one from its position."""
    unused: dict[int, list[str]] = {}
    for alias in reversed(aliases):
        unused.setdefault(alias["tensor_index"], []).append(alias.get("name", ""))
    names = [
        (unused[tensor.index].pop() if unused.get(tensor.index) else tensor.name) or f"{role}_{position}"
        for position, tensor in enumerate(tensors)
    ]
    uses = Counter(names)
    return {
        name if uses[name] == 1 else f"{name}#{position}": tensor
        for position, (name, tensor) in enumerate(zip(names, tensors, strict=True))
    }
