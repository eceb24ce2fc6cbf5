"""The kinds of attribute that a Flex op has and Python lacks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray


class DType(str):
    """A type's name, as opposed to a string attribute."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True, slots=True)
class Shape:
    dims: tuple[int, ...] | None
    """-1 marks an unknown size; None, an unknown rank."""

    def __str__(self) -> str:
        if self.dims is None:
            return "[unknown rank]"
        return "[" + ", ".join("?" if size < 0 else str(size) for size in self.dims) + "]"


@dataclass(frozen=True, slots=True)
class TensorValue:
    dtype: DType
    shape: Shape
    values: NDArray[Any] | None = field(compare=False)
    """None for a type that has no array form. Flat and short where a last value fills a huge shape."""
    message: bytes = field(repr=False, metadata={"json": False})
    """The serialized TensorProto."""


@dataclass(frozen=True, slots=True)
class Function:
    name: str
    attributes: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Placeholder:
    """Stands for an attribute of the enclosing function."""

    name: str
