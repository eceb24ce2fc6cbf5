"""Judging again the ops that are off in float16: is it rounding, a limit of that type, or a real fault?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy import float16
from inspector.accuracy.distance import Values
from inspector.accuracy.float16 import LARGEST, SMALLEST, Numbers, Operand
from inspector.accuracy.tolerance import step_size
from inspector.investigate.op_by_op.activations import Tracer
from inspector.investigate.op_by_op.op_errors import Float16Limit, OpError, OpJudge
from inspector.model.dtypes import is_float
from inspector.model.graph import Op, Tensor
from inspector.model.values import quantization_of, real_values
from inspector.runtimes.runner import PieceRunner

ABSORBED = 0.01
"""An error that has shrunk to this share of the signal has been absorbed, as a mask's is by a SOFTMAX."""
_CHOOSING = ("ARG_MAX", "ARG_MIN", "TOPK_V2")
_NONE: Numbers = np.empty(0, np.float32)

_USE_FLOAT32 = "Compute in float32 ('litert:gpu-f32', or `enforce_f32=True` in LiteRT's GpuOptions)"
_REMEDIES: dict[Float16Limit, str] = {
    "overflow": f"{_USE_FLOAT32}, or scale the values down before this op.",
    "underflow": f"{_USE_FLOAT32}, or scale the values up. An epsilon must be at least {SMALLEST:.2g}.",
    "precision": f"{_USE_FLOAT32}, or avoid long sums, and differences of values that are nearly equal.",
}


@dataclass(frozen=True)
class _Finding:
    limit: Float16Limit
    text: str
    culprit: int | None = None
    """An earlier op, if that made the values which do not fit."""


def judge_float16(
    errors: Sequence[OpError], judge: OpJudge, tracer: Tracer, reference: PieceRunner
) -> tuple[OpError, ...]:
    """A limit of float16 is a fault only if its error reaches an output."""
    slicer, judged = judge.examined, list(errors)
    faults = [error for error in errors if error.status == "fault"]
    suspects = [e for e in faults if not judge.float16_tensors.isdisjoint(slicer.writes[e.op.index])]
    if not suspects:
        return tuple(errors)
    evidence = _Evidence(judge)
    unexplained = [e.op.index for e in suspects if not evidence.only_rounds(e.op, judge.given)]
    read = {tensor for op in unexplained for tensor in slicer.reads[op] if tensor in judge.given}
    as_held = judge.given | {tensor: list(map(float16.rounded, judge.given[tensor])) for tensor in read}
    from_held = tracer.isolated(reference, unexplained, as_held).values

    passing_on: set[int] = set()
    for error in suspects:
        op = error.op
        is_rounding = op.index not in unexplained or evidence.only_rounds(op, from_held)
        finding = evidence.limit_met(error, is_rounding)
        if finding is None:
            if is_rounding and judge.tolerance is None:
                judged[op.index] = _excused(error, judge, "")
        elif judge.tolerance is None and not evidence.reaches_an_output(op):
            judged[op.index] = _excused(
                error, judge, f"{finding.text} Later ops absorb that, on these inputs."
            )
        elif finding.culprit is None:
            judged[op.index] = _blamed(error, finding)
        else:
            cause = f"Its input, from op {finding.culprit}, does not fit float16."
            judged[op.index] = replace(error, status="inherits", message=cause)
            passing_on.add(op.index)
            earlier = judged[finding.culprit]
            if not earlier.is_at_fault and finding.culprit not in passing_on:
                judged[finding.culprit] = _blamed(earlier, finding)
    return tuple(judged)


def _blamed(error: OpError, finding: _Finding) -> OpError:
    message = f"{finding.text} {_REMEDIES[finding.limit]}"
    return replace(error, status="fault", message=message, float16_limit=finding.limit)


def _excused(error: OpError, judge: OpJudge, message: str) -> OpError:
    inherits = not message and error.accumulated is not None and error.accumulated.noise > judge.max_noise
    return replace(error, status="inherits" if inherits else "rounding", message=message)


