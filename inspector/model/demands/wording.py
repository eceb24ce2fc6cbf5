"""A fault in words."""

from inspector.model.demands.demand import Effect
from inspector.model.demands.node import MAX_SHOWN, shape_text
from inspector.model.demands.search import Fault
from inspector.model.graph import Tensor
from inspector.wording import abridged

_EFFECTS = {
    Effect.ALL_STOP: "TFLite stops at this op.",
    Effect.STOP_OR_WRONG: "TFLite stops at this op, or does not notice and computes wrong values.",
    Effect.SOME_STOP: "Some releases and kernel sets stop at this op, and others run it.",
}


def explanation(fault: Fault) -> str:
    """Follows the name of `fault.culprit`."""
    text = f"{fault.demand.reason} {_operands(fault)} {_EFFECTS[fault.effect]}"
    if fault.cause is None:
        return text
    real, stored = shape_text(fault.cause.real), shape_text(fault.cause.stored)
    return (
        f"it gives the shape {real}, but the file stores {stored} for its output. "
        f"That breaks op {fault.op.index} ({fault.op.name}): {text}"
    )


def remedy(fault: Fault) -> str:
    if fault.cause is None:
        return fault.demand.remedy
    return (
        f"The converter, or a tool that edited the file, got this {fault.cause.op.name} wrong. Compare its "
        "inputs and options with the source model, and try another version of the converter."
    )


def _operands(fault: Fault) -> str:
    op = fault.op
    if fault.demand.scales:
        inputs, outputs = (abridged(side, MAX_SHOWN, _quantization) for side in (op.inputs, op.outputs))
        return f"Its scales and zero points are {inputs} → {outputs}."
    inputs = abridged(fault.inputs, MAX_SHOWN) or "nothing"
    outputs = abridged(op.outputs, MAX_SHOWN, lambda tensor: tensor.dtype if tensor else "none") or "nothing"
    return f"It reads {inputs}, and writes {outputs}."


def _quantization(tensor: Tensor | None) -> str:
    quantization = tensor.quantization if tensor else None
    if quantization is None:
        return "none"
    if quantization.per_channel:
        return f"(one for each channel, {max(quantization.zero_points, key=abs, default=0)} at most)"
    return f"({quantization.scale:.7g}, {quantization.zero_point})"
