import io
import struct
import zipfile

import numpy as np
import pytest
from flatbuffers import flexbuffers

import inspector
from inspector.errors import InputError, ModelError
from inspector.model.edit import patching
from inspector.model.edit.entries import options_for_op
from inspector.model.schema import Field, schema_for
from tests.direct import skip_unless_litert_runs
from tests.model.samples import WEIGHTS, dense, edited, outputs, with_files
from tests.model.test_agreement import assert_agrees
from tests.shared import each_model, each_tflite, shared_file


def versions(model):
    return [op.version for op in model.ops]


def is_compiled(model):
    return bool(model.ops.filter(name=["edgetpu-custom-op", "DISPATCH_OP", "ethos-u"]))


@each_model
def test_load_save_and_load_gives_the_same_bytes_and_an_empty_diff(path, tmp_path):
    model = inspector.load(path)
    again = inspector.load(model.save(tmp_path / "copy"))
    assert bytes(again) == path.read_bytes()
    assert not inspector.diff(model, again).changes


@each_model
def test_changing_one_ops_version_changes_nothing_else(path):
    model = inspector.load(path)
    if model.ops:
        op = model.ops[-1]
        changed = model.with_version(op, 77)
        assert versions(changed) == [*versions(model)[:-1], 77]
        assert_agrees(changed.with_version(op, op.version), bytes(model))


@pytest.mark.sweep
@each_tflite
def test_edited_and_rewritten_models_compute_the_same(path):
    model = inspector.load(path)
    skip_unless_litert_runs(path)
    before = inspector.run(model)
    copies = [model.with_tree(model.to_tree(), outside=model.has_outside_buffers)]
    copies += [model.with_version(op, 77).with_version(op, op.version) for op in model.ops[-1:]]
    for copy in copies:
        assert_agrees(copy, bytes(model))
        assert not inspector.diff(model, copy).changes
        np.testing.assert_equal(dict(inspector.run(copy).outputs), dict(before.outputs))
    for anonymous in (model.strip_weights(), model.randomize_weights()):
        assert inspector.run(anonymous).ok


def test_a_version_changes_for_a_name_or_for_one_op_and_the_runtime_sees_it():
    model = dense()
    assert versions(model.with_version("ADD", 2)) == [2, 1, 2, 1]
    split = model.with_version(model.ops[0], 2)
    assert versions(split) == [2, 1, 1, 1]
    assert versions(model) == [1, 1, 1, 1]
    np.testing.assert_equal(outputs(split), outputs(model))
    with pytest.raises(ValueError, match="'ADD' version '99'"):
        outputs(split.with_version(2, 99))


@pytest.mark.parametrize(
    ("ops", "version", "cause"),
    [
        ("ADDD", 2, "Did you mean 'ADD'"),
        (9, 2, "no op 9"),
        ("ADD", 0, "from 1 up"),
        ("ADD", "2", "from 1 up"),
    ],
)
def test_an_edit_that_names_nothing_is_refused(ops, version, cause):
    with pytest.raises(InputError, match=cause):
        dense().with_version(ops, version)


def test_custom_options_change_by_key_and_keep_their_types():
    stored = inspector.encode_options({"T": 0, "ratio": 0.5, "sizes": np.int32([1, 2])})
    model = dense(("Mine", stored))
    changed = model.with_custom_options("Mine", {"T": "int8", "ratio": 2, "sizes": [3]})
    root = flexbuffers.GetRoot(changed.ops[-1].custom_options_bytes).AsMap
    assert (root["T"].Value, root["ratio"].IsFloat, root["sizes"].AsTypedVector.Value) == (9, True, [3])
    assert model.with_custom_options("Mine", {"new": 1}).ops[-1].custom_options["ratio"] == 0.5
    assert model.with_custom_options("Mine", {"new": 1}, replace=True).ops[-1].custom_options == {"new": 1}
    assert dense(("Mine", b"")).with_custom_options(4, b"raw").ops[-1].custom_options_bytes == b"raw"
    with pytest.raises(InputError, match="not a map"):
        dense(("Mine", b"raw")).with_custom_options("Mine", {"key": 1})
    with pytest.raises(InputError, match="builtin"):
        model.with_custom_options("ADD", {})


