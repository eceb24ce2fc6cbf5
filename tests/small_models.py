"""Models with one trait each, for the tests of running and comparing."""

import numpy as np

from inspector.model.edit.builder import ModelBuilder
from inspector.model.loading import load
from inspector.model.schema import schema_for
from inspector.model.wire.writer import write_model


def unary(op, shape=(1, 4), dtype="float32", version=1, **quantization):
    builder = ModelBuilder()
    x, y = (builder.tensor(name, shape, dtype, **quantization) for name in "xy")
    builder.op(op, [x], [y], version=version)
    return builder.build([x], [y])


def subtraction(shape=(1, 4), dtype="float32"):
    builder = ModelBuilder()
    a, b, y = (builder.tensor(name, shape, dtype) for name in ("a", "b", "y"))
    builder.op("SUB", [a, b], [y], options=("SubOptions", {}))
    return builder.build([a, b], [y])


def lookup(table):
    builder = ModelBuilder()
    is_constant = isinstance(table, np.ndarray)
    dtype = table.dtype.name if is_constant else "string"
    source = builder.constant("table", table) if is_constant else builder.tensor("table", [table], dtype)
    index, y = builder.tensor("index", [2], "int32"), builder.tensor("y", [2], dtype)
    builder.op("GATHER", [source, index], [y], options=("GatherOptions", {}))
    return builder.build([index] if is_constant else [source, index], [y])


def accumulator():
    """An RNN that adds each input to its state."""
    builder = ModelBuilder()
    x, y = builder.tensor("x", [1, 1]), builder.tensor("y", [1, 1])
    one, zero = builder.constant("one", np.ones((1, 1), "f4")), builder.constant("zero", np.zeros(1, "f4"))
    state = builder.tensor("state", [1, 1], is_variable=True)
    builder.op("RNN", [x, one, one, zero, state], [y], options=("RNNOptions", {}))
    return builder.build([x], [y])


def endless_loop():
    def flag(name):
        return {"name": name, "shape": [1], "type": "BOOL"}

    def graph(*ops):
        return {"tensors": [flag("x"), flag("y")], "inputs": [0], "outputs": [1], "operators": list(ops)}

    branches = {"cond_subgraph_index": 1, "body_subgraph_index": 2}
    loop = {
        "inputs": [0],
        "outputs": [1],
        "builtin_options_type": "WhileOptions",
        "builtin_options": branches,
    }
    always = {"opcode_index": 1, "inputs": [0, 0], "outputs": [1]}
    schema = schema_for("tflite")
    codes = [schema.enums["BuiltinOperator"][name] for name in ("WHILE", "EQUAL")]
    tree = {
        "version": 3,
        "operator_codes": [{"deprecated_builtin_code": code, "builtin_code": code} for code in codes],
        "subgraphs": [graph(loop), graph(always), graph(always)],
        "buffers": [{}],
    }
    return load(write_model(tree, schema))


def crasher():
    """An integer division that overflows, which traps on x86. TF 2.5 does not check for it."""
    builder = ModelBuilder()
    x, y = builder.tensor("x", [1], "int32"), builder.tensor("y", [1], "int32")
    builder.op(
        "DIV", [builder.constant("least", np.array([-(2**31)], "i4")), x], [y], options=("DivOptions", {})
    )
    return builder.build([x], [y])


def two_outputs(order, names=("negated", "absolute")):
    builder = ModelBuilder()
    x, *outputs = (builder.tensor(name, [4]) for name in ("x", *names))
    builder.op("NEG", [x], outputs[:1])
    builder.op("ABS", [x], outputs[1:])
    return builder.build([x], outputs[::order])
