"""Healthy models are ok by default, and no planted fault that changes an answer is."""

import threading

import numpy as np
import pytest

import inspector
from inspector.runtimes.registry import RUNNERS, runner_for
from inspector.runtimes.runner import Runner
from tests.investigate.networks import buried_product, chain
from tests.investigate.planted import Fault, FaultyDelegate, faults_for
from tests.runtimes.file_samples import PHOTOS
from tests.shared import each_shared, shared_file

NETWORKS = (
    "models/coral-test_data/mobilenet_v1_0.25_128_quant.tflite",
    "models/mlperf-tiny/pretrainedResnet_quant.tflite",
)
SSD = "models/tflite-support/coco_ssd_mobilenet_v1_1.0_quant_2018_06_29.tflite"
PICTURES = ("astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg", "motorcycle_left.png", "camera.png")
ON = ["litert", "stock"]


def photographs():
    return [PHOTOS / name for name in PICTURES]


def top_classes(run):
    return [int(np.argmax(*outputs.values())) for outputs in run.results]


@pytest.fixture(scope="module", params=NETWORKS)
def network(request):
    """The model, and photographs and seeded noise as its cases."""
    model = inspector.load(shared_file(request.param))
    runs = inspector.run(model, cases=photographs()), inspector.run(model, cases=10)
    return model, [case for run in runs for case in run.cases]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.sweep) for seed in range(1, 6))])
def test_no_planted_fault_that_changes_an_answer_is_ok(network, seed, monkeypatch):
    model, cases = network
    healthy = inspector.compare(model, ["litert", "litert:optimized"], cases=cases).rows[1]
    assert healthy.status == "rounding"
    changing = 0
    for fault in faults_for(model, seed):
        monkeypatch.setitem(RUNNERS, "faulty", lambda name, fault=fault: FaultyDelegate(name, fault))
        delegate = inspector.compare(model, ["litert", "faulty"], cases=cases).rows[1]
        file = inspector.compare(
            {"litert": model, "litert:optimized": fault.planted_in(model)}, cases=cases
        ).rows[1]
        assert delegate.run.ok and file.run.ok, fault
        if top_classes(delegate.run) != top_classes(healthy.run):
            changing += 1
            assert (delegate.status, file.status) == ("differs", "differs"), fault
        if delegate.fault:
            assert delegate.fault.outputs[0].name == fault.layer
    assert changing >= 5


def test_a_shift_of_one_step_is_a_fault_and_is_reduced_to_its_op(network, monkeypatch):
    model, cases = network
    fault = Fault("zero point", 1, model.ops[1].outputs[0].name)
    monkeypatch.setitem(RUNNERS, "faulty", lambda name: FaultyDelegate(name, fault))
    on = ["litert:optimized", "faulty"]
    comparison = inspector.compare(model, on, cases=cases)
    error = comparison.rows[1].examination.ops[1]
    assert (comparison.rows[1].fault, error.own.steps) == (model.ops[1], pytest.approx(1))
    assert "steadily too high" in repr(comparison)
    reduction = inspector.reduce(model, on, cases=cases)
    assert reduction.ops == (model.ops[1],) and not reduction.comparison.ok


def test_a_fault_that_shows_only_in_the_whole_model_is_not_taken_for_rounding(network, monkeypatch):
    model, cases = network
    fault = Fault("activation", 0, model.ops[0].outputs[0].name)

    class FusingBadly(Runner):
        def execute(self, given, signature, cases, timeout):
            changed = fault.planted_in(given) if given is model else given
            return runner_for("litert:optimized").execute(changed, signature, cases, timeout)

    monkeypatch.setitem(RUNNERS, "fusing", FusingBadly)
    row = inspector.compare(model, ["litert", "fusing"], cases=cases).rows[1]
    assert (row.status, row.fault) == ("differs", None)
    assert "does not account for it" in row.message


