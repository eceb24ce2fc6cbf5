"""Subgraphs, ops and tensors: light handles onto the columns that hold them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from inspector.display import Displayable
from inspector.model.calls import subgraph_fields
from inspector.model.columns import OpColumns, TensorColumns
from inspector.model.lists import OpList, TensorList
from inspector.model.opcodes import Opcode
from inspector.model.quantization import Blockwise, Quantization
from inspector.model.topology import Topology
from inspector.model.wire.reader import Tables

if TYPE_CHECKING:
    from inspector.model.model import Model
    from inspector.model.options.decoded import CustomOptions
    from inspector.model.weights import Sparsity
    from inspector.model.wire.extents import Extent


def versioning(module: str) -> Any:
    """`versioning` sits above this package, so the properties that offer its answers import it late."""
    return import_module(f"inspector.versioning.{module}")


class Subgraph:
    """One graph of a model. For work on every op or tensor, use its columns and its topology."""

    def __init__(self, model: Model, index: int, subgraphs: Tables) -> None:
        self.model = model
        self.index = index
        self._subgraphs = subgraphs
        self.quantizations: dict[int, Quantization | None] = {}
        """By tensor, what `quantization_of` has found. Measuring a tensor asks for its own many times."""

    @property
    def name(self) -> str:
        return self._subgraphs.vectors("name").text(self.index)

    @cached_property
    def op_table(self) -> Tables:
        return self._subgraphs.children_of(self.index, "operators")

    @cached_property
    def tensor_table(self) -> Tables:
        return self._subgraphs.children_of(self.index, "tensors")

    @property
    def ops(self) -> OpList:
        """In execution order."""
        return OpList(lambda index: Op(self, index), range(len(self.op_table)))

    @property
    def tensors(self) -> TensorList:
        return TensorList(lambda index: Tensor(self, index), range(len(self.tensor_table)))

    @property
    def input_indices(self) -> tuple[int, ...]:
        return self._subgraphs.vectors("inputs")[self.index]

    @property
    def output_indices(self) -> tuple[int, ...]:
        return self._subgraphs.vectors("outputs")[self.index]

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return tuple(filter(None, map(self.tensor_at, self.input_indices)))

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        return tuple(filter(None, map(self.tensor_at, self.output_indices)))

    @property
    def callers(self) -> tuple[Op, ...]:
        """The ops that run this subgraph: WHILE, IF, CALL_ONCE, composites and the like."""
        return self.model.callers.get(self.index, ())

    def tensor_at(self, index: int) -> Tensor | None:
        """None for -1, which marks an omitted input, and for any other index that names no tensor."""
        return Tensor(self, index) if 0 <= index < len(self.tensor_table) else None

    @cached_property
    def op_columns(self) -> OpColumns:
        return OpColumns(self.op_table, self.model.opcode_table)

    @cached_property
    def tensor_columns(self) -> TensorColumns:
        return TensorColumns(self.tensor_table, self.model.buffer_sizes)

    @cached_property
    def topology(self) -> Topology:
        return Topology(self.op_columns, len(self.tensor_table), self.output_indices)

    def __repr__(self) -> str:
        return f"<Subgraph {self.index} {self.name!r}: {len(self.ops)} ops, {len(self.tensors)} tensors>"


@dataclass(frozen=True, slots=True, repr=False)
class Op(Displayable):
    view = "graph_parts"

    subgraph: Subgraph
    index: int

    @property
    def row(self) -> int:
        """Its place in `model.ops`, and in the model's columns."""
        return int(self.subgraph.model.layout.op_rows(self.subgraph.index).start) + self.index

    def stored_fields(self) -> dict[str, Any]:
        """The op's whole table, in the form that `Model.to_tree` gives."""
        return self.subgraph.op_table.read(self.index)

    @property
    def opcode(self) -> Opcode:
        entry: int = self.subgraph.op_table.scalars("opcode_index").item(self.index)
        table = self.subgraph.model.opcode_table
        return (
            table[entry] if entry < len(table) else Opcode(entry, f"BAD_OPCODE_{entry}", 0, "builtin", -1, 0)
        )

    @property
    def name(self) -> str:
        return self.opcode.name

    @property
    def version(self) -> int:
        """The version that the file declares."""
        return self.opcode.version

    @property
    def input_indices(self) -> tuple[int, ...]:
        return self.subgraph.op_table.vectors("inputs")[self.index]

    @property
    def output_indices(self) -> tuple[int, ...]:
        return self.subgraph.op_table.vectors("outputs")[self.index]

    @property
    def inputs(self) -> tuple[Tensor | None, ...]:
        """An omitted input is None, so that the others keep their positions."""
        return tuple(map(self.subgraph.tensor_at, self.input_indices))

    @property
    def outputs(self) -> tuple[Tensor | None, ...]:
        return tuple(map(self.subgraph.tensor_at, self.output_indices))

    @property
    def options(self) -> dict[str, Any]:
        """The builtin options under the schema's names, with enums by name."""
        entry = self.stored_fields()
        return plain_fields(entry.get("builtin_options") or entry.get("builtin_options_2") or {})

    @property
    def called_subgraphs(self) -> dict[str, int]:
        """The index of each subgraph that this op runs, under the name of the option that holds it."""
        options, called = self.options, dict[str, int]()
        for name in subgraph_fields(options):
            if isinstance(options[name], tuple):
                called |= {f"{name}[{place}]": index for place, index in enumerate(options[name])}
            else:
                called[name] = options[name]
        return called

    @property
    def custom_options(self) -> CustomOptions:
        """The custom options, decoded. For a composite op, its attributes. Empty if there are none."""
        from inspector.model.options.decoding import decode_bytes

        if self.name == "STABLEHLO_COMPOSITE":
            return decode_bytes(bytes(self.options.get("composite_attributes", ())), None)
        return decode_bytes(self.custom_options_bytes, None if self.opcode.kind == "builtin" else self.name)

    @property
    def required_version(self) -> int:
        """The version that this node needs, by its types and options. 0 for an op that has no rule."""
        return int(versioning("required").requirement(self).version)

    @property
    def why(self) -> str:
        """The reason for `required_version`."""
        return str(versioning("required").requirement(self).why)

    @property
    def custom_options_bytes(self) -> bytes:
        table = self.subgraph.op_table
        offset, size = (
            table.scalars(f"large_custom_options_{f}").item(self.index) for f in ("offset", "size")
        )
        if offset > 1:
            return bytes(table.wire.source.read(offset, size))
        return table.vectors("custom_options").array(self.index).tobytes()

    def __repr__(self) -> str:
        return f"<Op {self.index} {self.name!r} v{self.version}>"


