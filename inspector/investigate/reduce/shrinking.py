"""Finding a small part of a list that still has a property."""

from collections.abc import Callable, Sequence


def shrink(
    items: Sequence[int], holds: Callable[[list[int]], bool], may_go_on: Callable[[], bool]
) -> tuple[list[int], bool]:
    """Drop runs of items, of ever half the length, while `holds`. Also says whether no single one can go.

    The list halves with the runs, so for k culprits all trials together hold about k times the items.
    Later items are dropped first: of several culprits that each suffice, the earliest is kept.
    """
    kept, length = list(items), len(items)
    while len(kept) > 1:
        length = -(-min(length, len(kept)) // 2)
        size_before = len(kept)
        for start in reversed(range(0, len(kept), length)):
            if rest := kept[:start] + kept[start + length :]:
                if not may_go_on():
                    return kept, False
                if holds(rest):
                    kept = rest
        if length == 1 and len(kept) == size_before:
            break
    return kept, True
