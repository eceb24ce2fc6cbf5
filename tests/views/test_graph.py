import io
import itertools
import json
import random
from xml.etree import ElementTree

import pytest
from PIL import Image

import inspector
from inspector.cli.main import main
from inspector.examples import example_names
from inspector.views.graph.folding import Wiring
from inspector.views.graph.nesting import NODE_HEIGHT
from tests.shared import each_model
from tests.views.graph_models import MARKUP, MATH, awkward, chain

SVG = "{http://www.w3.org/2000/svg}"


def groups(picture, attribute):
    return [g for g in ElementTree.fromstring(picture.svg()).iter(f"{SVG}g") if attribute in g.attrib]


def op_nodes(picture):
    return {int(g.get("data-index")): g for g in groups(picture, "data-kind") if g.get("data-kind") == "op"}


def words(node):
    return [text.text for text in node.iter(f"{SVG}text")]


def joined_positions(outline):
    """Each op with those that feed it, found by following the model's own handles."""
    places = {(outline.callers[at], outline.op(at).index): at for at in range(len(outline))}

    def writer(tensor, caller):
        if tensor.producer is None:
            return caller if caller >= 0 and tensor in tensor.subgraph.inputs else None
        at = places[caller, tensor.producer.index]
        if at not in outline.composites:
            return at
        return writer(outline.composites[at].decomposition.outputs[tensor.producer.outputs.index(tensor)], at)

    for (caller, _), at in places.items():
        yield from ((writer(tensor, caller), at) for tensor in outline.op(at).inputs if tensor)


def assert_sound(picture):
    """Every op is in exactly one node, no two nodes overlap, and drawn ops are joined as in the model."""
    nodes, outline = groups(picture, "data-kind"), picture.wiring.outline
    holders = [box for box in picture.drawing.boxes if box.kind not in ("input", "output")]
    assert sorted(op for box in holders for op in box.indices) == list(range(len(outline)))
    assert len(nodes) == len(picture.drawing.boxes)
    corners = [tuple(map(int, n.get("transform")[10:-1].split())) for n in nodes]
    width = int(nodes[0].find(f"{SVG}rect").get("width")) if nodes else 0
    for (x0, y0), (x1, y1) in itertools.combinations(corners, 2):
        assert abs(y1 - y0) >= NODE_HEIGHT or abs(x1 - x0) >= width
    index_of = {node.get("data-node"): index for index, node in op_nodes(picture).items()}
    ends = [
        (index_of.get(g.get("data-from")), index_of.get(g.get("data-to"))) for g in groups(picture, "data-to")
    ]
    drawn = set(index_of.values())
    wired = {(a, b) for a, b in joined_positions(outline) if a != b and {a, b} <= drawn}
    assert {edge for edge in ends if None not in edge} == wired


@pytest.mark.parametrize("name", example_names())
def test_every_subgraph_of_an_example_is_drawn_whole(name):
    model = inspector.example(name)
    assert not model.problems
    for subgraph in model.subgraphs:
        picture = inspector.graph(model, subgraph=subgraph.index)
        assert_sound(picture)
        assert [words(node)[0] for node in op_nodes(picture).values()] == [op.name for op in subgraph.ops]


@each_model
def test_real_models_are_drawn_soundly_under_every_overlay(path):
    model = inspector.load(path)
    if not model.subgraphs:
        with pytest.raises(inspector.InspectorError, match="0 subgraphs"):
            inspector.graph(model)
        return
    for overlay in ("version", "kind", "tf-2.5", "gpu", "edgetpu"):
        assert_sound(inspector.graph(model, overlay))


@pytest.mark.parametrize("seed", range(40))
def test_random_wiring_with_cycles_and_bad_indices_is_drawn_soundly(seed):
    choose, builder = random.Random(seed), inspector.ModelBuilder()
    count = choose.randrange(60)
    tensors = [builder.tensor(f"t{index}", [1]) for index in range(count + 20)]
    for index in range(count):
        builder.op("ADD_N", choose.choices([-1, 999, *tensors], k=choose.randrange(4)), [index])
    model = builder.build(
        choose.choices([-1, *tensors], k=choose.randrange(25)), choose.choices(tensors, k=14)
    )
    assert_sound(inspector.graph(model, max_ops=choose.choice([1, 5, 100])))


def test_a_large_model_keeps_the_neighbourhood_of_its_finding_and_folds_the_rest():
    picture = inspector.graph(chain(5000, odd_one_at=3210, skip_every=7), "tf-2.5")
    assert_sound(picture)
    assert {3209, 3210, 3211} <= op_nodes(picture).keys()
    assert len(picture.ops) < 40
    assert "✗ blocker" in words(op_nodes(picture)[3210])
    assert "of 5,000 ops; the rest are folded" in picture.caption