@dataclass(frozen=True, slots=True, repr=False)
class Tensor(Displayable):
    view = "graph_parts"

    subgraph: Subgraph
    index: int

    def stored_fields(self) -> dict[str, Any]:
        """The tensor's whole table, in the form that `Model.to_tree` gives."""
        return self.subgraph.tensor_table.read(self.index)

    @property
    def name(self) -> str:
        return self.subgraph.tensor_table.vectors("name").text(self.index)

    @property
    def dtype(self) -> str:
        """The schema's name in lower case: 'float32', 'int8', 'string'."""
        table = self.subgraph.tensor_table
        return table.wire.schema.dtype_name(table.scalars("type").item(self.index))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.subgraph.tensor_table.vectors("shape")[self.index]

    @property
    def shape_signature(self) -> tuple[int, ...]:
        """The shape, with -1 for each dimension that may be resized."""
        return self.subgraph.tensor_table.vectors("shape_signature")[self.index] or self.shape

    @property
    def quantization(self) -> Quantization | None:
        table = self.subgraph.tensor_table.children("quantization")
        scales = table.vectors("scale")[self.index]
        if not scales:
            return None
        axis = table.scalars("quantized_dimension").item(self.index)
        return Quantization(scales, table.vectors("zero_point")[self.index], axis)

    @property
    def blockwise(self) -> Blockwise | None:
        """Set where the scales are held by another tensor, one for each block of values."""
        stored = self.subgraph.tensor_table.children("quantization").read(self.index)
        if "block_size" not in stored.get("details", ()):
            return None
        return Blockwise(**plain_fields(stored["details"]))

    @property
    def sparsity(self) -> Sparsity | None:
        from inspector.model.weights import read_sparsity

        stored = self.subgraph.tensor_table.children("sparsity").read(self.index)
        return read_sparsity(stored) if stored else None

    @property
    def is_sparse(self) -> bool:
        return bool(self.subgraph.tensor_table.children("sparsity").positions[self.index])

    @property
    def is_variable(self) -> bool:
        return bool(self.subgraph.tensor_table.scalars("is_variable")[self.index])

    @property
    def buffer(self) -> int:
        return int(self.subgraph.tensor_table.scalars("buffer")[self.index])

    @property
    def nbytes(self) -> int:
        """The size of the stored values; 0 unless the tensor is a constant."""
        model, buffer = self.subgraph.model, self.buffer
        if buffer < len(model.buffer_sizes) and (size := model.buffer_sizes.item(buffer)):
            return int(size)
        external = model.external_weights.extents
        return len(external.get(self.external_buffer, ())) if external else 0

    @property
    def external_buffer(self) -> int:
        """The id under which its values are kept in another file, or 0."""
        return int(self.subgraph.tensor_columns.external_buffer.item(self.index))

    @property
    def extent(self) -> Extent:
        """The same bytes as `raw`, but not read yet."""
        model, buffer = self.subgraph.model, self.buffer
        if buffer < len(model.buffer_sizes) and model.buffer_sizes.item(buffer):
            return model.extent(model.buffer_starts.item(buffer), model.buffer_sizes.item(buffer))
        return model.external_weights.extents.get(self.external_buffer, model.extent(0, 0))

    @property
    def is_constant(self) -> bool:
        return self.nbytes > 0

    @property
    def raw(self) -> memoryview:
        """The stored bytes; empty unless the tensor is a constant."""
        return self.extent.read()

    @property
    def data(self) -> np.ndarray[Any, Any] | None:
        """A constant's values as a read-only array, or None.

        Sparse values come back dense, 2- and 4-bit ones as a byte each, and strings as bytes objects.
        """
        from inspector.model.weights import read_values

        return read_values(self) if self.is_constant else None

    @property
    def dequantized(self) -> np.ndarray[Any, Any] | None:
        """The real numbers that a constant stands for. The same as `data` unless it is quantized."""
        from inspector.model.weights import dequantize

        return dequantize(self) if self.is_constant else None

    @property
    def producer(self) -> Op | None:
        index: int = self.subgraph.topology.producers.item(self.index)
        return Op(self.subgraph, index) if index >= 0 else None

    @property
    def consumers(self) -> tuple[Op, ...]:
        return tuple(Op(self.subgraph, index) for index in self.subgraph.topology.consumers(self.index))

    def __repr__(self) -> str:
        return f"<Tensor {self.index} {self.name!r} {self.dtype}{list(self.shape_signature)}>"


def plain_fields(table: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(v.tolist()) if isinstance(v, np.ndarray) else v for name, v in table.items()}
