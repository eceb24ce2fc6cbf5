"""From Vela's words to findings on the source's ops, with a remedy where we know one."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from inspector.diffing.tensor_matching import uniquely_named
from inspector.model.graph import Op
from inspector.model.model import Model
from inspector.runtimes.vela.compiler import Failed
from inspector.runtimes.vela.output import Rejection, invalid_tensor
from inspector.targets.findings import Finding

_QUANTIZE = "Quantize the whole model to int8, with a representative dataset."
_FIXED_SHAPES = "Convert with a fixed size for every dimension."
_NO_REASON = "Vela gave no reason. It gives none for the kinds of op that it never compiles."
_REPLACE = "Express it with ops that the NPU has, or move it to the start or the end of the model."

# A pattern for Vela's reason, the finding's kind, and the remedy. The first row that matches is taken.
_CAUSES = [
    (r"Operation has tensor with unsupported DataType Float", "data-type", _QUANTIZE),
    (r"Variable data tensor .* has unsupported DataType", "data-type", ""),
    (r"Matmul with unsupported IFM type", "data-type", "Quantize its inputs to int8."),
    (r"Operation has tensor with unsupported DataType|Unsupported (dataType|IFM type)", "data-type", ""),
    (r"Unsupported opType", "unsupported-op", _REPLACE),
    (r"Dynamic non-batch dimension|Operation has shapeless tensor", "dynamic-shape", _FIXED_SHAPES),
    (r"Operation does not support per-axis", "quantization", "Quantize its tensors with one scale each."),
    (r"Operation has tensor .* with missing quantization|.FM [Zz]eroPoint out of range", "quantization", ""),
    (
        r"Unsupported kernel stride|unsupported stride combination",
        "stride",
        "Use a stride that the rule allows, in several layers if need be.",
    ),
    (r".*scale-?[Ff]actor", "resize", "Resize by 2, 4 or 8 at a time."),
    (r"Axis is .* Only last axis", "axis", "Transpose its input, so that the axis is the last one."),
]

_STATE = "It only handles state. To be rid of it, make the state an input and an output of the model."
_REMEDY_BY_OP = {
    "QUANTIZE": "Quantize the op that feeds it. At an input, convert with inference_input_type=tf.int8.",
    "DEQUANTIZE": "Quantize the op that reads it. At an output, convert with inference_output_type=tf.int8.",
    **dict.fromkeys(("VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "CALL_ONCE"), _STATE),
}
"""In place of the general remedy for a type or an op that the NPU lacks."""

_REFUSALS = [
    (r"IFM type=FLOAT", _QUANTIZE),
    (
        r"scales must be finite",
        "Find the overflow in the weights or the calibration data, and quantize again.",
    ),
    (
        r"could not run on NPU",
        "Vela fails on an op that it added itself, as it does around bool tensors. Take the ops that read or "
        "write bool out of the model.",
    ),
]
_FAILURES = {
    "crashed": "Try another configuration, or other options. If it still fails, report it to Arm.",
    "timeout": "Give it more seconds with the option timeout.",
}


def cpu_findings(
    on_cpu: Iterable[Op], named: Model, rejections: Sequence[Rejection], ignored: Sequence[str]
) -> Iterator[Finding]:
    """One for each op. `named` is the model whose tensor names the rejections hold."""
    by_output: dict[str, list[Rejection]] = defaultdict(list)
    for rejection in rejections:
        by_output[rejection.output].append(rejection)
    by_op = {rejection.op: rejection for rejection in rejections}
    for op in on_cpu:
        outputs = named.subgraphs[op.subgraph.index].ops[op.index].outputs
        about_it = [each for tensor in outputs if tensor for each in by_output[tensor.name]]
        # Vela takes a fused activation out as an op of its own, and may warn of that one alone.
        about_it.sort(key=lambda rejection: rejection.op != op.name)
        if not outputs and op.name in by_op:  # Vela makes up a name for the output
            about_it = [by_op[op.name]]
        kind, reason, remedy = _explained(op, about_it[0]) if about_it else _unexplained(op, ignored)
        yield Finding(
            subgraph=op.subgraph.index,
            op_index=op.index,
            name=op.name,
            kind=kind,
            reason=reason,
            remedy=remedy,
            basis="measured",
        )


def _explained(op: Op, rejection: Rejection) -> tuple[str, str, str]:
    matching = ((kind, remedy) for pattern, kind, remedy in _CAUSES if re.match(pattern, rejection.reason))
    kind, remedy = next(matching, ("constraint", ""))
    if remedy in (_QUANTIZE, _REPLACE):
        remedy = _REMEDY_BY_OP.get(op.name, remedy)
    sentences = [f"{text.rstrip('.')}." for text in (rejection.reason, rejection.rule) if text]
    return kind, f"Vela: {' '.join(sentences)}", remedy


def _unexplained(op: Op, ignored: Sequence[str]) -> tuple[str, str, str]:
    if op.name in ignored:
        return "ignored", "It is named in ignore_ops.", ""
    if op.opcode.kind != "builtin":
        return "unsupported-op", f"Vela compiles no {op.opcode.kind} op.", _REPLACE
    return "no-reason", _NO_REASON, _REMEDY_BY_OP.get(op.name, _REPLACE)


def failure_finding(model: Model, failure: Failed) -> Finding:
    op, reason, remedy = None, failure.message, _FAILURES.get(failure.kind, "")
    if failure.kind == "refused":
        reason = f"Vela: {failure.message.rstrip('., ')}."
        remedy = next((text for pattern, text in _REFUSALS if re.search(pattern, failure.message)), "")
        if tensor := uniquely_named(model.tensors).get(invalid_tensor(failure.message) or ""):
            op = tensor.producer or next(iter(tensor.consumers), None)
    return Finding(
        subgraph=op.subgraph.index if op else None,
        op_index=op.index if op else None,
        name=op.name if op else "Vela",
        kind=failure.kind,
        reason=reason,
        remedy=remedy,
        basis="unknown" if failure.kind == "timeout" else "measured",
    )
