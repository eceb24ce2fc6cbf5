"""The explorer's kernel side, driven by the messages that its front end sends."""

import contextlib
import io
import random
import re
import time
import tracemalloc
import zipfile

import numpy as np
import pytest

import inspector
from inspector.examples import example_names
from inspector.views.graph.groups import GroupTree
from inspector.views.graph.histogram import value_blocks
from inspector.views.widgets.explorer.app import MODEL_VARIABLE
from inspector.views.widgets.explorer.opener import Upload
from inspector.views.widgets.explorer.search import Search, telling_name
from tests import pretrained
from tests.runtimes.file_samples import save_picture
from tests.shared import each_model
from tests.views.graph_models import awkward, chain, endless, half_weights, layered, per_channel_dense


def walk(widget):
    yield widget
    for child in getattr(widget, "children", ()):
        yield from walk(child)


def part(app, name):
    return next(widget for widget in walk(app) if f"tfi-{name}" in widget._dom_classes)


def text(app, name):
    return re.sub(r"<style>.*?</style>|<[^>]+>", " ", part(app, name).value)


def tell(widget, kind, index):
    widget._receive(widget, {"type": kind, "index": index}, [])


def follow(app, words):
    panel = part(app, "panel")
    goal = next(
        goal for goal, shown in re.findall(r'data-goal="(.*?)">(.*?)<', panel.value) if words in shown
    )
    panel._receive(panel, {"goal": goal}, [])


def picked_row(table):
    return [cell for cell, _ in table.page["rows"][table.selected - table.page["first"]]]


def upload(app, label, name, content):
    widget = next(w for w in walk(app) if isinstance(w, Upload) and label in w.label)
    for offset in range(0, len(content), 1000):
        message = {"name": name, "size": len(content), "offset": offset}
        widget._receive(widget, message, [content[offset : offset + 1000]])


def wait_for_run(app):
    deadline = time.monotonic() + 600  # a runtime may have to be installed first
    while part(app, "compare").disabled:
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def app():
    return inspector.explore(inspector.example("classifier_int8"))


def test_the_selection_is_shared_by_the_graph_the_tables_and_python(app):
    tell(app._canvas, "op", 2)
    assert app.selected == app.model.ops[2]
    assert "GELU" in picked_row(part(app, "ops")) and "GELU" in picked_row(part(app, "opcodes"))
    assert app.selected.why in text(app, "panel")
    tell(part(app, "ops"), "pick", 4)
    assert app._canvas.selected == app.selected.index == 4
    app.selected = app.model.ops[0]
    assert app._canvas.selected == part(app, "ops").selected == 0
    with pytest.raises(inspector.InspectorError, match="own model"):
        app.selected = inspector.example().ops[0]


def test_picking_an_opcode_again_goes_to_its_next_op(app):
    row = [cells[0][0] for cells in part(app, "opcodes").page["rows"]].index("CONV_2D")
    visited = []
    for _ in range(3):
        tell(part(app, "opcodes"), "pick", row)
        visited.append(app.selected.index)
    assert visited == [0, 3, 0]


def test_a_target_colours_the_graph_and_goes_to_the_blocker(app):
    part(app, "target").value = "tf-2.5"
    assert (app.overlay, app.selected.name, app.check.ok) == ("blockers", "GELU", False)
    assert app._canvas.drawing["markup"].count("✗ blocker") == 1
    app.target = "litert"
    assert app.check.ok and "blocker<" not in app._canvas.drawing["markup"]
    app.overlay = "edgetpu"
    assert app.target == "edgetpu" and "TPU 1" in app._canvas.drawing["markup"]
    with pytest.raises(inspector.InspectorError):
        app.target = "tf-9.9"


def test_an_op_list_can_be_the_target(tmp_path):
    (tmp_path / "ops.txt").write_text("CONV_2D\nADD\n")
    app = inspector.explore(inspector.example(), target=tmp_path / "ops.txt")
    assert app.selected.name == "DEPTHWISE_CONV_2D"


def test_an_op_list_that_is_given_again_gives_a_new_verdict(tmp_path):
    (path := tmp_path / "ops.txt").write_text("RELU\n")
    app = inspector.explore(chain(3, odd_one_at=1), target=path)
    assert "✗" in text(app, "status")
    path.write_text("RELU\nGELU\n")
    app.target = path
    assert "✓" in text(app, "status")


