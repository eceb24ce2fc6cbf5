"""A subgraph's ops as a tree of groups, none of which has more members than a picture can show.

Groups come from the source's layer names, and from composites. Where those are missing or too many,
`bundling` makes others. A group's members are worked out when they are first asked for.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from inspector.model.source_layers import LayerPath
from inspector.views.graph.adoption import drawn_paths
from inspector.views.graph.bundling import bundled
from inspector.views.graph.members import Group, Member
from inspector.views.graph.outline import Outline, composite_name

_DOMINANT = 0.45
"""A group with this share of all ops says nothing while it is closed."""


class GroupTree:
    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.whole = Group("", np.arange(len(outline)), depth=0)
        self._members: dict[Group, list[Member]] = {}

    @cached_property
    def _paths(self) -> list[LayerPath]:
        return drawn_paths(self.outline)

    def members(self, group: Group) -> list[Member]:
        """In the order of the data's flow."""
        if group not in self._members:
            parts = group.parts if group.parts is not None else self._by_name(group)
            self._members[group] = bundled(self.outline, group, parts, self._layer_of)
        return self._members[group]

    def _by_name(self, group: Group) -> list[Member]:
        by_step: dict[str, list[int]] = defaultdict(list)
        parts: list[Member] = []
        depth = group.depth
        paths = self._paths
        while _share_a_step(paths, group, depth):  # a scope that holds nothing but one other
            if group is self.whole and self._is_composite(0, depth):
                break  # or nothing would show that it is one
            depth += 1
        for op in group.ops.tolist():
            if len(paths[op]) > depth:
                by_step[paths[op][depth]].append(op)
            else:
                parts.append(op)
        for step, ops in by_step.items():
            parts.append(self._group(step, ops, depth) if len(ops) > 1 else ops[0])
        return parts

    def _group(self, step: str, ops: list[int], depth: int) -> Group:
        """Of the ops that have this step at this depth of their paths."""
        if self._is_composite(ops[0], depth):
            return Group(composite_name(self.outline.op(ops[0])) or "composite", ops, depth + 1, "composite")
        if not step.isdigit():
            return Group(step, ops, depth + 1)
        # PyTorch numbers the modules of a list, and a bare number says little.
        if depth and not self._is_composite(self.outline.callers[ops[0]], depth - 1):
            return Group(f"{self._paths[ops[0]][depth - 1]}.{step}", ops, depth + 1)
        return Group(f"layer {step}", ops, depth + 1)

    def _is_composite(self, op: int, depth: int) -> bool:
        """Whether the op is a composite, and the step at this depth is its own."""
        return op in self.outline.composites and len(self._paths[op]) == depth + 1

    def _layer_of(self, op: int) -> str:
        is_inside = self.outline.callers[op] >= 0 or op in self.outline.composites
        return self._paths[op][-1] if self._paths[op] and not is_inside else ""

    def holding(self, op: int) -> Iterator[Group]:
        """The groups around an op, from the outermost inwards."""
        group = self.whole
        while inner := next((each for each in self.groups_in(group) if op in each), None):
            yield inner
            group = inner

    def groups_in(self, group: Group) -> list[Group]:
        return [member for member in self.members(group) if isinstance(member, Group)]

    def every_group(self, group: Group | None = None) -> Iterator[Group]:
        for inner in self.groups_in(group or self.whole):
            yield inner
            yield from self.every_group(inner)

    def find(self, key: str) -> Group | None:
        """The group that has this `Group.key`, which starts with its first op."""
        first = key.partition("+")[0]
        around = self.holding(int(first)) if first.isdecimal() else ()
        return next((group for group in around if group.key == key), None)

    def opened_at_first(self) -> set[Group]:
        """A transformer then shows its layers, and not one box named after the model."""
        opened: set[Group] = set()
        group = self.whole
        while inner := self.groups_in(group):
            group = max(inner, key=lambda each: len(each.ops))
            if not group.is_named or len(group.ops) < _DOMINANT * len(self.whole.ops):
                break
            opened.add(group)
        return opened


def _share_a_step(paths: list[LayerPath], group: Group, depth: int) -> bool:
    if not len(group.ops) or len(first := paths[group.ops[0]]) <= depth:
        return False
    return all(paths[op][depth : depth + 1] == (first[depth],) for op in group.ops.tolist())
