"""The last ops of networks of each kind. They need not run: only their graphs are read."""

import numpy as np

from inspector.accuracy.tasks.inference import tasks_for
from inspector.accuracy.tasks.meter import AgreementMeter
from inspector.model.edit.builder import ModelBuilder

PICTURE = (1, 64, 64, 3)


def head(ops, shape, *, name="y", source=PICTURE, source_type="float32", dtype="float32", **quantization):
    """The signature of a chain of ops. An op is a name, or a name and the shape that it writes."""
    builder = ModelBuilder()
    first = last = builder.tensor("x", source, source_type)
    for place, op in enumerate(ops, 1):
        op_name, own_shape = (op, shape) if isinstance(op, str) else op
        if place == len(ops):
            written = builder.tensor(name, shape, dtype, **quantization)
        else:
            written = builder.tensor(f"t{place}", own_shape, "int64" if op_name == "ARG_MAX" else "float32")
        builder.op(op_name, [last], [written])
        last = written
    return builder.build([first], [last]).signature()


def heads(**outputs):
    """One output for each keyword, from an op and a shape."""
    builder = ModelBuilder()
    x, features = builder.tensor("x", PICTURE), builder.tensor("features", (1, 8))
    builder.op("CONV_2D", [x], [features])
    written = [builder.tensor(name, shape) for name, (_, shape) in outputs.items()]
    for tensor, (op, _) in zip(written, outputs.values(), strict=True):
        builder.op(op, [features], [tensor])
    return builder.build([x], written).signature()


def detector(order="abcd", slots=4):
    """Its outputs a, b, c and d are the boxes, the classes, the scores and the count."""
    builder = ModelBuilder()
    x = builder.tensor("x", PICTURE)
    shapes = {"a": (1, slots, 4), "b": (1, slots), "c": (1, slots), "d": (1,)}
    written = {name: builder.tensor(name, shape) for name, shape in shapes.items()}
    builder.op("TFLite_Detection_PostProcess", [x], list(written.values()))
    return builder.build([x], [written[name] for name in order]).signature()


def detections(*found, slots=4, padding=0.0):
    """The detector's outputs, from a (top, left, bottom, right, class, score) for each box."""
    table = np.full((1, slots, 6), padding, np.float32)
    table[0, : len(found)] = np.reshape(found, (-1, 6))
    return {"a": table[..., :4], "b": table[..., 4], "c": table[..., 5], "d": np.float32([len(found)])}


def agreement(signature, reference, actual, task=None):
    """Of two lists of cases. A case is a mapping, or the values of the output y."""
    meter = AgreementMeter(tasks_for(signature, task), signature)
    for pair in zip(reference, actual, strict=True):
        meter.add(*(case if isinstance(case, dict) else {"y": np.asarray(case)} for case in pair))
    return meter.result()
