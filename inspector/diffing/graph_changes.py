"""The changes between two aligned subgraphs. Digests pick out, in bulk, the few places worth reading."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from inspector.diffing.changes import Change, Kind, moved, place
from inspector.diffing.flow import Flow, Ports
from inspector.diffing.matching import FREE, Matching
from inspector.diffing.op_changes import op_change, op_changes
from inspector.diffing.state import order_changes
from inspector.diffing.tensor_changes import tensor_changes
from inspector.model.columns import pick

if TYPE_CHECKING:
    from inspector.model.columns import Ints
    from inspector.model.graph import Tensor

MAX_ORIGINS = 16


class GraphComparison:
    def __init__(self, matching: Matching) -> None:
        self.matching = matching
        self.a, self.b = matching.a, matching.b
        self._in_b, self._in_a = np.array(matching.in_b, np.int64), np.array(matching.in_a, np.int64)
        self._origins: dict[Flow, dict[int, frozenset[tuple[int, int]]]] = {}
        self._tensor_pairs: dict[tuple[int, int], int] = {}
        """Tensors that stand for each other and may differ, with the node of `a` that they belong to."""

    def changes(self) -> Iterator[Change]:
        yield from self._interface("input", self.a.inputs, self.b.inputs)
        yield from self._interface("output", self.a.outputs, self.b.outputs)
        yield from self._ops()
        yield from self._results("output", self.a.writes, self.b.writes)
        yield from self._results("intermediate", self.a.intermediates, self.b.intermediates)
        yield from self._operands()
        yield from order_changes(self.matching)
        for (one, other), node in self._tensor_pairs.items():
            ops = self.a.op(node), self.b.op(self.matching.in_b[node])
            yield from tensor_changes(self.a.subgraph.tensors[one], self.b.subgraph.tensors[other], *ops)

    def _where(self, text: str) -> str:
        subgraph = moved([self.a.subgraph.index, self.b.subgraph.index])
        return text if subgraph == "0" else f"subgraph {subgraph}, {text}"

    def _interface(self, role: Kind, xs: range, ys: range) -> Iterator[Change]:
        a, b, in_b, in_a = self.a, self.b, self.matching.in_b, self.matching.in_a
        for x in xs:
            if in_b[x] == FREE:
                where = self._where(f"{role} {x - xs.start}")
                yield Change(role, where, a.interface_names[x], None, tensor_before=a.interface_tensor(x))
        for y in ys:
            if in_a[y] == FREE:
                where = self._where(f"{role} {y - ys.start}")
                yield Change(role, where, None, b.interface_names[y], tensor_after=b.interface_tensor(y))
        before, after = [x for x in xs if in_b[x] != FREE], [in_a[y] for y in ys if in_a[y] != FREE]
        if before != after:
            # Both orders use the old names, so that they can be read against each other.
            names = {x: a.interface_names[x] or f"{role} {x - xs.start}" for x in before}
            kind: Kind = "input_order" if role == "input" else "output_order"
            orders = [tuple(names[x] for x in nodes) for nodes in (before, after)]
            yield Change(kind, self._where(f"{role}s"), orders[0], orders[1])

    def _ops(self) -> Iterator[Change]:
        a, b = self.a, self.b
        ops_a, ops_b, partners = a.subgraph.ops, b.subgraph.ops, self._in_b[: a.op_count]
        for x in np.flatnonzero(partners == FREE).tolist():
            yield op_change("removed", ops_a[x], None, ops_a[x].name, None)
        for y in np.flatnonzero(self._in_a[: b.op_count] == FREE).tolist():
            yield op_change("added", None, ops_b[y], None, ops_b[y].name)
        for x in np.flatnonzero((partners != FREE) & (a.op_digests != pick(b.op_digests, partners))).tolist():
            yield from op_changes(ops_a[x], ops_b[self.matching.in_b[x]])

    def _slots(self, ports_a: Ports, ports_b: Ports) -> tuple[Ints, Ints, Ints, Ints]:
        """Every slot that a paired node has on either side: the node in `a`, the slot, and both tensors."""
        paired = self._in_b != FREE
        lengths = np.where(paired, np.maximum(ports_a.lengths, pick(ports_b.lengths, self._in_b)), 0)
        nodes = np.repeat(np.arange(self.a.size), lengths)
        slots = np.arange(len(nodes)) - (np.cumsum(lengths) - lengths)[nodes]
        return nodes, slots, ports_a.at(nodes, slots), ports_b.at(self._in_b[nodes], slots)

    def _note_tensors(self, nodes: Ints, ones: Ints, others: Ints, chosen: NDArray[np.bool_]) -> None:
        differs = pick(self.a.tensor_digests, ones) != pick(self.b.tensor_digests, others)
        rows = chosen & differs & (ones >= 0) & (others >= 0)
        for node, one, other in np.column_stack((nodes, ones, others))[rows].tolist():
            self._tensor_pairs.setdefault((one, other), node)

    def _is_replaced(self, node: int) -> bool:
        one, other = self.a.op(node), self.b.op(self.matching.in_b[node])
        return one is not None and other is not None and one.name != other.name

    def _results(self, noun: str, ports_a: Ports, ports_b: Ports) -> Iterator[Change]:
        nodes, slots, ones, others = self._slots(ports_a, ports_b)
        self._note_tensors(nodes, ones, others, np.ones(len(nodes), bool))
        for node, slot, one, other in np.column_stack((nodes, slots, ones, others))[
            (ones < 0) != (others < 0)
        ].tolist():
            if not self._is_replaced(node):
                yield self._rewired(node, f"{noun} {slot}", one, other)

    def _operands(self) -> Iterator[Change]:
        a, b = self.a, self.b
        nodes, slots, ones, others = self._slots(a.reads, b.reads)
        sources_a, sources_b = pick(a.writer, ones, -1), pick(b.writer, others, -1)
        leaves = (sources_a < 0) & (sources_b < 0) & ((ones < 0) == (others < 0))
        same_edge = (sources_b >= 0) & (pick(self._in_b, sources_a, FREE) == sources_b)
        same_edge &= pick(a.writer_slot, ones) == pick(b.writer_slot, others)
        same_name = pick(a.names, nodes) == pick(b.names, self._in_b[nodes])
        # Another op's constants mean other things. An output's type counts however it came about.
        self._note_tensors(nodes, ones, others, (leaves & same_name) | (nodes >= a.outputs.start))
        rows = np.column_stack((nodes, slots, ones, others))[~(leaves | same_edge)].tolist()
        for node, slot, one, other in rows:
            from_a, from_b = self._origins_of(a, one), self._origins_of(b, other)
            if self._is_replaced(node) and (not from_a or not from_b or self._still_read(node, from_a)):
                continue
            if one >= 0 and other >= 0 and not from_a and not from_b:
                self._note_constants(node, one, other)
            elif from_a.isdisjoint(from_b):
                yield self._rewired(node, f"input {slot}", one, other)

    def _still_read(self, node: int, origins: frozenset[tuple[int, int]]) -> bool:
        operands = self.b.reads.of(self.matching.in_b[node])
        return any(not origins.isdisjoint(self._origins_of(self.b, tensor)) for tensor in operands)

    def _note_constants(self, node: int, one: int, other: int) -> None:
        """Compare a constant with the one that an added or removed op, such as DEQUANTIZE, starts from."""
        one, other = _first_leaf(self.a, one), _first_leaf(self.b, other)
        if one >= 0 and other >= 0 and self.a.tensor_digests[one] != self.b.tensor_digests[other]:
            self._tensor_pairs.setdefault((one, other), node)

    def _origins_of(self, flow: Flow, tensor: int) -> frozenset[tuple[int, int]]:
        """The paired results that a tensor is, or is made from by unpaired ops, as nodes and slots of `a`.

        This is what keeps an inserted op from also counting as a new input of its consumers.
        """
        if flow not in self._origins:
            self._origins[flow] = unpaired = {}
            partners = self.matching.in_b if flow is self.a else self.matching.in_a
            for node in flow.order if FREE in partners else ():
                if partners[node] == FREE and node < flow.op_count:
                    found = {
                        origin for read in flow.reads.of(node) for origin in self._origins_of(flow, read)
                    }
                    unpaired[node] = frozenset(sorted(found)[:MAX_ORIGINS])
        node = flow.writer.item(tensor) if tensor >= 0 else -1
        if node < 0:
            return frozenset()
        if (self.matching.in_b if flow is self.a else self.matching.in_a)[node] != FREE:
            return frozenset(
                {(node if flow is self.a else self.matching.in_a[node], flow.writer_slot.item(tensor))}
            )
        if node in flow.inputs:
            return frozenset({(node if flow is self.a else self.a.size + node, 0)})
        return self._origins[flow].get(node, frozenset())

    def _rewired(self, node: int, field: str, one: int, other: int) -> Change:
        a, b = self.a, self.b
        op_a, op_b = a.op(node), b.op(self.matching.in_b[node])
        role, first = ("input", a.inputs.start) if node in a.inputs else ("output", a.outputs.start)
        where = place(op_a, op_b, "op") if op_a else self._where(f"{role} {node - first}")
        before, after = a.subgraph.tensor_at(one), b.subgraph.tensor_at(other)
        sources = _source_text(a, before), _source_text(b, after)
        return Change("rewired", where, *sources, field if op_a else "", op_a, op_b, before, after)


def _first_leaf(flow: Flow, tensor: int) -> int:
    for _ in range(MAX_ORIGINS):
        if tensor < 0 or flow.writer[tensor] < 0:
            return tensor
        tensor = next(iter(flow.reads.of(flow.writer.item(tensor))), -1)
    return -1


def _source_text(flow: Flow, tensor: Tensor | None) -> str | None:
    if tensor is None:
        return None
    node, slot = flow.writer.item(tensor.index), flow.writer_slot.item(tensor.index)
    if op := flow.op(node):
        return f"op {op.index} {op.name}" + (f", output {slot}" if len(op.output_indices) > 1 else "")
    if node in flow.inputs:
        return f"input {node - flow.inputs.start} {flow.interface_names[node]}"
    return f"{'constant' if tensor.is_constant else 'tensor'} {tensor.index} {tensor.name}"