def test_a_run_leaves_the_selection_and_a_failed_one_no_older_comparison():
    app = inspector.explore(layered(2, odd_one=1), target="tf-2.5")
    app.selected = app.model.ops[1]
    part(app, "compare").click()
    wait_for_run(app)
    assert app.comparison.ok and app.selected.index == 1
    np.save(wrong := io.BytesIO(), np.zeros((3, 3, 3), np.float32))
    upload(app, "Upload .npy", "wrong.npy", wrong.getvalue())
    part(app, "compare").click()
    wait_for_run(app)
    assert "✗" in text(app, "run-status") and app.comparison is None


def test_the_headline_of_a_profile_names_its_runtime(app):
    part(app, "reference").value = "litert:reference"
    part(app, "profile").click()
    wait_for_run(app)
    assert "litert:reference" in text(app, "status")


def test_a_fix_that_is_known_to_be_refused_is_not_offered_for_saving():
    app = inspector.explore(layered(2, odd_one=1).with_version("TANH", 99), target="tf-2.5")
    part(app, "fix").click()
    app._fixes._jobs._thread.join()
    assert app.retargeting.status == "blocked" and app.retargeting.model is not app.model
    assert app._fixes._saving.layout.display == "none"


def test_a_refusal_that_belongs_to_no_op_is_still_said():
    tree = (model := inspector.example()).to_tree()
    tree["operator_codes"].append({"deprecated_builtin_code": 127, "builtin_code": 150, "version": 1})
    assert "GELU" in text(inspector.explore(model.with_tree(tree), target="tf-2.5"), "status")


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("conv_2d", [0, 3, 1]),
        ("gelu", [2]),
        ("#4", [4]),
        ("v4", [6]),
        ("depthwise_conv_2d v3", [1]),
        ("(", []),
    ],
)
def test_search_finds_ops_by_name_index_and_version(query, rows):
    model = inspector.example("classifier_int8")
    assert Search(model).rows(query) == rows


def test_search_finds_a_tensors_writer_and_reader_beyond_what_is_drawn():
    app = inspector.explore(chain(3000))
    assert len(app._canvas.drawn.boxes) < 40
    part(app, "search").value = "T2500"
    kept = [app._canvas.drawn.boxes[position].indices for position in app._canvas.matches]
    assert (
        app.selected.index == 2499 and {2499, 2500} <= {op for ops in kept for op in ops} and len(kept) == 2
    )
    part(app, "next").click()
    assert app.selected.index == 2500
    part(app, "search").value = ""
    assert app._canvas.matches is None and picked_row(part(app, "ops"))[0] == "2500"


def test_a_calling_op_links_to_its_subgraphs_and_back():
    app = inspector.explore(inspector.example("loop"))
    app.selected = caller = app.model.ops[0]
    follow(app, "body")
    assert part(app, "subgraph").value == caller.called_subgraphs["body_subgraph_index"]
    follow(app, "WHILE")
    assert app.selected == caller and part(app, "subgraph").value == 0


def test_a_weight_behind_a_dequantize_is_shown_on_the_op_that_uses_it():
    app = inspector.explore(half_weights())
    app.selected = app.model.ops[1]
    assert "stored as float16" in text(app, "panel") and "mean 15.5" in text(app, "panel")


def test_groups_that_were_opened_only_for_a_search_close_again():
    app = inspector.explore(chain(5000, skip_every=7))
    sizes = set()
    for index in range(0, 5000, 250):
        app.selected = app.model.ops[index]
        assert index in app._canvas.drawn.ops
        sizes.add(len(app._canvas.drawn.boxes))
    assert max(sizes) < 70


def test_a_pytorch_layer_is_found_by_its_dotted_name():
    model = inspector.load(pretrained.int8_file("resnet18"))
    (row,) = Search(model).rows("layer4.1.conv2")
    assert telling_name(model.ops[row], "layer4") == "layer4.1.conv2"


@each_model
def test_every_real_model_opens_and_its_ops_can_be_selected(path):
    model = inspector.load(path)
    if not model.subgraphs:
        with pytest.raises(inspector.InspectorError, match="no subgraph"):
            inspector.explore(model)
        return
    app = inspector.explore(model)
    for op in {op.name: op for op in model.ops[:300]}.values():
        app.selected = op
        assert f"Declares version {op.version}" in text(app, "panel")


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (np.r_[np.zeros(30), np.nan, np.inf].astype("f4"), "2 values are NaN or infinite"),
        (np.full(40, 3e38, "f4"), "mean 3e+38"),
        (np.r_[np.full(20, -1.7e308), np.full(20, 1.7e308)], "40 stored values"),
        (np.arange(40) % 2 == 0, "50% zero"),
        (np.arange(3), "[0, 1, 2]"),
    ],
)
def test_awkward_weights_are_described(values, words):
    builder = inspector.ModelBuilder()
    builder.constant("w", values)
    assert words in repr(value_blocks(builder.build([], []).tensors[0]))


