"""Choosing the boxes of a picture: ops, closed groups, and folds for what is far from the ops of interest."""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, count, groupby
from typing import Literal

import numpy as np

from inspector.model.columns import Ints
from inspector.model.graph import Subgraph
from inspector.views.graph.bundling import span_title
from inspector.views.graph.groups import GroupTree
from inspector.views.graph.layout import is_affordable
from inspector.views.graph.members import Group, Member, ops_of
from inspector.views.graph.outline import Outline

FLAT_UP_TO = 30
"""A subgraph of more ops than this is first shown in closed groups."""
MAX_TERMINALS = 6
"""Of inputs, and of outputs. More than this are drawn as one node."""


@dataclass(frozen=True)
class Box:
    kind: Literal["input", "op", "group", "fold", "output"]
    indices: Sequence[int]
    """Of tensors for inputs and outputs. Otherwise they are the positions of ops in the outline."""
    group: Group | None = None


@dataclass(frozen=True)
class Frame:
    """An open group, drawn around what it holds: other frames, and positions in `Folded.nodes`."""

    group: Group
    inside: list["Frame | int"]


@dataclass(frozen=True)
class Folded:
    nodes: list[Box]
    """In the order of the data's flow."""
    edges: list[tuple[int, int]]
    """Positions in `nodes`."""
    outermost: list[Frame | int] = field(default_factory=list)


