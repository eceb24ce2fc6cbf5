"""`check`, `min_runtime` and the real runtimes must give the same answer."""

import numpy as np
import pytest

import inspector
from tests.investigate.retarget.built import one_op, spec
from tests.shared import each_tflite, fault_file, shared_file


def test_custom_ops_that_xnnpack_takes_are_no_blocker():
    path = shared_file("models/mediapipe/hair_segmentation.tflite")
    for runtime, runs in [("litert", True), ("litert:optimized", False), ("stock", False)]:
        assert inspector.check(path, runtime).ok == inspector.run(path, runtime).ok == runs


def test_weights_after_the_flatbuffer_raise_the_minimum_runtime():
    inline = one_op("ADD", [spec(4), np.arange(4, dtype=np.float32)], spec(4))
    model = inline.with_tree(inline.to_tree(), outside=True)
    oldest = model.min_runtime.release
    assert inline.min_runtime.release == "tf-1.15"
    assert oldest == inspector.check_releases(model).accepted[0]
    assert inspector.compare({"litert": inline, oldest: model}).ok
    assert not inspector.compare({"litert": inline, "stock": model}).ok


def test_a_model_that_no_release_loads_has_no_minimum_runtime():
    (path,) = shared_file("models").glob("*/person_detect.tflite")
    assert inspector.load(path).min_runtime.release is None


@pytest.mark.parametrize("runtime", ["tf-2.5", "litert"])
def test_weights_in_another_file_do_not_pass(runtime):
    path = fault_file("external_buffer.tflite")
    assert not inspector.run(path, runtime).ok
    assert [finding.kind for finding in inspector.check(path, runtime).findings] == ["missing_weights"]


@each_tflite
def test_the_minimum_runtime_is_the_first_release_that_passes_the_check(path):
    model = inspector.load(path)
    accepted = inspector.check_releases(model).accepted
    if accepted or not model.min_runtime.also_needs:
        assert model.min_runtime.release == next(iter(accepted), None)
