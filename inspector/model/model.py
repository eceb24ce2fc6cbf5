"""The model as a whole."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from inspector.display import Displayable
from inspector.errors import InputError, ModelError, did_you_mean
from inspector.files import atomic_write
from inspector.model.graph import Subgraph, Tensor
from inspector.model.opcodes import Opcode, read_opcode
from inspector.model.signatures import Signature, read_signature
from inspector.model.wire import Ints, Tables, Wire, decode_text


class Model(Displayable):
    """An immutable TFLite or Circle model. Make one with `inspector.load`."""

    view = "model"

    def __init__(self, wire: Wire) -> None:
        self._source = wire.source
        self.schema = wire.schema
        self.format = wire.schema.format
        self.name = wire.source.name
        self.path = wire.source.path and wire.source.path.absolute()
        self.size = wire.source.size
        self.root = wire.root("Model")
        self.root.verify()
        self._buffer_starts, self.buffer_sizes = _extents(self.root.children("buffers"), "data", "")
        _extents(self.op_table, "custom_options", "large_custom_options_")

    @property
    def op_table(self) -> Tables:
        """The ops of all subgraphs, end to end."""
        return self.root.children("subgraphs").children("operators")

    @property
    def tensor_table(self) -> Tables:
        """The tensors of all subgraphs, end to end."""
        return self.root.children("subgraphs").children("tensors")

    @cached_property
    def subgraphs(self) -> tuple[Subgraph, ...]:
        table = self.root.children("subgraphs")
        return tuple(Subgraph(self, index, table) for index in range(len(table)))

    @cached_property
    def opcode_table(self) -> tuple[Opcode, ...]:
        """Every entry as stored, unused and repeated ones too. A runtime looks up all of them."""
        entries = self._entries("operator_codes")
        used = self.op_table.scalars("opcode_index")
        counts = np.bincount(used[used < len(entries)], minlength=len(entries)).tolist()
        return tuple(read_opcode(i, entry, counts[i], self.schema) for i, entry in enumerate(entries))

    @cached_property
    def opcodes(self) -> tuple[Opcode, ...]:
        """The opcodes in use, one for each name and version."""
        merged: dict[tuple[str, int, str], Opcode] = {}
        for opcode in self.opcode_table:
            key = (opcode.name, opcode.version, opcode.kind)
            if first := merged.get(key):
                merged[key] = Opcode(
                    first.index, *key[:2], first.kind, first.code, first.count + opcode.count
                )
            elif opcode.count:
                merged[key] = opcode
        return tuple(merged.values())

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return self.subgraphs[0].inputs if self.subgraphs else ()

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        return self.subgraphs[0].outputs if self.subgraphs else ()

    @cached_property
    def signatures(self) -> tuple[Signature, ...]:
        return tuple(
            read_signature(entry, self.subgraphs[entry["subgraph_index"]])
            for entry in self._entries("signature_defs")
            if entry["subgraph_index"] < len(self.subgraphs)
        )

    def signature(self, key: str | None = None) -> Signature:
        """The signature with this key. By default, the main subgraph, whether or not it has one."""
        for signature in self.signatures:
            if signature.subgraph == 0 if key is None else signature.key == key:
                return signature
        if key is None:
            return read_signature({}, self.subgraphs[0]) if self.subgraphs else Signature(None, 0, {}, {})
        keys = [signature.key or "" for signature in self.signatures]
        raise InputError(
            f"{self.name} has no signature {key!r}. It has {keys or 'none'}.{did_you_mean(key, keys)}"
        )

    @cached_property
    def is_stateful(self) -> bool:
        """Whether one invocation can affect the next: variables, resources, random or opaque ops."""
        tensors = self.tensor_table
        return (
            bool(tensors.scalars("is_variable").any())
            or bool((tensors.scalars("type") == self.schema.dtype_code("resource")).any())
            or any(
                op.kind != "builtin" or op.name.startswith(("RANDOM_", "MULTINOMIAL")) for op in self.opcodes
            )
        )

    @property
    def description(self) -> str:
        return self.root.vectors("description").text(0)

    @property
    def metadata(self) -> dict[str, bytes]:
        return {
            entry.get("name", ""): bytes(self.buffer(entry["buffer"])) for entry in self._entries("metadata")
        }

    @property
    def stored_min_runtime(self) -> str | None:
        """What the converter wrote as `min_runtime_version`. No runtime checks it, and it can be wrong."""
        for entry in self._entries("metadata"):
            if entry.get("name") == "min_runtime_version":
                return decode_text(self.buffer(entry["buffer"])[:64]).partition("\0")[0] or None
        return None

    def buffer(self, index: int) -> memoryview:
        """A buffer's bytes, inside or after the flatbuffer: a view, or a copy if the file is mapped."""
        if index >= len(self.buffer_sizes):
            return memoryview(b"")
        return self._source.keep(self._buffer_starts.item(index), self.buffer_sizes.item(index))

    def content(self) -> memoryview:
        """The whole file without a copy, for immediate use. `bytes(model)` makes one to keep."""
        return self._source.view()

    def __bytes__(self) -> bytes:
        return bytes(self.content())

    @cached_property
    def sha256(self) -> str:
        import hashlib

        return hashlib.sha256(self.content()).hexdigest()

    def save(self, path: str | os.PathLike[str], *, overwrite_source: bool = False) -> Path:
        """Write the model atomically. The file that it was loaded from is replaced only on request."""
        target = Path(os.path.expanduser(path))
        if not overwrite_source and self.path and target.resolve() == self.path.resolve():
            raise ModelError(
                f"{target} is this model's source. Choose another path, or pass overwrite_source=True."
            )
        try:
            with atomic_write(target) as file:
                file.write(self.content())
        except OSError as error:
            raise ModelError(f"{target} cannot be written: {error.strerror}.") from None
        return target

    def _entries(self, field: str) -> list[dict[str, Any]]:
        table = self.root.children(field)
        return [table.read(row) for row in range(len(table))]


def _extents(tables: Tables, inline_field: str, prefix: str) -> tuple[Ints, Ints]:
    """Where each row's bytes lie: in a vector, or after the flatbuffer. Offsets 0 and 1 both mean unset."""
    inline = tables.vectors(inline_field)
    offsets, sizes = (tables.scalars(prefix + field).astype(np.int64) for field in ("offset", "size"))
    outside = (offsets != 0) & (offsets != 1)
    tables.wire.require_inside(offsets[outside], sizes[outside], "data stored after the flatbuffer")
    return np.where(outside, offsets, inline.starts), np.where(outside, sizes, inline.lengths)
