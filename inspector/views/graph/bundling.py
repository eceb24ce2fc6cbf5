"""Making groups where the names give none, or too many to show."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import groupby, pairwise

import numpy as np
from natsort import natsorted

from inspector.model.columns import Ints
from inspector.views.graph.adoption import UNPACKERS
from inspector.views.graph.members import MAX_MEMBERS, Group, Member, in_flow_order, links_between, ops_of
from inspector.views.graph.outline import Outline
from inspector.views.graph.repeats import repeated_blocks

MAX_ABREAST = 6
"""Members side by side. More would not fit across a notebook."""
MAX_TITLE = 28
_MAX_RANGES, _RANGE_SIZE = 12, 16
_MIN_LOOSE_RUN = 5

_NUMBER = re.compile(r"\d+")
# Keras names a block's layers `block_3_expand` and `block_3_project`, with no scope around them.
_NUMBERED_PREFIX = re.compile(r"\D*\d+[a-z]?(?=_\D)")


def bundled(
    outline: Outline, group: Group, parts: Sequence[Member], layer_of: Callable[[int], str]
) -> list[Member]:
    """The group's members: its parts, in the order of the data's flow, bundled until they are few enough.

    `layer_of` gives the innermost name of an op's layer.
    """
    if len(parts) < 2:
        return list(parts)
    if group.kind == "stack":
        return _in_stacks(outline, parts)
    members = _stacked(outline, in_flow_order(outline, parts))
    if len(members) > MAX_MEMBERS:
        members = _by_prefix(group, members, layer_of)
    if len(members) > MAX_MEMBERS:
        members = _by_repetition(outline, members)
    if len(members) > MAX_MEMBERS:
        members = _loose_ops_gathered(outline, members)
    return _in_ranges(outline, members) if len(members) > MAX_MEMBERS else members


def _stems(outline: Outline, members: Sequence[Member]) -> list[str]:
    """What makes members alike: an op's name, or a group's with its numbers left out."""
    kinds = outline.op_names
    return [_NUMBER.sub("*", each.title) if isinstance(each, Group) else kinds.item(each) for each in members]


def _stacked(outline: Outline, members: list[Member]) -> list[Member]:
    """Alike members that are equally far from the inputs.

    None feeds another, so joining them makes no loop.
    """
    if len(members) <= MAX_ABREAST:
        return members
    levels = [0] * len(members)
    for source, target in zip(*(side.tolist() for side in links_between(outline, members)), strict=True):
        if source < target:
            levels[target] = max(levels[target], levels[source] + 1)
    if np.bincount(levels).max() <= MAX_ABREAST:
        return members
    alike: dict[tuple[int, str], list[Member]] = defaultdict(list)
    for member, level, stem in zip(members, levels, _stems(outline, members), strict=True):
        # Ops that unpack weights are at level 0 wherever they are used, and belong beside their readers.
        is_unpacking = stem in UNPACKERS
        alike[-len(alike) - 1 if is_unpacking else level, stem].append(member)
    if len(alike) == 1:
        return _in_stacks(outline, members)
    stacked: list[Member] = []
    for (_, stem), same in alike.items():
        stacked += [Group.of(stem, same, "stack")] if len(same) > MAX_ABREAST else same
    return in_flow_order(outline, stacked)


def _in_stacks(outline: Outline, members: Sequence[Member]) -> list[Member]:
    members = natsorted(members, key=lambda each: each.title if isinstance(each, Group) else str(each))
    if len(members) <= MAX_ABREAST:
        return members
    count = min(MAX_ABREAST, math.ceil(len(members) / MAX_ABREAST))
    bounds = np.linspace(0, len(members), count + 1).round().astype(int).tolist()
    return [_span(outline, members[start:end], is_stack=True) for start, end in pairwise(bounds)]


def _by_prefix(group: Group, members: list[Member], layer_of: Callable[[int], str]) -> list[Member]:
    known = len(group.title) if group.parts and group.is_named else 0

    def prefix(member: Member) -> str:
        name = member.title if isinstance(member, Group) else layer_of(member)
        found = _NUMBERED_PREFIX.match(name, known)
        return name[: found.end()] if found else ""

    joined: list[Member] = []
    for title, alike in groupby(members, prefix):
        run = list(alike)
        joined += [Group.of(title, run, "layer")] if title and 1 < len(run) < len(members) else run
    return joined


def _by_repetition(outline: Outline, members: list[Member]) -> list[Member]:
    codes = np.unique(_stems(outline, members), return_inverse=True)[1]
    joined: list[Member] = []
    done = 0
    for number, block in enumerate(repeated_blocks(codes, _crossings(outline, members)), 1):
        joined += [*members[done : block.start], Group.of(f"block {number}", members[block], "block")]
        done = block.stop
    return joined + members[done:]


def _loose_ops_gathered(outline: Outline, members: list[Member]) -> list[Member]:
    joined: list[Member] = []
    for is_group, same in groupby(members, key=lambda member: isinstance(member, Group)):
        run = list(same)
        joined += [_span(outline, run)] if not is_group and _MIN_LOOSE_RUN <= len(run) < len(members) else run
    return joined


def _in_ranges(outline: Outline, members: list[Member]) -> list[Member]:
    """About equally long, and cut where the fewest edges cross."""
    crossings = _crossings(outline, members)
    count = min(_MAX_RANGES, math.ceil(len(members) / _RANGE_SIZE))
    size = len(members) / count
    cuts = [0]
    for number in range(1, count):
        near = np.arange(round((number - 0.3) * size), round((number + 0.3) * size))
        cuts.append(int(near[np.lexsort((abs(near - number * size), crossings[near]))[0]]))
    return [_span(outline, members[start:end]) for start, end in pairwise([*cuts, len(members)])]


def _crossings(outline: Outline, members: list[Member]) -> Ints:
    """For each place, how many earlier members feed that one or a later one."""
    sources, targets = links_between(outline, members)
    last_reader = np.arange(len(members))
    np.maximum.at(last_reader, sources, targets)
    ended = np.bincount(last_reader, minlength=len(members)).cumsum()
    return np.concatenate([[0], np.arange(1, len(members) + 1) - ended])


def span_title(outline: Outline, members: Sequence[Member]) -> str:
    """By the names at its ends, or else by the indices of its ops."""
    for kinds in (("block",), ("layer", "block")):
        named = [member for member in members if isinstance(member, Group) and member.kind in kinds]
        if 2 * sum(len(ops_of(each)) for each in named) <= sum(len(ops_of(each)) for each in members):
            continue
        first, last = named[0].title, named[-1].title
        if len(named) == 1:
            return f"around {first}"
        numbered = re.fullmatch(r"(.*?)(\d+)", last)
        shares_a_stem = numbered and first.startswith(numbered[1])
        title = f"{first} … {numbered[2] if numbered and shares_a_stem else last}"
        return title if len(title) <= MAX_TITLE else f"from {first}"
    first_op = min(ops_of(member)[0] for member in members)
    last_op = max(ops_of(member)[-1] for member in members)
    return f"ops #{outline.op(int(first_op)).index} … {outline.index_beside(int(last_op), int(first_op))}"


def _span(outline: Outline, members: Sequence[Member], *, is_stack: bool = False) -> Member:
    if len(members) == 1:
        return members[0]
    return Group.of(span_title(outline, members), members, "stack" if is_stack else "range")
