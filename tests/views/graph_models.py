"""Models that strain a picture: by their size, their shape or their names."""

import numpy as np

from inspector import ModelBuilder, encode_options, example
from inspector.model.edit.editor import Editor
from inspector.model.edit.entries import options_for_op, tensor_entry

MARKUP = '<img src=x onerror="alert(1)">'
SCRIPT = "</script><script>alert(2)</script>"
MATH = r"$\frac{a}{b}$ and $\nope{$"


def chain(count, odd_one_at=None, skip_every=0):
    """RELUs in a row. The odd one out is a GELU, which old releases lack."""
    builder = ModelBuilder()
    tensors = [builder.tensor(f"t{index}", [1, 4]) for index in range(count + 1)]
    for index in range(count):
        if skip_every and index % skip_every == skip_every - 1:
            builder.op("ADD", [tensors[index], tensors[index - skip_every + 1]], [tensors[index + 1]])
        else:
            builder.op("GELU" if index == odd_one_at else "RELU", [tensors[index]], [tensors[index + 1]])
    return builder.build(tensors[:1], tensors[-1:], name="chain")


def awkward(version=1, custom=True):
    """Every name that can hold markup does. Without `custom` it also runs."""
    builder = ModelBuilder()
    source, middle, result = (builder.tensor(name, [1, 32]) for name in (MARKUP, SCRIPT + "\x00\x1b", MATH))
    weights = builder.constant(MATH + MARKUP, np.linspace(-version, 1, 32, dtype=np.float32))
    builder.op("ADD", [source, weights], [middle], version=version)
    if custom:
        builder.op(MARKUP, [middle], [result], custom_options=encode_options({SCRIPT: MATH, MATH: MARKUP}))
    else:
        builder.op("TANH", [middle], [result])
    return builder.build([source], [result], name=MARKUP + MATH)


def dense(layers, width):
    """`layers * width * width * 4` bytes of weights."""
    builder = ModelBuilder()
    values = np.random.default_rng(0).normal(0, width**-0.5, (width, width)).astype(np.float32)
    tensors = [builder.tensor(f"t{index}", [1, width]) for index in range(layers + 1)]
    for index in range(layers):
        inputs = [tensors[index], builder.constant(f"w{index}", values + index), -1]
        builder.op("FULLY_CONNECTED", inputs, [tensors[index + 1]], options=("FullyConnectedOptions", {}))
    return builder.build(tensors[:1], tensors[-1:], name="dense")


def endless():
    """The `loop` example with a condition that always holds."""
    model = example("loop")
    tree = model.to_tree()
    less = next(op for op in model.ops if op.name == "LESS")
    entry = tree["subgraphs"][less.subgraph.index]
    tree["buffers"].append({"data": np.int32(2**31 - 1).tobytes()})
    entry["tensors"][less.input_indices[1]]["buffer"] = len(tree["buffers"]) - 1
    return model.with_tree(tree, name="endless")


def per_channel_dense():
    """Old releases load this, and apply one scale to every channel."""
    builder = ModelBuilder()
    source = builder.tensor("x", [1, 8], "int8", scale=0.02)
    values = np.random.default_rng(0).integers(-127, 128, (4, 8), np.int8)
    weights = builder.constant("w", values, scale=[0.001, 0.002, 0.004, 0.008])
    result = builder.tensor("y", [1, 4], "int8", scale=0.05)
    builder.op(
        "FULLY_CONNECTED", [source, weights, -1], [result], version=4, options=("FullyConnectedOptions", {})
    )
    return builder.build([source], [result])


def layered(count, name=lambda layer, part: f"net/layer_{layer}/{part}/Op", odd_one=None, with_mask=False):
    """Residual layers of four ops, with names as a converter leaves them. The odd one has a GELU."""
    builder = ModelBuilder()
    x = first = builder.tensor("x", [1, 4])
    mask = builder.tensor("mask", [1, 4])
    for layer in range(count):
        parts = ("expand", "squash", "scale", "join")
        a, b, c, y = (builder.tensor(name(layer, part), [1, 4]) for part in parts)
        builder.op("GELU" if layer == odd_one else "RELU", [x], [a])
        builder.op("TANH", [a], [b])
        builder.op("MUL", [b, mask if with_mask else a], [c], options=("MulOptions", {}))
        builder.op("ADD", [c, x], [y], options=("AddOptions", {}))
        x = y
    return builder.build([first, mask] if with_mask else [first], [x], name="layered")


def half_weights():
    """A FULLY_CONNECTED whose float16 weights are behind a DEQUANTIZE."""
    builder = ModelBuilder()
    x, wide, y = builder.tensor("x", [1, 8]), builder.tensor("wide", [4, 8]), builder.tensor("y", [1, 4])
    builder.op(
        "DEQUANTIZE", [builder.constant("w", np.arange(32, dtype="f2").reshape(4, 8))], [wide], version=3
    )
    builder.op("FULLY_CONNECTED", [x, wide, -1], [y], options=("FullyConnectedOptions", {}))
    return builder.build([x], [y])


def with_composites(callees, bodies=1):
    """A RELU before each composite.

    `callees` has the decomposition of each, and those compute x * GELU(x).
    """
    editor = Editor.empty()

    def add(subgraph, name, inputs, /, **options):
        output = editor.add_tensor(tensor_entry("", "float32", [1, 4]), subgraph)
        entry = {"opcode_index": editor.opcode(name), "inputs": inputs, "outputs": [output]}
        editor.add_op(entry | options_for_op(editor.schema, name, options), subgraph)
        return output

    for subgraph in range(1, bodies + 1):
        editor.graphs.append({"name": f"odml.gate.impl_{subgraph}"})
        given = editor.add_tensor(tensor_entry("given", "float32", [1, 4]), subgraph)
        editor.set_interface(
            [given], [add(subgraph, "MUL", [add(subgraph, "GELU", [given]), given])], subgraph
        )
    x = first = editor.add_tensor(tensor_entry("x", "float32", [1, 4]))
    for callee in callees:
        options = {"name": "odml.gate", "decomposition_subgraph_index": callee}
        x = add(0, "STABLEHLO_COMPOSITE", [add(0, "RELU", [x])], **options)
    editor.set_interface([first], [x])
    return editor.snapshot("gates")
