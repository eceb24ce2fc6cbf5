"""Runs in TensorFlow: one network, saved in each form that `convert` takes."""

import tensorflow as tf


def save_sources(folder):
    model = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(2, kernel_initializer="ones")])
    model.save(folder + "/saved")
    model.save(folder + "/keras.h5")
    with tf.Graph().as_default() as graph:
        tf.matmul(tf.compat.v1.placeholder(tf.float32, [1, 4], "x"), tf.ones([4, 2]), name="y")
    for name in ("frozen.pb", "frozen.pbtxt"):
        tf.io.write_graph(graph, folder, name, as_text=name.endswith("txt"))
