import itertools
import random
from dataclasses import replace

import numpy as np
import pytest

import inspector
from inspector.views.graph import faces
from inspector.views.graph.folding import Wiring
from inspector.views.graph.members import MAX_MEMBERS, Group
from inspector.views.graph.nesting import place
from inspector.views.graph.panels import group_panel
from inspector.views.graph.svg import draw_groups
from tests import pretrained
from tests.shared import each_model, shared_file
from tests.views.graph_models import chain, dense, layered
from tests.views.test_graph import assert_sound, groups, words


def titles(model, overlay="version"):
    return [box.group.title for box in inspector.graph(model, overlay).drawing.boxes if box.group]


def test_a_transformer_opens_as_its_layers_and_a_resnet_as_its_stages():
    assert titles(pretrained.float_file("minilm")) == ["embeddings", *(f"encoder.{n}" for n in range(6))]
    assert titles(pretrained.int8_file("resnet18")) == ["conv1", "maxpool", *(f"layer{n}" for n in "1234")]


def test_with_no_names_the_repeated_blocks_are_found():
    model = inspector.load(pretrained.float_file("minilm"))
    tree = model.to_tree()
    for tensor in tree["subgraphs"][0]["tensors"]:
        tensor["name"] = ""
    boxes = inspector.graph(model.with_tree(tree)).drawing.boxes
    blocks = [box.group for box in boxes if box.group and box.group.kind == "block"]
    # The first layer also makes the mask, so it is not like the others.
    assert len(blocks) >= 5
    assert all([model.ops[op].name for op in block.ops.tolist()].count("SOFTMAX") == 1 for block in blocks)


def test_a_group_with_no_name_says_what_it_holds():
    picture = inspector.graph(dense(200, 2))
    assert all(words(node)[1].endswith("FULLY_CONNECTED") for node in groups(picture, "data-group"))
    assert len(groups(picture, "data-group")) > 1


def test_the_modules_of_a_list_at_the_top_are_not_bare_numbers():
    model = layered(12, lambda layer, part: f"net.Net/net.Block_{layer}/net.Part_{part};")
    assert titles(model) == [f"layer {number}" for number in range(12)]


def test_flat_keras_names_are_gathered_by_their_block():
    model = layered(14, lambda block, part: f"net/block_{block}_{part}/Op")
    assert titles(model) == [f"block_{number}" for number in range(14)]


def test_six_thousand_ops_are_a_dozen_boxes():
    path = next(shared_file("models/visqol").glob("*.tflite"))
    assert len(inspector.graph(path).drawing.boxes) < 15 and "tfl_lattice_*" in titles(path)


def test_a_finding_and_a_shared_colour_roll_up():
    model = layered(12, odd_one=7)
    picture = inspector.graph(model, "tf-2.5")
    closed = replace(picture, drawn=draw_groups(picture.wiring, picture.overlay, ()))
    marked = [words(node)[0] for node in groups(closed, "data-kind") if "✗ 1 marked" in words(node)]
    assert marked == ["layer_7"]
    on_gpu = [words(node) for node in groups(inspector.graph(layered(12), "gpu"), "data-group")]
    assert len(on_gpu) == 12 and all("GPU 1" in each for each in on_gpu)


def test_a_blocker_is_counted_apart_from_the_ops_that_it_cuts_off():
    model = layered(12)
    tree = model.to_tree()
    tree["operator_codes"].append({"builtin_code": 32, "deprecated_builtin_code": 32, "custom_code": "Odd"})
    tree["subgraphs"][0]["operators"][29]["opcode_index"] = len(tree["operator_codes"]) - 1
    picture = inspector.graph(model.with_tree(tree), "gpu")
    wiring = Wiring(picture.subgraph)
    closed = replace(picture, drawn=draw_groups(wiring, picture.overlay, ()))
    assert "✗ 1 · ! 2" in next(
        words(node) for node in groups(closed, "data-kind") if "layer_7" in words(node)
    )
    panel = group_panel(wiring.outline, next(wiring.tree.holding(29)), picture.overlay)
    assert [(block.words[0], len(block.links)) for block in panel.blocks[1:3]] == [("✗", 1), ("!", 2)]


