"""Faults that no version marks: known ones against the real runtimes, and what the checks make of it."""

import numpy as np
import pytest

import inspector
from inspector.versioning.kernel_faults import grave_faults, source_for
from inspector.versioning.support import generation, releases, support_for
from tests.investigate.retarget.built import ints, one_op, spanning, spec

CODES = np.random.default_rng(0).integers(-127, 128, (6, 8), np.int8)
SCALES = np.linspace(0.001, 0.01, 6)
STRIDES = {"stride_w": 1, "stride_h": 1}
FROM_THE_ATLAS = {"kernel_fault", "kernel_limit"}
USUAL = ("tf-2.5", "tf-2.6", "tf-2.7", "tf-2.10", "tf-2.16", "tf-2.22")


def dense(scale=SCALES, rows=(1,), dtype="int8", bias=None):
    source = spanning((*rows, 8), -1, 1, dtype)
    if bias:
        bias = np.arange(6, dtype=bias) * 99, {"scale": scale * source["scale"]}
    output, options = (
        spanning((*rows, 6), -2, 2, dtype),
        ("FullyConnectedOptions", {"keep_num_dims": len(rows) > 1}),
    )
    return one_op("FULLY_CONNECTED", [source, (CODES, {"scale": scale}), bias], output, options)


def hybrid_convolution(scale, dilation=2):
    inputs = [spec(1, 5, 5, 2), (CODES.reshape(6, 2, 2, 2), {"scale": scale}), np.ones(6, np.float32)]
    options = STRIDES | {"dilation_h_factor": dilation}
    return one_op("CONV_2D", inputs, spec(1, 5, 5, 6), ("Conv2DOptions", options))


def hybrid_depthwise(per_channel):
    scales = {"scale": np.full(12, 0.005), "axis": 3} if per_channel else {"scale": 0.005}
    inputs = [spec(1, 5, 5, 12), (CODES.reshape(1, 2, 2, 12), scales), np.ones(12, np.float32)]
    options = ("DepthwiseConv2DOptions", STRIDES | {"depth_multiplier": 1})
    return one_op("DEPTHWISE_CONV_2D", inputs, spec(1, 5, 5, 12), options)


def transposed(source, output, *bias, **options):
    inputs = [ints(1, 5, 5, 6), (CODES.reshape(6, 2, 2, 2), {"scale": SCALES}), source, *bias]
    return one_op(
        "TRANSPOSE_CONV", inputs, output, ("TransposeConvOptions", STRIDES | options), 3 if bias else None
    )


def transposed_16x8(dtype):
    source = spanning((1, 5, 5, 2), -1, 1, "int16")
    bias = np.arange(6, dtype=dtype), {"scale": SCALES * source["scale"]}
    return transposed(source, spanning((1, 5, 5, 6), -3, 3, "int16"), bias, quantized_bias_type=dtype.upper())


def bilinear(half_pixel_centers):
    options = ("ResizeBilinearOptions", {"half_pixel_centers": half_pixel_centers})
    inputs = [spanning((1, 6, 6, 4), 0, 1), ints(9, 9)]
    return one_op("RESIZE_BILINEAR", inputs, spanning((1, 9, 9, 4), 0, 1), options)


def squashing(name, scale):
    return one_op(name, [spec(50, dtype="int16", scale=scale)], spec(50, dtype="int16", scale=2**-15))


def plain(name, dtype):
    each = spec(9, dtype=dtype)
    return one_op(name, [each, np.arange(9, dtype=dtype) % 2], each, (f"{name.title()}Options", {}), 1)


def log_softmax():
    output = spec(9, 4, dtype="int8", scale=1 / 16, zero_point=127)
    return one_op("LOG_SOFTMAX", [spanning((9, 4), 0, 1)], output)


def joined(dtype):
    options = ("ConcatenationOptions", {})
    return one_op("CONCATENATION", [spec(2, dtype=dtype)] * 2, spec(4, dtype=dtype), options)


def sliced(dtype):
    inputs = [spec(4, dtype=dtype), ints(0), ints(4), ints(2)]
    return one_op("STRIDED_SLICE", inputs, spec(2, dtype=dtype), ("StridedSliceOptions", {}))


