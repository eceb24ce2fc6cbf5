"""What TFLITE_METADATA says of each input and output: its content, its normalization and its labels."""

from dataclasses import dataclass
from typing import Any, Literal
from weakref import WeakKeyDictionary

from inspector.errors import InputError, ModelError
from inspector.files import read_text
from inspector.model.graph import Tensor, plain_fields
from inspector.model.metadata import read_task_metadata
from inspector.model.model import Model

Content = Literal["image", "audio", "boxes", "feature", "unknown"]

_CONTENTS: dict[str, Content] = {
    "FeatureProperties": "feature",
    "ImageProperties": "image",
    "BoundingBoxProperties": "boxes",
    "AudioProperties": "audio",
}
_LABEL_FILES = ("TENSOR_AXIS_LABELS", "TENSOR_VALUE_LABELS")


@dataclass(frozen=True, kw_only=True)
class TensorMetadata:
    """Each field is empty or None where the metadata does not say."""

    name: str = ""
    description: str = ""
    content: Content = "unknown"
    color_space: str = ""
    """'RGB' or 'GRAYSCALE'."""
    default_size: tuple[int, int] | None = None
    """The height and width for a picture input whose size is dynamic."""
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    """The model takes (value - mean) / std. Each has one number, or one for each channel."""
    sample_rate: int | None = None
    channels: int | None = None
    box_order: tuple[int, ...] = ()
    """Where the left, top, right and bottom are in a box's four numbers, or what `box_type` has for them."""
    box_type: str = ""
    """'BOUNDARIES', 'UPPER_LEFT' (a corner and a size) or 'CENTER' (the centre and a size)."""
    box_unit: str = ""
    """'RATIO' or 'PIXEL'."""
    score_threshold: float | None = None
    labels: tuple[str, ...] = ()


_READ: WeakKeyDictionary[Model, dict[tuple[int, int], TensorMetadata]] = WeakKeyDictionary()


def tensor_metadata(tensor: Tensor) -> TensorMetadata:
    """Of an input or an output. Metadata that is damaged, or does not fit the model, says nothing."""
    known = _READ.setdefault(tensor.subgraph.model, {})
    place = (tensor.subgraph.index, tensor.index)
    if place not in known:
        known[place] = _read(tensor)
    return known[place]


def _read(tensor: Tensor) -> TensorMetadata:
    subgraph = tensor.subgraph
    try:
        described = read_task_metadata(subgraph.model).get("subgraphs", [])
        for side, indices in (("inputs", subgraph.input_indices), ("outputs", subgraph.output_indices)):
            entries = described[subgraph.index].get(side, []) if subgraph.index < len(described) else []
            if tensor.index in indices and len(entries) == len(indices):
                return _from_entry(entries[indices.index(tensor.index)], subgraph.model)
    except (ModelError, InputError):
        pass  # the model's summary reports it
    return TensorMetadata()


def _from_entry(entry: dict[str, Any], model: Model) -> TensorMetadata:
    content = entry.get("content", {})
    properties = content.get("properties", {})
    units = {unit["options_type"]: unit.get("options", {}) for unit in entry.get("process_units", ())}
    normalization = plain_fields(units.get("NormalizationOptions", {}))
    return TensorMetadata(
        name=entry.get("name", ""),
        description=entry.get("description", ""),
        content=_CONTENTS.get(content.get("properties_type"), "unknown"),
        color_space=_enum_name(properties, "color_space"),
        default_size=_size(properties.get("default_size", {})),
        mean=normalization.get("mean", ()),
        std=normalization.get("std", ()),
        sample_rate=properties.get("sample_rate") or None,
        channels=properties.get("channels") or None,
        box_order=plain_fields(properties).get("index", ()),
        box_type=_enum_name(properties, "type"),
        box_unit=_enum_name(properties, "coordinate_type"),
        score_threshold=units.get("ScoreThresholdingOptions", {}).get("global_score_threshold"),
        labels=_labels(entry, model),
    )


def _enum_name(table: dict[str, Any], field: str) -> str:
    """A value that has no name, such as one from a later schema, is read as a number."""
    value = table.get(field)
    return value if isinstance(value, str) else ""


def _size(size: dict[str, int]) -> tuple[int, int] | None:
    if size.get("height") and size.get("width"):
        return size["height"], size["width"]
    return None


def _labels(entry: dict[str, Any], model: Model) -> tuple[str, ...]:
    """The first file holds the labels. Any others translate them."""
    for file in entry.get("associated_files", ()):
        if file["type"] in _LABEL_FILES and file.get("name") in model.associated_files:
            return tuple(read_text(model.associated_files[file["name"]]).splitlines())
    return ()
