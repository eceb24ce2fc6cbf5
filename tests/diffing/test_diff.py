import contextlib
import json
import random
import time

import numpy as np
import pytest

import inspector
from inspector import ModelBuilder, diff, encode_options
from inspector.errors import InputError, InspectorError
from tests.diffing.generated import chain, fan
from tests.diffing.mutation import Mutant
from tests.shared import each_model, shared_file


def summary(a, b):
    return [(change.kind, change.field, change.before, change.after) for change in diff(a, b).changes]


def one_op(name="ADD", weights=(1.0, 2.0), tensor=None, **fields):
    builder = ModelBuilder()
    x, y = builder.tensor("x", [2]), builder.tensor("y", **{"shape": [2], **(tensor or {})})
    builder.op(name, [x, builder.constant("w", np.array(weights, np.float32))], [y], **fields)
    return builder.build([x], [y])


def edited(model, edit):
    tree = model.to_tree()
    edit(tree)
    return model.with_tree(tree)


@each_model
def test_a_saved_model_does_not_differ_from_its_source(path, tmp_path):
    result = diff(path, inspector.load(path).save(tmp_path / "copy.tflite"))
    assert result.ok and result.identical
    assert len(result.pairs) == len(result.a.ops)


def test_the_patch_changes_one_version_and_the_minimum_runtime():
    def product(x):
        return tf.reduce_prod(x, axis=1)

    samples = [np.zeros((1, 4)), np.full((1, 4), 1.5)]
    stock, patched = (
        inspector.convert(product, on, quantize="int8", calibration=samples) for on in ("stock", "patched")
    )
    result = diff(stock, patched)
    assert [(c.kind, c.op.name, c.before, c.after) for c in result.graph_changes] == [
        ("version", "REDUCE_PROD", 2, 1)
    ]
    assert [change.kind for change in result.changes] == ["version", "min_runtime"]
    assert "The stored minimum runtime changes" in repr(result)


def test_an_infinite_scale_is_one_change():
    result = diff(shared_file("cases/finite_scale.tflite"), shared_file("cases/infinite_scale.tflite"))
    (change,) = result.changes
    assert (change.kind, change.field, change.after) == ("quantization", "scale", np.inf)
    assert "No longer finite" in repr(result)


@pytest.mark.parametrize("position", range(5))
def test_one_inserted_op_is_one_change(position):
    names = ["RELU", "ADD", "RELU", "MUL"]
    a, b = chain(names), chain([*names[:position], "TANH", *names[position:]])
    assert summary(a, b) == [("added", "", None, "TANH")]
    assert summary(b, a) == [("removed", "", "TANH", None)]


def test_edits_between_identical_ops_are_found_by_counting():
    names = ["RELU"] * 300
    names[50], names[120], names[200] = "TANH", ("RELU", 2), "ABS"
    changes = diff(chain(["RELU"] * 300), chain(names)).changes
    assert [(c.kind, c.op.index) for c in changes] == [("version", 120), ("replaced", 50), ("replaced", 200)]


def test_swapped_operands_are_reported_when_the_inputs_keep_their_names():
    def subtract(order):
        builder = ModelBuilder()
        x, y, z = (builder.tensor(name, [2]) for name in "xyz")
        builder.op("SUB", [x, y][::order], [z])
        return builder.build([x, y], [z])

    assert summary(subtract(1), subtract(-1)) == [
        ("rewired", "input 0", "input 0 x", "input 1 y"),
        ("rewired", "input 1", "input 1 y", "input 0 x"),
    ]
    reordered = edited(subtract(1), lambda tree: tree["subgraphs"][0].update(inputs=[1, 0]))
    assert summary(subtract(1), reordered) == [("input_order", "", ("x", "y"), ("y", "x"))]
    fewer = edited(subtract(1), lambda tree: tree["subgraphs"][0].update(inputs=[0]))
    assert ("input", "", "y", None) in summary(subtract(1), fewer)


