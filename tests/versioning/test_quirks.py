"""Faults that no version marks: each row against the real runtimes, and what the checks make of it."""

import numpy as np
import pytest

import inspector
from inspector.versioning.quirks import QUIRKS, quirky_rows
from inspector.versioning.support import releases
from tests.investigate.retarget.built import ints, one_op, spanning, spec

CODES = np.random.default_rng(0).integers(-127, 128, (6, 8), np.int8)
SCALES = np.linspace(0.001, 0.01, 6)
STRIDES = {"stride_w": 1, "stride_h": 1}
USUAL = ("tf-2.5", "tf-2.6", "tf-2.7", "tf-2.10", "tf-2.16", "tf-2.22")


def dense(scale=SCALES, rows=1):
    inputs = [spanning((rows, 8), -1, 1), (CODES, {"scale": scale}), None]
    return one_op("FULLY_CONNECTED", inputs, spanning((rows, 6), -2, 2), ("FullyConnectedOptions", {}))


def hybrid_convolution(scale, dilation=2):
    inputs = [spec(1, 5, 5, 2), (CODES.reshape(6, 2, 2, 2), {"scale": scale}), np.ones(6, np.float32)]
    options = STRIDES | {"dilation_h_factor": dilation}
    return one_op("CONV_2D", inputs, spec(1, 5, 5, 6), ("Conv2DOptions", options))


def hybrid_transposed():
    inputs = [ints(1, 5, 5, 6), (CODES.reshape(6, 2, 2, 2), {"scale": SCALES}), spec(1, 5, 5, 2)]
    return one_op("TRANSPOSE_CONV", inputs, spec(1, 5, 5, 6), ("TransposeConvOptions", STRIDES))


AFFLICTED = {
    "per-channel dense": dense,
    "dilated per-channel hybrid": lambda: hybrid_convolution(SCALES),
    "dilated hybrid": lambda: hybrid_convolution(0.005),
    "hybrid transposed": hybrid_transposed,
}
SPARED = {
    "per-tensor dense": lambda: dense(0.005),
    "undilated per-channel hybrid": lambda: hybrid_convolution(SCALES, 1),
    "undilated hybrid": lambda: hybrid_convolution(0.005, 1),
}
MODELS = AFFLICTED | SPARED


def test_every_row_has_a_model():
    assert [quirk for build in AFFLICTED.values() for quirk, _ in quirky_rows(build())] == list(QUIRKS)


@pytest.mark.parametrize(
    "release", [pytest.param(name, marks=() if name in USUAL else pytest.mark.sweep) for name in releases()]
)
def test_check_passes_a_model_exactly_when_the_release_computes_it_rightly(release):
    for name, build in MODELS.items():
        model = build()
        comparison = inspector.compare(
            model, ["litert:optimized", release], cases=2, tolerance=inspector.Tolerance(atol=0.05)
        )
        assert inspector.check(model, release).ok == comparison.ok, (name, comparison)


@pytest.mark.parametrize("name", AFFLICTED)
def test_the_oldest_release_and_retarget_follow_the_row(name):
    model = AFFLICTED[name]()
    ((quirk, _),) = quirky_rows(model)
    before = releases()[releases().index(quirk.mended_in) - 1]
    oldest = model.min_runtime
    assert (oldest.release, oldest.op) == (quirk.mended_in, model.ops[0])
    assert quirk.reason(before) in oldest.reason

    (finding,) = inspector.check(model, before).findings
    assert (finding.kind, finding.severity, finding.nodes) == ("kernel_fault", "unsafe", ((0, 0),))
    assert finding.first_release == quirk.mended_in
    fixed = inspector.retarget(model, before, verify=False)
    assert len(fixed.rewrites) == 1
    assert inspector.check(fixed.model, before).ok
    assert not inspector.retarget(model, quirk.mended_in, verify=False).rewrites


def test_on_the_edge_tpu_only_a_node_left_on_the_cpu_is_unsafe():
    def unsafe(model, **options):
        findings = inspector.check(model, "edgetpu", **options).findings
        return [(f.kind, f.op_index) for f in findings if f.severity == "unsafe"]

    assert inspector.check(dense(), "edgetpu").ok
    assert unsafe(dense(rows=2)) == [("unsafe-on-device", 0)]
    assert unsafe(dense(rows=2), device_runtime="tf-2.10") == []


def test_an_op_list_has_no_kernels_to_be_wrong():
    assert inspector.check(dense(), ["FULLY_CONNECTED"]).ok
