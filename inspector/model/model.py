"""The model as a whole."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from inspector.display import Displayable
from inspector.errors import InputError, did_you_mean
from inspector.model.calls import SubgraphCall, find_calls
from inspector.model.columns import Ints, OpColumns, Side, TensorColumns
from inspector.model.external import ExternalWeights, FileFinder
from inspector.model.graph import Op, Subgraph, Tensor, versioning
from inspector.model.lists import OpList, TensorList
from inspector.model.opcodes import RANDOM_OPS, Opcode, read_opcode
from inspector.model.signatures import Signature, read_signature
from inspector.model.topology import Layout
from inspector.model.wire.extents import SMALLEST_EXTENT, Extent, Piece, joined
from inspector.model.wire.reader import SMALL, Tables, Wire, decode_text
from inspector.model.wire.source import LARGE_FILE

if TYPE_CHECKING:
    from inspector.model.archive import Archive
    from inspector.model.edit.fields import Selection
    from inspector.model.metadata import ConversionMetadata
    from inspector.model.problems import Problem


class Model(Displayable):
    """An immutable TFLite or Circle model. Make one with `inspector.load`."""

    view = "model"

    def __init__(
        self,
        wire: Wire,
        find_file: FileFinder | None = None,
        container: Path | None = None,
        part: str | None = None,
        *,
        verify: bool = True,
    ) -> None:
        self._find_file = find_file
        self._source = wire.source
        self.schema = wire.schema
        self.format = wire.schema.format
        self.name = wire.source.name
        path = container or wire.source.path
        self.path = path and path.absolute()
        self.size = wire.source.size
        self.origin = self.path
        """The file that this model, or the one that it is an edit of, was loaded from."""
        self.part = part
        """Where in `origin` the model was, if that is a container."""
        self.root = wire.root("Model")
        if not self.root.positions.all():
            raise wire.damaged("it has no root table")
        if verify:
            self.root.verify()
            self._require_modest_references(wire)

    @cached_property
    def _buffer_extents(self) -> tuple[Ints, Ints]:
        return _extents(self.root.children("buffers"), "data", "")

    @cached_property
    def _option_extents(self) -> tuple[Ints, Ints]:
        return _extents(self.op_table, "custom_options", "large_custom_options_")

    @property
    def buffer_starts(self) -> Ints:
        return self._buffer_extents[0]

    @property
    def buffer_sizes(self) -> Ints:
        return self._buffer_extents[1]

    @property
    def option_starts(self) -> Ints:
        return self._option_extents[0]

    @property
    def option_sizes(self) -> Ints:
        return self._option_extents[1]

    def _require_modest_references(self, wire: Wire) -> None:
        """Entries that all name one large thing would make a small file slow to read."""
        subgraphs = self.root.children("subgraphs")
        ends = subgraphs.vectors("inputs").lengths + subgraphs.vectors("outputs").lengths
        wire.require_modest(int(self.option_sizes.sum()), "custom options")
        for name, field, sizes in (
            ("metadata", "buffer", self.buffer_sizes),
            ("signature_defs", "subgraph_index", 4 * ends),
        ):
            named = self.root.children(name).scalars(field)
            wire.require_modest(int(sizes[named[named < len(sizes)]].sum()), name)

    @property
    def op_table(self) -> Tables:
        """The ops of all subgraphs, end to end."""
        return self.root.children("subgraphs").children("operators")

    @property
    def tensor_table(self) -> Tables:
        """The tensors of all subgraphs, end to end."""
        return self.root.children("subgraphs").children("tensors")

    @cached_property
    def op_columns(self) -> OpColumns:
        """Of all subgraphs, end to end, as are `tensor_columns`, `ops` and `tensors`."""
        return OpColumns(self.op_table, self.opcode_table)

    @cached_property
    def tensor_columns(self) -> TensorColumns:
        return TensorColumns(self.tensor_table, self.buffer_sizes)

    @cached_property
    def layout(self) -> Layout:
        subgraphs = self.root.children("subgraphs")
        return Layout(self.op_columns, subgraphs.vectors("operators"), subgraphs.vectors("tensors"))

    @cached_property
    def subgraphs(self) -> tuple[Subgraph, ...]:
        table = self.root.children("subgraphs")
        return tuple(Subgraph(self, index, table) for index in range(len(table)))

    @property
    def ops(self) -> OpList:
        """The ops of all subgraphs, end to end."""
        return OpList(self._op_in_row, range(len(self.op_table)))

    def _op_in_row(self, row: int) -> Op:
        subgraph, index = self.layout.op_place(row)
        return Op(self.subgraphs[subgraph], index)

    def ops_at(self, rows: Ints) -> tuple[Op, ...]:
        """The ops in some rows of the columns."""
        return tuple(Op(self.subgraphs[subgraph], index) for subgraph, index in self.layout.op_places(rows))

    @property
    def tensors(self) -> TensorList:
        """The tensors of all subgraphs, end to end."""
        return TensorList(self._tensor_in_row, range(len(self.tensor_table)))

    def _tensor_in_row(self, row: int) -> Tensor:
        subgraph, index = self.layout.tensor_place(row)
        return Tensor(self.subgraphs[subgraph], index)

    def op_at(self, place: str | int) -> Op:
        """The op at 'INDEX' in the main subgraph, or at 'SUBGRAPH:INDEX'."""
        return Op(*self._parse_place(str(place), "op"))

    def tensor_at(self, place: str | int) -> Tensor:
        return Tensor(*self._parse_place(str(place), "tensor"))

    def _parse_place(self, place: str, noun: str) -> tuple[Subgraph, int]:
        match = re.fullmatch("(?:([0-9]{1,10}):)?([0-9]{1,10})", place)
        if not match:
            raise InputError(f"Expected INDEX or SUBGRAPH:INDEX, but got {place!r}.")
        number, index = int(match[1] or 0), int(match[2])
        if number >= len(self.subgraphs) or index >= len(getattr(self.subgraphs[number], f"{noun}s")):
            raise InputError(f"{self.name} has no {noun} {index} in subgraph {number}.")
        return self.subgraphs[number], index

    @cached_property
    def calls(self) -> tuple[SubgraphCall, ...]:
        """Every place where an op runs a subgraph."""
        return find_calls(self)

    @cached_property
    def calls_by_subgraph(self) -> Mapping[int, list[SubgraphCall]]:
        """For each subgraph index that calls any, the calls that its ops make."""
        calls: dict[int, list[SubgraphCall]] = {}
        for call in self.calls:
            calls.setdefault(call.op.subgraph.index, []).append(call)
        return calls

    @cached_property
    def callers(self) -> Mapping[int, tuple[Op, ...]]:
        """For each subgraph index that is called, the ops that call it."""
        callers: dict[int, dict[Op, None]] = {}
        for call in self.calls:
            callers.setdefault(call.callee, {})[call.op] = None
        return {callee: tuple(ops) for callee, ops in callers.items()}

    @cached_property
    def opcode_table(self) -> tuple[Opcode, ...]:
        """Every entry as stored, unused and repeated ones too. A runtime looks up all of them."""
        entries = self.entries("operator_codes")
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
                merged[key] = replace(first, count=first.count + opcode.count)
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
            for entry in self.entries("signature_defs")
            if entry["subgraph_index"] < len(self.subgraphs)
        )

    def signature(self, key: str | None = None) -> Signature:
        """The signature with this key. By default, the main subgraph, whether or not it has one."""
        found = self.signature_by_subgraph.get(0) if key is None else self._signature_by_key.get(key)
        if found:
            return found
        if key is None:
            return read_signature({}, self.subgraphs[0]) if self.subgraphs else Signature(None, 0, {}, {})
        keys = [signature.key or "" for signature in self.signatures]
        raise InputError(
            f"{self.name} has no signature {key!r}. It has {keys or 'none'}.{did_you_mean(key, keys)}"
        )

    @cached_property
    def has_variables(self) -> bool:
        """Whether it keeps values from one invocation to the next, in variables or resources."""
        tensors = self.tensor_columns
        return bool(tensors.is_variable.any()) or "resource" in tensors.dtypes.values()

    @cached_property
    def is_stateful(self) -> bool:
        """Whether one invocation can affect the next: variables, resources, random or opaque ops."""
        if self.has_variables:
            return True
        return any(opcode.kind != "builtin" or opcode.name.startswith(RANDOM_OPS) for opcode in self.opcodes)

    @property
    def has_outside_buffers(self) -> bool:
        """Whether weights follow the flatbuffer, as they must in a model over 2 GB."""
        return bool((self.root.children("buffers").scalars("offset") > 1).any())

    @property
    def has_outside_options(self) -> bool:
        """Whether some op's custom options follow the flatbuffer."""
        return bool((self.op_table.scalars("large_custom_options_offset") > 1).any())

    @property
    def has_buffer_list(self) -> bool:
        """Runtimes need one, even if it is empty."""
        return bool(self.root.vectors("buffers").starts.any())

    @property
    def schema_version(self) -> int:
        return int(self.root.scalars("version").item(0))

    @property
    def metadata_buffers(self) -> tuple[int, ...]:
        """The buffers of the nameless metadata that old converters wrote."""
        return self.root.vectors("metadata_buffer")[0]

    @property
    def external_buffers(self) -> list[dict[str, Any]]:
        """Where in other files some weights are. Circle has none of these."""
        return self.entries("external_buffers") if self.format == "tflite" else []

    @property
    def external_buffer_groups(self) -> list[dict[str, Any]]:
        """Those other files."""
        return self.entries("external_buffer_groups") if self.format == "tflite" else []

    @cached_property
    def external_weights(self) -> ExternalWeights:
        return ExternalWeights(self.external_buffers, self.external_buffer_groups, self._find_file)

    @cached_property
    def _signature_entries(self) -> dict[str | None, dict[str, Any]]:
        """The first of each key."""
        return {entry.get("signature_key"): entry for entry in reversed(self.entries("signature_defs"))}

    @cached_property
    def signature_by_subgraph(self) -> Mapping[int, Signature]:
        """The first signature of each subgraph that has any."""
        return {signature.subgraph: signature for signature in reversed(self.signatures)}

    @cached_property
    def _signature_by_key(self) -> Mapping[str | None, Signature]:
        return {signature.key: signature for signature in reversed(self.signatures)}

    def signature_aliases(self, key: str | None, side: Side) -> list[tuple[int, str]]:
        """The tensor indices and names that a signature stores for its inputs or its outputs."""
        entry = self._signature_entries[key]
        return [(alias["tensor_index"], alias.get("name", "")) for alias in entry.get(side, ())]

    @cached_property
    def unknown_fields(self) -> tuple[str, ...]:
        """What the file holds from a newer schema than ours."""
        return tuple(dict.fromkeys(self.root.unknown_fields()))

    @property
    def description(self) -> str:
        return self.root.vectors("description").text(0)

    @property
    def metadata(self) -> dict[str, bytes]:
        """Every entry. A name that repeats gets its place in the list added, as in 'name#2'."""
        entries: dict[str, bytes] = {}
        for place, entry in enumerate(self.entries("metadata")):
            name = entry.get("name", "")
            entries[f"{name}#{place}" if name in entries else name] = bytes(self.buffer(entry["buffer"]))
        return entries

    @property
    def stored_min_runtime(self) -> str | None:
        """What the converter wrote as `min_runtime_version`. No runtime checks it, and it can be wrong."""
        for entry in self.entries("metadata"):
            if entry.get("name") == "min_runtime_version":
                return decode_text(self.buffer(entry["buffer"])[:64]).partition("\0")[0] or None
        return None

    @cached_property
    def min_runtime(self) -> Any:
        """The oldest release that `check` passes, as a `versioning.minimum.MinRuntime`."""
        return versioning("minimum").min_runtime(self)

    @cached_property
    def conversion_metadata(self) -> ConversionMetadata | None:
        """What the converter recorded about itself and its settings. None if it recorded nothing."""
        from inspector.model.metadata import read_conversion_metadata

        return read_conversion_metadata(self)

    @cached_property
    def associated_files(self) -> Archive:
        """Labels, vocabularies and the like, from the zip appended to the model: name to bytes."""
        from inspector.model.archive import Archive

        return Archive(self)

    @cached_property
    def size_breakdown(self) -> dict[str, int]:
        """Bytes by what they hold, largest first. They add up to `size`."""
        from inspector.model.sizes import size_breakdown

        return size_breakdown(self)

    @cached_property
    def problems(self) -> tuple[Problem, ...]:
        """What looks wrong in the file, whichever runtime it is meant for."""
        from inspector.model.problems import find_problems

        return find_problems(self)

    def buffer(self, index: int) -> memoryview:
        """A buffer's bytes, inside or after the flatbuffer: a view, or a copy if the file is large."""
        if index >= len(self.buffer_sizes):
            return memoryview(b"")
        return self._source.read(self.buffer_starts.item(index), self.buffer_sizes.item(index))

    def read(self, start: int = 0, size: int | None = None) -> memoryview:
        """A range of the file, by default up to its end: a view, or a copy if the file is large."""
        return self._source.read(start, self.size - start if size is None else size)

    def chunks(self, start: int = 0, size: int | None = None) -> Iterator[memoryview]:
        """The same bytes as `read`, in parts that take little memory."""
        return self.extent(start, size).chunks()

    def extent(self, start: int = 0, size: int | None = None) -> Extent:
        """The same bytes as `read`, but not read yet."""
        return Extent(self._source, start, size)

    def buffer_to_copy(self, index: int) -> Extent | memoryview:
        """A buffer's bytes, for a new model. Large weights are not read until that is put together."""
        if self.size < SMALL or self.buffer_sizes[index] < SMALLEST_EXTENT:
            return self.buffer(index)
        return self.extent(self.buffer_starts.item(index), self.buffer_sizes.item(index))

    def __bytes__(self) -> bytes:
        return bytes(self.read())

    @cached_property
    def sha256(self) -> str:
        import hashlib

        digest = hashlib.sha256()
        for chunk in self.chunks():
            digest.update(chunk)
        return digest.hexdigest()

    def with_version(self, ops: Selection, version: int) -> Model:
        """A copy in which an op, several ops, or all ops of a name declare another version."""
        from inspector.model.edit.fields import set_version

        return set_version(self, ops, version)

    def with_custom_options(self, ops: Selection, options: Any, *, replace: bool = False) -> Model:
        """A copy with other custom options. A mapping changes only its own keys, unless `replace` is set."""
        from inspector.model.edit.fields import set_custom_options

        return set_custom_options(self, ops, options, replace)

    def with_min_runtime(self, release: str) -> Model:
        """A copy that stores another `min_runtime_version`."""
        from inspector.model.edit.fields import set_min_runtime

        return set_min_runtime(self, release)

    def strip_weights(self, *, remove: bool = False) -> Model:
        """A copy whose weights are zero, which still runs. With `remove` they are gone, and it does not."""
        from inspector.model.edit.anonymizing import replace_weights

        return replace_weights(self, "nothing" if remove else "zeros")

    def randomize_weights(self, seed: int = 0) -> Model:
        """A copy whose weights are random numbers that do not depend on the real ones."""
        from inspector.model.edit.anonymizing import replace_weights

        return replace_weights(self, "random", seed)

    def embed_weights(self) -> Model:
        """A copy that holds the weights which this model keeps in other files, so that it runs alone."""
        from inspector.model.edit.embedding import embed_weights

        return embed_weights(self)

    def to_tree(self, *, strict: bool = True, lazy: bool | None = None) -> dict[str, Any]:
        """The whole model as fresh nested dicts under the schema's names, with outside data inlined.

        Replace its arrays rather than writing to them. `strict` refuses a model that the tree cannot hold.
        With `lazy`, the weights of a large file are objects that act as arrays, and are read only when used.
        It is the default for a model over 128 MiB.
        """
        from inspector.model.edit.tree import read_tree

        return read_tree(self, strict, lazy)

    def with_tree(
        self,
        tree: Mapping[str, Any],
        name: str | None = None,
        *,
        keep_files: bool = True,
        outside: bool = False,
    ) -> Model:
        """A model of this format from an edited tree.

        `outside` stores weights after the flatbuffer. They also go there if they do not fit its 2 GB.
        """
        from inspector.model.edit.tree import write_tree

        pieces = write_tree(tree, self.schema, outside)
        if keep_files:
            pieces += [self.associated_files.moved_to(sum(map(len, pieces)))]
        return self.with_pieces(pieces, name)

    def with_content(self, content: bytes | bytearray, name: str | None = None) -> Model:
        """An edit of this model, from its new bytes, which it takes over."""
        return self.with_pieces([content], name)

    def with_pieces(
        self, pieces: Iterable[Piece], name: str | None = None, *, verify: bool = True, lazy: bool = False
    ) -> Model:
        """Like `with_content`, from bytes and extents end to end. A large model reads none of them yet.

        There is nothing to `verify` in what our own writers made of a verified model. A `lazy` model is
        for handing to a runtime: unless it is tiny, it copies no weights, and needs their file to stay.
        """
        wire = Wire(joined(pieces, name or self.name, SMALL if lazy else LARGE_FILE), self.schema)
        edited = Model(wire, self._find_file, part=self.part, verify=verify)
        edited.origin = self.origin
        return edited

    def renamed(self, name: str) -> Model:
        return self.with_pieces([self.extent()], name)

    def save(self, path: str | os.PathLike[str], *, overwrite_source: bool = False) -> Path:
        """Write the model atomically. The file that it was loaded from is replaced only on request.

        A container that it was loaded from is never replaced.
        """
        from inspector.model.saving import save_model

        return save_model(self, path, overwrite_source)

    def entries(self, field: str) -> list[dict[str, Any]]:
        """One of the model's own lists of tables, in the form that `to_tree` gives."""
        table = self.root.children(field)
        return [table.read(row) for row in range(len(table))]


def _extents(tables: Tables, inline_field: str, prefix: str) -> tuple[Ints, Ints]:
    """Where each row's bytes are: in a vector, or after the flatbuffer. Offsets 0 and 1 both mean unset."""
    inline = tables.vectors(inline_field)
    offsets, sizes = (tables.scalars(prefix + field).astype(np.int64) for field in ("offset", "size"))
    outside = (offsets != 0) & (offsets != 1)
    tables.wire.require_inside(offsets[outside], sizes[outside], "data stored after the flatbuffer")
    return np.where(outside, offsets, inline.starts), np.where(outside, sizes, inline.lengths)
