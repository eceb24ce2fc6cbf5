"""The variants of every op, one family of ops to a file."""

from collections.abc import Iterable

from inspector.investigate.atlas.families import (
    arithmetic,
    conversions,
    convolutions,
    curves,
    dense,
    graphs,
    indexing,
    layout,
    pictures,
    recurrent,
    reductions,
)
from inspector.investigate.atlas.recipe import Family, Recipe

_MODULES = (
    arithmetic,
    conversions,
    convolutions,
    curves,
    dense,
    graphs,
    indexing,
    layout,
    pictures,
    recurrent,
    reductions,
)
LISTERS: Family = {
    op: lister for module in _MODULES for ops, lister in module.FAMILY.items() for op in ops.split()
}


def recipes(op: str) -> Iterable[Recipe]:
    return LISTERS[op](op)
