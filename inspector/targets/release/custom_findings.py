"""Findings about custom ops and Flex ops."""

from inspector.model.opcodes import FLEX_PREFIX
from inspector.model.options.kernels import kernel_for
from inspector.targets.release.subject import (
    ReleaseFinding,
    Subject,
    basis_of,
    in_application,
    in_model,
    range_text,
)
from inspector.versioning.needs import OpcodeUse
from inspector.versioning.support import releases_that
from inspector.versioning.support_table import Support
from inspector.versioning.xnnpack_ops import XNNPACK_OPS, xnnpack_takes

_NOT_IN_TENSORFLOW = (
    "No measured TensorFlow has this op built in. If it comes from a library such as TensorFlow Text, "
    "load that library as well as the Flex delegate."
)


def xnnpack_only(subject: Subject, use: OpcodeUse) -> ReleaseFinding:
    return subject.finding(
        "xnnpack_only",
        use.opcode.name,
        f"{subject.target} has no kernel for this custom op, but its default delegate, XNNPACK, runs it.",
        in_application("Leave XNNPACK on, or register the op's kernel."),
        rows=use.rows,
        version=use.opcode.version,
        basis="predicted",
    )


def custom_op(subject: Subject, use: OpcodeUse) -> ReleaseFinding:
    name, version, support = use.opcode.name, use.opcode.version, subject.support
    accepted = support.custom_ops.get(name)
    reason = f"{subject.target} has no kernel for this custom op."
    basis = basis_of(support)
    if accepted:
        reason = f"This custom op is v{version}, and {subject.target} accepts {range_text(accepted)}."
    elif name in XNNPACK_OPS and support.xnnpack_ops:
        reason += " XNNPACK runs other nodes of this op, but not with these types, shapes or options."
        basis = "predicted"
    elif name not in support.absent_custom_ops and not support.listed:
        reason = f"This custom op is not among those that {subject.target} was found to have."
        basis = "predicted"
    remedy = "Register its kernel with the interpreter, or load the delegate that supplies it."
    if kernel := kernel_for(name):
        reason += f" It is supplied by {kernel.supplier}."
        remedy = kernel.advice
    ops = subject.needs.model.ops_at(use.rows) if name in XNNPACK_OPS else ()

    def runs_it(release: Support) -> bool:
        if ops and all(xnnpack_takes(op, release) for op in ops):
            return True
        return release.accepts(name, version, custom=True)

    return subject.finding(
        "custom_op",
        name,
        reason,
        in_application(remedy),
        rows=use.rows,
        fixed_by=runs_it,
        version=version,
        accepted=accepted,
        basis=basis,
    )


def flex_op(subject: Subject, use: OpcodeUse) -> ReleaseFinding:
    name, target = use.opcode.name, subject.target
    op = name.removeprefix(FLEX_PREFIX)

    kernel = kernel_for(name)
    if kernel and not kernel.runs:
        reason = f"No TFLite runtime can run {op}, with or without the Flex delegate."
        return subject.finding(
            "flex_op", name, reason, in_model(kernel.advice), rows=use.rows, basis="predicted"
        )
    if subject.support.runs_flex(op):
        reason, remedy = subject.advice.present_flex(op, target)
        return subject.finding("flex_op", name, f"{op} is a TensorFlow op. {reason}", remedy, rows=use.rows)
    remedies = [in_model(f"Replace {op} with builtin ops before converting.")]
    if not releases_that(lambda release: release.runs_flex(op)):
        remedies.append(in_application(_NOT_IN_TENSORFLOW))
    lack = (
        f"the TensorFlow in {target} has no kernel for it" if subject.support.flex else f"{target} has none"
    )
    return subject.finding(
        "flex_op",
        name,
        f"{op} is a TensorFlow op that needs the Flex delegate, and {lack}.",
        *remedies,
        rows=use.rows,
        fixed_by=lambda release: release.runs_flex(op),
        upgrade=subject.advice.missing_flex(op),
    )