INT8, INT16 = spanning((9,), -3, 3), spanning((9,), -3, 3, "int16")
AFFLICTED = {
    "per-channel dense": dense,
    "16x8 dense over a sequence": lambda: dense(rows=(2, 3), dtype="int16", bias="int64"),
    "dilated per-channel hybrid": lambda: hybrid_convolution(SCALES),
    "dilated hybrid": lambda: hybrid_convolution(0.005),
    "per-tensor hybrid depthwise": lambda: hybrid_depthwise(False),
    "hybrid transposed": lambda: transposed(spec(1, 5, 5, 2), spec(1, 5, 5, 6)),
    "16x8 transposed with an int32 bias": lambda: transposed_16x8("int32"),
    "log softmax": log_softmax,
    "half-pixel resize": lambda: bilinear(True),
    "logistic": lambda: squashing("LOGISTIC", 9e-5),
    "tanh": lambda: squashing("TANH", 9e-5),
    "int16 product": lambda: plain("MUL", "int16"),
    "int16 sum": lambda: plain("ADD", "int16"),
    "cast": lambda: one_op("CAST", [spec(9, dtype="int16")], spec(9)),
    "joined booleans": lambda: joined("bool"),
    "leaky": lambda: one_op("LEAKY_RELU", [INT8], INT8, ("LeakyReluOptions", {"alpha": 0.2})),
    "gelu": lambda: one_op("GELU", [INT16], INT16, ("GeluOptions", {})),
    "tile": lambda: one_op("TILE", [INT16, ints(2)], INT16 | {"shape": (18,)}),
    "float16 slice": lambda: sliced("float16"),
}
NEIGHBOURS = {
    "per-tensor dense": lambda: dense(0.005),
    "16x8 dense": lambda: dense(dtype="int16", bias="int64"),
    "16x8 dense over a sequence, with no bias": lambda: dense(rows=(2, 3), dtype="int16"),
    "16x8 dense over a sequence, with an int32 bias": lambda: dense(rows=(2, 3), dtype="int16", bias="int32"),
    "per-tensor 16x8 dense over a sequence": lambda: dense(0.005, (2, 3), "int16", "int64"),
    "int8 dense over a sequence": lambda: dense(rows=(2, 3)),
    "undilated per-channel hybrid": lambda: hybrid_convolution(SCALES, 1),
    "undilated hybrid": lambda: hybrid_convolution(0.005, 1),
    "per-channel hybrid depthwise": lambda: hybrid_depthwise(True),
    "16x8 transposed": lambda: transposed_16x8("int64"),
    "resize": lambda: bilinear(False),
    "logistic at a power of two": lambda: squashing("LOGISTIC", 2**-12),
    "tanh at a power of two": lambda: squashing("TANH", 2**-12),
    "int32 product": lambda: plain("MUL", "int32"),
    "joined floats": lambda: joined("float32"),
    "float32 slice": lambda: sliced("float32"),
}
MODELS = AFFLICTED | NEIGHBOURS
TWINS = {"per-tensor hybrid depthwise": "per-channel hybrid depthwise"}
"""Where no release is right, another model that holds the same numbers gives the truth."""


@pytest.mark.parametrize("name", AFFLICTED)
def test_the_atlas_has_each_fault(name):
    model = AFFLICTED[name]()
    assert any(grave_faults(model, source_for(support_for(release))) for release in releases())


@pytest.mark.parametrize(
    "release", [pytest.param(name, marks=() if name in USUAL else pytest.mark.sweep) for name in releases()]
)
def test_a_fault_is_reported_exactly_when_the_release_has_it(release):
    mistaken = []
    for name, build in MODELS.items():
        model, truth = build(), MODELS[TWINS.get(name, name)]()
        kinds = {finding.kind for finding in inspector.check(model, release).findings}
        if kinds <= FROM_THE_ATLAS:
            entries = [("litert:optimized", truth), (release, model)]
            comparison = inspector.compare(model, entries, cases=2, tolerance=inspector.Tolerance(atol=0.07))
            assert comparison.rows[0].ok, comparison
            if comparison.ok == bool(kinds):
                mistaken.append((name, comparison.rows[1].status, comparison.rows[1].max_error))
    assert mistaken == []


@pytest.mark.parametrize("name", AFFLICTED)
def test_the_oldest_release_is_the_first_that_check_passes(name):
    model = AFFLICTED[name]()
    assert model.min_runtime.release == next(iter(inspector.check_releases(model).accepted), None)


def test_a_per_channel_dense_layer_is_unsafe_before_2_10():
    model = dense()
    oldest = model.min_runtime
    assert (oldest.release, oldest.op) == ("tf-2.10", model.ops[0])
    assert "tf-2.9 computes that wrongly" in oldest.reason
    (finding,) = inspector.check(model, "tf-2.5").findings
    assert (finding.kind, finding.severity, finding.nodes) == ("kernel_fault", "unsafe", ((0, 0),))
    assert finding.first_release == "tf-2.10"


@pytest.mark.parametrize("name", ["per-channel dense", "dilated per-channel hybrid", "hybrid transposed"])
def test_retarget_rewrites_a_node_only_for_a_release_that_has_its_fault(name):
    model = AFFLICTED[name]()
    assert inspector.check(inspector.retarget(model, "tf-2.5", verify=False).model, "tf-2.5").ok
    assert not inspector.retarget(model, model.min_runtime.release, verify=False).rewrites


def test_litert_is_not_taken_for_the_tensorflow_that_has_its_number():
    assert [generation(support_for(name)) for name in releases()] == list(releases())
    assert generation(support_for("patched")) == "tf-2.10"


def test_on_the_edge_tpu_only_a_node_left_on_the_cpu_is_unsafe():
    def unsafe(model, **options):
        findings = inspector.check(model, "edgetpu", **options).findings
        return [(f.kind, f.op_index) for f in findings if f.severity == "unsafe"]

    assert inspector.check(dense(), "edgetpu").ok
    assert unsafe(dense(rows=(2,))) == [("unsafe-on-device", 0)]
    assert unsafe(dense(rows=(2,)), device_runtime="tf-2.10") == []


def test_an_op_list_has_no_kernels_to_be_wrong():
    assert inspector.check(dense(), ["FULLY_CONNECTED"]).ok
