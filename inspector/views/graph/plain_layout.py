"""A simple layered layout, for machines on which the layout library has no wheel. More of its edges cross."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean

_SWEEPS = 4


def place_in_rows(
    edges: Sequence[tuple[int, int]], spacing: float
) -> tuple[list[tuple[int, tuple[float, float]]], list[tuple[int, int]]]:
    """The positions and links of one connected graph, as the library gives them: rows go down from y = 0.

    Boxes have negative names, and each edge goes from a higher name to a lower one. Bends are named from 0.
    """
    row_of = _box_rows(edges)
    links: list[tuple[int, int]] = []
    bend_count = 0
    for source, target in edges:
        path = [source]
        for row in range(row_of[source] + 1, row_of[target]):
            row_of[bend_count] = row
            path.append(bend_count)
            bend_count += 1
        links += pairwise([*path, target])
    xs = _columns(row_of, links)
    return [(name, (xs[name] * spacing, -row * spacing)) for name, row in row_of.items()], links


def _box_rows(edges: Sequence[tuple[int, int]]) -> dict[int, int]:
    """As high as each can be, or as low, whichever bends fewer edges."""
    in_order = sorted(edges, reverse=True)
    earliest = {name: 0 for edge in edges for name in edge}
    latest = dict(earliest)
    for source, target in in_order:
        earliest[target] = max(earliest[target], earliest[source] + 1)
    for source, target in reversed(in_order):
        latest[source] = min(latest[source], latest[target] - 1)
    return min(earliest, latest, key=lambda row: sum(row[target] - row[source] for source, target in edges))


def _columns(row_of: dict[int, int], links: Sequence[tuple[int, int]]) -> dict[int, float]:
    """Each row in turn moves to beside its neighbours, going up and then down."""
    rows: dict[int, list[int]] = defaultdict(list)
    for name, row in row_of.items():
        rows[row].append(name)
    above: dict[int, list[int]] = defaultdict(list)
    below: dict[int, list[int]] = defaultdict(list)
    for source, target in links:
        above[target].append(source)
        below[source].append(target)
    xs = {name: float(place) for names in rows.values() for place, name in enumerate(names)}
    for _ in range(_SWEEPS):
        for neighbours, is_upward in ((below, True), (above, False)):
            for row in sorted(rows, reverse=is_upward):
                wanted = {
                    name: fmean(xs[other] for other in neighbours[name] or [name]) for name in rows[row]
                }
                xs |= _kept_apart(wanted)
    return xs


def _kept_apart(wanted: dict[int, float]) -> dict[int, float]:
    """At least one column from each other, around the same middle."""
    placed: dict[int, float] = {}
    last = float("-inf")
    for name in sorted(wanted, key=wanted.__getitem__):
        placed[name] = last = max(wanted[name], last + 1)
    shift = fmean(placed.values()) - fmean(wanted.values())
    return {name: x - shift for name, x in placed.items()}
