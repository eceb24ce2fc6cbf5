import contextlib

import numpy as np
import pytest

import inspector
from inspector.errors import InputError, ModelError
from tests.direct import skip_unless_litert_runs
from tests.investigate.networks import buried_product, chain, half_precision_layer, inside_a_branch
from tests.shared import each_tflite, shared_file


def names(model):
    return [op.name for op in model.ops]


def test_two_ranges_run_one_after_the_other_give_the_whole_models_result():
    model = buried_product(version=2)
    whole = inspector.run(model, "litert:optimized")
    [middle] = inspector.run(
        inspector.extract(model, 0, 24), "litert:optimized", whole.cases[0]
    ).outputs.values()
    rest = inspector.run(inspector.extract(model, range(25, 60)), "litert:optimized", middle)
    np.testing.assert_equal(rest.outputs, whole.outputs)


def test_an_extract_holds_only_the_weights_and_opcodes_of_its_ops():
    piece = inspector.extract(buried_product(), 30)
    assert [opcode.name for opcode in piece.opcode_table] == ["REDUCE_PROD"]
    assert piece.buffer_sizes.sum() == 4
    assert piece.name == "buried_ops_30_to_30.tflite"


def test_ops_that_are_not_neighbours_each_get_their_own_input_and_output():
    piece = inspector.extract(chain(["NEG", "ABS", "SIN"]), [0, 2])
    assert [t.name for t in piece.inputs + piece.outputs] == ["x", "y1", "y2", "y0"]


def test_a_layer_takes_along_the_op_that_unpacks_its_weights():
    piece = inspector.extract(half_precision_layer(["SIN"]), 1)
    assert names(piece) == ["DEQUANTIZE", "FULLY_CONNECTED"]
    assert (len(piece.inputs), len(piece.outputs)) == (1, 1)
    assert inspector.run(inspector.extract(half_precision_layer(), 0), "litert:optimized").outputs[
        "weights"
    ].shape == (8, 8)


def test_a_called_subgraph_comes_along_under_its_new_number():
    model = inside_a_branch(buried_product(2, 2, version=2))
    piece = inspector.extract(model, 1)
    assert len(piece.subgraphs) == 2
    assert set(piece.ops[0].called_subgraphs.values()) == {1}
    assert inspector.compare(model, ["litert", ("litert", piece)]).rows[1].status == "same"


def test_an_op_names_its_own_subgraph():
    model = inside_a_branch(buried_product(2, 2))
    assert names(inspector.extract(model, model.subgraphs[2].ops[2])) == ["REDUCE_PROD"]


def test_a_variable_keeps_its_handle_and_its_initializer():
    model = inspector.load(shared_file("models/micro-wake-word/okay_nabu.tflite"))
    piece = inspector.extract(model, next(op for op in model.ops if op.name == "READ_VARIABLE"))
    assert [op.name for op in piece.subgraphs[0].ops] == ["CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE"]
    assert inspector.run(piece).ok


@pytest.mark.parametrize("ops", [(3,), (-1,), (2, 1), ([],), ("0",), (0, 10**12), (range(10**12),)])
def test_ops_that_the_model_lacks_are_refused(ops):
    with pytest.raises(InputError):
        inspector.extract(chain(["NEG", "ABS", "SIN"]), *ops)


def test_a_damaged_graph_is_named_as_such():
    model = chain(["NEG"])
    tree = model.to_tree()
    tree["subgraphs"][0]["operators"][0]["inputs"] = [99]
    with pytest.raises(ModelError, match="op 0 names a tensor"):
        inspector.extract(model.with_tree(tree), 0)


def test_a_corrupted_file_gives_a_model_or_one_of_our_errors():
    content, generator = bytes(inside_a_branch(buried_product(2, 2))), np.random.default_rng(0)
    extracted = 0
    for _ in range(400):
        mutant = np.frombuffer(content, np.uint8).copy()
        mutant[generator.integers(8, len(content), 2)] = generator.integers(0, 256, 2)
        with contextlib.suppress(inspector.InspectorError):
            extracted += bool(inspector.extract(mutant.tobytes(), 0, 1).ops)
    assert 50 < extracted < 400


@pytest.mark.sweep
@each_tflite
def test_all_ops_of_a_real_model_extracted_compute_what_it_does(path):
    model = inspector.load(path)
    skip_unless_litert_runs(path, with_xnnpack=False)
    if not model.ops:
        pytest.skip("it has no ops")
    whole = inspector.run(model, "litert:optimized", timeout=10)
    assert whole.ok, whole.message
    piece = inspector.extract(model, model.subgraphs[0].ops)
    used = [t for t in model.inputs if t.consumers]
    given = {t.index: whole.cases[0][name] for name, t in whole.signature.inputs.items()}
    results = inspector.run(piece, "litert:optimized", [given[t.index] for t in used]).outputs
    made = {t.index: whole.outputs[name] for name, t in whole.signature.outputs.items() if t.producer}
    np.testing.assert_equal(list(results.values())[: len(made)], list(made.values()))


def test_a_dot_in_a_name_is_not_taken_for_its_ending():
    model = inspector.load(bytes(chain(["NEG", "ABS"])), name="network (tf-2.22)")
    assert inspector.extract(model, 1).name == "network (tf-2.22)_ops_1_to_1.tflite"
