"""Subgraphs, ops and tensors: light handles onto the columns that hold them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np

from inspector.errors import ModelError
from inspector.model.opcodes import Opcode
from inspector.model.quantization import Quantization

if TYPE_CHECKING:
    from inspector.model.model import Model
    from inspector.model.wire import Ints, Tables

Item = TypeVar("Item")


class Handles(Sequence[Item]):
    """A list whose items are made when they are asked for."""

    def __init__(self, make: Callable[[int], Item], indices: Sequence[int]) -> None:
        self._make = make
        self.indices = indices

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[Item]:
        return map(self._make, self.indices)

    @overload
    def __getitem__(self, key: int) -> Item: ...
    @overload
    def __getitem__(self, key: slice) -> Handles[Item]: ...
    def __getitem__(self, key: int | slice) -> Item | Handles[Item]:
        if isinstance(key, slice):
            return Handles(self._make, self.indices[key])
        return self._make(self.indices[key])

    def __repr__(self) -> str:
        shown = [repr(item) for item in self[:20]]
        return "[" + ",\n ".join(shown + [f"... {len(self) - 20:,} more"] * (len(self) > 20)) + "]"


class Subgraph:
    """One graph of a model. For work on every op or tensor, read `op_table` and `tensor_table` by column."""

    def __init__(self, model: Model, index: int, subgraphs: Tables) -> None:
        self.model = model
        self.index = index
        self._subgraphs = subgraphs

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
    def ops(self) -> Handles[Op]:
        """In execution order."""
        return Handles(lambda index: Op(self, index), range(len(self.op_table)))

    @property
    def tensors(self) -> Handles[Tensor]:
        return Handles(lambda index: Tensor(self, index), range(len(self.tensor_table)))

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

    def tensor_at(self, index: int) -> Tensor | None:
        """None for -1, which marks an omitted input, and for any other index that names no tensor."""
        return Tensor(self, index) if 0 <= index < len(self.tensor_table) else None

    @cached_property
    def producers(self) -> Ints:
        """For each tensor, the index of the op that writes it, or -1."""
        outputs = self.op_table.vectors("outputs")
        producers = np.full(len(self.tensor_table), -1)
        valid = (outputs.flat >= 0) & (outputs.flat < len(producers))
        producers[outputs.flat[valid]] = outputs.rows[valid]
        return producers

    @cached_property
    def _uses(self) -> tuple[Ints, Ints]:
        """Every op input as a tensor index and an op index, sorted by tensor."""
        inputs = self.op_table.vectors("inputs")
        order = np.argsort(inputs.flat, kind="stable")
        return inputs.flat[order].astype(np.int64), inputs.rows[order]

    def consumer_indices(self, tensor_index: int) -> list[int]:
        tensors, ops = self._uses
        first, last = tensors.searchsorted((tensor_index, tensor_index + 1))
        return list(dict.fromkeys(ops[first:last].tolist()))

    def __repr__(self) -> str:
        return f"<Subgraph {self.index} {self.name!r}: {len(self.ops)} ops, {len(self.tensors)} tensors>"


@dataclass(frozen=True, slots=True, repr=False)
class Op:
    subgraph: Subgraph
    index: int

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
        table = self.subgraph.op_table
        entry = table.read(self.index)
        options = entry.get("builtin_options") or entry.get("builtin_options_2") or {}
        return {name: tuple(v.tolist()) if isinstance(v, np.ndarray) else v for name, v in options.items()}

    @property
    def custom_options_bytes(self) -> bytes:
        table = self.subgraph.op_table
        offset, size = (
            table.scalars(f"large_custom_options_{f}").item(self.index) for f in ("offset", "size")
        )
        if offset > 1:
            return bytes(table.wire.source.keep(offset, size))
        return table.vectors("custom_options").array(self.index).tobytes()

    def __repr__(self) -> str:
        return f"<Op {self.index} {self.name!r} v{self.version}>"


@dataclass(frozen=True, slots=True, repr=False)
class Tensor:
    subgraph: Subgraph
    index: int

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
    def is_variable(self) -> bool:
        return bool(self.subgraph.tensor_table.scalars("is_variable")[self.index])

    @property
    def buffer(self) -> int:
        return int(self.subgraph.tensor_table.scalars("buffer")[self.index])

    @property
    def is_constant(self) -> bool:
        sizes = self.subgraph.model.buffer_sizes
        return self.buffer < len(sizes) and bool(sizes[self.buffer])

    @property
    def raw(self) -> memoryview:
        """The stored bytes; empty unless the tensor is a constant."""
        return self.subgraph.model.buffer(self.buffer)

    @property
    def data(self) -> np.ndarray[Any, Any] | None:
        """A constant's values as a read-only array, or None."""
        if not self.is_constant:
            return None
        try:
            return np.frombuffer(self.raw, self.dtype).reshape(self.shape)
        except (TypeError, ValueError):
            raise ModelError(f"{self!r} is not stored as a plain array. Its bytes are in `.raw`.") from None

    @property
    def producer(self) -> Op | None:
        index: int = self.subgraph.producers.item(self.index)
        return Op(self.subgraph, index) if index >= 0 else None

    @property
    def consumers(self) -> tuple[Op, ...]:
        return tuple(Op(self.subgraph, index) for index in self.subgraph.consumer_indices(self.index))

    def __repr__(self) -> str:
        return f"<Tensor {self.index} {self.name!r} {self.dtype}{list(self.shape_signature)}>"
