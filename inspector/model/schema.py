"""The TFLite and Circle schemas, as extracted from their bindings by tools/extract_schemas.py."""

import json
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

Format = Literal["tflite", "circle"]


class Field(NamedTuple):
    name: str
    slot: int
    kind: Literal["scalar", "vector", "string", "table", "tables", "union"]
    type: str
    """A numpy type for scalars and vectors; otherwise the name of a table or a union."""
    default: Any = None
    enum: str | None = None


class Schema:
    def __init__(self, format: Format, digest: dict[str, Any]) -> None:
        self.format = format
        self.enums: dict[str, dict[str, int]] = digest["enums"]
        self._names = {
            enum: {value: name for name, value in members.items()} for enum, members in self.enums.items()
        }
        self._dtypes = {code: name.lower() for code, name in self._names.get("TensorType", {}).items()}
        self.tables: dict[str, dict[str, Field]] = {
            table: {field["name"]: Field(**field) for field in fields}
            for table, fields in digest["tables"].items()
        }

    def enum_name(self, enum: str, value: int) -> str | None:
        """None for a value from a newer schema."""
        return self._names[enum].get(value)

    def union_table(self, union: str, code: int) -> str | None:
        """The table that a union holds. None if it is empty, or from a newer schema."""
        return self.enum_name(union, code) if code else None

    def dtype_name(self, code: int) -> str:
        return self._dtypes.get(code) or f"type_{code}"


@cache
def schema_for(format: Format) -> Schema:
    return Schema(format, json.loads((Path(__file__).parent / "schemas" / f"{format}.json").read_bytes()))


def nested_schema(tables: dict[str, list[Field]], enums: dict[str, dict[str, int]]) -> Schema:
    """For a flatbuffer that is stored inside a model and has no published Python bindings."""
    fields = {table: [field._asdict() for field in listed] for table, listed in tables.items()}
    return Schema("tflite", {"tables": fields, "enums": enums})
