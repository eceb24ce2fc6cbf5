"""Decoding custom options. The file does not say which layout they have; the op's name does."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from inspector.errors import InputError
from inspector.model.opcodes import FLEX_PREFIX
from inspector.model.options import flexbuffer
from inspector.model.options.decoded import CustomOptions, LayoutError
from inspector.model.options.kernels import Kernel, registered_kernels
from inspector.model.options.structs import STRUCTS
from inspector.model.options.type_attributes import with_type_names

EDGETPU_OP = "edgetpu-custom-op"


class _Registered(NamedTuple):
    decode: Callable[[bytes], Any]
    encode: Callable[[Any], bytes] | None


registered_decoders: dict[str, _Registered] = {}


def register_decoder(
    op: str,
    decode: Callable[[bytes], Any] | None,
    *,
    encode: Callable[[Any], bytes] | None = None,
    supplier: str | None = None,
) -> None:
    """Decode an op's options with your own function, in this process. None takes a registration back.

    `encode` lets them be edited by key, and `supplier` names who has the kernel.
    """
    if not isinstance(op, str) or not (decode is None or callable(decode)):
        raise InputError("register_decoder takes an op's name, then a function from bytes to a value.")
    registered_decoders.pop(op, None)
    registered_kernels.pop(op, None)
    if decode:
        registered_decoders[op] = _Registered(decode, encode)
        if supplier:
            registered_kernels[op] = Kernel(supplier, "Register the op with the op resolver.")


def decode_bytes(content: bytes, name: str | None) -> CustomOptions:
    unknown = CustomOptions(name, "unknown", None, content)
    if not content:
        return replace(unknown, layout="empty", value={})
    if name and name in registered_decoders:
        try:
            return replace(unknown, layout="registered", value=registered_decoders[name].decode(content))
        except Exception as error:  # the user's code, on bytes that may be damaged
            return replace(unknown, notes=(f"The registered decoder raised {error!r}.",))
    notes: tuple[str, ...] = ()
    if name in STRUCTS:
        try:
            return replace(unknown, layout="struct", value=STRUCTS[name].decode(content))
        except LayoutError as error:
            notes = (f"Not the usual layout of {name}: {error}.",)
    try:
        parsed = flexbuffer.parse(content)
    except LayoutError as error:
        return _decode_other(replace(unknown, notes=(*notes, f"Not a FlexBuffer: {error}.")))
    return _interpret(CustomOptions(name, "flexbuffer", parsed.value, content, notes=notes + parsed.notes))


def _decode_other(unknown: CustomOptions) -> CustomOptions:
    if unknown.op != "DISPATCH_OP":
        return unknown
    from inspector.model.options.compiled import decode_old_dispatch

    try:
        return replace(unknown, layout="dispatch", value=decode_old_dispatch(unknown.data), notes=())
    except LayoutError:
        return unknown


def _interpret(plain: CustomOptions) -> CustomOptions:
    """Go below the FlexBuffer where the op's name calls for it or, without a name, its content proves it."""
    name, value = plain.op, plain.value
    is_pair = isinstance(value, list) and len(value) == 2 and isinstance(value[0], str)
    try:
        if name.startswith(FLEX_PREFIX) if name else is_pair:
            from inspector.model.options import flex

            attributes, node = flex.decode(value)
            if name or node.get("op") == value[0]:
                op = name or FLEX_PREFIX + value[0]
                return replace(plain, op=op, layout="flex", value=attributes, details=node)
        if name == EDGETPU_OP or (name is None and "4" in plain):
            from inspector.model.options.compiled import decode_edgetpu

            return replace(plain, op=EDGETPU_OP, layout="edgetpu", value=decode_edgetpu(value))
    except LayoutError as error:
        if name:
            return replace(plain, notes=(*plain.notes, f"Not the usual layout of {name}: {error}."))
    return replace(plain, value=with_type_names(value)) if isinstance(value, dict) else plain