class _Evidence:
    """The real values around an op."""

    def __init__(self, judge: OpJudge) -> None:
        self._judge, self._slicer = judge, judge.examined

    def only_rounds(self, op: Op, wanted: Values) -> bool:
        operands = [self._operand(tensor) for tensor in op.inputs]
        found = self._judge.isolated.values
        for tensor in self._outputs(op):
            if tensor.index not in wanted:
                return False
            want, got = wanted[tensor.index], found[tensor.index]
            if not _holds_reals(tensor):
                if not all(map(np.array_equal, want, got)):
                    return False
            elif not float16.is_rounding(
                op, operands, _row(tensor, want), _row(tensor, got), step_size(tensor) or 0
            ):
                return False
        return True

    def limit_met(self, error: OpError, is_rounding: bool) -> _Finding | None:
        """`is_rounding` says that float16's rounding of its inputs and sums accounts for the error."""
        op, own = error.op, error.own
        assert own is not None
        is_large = own.noise > self._judge.max_noise
        is_choice = op.name in _CHOOSING or all(tensor.dtype == "bool" for tensor in self._outputs(op))
        if is_rounding and (is_choice or not is_large):
            return None
        inputs = [(tensor, self._operand(tensor).values) for tensor in op.inputs if tensor]
        for tensor, values in inputs:
            if float16.overflows(values):
                return self._blame_input(tensor, "overflow", _too_large(values))
        results = [self._output(tensor, in_float16=False) for tensor in self._outputs(op)]
        for values in results:
            if float16.overflows(values) and self._runs_out_of_range(op):
                return _Finding("overflow", f"It overflows float16: its results {_too_large(values)}.")
        for values in results:
            if own.max_error < SMALLEST and float16.tiny_values(values).size:
                return _Finding("underflow", f"It underflows float16: its results {_too_small(values)}.")
        for tensor, values in inputs:
            tiny = float16.tiny_values(values)
            is_all_tiny = tiny.size and tiny.size == np.count_nonzero(values)
            # Many tensors hold a few tiny values. They matter where the op divides by them, or the like.
            if is_all_tiny or (tiny.size and is_rounding and _magnifies_tiny_values(op, tensor)):
                return self._blame_input(tensor, "underflow", _too_small(values))
        spans = " and ".join(_span(values) for _, values in inputs[:2] if values.size)
        if is_rounding:
            return _Finding(
                "precision", f"Float16 keeps 3 digits, too few for its inputs, which run {spans}."
            )
        operands = list(map(self._operand, op.inputs))
        if self._runs_out_of_range(op) and float16.may_overflow_inside(op, operands, results[0].size):
            text = f"It gives infinity or NaN in float16, though its inputs fit: they run {spans}."
            return _Finding("overflow", f"{text} A sum inside it can pass {LARGEST:,.0f}.")
        return None

    def _runs_out_of_range(self, op: Op) -> bool:
        """Whether float16 gave infinity or NaN. Some GPUs stop at its largest value instead."""
        outputs = (self._output(tensor, in_float16=True) for tensor in self._outputs(op))
        return not all((np.abs(values) < LARGEST).all() for values in outputs)

    def _blame_input(self, tensor: Tensor, limit: Float16Limit, problem: str) -> _Finding:
        producer = self._slicer.producers.get(tensor.index)
        if producer is not None and tensor.index in self._judge.float16_tensors:
            return _Finding(limit, f"It {limit}s float16: its results {problem}.", producer)
        return _Finding(limit, f"Its input {tensor.name!r} {limit}s float16: its values {problem}.")

    def reaches_an_output(self, op: Op) -> bool:
        slicer, accumulated = self._slicer, self._judge.accumulated
        ends = set(slicer.subgraph.output_indices)
        spoiled: set[int] = set()
        for index in range(op.index, len(slicer.names)):
            if index == op.index or not spoiled.isdisjoint(slicer.reads[index]):
                written = slicer.writes[index]
                spoiled.update(t for t in written if t not in accumulated or accumulated[t].noise > ABSORBED)
        return not ends.isdisjoint(spoiled)

    def _outputs(self, op: Op) -> list[Tensor]:
        known = self._judge.given.keys() & self._judge.isolated.values.keys() & set(op.output_indices)
        return list(map(self._slicer.tensor, sorted(known)))

    def _output(self, tensor: Tensor, in_float16: bool) -> Numbers:
        """Either side may be the one that computes in float16."""
        judge = self._judge
        side = (
            judge.isolated.values if in_float16 == (tensor.index in judge.isolated.float16) else judge.given
        )
        return _row(tensor, side[tensor.index]) if _holds_reals(tensor) else _NONE

    def _operand(self, tensor: Tensor | None) -> Operand:
        if tensor is None or not _holds_reals(tensor):
            return Operand((), _NONE)
        if tensor.index in self._judge.given:
            cases = self._judge.given[tensor.index]
        elif tensor.index in self._slicer.unpacked:
            cases = [self._slicer.unpacked_values(tensor.index)]
        elif tensor.is_constant:
            return Operand(tensor.shape, np.asarray(tensor.dequantized, np.float32).ravel())
        else:
            return Operand(tensor.shape, _NONE)
        return Operand(cases[0].shape, _row(tensor, cases))


def _magnifies_tiny_values(op: Op, tensor: Tensor) -> bool:
    is_divisor = op.name == "DIV" and tensor == op.inputs[1]
    return is_divisor or op.name in ("RSQRT", "SQRT", "LOG", "POW", "MUL")


def _holds_reals(tensor: Tensor) -> bool:
    return is_float(tensor.dtype) or quantization_of(tensor) is not None


def _row(tensor: Tensor, cases: Sequence[NDArray[Any]]) -> Numbers:
    return np.concatenate([real_values(tensor, case).ravel() for case in cases]).astype(np.float32)


def _span(values: Numbers) -> str:
    finite = values[np.isfinite(values)]
    return f"from {_number(finite.min())} to {_number(finite.max())}" if finite.size else "beyond any number"


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e7 else f"{value:.3g}"


def _too_large(values: Numbers) -> str:
    text = f"run {_span(values)}, and float16 ends at {LARGEST:,.0f}"
    is_like_a_mask = values.max() <= 0
    return f"{text}. For a mask, -1e4 does as well" if is_like_a_mask else text


def _too_small(values: Numbers) -> str:
    least = np.abs(float16.tiny_values(values)).min()
    return f"run {_span(values)}, some as small as {least:.3g}, and float16 loses digits below {SMALLEST:.2g}"
