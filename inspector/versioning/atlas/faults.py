"""Wrong cells, gathered into faults. Each is described by the traits that make the difference."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

from inspector.errors import UnknownRuntimeError
from inspector.versioning.atlas.runtimes import engine_of, in_order
from inspector.versioning.atlas.table import Rows, Status, Variant
from inspector.versioning.support import support_for

Pattern: TypeAlias = Mapping[str, tuple[str, ...]]
"""The values that some traits may have. An empty pattern fits every variant."""


@dataclass(frozen=True)
class Fault:
    """Variants of one op that go wrong on the same runtimes, wherever those run them."""

    op: str
    when: tuple[Pattern, ...]
    """Each of its variants fits one of these, and no variant that is right on one of its runtimes does."""
    variants: tuple[Variant, ...]
    """The first is wrong on all of its runtimes."""
    runtimes: tuple[str, ...]
    error: float
    """The worst of its cells."""
    only_at_edges: bool
    needs_low_stamp: bool
    """Whether each of the runtimes would refuse these nodes if they declared the version that they need."""


def faults(rows: Rows, runtimes: Sequence[str], status: Status = "wrong") -> list[Fault]:
    """Of one op, the widest first. Each cell with that status is in exactly one."""
    found: list[Fault] = []
    # TFLite, Micro and the GPU have kernels of their own.
    for engine in dict.fromkeys(map(engine_of, runtimes)):
        found += _engine_faults(rows, [each for each in runtimes if engine_of(each) == engine], status)
    return found


def _engine_faults(rows: Rows, runtimes: Sequence[str], status: Status) -> Iterator[Fault]:
    def having(wanted: Status) -> dict[Variant, frozenset[str]]:
        return {each: frozenset(r for r in runtimes if row[r].status == wanted) for each, row in rows.items()}

    right, left = having("right"), having(status)
    left = {variant: bad for variant, bad in left.items() if bad}
    while left:
        place = _widest(Counter((bad, right[variant]) for variant, bad in left.items()))
        group = [variant for variant, bad in left.items() if bad <= place and not right[variant] & place]
        group.sort(key=lambda variant: (left[variant] != place, variant.name.count("=")))
        cells = [(variant, runtime) for variant in group for runtime in left.pop(variant)]
        yield Fault(
            op=group[0].op,
            when=tuple(patterns(group, [variant for variant in rows if right[variant] & place])),
            variants=tuple(group),
            runtimes=tuple(in_order(place)),
            error=max(rows[variant][runtime].error for variant, runtime in cells),
            only_at_edges=all(rows[variant][runtime].only_at_edges for variant, runtime in cells),
            needs_low_stamp=all(needs_low_stamp(*cell) for cell in cells),
        )


def _widest(kinds: Counter[tuple[frozenset[str], frozenset[str]]]) -> frozenset[str]:
    """The runtimes that account for the most cells. A kind is where a variant is bad, and where right."""

    def cells(place: frozenset[str]) -> int:
        return sum(
            count * len(bad) for (bad, right), count in kinds.items() if bad <= place and not right & place
        )

    return max((bad for bad, _ in kinds), key=cells)


def fits(variant: Variant, pattern: Pattern) -> bool:
    return all(variant.traits[name] in values for name, values in pattern.items())


def patterns(chosen: Sequence[Variant], others: Sequence[Variant]) -> Iterator[Pattern]:
    """A few short patterns that together fit all the chosen variants, and none of the others."""
    while chosen:
        pattern = _widened(_narrowed(chosen, others), chosen, others)
        yield {name: pattern[name] for name in chosen[0].traits if name in pattern}
        chosen = [variant for variant in chosen if not fits(variant, pattern)]


def _narrowed(chosen: Sequence[Variant], others: Sequence[Variant]) -> Pattern:
    """Adds traits of the first variant, the most telling first, until none of the others fits."""
    seed, pattern = chosen[0].traits, {}
    while others:
        before = math.log(len(chosen) / (len(chosen) + len(others)))
        gains = {}
        for name, value in seed.items():
            kept, wrongly = (sum(each.traits[name] == value for each in side) for side in (chosen, others))
            if wrongly < len(others):
                gains[name] = kept * (math.log(kept / (kept + wrongly)) - before)
        best = max(gains, key=gains.__getitem__)
        pattern[best] = (seed[best],)
        chosen, others = ([each for each in side if fits(each, pattern)] for side in (chosen, others))
    return pattern


def _widened(pattern: Pattern, chosen: Sequence[Variant], others: Sequence[Variant]) -> Pattern:
    """Drops the traits that it can do without, and lets the rest take further values of the chosen."""
    for name in list(pattern):
        rest = {other: values for other, values in pattern.items() if other != name}
        barred = {each.traits[name] for each in others if fits(each, rest)}
        seen = dict.fromkeys(each.traits[name] for each in chosen if fits(each, rest))
        pattern = rest | {name: tuple(value for value in seen if value not in barred)} if barred else rest
    return pattern


def needs_low_stamp(variant: Variant, runtime: str) -> bool:
    """Whether the runtime takes the variant only because its stamp is understated."""
    return variant.version < variant.needs and _refuses(runtime, variant.op, variant.needs)


@cache
def _refuses(runtime: str, op: str, version: int) -> bool:
    if engine_of(runtime) != "TFLite":
        return False  # Micro reads no stamps, and the GPU leaves what it does not take to the CPU
    try:
        return not support_for(runtime).accepts(op, version)
    except UnknownRuntimeError:
        return False
