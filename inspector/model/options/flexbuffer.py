"""FlexBuffers, read with the place of every byte.

The flatbuffers package writes them for us. Its reader gives no positions, has no limits, and accepts
most raw structs, so it cannot tell a FlexBuffer from other bytes.
"""

import struct
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from inspector.errors import InputError
from inspector.model.options.decoded import LayoutError, Span
from inspector.model.wire.reader import EscapedText, decode_text

MAX_DEPTH = 64
MAX_VALUES = 200_000
"""Not counting the numbers in typed vectors."""
MAX_SHARING = 16
"""Offsets may alias. All that is read may total this many times the buffer's size."""

NULL, INT, UINT, FLOAT, KEY, STRING, INDIRECT_INT, INDIRECT_UINT, INDIRECT_FLOAT, MAP, VECTOR = range(11)
VECTOR_INT, VECTOR_STRING, VECTOR_INT2, BLOB, BOOL, VECTOR_BOOL = 11, 15, 16, 25, 26, 36
_ELEMENTS = ("int", "uint", "float")
TYPE_NAMES = dict(
    enumerate(
        [
            *(
                "null",
                *_ELEMENTS,
                "key",
                "string",
                *(f"indirect {name}" for name in _ELEMENTS),
                "map",
                "vector",
            ),
            *(f"vector of {name}" for name in (*_ELEMENTS, "key", "string")),
            *(f"vector of {count} {name}" for count in (2, 3, 4) for name in _ELEMENTS),
            *("blob", "bool"),
        ]
    )
) | {VECTOR_BOOL: "vector of bool"}
_WIDTHS = (1, 2, 4, 8)


# Kernels ask for these types by name and get nothing from a near match, so decoded values remember them.
class Unsigned(int):
    pass


class TypedVector(list[Any]):
    pass


class FixedVector(TypedVector):
    pass


class BinaryString(bytes):
    """Stored as a string, though it is not text."""

    def encode(self, _encoding: str = "") -> bytes:
        return bytes(self)  # what the flatbuffers writer calls on a string


class Parsed(NamedTuple):
    value: Any
    spans: tuple[Span, ...]
    notes: tuple[str, ...]


def parse(data: bytes) -> Parsed:
    """Raise LayoutError unless the bytes are a FlexBuffer beyond reasonable doubt."""
    reader = _Reader(data)
    value = reader.root()
    spans = with_gaps(reader.spans, data)
    if unused := sum(span.end - span.start for span in spans if span.role == "unused"):
        # Three bytes make a valid scalar, so many structs end in one. A map with keys is no accident.
        if not (value and isinstance(value, dict)):
            raise LayoutError(f"{unused:,} of the bytes would be left over")
        reader.notes[f"{unused:,} bytes belong to no key or value."] = None
    return Parsed(value, spans, tuple(reader.notes))


