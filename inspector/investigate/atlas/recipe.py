"""One variant as a family writes it: a node, its operands, and the definition of what it computes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from inspector.investigate.atlas.operands import QUANTIZED, Operand
from inspector.investigate.atlas.writing import Graph


class Output(NamedTuple):
    dtype: str
    is_quantized: bool = False
    quantization: tuple[float, int] | None = None
    """If a quantized one has none, it is calibrated on the ordinary case."""


def output(kind: str, quantization: tuple[float, int] | None = None) -> Output:
    return Output(QUANTIZED.get(kind, kind), kind in QUANTIZED, quantization if kind in QUANTIZED else None)


def like(operand: Operand) -> Output:
    if operand.scale is None:
        return Output(operand.dtype)
    return Output(operand.dtype, True, (float(operand.scale), operand.zero_point))


@dataclass(frozen=True)
class Recipe:
    op: str
    inputs: Sequence[Operand | None]
    outputs: Output | list[Output]
    """A single one serves for every result."""
    define: Callable[..., Any]
    """From the real values of the inputs to an array, or a list of them. NaN stands for "any value"."""
    options: Mapping[str, Any] = field(default_factory=dict)
    steps: float = 2.0
    """The rounding allowed in a quantized output."""
    share: float = 0.0
    """Further rounding that this way of computing brings, as a share of the largest output."""
    applies_activation: bool = False
    """Whether the definition does so itself. Otherwise a fused activation is applied to its result."""
    intermediates: Sequence[Output] = ()
    write: Callable[[Graph, list[int], list[int]], int] | None = None
    """If it needs other ops: adds them all between these inputs and outputs, and gives the node's index."""
    is_folded: bool = False
    """Whether it unpacks a constant. A delegate cannot give that as an output, so an ADD of zeros follows."""


Changes: TypeAlias = Sequence[Mapping[str, Any]]
Family: TypeAlias = dict[str, Callable[[str], Iterable[Recipe]]]
"""For some ops, the function that lists the variants of one of them, the plainest first."""


def each(name: str, *values: Any) -> list[dict[str, Any]]:
    return [{name: value} for value in values]


def crossed(first: Changes, second: Changes) -> list[dict[str, Any]]:
    return [{**one, **other} for one in first for other in second]


def vary(make: Callable[..., Recipe], op: str, kinds: str, changes: Changes = ()) -> Iterator[Recipe]:
    """For each kind, the default recipe and then one for each change of its arguments."""
    for kind in kinds.split():
        for change in ({}, *changes):
            yield make(op, kind, **change)


def fused(activation: str) -> dict[str, str]:
    return {"fused_activation_function": activation}


ACTIVATIONS = each("activation", "RELU", "RELU6", "RELU_N1_TO_1")
SHAPES = {
    0: (),
    1: (37,),
    2: (5, 7),
    3: (2, 5, 7),
    4: (2, 3, 4, 5),
    5: (2, 3, 2, 4, 3),
    6: (2, 3, 2, 2, 2, 3),
}
"""A shape of each rank."""
