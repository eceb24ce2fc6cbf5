"""Making a model out of some ops of another, at a cost that depends only on those ops."""

from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from inspector.errors import InputError, ModelError
from inspector.model.calls import OPTION_UNIONS, subgraph_fields
from inspector.model.graph import Op, Tensor
from inspector.model.model import Model
from inspector.runtimes.inputs.fitting import can_feed

Entry: TypeAlias = dict[str, Any]

UNPACKERS = ("DEQUANTIZE", "DENSIFY")

RANDOM_OPS = ("RANDOM_", "MULTINOMIAL", "FlexRandom")
"""The starts of their names."""
_HANDLES = ("VAR_HANDLE", "HASHTABLE")
_CUSTOM_CALLERS = ("If", "While", "Experimental_If", "Experimental_While")
"""These name their subgraphs inside custom options, which we do not renumber."""


@dataclass(frozen=True)
class Piece:
    """A model, and where its ops, inputs and outputs lie in the subgraph that it was cut from."""

    model: Model
    ops: tuple[int, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


class Slicer:
    """Reads a subgraph once, and cuts any number of pieces out of it."""

    def __init__(self, model: Model, subgraph: int = 0, tree: Entry | None = None) -> None:
        if not 0 <= subgraph < len(model.subgraphs):
            raise InputError(f"{model.name} has no subgraph {subgraph}: it has {len(model.subgraphs)}.")
        self.model, self.subgraph = model, model.subgraphs[subgraph]
        self.tree = tree or model.to_tree()
        graph = self.tree["subgraphs"][subgraph]
        self.op_entries: list[Entry] = graph.get("operators", [])
        self.tensor_entries: list[Entry] = graph.get("tensors", [])
        self.names = [op.name for op in self.subgraph.ops]
        self.reads = [self._tensors_of(index, "inputs") for index in range(len(self.op_entries))]
        self.writes = [self._tensors_of(index, "outputs") for index in range(len(self.op_entries))]
        self.producers = {tensor: op for op, tensors in enumerate(self.writes) for tensor in tensors}
        self.readers: dict[int, list[int]] = {}
        for op, tensors in enumerate(self.reads):
            for tensor in tensors:
                self.readers.setdefault(tensor, []).append(op)
        self._graph_outputs = set(self.subgraph.output_indices)
        self.unpacked: dict[int, int] = {}
        """Weights that an op only unpacks, each with the constant that it comes from."""
        self._find_unpacked()
        computed = {*self.producers, *(tensor.index for tensor in self.subgraph.inputs)} - set(self.unpacked)
        self.activations = {t for t in computed if can_feed(self.tensor(t)) and not self.is_variable(t)}
        """The tensors that can be the input of one model and the output of another."""
        self._initializers = [op for op, name in enumerate(self.names) if name == "CALL_ONCE"]

    def sibling(self, subgraph: int) -> "Slicer":
        """For another subgraph of the model, which is not read again."""
        return Slicer(self.model, subgraph, self.tree)

    def op(self, index: int) -> Op:
        return Op(self.subgraph, index)

    def tensor(self, index: int) -> Tensor:
        return Tensor(self.subgraph, index)

    def is_variable(self, tensor: int) -> bool:
        return bool(self.tensor_entries[tensor]["is_variable"])

    def unpacks_weights(self, op: int) -> bool:
        return any(tensor in self.unpacked for tensor in self.writes[op])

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

    def _tensors_of(self, op: int, field: str) -> list[int]:
        indices = [int(index) for index in self.op_entries[op].get(field, ()) if index != -1]
        if not all(0 <= index < len(self.tensor_entries) for index in indices):
            raise ModelError(f"{self.model.name} is damaged: op {op} names a tensor that does not exist.")
        return list(dict.fromkeys(indices))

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
    ) -> Piece:
        """A model of exactly these ops, with the weights, opcodes and subgraphs that they use.

        An activation that none of them makes becomes an input. So does a `detached` one, whose producer then
        writes a copy. `shapes` are stored for inputs. `constants` are values to store for tensors
        that none of the ops makes.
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
        assembly = _Assembly(self)
        fed = {tensor: assembly.add_input(tensor, (shapes or {}).get(tensor)) for tensor in inputs}
        fed |= {tensor: assembly.add_constant(tensor, values) for tensor, values in stored.items()}
        entries = [assembly.add_op(self.op_entries[op], fed) for op in ops]
        if any(self.names[op] in _CUSTOM_CALLERS for op in ops):
            assembly.keep_subgraph_numbers()
        main = {
            "name": "main",
            "operators": entries,
            "inputs": [fed[tensor] for tensor in inputs],
            "outputs": [assembly.tensor(tensor) for tensor in outputs],
        }
        model = self.model.with_tree(assembly.finish(main, keep_unused_opcodes), keep_files=False)
        return Piece(model, tuple(ops), tuple(inputs), tuple(outputs))


class _Assembly:
    """The tables of a piece, filled as its ops ask for their parts."""

    def __init__(self, slicer: Slicer) -> None:
        self._slicer, self._tree = slicer, slicer.tree
        self._tensors: list[Entry] = []
        self._tensor_places: dict[int, int] = {}
        self._buffers: list[Entry] = [{}]
        self._buffer_places: dict[int, int] = {}
        self._subgraph_places: dict[int, int] = {}
        self._keeps_numbers = False
        self._callers: list[Entry] = []

    def tensor(self, index: int) -> int:
        if not 0 <= index < len(self._slicer.tensor_entries):
            return -1
        if index not in self._tensor_places:
            entry = self._with_buffer(self._slicer.tensor_entries[index])
            self._tensor_places[index] = self._append(entry)
            renumber_scales(entry, self.tensor)
        return self._tensor_places[index]

    def add_input(self, index: int, shape: tuple[int, ...] | None) -> int:
        entry = self._slicer.tensor_entries[index] | {"buffer": 0}
        if shape is not None:
            signature: Any = entry.get("shape_signature", ())
            fits = len(signature) == len(shape) and all(
                wanted in (-1, size) for wanted, size in zip(signature, shape, strict=True)
            )
            entry |= {"shape": shape, "shape_signature": signature if fits and shape else None}
        return self._append(entry)

    def add_constant(self, index: int, values: NDArray[Any]) -> int:
        self._buffers.append({"data": values.tobytes()})
        stored = {"buffer": len(self._buffers) - 1, "shape": values.shape, "shape_signature": None}
        return self._append(self._slicer.tensor_entries[index] | stored)

    def add_op(self, entry: Entry, fed: Mapping[int, int]) -> Entry:
        copy = self._copy_op(entry)
        copy["inputs"] = [fed[t] if t in fed else self.tensor(t) for t in map(int, entry.get("inputs", ()))]
        for field in ("outputs", "intermediates"):
            if field in entry:
                copy[field] = [self.tensor(int(index)) for index in entry[field]]
        return copy

    def keep_subgraph_numbers(self) -> None:
        self._keeps_numbers = True

    def finish(self, main: Entry, keep_unused_opcodes: bool) -> Entry:
        originals = self._tree["subgraphs"]
        graphs = [main | {"tensors": self._tensors}]
        order = list(range(1, len(originals))) if self._keeps_numbers else []
        self._subgraph_places = {index: index for index in order}

        def place(index: int) -> int:
            if 0 <= index < len(originals) and index not in self._subgraph_places:
                order.append(index)
                self._subgraph_places[index] = len(order)
            return self._subgraph_places.get(index, index)

        while self._callers or len(graphs) <= len(order):
            if self._callers:
                _renumber_calls(self._callers.pop(), place)
            else:
                graphs.append(self._copy_subgraph(originals[order[len(graphs) - 1]]))
        tree = {name: self._tree.get(name) for name in ("external_buffer_groups", "external_buffers")}
        return {name: table for name, table in tree.items() if table} | {
            "version": self._tree["version"],
            "operator_codes": self._opcodes(graphs, keep_unused_opcodes),
            "subgraphs": graphs,
            "buffers": self._buffers,
        }

    def _opcodes(self, graphs: list[Entry], keep_unused: bool) -> list[Entry]:
        """In their old order, since a runtime reports the first one that it lacks."""
        table, ops = self._tree.get("operator_codes", []), [op for g in graphs for op in g["operators"]]
        used = {op["opcode_index"] for op in ops}
        if max(used, default=-1) >= len(table):
            raise ModelError(f"{self._slicer.model.name} is damaged: an op has no entry in the opcode table.")
        if keep_unused:
            used |= {opcode.index for opcode in self._slicer.model.opcode_table if not opcode.count}
        places = {old: new for new, old in enumerate(sorted(used))}
        for op in ops:
            op["opcode_index"] = places[op["opcode_index"]]
        return [table[old] for old in places]

    def _copy_subgraph(self, graph: Entry) -> Entry:
        return _without_debug_link(graph) | {
            "tensors": [self._with_buffer(tensor) for tensor in graph.get("tensors", ())],
            "operators": [self._copy_op(op) for op in graph.get("operators", ())],
        }

    def _copy_op(self, entry: Entry) -> Entry:
        copy = _without_debug_link(entry)
        if any(subgraph_fields(copy.get(union, ())) for union in OPTION_UNIONS):
            self._callers.append(copy)
        return copy

    def _with_buffer(self, tensor: Entry) -> Entry:
        index, buffers = tensor["buffer"], self._tree.get("buffers", ())
        if index and index >= len(buffers):
            raise ModelError(f"{self._slicer.model.name} is damaged: a tensor names no buffer.")
        if index not in self._buffer_places and buffers and len(buffers[index].get("data", ())):
            self._buffer_places[index] = len(self._buffers)
            self._buffers.append(buffers[index])
        return tensor | {"buffer": self._buffer_places.get(index, 0)}

    def _append(self, tensor: Entry) -> int:
        self._tensors.append(tensor)
        return len(self._tensors) - 1


def renumber_scales(tensor: Entry, place: Callable[[int], int]) -> None:
    """Blockwise quantization keeps its scales and zero points in other tensors."""
    if "block_size" in (details := tensor.get("quantization", {}).get("details", {})):
        moved = {field: place(details[field]) for field in ("scales", "zero_points")}
        tensor["quantization"] = tensor["quantization"] | {"details": details | moved}


def _without_debug_link(entry: Entry) -> Entry:
    """A piece has no metadata for the link to point into."""
    return {name: value for name, value in entry.items() if name != "debug_metadata_index"}


def _renumber_calls(op: Entry, place: Callable[[int], int]) -> None:
    for union in OPTION_UNIONS:
        for name in subgraph_fields(op.get(union, ())):
            old = op[union][name]
            new = [place(int(index)) for index in old] if isinstance(old, np.ndarray) else place(old)
            op[union] = op[union] | {name: new}