def with_gaps(spans: Iterable[Span], data: bytes) -> tuple[Span, ...]:
    """Sort spans, drop those that repeat shared bytes, and fill what is between."""
    covering, reached = [], 0
    for span in sorted(spans, key=lambda span: span.start):
        if span.start > reached:
            is_padding = span.start - reached < 8 and not any(data[reached : span.start])
            covering.append(Span(reached, span.start, "padding" if is_padding else "unused", ""))
            reached = span.start
        if span.end > reached:
            covering.append(span)
            reached = span.end
    return tuple(covering)


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.spans: list[Span] = []
        self.notes: dict[str, None] = {}
        self._bytes_left = 4096 + MAX_SHARING * len(data)
        self._values_left = MAX_VALUES

    def root(self) -> Any:
        size = len(self.data)
        if size < 3 or self.data[-1] not in _WIDTHS:
            raise LayoutError("the last byte is not a width of 1, 2, 4 or 8")
        width = self.data[-1]
        self.spans.append(Span(size - 1, size, "width", "", width))
        return self._element(size - 2 - width, width, size - 2, "", 0)

    def _take(self, start: int, size: int) -> bytes:
        if start < 0 or start + size > len(self.data):
            raise LayoutError("an offset or a length points outside the bytes")
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise LayoutError(f"they would expand more than the limit of {MAX_SHARING} times")
        return self.data[start : start + size]

    def _unsigned(self, start: int, width: int, role: str, path: str) -> int:
        number = int.from_bytes(self._take(start, width), "little")
        self.spans.append(Span(start, start + width, role, path, number))
        return number

    def _element(self, at: int, width: int, type_at: int, path: str, depth: int) -> Any:
        """The value in a slot whose type is stored in a byte of its own."""
        self._values_left -= 1
        if depth > MAX_DEPTH or self._values_left < 0:
            raise LayoutError(f"they pass the limit of {MAX_DEPTH} levels or {MAX_VALUES:,} values")
        kind, log_width = divmod(self._take(type_at, 1)[0], 4)
        if kind not in TYPE_NAMES:
            raise LayoutError(f"byte {type_at} is not a type")
        self.spans.append(Span(type_at, type_at + 1, "type", path, TYPE_NAMES[kind]))
        if kind <= FLOAT or kind == BOOL:
            return self._scalar(at, width, kind, path)
        target, width = at - self._unsigned(at, width, "offset", path), 1 << log_width
        if kind == KEY:
            return self._key(target, "value", path)
        if kind in (STRING, BLOB):
            return self._bytes(target, width, kind, path)
        if kind <= INDIRECT_FLOAT:
            return self._scalar(target, width, kind - INDIRECT_INT + INT, path)
        if kind == MAP:
            return self._map(target, width, path, depth)
        if kind == VECTOR:
            count = self._unsigned(target - width, width, "length", path)
            return self._elements(target, width, count, (f"{path}[{i}]" for i in range(count)), depth)
        return self._typed_vector(target, width, kind, path)

    def _scalar(self, at: int, width: int, kind: int, path: str) -> Any:
        value = self._numbers(at, width, kind, 1)[0]
        self.spans.append(Span(at, at + width, "value", path, value))
        return value

    def _numbers(self, at: int, width: int, kind: int, count: int) -> list[Any]:
        if kind == FLOAT and width < 4:
            raise LayoutError("a float is narrower than 4 bytes")
        code = {INT: "i", FLOAT: "f"}.get(kind, "u")
        numbers: list[Any] = np.frombuffer(self._take(at, count * width), f"<{code}{width}").tolist()
        if kind in (NULL, BOOL) and max(numbers, default=0) > (kind == BOOL):
            raise LayoutError(f"a {TYPE_NAMES[kind]} holds another number")
        if kind == NULL:
            return [None] * count
        if code != "u":
            return numbers
        return list(map(bool if kind == BOOL else Unsigned, numbers))

    def _key(self, start: int, role: str, path: str) -> str:
        end = self.data.find(0, max(start, 0))
        if end < 0:
            raise LayoutError("a key has no end")
        text = decode_text(self._take(start, end + 1 - start)[:-1])
        self.spans.append(Span(start, end + 1, role, _child(path, text) if role == "key" else path, text))
        return text

    def _bytes(self, start: int, width: int, kind: int, path: str) -> str | bytes:
        size = self._unsigned(start - width, width, "length", path)
        content = self._take(start, size)
        value: str | bytes = content
        if kind == STRING:
            if self._take(start + size, 1) != b"\0":
                raise LayoutError("a string has no end")
            try:
                value = content.decode()
            except UnicodeDecodeError:
                value = BinaryString(content)
        self.spans.append(Span(start, start + size + (kind == STRING), "value", path, value))
        return value

    def _elements(self, start: int, width: int, count: int, paths: Iterable[str], depth: int) -> list[Any]:
        types = start + count * width
        return [
            self._element(start + i * width, width, types + i, path, depth + 1)
            for i, path in enumerate(paths)
        ]

    def _targets(self, start: int, width: int, count: int, path: str) -> list[int]:
        self._values_left -= count
        if self._values_left < 0:
            raise LayoutError(f"a length is wrong, or passes the limit of {MAX_VALUES:,} values")
        slots = range(start, start + count * width, width)
        return [slot - self._unsigned(slot, width, "offset", path) for slot in slots]

    def _map(self, start: int, width: int, path: str, depth: int) -> dict[str, Any]:
        of_keys = f"{path} (keys)".lstrip()
        keys_at = start - 3 * width - self._unsigned(start - 3 * width, width, "offset", of_keys)
        key_width = self._unsigned(start - 2 * width, width, "width", of_keys)
        count = self._unsigned(start - width, width, "length", path)
        if (
            key_width not in _WIDTHS
            or self._unsigned(keys_at - key_width, key_width, "length", of_keys) != count
        ):
            raise LayoutError("a map's keys do not match its values")
        places = self._targets(keys_at, key_width, count, of_keys)
        keys = [self._key(place, "key", path) for place in places]
        if len(set(keys)) < count:
            self.notes["A key occurs twice. One value is shown; a kernel may find the other."] = None
        elif keys != sorted(keys):
            self.notes["The keys are not sorted, so a kernel's binary search may miss some."] = None
        values = self._elements(start, width, count, (_child(path, key) for key in keys), depth)
        # In the order that they were written, so that encoding them again gives the same bytes.
        return {keys[i]: values[i] for i in sorted(range(count), key=places.__getitem__)}

    def _typed_vector(self, start: int, width: int, kind: int, path: str) -> TypedVector:
        if VECTOR_INT2 <= kind < BLOB:
            count, element, made = (
                (kind - VECTOR_INT2) // 3 + 2,
                (kind - VECTOR_INT2) % 3 + INT,
                FixedVector(),
            )
        else:
            count, element = self._unsigned(start - width, width, "length", path), kind - VECTOR_INT + INT
            made = TypedVector()  # type: ignore[assignment]
        if element in (KEY, STRING):
            for i, target in enumerate(self._targets(start, width, count, path)):
                made.append(self._key(target, "value", f"{path}[{i}]"))
                if element == STRING:
                    self._mark_length(target, self.spans[-1].end - target - 1, f"{path}[{i}]")
        else:
            made.extend(self._numbers(start, width, element, count))
            self.spans.append(Span(start, start + count * width, "value", path, made))
        return made

    def _mark_length(self, start: int, size: int, path: str) -> None:
        """A typed vector does not say how wide its strings' lengths are. Writers use the narrowest."""
        width = next(width for width in _WIDTHS if size < 256**width)
        self._unsigned(start - width, width, "length", path)


