"""Whatever array a user gives must reach the runtime as it would if they called the runtime themselves."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import inspector
from inspector.versioning.support import support_for

NUMBERS = (
    "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64 complex64 complex128"
)
OLDEST = "tf-1.15"
LAYOUTS = {
    "plain": lambda array: array,
    "fortran": lambda array: array.copy(order="F"),
    "reversed": lambda array: np.flip(np.flip(array).copy()) if array.ndim else array,
    "strided": lambda array: np.stack([array, array], -1)[..., 0],
}


def passthrough(shape, dtype):
    """A SHAPE op is there since old releases refuse a graph with none."""
    builder = inspector.ModelBuilder()
    x, size = builder.tensor("x", shape, dtype), builder.tensor("size", [len(shape)], "int32")
    builder.op("SHAPE", [x], [size], options=("ShapeOptions", {"out_type": "INT32"}))
    return builder.build([x], [x])


def on_litert_directly(model, array):
    interpreter = Interpreter(model_content=bytes(model))
    interpreter.allocate_tensors()
    if array.dtype == object and array.ndim == 0:  # LiteRT takes a scalar string as fixed-width bytes
        array = np.ndarray((), f"S{len(array.item())}", array.item())
    if array.size or array.dtype == object:
        interpreter.set_tensor(0, array)
    interpreter.invoke()
    return interpreter.get_tensor(0) if array.size else array


def cases():
    for dtype in [*NUMBERS.split(), "string"]:
        for runtime in (OLDEST, "tf-2.22", "litert"):
            if runtime != OLDEST or dtype in support_for(OLDEST).dtypes - {"float16"}:
                yield runtime, dtype


@pytest.mark.parametrize(("runtime", "dtype"), list(cases()))
@pytest.mark.parametrize("rank", range(7))
@settings(max_examples=6, deadline=None, derandomize=True, database=None)
@given(data=st.data())
def test_an_array_arrives_as_it_does_in_litert(runtime, dtype, rank, data):
    sides = st.integers(data.draw(st.sampled_from([1, 1, 0])), 3)
    shape = data.draw(st.tuples(*[sides] * rank))
    elements = st.binary(max_size=5) if dtype == "string" else None
    array = data.draw(arrays.arrays(object if dtype == "string" else dtype, shape, elements=elements))
    array = LAYOUTS[data.draw(st.sampled_from(list(LAYOUTS)))](array)
    model = passthrough(shape, dtype)
    got = inspector.run(model, runtime, {"x": array}).outputs["x"]
    np.testing.assert_array_equal(got, on_litert_directly(model, array), strict=True)
    np.testing.assert_array_equal(got, array, strict=True)


@pytest.mark.parametrize("runtime", ["tf-2.5", "stock", "litert"])
@pytest.mark.parametrize(("x", "y"), [("cat", "cat"), ("cat", "dog"), ("", ""), ("", "\0"), ("a", "a\0")])
def test_scalar_strings_are_compared_by_their_text(runtime, x, y):
    builder = inspector.ModelBuilder()
    inputs = [builder.tensor(name, [], "string") for name in "xy"]
    equal = builder.tensor("equal", [], "bool")
    builder.op("EQUAL", inputs, [equal], version=3)
    result = inspector.run(builder.build(inputs, [equal]), runtime, {"x": x, "y": y})
    assert result.outputs["equal"] == (x == y)


def test_a_type_that_an_old_wrapper_cannot_pass_is_not_blamed_on_the_model():
    result = inspector.run(passthrough([2], "float16"), OLDEST)
    assert result.status == "unavailable" and "float16" in result.message