def test_a_histogram_counts_real_values():
    builder = inspector.ModelBuilder()
    builder.constant("w", np.array([10] * 30 + [20] * 10, "i1"), scale=0.5, zero_point=10)
    picture, summary = value_blocks(builder.build([], []).tensors[0])
    assert picture.alt == "Histogram from 0 to 5" and "mean 1.25" in summary and "75% zero" in summary
    tall, short = map(float, re.findall(r"v-([\d.]+)", picture.draw().decode()))
    assert tall / short == pytest.approx(3, 0.01)


def test_the_run_panel_compares_on_the_given_inputs():
    image = np.full((1, 32, 32, 3), 0.25, np.float32)
    app = inspector.explore(inspector.example(), inputs=image)
    part(app, "compare").click()
    wait_for_run(app)
    assert [(row.runtime, row.ok) for row in app.comparison.rows] == [
        ("litert", True),
        ("litert:reference", True),
    ]
    assert np.array_equal(app.comparison.rows[1].run.cases[0]["image"], image)


def test_uploaded_inputs_are_used_and_wrong_ones_are_explained(app):
    content = io.BytesIO()
    np.save(content, np.zeros((3, 1, 32, 32, 3), np.int8))
    upload(app, ".npy", "three.npy", content.getvalue())
    part(app, "compare").click()
    wait_for_run(app)
    assert "needs shape [1, 32, 32, 3]" in text(app, "run-status")
    part(app, "inputs").value = "three.npy, a case for each row"
    part(app, "compare").click()
    wait_for_run(app)
    assert app.comparison.case_count == 3


def test_a_folder_of_pictures_can_be_typed_in_or_given_in_python(app, tmp_path):
    for number in range(3):
        save_picture(tmp_path / f"{number}.png", (80 * number, 0, 0))
    part(app, "files").value = str(tmp_path / "nothing")
    assert "does not exist" in text(app, "run-status")
    part(app, "files").value = str(tmp_path)
    given = inspector.explore(
        inspector.example("classifier"), cases=tmp_path, preprocess=inspector.Preprocess(fit="crop")
    )
    for each, fit in ((app, "stretched"), (given, "cropped")):
        part(each, "compare").click()
        wait_for_run(each)
        assert each.comparison.case_count == 3 and fit in each.comparison.notes[0]


@pytest.mark.parametrize(("action", "delay"), [("compare", 0), ("compare", 1.5), ("localize", 1.5)])
def test_a_run_that_would_not_end_can_be_cancelled(action, delay):
    app = inspector.explore(endless())
    part(app, action).click()
    time.sleep(delay)
    started = time.monotonic()
    part(app, "cancel").click()
    wait_for_run(app)
    assert time.monotonic() - started < 10  # the timeout would take 30
    assert "Cancelled" in text(app, "run-status")
    assert app.localization is None and not (app.comparison and any(row.ok for row in app.comparison.rows))


@pytest.mark.parametrize(
    ("model", "old", "label"),
    [
        (per_channel_dense, "tf-2.7", "✗ at fault"),
        (lambda: inspector.example("product"), "patched", "✗ rejected"),
    ],
    ids=["wrong", "refused"],
)
def test_localizing_colours_the_op_at_fault(model, old, label):
    app = inspector.explore(model())
    app.overlay = "divergence"
    assert "Nothing has been run" in text(app, "status")
    part(app, "others").value = [old]
    part(app, "localize").click()
    wait_for_run(app)
    assert app.selected == app.localization.first == app.model.ops[0]
    assert label in app._canvas.drawing["markup"]


def test_with_no_model_a_file_can_be_picked_or_uploaded(tmp_path, monkeypatch):
    (tmp_path / "sub folder").mkdir()
    inspector.example("flex").save(tmp_path / "sub folder" / "é.tflite")
    monkeypatch.chdir(tmp_path)
    app = inspector.explore()
    assert app.model is None and "pick a model" in repr(app)
    for label in ("sub folder/", "é.tflite"):
        files = part(app, "files")
        tell(files, "pick", [cells[0][0] for cells in files.page["rows"]].index(label))
    assert app.model.name == "é.tflite"
    upload(app, "model", "up.tflite", bytes(inspector.example("loop")))
    assert (app.model.name, len(app.model.subgraphs)) == ("up.tflite", 3)
    upload(app, "model", "notes.tflite", b"not a model at all")
    assert app.model.name == "up.tflite" and "notes.tflite" in app.children[0].children[-1].value


