"""The real Arm builds, in the emulator."""

import numpy as np
import pytest

import inspector
from inspector.errors import UnavailableError, UnknownRuntimeError
from inspector.runtimes.install import catalogue
from inspector.runtimes.install.builds import Build
from inspector.runtimes.install.shared import why_no_emulator
from inspector.runtimes.registry import runner_for
from inspector.runtimes.runners.release import ReleaseNote
from inspector.runtimes.workers import pool
from inspector.versioning.runtime_names import ARM_CPUS, parse_runtime_name
from tests.shared import shared_file
from tests.small_models import endless_loop, unary
from tests.targets.test_release import one_op
from tests.versioning.test_known_faults import dense

pytestmark = pytest.mark.skipif(bool(why_no_emulator()), reason=why_no_emulator())

HERE = "tflite-runtime-2.14"
ARM = f"{HERE}@arm64"
PIXELS = np.array([-3, -1, 100, 200], np.float32)


def to_bytes():
    """C++ does not say what a negative float is as a uint8. x86-64 wraps it around, and Arm gives 0."""
    builder = inspector.ModelBuilder()
    x, y, z = builder.tensor("x", [4]), builder.tensor("y", [4]), builder.tensor("z", [4], "uint8")
    builder.op("FLOOR", [x], [y])
    builder.op("CAST", [y], [z])
    return builder.build([x], [z])


def test_it_computes_what_arm_does_and_has_no_latency():
    here, arm = (inspector.run(to_bytes(), name, PIXELS) for name in (HERE, ARM))
    assert here.outputs["z"].tolist() == [253, 255, 100, 200]
    assert arm.outputs["z"].tolist() == [0, 0, 100, 200]
    assert (arm.version, arm.latency, arm.seconds) == ("2.14.0", None, ())
    assert [note.kind for note in arm.notes] == [ReleaseNote.EMULATED]


def test_the_difference_is_found_localized_reduced_and_recorded(tmp_path):
    model, on = to_bytes(), [HERE, ARM]
    assert inspector.compare(model, on, PIXELS).rows[1].status == "differs"
    localized = inspector.localize(model, on, PIXELS)
    assert [error.op.name for error in localized.ops if error.is_at_fault] == ["CAST"]
    assert [op.name for op in inspector.reduce(model, on, PIXELS).model.ops] == ["CAST"]
    report = inspector.report(localized)
    assert report.reproduces and ARM in report.title
    path = tmp_path / "pi.recording"
    inspector.record(model, ARM, path, PIXELS)
    assert inspector.compare(model, [HERE, path]).rows[1].status == "differs"


def test_retarget_verifies_on_the_arm_build():
    too_new = dense().with_version("FULLY_CONNECTED", 12)
    retargeted = inspector.retarget(too_new, ARM)
    assert retargeted.ok and retargeted.rewrites and retargeted.comparisons[0].rows[-1].runtime == ARM


def test_kernels_go_before_the_platform():
    model = unary("ABS")
    assert inspector.run(model, f"{HERE}:xnnpack@arm64").delegated_parts == 1
    assert inspector.run(model, runner_for(ARM).kernel_sets()["reference"]).delegated_parts == 0
    assert inspector.check(model, f"{HERE}:reference@arm64").target == f"{HERE}:reference@arm64"


def cpu_features(name, tmp_path):
    script = tmp_path / "features_task.py"
    script.write_text("def read():\n    return open('/proc/cpuinfo').read()\n")
    with pool.borrow(Build.named(parse_runtime_name(name)).environment()) as worker:
        return worker.task([script], "read", 60).split()


def test_the_name_chooses_the_cpu(tmp_path):
    assert "asimddp" in cpu_features(ARM, tmp_path)
    assert {"asimd", "asimddp"} & set(cpu_features(f"{ARM}-cortex-a53", tmp_path)) == {"asimd"}
    for function in (inspector.run, inspector.check):
        with pytest.raises(UnknownRuntimeError, match=r"The CPUs are: .*cortex-a72"):
            function(unary("ABS"), f"{ARM}-pentium")


def test_a_hang_is_given_longer_and_then_ended():
    assert inspector.run(unary("ABS"), ARM).ok
    run = inspector.run(endless_loop(), ARM, timeout=0.1)
    assert (run.status, run.stage) == ("timeout", "invoke")
    assert "after 2" in run.message


def test_the_check_is_measured_only_where_the_arm_build_was():
    check = inspector.check(one_op("FlexErf"), ARM)
    assert (check.target, check.ok, check.basis) == (ARM, False, "measured")
    assert inspector.check(unary("ABS"), "tf-2.16@arm64").basis == "predicted"
    assert inspector.check(unary("ABS"), "litert-1.0@arm64").basis == "predicted"


def test_what_has_no_arm_build_says_so():
    run = inspector.run(unary("ABS"), "tf-2.5@arm64")
    assert run.status == "unavailable" and "no official wheel for linux-aarch64" in run.message
    for function in (inspector.run, inspector.check):
        with pytest.raises(UnknownRuntimeError, match="not known for the platform"):
            function(unary("ABS"), "patched@arm64")
    with pytest.raises(UnavailableError, match="Convert on 'stock'"):
        runner_for("stock@arm64").converter()


def test_a_line_of_releases_keeps_the_platform_and_leaves_out_what_it_lacks():
    line = runner_for(ARM).releases()
    assert line[line.index(ARM) + 1] == "litert-1.1@arm64"
    first, *_, last = runner_for("stock@arm64").releases()
    assert (first, last) == ("tf-2.9@arm64", "litert@arm64")


def test_an_arm_host_needs_no_emulator(monkeypatch):
    monkeypatch.setattr(catalogue.platform, "machine", lambda: "aarch64")
    assert Build.named(parse_runtime_name(ARM)) == Build.named(parse_runtime_name(HERE))
    assert runner_for("litert@arm64").delegate_host() == "litert"
    assert "own CPU" in inspector.run(unary("ABS"), f"{ARM}-cortex-a53").message


@pytest.mark.sweep
@pytest.mark.parametrize("cpu", ARM_CPUS)
def test_every_cpu_runs_a_network(cpu):
    model = shared_file("models/mlperf-tiny/pretrainedResnet.tflite")
    assert inspector.compare(model, ["litert", f"litert@arm64-{cpu}", f"{ARM}-{cpu}"], cases=1).ok


@pytest.mark.sweep
@pytest.mark.parametrize("name", ["stock@arm64", "tf-2.16@arm64"])
def test_tensorflow_for_arm_runs_flex_ops(name):
    comparison = inspector.compare(shared_file("cases/flex_erf.tflite"), ["stock", name], cases=1)
    assert comparison.ok and comparison.rows[1].version in ("2.10.1", "2.16.2")


@pytest.mark.sweep
def test_bisect_goes_along_the_arm_builds():
    found = inspector.bisect(to_bytes(), (ARM, "litert@arm64"), np.array([1, 2, 3, 300], np.float32))
    assert found.kind == "result" and found.before.endswith("@arm64")
