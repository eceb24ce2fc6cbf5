"""LiteRT's real GPU accelerator, on this machine's GPU or on Mesa."""

import json

import numpy as np
import pytest

import inspector
from inspector.cli.main import main
from inspector.errors import UnknownRuntimeError
from inspector.model.edit.builder import ModelBuilder
from inspector.runtimes.gpu import adapters, compiled, driver
from inspector.runtimes.gpu import runner as gpu
from inspector.runtimes.registry import runner_for
from tests.runtimes.gpu_models import SHAPE, chain, pointwise
from tests.shared import fault_file, shared_file

GPU, GPU_F32 = "litert:gpu", "litert:gpu-f32"
CPU_ONLY = "ZEROS_LIKE"


def test_a_run_names_its_adapter_its_split_and_the_reasons():
    run = inspector.run(fault_file("scalar_divisor.tflite"), GPU, cases=3)
    assert (run.status, run.is_float16, run.split.on_gpu, run.split.on_cpu) == ("ok", True, 2, 1)
    assert run.split.reasons == ('DIV: Tensor "Sum" has bad input dims size: 0.',)
    assert run.split.adapter in str(run) and "2 of 3 ops" in str(run) and "bad input dims" in str(run)
    assert (run.latency is None) == run.split.is_software
    assert json.loads(inspector.to_json(run))["split"]["on_gpu"] == 2


def test_float16_is_real_and_float32_is_exact():
    model, values = chain(("ADD", 1.0)), np.full(SHAPE, 1e-4, np.float32)
    assert (inspector.run(model, GPU, values).outputs["t0"] == 1).all()
    exact = inspector.run(model, GPU_F32, values)
    assert (exact.outputs["t0"] == values + 1).all() and not exact.is_float16


def test_with_no_op_on_the_gpu_it_never_passes():
    comparison = inspector.compare(chain(CPU_ONLY), ["litert", GPU])
    row = comparison[GPU]
    assert (row.status, comparison.ok, row.run.split.on_gpu) == ("unavailable", False, 0)
    assert "No op ran on the GPU" in row.message and CPU_ONLY in row.message


def test_a_refusal_gives_its_reason_every_time():
    builder = ModelBuilder()
    mask, places = builder.tensor("mask", (4,), "bool"), builder.tensor("places", (1, 1), "int64")
    builder.op("WHERE", [mask], [places])
    model = builder.build([mask], [places])
    first, second = inspector.run(model, GPU), inspector.run(model, GPU)
    assert first.status == "rejected" and "dynamic-sized" in first.message
    assert second.message == first.message


def test_a_shader_that_does_not_compile_is_a_failure_though_litert_goes_on():
    builder = ModelBuilder()
    values, result = builder.tensor("x", (1, 2, 2, 4)), builder.tensor("y", (1, 4, 4, 4))
    amounts = builder.constant("amounts", np.array([[0, 0], [1, 1], [1, 1], [0, 0]], np.int32))
    builder.op("PADV2", [values, amounts, builder.constant("fill", np.array(-np.inf, np.float32))], [result])
    run = inspector.run(builder.build([values], [result]), GPU)
    assert run.status == "failed" and "WGSL" in run.message


def test_an_output_that_is_never_written_is_a_failure():
    builder = ModelBuilder()
    values, result = builder.tensor("x", SHAPE), builder.tensor("y", SHAPE)
    builder.op("ABS", [values], [result])
    run = inspector.run(builder.build([values], [values, result]), GPU)
    assert run.status == "failed" and "is also an input" in run.message


def test_it_can_be_the_reference_of_a_rewrite():
    result = inspector.retarget(fault_file("gelu.tflite"), "tf-2.5", reference=GPU_F32)
    assert result.ok and 0 < result.rewrites[0].alone.max_error < 1e-5


def test_types_that_its_buffers_lack_cross_as_bytes():
    builder = ModelBuilder()
    values, result = builder.tensor("x", SHAPE), builder.tensor("y", SHAPE)
    shorts, turned = builder.tensor("shorts", (5,), "int16"), builder.tensor("turned", (5,), "float64")
    builder.op("ABS", [values], [result])
    builder.op("CAST", [shorts], [turned])
    model = builder.build([shorts, values], [turned, result])
    assert inspector.compare(model, ["litert", GPU_F32], cases=2)[GPU_F32].status == "same"


def test_inputs_can_change_their_shape():
    model = shared_file("models/litert/simple_add_dynamic_shape.tflite")
    inputs = inspector.load(model).signature().inputs
    generator = np.random.default_rng(0)
    cases = [
        {name: generator.random((size, *tensor.shape[1:]), np.float32) for name, tensor in inputs.items()}
        for size in (1, 3, 2)
    ]
    assert inspector.compare(model, ["litert", GPU_F32], cases=cases)[GPU_F32].status == "same"


@pytest.mark.parametrize(
    ("path", "key"),
    [("litert/reverse_signature_model", None), ("ai-edge-quantizer/two_signatures", "multiply")],
)
def test_signatures_keep_their_names(path, key):
    model = shared_file(f"models/{path}.tflite")
    assert inspector.compare(model, ["litert", GPU_F32], signature=key)[GPU_F32].status == "same"


