import json
from itertools import pairwise

import numpy as np
import pytest
import skimage

import inspector
from inspector.errors import InputError
from inspector.investigate.localize.ranking import rank
from inspector.investigate.op_by_op import stages
from inspector.model.edit.editor import Editor
from tests import pretrained
from tests.investigate.networks import chain, dense_twins
from tests.investigate.spoiling import WAYS, Side, names_it, spoil, with_output_range
from tests.shared import fault_file, shared_file


def report(name):
    return fault_file(f"{name}_int8.tflite"), fault_file(f"{name}_float.tflite")


def hit_rate(plain, int8, pictures, seeds):
    hits = []
    for seed in seeds:
        cases = [pictures[place] for place in np.random.default_rng(seed).choice(len(pictures), 8, False)]
        for way in WAYS:
            reference, spoilt, blamed = spoil(plain, int8, way, seed, cases[0])
            hits.append(names_it(inspector.localize(spoilt, against=reference, cases=cases), way, blamed))
    return np.mean(hits)


@pytest.fixture(scope="module")
def faces():
    """A network trained here to tell faces from other pictures, its int8 twin, and held-out pictures."""
    random = np.random.default_rng(0)
    order = random.permutation(200)
    pictures, labels = (
        (skimage.data.lfw_subset().reshape(200, -1).astype(np.float32) * 2 - 1)[order],
        order // 100,
    )
    sizes = [625, 48, 32, 32, 24, 2]
    weights = [random.normal(0, (2 / rows) ** 0.5, (rows, columns)) for rows, columns in pairwise(sizes)]
    biases = [np.zeros(size) for size in sizes[1:]]
    for _ in range(150):
        values = [pictures[:150]]
        for matrix, bias in zip(weights, biases, strict=True):
            logits = values[-1] @ matrix + bias
            values.append(np.maximum(logits, 0))
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        slope = (odds / odds.sum(axis=1, keepdims=True) - np.eye(2)[labels[:150]]) / 150
        for matrix, bias, given in reversed(list(zip(weights, biases, values, strict=False))):
            earlier = slope @ matrix.T * (given > 0)
            matrix -= 0.05 * given.T @ slope
            bias -= 0.05 * slope.sum(axis=0)
            slope = earlier
    layers = [(matrix.astype("f"), bias.astype("f")) for matrix, bias in zip(weights, biases, strict=True)]

    def network(x):
        import tensorflow as tf

        for place, (matrix, bias) in enumerate(layers):
            with tf.name_scope(f"dense_{place}"):
                x = tf.nn.bias_add(x @ matrix, bias)
                x = tf.nn.relu(x) if place < 4 else x
        return tf.nn.softmax(x)

    cases = list(pictures[:, None])
    plain = inspector.convert(network, on="stock", inputs=(1, 625))
    answers = [next(iter(case.values())).argmax() for case in inspector.run(plain, cases=cases[150:]).results]
    assert np.mean(answers == labels[150:]) > 0.85
    return (
        plain,
        inspector.convert(network, on="stock", quantize="int8", calibration=cases[:150]),
        cases[150:],
    )


def test_a_spoilt_layer_of_a_trained_network_ranks_first_with_its_cause(faces):
    assert hit_rate(*faces, seeds=range(5)) >= 0.9


def test_an_outlier_channel_that_the_cases_do_not_fire_is_found_in_the_weights(faces):
    plain, int8, pictures = faces
    reference, spoilt, blamed = spoil(plain, int8, "outlier", 1, pictures[0])
    layer = next(op for op in reference.ops if op.outputs[0].name.endswith(";spoilt"))
    outlier = np.abs(layer.inputs[1].data).max(axis=1).argmax()
    runs = inspector.run(inspector.extract(reference, 0, layer.index), cases=pictures).results
    values = [output[0, outlier] for run in runs for output in run.values()]
    quiet = [case for case, value in zip(pictures, values, strict=True) if value == 0]

    found = inspector.localize(spoilt, against=reference, cases=quiet)
    assert names_it(found, "outlier", blamed)
    assert f"In its weights, channel {outlier} reaches" in found.layers[0].cause.message


