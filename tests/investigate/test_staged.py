"""A float model that runs in stages, against the same file run whole."""

import re
from contextlib import contextmanager

import numpy as np
import pytest

import inspector
from inspector.errors import RunError
from inspector.investigate.op_by_op import jobs, rounded_inputs, stages
from inspector.investigate.op_by_op.jobs import Job
from inspector.investigate.op_by_op.staged import StagedModel
from inspector.investigate.op_by_op.staged_runner import StagedRunner
from inspector.model.edit.editor import Editor
from inspector.model.edit.entries import tensor_entry
from inspector.runtimes.registry import runner_for
from inspector.runtimes.runners.wheel import WheelRunner
from tests import pretrained
from tests.investigate.networks import chain, dense_twins
from tests.shared import each_tflite
from tests.small_models import endless_loop


@contextmanager
def in_stages(model, runtime="litert", timeout=30):
    with StagedModel(runner_for(runtime), model.subgraphs[0], timeout) as staged:
        yield staged


def run_in_stages(model, cases, runtime="litert"):
    with in_stages(model, runtime) as staged:
        return StagedRunner(staged.runner.name, staged).run(model, model.signature(), cases)


@pytest.fixture
def files_run(monkeypatch):
    """The models that a runtime was given whole."""
    seen, execute = [], WheelRunner.execute

    def noted(runner, model, *arguments):
        seen.append(model)
        return execute(runner, model, *arguments)

    monkeypatch.setattr(WheelRunner, "execute", noted)
    return seen


def largest_error(whole, staged):
    """As a share of the output's largest value."""
    errors = [0.0]
    for want, got in zip(whole.results, staged.results, strict=True):
        assert list(want) == list(got)
        for name, values in want.items():
            assert (values.dtype, values.shape) == (got[name].dtype, got[name].shape)
            if not np.array_equal(values, got[name], equal_nan=values.dtype.kind == "f"):
                errors.append(np.abs(values - got[name]).max() / np.abs(values).max())
    return max(errors)


@each_tflite
def test_the_stages_of_a_real_model_give_what_its_file_does(path):
    model = inspector.load(path)
    if not model.ops or any(tensor.quantization for op in model.ops for tensor in op.outputs if tensor):
        pytest.skip("only a model with float activations is a reference")
    whole = inspector.run(model, "litert", cases=2)
    staged = run_in_stages(model, whole.cases)
    assert (staged.status, staged.version) == (whole.status, whole.version)
    assert (staged.delegate, bool(staged.delegated_parts)) == (whole.delegate, bool(whole.delegated_parts))
    assert not whole.ok or largest_error(whole, staged) < 1e-4


@pytest.mark.parametrize("network", ["resnet18", "minilm"])
def test_the_stages_of_a_trained_network_give_what_its_file_does(network, files_run):
    model = inspector.load(pretrained.float_file(network))
    whole = inspector.run(model, "litert", cases=pretrained.cases(network)[:3])
    assert largest_error(whole, run_in_stages(model, whole.cases)) < 1e-5
    assert files_run == [model]


@pytest.mark.parametrize("runtime", ["litert", "tf-2.5"])
def test_many_cases_come_back_in_order(monkeypatch, files_run, runtime):
    monkeypatch.setattr(stages, "MAX_OPS", 1)
    monkeypatch.setattr(jobs, "MESSAGE_JOBS", 3)
    cases = [{"x": np.full((1, 8), -number, np.float32)} for number in range(100)]
    run = run_in_stages(chain(["ABS", "SQUARE", "NEG"]), cases, runtime)
    assert [case["y2"][0, 0] for case in run.results] == [-(number**2) for number in range(100)]
    assert not files_run


def test_a_series_of_jobs_that_fails_leaves_no_answer_for_the_next(monkeypatch):
    monkeypatch.setattr(stages, "MAX_OPS", 1)
    monkeypatch.setattr(jobs, "MESSAGE_JOBS", 2)
    model, ones = chain(["ABS", "NEG"]), np.ones((1, 8), np.float32)
    with in_stages(model) as staged:
        staged.trace({0: [ones]}, 1)
        bad = [Job(0, {0: ones.astype(np.int32)}, [2]), *[Job(0, {0: 7 * ones}, [2])] * 9]
        with pytest.raises(RunError):
            list(staged.run(bad))
        found = staged.run(Job(0, {0: number * ones}, [2]) for number in (2, 3, 4))
        assert [values[2][0, 0] for _, values in found] == [-2, -3, -4]


def test_a_job_that_hangs_does_not_get_the_time_of_the_others_too():
    with in_stages(endless_loop(), timeout=0.5) as staged, pytest.raises(RunError) as raised:
        list(staged.outputs([{0: np.array([True])}] * 60, [1]))
    waited = re.search(r"No answer after ([\d.]+) s", str(raised.value))
    assert float(waited[1]) < 60 * 0.5 / 2


@pytest.mark.parametrize("stage_ops", [1, 256])
def test_jobs_that_outlast_one_reply_are_all_answered_in_order(monkeypatch, stage_ops):
    call, sizes = StagedModel._call, []

    def hurried(staged, function, *others, **arguments):
        if function != "run_jobs":
            return call(staged, function, *others, **arguments)
        answers = call(staged, function, *others, **arguments | {"seconds": 1e-4})
        sizes.append(len(answers))
        return answers

    monkeypatch.setattr(StagedModel, "_call", hurried)
    monkeypatch.setattr(stages, "MAX_OPS", stage_ops)
    cases = [{"x": np.full((1, 8), number, np.float32)} for number in range(60)]
    run = run_in_stages(chain(["ABS", "NEG"]), cases)
    assert [case["y1"][0, 0] for case in run.results] == [-number for number in range(60)]
    assert sum(sizes) == 60 > sizes[0]


