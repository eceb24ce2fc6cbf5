"""Results as plain data, for JSON."""

import dataclasses
import math
import os
from collections.abc import Mapping, Sequence, Set
from functools import singledispatch
from typing import Any

import numpy as np

from inspector.model.graph import Op, Tensor
from inspector.model.model import Model
from inspector.results import Judged
from inspector.views.render.document import load_view


def as_data(value: object) -> Any:
    load_view(value)
    return plain(value)


@singledispatch
def plain(value: Any) -> Any:
    """A dataclass gives its public fields, except those marked `metadata={"json": False}`, and its verdict.

    A view module registers its own form where that will not do.
    """
    if dataclasses.is_dataclass(value):
        names = [
            f.name for f in dataclasses.fields(value) if f.name[0] != "_" and f.metadata.get("json", True)
        ]
        if isinstance(value, Judged):
            names += ["ok", "basis"]
        return {name: as_data(getattr(value, name)) for name in names}
    if isinstance(value, np.ndarray | np.generic):
        return as_data(value.tolist())
    if isinstance(value, bytes | memoryview):
        return {"hex": value.hex()}
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)  # JSON has no NaN or infinity
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, Mapping):
        return {str(key): as_data(item) for key, item in value.items()}
    if isinstance(value, Sequence | Set):
        return [as_data(item) for item in (sorted(value) if isinstance(value, Set) else value)]
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


@plain.register
def _(model: Model) -> Any:
    """A model that another result refers to. `views.model` gives the full summary of one shown alone."""
    return {"name": model.name, "format": model.format, "size": model.size}


@plain.register
def _(op: Op) -> Any:
    return {"subgraph": op.subgraph.index, "index": op.index, "name": op.name, "version": op.version}


@plain.register
def _(tensor: Tensor) -> Any:
    fields = ("index", "name", "dtype", "shape", "shape_signature", "quantization")
    return {field: as_data(getattr(tensor, field)) for field in fields}
