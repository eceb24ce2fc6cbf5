"""The half of the probe that runs inside a runtime, through the worker's own interpreter."""

from __future__ import annotations

import importlib
from typing import Any

session: Any = globals().get("session")
"""Provided by the worker."""


def has_reference_kernels(model: bytes) -> bool:
    try:
        session.load("reference", 0, model)
    except Exception as error:
        return type(error).__name__ != "Unsupported"
    return True


def refusals(models: list[bytes], allocate: bool, reference: bool) -> list[str]:
    """The error that each model meets; empty for one that is taken."""
    messages = []
    for model in models:
        try:
            session.load("reference" if reference else "default", 0, model)
            if allocate:
                session.prepare([], op_count=1)
            messages.append("")
        except (ValueError, RuntimeError) as error:
            messages.append(str(error) or "refused")
    return messages


def computes(model: bytes, values: Any) -> Any:
    try:
        session.load("default", 0, model)
        session.prepare([], op_count=1)
        [(_, stack)] = session.invoke([0], [([0], values[None])], [1])["outputs"]
        return stack[0].tolist()
    except (ValueError, RuntimeError):
        return None


def tensorflow_ops() -> list[str]:
    """The ops that have a kernel, which is what the Flex delegate calls. Empty if it cannot be told."""
    try:
        kernels = importlib.import_module("tensorflow.python.framework.kernels")
    except ImportError:
        return []
    names = {k.op for k in kernels.get_all_registered_kernels().kernel if k.device_type != "GPU"}
    # oneDNN registers its own forms of ops according to the processor, and no model names them.
    return sorted(name for name in names if "Mkl" not in name and "OneDnn" not in name)
