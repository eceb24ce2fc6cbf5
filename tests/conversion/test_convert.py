from math import sqrt
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pytest

import inspector
from inspector.cli.main import main
from inspector.errors import ConversionError, InputError, UnavailableError
from inspector.runtimes.install.catalogue import releases
from inspector.runtimes.install.obtain import obtain
from inspector.runtimes.workers import pool

WEIGHTS = np.random.default_rng(0).uniform(-1, 1, (64, 32)).astype("f4")
SAMPLES = np.random.default_rng(1).uniform(-1, 1, (20, 1, 64)).astype("f4")
OTHER_RELEASES = [pytest.param(name, marks=pytest.mark.sweep) for name in releases() if name != "stock"]


def dense(x):
    return tf.matmul(x, WEIGHTS)


def weighted_difference(small, large):
    return large - 3 * small


def assert_computes(model, expected, on="litert", **options):
    comparison = inspector.compare(model, [on], expected=expected, **options)
    assert comparison.ok, comparison


@pytest.mark.parametrize(
    ("quantize", "weights", "io"),
    [
        (None, "float32", "float32"),
        ("float16", "float16", "float32"),
        ("dynamic", "int8", "float32"),
        ("int8", "int8", "int8"),
        ("16x8", "int8", "int16"),
    ],
)
def test_each_quantization_gives_its_types_and_the_right_answer(quantize, weights, io):
    calibration = SAMPLES if io != "float32" else None
    model = inspector.convert(dense, inputs=(1, 64), quantize=quantize, calibration=calibration)
    stored = {t.dtype for t in model.subgraphs[0].tensors if t.is_constant and len(t.shape) == 2}
    assert (stored, model.inputs[0].dtype, model.outputs[0].dtype) == ({weights}, io, io)
    assert_computes(model, lambda x: x @ WEIGHTS, cases=SAMPLES, tolerance=inspector.Tolerance(atol=0.15))


@pytest.mark.parametrize("runtime", ["stock", "tf-2.5", "tf-2.22", *OTHER_RELEASES])
def test_calibration_data_reaches_the_input_that_it_is_for(runtime):
    samples = [[np.full((1, 4), sign, "f4"), np.full((1, 4), sign * 100, "f4")] for sign in (-1, 1)]
    model = inspector.convert(
        weighted_difference, runtime, quantize="int8", calibration=samples, io="float32"
    )
    inputs = model.signature().inputs
    scales = {name: tensor.consumers[0].outputs[0].quantization.scale for name, tensor in inputs.items()}
    assert scales == pytest.approx({"small": 2 / 255, "large": 200 / 255}, rel=0.02)


def test_a_function_brings_its_globals_closures_defaults_and_helpers():
    offsets = {"first": (1.0, 2.0)}

    def helper(x: "not evaluated", factor=2):
        return x * factor

    def function(x, *, power=2):
        total = sum(helper(x) + offset for offset in offsets["first"])
        if tf.reduce_sum(x) > 100:  # control flow on a tensor needs AutoGraph, which needs the source
            total = -total
        return total**power / sqrt(np.float32(4))

    assert_computes(inspector.convert(function, inputs={"x": (None, 2)}), lambda x: (4 * x + 3) ** 2 / 2)


def test_the_right_lambda_is_taken_from_a_line_with_several():
    double, negate = (lambda x: x * 2), (lambda x: -x)
    for function in (double, negate):
        assert_computes(inspector.convert(function, inputs=((3,), "int32")), function)


def test_ops_that_tflite_lacks_become_flex_or_custom_on_request():
    def erf(x):
        return tf.math.erf(x)

    with pytest.raises(ConversionError, match=r"(?s)Erf.*flex=True"):
        inspector.convert(erf, inputs=(2,))
    flex, custom = (
        inspector.convert(erf, inputs=(2,), **{option: True}) for option in ("flex", "custom_ops")
    )
    assert [(m.opcodes[0].name, m.opcodes[0].kind) for m in (flex, custom)] == [
        ("FlexErf", "flex"),
        ("Erf", "custom"),
    ]
    assert inspector.run(flex, "stock", [0.0, 1.0]).outputs["output_0"] == pytest.approx(
        [0, 0.8427], abs=1e-4
    )


def test_converter_attributes_pass_through_and_a_misspelt_one_is_refused():
    half = {"optimizations": ["tf.lite.Optimize.DEFAULT"], "target_spec": {"supported_types": ["tf.float16"]}}
    assert "DEQUANTIZE" in [
        opcode.name for opcode in inspector.convert(dense, inputs=(1, 64), **half).opcodes
    ]
    with pytest.raises(ConversionError, match="Did you mean 'experimental_new_quantizer'"):
        inspector.convert(dense, inputs=(1, 64), experimental_new_quantiser=False)


def keras_model():
    return tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(3)])


@pytest.mark.parametrize("runtime", ["stock", "tf-2.22", *OTHER_RELEASES])
def test_a_keras_model_with_random_weights_converts_the_same_way_twice(runtime):
    first, second = (inspector.convert(keras_model, runtime) for _ in range(2))
    assert inspector.compare(first, ["litert", ("litert", second)]).rows[1].status == "same"


