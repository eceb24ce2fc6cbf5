"""Recurrent cells. Their state carries from the first case into the second."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from inspector.investigate.atlas.families.curves import logistic
from inspector.investigate.atlas.operands import Array, Operand, Shape, bias, data, state, weights
from inspector.investigate.atlas.oracle import ACTIVATE
from inspector.investigate.atlas.recipe import (
    Changes,
    Family,
    Output,
    Recipe,
    crossed,
    each,
    fused,
    like,
    output,
    vary,
)

FEEDBACK_SHARES = {"float": 0.0, "dynamic": 0.03, "int8": 0.01, "16x8": 0.01}
"""A quantized cell reads its own rounded output at every step."""
DEPTH, STEPS = 12, 5
BIAS_TYPES = {"float32": "float32", "int8": "int32", "int16": "int64"}
CELL_SCALE = 2.0**-12
KINDS = {
    # The activations, and the weights.
    "float": ("float32", "float32"),
    "dynamic": ("float32", "int8"),
    "int8": ("q8", "int8"),
    "16x8": ("q16", "int8"),
}


def over_time(step: Callable[[Array], Array], x: Array, time_major: bool, backwards: bool = False) -> Array:
    if x.ndim == 2:
        return step(x)
    axis, direction = 0 if time_major else 1, -1 if backwards else 1
    return np.stack([step(now) for now in np.moveaxis(x, axis, 0)[::direction]][::direction], axis)


def _sequence(op: str, kind: str, batch: int, time_major: bool, steps: int = STEPS) -> Operand:
    shape: Shape = (batch, DEPTH)
    if "SEQUENCE" in op:
        shape = (steps, batch, DEPTH) if time_major else (batch, steps, DEPTH)
    return data(KINDS[kind][0], shape, -1.0, 1.5)


def _recipe(
    op: str, kind: str, inputs: list[Any], result: Output, define: Any, options: dict[str, Any]
) -> Recipe:
    if "SEQUENCE" not in op:
        options.pop("time_major", None)
    if not op.startswith("BI"):
        options.pop("merge_outputs", None)
    return Recipe(op, inputs, result, define, options, share=FEEDBACK_SHARES[kind], applies_activation=True)


def _both_ways(forward: Array, backward: Array, merge: bool) -> list[Array]:
    return [np.concatenate([forward, backward], -1)] if merge else [forward, backward]


def rnn(
    op: str,
    kind: str,
    batch: int = 2,
    activation: str = "TANH",
    time_major: bool = False,
    asymmetric: bool = False,
    merge: bool = False,
) -> Recipe:
    def run(x: Array, w: Array, r: Array, b: Array, h: Array, backwards: bool = False) -> Array:
        def step(now: Array) -> Array:
            h[:] = ACTIVATE[activation](now @ w.T + h @ r.T + b)
            return h.copy()

        return over_time(step, x, time_major, backwards)

    def run_both(x: Array, *rest: Any) -> list[Array]:
        return _both_ways(run(x, *rest[:4]), run(x, *rest[4:8], backwards=True), merge)  # type: ignore[misc]

    def cell(seed: int) -> list[Operand]:
        matrices = [weights(KINDS[kind][1], (8, depth), peak=0.3, seed=seed) for depth in (DEPTH, 8)]
        return [*matrices, bias("float32", 8, seed=seed), state("float32", (batch, 8))]

    inputs: list[Operand | None] = [_sequence(op, kind, batch, time_major), *cell(0)]
    if op.startswith("BI"):
        inputs += [*cell(1), None, None, None]
    options = {"time_major": time_major, "asymmetric_quantize_inputs": asymmetric, "merge_outputs": merge}
    define = run_both if op.startswith("BI") else run
    return _recipe(op, kind, inputs, output("float32"), define, options | fused(activation))


def rnn_variants(op: str) -> Iterator[Recipe]:
    changes: Changes = [{"activation": "RELU"}, {"time_major": True}, {"batch": 1}, {"merge": True}]
    yield from vary(rnn, op, "float dynamic", changes)
    yield rnn(op, "dynamic", asymmetric=True)


def lstm_step(
    x: Array, cell: list[Any], h: Array, c: Array, norms: list[Any], activation: str, clip: float
) -> Array:
    """`cell` is the op's inputs 1 to 17. Its gates are in the order input, forget, cell, output."""
    peepholes = [cell[8], cell[9], None, cell[10]]

    def gate(place: int) -> Array:
        total = x @ cell[place].T + h @ cell[4 + place].T
        if peepholes[place] is not None:
            total = total + c * peepholes[place]
        if norms and norms[place] is not None:
            total = (total - total.mean(-1, keepdims=True)) / total.std(-1, keepdims=True) * norms[place]
        return np.asarray(total + cell[11 + place])

    forget = logistic(gate(1))
    admit = 1 - forget if cell[0] is None else logistic(gate(0))
    c[:] = forget * c + admit * ACTIVATE[activation](gate(2))
    if clip:
        c[:] = np.clip(c, -clip, clip)
    result = logistic(gate(3)) * ACTIVATE[activation](c)
    h[:] = result if cell[15] is None else result @ cell[15].T
    return h.copy()


