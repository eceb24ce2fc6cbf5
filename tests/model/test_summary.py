import json
import math

import numpy as np
import pytest

import inspector
from inspector.errors import InputError
from tests.model.samples import dense, edited, with_files
from tests.shared import each_model, shared_file


def kinds(model):
    return [problem.kind for problem in model.problems]


@each_model
def test_a_published_model_is_shown_in_every_form_and_has_no_errors(path):
    model = inspector.load(path)
    assert json.loads(inspector.to_json(model))["size"] == path.stat().st_size
    for view in (model, model.ops[:5], model.tensors[:5], *model.ops[-1:], *model.tensors[:2]):
        assert inspector.to_text(view, full=True)
        assert inspector.to_html(view)
    errors = [problem.kind for problem in model.problems if problem.severity == "error"]
    assert errors == ["no_subgraphs"] * (not model.subgraphs)


def test_the_infinite_scale_case_is_flagged_and_its_twin_is_not():
    assert "infinite_scale" in kinds(inspector.load(shared_file("cases/infinite_scale.tflite")))
    assert not inspector.load(shared_file("cases/finite_scale.tflite")).problems


@pytest.mark.parametrize(
    ("scale", "expected"),
    [
        (0.5, []),
        (math.inf, ["infinite_scale"]),
        (math.nan, ["nan_scale"]),
        ([1, 0], ["zero_scale"]),
        (-1, ["negative_scale"]),
        ([1, 1, 1], ["scale_count"]),
    ],
)
def test_a_bad_scale_is_flagged_at_its_tensor(scale, expected):
    builder = inspector.ModelBuilder()
    builder.tensor("float", [2], scale=0)
    builder.tensor("quantized", [2, 5], "int8", scale=scale)
    model = builder.build([], [])
    assert [(problem.kind, problem.tensor_index) for problem in model.problems] == [(k, 1) for k in expected]


def first_op(tree):
    return tree["subgraphs"][0]["operators"][0]


@pytest.mark.parametrize(
    "change",
    [
        lambda tree: first_op(tree).update(inputs=[0, 99]),
        lambda tree: first_op(tree).update(outputs=[-2]),
        lambda tree: first_op(tree).update(opcode_index=99),
        lambda tree: first_op(tree).update(
            builtin_options_type="CallOnceOptions", builtin_options={"init_subgraph_index": 99}
        ),
        lambda tree: tree["subgraphs"][0].update(outputs=[99]),
        lambda tree: tree["subgraphs"][0]["tensors"][0].update(buffer=99),
        lambda tree: tree["subgraphs"][0]["tensors"][0].update(
            quantization={"details_type": "BlockwiseQuantization", "details": {"scales": 99}}
        ),
        lambda tree: tree.update(metadata=[{"name": "m", "buffer": 99}]),
        lambda tree: tree.update(signature_defs=[{"subgraph_index": 99}]),
        lambda tree: tree.update(signature_defs=[{"inputs": [{"name": "x", "tensor_index": 99}]}]),
    ],
)
def test_each_kind_of_bad_index_is_flagged(change):
    model = edited(dense(), change)
    assert kinds(model) == ["bad_index"]
    assert model.problems[0].message in repr(model)


def test_a_buffer_that_is_too_short_for_its_shape_is_flagged():
    assert kinds(edited(dense(), lambda tree: tree["buffers"][1].update(data=b"1234"))) == ["short_buffer"]


def partly_quantized(float_ops):
    builder = inspector.ModelBuilder()
    x, y = (builder.tensor(name, [2], "int8", scale=1) for name in "xy")
    builder.op("ADD", [x, x], [y], version=2)
    builder.op("DEQUANTIZE", [y], [last := builder.tensor("real", [2])], version=2)
    for _ in range(float_ops):
        builder.op("SIN", [last], [last := builder.tensor("sine", [2])])
    return builder.build([x], [last])


