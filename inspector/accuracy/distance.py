"""How far one tensor's values are from another's, where the two may be quantized differently."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy.difference import magnitude
from inspector.accuracy.statuses import Agreement
from inspector.accuracy.tolerance import Tolerance, measure
from inspector.model.graph import Tensor
from inspector.model.values import encoding, quantization_of, real_values


@dataclass(frozen=True, slots=True)
class Distance:
    """From the reference's value of an op's worst output, over all traced cases."""

    agreement: Agreement
    max_error: float = 0.0
    """In real units. Infinite where NaN, shapes or strings differ."""
    steps: float | None = None
    noise: float = 0.0
    """The error's root mean square over the reference's. For plain integers, the share that differ."""
    share: float = 0.0
    """Of the values, those that are not equal."""
    problem: str = ""


def distance(
    want: Sequence[NDArray[Any]],
    got: Sequence[NDArray[Any]],
    source: Tensor,
    own: Tensor,
    tolerance: Tolerance,
) -> Distance:
    """Between the stored values of two tensors, which need not be encoded alike."""
    if (source == own or encoding(source) == encoding(own)) and all(map(np.array_equal, want, got)):
        return Distance("same")
    step = max((q.scale for q in map(quantization_of, (source, own)) if q), default=None)
    want, got = [real_values(source, case) for case in want], [real_values(own, case) for case in got]
    error = measure(own.name, want, got, step, tolerance)
    if error.status == "same":
        return Distance("same")
    if error.max_error is None or not math.isfinite(error.max_error):
        return Distance(error.status, math.inf, None, math.inf, 1.0, error.problem or "holds other strings")
    size = magnitude(zip(want, got, strict=True))
    share = size.changed / size.count
    noise = size.relative if want[0].dtype.kind in "fc" else share
    return Distance(error.status, error.max_error, error.max_steps, noise, share, error.problem)
