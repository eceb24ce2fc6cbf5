"""The generated models. They are kept in the cache folder, since the largest take a while to write."""

import numpy as np

import inspector
from inspector.files import cache_folder

CHANNELS = 8
SAME = {"padding": "SAME", "stride_w": 1, "stride_h": 1}


def _kept(name, make):
    path = cache_folder() / "bench" / f"{name}.tflite"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        make().save(path)
    return path


def network(op_count, edited=False):
    """An int8 residual network. Half way is a version 1 REDUCE_PROD, which TF 2.5 gets wrong."""
    return _kept(f"network-{op_count}{'-edited' * edited}", lambda: _network(op_count, edited))


def _network(op_count, edited):
    builder, generator = inspector.ModelBuilder(), np.random.default_rng(op_count)
    identity = np.eye(CHANNELS, dtype="i1").reshape(CHANNELS, 1, 1, CHANNELS)

    def apply(op, inputs, shape=(1, 2, 2, CHANNELS), **options):
        name = f"network/block_{inputs[0]}/{op.lower()}"
        output = builder.tensor(name, shape, "int8", scale=1 / 128)
        builder.op(op, inputs, [output], **options)
        return output

    first = x = builder.tensor("input", (1, 2, 2, CHANNELS), "int8", scale=1 / 128)
    outputs, blocks = [], op_count // 4
    for block in range(blocks):
        is_edited = edited and block in (1, blocks // 3, blocks - 2)
        values = generator.integers(-2, 3, identity.shape, "i1") - 40 * identity + is_edited
        weights = builder.constant(f"weights_{block}", values, scale=1 / 64)
        bias = builder.constant(f"bias_{block}", generator.integers(0, 3000, CHANNELS, "i4"), scale=1 / 8192)
        y = apply("CONV_2D", [x, weights, bias], version=3, options=("Conv2DOptions", SAME))
        y = apply("RELU6" if is_edited else "RELU", [y], version=2)
        pool = ("Pool2DOptions", SAME | {"filter_width": 1, "filter_height": 1})
        x = apply("ADD", [y, x], version=2, options=("AddOptions", {}))
        if block == blocks // 2:
            axis = builder.constant("axis", np.array([1], "i4"))
            outputs.append(apply("REDUCE_PROD", [x, axis], (1, 2, CHANNELS), options=("ReducerOptions", {})))
        else:
            x = apply("MAX_POOL_2D", [x], version=2, options=pool)
    return builder.build([first], [x, *outputs])


def heavy():
    """400 dense layers with 1 GB of weights."""

    def make():
        builder, width = inspector.ModelBuilder(), 800
        values = np.random.default_rng(0).normal(0, width**-0.5, (width, width)).astype("f4")
        first = x = builder.tensor("input", (1, width))
        for layer in range(400):
            weights, y = (
                builder.constant(f"weights_{layer}", values),
                builder.tensor(f"y_{layer}", (1, width)),
            )
            builder.op("FULLY_CONNECTED", [x, weights, -1], [y], options=("FullyConnectedOptions", {}))
            x = y
        return builder.build([first], [x])

    return _kept("heavy", make)


def mobilenet():
    """MobileNetV2 from the real converter, with random weights."""

    def make():
        import tensorflow as tf

        return tf.keras.applications.MobileNetV2(weights=None)

    return _kept("mobilenet", lambda: inspector.convert(make))