def test_a_module_keeps_its_signatures_and_each_is_calibrated():
    def module():
        class Two(tf.Module):
            @tf.function(input_signature=[tf.TensorSpec([2])])
            def double(self, x):
                return x + x

            @tf.function(input_signature=[tf.TensorSpec([3])])
            def square(self, x):
                return x * x

        return Two()

    calibration = {"double": [np.array([-1.0, 1])], "square": [np.array([-2.0, 0, 2])]}
    model = inspector.convert(module, quantize="int8", calibration=calibration)
    assert_computes(model, lambda x: x + x, signature="double")
    assert_computes(model, lambda x: x * x, signature="square", tolerance=inspector.Tolerance(steps=2))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources à convertir")
    with pool.borrow(obtain("stock"), "full") as worker:
        worker.task([Path(__file__).with_name("sources_task.py")], "save_sources", 120, folder=str(folder))
    return folder


@pytest.mark.parametrize("name", ["saved", "saved/saved_model.pb", "keras.h5", "frozen.pb", "frozen.pbtxt"])
def test_each_kind_of_file_converts_from_the_shell(saved, name, tmp_path):
    np.save(tmp_path / "samples.npy", np.array([[-1.0] * 4, [1.0] * 4]))
    command = ["convert", str(saved / name), "-o", str(tmp_path / "out.tflite")]
    assert main([*command, "--quantize", "int8", "--calibration", str(tmp_path / "samples.npy")]) == 0
    assert inspector.load(tmp_path / "out.tflite").inputs[0].dtype == "int8"
    assert_computes(tmp_path / "out.tflite", lambda x: x.sum(axis=1, keepdims=True).repeat(2, 1))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"source": "absent.h5"}, InputError, "does not exist"),
        ({"source": Path(__file__).parent}, InputError, "no saved_model.pb"),
        ({"source": dense}, InputError, "a shape for each parameter"),
        ({"source": dense, "quantize": "int3"}, InputError, "Choose from"),
        ({"source": dense, "quantize": "int8"}, InputError, "needs `calibration`"),
        ({"source": lambda x: x * OTHER_RELEASES, "inputs": (1,)}, InputError, "'OTHER_RELEASES'"),
        ({"source": dense, "inputs": (1, 64), "on": "litert"}, UnavailableError, "no converter"),
        ({"source": dense, "inputs": (1, 3)}, ConversionError, "Dimensions must be equal"),
        (
            {"source": dense, "inputs": (1, 64), "quantize": "int8", "calibration": [np.ones(3)]},
            ConversionError,
            "a sample has",
        ),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(arguments, error, message):
    with pytest.raises(error, match=message):
        inspector.convert(**arguments)


def shuffled(y, x, a):
    return y - x, y * a, x + 1, a * 3


def test_the_source_function_judges_its_model_however_the_converter_orders_and_names_tensors():
    new, old = (inspector.convert(shuffled, runtime, inputs=[(1, 4)] * 3) for runtime in ("stock", "tf-2.5"))
    for model in (new, old):
        assert_computes(model, shuffled)
    assert not inspector.compare(new, ["litert"], expected=lambda y, x, a: shuffled(y, x, a)[::-1]).ok
    assert inspector.compare({"litert": new, "stock": old}).ok
    (note,) = inspector.run(new, inputs=[np.ones((1, 4))] * 3).notes
    assert note.endswith(f": {', '.join(new.signature().inputs)}.")


def test_calibration_may_come_by_input_and_from_a_generator_that_refills_one_buffer():
    def refill(buffer):
        for value in (-100, 100):
            buffer[:] = value
            yield buffer

    calibration = {"large": refill(np.zeros(4, "f4")), "small": np.array([[-1.0] * 4, [1.0] * 4])}
    inputs = (
        inspector.convert(weighted_difference, quantize="int8", calibration=calibration).signature().inputs
    )
    scales = {name: tensor.quantization.scale for name, tensor in inputs.items()}
    assert scales == pytest.approx({"small": 2 / 255, "large": 200 / 255}, rel=0.02)


def test_calibration_is_not_truncated_for_an_integer_input():
    with pytest.raises(ConversionError, match="cannot hold"):
        inspector.convert(lambda x: -x, inputs=((64,), "int32"), quantize="int8", calibration=SAMPLES[:, 0])


def test_a_function_sees_the_files_and_modules_of_the_current_folder_as_they_are_now(tmp_path, monkeypatch):
    def scaled(x):
        import own_settings

        return x * own_settings.FACTOR + float(np.load("offset.npy"))

    for name, value in (("first", 2), ("first", 3), ("second", 4)):
        (tmp_path / name).mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / name)
        Path("own_settings.py").write_text(f"FACTOR = {value}"), np.save("offset.npy", value * 10)
        assert (
            inspector.run(inspector.convert(scaled, inputs=(1,)), inputs=[1.0]).outputs["output_0"]
            == value * 11
        )


def test_functions_made_under_the_time_magic_are_found_in_the_history():
    cells = [
        "from inspector import convert, run",
        "%%time\n!true\ndef f(x):\n    return x * 2\nfirst = f",
        "%%time\n!true\ndef f(x):\n    return x * 3\nf",
        "%time g = lambda x: x * 5",
        "outputs = [run(convert(each, inputs=(1,)), inputs=[1.0]).outputs for each in (first, f, g)]",
        "assert outputs == [{'output_0': 2}, {'output_0': 3}, {'output_0': 5}]",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    assert nbclient.execute(notebook).cells[-1].execution_count == len(cells)
