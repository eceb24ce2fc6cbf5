import json
import random
from pathlib import Path

import numpy as np
import pytest

import inspector
from inspector.cli.main import main
from inspector.errors import InputError, UnavailableError
from inspector.runtimes.recording import read_recording
from tests.small_models import lookup, subtraction, unary

STORED = Path(__file__).with_name("stored")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my board: é.recording"


@pytest.mark.parametrize("model", [subtraction(), lookup(3)], ids=["floats", "strings"])
def test_a_recording_serves_as_a_runtime_with_its_own_inputs(model, path):
    inspector.record(model, "tf-2.5", path, cases=5, seed=7)
    comparison = inspector.compare(model, ["litert", path])
    assert (comparison.case_count, comparison.rows[1].status, comparison.rows[1].version) == (
        5,
        "same",
        "2.5.0",
    )
    assert "recording of tf-2.5" in comparison.notes[0]


def test_a_recording_refuses_another_model_or_other_inputs(path):
    inspector.record(unary("ABS"), "litert", path, np.ones((1, 4)))
    assert inspector.run(unary("ABS"), path, np.ones((1, 4))).ok
    with pytest.raises(InputError, match="another model"):
        inspector.compare(unary("NEG"), ["litert", path])
    with pytest.raises(InputError, match="other inputs"):
        inspector.compare(unary("ABS"), ["litert", path], np.zeros((1, 4)))


def test_a_refusal_is_recorded_but_an_unavailable_runtime_is_not(path, tmp_path):
    file = unary("ABS", version=99).save(tmp_path / "new.tflite")
    with pytest.raises(UnavailableError, match="Nothing was recorded"):
        inspector.record(lookup(3), "stock:xnnpack", path)
    assert not path.exists()
    assert main(["record", str(file), "--on", "litert", "-o", str(path)]) == 1
    assert "version '99'" in inspector.run(file, path).message


def test_a_recording_in_format_1_still_opens():
    result = inspector.run(STORED / "gather.tflite", STORED / "format-1.recording")
    assert (result.version, result.outputs["y"].tolist()) == ("2.5.0", [b"c\0", b"a"])


def test_a_later_format_asks_for_an_upgrade(path):
    with path.open("wb") as file:
        np.savez(file, header=np.frombuffer(json.dumps({"format": 3}).encode(), np.uint8))
    with pytest.raises(InputError, match="newer"):
        read_recording(path)


def test_a_damaged_recording_is_refused_or_reads_as_before(path):
    whole, generator = (STORED / "format-1.recording").read_bytes(), random.Random(0)
    refused = 0
    for _ in range(500):
        damaged = bytearray(whole)
        damaged[generator.randrange(len(whole))] ^= generator.randrange(1, 256)
        path.write_bytes(damaged)
        try:
            assert read_recording(path).results[0]["y"].tolist() == [b"c\0", b"a"]
        except InputError:
            refused += 1
    assert refused > 100