def _lstm_cell(kind: str, x: Operand, units: int, parts: str, seed: int) -> list[Operand | None]:
    dtype = KINDS[kind][1]
    width = 6 if "projection" in parts else units
    direct = [weights(dtype, (units, DEPTH), peak=0.4 + n / 20, seed=seed + n) for n in range(4)]
    feedback = [weights(dtype, (units, width), peak=0.3 + n / 20, seed=seed + 4 + n) for n in range(4)]
    peephole_type = dtype if x.scale is None else "int16"
    peepholes = [weights(peephole_type, (units,), peak=0.5, seed=seed + n) for n in range(3)]
    biases = [bias(BIAS_TYPES[x.dtype], units, x, direct[n], seed=seed + n) for n in range(4)]
    cell: list[Operand | None] = [
        *direct,
        *feedback,
        *(peepholes if "peephole" in parts else [None] * 3),
        *biases,
    ]
    cell += [weights(dtype, (width, units), peak=0.4, seed=seed) if "projection" in parts else None, None]
    if "coupled" in parts:
        cell[0] = cell[4] = cell[8] = cell[11] = None
    return cell


def lstm(
    op: str,
    kind: str,
    batch: int = 2,
    units: int = 8,
    parts: str = "",
    activation: str = "TANH",
    clip: float = 10.0,
    time_major: bool = False,
    asymmetric: bool = False,
    merge: bool = False,
    steps: int = STEPS,
    zero_point: int = -4,
) -> Recipe:
    """`parts` may name coupled (gates), peephole, projection, norm, and short, for a list of 20 inputs."""
    x = _sequence(op, kind, batch, time_major, steps)
    is_integer = x.scale is not None
    limit = min(clip or np.inf, 2**15 * CELL_SCALE) if is_integer else clip

    def run(x: Array, cell: Any, h: Array, c: Array, norms: Any = (), backwards: bool = False) -> Array:
        return over_time(
            lambda now: lstm_step(now, cell, h, c, norms, activation, limit), x, time_major, backwards
        )

    def run_one(x: Array, *rest: Any) -> Array:
        return run(x, rest[:17], rest[17], rest[18], rest[19:])

    def run_both(x: Array, *rest: Any) -> list[Array]:
        forward = run(x, rest[:17], rest[34], rest[35])
        return _both_ways(forward, run(x, rest[17:34], rest[36], rest[37], backwards=True), merge)

    hidden = state(
        KINDS[kind][0],
        (batch, 6 if "projection" in parts else units),
        (2**-15, 0) if kind == "16x8" else (1 / 124, zero_point),
    )
    states = [hidden, state("q16" if is_integer else "float32", (batch, units), (CELL_SCALE, 0))]
    inputs = [x, *_lstm_cell(kind, x, units, parts, 0)]
    if op.startswith("BI"):
        inputs += [*_lstm_cell(kind, x, units, parts, 20), *states, *states, *[None] * 9]
    elif "norm" in parts:
        inputs += [*states, *(weights("float32", (units,), seed=30 + n) for n in range(4))]
    else:
        inputs += [*states, *([] if "short" in parts else [None] * 4)]
    options = {"cell_clip": clip, "time_major": time_major, "asymmetric_quantize_inputs": asymmetric}
    options |= {"merge_outputs": merge}
    define = run_both if op.startswith("BI") else run_one
    recipe = _recipe(op, kind, inputs, like(hidden), define, options | fused(activation))
    if is_integer:  # the last one is the hidden value before any projection
        return replace(recipe, intermediates=[*[output("float32")] * 4, like(hidden)])
    return recipe


