"""A composite is a group, which holds its op and its decomposition."""

import pytest

import inspector
from inspector.model.edit.editor import Editor
from inspector.views.graph import outline, page
from inspector.views.graph.outline import Outline
from tests.shared import shared_file
from tests.views.graph_models import with_composites
from tests.views.test_graph import assert_sound, groups, words
from tests.views.test_groups import assert_tree_is_sound, titles

EIGHT = list(range(1, 9))


def nested(callee):
    """The GELU of the first decomposition is a composite too."""
    editor = Editor(with_composites([1], bodies=2))
    outer, gelu = editor.ops()[1], editor.ops(1)[0]
    options = outer["builtin_options_2"] | {"decomposition_subgraph_index": callee}
    editor.ops(1)[0] = outer | {
        "builtin_options_2": options,
        "inputs": gelu["inputs"],
        "outputs": gelu["outputs"],
    }
    return editor.snapshot()


def test_the_overview_has_a_closed_group_for_each():
    picture = inspector.graph(with_composites(EIGHT, bodies=8))
    closed = [words(node)[:2] for node in groups(picture, "data-group")]
    assert closed == [["gate", "composite of 2 ops"]] * 8
    assert picture.caption == "Subgraph 0, with 8 composites: 32 ops, in groups"


def test_in_a_small_model_they_are_open():
    picture = inspector.graph(with_composites([1]))
    assert [(op.subgraph.index, op.name) for op in picture.ops] == [
        (0, "RELU"),
        (0, "STABLEHLO_COMPOSITE"),
        (1, "GELU"),
        (1, "MUL"),
    ]
    edges = {(edge.get("data-from"), edge.get("data-to")) for edge in groups(picture, "data-to")}
    assert edges == {("0", "1"), ("1", "2"), ("2", "3"), ("2", "4"), ("3", "4"), ("4", "5")}
    assert picture.svg().count('class="frame"') == 1


@pytest.mark.parametrize(
    ("model", "count"),
    [
        (lambda: with_composites([1] * 50), 200),
        (lambda: nested(2), 6),
        (lambda: nested(1), 4),
        (lambda: with_composites([0, 7, -1]), 6),
    ],
    ids=["shared", "nested", "calls itself", "names no decomposition"],
)
def test_any_calls_are_drawn_soundly(model, count):
    assert len(Outline(model().subgraphs[0])) == count
    assert_tree_is_sound(model())


def test_a_small_file_cannot_stand_for_a_huge_graph(monkeypatch):
    monkeypatch.setattr(outline, "MAX_ADDED", 130)
    model = with_composites([1] * 50)
    assert 0 < len(Outline(model.subgraphs[0]).composites) < 10
    assert_tree_is_sound(model)


def test_a_finding_inside_rolls_up_and_is_reached_in_place():
    model = with_composites(EIGHT, bodies=8)
    app = inspector.explore(model.with_version(model.op_at("5:0"), 99), target="litert")
    gelu = app.model.op_at("5:0")
    assert app.selected == gelu and app._subgraphs.value == 0
    assert app._canvas.outline.op(app._canvas.selected) == gelu
    app._canvas._receive(None, {"type": "overview"}, None)
    assert app._canvas.drawing["markup"].count("✗ 1 marked") == 1


def test_an_op_of_a_shared_decomposition_is_selected_where_it_was_clicked():
    app = inspector.explore(with_composites([1, 1, 1]))
    app._canvas._receive(None, {"type": "op", "index": 10}, None)
    assert (app.selected, app._canvas.selected) == (app.model.op_at("1:0"), 10)


def test_a_decomposition_has_no_peak_of_memory_of_its_own():
    overlay = inspector.graph(with_composites([1]), "memory").overlay
    assert {subgraph for subgraph, _ in overlay.findings} == {0}


def test_a_picture_with_no_frames_leaves_them_closed():
    model = with_composites([1] * 30)
    picture = inspector.graph(model, around=11, max_ops=5)
    assert [op.index for op in picture.ops] == [9, 10, 11, 12, 13]
    assert_sound(picture)


def test_a_page_of_very_many_has_no_drawing_for_each(monkeypatch):
    model = with_composites([1] * 40)
    opened = len(inspector.graph(model).html())
    monkeypatch.setattr(page, "MAX_OPENED_COMPOSITES", 39)
    assert len(inspector.graph(model).html()) < opened


def test_a_converters_composite_is_inside_its_layer():
    picture = inspector.graph(shared_file("corpus/ai-edge-quantizer/sdpa_composite.tflite"))
    around = [group.title for group in picture.wiring.tree.holding(8)]
    assert around == ["output_projection", "scaled_dot_product_attention"]
    assert titles(picture.model) == []