def _child(path: str, key: str) -> str:
    return f"{path[-100:]}.{key[:100]}" if path else key[:100]


def write(value: Any) -> bytes:
    from flatbuffers import flexbuffers

    builder = flexbuffers.Builder()
    try:
        _add(builder, value, 0)
        return bytes(builder.Finish())
    except (ValueError, OverflowError, RuntimeError, TypeError, struct.error) as error:
        raise InputError(f"The options cannot be written as a FlexBuffer: {error}.") from None


def _add(builder: Any, value: Any, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"they nest deeper than the limit of {MAX_DEPTH} levels")
    if isinstance(value, np.ndarray | np.generic):
        value = TypedVector(value.tolist()) if value.ndim == 1 else value.tolist()
    if isinstance(value, Mapping):
        with builder.Map():
            for key, item in value.items():
                if not isinstance(key, str):
                    raise TypeError(f"the key {key!r} is not text")
                builder.Key(key.stored if isinstance(key, EscapedText) else key.encode())
                _add(builder, item, depth + 1)
    elif isinstance(value, FixedVector):
        kind = _element_type(value[0])
        builder.FixedTypedVectorFromElements([float(x) if kind == FLOAT else int(x) for x in value], kind)
    elif isinstance(value, list | tuple):
        with builder.TypedVector() if isinstance(value, TypedVector) else builder.Vector():
            for item in value:
                _add(builder, item, depth + 1)
    elif isinstance(value, BinaryString):
        builder.String(value)
    elif isinstance(value, Unsigned) or (isinstance(value, int) and value >= 2**63):
        builder.UInt(int(value))
    elif value is None or isinstance(value, bool | float | str | bytes | bytearray):
        builder.Add(value)
    elif isinstance(value, int):
        builder.Int(int(value))
    else:
        raise TypeError(f"a {type(value).__name__} has no FlexBuffer form")


def _element_type(number: Any) -> Any:
    from flatbuffers.flexbuffers import Type

    if isinstance(number, float):
        return Type(FLOAT)
    return Type(UINT if isinstance(number, Unsigned) else INT)


def like(old: Any, new: Any) -> Any:
    """A new value in the type of the one that it replaces, where that loses nothing."""
    if type(new) is int and isinstance(old, float):
        return float(new)
    if type(new) is int and isinstance(old, Unsigned) and new >= 0:
        return Unsigned(new)
    if isinstance(old, TypedVector) and isinstance(new, list | tuple):
        items = [like(old[0], item) for item in new] if old else new
        return (type(old) if len(items) == len(old) else TypedVector)(items)
    return new


def as_bytes(value: Any) -> bytes:
    """A string's or a blob's content."""
    if not isinstance(value, str | bytes):
        raise LayoutError("a string was expected")
    return value.encode() if isinstance(value, str) else bytes(value)
