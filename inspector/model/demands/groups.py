"""Ops in groups that the rules cannot tell apart, so that each rule runs once for a group.

Every summary pays for this, so the keys are weighted sums of the file's own bytes, and not the digests of
`model/digests.py`, which take several times as long. They cover what a `Node` shows, and so leave out scales.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from inspector.model.columns import Ints, Ragged
from inspector.model.demands.kernels import KERNELS
from inspector.model.demands.node import MAX_PARAMETER_BYTES, MAX_RANK, PARAMETER_FORMATS
from inspector.model.digests import Digests, mix
from inspector.model.opcodes import Opcode

if TYPE_CHECKING:
    from inspector.model.model import Model

_WEIGHTS = mix(np.arange(4096)) | np.uint64(1)
_MAX_OPTION_BYTES = 64
_OPTION_VECTORS = {"RESHAPE": ("ReshapeOptions", "new_shape"), "SQUEEZE": ("SqueezeOptions", "squeeze_dims")}


def group_ops(model: Model) -> tuple[Ints, Ints]:
    """The row of one op in each group, and the group of each op."""
    ops, layout = model.op_columns, model.layout
    tensors = np.append(_tensor_keys(model), _WEIGHTS[0])  # the last stands for an omitted one
    keys = _option_keys(model) + ops.opcode_index
    for side in ("inputs", "outputs"):
        keys = _stirred(keys) + _list_keys(ops.operands(side), tensors[layout.operand_rows(side)])
    ordered = np.sort(keys)
    distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    group_of = distinct.searchsorted(keys)
    examples = np.empty(len(distinct), np.int64)
    examples[group_of] = np.arange(len(keys))
    return examples, group_of


def _stirred(keys: Digests) -> Digests:
    stirred: Digests = (keys ^ (keys >> np.uint64(29))) * _WEIGHTS[1]
    return stirred


def _list_keys(lists: Ragged, keys: Digests) -> Digests:
    """From a key for each element to one for each list."""
    if len(keys) == len(lists) and lists.lengths.all():
        return keys
    sums = np.zeros(len(keys) + 1, np.uint64)
    np.cumsum(keys * _WEIGHTS.take(lists.slots, mode="wrap"), out=sums[1:])
    ends = sums[lists.bounds]
    return ends[1:] - ends[:-1]


def _byte_keys(model: Model, starts: Ints, sizes: Ints) -> Digests:
    """Of short ranges of the file, eight bytes at a time."""
    keys = sizes.astype(np.uint64)
    for offset in range(0, int(sizes.max(initial=0)), 8):
        # A word is read up to its last byte, so that no read passes the end of the file.
        counts = np.minimum(sizes, offset + 8)
        words = model.root.wire.gather(np.maximum(starts + counts - 8, 0), "uint64")
        words >>= ((offset + 8 - counts) * 8).view(np.uint64)
        keys += words * _WEIGHTS[2 + offset]
    return keys


def _vector_keys(model: Model, vectors: Ragged) -> Digests:
    """Of int32 vectors. The rules read none that is longer than `MAX_RANK`."""
    return _byte_keys(model, vectors.starts, 4 * np.minimum(vectors.lengths, MAX_RANK + 1))


def _tensor_keys(model: Model) -> Digests:
    tensors = model.tensor_columns
    scale_counts = np.minimum(tensors.scales.lengths, 2)
    keys = _vector_keys(model, tensors.shape)
    if model.tensor_table.stores("shape_signature"):
        keys = _stirred(keys) + _vector_keys(model, tensors.shape_signature)
    if not PARAMETER_FORMATS.keys().isdisjoint(tensors.dtypes.values()):
        rows = np.flatnonzero(tensors.is_constant & (scale_counts == 0))
        rows = rows[(tensors.nbytes[rows] <= MAX_PARAMETER_BYTES) & tensors.typed(*PARAMETER_FORMATS)[rows]]
        values = _byte_keys(model, model.buffer_starts[tensors.buffer[rows]], tensors.nbytes[rows])
        keys[rows] = _stirred(keys[rows]) + values
    return _stirred(keys + (scale_counts * 256 + tensors.type_code).view(np.uint64) * _WEIGHTS[3])


def _option_keys(model: Model) -> Digests:
    """Of the options that a rule reads. Two tables with one vtable and the same bytes are equal."""
    table, wire = model.op_table, model.root.wire
    codes = model.schema.enums["BuiltinOptions"]

    def code_read(opcode: Opcode) -> int:
        return codes.get(KERNELS[opcode.name].options, -1) if opcode.name in KERNELS else -1

    is_read = model.op_columns.by_opcode(code_read, -1) == table.scalars("builtin_options_type")
    rows, fields = table.field_positions("builtin_options")
    is_read = is_read[rows]
    rows, starts = rows[is_read], wire.follow(fields[is_read])
    vtables = starts - wire.gather(starts, "int32")
    # Nothing has checked the size that a vtable states.
    sizes = np.minimum(wire.gather(vtables + 2, "uint16"), np.minimum(model.size - starts, _MAX_OPTION_BYTES))
    keys = np.zeros(len(table), np.uint64)
    keys[rows] = (
        _byte_keys(model, starts + 4, np.maximum(sizes - 4, 0)) + vtables.view(np.uint64) * _WEIGHTS[5]
    )
    for name in _OPTION_VECTORS.keys() & {opcode.name for opcode in model.opcode_table}:
        options, field = _OPTION_VECTORS[name]
        keys += _vector_keys(model, table.members("builtin_options", options).vectors(field)) * _WEIGHTS[7]
    keys *= _WEIGHTS[9]
    return keys
