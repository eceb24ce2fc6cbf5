"""Choosing the ops that a picture has room for, and folding the rest."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal

import numpy as np

from inspector.model.columns import Ints
from inspector.model.graph import Subgraph

MAX_TERMINALS = 12
"""Of inputs, and of outputs. More than this are drawn as one node."""


@dataclass(frozen=True)
class Box:
    kind: Literal["input", "op", "fold", "output"]
    indices: Sequence[int]
    """Of tensors for inputs and outputs, and otherwise of ops."""


@dataclass(frozen=True)
class Folded:
    nodes: list[Box]
    """In execution order."""
    edges: list[tuple[int, int]]
    """Positions in `nodes`."""


class Wiring:
    """Which op feeds which, in one subgraph. Costs a few numpy passes."""

    def __init__(self, subgraph: Subgraph) -> None:
        self.subgraph = subgraph
        self.op_count = len(subgraph.ops)
        self._tensors, self._readers = subgraph.topology.reads
        self._sources, self._targets = subgraph.topology.edges

        ends = np.concatenate((self._sources, self._targets))
        order = np.argsort(ends, kind="stable")
        self._neighbours = np.concatenate((self._targets, self._sources))[order]
        self._bounds = ends[order].searchsorted(np.arange(self.op_count + 1))

    def neighbourhood(self, focus: Sequence[int], budget: int) -> list[int]:
        """The `budget` ops that are nearest to `focus`, which itself takes at most a third of them."""
        if self.op_count <= budget:
            return list(range(self.op_count))
        chosen = dict.fromkeys(focus[: max(1, budget // 3)] or [0])
        queue = deque(chosen)
        in_order = self._outwards_from(queue[0])
        while len(chosen) < budget:
            if queue:
                op = queue.popleft()
                candidates = self._neighbours[self._bounds[op] : self._bounds[op + 1]][:budget].tolist()
            else:  # the connected part is used up
                candidates = [next(in_order)]
            for candidate in candidates:
                if candidate not in chosen and len(chosen) < budget:
                    chosen[candidate] = None
                    queue.append(candidate)
        return sorted(chosen)

    def _outwards_from(self, op: int) -> Iterator[int]:
        return chain(range(op + 1, self.op_count), range(op - 1, -1, -1))

    def fold(self, shown: Sequence[int]) -> Folded:
        """Each run of hidden ops, in execution order, becomes one node. So folding makes no cycle."""
        starts = sorted({0, *shown, *(op + 1 for op in shown)} - {self.op_count})
        runs = list(map(range, starts, [*starts[1:], self.op_count]))
        nodes = [Box("op" if len(run) == 1 else "fold", run) for run in runs]
        node_of = np.repeat(np.arange(len(runs)), [len(run) for run in runs] or 0)
        is_drawn = np.array([len(run) == 1 for run in runs], bool)[node_of]

        inputs = self._terminals("input", self.subgraph.input_indices, self._tensors[is_drawn[self._readers]])
        written = np.flatnonzero(np.isin(self.subgraph.topology.producers, np.flatnonzero(is_drawn)))
        outputs = self._terminals("output", self.subgraph.output_indices, written)
        node_of += len(inputs)
        origin = np.full(len(self.subgraph.tensors), -1)
        for position, node in enumerate(inputs):
            origin[list(node.indices)] = position
        has_writer = self.subgraph.topology.producers >= 0
        origin[has_writer] = node_of[self.subgraph.topology.producers[has_writer]]

        nodes = inputs + nodes + outputs
        pairs = np.unique((origin[self._tensors] + 1) * len(nodes) + node_of[self._readers])
        edges = {(pair // len(nodes) - 1, pair % len(nodes)) for pair in pairs.tolist()}
        for position, node in enumerate(outputs, len(nodes) - len(outputs)):
            edges.update((source, position) for source in origin[list(node.indices)].tolist())
        return Folded(nodes, _thinned(nodes, sorted((a, b) for a, b in edges if a not in (-1, b))))

    def _terminals(self, kind: Literal["input", "output"], all_: Sequence[int], near: Ints) -> list[Box]:
        tensors = [index for index in dict.fromkeys(all_) if self.subgraph.tensor_at(index)]
        if len(tensors) <= MAX_TERMINALS:
            return [Box(kind, [index]) for index in tensors]
        alone = [index for index, is_near in zip(tensors, np.isin(tensors, near), strict=True) if is_near]
        alone = alone[: MAX_TERMINALS - 1]
        return [*(Box(kind, [index]) for index in alone), Box(kind, [i for i in tensors if i not in alone])]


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
        return any(end.kind == "fold" for end in ends) and all(len(end.indices) > 1 for end in ends)

    kept = []
    for edge in sorted(edges, key=lambda edge: (is_vague(edge), abs(edge[1] - edge[0]))):
        first, second = map(root, edge)
        if first != second or not is_vague(edge):
            group[first] = second
            kept.append(edge)
    return sorted(kept)
