"""Judging a stretch of ops that should give a step of the source: is it wrong itself, and in which way?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from inspector.accuracy.distance import Cases, Distance, Values
from inspector.accuracy.effect import is_mask
from inspector.accuracy.rounding import rounding_near_zero
from inspector.accuracy.tolerance import Tolerance
from inspector.investigate.localize.against_source.alignment import LOOKAHEAD, MOVERS, Alignment, Stretch
from inspector.investigate.localize.against_source.layouts import layouts_between
from inspector.investigate.localize.against_source.matching import Match, apart, is_within, members

PRODUCTS = frozenset({
    "CONV_2D", "CONV_3D", "CONV_3D_TRANSPOSE", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED",
    "BATCH_MATMUL", "LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_LSTM",
})  # fmt: skip
MAX_ORDERS = 24
FAULT_MARGIN = 3
"""In units of the noise from moving each weight by half a step."""
CHANCE_MARGIN = 30
"""A tensor of one value can move by chance much less than rounding moved it."""


@dataclass(frozen=True)
class Departure:
    tensor: int
    match: Match
    stretch: Stretch
    got: Cases
    """What the stretch makes of the source's values."""
    error: Distance
    is_fault: bool
    """Otherwise rounding has added up, quantization has spoilt a mask, or an earlier guess was off."""
    is_confirmed: bool = True
    """Whether it is an output, or the source's values there made later tensors agree."""
    missing: int | None = None
    """The step that the model leaves out here, if that is all."""
    loses_mask: bool = False
    """Whether it differs only where the source has a mask, which quantization could not keep."""
    movers: tuple[int, ...] = ()
    """The ops that arrange an input of the stretch, if it is right once that input is in another order."""


@dataclass(frozen=True)
class StretchJudge:
    aligned: Alignment
    tolerance: Tolerance | None
    max_noise: float

    def judge(self, tensor: int, match: Match, stretch: Stretch, given: Values | None = None) -> Departure:
        """By the error that the stretch itself makes, when it is fed the source's values."""
        given, op = given or self.aligned.fed(stretch.anchors), self.aligned.slicer.op(stretch.ops[-1])
        got = self.aligned.model.alone([op.index], given).get(tensor, self.aligned.values[tensor])
        error = apart(match.values, got, self.aligned.slicer.tensor(tensor), self.tolerance)
        departure = Departure(tensor, match, stretch, got, error, is_fault=False)
        if error.agreement != "differs" or rounding_near_zero(op, error):
            return departure
        if noise := self.aligned.model.weight_noise.get(tensor):
            if error.noise <= min(self.max_noise, CHANCE_MARGIN * noise):
                return departure
            if error.noise <= FAULT_MARGIN * self.aligned.model.own_weight_noise(tensor, given, got):
                return departure
        loses_mask = self._differs_only_in_a_mask(tensor, match.values, got)
        return replace(departure, is_fault=not loses_mask, loses_mask=loses_mask)

    def _differs_only_in_a_mask(self, tensor: int, want: Cases, got: Cases) -> bool:
        """No code stands for an infinity, so a quantizer spoils the constant that a mask is made of."""
        if not self.aligned.model.has_codes(tensor) or want[0].shape != got[0].shape:
            return False
        masks = [is_mask(case) for case in want]
        if not any(mask.any() for mask in masks):
            return False
        rest = [
            [np.where(mask, 0, case) for mask, case in zip(masks, side, strict=True)] for side in (want, got)
        ]
        return is_within(
            apart(rest[0], rest[1], self.aligned.slicer.tensor(tensor)), self.aligned.allowance(tensor)
        )

    def explained(self, departure: Departure) -> Departure:
        """A fault may lie just before its stretch, in ops whose values the source has too."""
        return self._with_a_step_missing(departure) or self._with_an_input_reordered(departure) or departure

    def _is_cured_by(self, departure: Departure, anchor: int, values: Cases) -> bool:
        given = self.aligned.fed(departure.stretch.anchors) | {anchor: list(values)}
        return not self.judge(departure.tensor, departure.match, departure.stretch, given).is_fault

    def _with_an_input_reordered(self, departure: Departure) -> Departure | None:
        """A wrong TRANSPOSE still holds the source's values, and so does an NHWC tensor that is flattened."""
        for anchor in departure.stretch.anchors:
            movers, before = self._movers_before(anchor), self.aligned.matches[anchor]
            if movers and any(
                self._is_cured_by(departure, anchor, each) for each in self._orders(anchor, before)
            ):
                return replace(departure, movers=movers)
        return None

    def _movers_before(self, tensor: int) -> tuple[int, ...]:
        slicer, movers = self.aligned.slicer, []
        while (op := slicer.producers.get(tensor)) is not None and slicer.names[op] in MOVERS:
            movers.append(op)
            tensor = slicer.reads[op][0]
        return tuple(reversed(movers))

    def _orders(self, anchor: int, before: Match) -> Iterator[Cases]:
        """The anchor's values as each view of its step has them, and then in the other layouts."""
        own = self.aligned.values[anchor]
        steps = [step for step in members(before.equals) if self.aligned.source.steps[step].values]
        by_step = [
            layouts_between(self.aligned.source.steps[step].values[0].shape, own[0].shape)[0]
            for step in steps
        ]
        tries = [
            (rank, step, each)
            for step, layouts in zip(steps, by_step, strict=True)
            for rank, each in enumerate(layouts)
        ]
        for _, step, layout in sorted(tries, key=lambda each: each[:2])[:MAX_ORDERS]:
            values = self.aligned.source.match_for(step, layout, own).values
            yield values if before.factor == 1 else [case * before.factor for case in values]

    def _with_a_step_missing(self, departure: Departure) -> Departure | None:
        """An op that lost its fused activation agrees with an earlier step, and its reader looks wrong."""
        stretch, cleared = departure.stretch, self.aligned.cleared()
        for anchor in stretch.anchors:
            readers = self.aligned.slicer.readers[anchor]
            serves_others = any(
                written in cleared for op in readers for written in self.aligned.slicer.writes[op]
            )
            if serves_others or anchor in self.aligned.fixed or anchor not in self.aligned.slicer.producers:
                continue
            for match in self._later_versions(anchor, departure):
                if self._is_cured_by(departure, anchor, match.values):
                    earlier = self.judge(anchor, match, self.aligned.stretch_to(anchor))
                    return replace(earlier, missing=match.step) if earlier.is_fault else None
        return None

    def _later_versions(self, anchor: int, departure: Departure) -> list[Match]:
        """What the source makes of an anchor before the departure, in its shape and with no product."""
        source, before, known = self.aligned.source, self.aligned.matches[anchor], departure.stretch.known
        if before.layout is None:
            return []
        shapes = [case.shape for case in source.steps[before.step].values]
        later = [
            step
            for step in list(members(source.ancestors[departure.match.step] & ~known))[:LOOKAHEAD]
            if step != departure.match.step
            and source.ancestors[step] & before.equals
            and [case.shape for case in source.steps[step].values] == shapes
            and not source.products_in(source.ancestors[step] & ~known)
        ]
        return [source.match_for(step, before.layout, self.aligned.values[anchor]) for step in later]