def test_a_group_names_the_type_that_leaves_it_only_if_one_tensor_does():
    def by_title(model):
        return {words(node)[0]: words(node) for node in groups(inspector.graph(model), "data-group")}

    assert any(each.startswith("float32") for each in by_title(layered(12))["layer_3"])
    halves = by_title(layered(12, lambda layer, part: f"net/{part in ('expand', 'squash')}_{layer}/Op"))
    assert "2 tensors" in halves["True_3"]


@pytest.mark.parametrize("has_names", [True, False])
def test_an_op_that_unpacks_a_weight_is_grouped_with_its_reader(has_names):
    builder, count = inspector.ModelBuilder(), 40
    wide = [builder.tensor(f"net/norm_{n}/Folded" if has_names else "", [4]) for n in range(count)]
    for each in wide:  # converters often put them all first
        builder.op("DEQUANTIZE", [builder.constant("", np.ones(4, "f2"))], [each], version=3)
    flow = [builder.tensor(f"net/scale_{n}/Mul" if has_names else "", [4]) for n in range(count + 1)]
    for n in range(count):
        builder.op("MUL", [flow[n], wide[n]], [flow[n + 1]], options=("MulOptions", {}))
    tree = Wiring(builder.build(flow[:1], flow[-1:]).subgraphs[0]).tree
    assert all(list(tree.holding(n))[-1].ops.tolist() == [n, count + n] for n in range(count))


def test_a_variable_is_drawn_in_the_layer_that_uses_it():
    picture = inspector.graph(shared_file("models/micro-wake-word/okay_nabu.tflite"))
    streams = [box.group for box in picture.drawing.boxes if box.group and "stream" in box.group.title]
    assert len(streams) == 11
    for stream in streams:
        names = {picture.subgraph.ops[op].name for op in stream.ops.tolist()}
        assert {"VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"} <= names


def test_a_page_sums_up_each_group_once(monkeypatch):
    seen, real = [], faces._leaving
    monkeypatch.setattr(faces, "_leaving", lambda graph, group: seen.append(group) or real(graph, group))
    inspector.graph(layered(60)).html()
    assert len(seen) == len(set(seen)) > 60


def test_a_tensor_that_every_layer_reads_takes_one_column():
    narrow, wide = (inspector.graph(layered(count, with_mask=True)).drawing.width for count in (9, 30))
    assert wide <= narrow + 20


def assert_tree_is_sound(model, seed=0):
    picture = inspector.graph(model)
    wiring = Wiring(picture.subgraph)
    found = list(itertools.islice(wiring.tree.every_group(), 400))
    assert len({group.key for group in found}) == len(found)
    for group in [wiring.tree.whole, *found]:
        members = wiring.tree.members(group)
        held = [op for each in members for op in (each.ops.tolist() if isinstance(each, Group) else [each])]
        assert sorted(held) == group.ops.tolist() and len(members) <= MAX_MEMBERS
    opened = {group for group in found[:60] if random.Random(f"{seed}{group.key}").random() < 0.7}
    assert_sound(replace(picture, drawn=draw_groups(wiring, picture.overlay, opened)))
    folded = wiring.overview(opened)
    placed = place(folded, 140)
    for group, frame in placed.frames:
        for position, box in enumerate(folded.nodes):
            spot = placed.boxes[position]
            is_inside = 0 < spot.left - frame.left < frame.width and 0 < spot.top - frame.top < frame.height
            assert is_inside == (box.kind in ("op", "group") and box.indices[0] in group)


@each_model
def test_real_models_have_sound_groups(path):
    if inspector.load(path).subgraphs:
        assert_tree_is_sound(path)


@pytest.mark.parametrize("seed", range(30))
def test_random_names_and_wiring_have_sound_groups(seed):
    choose, builder = random.Random(seed), inspector.ModelBuilder()
    count = choose.randrange(31, 200)
    steps = ["a", "b_1", "b_2", "b_2_x", "0", "", "c3", "c4"]
    names = ["/".join(choose.choices(steps, k=choose.randrange(4))) for _ in range(count + 1)]
    tensors = [builder.tensor(name, [1]) for name in names]
    for index in range(count):
        sources = tensors if seed % 3 == 0 else tensors[max(0, index - 6) : index + 1]
        builder.op(
            choose.choice(["ADD_N", "RELU"]), choose.choices(sources, k=choose.randrange(3)), [index + 1]
        )
    assert_tree_is_sound(builder.build([0], [count]), seed)


def test_a_long_chain_with_no_names_has_sound_groups():
    assert_tree_is_sound(chain(3000, skip_every=7))
