"""Observes, inside a TensorFlow 2.10.1, each behaviour that the patch changes."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.lite.python.optimize.calibrator import Calibrator
from tensorflow.lite.tools import flatbuffer_utils

REDUCE_PROD = 81
SAMPLES = np.linspace(0.5, 1.5, 16, dtype=np.float32)[:, None, None].repeat(4, axis=2)


def convert_product(ops: Any, io_type: Any, new_quantizer: bool = True) -> bytes:
    product = tf.function(lambda x: tf.reduce_prod(x, axis=1), autograph=False)
    function = product.get_concrete_function(tf.TensorSpec([1, 4]))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], product)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([sample] for sample in SAMPLES)
    converter.target_spec.supported_ops = [ops]
    converter.inference_input_type = converter.inference_output_type = io_type
    converter.experimental_new_quantizer = new_quantizer
    return bytes(converter.convert())


def restamp(model: bytes, version: int) -> bytes:
    tree = flatbuffer_utils.convert_bytearray_to_object(bytearray(model))
    for opcode in tree.operatorCodes:
        if max(opcode.builtinCode, opcode.deprecatedBuiltinCode) == REDUCE_PROD:
            opcode.version = version
    return bytes(flatbuffer_utils.convert_object_to_bytearray(tree))


def verdict_on(load: Any, model: bytes) -> str:
    try:
        load(model)
    except ValueError as error:
        return "refused" if "'REDUCE_PROD' version '2'" in str(error) else str(error)
    return "accepted"


def computes_product(model: bytes) -> str:
    interpreter = tf.lite.Interpreter(model_content=model)
    interpreter.allocate_tensors()
    (x,), (y,) = interpreter.get_input_details(), interpreter.get_output_details()
    (x_scale, x_zero), (y_scale, y_zero) = x["quantization"], y["quantization"]
    codes = np.round(np.array([[0.8, 1.4, 1.2, 1.1]]) / x_scale + x_zero)
    interpreter.set_tensor(x["index"], codes.astype(x["dtype"]))
    interpreter.invoke()
    exact = np.prod((codes - x_zero) * x_scale) / y_scale + y_zero
    steps = abs(float(interpreter.get_tensor(y["index"]).item()) - exact)
    return "right" if steps <= 3 else f"{steps:.0f} steps off"


def observe() -> dict[str, Any]:
    sets, resolvers = tf.lite.OpsSet, tf.lite.experimental.OpResolverType
    models = {
        "int8": convert_product(sets.TFLITE_BUILTINS_INT8, tf.int8),
        "older quantizer": convert_product(sets.TFLITE_BUILTINS_INT8, tf.int8, new_quantizer=False),
        "int16": convert_product(sets.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8, tf.int16),
    }
    loaders = {
        "interpreter": lambda model: tf.lite.Interpreter(model_content=model),
        "reference kernels": lambda model: tf.lite.Interpreter(
            model_content=model, experimental_op_resolver_type=resolvers.BUILTIN_REF
        ),
        "calibrator": Calibrator,
    }
    version_2 = restamp(models["int8"], 2)
    return {
        "models": models,
        "version_2": {name: verdict_on(load, version_2) for name, load in loaders.items()},
        "products": {name: computes_product(models[name]) for name in ("int8", "int16")},
    }
