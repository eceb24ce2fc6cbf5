"""What converters and metadata writers record in a model."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from inspector.model.schema import Field, Schema, nested_schema
from inspector.model.wire.reader import Wire
from inspector.model.wire.source import Source

if TYPE_CHECKING:
    from inspector.model.model import Model

_MODEL_TYPES = (
    "NONE", "TF_SAVED_MODEL", "KERAS_MODEL", "TF_CONCRETE_FUNCTIONS", "TF_GRAPH_DEF", "TF_SESSION",
    "JAX", "PYTORCH",
)  # fmt: skip
_MODES = {
    "PTQ_FLOAT16": 1001, "PTQ_DYNAMIC_RANGE": 1002, "PTQ_FULL_INTEGER": 1003, "PTQ_INT16": 1004,
    "QUANTIZATION_AWARE_TRAINING": 2000, "RANDOM_SPARSITY": 3001, "BLOCK_SPARSITY": 3002,
    "STRUCTURED_SPARSITY": 3003,
}  # fmt: skip


@dataclass(frozen=True, slots=True)
class ConversionMetadata:
    tensorflow_version: str | None = None
    api_version: int = 0
    model_type: str | int = "NONE"
    model_hash: int = 0
    optimization_modes: tuple[str | int, ...] = ()
    allow_custom_ops: bool = False
    enable_select_tf_ops: bool = False
    force_select_tf_ops: bool = False
    sparsity_block_sizes: tuple[tuple[int, ...], ...] = ()


@cache
def _schema() -> Schema:
    """Conversion metadata's only bindings ship inside TensorFlow, and task metadata's in tflite-support."""
    flags = ("allow_custom_ops", "enable_select_tf_ops", "force_select_tf_ops")
    texts = {"name": 0, "description": 1, "version": 2, "author": 4, "license": 5, "min_parser_version": 7}
    tables = {
        "ConversionMetadata": [
            Field("environment", 0, "table", "Environment"),
            Field("options", 1, "table", "ConversionOptions"),
        ],
        "Environment": [
            Field("tensorflow_version", 0, "string", "uint8"),
            Field("api_version", 1, "scalar", "uint32", 0),
            Field("model_type", 2, "scalar", "int32", 0, "ModelType"),
            Field("model_hash", 3, "scalar", "uint64", 0),
        ],
        "ConversionOptions": [
            Field("modes", 0, "vector", "int32"),
            *(Field(name, slot, "scalar", "bool", False) for slot, name in enumerate(flags, 1)),
            Field("blocks", 4, "tables", "SparsityBlockSize"),
        ],
        "SparsityBlockSize": [Field("values", 0, "vector", "uint32")],
        "ModelMetadata": [Field(name, slot, "string", "uint8") for name, slot in texts.items()],
    }
    return nested_schema(tables, {"ModelType": {n: i for i, n in enumerate(_MODEL_TYPES)}, "Mode": _MODES})


def _read(model: Model, entry: str, table: str) -> dict[str, Any] | None:
    content = model.metadata.get(entry)
    if not content:
        return None
    root = Wire(Source(content, f"The {entry} of {model.name}"), _schema()).root(table)
    root.verify()
    return root.read(0)


def read_conversion_metadata(model: Model) -> ConversionMetadata | None:
    stored = _read(model, "CONVERSION_METADATA", "ConversionMetadata")
    if stored is None:
        return None
    options = stored.get("options", {})
    modes = tuple(_schema().enum_name("Mode", int(mode)) or int(mode) for mode in options.pop("modes", ()))
    blocks = tuple(tuple(map(int, block.get("values", ()))) for block in options.pop("blocks", ()))
    return ConversionMetadata(
        **stored.get("environment", {}), **options, optimization_modes=modes, sparsity_block_sizes=blocks
    )


def read_model_card(model: Model) -> dict[str, str]:
    """The name, description, version, author and licence in TFLITE_METADATA."""
    return _read(model, "TFLITE_METADATA", "ModelMetadata") or {}
