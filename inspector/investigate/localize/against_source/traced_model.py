"""A model's activations on the traced cases, and what they become when a source's values are put in."""

from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy.distance import Cases, Values
from inspector.conversion.sources.float_twin import float_twin, is_quantized
from inspector.investigate.localize.against_source.matching import apart
from inspector.investigate.op_by_op.activations import Tracer, input_values
from inspector.model.edit.slicing import Slicer
from inspector.model.model import Model
from inspector.model.signatures import Signature
from inspector.model.values import quantization_of
from inspector.runtimes.inputs.fitting import Arrays
from inspector.runtimes.runner import PieceRunner

OPS_AT_ONCE = 64


class TracedModel:
    """A quantized model is traced as its float twin, so that no activation is rounded or clipped."""

    def __init__(
        self, model: Model, signature: Signature, cases: Sequence[Arrays], runner: PieceRunner
    ) -> None:
        """`cases` hold real values."""
        self.is_twin = is_quantized(model)
        self.slicer = Slicer(float_twin(model) if self.is_twin else model, signature.subgraph)
        self._model, self._runner, self._count = model, runner, len(cases)
        self._tracer = Tracer(self.slicer, len(cases))
        self._inputs: Values = {
            tensor: [_as_fed(case, self.slicer.tensor(tensor).dtype) for case in values]
            for tensor, values in input_values(signature, cases).items()
        }
        traced = self._tracer.chained(runner, self._inputs)
        self.values: Values = traced.values
        self.failures = traced.failures

    @property
    def has_steady_shapes(self) -> bool:
        return all(len({case.shape for case in cases}) == 1 for cases in self.values.values())

    def has_codes(self, tensor: int) -> bool:
        """Whether the file itself quantizes it."""
        return quantization_of(self._model.subgraphs[self.slicer.subgraph.index].tensors[tensor]) is not None

    @cached_property
    def _jittered(self) -> Tracer:
        twin = float_twin(self._model, jitter=True)
        return Tracer(Slicer(twin, self.slicer.subgraph.index), self._count)

    @cached_property
    def weight_noise(self) -> dict[int, float]:
        """By tensor, the share of the signal that rounding all weights before it can add."""
        if not self.is_twin:
            return {}
        moved = self._jittered.chained(self._runner, self._inputs).values
        return {t: self._noise(t, self.values[t], moved[t]) for t in moved.keys() & self.values.keys()}

    def own_weight_noise(self, tensor: int, given: Values, plain: Cases) -> float:
        """The same for the weights between the `given` tensors and this one, whose value is then `plain`."""
        if not self.is_twin:
            return 0.0
        moved = self._jittered.isolated(self._runner, [self.slicer.producers[tensor]], given).values
        return self._noise(tensor, plain, moved[tensor]) if tensor in moved else 0.0

    def _noise(self, tensor: int, plain: Cases, moved: Cases) -> float:
        noise = apart(plain, moved, self.slicer.tensor(tensor)).noise
        return noise if np.isfinite(noise) else 0.0

    def alone(self, ops: Sequence[int], given: Values, runner: PieceRunner | None = None) -> Values:
        """The outputs of the ops. What they read is `given`, or is computed from that."""
        return self._tracer.isolated(runner or self._runner, ops, given).values

    def ops_after(self, tensor: int, fixed: Container[int]) -> list[int]:
        """Those whose inputs change with the tensor, in order. `fixed` tensors do not change."""
        slicer, changed, ops = self.slicer, {tensor}, []
        for op in range(slicer.producers.get(tensor, -1) + 1, len(slicer.names)):
            if not changed.isdisjoint(slicer.reads[op]):
                changed.update(written for written in slicer.writes[op] if written not in fixed)
                ops.append(op)
        return ops

    def rerun(
        self, ops: Sequence[int], values: Values, fixed: Container[int], at_once: int = OPS_AT_ONCE
    ) -> Iterator[list[int]]:
        """Brings the ops' outputs in `values` up to date, some ops at a time. Yields the new tensors."""
        for tensor in self._written(ops, fixed):
            values.pop(tensor, None)
        for start in range(0, len(ops), at_once):
            some = ops[start : start + at_once]
            made = self.alone(some, values)
            new = [tensor for tensor in self._written(some, fixed) if tensor in made]
            values.update((tensor, made[tensor]) for tensor in new)
            yield new

    def _written(self, ops: Iterable[int], fixed: Container[int]) -> list[int]:
        return [tensor for op in ops for tensor in self.slicer.writes[op] if tensor not in fixed]


def _as_fed(case: NDArray[Any], dtype: str) -> NDArray[Any]:
    return np.asarray(case, object if dtype == "string" else dtype)
