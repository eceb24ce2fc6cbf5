import itertools

import numpy as np
import pytest

import inspector
from tests.investigate.retarget.built import (
    one_op,
    product,
    random_codes,
    spanning,
    spec,
    steps_from_exact_product,
)

SHAPE = (2, 3, 2, 3)
AXES = [list(axes) for count in range(1, 5) for axes in itertools.combinations(range(4), count)]
SPANS = {"both signs": (-1.5, 1.5), "positive": (0, 1.7), "negative": (-1.8, 0)}


@pytest.mark.parametrize("span", SPANS)
@pytest.mark.parametrize("keep_dims", [False, True])
def test_a_retargeted_product_is_within_one_step_of_exact_for_any_axes(keep_dims, span):
    for axes in [*AXES, -1, [-1, -3], [1, 1, -3]]:
        result = inspector.retarget(product(SHAPE, axes, keep_dims, SPANS[span]), "tf-2.5", verify=False)
        assert steps_from_exact_product(result.model, "tf-2.5", axes, keep_dims, random_codes(SHAPE)) <= 1


@pytest.mark.parametrize(
    ("shape", "axes", "keep_dims", "span"),
    [
        ((2, 2, 2, 2, 2, 3), [5], True, (-2, 2)),
        ((2, 2, 2, 2, 2, 9), [5], True, (-9, 9)),
        ((2, 1, 2, 1, 90), [-1], False, (-9, 9)),
        ((7,), 0, False, (-9, 9)),
        ((2, 3), [], False, (-2, 2)),
    ],
)
def test_a_product_of_unusual_rank_is_verified(shape, axes, keep_dims, span):
    result = inspector.retarget(product(shape, axes, keep_dims, span), "tf-2.5")
    assert result.ok and result.rewrites[0].alone.max_steps < 0.51
    assert steps_from_exact_product(result.model, "tf-2.5", axes, keep_dims, random_codes(shape)) <= 1


def test_the_measure_catches_the_wrong_answer_that_a_lowered_stamp_gives():
    patched = product((1, 4), [1], span=(0, 1), result=(0, 1), version=1)
    assert steps_from_exact_product(patched, "tf-2.5", [1], False, random_codes((1, 4))) > 50


@pytest.mark.parametrize("target", ["tf-2.5", "tf-2.6"])
@pytest.mark.parametrize("result_range", [(0, 1), (0, 0.4)], ids=["equal scales", "other scales"])
def test_an_understated_stamp_is_rewritten_too(target, result_range):
    result = inspector.retarget(product((1, 4), [1], span=(0, 1), result=result_range, version=1), target)
    assert result.ok
    assert "declares version 1" in result.rewrites[0].why
    assert steps_from_exact_product(result.model, target, [1], False, random_codes((1, 4), count=300)) <= 1


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("length", [3, 16, 40, 600])
def test_a_product_that_overflows_saturates_and_one_that_holds_a_zero_is_zero(length, dtype):
    model = product((4, length), [1], span=(-6, 6), result=(-20, 20), dtype=dtype)
    result = inspector.retarget(model, "tf-2.5", verify=False)
    source, top = model.inputs[0].quantization, np.iinfo(dtype).max
    cases = random_codes((4, length), dtype)
    cases[0][:] = top
    cases[0][0, -1], cases[0][1, 0] = source.zero_point, -top
    # Up beyond what float32 holds, and down again to about 1.
    cases[1][:] = source.quantize(np.where(np.arange(length) < length // 2, 4.0, 0.25), dtype)
    assert steps_from_exact_product(result.model, "tf-2.5", [1], False, cases) <= (
        1 if dtype == "int8" else 8
    )


def test_a_kernel_that_strays_from_the_exact_product_is_not_held_against_the_rewrite():
    model = product((1, 6), [1], span=(0, 4), result=(0, 3))
    cases = random_codes((1, 6), count=200)
    cases = [np.where(np.arange(6) < 3, case // 16 - 118, case | 64).astype(np.int8) for case in cases]
    assert steps_from_exact_product(model, "litert", [1], False, cases) > 1.5
    result = inspector.retarget(model, "tf-2.5", cases=[[case] for case in cases])
    assert result.ok
    assert any("themselves off the exact value" in note for note in result.notes)


def test_dynamic_sizes_and_computed_axes_are_kept():
    options = ("ReducerOptions", {"keep_dims": True})
    inputs = [spanning((-1, 4), -1.5, 1.5), spec(1, dtype="int32")]
    model = one_op("REDUCE_PROD", inputs, spanning((-1, -1), -2, 2), options)
    cases = [[case, np.array([axis], np.int32)] for axis in (0, 1) for case in random_codes((5, 4), count=4)]
    assert inspector.retarget(model, "tf-2.5", cases=cases).ok


@pytest.mark.parametrize(
    ("shape", "axes", "keep_dims"),
    [((1, 4), [1], False), ((1, 3, 7), [-1], True), ((1, 2, 3, 2), [1, 3], False), ((1, 1, 5), [1], False)],
)
@pytest.mark.parametrize("span", [(-1, 1), (0, 1.2)])
def test_for_the_edge_tpu_a_product_becomes_slices_and_multiplies_that_all_map(shape, axes, keep_dims, span):
    result = inspector.retarget(product(shape, axes, keep_dims, span, (-1, 2)), "edgetpu")
    assert {op.name for op in result.model.ops} <= {"SLICE", "MUL", "RESHAPE", "QUANTIZE"}
    assert result.placement.ok and not result.placement.on_cpu
    assert not result.ok and result.status in ("unverified", "approximate")
    assert result.rewrites[0].lossy and result.rewrites[0].alone.max_steps < 5
    assert steps_from_exact_product(result.model, "tf-2.5", axes, keep_dims, random_codes(shape)) < 5


def test_the_cost_of_mapping_is_reported_and_can_be_refused():
    model = product((1, 8), [1], span=(-2, 2), result=(-1, 1))
    lossy = inspector.retarget(model, "edgetpu")
    assert lossy.status == "approximate" and lossy.max_steps > 3
    assert "Approximate" in repr(lossy)
    careful = inspector.retarget(model, "edgetpu", allow_lossy=False)
    assert careful.max_steps <= 1 and careful.placement.on_cpu and not careful.placement.refusals
