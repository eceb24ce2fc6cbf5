"""tflite-runtime and LiteRT's releases, as runtimes and as targets."""

import pytest

import inspector
from inspector.errors import UnavailableError, UnknownRuntimeError
from inspector.runtimes.install.catalogue import small_releases
from inspector.runtimes.registry import runner_for
from inspector.versioning.support import generation, release_lines, releases, shipped, support_for
from tests.small_models import unary
from tests.targets.test_release import one_op
from tests.versioning import test_known_faults

SMALL = "tflite-runtime-2.14"


@pytest.mark.parametrize(
    ("spelling", "name", "version"),
    [
        (SMALL, SMALL, "2.14.0"),
        ("tflite-runtime==2.14.0", SMALL, "2.14.0"),
        ("tflite_runtime == 2.14.0:reference", f"{SMALL}:reference", "2.14.0"),
        ("ai-edge-litert==1.2.0", "litert-1.2", "1.2.0"),
        ("LiteRT 1.2", "litert-1.2", "1.2.0"),
    ],
)
def test_a_spelling_means_the_same_wheel_for_check_and_for_run(spelling, name, version):
    check, run = (
        inspector.check(unary("ABS"), spelling),
        inspector.run(unary("ABS"), spelling, [[1, -2, 3, -4]]),
    )
    assert (check.target, check.measured_version, check.basis) == (name, version, "measured")
    assert (run.version, run.notes, run.outputs["y"].tolist()) == (version, (), [[1, 2, 3, 4]])
    assert run.latency is not None


def test_a_flex_op_is_refused_by_the_check_and_by_the_wheel():
    model = one_op("FlexErf")
    assert inspector.check(model, "tf-2.14").ok
    (finding,) = inspector.check(model, "tflite-runtime==2.14.0").findings
    assert (finding.kind, finding.severity, finding.basis) == ("flex_op", "blocker", "measured")
    run = inspector.run(model, SMALL)
    assert run.status == "rejected" and "Flex" in run.message


@pytest.mark.parametrize("name", ["tflite-runtime==2.5.0", "tflite-runtime-2.16", "tensorflow-lite-2.10"])
def test_where_tensorflow_stands_in_it_lends_no_flex_ops(name):
    assert inspector.check(unary("ABS"), name).basis == "predicted"
    assert not inspector.check(one_op("FlexErf"), name).ok
    assert inspector.run(one_op("FlexErf"), name).status == "unavailable"


def test_another_build_of_a_minor_release_is_predicted_and_never_run():
    assert inspector.check(unary("ABS"), "ai-edge-litert==2.1.0").basis == "predicted"
    with pytest.raises(UnknownRuntimeError, match=r"only 2\.1\.6 can be installed"):
        inspector.run(unary("ABS"), "ai-edge-litert==2.1.0")
    with pytest.raises(UnknownRuntimeError, match=r"holds litert-1\.0 to"):
        inspector.check(unary("ABS"), "litert-1.9")


def test_the_table_has_every_wheel_and_keeps_them_out_of_tensorflows_line():
    lines = release_lines()
    measured = [(name, shipped()[name].version) for name in (*lines["tflite-runtime"], *lines["litert"])]
    assert measured == [(name, release.version) for name, release in small_releases().items()]
    assert releases() == (*lines["tf"], "litert")
    assert generation(support_for("tflite-runtime-2.9")) == "tf-2.9"
    assert generation(support_for("litert-2.1")) != "tf-2.1"


def test_bisect_goes_along_the_small_wheels():
    line = runner_for(SMALL).releases()
    assert set(line) == {*small_releases(), "litert"}
    model = test_known_faults.transposed(
        test_known_faults.spec(1, 5, 5, 2), test_known_faults.spec(1, 5, 5, 6)
    )
    found = inspector.bisect(model, (SMALL, "litert-1.0"))
    assert (found.before, found.after) == (SMALL, "litert-1.0")


def test_a_small_wheel_does_not_convert():
    with pytest.raises(UnavailableError, match="no converter"):
        runner_for(SMALL).converter()


@pytest.mark.sweep
@pytest.mark.parametrize("name", small_releases())
def test_each_wheel_has_the_kernel_faults_of_its_generation(name):
    test_known_faults.test_a_fault_is_reported_exactly_when_the_release_has_it(name)
