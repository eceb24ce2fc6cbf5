"""The ops that one picture can show: those of a subgraph, and inside each composite its decomposition.

A picture knows an op by its position here. That is its index, unless a composite comes before it. The
composite op stays, as the way into its decomposition. The subgraph's own tensors keep their indices.
"""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from inspector.model.columns import Column, Ints, OpColumns, Side
from inspector.model.graph import Op, Subgraph, Tensor
from inspector.model.topology import Flow

Value = TypeVar("Value")

COMPOSITE = "STABLEHLO_COMPOSITE"
MAX_DEPTH = 8
MAX_ADDED = 1_000_000
"""Of ops and tensors. Composites may share a decomposition, so a small file can stand for a huge graph."""


def composite_name(op: Op) -> str:
    """Such as `rms_norm`, without the `odml.` before it."""
    return str(op.options.get("name", "")).rpartition(".")[2]


class Composite(NamedTuple):
    decomposition: Subgraph
    end: int
    """The position after its last op."""


class _Run(NamedTuple):
    """Ops of one subgraph that follow each other here too."""

    subgraph: int
    start: int
    stop: int
    first_tensor: int
    caller: int


class Outline:
    def __init__(self, subgraph: Subgraph, *, opens_composites: bool = True) -> None:
        self.subgraph, self.model = subgraph, subgraph.model
        self._calls = self.model.calls_by_subgraph if opens_composites else {}
        self.composites: dict[int, Composite] = {}
        """By position, those whose decomposition is here."""
        self._runs: list[_Run] = []
        self._count = self._tensor_count = 0
        self._tensor_rows: list[range] = []
        self._same_tensors: dict[int, int] = {}
        """A decomposition's outputs, as its composite's."""
        self._entries: list[tuple[int, int]] = []
        """The tensors that a composite writes, each with its position."""
        self._add(subgraph, self._number_tensors(subgraph), caller=-1, around=())

        subgraphs, starts, stops, first_tensors, callers = np.array(self._runs, np.int64).T
        lengths = stops - starts
        run_positions = lengths.cumsum() - lengths
        self.subgraphs = subgraphs.repeat(lengths)
        """For each position, the subgraph of its op."""
        self.indices = np.arange(len(self)) + (starts - run_positions).repeat(lengths)
        self.callers = callers.repeat(lengths)
        """For each position, that of the composite which it is inside, or -1."""
        self._first_tensors = first_tensors.repeat(lengths)

    def __len__(self) -> int:
        return self._count

    def op(self, position: int) -> Op:
        return Op(self.model.subgraphs[self.subgraphs.item(position)], self.indices.item(position))

    def tensor(self, number: int) -> Tensor:
        return self.model.tensors[self.tensor_rows.item(number)]

    def positions(self, ops: Iterable[Op]) -> Ints:
        """Of those that are here. An op of a shared decomposition has several."""
        places = np.array([(op.subgraph.index, op.index) for op in ops], np.int64).reshape(-1, 2)
        rows = self.model.layout.rows_of_ops(*places.T)
        return np.flatnonzero(np.isin(self._op_rows, rows))

    def position(self, op: Op, near: int = 0) -> int | None:
        """The nearest, if it has several."""
        if not self.composites:
            return op.index if op.subgraph is self.subgraph else None
        return min(self.positions([op]).tolist(), key=lambda each: abs(each - near), default=None)

    def by_position(self, values: Mapping[int, Mapping[int, Value]]) -> Mapping[int, Value]:
        """From values by subgraph and index."""
        if not self.composites:
            return values.get(self.subgraph.index, {})
        places = enumerate(zip(self.subgraphs.tolist(), self.indices.tolist(), strict=True))
        return {at: values[graph][index] for at, (graph, index) in places if index in values.get(graph, ())}

    def index_beside(self, position: int, other: int) -> int:
        """The op's index, or that of the composite around it which is in the same subgraph as `other`."""
        while self.callers[position] > self.callers[other]:
            position = self.callers.item(position)
        return int(self.indices.item(position))

    @cached_property
    def op_columns(self) -> OpColumns:
        return self.model.op_columns.take(self._op_rows) if self.composites else self.subgraph.op_columns

    @cached_property
    def op_names(self) -> Column:
        return self.op_columns.by_opcode(lambda opcode: opcode.name, "?")

    @cached_property
    def tensor_rows(self) -> Ints:
        """In the model's columns."""
        return np.concatenate([np.arange(rows.start, rows.stop) for rows in self._tensor_rows])

    @cached_property
    def flow(self) -> Flow:
        if not self.composites:
            return self.subgraph.topology
        same = np.arange(self._tensor_count)
        same[list(self._same_tensors)] = list(self._same_tensors.values())
        reads, (tensors, writers) = self._operands("inputs"), self._operands("outputs")
        is_plain = ~np.isin(writers, list(self.composites))
        entries = np.array(self._entries, np.int64).reshape(-1, 2)
        written = same[np.append(tensors[is_plain], entries[:, 0])]
        writes = written, np.append(writers[is_plain], entries[:, 1])
        operands = {"inputs": (same[reads[0]], reads[1]), "outputs": writes}
        return _GivenFlow(operands, self._tensor_count, self.subgraph.output_indices)

    @cached_property
    def _op_rows(self) -> Ints:
        return self.model.layout.rows_of_ops(self.subgraphs, self.indices)

    def _operands(self, side: Side) -> tuple[Ints, Ints]:
        stored = self.op_columns.operands(side)
        is_valid = self.model.layout.rows_of_tensors(self.subgraphs[stored.rows], stored.flat) >= 0
        return (stored.flat + self._first_tensors[stored.rows])[is_valid], stored.rows[is_valid]

    def _number_tensors(self, subgraph: Subgraph) -> int:
        """Gives the number of its first."""
        rows, first = self.model.layout.tensor_rows(subgraph.index), self._tensor_count
        self._tensor_rows.append(range(rows.start, rows.stop))
        self._tensor_count += rows.stop - rows.start
        return first

    def _add(self, subgraph: Subgraph, first_tensor: int, caller: int, around: tuple[int, ...]) -> None:
        def add_run(start: int, stop: int) -> None:
            self._runs.append(_Run(subgraph.index, start, stop, first_tensor, caller))
            self._count += stop - start

        done, around = 0, (*around, subgraph.index)
        for op, _, callee in self._calls.get(subgraph.index, ()):
            has_room = len(around) <= MAX_DEPTH and self._count + self._tensor_count < MAX_ADDED
            is_valid = 0 < callee < len(self.model.subgraphs) and callee not in around
            if op.name == COMPOSITE and is_valid and has_room:
                add_run(done, op.index + 1)
                self._add_inside(op, self.model.subgraphs[callee], first_tensor, around)
                done = op.index + 1
        rows = self.model.layout.op_rows(subgraph.index)
        add_run(done, rows.stop - rows.start)

    def _add_inside(self, op: Op, callee: Subgraph, outer_first: int, around: tuple[int, ...]) -> None:
        position, first = self._count - 1, self._number_tensors(callee)
        count, same = self._tensor_count - first, self._same_tensors
        self._entries += [(first + index, position) for index in callee.input_indices if 0 <= index < count]
        inner_outputs = iter(callee.output_indices)
        for output in op.outputs:
            inner = next(inner_outputs, -1)
            if output and 0 <= inner < count and first + inner not in same:
                same[first + inner] = same.get(outer_first + output.index, outer_first + output.index)
            elif output:
                self._entries.append((outer_first + output.index, position))
        self._add(callee, first, position, around)
        self.composites[position] = Composite(callee, self._count)


class _GivenFlow(Flow):
    def __init__(
        self, operands: Mapping[str, tuple[Ints, Ints]], tensor_count: int, outputs: tuple[int, ...]
    ) -> None:
        super().__init__(tensor_count, outputs)
        self._operands = operands

    def operands(self, side: Side) -> tuple[Ints, Ints]:
        return self._operands[side]
