"""The real compiler's answers, read from nine pairs of its input and output, beside the prediction."""

import json
from collections import Counter

import pytest

import inspector
from inspector.cli.main import main
from inspector.errors import InputError
from tests.shared import shared_file
from tests.targets.sketches import graph, indices

PAIRS = [
    "models/coral-test_data/bodypix_mobilenet_v1_075_512_512_16_quant_decoder",
    "models/coral-test_data/deeplabv3_mnv2_dm05_pascal_quant",
    "models/coral-test_data/keras_lstm_mnist_ptq",
    "models/coral-test_data/mobilenet_v1_0.25_128_quant",
    "models/coral-test_data/movenet_single_pose_lightning_ptq",
    "models/coral-test_data/split_concat",
    "models/libredgetpu/bright_16x16",
    "models/libredgetpu/dense_256",
    "models/libredgetpu/gabor_64x64_p4",
    "corpus/libredgetpu/bright_128x128",
    "corpus/coralmicro/yamnet_spectra_in",
]
TPU = "edgetpu-custom-op"


def pair(stem):
    return [inspector.load(shared_file(f"{stem}{suffix}.tflite")) for suffix in ("", "_edgetpu")]


def compiled_as(ops, inputs, outputs, name=lambda index: f"t{index}", scale=0.5):
    """A compiled model for a `graph`. Each op is a name, inputs and outputs, by the source's numbers."""
    builder = inspector.ModelBuilder()
    used = sorted({index for _, reads, writes in ops for index in reads + writes}, reverse=True)
    tensors = {index: builder.tensor(name(index), [1, 4], "int8", scale=scale) for index in used}
    for op, reads, writes in ops:
        builder.op(op, [tensors[i] for i in reads], [tensors[i] for i in writes])
    return builder.build([tensors[i] for i in inputs], [tensors[i] for i in outputs], name="compiled")


@pytest.fixture
def source():
    return graph("RELU", "TANH", "LEAKY_RELU", "LOGISTIC", operand="i8[1,4]")


@pytest.mark.parametrize("stem", PAIRS)
def test_the_predicted_cpu_ops_are_those_that_the_real_compiler_left(stem):
    model, compiled = pair(stem)
    left = Counter((op.name, op.outputs[0].name) for op in compiled.subgraphs[0].ops if op.name != TPU)
    prediction = inspector.check(model, "edgetpu")
    assert Counter((op.name, op.outputs[0].name) for op in prediction.on_cpu) == left
    mapping = inspector.recover_mapping(model, compiled)
    assert mapping.on_cpu == prediction.on_cpu and not (mapping.surprises or mapping.absent or mapping.added)
    assert len(mapping.mapped) + len(mapping.on_cpu) == len(model.op_table)


def test_every_wrong_pairing_of_the_real_files_is_refused():
    pairs = [pair(stem) for stem in PAIRS]
    for model, own in pairs:
        for _, compiled in pairs:
            if compiled is not own:
                with pytest.raises(InputError, match="was not compiled from"):
                    inspector.recover_mapping(model, compiled)
        with pytest.raises(InputError, match="itself compiled"):
            inspector.recover_mapping(own, model)


def test_a_wrong_prediction_shows_as_a_surprise(source):
    ops = [(TPU, [0], [1]), ("TANH", [1], [2]), ("LEAKY_RELU", [2], [3]), ("LOGISTIC", [3], [4])]
    mapping = inspector.recover_mapping(source, compiled_as(ops, [0], [4]))
    assert (indices(mapping.mapped), indices(mapping.surprises)) == ([0], [1])
    assert mapping.basis == "measured" and "wrong for 1 op" in repr(mapping)
    assert [op["index"] for op in json.loads(inspector.to_json(mapping))["on_cpu"]] == [1, 2, 3]


def test_several_edge_tpu_ops_are_set_beside_the_prediction_for_dash_a(source):
    ops = [(TPU, [0], [2]), ("LEAKY_RELU", [2], [3]), (TPU, [3], [4])]
    mapping = inspector.recover_mapping(source, compiled_as(ops, [0], [4]))
    assert [p.op_indices for p in mapping.partitions] == [(0, 1), (2,), (3,)]
    assert mapping.prediction.multiple_subgraphs and not mapping.surprises


def test_a_segment_accounts_for_its_own_ops_only(source):
    first = compiled_as([(TPU, [0], [2])], [0], [2])
    second = compiled_as([("LEAKY_RELU", [2], [3]), (TPU, [3], [4])], [2], [4])
    assert indices(inspector.recover_mapping(source, second).absent) == [0, 1]
    assert indices(inspector.recover_mapping(source, [first, second]).mapped) == [0, 1, 3]
    with pytest.raises(InputError, match="two of the files"):
        inspector.recover_mapping(source, [first, first])


def test_tensors_with_no_names_are_found_through_their_neighbours(source):
    tree = source.to_tree()
    for tensor in tree["subgraphs"][0]["tensors"]:
        tensor["name"] = ""
    ops = [(TPU, [0], [2]), ("LEAKY_RELU", [2], [3]), ("LOGISTIC", [3], [4])]
    mapping = inspector.recover_mapping(source.with_tree(tree), compiled_as(ops, [0], [4], name=lambda _: ""))
    assert (indices(mapping.mapped), indices(mapping.on_cpu)) == ([0, 1], [2, 3])


def test_another_calibration_of_the_same_graph_raises_a_doubt(source):
    assert not inspector.recover_mapping(source, compiled_as([(TPU, [0], [4])], [0], [4])).doubts
    assert inspector.recover_mapping(source, compiled_as([(TPU, [0], [4])], [0], [4], scale=0.6)).doubts


def test_the_command_exits_with_1_when_an_op_stayed_on_the_cpu(source, tmp_path, capsys):
    path = str(source.save(tmp_path / "model.tflite"))
    whole = compiled_as([(TPU, [0], [4])], [0], [4]).save(tmp_path / "model_edgetpu.tflite")
    assert main(["recover-mapping", path, str(whole)]) == 0
    assert "Measured: 4 of 4 ops" in capsys.readouterr().out
    assert main(["recover-mapping", path, path]) == 1
    assert main(["recover-mapping", str(whole), path]) == 2


def test_nothing_mapped_is_a_result_too(source):
    mapping = inspector.recover_mapping(source, bytes(source))
    assert not mapping.mapped and "Measured: 0 of 4 ops" in repr(mapping)
