"""Small models written in a line or two, for the tests of the delegates' rules.

An operand is "f32[1,4]" for a computed tensor, "=f32[1,4]" for a constant of zeros, an array for a constant
with those values, or None when omitted.
"""

import re
from dataclasses import dataclass, field, replace

import numpy as np

from inspector import ModelBuilder

DTYPES = {"f16": "float16", "f32": "float32", "i8": "int8", "i16": "int16", "i32": "int32", "i64": "int64"}
OPTION_TABLES = {
    "AVERAGE_POOL_2D": "Pool2DOptions",
    "MAX_POOL_2D": "Pool2DOptions",
    "CONV_2D": "Conv2DOptions",
    "DEPTHWISE_CONV_2D": "DepthwiseConv2DOptions",
    "LSTM": "LSTMOptions",
}


def add_operand(builder, name, operand):
    if operand is None:
        return -1
    if not isinstance(operand, str):
        return builder.constant(name, operand, **({"scale": 0.5} if operand.dtype == "int8" else {}))
    constant, dtype, dims = re.fullmatch(r"(=?)(\w+)\[(.*)\]", operand).groups()
    dtype, shape = DTYPES.get(dtype, dtype), [int(size) for size in dims.split(",") if size]
    if constant:
        return add_operand(builder, name, np.zeros(shape, dtype))
    return builder.tensor(name, shape, dtype, **({"scale": 0.5} if dtype == "int8" else {}))


@dataclass(frozen=True)
class Sketch:
    """A model of one op."""

    name: str
    inputs: list
    outputs: list
    options: dict = field(default_factory=dict)
    version: int = 1
    custom: tuple = ()

    def given(self, position, operand):
        return replace(self, inputs=[*self.inputs[:position], operand, *self.inputs[position + 1 :]])

    def giving(self, *outputs):
        return replace(self, outputs=list(outputs))

    def setting(self, **options):
        return replace(self, options=self.options | options)

    def but(self, **fields):
        return replace(self, **fields)

    def build(self):
        builder = ModelBuilder()
        inputs = [add_operand(builder, f"in{i}", operand) for i, operand in enumerate(self.inputs)]
        outputs = [add_operand(builder, f"out{i}", operand) for i, operand in enumerate(self.outputs)]
        table = OPTION_TABLES.get(self.name, self.name.title().replace("_", "") + "Options")
        fields = {"custom_options": np.int32(self.custom).view(np.uint8)} if self.custom else {}
        options = (table, self.options) if self.options else None
        builder.op(self.name, inputs, outputs, version=self.version, options=options, **fields)
        fed = [i for i, operand in zip(inputs, self.inputs, strict=True) if isinstance(operand, str)]
        return builder.build([i for i in fed if self.inputs[inputs.index(i)][0] != "="], outputs)


def graph(*ops, operand="f32[1,4]"):
    """Each op is a name and the tensors that it reads: 0 is the input, and op n writes n + 1.

    A bare name reads the previous op. Whatever no op reads is an output.
    """
    builder = ModelBuilder()
    tensors = [add_operand(builder, f"t{index}", operand) for index in range(len(ops) + 1)]
    unread = set(tensors)
    for index, op in enumerate(ops):
        name, *inputs = (op, index) if isinstance(op, str) else op
        builder.op(name, inputs, [index + 1], options=("AddOptions", {}) if name == "ADD" else None)
        unread -= set(inputs)
    return builder.build([0], sorted(unread))


def indices(ops):
    return [op.index for op in ops]


def kinds(check):
    return {finding.kind for finding in check.findings}
