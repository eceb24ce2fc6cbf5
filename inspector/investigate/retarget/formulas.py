"""Ops that an old runtime lacks, spelled out in ops that it has."""

import math
from collections.abc import Sequence

import numpy as np

from inspector.investigate.retarget.site import Site, Value, recipe, require
from inspector.model.weights import MAX_RANK

ERF_P = 0.3275911
ERF_TERMS = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)
"""Abramowitz and Stegun's formula 7.1.26, highest power first. It is within 1.5e-7."""


def _float_input(site: Site) -> Value:
    require(site.input().dtype == "float32")
    return site.input()


def _polynomial(site: Site, x: Value, terms: Sequence[float]) -> Value:
    """With no constant term."""
    result = site.apply("MUL", x, terms[0])
    for term in terms[1:]:
        result = site.apply("MUL", site.apply("ADD", result, term), x)
    return result


def _tail(site: Site, size: Value, stretch: float, weight: float) -> Value:
    """weight * erfc(stretch * size), for a size that is not negative."""
    divisor = site.apply("ADD", site.apply("MUL", size, ERF_P * stretch), 1)
    if "POW" in site.support.versions:
        t = site.apply("POW", divisor, -1)
    else:  # as on TFLite Micro
        t = site.emit("DIV", [site.constant(1, divisor.dtype), divisor], divisor)
    bell = site.apply("EXP", site.apply("MUL", site.apply("MUL", size, size), -(stretch**2)))
    return site.apply("MUL", _polynomial(site, t, [weight * term for term in ERF_TERMS]), bell)


def _sign(site: Site, x: Value) -> Value:
    zero = site.constant(0, x.dtype)
    above, below = (site.emit(test, [x, zero], x.typed("bool")) for test in ("GREATER", "LESS"))
    return site.apply("SUB", site.cast(above, x.dtype), site.cast(below, x.dtype))


@recipe("formula", "GELU", "its formula, in elementary ops")
def gelu(site: Site) -> Value:
    x = _float_input(site)
    formula = _finite_gelu(site, x)
    if x.is_always_finite:
        return formula
    # GELU gives infinity for infinity, and NaN for its negative and for NaN. So does a square root.
    is_finite = site.emit("LESS", [site.apply("ABS", x), site.constant(np.inf, x.dtype)], x.typed("bool"))
    return site.emit(_select(site), [is_finite, formula, site.apply("SQRT", x)], x)


def _select(site: Site) -> str:
    """TFLite Micro has only the later op. On operands of one shape, they are the same."""
    has_only_later = "SELECT" not in site.support.versions and "SELECT_V2" in site.support.versions
    return "SELECT_V2" if has_only_later else "SELECT"


def _keeping_nan(site: Site, x: Value, result: Value) -> Value:
    """Comparisons and clamps turn NaN into a number."""
    if x.is_always_finite:
        return result
    return site.emit(_select(site), [site.emit("EQUAL", [x, x], x.typed("bool")), result, x], x)


def _finite_gelu(site: Site, x: Value) -> Value:
    if site.options.get("approximate"):
        # (1 + tanh(u)) / 2 is the logistic function of 2u.
        slope = 2 * math.sqrt(2 / math.pi)
        factor = site.apply("ADD", site.apply("MUL", site.apply("MUL", x, x), slope * 0.044715), slope)
        return site.apply("MUL", x, site.apply("LOGISTIC", site.apply("MUL", x, factor)))
    size = site.apply("ABS", x)
    loss = site.apply("MUL", size, _tail(site, size, math.sqrt(0.5), 0.5))
    return site.apply("SUB", site.apply("RELU", x), loss)


@recipe("formula", "FlexErf", "a polynomial that is within 1.5e-7 of it")
def erf(site: Site) -> Value:
    x = _float_input(site)
    return site.apply("MUL", site.apply("ADD", _tail(site, site.apply("ABS", x), 1, -1), 1), _sign(site, x))


@recipe("formula", "SIGN", "two comparisons with zero")
def sign(site: Site) -> Value:
    require(site.input().dtype in ("float32", "int32"))
    return _keeping_nan(site, site.input(), _sign(site, site.input()))


@recipe("formula", "RELU_0_TO_1", "a MAXIMUM and a MINIMUM")
def unit_relu(site: Site) -> Value:
    x = _float_input(site)
    return _keeping_nan(site, x, site.clamp(x, 0, 1))


@recipe("formula", "ABS", "the larger of the value and its negative")
def integer_abs(site: Site) -> Value:
    require(site.input().dtype == "int32")
    return site.apply("MAXIMUM", site.input(), site.apply("NEG", site.input()))


@recipe("formula", "ADD", "a subtraction of the negative")
def long_add(site: Site) -> Value:
    require(site.output.dtype == "int64" and site.activation == "NONE")
    return site.emit("SUB", [site.input(), site.apply("NEG", site.input(1))], site.output)


@recipe("formula", "REDUCE_ALL", "not any that is false")
def reduce_all(site: Site) -> Value:
    operands = [site.apply("LOGICAL_NOT", site.input()), site.input(1)]
    return site.apply("LOGICAL_NOT", site.emit("REDUCE_ANY", operands, site.output, **site.options))


@recipe("formula", "WHERE", "its condition compared with zero first")
def numeric_where(site: Site) -> Value:
    x = site.input()
    require(x.dtype in ("float32", "int32", "int64"))
    return site.again([site.emit("NOT_EQUAL", [x, site.constant(0, x.dtype)], x.typed("bool"))], site.output)


@recipe("formula", "BROADCAST_TO", "copies of it, side by side")
def broadcast_to(site: Site) -> Value:
    """Not a product with ones: old kernels turn an infinite product into the largest finite number."""
    x, shape, rank = site.input(), site.input(1), len(site.output.shape)
    require(x.dtype in ("float32", "int32") and len(x.shape) <= rank)
    if shape.is_constant and -1 not in (*x.shape, *site.output.shape):
        padded = (1,) * (rank - len(x.shape)) + x.shape
        copies = site.integers(np.floor_divide(site.output.shape, np.maximum(padded, 1)))
        return site.emit("TILE", [site.reshape(x, padded), copies], site.output) if rank else x
    while len(x.shape) < rank:
        x = site.emit("EXPAND_DIMS", [x, site.integers(0)], x.shaped((1, *x.shape)))
    sizes = site.emit("SHAPE", [x], Value(-1, "int32", (rank,)), out_type="INT32")
    copies = site.apply("DIV", site.cast(shape, "int32"), site.apply("MAXIMUM", sizes, 1))
    return site.emit("TILE", [x, copies], site.output)


@recipe("formula", "BROADCAST_ARGS", "a choice between the two shapes, size by size")
def broadcast_args(site: Site) -> Value:
    output = site.output
    require(len(output.shape) == 1 and 0 < output.shape[0] <= MAX_RANK)

    def padded(shape: Value) -> Value:
        require(len(shape.shape) == 1 and 0 <= shape.shape[0] <= output.shape[0])
        ones = np.ones(output.shape[0] - shape.shape[0])
        return (
            site.emit("CONCATENATION", [site.constant(ones, shape.dtype), shape], output)
            if len(ones)
            else shape
        )

    first, second = padded(site.input()), padded(site.input(1))
    is_one = site.emit("EQUAL", [first, site.constant(1, first.dtype)], output.typed("bool"))
    return site.emit(_select(site), [is_one, second, first], output)


@recipe("formula", "SQUEEZE", "a reshape")
def squeeze(site: Site) -> Value:
    require(site.output.shape)
    return site.reshape(site.input(), site.output.shape)
