"""Small networks with each kind of blocker. The functions run inside a converter's runtime."""

import numpy as np

import inspector


def grouped(x):
    w = np.random.RandomState(0).randn
    y = tf.nn.relu(tf.nn.conv2d(x, w(3, 3, 6, 32).astype("f") / 7, 1, "SAME"))
    return tf.nn.relu6(tf.nn.conv2d(y, w(3, 3, 8, 24).astype("f") / 4, 2, "VALID") + w(24).astype("f"))


def grouped_dilated(x):
    w = np.random.RandomState(0).randn
    return tf.nn.conv2d(x, w(3, 3, 2, 3 * 64).astype("f") / 4, 1, "SAME", dilations=2)


def one_filter_a_group(x):
    w = np.random.RandomState(0).randn
    return tf.nn.conv2d(x, w(2, 2, 2, 3).astype("f"), 1, "SAME") + w(3).astype("f")


def transposed(x):
    w = np.random.RandomState(0).randn
    shape = tf.stack([tf.shape(x)[0], 16, 16, 24])
    y = tf.nn.conv2d_transpose(x, w(3, 3, 24, 6).astype("f") / 3, shape, 2)
    return tf.nn.relu(y + w(24).astype("f"))


def transposed_relu6(x):
    w = np.random.RandomState(0).randn
    return tf.nn.relu6(tf.nn.conv2d_transpose(x, w(2, 2, 3, 6).astype("f") * 3, [1, 16, 16, 3], 2))


def dense(x):
    w = np.random.RandomState(0).randn
    first = (w(64, 48) * np.linspace(0.02, 0.3, 48)).astype("f")
    return tf.nn.relu(x @ first + w(48).astype("f")) @ w(48, 32).astype("f")


def dense_over_sequence(x):
    w = np.random.RandomState(0).randn
    return tf.nn.relu6(tf.einsum("btc,cd->btd", x, (w(64, 32) * np.linspace(0.1, 2, 32)).astype("f")) + 1)


def functions(x):
    return tf.exp(3 * x), tf.math.log(x + 1.5), tf.sqrt(x + 1.5), tf.math.rsqrt(x + 1.5)


def gelus(x):
    return tf.nn.gelu(4 * x, approximate=True)


def product(x):
    return tf.reduce_prod(1.5 * x, axis=[1, -1], keepdims=True)


def odds_and_ends(x):
    signs = tf.sign(x) * tf.clip_by_value(2 * x, 0, 1)
    return (
        signs,
        tf.reduce_all(x > -0.9, axis=1),
        tf.tile(x, [1, 2, 1]),
        tf.pad(x, [[0, 0], [1, 1], [2, 0]], "REFLECT"),
    )


def subscripts(x):
    return x[..., 1], x[:, None, 1:, ::-1], x[None, :, 0, ..., None], x[..., None, 1:3]


def many_dimensions(x):
    y = tf.transpose(tf.reshape(x, [-1, 2, 4, 2, 4, 6]), [0, 3, 1, 5, 2, 4])
    return y, tf.pad(tf.reshape(x, [-1, 2, 4, 8, 6]), [[0, 0], [1, 0], [0, 0], [1, 2], [0, 1]])


def loop(x):
    w = np.random.RandomState(0).randn

    def body(i, y):
        return i + 1, tf.nn.gelu(tf.nn.conv2d(y, w(3, 3, 2, 6).astype("f") / 4, 1, "SAME"))

    return tf.while_loop(lambda i, y: i < 3, body, [0, x])[1]


def attention(x):
    w = np.random.RandomState(0).randn
    q, k = (tf.einsum("btc,cd->btd", x, w(64, 32).astype("f") / 8) for _ in range(2))
    y = tf.nn.softmax(tf.matmul(q, k, transpose_b=True) / 4) @ x
    return (y - tf.reduce_mean(y, -1, keepdims=True)) * tf.math.rsqrt(
        tf.reduce_mean(y * y, -1, keepdims=True) + 0.1
    )


def two_signatures():
    module = tf.Module()
    spec = [tf.TensorSpec([1, 8], tf.float32)]
    module.first = tf.function(lambda x: {"y": tf.nn.gelu(x)}, input_signature=spec)
    module.second = tf.function(lambda x: {"z": tf.sign(x), "a": x + 1}, input_signature=spec)
    return module


IMAGE, SEQUENCE = (8, 8, 6), (5, 64)
SHAPES = {
    grouped: IMAGE, grouped_dilated: IMAGE, one_filter_a_group: IMAGE, transposed: IMAGE,
    transposed_relu6: IMAGE, dense: (64,), dense_over_sequence: SEQUENCE, functions: (32,), gelus: (32,),
    product: (2, 5, 3), odds_and_ends: (3, 4), subscripts: (3, 4), many_dimensions: IMAGE, loop: IMAGE,
    attention: SEQUENCE,
}  # fmt: skip


def converted(source, quantize, on="tf-2.22", batch=1):
    options = {}
    if quantize in ("int8", "16x8"):
        options["calibration"] = list(np.random.default_rng(0).uniform(-1, 1, (16, 1, *SHAPES[source])))
    return inspector.convert(source, on, inputs=[(batch, *SHAPES[source])], quantize=quantize, **options)
