import json
import subprocess

import numpy as np
import pytest

import inspector
from inspector import ModelBuilder
from inspector.errors import InputError, UnknownRuntimeError
from inspector.runtimes.install.installation import install_now
from inspector.runtimes.micro.install import INSTALLABLES, WHEELS_FILE, installable_build, why_no_wheel
from inspector.runtimes.registry import runner_for
from inspector.targets.micro.builds import BUILDS
from tests.micro_models import accumulator, endless_loop, needs_micro, one_op, per_channel_dense
from tests.shared import fault_file, shared_file

OLD = "micro-2023.12"


def test_every_build_is_pinned_by_hash():
    wheels = json.loads(WHEELS_FILE.read_bytes())
    assert [build.name for build in INSTALLABLES] == list(BUILDS) == runner_for(OLD).releases()
    for build, by_python in wheels.items():
        assert "3.11" in by_python
        for micro, numpy in (each["requirements"] for each in by_python.values()):
            assert f"=={BUILDS[build]} --hash=sha256:" in micro
            assert " --hash=sha256:" in numpy


@pytest.mark.parametrize(
    ("machine", "libc"),
    [("darwin-arm64", ("", "")), ("linux-aarch64", ("glibc", "2.36")), ("linux-x86_64", ("glibc", "2.17"))],
)
def test_a_machine_with_no_wheel_is_told_so(machine, libc):
    assert machine in why_no_wheel("micro", machine, libc)
    assert not why_no_wheel("micro", "linux-x86_64", ("glibc", "2.28"))


def test_a_machine_with_no_wheel_gets_the_status_unavailable(monkeypatch, tmp_path):
    monkeypatch.setenv("TFLITE_INSPECTOR_CACHE", str(tmp_path))
    monkeypatch.setattr("inspector.runtimes.micro.install.this_platform", lambda: "windows-amd64")
    build = installable_build("micro", json.loads(WHEELS_FILE.read_bytes())["micro"], "3.11")
    monkeypatch.setattr("inspector.runtimes.micro.runner.INSTALLABLES", (build,))
    run = inspector.run(one_op("NEG"), "micro")
    assert (run.status, run.basis) == ("unavailable", "unknown")
    assert "no wheel for windows-amd64" in run.message


@pytest.mark.parametrize("name", ["micro-2019.01", "micro:xnnpack", "micro@arm64"])
def test_names_that_do_not_exist_are_refused(name):
    with pytest.raises(UnknownRuntimeError):
        runner_for(name)


@needs_micro
class TestRunning:
    def test_it_computes_what_litert_does_and_gives_no_time(self):
        comparison = inspector.compare(per_channel_dense(), on=["litert:reference", "micro"])
        row = comparison.rows[1]
        assert (row.ok, row.latency, row.version) == (True, None, BUILDS["micro"])

    def test_inputs_and_outputs_keep_their_names(self):
        builder = ModelBuilder()
        y, difference, x, negated = (builder.tensor(name, (2,)) for name in ("y", "d", "x", "n"))
        builder.op("SUB", [x, y], [difference])
        builder.op("NEG", [x], [negated])
        run = inspector.run(builder.build([x, y], [negated, difference]), "micro", {"y": [1, 1], "x": [5, 7]})
        assert {name: value.tolist() for name, value in run.outputs.items()} == {"n": [-5, -7], "d": [4, 6]}

    def test_the_arena_is_what_micro_reports_when_it_is_asked_directly(self, tmp_path):
        model = one_op("NEG", shape=(10_000_000,))  # more than the least arena that is tried
        run = inspector.run(model, "micro")
        script = (
            "import site, sys;"
            "sys.path.append(site.getsitepackages()[0] + '/tflite_micro/python/tflite_micro');"
            "import _runtime as r;"
            "r.InterpreterWrapper(open(sys.argv[1], 'rb').read(), [], int(sys.argv[2]), 0,"
            "r.PythonInterpreterConfig.kAllocationRecording, 0).PrintAllocations()"
        )
        command = [
            runner_for("micro").environment().command[0],
            "-c",
            script,
            model.save(tmp_path / "m.tflite"),
        ]
        enough, too_few = (
            subprocess.run([*command, str(run.arena_bytes + more)], capture_output=True, text=True)
            for more in (4096, -4096)
        )
        assert f"Arena allocation total {run.arena_bytes} bytes" in enough.stderr
        assert "failed to allocate" in too_few.stderr

    def test_a_refusal_is_in_micros_own_words(self):
        run = inspector.run(one_op("GELU"), "micro")
        assert (run.status, run.arena_bytes) == ("rejected", None)
        assert "Didn't find op for builtin opcode 'GELU'" in run.message
        assert "GELU" not in inspector.run(one_op("NEG"), "micro").log

    def test_a_failure_a_crash_and_a_hang_are_statuses(self):
        failed = inspector.run(one_op("NEG", "int64"), "micro")
        assert (failed.status, "INT64" in failed.message) == ("failed", True)
        builder = ModelBuilder()
        x, y = (builder.tensor(name, (2,), "int32") for name in "xy")
        builder.op("ADD", [x, 99_999_999], [y])
        assert inspector.run(builder.build([x], [y]), "micro").status == "crashed"
        assert inspector.run(endless_loop(), "micro", timeout=0.5).status == "timeout"
        assert inspector.run(one_op("NEG"), "micro").ok

    def test_a_variable_keeps_its_value_between_cases_but_not_between_runs(self):
        model, ones = accumulator(), [np.ones(2, "float32")] * 3
        for _ in range(2):
            run = inspector.run(model, "micro", cases=ones)
            assert [case["total"].tolist() for case in run.results] == [[1, 1], [2, 2], [3, 3]]
        assert inspector.localize(model, ["litert", "micro"]).ok

    def test_another_shape_cannot_be_tried(self):
        run = inspector.run(one_op("NEG", shape=(-1, 2)), "micro", np.ones((3, 2)))
        assert (run.status, "cannot resize" in run.message) == ("unavailable", True)

    def test_the_float_resnet_has_the_known_arena(self):
        assert (
            inspector.run(shared_file("models/mlperf-tiny/pretrainedResnet.tflite"), "micro").arena_bytes
            == 203_376
        )


