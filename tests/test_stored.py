"""Files that release 0.1.0 wrote must open, whole."""

import shutil
import sys
from pathlib import Path

import pytest

import inspector

STORED = Path(__file__).with_name("stored") / "format-1"


@pytest.fixture
def registered(tmp_path, monkeypatch):
    folder = shutil.copytree(STORED / "config", tmp_path / "config")
    own = folder / "runtimes" / "own.json"
    own.write_text(own.read_text().replace("PYTHON", sys.executable))
    monkeypatch.setenv("TFLITE_INSPECTOR_CONFIG", str(folder))


def test_a_recording_stands_in_for_its_runtime():
    comparison = inspector.compare(inspector.example("product"), ["stock", STORED / "product.recording"])
    assert comparison.case_count == 4 and comparison.rows[1].status == "same"


def test_every_step_of_a_report_gives_the_same_result():
    steps = inspector.open_report(STORED / "report.zip").steps
    assert len(steps) == 15
    for step in steps:
        reproduction = step.check(step.rerun())
        assert reproduction.ok, reproduction


def test_registrations_are_listed_and_run(registered):
    locations = {
        entry.name: entry.location for entry in inspector.list_runtimes() if entry.state == "registered"
    }
    assert locations == {
        "own": sys.executable,
        "npu": "libnpu.so on own",
        "coral": "libedgetpu.so.1 on tf-2.5",
    }
    model = inspector.example("product")
    assert inspector.run(model, "own").ok
    assert "libnpu.so cannot be loaded" in inspector.run(model, "npu").message


def test_measured_support_answers_a_check(registered):
    check = inspector.check(inspector.example("product"), "own")
    assert check.ok and check.basis == "measured"
    assert check.support.versions == inspector.check(check.model, "litert").support.versions
    assert check.support.xnnpack_ops