def test_options_are_compared_by_name_and_absent_ones_read_as_zeros():
    def add(activation):
        return one_op(options=("MulOptions", {"fused_activation_function": activation}))

    assert summary(add("NONE"), add("RELU")) == [("option", "fused_activation_function", "NONE", "RELU")]
    assert summary(one_op(), add("NONE")) == []
    assert summary(one_op(), add("RELU")) == [("option", "fused_activation_function", None, "RELU")]


def test_custom_options_are_compared_key_by_key():
    def custom(**options):
        return one_op("Mine", custom_options=encode_options(options))

    assert summary(custom(a=1, b={"c": 2}), custom(b={"c": 3}, d=True, a=1)) == [
        ("custom_option", "b.c", 2, 3),
        ("custom_option", "d", None, True),
    ]
    (change,) = diff(custom(a=1, bb=2), custom(bb=2, a=1)).changes
    assert (change.kind, change.field) == ("encoding", "same meaning, different bytes")
    assert summary(custom(a=1), custom(a=1.0)) == [("custom_option", "a", 1, 1.0)]
    private = [one_op("Mine", custom_options=data) for data in (b"\xff\xfe\xfd", b"\xff\xfe\xfc")]
    assert summary(*private) == [("custom_option", "", b"\xff\xfe\xfd", b"\xff\xfe\xfc")]


def test_a_change_of_weights_is_measured():
    old = np.arange(100.0)
    new = old + np.where(old < 4, 0.5, 0)
    (change,) = diff(one_op(weights=old), one_op(weights=new)).changes
    size = change.magnitude
    assert (size.changed, size.count, size.largest) == (4, 100, 0.5)
    assert size.relative == pytest.approx(1 / np.linalg.norm(old))
    assert summary(one_op(), one_op(weights=(1.0, 3.0))) == [("weights", "", [1.0, 2.0], [1.0, 3.0])]
    assert summary(one_op(weights=[np.nan]), one_op(weights=[np.nan])) == []


def test_types_shapes_and_scales_are_reported():
    quantized = {"dtype": "int8", "scale": 0.5}
    assert summary(one_op(), one_op(tensor={"shape": [-1]})) == [("shape", "", (2,), (-1,))]
    assert [kind for kind, *_ in summary(one_op(), one_op(tensor=quantized))] == ["dtype", "quantization"]
    shifted = one_op(tensor=quantized | {"zero_point": 3})
    assert summary(one_op(tensor=quantized), shifted) == [("quantization", "zero_point", 0, 3)]


def test_a_read_that_moves_past_a_write_is_a_change():
    builder = ModelBuilder()
    x, y, handle = builder.tensor("x", [2]), builder.tensor("y", [2]), builder.tensor("v", [], "resource")
    builder.op("VAR_HANDLE", [], [handle])
    builder.op("READ_VARIABLE", [handle], [y])
    builder.op("ASSIGN_VARIABLE", [handle, x], [])
    model = builder.build([x], [y])
    moved = edited(model, lambda tree: (ops := tree["subgraphs"][0]["operators"]).append(ops.pop(1)))
    assert summary(model, moved) == [
        ("op_order", "input 0", "before any write", "after op 1 ASSIGN_VARIABLE")
    ]


def test_renaming_a_signature_is_a_change_and_renaming_a_tensor_is_a_note():
    model = inspector.example("classifier")
    renamed = edited(model, lambda tree: tree["signature_defs"][0].update(signature_key="other"))
    assert summary(model, renamed) == [("signature", "key", "serving_default", "other")]
    aliased = edited(model, lambda tree: tree["signature_defs"][0]["inputs"][0].update(name="picture"))
    assert [(kind, after) for kind, _, _, after in summary(model, aliased)] == [("signature", "picture")]
    result = diff(
        one_op(), edited(one_op(), lambda tree: tree["subgraphs"][0]["tensors"][0].update(name="in"))
    )
    assert result.ok and result.notes == ("Input 'x' is now named 'in'.",)


