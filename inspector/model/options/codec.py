"""The public functions on custom options: decoding what a user gives, encoding, and editing."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from inspector.errors import InputError
from inspector.model.graph import Op
from inspector.model.opcodes import FLEX_PREFIX
from inspector.model.options import flexbuffer
from inspector.model.options.decoded import CustomOptions, LayoutError, OptionBytes, Span
from inspector.model.options.decoding import EDGETPU_OP, decode_bytes, registered_decoders
from inspector.model.options.pasted import BytesLike, to_bytes
from inspector.model.options.structs import STRUCTS
from inspector.model.options.type_attributes import with_type_codes


def decode_options(data: BytesLike, op: str | Op | None = None) -> CustomOptions:
    """Decode bytes, a list of byte values, or either of them or hex as pasted text.

    `op` is needed for raw structs and registered decoders. Bytes that fit no layout come back as 'unknown'.
    """
    return decode_bytes(to_bytes(data), _name(op))


def _name(op: str | Op | None) -> str | None:
    if not isinstance(op, str | Op | None):
        raise InputError(f"Expected an op or its name, but got {type(op).__name__}.")
    return op.name if isinstance(op, Op) else op


def encode_options(options: Any, op: str | Op | None = None) -> bytes:
    """The bytes for a mapping or for decoded options: a FlexBuffer, unless `op` has another layout.

    Keys are written in the mapping's order, which changes the bytes and not the meaning.
    A type attribute may be given by name, as in {"T": "int32"}.
    """
    if isinstance(options, CustomOptions):
        return _encode_like(options, options.value)
    if isinstance(op, Op):
        return change_options(op, options, keep_others=False)
    return _encode(options, _name(op))


def change_options(op: Op, options: Any, keep_others: bool) -> bytes:
    """An op's options with other values, each stored as the type that it had."""
    old = op.custom_options
    if isinstance(options, CustomOptions):
        options = options.value if options.layout == old.layout != "unknown" else encode_options(options)
    if isinstance(options, bytes | bytearray | memoryview):
        return bytes(options)
    if isinstance(options, Mapping):
        if keep_others and not isinstance(old.value, Mapping):
            raise InputError(f"The options of {op!r} are not a map. Give bytes, or pass replace=True.")
        changed = {key: flexbuffer.like(old.get(key), value) for key, value in options.items()}
        options = {**old, **changed} if keep_others else changed
    if old.layout in ("empty", "unknown"):
        return _encode(options, op.name, inputs=len(op.input_indices))
    return _encode_like(old, options)


def _encode_like(old: CustomOptions, value: Any) -> bytes:
    if old.layout in ("empty", "unknown"):
        return old.data
    if old.layout == "flexbuffer":
        if isinstance(value, Mapping):  # a key that held text keeps text, even if it is called `dtype`
            value = {
                **value,
                **with_type_codes({k: v for k, v in value.items() if not isinstance(old.get(k), str)}),
            }
        return flexbuffer.write(value)
    if old.layout == "dispatch":
        raise InputError("This form of DISPATCH_OP can only be replaced as bytes.")
    return _encode(value, old.op, old.data)


def _encode(value: Any, name: str | None, base: bytes = b"", inputs: int = 0) -> bytes:
    if name and name in registered_decoders:
        if (encode := registered_decoders[name].encode) is None:
            raise InputError(f"{name} has a registered decoder but no encoder. Pass encode= as well.")
        return bytes(encode(value))
    if name == EDGETPU_OP:
        raise InputError(f"Only the Edge TPU compiler can write the options of {name}.")
    if name and (name in STRUCTS or name.startswith(FLEX_PREFIX)):
        if not isinstance(value, Mapping):
            raise InputError(f"The options of {name} are a mapping, not a {type(value).__name__}.")
        if name in STRUCTS:
            return STRUCTS[name].encode(value)
        from inspector.model.options import flex

        return flex.encode(name.removeprefix(FLEX_PREFIX), value, base, inputs)
    return flexbuffer.write(with_type_codes(value) if isinstance(value, Mapping) else value)


def option_bytes(data: BytesLike | Op | CustomOptions, op: str | Op | None = None) -> OptionBytes:
    """Which bytes of a FlexBuffer or a raw struct hold which key and value."""
    if isinstance(data, Op):
        data = data.custom_options
    options = data if isinstance(data, CustomOptions) else decode_options(data, op)
    content = options.data
    if options.layout == "struct":
        return OptionBytes(content, STRUCTS[options.op or ""].spans(content))
    try:
        spans = flexbuffer.parse(content).spans
    except LayoutError:
        whole = (Span(0, len(content), "unknown", ""),) if content else ()
        return OptionBytes(content, whole, options.notes)
    named = options if options.layout == "flexbuffer" else dict[str, Any]()
    spans = tuple(replace(s, value=named.get(s.path, s.value)) if s.role == "value" else s for s in spans)
    return OptionBytes(content, spans, options.notes)