def test_a_fold_counts_the_findings_that_it_hides():
    picture = inspector.graph(chain(200, odd_one_at=150), "tf-2.5", around=5)
    folds = [g for g in groups(picture, "data-kind") if g.get("data-kind") == "fold"]
    assert ["✗ 1 marked" in words(fold) for fold in folds] == [True]


def test_folding_makes_no_edge_that_runs_backwards():
    wiring = Wiring(chain(300, skip_every=20).subgraphs[0])
    folded = wiring.fold(wiring.neighbourhood([19, 150, 299], 20))
    assert folded.edges and all(source < target for source, target in folded.edges)


def test_a_graph_too_tangled_to_lay_out_is_folded_further():
    builder = inspector.ModelBuilder()
    tensors = [builder.tensor(f"t{index}", [1]) for index in range(301)]
    for index in range(300):
        builder.op("ADD_N", tensors[: index + 1], [tensors[index + 1]])
    assert 10 < len(inspector.graph(builder.build([0], [300]), max_ops=2000).ops) < 100


def test_each_overlay_writes_its_meaning_on_the_node_as_well_as_colouring_it():
    model = inspector.example("classifier_int8")
    gelu = next(op.index for op in model.ops if op.name == "GELU")
    assert "v2" in words(op_nodes(inspector.graph(model))[gelu])[1]
    assert "✗ needs v2" in words(
        op_nodes(inspector.graph(model.with_version("ADD", 1).with_version("GELU", 1)))[gelu]
    )
    placed = op_nodes(inspector.graph(model, "edgetpu"))
    assert [words(placed[gelu + by])[2] for by in (-1, 0, 1)] == ["TPU 1", "✗ CPU", "! CPU"]
    assert "if the model were not refused" in inspector.graph(model, "edgetpu").svg()
    before, after = inspector.example("classifier"), inspector.example("classifier_v2")
    assert "+ added" in words(op_nodes(inspector.graph(after, inspector.diff(before, after)))[gelu])
    assert "- removed" in words(op_nodes(inspector.graph(after, inspector.diff(after, before)))[gelu])


def test_names_stay_text():
    picture = inspector.graph(awkward(), "litert")
    root = ElementTree.fromstring(picture.svg())
    assert {e.tag.removeprefix(SVG) for e in root.iter()} == {
        "svg",
        "style",
        "g",
        "rect",
        "text",
        "title",
        "path",
    }
    assert any(MARKUP in title.text for title in root.iter(f"{SVG}title"))
    assert any(MATH in title.text for title in root.iter(f"{SVG}title"))
    assert "<img src=x" not in inspector.to_html(picture)
    assert Image.open(io.BytesIO(picture.png())).format == "PNG"


def test_the_same_model_gives_the_same_picture():
    assert len({inspector.graph(chain(25, skip_every=4)).svg() for _ in range(3)}) == 1


def test_a_png_shows_the_blocker_in_red(tmp_path):
    def reds(target):
        path = inspector.graph(inspector.example("classifier_v2"), target).save(tmp_path / "é b.PNG")
        return sum(n for n, (r, g, b, _) in Image.open(path).getcolors(2**20) if r > g + 40 and r > b + 40)

    assert reds("tf-2.5") > 10_000
    assert reds("litert") == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"overlay": "colour"}, "An overlay is"),
        ({"overlay": 3}, "cannot colour a graph"),
        ({"subgraph": 1}, "none is 1"),
        ({"around": 99}, "no op 99"),
        ({"max_ops": 0}, "max_ops"),
    ],
)
def test_a_bad_argument_is_named(options, message):
    with pytest.raises(inspector.InspectorError, match=message):
        inspector.graph(inspector.example(), **options)


def test_a_result_about_another_model_is_refused():
    with pytest.raises(inspector.InspectorError, match="another model"):
        inspector.graph(inspector.example(), inspector.check(inspector.example("flex"), "tf-2.5"))


def test_an_unknown_example_names_the_nearest():
    with pytest.raises(inspector.InspectorError, match="Did you mean 'loop'"):
        inspector.example("lop")


def test_the_command_writes_the_picture_and_exits_by_the_findings(tmp_path, capsys):
    model = str(inspector.example("classifier_v2").save(tmp_path / "m.tflite"))
    assert main(["graph", model, "-o", str(tmp_path / "g.svg"), "--overlay", "tf-2.5", "--json"]) == 1
    assert [finding["op_index"] for finding in json.loads(capsys.readouterr().out)["findings"]] == [2]
    assert ElementTree.parse(tmp_path / "g.svg").getroot().tag == f"{SVG}svg"
    assert main(["graph", model, "-o", str(tmp_path / "g.png")]) == 0
    assert main(["graph", model, "-o", str(tmp_path / "g.pdf")]) == 2
    assert main(["graph", model, "-o", str(tmp_path / "absent" / "g.svg")]) == 2