def test_the_healthy_twin_is_ok_and_no_way_of_spoiling_is_seen_in_it(faces):
    plain, int8, cases = faces
    found = inspector.localize(int8, against=plain, cases=cases)
    assert found.ok and not found.faults and "quantize(" not in repr(found)
    assert {f"dense_{place}" for place in range(5)} <= {layer.name for layer in found.layers}
    assert not any(names_it(found, way, layer.op.outputs[0].name) for way in WAYS for layer in found.layers)


@pytest.mark.sweep
def test_a_spoilt_layer_of_resnet18_ranks_first_with_its_cause():
    # The default recipe clips the logits, which would be a second spoilt layer.
    int8 = with_output_range(inspector.load(pretrained.int8_file("resnet18")), -19, 7)
    pictures = [case["args_0"] for case in pretrained.cases("resnet18")[16:]]
    assert hit_rate(inspector.load(pretrained.float_file("resnet18")), int8, pictures, range(10, 15)) >= 0.9


@pytest.mark.sweep
def test_the_default_recipe_clips_the_logits_of_resnet18():
    cases = pretrained.cases("resnet18")[16:24]
    found = inspector.localize(
        pretrained.int8_file("resnet18"), against=pretrained.float_file("resnet18"), cases=cases
    )
    # Over these 8 pictures, the two layers cost 5.3% and 3.9%. One picture alone hides either of them.
    rounded, clipped = found.layers[:2]
    assert (rounded.name, rounded.cause.kind, rounded.cause.tensor.dtype) == (
        "layer1.0.conv1",
        "coarse",
        "int8",
    )
    assert (clipped.name, clipped.cause.kind, found.first) == ("fc", "clipping", clipped.op)
    assert "in 4 of 8 cases" in clipped.cause.message


@pytest.mark.sweep
def test_the_mask_of_minilm_ranks_first_and_no_mean_is_blamed():
    cases = pretrained.cases("minilm")[16:24]
    found = inspector.localize(
        pretrained.int8_file("minilm"), against=pretrained.float_file("minilm"), cases=cases
    )
    top = found.layers[0]
    assert (top.name, top.op.name, top.cause.kind) == ("bert.encoder.0.attention.self", "SELECT_V2", "mask")
    assert "MEAN" not in {error.op.name for error in found.faults}


def test_the_infinite_padding_of_a_max_pool_is_not_blamed():
    picture = skimage.data.astronaut()[None, :448:2, :448:2].transpose(0, 3, 1, 2) / 64 - 1.9
    int8, plain = (shared_file(f"faults/stem_{kind}.tflite") for kind in ("int8", "float"))
    found = inspector.localize(int8, against=plain, inputs=picture.astype(np.float32))
    assert found.ok and [layer.name for layer in found.layers] == ["conv1", "maxpool"]
    assert found.layers[1].effect < 1e-6


def attention(is_quantized):
    """Scores, a mask of minus infinity that the quantizer gave a tiny scale, and a softmax."""
    builder = inspector.ModelBuilder()

    def tensor(name, scale, zero_point=0):
        if not is_quantized:
            return builder.tensor(name, [4, 16])
        return builder.tensor(name, [4, 16], "int8", scale=scale, zero_point=zero_point)

    def constant(value):
        if not is_quantized:
            return builder.constant("", np.array(value, np.float32))
        return builder.constant("", np.array(-128, np.int8), scale=4e-12, zero_point=-128)

    scores, keeps = tensor("scores", 1 / 32), builder.tensor("keeps", [4, 16], "bool")
    mask, masked = tensor("block/mask/select", 4e-12, -128), tensor("block/scores/add", 1 / 32)
    weights = tensor("block/weights/softmax", 1 / 256, -128)
    builder.op("SELECT_V2", [keeps, constant(0), constant(-np.inf)], [mask])
    builder.op("ADD", [scores, mask], [masked], options=("AddOptions", {}))
    builder.op("SOFTMAX", [masked], [weights], options=("SoftmaxOptions", {"beta": 1.0}))
    return builder.build([scores, keeps], [weights])


