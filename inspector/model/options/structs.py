"""Options that are a C struct of int32s, copied byte for byte."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from inspector.errors import InputError, did_you_mean
from inspector.model.options.decoded import LayoutError, Span

# The runtime's C enums. Padding is numbered differently in the schema.
_ENUMS = {
    "padding": ("UNKNOWN", "SAME", "VALID"),
    "activation": ("NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT", "SIGMOID"),
}


@dataclass(frozen=True)
class RawStruct:
    fields: tuple[str, ...]
    lengths: tuple[int, ...]
    """How many of the fields each known revision has. The structs only grow."""

    def decode(self, data: bytes) -> dict[str, Any]:
        if len(data) % 4 or len(data) // 4 not in self.lengths:
            sizes = " or ".join(str(4 * length) for length in self.lengths)
            raise LayoutError(f"the struct has {sizes} bytes, not {len(data):,}")
        values: dict[str, Any] = {}
        for name, (number,) in zip(self.fields, struct.iter_unpack("<i", data), strict=False):
            if name in _ENUMS and not 0 <= number < len(_ENUMS[name]):
                raise LayoutError(f"{number} is not a value of {name}")
            values[name] = _ENUMS[name][number] if name in _ENUMS else number
        return values

    def spans(self, data: bytes) -> tuple[Span, ...]:
        items = enumerate(self.decode(data).items())
        return tuple(Span(4 * i, 4 * i + 4, "value", name, value) for i, (name, value) in items)

    def encode(self, values: Mapping[str, Any]) -> bytes:
        """The shortest revision that has every given field. Fields that are not given are zero."""
        for name in values:
            if name not in self.fields:
                raise InputError(f"The struct has no field {name!r}.{did_you_mean(name, self.fields)}")
        length = next(length for length in self.lengths if set(values) <= set(self.fields[:length]))
        return b"".join(_pack(name, values.get(name, 0)) for name in self.fields[:length])


def _pack(name: str, value: Any) -> bytes:
    choices = _ENUMS.get(name, ())
    try:
        return struct.pack("<i", choices.index(value) if isinstance(value, str) else value)
    except (ValueError, struct.error):
        raise InputError(f"{name} takes {', '.join(choices) or 'a 32-bit integer'}, not {value!r}.") from None


_STRIDES = ("padding", "stride_width", "stride_height")
_COMPUTED = tuple(f"computed_padding_{name}" for name in ("width", "height", "width_offset", "height_offset"))
_POOL = RawStruct((*_STRIDES, "filter_width", "filter_height", "activation", *_COMPUTED), (8, 10))

STRUCTS = {
    "Convolution2DTransposeBias": RawStruct((*_STRIDES, "activation", "quantized_bias_type"), (3, 4, 5)),
    "MaxPoolingWithArgmax2D": _POOL,
    "MaxUnpooling2D": _POOL,
    "LiteRtMaxUnpooling2D": _POOL,
}
