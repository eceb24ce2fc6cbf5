"""Which tensors of a model agree with its source, and how that changes with its values put in."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from inspector.accuracy.distance import Cases, Values
from inspector.investigate.localize.against_source.matching import (
    Match,
    SourceIndex,
    StepSet,
    apart,
    is_telling,
    is_within,
    members,
)
from inspector.investigate.localize.against_source.traced_model import TracedModel

MOVERS = ("RESHAPE", "TRANSPOSE", "SQUEEZE", "EXPAND_DIMS", "CAST")
"""Ops that change no value. In a float twin, CAST stands for QUANTIZE and DEQUANTIZE."""
LOOKAHEAD = 48
"""In ops. A wrong tensor's readers agree again within a layer or two."""
MATCHING_MARGIN = 2
"""In units of the noise from moving every weight by half a step, which is 1.7 times that of real rounding."""
MAX_ALLOWANCE = 0.5


@dataclass(frozen=True)
class Stretch:
    """The ops that lead to a tensor from the nearest tensors that agree with the source."""

    ops: tuple[int, ...]
    anchors: tuple[int, ...]
    """The agreeing tensors that they read."""
    known: StepSet
    """The steps that those stand for, and all before them."""


class Alignment:
    def __init__(self, model: TracedModel, source: SourceIndex, expected: Values) -> None:
        """`expected` are the source's outputs, by the model's tensors."""
        self.model, self.source, self.slicer = model, source, model.slicer
        self.values = dict(model.values)
        self.outputs = {
            t: self._output_match(t, values) for t, values in expected.items() if t in self.values
        }
        self.matches: dict[int, Match] = {}
        self.vouching: set[int] = set()
        """The matched tensors whose agreeing shows that the ops before them are right."""
        self.fixed: set[int] = set()
        """Those that hold the source's values in place of their own."""
        self._match_anew(self.values)

    def allowance(self, tensor: int) -> float:
        """The share of its signal that the rounding of weights can explain."""
        return min(MATCHING_MARGIN * self.model.weight_noise.get(tensor, 0.0), MAX_ALLOWANCE)

    def fed(self, tensors: Iterable[int]) -> Values:
        """The source's values for these matched tensors, unless they have another shape."""
        fed = Values()
        for tensor in tensors:
            theirs, own = self.matches[tensor].values, self.values[tensor]
            fed[tensor] = list(theirs if theirs[0].shape == own[0].shape else own)
        return fed

    def stretch_to(self, tensor: int) -> Stretch:
        slicer, ops, anchors, pending = self.slicer, set(), set(), [tensor]
        while pending:
            op = slicer.producers.get(pending.pop())
            if op is None or op in ops:
                continue
            ops.add(op)
            for read in slicer.reads[op]:
                if read in self.matches:
                    anchors.add(read)
                elif read in slicer.activations and read not in slicer.from_constants:
                    pending.append(read)
        known = self.source.behind(self.matches[anchor].step for anchor in anchors)
        return Stretch(tuple(sorted(ops)), tuple(sorted(anchors)), known)

    def suspects(self) -> list[int]:
        """The unmatched tensors that reach an output through no vouching one, in the model's order."""
        slicer, seen, pending = self.slicer, set(), list(self.outputs)
        while pending:
            tensor = pending.pop()
            is_computed = tensor in slicer.producers and tensor not in slicer.from_constants
            if is_computed and tensor in self.values and tensor not in seen and tensor not in self.vouching:
                seen.add(tensor)
                pending += slicer.reads[slicer.producers[tensor]]
        return sorted(seen - self.matches.keys(), key=lambda tensor: (slicer.producers[tensor], tensor))

    def cleared(self) -> set[int]:
        """The tensors from which one that vouches is computed."""
        slicer, cleared = self.slicer, self.vouching - self.fixed
        for reads, writes in zip(reversed(slicer.reads), reversed(slicer.writes), strict=True):
            if not cleared.isdisjoint(writes):
                cleared.update(tensor for tensor in reads if tensor not in self.fixed)
        return cleared

    def restores(self, tensor: int, match: Match) -> bool:
        """Whether a later tensor agrees once this one does, before any that agrees now stops."""
        values, fixed = self.values | {tensor: list(match.values)}, self.fixed | {tensor}
        ops = self.model.ops_after(tensor, fixed)[:LOOKAHEAD]
        for tensors in self.model.rerun(ops, values, fixed, at_once=LOOKAHEAD // 4):
            for later in tensors:
                if later in self.vouching and not self._equals(later, self.matches[later], values[later]):
                    return False
                if later not in self.matches and self._follows(later, values[later], match.step):
                    return True
        return False

    def accept(self, tensor: int, match: Match) -> None:
        self.matches[tensor] = match
        if is_telling(match.values, self.values[tensor]):
            self.vouching.add(tensor)

    def fix(self, tensor: int, match: Match) -> None:
        """Put the source's values in, and run and match all that follows again."""
        self.matches[tensor] = match
        self.values |= self.fed([tensor])
        self.fixed.add(tensor)
        self.vouching.add(tensor)
        ops = self.model.ops_after(tensor, self.fixed)
        for stale in {written for op in ops for written in self.slicer.writes[op]} - self.fixed:
            self.matches.pop(stale, None)
            self.vouching.discard(stale)
        for tensors in self.model.rerun(ops, self.values, self.fixed):
            self._match_anew(tensors)

    def _output_match(self, tensor: int, expected: Cases) -> Match:
        with np.errstate(all="ignore"):
            values = [case.astype(self.values[tensor][0].dtype) for case in expected]
        found = self.source.find(values, self.slicer.tensor(tensor))
        return replace(found, values=values) if found else Match(len(self.source.steps) - 1, 0, None, values)

    def _equals(self, tensor: int, match: Match, values: Cases) -> bool:
        return is_within(apart(match.values, values, self.slicer.tensor(tensor)), self.allowance(tensor))

    def _match(self, tensor: int, values: Cases) -> Match | None:
        """An output must equal the source's own, and in its order."""
        if output := self.outputs.get(tensor):
            return output if self._equals(tensor, output, values) else None
        return self.source.find(values, self.slicer.tensor(tensor), self.allowance(tensor))

    def _match_anew(self, tensors: Iterable[int]) -> None:
        for tensor in tensors:
            is_computed = tensor not in self.slicer.from_constants
            match = self._match(tensor, self.values[tensor]) if is_computed else None
            if match and not self._was_not_changed(tensor, match):
                self.accept(tensor, match)

    def _was_not_changed(self, tensor: int, match: Match) -> bool:
        """An op that should compute something is not right just because it hands on its input."""
        op = self.slicer.producers.get(tensor)
        if op is None or tensor in self.outputs or self.slicer.names[op] in MOVERS:
            return False
        inputs = (self.matches.get(read) for read in self.slicer.reads[op])
        return any(each and each.step == match.step and each.layout == match.layout for each in inputs)

    def _follows(self, tensor: int, values: Cases, step: int) -> bool:
        """Whether the values are those of a step that is computed from this one. A mere view of it is not."""
        found = self._match(tensor, values)
        if found is None or tensor in self.outputs:
            return found is not None
        is_later = self.source.behind(members(found.equals)) >> step & 1 and not found.equals >> step & 1
        return bool(is_later) and is_telling(found.values, values)