def test_float_ops_in_a_quantized_model_are_flagged_and_counted():
    assert not partly_quantized(0).problems
    assert [(p.kind, p.op_index) for p in partly_quantized(1).problems] == [("float_op", 2)]
    assert "47 more like it" in repr(partly_quantized(50))


def test_the_summary_gives_both_minimum_runtimes_and_flags_an_understated_version():
    builder = inspector.ModelBuilder()
    x, y = (builder.tensor(name, [2], "int8", scale=1) for name in "xy")
    builder.op("EXP", [x], [y])
    model = builder.build([x], [y]).with_min_runtime("1.7.0")
    assert (model.ops[0].required_version, kinds(model)) == (2, ["understated_version"])
    assert model.ops[0].why in repr(model)
    assert f"{model.min_runtime} (predicted; the file says 1.7.0)" in repr(model)
    assert not model.with_version("EXP", 2).problems


@pytest.mark.parametrize("name", ["FlexSwitch", "Merge", "FlexRefNextIteration"])
def test_tensorflow_control_flow_is_flagged(name):
    assert kinds(dense((name, b""))) == ["control_flow"]


def test_subgraphs_know_what_calls_them():
    model = inspector.load(shared_file("models/litert/nested_while.tflite"))
    callers = [[(op.subgraph.index, op.name) for op in subgraph.callers] for subgraph in model.subgraphs]
    assert callers == [[], [(0, "WHILE")], [(0, "WHILE")], [(2, "WHILE")], [(2, "WHILE")]]
    assert model.ops[0].called_subgraphs == {"cond_subgraph_index": 1, "body_subgraph_index": 2}


def test_conversion_metadata_records_the_converters_settings():
    recorded = inspector.convert(lambda x: x * x, "stock", inputs=[[2]], quantize="float16", flex=True)
    metadata = recorded.conversion_metadata
    assert (metadata.tensorflow_version, metadata.model_type) == ("2.10.1", "TF_CONCRETE_FUNCTIONS")
    assert (metadata.optimization_modes, metadata.enable_select_tf_ops) == (("PTQ_FLOAT16",), True)
    assert dense().conversion_metadata is None


def test_the_size_breakdown_adds_up():
    model = with_files(dense(("Mine", b"abc")), {"labels.txt": "x" * 5000})
    sizes = model.size_breakdown
    assert (sizes["float32 constants"], sizes["int32 constants"], sizes["custom options"]) == (128, 8, 3)
    assert next(iter(sizes)) == "associated files"
    assert sum(sizes.values()) == model.size


def test_lists_are_filtered_by_name_column_and_function():
    model = dense(("FlexErf", b""))
    assert [op.index for op in model.ops.filter("ADD")] == [0, 2]
    assert [op.index for op in model.ops.filter(name=["F*", "RESHAPE"], kind="builtin")] == [1, 3]
    assert [op.index for op in model.ops.filter("ADD").filter(lambda op: op.options)] == [2]
    assert [tensor.name for tensor in model.tensors.filter(is_constant=True, shape=[8, 4])] == ["weights"]
    with pytest.raises(InputError, match="Did you mean 'dtype'"):
        model.tensors.filter(dtpye="int8")


def test_lists_become_dataframes_even_when_empty():
    model = dense()
    assert model.ops.to_dataframe()["name"].value_counts()["ADD"] == 2
    assert model.tensors.to_dataframe()["nbytes"].sum() == 136
    assert "version" in model.ops.filter("NONE").to_dataframe()


def test_a_name_stays_text_in_a_page_and_a_terminal():
    name = "<script>\x1b[2J"
    builder = inspector.ModelBuilder()
    x = builder.constant(name, np.float32([1]))
    builder.op(name, [x], [x], custom_options=inspector.encode_options({name: name}))
    model = builder.build([x], [x])
    for view in (model, model.ops, model.tensors, model.ops[0], inspector.option_bytes(model.ops[0])):
        assert "<script>" not in inspector.to_html(view)
        assert "\x1b" not in inspector.to_text(view, full=True)
