"""Reading off Vela's output where each op of its source runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from inspector.diffing.tensor_matching import uniquely_named
from inspector.model.edit.editor import Editor
from inspector.model.graph import Op, Tensor
from inspector.model.model import Model
from inspector.model.options.ethos_u import ETHOS_U_OP
from inspector.targets.placement.partition import Device, Partition
from inspector.targets.placement.tracing import CompiledGraph


@dataclass(frozen=True)
class Trace:
    partitions: tuple[Partition, ...]
    removed: tuple[Op, ...]
    """The source's ops that run nowhere."""
    added: tuple[Op, ...]
    """The compiled model's CPU ops that the source lacks."""


def trace(source: Model, named: Model, compiled: Model, device: Device) -> Trace:
    """`named` is the source as `with_unique_names` gives it, and `compiled` is Vela's output for that."""
    partitions: list[Partition] = []
    added = [op for extra in compiled.subgraphs[len(named.subgraphs) :] for op in extra.ops]
    for original, subgraph in zip(named.subgraphs, compiled.subgraphs, strict=False):
        graph = _VelaGraph(original, subgraph)
        # An NPU op that only fills part of a tensor has no output. Its ops count with the one that ends it.
        filled = [partition for partition in graph.partitions(device) if partition.op_indices]
        partitions += [replace(partition, _graph=source.subgraphs[original.index]) for partition in filled]
        added += graph.added
    placed = {(partition.subgraph, index) for partition in partitions for index in partition.op_indices}
    removed = [op for op in source.ops if (op.subgraph.index, op.index) not in placed]
    return Trace(tuple(partitions), tuple(removed), tuple(added))


def with_unique_names(model: Model) -> Model:
    """The same model if each computed tensor has a name of its own. Otherwise a copy in which it has.

    Names are all that ties Vela's output and its warnings to the source, and firmware often strips them.
    """
    named = uniquely_named(model.tensors)
    unclear = [tensor for tensor in model.tensors if tensor.name not in named and not tensor.is_constant]
    if not unclear:
        return model
    editor = Editor(model)
    for tensor in unclear:
        place = tensor.subgraph.index
        editor.tensors(place)[tensor.index]["name"] = f"{tensor.name}#{place}:{tensor.index}"
    return editor.snapshot(model.name)


class _VelaGraph(CompiledGraph):
    compiled_op = ETHOS_U_OP

    def _reliably_named(self) -> Sequence[Tensor]:
        """Vela names an NPU op's output after a tensor further up if it has optimised the last ops away."""
        graph = self._compiled
        from_npu = graph.topology.tensors_of("outputs", graph.op_columns.named(ETHOS_U_OP))
        return [tensor for tensor in graph.tensors if not from_npu[tensor.index]]

    def _candidates(self, op: Op) -> list[int]:
        if op.input_indices:
            return super()._candidates(op)
        return list(np.flatnonzero(self._source.op_columns.named(op.name)).tolist())  # such as CALL_ONCE

    def _results_of(self, op: Op) -> list[int]:
        """Found by who reads them. One output can stand for several of the source's tensors."""
        source, compiled = self._source, self._compiled
        uses = list(zip(compiled.output_indices, source.output_indices, strict=False))
        outputs = set(op.output_indices)
        readers = {reader for index in outputs for reader in compiled.topology.consumers(index)}
        for reader in readers & self.originals.keys():
            original = source.ops[self.originals[reader]]
            uses += zip(compiled.ops[reader].input_indices, original.input_indices, strict=False)
        # Only its name tells of one that goes straight to a later NPU op.
        self._match.pair_by_name(filter(None, op.outputs), source.tensors)
        results = [theirs for ours, theirs in uses if ours in outputs] + self._found(op.output_indices)
        return results + [index for write in self._writes_inside(op) for index in write.input_indices]

    def _ops_inside(self, op: Op, seen: set[int]) -> list[int]:
        return super()._ops_inside(op, seen) + [write.index for write in self._writes_inside(op)]

    def _writes_inside(self, op: Op) -> list[Op]:
        """A U85 can write variables. No output leads to such ops, so they count with the last NPU op."""
        if op.index != np.flatnonzero(self._compiled.op_columns.named(ETHOS_U_OP))[-1]:
            return []
        writes = np.flatnonzero(self._source.op_columns.named("ASSIGN_VARIABLE")).tolist()
        on_cpu = set(self.originals.values())
        return [Op(self._source, index) for index in writes if index not in on_cpu]