def lstm_variants(op: str) -> Iterator[Recipe]:
    changes = [
        *each("parts", "coupled", "peephole", "projection", "short"),
        *each("clip", 0.0, 0.5),
        *each("units", 7, 32),
        {"time_major": True},
        {"batch": 1},
        {"batch": 1, "units": 20, "steps": 28},
        *crossed([{"merge": True}], [{}, {"batch": 1}, {"time_major": True}]),
    ]
    floats = [*changes, *each("parts", "norm", "coupled peephole projection"), {"activation": "RELU"}]
    yield from vary(lstm, op, "float dynamic", floats)
    yield from (lstm(op, "dynamic", asymmetric=True, **change) for change in floats)
    if not op.startswith("BI"):
        yield from vary(lstm, op, "int8", [*changes, *crossed([{"zero_point": 0}], [{}, {"batch": 1}])])
        yield from vary(lstm, op, "16x8", [{"time_major": True}, {"batch": 1}])


def svdf(
    op: str,
    kind: str,
    rank: int = 1,
    batch: int = 2,
    activation: str = "RELU",
    has_bias: bool = True,
    memory: str = "q16",
    asymmetric: bool = False,
) -> Recipe:
    units, length = 6, 4
    filters = units * rank

    def define(x: Array, features: Array, times: Array, b: Array | None, past: Array) -> Array:
        window = past.reshape(batch, filters, length)
        window[:] = np.concatenate([window[..., 1:], (x @ features.T)[..., None]], -1)
        total = (window * times).sum(-1).reshape(batch, units, rank).sum(-1)
        return np.asarray(total + (0 if b is None else b))

    x, dtype = _sequence(op, kind, batch, False), KINDS[kind][1]
    features = weights(dtype, (filters, DEPTH), peak=0.4)
    if kind == "int8":
        past = state(memory, (batch, filters * length), (4 / 127, 0) if memory == "q8" else (4 / 32767, 0))
        times = weights(past.dtype, (filters, length), peak=0.5 if memory == "q8" else 0.25)
        offsets = bias("int32", units, past, times)
    else:
        past, times = state("float32", (batch, filters * length)), weights(dtype, (filters, length))
        offsets = bias("float32", units)
    options = {"rank": rank, "asymmetric_quantize_inputs": asymmetric, **fused(activation)}
    inputs = [x, features, times, offsets if has_bias else None, past]
    return Recipe(op, inputs, output(KINDS[kind][0]), define, options, share=FEEDBACK_SHARES[kind])


def svdf_variants(op: str) -> Iterator[Recipe]:
    changes: Changes = [{"rank": 2}, {"batch": 1}, {"activation": "NONE"}, {"has_bias": False}]
    yield from vary(svdf, op, "float dynamic int8", changes)
    yield from (svdf(op, "dynamic", asymmetric=True), svdf(op, "int8", memory="q8"))


FAMILY: Family = {
    "RNN UNIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_RNN": rnn_variants,
    "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_LSTM": lstm_variants,
    "SVDF": svdf_variants,
}