def test_a_mask_that_no_longer_masks_is_blamed_and_the_ops_that_read_it_are_not():
    found = inspector.localize(attention(True), against=attention(False))
    assert (found.layers[0].name, found.layers[0].cause.kind) == ("block/mask", "mask")
    assert [error.op.name for error in found.faults] == ["SELECT_V2"]
    assert "With a scale of 4e-12 that becomes 0" in repr(found)
    assert found.plot_layer().png().startswith(b"\x89PNG")


def test_scores_that_share_a_scale_with_boxes_are_lost_at_the_join():
    int8, plain = report("yolo_head")
    found = inspector.localize(int8, against=plain)
    top = found.layers[0]
    assert (top.op.name, top.cause.kind, found.first) == ("CONCATENATION", "joined", top.op)
    assert [op.name for op in top.ops] == ["QUANTIZE", "CONCATENATION"]
    assert [op.name for op in top.reference_ops] == ["CONCATENATION"]
    assert "separate outputs" in repr(found)
    assert repr(found).endswith("inspector.quantize(float_model, calibration)")
    assert json.loads(inspector.to_json(found))["layers"][0]["cause"]["kind"] == "joined"


def test_both_distributions_are_drawn():
    int8, plain = report("yolo_head")
    found = inspector.localize(int8, against=plain)
    floats, codes = (patch.get_data().values for patch in found.plot_layer().axes[1].patches)
    assert np.count_nonzero(floats) > 50 and np.count_nonzero(codes) == 1 and floats.sum() == codes.sum()
    assert len(found.plot().axes) == 4 and "<img" in inspector.to_html(found)
    with pytest.raises(InputError, match="no layer 'head'"):
        found.plot_layer("head")


def test_dynamic_range_activations_are_named_with_the_weights_that_are_worse():
    int8, plain = report("dynamic_gap")
    found = inspector.localize(int8, against=plain)
    assert [layer.cause.kind for layer in found.layers] == ["outlier", "dynamic"]
    assert "input activations" in repr(found) and "Use weight-only quantization" in repr(found)


def joined_columns(gain, is_quantized):
    """Four columns that are `gain` times as large as the four beside them."""
    builder = inspector.ModelBuilder()
    x, last = builder.tensor("x", [16, 8]), builder.tensor("y", [16, 8])
    builder.op("MUL", [x, builder.constant("gains", np.repeat(np.float32([gain, 1]), 4))], [last])
    if is_quantized:
        real, last = last, builder.tensor("codes", [16, 8], "int8", scale=gain / 127)
        builder.op("QUANTIZE", [real], [last])
    return builder.build([x], [last])


@pytest.mark.parametrize(("gain", "lost"), [(10, ()), (200, (4, 5, 6, 7))])
def test_compare_judges_each_column_against_its_own_range(gain, lost):
    plain, on = joined_columns(gain, False), ["litert", ("litert", joined_columns(gain, True))]
    cases = list(np.random.default_rng(0).uniform(-1, 1, (4, 16, 8)).astype(np.float32))
    row = inspector.compare(plain, on, cases=cases).rows[1]
    assert row.max_steps < 0.51
    assert (row.errors[0].lost_channels, row.ok, row.passing is None) == (lost, not lost, bool(lost))
    assert inspector.compare(plain, on, cases=cases, tolerance=inspector.Tolerance()).ok


def test_the_order_is_by_effect_and_not_by_local_error():
    def build(is_quantized):
        builder = inspector.ModelBuilder()
        x, total = builder.tensor("x", [8, 32]), builder.tensor("total", [8, 32])
        branches = []
        for name, step, gain in (("faint", 0.5, 0.01), ("loud", 0.1, 1)):
            value, scaled = builder.tensor(f"{name}/neg", [8, 32]), builder.tensor(f"{name}/mul", [8, 32])
            builder.op("NEG", [x], [value])
            if is_quantized:
                codes = builder.tensor(f"{name}/codes", [8, 32], "int8", scale=step)
                builder.op("QUANTIZE", [value], [codes])
                builder.op("DEQUANTIZE", [codes], [value := builder.tensor(f"{name}/real", [8, 32])])
            builder.op("MUL", [value, builder.constant("", np.float32([gain]))], [scaled])
            branches.append(scaled)
        builder.op("ADD", branches, [total])
        return builder.build([x], [total])

    found = inspector.localize(build(True), against=build(False))
    loud, faint = found.layers
    assert (loud.name, faint.name) == ("loud", "faint") and found.ok
    assert found.ops[faint.op.index].own.noise > 4 * found.ops[loud.op.index].own.noise
    assert loud.effect == pytest.approx(found.ops[loud.op.index].own.noise, rel=0.1)