def test_compiling_shaders_is_not_the_models_timeout(monkeypatch):
    model = chain("SIN", "COS", "EXP", "SQRT")
    assert inspector.run(model, GPU, timeout=0.001).ok
    monkeypatch.setattr(compiled.CompiledModel, "_run_timeout", lambda self: 1e-9)
    slow = inspector.run(chain(*["SOFTMAX", "SIN"] * 20, shape=(1, 256, 256, 32)), GPU)
    assert slow.status == "unavailable" and "Raise `timeout`" in slow.message


def test_the_software_driver_keeps_its_shaders_in_its_own_folder():
    if not inspector.run(chain("ABS"), GPU).split.is_software:
        pytest.skip("this machine has a GPU")
    shaders = driver.SOFTWARE_DRIVER.obtain().parents[3] / "shaders"
    assert any(path.is_file() for path in shaders.rglob("*"))
    assert "llvmpipe" in runner_for(GPU).examine()


def test_a_driver_of_the_machines_own_is_used_if_named_and_not_if_it_is_software(monkeypatch):
    if driver.SOFTWARE_DRIVER.why_not_here:
        pytest.skip("Mesa stands in for the machine's driver here")
    variables = driver.driver_variables(driver.SOFTWARE_DRIVER.obtain())
    for name in ("VK_DRIVER_FILES", "LD_LIBRARY_PATH"):
        monkeypatch.setenv(name, variables[name])
    assert adapters.gpu_environment().name == "litert"
    assert "llvmpipe" in inspector.run(chain("ABS"), GPU).split.adapter
    monkeypatch.setattr(adapters, "_LINUX_DEVICES", ("/dev/null",))
    assert not adapters._has_working_gpu.__wrapped__()


def test_with_neither_a_gpu_nor_a_driver_it_is_unavailable(monkeypatch, tmp_path):
    monkeypatch.setenv("VK_DRIVER_FILES", str(tmp_path / "missing.json"))
    run = inspector.run(chain("ABS"), GPU)
    assert run.status == "unavailable" and "No adapters found" in run.message

    monkeypatch.delenv("VK_DRIVER_FILES")
    monkeypatch.setenv("TFLITE_INSPECTOR_CACHE", str(tmp_path))
    monkeypatch.setattr(driver, "this_platform", lambda: "darwin-arm64")
    elsewhere = driver.Installable(**vars(driver.SOFTWARE_DRIVER) | {"why_not_here": driver._why_not_here()})
    monkeypatch.setattr(adapters, "SOFTWARE_DRIVER", elsewhere)
    monkeypatch.setattr(adapters, "_has_working_gpu", lambda: False)
    run = inspector.run(chain("ABS"), GPU)
    assert run.status == "unavailable" and "no software driver for darwin-arm64" in run.message


def test_other_releases_say_why_they_have_no_gpu():
    with pytest.raises(UnknownRuntimeError, match="only in the LiteRT that comes with this package"):
        inspector.bisect(chain("ABS"), kernels="gpu")


def test_an_op_that_was_left_to_the_cpu_is_measured_there(monkeypatch):
    """The accelerator takes only the larger part, so the first op does not overflow."""
    model = chain(("MUL", 1e6), "NEG", CPU_ONLY, "COS", "SIN", "ABS", "EXP")
    found = inspector.localize(model, ["litert", GPU])
    assert found.ok and found.ops[0].status == "same"
    assert [error.delegated for error in found.ops] == [False] * 3 + [True] * 4

    monkeypatch.setattr(gpu, "_ops_on_cpu", lambda whole: frozenset())
    kinds = [note.kind for note in inspector.localize(model, ["litert", GPU]).notes]
    assert gpu.GpuNote.PLACEMENT_UNKNOWN in kinds


def test_a_quantized_pointwise_convolution_loses_its_strides():
    """Why the int8 MLPerf ResNet is wrong on this accelerator, in both precisions."""
    for healthy in (pointwise(1, quantized=True), pointwise(2, quantized=False)):
        assert inspector.compare(healthy, ["litert", GPU_F32], cases=2).ok
    strided = inspector.compare(pointwise(2, quantized=True), ["litert", GPU_F32, GPU], cases=2)
    assert [row.fault is not None for row in strided.rows] == [False, True, True]
    wrong = strided[GPU_F32].run
    unstrided = inspector.run(pointwise(1, quantized=True), "litert", wrong.cases[-1]).outputs["y"]
    assert np.abs(unstrided[:, :4, :4].astype(int) - wrong.outputs["y"]).max() <= 1


@pytest.mark.sweep
def test_a_report_repeats_a_difference(tmp_path):
    comparison = inspector.compare(fault_file("rms_norm_overflow.tflite"), ["litert", GPU], cases=2)
    inspector.report(comparison, to=tmp_path)
    assert main(["report", "--rerun", str(tmp_path / "report.md")]) == 0


def test_a_recording_keeps_the_split_and_the_precision(tmp_path):
    model, path = fault_file("scalar_divisor.tflite"), tmp_path / "gpu.recording"
    recorded = inspector.record(model, GPU, path, cases=2)
    row = inspector.compare(model, ["litert", path]).rows[1]
    assert (row.status, row.run.split, row.run.is_float16) == ("close", recorded.split, True)
    assert row.latency == recorded.latency
    assert inspector.compare(model, ["litert"], expected=path).ok
