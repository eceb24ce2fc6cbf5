"""Each rewrite, on the real target, against the original on litert."""

import numpy as np
import pytest

import inspector
from inspector.investigate.retarget.site import Recipe
from tests.investigate.retarget import sources
from tests.investigate.retarget.built import ints, one_op, spanning, spec
from tests.shared import each_tflite, shared_file

RANDOM = np.random.default_rng(0)
CODES = RANDOM.integers(-127, 128, (6, 8), np.int8)
SCALES = np.linspace(0.001, 0.01, 6)


def strided(shape, result, begin, end, strides, **masks):
    inputs = [spec(*shape), ints(*begin), ints(*end), ints(*strides)]
    return one_op("STRIDED_SLICE", inputs, spec(*result), ("StridedSliceOptions", masks))


def dense(source, output, bias=None, **options):
    inputs = [source, (CODES, {"scale": SCALES}), bias]
    return one_op("FULLY_CONNECTED", inputs, output, ("FullyConnectedOptions", options))


def grouped(weights):
    options = ("Conv2DOptions", {"stride_w": 1, "stride_h": 1})
    return one_op("CONV_2D", [spec(1, 4, 4, 4), weights, np.ones(6, np.float32)], spec(1, 4, 4, 6), options)


def int4_dense():
    builder = inspector.ModelBuilder()
    x, y = builder.tensor("x", **spanning((1, 8), -1, 1)), builder.tensor("y", **spanning((1, 6), -2, 2))
    weights = builder.constant("w", CODES.ravel()[:24], scale=0.1)
    builder.op("FULLY_CONNECTED", [x, weights, -1], [y], version=10, options=("FullyConnectedOptions", {}))
    model = builder.build([x], [y])
    tree = model.to_tree()
    tree["subgraphs"][0]["tensors"][weights] |= {"type": "INT4", "shape": [6, 8]}
    return model.with_tree(tree)


BUILT = {
    "exact gelu": lambda: one_op("GELU", [spanning((1, 200), -6, 6)], spanning((1, 200), -1, 6)),
    "float gelu": lambda: one_op("GELU", [spec(-1, 50)], spec(-1, 50)),
    "exp that saturates": lambda: one_op("EXP", [spanning((1, 200), -50, 50)], spanning((1, 200), 0, 9)),
    "log of zero": lambda: one_op("LOG", [spanning((1, 900), 0, 5)], spanning((1, 900), -3, 2)),
    "unit relu": lambda: one_op("RELU_0_TO_1", [spanning((1, 90), -2, 2)], spanning((1, 90), 0, 1)),
    "int32 abs": lambda: one_op("ABS", [spec(9, dtype="int32")], spec(9, dtype="int32")),
    "int64 add": lambda: one_op(
        "ADD", [spec(9, dtype="int64"), np.array([-(2**40)])], spec(9, dtype="int64")
    ),
    "int16 floor mod": lambda: one_op(
        "FLOOR_MOD", [spec(9, dtype="int16"), np.array([7], np.int16)], spec(9, dtype="int16")
    ),
    "int16 less": lambda: one_op("LESS", [spanning((9,), -1, 1, "int16")] * 2, spec(9, dtype="bool")),
    "int8 tile": lambda: one_op("TILE", [spanning((2, 3), -1, 1), ints(2, 2)], spanning((4, 6), -1, 1)),
    "bool gather_nd": lambda: one_op(
        "GATHER_ND", [spec(4, 3, dtype="bool"), ints([2], [0])], spec(2, 3, dtype="bool")
    ),
    "float where": lambda: one_op("WHERE", [spec(2, 9, dtype="int32")], spec(-1, 2, dtype="int64")),
    "broadcast args": lambda: one_op(
        "BROADCAST_ARGS", [spec(1, dtype="int32"), ints(5, 1)], spec(2, dtype="int32")
    ),
    "update at any start": lambda: one_op(
        "DYNAMIC_UPDATE_SLICE", [spec(2, 7, 5), spec(2, 3, 2), spec(3, dtype="int32")], spec(2, 7, 5)
    ),
    "update of the whole": lambda: one_op(
        "DYNAMIC_UPDATE_SLICE", [spec(2, 3), spec(2, 3), ints(0, 0)], spec(2, 3)
    ),
    "ellipsis": lambda: strided(
        (2, 3, 4), (2, 3), (0, 1), (0, 2), (1, 1), ellipsis_mask=1, shrink_axis_mask=2
    ),
    "new axes": lambda: strided(
        (2, 3, 4),
        (1, 3, 2, 1),
        (0, 1, 0, 3, 0),
        (0, 2, 0, 0, 0),
        (1, 1, 1, -2, 1),
        new_axis_mask=17,
        shrink_axis_mask=2,
        ellipsis_mask=4,
        end_mask=8,
    ),
    "only a new axis": lambda: strided(
        (-1, 3), (-1, 3, 1), (0, 0), (0, 0), (1, 1), ellipsis_mask=1, new_axis_mask=2
    ),
    "offset": lambda: strided((5, 6), (2, 3), (1, 2), (2, 3), (1, 1), offset=True),
    "dense over two dynamic axes": lambda: dense(
        spanning((-1, -1, 8), -1, 1), spanning((-1, -1, 6), -2, 2), keep_num_dims=True
    ),
    "hybrid dense with an activation": lambda: dense(
        spec(-1, 8),
        spec(-1, 6),
        np.ones(6, np.float32),
        fused_activation_function="RELU_N1_TO_1",
        asymmetric_quantize_inputs=True,
    ),
    "int4 dense": int4_dense,
    "grouped with computed weights": lambda: grouped(spec(6, 2, 2, 2)),
    "per-channel dequantize": lambda: one_op("DEQUANTIZE", [(CODES, {"scale": SCALES})], spec(6, 8)),
}


