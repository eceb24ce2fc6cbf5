"""Models with a TFLITE_METADATA. It is written by the slots of metadata_schema.fbs, and not by our tables."""

import flatbuffers
import numpy as np

from tests.model.samples import edited


def image(color_space=1, width=0, height=0):
    return {0: np.uint8(2), 1: {0: np.int8(color_space), 1: {0: np.uint32(width), 1: np.uint32(height)}}}


def boxes(index, box_type, coordinate_type):
    fields = {0: np.array(index, np.uint32), 1: np.int8(box_type), 2: np.int8(coordinate_type)}
    return {0: np.uint8(3), 1: fields}


def audio(sample_rate, channels):
    return {0: np.uint8(4), 1: {0: np.uint32(sample_rate), 1: np.uint32(channels)}}


FEATURE = {0: np.uint8(1), 1: {}}


def normalization(mean, std):
    return {
        0: np.uint8(1),
        1: {0: np.array(mean, np.float32, ndmin=1), 1: np.array(std, np.float32, ndmin=1)},
    }


def threshold(score):
    return {0: np.uint8(3), 1: {0: np.float32(score)}}


def associated_file(name, file_type):
    return {0: name, 1: "what the file is for", 2: np.int8(file_type)}


def entry(content=None, *units, files=(), name="", description=""):
    fields = {0: name, 1: description, 2: ["batch"], 4: list(units), 6: list(files)}
    return fields | {3: content} if content else fields


def described(model, inputs=(), outputs=()):
    builder = flatbuffers.Builder()
    root = {0: "a model", 3: [{0: "main", 2: list(inputs), 3: list(outputs)}]}
    builder.Finish(_write(builder, root), b"M001")
    return with_metadata(model, bytes(builder.Output()))


def with_metadata(model, content):
    def add(tree):
        tree["buffers"].append({"data": content})
        tree["metadata"] = [{"name": "TFLITE_METADATA", "buffer": len(tree["buffers"]) - 1}]

    return edited(model, add)


def _write(builder, value):
    """A dict is a table, by slot."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        offsets = [_write(builder, item) for item in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    offsets = {
        slot: _write(builder, item) for slot, item in value.items() if not isinstance(item, np.generic)
    }
    builder.StartObject(max(value, default=0) + 1)
    for slot, item in value.items():
        if slot in offsets:
            builder.PrependUOffsetTRelativeSlot(slot, offsets[slot], 0)
        else:
            getattr(builder, f"Prepend{item.dtype.name.capitalize()}Slot")(slot, item.item(), 0)
    return builder.EndObject()
