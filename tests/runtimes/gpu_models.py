"""Small models for LiteRT's GPU accelerator."""

import numpy as np

from inspector.model.edit.builder import ModelBuilder

SHAPE = (1, 4, 4, 8)


def chain(*steps, shape=SHAPE):
    """Each step is an op's name, or that and its second input: a number, or "self" for its first again."""
    builder = ModelBuilder()
    first = last = builder.tensor("x", shape)
    for place, step in enumerate(steps):
        name, *operands = (step,) if isinstance(step, str) else step
        inputs = [last]
        for operand in operands:
            if isinstance(operand, str):
                inputs.append(last)
            else:
                inputs.append(builder.constant(f"c{place}", np.full(shape[-1:], operand, np.float32)))
        last = builder.tensor(f"t{place}", shape)
        options = ("SoftmaxOptions", {"beta": 1.0}) if name == "SOFTMAX" else None
        builder.op(name, inputs, [last], options=options)
    return builder.build([first], [last], "chain")


def pointwise(stride, quantized):
    """A 1x1 convolution, as in a ResNet's shortcut."""
    builder = ModelBuilder()
    codes = np.random.default_rng(0).integers(-127, 128, (8, 1, 1, 8))
    shape = (1, 8 // stride, 8 // stride, 8)
    if quantized:
        values = builder.tensor("x", (1, 8, 8, 8), "int8", scale=0.02)
        weights = builder.constant("w", codes.astype(np.int8), scale=[0.01] * 8, zero_point=[0] * 8)
        bias = builder.constant("b", np.zeros(8, np.int32), scale=[0.0002] * 8, zero_point=[0] * 8)
        result = builder.tensor("y", shape, "int8", scale=0.1)
    else:
        values, result = builder.tensor("x", (1, 8, 8, 8)), builder.tensor("y", shape)
        weights = builder.constant("w", (codes * 0.01).astype(np.float32))
        bias = builder.constant("b", np.zeros(8, np.float32))
    options = ("Conv2DOptions", {"stride_w": stride, "stride_h": stride})
    builder.op("CONV_2D", [values, weights, bias], [result], version=3 if quantized else 1, options=options)
    return builder.build([values], [result], "pointwise")