@pytest.mark.parametrize(("runtime", "parts"), [("litert", 1), ("tf-2.5", 0)])
def test_the_stages_say_whether_a_delegate_ran(files_run, runtime, parts):
    run = run_in_stages(chain(["ABS"]), [{"x": np.ones((1, 8), np.float32)}], runtime)
    assert (run.delegated_parts, files_run) == (parts, [])


def test_a_change_that_ends_early_leaves_the_traced_values(monkeypatch):
    monkeypatch.setattr(stages, "MAX_OPS", 1)
    values = np.arange(1000, dtype=np.float32)[None]
    at_the_end = values + (values == 999)
    with in_stages(chain(["ABS", "NEG"], (1, 1000))) as staged:
        truth = staged.trace({0: [values]}, 1)
        (_, mirrored), (_, raised) = staged.run(Job(0, {0: each}, [2]) for each in (-values, at_the_end))
    assert mirrored[2] is truth[2][0]
    assert np.array_equal(raised[2], -at_the_end)


def add_tensor_with_too_few_bytes(editor):
    editor.add_tensor(tensor_entry("unused", "float32", [100]) | {"buffer": editor.shared_buffer(bytes(4))})


def add_dead_op_that_is_too_new(editor):
    constant = editor.add_tensor(
        tensor_entry("one", "float32", []) | {"buffer": editor.shared_buffer(bytes(4))}
    )
    unread = editor.add_tensor(tensor_entry("unread", "float32", []))
    editor.add_op({"opcode_index": editor.opcode("NEG", 9), "inputs": [constant], "outputs": [unread]})


@pytest.mark.parametrize(
    "spoil",
    [lambda editor: editor.opcode("ADD", 99), add_tensor_with_too_few_bytes, add_dead_op_that_is_too_new],
)
def test_a_file_that_is_refused_for_what_its_stages_leave_out_is_not_said_to_run(spoil):
    editor = Editor(chain(["ABS", "NEG"]))
    spoil(editor)
    assert run_in_stages(editor.snapshot(), [{"x": np.ones((1, 8), np.float32)}]).status == "rejected"


def test_a_tensor_that_several_stages_compute_from_constants_is_traced_once(monkeypatch):
    builder = inspector.ModelBuilder()
    x, shared, half, y = (builder.tensor(name, [4]) for name in ("x", "shared", "half", "y"))
    builder.op("NEG", [builder.constant("c", np.ones(4, np.float32))], [shared])
    builder.op("ADD", [x, shared], [half], options=("AddOptions", {}))
    builder.op("ADD", [half, shared], [y], options=("AddOptions", {}))
    monkeypatch.setattr(stages, "MAX_OPS", 1)
    with in_stages(builder.build([x], [y])) as staged:
        truth = staged.trace({x: [np.full(4, each, np.float32) for each in (5, 7)]}, 2)
    assert [[case[0] for case in truth[tensor]] for tensor in (shared, y)] == [[-1, -1], [3, 5]]


@pytest.mark.parametrize("tolerance", [None, inspector.Tolerance(atol=1)])
def test_a_users_tolerance_is_held_against_the_file_itself(files_run, tolerance):
    plain, int8 = dense_twins()
    found = inspector.localize(int8, against=plain, tolerance=tolerance)
    assert found.layers and ("in stages" in repr(found.comparison)) == (tolerance is None)
    assert int8 in files_run and (plain in files_run) == (tolerance is not None)


def test_layers_are_ranked_against_a_release_that_cannot_load_the_stages():
    plain, int8 = dense_twins(0.4)
    old, new = (inspector.localize(int8, [name, "litert"], against=plain) for name in ("tf-2.3", "litert"))
    assert old.comparison.rows[0].version.startswith("2.3") and old.layers[0].is_at_fault
    assert [each.effect for each in old.layers] == pytest.approx([each.effect for each in new.layers], 1e-3)


def pooled(is_quantized, order=(0, 2, 1, 3)):
    builder = inspector.ModelBuilder()

    def tensor(name, side):
        codes = {"dtype": "int8", "scale": 1 / 50, "zero_point": 10} if is_quantized else {}
        return builder.tensor(name, [1, side, side, 2], **codes)

    x, turned, padded, y = tensor("x", 6), tensor("turned", 6), tensor("padded", 8), tensor("y", 4)
    builder.op("TRANSPOSE", [x, builder.constant("order", np.int32(order))], [turned])
    builder.op("PAD", [turned, builder.constant("", np.int32([[0, 0], [1, 1], [1, 1], [0, 0]]))], [padded])
    window = dict.fromkeys(["stride_w", "stride_h", "filter_width", "filter_height"], 2)
    builder.op("MAX_POOL_2D", [padded], [y], options=("Pool2DOptions", window | {"padding": "VALID"}))
    return builder.build([x], [y])


@pytest.mark.parametrize("order", [(0, 2, 1, 3), (0, 1, 2, 3)])
def test_ops_that_only_pick_values_are_judged_as_if_the_float_ones_had_run(monkeypatch, order):
    cases = list(np.random.default_rng(0).normal(0, 1.5, (4, 1, 6, 6, 2)).astype(np.float32))

    def findings():
        found = inspector.localize(pooled(True, order), against=pooled(False), cases=cases)
        return [(layer.name, layer.effect, layer.cause and layer.cause.kind) for layer in found.layers]

    quick = findings()
    monkeypatch.setattr(rounded_inputs, "_PICKERS", ())
    assert quick == findings()
    assert (quick[0][2] == "different") == (order == (0, 1, 2, 3))
