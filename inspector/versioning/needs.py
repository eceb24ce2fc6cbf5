"""What a model asks of any runtime. Worked out once, however many releases it is checked against."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inspector.model.columns import Ints, Mask
from inspector.model.lists import TensorList
from inspector.model.model import Model
from inspector.model.opcodes import Opcode

TENSOR_FAULTS = {
    "negative_size": "a negative size in its shape",
    "quantized_dimension": "a quantized dimension beyond its rank",
}


@dataclass(frozen=True)
class OpcodeUse:
    """All the opcode entries that a runtime would look up alike, and the rows of the ops that use them."""

    opcode: Opcode
    rows: Ints


class ModelNeeds:
    def __init__(self, model: Model) -> None:
        self.model = model

    @cached_property
    def uses(self) -> list[OpcodeUse]:
        first: dict[tuple[str, str, int, int], Opcode] = {}

        def first_alike(opcode: Opcode) -> int:
            return first.setdefault(
                (opcode.name, opcode.kind, opcode.version, opcode.narrow_code), opcode
            ).index

        count = len(self.model.opcode_table)
        entry_of_op = self.model.op_columns.by_opcode(first_alike, count)
        order = np.argsort(entry_of_op, kind="stable")
        bounds = entry_of_op[order].searchsorted(np.arange(count + 1))
        return [
            OpcodeUse(each, order[bounds[each.index] : bounds[each.index + 1]]) for each in first.values()
        ]

    @cached_property
    def faults(self) -> dict[str, Mask]:
        """The tensors that have each of `TENSOR_FAULTS`."""
        tensors = self.model.tensor_columns
        axes = tensors.quantized_dimension
        is_outside = (axes < 0) | ((tensors.rank > 0) & (axes >= tensors.rank))
        return {
            "negative_size": tensors.shape.rows_with(tensors.shape.flat < 0),
            "quantized_dimension": is_outside & (tensors.scales.lengths > 0),
        }

    def tensors_with(self, fault: str) -> TensorList:
        return self.model.tensors.take(np.flatnonzero(self.faults[fault]).tolist())

    @cached_property
    def has_outside_data(self) -> bool:
        return self.model.has_outside_buffers or self.model.has_outside_options
