"""From nested dicts, in the form that `Wire.read` gives, to a flatbuffer."""

from collections.abc import Mapping
from typing import Any

import flatbuffers
import numpy as np

from inspector.errors import ModelError, did_you_mean
from inspector.model.schema import IDENTIFIERS, Field, Schema
from inspector.model.wire import SCALAR_FORMATS

BUFFER_ALIGNMENT = 16
"""Kernels read weights in place, with vector instructions."""


def write_model(tree: Mapping[str, Any], schema: Schema) -> bytes:
    builder = flatbuffers.Builder(1024)
    builder.Finish(_write_table(builder, schema, "Model", tree), IDENTIFIERS[schema.format])
    return bytes(builder.Output())


def _write_table(builder: Any, schema: Schema, table: str, values: Mapping[str, Any]) -> int:
    fields = schema.tables[table]
    scalars, children = [], []
    for name, value in values.items():
        field = fields.get(name)
        if field is None:
            raise ModelError(f"{table} has no field {name!r}.{did_you_mean(name, fields)}")
        if field.kind == "scalar":
            scalars.append((field, _number(schema, field, value)))
        elif field.kind == "union":
            children.append((field, _write_table(builder, schema, values[name + "_type"], value)))
        elif value is not None:
            children.append((field, _write_child(builder, schema, field, value)))
    builder.StartObject(max((field.slot for field in fields.values()), default=-1) + 1)
    for field, offset in children:
        builder.PrependUOffsetTRelativeSlot(field.slot, offset, 0)
    for field, number in scalars:
        if number != field.default:
            getattr(builder, f"Prepend{field.type.capitalize()}Slot")(field.slot, number, field.default)
    return int(builder.EndObject())


def _number(schema: Schema, field: Field, value: Any) -> Any:
    if not isinstance(value, str):
        return value
    members = schema.enums.get(field.enum or "", {})
    if value not in members:
        raise ModelError(f"{value!r} is not a value of {field.name}.{did_you_mean(value, members)}")
    return members[value]


def _write_child(builder: Any, schema: Schema, field: Field, value: Any) -> int:
    if field.kind == "string":
        return int(builder.CreateString(value))
    if field.kind == "table":
        return _write_table(builder, schema, field.type, value)
    if field.kind == "tables":
        offsets = [_write_table(builder, schema, field.type, child) for child in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return int(builder.EndVector())
    is_raw = isinstance(value, bytes | memoryview)
    array = np.frombuffer(value, np.uint8) if is_raw else np.asarray(value, SCALAR_FORMATS[field.type])
    if field.name == "data":
        builder.Prep(BUFFER_ALIGNMENT, array.nbytes)
    return int(builder.CreateNumpyVector(array))
