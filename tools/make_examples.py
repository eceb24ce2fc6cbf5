"""Convert the models of `inspector.example`. Their weights are random: they are for looking at."""

from typing import Any

import numpy as np

import inspector
from inspector.examples import FOLDER

tf: Any = None  # the runtime that converts a function provides its own
NEW, OLD = "tf-2.22", "stock"
IMAGE = (1, 32, 32, 3)


def network(image: Any, is_revised: bool) -> Any:
    random = np.random.default_rng(7)

    def weights(*shape: int) -> Any:
        return random.normal(0, (2 / np.prod(shape[:-1])) ** 0.5, shape).astype(np.float32)

    def bias(size: int) -> Any:
        return random.normal(0, 0.05, size).astype(np.float32)

    with tf.name_scope("stem"):
        stem = tf.nn.relu6(tf.nn.conv2d(image, weights(3, 3, 3, 16), 2, "SAME") + bias(16))
    with tf.name_scope("block"):
        dilation = [2, 2] if is_revised else None
        x = tf.nn.depthwise_conv2d(stem, weights(3, 3, 16, 1), [1, 1, 1, 1], "SAME", dilations=dilation)
        x = tf.nn.gelu(x + bias(16)) if is_revised else tf.nn.relu6(x + bias(16))
        x = stem + (tf.nn.conv2d(x, weights(1, 1, 16, 16), 1, "SAME") + bias(16))
    with tf.name_scope("head"):
        x = tf.reduce_mean(x, [1, 2])
        return {"scores": tf.nn.softmax(tf.matmul(x, weights(16, 10)) + bias(10))}


def classifier(image: Any) -> Any:
    return network(image, False)


def classifier_v2(image: Any) -> Any:
    return network(image, True)


def loop(x: Any) -> Any:
    matrix = np.random.default_rng(7).normal(0, 0.4, (8, 8)).astype(np.float32)
    return tf.while_loop(lambda i, _: i < 4, lambda i, h: (i + 1, tf.tanh(h @ matrix + x)), (0, x))[1]


def flex(x: Any) -> Any:
    return tf.nn.softmax(tf.math.erf(x * 2.0))


def product(x: Any) -> Any:
    return tf.reduce_prod(x, axis=1)


def main() -> None:
    random = np.random.default_rng(0)
    images = [random.uniform(-1, 1, IMAGE).astype(np.float32) for _ in range(32)]
    factors = [random.uniform(0.5, 2, (1, 4)).astype(np.float32) for _ in range(64)]
    models = {
        "classifier": inspector.convert(classifier, NEW, inputs=[IMAGE]),
        "classifier_v2": inspector.convert(classifier_v2, NEW, inputs=[IMAGE]),
        "classifier_int8": inspector.convert(classifier_v2, NEW, quantize="int8", calibration=images),
        "loop": inspector.convert(loop, NEW, inputs=[(1, 8)]),
        "flex": inspector.convert(flex, OLD, inputs=[(1, 8)], flex=True),
        "product": inspector.convert(product, OLD, quantize="int8", calibration=factors),
    }
    for name, model in models.items():
        print(model.save(FOLDER / f"{name}.tflite"), model.size, "bytes")


if __name__ == "__main__":
    main()
