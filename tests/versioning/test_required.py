import gc
import random
import time
import weakref

import pytest

import inspector
from inspector.model.schema import schema_for
from inspector.versioning.minimum import min_runtime
from inspector.versioning.required import required_versions, requirement, safe_versions, understated
from inspector.versioning.rules import RULES
from inspector.versioning.sketch import add_sketch, settings_for, settings_of, sketch
from tests.shared import each_model, shared_file


def case(name):
    return inspector.load(shared_file(f"cases/{name}.tflite"))


def one_op(name, dtype, version, format="tflite"):
    builder = inspector.ModelBuilder(format)
    x, y = (builder.tensor(label, [4], dtype, scale=0.1) for label in "xy")
    builder.op(name, [x], [y], version=version)
    return builder.build([x], [y])


def every_row(repeats=1):
    builder = inspector.ModelBuilder()
    for name, rules in RULES.items():
        for row in range(len(rules)):
            add_sketch(builder, name, settings_for(name, row))
    tree = builder.build([], []).to_tree()
    tree["subgraphs"][0]["operators"] *= repeats
    return builder.build([], []).with_tree(tree)


@pytest.mark.parametrize("name", RULES)
def test_every_row_decides_for_some_node(name):
    assert name in schema_for("tflite").enums["BuiltinOperator"]
    assert len(RULES[name]) <= 64  # one bit each
    for row, rule in enumerate(RULES[name]):
        op = sketch(name, settings_for(name, row)).subgraphs[0].ops[0]
        assert (requirement(op).version, requirement(op).reason) == (rule.version, rule.reason)
        assert requirement(sketch(name, settings_of(op)).subgraphs[0].ops[0]).reason == rule.reason


@pytest.mark.parametrize(
    ("name", "op_name", "version", "why", "avoid", "release"),
    [
        ("transpose_conv_fused_relu", "TRANSPOSE_CONV", 4, "fused activation", "separate op", "tf-2.12"),
        ("exp_int8", "EXP", 2, "input is int8", "float32", "tf-2.13"),
        (
            "dense_per_channel",
            "FULLY_CONNECTED",
            12,
            "float32 and the weights are per-channel int8",
            "dense_layers",
            "tf-2.17",
        ),
        ("dynamic_update_slice", "DYNAMIC_UPDATE_SLICE", 1, "", "", "tf-2.9"),
    ],
)
def test_the_reported_cases_get_their_version_reason_and_release(name, op_name, version, why, avoid, release):
    model = case(name)
    op = model.min_runtime.op
    assert (op.name, op.required_version, str(model.min_runtime)) == (op_name, version, release)
    assert why in op.why
    assert avoid in requirement(op).avoid


def test_one_grouped_convolution_raises_the_version_for_its_neighbour():
    model = case("grouped_conv")
    plain, grouped = model.subgraphs[0].ops[:2]
    assert [(op.version, op.required_version) for op in (plain, grouped)] == [(6, 3), (6, 6)]
    assert "grouped" in grouped.why
    assert [rule.version for rule in requirement(grouped).others] == [3]
    assert model.min_runtime.op == grouped


def test_the_patched_product_is_understated_and_still_needs_the_newer_release():
    model = one_op("REDUCE_PROD", "int8", 1)
    (op,) = understated(model)
    assert "tf-1.15 to tf-2.6 will load it" in requirement(op).warning
    assert model.min_runtime.release == "tf-2.7"
    assert "declares v1 but needs v2" in model.min_runtime.reason
    assert (
        understated(one_op("REDUCE_PROD", "int8", 2))
        == understated(one_op("REDUCE_PROD", "float32", 1))
        == ()
    )


@pytest.mark.parametrize("name", ["TANH", "DEPTH_TO_SPACE"])
def test_a_low_stamp_that_misleads_no_release_is_listed_only_on_request(name):
    model = one_op(name, "int8", 1)
    assert (understated(model), len(understated(model, harmless=True))) == ((), 1)
    assert requirement(model.subgraphs[0].ops[0]).warning == ""


def test_a_release_whose_kernel_came_before_the_number_is_not_accused():
    model = one_op("SLICE", "float16", 1)
    assert "to tf-2.19 will load it" in requirement(model.subgraphs[0].ops[0]).warning
    assert model.min_runtime.release == "tf-2.20"
    assert [safe_versions(model, release)[0] for release in ("tf-2.19", "tf-2.20")] == [8, 1]


