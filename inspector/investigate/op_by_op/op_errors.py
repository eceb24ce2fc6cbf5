"""Judging each op: is it wrong itself, does it only round, or was it handed wrong inputs?"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from inspector.accuracy.distance import Distance, Values, distance
from inspector.accuracy.rounding import (
    FEWEST_SHIFTED_CODES,
    FIXED_RANGE,
    hybrid_rounding,
    lone_value_near_zero,
    rounding_near_zero,
    sixteen_bit_rounding,
    steady_shift,
    tied_detections,
)
from inspector.accuracy.statuses import AGREEMENTS, STOPS, OpStatus
from inspector.accuracy.tolerance import Tolerance
from inspector.investigate.op_by_op.activations import Activations
from inspector.model.calls import with_callees
from inspector.model.edit.slicing import Slicer
from inspector.model.graph import Op, Tensor
from inspector.model.opcodes import RANDOM_OPS
from inspector.model.values import encoding, quantization_of, real_values
from inspector.runtimes.result import Run
from inspector.targets.edgetpu.check import COMPILED_OP

Float16Limit = Literal["overflow", "underflow", "precision"]

AT_FAULT = ("fault", *STOPS)

MAX_NOISE = 0.1
"""Where the two sides hold numbers differently, an op may add this share of the signal: 20 dB."""
SLIGHT_NOISE = 0.05


@dataclass(frozen=True, slots=True)
class OpError:
    op: Op
    status: OpStatus
    own: Distance | None = None
    """When the op is fed the reference's inputs."""
    accumulated: Distance | None = None
    """When it is fed what the same runtime made of the ops before it."""
    message: str = ""
    delegated: bool = False
    """Whether a delegate, and not a built-in kernel, computed `own`."""
    float16_limit: Float16Limit | None = None
    """Set if the op is at fault only because float16 cannot hold its values."""

    @property
    def is_at_fault(self) -> bool:
        return self.status in AT_FAULT

    @property
    def is_slight(self) -> bool:
        """Beyond the tolerance, yet small beside the values themselves."""
        is_small = self.own is not None and self.own.noise < SLIGHT_NOISE
        return self.status == "fault" and is_small and self.float16_limit is None


