import numpy as np
import pytest

from inspector.accuracy.measure import measure
from inspector.accuracy.tolerance import Tolerance

NAN, INF = np.nan, np.inf


def status(want, got, step=None, tolerance=None):
    return measure("y", [np.array(want)], [np.array(got)], step, tolerance).status


@pytest.mark.parametrize("odd", [NAN, INF, -INF])
@pytest.mark.parametrize("step", [None, 0.5])
def test_nan_and_infinity_never_agree_with_a_finite_value(odd, step):
    anything = Tolerance(INF, INF, INF)
    assert (
        status([1.0, 2], [1, odd], step, anything) == status([1, odd], [1.0, 2], step, anything) == "differs"
    )
    assert status([1, odd], [1, odd], step) == "same"
    assert measure("y", [np.array([1.0])], [np.array([odd])], step).passing is None


@pytest.mark.parametrize(
    ("want", "got", "expected"),
    [
        ([1.0, 100], [1.00001, 100.001], "close"),
        ([1.0, 100], [1.01, 100], "differs"),
        ([1e-9, 2e-9], [2e-9, 1e-9], "differs"),
        ([-1e30, 0.5, 0.25], [-1e30, 0.6, 0.25], "differs"),
        ([0.0, 1], [1e-7, 1], "close"),
        ([INF], [-INF], "differs"),
        ([10**6], [10**6 + 1], "differs"),
        ([2**62], [2**62 + 1], "differs"),
        ([True], [False], "differs"),
        ([b"a"], [b"b"], "differs"),
        ([1.0, 1], [[1.0, 1]], "differs"),
        (1.0, 1.000001, "close"),
        ([], [], "same"),
    ],
)
def test_the_default_tolerance_follows_the_type_and_size_of_the_output(want, got, expected):
    assert status(want, got) == expected


def test_one_quantization_step_is_close_and_two_are_not():
    assert [status([1.0], [1.0 + steps * 0.1], 0.1) for steps in (0, 1, 2)] == ["same", "close", "differs"]


@pytest.mark.parametrize("step", [None, 0.01])
def test_the_tolerance_that_is_said_to_pass_does(step):
    generator = np.random.default_rng(0)
    for _ in range(200):
        want, got = generator.normal(size=(2, 5)) * 10.0 ** generator.integers(-1, 4)
        assert status(want, got, step, measure("y", [want], [got], step).passing) == "close"
