"""The half of the probe that runs inside a runtime. It goes through the interpreter that users import."""

from __future__ import annotations

import importlib
import sys
from typing import Any

_INTERPRETER_MODULES = ("ai_edge_litert.interpreter", "tflite_runtime.interpreter")


def _interpreter(model: bytes, reference: bool = False) -> Any:
    module = _module()
    options = {"experimental_op_resolver_type": module.OpResolverType.BUILTIN_REF} if reference else {}
    return module.Interpreter(model_content=model, **options)


def _module() -> Any:
    import tensorflow as tf

    return sys.modules[tf.lite.Interpreter.__module__]


def has_reference_kernels() -> bool:
    return hasattr(_module(), "OpResolverType")


def refusals(models: list[bytes], allocate: bool, reference: bool) -> list[str]:
    """The error that each model meets; empty for one that is taken."""
    messages = []
    for model in models:
        try:
            interpreter = _interpreter(model, reference)
            if allocate:
                interpreter.allocate_tensors()
            messages.append("")
        except (ValueError, RuntimeError) as error:
            messages.append(str(error) or "refused")
    return messages


def computes(model: bytes, values: list[float]) -> list[float] | None:
    import numpy as np

    try:
        interpreter = _interpreter(model)
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, np.array(values, np.float32))
        interpreter.invoke()
    except (ValueError, RuntimeError):
        return None
    return [float(value) for value in interpreter.get_tensor(1)]


def tensorflow_ops() -> list[str]:
    """The ops that have a CPU kernel, which is what the Flex delegate calls."""
    kernels = importlib.import_module("tensorflow.python.framework.kernels")
    return sorted({k.op for k in kernels.get_all_registered_kernels().kernel if k.device_type != "GPU"})
