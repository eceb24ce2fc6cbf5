"""Writing some ops of a model as a file of their own, with what they use and nothing else."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np

from inspector.errors import ModelError
from inspector.files import MODEL_IDENTIFIERS
from inspector.model.calls import subgraph_fields
from inspector.model.columns import Column, Ints, pick
from inspector.model.graph import Subgraph
from inspector.model.model import Model
from inspector.model.schema import Schema
from inspector.model.wire.appending import UNPLACED, fits_flatbuffer, with_buffers
from inspector.model.wire.copier import Blobs, Copy, Lists, Renumberings, write_copy
from inspector.model.wire.extents import Extent, Piece
from inspector.model.wire.reader import Vectors

_CUSTOM_CALLERS = ("If", "While", "Experimental_If", "Experimental_While")
"""These name their subgraphs inside custom options, which we do not renumber."""
_SCALES_IN_TENSORS = ("BlockwiseQuantization", "MultiAxisQuantization")
NOT_IN_A_PIECE = ("description", "metadata", "metadata_buffer", "signature_defs")


@dataclass(frozen=True)
class Cut:
    """What is taken from one subgraph. All indices are that subgraph's."""

    subgraph: Subgraph
    ops: Sequence[int]
    inputs: Sequence[int]
    outputs: Sequence[int]
    stand_ins: Sequence[int] = ()
    """Ops read a copy of each of these tensors, which no op writes. The copy has no values, except `data`."""
    data: Mapping[int, bytes] = field(default_factory=dict)
    shapes: Mapping[int, tuple[Sequence[int], Sequence[int] | None]] = field(default_factory=dict)
    """For a stand-in, its shape and its shape signature."""

    @classmethod
    def whole(cls, subgraph: Subgraph) -> "Cut":
        return cls(subgraph, range(len(subgraph.ops)), subgraph.input_indices, subgraph.output_indices)


def write_cut(main: Cut, keep_unused_opcodes: bool = False, *, lazy: bool = False) -> Model:
    """The cost follows the ops that are taken, and hardly the size of their model."""
    model = main.subgraph.model
    callees = _callees(main)
    cuts = [main, *(Cut.whole(model.subgraphs[index]) for index in callees)]
    unused = [each.index for each in model.opcode_table if keep_unused_opcodes and not each.count]
    opcodes = _opcodes(cuts, unused)
    buffers = _Buffers(model)
    subgraphs = [_subgraph(cut, buffers) for cut in cuts]

    callee_numbers = _numbering(np.array(callees, np.int64), len(model.subgraphs), first=1)
    renumberings = dict.fromkeys(_calling_fields(model.schema), partial(pick, callee_numbers, default=-1))
    changes = {
        "subgraphs": subgraphs,
        "operator_codes": [Copy(model.root.children("operator_codes").take(opcodes))],
        **dict.fromkeys(NOT_IN_A_PIECE),
    }
    renumbered: Renumberings = {**renumberings, ("Operator", "opcode_index"): opcodes.searchsorted}

    def head(outside: bool) -> bytes:
        root = Copy(model.root, changes | {"buffers": [buffers.copy(outside)]}, renumbered)
        return write_copy(root, MODEL_IDENTIFIERS[model.format])

    tables, large = head(outside=False), buffers.large
    pieces: list[Piece] = [tables]
    if large and fits_flatbuffer(len(tables), large):
        pieces = with_buffers(tables, model.schema, large, outside=False)
    elif large:
        pieces = with_buffers(head(outside=True), model.schema, large, outside=True)
    return model.with_pieces(pieces, verify=False, lazy=lazy)


@cache
def _calling_fields(schema: Schema) -> list[tuple[str, str]]:
    options = (table for table in schema.tables if table.endswith("Options"))
    return [(table, name) for table in options for name in subgraph_fields(schema.tables[table])]


