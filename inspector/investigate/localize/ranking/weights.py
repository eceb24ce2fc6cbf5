"""The cause of an error that arises inside an op: in its weights, its options or its kernel."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy.effect import is_mask
from inspector.accuracy.rounding import is_hybrid
from inspector.investigate.localize.ranking.bias import (
    accounts_for,
    bias_of,
    other_bias_scale,
    overflowing_channels,
    weights_index,
)
from inspector.investigate.localize.ranking.layers import Cause, CauseKind
from inspector.investigate.localize.ranking.samples import (
    Outliers,
    distributions,
    ends,
    norm,
    outliers_in,
    span_text,
)
from inspector.investigate.localize.ranking.steps import Step
from inspector.investigate.op_by_op.counterparts import RECODERS
from inspector.investigate.op_by_op.op_errors import OpJudge
from inspector.model.edit.slicing import UNPACKERS, Slicer
from inspector.model.graph import Op, Tensor
from inspector.model.values import quantization_of
from inspector.wording import abridged, plural, some

_QUANTIZERS_OPTIONS = ("asymmetric_quantize_inputs", "quantized_bias_type", "pot_scale_int16")
_AMPLIFICATION = 20
"""A sum can be this much smaller than its terms, and so have that much more noise than they."""
_FLOAT16_ROUNDING = 2**-10
_DYNAMIC = (
    "It is a dynamic-range op, so it also quantizes its input activations to 8 bits as it runs, which a "
    "weight-only op does not."
)


@dataclass(frozen=True, eq=False)
class _Constant:
    """One that both ops read at the same position."""

    own: Tensor
    want: NDArray[Any]
    got: NDArray[Any]

    @cached_property
    def step(self) -> float:
        quantization = quantization_of(self.own)
        if quantization:
            return quantization.scale
        if self.own.blockwise:
            return float(
                np.abs(self.want).max() / np.abs(np.asarray(self.own.data, np.float32)).max(initial=1)
            )
        return 0.0

    @cached_property
    def gaps(self) -> NDArray[Any]:
        with np.errstate(all="ignore"):
            return np.where(self.want == self.got, 0, np.abs(self.want - self.got))

    @cached_property
    def noise(self) -> float:
        """Over the signal. Each row counts alike, since each makes one channel of the output."""
        rows = len(self.want) if self.want.ndim > 1 else 1
        errors, signals = (np.square(each.reshape(rows, -1)).sum(axis=1) for each in (self.gaps, self.want))
        with np.errstate(all="ignore"):
            return float(np.sqrt(np.nan_to_num(np.minimum(errors / signals, 1)).mean()))

    @cached_property
    def is_beyond_rounding(self) -> NDArray[np.bool_]:
        return np.asarray(~(self.gaps <= self.step + _FLOAT16_ROUNDING * np.abs(self.want)))

    @property
    def is_clipped(self) -> bool:
        """Whether each value that is off has the lowest or the highest code, and should be further out."""
        if not self.step or self.own.dtype not in ("int8", "uint8", "int16", "int32"):
            return False
        is_off, limits = self.is_beyond_rounding, np.iinfo(self.own.dtype)
        codes = np.asarray(self.own.data)[is_off]
        is_extreme = (codes <= limits.min + 1) | (codes == limits.max)
        return bool((is_extreme & (np.abs(self.want[is_off]) > np.abs(self.got[is_off]))).all())

    def cause(self, kind: CauseKind, message: str) -> Cause:
        limits = ends(self.got) if self.step and self.own.dtype != "int32" else None
        shown = distributions(self.want.ravel(), self.got.ravel(), limits, [self.want], axis=0)
        return Cause(kind=kind, message=message, tensor=self.own, distributions=shown)


def inner_cause(step: Step, judge: OpJudge, noise: float, truth: NDArray[Any], actual: NDArray[Any]) -> Cause:
    """`noise` is the error to explain, over the signal. `truth` and `actual` are the output's flat values."""
    op, original = step.op, step.source.producer

    def in_output(kind: CauseKind, message: str) -> Cause:
        shown = distributions(truth, actual, None, step.truth)
        return Cause(kind=kind, message=message, tensor=step.tensor, distributions=shown)

    if difference := _other_ops(step, judge):
        return in_output("different", difference)
    constants: list[_Constant] = []
    if original is not None and original.name == op.name:
        difference = _other_option(op, original) or _other_operand(op, original) or other_bias_scale(step)
        if difference:
            return in_output("different", difference)
        constants = list(_constants(op, original, judge))
    for constant in constants:
        if constant.own == bias_of(op) and (channels := overflowing_channels(step)):
            return _overflow(constant, channels)
        if constant.is_beyond_rounding.any() and (cause := _wrong_values(step, constant, noise)):
            return cause

    worst = max(constants, key=lambda each: each.noise * (each.own.dtype != "int32"), default=None)
    if is_hybrid(op) and (cause := _dynamic(step, judge, worst.noise if worst else 0)):
        return cause
    if worst is not None and worst.noise * _AMPLIFICATION >= noise:
        cause = _coarse(worst)
        return replace(cause, message=f"{cause.message} {_DYNAMIC}") if is_hybrid(op) else cause
    return in_output(
        "kernel",
        "Its ranges and weights do not account for its error, so the kernel is wrong or imprecise for these "
        "types and scales.",
    )


