"""Functions of one tensor: activations, elementary functions and normalizations."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from inspector.investigate.atlas.operands import QUANTIZED, Array, Shape, data
from inspector.investigate.atlas.oracle import ACTIVATE, TABLE_SHARE
from inspector.investigate.atlas.recipe import (
    SHAPES,
    Changes,
    Family,
    Recipe,
    crossed,
    each,
    like,
    output,
    vary,
)

ALL = "float32 q8 qu8 q16 float16"
SIGNED = "float32 q8 q16 float16"
FLOATS = "float32 float16"
LARGE = (-30.0, 30.0, 1e-3)
HALVES = (-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 3.0)


def logistic(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def gelu(x: Array, approximate: bool = False) -> Array:
    if approximate:
        return np.asarray(x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))))
    return np.asarray(x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2))))


def log_softmax(x: Array) -> Array:
    shifted = x - x.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def softmax(x: Array, beta: float) -> Array:
    return np.asarray(np.exp(log_softmax(beta * x)))


def leaky_relu(x: Array, alpha: float) -> Array:
    return np.where(x > 0, x, alpha * x)


def l2_normalize(x: Array) -> Array:
    return np.asarray(x / np.sqrt((x**2).sum(axis=-1, keepdims=True)))


def local_response(x: Array, radius: int, bias: float, alpha: float, beta: float) -> Array:
    channels = np.arange(x.shape[-1])
    is_near = np.abs(channels[:, None] - channels) <= radius
    return np.asarray(x / (bias + alpha * (x**2 @ is_near)) ** beta)


class Curve(NamedTuple):
    define: Callable[..., Any]
    kinds: str
    edges: tuple[float, ...] = ()
    is_positive: bool = False
    """Whether it is defined only above zero."""
    is_linear: bool = False
    """Whether it is made of straight pieces, and so needs no table."""
    options: Changes = ({},)


_RESPONSES = crossed(
    [{"radius": 2, "bias": 1.0, "alpha": 0.2, "beta": 0.75}], [{}, {"beta": 1.0}, {"radius": 5}]
)
CURVES = {
    "ABS": Curve(np.abs, f"{SIGNED} int16 int32", is_linear=True),
    "NEG": Curve(np.negative, f"{FLOATS} int32 int64"),
    "SIGN": Curve(np.sign, "float32 float64 int32"),
    "SQUARE": Curve(np.square, f"{FLOATS} int32"),
    "SQRT": Curve(np.sqrt, SIGNED, (0.0, 900.0), is_positive=True),
    "RSQRT": Curve(lambda x: x**-0.5, SIGNED, (0.01, 900.0), is_positive=True),
    "LOG": Curve(np.log, SIGNED, (1e-3, 900.0), is_positive=True),
    "EXP": Curve(np.exp, SIGNED, (-30.0,)),
    "SIN": Curve(np.sin, FLOATS, LARGE),
    "COS": Curve(np.cos, FLOATS, LARGE),
    "CEIL": Curve(np.ceil, FLOATS, HALVES),
    "FLOOR": Curve(np.floor, FLOATS, HALVES),
    "ROUND": Curve(np.rint, FLOATS, HALVES),
    "RELU": Curve(ACTIVATE["RELU"], ALL, LARGE, is_linear=True),
    "RELU6": Curve(ACTIVATE["RELU6"], ALL, LARGE, is_linear=True),
    "RELU_N1_TO_1": Curve(ACTIVATE["RELU_N1_TO_1"], "float32 q8 qu8 float16", LARGE, is_linear=True),
    "RELU_0_TO_1": Curve(lambda x: np.clip(x, 0, 1), "float32 q8 qu8 float16", LARGE, is_linear=True),
    "LEAKY_RELU": Curve(leaky_relu, ALL, LARGE, is_linear=True, options=each("alpha", 0.2, 1.5, -0.5, 0.0)),
    "ELU": Curve(lambda x: np.where(x > 0, x, np.expm1(x)), "float32 q8 float16", LARGE),
    "GELU": Curve(gelu, ALL, LARGE, options=each("approximate", False, True)),
    "HARD_SWISH": Curve(lambda x: x * np.clip(x + 3, 0, 6) / 6, ALL, LARGE),
    "TANH": Curve(np.tanh, ALL, (-100.0, 100.0, 1e-3)),
    "LOGISTIC": Curve(logistic, ALL, (-100.0, 100.0, 1e-3)),
    "SOFTMAX": Curve(softmax, ALL, (-100.0, 100.0), options=each("beta", 1.0, 0.5, 2.0)),
    "LOG_SOFTMAX": Curve(log_softmax, ALL, (-100.0, 100.0)),
    "L2_NORMALIZATION": Curve(l2_normalize, "float32 q8 qu8"),
    "LOCAL_RESPONSE_NORMALIZATION": Curve(local_response, "float32", options=_RESPONSES),
    "LOGICAL_NOT": Curve(np.logical_not, "bool"),
    "ZEROS_LIKE": Curve(np.zeros_like, "float32 int32 int64"),
}  # fmt: skip

_PROBABILITY = {"q8": (1 / 256, -128), "qu8": (1 / 256, 0), "q16": (2**-15, 0)}
_UNIT = {"q8": (1 / 128, 0), "qu8": (1 / 128, 128), "q16": (2**-15, 0)}
FIXED_OUTPUTS = {
    "LOGISTIC": _PROBABILITY,
    "SOFTMAX": _PROBABILITY,
    "TANH": _UNIT,
    "L2_NORMALIZATION": _UNIT,
    "LOG_SOFTMAX": {"q8": (1 / 16, 127), "qu8": (1 / 16, 255), "q16": (2**-11, 0)},
}
"""The quantization specification sets these."""
ALONG_AN_AXIS = ("SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION")


def curve(
    op: str,
    kind: str,
    shape: Shape = (1, 3, 5, 7),
    span: tuple[float, float] = (-3.0, 7.0),
    options: dict[str, Any] | None = None,
    keeps_scale: bool = False,
    scale: float | None = None,
) -> Recipe:
    row = CURVES[op]
    chosen = options or row.options[0]
    low, high = span
    if row.is_positive:
        low = high / 16
    if op == "EXP":
        high = min(high, 3.0)
    x = data(kind, shape, low, high, edges=row.edges, quantization=(scale, 0) if scale else None)
    result = like(x) if keeps_scale else output(kind, FIXED_OUTPUTS.get(op, {}).get(kind))
    share = TABLE_SHARE if kind == "q16" and not row.is_linear else 0.0
    return Recipe(op, [x], result, lambda x: row.define(x, **chosen), chosen, share=share)


def curve_variants(op: str) -> Iterator[Recipe]:
    row = CURVES[op]
    if op == "LOCAL_RESPONSE_NORMALIZATION":  # it takes only four dimensions
        yield from vary(curve, op, row.kinds, each("options", *row.options))
        return
    ranks = (1, 2, 3, 5) if op in ALONG_AN_AXIS else (1, 2, 5)
    changes = [*each("options", *row.options), *each("shape", (1, 2, 3, 32))]
    changes += each("shape", *(SHAPES[rank] for rank in ranks))
    if op in ALONG_AN_AXIS:
        changes += each("shape", (1, 3, 5, 1), (1, 1, 2, 1000))
    spans = each("span", (-0.9, 1.1), (0.0, 1.0), (0.0, 6.0), (-25.0, 20.0))
    for kind in row.kinds.split():
        further = spans if kind in QUANTIZED else each("shape", SHAPES[1 if op in ALONG_AN_AXIS else 0])
        if kind in QUANTIZED and op in ("ABS", "RELU", "RELU6"):
            further = [*further, {"keeps_scale": True}]
        if kind == "q16" and op in ("TANH", "LOGISTIC"):
            further = [*further, {"scale": 2**-12}]
        yield from vary(curve, op, kind, changes + further if kind != "float16" else [])
    if op == "SOFTMAX":
        yield replace(curve(op, "q8"), outputs=output("q16", (2**-16, -(2**15))), share=TABLE_SHARE)


FAMILY: Family = {" ".join(CURVES): curve_variants}