def test_the_lab_commands_model_is_opened(tmp_path, monkeypatch):
    monkeypatch.setenv(MODEL_VARIABLE, str(inspector.example("flex").save(tmp_path / "it's.tflite")))
    assert inspector.explore().model.name == "it's.tflite"


def test_stepping_visits_every_change_and_shows_its_op_on_each_side():
    pair = inspector.explore(inspector.example("classifier"), inspector.example("classifier_v2"))
    seen = []
    for _ in pair.diff.changes:
        seen.append(change := pair.change)
        shown = [side.canvas.selected for side in pair._sides]
        assert shown == [op.index if op else -1 for op in (change.op_before, change.op_after)]
        pair.step()
    assert sorted(map(id, seen)) == sorted(map(id, pair.diff.changes)) and pair.change is seen[0]
    tell(pair._sides[1].canvas, "op", 7)
    assert [(op.name, op.index) for op in pair.selected] == [("SOFTMAX", 6), ("SOFTMAX", 7)]


def test_an_added_op_brings_its_place_in_the_other_model_into_view():
    before = chain(3000)
    tree = before.to_tree()
    tree["subgraphs"][0]["tensors"].append({"name": "extra", "shape": [1, 4]})
    tree["operator_codes"].append({"deprecated_builtin_code": 28, "builtin_code": 28, "version": 1})
    ops = tree["subgraphs"][0]["operators"]
    ops[2000]["inputs"] = [3001]
    ops.insert(2000, {"opcode_index": 1, "inputs": [2000], "outputs": [3001]})
    pair = inspector.explore(before, before.with_tree(tree))
    assert pair.change.kind == "added" and {1999, 2000} & pair._sides[0].canvas.drawn.ops


def test_equal_models_have_no_change_to_step_to():
    pair = inspector.explore(inspector.example(), inspector.example())
    assert pair.change is None and part(pair, "next").disabled and "identical" in text(pair, "status")


@pytest.mark.parametrize("models", [[awkward()], [awkward(), awkward(2)]], ids=["one", "two"])
def test_the_saved_output_has_graph_and_tables_and_no_markup_from_the_model(models):
    html = inspector.explore(*models)._repr_mimebundle_()["text/html"]
    assert html.count("data:image/svg+xml") == len(models) and "<table>" in html
    assert "&lt;img src=x" in html and "<img src=x" not in html and "<script" not in html


@pytest.mark.parametrize("count", [60, pytest.param(3000, marks=pytest.mark.sweep)])
def test_a_damaged_model_gives_a_view_or_our_own_error(count):
    sources = [bytes(inspector.example(name)) for name in example_names()]
    app, shown = inspector.explore(), 0
    for seed in range(count):
        choose = random.Random(seed)
        content = bytearray(choose.choice(sources))
        for _ in range(choose.randrange(1, 5)):
            content[choose.randrange(8, len(content))] = choose.choice(
                [0, 1, 127, 255, choose.randrange(256)]
            )
        with contextlib.suppress(inspector.InspectorError):
            app.load(content)
            app.target = choose.choice([None, "tf-2.5", "gpu", "edgetpu"])
            for op in app.model.ops[:8]:
                app.selected = op
            app._repr_mimebundle_()
            inspector.netron(app.model)
            shown += 1
    assert shown > count / 4


@pytest.mark.sweep
def test_ten_times_the_ops_cost_at_most_twelve_times_the_time_and_memory():
    def cost(count):
        model = chain(count, odd_one_at=count // 2, skip_every=7)
        tracemalloc.start()
        started = time.process_time()
        app = inspector.explore(model, target="tf-2.5")
        app.overlay = "gpu"
        part(app, "search").value = "relu"
        app._repr_mimebundle_()
        measured = time.process_time() - started, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return np.array(measured)

    cost(100)
    assert (cost(50_000) / cost(5_000) <= 12).all()


def test_a_bundle_is_listed_as_a_folder_is(tmp_path):
    with zipfile.ZipFile(tmp_path / "both.task", "w") as bundle:
        for name in ("flex", "loop"):
            bundle.writestr(f"{name}.tflite", bytes(inspector.example(name)))
    app = inspector.explore()
    part(app, "path").value = str(tmp_path / "both.task")
    tell(part(app, "files"), "pick", 2)
    assert app.model.part == "loop.tflite"


def test_keeping_the_view_does_not_group_the_model_again(monkeypatch):
    app = inspector.explore(chain(2000, odd_one_at=1000), target="tf-2.5")
    monkeypatch.setattr(GroupTree, "__init__", lambda *_: pytest.fail("grouped again"))
    assert "9 of 2,000 ops" in inspector.to_html(app)
