"""Following ops through the passes, by the TensorFlow nodes that the converter records for each."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from inspector.conversion.tracing.ir import IrOp, SourceNode
from inspector.conversion.tracing.passes import is_unlegalized
from inspector.conversion.tracing.steps import Pass
from inspector.display import Displayable

Question = Literal["first_seen", "fate", "origin"]


@dataclass(frozen=True)
class Event:
    """One pass's effect on the ops that are followed. Both sides count ops by label."""

    step: Pass
    before: Counter[str]
    """Empty if the pass made the ops, and recorded nothing about what from."""
    after: Counter[str]
    """Empty if nothing in the program stands for the ops any more."""
    is_fusion: bool = False


@dataclass(frozen=True, repr=False)
class History(Displayable):
    view = "trace_history"

    question: Question
    subject: str
    step: Pass | None
    """The answer: the pass that made the op or, for `fate`, the first that took it. None if none took it."""
    events: tuple[Event, ...]
    nodes: tuple[str, ...]
    """The TensorFlow nodes behind the ops."""
    survivors: Counter[str]
    """What stands for the ops at the end."""
    passed_over: tuple[Pass, ...] = ()
    """If TensorFlow ops are among the survivors, the legalization passes that saw them and left them."""

    @property
    def fused_by(self) -> Pass | None:
        """The last pass that merged the op with others."""
        return next((event.step for event in reversed(self.events) if event.is_fusion), None)


class _Transition:
    """Which ops a pass took away, which it brought, and how the two relate."""

    def __init__(self, step: Pass) -> None:
        self.step = step
        before, after = set(step.before.ops()), set(step.after.ops())
        self.gone, self.new = before - after, after - before
        self._gone_by_node, self._new_by_node = _by_node(self.gone), _by_node(self.new)
        self._kept_by_node = _by_node(before & after)

    def sources(self, op: IrOp) -> set[IrOp]:
        """What a new op was made from or, failing that, made for."""
        return _related(op, self._gone_by_node, self.gone) or _related(op, self._kept_by_node, ())

    def successors(self, op: IrOp) -> set[IrOp]:
        return _related(op, self._new_by_node, self.new)

    def event(self, before: set[IrOp], after: set[IrOp]) -> Event:
        # Several ops that stood for different nodes are now one.
        fuses = any(len({source.nodes for source in self.sources(op) & self.gone}) > 1 for op in after)
        return Event(self.step, _labels(before), _labels(after), fuses)


def _by_node(ops: Iterable[IrOp]) -> dict[SourceNode, set[IrOp]]:
    index = defaultdict(set)
    for op in ops:
        for node in op.nodes:
            index[node].add(op)
    return index


def _related(op: IrOp, by_node: dict[SourceNode, set[IrOp]], everything: Iterable[IrOp]) -> set[IrOp]:
    if not op.nodes:
        return {other for other in everything if other[:2] == op[:2]}
    sharing = {other for node in op.nodes for other in by_node.get(node, ())}
    return {other for other in sharing if other[:2] == op[:2]} or sharing  # itself, with another type


def _labels(ops: Iterable[IrOp]) -> Counter[str]:
    return Counter(sorted(op.label for op in ops))


def node_names(ops: Iterable[IrOp]) -> tuple[str, ...]:
    return tuple(sorted({node.name for op in ops for node in op.nodes}))


def _transitions(steps: Iterable[Pass]) -> Iterable[_Transition]:
    return (_Transition(step) for step in steps if step.before is not step.after)


def backwards(steps: Sequence[Pass], ops: set[IrOp]) -> list[Event]:
    """How `ops`, as they are after the last of `steps`, came to be. Oldest first."""
    events = []
    for transition in _transitions(reversed(steps)):
        if made := ops & transition.new:
            sources = {source for op in made for source in transition.sources(op)}
            events.append(transition.event(sources, made))
            ops = ops - made | sources
    return [event for event in reversed(events) if event.before != event.after]


def forwards(
    steps: Sequence[Pass], ops: set[IrOp], also: Callable[[IrOp], bool] = lambda op: False
) -> tuple[list[Event], set[IrOp]]:
    """What `steps` did to `ops`, and to later ops that `also` picks, and what stands for them at the end."""
    events = []
    for transition in _transitions(steps):
        if taken := ops & transition.gone:
            successors = {successor for op in taken for successor in transition.successors(op)}
            companions = {source for op in successors for source in transition.sources(op)}
            events.append(transition.event(taken | companions, successors))
            ops = ops - taken | successors
        ops = ops | set(filter(also, transition.new))
    return [event for event in events if event.before != event.after], ops


def passed_over(steps: Sequence[Pass], survivors: set[IrOp]) -> tuple[Pass, ...]:
    left = {op for op in survivors if is_unlegalized(op.name)}
    legalizing = (s for s in steps if s.name.startswith(("Legalize", "PrepareTF")) and not s.failed)
    return tuple(step for step in legalizing if not left.isdisjoint(step.before.ops())) if left else ()
