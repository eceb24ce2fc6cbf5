"""Our reader against the published bindings, which share no code with it."""

import io
import json
import zipfile

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as tflite
from circle_schema.v0_10.circle import BuiltinOperator, Model, TensorType

import inspector
from tests.model.samples import dense, edited
from tests.shared import each_model
from tools import extract_schemas

BINDINGS = {
    b"TFL3": (tflite.ModelT, tflite.BuiltinOperator, tflite.TensorType),
    b"CIR0": (Model.ModelT, BuiltinOperator.BuiltinOperator, TensorType.TensorType),
}


def listed(vector):
    return () if vector is None else tuple(np.asarray(vector).tolist())


def text(stored):
    return stored.decode() if isinstance(stored, bytes) else stored or ""


def stored_bytes(data, inline, offset, size):
    return (
        data[offset : offset + size]
        if offset > 1
        else bytes(np.asarray(() if inline is None else inline, "u1"))
    )


def assert_options_agree(ours, theirs, schema):
    expected = (
        {name.lower(): value for name, value in vars(theirs).items() if value is not None} if theirs else {}
    )
    assert {name.replace("_", "") for name in ours} == set(expected)
    for name, value in ours.items():
        other, field = expected[name.replace("_", "")], schema.tables[type(theirs).__name__[:-1]][name]
        if field.enum and isinstance(value, str):
            assert getattr(getattr(tflite, field.enum), value) == other
        else:
            assert value == (
                text(other) if isinstance(other, bytes) else listed(other) if np.ndim(other) else other
            )


def assert_agrees(model, data):
    root, operators, types = BINDINGS[data[4:8]]
    theirs = root.InitFromPackedBuf(data, 0)
    for subgraph, other in zip(model.subgraphs, theirs.subgraphs or (), strict=True):
        assert subgraph.name == text(other.name)
        assert (subgraph.input_indices, subgraph.output_indices) == (
            listed(other.inputs),
            listed(other.outputs),
        )
        for op, stored in zip(subgraph.ops, other.operators or (), strict=True):
            opcode = theirs.operatorCodes[stored.opcodeIndex]
            code = max(opcode.builtinCode, opcode.deprecatedBuiltinCode, key=abs)
            if code == operators.CUSTOM:
                assert op.name == text(opcode.customCode)
            else:
                assert getattr(operators, op.name) == code
            assert op.version == opcode.version
            assert (op.input_indices, op.output_indices) == (listed(stored.inputs), listed(stored.outputs))
            assert_options_agree(op.options, stored.builtinOptions or stored.builtinOptions2, model.schema)
            extent = stored.largeCustomOptionsOffset, stored.largeCustomOptionsSize
            assert op.custom_options_bytes == stored_bytes(data, stored.customOptions, *extent)
        for tensor, stored in zip(subgraph.tensors, other.tensors or (), strict=True):
            assert (tensor.name, tensor.shape) == (text(stored.name), listed(stored.shape))
            assert getattr(types, tensor.dtype.upper()) == stored.type
            assert tensor.shape_signature == (listed(stored.shapeSignature) or listed(stored.shape))
            assert (tensor.is_variable, bool(tensor.sparsity)) == (stored.isVariable, bool(stored.sparsity))
            ours, q = tensor.quantization, stored.quantization
            if q and listed(q.scale):
                assert (ours.scales, ours.zero_points) == (listed(q.scale), listed(q.zeroPoint))
                assert ours.axis == q.quantizedDimension
            else:
                assert ours is None
            buffer = (theirs.buffers or [tflite.BufferT()])[stored.buffer]
            assert tensor.raw == stored_bytes(data, buffer.data, buffer.offset, buffer.size)
    assert [name.partition("#")[0] for name in model.metadata] == [
        text(entry.name) for entry in theirs.metadata or ()
    ]
    for signature, stored in zip(model.signatures, theirs.signatureDefs or (), strict=True):
        assert (signature.key, signature.subgraph) == (text(stored.signatureKey), stored.subgraphIndex)
        for ours, maps in ((signature.inputs, stored.inputs), (signature.outputs, stored.outputs)):
            assert {text(m.name): m.tensorIndex for m in maps or ()} == {n: t.index for n, t in ours.items()}
    files = zipfile.ZipFile(io.BytesIO(data)) if zipfile.is_zipfile(io.BytesIO(data)) else None
    assert dict(model.associated_files) == (
        {name: files.read(name) for name in files.namelist()} if files else {}
    )


@each_model
def test_ops_tensors_and_options_agree_with_the_bindings(path):
    assert_agrees(inspector.load(path), path.read_bytes())


@pytest.mark.parametrize("format", ["tflite", "circle"])
def test_a_built_model_agrees_with_the_bindings(format):
    model = dense(("Mine", b"abc"), format)
    assert_agrees(model, bytes(model))


def test_the_comparison_notices_one_changed_option():
    def change(tree):
        tree["subgraphs"][0]["operators"][2]["builtin_options"]["fused_activation_function"] = "RELU6"

    with pytest.raises(AssertionError):
        assert_agrees(edited(dense(), change), bytes(dense()))


def test_an_op_that_only_circle_has_is_read_with_its_options():
    builder = inspector.ModelBuilder("circle")
    x, y = builder.tensor("x", [1, 2, 2, 1]), builder.tensor("y", [1, 2, 2, 1])
    builder.op("INSTANCE_NORM", [x], [y], options=("InstanceNormOptions", {"epsilon": 0.5}))
    model = builder.build([x], [y])
    assert (model.ops[0].name, model.ops[0].options["epsilon"]) == ("INSTANCE_NORM", 0.5)
    assert_agrees(model, bytes(model))


@pytest.mark.parametrize("format", extract_schemas.BINDINGS)
def test_the_stored_schema_is_what_the_bindings_give(format):
    stored = json.loads((extract_schemas.OUTPUT / f"{format}.json").read_text())
    extracted = extract_schemas.extract(*extract_schemas.BINDINGS[format])
    assert (stored["enums"], stored["tables"]) == (extracted["enums"], extracted["tables"])
    assert "dilation_w_factor" in [field["name"] for field in stored["tables"]["Conv2DOptions"]]