def _callees(main: Cut) -> list[int]:
    """The subgraphs that the ops call, directly or not."""
    subgraph, model = main.subgraph, main.subgraph.model
    if subgraph.op_columns.named(*_CUSTOM_CALLERS)[list(main.ops)].any():
        return list(range(1, len(model.subgraphs)))
    taken, calls = set(main.ops), model.calls_by_subgraph
    pending = [call.callee for call in calls.get(subgraph.index, ()) if call.op.index in taken]
    found: dict[int, None] = {}
    for index in pending:  # which grows
        if index not in found and 0 <= index < len(model.subgraphs):
            found[index] = None
            pending += [call.callee for call in calls.get(index, ())]
    return list(found)


def _opcodes(cuts: Sequence[Cut], also_kept: Sequence[int]) -> Ints:
    """In their old order, since a runtime reports the first one that it lacks."""
    model = cuts[0].subgraph.model
    used = [cut.subgraph.op_columns.opcode_index[list(cut.ops)] for cut in cuts]
    kept = np.unique(np.concatenate([*used, np.array(also_kept, np.int64)]))
    if len(kept) and kept[-1] >= len(model.opcode_table):
        raise ModelError(f"{model.name} is damaged: an op has no entry in the opcode table.")
    return kept


def _numbering(kept: Ints, count: int, first: int = 0) -> Ints:
    """The new index of each of `count` entries, or -1."""
    numbers = np.full(count, -1)
    numbers[kept] = first + np.arange(len(kept))
    return numbers


class _Buffers:
    """The buffers of the new file, in order of first use."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._data: list[bytes | memoryview] = [b""]  # by convention, buffer 0 is the empty one
        self._numbers: dict[int, int] = {}
        self._extents: dict[tuple[int, int], Extent] = {}
        self.large: dict[int, Extent] = {}
        """By new index, the weights that are left in the model's file."""

    def add(self, data: bytes | memoryview | Extent) -> int:
        if not len(data):
            return 0
        if isinstance(data, Extent):
            self.large[len(self._data)] = self._extents.setdefault((data.start, data.size), data)
            data = b"\0"  # a placeholder
        self._data.append(data)
        return len(self._data) - 1

    def keep(self, old: Column) -> Column:
        sizes = self._model.buffer_sizes
        if (old >= max(len(sizes), 1)).any():
            raise ModelError(f"{self._model.name} is damaged: a tensor names no buffer.")
        new, rows = np.zeros(len(old), np.int64), np.flatnonzero(pick(sizes, old))
        for row, index in zip(rows.tolist(), old[rows].tolist(), strict=True):
            if index not in self._numbers:
                self._numbers[index] = self.add(self._model.buffer_to_copy(index))
            new[row] = self._numbers[index]
        return new

    def copy(self, outside: bool) -> Copy:
        tables = self._model.root.blank("Buffer", len(self._data))
        if not outside:
            return Copy(tables, {"data": Blobs(self._data)})
        sizes = np.zeros(len(self._data), np.int64)
        sizes[list(self.large)] = [len(data) for data in self.large.values()]
        inside = [b"" if index in self.large else data for index, data in enumerate(self._data)]
        return Copy(tables, {"data": Blobs(inside), "offset": np.where(sizes, UNPLACED, 0), "size": sizes})


