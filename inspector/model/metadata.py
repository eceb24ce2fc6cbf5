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

_TASK_TABLES = {
    "ModelMetadata": [Field("subgraphs", 3, "tables", "SubGraphMetadata")],
    "SubGraphMetadata": [
        Field("inputs", 2, "tables", "TensorMetadata"),
        Field("outputs", 3, "tables", "TensorMetadata"),
    ],
    "TensorMetadata": [
        Field("name", 0, "string", "uint8"),
        Field("description", 1, "string", "uint8"),
        Field("content", 3, "table", "Content"),
        Field("process_units", 4, "tables", "ProcessUnit"),
        Field("associated_files", 6, "tables", "AssociatedFile"),
    ],
    "Content": [
        Field("properties_type", 0, "scalar", "uint8", 0, "ContentProperties"),
        Field("properties", 1, "union", "ContentProperties"),
    ],
    "FeatureProperties": [],
    "ImageProperties": [
        Field("color_space", 0, "scalar", "int8", 0, "ColorSpaceType"),
        Field("default_size", 1, "table", "ImageSize"),
    ],
    "ImageSize": [Field("width", 0, "scalar", "uint32", 0), Field("height", 1, "scalar", "uint32", 0)],
    "BoundingBoxProperties": [
        Field("index", 0, "vector", "uint32"),
        Field("type", 1, "scalar", "int8", 0, "BoundingBoxType"),
        Field("coordinate_type", 2, "scalar", "int8", 0, "CoordinateType"),
    ],
    "AudioProperties": [
        Field("sample_rate", 0, "scalar", "uint32", 0),
        Field("channels", 1, "scalar", "uint32", 0),
    ],
    "ProcessUnit": [
        Field("options_type", 0, "scalar", "uint8", 0, "ProcessUnitOptions"),
        Field("options", 1, "union", "ProcessUnitOptions"),
    ],
    "NormalizationOptions": [Field("mean", 0, "vector", "float32"), Field("std", 1, "vector", "float32")],
    "ScoreThresholdingOptions": [Field("global_score_threshold", 0, "scalar", "float32", 0.0)],
    "AssociatedFile": [
        Field("name", 0, "string", "uint8"),
        Field("type", 2, "scalar", "int8", 0, "AssociatedFileType"),
    ],
}
_TASK_ENUMS = {
    "ContentProperties": (
        "",
        "FeatureProperties",
        "ImageProperties",
        "BoundingBoxProperties",
        "AudioProperties",
    ),
    "ColorSpaceType": ("", "RGB", "GRAYSCALE"),
    "BoundingBoxType": ("", "BOUNDARIES", "UPPER_LEFT", "CENTER"),
    "CoordinateType": ("RATIO", "PIXEL"),
    "ProcessUnitOptions": ("", "NormalizationOptions", "", "ScoreThresholdingOptions"),
    "AssociatedFileType": ("", "", "TENSOR_AXIS_LABELS", "TENSOR_VALUE_LABELS"),
}
"""Each value's name, in order. Those that we do not read have none."""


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
        "ModelCard": [Field(name, slot, "string", "uint8") for name, slot in texts.items()],
        **_TASK_TABLES,
    }
    enums = {
        enum: {name: number for number, name in enumerate(names) if name}
        for enum, names in {"ModelType": _MODEL_TYPES, **_TASK_ENUMS}.items()
    }
    return nested_schema(tables, enums | {"Mode": _MODES})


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
    return _read(model, "TFLITE_METADATA", "ModelCard") or {}


def read_task_metadata(model: Model) -> dict[str, Any]:
    """The part of TFLITE_METADATA that describes inputs and outputs."""
    return _read(model, "TFLITE_METADATA", "ModelMetadata") or {}
