import shlex

import numpy as np
import pytest

import inspector
from inspector.targets.edgetpu.rules import EDGETPU_RULES
from tests.shared import shared_file
from tests.targets.sketches import Sketch as S
from tests.targets.sketches import graph, indices, kinds

X, ROW = "i8[1,4,4,8]", "i8[1,8]"
ONES = np.int32([1, 1, 1, 1])
RELU = S("RELU", [X], [X], version=2)
CONV = S("CONV_2D", [X, "=i8[8,1,1,8]", "=i32[8]"], [X], {"stride_h": 1, "stride_w": 1}, 3)
POOL = S("MAX_POOL_2D", [X], [X], {"stride_h": 1}, 2)
JOIN = S("CONCATENATION", [ROW, np.int8([[0, 0]])], ["i8[1,10]"], {"axis": 1}, 2)
DENSE = S("FULLY_CONNECTED", [ROW, "=i8[8,8]", None], [ROW], {"keep_num_dims": False}, 4)
MEAN = S("MEAN", [X, np.int32([1, 2])], [ROW], version=2)
PAD = S("PAD", [X, np.int32([[0, 0], [1, 1], [0, 0], [0, 0]])], ["i8[1,6,4,8]"], version=2)
PRELU = S("PRELU", [X, "=i8[1,1,8]"], [X])
SQUEEZE = S("SQUEEZE", [X], ["i8[4,4,8]"])
STRIDED = S("STRIDED_SLICE", [X, "=i32[4]", ONES, ONES], ["i8[1,1,1,1]"], {"begin_mask": 1}, 2)


SPREAD = S("TILE", ["i8[1,1,1,8]", np.int32([1, 4, 4, 1])], [X])


def softmax(shape):
    return S("SOFTMAX", [f"i8[{shape}]"], [f"i8[{shape}]"], {"beta": 1.0}, 2)


def resize(size):
    return S("RESIZE_BILINEAR", [X, np.int32([size, size])], [f"i8[1,{size},{size},8]"], version=2)


CASES = [
    ("data-type", RELU, S("RELU", ["f32[4]"], ["f32[4]"])),
    ("data-type", CONV, CONV.given(0, "f32[1,4,4,8]").giving("f32[1,4,4,8]")),
    ("data-type", S("ADD", [ROW, "=i8[1]"], [ROW]), S("ADD", ["i32[4]", "=i32[1]"], ["i32[4]"])),
    ("rank", RELU.given(0, "i8[1,1,4,4,8]"), RELU.given(0, "i8[2,4,4,8]")),
    ("constant-parameters", CONV, CONV.given(1, "i8[1,1,1,8]")),
    ("fused-activation", POOL, POOL.setting(fused_activation_function="RELU")),
    ("concatenated-constant", JOIN, JOIN.given(1, np.int8([[0, 1]]))),
    ("concatenated-constant", JOIN, JOIN.given(2, ROW)),
    (
        "equal-dilation",
        CONV.setting(dilation_w_factor=2, dilation_h_factor=2),
        CONV.setting(dilation_w_factor=2),
    ),
    ("dense-weights-format", DENSE, DENSE.setting(weights_format="SHUFFLED4x16INT8")),
    ("dense-one-row", DENSE, DENSE.given(0, "i8[3,8]").giving("i8[3,8]")),
    ("batch-axis", MEAN, MEAN.given(1, np.int32([0]))),
    ("batch-axis", PAD, PAD.given(1, np.int32([[0, 1], [0, 0], [0, 0], [0, 0]]))),
    ("batch-axis", S("SPLIT", [np.int32([-1]), X], [X, X]), S("SPLIT", [np.int32([-4]), X], [X, X])),
    ("batch-axis", S("PACK", ["i8[4,4,8]"], [X], {"axis": 1}), S("PACK", ["i8[4,4,8]"], [X], {"axis": 0})),
    ("mean-depth", MEAN.given(1, np.int32([3])), MEAN.given(0, "i8[1,4,4,6]").given(1, np.int32([-1]))),
    ("prelu-alpha", PRELU, PRELU.given(1, "=i8[4,4,8]")),
    ("softmax-size", softmax("1,16384"), softmax("1,16385")),
    ("tile-one-pixel", SPREAD, SPREAD.given(0, "i8[1,2,2,8]")),
    ("softmax-one-row", softmax("1,8"), softmax("3,8")),
    ("squeeze-leading", SQUEEZE, S("SQUEEZE", ["i8[1,4,1,8]"], ["i8[4,8]"])),
    ("slice-strides", STRIDED, STRIDED.given(3, np.int32([1, 2, 2, 1]))),
    ("slice-masks", STRIDED, STRIDED.setting(new_axis_mask=1)),
    ("resize-precision", resize(8), resize(64)),
    ("resize-untested", resize(8), resize(16)),
]
RULES = {rule.id: rule for rule in EDGETPU_RULES}


def check(model, **options):
    return inspector.check(model, "edgetpu", **options)


def test_every_rule_has_a_case():
    assert {rule for rule, *_ in CASES} == RULES.keys()


