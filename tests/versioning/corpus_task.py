"""Runs inside a TensorFlow runtime: converts small models across ops, types and options.

Usage: corpus_task.py FOLDER STEP. Every STEP-th case is written to FOLDER, or named on stdout if it fails.
"""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

RANDOM = np.random.RandomState(0)
IMAGE, ROWS, FIVE = (1, 6, 6, 4), (3, 8), (1, 2, 3, 2, 4)
raw, nn, image = tf.raw_ops, tf.nn, tf.image


def weights(*shape):
    return RANDOM.uniform(-1, 1, shape).astype("float32")


def lstm():
    layer = tf.keras.layers.LSTM(32, return_sequences=True)
    layer.build((1, 3, 32))
    return lambda x: layer(x)


def transposed(x):
    return nn.conv2d_transpose(x, weights(3, 3, 32, 4), (1, 12, 12, 32), 2)


# Weights have over 1,024 elements, or dynamic-range quantization would pass them by.
WEIGHTED = {
    "conv": (lambda x: nn.conv2d(x, weights(3, 3, 4, 32), 1, "SAME"), IMAGE),
    "conv_one_filter": (lambda x: nn.conv2d(x, weights(3, 3, 128, 1), 1, "SAME"), (1, 4, 4, 128)),
    "conv_grouped": (lambda x: nn.conv2d(x, weights(3, 3, 2, 64), 1, "SAME"), IMAGE),
    "depthwise": (lambda x: nn.depthwise_conv2d(x, weights(3, 3, 128, 1), [1] * 4, "SAME"), (1, 4, 4, 128)),
    "depthwise_dilated": (
        lambda x: nn.depthwise_conv2d(x, weights(3, 3, 4, 1), [1] * 4, "SAME", dilations=[2, 2]),
        IMAGE,
    ),
    "transpose_conv": (transposed, IMAGE),
    "transpose_conv_bias": (lambda x: transposed(x) + weights(32), IMAGE),
    "transpose_conv_relu": (lambda x: nn.relu(transposed(x) + weights(32)), IMAGE),
    "dense": (lambda x: x @ weights(64, 32) + weights(32), (2, 64)),
    "dense_no_bias": (lambda x: x @ weights(64, 32), (2, 64)),
    "dense_one_unit": (lambda x: x @ weights(2048, 1) + weights(1), (1, 2048)),
    "dense_3d": (lambda x: tf.tensordot(x, weights(64, 32), 1) + weights(32), (2, 3, 64)),
    "matmul_3d": (lambda x: x @ weights(64, 32), (2, 3, 64)),
    "batch_matmul": (lambda x: x @ weights(2, 64, 32), (2, 3, 64)),
    "embedding": (lambda x: tf.gather(weights(64, 32), tf.cast(x, tf.int32)), (3,)),
    "lstm": (lstm(), (1, 3, 32)),
}
UNARY = {
    **{
        name: getattr(tf.math, name)
        for name in ["exp", "log", "sqrt", "rsqrt", "tanh", "sigmoid", "sin", "cos"]
    },
    **{name: getattr(nn, name) for name in ["relu", "relu6", "leaky_relu", "softmax", "log_softmax", "elu"]},
    "gelu": lambda x: nn.gelu(x),
    "l2": lambda x: x * tf.math.rsqrt(tf.reduce_sum(tf.square(x), -1, keepdims=True)),
    "mean": lambda x: tf.reduce_mean(x, 1),
    "sum": lambda x: tf.reduce_sum(x, 1),
    "prod": lambda x: tf.reduce_prod(x, 3),
    "max": lambda x: tf.reduce_max(x, 1),
    "min": lambda x: tf.reduce_min(x, 1),
    "max_pool": lambda x: nn.max_pool2d(x, 2, 2, "VALID"),
    "avg_pool": lambda x: nn.avg_pool2d(x, 2, 2, "VALID"),
    "bilinear": lambda x: image.resize(x, (9, 9)),
    "bilinear_v1": lambda x: tf.compat.v1.image.resize_bilinear(x, (9, 9)),
    "nearest": lambda x: image.resize(x, (9, 9), "nearest"),
    "nearest_corners": lambda x: tf.compat.v1.image.resize_nearest_neighbor(x, (9, 9), align_corners=True),
    "space_to_depth": lambda x: nn.space_to_depth(x, 2),
    "depth_to_space": lambda x: nn.depth_to_space(x, 2),
    "space_to_batch": lambda x: tf.space_to_batch(x, [2, 2], [[0, 0], [0, 0]]),
    "space_to_batch_3d": lambda x: tf.space_to_batch(x[0], [2], [[0, 0]]),
    "mirror_pad": lambda x: tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]], "REFLECT"),
    "squared_difference": lambda x: tf.math.squared_difference(x, x[..., :1]),
    "fake_quant": lambda x: tf.quantization.fake_quant_with_min_max_args(x, narrow_range=True) + 1,
}
ANY_TYPE = {
    "abs": tf.abs,
    "sign": tf.sign,
    **{
        name: lambda x, name=name: getattr(tf.math, name)(x, tf.reverse(x, [1]))
        for name in [
            *["add", "subtract", "multiply", "divide", "maximum", "minimum", "floordiv", "floormod"],
            *["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"],
        ]
    },
    "argmax": lambda x: tf.argmax(x, 1),
    "top_k": lambda x: tf.math.top_k(x, 2)[0],
    "concat": lambda x: tf.concat([x, x], 1),
    "pack": lambda x: tf.stack([x, x], 1),
    "unpack": lambda x: tf.unstack(x, axis=1),
    "split": lambda x: tf.split(x, 2, -1),
    "split_v": lambda x: tf.split(x, [1, -1], -1),
    "slice": lambda x: tf.slice(x, [0] * len(x.shape), [1] * len(x.shape)),
    "strided": lambda x: x[:, ::2],
    "strided_ellipsis": lambda x: x[..., None, ::2],
    "gather": lambda x: tf.gather(x, [1, 0, 0], axis=1),
    "gather_batch": lambda x: tf.gather(x, np.zeros((x.shape[0], 2), "int32"), batch_dims=1),
    "gather_nd": lambda x: tf.gather_nd(x, [[0, 1], [0, 0]]),
    "transpose": tf.transpose,
    "pad": lambda x: tf.pad(x, [[1, 1]] * len(x.shape)),
    "tile": lambda x: tf.tile(x, [2] * len(x.shape)),
    "broadcast": lambda x: tf.broadcast_to(x, [2, 2, *x.shape]),
    "fill": lambda x: tf.fill([2, 3], tf.reshape(x, [-1])[0]),
    "select": lambda x: tf.where(np.indices(x.shape).sum(0) % 2 == 0, x, tf.reverse(x, [1])),
    "where": lambda x: raw.Where(condition=x),
    "cast": lambda x: tf.cast(x, tf.int32 if x.dtype == tf.float32 else tf.float32),
    "subtract_broadcast": lambda x: x - x[..., :1],
    "divide_broadcast": lambda x: x / x[..., :1],
    "maximum_broadcast": lambda x: tf.maximum(x, x[..., :1]),
}
DTYPES = ["float16", "int8", "uint8", "int16", "int32", "uint32", "int64", "bool", "string", "complex64"]


