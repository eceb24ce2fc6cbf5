"""The oldest release for a model, and what rules out the one before it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from inspector.model.graph import Op
from inspector.model.model import Model
from inspector.versioning.atlas.advice import reason as fault_reason
from inspector.versioning.conflicts import Conflict, ConflictKind, conflicts
from inspector.versioning.kernel_faults import with_closest_example
from inspector.versioning.needs import TENSOR_FAULTS, ModelNeeds, OpcodeUse
from inspector.versioning.required import highest_known, required_versions, requirement
from inspector.versioning.support import releases, shipped
from inspector.versioning.support_table import Support


@dataclass(frozen=True, repr=False)
class MinRuntime:
    """Prints as the release. It is the oldest for which `check` is ok, if there is one."""

    release: str | None
    """A name such as 'tf-2.7'. None if no measured release is enough."""
    reason: str
    """A sentence on what sets it."""
    op: Op | None = None
    """The first node that sets it. None if nothing does, or if a tensor type or an unused opcode does."""
    stored: str | None = None
    """What the converter wrote into the file."""
    also_needs: tuple[str, ...] = ()
    """Custom and Flex ops whose kernels the application has to bring, even to that release."""

    def __str__(self) -> str:
        return self.release or "none"

    @property
    def details(self) -> str:
        """The reason, and what else there is to know."""
        sentences = [self.reason]
        if self.also_needs:
            sentences.append(f"It also needs {', '.join(map(repr, self.also_needs))}.")
        if self.stored:
            sentences.append(f"The file says {self.stored!r}.")
        return " ".join(sentences)

    def __repr__(self) -> str:
        return f"{self}: {self.details}"


_FROM_THE_APPLICATION = (ConflictKind.CUSTOM_OP, ConflictKind.FLEX_OP)


def min_runtime(model: Model) -> MinRuntime:
    stored = model.stored_min_runtime
    if model.format != "tflite":
        return MinRuntime(None, "No TFLite release reads Circle files.", stored=stored)
    needs = ModelNeeds(model)
    found, refusals = _search(needs, ())
    if found is None and any(opcode.kind != "builtin" for opcode in model.opcodes):
        found, refusals = _search(needs, _FROM_THE_APPLICATION)
    op, reason = None, "The oldest measured release has every builtin op version and tensor type in it."
    if refusals:
        op, reason = _explain(model, *refusals[-1])
    if found is None:
        reason += " No measured release has all that the model needs."
    also_needs = dict.fromkeys(
        conflict.use.opcode.name
        for conflict in conflicts(needs, found or shipped()[releases()[-1]])
        if conflict.use and conflict.kind in _FROM_THE_APPLICATION
    )
    return MinRuntime(found.name if found else None, reason, op, stored, tuple(also_needs))


def _search(
    needs: ModelNeeds, ignored: tuple[ConflictKind, ...]
) -> tuple[Support | None, list[tuple[str, Iterator[Conflict]]]]:
    """The first release that has no conflict, and each earlier one with its conflicts."""
    refusals: list[tuple[str, Iterator[Conflict]]] = []
    for name in releases():
        support = shipped()[name]
        grave = (c for c in conflicts(needs, support) if c.severity != "warning" and c.kind not in ignored)
        first = next(grave, None)
        if first is None:
            return support, refusals
        refusals.append((name, chain([first], grave)))
    return None, refusals


def _explain(model: Model, release: str, found: Iterable[Conflict]) -> tuple[Op | None, str]:
    """Of several conflicts, one with an op says the most."""
    conflict = max(found, key=lambda each: bool(each.use and len(each.use.rows)))
    if conflict.use:
        return _explain_opcode(model, release, conflict, conflict.use)
    if conflict.problem:
        return None, conflict.problem.message
    reasons = {
        ConflictKind.FILE: f"The file is damaged in its {conflict.subject}.",
        ConflictKind.OUTSIDE_BUFFERS: "Its weights are stored after the flatbuffer.",
        ConflictKind.TENSOR_TYPE: f"It holds tensors of type {conflict.subject}.",
        ConflictKind.BAD_TENSOR: f"It holds a tensor with {TENSOR_FAULTS.get(conflict.subject)}.",
    }
    return None, reasons[conflict.kind]


def _explain_opcode(model: Model, release: str, conflict: Conflict, use: OpcodeUse) -> tuple[Op | None, str]:
    name, declared, rows = use.opcode.name, use.opcode.version, use.rows
    if not len(rows):
        return None, f"The opcode table lists {name} v{declared}. No op uses it, but the runtime looks it up."
    op = model.ops_at(rows[[required_versions(model)[rows].argmax()]])[0]
    where = f"Op {op.index}" + (f" of subgraph {op.subgraph.index}" if op.subgraph.index else "")
    if conflict.verdict:
        verdict = with_closest_example(model, conflict.verdict, rows)
        return op, f"{where} is {name}. {fault_reason(verdict, release)} No version marks this."
    if conflict.kind in _FROM_THE_APPLICATION:
        return op, f"{where} is {name}, which {release} cannot run."
    if conflict.kind is ConflictKind.MISREAD_OPCODE:
        return (
            op,
            f"{where}, {name}, is named only in the `builtin_code` field, which {release} does not read.",
        )
    needed = requirement(op)
    if conflict.kind is ConflictKind.UNDERSTATED_VERSION:
        return op, f"{where}, {name}, declares v{declared} but needs v{needed.version}: {needed.reason}."
    if 0 < needed.version < declared <= highest_known(name):
        return (
            op,
            f"{where}, {name}, declares v{declared}, although no node needs more than v{needed.version}.",
        )
    return op, f"{where} is {name} v{declared}" + (
        f": {needed.reason}." if needed.version == declared > 1 else "."
    )
