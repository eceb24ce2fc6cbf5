"""Between the arrays that a tensor stores and the real numbers that they stand for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.model.graph import Tensor
from inspector.model.quantization import Quantization

_ARRAY_TYPES = frozenset(np.dtype(code).name for code in "?bhiqBHIQefdFD")


def is_number_type(dtype: str) -> bool:
    """Whether numpy has this type."""
    return dtype in _ARRAY_TYPES


def is_array_type(dtype: str) -> bool:
    """Whether values of this type can be passed to a runtime and read from it."""
    return dtype == "string" or is_number_type(dtype)


def can_feed(tensor: Tensor) -> bool:
    return is_array_type(tensor.dtype)


def quantization_of(tensor: Tensor) -> Quantization | None:
    """The quantization that gives the codes a meaning. Converters also leave one on floats, or at 0."""
    known = tensor.subgraph.quantizations
    if tensor.index in known:
        return known[tensor.index]
    found = tensor.quantization if tensor.dtype.startswith(("int", "uint")) else None
    if found and not all(0 < scale < np.inf for scale in found.scales):
        found = None
    if not (found and found.per_channel):  # those would take much memory
        known[tensor.index] = found
    return found


def real_values(tensor: Tensor, array: NDArray[Any]) -> NDArray[Any]:
    quantization = quantization_of(tensor)
    return quantization.dequantize(array) if quantization else array


def encoding(tensor: Tensor) -> tuple[str, object]:
    return tensor.dtype, quantization_of(tensor)


def recode(values: NDArray[Any], source: Tensor, target: Tensor) -> NDArray[Any]:
    """The same real values, as nearly as another tensor can hold them."""
    if encoding(source) == encoding(target):
        return values
    real = real_values(source, values)
    quantization = quantization_of(target)
    with np.errstate(all="ignore"):
        if quantization:
            return quantization.quantize(np.nan_to_num(real), target.dtype)
        return real.astype(target.dtype)
