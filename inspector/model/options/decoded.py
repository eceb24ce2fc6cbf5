"""Custom options once they are decoded."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from inspector.display import Displayable

OptionLayout = Literal[
    "empty", "flexbuffer", "flex", "struct", "edgetpu", "dispatch", "registered", "unknown"
]


class LayoutError(ValueError):
    """The bytes do not have the layout that was tried. The message says what gave that away."""


class TypeCode(int):
    """A TFLite TensorType number that shows as its name, and equals both."""

    name: str

    @classmethod
    def named(cls, code: int, name: str) -> Self:
        made = cls(code)
        made.name = name
        return made

    def __repr__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        return other == self.name if isinstance(other, str) else int(self) == other

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = int.__hash__


@dataclass(frozen=True, repr=False, eq=False)
class CustomOptions(Displayable, Mapping[str, Any]):
    """Reads as a mapping where the options are one. Equal options mean the same, whatever their bytes."""

    view = "options"

    op: str | None
    layout: OptionLayout
    value: Any
    """Usually a dict; a Flex op's attributes. None if the layout is unknown."""
    data: bytes
    details: Mapping[str, Any] = field(default_factory=dict)
    """What the bytes hold besides the options, such as the name of a Flex op's node."""
    notes: tuple[str, ...] = ()

    @property
    def _entries(self) -> Mapping[str, Any]:
        return self.value if isinstance(self.value, Mapping) else {}

    def __getitem__(self, key: str) -> Any:
        return self._entries[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __bool__(self) -> bool:
        return bool(self.data)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, CustomOptions):
            return self.layout != "unknown" and bool(self.value == other)
        if self.data == other.data and self.layout == other.layout:
            return True  # which also covers NaN
        return "unknown" not in (self.layout, other.layout) and bool(self.value == other.value)


@dataclass(frozen=True, slots=True)
class Span:
    start: int
    end: int
    role: str
    """'key', 'value', 'length', 'offset', 'type', 'width', 'padding', 'unused' or 'unknown'."""
    path: str
    """The key or element that the bytes belong to; empty for the root."""
    value: Any = None


@dataclass(frozen=True, repr=False)
class OptionBytes(Displayable):
    """Which bytes hold what."""

    view = "options"

    data: bytes
    spans: tuple[Span, ...]
    """In byte order, covering every byte."""
    notes: tuple[str, ...] = ()

    def at(self, position: int) -> Span:
        """The span that holds one byte."""
        position = range(len(self.data))[position]
        return next(span for span in self.spans if span.start <= position < span.end)