def test_the_stock_kernel_obeys_edited_detection_options():
    model = inspector.load(
        shared_file("models/tflite-support/coco_ssd_mobilenet_v1_1.0_quant_2018_06_29.tflite")
    )
    changed = model.with_custom_options("TFLite_Detection_PostProcess", {"max_detections": 3})
    assert (outputs(model)[0].shape, outputs(changed)[0].shape) == ((1, 10, 4), (1, 3, 4))
    assert (changed.metadata, dict(changed.associated_files)) == (
        model.metadata,
        dict(model.associated_files),
    )


@pytest.mark.parametrize("over_two_gigabytes", [False, True])
def test_an_edit_keeps_outside_buffers_and_associated_files(monkeypatch, over_two_gigabytes):
    model = dense()
    tree = model.to_tree()
    tree["buffers"].append({"data": bytes(10_000)})
    model = with_files(model.with_tree(tree, outside=True), {"labels.txt": "cat", "b": "dog"})
    if over_two_gigabytes:
        monkeypatch.setattr(patching, "MAX_FLATBUFFER", 5000)
    changed = model.with_version(0, 2)
    assert changed.has_outside_buffers
    assert (changed.buffer_starts[1] != model.buffer_starts[1]) == over_two_gigabytes
    np.testing.assert_equal(outputs(changed), outputs(dense()))
    data = bytes(changed)
    assert zipfile.ZipFile(io.BytesIO(data)).read("b") == b"dog"
    # Python's reader forgives offsets that are all off by the same amount. The C++ one does not.
    directory = struct.unpack_from("<I", data, len(data) - 6)[0]
    first_file = struct.unpack_from("<I", data, directory + 42)[0]
    assert (data[directory : directory + 4], data[first_file : first_file + 4]) == (b"PK\1\2", b"PK\3\4")


def test_an_edit_leaves_npu_bytecode_where_its_op_says():
    model = inspector.load(shared_file("models/litert/shared_input_cpu_npu_google_tensor_precompiled.tflite"))
    start = model.ops.filter("DISPATCH_OP")[0].custom_options["bytecode_offset"]
    assert bytes(model.with_version(0, 2))[start : model.size] == bytes(model)[start:]
    with pytest.raises(ModelError, match="NPU bytecode"):
        model.to_tree()


def from_a_newer_schema(monkeypatch, table, change):
    with monkeypatch.context() as patch:
        patch.setitem(schema_for("tflite").tables[table], "later", Field("later", 30, "scalar", "int32", 0))
        return inspector.load(bytes(edited(dense(), change)))


def test_fields_from_a_newer_schema_are_kept_or_the_edit_is_refused(monkeypatch):
    model = from_a_newer_schema(
        monkeypatch, "Operator", lambda t: t["subgraphs"][0]["operators"][0].update(later=7)
    )
    assert model.with_version("ADD", 2).unknown_fields == ("a field of Operator",)
    for edit in (model.to_tree, model.strip_weights, lambda: model.with_version(0, 2)):
        with pytest.raises(ModelError, match="newer schema"):
            edit()


def test_a_name_that_is_not_utf8_survives_a_rewrite():
    model = inspector.load(bytes(dense()).replace(b"twice", b"tw\xffce"))
    assert b"tw\xffce" in bytes(model.strip_weights())


def test_the_minimum_runtime_is_added_or_changed():
    added = dense().with_min_runtime("tf-2.5")
    assert (added.stored_min_runtime, added.with_min_runtime("2.16.1").stored_min_runtime) == (
        "2.5.0",
        "2.16.1",
    )


def test_the_source_is_overwritten_only_on_request_even_by_an_edit_or_through_a_link(tmp_path):
    path = dense().save(tmp_path / "m.tflite")
    (tmp_path / "link").symlink_to(path)
    changed = inspector.load(path).with_version("ADD", 2).strip_weights()
    for target in (path, tmp_path / "link"):
        with pytest.raises(ModelError, match="source"):
            changed.save(target)
    assert path.read_bytes() == bytes(dense())
    assert changed.save(path, overwrite_source=True).read_bytes() == bytes(changed)