@pytest.mark.parametrize(("rule", "good", "bad"), CASES, ids=[case[0] for case in CASES])
def test_a_rule_passes_one_node_and_flags_its_twin(rule, good, bad):
    assert not check(good.build()).findings
    result = check(bad.build())
    assert kinds(result) - {"unsafe-on-device"} == {rule}
    assert len(result.on_cpu) == RULES[rule].certain == (not result.ok)
    assert result.findings[0].basis == ("predicted" if RULES[rule].certain else "unknown")


def test_one_culprit_strands_what_follows_it_but_not_a_branch_beside_it():
    model = graph("RELU", "LEAKY_RELU", "TANH", "LOGISTIC", ("TANH", 1), operand="i8[1,4]")
    result = check(model)
    assert (indices(result.culprits), indices(result.stranded)) == ([1], [2, 3])
    assert [p.op_indices for p in result.partitions] == [(0, 4), (1, 2, 3)]
    assert all("node 1 (LEAKY_RELU)" in f.reason for f in result.findings if f.kind == "stranded")
    assert "With -a: 4 of 5 ops on the Edge TPU, in 2 partitions" in repr(result)
    with_a = check(model, multiple_subgraphs=True)
    assert with_a.partitions == result.with_multiple_subgraphs and indices(with_a.on_cpu) == [1]


def test_a_float_model_leads_with_zero_ops_and_names_the_first_float_tensor():
    result = check(graph("RELU", "TANH"))
    assert result.first_float.name == "t0"
    assert "0 of 2 ops" in repr(result).splitlines()[2] and "'t0' (an input)" in repr(result)


@pytest.mark.parametrize(
    ("case", "refusals"),
    [
        ("grouped_conv", [("parse", "CONV_2D")]),
        ("transpose_conv_fused_relu", [("parse", "TRANSPOSE_CONV")]),
        ("three_blockers", [("parse", "EXP"), ("parse", "REDUCE_PROD"), ("parse", "TRANSPOSE_CONV")]),
        ("dynamic_update_slice", [("parse", "DYNAMIC_UPDATE_SLICE")]),
        ("flex_erf", [("flex-op", "FlexErf")]),
        ("infinite_scale", [("infinite-scale", "CONV_2D")]),
        ("finite_scale", []),
    ],
)
def test_the_compiler_is_predicted_to_refuse_the_reported_cases(case, refusals):
    result = check(shared_file(f"cases/{case}.tflite"))
    assert sorted((finding.kind, finding.name) for finding in result.refusals) == refusals
    assert len(result.on_cpu) == (len(result.model.op_table) if refusals else 0)
    assert not any("tf-2." in finding.remedy or "litert" in finding.remedy for finding in result.refusals)


def test_an_int8_exp_fails_both_gates():
    assert kinds(check(S("EXP", [ROW], [ROW], version=2).build())) == {"parse", "unsupported-op"}


def test_the_patched_product_compiles_but_is_unsafe_on_the_devices_tflite():
    def converted(on):
        samples = [np.zeros((1, 4)), np.ones((1, 4))]
        return inspector.convert(
            lambda x: tf.reduce_prod(x, axis=1), on, quantize="int8", calibration=samples
        )

    assert [finding.kind for finding in check(converted("stock")).refusals] == ["parse"]
    patched = converted("patched")
    result = check(patched)
    assert not result.refusals and kinds(result) == {"unsupported-op", "unsafe-on-device"}
    assert "Unsafe on a device with tf-2.5" in repr(result)
    assert kinds(check(patched, device_runtime="tf-2.7")) == {"unsupported-op"}


def test_a_custom_op_passes_the_compiler_and_needs_a_kernel_on_the_device():
    result = check(graph("RELU", "Decoder", operand="i8[1,4]"))
    assert not result.refusals and kinds(result) == {"unsupported-op", "needs-kernel"}


def test_a_compiled_model_is_recognized():
    result = check(graph("edgetpu-custom-op", "TANH", operand="uint8[1,4]"))
    assert result.already_compiled and result.ok and indices(result.on_cpu) == [1]


def widening(name):
    builder = inspector.ModelBuilder()
    shapes = {"x": 2, name: 2, "side": 2, "large": 64}
    x, small, side, large = (builder.tensor(n, [1, s, s, 4], "uint8", scale=1) for n, s in shapes.items())
    builder.op("RELU", [x], [small])
    builder.op("TANH", [x], [side])
    builder.op("RESIZE_NEAREST_NEIGHBOR", [small, builder.constant("size", np.int32([64, 64]))], [large])
    return builder.build([x], [side, large])


def test_the_largest_activation_comes_with_a_cut_that_a_shell_reads_back():
    name = "model/a;b'c $(d)"
    largest = check(widening(name)).largest_activations[0]
    assert (largest.tensor.name, largest.size, largest.op_index) == ("large", 64 * 64 * 4, 2)
    assert shlex.split(largest.cut_argument) == ["-i", f"{name},side"]
    assert check(widening("a,b")).largest_activations[0].cut_argument is None
