"""Models whose weights stay in their file, and models with many subgraphs."""

import copy
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import inspector
from benchmarks import large
from inspector.model import slabs
from inspector.model.edit.editor import Editor
from inspector.model.wire import appending
from inspector.model.wire.extents import Extent, generated, joined, overwritten
from inspector.model.wire.source import Source
from tests.model.samples import constant, edited, outputs, with_files


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    """134 MB each, of which 100 MB are one tensor."""
    folder = tmp_path_factory.mktemp("large")
    return large.save_pair(folder, lambda edited: large.huge_model(edited, layers=2, vocabulary=12_300))


@pytest.mark.parametrize(
    "feature",
    ["diff", "edit and save", "tree and save", "extract one op", "strip weights", "randomize weights"],
)
def test_a_feature_never_holds_the_weights(paths, feature):
    tracemalloc.start()
    exec(large.program(large.FEATURES[feature], *paths, "/dev/null"), {})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6


@pytest.mark.parametrize("fits", [True, False])
def test_what_is_copied_from_file_to_file_computes_the_same(paths, monkeypatch, fits):
    model = inspector.load(paths[0])
    if not fits:
        monkeypatch.setattr(appending, "MAX_FLATBUFFER", 2**26)
    rewritten = Editor(model).finish("a").with_version(0, 1).with_min_runtime("2.17.0")
    for made in (rewritten, inspector.extract(model, model.ops)):
        assert made.has_outside_buffers != fits and not (made.buffer_starts % 16).any()
        np.testing.assert_array_equal(outputs(made), outputs(model))
    assert ("buffer_location" in rewritten.metadata) != fits


def test_no_weights_end_the_file_since_xnnpack_reads_past_them():
    builder = inspector.ModelBuilder()
    x, y = builder.tensor("x", [2**19]), builder.tensor("y", [2**19])
    builder.op("ADD", [x, builder.constant("c", np.ones(2**19, np.float32))], [y])
    model = builder.build([x], [y])
    for made in (inspector.extract(model, model.ops), Editor(model).finish("a")):
        assert made.size - (made.buffer_starts + made.buffer_sizes).max() >= 16


def test_an_edit_in_place_keeps_the_weights_and_the_appended_files(tmp_path):
    model = with_files(large.huge_model(layers=1, vocabulary=2100), {"labels.txt": "cat"})
    path = model.save(tmp_path / "m.tflite")
    inspector.load(path).with_version(1, 2).with_min_runtime("2.17.0").save(path, overwrite_source=True)
    assert {change.kind for change in inspector.diff(model, path).changes} == {"version", "min_runtime"}


def test_the_size_of_a_change_is_that_of_the_whole_tensor(paths):
    (change,) = inspector.diff(*paths).changes
    assert (change.magnitude.changed, change.magnitude.count) == (8 * 25, 12_300 * 2048)
    assert change.magnitude.largest == pytest.approx(0.5)


def test_replaced_weights_read_the_same_every_time():
    model = large.huge_model(layers=1, vocabulary=2100)
    first, second = (model.randomize_weights().ops[0].inputs[1].data for _ in range(2))
    assert np.array_equal(first, second) and len(np.unique(first[:, 0])) > 2000
    assert first.std() == pytest.approx(2048**-0.5, rel=0.01)
    assert not any(tensor.data.any() for tensor in model.strip_weights().tensors.filter(is_constant=True))


def test_lazy_weights_in_a_tree_act_as_arrays():
    model = large.huge_model(layers=1, vocabulary=2100)
    eager, lazy = (copy.deepcopy(model.to_tree(lazy=lazy))["buffers"][1]["data"] for lazy in (False, True))
    assert isinstance(eager, np.ndarray) and isinstance(lazy, Extent)
    for use in (np.array, len, lambda a: a.view("f4"), lambda a: a[5:-9], lambda a: a[::7], lambda a: a ^ 1):
        assert np.array_equal(use(lazy), use(eager))


@settings(max_examples=50, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 19_990), st.binary(max_size=10))))
def test_overwriting_is_as_in_a_bytearray(writes):
    expected = bytearray(original := bytes(range(200)) * 100)
    for place, data in writes:
        expected[place : place + len(data)] = data
    assert joined(overwritten(Extent(Source(original, "")), writes), "").read(0, 30_000) == expected


def test_values_that_cross_pages_are_gathered():
    content = np.random.default_rng(0).bytes(5 * 4096 + 3)
    paged, plain = generated(len(content), len(content), lambda _: content).source, Source(content, "")
    for positions in ([4093], [3 * 4096 - 1, 0], range(len(content) - 8)):
        assert np.array_equal(*(each.gather(np.array(positions), np.dtype("<i8")) for each in (paged, plain)))
        assert paged.unpack("<3I", positions[0]) == plain.unpack("<3I", positions[0])


@pytest.mark.parametrize("slab", [1, 7, 50])
def test_slabs_are_the_dequantized_values(monkeypatch, slab):
    monkeypatch.setattr(slabs, "SLAB", slab)
    data, shape = np.random.default_rng(0).bytes(90), (3, 5, 6)
    tensors = [
        constant(data, shape, dtype, scale=np.arange(1, size + 1), zero_point=np.arange(size), axis=axis)
        for axis, size in enumerate(shape)
        for dtype in ("int8", "int4")
    ]
    builder, scales = inspector.ModelBuilder(), np.arange(1, 31, dtype="f2").reshape(3, 5, 2)
    details = {"scales": builder.constant("scales", scales), "zero_points": -1, "block_size": 3}
    codes = np.frombuffer(data, "i1").reshape(shape)
    builder.constant("w", codes, quantization={"details_type": "BlockwiseQuantization", "details": details})
    model = builder.build([], [])
    assert np.array_equal(model.tensors[1].dequantized, codes * scales.repeat(3, -1).astype(float))
    for tensor in (*tensors, model.tensors[1]):
        assert np.array_equal(np.concatenate(list(slabs.real_slabs(tensor))), tensor.dequantized.ravel())
    assert "1 of int8 in blocks of 3" in inspector.to_text(model)
    assert "From 1.0 to 30.0." in inspector.to_text(model.tensors[1])


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        (lambda graph: graph["operators"][2].update(inputs=[3, 2]), "rewired"),
        (
            lambda graph: graph["operators"][0]["builtin_options"].update(fused_activation_function="RELU"),
            "option",
        ),
        (lambda graph: graph["tensors"][1].update(buffer=1), "weights"),
        (lambda graph: graph["tensors"][3].update(type="INT32"), "dtype"),
        (lambda graph: graph.update(outputs=[4]), "rewired"),
    ],
)
def test_a_change_in_one_of_many_subgraphs_is_found(change, kind):
    model = large.many_subgraphs(20)
    found = inspector.diff(model, edited(model, lambda tree: change(tree["subgraphs"][7])))
    assert [(each.kind, each.where[:10]) for each in found.changes] == [(kind, "subgraph 7")]
    assert len(found.pairs) == len(model.ops)