def test_a_low_stamp_is_harmless_when_another_op_keeps_the_old_releases_out():
    builder = inspector.ModelBuilder()
    x, y, z = (builder.tensor(label, [4], "int8") for label in "xyz")
    builder.op("REDUCE_PROD", [x], [y])
    builder.op("EXP", [y], [z], version=2)
    assert understated(builder.build([x], [z])) == ()


@each_model
def test_of_the_real_models_only_one_is_understated(path):
    model = inspector.load(path)
    expected = ["FULLY_CONNECTED"] if path.name == "partly_quantized_mnist.tflite" else []
    assert [op.name for op in understated(model)] == expected
    release = min_runtime(model).release
    if release and model.subgraphs:
        refusals = {"op_version", "missing_op", "unknown_opcode", "tensor_type", "understated_version"}
        assert not refusals & {finding.kind for finding in inspector.check(model, release).findings}


def test_that_real_model_is_not_refused_by_an_old_release_and_goes_wrong_there():
    path = shared_file("models/ai-edge-quantizer/partly_quantized_mnist.tflite")
    rows = inspector.compare(path, on=["litert", "stock"]).rows
    assert rows[1].status in ("crashed", "differs")


def test_custom_unknown_and_circle_ops_are_not_judged():
    custom = one_op("Mine", "float32", 3)
    assert custom.subgraphs[0].ops[0].required_version == 0
    assert custom.min_runtime.also_needs == ("Mine",)
    circle = one_op("EXP", "int8", 1, "circle")
    assert (understated(circle), circle.min_runtime.release) == ((), None)


def test_a_version_beyond_the_rules_is_not_called_needless():
    model = one_op("EXP", "float32", 40)
    assert "not known here" in model.subgraphs[0].ops[0].why
    assert model.min_runtime.release is None
    assert "although" not in model.min_runtime.reason


def test_an_unused_opcode_and_a_tensor_type_can_set_the_release():
    model = one_op("EXP", "int8", 2)
    tree = model.to_tree()
    tree["subgraphs"][0]["operators"] = []
    assert "No op uses it" in model.with_tree(tree).min_runtime.reason
    assert "float64" in one_op("RESHAPE", "float64", 1).min_runtime.reason


def test_each_subgraph_reads_its_own_tensors():
    model = one_op("EXP", "float32", 2)
    tree = model.to_tree()
    tree["subgraphs"].append(one_op("EXP", "int8", 2).to_tree()["subgraphs"][0])
    both = model.with_tree(tree)
    assert [required_versions(subgraph).tolist() for subgraph in both.subgraphs] == [[1], [2]]
    assert both.min_runtime.op == both.subgraphs[1].ops[0]


def test_fifty_thousand_ops_cost_less_than_reading_a_tenth_of_them_one_by_one():
    model = every_row(150)
    ops = model.subgraphs[0].ops
    start = time.process_time()
    versions = required_versions(model)
    middle = time.process_time()
    _ = [(op.options, [tensor.dtype for tensor in op.inputs]) for op in ops[:5000]]
    assert len(versions) > 50_000
    assert middle - start < time.process_time() - middle


def test_the_cache_does_not_keep_a_model_alive():
    model = one_op("REDUCE_PROD", "int8", 1)
    assert understated(model)
    watcher = weakref.ref(model)
    del model
    gc.collect()
    assert watcher() is None


def test_damaged_models_get_an_answer_or_a_refusal():
    rng, answered = random.Random(0), 0
    for _ in range(1500):
        name = rng.choice(list(RULES))
        data = bytearray(bytes(sketch(name, settings_for(name, rng.randrange(len(RULES[name]))))))
        for _ in range(3):
            data[rng.randrange(8, len(data))] = rng.choice([0, 1, 127, 128, 255, rng.randrange(256)])
        try:
            model = inspector.load(bytes(data))
        except inspector.InspectorError:
            continue
        answered += all(op.why for subgraph in model.subgraphs for op in subgraph.ops)
        assert min_runtime(model).reason
        assert set(understated(model)) <= set(understated(model, harmless=True))
    assert answered > 50