@dataclass(frozen=True, kw_only=True)
class OpJudge:
    """What was measured, and the rules that turn it into a status for each op of `examined`."""

    examined: Slicer
    reference: Slicer
    counterparts: dict[int, int]
    truth: Activations
    """The reference's run of its own file."""
    given: Values
    """The truth, in the tensors and encodings of the examined file."""
    isolated: Activations
    own: dict[int, Distance]
    """By tensor, of the `isolated` values."""
    accumulated: dict[int, Distance]
    whole: Run
    tolerance: Tolerance | None
    """The user's, if they gave one."""
    max_noise: float
    is_lossless: bool
    """Whether the examined file should compute what the reference's does, and not an approximation of it."""
    state_was_cut: bool
    float16_tensors: set[int]
    """Those that either side computed in float16."""

    def judge(self, index: int) -> OpError:
        op = self.examined.op(index)
        if self.examined.unpacked and self.examined.unpacks_weights(index):
            return OpError(
                op, "constant", message="It unpacks weights, and is run with the ops that use them."
            )
        if (failure := self.isolated.failures.get(index)) is not None:
            return self.judge_failure(op, failure)
        own, accumulated = self._worst(index, self.own), self._worst(index, self.accumulated)
        if own is None:
            return OpError(op, "unmeasured", None, accumulated, self._why_unmeasured(index))
        delegated = not self.isolated.delegated.isdisjoint(self.examined.writes[index])
        status, message = self._judge_own(op, own)
        if status in ("same", "rounding") and accumulated and self._is_beyond(own, accumulated):
            status, message = "inherits", ""
        return OpError(op, status, own, accumulated, message, delegated)

    def _worst(self, op: int, distances: dict[int, Distance]) -> Distance | None:
        written = self.examined.writes[op]
        if len(written) == 1:
            return distances.get(written[0])
        found = (distances[tensor] for tensor in written if tensor in distances)
        return max(found, key=lambda each: (AGREEMENTS.index(each.agreement), each.noise), default=None)

    def _distance(self, tensor: int, values: Values) -> Distance:
        other = self.counterparts[tensor]
        source, own = self.reference.tensor(other), self.examined.tensor(tensor)
        return distance(self.truth.values[other], values[tensor], source, own, self.tolerance or Tolerance())

    def judge_failure(self, op: Op, run: Run) -> OpError:
        if self.whole.ok or run.status in ("ok", "unavailable") or run.stage in ("inputs", "outputs"):
            return OpError(op, "unmeasured", message=f"It could not be run alone: {run.message}")
        return OpError(op, run.status, message=run.message)

    def _why_unmeasured(self, op: int) -> str:
        outputs = [tensor for tensor in self.examined.writes[op] if tensor in self.examined.activations]
        if not outputs:
            return "It has no output that can be read."
        if not any(tensor in self.counterparts for tensor in outputs):
            return "Its outputs have no counterpart in the other file, so it is run with the ops after it."
        if not any(tensor in self.given for tensor in outputs):
            return "The reference gave no value for it when the graph was run in pieces."
        return "The search stopped before it, after too many crashes or timeouts."

    def _judge_own(self, op: Op, own: Distance) -> tuple[OpStatus, str]:
        if own.agreement == "same":
            return "same", ""
        if own.agreement == "close":
            if not self.has_other_encoding(op):
                return self._judge_small_error(op)
            if own.noise <= self.max_noise or op.name in FIXED_RANGE:
                return "rounding", ""
        if op.name.startswith(RANDOM_OPS):
            return "unmeasured", "It draws random numbers."
        if self.state_was_cut and (op.called_subgraphs or any(map(self._is_state, op.inputs))):
            return "unmeasured", "It shares state with other ops, and they could not be run together."
        if own.problem:
            return "fault", f"Its output {own.problem}."
        reason = self._lossiness(op)
        if not reason:
            return self._judge_large_error(op, own)
        if own.noise <= self.max_noise:
            return "rounding", reason
        if self.has_other_encoding(op) and (spoiled := self._spoiled_input(op)):
            return "inherits", f"Its input {spoiled.name!r} cannot hold the reference's values."
        return "fault", self._range_problem(op) or reason

    def _judge_small_error(self, op: Op) -> tuple[OpStatus, str]:
        """A wrong zero point or bias can move every value by just one step."""
        if self.tolerance is None and self.is_lossless:
            for index in self.examined.writes[op.index]:
                if index in self.own and self.own[index].steps and self._may_show_a_shift(index):
                    shift = steady_shift(self.given[index], self.isolated.values[index])
                    if shift is not None:
                        direction = "high" if shift > 0 else "low"
                        return (
                            "fault",
                            f"Its values are steadily too {direction}, which rounding does not do.",
                        )
        return "rounding", ""

    def _may_show_a_shift(self, index: int) -> bool:
        changed = self.own[index].share * sum(case.size for case in self.given[index])
        return changed >= FEWEST_SHIFTED_CODES

    def _judge_large_error(self, op: Op, own: Distance) -> tuple[OpStatus, str]:
        # A rewrite may have replaced the op that rounds coarsely.
        for each in dict.fromkeys(filter(None, (op, self.original(op)))):
            slicer = self.examined if each is op else self.reference
            values = self.given if each is op else self.truth.values
            inputs = [case for index in slicer.reads[each.index] for case in values.get(index, ())]
            if own.noise <= self.max_noise and (reason := hybrid_rounding(each, own, inputs)):
                return "rounding", reason
        reason = (
            sixteen_bit_rounding(op, own)
            or rounding_near_zero(self.original(op) or op, own)
            or lone_value_near_zero(op, own, self.given)
            or tied_detections(op, self.given, self.isolated.values)
        )
        if reason and self.tolerance is None:
            return "rounding", reason
        if op.called_subgraphs:
            return "fault", "It runs other subgraphs, whose ops were not measured one by one."
        return "fault", ""

    def original(self, op: Op) -> Op | None:
        """The op that writes the same tensor in the reference's file."""
        outputs = (self.counterparts[t] for t in self.examined.writes[op.index] if t in self.counterparts)
        source = next(outputs, None)
        return None if source is None else self.reference.tensor(source).producer

    def _is_state(self, tensor: Tensor | None) -> bool:
        return bool(tensor and (tensor.is_variable or tensor.dtype == "resource"))

    def _is_beyond(self, own: Distance, accumulated: Distance) -> bool:
        """Where noise is the measure of an op's own error, it is that of the accumulated error too."""
        is_noisy = not self.is_lossless or own.agreement == "differs"
        return accumulated.agreement == "differs" and (not is_noisy or accumulated.noise > self.max_noise)

    def _lossiness(self, op: Op) -> str:
        """Why more than a step may be no fault, if there is a reason."""
        if op.name == COMPILED_OP and self.examined is not self.reference:
            return "It holds many ops, whose rounding adds up."
        if self.has_other_encoding(op):
            return "Its types or scales are not those of the reference."
        return ""

    def has_other_encoding(self, op: Op) -> bool:
        if self.is_lossless:
            return False
        original = self.original(op)
        if not original or _encodings(op, self.examined) != _encodings(original, self.reference):
            return True
        return _narrow_encodings_inside(op) != _narrow_encodings_inside(original)

    def _spoiled_input(self, op: Op) -> Tensor | None:
        """One that the op before has already been blamed for."""
        made = (t for t in self.examined.reads[op.index] if t in self.given and t in self.examined.producers)
        spoiled = (t for t in made if self._distance(t, self.given).noise > self.max_noise)
        return next(map(self.examined.tensor, spoiled), None)

    def _range_problem(self, op: Op) -> str:
        """What an output's or input's quantization loses, even from the reference's exact values."""
        sides = [("output", self.examined.writes[op.index]), ("input", self.examined.reads[op.index])]
        for role, index in ((role, index) for role, indices in sides for index in indices):
            tensor = self.examined.tensor(index)
            quantization = quantization_of(tensor)
            if not quantization or index not in self.given:
                continue
            loss = self._distance(index, self.given)
            if loss.noise <= self.max_noise:
                continue
            other = self.counterparts[index]
            source = self.reference.tensor(other)
            real = np.concatenate([real_values(source, case).ravel() for case in self.truth.values[other]])
            span = f"the reference's values run from {real.min():.3g} to {real.max():.3g}"
            if loss.agreement != "differs":
                return f"Its {role}'s step, {quantization.scale:.3g}, is too coarse: {span}."
            low, high = quantization.real_range(tensor.dtype)
            return f"Its {role} is clipped to {low:.3g} to {high:.3g}, but {span}."
        return ""


def _encodings(op: Op, slicer: Slicer) -> list[tuple[str, object]]:
    indices = [*slicer.reads[op.index], *slicer.writes[op.index]]
    return [encoding(slicer.tensor(slicer.unpacked.get(index, index))) for index in indices]


def _narrow_encodings_inside(op: Op) -> set[tuple[str, object]]:
    """In the subgraphs that it runs. A loop's body may be quantized, and its own operands still floats."""
    subgraphs = op.subgraph.model.subgraphs
    if len(subgraphs) == 1:
        return set()
    called = (subgraphs[index] for index in op.called_subgraphs.values() if 0 <= index < len(subgraphs))
    tensors = (tensor for each in called for reached in with_callees(each) for tensor in reached.tensors)
    return {encoding(t) for t in tensors if quantization_of(t) or t.dtype in ("float16", "bfloat16")}