def test_a_save_that_fails_leaves_nothing_behind(tmp_path):
    (tmp_path / "folder").mkdir()
    for target in ("folder", "missing/m.tflite"):
        with pytest.raises(ModelError, match="cannot be written"):
            dense().save(tmp_path / target)
    assert [path.name for path in tmp_path.rglob("*")] == ["folder"]


def test_stripped_and_random_models_run_keep_their_shapes_and_hold_no_weight():
    model = edited(dense(), lambda tree: tree["buffers"].append({"data": WEIGHTS.tobytes()}))  # a stray copy
    stripped, random, removed = (
        model.strip_weights(),
        model.randomize_weights(),
        model.strip_weights(remove=True),
    )
    for anonymous in (stripped, random, removed):
        assert not any(weight.tobytes() in bytes(anonymous) for weight in WEIGHTS.flat)
        assert anonymous.ops[3].inputs[1].data.tolist() == [1, 8]
    assert not outputs(stripped)[0].any()
    assert outputs(random)[0].any()
    assert removed.ops[1].inputs[1].data is None
    assert bytes(model.randomize_weights()) == bytes(random) != bytes(model.randomize_weights(1))


def test_a_weight_that_shares_its_buffer_with_a_shape_is_parted_from_it():
    model = edited(dense(), lambda t: t["subgraphs"][0]["tensors"].append({"shape": [2], "buffer": 2}))
    stripped = model.strip_weights()
    assert stripped.ops[3].inputs[1].data.tolist() == [1, 8]
    assert not any(stripped.tensors[-1].raw)


@each_model
def test_no_large_constant_of_a_real_model_survives_stripping(path):
    model = inspector.load(path)
    if is_compiled(model):
        with pytest.raises(ModelError, match="compiled"):
            model.strip_weights()
    elif len(model.ops) < 400:
        stripped = model.strip_weights()
        assert (stripped.metadata, dict(stripped.associated_files)) == (
            model.metadata,
            dict(model.associated_files),
        )
        for tensor in stripped.tensors.filter(
            lambda t: t.nbytes > 256 and any(bytes(t.raw).strip(b"\0")[:1])
        ):
            assert tensor.dtype in ("int32", "int64", "string", "bool")
            assert not tensor.quantization


def test_replaced_options_do_not_stay_in_the_file():
    builder = inspector.ModelBuilder()
    x, y = builder.tensor("x", [1]), builder.tensor("y", [1])
    builder.op("Mine", [x], [y], custom_options=inspector.encode_options({"key": "top secret"}))
    edited = builder.build([x], [y]).with_custom_options(0, {"key": "public"})
    assert edited.ops[0].custom_options["key"] == "public" and b"secret" not in bytes(edited)


def test_a_rewrite_can_give_options_to_any_op_and_a_wrong_one_is_an_error():
    schema = dense().schema
    for op, table in [
        ("MEAN", "ReducerOptions"),
        ("ARG_MAX", "ArgMaxOptions"),
        ("LEAKY_RELU", "LeakyReluOptions"),
    ]:
        option = next(iter(schema.tables[table]))
        assert options_for_op(schema, op, {option: 1}) == {
            "builtin_options_type": table,
            "builtin_options": {option: 1},
        }
    with pytest.raises(TypeError, match="RELU has no option 'alpha'"):
        options_for_op(schema, "RELU", {"alpha": 1})


@each_tflite
def test_every_op_of_a_real_model_is_given_the_options_table_that_it_has(path):
    model = inspector.load(path)
    for op in {op.name: op for op in model.ops if op.opcode.kind == "builtin" and op.options}.values():
        stored, ours = op.stored_fields(), options_for_op(model.schema, op.name, op.options)
        assert all(stored[field] == table for field, table in ours.items() if field.endswith("_type"))
