import re
import struct

import numpy as np
import pytest
from flatbuffers import flexbuffers
from hypothesis import given, settings
from hypothesis import strategies as st

import inspector
from inspector import decode_options, encode_options, option_bytes, register_decoder
from inspector.errors import InputError
from inspector.model.options.flex_values import Function, Shape
from inspector.model.options.kernels import kernel_for
from tests.model.samples import dense
from tests.shared import each_model, shared_file

SAMPLE = encode_options({"T": "int32", "axis": -1, "name": "x"})


def test_every_byte_string_of_the_thread_decodes_as_stated_and_is_reproduced():
    text = shared_file("reference/002_c3b88ca466fa8fbd.txt").read_text()
    pasted = re.findall(r"(?:Custom attribute|custom_options) : \d[\d, ]+", text)
    matmuls = [("float32", 0, 0), ("int32", 0, 0), ("float32", 0, 0), ("float32", 1, 0), ("float32", 0, 1)]
    stated = [{"T": t, "adj_x": bool(x), "adj_y": bool(y)} for t, x, y in [*matmuls, ("float32", 1, 1)]]
    stated += [{"Tidx": "int32", "keep_dims": False}] * 2
    for line, attributes in zip(pasted, stated, strict=True):
        options, data = decode_options(line), bytes(map(int, re.findall(r"\d+", line)))
        assert options == attributes
        assert encode_options(options) == encode_options({key: attributes[key] for key in options}) == data


@each_model
def test_every_custom_op_of_a_real_model_decodes_and_encodes(path):
    for op in inspector.load(path).ops:
        options = op.custom_options
        if op.name == "the_custom_code":  # three bytes that only its own test knows
            assert (options.layout, options.value) == ("unknown", None)
            continue
        assert options.layout != "unknown"
        assert not options.notes
        if options.layout == "flexbuffer":
            assert options == flexbuffers.Loads(options.data)
        if options.layout in ("flexbuffer", "flex", "struct"):
            # NPU dispatch pads its numbers to 8 bytes, so that they can be filled in later.
            assert encode_options(options) == options.data or op.name == "DISPATCH_OP"
        assert (options.layout == "flex") == (op.opcode.kind == "flex")
        assert (options.layout == "edgetpu") == (op.name == "edgetpu-custom-op")


leaves = (
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(-1e30, 1e30)
    | st.text()
    | st.binary()
)
keys = st.text("abcxyz_", max_size=6)
values = st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=20)


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(values)
def test_any_flexbuffer_reads_as_the_library_wrote_it_and_every_byte_has_a_role(value):
    data = bytes(flexbuffers.Dumps(value))
    assert decode_options(data, "Mine").value == value
    assert encode_options(value) == data
    spans = option_bytes(data).spans
    assert [span.start for span in spans] + [len(data)] == [0] + [span.end for span in spans]
    assert not {"unused", "unknown"} & {span.role for span in spans}


def test_types_that_kernels_ask_for_by_name_survive_a_round_trip():
    builder = flexbuffers.Builder()
    with builder.Map():
        builder.UInt("count", 200)
        builder.TypedVectorFromElements("typed", [1, 300])
        builder.TypedVectorFromElements("flags", [True, False])
        builder.TypedVectorFromElements("words", ["a", "bc"])
        builder.FixedTypedVectorFromElements("fixed", [1.5, 2.5, 3.5])
    data = bytes(builder.Finish())
    assert decode_options(data) == flexbuffers.Loads(data)
    assert not decode_options(data).notes
    assert encode_options(decode_options(data)) == data


def test_text_under_a_type_attributes_name_stays_text():
    data = bytes(flexbuffers.Dumps({"dtype": "int8", "Tout": "free text"}))
    assert encode_options(decode_options(data)) == data


def test_key_order_changes_the_bytes_and_not_the_meaning():
    first, second = encode_options({"a": 1, "b": 2}), encode_options({"b": 2, "a": 1})
    assert first != second
    assert decode_options(first) == decode_options(second) != decode_options(encode_options({"a": 1, "b": 3}))


def test_a_type_attribute_shows_by_name_and_keeps_its_number():
    options = decode_options(SAMPLE)
    assert (options["T"], str(options["T"]), flexbuffers.Loads(SAMPLE)["T"]) == (2, "int32", 2)
    assert "int32 (stored as 2)" in repr(options)
    assert repr(decode_options(encode_options({"Threshold": 2}))["Threshold"]) == "2"


