"""Placing a node among the atlas's variants, to say what one runtime would do with it.

A node is compared only with the variants that have its main types, and only on the traits that made a
difference among those. Where its nearest variants disagree, there is no verdict.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from inspector.versioning.atlas.table import Outcome, Variant, shipped_table
from inspector.versioning.atlas.traits import operands

Types: TypeAlias = tuple[str, ...]
"""The values of an op's `main_types`."""
Causes: TypeAlias = tuple[tuple[str, str], ...]
"""Traits, each with its value."""
ABOVE_1 = "above 1"
"""As a cause, any size but 1."""
Effect = Literal["right", "edges", "faulty", "refused"]
_EFFECTS: dict[str, Effect] = {
    "right": "right", "wrong": "faulty", "fails": "faulty", "crashes": "faulty", "refused": "refused",
}  # fmt: skip

_NEVER_REACHED_THE_KERNEL = ("Didn't find op for", "Unsupported data type", "builtin_code out of range")
"""A runtime's words for a version or a type that it lacks. The support table answers for those."""
_SIZES = ("1", "odd", "even", "4n", "16n")
_OTHER_SCHEME = 40
"""A distance. Most other traits cost 10."""


class Cell(NamedTuple):
    variant: Variant
    outcome: Outcome
    is_own: bool
    """False if another runtime's cell stands in."""

    @property
    def effect(self) -> Effect:
        return "edges" if self.outcome.only_at_edges else _EFFECTS[self.outcome.status]


class Verdict(NamedTuple):
    cell: Cell
    """The nearest. If several are, it is the mildest."""
    is_measured: bool
    """Whether the cell is the runtime's own, and has the node's value of each deciding trait."""
    causes: Causes = ()
    """For a fault: the traits, beside the main types, that set the node apart from every right variant."""
    alike: tuple[Cell, ...] = ()
    """For a fault: all the nearest cells that have its effect."""

    @property
    def effect(self) -> Effect:
        return self.cell.effect


@cache
def main_types(op: str) -> tuple[str, ...]:
    """The traits that choose a kernel on any runtime."""
    return tuple(name for name in operands(op) if name in ("input", "weights", "second", "output"))


@cache
def scheme_traits(op: str) -> tuple[str, ...]:
    """The other traits that say how numbers are stored. No variant speaks for a node of another scheme."""
    names = next(iter(shipped_table().rows(op))).traits
    stored = (name for name in names if name in operands(op) or name.endswith((".scales", ".stored")))
    return tuple(name for name in stored if name not in main_types(op))


class Kin:
    """The judged variants of an op that have the same main types, on one runtime."""

    def __init__(self, op: str, cells: Sequence[Cell]) -> None:
        self._op, self._cells = op, cells
        self.has_faults = any(cell.effect != "right" for cell in cells)
        self.deciding = _deciding_traits(cells)
        self._verdicts: dict[tuple[str, ...], Verdict | None] = {}

    def has_scheme(self, traits: Mapping[str, str]) -> bool:
        return bool(self._cells) and all(
            any(cell.variant.traits[name] == traits[name] for cell in self._cells)
            for name in scheme_traits(self._op)
        )

    def verdict(self, traits: Mapping[str, str]) -> Verdict | None:
        """It reads only the deciding traits. None if the nearest variants disagree, or there are none."""
        values = tuple(traits[name] for name in self.deciding)
        if values not in self._verdicts:
            self._verdicts[values] = self._judge(dict(zip(self.deciding, values, strict=True)))
        return self._verdicts[values]

    def _judge(self, traits: Mapping[str, str]) -> Verdict | None:
        if not self._cells:
            return None
        least, nearest = self._nearest(traits)
        if len({cell.effect == "right" for cell in nearest}) > 1:
            return None
        cell = min(nearest, key=_gravity)
        is_measured = least == 0 and cell.is_own
        if cell.effect == "right":
            return Verdict(cell, is_measured)
        causes = self._causes(cell.variant)
        # A fault that hangs on a value which the node does not have would be a guess.
        if not _has(traits, causes):
            return None
        alike = tuple(each for each in nearest if each.effect == cell.effect)
        return Verdict(cell, is_measured, causes, alike)

    def _nearest(self, traits: Mapping[str, str]) -> tuple[int, list[Cell]]:
        if alike := [cell for cell in self._cells if traits.items() <= cell.variant.traits.items()]:
            return 0, alike
        distances = [self._distance(traits, cell.variant) for cell in self._cells]
        least = min(distances)
        return least, [cell for cell, each in zip(self._cells, distances, strict=True) if each == least]

    def is_near_a_fault(self, traits: Mapping[str, str]) -> bool:
        """Whether the node has values that cause faults elsewhere, and no nearest variant has them too."""
        deciding = {name: traits[name] for name in self.deciding}
        distance, nearest = self._nearest(deciding)
        if not distance:
            return False
        suspects = {cause for causes in self.causes for cause in causes} & deciding.items()
        return not any(_has(cell.variant.traits, suspects) for cell in nearest)

    @cached_property
    def causes(self) -> set[Causes]:
        """Those of each fault. A node at fault has one of these whole."""
        faulty = (cell.variant for cell in self._cells if cell.effect != "right")
        distinct = {tuple(variant.traits[name] for name in self.deciding): variant for variant in faulty}
        return set(map(self._causes, distinct.values()))

    def _distance(self, traits: Mapping[str, str], variant: Variant) -> int:
        return sum(self._cost(name, value, variant.traits[name]) for name, value in traits.items())

    def _cost(self, name: str, ours: str, theirs: str) -> int:
        if ours == theirs:
            return 0
        if name in scheme_traits(self._op):
            return _OTHER_SCHEME
        if _is_size(name) and "1" not in (ours, theirs):  # they differ only in how they fill a vector
            return 2 + abs(_SIZES.index(ours) - _SIZES.index(theirs))
        if name.endswith("rank") and ours.isdigit() and theirs.isdigit():
            return 9 + abs(int(ours) - int(theirs))
        return 10

    def _causes(self, variant: Variant) -> Causes:
        """The variant's deciding traits, less those that it could do without."""
        causes = {name: variant.traits[name] for name in self.deciding}
        # The scheme is the likeliest cause, so it is given up last.
        for name in sorted(self.deciding, key=lambda name: name not in scheme_traits(self._op))[::-1]:
            rest = {other: value for other, value in causes.items() if other != name}
            right = [values[name] for values in self._right if _has(values, rest.items())]
            if not right:
                causes = rest
            elif _is_size(name) and set(right) == {"1"}:
                causes[name] = ABOVE_1
        return tuple(causes.items())

    @cached_property
    def _right(self) -> list[dict[str, str]]:
        """The distinct values that right variants have for the deciding traits."""
        variants = (cell.variant for cell in self._cells if cell.effect == "right")
        distinct = {tuple(variant.traits[name] for name in self.deciding) for variant in variants}
        return [dict(zip(self.deciding, values, strict=True)) for values in distinct]


