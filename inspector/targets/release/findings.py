"""Each way in which a runtime can refuse a model as it loads, with the reason and the remedy."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from inspector.targets.release.advice import Advice
from inspector.targets.release.builtin_findings import kernel_fault, misread, refused, understated
from inspector.targets.release.custom_findings import custom_op, flex_op, xnnpack_only
from inspector.targets.release.file_findings import (
    bad_format,
    bad_tensor,
    damage,
    outside_buffers,
    tensor_type,
)
from inspector.targets.release.subject import ReleaseFinding as ReleaseFinding
from inspector.targets.release.subject import Subject
from inspector.targets.release.subject import basis_of as basis_of
from inspector.targets.release.subject import range_text as range_text
from inspector.versioning.conflicts import Conflict, ConflictKind, conflicts
from inspector.versioning.needs import ModelNeeds, OpcodeUse
from inspector.versioning.support_table import Support

OPCODE_KINDS = frozenset({"op_version", "missing_op", "unknown_opcode"})
"""What a runtime reports as "Didn't find op for builtin opcode" or "builtin_code out of range"."""


def findings_for(
    needs: ModelNeeds, support: Support, advice: Advice | None = None
) -> Iterator[ReleaseFinding]:
    subject = Subject(needs, support, advice or Advice())
    for conflict in conflicts(needs, support):
        yield replace(_finding(subject, conflict), severity=conflict.severity)


def _finding(subject: Subject, conflict: Conflict) -> ReleaseFinding:
    if conflict.use:
        return _about_opcode(subject, conflict, conflict.use)
    if conflict.problem:
        return damage(subject, conflict.problem)
    match conflict.kind:
        case ConflictKind.TENSOR_TYPE:
            return tensor_type(subject, conflict.subject)
        case ConflictKind.BAD_TENSOR:
            return bad_tensor(subject, conflict.subject)
        case ConflictKind.OUTSIDE_BUFFERS:
            return outside_buffers(subject)
    return bad_format(subject, conflict.subject)


def _about_opcode(subject: Subject, conflict: Conflict, use: OpcodeUse) -> ReleaseFinding:
    name, version = use.opcode.name, use.opcode.version
    common: dict[str, Any] = {"version": version, "accepted": subject.support.versions.get(name)}
    if conflict.verdict:
        return kernel_fault(subject, conflict.verdict, use, common)
    match conflict.kind:
        case ConflictKind.MISREAD_OPCODE:
            return misread(subject, use, common)
        case ConflictKind.UNDERSTATED_VERSION:
            return understated(subject, use, common)
        case ConflictKind.CUSTOM_OP:
            return custom_op(subject, use)
        case ConflictKind.XNNPACK_ONLY:
            return xnnpack_only(subject, use)
        case ConflictKind.FLEX_OP:
            return flex_op(subject, use)
    return refused(subject, use, common | {"fixed_by": lambda release: release.accepts(name, version)})
