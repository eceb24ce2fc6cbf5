"""Making a model out of some ops of another, at a cost that depends only on those ops."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.errors import InputError, ModelError
from inspector.model.edit.cutting import Cut, write_cut
from inspector.model.edit.tree import require_rewritable
from inspector.model.graph import Op, Tensor
from inspector.model.model import Model
from inspector.model.opcodes import RANDOM_OPS
from inspector.model.signatures import Signature, read_signature
from inspector.model.values import is_array_type, is_number_type

UNPACKERS = ("DEQUANTIZE", "DENSIFY")

_HANDLES = ("VAR_HANDLE", "HASHTABLE")


@dataclass(frozen=True)
class Piece:
    """A model, and where its ops, inputs and outputs are in the subgraph that it was cut from."""

    model: Model
    ops: tuple[int, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]

    @cached_property
    def signature(self) -> Signature:
        """Its inputs and outputs are in the order of `inputs` and `outputs`."""
        return read_signature({}, self.model.subgraphs[0])


class Slicer:
    """Reads a subgraph once, and cuts any number of pieces out of it."""

    def __init__(self, model: Model, subgraph: int = 0) -> None:
        if not 0 <= subgraph < len(model.subgraphs):
            raise InputError(f"{model.name} has no subgraph {subgraph}: it has {len(model.subgraphs)}.")
        self.model, self.subgraph = model, model.subgraphs[subgraph]
        require_rewritable(model)
        topology = self.subgraph.topology
        if len(damaged := topology.damaged_ops()):
            raise ModelError(f"{model.name} is damaged: op {damaged[0]} names a tensor that does not exist.")
        self.names: list[str] = self.subgraph.op_columns.by_opcode(lambda opcode: opcode.name, "").tolist()
        self.reads, self.writes = topology.tensors_by_op("inputs"), topology.tensors_by_op("outputs")
        self.producers = {tensor: op for tensor, op in enumerate(topology.producers.tolist()) if op >= 0}
        self._graph_outputs = set(self.subgraph.output_indices)
        self.unpacked: dict[int, int] = {}
        """Weights that an op only unpacks, each with the constant that it comes from."""
        self._find_unpacked()
        computed = {*self.producers, *(tensor.index for tensor in self.subgraph.inputs)} - set(self.unpacked)
        tensors = self.subgraph.tensor_columns
        can_be_fed = tensors.by_dtype(is_array_type, bool) & ~tensors.is_variable
        self.activations = computed.intersection(np.flatnonzero(can_be_fed).tolist())
        """The tensors that can be the input of one model and the output of another."""
        self._initializers = [op for op, name in enumerate(self.names) if name == "CALL_ONCE"]

    @cached_property
    def readers(self) -> dict[int, list[int]]:
        return self.subgraph.topology.consumers_by_tensor()

    def op(self, index: int) -> Op:
        return Op(self.subgraph, index)

    def tensor(self, index: int) -> Tensor:
        return Tensor(self.subgraph, index)

    @cached_property
    def activation_bytes(self) -> list[float]:
        """For each op, about how much its outputs hold, by the shapes that the file stores."""
        tensors, producers = self.subgraph.tensor_columns, self.subgraph.topology.producers
        sizes = tensors.by_dtype(
            lambda dtype: np.dtype(dtype).itemsize if is_number_type(dtype) else 1, float
        )
        np.multiply.at(sizes, tensors.shape.rows, np.abs(tensors.shape.flat))
        sizes[list(self.unpacked)] = 0
        is_made = producers >= 0
        totals: list[float] = np.bincount(producers[is_made], sizes[is_made], len(self.names)).tolist()
        return totals

    def unpacks_weights(self, op: int) -> bool:
        return not self.unpacked.keys().isdisjoint(self.writes[op])

    def unpacked_values(self, index: int) -> NDArray[Any]:
        """What an op that unpacks weights should give."""
        tensor, source = self.tensor(index), self.tensor(self.unpacked[index])
        return np.asarray(source.data if tensor.dtype == source.dtype else source.dequantized, tensor.dtype)

    @cached_property
    def from_constants(self) -> set[int]:
        """The activations that are computed from constants alone, such as reshaped weights."""
        found: set[int] = set()
        for op, (reads, writes) in enumerate(zip(self.reads, self.writes, strict=True)):
            is_fixed = (t in found or t in self.unpacked or self._is_constant(t) for t in reads)
            if reads and all(is_fixed) and not self.names[op].startswith(RANDOM_OPS):
                found.update(self.activations.intersection(writes))
        return found

    def _is_constant(self, index: int) -> bool:
        return index not in self.activations and self.tensor(index).is_constant

    def _find_unpacked(self) -> None:
        """Delegates take a layer only if its weights are constant, so these must stay with the layer."""
        for name, reads, writes in zip(self.names, self.reads, self.writes, strict=True):
            if name in UNPACKERS and len(reads) == len(writes) == 1 and writes[0] not in self._graph_outputs:
                source = self.unpacked.get(reads[0], reads[0])
                if self.tensor(source).is_constant:
                    self.unpacked[writes[0]] = source

    def with_support(self, ops: Iterable[int], fed: Container[int], *, initialize: bool = True) -> list[int]:
        """The ops, and those that make whatever they read that is not `fed`, in execution order."""
        chosen = set(ops)
        pending = list(chosen)
        while pending:
            op = pending.pop()
            needed = [self.producers[t] for t in self.reads[op] if t not in fed and t in self.producers]
            # An op that calls a subgraph may use a handle in there.
            if initialize and (self.names[op] in _HANDLES or self._calls(op)):
                needed += self._initializers
            pending += [other for other in dict.fromkeys(needed) if other not in chosen]
            chosen.update(needed)
        return sorted(chosen)

    def _calls(self, op: int) -> bool:
        return bool(self._initializers and self.op(op).called_subgraphs)

    def leaving(self, ops: Iterable[int]) -> list[int]:
        """What the ops make for others: the subgraph's own outputs, then what is read outside or never."""
        inside = set(ops)
        made = [t for op in sorted(inside) for t in self.writes[op] if t in self.activations]
        handed_on = [t for t in made if t not in self.readers or not inside.issuperset(self.readers[t])]
        own = [t for t in self.subgraph.output_indices if self.producers.get(t) in inside]
        own = [tensor for tensor in own if tensor in self.activations]
        return list(dict.fromkeys(own + handed_on))

    def cut(
        self,
        ops: Iterable[int],
        outputs: Iterable[int] | None = None,
        *,
        detached: Container[int] = (),
        shapes: Mapping[int, tuple[int, ...]] | None = None,
        constants: Mapping[int, NDArray[Any]] | None = None,
        keep_unused_opcodes: bool = False,
        lazy: bool = False,
    ) -> Piece:
        """A model of exactly these ops, with the weights, opcodes and subgraphs that they use.

        An activation that none of them makes becomes an input. So does a `detached` one, whose producer then
        writes a copy. `shapes` are stored for inputs. `constants` are values to store for tensors
        that none of the ops makes. For `lazy`, see `Model.with_pieces`.
        """
        ops = sorted(ops)
        outputs = list(dict.fromkeys(self.leaving(ops) if outputs is None else outputs))
        made = {tensor for op in ops for tensor in self.writes[op]}
        read = dict.fromkeys(tensor for op in ops for tensor in self.reads[op])
        own_inputs = {tensor: place for place, tensor in enumerate(self.subgraph.input_indices)}
        stored = {t: values for t, values in (constants or {}).items() if t in read and t not in made}
        fed_tensors = (t for t in read if t in self.activations and t not in stored)
        inputs = [t for t in fed_tensors if t not in made or t in detached]
        inputs.sort(key=lambda tensor: own_inputs.get(tensor, len(own_inputs)))
        given_shapes = {t: self._as_input(t, shapes[t]) for t in inputs if t in shapes} if shapes else {}
        cut = Cut(
            self.subgraph,
            ops,
            inputs,
            outputs,
            stand_ins=[*inputs, *stored],
            data={tensor: values.tobytes() for tensor, values in stored.items()},
            shapes=given_shapes | {tensor: (values.shape, None) for tensor, values in stored.items()},
        )
        model = write_cut(cut, keep_unused_opcodes, lazy=lazy)
        return Piece(model, tuple(ops), tuple(inputs), tuple(outputs))

    def _as_input(self, index: int, shape: tuple[int, ...]) -> tuple[Sequence[int], Sequence[int] | None]:
        """The shape, and the shape signature. It keeps its dynamic sizes, if the shape fits them."""
        signature = self.subgraph.tensor_columns.shape_signature[index]
        has_same_rank = 0 < len(shape) == len(signature)
        if has_same_rank and all(wanted in (-1, size) for wanted, size in zip(signature, shape, strict=True)):
            return shape, signature
        return shape, None
