"""Tracing a compiler's output back to the ops of its source.

A compiler leaves some ops as they were, and packs the rest into custom ops. The tensors at the edge of such
an op are found in the source, and the ops that lie between them there are the ones that it holds.
"""

from collections.abc import Sequence
from typing import ClassVar

from inspector.diffing.tensor_matching import TensorMatch, uniquely_named
from inspector.model.graph import Op, Subgraph, Tensor
from inspector.targets.placement.partition import Device, Partition


class CompiledGraph:
    """One compiled subgraph, matched with its source. A subclass adds one compiler's habits."""

    compiled_op: ClassVar[str]

    def __init__(self, source: Subgraph, compiled: Subgraph) -> None:
        self._source, self._compiled = source, compiled
        self._match = TensorMatch(lambda own, other: own.dtype == other.dtype)
        self._tensors = self._match.pairs
        self.originals: dict[int, int] = {}
        """The index in the source of each op that was left on the CPU."""
        self._match_by_name()
        cpu_ops = [op for op in compiled.ops if op.name != self.compiled_op]
        # Names that repeat or are empty say nothing, so those tensors are found through their neighbours.
        for op in reversed(cpu_ops):
            self._match_op(op, [source.topology.producers.item(i) for i in self._found(op.output_indices)])
        taken = set(self.originals.values())
        for op in cpu_ops:
            if op.index not in self.originals:
                self._match_op(op, [index for index in self._candidates(op) if index not in taken])
                taken.add(self.originals.get(op.index, -1))
        self.added = [op for op in cpu_ops if op.index not in self.originals]
        """The CPU ops that the source lacks."""

    def partitions(self, device: Device) -> list[Partition]:
        """Of the source's ops, in the compiled file's running order."""
        stages: list[tuple[bool, list[int]]] = []
        seen = set(self.originals.values())
        for op in self._compiled.ops:
            if op.name == self.compiled_op:
                stages.append((True, self._ops_inside(op, seen)))
            elif op.index in self.originals:
                if not stages or stages[-1][0]:
                    stages.append((False, []))
                stages[-1][1].append(self.originals[op.index])
        source = self._source
        return [
            Partition(source.index, device if on_device else "cpu", tuple(sorted(set(indices))), source)
            for on_device, indices in stages
        ]

    def _found(self, indices: Sequence[int]) -> list[int]:
        return [self._tensors[index] for index in indices if index in self._tensors]

    def _reliably_named(self) -> Sequence[Tensor]:
        """The compiled tensors whose names mean what they meant in the source."""
        return self._compiled.tensors

    def _match_by_name(self) -> None:
        source, compiled = self._source, self._compiled
        self._match.pair_by_name(self._reliably_named(), source.tensors)
        # A compiler keeps the order of inputs and outputs, which tells apart those with no name of their own.
        named = uniquely_named(source.tensors)
        for ours, theirs in ((compiled.inputs, source.inputs), (compiled.outputs, source.outputs)):
            for tensor, original in zip(ours, theirs, strict=False):
                if len(ours) == len(theirs) and original.name not in named:
                    self._match.pair(tensor, original)

    def _candidates(self, op: Op) -> list[int]:
        """The source's ops that a CPU op may be, when its outputs do not say."""
        first_input = self._found(op.input_indices)[:1]
        return [reader for index in first_input for reader in self._source.topology.consumers(index)]

    def _match_op(self, op: Op, candidates: list[int]) -> None:
        for original in (Op(self._source, index) for index in candidates if index >= 0):
            if original.name == op.name:
                self.originals[op.index] = original.index
                self._match.pair_in_order(op.inputs, original.inputs)
                self._match.pair_in_order(op.outputs, original.outputs)
                return

    def _results_of(self, op: Op) -> list[int]:
        """The source's tensors that a compiled op computes."""
        return self._found(op.output_indices)

    def _on_input_not_handed(self, op: Op, tensor: Tensor) -> None:
        """A compiled op's results depend on an input of the source that the op is not handed."""

    def _ops_inside(self, op: Op, seen: set[int]) -> list[int]:
        """Walk the source back from a compiled op's outputs to its inputs."""
        source, edge = self._source, set(self._found(op.input_indices))
        model_inputs, inside = set(source.input_indices), []
        pending = self._results_of(op)
        while pending:
            tensor = source.tensor_at(pending.pop())
            if tensor is None or tensor.index in edge:
                continue
            if tensor.index in model_inputs:
                self._on_input_not_handed(op, tensor)
            if (producer := tensor.producer) and producer.index not in seen:
                seen.add(producer.index)
                inside.append(producer.index)
                pending += producer.input_indices
        return inside