def edited(model, change):
    editor = Editor(model)
    change(editor)
    return editor.finish(model.name)


def test_wrong_weights_are_not_taken_for_quantization():
    plain, int8 = dense_twins()
    weights = int8.ops[2].inputs[1]

    def transpose(editor):
        editor.tensors()[weights.index]["buffer"] = editor.add_buffer({"data": weights.data.T.tobytes()})

    found = inspector.localize(edited(int8, transpose), against=plain)
    assert (found.first.index, found.layers[0].cause.kind) == (2, "different")
    assert "inspector.diff(" in repr(found) and "quantize(" not in repr(found)


def test_a_bias_whose_scale_the_kernel_does_not_use_is_named(faces):
    plain, int8, cases = faces
    op = [op for op in int8.ops if op.name == "FULLY_CONNECTED"][1]
    side, bias = Side(op), op.inputs[2]
    side.scale_channels(bias, 1 / 200)
    side.set_data(bias, bias.data * 200)
    found = inspector.localize(side.model(), "litert:reference", against=plain, cases=cases)
    assert found.first.index == op.index and "200 times" in found.layers[0].cause.message


def test_a_wrong_padding_is_named():
    int8, plain = (inspector.load(shared_file(f"faults/stem_{kind}.tflite")) for kind in ("int8", "float"))
    pad = next(op for op in int8.ops if op.name == "PAD")

    def shift(editor):
        moved = np.array([[0, 0], [6, 0], [6, 0], [0, 0]], np.int32)
        editor.tensors()[pad.inputs[1].index]["buffer"] = editor.add_buffer({"data": moved.tobytes()})

    found = inspector.localize(edited(int8, shift), against=plain, cases=1)
    assert (found.first.name, found.layers[0].op.name, found.layers[0].cause.kind) == (
        "PAD",
        "PAD",
        "different",
    )


def test_a_bar_that_is_met_clears_a_layer_and_one_that_is_missed_does_not():
    plain, int8 = dense_twins(0.4)
    assert inspector.localize(int8, against=plain).first.index == 2
    assert inspector.localize(int8, against=plain, bar="cosine >= 0.9").ok
    assert inspector.localize(int8, against=plain, bar="cosine >= 0.999").first.index == 2


def effects(found):
    return [layer.effect for layer in found.layers]


def test_the_stages_and_the_runtime_that_traces_change_no_effect(monkeypatch):
    plain, int8 = dense_twins(0.002)
    usual = effects(inspector.localize(int8, against=plain))
    assert effects(inspector.localize(int8, ["litert:reference", "litert"], against=plain)) == pytest.approx(
        usual, 0.02
    )
    monkeypatch.setattr(stages, "MAX_OPS", 2)
    assert effects(inspector.localize(int8, against=plain)) == pytest.approx(usual, 1e-3)


def test_resized_inputs_are_ranked():
    plain, int8 = dense_twins(2.0)
    cases = [np.random.default_rng(rows).uniform(-1, 1, (rows, 16)).astype(np.float32) for rows in (3, 9)]

    def loosen(editor):
        for tensor in editor.tensors():
            if list(tensor["shape"]) == [4, 16]:
                tensor["shape_signature"] = [-1, 16]

    found = inspector.localize(edited(int8, loosen), against=edited(plain, loosen), cases=cases)
    assert (found.layers[0].op.index, found.layers[0].cause.kind, found.layers[0].case_count) == (
        2,
        "coarse",
        2,
    )


def test_ops_beyond_the_limit_are_counted_and_keep_their_own_verdict(monkeypatch):
    monkeypatch.setattr(rank, "MAX_STEPS", 1)
    found = inspector.localize(dense_twins(2.0)[1], against=dense_twins()[0])
    assert [layer.op.index for layer in found.layers] == [2]
    assert rank.RankingNote.TOO_MANY in {note.kind for note in found.notes}


