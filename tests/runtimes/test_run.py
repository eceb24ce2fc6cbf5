import numpy as np
import pytest

import inspector
from inspector.errors import InputError, RunError, UnknownRuntimeError
from inspector.runtimes.inputs.seeded import seeded_cases
from inspector.runtimes.install.catalogue import releases
from tests.shared import shared_file
from tests.small_models import accumulator, lookup, subtraction, unary

A, B = np.array([[5, 6, 7, 8]], "f4"), np.array([[1, 1, 2, 2]], "f4")
EVERY_RELEASE = [pytest.param(name, marks=pytest.mark.sweep) for name in releases()]
RUNTIMES = ["litert", "stock", "tf-2.5", "tf-2.16", "tf-2.22", *EVERY_RELEASE]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_runtime_computes_with_dynamic_shapes_and_strings(runtime):
    model = subtraction((-1, 4))
    for rows in (3, 1):
        result = inspector.run(model, runtime, [A.repeat(rows, 0), B.repeat(rows, 0)])
        np.testing.assert_array_equal(result.outputs["y"], (A - B).repeat(rows, 0))
    words = inspector.run(lookup(3), runtime, {"table": ["é", b"a\0b\0", ""], "index": [1, 0]})
    assert words.outputs["y"].tolist() == [b"a\0b\0", "é".encode()]


def test_a_runtime_reports_the_release_that_was_asked_for():
    versions = [inspector.run(unary("ABS"), name).version for name in ("tf-2.5.0", "tf-2.10", "patched")]
    assert versions == ["2.5.0", "2.10.1", "2.10.1+reduceprod1"]


@pytest.mark.parametrize("inputs", [{"b": B, "a": A}, [A, B], {1: B, 0: A}, (A.tolist(), B.astype("f8"))])
def test_inputs_go_by_name_or_by_position(inputs):
    np.testing.assert_array_equal(inspector.run(subtraction(), inputs=inputs).outputs["y"], A - B)


def test_arrays_keep_their_values_whatever_their_memory_layout():
    values = np.arange(8, dtype="f4").reshape(4, 2).T
    for array in (values, values.astype(">f4"), values[::-1]):
        np.testing.assert_array_equal(inspector.run(unary("NEG", (2, 4)), inputs=array).outputs["y"], -array)
    assert inspector.run(unary("NEG", ()), inputs=2.0).outputs["y"].tolist() == -2


def test_floats_are_quantized_and_clipping_is_reported():
    model = unary("RELU", dtype="int8", version=2, scale=0.5, zero_point=-10)
    result = inspector.run(model, inputs=np.array([[0.25, 1.0, -3.0, 1000.0]]))
    assert result.cases[0]["x"].tolist() == [[-9, -8, -16, 127]]
    assert result.real_outputs["y"].tolist() == [[0.5, 1.0, 0.0, 68.5]]
    assert "clipped" in result.notes[0]


@pytest.mark.parametrize(
    ("model", "inputs", "message"),
    [
        (unary("ABS"), np.zeros((1, 5)), r"needs shape \[1, 4\], but got \[1, 5\]"),
        (unary("ABS"), np.zeros(4), "batch dimension"),
        (unary("ABS"), {"z": A}, "no input 'z'"),
        (unary("ABS"), [["a"] * 4], "float32, but got"),
        (subtraction(), {"a": A}, "No value was given for 'b'"),
        (subtraction(), [A], "1 arrays for 2 inputs"),
        (subtraction(dtype="int32"), [A / 2, B], "cannot hold"),
        (unary("RELU", dtype="int8", scale=0.5), [[1, 2, 3, 4]], "ambiguous"),
        (unary("RELU", dtype="int8", scale=0.5), A * np.nan, "NaN"),
    ],
)
def test_inputs_that_do_not_fit_are_refused_with_the_cause(model, inputs, message):
    with pytest.raises(InputError, match=message):
        inspector.run(model, inputs=inputs)


@pytest.mark.parametrize(("name", "message"), [("stok", "Did you mean 'stock'"), ("stock:fast", "reference")])
def test_an_unknown_runtime_is_refused_with_the_choices(name, message):
    with pytest.raises(UnknownRuntimeError, match=message):
        inspector.run(unary("ABS"), name)


@pytest.mark.parametrize("runtime", ["litert", "tf-2.5"])
def test_state_is_carried_through_cases_but_not_between_calls(runtime):
    model = accumulator()
    for _ in range(2):
        result = inspector.run(model, runtime, cases=[[[1.0]], [[2.0]], [[3.0]]])
        assert [outputs["y"].item() for outputs in result.results] == [1, 3, 6]


def test_a_refusal_carries_the_runtimes_words_and_has_no_outputs():
    result = inspector.run(unary("ABS", version=99), "tf-2.5")
    assert (result.status, result.basis) == ("rejected", "measured")
    assert "'ABS' version '99'" in result.message
    with pytest.raises(RunError, match="rejected"):
        _ = result.outputs


@pytest.mark.parametrize("runtime", ["litert", "stock", "tf-2.16"])
def test_the_kernel_suffix_decides_whether_xnnpack_runs(runtime):
    kernels = ("xnnpack", "optimized", "reference")
    runs = [inspector.run(subtraction(), f"{runtime}:{name}") for name in kernels]
    assert [(run.status, run.delegated_parts) for run in runs] == [("ok", 1), ("ok", 0), ("ok", 0)]


def test_xnnpack_is_not_said_to_pass_when_it_did_not_run():
    result = inspector.run(lookup(3), "stock:xnnpack")
    assert (result.status, result.basis) == ("unavailable", "unknown")


def test_seeded_inputs_repeat_and_stay_inside_a_lookup_table():
    signature = lookup(np.arange(3, dtype="f4")).signature()
    first, again, other = (
        [c["index"].tolist() for c in seeded_cases(signature, 40, seed)] for seed in (1, 1, 2)
    )
    assert first == again != other
    assert set(np.ravel(first)) == {0, 1, 2}


def test_an_input_too_large_to_seed_is_not_allocated():
    result = inspector.run(unary("ABS", (2**15, 2**14), version=99))
    assert (result.status, result.cases) == ("rejected", ())


def test_each_signature_can_be_run_where_the_release_allows():
    model = inspector.load(shared_file("models/ai-edge-quantizer/two_signatures.tflite"))
    results = {s.key: inspector.run(model, inputs=[2.0], signature=s.key) for s in model.signatures}
    assert {key: next(iter(r.outputs.values())).item() for key, r in results.items()} == {
        "add": 12,
        "multiply": 20,
    }
    assert inspector.run(model, "tf-2.5", signature=model.signatures[1].key).status == "unavailable"
