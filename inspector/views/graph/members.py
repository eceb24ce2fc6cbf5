"""What a group of ops is, and how the members of one feed each other."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Literal, TypeAlias

import numpy as np

from inspector.model.columns import Ints
from inspector.views.graph.outline import Outline

MAX_MEMBERS = 36
GroupKind = Literal["layer", "composite", "stack", "block", "range"]
"""A layer of the source; a composite op with its decomposition; alike ones side by side; one turn of a
repeated pattern; or just neighbours."""


class Group:
    def __init__(
        self,
        title: str,
        ops: Sequence[int] | Ints,
        depth: int = 0,
        kind: GroupKind = "layer",
        parts: "list[Member] | None" = None,
    ) -> None:
        self.title, self.kind = title, kind
        self._ops = ops
        self.depth = depth
        """For a layer, how many steps of a layer's path its ops share."""
        self.parts = parts
        """For any other kind, what it was made of."""

    @classmethod
    def of(cls, title: str, parts: "Sequence[Member]", kind: GroupKind) -> "Group":
        ops = sorted(chain.from_iterable(map(ops_of, parts)))
        return cls(title, ops, kind=kind, parts=list(parts))

    @cached_property
    def ops(self) -> Ints:
        """In execution order."""
        return np.asarray(self._ops, np.int64)

    @property
    def is_named(self) -> bool:
        return self.kind in ("layer", "composite")

    @cached_property
    def key(self) -> str:
        """The same whenever the subgraph is grouped again. Groups never overlap in part, so it is unique."""
        return f"{self._ops[0]}+{len(self._ops)}"

    def __contains__(self, op: int) -> bool:
        place = self.ops.searchsorted(op)
        return bool(place < len(self.ops) and self.ops[place] == op)

    def __repr__(self) -> str:
        return f"<Group {self.title!r}: {len(self._ops)} ops>"


Member: TypeAlias = Group | int
"""A group, or the position of an op in the outline."""


def ops_of(member: Member) -> Sequence[int] | Ints:
    return member._ops if isinstance(member, Group) else (member,)


def links_between(outline: Outline, members: Sequence[Member]) -> tuple[Ints, Ints]:
    """Which member feeds which, as positions: each pair once."""
    position = np.full(len(outline), -1)
    held = [ops_of(member) for member in members]
    position[np.fromiter(chain.from_iterable(held), np.int64)] = np.repeat(
        np.arange(len(held)), list(map(len, held))
    )
    sources, targets = (position[side] for side in outline.flow.edges)
    is_link = (sources >= 0) & (targets >= 0) & (sources != targets)
    return np.divmod(np.unique(sources[is_link] * len(held) + targets[is_link]), len(held))


def in_flow_order(outline: Outline, members: Sequence[Member]) -> list[Member]:
    """Execution order, but each after those that feed it.

    Groups can feed each other: the earlier then leads.
    """

    def middle(member: Member) -> int:
        ops = ops_of(member)
        return int(ops[len(ops) // 2])

    members = sorted(members, key=middle)
    sources, targets = links_between(outline, members)
    if (sources < targets).all():
        return members
    waits_for = np.bincount(targets, minlength=len(members)).tolist()
    fed: dict[int, list[int]] = defaultdict(list)
    for source, target in zip(sources.tolist(), targets.tolist(), strict=True):
        fed[source].append(target)
    ready = [place for place, count in enumerate(waits_for) if not count]
    placed: dict[int, None] = {}
    earliest_left = (place for place in range(len(members)) if place not in placed)
    while len(placed) < len(members):
        place = heapq.heappop(ready) if ready else next(earliest_left)
        placed[place] = None
        for target in fed[place]:
            waits_for[target] -= 1
            if not waits_for[target] and target not in placed:
                heapq.heappush(ready, target)
    return [members[place] for place in placed]
