"""Which op writes and reads which tensor. Indices that name no tensor, as in a damaged file, are left out."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from inspector.model.columns import Ints, Mask, OpColumns, Ragged, Side, pick

Place: TypeAlias = tuple[int, int]
"""A subgraph's index, and the index of an op or a tensor in it."""


class Flow(ABC):
    """Which op feeds which. Each answer costs a few numpy passes."""

    def __init__(self, tensor_count: int, outputs: Sequence[int]) -> None:
        self._tensor_count = tensor_count
        self._outputs = outputs

    @abstractmethod
    def operands(self, side: Side) -> tuple[Ints, Ints]:
        """Every operand on that side of every op, in execution order: the tensors, and the ops."""

    @cached_property
    def reads(self) -> tuple[Ints, Ints]:
        return self.operands("inputs")

    @cached_property
    def producers(self) -> Ints:
        """For each tensor, the op that writes it, or -1."""
        tensors, ops = self.operands("outputs")
        producers = np.full(self._tensor_count, -1)
        producers[tensors] = ops
        return producers

    @cached_property
    def edges(self) -> tuple[Ints, Ints]:
        """The op that writes, and the op that reads, each input that an op computes.

        Ordered by the reader.
        """
        tensors, readers = self.reads
        writers = self.producers[tensors]
        return writers[writers >= 0], readers[writers >= 0]

    def tensors_of(self, side: Side, ops: Mask) -> Mask:
        """The tensors that are on that side of one of these ops."""
        tensors, owners = self.operands(side)
        found = np.zeros(self._tensor_count, bool)
        found[tensors[ops[owners]]] = True
        return found

    def handed_on(self, ops: Mask) -> Mask:
        """The tensors that these ops hand to any other op, or out of the subgraph."""
        is_output = np.isin(np.arange(self._tensor_count), self._outputs)
        return self.tensors_of("outputs", ops) & (self.tensors_of("inputs", ~ops) | is_output)


class Topology(Flow):
    """Of one subgraph."""

    def __init__(self, ops: OpColumns, tensor_count: int, outputs: Sequence[int]) -> None:
        super().__init__(tensor_count, outputs)
        self._ops = ops

    def operands(self, side: Side) -> tuple[Ints, Ints]:
        stored = self._ops.operands(side)
        is_valid = (stored.flat >= 0) & (stored.flat < self._tensor_count)
        return stored.flat[is_valid].astype(np.int64), stored.rows[is_valid]

    @cached_property
    def _reads_by_tensor(self) -> tuple[Ints, Ints]:
        tensors, ops = self.reads
        order = np.argsort(tensors, kind="stable")
        return tensors[order], ops[order]

    def consumers(self, tensor: int) -> list[int]:
        tensors, ops = self._reads_by_tensor
        first, last = tensors.searchsorted((tensor, tensor + 1))
        return list(dict.fromkeys(ops[first:last].tolist()))

    @cached_property
    def sole_consumers(self) -> Ints:
        """For each tensor, the one op that reads it; -1 if none or several do."""
        tensors, ops = self.reads
        some_reader = np.full(self._tensor_count, -1)
        some_reader[tensors] = ops
        some_reader[tensors[some_reader[tensors] != ops]] = -1
        return some_reader

    def tensors_by_op(self, side: Side) -> list[list[int]]:
        """For each op, the distinct tensors on that side.

        As lists, for a walk that takes one op at a time.
        """
        tensors, ops = self.operands(side)
        flat, bounds = tensors.tolist(), ops.searchsorted(np.arange(len(self._ops) + 1)).tolist()
        listed = (flat[start:end] for start, end in pairwise(bounds))
        return [each if len(each) < 2 else list(dict.fromkeys(each)) for each in listed]

    def consumers_by_tensor(self) -> dict[int, list[int]]:
        """Of each tensor that is read."""
        consumers: dict[int, list[int]] = {}
        for op, tensors in enumerate(self.tensors_by_op("inputs")):
            for tensor in tensors:
                consumers.setdefault(tensor, []).append(op)
        return consumers

    def damaged_ops(self) -> Ints:
        """Those that name a tensor which does not exist."""
        is_damaged = np.zeros(len(self._ops), bool)
        for side in (self._ops.inputs, self._ops.outputs):
            is_damaged |= side.rows_with((side.flat < -1) | (side.flat >= self._tensor_count))
        return np.flatnonzero(is_damaged)

    def ops_touching(self, side: Side, tensors: Mask) -> Mask:
        """The ops that have one of these tensors on that side."""
        operands = self._ops.operands(side)
        return operands.rows_with(pick(tensors, operands.flat, False))


class Layout:
    """Where the ops and tensors of each subgraph are among the rows of the whole model's columns."""

    def __init__(self, ops: OpColumns, op_lists: Ragged, tensor_lists: Ragged) -> None:
        self._ops = ops
        self._op_lists, self._tensor_lists = op_lists, tensor_lists
        self._operand_rows: dict[tuple[Side, int], Ints] = {}

    def op_rows(self, subgraph: int) -> slice:
        return slice(*self._op_lists.bounds[subgraph : subgraph + 2].tolist())

    def tensor_rows(self, subgraph: int) -> slice:
        return slice(*self._tensor_lists.bounds[subgraph : subgraph + 2].tolist())

    @property
    def subgraph_of_tensor(self) -> Ints:
        return self._tensor_lists.rows

    def op_place(self, row: int) -> Place:
        return _place(self._op_lists, row)

    def tensor_place(self, row: int) -> Place:
        return _place(self._tensor_lists, row)

    def op_places(self, rows: Ints) -> tuple[Place, ...]:
        subgraphs = self._op_lists.rows[rows]
        indices = rows - self._op_lists.bounds[subgraphs]
        return tuple(zip(subgraphs.tolist(), indices.tolist(), strict=True))

    def rows_of_ops(self, subgraphs: Ints, indices: Ints) -> Ints:
        """From places to rows."""
        return indices + self._op_lists.bounds[subgraphs]

    def rows_of_tensors(self, subgraphs: Ints, indices: Ints) -> Ints:
        """From places to rows. -1 where a subgraph has no such tensor."""
        is_valid = (indices >= 0) & (indices < self._tensor_lists.lengths[subgraphs])
        return np.where(is_valid, indices + self._tensor_lists.bounds[subgraphs], -1)

    def operand_rows(self, side: Side) -> Ints:
        """The tensor's row for each element of `operands(side).flat`."""
        operands = self._ops.operands(side)
        return self.rows_of_tensors(self._op_lists.rows[operands.rows], operands.flat)

    def operand_rows_at(self, side: Side, position: int) -> Ints:
        """For each op, the row of its tensor at one position."""
        if (side, position) not in self._operand_rows:
            indices = self._ops.operands(side).column(position, -1)
            self._operand_rows[side, position] = self.rows_of_tensors(self._op_lists.rows, indices)
        return self._operand_rows[side, position]

    def ops_touching(self, tensors: Mask) -> Mask:
        """The ops that read or write one of these tensors."""
        reads = self._ops.inputs.rows_with(pick(tensors, self.operand_rows("inputs"), False))
        writes = self._ops.outputs.rows_with(pick(tensors, self.operand_rows("outputs"), False))
        return reads | writes


def _place(lists: Ragged, row: int) -> Place:
    subgraph = int(lists.bounds.searchsorted(row, "right")) - 1
    return subgraph, int(row - lists.bounds.item(subgraph))
