"""What every kind of task does with its cases: count, and then say what was counted."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

from inspector.notes import Note, NoteKind

Arrays: TypeAlias = Sequence[NDArray[Any]]
"""One case's real values, in the order of the task's outputs."""


class Disagreement(NamedTuple):
    """Of one case. A worse one sorts higher."""

    changed: bool = False
    """Whether the answer itself is another."""
    amount: float = 0.0
    """From 0 to about 1."""


UNUSABLE = Disagreement(True, math.inf)


class Tally:
    """Counts one task's cases. It keeps no arrays."""

    def add(self, reference: Arrays, actual: Arrays) -> Disagreement:
        """The two have the same shapes, and NaN in the same places."""
        raise NotImplementedError

    def add_unusable(self, reference: Arrays) -> None:
        """Count a case in which the other side gave nothing that can be read, as wholly wrong."""
        raise NotImplementedError

    def measures(self) -> dict[str, float]:
        raise NotImplementedError

    def phrases(self) -> list[str]:
        raise NotImplementedError

    def blind_spot(self) -> Note | None:
        """What the reference's answers leave untested."""
        raise NotImplementedError


def cannot_tell(question: str, reason: str) -> Note:
    return NoteKind.OUTPUT_NOT_EXERCISED(question=question, reason=reason)


def rounded_down(value: float, digits: int) -> str:
    """So that a figure is never shown as better than it is, and 0.99999 is not 1."""
    shown = round(value, digits)
    if shown > value:
        shown -= 10**-digits
    return f"{shown:.{digits}f}".rstrip("0").rstrip(".")
