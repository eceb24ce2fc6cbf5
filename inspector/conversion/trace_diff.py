"""Comparing two traces: of two settings, or of two releases."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from rapidfuzz.distance import Indel

from inspector.conversion.trace import Trace
from inspector.conversion.tracing.ir import Snapshot
from inspector.conversion.tracing.passes import pass_key
from inspector.conversion.tracing.steps import Pass
from inspector.diffing.diff import Diff, diff
from inspector.errors import InputError
from inspector.results import Basis, Result


@dataclass(frozen=True)
class Divergence:
    """A point at which the two programs hold different ops."""

    a: Pass | None
    """None if the pass ran only in the other trace."""
    b: Pass | None
    only_a: Counter[str]
    """Ops by name and quantized type."""
    only_b: Counter[str]

    @property
    def name(self) -> str:
        return next(step.name for step in (self.a, self.b) if step)


@dataclass(frozen=True, repr=False)
class TraceDiff(Result):
    """Where two conversions differ."""

    view = "trace_diff"

    a: Trace = field(metadata={"json": False})
    b: Trace = field(metadata={"json": False})
    only_in_a: tuple[Pass, ...]
    only_in_b: tuple[Pass, ...]
    divergences: tuple[Divergence, ...]
    """Each pass after which the ops differ in a new way."""
    lasting: Divergence | None
    """The one after which they never agree again. None if they end the same."""
    models: Diff | None
    """None unless both conversions gave a model."""

    @property
    def first(self) -> Divergence | None:
        return self.divergences[0] if self.divergences else None

    @property
    def ok(self) -> bool:
        same_end = self.a.ok == self.b.ok if self.models is None else self.models.ok
        return same_end and not (self.only_in_a or self.only_in_b or self.divergences)

    @property
    def basis(self) -> Basis:
        return "measured"


def diff_traces(a: Trace, b: Trace) -> TraceDiff:
    """Line up the passes by name, and compare the ops after each."""
    if not (isinstance(a, Trace) and isinstance(b, Trace)):
        raise InputError("diff_traces takes two results of `trace`. For two models, use `diff`.")
    rows = list(_lined_up(a.passes, b.passes))
    states = [Snapshot({}), Snapshot({})]
    divergences: list[Divergence] = []
    lasting, previous = None, (Counter[str](), Counter[str]())
    for row in rows:
        states = [step.after if step else state for step, state in zip(row, states, strict=True)]
        ours, theirs = (Counter(op.label for op in state.ops()) for state in states)
        surplus = ours - theirs, theirs - ours
        if not any(surplus):
            lasting = None
        elif surplus != previous:
            divergences.append(Divergence(*row, *surplus))
            lasting = lasting or divergences[-1]
        previous = surplus
    only_a = tuple(one for one, other in rows if one and not other)
    only_b = tuple(other for one, other in rows if other and not one)
    models = diff(a.model, b.model) if a.model and b.model else None
    return TraceDiff(a, b, only_a, only_b, tuple(divergences), lasting, models)


def _lined_up(a: tuple[Pass, ...], b: tuple[Pass, ...]) -> Iterator[tuple[Pass | None, Pass | None]]:
    # With its stage, or one of the many Canonicalizers could pair with one from far away.
    keys = ([(step.stage, pass_key(step.name)) for step in steps] for steps in (a, b))
    for block in Indel.opcodes(*keys):
        ours, theirs = a[block.src_start : block.src_end], b[block.dest_start : block.dest_end]
        if block.tag == "equal":
            yield from zip(ours, theirs, strict=True)
        else:
            yield from ((step, None) for step in ours)
            yield from ((None, step) for step in theirs)