def test_a_loop_that_calls_another_subgraph_is_reported():
    def call_the_condition(tree):
        (loop,) = (
            op for op in tree["subgraphs"][0]["operators"] if op["builtin_options_type"] == "WhileOptions"
        )
        loop["builtin_options"]["body_subgraph_index"] = loop["builtin_options"]["cond_subgraph_index"]

    model = inspector.example("loop")
    assert [row[:2] for row in summary(model, edited(model, call_the_condition))] == [
        ("option", "body_subgraph_index")
    ]


def test_a_new_unused_opcode_is_reported_since_runtimes_look_it_up():
    entry = {"deprecated_builtin_code": 3, "builtin_code": 3, "version": 9}
    more = edited(one_op(), lambda tree: tree["operator_codes"].append(entry))
    assert summary(one_op(), more) == [("unused_opcode", "", None, "CONV_2D v9")]


def test_associated_files_are_compared():
    model = inspector.load(shared_file("models/coral-test_data/mobilenet_v1_0.25_128_quant.tflite"))
    bare = model.with_tree(model.to_tree(), keep_files=False)
    assert [c.field for c in diff(model, bare).of("associated_file")] == list(model.associated_files) != []


def test_a_difference_in_what_cannot_be_read_is_not_called_equal():
    model = inspector.load(shared_file("models/litert/precompiled_mediatek_model.tflite"))
    content = bytearray(bytes(model))
    content[-100] ^= 1
    assert [change.kind for change in diff(model, content).changes] == ["unknown"]


def test_weights_are_followed_through_an_added_dequantize():
    def convert(mode):
        weights = np.linspace(0.1, 1, 64 * 32, dtype=np.float32).reshape(64, 32)
        return inspector.convert(lambda x: tf.matmul(x, weights), inputs=(1, 64), quantize=mode)

    result = diff(convert("float"), convert("float16"))
    assert [change.kind for change in result.graph_changes] == ["added", "dtype", "weights"]
    assert 0 < result.of("weights")[0].magnitude.largest < 2**-11


def test_ops_know_their_counterparts():
    result = diff(chain(["RELU", "ABS"]), chain(["RELU", "TANH", "ABS"]))
    assert [result.counterpart(op) for op in result.b.ops] == [result.a.ops[0], None, result.a.ops[1]]
    with pytest.raises(InputError, match="neither model"):
        result.counterpart(one_op().ops[0])
    with pytest.raises(InputError, match="Did you mean 'weights'"):
        result.of("weight")


def test_repeats_are_grouped_and_names_stay_text():
    result = diff(chain([("CONV_2D", 3)] * 52, "<b>old"), chain([("CONV_2D", 5)] * 52))
    assert "52 CONV_2D: v3 to v5" in repr(result)
    assert "<b>" not in inspector.to_html(result)
    assert len(json.loads(inspector.to_json(result))["changes"]) == 52


def test_corrupt_models_give_a_diff_or_an_inspector_error():
    generator, compared = random.Random(0), 0
    for name in ("loop", "classifier_int8", "flex"):
        model = inspector.example(name)
        for _ in range(100):
            content = bytearray(bytes(model))
            for _ in range(3):
                content[generator.randrange(8, len(content))] = generator.choice((0, 1, 2, 255))
            with contextlib.suppress(InspectorError):
                result = diff(*[model, content][:: generator.choice((1, -1))])
                compared += bool(inspector.to_text(result, full=True) and inspector.to_json(result))
    assert compared > 50


@pytest.mark.parametrize(
    "make",
    [lambda n: chain(["ADD", "RELU"] * (n // 2), weighted=True), lambda n: chain(["RELU"] * n), fan],
    ids=["weighted", "uniform", "fan"],
)
def test_time_grows_linearly_and_depth_is_no_limit(make):
    def seconds(count):
        a = make(count)
        b = Mutant(a, 1).edit(5).shuffled()
        start = time.process_time()
        assert 3 <= len(diff(a, b).changes) <= 5
        return time.process_time() - start

    assert seconds(6000) < 25 * seconds(600)