def outliers_in_weights(step: Step, judge: OpJudge) -> Outliers | None:
    """Among the output channels of the reference's layer."""
    original = step.source.producer
    if original is None or (index := weights_index(original)) is None:
        return None
    if (weights := _stored(judge.reference, index)) is None:
        return None
    axis = -1 if original.name == "DEPTHWISE_CONV_2D" else 0
    return outliers_in([np.asarray(weights.dequantized, np.float32)], (axis,))


def _other_ops(step: Step, judge: OpJudge) -> str:
    """An op whose output has no counterpart is run with the next, and so counts here."""
    original = step.source.producer
    if original is None or step.op.name in RECODERS:
        return ""

    def computing(slicer: Slicer, last: Op, fed: Container[int]) -> str:
        names = (slicer.names[op] for op in slicer.with_support([last.index], fed))
        return abridged([name for name in names if name not in (*RECODERS, *UNPACKERS)], 6)

    ours = computing(judge.examined, step.op, judge.given)
    theirs = computing(judge.reference, original, set(judge.counterparts.values()))
    return f"It is computed by {ours} here, and by {theirs} in the reference." if ours != theirs else ""


def _other_option(op: Op, original: Op) -> str:
    own, theirs = op.options, original.options
    for name in own.keys() & theirs.keys():
        # A quantizer may drop a fused activation that the range implies.
        is_dropped = name == "fused_activation_function" and own[name] == "NONE" and _never_negative(op)
        if own[name] != theirs[name] and name not in _QUANTIZERS_OPTIONS and not is_dropped:
            return f"Its option {name} is {own[name]} here, and {theirs[name]} in the reference."
    return ""


def _never_negative(op: Op) -> bool:
    output = op.outputs[0]
    quantization = quantization_of(output) if output else None
    return bool(output and quantization and quantization.real_range(output.dtype)[0] >= 0)


def _other_operand(op: Op, original: Op) -> str:
    """Of those that hold sizes, axes or paddings."""
    for position, (own, theirs) in enumerate(zip(op.inputs, original.inputs, strict=False)):
        if own and theirs and own.is_constant and theirs.is_constant and theirs.dtype.startswith("int"):
            ours, wanted = np.asarray(own.data), np.asarray(theirs.data)
            if not quantization_of(theirs) and not np.array_equal(ours, wanted):
                here, there = (str(each.ravel()[:8].tolist()) for each in (ours, wanted))
                return f"Its input {position} is {here} here, and {there} in the reference."
    return ""


def _constants(op: Op, original: Op, judge: OpJudge) -> Iterator[_Constant]:
    for own_index, their_index in zip(op.input_indices, original.input_indices, strict=False):
        own, theirs = _stored(judge.examined, own_index), _stored(judge.reference, their_index)
        if (
            own is None
            or theirs is None
            or own.shape != theirs.shape
            or "string" in (own.dtype, theirs.dtype)
        ):
            continue
        want, got = (np.atleast_1d(np.asarray(each.dequantized, np.float32)) for each in (theirs, own))
        if want.size:
            yield _Constant(own, want, got)


