"""Nodes that an old kernel gets wrong or fails on, although no version marks them. Each row was measured."""

from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from inspector.model.model import Model
from inspector.versioning.nodes import Column, ModelColumns, Nodes, Slot, rows_where
from inspector.versioning.rule import of_type, off
from inspector.versioning.support import Support, shipped
from inspector.versioning.traits import INPUT, WEIGHTS, Condition, Fact, holding, is_dilated
from inspector.versioning.weighted_rules import HYBRID, NO_HYBRID, PER_CHANNEL, PER_TENSOR_DENSE

WRONG = "computes that wrongly, with no error"
FAILS = "fails on that"


class Quirk(NamedTuple):
    op: str
    mended_in: str
    """The first release that is right. Every earlier one that loads the node is not."""
    trait: str
    """Completes "It ..."."""
    effect: str
    """What an earlier release does."""
    avoid: str
    conditions: tuple[Condition, ...]

    def reason(self, target: str) -> str:
        return f"It {self.trait}, and {target} {self.effect}."

    def afflicts(self, support: Support) -> bool:
        """A runtime's age is told by the last op in its schema, since its version may be of any scheme."""
        if support.listed or support.highest_code is None:
            return False
        return support.highest_code < (shipped()[self.mended_in].highest_code or 0)

    def spares(self, support: Support) -> bool:
        return not self.afflicts(support)


_DILATED = Condition(Fact("a dilation above 1", is_dilated))

QUIRKS = (
    Quirk("FULLY_CONNECTED", "tf-2.10", "is quantized with a scale for each channel", WRONG, PER_TENSOR_DENSE,
          (of_type(INPUT, "int8 int16"), PER_CHANNEL)),
    Quirk("CONV_2D", "tf-2.6", "is dilated, with float input and per-channel int8 weights", WRONG, NO_HYBRID,
          (*HYBRID, PER_CHANNEL, _DILATED)),
    Quirk("CONV_2D", "tf-2.5", "is dilated, with float input and int8 weights", WRONG, NO_HYBRID,
          (*HYBRID, off(PER_CHANNEL.trait), _DILATED)),
    Quirk("TRANSPOSE_CONV", "tf-2.17", "has float input and int8 weights", FAILS, NO_HYBRID,
          (of_type(Slot("inputs", 2, "the input"), "float32"), of_type(WEIGHTS, "int8"))),
)  # fmt: skip

_found: WeakKeyDictionary[Model, dict[Quirk, Column]] = WeakKeyDictionary()


def quirky_rows(model: Model, support: Support | None = None) -> Iterator[tuple[Quirk, Column]]:
    """The quirks that the model meets on a runtime, or on any, each with its rows of `model.op_table`."""
    if model not in _found:
        _found[model] = {}
    for quirk in QUIRKS:
        if support is None or quirk.afflicts(support):
            if quirk not in _found[model]:
                _found[model][quirk] = _rows(model, quirk)
            if len(rows := _found[model][quirk]):
                yield quirk, rows


def _rows(model: Model, quirk: Quirk) -> Column:
    rows = rows_where(model, lambda opcode: opcode.name == quirk.op and opcode.kind == "builtin")
    return rows[holding(quirk.conditions, Nodes(ModelColumns(model), rows), {})] if len(rows) else rows
