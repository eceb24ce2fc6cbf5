"""Small models for the reader's tests, and a way to run them."""

import io
import zipfile

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import inspector

WEIGHTS = np.random.default_rng(0).normal(size=(8, 4)).astype(np.float32)


def dense(custom=None, format="tflite"):
    """FULLY_CONNECTED, two ADDs that share an opcode, a RESHAPE, and a custom op if one is given."""
    builder = inspector.ModelBuilder(format)
    x = builder.tensor("x", [1, 4])
    y, doubled, tripled = (builder.tensor(name, [1, 8]) for name in ("y", "doubled", "tripled"))
    builder.op("ADD", [x, x], [twice := builder.tensor("twice", [1, 4])])
    builder.op("FULLY_CONNECTED", [twice, builder.constant("weights", WEIGHTS), -1], [y])
    builder.op("ADD", [y, y], [doubled], options=("AddOptions", {"fused_activation_function": "RELU"}))
    builder.op("RESHAPE", [doubled, builder.constant("shape", np.int32([1, 8]))], [tripled])
    if custom:
        name, options = custom
        fields = {"custom_options": options} if options else {}
        builder.op(name, [tripled], [tripled := builder.tensor("out", [1, 8])], **fields)
    return builder.build([x], [tripled])


def edited(model, change):
    tree = model.to_tree()
    change(tree)
    return model.with_tree(tree)


def with_files(model, files, compression=zipfile.ZIP_STORED):
    file = io.BytesIO(bytes(model))
    with zipfile.ZipFile(file, "a", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return inspector.load(file.getvalue())


def constant(data, shape, dtype, **fields):
    builder = inspector.ModelBuilder()
    builder.tensor("constant", shape, dtype, buffer=1, **fields)
    return edited(builder.build([], []), lambda tree: tree["buffers"].append({"data": data})).tensors[0]


def interpreter(model, **options):
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    made = Interpreter(model_content=bytes(model), experimental_op_resolver_type=kernels, **options)
    made.allocate_tensors()
    return made


def outputs(model):
    """Straight from LiteRT, for models that are known not to crash it."""
    running = interpreter(model)
    for entry in running.get_input_details():
        values = np.random.default_rng(0).uniform(0, 9, entry["shape"])
        running.set_tensor(entry["index"], values.astype(entry["dtype"]))
    running.invoke()
    return [running.get_tensor(entry["index"]) for entry in running.get_output_details()]
