import json

import numpy as np
import pytest

import inspector
from inspector.errors import InputError
from tests.shared import shared_file
from tests.targets.gpu_cases import ADD, CONV, DENSE, JOIN, MATMUL, ROW, X
from tests.targets.sketches import Sketch, add_operand, graph, indices, kinds


def test_a_refused_last_op_is_told_apart_from_one_in_the_middle():
    tail = inspector.check(graph("ABS", "RELU", "TANH", "L2_NORMALIZATION"), "gpu")
    assert indices(tail.on_cpu) == [3] and not tail.stranded
    assert "only the tail" in repr(tail)
    middle = inspector.check(graph("ABS", "L2_NORMALIZATION", "RELU", "TANH"), "gpu")
    assert (indices(middle.culprits), indices(middle.stranded)) == ([1], [0])
    assert [(p.device, p.op_indices) for p in middle.partitions] == [("cpu", (0, 1)), ("gpu", (2, 3))]
    assert "cut in the middle" in repr(middle) and "node 1 (L2_NORMALIZATION)" in repr(middle)


def test_more_partitions_take_back_the_stranded_ops():
    check = inspector.check(graph("ABS", "L2_NORMALIZATION", "RELU", "TANH"), "gpu", max_partitions=2)
    assert [p.device for p in check.partitions] == ["gpu", "cpu", "gpu"]
    assert indices(check.on_cpu) == [1]


def test_a_node_gets_all_its_reasons():
    model = CONV.setting(stride_h=0).given(0, "i16[1,1,4,4,8]").but(version=9).build()
    assert kinds(inspector.check(model, "gpu")) == {"strides", "version", "tensor-type", "tensor-rank"}


def test_a_broadcast_that_only_the_enhanced_rules_take_says_so():
    model = ADD.given(1, "f32[4,8]").build()
    assert "Enhanced broadcasting accepts this" in inspector.check(model, "gpu").findings[0].reason
    assert inspector.check(model, "gpu", broadcast="enhanced").ok
    assert "Enhanced" not in inspector.check(ADD.given(1, "f32[3,8]").build(), "gpu").findings[0].reason


@pytest.mark.parametrize(
    ("name", "offline", "delegate"), [("CEIL", True, False), ("RELU_0_TO_1", False, True)]
)
def test_the_delegate_and_the_offline_check_know_different_ops(name, offline, delegate):
    assert inspector.check(graph(name), "gpu", offline=True).ok == offline
    assert inspector.check(graph(name), "gpu").ok == delegate


def masking(*readers):
    """GREATER, CAST, and these ops on the cast's output."""
    builder = inspector.ModelBuilder()
    x, mask, cast = (add_operand(builder, str(i), f"{t}[4]") for i, t in enumerate(["f32", "bool", "f32"]))
    builder.op("GREATER", [x, add_operand(builder, "zero", "=f32[]")], [mask])
    builder.op("CAST", [mask], [cast])
    outputs = [add_operand(builder, name, "f32[4]") for name in readers]
    for name, output in zip(readers, outputs, strict=True):
        builder.op(name, [cast], [output])
    return builder.build([x], outputs or [cast])


def test_a_comparison_must_feed_a_cast_that_has_one_reader():
    assert not inspector.check(masking("ABS"), "gpu").findings
    assert kinds(inspector.check(masking(), "gpu")) == {"bool-cast-use"}
    assert "bool-cast-use" in kinds(inspector.check(masking("ABS", "NEG"), "gpu"))
    alone = Sketch("GREATER", ["f32[4]", "=f32[]"], ["bool[4]"]).build()
    assert kinds(inspector.check(alone, "gpu")) == {"comparison-use"}


def float16_convolution(last):
    builder = inspector.ModelBuilder()
    x, y, z = (builder.tensor(name, [1, 2, 2, 4]) for name in "xyz")
    wide = [builder.tensor("filter", [4, 1, 1, 4]), builder.tensor("bias", [4])]
    for tensor, shape in zip(wide, [(4, 1, 1, 4), (4,)], strict=True):
        builder.op("DEQUANTIZE", [builder.constant("half", np.ones(shape, np.float16))], [tensor], version=3)
    builder.op("CONV_2D", [x, *wide], [y], options=("Conv2DOptions", CONV.options))
    builder.op(last, [y], [z])
    return builder.build([x], [z])


def test_float16_weights_go_to_the_gpu_only_when_everything_does():
    assert not inspector.check(float16_convolution("RELU"), "gpu").on_cpu
    partial = inspector.check(float16_convolution("L2_NORMALIZATION"), "gpu")
    assert (indices(partial.on_cpu), indices(partial.culprits)) == ([0, 1, 3], [3])


def test_mediapipes_sparse_face_detector_runs_whole_on_the_gpu():
    check = inspector.check(shared_file("models/mediapipe/face_detection_full_range_sparse.tflite"), "gpu")
    assert {"DENSIFY", "DEQUANTIZE", "CONV_2D"} <= {opcode.name for opcode in check.model.opcodes}
    assert not check.findings and not check.on_cpu


