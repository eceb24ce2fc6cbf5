"""A new runner, or a new target, is one small file with one registration."""

import pytest

import inspector
from inspector.cli.main import main
from inspector.errors import UnavailableError
from inspector.targets.findings import Check, Finding
from inspector.targets.registry import TARGETS
from inspector.targets.target import Target
from tests.extending import npu_target, numpy_runner
from tests.investigate.networks import chain

ON = ["litert", "numpy"]


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    numpy_runner.register(monkeypatch)
    npu_target.register(monkeypatch)


@pytest.fixture
def model():
    return chain(["NEG", "NEG", "ABS", "NEG"])


def test_the_runner_runs(model):
    result = inspector.run(chain(["NEG"]), "numpy", [[1.0] * 8])
    assert result.ok and result.latency is None
    assert [value.tolist() for value in result.outputs.values()] == [[[-1.0] * 8]]
    assert inspector.run(chain(["SIN"]), "numpy").status == "rejected"


def test_the_runner_is_compared(model):
    assert inspector.compare(chain(["NEG", "FLOOR"]), ON).ok
    assert inspector.compare(model, ON)["numpy"].status == "differs"


def test_the_runners_fault_is_localized(model):
    assert [error.op.index for error in inspector.localize(model, ON).faults] == [2]


def test_the_runners_failures_are_reduced(model):
    assert [op.name for op in inspector.reduce(model, ON).model.ops] == ["ABS"]
    assert [op.name for op in inspector.reduce(chain(["NEG", "SIN", "NEG"]), "numpy").model.ops] == ["SIN"]


def test_the_runners_results_are_reported_and_replayed(model):
    written = inspector.report(inspector.reduce(model, ON), inspector.localize(model, ON))
    steps = inspector.open_report(written.markdown).steps
    assert len(steps) == 2 and all(step.check(step.rerun()).ok for step in steps)


def test_the_runner_is_recorded_and_says_what_it_cannot_do(model, tmp_path):
    path = tmp_path / "numpy.recording"
    inspector.record(model, "numpy", path)
    assert inspector.compare(model, ["numpy", path]).ok
    with pytest.raises(UnavailableError, match="numpy has no converter"):
        inspector.convert(lambda x: x, "numpy", inputs=[(1,)])


def test_the_target_checks(model, tmp_path, capsys):
    result = inspector.check(model, "npu")
    assert [op.index for op in result.on_cpu] == [2] and result.basis == "predicted"
    assert "3 of 4 ops on the Toy NPU" in inspector.to_text(result)
    assert inspector.check(model, "npu", firmware=2).ok
    path = str(model.save(tmp_path / "m.tflite"))
    assert [main(["check", path, "npu", *flags]) for flags in ([], ["--firmware", "2"])] == [1, 0]


def test_the_target_colours_a_graph(model):
    picture = inspector.graph(model, "npu")
    assert not picture.ok and "Toy NPU, partition 2" in picture.svg()


def test_the_target_is_explored(model):
    app = inspector.explore(model, target="npu")
    assert app.overlay == "npu" and app.selected == model.ops[2] and not app.check.ok
    app.close()


def test_the_targets_options_are_replayed(model):
    (step,) = inspector.open_report(
        inspector.report(inspector.check(model, "npu", firmware=2)).markdown
    ).steps
    assert step.rerun().ok


def test_a_target_that_places_no_ops_is_shown_too(model, monkeypatch):
    finding = Finding(
        subgraph=0, op_index=2, name="ABS", kind="no-kernel", reason="It has none.", basis="predicted"
    )
    target = Target(
        "tiny", "Tiny runtime", lambda model: Check(model=model, target="tiny", findings=(finding,))
    )
    monkeypatch.setitem(TARGETS, "tiny", target)
    assert "ABS at node 2" in inspector.to_text(inspector.check(model, "tiny"))
    assert "It has none." in inspector.to_text(inspector.graph(model, "tiny"), full=True)