@pytest.mark.parametrize(
    "pasted",
    [
        list(SAMPLE),
        np.frombuffer(SAMPLE, np.int8),
        str(list(SAMPLE)),
        str(tuple(SAMPLE)),
        str(np.frombuffer(SAMPLE, np.uint8)),
        repr(np.frombuffer(SAMPLE, np.uint8)),
        " ".join(map(str, SAMPLE)),
        "\ufeff" + ",\r\n".join(map(str, SAMPLE)) + ",\r\n",
        '"custom_options": ' + str(list(SAMPLE)) + ",",
        ", ".join(f"{byte}({chr(byte)})" if chr(byte).isalpha() else str(byte) for byte in SAMPLE),
        SAMPLE.hex(),
        SAMPLE.hex(" ").upper(),
        SAMPLE.hex(":"),
        SAMPLE.hex(","),
        "0x" + SAMPLE.hex(),
        f'#tfl<const_bytes : "0x{SAMPLE.hex()}">',
        "const uint8_t data[] = {" + ", ".join(map(hex, SAMPLE)) + "};",
        "".join(f"\\x{byte:02x}" for byte in SAMPLE),
        repr(SAMPLE),
        repr(bytearray(SAMPLE)),
    ],
    ids=lambda pasted: ascii(pasted)[:24],
)
def test_bytes_can_be_pasted_in_any_common_form(pasted):
    assert decode_options(pasted).data == SAMPLE


@pytest.mark.parametrize("pasted", ["1, 2, 300", "1, 2, ..., 9", "hello", "b'\\x", [1.5], 7, "0xabc"])
def test_what_is_not_bytes_is_refused(pasted):
    with pytest.raises(InputError):
        decode_options(pasted)


@pytest.mark.parametrize(
    "data",
    [struct.pack("<3i", 1, 2, 2), b"ABC", b"\x07\0\0\0\0\x05\x04\x01", bytes(20) + b"\x04\x01", SAMPLE[1:]],
)
def test_bytes_of_no_known_layout_are_dumped_and_never_guessed(data):
    options = decode_options(data, "Mine")
    assert (options.layout, options.value, dict(options)) == ("unknown", None, {})
    assert data[:16].hex(" ") in repr(options)
    assert encode_options(options) == data


def test_a_raw_struct_is_chosen_by_the_ops_name():
    data, name = struct.pack("<3i", 1, 2, 3), "Convolution2DTransposeBias"
    fields = {"padding": "SAME", "stride_width": 2, "stride_height": 3}
    assert decode_options(data, name) == fields
    assert encode_options(fields, name) == data
    assert option_bytes(data, name).at(9).path == "stride_height"
    assert decode_options(data + b"\0", name).layout == "unknown"
    assert decode_options(struct.pack("<3i", 9, 2, 3), name).layout == "unknown"


def test_the_byte_view_points_at_the_byte_that_holds_a_value():
    view = option_bytes(SAMPLE)
    (span,) = [span for span in view.spans if (span.role, span.path) == ("value", "axis")]
    assert decode_options(SAMPLE[: span.start] + b"\x05" + SAMPLE[span.end :])["axis"] == 5
    assert (view.at(0).role, view.at(0).path, view.at(-2).value) == ("key", "T", "map")


def test_nesting_and_sharing_past_the_limits_are_refused():
    deep = 0
    for _ in range(100):
        deep = [deep]
    assert "limit" in decode_options(bytes(flexbuffers.Dumps(deep))).notes[0]
    # Each vector holds the one before it twice, so that 40 of them describe 2**40 values.
    shared = bytes([2, 0, 0, 4, 4]) + bytes([2, 5, 6, 40, 40]) * 40 + bytes([4, 40, 1])
    assert "limit" in decode_options(shared).notes[0]
    with pytest.raises(InputError, match="limit"):
        encode_options(deep)


@pytest.mark.parametrize("options", [{1: 2}, {"a": object()}, {"a": 2**70}, {"a\0": 1}, {"T": "flaot32"}])
def test_what_a_flexbuffer_cannot_hold_is_refused(options):
    with pytest.raises(InputError):
        encode_options(options)


def test_a_registered_decoder_reads_and_edits_its_op():
    model = dense(("Mine", struct.pack("<f", 1.5)))
    register_decoder(
        "Mine",
        lambda data: {"alpha": struct.unpack("<f", data)[0]},
        encode=lambda values: struct.pack("<f", values["alpha"]),
        supplier="libmine",
    )
    try:
        assert model.with_custom_options("Mine", {"alpha": 2}).ops[-1].custom_options == {"alpha": 2}
        assert "libmine" in repr(model)
        assert "decoder raised" in decode_options(b"x", "Mine").notes[0]
    finally:
        register_decoder("Mine", None)
    assert (model.ops[-1].custom_options.layout, kernel_for("Mine")) == ("unknown", None)


