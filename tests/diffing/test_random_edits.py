import pytest

import inspector
from tests.diffing.mutation import Mutant, reported
from tests.shared import SHARED, each_model, shared_file


def mutants(path, seeds):
    model = inspector.load(path)
    if any(opcode.name == "DISPATCH_OP" for opcode in model.opcodes):
        pytest.skip("NPU bytecode cannot be moved to a rewritten file")
    for seed in seeds:
        mutant = Mutant(model, seed).edit(seed % 7)
        yield sorted(mutant.expected, key=str), reported(inspector.diff(model, mutant.shuffled()))


@each_model
def test_a_shuffled_and_renamed_model_shows_exactly_its_edits(path):
    for expected, found in mutants(path, (0, 3, 5)):
        assert found == expected


@pytest.mark.parametrize("name", ["classifier", "classifier_int8", "loop", "flex"])
def test_the_same_holds_for_the_examples(name):
    for expected, found in mutants(inspector.example(name), range(12)):
        assert found == expected


@pytest.mark.sweep
def test_over_many_seeds_no_shuffle_is_reported_and_no_edited_model_passes():
    shared_file("models")
    paths = [p for p in sorted(SHARED.glob("models/*/*")) if p.suffix in (".tflite", ".circle")]
    outcomes = [pair for path in paths if "precompiled" not in path.name for pair in mutants(path, range(49))]
    assert all(bool(expected) == bool(found) for expected, found in outcomes)
    # Alignment is a heuristic: now and then it describes the same edits at greater length.
    assert sum(expected == found for expected, found in outcomes) >= 0.998 * len(outcomes)