def cases():
    for name, (function, shape) in WEIGHTED.items():
        for mode in [
            "float",
            "dynamic",
            "dynamic_per_tensor",
            "half",
            "sparse",
            "int8",
            "16x8",
            "16x8_bias32",
        ]:
            yield f"{name}.{mode}", function, shape, "float32", mode
    for name, function in {**UNARY, **ANY_TYPE}.items():
        for mode in ["float", "int8", "16x8"]:
            yield f"{name}.{mode}", function, IMAGE, "float32", mode
    for name, function in ANY_TYPE.items():
        yield f"{name}.5d", function, FIVE, "float32", "float"
        for dtype in DTYPES:
            yield f"{name}.raw_{dtype}", function, ROWS, dtype, "float"


def convert(function, shape, dtype, mode):
    concrete = tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec(shape, dtype))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([concrete])
    if mode == "sparse":
        converter.optimizations = [tf.lite.Optimize.EXPERIMENTAL_SPARSITY]
    elif mode != "float":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if mode == "half":
        converter.target_spec.supported_types = [tf.float16]
    if mode == "dynamic_per_tensor":
        converter._experimental_disable_per_channel = True
    if mode.startswith(("int8", "16x8")):
        converter.representative_dataset = lambda: ([np.abs(weights(*shape)) + 0.1] for _ in range(4))
    if mode.startswith("16x8"):
        sets = tf.lite.OpsSet
        sixteen = sets.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        converter.target_spec.supported_ops = [sixteen, sets.TFLITE_BUILTINS]
    if mode == "16x8_bias32":
        converter._experimental_full_integer_quantization_bias_type = tf.int32
    return converter.convert()


def main(folder, step):
    for name, *case in list(cases())[:: int(step)]:
        path = Path(folder, name + ".tflite")
        attempt = path.with_suffix(".tried")
        if attempt.exists():  # the caller starts us again if a case kills the converter
            continue
        attempt.touch()
        try:
            path.write_bytes(convert(*case))
        except Exception as error:  # many of these types have no builtin kernel
            print(name, type(error).__name__, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