def _stored(slicer: Slicer, index: int) -> Tensor | None:
    tensor = slicer.subgraph.tensor_at(slicer.unpacked.get(index, index))
    return tensor if tensor is not None and tensor.is_constant else None


def _overflow(bias: _Constant, channels: list[int]) -> Cause:
    return bias.cause(
        "clipping",
        f"Its bias is at the end of what int32 holds in {plural(len(channels), 'channel')}, "
        f"{some(channels, limit=4)}, so it is clipped or the sum wraps around. The weights there are almost "
        "zero, and their scale sets that of the bias.",
    )


def _wrong_values(step: Step, constant: _Constant, noise: float) -> Cause | None:
    if is_mask(constant.want).any() or np.isinf(constant.got).any():
        place = int(constant.gaps.argmax())
        want, got = constant.want.flat[place], constant.got.flat[place]
        return constant.cause(
            "mask", f"It has a mask or an infinity as a constant: {want:.3g} becomes {got:.3g}."
        )
    is_bias, is_vector = constant.own == bias_of(step.op), constant.want.ndim == 1
    if is_bias and not accounts_for(step, constant.gaps):
        return None
    if not is_vector and constant.noise * _AMPLIFICATION < noise:
        return None
    spans = f"{span_text([constant.got])}, but the reference's run from {span_text([constant.want])}"
    if constant.is_clipped:
        return constant.cause("clipping", f"Its weights are clipped to {spans}.")
    subject = "constant is" if is_vector else "weights are"
    if is_bias:
        subject = "bias is"
    share = norm(constant.gaps.ravel()) / (norm(constant.want.ravel()) or 1)
    return constant.cause(
        "different",
        f"Its {subject} not the reference's: the error is {share:.0%}, which is more than rounding.",
    )


def _coarse(constant: _Constant) -> Cause:
    quantization = quantization_of(constant.own)
    if quantization is None and not constant.step:
        return constant.cause("coarse", f"Its weights are {constant.own.dtype}, which is too coarse for it.")
    is_shared = quantization is not None and not quantization.per_channel
    # A scale for each output channel still leaves the input channels to share it.
    if found := outliers_in([constant.want], (0, -1) if is_shared else (-1,)):
        advice = " They have one scale for all channels." if is_shared else ""
        return constant.cause(
            "outlier", f"In its weights, {found.text}. That sets their step, {constant.step:.3g}.{advice}"
        )
    return constant.cause(
        "coarse",
        f"Its {constant.own.dtype} weights have a step of up to {constant.step:.3g}, which is too coarse: "
        f"they are off by {constant.noise:.1%} of their size.",
    )


def _dynamic(step: Step, judge: OpJudge, weights_noise: float) -> Cause | None:
    """A dynamic-range kernel rounds each row of its input to 8 bits, by that row's largest value."""
    read = [index for index in step.op.input_indices if index in judge.given]
    cases = [case for case in judge.given[read[0]] if case.ndim and case.size] if read else []
    if not cases:
        return None
    is_by_row = step.op.name in ("FULLY_CONNECTED", "BATCH_MATMUL")
    want = np.concatenate([case.reshape(-1, case.shape[-1]) for case in cases])
    got = np.concatenate([_rounded_rows(case, is_by_row).reshape(-1, case.shape[-1]) for case in cases])
    if _Constant(step.tensor, want.T, got.T).noise < weights_noise:
        return None
    message = _DYNAMIC
    if found := outliers_in(cases):
        message += f" There, {found.text}. That sets the step of all."
    shown = distributions(want.ravel(), got.ravel(), None, cases)
    return Cause(kind="dynamic", message=message, tensor=judge.examined.tensor(read[0]), distributions=shown)


def _rounded_rows(values: NDArray[Any], is_by_row: bool) -> NDArray[Any]:
    rows = values.reshape(-1, values.shape[-1]) if is_by_row else values.reshape(len(values), -1)
    with np.errstate(all="ignore"):
        steps = (
            rows.max(axis=1, keepdims=True, initial=0) - rows.min(axis=1, keepdims=True, initial=0)
        ) / 255
        return np.asarray(np.nan_to_num(np.rint(rows / steps) * steps))