def test_a_node_that_cannot_be_built_fails_the_whole_delegate():
    check = inspector.check(MATMUL.given(1, "=f32[1,8,8]").build(), "gpu")
    assert [finding.kind for finding in check.refusals] == ["build-matmul-constant"]
    assert [p.device for p in check.if_accepted] == ["gpu"] and [p.device for p in check.partitions] == [
        "cpu"
    ]


def test_a_placeholder_size_raises_only_a_doubt_about_building():
    check = inspector.check(DENSE.given(0, "f32[-1,-1]").build(), "gpu")
    assert check.ok and not check.on_cpu
    assert [(f.kind, f.basis) for f in check.findings] == [("build-dense-width", "unknown")]


def test_only_add_and_mul_may_read_one_tensor_twice():
    assert inspector.check(graph("ABS", ("SUB", 0, 1), ("MUL", 2, 2)), "gpu").ok
    check = inspector.check(graph("ABS", ("SUB", 0, 1), ("SUB", 2, 2)), "gpu")
    assert [(f.kind, f.op_index) for f in check.refusals] == [("build-same-operands", 2)]


def test_a_node_that_stays_on_the_cpu_is_never_built():
    check = inspector.check(MATMUL.given(1, "=f32[1,1,1,8,8]").build(), "gpu")
    assert kinds(check) == {"tensor-rank"} and not check.refusals


@pytest.mark.parametrize(
    "sketch",
    [
        JOIN.but(inputs=[ROW, "=" + ROW]).giving("f32[1,16]"),
        Sketch("PACK", [ROW, "=" + ROW], ["f32[1,2,8]"], {"axis": 1}),
        Sketch("GATHER", ["=f32[1,8]", "i32[1]"], [ROW]),
        Sketch("SUM", [X, np.int32([0, 1, 2, 3])], ["f32[]"]),
        Sketch("RESHAPE", ["f32[1]", np.int32([])], ["f32[]"]),
    ],
    ids=lambda sketch: sketch.name,
)
def test_what_the_delegate_cannot_read_fails_it_whole(sketch):
    check = inspector.check(sketch.build(), "gpu")
    assert len(check.refusals) == 1 and [p.device for p in check.if_accepted] == ["gpu"]


def test_a_shape_that_the_file_leaves_out_is_not_taken_for_a_scalar():
    builder = inspector.ModelBuilder()
    x, y, z = builder.tensor("x", [1, 4]), builder.tensor("y", []), builder.tensor("z", [])
    builder.op("ABS", [x], [y])
    builder.op("NEG", [y], [z])
    assert not inspector.check(builder.build([x], [z]), "gpu").findings
    assert kinds(inspector.check(graph("ABS", "NEG", operand="f32[]"), "gpu")) == {"build-scalar"}
    assert kinds(inspector.check(graph("MyOp", "NEG", operand="f32[]"), "gpu")) == {"unsupported-op"}


@pytest.mark.parametrize("option", ["adj_x", "adj_y"])
def test_a_transposing_matmul_is_taken_and_computed_wrongly(option):
    def matmul(value):
        builder = inspector.ModelBuilder()
        left, right, product = (builder.tensor(name, [1, 4, 4]) for name in "abc")
        builder.op("BATCH_MATMUL", [left, right], [product], options=("BatchMatMulOptions", {option: value}))
        return builder.build([left, right], [product])

    assert not inspector.check(matmul(False), "gpu").findings
    check = inspector.check(matmul(True), "gpu")
    assert not check.ok and not check.on_cpu and not check.refusals
    assert [finding.kind for finding in check.miscomputed] == ["matmul-adjoint"]
    assert "computes 1 op wrongly" in repr(check) and "stay on the CPU" not in repr(check)


def test_a_second_batch_size_on_the_gpu_is_a_warning_about_opengl():
    folding = Sketch("RESHAPE", [X, np.int32([16, 8])], ["f32[16,8]"])
    check = inspector.check(folding.build(), "gpu")
    assert check.ok and kinds(check) == {"opengl-batch"}
    assert "1 in 'in0', and 16 in 'out0'" in check.findings[0].reason
    assert not inspector.check(folding.given(0, "f32[16,2,4]").build(), "gpu").findings
    assert kinds(inspector.check(folding.but(version=2).build(), "gpu")) == {"version"}


def test_a_circle_model_never_reaches_the_delegate():
    builder = inspector.ModelBuilder("circle")
    builder.op("ABS", [builder.tensor("x", [4])], [builder.tensor("y", [4])])
    check = inspector.check(builder.build([0], [1]), "gpu")
    assert kinds(check) == {"format"} and indices(check.on_cpu) == [0]


def test_json_lists_the_cpu_ops_and_the_partitions():
    data = json.loads(inspector.to_json(inspector.check(graph("ABS", "L2_NORMALIZATION"), "gpu")))
    assert [op["index"] for op in data["on_cpu"]] == [1] and data["ok"] is False
    assert data["partitions"][0] == {"subgraph": 0, "device": "gpu", "op_indices": [0]}


@pytest.mark.parametrize("options", [{"broadcast": "numpy"}, {"max_partitions": 0}, {"max_partitions": "2"}])
def test_a_bad_option_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        inspector.check(graph("ABS"), "gpu", **options)