class Wiring:
    """Which op feeds which, in one subgraph and its composites. Costs a few numpy passes."""

    def __init__(self, subgraph: Subgraph, *, opens_composites: bool = True) -> None:
        """Only a frame shows where a composite ends, so a picture that has none must not open them."""
        self.subgraph = subgraph
        self.outline = Outline(subgraph, opens_composites=opens_composites)
        self.op_count = len(self.outline)
        self.tree = GroupTree(self.outline)
        self._unopened: dict[Subgraph, Wiring] = {}
        self._tensors, self._readers = self.outline.flow.reads

    def unopened(self, subgraph: Subgraph) -> "Wiring":
        """Of this subgraph, or of one inside it, with each composite as one op.

        Grouping is slow, so it is kept.
        """
        if not self.outline.composites:
            return self
        if subgraph not in self._unopened:
            self._unopened[subgraph] = Wiring(subgraph, opens_composites=False)
        return self._unopened[subgraph]

    def needs_groups(self, most_ops: int = FLAT_UP_TO) -> bool:
        return self.op_count > most_ops or bool(self.outline.composites)

    def opened_at_first(self, most_ops: int = FLAT_UP_TO) -> set[Group]:
        return self.tree.opened_at_first() if self.op_count > most_ops else set(self.tree.every_group())

    @cached_property
    def _neighbours_by_op(self) -> tuple[Ints, Ints]:
        sources, targets = self.outline.flow.edges
        ends = np.concatenate((sources, targets))
        order = np.argsort(ends, kind="stable")
        return np.concatenate((targets, sources))[order], ends[order].searchsorted(
            np.arange(self.op_count + 1)
        )

    @cached_property
    def fits_flat(self) -> bool:
        """Whether all its ops can be laid out at once."""
        edges = zip(*(side.tolist() for side in self.outline.flow.edges), strict=True)
        return is_affordable(self.op_count, list(edges))

    def neighbours(self, op: int) -> Ints:
        """The ops that it feeds, and then those that feed it."""
        neighbours, bounds = self._neighbours_by_op
        return neighbours[bounds[op] : bounds[op + 1]]

    def neighbourhood(self, focus: Sequence[int], budget: int) -> list[int]:
        """The `budget` ops that are nearest to `focus`, which itself takes at most a third of them."""
        if self.op_count <= budget:
            return list(range(self.op_count))
        chosen = dict.fromkeys(focus[: max(1, budget // 3)] or [0])
        queue = deque(chosen)
        in_order = self._outwards_from(queue[0])
        while len(chosen) < budget:
            # An empty queue means that the connected part is used up.
            candidates = self.neighbours(queue.popleft())[:budget].tolist() if queue else [next(in_order)]
            for candidate in candidates:
                if candidate not in chosen and len(chosen) < budget:
                    chosen[candidate] = None
                    queue.append(candidate)
        return sorted(chosen)

    def _outwards_from(self, op: int) -> Iterator[int]:
        return chain(range(op + 1, self.op_count), range(op - 1, -1, -1))

    def overview(self, opened: Collection[Group]) -> Folded:
        """Every op, or the closed group that it is in, with a frame around each open group."""
        nodes: list[Box] = []

        def gather(group: Group) -> list[Frame | int]:
            inside: list[Frame | int] = []
            for member in self.tree.members(group):
                if isinstance(member, Group) and member in opened:
                    inside.append(Frame(member, gather(member)))
                else:
                    inside.append(len(nodes))
                    nodes.append(_box(member))
            return inside

        outermost = gather(self.tree.whole)
        wired = self._wired(nodes)
        inputs = sum(node.kind == "input" for node in wired.nodes)
        outputs = range(inputs + len(nodes), len(wired.nodes))
        return Folded(
            wired.nodes, wired.edges, [*range(inputs), *_renumbered(outermost, count(inputs)), *outputs]
        )

    def fold(self, shown: Sequence[int]) -> Folded:
        """These ops, with no frames. Each run of what lies between them becomes one box."""
        if len(shown) == self.op_count:
            return self._wired([_box(op) for op in shown])
        is_shown = np.zeros(self.op_count, bool)
        is_shown[list(shown)] = True

        def members(group: Group) -> Iterator[Member]:
            for member in self.tree.members(group):
                if isinstance(member, Group) and is_shown[member.ops].any():
                    yield from members(member)
                else:
                    yield member

        def is_drawn(member: Member) -> bool:
            return not isinstance(member, Group) and bool(is_shown[member])

        nodes: list[Box] = []
        for are_drawn, alike in groupby(members(self.tree.whole), is_drawn):
            run = list(alike)
            nodes += map(_box, run) if are_drawn else [_fold(self.outline, run)]
        wired = self._wired(nodes)
        return Folded(wired.nodes, _thinned(wired.nodes, wired.edges), wired.outermost)

    def _wired(self, nodes: list[Box]) -> Folded:
        """Add the inputs, the outputs and the edges to boxes that hold each op once."""
        node_of = np.zeros(self.op_count, np.int64)
        for position, node in enumerate(nodes):
            node_of[node.indices] = position
        is_drawn = np.array([node.kind == "op" for node in nodes], bool)[node_of]
        producers = self.outline.flow.producers

        inputs = self._terminals("input", self.subgraph.input_indices, self._tensors[is_drawn[self._readers]])
        written = np.flatnonzero(np.isin(producers, np.flatnonzero(is_drawn)))
        outputs = self._terminals("output", self.subgraph.output_indices, written)
        node_of += len(inputs)
        origin = np.full(len(producers), -1)
        for position, node in enumerate(inputs):
            origin[list(node.indices)] = position
        origin[producers >= 0] = node_of[producers[producers >= 0]]

        nodes = inputs + nodes + outputs
        pairs = np.unique((origin[self._tensors] + 1) * len(nodes) + node_of[self._readers])
        edges = {(pair // len(nodes) - 1, pair % len(nodes)) for pair in pairs.tolist()}
        for position, node in enumerate(outputs, len(nodes) - len(outputs)):
            edges.update((source, position) for source in origin[list(node.indices)].tolist())
        return Folded(nodes, sorted((a, b) for a, b in edges if a not in (-1, b)), list(range(len(nodes))))

    def _terminals(self, kind: Literal["input", "output"], all_: Sequence[int], near: Ints) -> list[Box]:
        tensors = [index for index in dict.fromkeys(all_) if self.subgraph.tensor_at(index)]
        if len(tensors) <= MAX_TERMINALS:
            return [Box(kind, [index]) for index in tensors]
        alone = [index for index, is_near in zip(tensors, np.isin(tensors, near), strict=True) if is_near]
        alone = alone[: 2 * MAX_TERMINALS]
        rest = [index for index in tensors if index not in alone]
        return [Box(kind, indices) for indices in [*([index] for index in alone), rest] if indices]


def _box(member: Member) -> Box:
    return Box("group", member.ops.tolist(), member) if isinstance(member, Group) else Box("op", [member])


def _fold(outline: Outline, members: list[Member]) -> Box:
    if len(members) == 1:
        return _box(members[0])
    ops = np.sort(np.concatenate([ops_of(member) for member in members]))
    return Box("fold", ops.tolist(), Group(span_title(outline, members), ops, kind="range"))


def _renumbered(inside: list[Frame | int], numbers: Iterator[int]) -> list[Frame | int]:
    return [
        Frame(each.group, _renumbered(each.inside, numbers)) if isinstance(each, Frame) else next(numbers)
        for each in inside
    ]


def _thinned(nodes: list[Box], edges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Edges between two folds would hide the rest. Keep only the shortest that hold the picture together."""
    group = list(range(len(nodes)))

    def root(node: int) -> int:
        while group[node] != node:
            group[node] = group[group[node]]
            node = group[node]
        return node

    def is_vague(edge: tuple[int, int]) -> bool:
        ends = [nodes[end] for end in edge]
        return any(end.group for end in ends) and all(len(end.indices) > 1 for end in ends)

    kept = []
    for edge in sorted(edges, key=lambda edge: (is_vague(edge), abs(edge[1] - edge[0]))):
        first, second = map(root, edge)
        if first != second or not is_vague(edge):
            group[first] = second
            kept.append(edge)
    return sorted(kept)
