"""A recording of the old model judges the new one, by a tolerance or by a bar."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import inspector
from inspector.cli.main import main
from inspector.errors import InputError
from inspector.notes import NoteKind
from tests.investigate.networks import chain, dense_twins
from tests.runtimes.file_samples import PHOTOS
from tests.shared import shared_file

STORED = Path(__file__).parents[1] / "runtimes" / "stored"


def classifier(weights, *, scale=None):
    """Dense, then SOFTMAX. With `scale`, its input is int8."""
    builder = inspector.ModelBuilder()
    first = x = builder.tensor("x", [1, 8], "int8" if scale else "float32", scale=scale)
    if scale:
        x = builder.tensor("real", [1, 8])
        builder.op("DEQUANTIZE", [first], [x], version=2)
    logits, scores = builder.tensor("logits", [1, 10]), builder.tensor("scores", [1, 10])
    inputs = [x, builder.constant("w", weights.astype("f4")), -1]
    builder.op("FULLY_CONNECTED", inputs, [logits], options=("FullyConnectedOptions", {}))
    builder.op("SOFTMAX", [logits], [scores], options=("SoftmaxOptions", {"beta": 1.0}))
    return builder.build([first], [scores], "classifier.tflite")


WEIGHTS = np.random.default_rng(0).normal(0, 2, (10, 8))


@pytest.fixture
def golden(tmp_path):
    inspector.record(classifier(WEIGHTS), "litert", tmp_path / "golden.recording")
    return tmp_path / "golden.recording"


def test_a_changed_model_is_judged_by_the_old_outputs(golden):
    same = inspector.compare(classifier(WEIGHTS).with_min_runtime("2.0.0"), ["litert"], expected=golden)
    assert (same.ok, same.reference, same.case_count) == (True, "expected", 32)
    assert [row.status for row in same.rows] == ["same"]
    assert NoteKind.GOLDEN in {note.kind for note in same.notes}

    retrained = classifier(WEIGHTS * 1.01)
    row = inspector.compare(retrained, expected=str(golden)).rows[0]
    assert (row.runtime, row.status, row.agreement["top1"], row.examination) == ("litert", "differs", 1, None)
    assert inspector.compare(retrained, expected=golden, bar="top1 >= 0.99").rows[0].status == "close"

    broken = inspector.compare(classifier(WEIGHTS[::-1]), expected=golden, bar="top1 >= 0.99")
    assert not broken.ok and "misses the bar top1 >= 0.99" in broken.rows[0].message


def test_a_tolerance_and_a_bar_must_both_hold(golden):
    options = {"expected": golden, "bar": "top1 >= 0.99"}
    assert not inspector.compare(classifier(WEIGHTS * 1.01), tolerance=inspector.Tolerance(), **options).ok
    assert inspector.compare(
        classifier(WEIGHTS * 1.01), tolerance=inspector.Tolerance(atol=0.05), **options
    ).ok


def test_the_two_models_may_be_quantized_differently(tmp_path):
    path = tmp_path / "coded.recording"
    inspector.record(classifier(WEIGHTS, scale=1 / 64), "litert", path)
    assert inspector.compare(classifier(WEIGHTS), expected=path).ok
    plain, coded = dense_twins()
    inspector.record(plain, "litert", path)
    assert inspector.compare(coded, expected=path, bar="cosine >= 0.99").ok
    assert not inspector.compare(dense_twins(hidden_scale=1e-3)[1], expected=path, bar="cosine >= 0.99").ok


def test_a_bar_that_the_inputs_cannot_test_is_not_ok(tmp_path):
    def detector(bias):
        builder = inspector.ModelBuilder()
        x, shifted, score = (builder.tensor(name, [1, 1]) for name in ("x", "shifted", "score"))
        builder.op(
            "ADD", [x, builder.constant("b", np.float32([bias]))], [shifted], options=("AddOptions", {})
        )
        builder.op("LOGISTIC", [shifted], [score])
        return builder.build([x], [score])

    files = {"litert": detector(-3), "stock": detector(-30)}
    silent = inspector.compare(files, bar="decisions >= 0.9")
    assert (silent.ok, silent.basis, silent.rows[1].passing) == (False, "unknown", None)
    assert "cannot tell" in repr(silent)
    loud = inspector.compare(files, cases=[[[5.0]], [[0.0]]], bar="decisions >= 0.9")
    assert (loud.rows[1].status, loud.rows[1].agreement["decisions"]) == ("differs", 0)


def test_a_tolerance_is_offered_only_if_no_constant_would_pass_it():
    near = inspector.compare({"litert": classifier(WEIGHTS), "stock": classifier(WEIGHTS * 1.01)})
    assert near.rows[1].max_error <= near.rows[1].passing.atol < 0.05
    assert (
        inspector.compare({"litert": classifier(WEIGHTS), "stock": classifier(WEIGHTS * 0)}).rows[1].passing
        is None
    )


def test_other_inputs_or_a_failed_run_are_refused(golden, tmp_path):
    with pytest.raises(InputError, match="other inputs"):
        inspector.compare(classifier(WEIGHTS), expected=golden, cases=32, seed=1)
    assert inspector.compare(classifier(WEIGHTS), expected=golden, cases=32).ok
    with pytest.raises(InputError, match="needs shape"):
        inspector.compare(chain(["NEG"], (1, 3)), expected=golden)
    inspector.record(chain(["NoSuchOp"]), "litert", golden)
    with pytest.raises(InputError, match="holds no outputs"):
        inspector.compare(chain(["NEG"]), expected=golden)


def test_a_recording_of_format_1_judges_its_own_model_and_asks_for_a_new_one_otherwise():
    model, old = inspector.load(STORED / "gather.tflite"), STORED / "format-1.recording"
    assert inspector.compare(model, expected=old).ok
    with pytest.raises(InputError, match="Record it again"):
        inspector.compare(model.with_min_runtime("2.0.0"), expected=old)


def test_a_report_repeats_a_gate_with_its_bar(golden, tmp_path):
    comparison = inspector.compare(
        classifier(WEIGHTS[::-1]), expected=golden, task="classes", bar="top1 >= 0.9"
    )
    inspector.report(comparison).save(tmp_path / "report")
    [step] = inspector.open_report(tmp_path / "report").steps
    assert step.rerun().rows[0].message == comparison.rows[0].message


def test_the_gate_in_the_shell_on_a_folder_of_photographs(tmp_path, capsys):
    old = shared_file("models/mlperf-tiny/pretrainedResnet.tflite")
    new = shared_file("models/mlperf-tiny/pretrainedResnet_quant.tflite")
    folder = tmp_path / "my photos"
    folder.mkdir()
    for name in ("chelsea.png", "astronaut.png", "motorcycle_left.png"):
        shutil.copy(PHOTOS / name, folder / name.upper())
    golden, data = str(tmp_path / "golden.recording"), ["--cases", str(folder), "--preprocess", "range=0,255"]
    assert main(["record", str(old), "--on", "litert", "-o", golden, *data]) == 0
    gate = ["--on", "litert", "--expected", golden]
    assert main(["compare", str(new), *gate, "--plot-cases", str(tmp_path / "worst.png")]) == 1
    assert "CHELSEA.PNG" in capsys.readouterr().out
    assert (tmp_path / "worst.png").read_bytes().startswith(b"\x89PNG")
    assert main(["compare", str(new), *gate, "--bar", "top1 >= 0.99", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["rows"][0]["agreement"]["top1"] == 1


def test_run_saves_every_case(tmp_path):
    model, out = chain(["NEG"]).save(tmp_path / "m.tflite"), tmp_path / "out.npz"
    assert main(["run", str(model), "--cases", "5", "-o", str(out)]) == 0
    wanted = [outputs["y0"] for outputs in inspector.run(model, cases=5).results]
    assert np.array_equal(np.load(out)["y0"], wanted)
    assert main(["run", str(model), "-o", str(out)]) == 0
    assert np.array_equal(np.load(out)["y0"], wanted[0])