def test_files_that_hold_numbers_alike_have_no_layers():
    found = inspector.localize(chain(["NEG", "ABS"]), against=chain(["NEG", "NEG"]))
    assert (found.layers, found.effect, found.first.index) == ((), None, 1)
    with pytest.raises(InputError, match="No layers were ranked"):
        found.plot_layer()


def with_a_dead_channel(is_quantized, gain):
    """A layer whose channel 0 has a bias that int32 cannot hold, and a reader that gives it that `gain`."""
    builder, weights = inspector.ModelBuilder(), np.random.default_rng(0).normal(size=(8, 64))
    weights[0] *= 1e-12
    bias, steps = np.float32([10, *[0] * 7]), np.abs(weights).max(axis=1) / 3
    y = builder.tensor("dense/y", [16, 8])
    if is_quantized:
        x = builder.tensor("x", [16, 64], "int8", scale=1 / 127)
        codes = builder.tensor("dense/codes", [16, 8], "int8", scale=0.1)
        zeros = [0] * 8
        stored = np.rint(weights / steps[:, None]).astype(np.int8)
        full = np.int32([2**31 - 2**20, *[0] * 7])
        constants = [
            builder.constant("w", stored, scale=list(steps), zero_point=zeros),
            builder.constant("b", full, scale=list(steps / 127), zero_point=zeros),
        ]
        builder.op("FULLY_CONNECTED", [x, *constants], [codes], version=4)
        builder.op("DEQUANTIZE", [codes], [y], version=2)
    else:
        x = builder.tensor("x", [16, 64])
        constants = [builder.constant("w", weights.astype(np.float32)), builder.constant("b", bias)]
        builder.op("FULLY_CONNECTED", [x, *constants], [y])
    output = builder.tensor("reader/y", [16, 1])
    builder.op("FULLY_CONNECTED", [y, builder.constant("r", np.float32([[gain, *[1] * 7]]))], [output])
    return builder.build([x], [output])


@pytest.mark.parametrize(("gain", "kind", "tensor"), [(0, "coarse", "w"), (1, "clipping", "b")])
def test_a_clipped_bias_is_the_cause_only_if_the_effect_comes_from_it(gain, kind, tensor):
    int8, plain = with_a_dead_channel(True, gain), with_a_dead_channel(False, gain)
    found = inspector.localize(int8, "litert:reference", against=plain)
    assert (found.layers[0].cause.kind, found.layers[0].cause.tensor.name) == (kind, tensor)
    # Its weights have a scale for each channel, and one for all would be worse.
    assert "scale for" not in repr(found)


def with_a_small_dead_channel_and_rounding(is_quantized):
    """One layer. Its first op loses a bias, and the others together round away more than that."""
    builder, weights = inspector.ModelBuilder(), np.random.default_rng(0).normal(0, 0.25, (4, 16))
    weights[0] *= 1e-12
    steps = np.abs(weights).max(axis=1) / 127

    def tensor(name, width, scale):
        return builder.tensor(
            name, [64, width], **({"dtype": "int8", "scale": scale} if is_quantized else {})
        )

    def constant(values, codes, scale):
        return (
            builder.constant("", codes, scale=scale)
            if is_quantized
            else builder.constant("", np.float32(values))
        )

    first, x = tensor("x", 16, 1 / 127), tensor("dense/product", 4, 2 / 127)
    stored = constant(weights, np.rint(weights / steps[:, None]).astype(np.int8), list(steps))
    bias = constant([0.11, 0, 0, 0], np.int32([2**31 - 2**20, 0, 0, 0]), list(steps / 127))
    builder.op("FULLY_CONNECTED", [first, stored, bias], [x], version=4)
    for place, step in enumerate((0.11, 0.07, 0.13, 0.09, 0.12, 0.08)):
        read, x = x, tensor(f"dense/mul_{place + 1}", 4, step)
        builder.op(
            "MUL", [read, constant([1], np.int8([127]), 1 / 127)], [x], version=2, options=("MulOptions", {})
        )
    return builder.build([first], [x])


