import numpy as np

import inspector
from inspector.model.edit.light_copy import LARGE, WEIGHT_BUDGET, light_copy
from inspector.views.widgets.netron.payload import sidebar_notes
from tests.shared import each_model
from tests.views.graph_models import dense


def outline(model):
    ops = [(op.name, op.version, op.input_indices, op.output_indices) for op in model.ops]
    return ops, [(t.name, t.shape, t.is_constant) for t in model.tensors]


def rows_of(model, subgraph, index):
    notes = sidebar_notes(model)
    return dict(notes["rows"][notes["ops"][subgraph][index]])


def test_large_weights_stay_behind_and_the_graph_is_unchanged():
    model = dense(3, 512)
    copy = inspector.load(light_copy(model))
    assert copy.size < 2000 < model.size
    assert outline(copy) == outline(model)
    assert sidebar_notes(model)["withheld"] == [[t.index for t in model.tensors if t.is_constant]]


def test_many_small_weights_are_held_to_a_budget():
    model = dense(100, 120)
    assert model.buffer_sizes.max() < LARGE and model.size > 2 * WEIGHT_BUDGET
    assert WEIGHT_BUDGET / 2 < len(light_copy(model)) < WEIGHT_BUDGET * 1.1


def test_weights_inside_custom_options_stay_behind_too():
    builder = inspector.ModelBuilder()
    builder.op(
        "Packed", [builder.tensor("x", [1])], [builder.tensor("y", [1])], custom_options=np.ones(10**6, "u1")
    )
    assert len(light_copy(builder.build([0], [1]))) < 1000


@each_model
def test_a_real_model_keeps_its_graph(path):
    model = inspector.load(path)
    assert outline(inspector.load(light_copy(model))) == outline(model)
    assert [len(ops) for ops in sidebar_notes(model)["ops"]] == [len(s.ops) for s in model.subgraphs]


def test_the_sidebar_tells_ops_of_one_index_in_different_subgraphs_apart():
    model = inspector.example("loop")
    assert [rows_of(model, s.index, 0)["why"] for s in model.subgraphs] == [
        s.ops[0].why for s in model.subgraphs
    ]


def test_the_sidebar_decodes_a_flex_ops_options():
    assert rows_of(inspector.example("flex"), 0, 1)["T"] == "float32"


def test_the_saved_output_holds_the_graph_and_the_tables_and_the_state_holds_no_model():
    viewer = inspector.netron(dense(2, 64))
    bundle = viewer._repr_mimebundle_()
    assert "image/svg+xml" in bundle["text/html"] and "<table>" in bundle["text/html"]
    assert "FULLY_CONNECTED" in bundle["text/plain"]
    assert len(repr(viewer.children[0].get_state())) < 10_000