def assert_retargets(model, target="tf-2.5"):
    result = inspector.retarget(model, target, cases=8)
    assert result.ok, inspector.to_text(result, full=True)
    assert not [f for f in inspector.check(result.model, target).findings if f.kind != "flex_op"]
    assert not [problem for problem in result.model.problems if problem.severity == "error"]
    for before, after in zip(
        model.inputs + model.outputs, result.model.inputs + result.model.outputs, strict=True
    ):
        fields = ("name", "dtype", "shape_signature", "quantization")
        assert [getattr(before, f) for f in fields] == [getattr(after, f) for f in fields]
    return result


@pytest.mark.parametrize("name", BUILT)
def test_an_op_that_the_target_lacks_is_rewritten_and_agrees(name):
    model = BUILT[name]()
    assert not inspector.compare(model, ["litert", "tf-2.5"], cases=8).ok
    assert assert_retargets(model).rewrites


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("grouped_conv", ["restamp", "split-groups"]),
        ("transpose_conv_fused_relu", ["split-activation"]),
        ("exp_int8", ["through-float"]),
        ("dense_per_channel", ["scales-as-multiply"]),
        ("three_blockers", ["split-activation", "through-float", "through-float"]),
        ("dynamic_update_slice", ["gather-and-select"]),
    ],
)
def test_the_reported_cases_agree_with_the_original_on_inputs_that_retarget_never_saw(name, kinds):
    model = inspector.load(shared_file(f"cases/{name}.tflite"))
    result = assert_retargets(model)
    assert [kind for rewrite in result.rewrites for kind in rewrite.kinds] == kinds
    steps = 2 if name == "three_blockers" else 1  # litert's own product rounds after every factor
    files = {"litert": model, "tf-2.5": result.model}
    assert inspector.compare(files, cases=100, seed=7, tolerance=inspector.Tolerance(steps)).ok


@pytest.mark.parametrize(
    ("source", "quantize", "batch"),
    [
        (sources.grouped, "float16", 1),
        (sources.grouped, "dynamic", None),
        (sources.grouped, "16x8", None),
        (sources.transposed, "dynamic", 1),
        (sources.transposed, "int8", None),
        (sources.transposed_relu6, "float", None),
        (sources.dense, "int8", None),
        (sources.dense, "16x8", 1),
        (sources.functions, "16x8", 1),
        (sources.odds_and_ends, "int8", 1),
        (sources.many_dimensions, "int8", None),
        (sources.loop, "float", None),
    ],
    ids=lambda value: getattr(value, "__name__", value),
)
def test_what_a_new_converter_makes_is_retargeted(source, quantize, batch):
    assert assert_retargets(sources.converted(source, quantize, batch=batch)).rewrites