def _has(traits: Mapping[str, str], causes: Iterable[tuple[str, str]]) -> bool:
    return all(traits[name] != "1" if value == ABOVE_1 else traits[name] == value for name, value in causes)


def _gravity(cell: Cell) -> tuple[int, bool]:
    return ("right", "edges", "faulty", "refused").index(cell.effect), cell.outcome.status != "wrong"


def _is_size(name: str) -> bool:
    return name in ("depth", "units", "indices.depth")


def _deciding_traits(cells: Sequence[Cell]) -> tuple[str, ...]:
    """Enough traits to tell apart any two variants that fare differently.

    The closest such pair comes first, and gives every trait in which it differs: any might be the cause.
    """
    if len({cell.effect for cell in cells}) < 2:
        return ()
    names = list(cells[0].variant.traits)
    numbers: dict[str, int] = {}
    rows = (cell.variant.traits.values() for cell in cells)
    codes = np.array([[numbers.setdefault(value, len(numbers)) for value in row] for row in rows])
    effects = np.array([_gravity(cell)[0] for cell in cells])
    first, second = np.nonzero(effects[:, None] < effects)
    differences, chosen = codes[first] != codes[second], np.zeros(len(names), bool)
    while len(differences):
        sizes = differences.sum(axis=1)
        chosen |= differences[sizes.argmin()]
        differences = differences[~differences[:, chosen].any(axis=1)]
    return tuple(name for name, is_chosen in zip(names, chosen, strict=True) if is_chosen)


@cache
def _by_types(op: str) -> dict[Types, list[tuple[Variant, Mapping[str, Outcome]]]]:
    groups: dict[Types, list[tuple[Variant, Mapping[str, Outcome]]]] = {}
    for variant, row in shipped_table().rows(op).items():
        groups.setdefault(tuple(variant.traits[name] for name in main_types(op)), []).append((variant, row))
    return groups


class Source(NamedTuple):
    """Where in the table a runtime's cells are."""

    own: str | None
    """Its column, if this very build was measured."""
    stand_ins: tuple[str, ...] = ()
    """The columns for what was not measured on it, the best first."""
    later: tuple[str, ...] = ()
    """The releases after its own, oldest first."""

    def cell(self, variant: Variant, row: Mapping[str, Outcome]) -> Cell | None:
        """None if no column says what the kernel does."""
        for column in (self.own, *self.stand_ins):
            if column and (outcome := row[column]).status != "unmeasured":
                if outcome.status == "unjudged":
                    return self._inherited(variant, row)
                if any(words in outcome.message for words in _NEVER_REACHED_THE_KERNEL):
                    return None
                return Cell(variant, outcome, column == self.own)
        return None

    def _inherited(self, variant: Variant, row: Mapping[str, Outcome]) -> Cell | None:
        """Old Python APIs cannot feed some types. If a later kernel lacks one, so do the older ones."""
        outcome = next((row[each] for each in self.later if row[each].status != "unjudged"), None)
        return Cell(variant, outcome, False) if outcome and outcome.status == "fails" else None


_shared: dict[object, Kin] = {}


@cache
def kin_of(op: str, types: Types, source: Source) -> Kin:
    cells = [cell for cell in _cells(op, types, source) if not _may_be_its_feeders(cell, source)]
    # Neighbouring releases mostly fare alike, and then share the work.
    key = op, tuple((cell.variant.digest, cell.outcome, cell.is_own) for cell in cells)
    if key not in _shared:
        _shared[key] = Kin(op, cells)
    return _shared[key]


def _cells(op: str, types: Types, source: Source) -> Iterator[Cell]:
    return filter(None, (source.cell(variant, row) for variant, row in _by_types(op).get(types, ())))


def _may_be_its_feeders(cell: Cell, source: Source) -> bool:
    """Whether the fault may be that of the op which unpacks a constant. That op has a verdict of its own."""
    if cell.effect == "right":
        return False
    for name, value in cell.variant.traits.items():
        if name.endswith(".stored") and value != "itself" and _has_faults("DEQUANTIZE", value, source):
            return True
        if value == "densified" and _has_faults("DENSIFY", "float32", source):
            return True
    return False


@cache
def _has_faults(unpacker: str, dtype: str, source: Source) -> bool:
    return any(cell.effect != "right" for cell in _cells(unpacker, (dtype, "float32"), source))
