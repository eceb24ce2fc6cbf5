"""What a version can depend on: a type, a rank, an option, or a fact about shapes or scales.

A rule is a list of conditions on these traits. The lesson's controls are the same traits.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from inspector.versioning.nodes import Column, Nodes, Slot

INPUT = Slot("inputs", 0, "the input")
SECOND = Slot("inputs", 1, "the second input")
WEIGHTS = Slot("inputs", 1, "the weight tensor")
OUTPUT = Slot("outputs", 0, "the output")

MAX_COMPARED_AXES = 16
"""No kernel takes that many, and a damaged file may claim millions."""


class TypeOf(NamedTuple):
    slot: Slot

    @property
    def label(self) -> str:
        return f"type of {self.slot.label}"

    def among(self, nodes: Nodes, values: tuple[Any, ...]) -> Column:
        known = nodes.schema.enums["TensorType"]
        codes = [known[name] for name in map(str.upper, values) if name in known]
        return _is_any(nodes.columns.dtype[nodes.at(self.slot)], codes)


class RankOf(NamedTuple):
    slot: Slot
    highest: int = 7
    """Higher ranks count as this one: no rule tells them apart."""

    @property
    def label(self) -> str:
        return f"rank of {self.slot.label}"

    def among(self, nodes: Nodes, values: tuple[Any, ...]) -> Column:
        return _is_any(np.minimum(nodes.columns.rank[nodes.at(self.slot)], self.highest), list(values))


class Option(NamedTuple):
    """Whether a builtin option is switched on. `off` and `on` are a value of each kind."""

    table: str
    field: str
    off: Any = False
    on: Any = True
    threshold: int = 0
    """Values up to this one, and not below zero, count as off."""

    @property
    def label(self) -> str:
        return self.field if self.on is True else f"{self.field} = {self.on}"

    def among(self, nodes: Nodes, values: tuple[Any, ...]) -> Column:
        stored = nodes.option(self.table, self.field)
        return _is_any((stored > self.threshold) | (stored < 0), list(values))


class Fact(NamedTuple):
    label: str
    read: Callable[[Nodes, Slot], Column]
    slot: Slot = INPUT

    def among(self, nodes: Nodes, values: tuple[Any, ...]) -> Column:
        return _is_any(self.read(nodes, self.slot), list(values))


Trait: TypeAlias = TypeOf | RankOf | Option | Fact


class Condition(NamedTuple):
    trait: Trait
    values: tuple[Any, ...] = (True,)
    negated: bool = False

    def holds(self, nodes: Nodes) -> Column:
        among = self.trait.among(nodes, self.values)
        return ~among if self.negated else among


def holding(conditions: Iterable[Condition], nodes: Nodes, answers: dict[Condition, Column]) -> Column:
    """The nodes that meet every condition. `answers` keeps each condition's for the next call."""
    mask = np.ones(len(nodes), bool)
    for condition in conditions:
        if condition not in answers:
            answers[condition] = condition.holds(nodes)
        mask &= answers[condition]
        if not mask.any():
            break
    return mask


def _is_any(column: Column, values: list[Any]) -> Column:
    # np.isin sorts or builds a table, which costs more than comparing with so few values.
    found = np.zeros(len(column), bool)
    for value in values:
        found |= column == value
    return found


def is_grouped(nodes: Nodes, slot: Slot) -> Column:
    channels, image = nodes.columns.size(3), nodes.at(INPUT)
    return np.asarray((nodes.columns.rank[image] > 0) & (channels[image] != channels[nodes.at(slot)]))


def is_dilated(nodes: Nodes, slot: Slot) -> Column:
    factors = (nodes.option("Conv2DOptions", f"dilation_{axis}_factor") for axis in "wh")
    return np.greater(np.maximum(*factors), 1)


def has_scale(nodes: Nodes, slot: Slot) -> Column:
    return np.not_equal(nodes.columns.scale[nodes.at(slot)], 0)


def has_odd_scale(nodes: Nodes, slot: Slot) -> Column:
    """Not a power of two, to within the runtime's own allowance."""
    with np.errstate(all="ignore"):
        exponents = np.log2(nodes.columns.scale[nodes.at(slot)])
        return np.greater(np.abs(exponents - np.round(exponents)), 1e-3)


def has_many_scales(nodes: Nodes, slot: Slot) -> Column:
    return np.greater(nodes.columns.scale_count[nodes.at(slot)], 1)


def has_one_channel(nodes: Nodes, slot: Slot, axis: int = 0) -> Column:
    tensors = nodes.at(slot)
    return np.asarray((nodes.columns.scale_count[tensors] == 1) & (nodes.columns.size(axis)[tensors] == 1))


def has_one_last_channel(nodes: Nodes, slot: Slot) -> Column:
    return has_one_channel(nodes, slot, axis=3)


def is_unquantized(nodes: Nodes, slot: Slot) -> Column:
    """As the converter decides it: by the absence of the table. An empty one counts as quantized."""
    return ~np.take(nodes.columns.has_quantization_table, nodes.at(slot))


def is_sparse(nodes: Nodes, slot: Slot) -> Column:
    return np.take(nodes.columns.is_sparse, nodes.at(slot))


def is_blockwise(nodes: Nodes, slot: Slot) -> Column:
    return np.take(nodes.columns.is_blockwise, nodes.at(slot))


def is_present(nodes: Nodes, slot: Slot) -> Column:
    return np.greater_equal(nodes.at(slot), 0)


def is_unlisted(nodes: Nodes, slot: Slot) -> Column:
    """The inputs end just before the slot. An input written as -1 is listed."""
    return np.asarray(nodes.input_count == slot.position)


def broadcasts_past_rank_4(nodes: Nodes, slot: Slot) -> Column:
    columns, left, right = nodes.columns, nodes.at(INPUT), nodes.at(slot)
    ranks = np.maximum(columns.rank[left], columns.rank[right])
    differ = columns.rank[left] != columns.rank[right]
    if (highest := int(ranks.max())) > 4:
        for axis in range(min(highest, MAX_COMPARED_AXES)):
            differ |= columns.size(axis)[left] != columns.size(axis)[right]
    return np.asarray(differ & (right >= 0) & (ranks > 4))


def scales_product_up(nodes: Nodes, slot: Slot) -> Column:
    left, right, result = (nodes.columns.scale[nodes.at(each)] for each in (INPUT, slot, OUTPUT))
    with np.errstate(all="ignore"):
        return np.asarray((result != 0) & (left * right / result >= 1))