@needs_micro
class TestAnOldBuildsWrongAnswer:
    def test_compare_localize_and_reduce_name_the_op(self):
        model = per_channel_dense()
        rows = inspector.compare(model, on=["litert", OLD, "micro"]).rows
        assert [row.ok for row in rows] == [True, False, True]
        assert (rows[1].status, rows[1].fault.name) == ("differs", "FULLY_CONNECTED")
        assert [fault.op.index for fault in inspector.localize(model, ["litert", OLD]).faults] == [1]
        assert [op.name for op in inspector.reduce(model, ["litert", OLD]).model.ops] == ["FULLY_CONNECTED"]

    @pytest.mark.parametrize("options", [{"between": (OLD, "micro")}, {"releases": "micro"}])
    def test_bisect_tells_the_whole_history(self, options):
        found = inspector.bisect(per_channel_dense(), **options)
        assert [probe.status for probe in found.probes[:4]] == ["differs", "rejected", "same", "same"]
        assert [(change.before, change.after) for change in found.changes] == [
            ("micro-2024.06", "micro-2024.12"),
            (OLD, "micro-2024.06"),
        ]
        assert f"{OLD} gives no error, but its result differs" in repr(found)

    def test_bisect_finds_no_change_in_a_plain_model(self):
        found = inspector.bisect(one_op("NEG"), "micro")
        assert (found.ok, len(found.probes), found.not_run) == (True, len(BUILDS), ())

    def test_retarget_writes_a_model_that_is_right_there(self):
        result = inspector.retarget(per_channel_dense(), OLD)
        assert (result.status, [rewrite.name for rewrite in result.rewrites]) == (
            "verified",
            ["FULLY_CONNECTED"],
        )
        assert inspector.check(result.model, OLD).ok

    @pytest.mark.parametrize("model", [one_op("GELU"), one_op("EXP", "int8", (-1, 3), scale=0.05)])
    def test_retarget_verifies_at_the_stored_sizes_and_needs_no_run_to_plan(self, model):
        assert inspector.retarget(model, "micro").status == "verified"
        assert inspector.check(inspector.retarget(model, "micro", verify=False).model, "micro").ok

    def test_a_recording_keeps_it(self, tmp_path):
        model, path = per_channel_dense(), tmp_path / "old.recording"
        inspector.record(model, OLD, path)
        assert inspector.compare(model, on=["litert", str(path)]).rows[1].status == "differs"


@needs_micro
@pytest.mark.sweep
def test_a_python_that_has_no_wheel_gets_one_that_has(monkeypatch, tmp_path):
    monkeypatch.setenv("TFLITE_INSPECTOR_CACHE", str(tmp_path))
    python = install_now(installable_build(OLD, json.loads(WHEELS_FILE.read_bytes())[OLD], "3.14"))
    assert python.resolve().is_relative_to(tmp_path)
    assert inspector.run(one_op("NEG"), OLD).ok


def test_a_model_whose_weights_are_elsewhere_is_not_run_on_leftover_memory():
    model = fault_file("external_buffer.tflite")
    assert inspector.run(model, "micro").status == "unavailable"
    assert not inspector.check(model, "litert:gpu").ok


def test_a_rewrite_is_judged_at_its_end_and_not_at_a_step_inside_it():
    assert inspector.retarget(shared_file("cases/dense_per_channel.tflite"), "micro").status == "verified"


def test_several_targets_at_once_give_what_each_gives_alone():
    model = shared_file("models/mlperf-tiny/kws_ref_model_float32.tflite")
    resolver = shared_file("faults/resolver.cc")
    assert inspector.check_releases(model, [resolver, "micro:reference", "litert"]).accepted == ("litert",)
    assert "Predicted" in str(inspector.graph(inspector.example("classifier"), "micro"))
    with pytest.raises(InputError, match="accelerator"):
        inspector.check_releases(model, ["gpu"])
