"""The tables of a model's tree, made from plain values."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from inspector.model.calls import OPTION_UNIONS
from inspector.model.quantization import Quantization
from inspector.model.schema import Schema

Entry: TypeAlias = dict[str, Any]
"""One table of a model's tree, under the schema's field names."""

_SHARED_OPTION_TABLES = {
    "ReducerOptions": "MEAN SUM REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD",
    "Pool2DOptions": "AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D",
    "L2NormOptions": "L2_NORMALIZATION",
    "Conv3DOptions": "CONV_3D_TRANSPOSE",
    "SequenceRNNOptions": "UNIDIRECTIONAL_SEQUENCE_RNN",
    "RandomOptions": "MULTINOMIAL RANDOM_STANDARD_NORMAL RANDOM_UNIFORM",
}
"""The ops whose options table is not named after them."""


def tensor_entry(
    name: str, dtype: str, shape: Sequence[int], quantization: Quantization | None = None
) -> Entry:
    """-1 in `shape` marks a size that is known only at run time."""
    entry: Entry = {"name": name, "shape": [1 if size < 0 else size for size in shape], "type": dtype.upper()}
    if -1 in shape:
        entry["shape_signature"] = shape
    if quantization:
        entry["quantization"] = {
            "scale": quantization.scales,
            "zero_point": np.resize(quantization.zero_points or (0,), len(quantization.scales)),
            "quantized_dimension": quantization.axis,
        }
    return entry


def options_entry(schema: Schema, table: str, options: Mapping[str, Any]) -> Entry:
    """The fields of an op that hold its builtin options."""
    union = "builtin_options" if table in schema.enums["BuiltinOptions"] else "builtin_options_2"
    return {f"{union}_type": table, union: options}


def options_for_op(schema: Schema, op: str, options: Mapping[str, Any]) -> Entry:
    """Like `options_entry`, for the table that the op takes. An option that it lacks is an error."""
    table = _option_tables(schema).get(op)
    fields = schema.tables[table] if table else {}
    if unknown := options.keys() - fields.keys():
        raise TypeError(f"{op} has no option {min(unknown)!r}.")
    # Without a table a runtime reads zeros, and not the defaults. But old ones refuse an absent vector.
    if table and (options or any(field.kind == "scalar" for field in fields.values())):
        return options_entry(schema, table, options)
    return {}


@cache
def _option_tables(schema: Schema) -> dict[str, str]:
    tables = {name.lower(): name for union in OPTION_UNIONS.values() for name in schema.enums[union]}
    found = {op: table for table, ops in _SHARED_OPTION_TABLES.items() for op in ops.split()}
    for op in schema.enums["BuiltinOperator"]:
        if table := tables.get(op.replace("_", "").lower() + "options"):
            found[op] = table
    return found
