"""How each tensor type is stored."""

from typing import Any

import numpy as np

BITS = {
    "int2": 2, "int4": 4, "uint4": 4,
    "bool": 8, "int8": 8, "uint8": 8, "float8_e4m3fn": 8, "float8_e5m2": 8,
    "int16": 16, "uint16": 16, "float16": 16, "bfloat16": 16,
    "int32": 32, "uint32": 32, "float32": 32,
    "int64": 64, "uint64": 64, "float64": 64, "complex64": 64, "complex128": 128,
}  # fmt: skip
"""The size of one element, for the types whose elements have one."""


def numpy_dtype(name: str) -> np.dtype[Any]:
    """The type of the arrays that hold a type in `BITS`. Packed integers widen to a byte."""
    if name.startswith(("bfloat", "float8")):
        import ml_dtypes

        dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
        return dtype
    if BITS[name] < 8:
        return np.dtype(np.uint8 if name[0] == "u" else np.int8)
    return np.dtype(name)


def is_float(name: str) -> bool:
    return "float" in name or "complex" in name
