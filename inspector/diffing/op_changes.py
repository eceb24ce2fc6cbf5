"""What differs between two ops that stand for each other, their tensors aside."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from inspector.diffing.changes import Change, Kind, differing_keys, place, same
from inspector.model.calls import OPTION_UNIONS, subgraph_fields
from inspector.model.graph import plain_fields

if TYPE_CHECKING:
    from inspector.model.graph import Op

SAME_MEANING = "same meaning, different bytes"

_Finding = tuple[Kind, str, Any, Any]


def op_change(kind: Kind, a: Op | None, b: Op | None, before: Any, after: Any, field: str = "") -> Change:
    return Change(kind, place(a, b, "op"), before, after, field, a, b)


def op_changes(a: Op, b: Op) -> Iterator[Change]:
    if (a.name, a.opcode.kind) != (b.name, b.opcode.kind):
        names = [op.name if a.name != b.name else f"{op.name} ({op.opcode.kind})" for op in (a, b)]
        yield op_change("replaced", a, b, names[0], names[1])
        return
    if a.version != b.version:
        yield op_change("version", a, b, a.version, b.version)
    options_a, options_b = _options(a), _options(b)
    for field, before, after in differing_keys(options_a, options_b):
        # A runtime reads absent options as zeros, and converters disagree on whether to write them.
        if not (None in (before, after) and _is_zero(a, field, before) and _is_zero(b, field, after)):
            yield op_change("option", a, b, before, after, field)
    for kind, field, before, after in _custom_option_changes(a, b):
        yield op_change(kind, a, b, before, after, field)


def _options(op: Op) -> dict[str, Any]:
    """The builtin options, and the few fields of the op itself that act as options."""
    options, stored = op.options, plain_fields(op.stored_fields())
    for name in (*subgraph_fields(options), "composite_attributes"):
        options.pop(name, None)
    if options:
        options["options table"] = _options_table(op)
    options["mutating_variable_inputs"] = stored.get("mutating_variable_inputs", ())
    formats = op.subgraph.model.schema.enums["CustomOptionsFormat"]
    options["custom_options_format"] = formats.get(
        stored["custom_options_format"], stored["custom_options_format"]
    )
    return options


def _options_table(op: Op) -> str | None:
    stored = op.stored_fields()
    return next((stored[f"{union}_type"] for union in OPTION_UNIONS if union in stored), None)


def _is_zero(op: Op, name: str, value: Any) -> bool:
    schema = op.subgraph.model.schema
    field = schema.tables.get(_options_table(op) or "", {}).get(name)
    if field and field.enum and isinstance(value, str):
        return schema.enums[field.enum][value] == 0
    return name == "options table" or not value


def _custom_option_changes(a: Op, b: Op) -> Iterator[_Finding]:
    stored_a, stored_b = _stored_options(a), _stored_options(b)
    if stored_a == stored_b:
        return
    one, other = a.custom_options, b.custom_options
    if "unknown" not in (one.layout, other.layout) and same(one.value, other.value):
        yield "encoding", SAME_MEANING, stored_a, stored_b
        return
    keys = [] if "unknown" in (one.layout, other.layout) else list(differing_keys(one, other))
    for key, before, after in keys:
        yield "custom_option", key, before, after
    if not keys:
        values = [side.data if side.layout == "unknown" else side.value for side in (one, other)]
        yield "custom_option", "", *((stored_a, stored_b) if same(*values) else (values[0], values[1]))


def _stored_options(op: Op) -> bytes:
    if op.name == "STABLEHLO_COMPOSITE":
        return bytes(op.options.get("composite_attributes", ()))
    return op.custom_options_bytes
