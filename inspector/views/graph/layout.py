"""Placing nodes in rows. The unit is one node's width across, and one row down."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from fast_sugiyama import from_edges

Point: TypeAlias = tuple[float, float]

MAX_BENDS = 12_000
"""An edge bends once in each row that it crosses, and the layout's time grows faster than their number."""
_SPACING = 100
_WRAP = 8


@dataclass(frozen=True)
class Layout:
    centres: list[Point]
    routes: list[tuple[int, int, list[Point]]]
    """Each edge's source, its target, and the points between them."""
    columns: float
    rows: float


def is_affordable(count: int, edges: Sequence[tuple[int, int]]) -> bool:
    """Whether the bends stay within `MAX_BENDS`, going by the latest row that each node can take."""
    forward = sorted((min(edge), max(edge)) for edge in edges)
    earliest, latest = [0] * count, [0] * count
    for source, target in forward:
        earliest[target] = max(earliest[target], earliest[source] + 1)
    for source, target in reversed(forward):
        latest[source] = min(latest[source], latest[target] - 1)
    return any(sum(row[b] - row[a] for a, b in forward) <= MAX_BENDS for row in (earliest, latest))


def lay_out(count: int, edges: Sequence[tuple[int, int]]) -> Layout:
    """Nodes are numbered in execution order. An edge that runs against it, in a broken model, points up."""
    forward = sorted({(min(edge), max(edge)) for edge in edges})
    # The library numbers the nodes that have edges from 0, and its bends after them. Negative names
    # keep ours apart from the bends when some node has no edge.
    named = [(~source, ~target) for source, target in forward]
    parts: list[Any] = list(from_edges(named, vertex_spacing=_SPACING, dummy_size=1, check_layout=False))
    connected = {node for edge in forward for node in edge}
    parts += [([(~node, (0, 0))], 0, 0, []) for node in range(count) if node not in connected]
    parts.sort(key=lambda part: min(~name for name, _ in part[0] if name < 0))

    centres: list[Point] = [(0, 0)] * count
    bends: dict[tuple[int, int], list[Point]] = {}
    left = top = columns = rows = 0.0
    for positions, _, _, links in parts:
        xs, ys = ([point[axis] / _SPACING for _, point in positions] for axis in (0, 1))
        least, highest, width = min(xs), max(ys), max(xs) - min(xs) + 1
        if left and left + width > max(_WRAP, columns):
            left, top = 0, rows
        points = {
            name: (left + x - least + 0.5, top + highest - y + 0.5)
            for (name, _), x, y in zip(positions, xs, ys, strict=True)
        }
        for name in filter(lambda name: name < 0, points):
            centres[~name] = points[name]
        bends |= _follow_bends(links or [], points)
        left += width
        columns, rows = max(columns, left), max(rows, top + highest - min(ys) + 1)
    routes = [(a, b, bends[a, b] if a < b else bends[b, a][::-1]) for a, b in edges]
    return Layout(centres, routes, columns, rows)


def _follow_bends(
    links: list[tuple[int, int]], points: dict[int, Point]
) -> dict[tuple[int, int], list[Point]]:
    after_bend = {source: target for source, target in links if source >= 0}
    routes = {}
    for source, target in links:
        if source < 0:
            route = []
            while target >= 0:
                route.append(points[target])
                target = after_bend[target]
            routes[~source, ~target] = route
    return routes