def test_an_edge_tpu_op_is_read_down_to_its_executables():
    op = inspector.load(shared_file("models/libredgetpu/dense_256_edgetpu.tflite")).ops.filter(kind="custom")[
        0
    ]
    package = op.custom_options["package"]
    executables = {executable["type"]: executable for executable in package["executables"]}
    assert 10 <= package["min_runtime_version"] <= 14
    assert executables["PARAMETER_CACHING"]["parameter_bytes"] >= 256 * 256
    (layer,) = executables["EXECUTION_ONLY"]["input_layers"]
    assert (layer["name"], layer["z_dim"]) == (op.inputs[0].name, 256)
    assert decode_options(op.custom_options_bytes).layout == "edgetpu"
    assert "libedgetpu" in repr(op.custom_options)


def exported(x, y):
    return tf.raw_ops.Erf(x=tf.raw_ops.BatchMatMulV2(x=x, y=y, adj_y=True))


def test_the_converters_flex_op_is_typed_and_runs_after_we_encode_it():
    model = inspector.convert(exported, "stock", inputs=[[1, 2, 2], [1, 2, 2]], flex=True)
    (op,) = model.ops.filter(kind="flex")
    assert (op.custom_options, op.custom_options.details["op"]) == ({"T": "float32"}, "Erf")
    assert decode_options(op.custom_options_bytes).op == "FlexErf"
    blank = model.with_custom_options(op, b"")
    ours = blank.with_custom_options(op, {"T": "float32"})
    expected, actual = (inspector.run(m, "stock").outputs for m in (model, ours))
    np.testing.assert_equal(dict(actual), dict(expected))


TF_NODE = """
import tensorflow as tf
from tensorflow.core.framework import node_def_pb2

def node():
    made = node_def_pb2.NodeDef(op="Any", input=["", ""])
    attr = made.attr
    attr["shape"].shape.CopyFrom(tf.TensorShape([None, 0, 3]).as_proto())
    attr["rankless"].shape.unknown_rank = True
    attr["types"].list.type.extend([tf.int64.as_datatype_enum, tf.half.as_datatype_enum])
    attr["empty"].list.SetInParent()
    attr["floats"].list.f.extend([0.5, 2])
    attr["binary"].s = bytes([255])
    attr["zero"].i = 0
    attr["body"].func.name = "f"
    attr["body"].func.attr["T"].type = tf.bool.as_datatype_enum
    attr["dense"].tensor.CopyFrom(tf.make_tensor_proto([[1, 2], [3, 4]]))
    attr["filled"].tensor.CopyFrom(tf.make_tensor_proto(1.5, tf.half, [3]))
    attr["words"].tensor.CopyFrom(tf.make_tensor_proto(["a", "b"]))
    attr["complex"].tensor.CopyFrom(tf.make_tensor_proto(1 + 2j, tf.complex64))
    return made.SerializeToString()
"""


def test_every_kind_of_attribute_reads_as_tensorflow_wrote_it(tmp_path):
    from inspector.model.options.flexbuffer import BinaryString
    from inspector.runtimes.install.obtain import obtain
    from inspector.runtimes.workers import pool

    script = tmp_path / "node_task.py"
    script.write_text(TF_NODE)
    with pool.borrow(obtain("stock"), "full") as worker:
        data = encode_options(["Any", BinaryString(worker.task([script], "node", 120))])
    options = decode_options(data, "FlexAny")
    tensors = {key: options[key].values.tolist() for key in ("dense", "filled", "words", "complex")}
    assert tensors == {
        "dense": [[1, 2], [3, 4]],
        "filled": [1.5] * 3,
        "words": [b"a", b"b"],
        "complex": 1 + 2j,
    }
    assert {key: value for key, value in options.items() if key not in tensors} == {
        "shape": Shape((-1, 0, 3)),
        "rankless": Shape(None),
        "types": ["int64", "float16"],
        "empty": [],
        "floats": [0.5, 2],
        "binary": b"\xff",
        "zero": 0,
        "body": Function("f", {"T": "bool"}),
    }
    assert encode_options(options) == data
    assert decode_options(encode_options(dict(options), "FlexAny"), "FlexAny") == options
    assert "int32[2, 2] = [1, 2, 3, 4]" in repr(options)
