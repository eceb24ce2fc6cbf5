"""The oracle accepts what real kernels compute, and rejects faults that are planted in their models."""

from dataclasses import replace

import numpy as np
import pytest

import inspector
from inspector.investigate.atlas.asking import Asker, asker_for, outcome_of
from inspector.investigate.atlas.families import LISTERS
from inspector.investigate.atlas.families.recurrent import lstm_step, over_time
from inspector.investigate.atlas.oracle import judge
from inspector.investigate.atlas.specimens import specimens
from inspector.model.values import real_values
from inspector.versioning.atlas.table import shipped_table
from tests.shared import shared_file

INT16 = "input=int16 output=int16"
INT8_DENSE = "input=int8 weights=int8 weights.scales=channel bias=int32 output=int8"


def specimen(op, name):
    return next(each for each in specimens(op) if each.variant.name == name)


def outcome(chosen, on="litert:reference"):
    return outcome_of(chosen, Asker(on).ask([chosen])[0], on)


def test_every_definition_agrees_with_a_real_kernel():
    plain = [specimens(op)[0] for op in sorted(LISTERS)]
    answers = asker_for("litert").ask(plain)
    statuses = {
        each.variant.op: outcome_of(each, answer, "litert").status
        for each, answer in zip(plain, answers, strict=True)
    }
    random_ops = ("MULTINOMIAL", "RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM")
    assert {op: status for op, status in statuses.items() if status != "right"} == dict.fromkeys(
        random_ops, "unjudged"
    )


def option(**changes):
    return lambda tree: tree["subgraphs"][0]["operators"][-1]["builtin_options"].update(changes)


def quantization(tensor, field, change):
    def plant(tree):
        table = tree["subgraphs"][0]["tensors"][tensor]["quantization"]
        table[field] = change(np.array(table[field]))

    return plant


def zeroed(tensor):
    def plant(tree):
        buffer = tree["buffers"][tree["subgraphs"][0]["tensors"][tensor]["buffer"]]
        buffer["data"] = bytes(len(buffer["data"]))

    return plant


def swapped_inputs(tree):
    op = tree["subgraphs"][0]["operators"][-1]
    op["inputs"] = op["inputs"][::-1]


PLANTED = {
    "one scale for all": ("FULLY_CONNECTED", INT8_DENSE, quantization(1, "scale", lambda s: s[[0] * 8])),
    "a scale off by 3%": ("FULLY_CONNECTED", INT8_DENSE, quantization(3, "scale", lambda s: s * 1.03)),
    "a zero point off by 3": ("FULLY_CONNECTED", INT8_DENSE, quantization(3, "zero_point", lambda z: z + 3)),
    "no bias": ("FULLY_CONNECTED", INT8_DENSE, zeroed(2)),
    "no bias, in dynamic range": ("FULLY_CONNECTED", "weights=int8", zeroed(2)),
    "16 bits, off by 0.1%": ("MEAN", INT16, quantization(0, "scale", lambda s: s * 1.001)),
    "no dilation": ("CONV_2D", "dilation_h=2", option(dilation_h_factor=1)),
    "no activation": ("ADD", "activation=RELU", option(fused_activation_function="NONE")),
    "beta off by 1%": ("SOFTMAX", "plain", option(beta=1.01)),
    "other pixel centres": ("RESIZE_BILINEAR", "input=int8 output=int8", option(half_pixel_centers=True)),
    "another nearest pixel": ("RESIZE_NEAREST_NEIGHBOR", "plain", option(align_corners=True)),
    "operands swapped": ("LESS", "plain", swapped_inputs),
    "an exclusive sum": ("CUMSUM", "input=int32 output=int32", option(exclusive=True)),
    "a cell that is not clipped": ("LSTM", "cell_clip=<1", option(cell_clip=0.0)),
}  # fmt: skip


@pytest.mark.parametrize("fault", PLANTED)
def test_a_planted_fault_is_rejected(fault):
    op, name, plant = PLANTED[fault]
    sound = specimen(op, name)
    tree = sound.model().to_tree()
    plant(tree)
    faulty = replace(sound, content=bytes(sound.model().with_tree(tree)))
    assert (outcome(sound).status, outcome(faulty).status) == ("right", "wrong")


def exact_answers(chosen):
    return [[each.values.astype(np.float32) for each in case] for case in chosen.expected]


@pytest.mark.parametrize("case", [0, 1])
@pytest.mark.parametrize("value", [np.nan, np.inf, 0.123])
def test_one_bad_element_is_enough(case, value):
    chosen = specimen("TANH", "plain")
    answers = exact_answers(chosen)
    assert judge(chosen.expected, answers).status == "right"
    answers[case][0].flat[5] = value
    verdict = judge(chosen.expected, answers)
    assert (verdict.status, verdict.only_at_edges) == ("wrong", case == 1)


def test_the_right_values_in_another_shape_are_wrong():
    chosen = specimen("TANH", "plain")
    assert judge(chosen.expected, [[case[0].ravel()] for case in exact_answers(chosen)]).status == "wrong"


def test_float16_rounding_passes_only_where_a_runtime_computes_in_it():
    chosen = specimen("TANH", "plain")
    rounded = [[case[0].astype(np.float16)] for case in exact_answers(chosen)]
    assert [judge(chosen.expected, rounded, each).status for each in ("float16", "float32")] == [
        "right",
        "wrong",
    ]


def test_an_answer_of_zeros_passes_only_where_zeros_are_the_answer():
    passing = [
        each
        for op in LISTERS
        for each in specimens(op)
        if judge(each.expected, [list(map(_zeros, case)) for case in each.expected]).status == "right"
    ]
    for each in passing:
        assert not any(np.nan_to_num(output.values).any() for case in each.expected for output in case), (
            each.variant
        )
    assert 0 < len(passing) < 30


def _zeros(expected):
    _, zero_point = expected.output.quantization or (1, 0)
    return np.full(expected.values.shape, zero_point).astype(expected.values.dtype)


def test_the_definition_settles_which_release_computes_a_real_int8_lstm():
    model = inspector.load(shared_file("models/coral-test_data/keras_lstm_mnist_ptq.tflite"))
    piece = inspector.extract(model, [next(op.index for op in model.ops if op.name.endswith("LSTM"))])
    (op,) = piece.ops
    cell = [tensor and real_values(tensor, tensor.data) for tensor in op.inputs[1:18]]
    codes = np.random.default_rng(0).integers(-128, 128, (1, 28, 28), np.int8)
    hidden, memory = np.zeros((2, 1, 20))
    truth = over_time(
        lambda x: lstm_step(x, cell, hidden, memory, [], "TANH", 8.0), real_values(op.inputs[0], codes), False
    )

    def steps_off(runtime):
        (answer,) = inspector.run(piece, runtime, codes).real_outputs.values()
        return np.abs(answer - truth).max() / op.outputs[0].quantization.scale

    assert steps_off("litert") < 2 < 5 < steps_off("stock")
    rows = shipped_table().rows(op.name)
    row = next(
        row
        for variant, row in rows.items()
        if variant.has({"input": "int8", "batch": "1", "output.has_zero_point": "yes"})
    )
    assert (row["litert"].status, row["tf-2.10"].status) == ("right", "wrong")
