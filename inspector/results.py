"""What every result has: a verdict, its basis, and the call that made it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from inspector.display import Displayable

Basis = Literal["measured", "predicted", "unknown"]
KeyFacts: TypeAlias = dict[str, str]


@dataclass(frozen=True)
class Call:
    """A call of a public function. Its models are loaded, and its cases are the arrays that were run."""

    function: str
    arguments: Mapping[str, Any]
    failing_cases: Sequence[int] = ()
    """The cases that show the problem. A report keeps these first if not all cases fit."""
    products: Sequence[Any] = ()
    """The models that the call makes."""


class Judged:
    """Anything with a verdict. It is true when it is `ok`, so test for a missing one with `is None`."""

    @property
    def ok(self) -> bool:
        """Whether nothing stands in the user's way."""
        raise NotImplementedError

    @property
    def basis(self) -> Basis:
        """How the verdict is known."""
        raise NotImplementedError

    def __bool__(self) -> bool:
        return self.ok


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result(Displayable, Judged):
    """What a public function returns. Declare each subclass a dataclass with `repr=False`."""

    call: Call | None = field(default=None, compare=False, metadata={"json": False})
    """Makes this result again. None if another machine could not, as when a recording took part."""

    def key_facts(self) -> KeyFacts:
        """What two results must share to be the same. Reports store these, so their wording is fixed."""
        return {"passes": str(self.ok)}

    def reported_parts(self) -> Sequence[object]:
        """The results and models that a report repeats for this result."""
        return [self]


def weakest_basis(verdicts: Iterable[Judged]) -> Basis:
    bases = {verdict.basis for verdict in verdicts}
    if not bases or "unknown" in bases:
        return "unknown"
    return "predicted" if "predicted" in bases else "measured"


def tally(words: Iterable[str]) -> str:
    """For a key fact: 'ADD x2, MUL'."""
    counts = sorted(Counter(words).items())
    return ", ".join(word if count == 1 else f"{word} x{count}" for word, count in counts) or "none"
