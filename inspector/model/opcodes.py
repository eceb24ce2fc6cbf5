"""The opcode table: which operators a model uses, and at which versions."""

from dataclasses import dataclass, field
from typing import Any, Literal

from inspector.model.schema import Schema

OpcodeKind = Literal["builtin", "custom", "flex"]

FLEX_PREFIX = "Flex"

RANDOM_OPS = ("RANDOM_", "MULTINOMIAL", "FlexRandom")
"""The starts of their names."""
PLACEHOLDER_CODE = 127
"""What the old 8-bit code field holds when the real code does not fit."""


@dataclass(frozen=True, slots=True)
class Opcode:
    index: int
    """The entry's place in the file's opcode table."""
    name: str
    version: int
    kind: OpcodeKind
    code: int
    """The BuiltinOperator number."""
    count: int
    """How many ops use it, over all subgraphs."""
    narrow_code: int = field(default=0, repr=False, metadata={"json": False})
    """The 8-bit code field, which is all that old runtimes read."""


def read_opcode(index: int, entry: dict[str, Any], count: int, schema: Schema) -> Opcode:
    old, new = entry["deprecated_builtin_code"], entry["builtin_code"]
    # Writers set either field or both. Circle's own ops are negative, so there the larger is not the one set.
    code = min(old, new) if schema.format == "circle" and min(old, new) < 0 else max(old, new)
    name = schema.enum_name("BuiltinOperator", code) or f"UNKNOWN_{code}"
    kind: OpcodeKind = "builtin"
    if name == "CUSTOM":
        name = entry.get("custom_code") or name
        kind = "flex" if name.startswith(FLEX_PREFIX) else "custom"
    return Opcode(index, name, entry["version"], kind, code, count, old)


def opcode_entry(name: str, version: int, schema: Schema) -> dict[str, Any]:
    """An OperatorCode table for a builtin's name. Any other name makes a custom op."""
    codes = schema.enums["BuiltinOperator"]
    code = codes.get(name, codes["CUSTOM"])
    entry = {"deprecated_builtin_code": min(code, PLACEHOLDER_CODE), "builtin_code": code, "version": version}
    return entry if name in codes else entry | {"custom_code": name}