def test_a_given_tolerance_is_the_rule_and_two_files_are_never_excused(network):
    model, cases = network
    row = inspector.compare(model, ON, cases=cases).rows[1]
    assert (row.status, row.ok, row.fault) == ("rounding", True, None)
    assert (
        inspector.compare(model, ON, cases=cases, tolerance=inspector.Tolerance()).rows[1].status == "differs"
    )
    other_file = model.with_min_runtime("9.9.9")
    assert inspector.compare({"litert": model, "stock": other_file}, cases=cases).rows[1].status == "differs"
    same_bytes = inspector.load(bytes(model))
    assert inspector.compare({"litert": model, "stock": same_bytes}, cases=cases).rows[1].status == "rounding"


def test_the_searches_and_a_report_follow_the_verdict(network, tmp_path):
    model, cases = network
    assert inspector.localize(model, ON, cases=cases).outcome == "rounding"
    assert inspector.bisect(model, releases=["stock", "litert"], cases=cases).ok
    with pytest.raises(inspector.errors.NoFailureError, match="except for rounding"):
        inspector.reduce(model, ON, cases=cases)
    inspector.report(inspector.compare(model, ON, cases=cases)).save(tmp_path / "report")
    [step] = inspector.open_report(tmp_path / "report").steps
    again = step.rerun()
    assert again.rows[1].status == "rounding" and step.check(again).ok


def test_a_recording_cannot_be_run_op_by_op_so_it_is_not_ok_and_says_so(network, tmp_path):
    model, cases = network
    inspector.record(model, "stock", path := tmp_path / "stock.recording", cases=cases)
    row = inspector.compare(model, ["litert", str(path)]).rows[1]
    assert row.status == "differs"
    assert "could not be measured" in row.message


def test_a_faulty_op_is_named():
    comparison = inspector.compare(buried_product(), ["stock", "tf-2.5"])
    row = comparison.rows[1]
    assert (row.status, row.fault.index, row.fault.name) == ("differs", 30, "REDUCE_PROD")
    assert "The first op at fault is 30 REDUCE_PROD." in row.message
    assert '"name": "REDUCE_PROD"' in inspector.to_json(comparison)


def test_an_interrupt_ends_both_runtimes_of_a_run_op_by_op():
    def stop(done, total, step):
        if step.startswith("Tracing") and done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        inspector.compare(buried_product(1200, 3), ["stock", "tf-2.5"], cases=2, progress=stop)
    assert not [thread for thread in threading.enumerate() if thread.name == "other runtime"]
    assert inspector.compare(buried_product(), ["stock", "tf-2.5"]).rows[1].fault.index == 30


def test_per_channel_dense_layers_still_differ_on_the_old_release():
    row = inspector.compare(shared_file("models/libredgetpu/dense_256.tflite"), ["litert", "tf-2.5"]).rows[1]
    assert (row.status, row.fault.name) == ("differs", "FULLY_CONNECTED")


def test_outputs_that_agree_are_not_run_op_by_op():
    assert inspector.compare(chain(["NEG"]), ON).rows[1].examination is None


def test_the_detector_is_ok_on_photographs_and_its_random_copy_gets_no_tolerance():
    model = inspector.load(shared_file(SSD))
    comparison = inspector.compare(model, ON, cases=photographs())
    row = comparison.rows[1]
    assert row.ok and row.agreement["boxes"] == 1
    assert "boxes above 0.5 match" in repr(comparison) and "astronaut.png" in repr(comparison)

    files = {"litert": model, "stock": model.randomize_weights()}
    wrong = inspector.compare(files, cases=photographs())
    assert (wrong.rows[1].status, wrong.rows[1].passing) == ("differs", None)
    assert all(error.passing is None for error in wrong.rows[1].errors if error.status == "differs")
    assert "atol" not in inspector.to_text(wrong, full=True)
    assert not inspector.compare(files, cases=photographs(), bar="boxes >= 0.5").ok


def test_another_order_of_boxes_with_equal_scores_is_no_fault():
    row = inspector.compare(shared_file(SSD), ["stock", "tf-2.5"], cases=4).rows[1]
    assert row.status == "rounding"
    assert row.examination.ops[-1].own.agreement == "differs"


@pytest.mark.sweep
@each_shared("models/*/*.tflite", "corpus/*/*.tflite")
def test_every_real_model_with_no_op_at_fault_is_ok(path):
    reference, row = inspector.compare(path, ON).rows
    if reference.run.ok and row.run.ok:
        assert row.ok or row.fault
