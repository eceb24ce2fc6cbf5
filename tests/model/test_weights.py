import ml_dtypes
import numpy as np
import pytest

import inspector
from inspector.errors import ModelError
from tests.model.samples import constant, edited, interpreter, outputs
from tests.shared import each_model, shared_file


@each_model
def test_every_constant_of_a_real_model_has_its_shape(path):
    model = inspector.load(path)
    for tensor in model.tensors:
        assert tensor.dequantized.shape == tensor.shape if tensor.is_constant else tensor.data is None
    assert sum(model.size_breakdown.values()) == model.size


def test_int4_weights_are_what_the_runtime_dequantizes():
    builder = inspector.ModelBuilder()
    codes = builder.tensor("codes", [2, 4], "int4", scale=0.5, buffer=1)
    builder.op("DEQUANTIZE", [codes], [real := builder.tensor("real", [2, 4])], version=6)
    model = edited(
        builder.build([], [real]), lambda tree: tree["buffers"].append({"data": b"\x21\x8f\x07\xe3"})
    )
    assert model.tensors[0].data.tolist() == [[1, 2, -1, -8], [7, 0, 3, -2]]
    assert np.array_equal(model.tensors[0].dequantized, outputs(model)[0])


@pytest.mark.parametrize(
    ("dtype", "data", "values"),
    [
        ("int4", b"\xf1\x07", [1, -1, 7]),
        ("uint4", b"\xf1\x07", [1, 15, 7]),
        ("int2", bytes([0b00_10_11_01]), [1, -1, -2]),
        ("bfloat16", np.array([1, -2, 0.5], ml_dtypes.bfloat16).tobytes(), [1, -2, 0.5]),
        ("string", np.int32([3, 20, 21, 21, 23]).tobytes() + b"a\xff\0", [b"a", b"", b"\xff\0"]),
    ],
)
def test_types_that_numpy_lacks_are_unpacked(dtype, data, values):
    array = constant(data, [3], dtype).data
    assert array.tolist() == values
    assert not array.flags.writeable


def test_sparse_weights_are_what_the_runtime_densifies():
    model = inspector.load(shared_file("models/mediapipe/face_detection_full_range_sparse.tflite"))
    running = interpreter(model, experimental_preserve_all_tensors=True)
    running.invoke()
    ops = model.ops.filter("DENSIFY")
    assert len(ops) > 10
    for op in ops:
        assert np.array_equal(op.inputs[0].data, running.get_tensor(op.outputs[0].index))


def block_sparsity(indices):
    def vector(name, values):
        return {f"array_{name}_type": "Int32Vector", f"array_{name}": {"values": values}}

    rows = {"format": "SPARSE_CSR", **vector("segments", [0, 2, 3]), **vector("indices", indices)}
    two = {"dense_size": 2}
    return {"traversal_order": [0, 1, 2, 3], "block_map": [0, 1], "dim_metadata": [two, rows, two, two]}


def test_block_sparse_weights_are_what_the_runtime_densifies():
    builder = inspector.ModelBuilder()
    sparse = builder.tensor("sparse", [4, 4], buffer=1, sparsity=block_sparsity([0, 1, 1]))
    builder.op("DENSIFY", [sparse], [whole := builder.tensor("whole", [4, 4])])
    values = np.arange(1, 13, dtype=np.float32).tobytes()
    model = edited(builder.build([], [whole]), lambda tree: tree["buffers"].append({"data": values}))
    assert model.tensors[0].data[2].tolist() == [0, 0, 9, 10]
    assert np.array_equal(model.tensors[0].data, outputs(model)[0])


@pytest.mark.parametrize(
    ("details", "expected"),
    [
        ({"block_size": 2}, [[1, 1, 2, 2], [3, 3, 4, 4]]),
        ({"block_shape": [2, 1]}, [[1, 2, 3, 4], [1, 2, 3, 4]]),
    ],
)
def test_blockwise_weights_take_each_blocks_scale(details, expected):
    builder = inspector.ModelBuilder()
    scales = builder.constant("scales", np.float16([1, 2, 3, 4]))
    details = {"scales": scales, "zero_points": -1, **details}
    quantization = {"details_type": "BlockwiseQuantization", "details": details}
    builder.constant("codes", np.ones((2, 4), np.int8), quantization=quantization)
    assert builder.build([], []).tensors[1].dequantized.tolist() == expected


def test_per_channel_weights_take_each_channels_scale_and_zero_point():
    tensor = constant(bytes([3, 3, 3, 3]), [2, 2], "int8", scale=[1, 10], zero_point=[0, 1], axis=1)
    assert tensor.dequantized.tolist() == [[3, 20], [3, 20]]


@pytest.mark.parametrize(
    ("shape", "dtype", "fields", "cause"),
    [
        ([100], "float32", {}, "needs 400 bytes"),
        ([1], "resource", {}, "no array form"),
        ([1], "string", {}, "cannot be read"),
        ([2**20, 2**20], "int8", {"sparsity": block_sparsity([0, 1, 1])}, "limit"),
        ([4, 4], "int8", {"sparsity": block_sparsity([0, 1, 99])}, "cannot be read"),
    ],
)
def test_a_constant_that_cannot_be_an_array_says_why(shape, dtype, fields, cause):
    with pytest.raises(ModelError, match=cause):
        _ = constant(b"\x7f" * 12, shape, dtype, **fields).data
