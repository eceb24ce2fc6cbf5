"""What a variant should compute, and whether a runtime's answer is that, up to rounding.

The definitions run in float64 on dequantized operands, and call no kernel.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from inspector.investigate.atlas.operands import CASES, ORDINARY, Array, calibrate, code_range
from inspector.investigate.atlas.recipe import Output, Recipe
from inspector.versioning.atlas.table import RIGHT, Outcome

FLOAT_SHARE = {"float32": 1e-4, "float16": 1e-2}
"""The rounding of arithmetic in each type, as a share of the largest output."""
DYNAMIC_RANGE_SHARE = 0.02
"""A dynamic-range kernel rounds its float input to 8 bits."""
TABLE_SHARE = 0.01
"""A 16-bit curve is interpolated from a table of 256 or 512 entries."""

ACTIVATE: dict[str, Callable[[Array], Array]] = {
    "NONE": lambda x: x,
    "RELU": lambda x: np.maximum(x, 0),
    "RELU6": lambda x: np.clip(x, 0, 6),
    "RELU_N1_TO_1": lambda x: np.clip(x, -1, 1),
    "TANH": np.tanh,
}


@dataclass(frozen=True)
class Expected:
    """One output in one case."""

    values: Array
    """Real values, limited to what the tensor can hold. NaN where the definition allows any."""
    output: Output
    peak: float
    """The largest size of a value before the activation, and at least 1."""
    steps: float
    share: float

    def bound(self, arithmetic: str = "float32") -> float:
        """The largest error that is rounding. `arithmetic` is the float type that the runtime computes in."""
        if "int" in self.output.dtype and not self.output.is_quantized:
            return 0.0
        share = self.share + max(FLOAT_SHARE[arithmetic], FLOAT_SHARE.get(self.output.dtype, 0))
        scale, _ = self.output.quantization or (0.0, 0)
        return self.steps * scale + share * self.peak

    def error(self, answer: Array, arithmetic: str = "float32") -> float:
        """The largest error as a share of the largest output, up to 1. Zero if it is within the bound."""
        if self.values.dtype.kind in "bO":
            return float(answer.tolist() != self.values.tolist())
        with np.errstate(all="ignore"):
            scale, zero_point = self.output.quantization or (1.0, 0)
            real = (
                answer.astype(np.complex128 if answer.dtype.kind == "c" else np.float64) - zero_point
            ) * scale
            gaps = np.abs(real - self.values)[~np.isnan(self.values)]
        worst = float(np.nan_to_num(gaps, nan=math.inf).max(initial=0))
        if worst <= self.bound(arithmetic):
            return 0.0
        return min(worst / (_largest(self.values) or 1.0), 1.0)


def expectations(recipe: Recipe) -> list[list[Expected]]:
    """For each case, each output."""
    results = _results(recipe)
    outputs = recipe.outputs if isinstance(recipe.outputs, list) else [recipe.outputs] * len(results[0])
    activation = (
        "NONE" if recipe.applies_activation else recipe.options.get("fused_activation_function", "NONE")
    )
    activate = ACTIVATE[activation]
    outputs = [
        _calibrated(output, activate(values))
        for output, values in zip(outputs, results[ORDINARY], strict=True)
    ]
    return [
        [
            Expected(
                _held(activate(raw), output), output, max(_largest(raw), 1.0), recipe.steps, recipe.share
            )
            for raw, output in zip(case, outputs, strict=True)
        ]
        for case in results
    ]


def _results(recipe: Recipe) -> list[list[Array]]:
    variables = {
        place: operand.real(ORDINARY)
        for place, operand in enumerate(recipe.inputs)
        if operand and operand.source == "variable"
    }
    results = []
    for case in CASES:
        reals = [operand.real(case) if operand else None for operand in recipe.inputs]
        with np.errstate(all="ignore"):
            result = recipe.define(*(variables.get(place, real) for place, real in enumerate(reals)))
        results.append([np.array(each) for each in (result if isinstance(result, list) else [result])])
    return results


def _largest(values: Array) -> float:
    if values.dtype.kind in "bO":
        return 0.0
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


def _calibrated(output: Output, values: Array) -> Output:
    if not output.is_quantized or output.quantization:
        return output
    # Three digits, so that the last bits of a maths library cannot change the model.
    low, high = (float(f"{end:.3g}") for end in (np.nanmin(values), np.nanmax(values)))
    return output._replace(quantization=calibrate(output.dtype, low, high))


def _held(values: Array, output: Output) -> Array:
    if output.quantization is None:
        return np.asarray(values)
    scale, zero_point = output.quantization
    low, high = ((code - zero_point) * scale for code in code_range(output.dtype))
    return np.asarray(np.clip(values, low, high))


def judge(
    expected: Sequence[Sequence[Expected]], answers: Sequence[Sequence[Array]], arithmetic: str = "float32"
) -> Outcome:
    """Both have the outputs of each case."""
    for case, (wanted, got) in enumerate(zip(expected, answers, strict=True)):
        errors = []
        for each, answer in zip(wanted, got, strict=True):
            if answer.shape != each.values.shape:
                return Outcome("wrong", "The output has the wrong shape.", 1.0, case != ORDINARY)
            errors.append(each.error(answer, arithmetic))
        if worst := max(errors, default=0):
            exponent = max(math.floor(math.log10(worst)), -4)
            return Outcome("wrong", "", float(f"1e{exponent}"), case != ORDINARY)
    if all(_is_open(each.values) for case in expected for each in case):
        return Outcome(
            "unjudged", "It runs, and has the right shape. The definition does not fix its values."
        )
    return RIGHT


def _is_open(values: Array) -> bool:
    return values.dtype.kind == "f" and bool(np.isnan(values).all())