def test_every_signature_is_compared():
    model = inspector.convert(sources.two_signatures, "tf-2.22")
    assert inspector.retarget(model, "tf-2.5").status == "unverified", "it cannot call a second signature"
    result = assert_retargets(model, "tf-2.7")
    assert {each.rows[1].run.signature.key for each in result.comparisons} == {"first", "second"}


@pytest.mark.parametrize("name", ["simple_composite", "odml_sdpa_composite_gqa", "simple_group_norm_op"])
def test_a_composite_is_replaced_by_its_decomposition(name):
    (path,) = shared_file("models").glob(f"*/{name}.tflite")
    assert len(assert_retargets(inspector.load(path)).model.subgraphs) == 1


MAPPABLE = {
    "LEAKY_RELU": lambda: one_op(
        "LEAKY_RELU",
        [spanning((1, 99), -3, 3)],
        spanning((1, 99), -1, 3),
        ("LeakyReluOptions", {"alpha": 0.2}),
    ),
    "ABS": lambda: one_op("ABS", [spanning((1, 99), -3, 2)], spanning((1, 99), 0, 3)),
    "GELU": lambda: one_op("GELU", [spanning((1, 99), -5, 5)], spanning((1, 99), -0.2, 5)),
    "HARD_SWISH": lambda: one_op("HARD_SWISH", [spanning((1, 99), -5, 5)], spanning((1, 99), -0.4, 5)),
    "UNPACK": lambda: one_op(
        "UNPACK",
        [spanning((1, 1, 9), 0, 1)],
        spanning((1, 9), 0, 1),
        ("UnpackOptions", {"num": 1, "axis": 1}),
    ),
    "FULLY_CONNECTED": lambda: dense(spanning((5, 8), -1, 1), spanning((5, 6), -2, 2)),
}


@pytest.mark.parametrize("name", MAPPABLE)
def test_for_the_edge_tpu_an_op_takes_a_form_that_maps(name):
    model = MAPPABLE[name]()
    assert inspector.check(model, "edgetpu").on_cpu
    result = inspector.retarget(model, "edgetpu")
    assert not result.placement.on_cpu and result.max_steps <= 2
    assert not result.ok, "no Edge TPU ran it"


def test_for_the_edge_tpu_a_flex_erf_becomes_builtin_ops():
    result = inspector.retarget(shared_file("cases/flex_erf.tflite"), "edgetpu", reference="stock")
    assert not result.placement.refusals and result.max_error < 1e-6


def test_a_wrong_rewrite_is_never_returned_as_a_success(monkeypatch):
    wrong = Recipe("wrong", "GELU", "a RELU", lambda site: site.apply("RELU", site.input()))
    monkeypatch.setattr("inspector.investigate.retarget.plan.RECIPES", (wrong,))
    result = inspector.retarget(BUILT["float gelu"](), "tf-2.5")
    assert result.status == "differs" and not result.ok and not result.rewrites[0].alone.ok


@pytest.mark.sweep
@pytest.mark.parametrize("converter", ["tf-2.16", "tf-2.22"])
@pytest.mark.parametrize("batch", [1, None])
@pytest.mark.parametrize("quantize", ["float", "float16", "dynamic", "int8", "16x8"])
@pytest.mark.parametrize("source", sources.SHAPES, ids=lambda source: source.__name__)
def test_every_source_in_every_type(source, quantize, batch, converter):
    try:
        model = sources.converted(source, quantize, converter, batch)
    except inspector.errors.ConversionError:
        pytest.skip("the converter cannot make this model")
    if (source, quantize, batch) == (sources.transposed_relu6, "int8", None):
        # 2.5 rounds the convolution one step otherwise, and the RELU6 after it has steps a sixth the size.
        result = inspector.retarget(model, "tf-2.5", cases=8)
        assert result.status == "differs" and result.max_steps <= 7.01 and result.rewrites[0].alone.ok
    else:
        assert_retargets(model)


@pytest.mark.sweep
@each_tflite
def test_a_real_model_is_planned_or_refused_with_a_reason(path):
    try:
        result = inspector.retarget(path, "tf-2.1", verify=False)
    except inspector.InspectorError:
        model = inspector.load(path)
        holds_compiled_code = any(opcode.name == "DISPATCH_OP" for opcode in model.opcodes)
        assert not model.subgraphs or holds_compiled_code
    else:
        assert inspector.check(result.model, "tf-2.1").ok == (result.status == "unverified")
