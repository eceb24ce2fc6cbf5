"""Deciding which of a quantized model's losses are faults, and which are what any quantization costs."""

from collections.abc import Mapping, Sequence

from inspector.accuracy.effect import Effect, EffectMeter, overall
from inspector.investigate.compare.result import Comparison, Row
from inspector.investigate.localize.ranking.causes import Evidence, join_of
from inspector.investigate.localize.ranking.effects import EffectFinder, Measured
from inspector.investigate.localize.ranking.grouping import Finding
from inspector.investigate.localize.ranking.layers import BY_THE_DATA, NOT_QUANTIZATION, Cause
from inspector.investigate.localize.ranking.steps import Step
from inspector.investigate.op_by_op.op_errors import OpJudge

EXPLAINED = 5
"""So many steps at the top get a cause, beside all whose effect is over `max_noise`."""
_NOTABLE = 0.25
"""Of `max_noise`. A step with less effect is not worth the user's time."""
_CHANGED_CASES = 0.1
"""Among many cases, a few lie outside any calibration."""
_USUAL = ("coarse", "kernel")
"""In small amounts, every quantized layer has these."""


class WholeEffect:
    """What the whole quantized model does to the outputs, in every case."""

    def __init__(self, comparison: Comparison, row: Row, max_noise: float) -> None:
        reference, criteria = comparison.reference_row, comparison.criteria
        assert reference is not None
        self.tasks, self.signature = comparison.tasks, reference.run.signature
        self.outputs = {name: comparison.reference_values[name] for name in row.values}
        self.meter = EffectMeter(self.signature, self.tasks, self.outputs)
        self.is_seeded = comparison.is_seeded
        self.by_case = [self._in_case(row, case) for case in range(comparison.case_count)]
        self.total = overall(self.by_case, row.agreement)
        changed = sum(effect.slip > max_noise for effect in self.by_case) / len(self.by_case)
        if criteria.bars or criteria.tolerance is not None:
            self.is_spoilt = self.changes_answers = not row.ok
            self.is_accepted = row.ok
        else:
            self.is_accepted = False
            self.is_spoilt = self.total > max_noise
            self.changes_answers = changed >= _CHANGED_CASES and not self.is_seeded

    def _in_case(self, row: Row, case: int) -> Effect:
        want, got = ({name: side[name][case] for name in self.outputs} for side in (self.outputs, row.values))
        return self.meter.measure(want, got, is_quantized=True)

    def worst_cases(self) -> list[int]:
        """All cases, by effect. If top scores move, the case in which they move most comes second."""
        cases = sorted(range(len(self.by_case)), key=lambda case: -self.by_case[case].size)
        if self.changes_answers:
            cases.insert(1, max(cases, key=lambda case: self.by_case[case].slip))
        return list(dict.fromkeys(cases))


class Losses:
    def __init__(
        self, whole: WholeEffect, traced: Sequence[int], judge: OpJudge, finder: EffectFinder
    ) -> None:
        self._whole, self._traced, self._judge, self._finder = whole, traced, judge, finder
        self._limit = judge.max_noise
        self.notable = _NOTABLE * self._limit
        self._evidence: dict[Step, Evidence] = {}

    def _evidence_for(self, step: Step) -> Evidence:
        """Only the last is kept, since it holds the step's values several times."""
        if step not in self._evidence:
            outputs, signature = self._whole.outputs, self._whole.signature
            names = (name for name in outputs if signature.outputs[name] == step.source)
            all_truth = outputs.get(next(names, ""), step.truth)
            self._evidence = {step: Evidence(step, self._judge, all_truth)}
        return self._evidence[step]

    def _is_worth_explaining(self, measured: Measured, place: int) -> bool:
        slips = any(effect.slip > self._limit for effect in measured.effects.values())
        return slips or measured.effect > (self.notable if place < EXPLAINED else self._limit)

    def wrong_in_itself(self, step: Step) -> Cause | None:
        """A large error that quantization does not account for is a fault, even if the outputs hide it."""
        if step.noise <= self._limit or self._evidence_for(step).inner_noise <= self._limit:
            return None
        cause = self._evidence_for(step).cause
        return cause if cause.kind in NOT_QUANTIZATION else None

    def finding(self, measured: Measured, place: int, wrong: Mapping[Step, Cause]) -> Finding:
        """`place` is its rank by effect."""
        parts = measured.step.parts or (measured.step,)
        for part in parts:
            if part in wrong:
                return Finding(measured, part.op, wrong[part], True)
        step = measured.step.worst_part
        if not self._is_worth_explaining(measured, place):
            return Finding(measured, step.op, None, False)
        cause = self._evidence_for(self._finder.harmful_part(step)).cause
        is_at_fault = self._is_at_fault(measured, step, cause)
        is_large = max(step.noise, measured.effect) > self._limit
        op = join_of(step) if cause.kind == "joined" else None
        needs_repair = self._whole.is_spoilt or self._whole.changes_answers
        is_told = is_at_fault or is_large or needs_repair or cause.kind not in _USUAL
        return Finding(measured, op or step.op, cause if is_told else None, is_at_fault)

    def _is_at_fault(self, measured: Measured, step: Step, cause: Cause) -> bool:
        if self._whole.is_seeded and cause.kind in BY_THE_DATA and step.noise <= self._limit:
            return False  # seeded inputs overstep the ranges of any well-calibrated model a little
        if self._whole.is_spoilt and measured.effect > self._limit:
            return True
        has_other_constant = cause.kind == "different" and cause.tensor.is_constant
        if has_other_constant and measured.effect > self._limit / 2 and not self._whole.is_accepted:
            return True  # `max_noise` leaves room for rounding, and this is not rounding
        if cause.kind in _USUAL or not self._whole.changes_answers:
            return False
        # It moves a top score that the whole quantized model gets wrong too, as clipped logits do.
        wholes = (self._whole.by_case[self._traced[case]] for case in measured.effects)
        pairs = zip(measured.effects.values(), wholes, strict=True)
        return any(min(own.slip, whole.slip) > self._limit for own, whole in pairs)
