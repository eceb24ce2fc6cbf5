"""Reading off a compiled model which ops of its source the real compiler mapped.

The compiler's log counts op types and names no node. The compiled file does better: each Edge TPU op keeps
the names of the tensors at its edge, and the ops that lie between those in the source are the mapped ones.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from inspector.errors import InputError
from inspector.model.graph import Op, Subgraph, Tensor
from inspector.model.loading import ModelLike, load
from inspector.model.model import Model
from inspector.results import Basis, Result
from inspector.targets.edgetpu.check import COMPILED_OP, EdgeTpuCheck, check_edgetpu
from inspector.targets.placement.partition import Partition, ops_on_cpu
from inspector.targets.placement.tracing import CompiledGraph


@dataclass(frozen=True, kw_only=True, repr=False)
class EdgeTpuMapping(Result):
    """Where the compiler put each op of the main subgraph. All ops are the source's, except `added`."""

    view = "edgetpu"

    model: Model
    compiled: tuple[Model, ...]
    partitions: tuple[Partition, ...]
    absent: tuple[Op, ...]
    """In none of the compiled files: removed as unused, or in a segment that was not given."""
    added: tuple[Op, ...]
    """CPU ops of the compiled files that the source lacks."""
    doubts: tuple[str, ...]
    """Signs that the files were compiled from the same graph with other weights or calibration."""
    prediction: EdgeTpuCheck

    @cached_property
    def on_cpu(self) -> tuple[Op, ...]:
        return ops_on_cpu(self.partitions)

    @cached_property
    def mapped(self) -> tuple[Op, ...]:
        ops = [op for partition in self.partitions if partition.device == "edgetpu" for op in partition.ops]
        return tuple(sorted(ops, key=lambda op: op.index))

    @cached_property
    def surprises(self) -> tuple[Op, ...]:
        """The ops that the prediction puts on the other device."""
        predicted = {op.index for op in self.prediction.on_cpu if op.subgraph.index == 0}
        ops = [op for op in self.mapped if op.index in predicted]
        return tuple(
            sorted(ops + [op for op in self.on_cpu if op.index not in predicted], key=lambda op: op.index)
        )

    @property
    def ok(self) -> bool:
        """Whether the compiler mapped every op that the files hold."""
        return not self.on_cpu and not self.added

    @property
    def basis(self) -> Basis:
        return "measured"


def recover_mapping(model: ModelLike, compiled: ModelLike | Sequence[ModelLike]) -> EdgeTpuMapping:
    """Which ops the real compiler mapped, beside the prediction. `compiled` may be a list of `-n` segments.

    Raises InputError unless the compiled graph fits onto the source. The weights cannot be compared, since
    the compiler packs them into a closed format.
    """
    model = load(model)
    several_files = isinstance(compiled, list | tuple)
    files = tuple(map(load, cast(Sequence[ModelLike], compiled if several_files else [compiled])))
    if any(opcode.name == COMPILED_OP for opcode in model.opcodes):
        raise InputError(
            f"{model.name} is itself compiled. Give the compiler's input first, then its output."
        )
    if not files or not all(file.subgraphs for file in (model, *files)):
        raise InputError("A mapping needs a model and its compiled form, each with a subgraph.")
    source = model.subgraphs[0]
    graphs = [_EdgeTpuGraph(source, file.subgraphs[0]) for file in files]
    partitions = tuple(partition for graph in graphs for partition in graph.placed)
    placed = np.bincount([i for p in partitions for i in p.op_indices], minlength=len(source.ops))
    several = any(sum(p.device == "edgetpu" for p in graph.placed) > 1 for graph in graphs)
    if placed.max(initial=0) > 1 and len(files) > 1:
        raise InputError(
            f"Op {placed.argmax()} of {model.name} is in two of the files. Give each segment once."
        )
    return EdgeTpuMapping(
        model=model,
        compiled=files,
        partitions=partitions,
        absent=tuple(Op(source, index) for index in np.flatnonzero(placed == 0).tolist()),
        added=tuple(op for graph in graphs for op in graph.added),
        doubts=tuple(doubt for graph in graphs for doubt in graph.doubts()),
        prediction=check_edgetpu(model, multiple_subgraphs=several),
    )


class _EdgeTpuGraph(CompiledGraph):
    """The user gives both files, so all that does not fit is an error."""

    compiled_op = COMPILED_OP

    def __init__(self, source: Subgraph, compiled: Subgraph) -> None:
        super().__init__(source, compiled)
        self._require(compiled.inputs + compiled.outputs)
        self._require_no_other_compiler()
        self.placed = self.partitions("edgetpu")
        if source.ops and not any(partition.op_indices for partition in self.placed):
            raise self._misfit("it holds none of the source's ops, and no Edge TPU op that stands for them")

    def _require_no_other_compiler(self) -> None:
        for op in self.added:
            if op.opcode.kind != "builtin":
                raise InputError(
                    f"{self._compiled.model.name} is not the Edge TPU compiler's output: it holds the op "
                    f"{op.name!r}, which the source lacks. It may be from another compiler, such as Vela."
                )

    def _misfit(self, cause: str) -> InputError:
        return InputError(
            f"{self._compiled.model.name} was not compiled from {self._source.model.name}: {cause}. "
            "Give the very file that the compiler read."
        )

    def _require(self, tensors: Sequence[Tensor | None]) -> None:
        for tensor in tensors:
            if tensor and tensor.index not in self._tensors and not tensor.is_variable:
                raise self._misfit(
                    f"the source has no tensor {tensor.name!r} of {tensor.dtype}{list(tensor.shape)}"
                )

    def _results_of(self, op: Op) -> list[int]:
        self._require(op.inputs + op.outputs)
        return super()._results_of(op)

    def _on_input_not_handed(self, op: Op, tensor: Tensor) -> None:
        raise self._misfit(f"its Edge TPU op {op.index} would need the input {tensor.name!r}")

    def doubts(self) -> list[str]:
        doubts = []
        for op in self._compiled.ops:
            for tensor in filter(None, op.inputs + op.outputs if op.name == COMPILED_OP else ()):
                original = (
                    Tensor(self._source, self._tensors[tensor.index])
                    if tensor.index in self._tensors
                    else tensor
                )
                ours, theirs = tensor.quantization, original.quantization
                if ours and theirs and not math.isclose(ours.scale, theirs.scale, rel_tol=1e-3):
                    doubts.append(
                        f"{tensor.name!r} has the scale {ours.scale:.6g} in {self._compiled.model.name}, "
                        f"and {theirs.scale:.6g} in the source."
                    )
        return doubts