def _subgraph(cut: Cut, buffers: _Buffers) -> Copy:
    subgraph, count = cut.subgraph, len(cut.subgraph.tensors)
    ops = subgraph.op_table.take(np.array(cut.ops, np.int64))
    stand_ins = np.array(cut.stand_ins, np.int64)
    stand_in_numbers = _numbering(stand_ins, count)
    read = np.concatenate([np.array(cut.inputs, np.int64), ops.vectors("inputs").flat])
    written = [
        ops.vectors("outputs").flat,
        ops.vectors("intermediates").flat,
        np.array(cut.outputs, np.int64),
    ]
    kept = _with_their_scales(
        subgraph, np.concatenate([read[pick(stand_in_numbers, read, -1) < 0], *written])
    )

    numbers = _numbering(kept, count, first=len(stand_ins))
    renumber = partial(pick, numbers, default=-1)
    renumber_read = partial(pick, np.where(stand_in_numbers < 0, numbers, stand_in_numbers), default=-1)
    renumberings: Renumberings = {
        ("Operator", "inputs"): renumber_read,
        ("Operator", "outputs"): renumber,
        ("Operator", "intermediates"): renumber,
        **{(table, name): renumber for table in _SCALES_IN_TENSORS for name in ("scales", "zero_points")},
    }
    changes = {
        "tensors": [_tensors(cut, kept, buffers)],
        "operators": [Copy(ops, _op_changes(cut))],
        "inputs": Lists.of([renumber_read(np.array(cut.inputs, np.int64)).tolist()]),
        "outputs": Lists.of([renumber(np.array(cut.outputs, np.int64)).tolist()]),
        "debug_metadata_index": None,  # a piece has no metadata for it to point into
    }
    own_table = subgraph.model.root.children("subgraphs").take(np.array([subgraph.index]))
    return Copy(own_table, changes, renumberings)


def _with_their_scales(subgraph: Subgraph, indices: Ints) -> Ints:
    """The distinct tensors, and those that hold the scales of a blockwise one."""
    count = len(subgraph.tensors)
    kept = np.unique(indices[(indices >= 0) & (indices < count)])
    has_details = subgraph.tensor_table.children("quantization").scalars("details_type")[kept] != 0
    blocks = [subgraph.tensors[index].blockwise for index in kept[has_details].tolist()]
    holders = [index for each in blocks if each for index in (each.scales, each.zero_points)]
    return np.union1d(kept, np.array([index for index in holders if 0 <= index < count], np.int64))


def _tensors(cut: Cut, kept: Ints, buffers: _Buffers) -> Copy:
    """The stand-ins, and then those that are kept."""
    count = len(cut.stand_ins)
    tables = cut.subgraph.tensor_table.take(np.concatenate([np.array(cut.stand_ins, np.int64), kept]))
    given = np.array([buffers.add(cut.data.get(index, b"")) for index in cut.stand_ins], np.int64)
    changes: dict[str, Any] = {
        "buffer": np.concatenate([given, buffers.keep(tables.scalars("buffer")[count:])])
    }
    if cut.shapes:
        shapes = {index: shape for index, (shape, _) in cut.shapes.items()}
        signatures = {index: signature for index, (_, signature) in cut.shapes.items()}
        changes["shape"] = _changed_lists(tables.vectors("shape"), cut.stand_ins, shapes)
        changes["shape_signature"] = _changed_lists(
            tables.vectors("shape_signature"), cut.stand_ins, signatures
        )
    return Copy(tables, changes)


def _changed_lists(
    stored: Vectors, stand_ins: Sequence[int], changes: Mapping[int, Sequence[int] | None]
) -> Lists:
    """The first rows are those of the stand-ins, which `changes` has by their indices."""
    first = [
        changes.get(index, stored[row] if stored.starts[row] else None) for row, index in enumerate(stand_ins)
    ]
    others = stored.take(slice(len(stand_ins), None))
    return Lists.of(first).followed_by(Lists.like(others, others.flat))


def _op_changes(cut: Cut) -> dict[str, Any]:
    """Custom options come inside the flatbuffer, and are aligned, since kernels cast them to structs."""
    model = cut.subgraph.model
    rows = np.array(cut.ops, np.int64) + model.layout.op_rows(cut.subgraph.index).start
    changes: dict[str, Any] = dict.fromkeys(
        ("large_custom_options_offset", "large_custom_options_size", "debug_metadata_index")
    )
    if (sizes := model.option_sizes[rows]).any():
        changes["custom_options"] = Blobs(
            list(map(model.read, model.option_starts[rows].tolist(), sizes.tolist()))
        )
    return changes