def test_a_clipped_bias_is_weighed_against_its_own_op_and_not_against_its_layer():
    int8, plain = map(with_a_small_dead_channel_and_rounding, (True, False))
    layer = inspector.localize(int8, "litert:reference", against=plain).layers[0]
    assert (len(layer.ops), layer.op.index, layer.cause.kind) == (7, 0, "clipping")


def test_a_clipped_bias_is_not_looked_for_in_the_layers_input():
    int8, plain = with_a_dead_channel(True, 0), with_a_dead_channel(False, 0)
    beyond_its_range = np.random.default_rng(0).uniform(-3, 3, (16, 64)).astype(np.float32)
    found = inspector.localize(int8, "litert:reference", against=plain, inputs=beyond_its_range)
    assert found.layers[0].cause.tensor.name == "x"


def test_a_wrong_bias_is_a_fault_though_the_whole_model_is_within_the_noise():
    def build(shift):
        builder = inspector.ModelBuilder()
        x, y = builder.tensor("x", [16, 8]), builder.tensor("y", [16, 8])
        weights, bias = builder.tensor("w", [8, 8]), builder.constant("b", np.full(8, shift, np.float32))
        if shift:
            builder.op(
                "DEQUANTIZE", [builder.constant("w16", np.eye(8, dtype=np.float16))], [weights], version=3
            )
        else:
            weights = builder.constant("w32", np.eye(8, dtype=np.float32))
        builder.op("FULLY_CONNECTED", [x, weights, bias], [y])
        return builder.build([x], [y])

    cases = list(np.random.default_rng(0).normal(size=(8, 16, 8)).astype(np.float32))
    found = inspector.localize(build(0.07), against=build(0), cases=cases)
    assert found.effect < 0.1 and not found.ok and "Its bias is not the reference's" in repr(found)
    assert inspector.localize(build(0.07), against=build(0), cases=cases, bar="cosine >= 0.9").ok


def test_effects_are_measured_where_the_result_suffers_and_not_where_the_numbers_are_large():
    def build(is_quantized):
        builder = inspector.ModelBuilder()
        x, last = builder.tensor("x", [1, 10]), builder.tensor("y", [1, 10])
        builder.op("NEG", [x], [last])
        if is_quantized:
            real, last = last, builder.tensor("codes", [1, 10], "int8", scale=0.5)
            builder.op("QUANTIZE", [real], [last])
        return builder.build([x], [last])

    sizes = [70] * 6 + [0.2] * 2
    cases = [
        size * np.random.default_rng(n).uniform(-1, 1, (1, 10)).astype("f") for n, size in enumerate(sizes)
    ]
    found = inspector.localize(build(True), against=build(False), cases=cases, task="classes")
    assert [np.abs(case["x"]).max() < 1 for case in found.cases] == [True, True]
    assert found.first is not None


def test_the_prescribed_step_of_a_last_softmax_is_no_effect():
    def build(is_quantized):
        builder = inspector.ModelBuilder()
        if is_quantized:
            x = builder.tensor("x", [1, 100], "int8", scale=1 / 32)
            y = builder.tensor("y", [1, 100], "int8", scale=1 / 256, zero_point=-128)
        else:
            x, y = builder.tensor("x", [1, 100]), builder.tensor("y", [1, 100])
        builder.op("SOFTMAX", [x], [y], options=("SoftmaxOptions", {"beta": 1.0}))
        return builder.build([x], [y])

    cases = list(np.random.default_rng(0).uniform(-3, 3, (2, 1, 100)).astype(np.float32))
    found = inspector.localize(build(True), against=build(False), cases=cases, task="classes")
    assert found.ok and found.layers[0].effect < 1.5 * found.effect


def test_an_order_that_rests_on_few_cases_is_said_to(faces):
    plain, int8, cases = faces
    assert "another order" in repr(inspector.localize(int8, against=plain, cases=cases))
    _, spoilt, _ = spoil(plain, int8, "coarse", 0, cases[0])
    assert "another order" not in repr(inspector.localize(spoilt, against=plain, cases=cases))


def test_a_quantize_op_that_serves_an_unnamed_op_is_told_apart_from_it():
    found = inspector.localize(joined_columns(200, True), against=joined_columns(200, False))
    assert "The worst layer is op 1 QUANTIZE, beside op 0 MUL:" in repr(found)
