"""A Flex op's options: a FlexBuffer vector of the TensorFlow op's name and its serialized NodeDef."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from inspector.errors import InputError, did_you_mean
from inspector.model.dtypes import BITS, numpy_dtype
from inspector.model.options import flexbuffer
from inspector.model.options.decoded import LayoutError
from inspector.model.options.flex_values import DType, Function, Placeholder, Shape, TensorValue
from inspector.model.options.tf_protos import DTYPE_CODES, DTYPE_NAMES, node_def_class
from inspector.model.options.type_attributes import TYPE_ATTRIBUTES
from inspector.model.wire.reader import decode_text

MAX_FILL = 4096
"""A TensorProto may list fewer values than its shape holds. The last is repeated up to this many times."""

_LIST_KINDS = ("s", "i", "f", "b", "type", "shape", "tensor", "func")
_VALUE_FIELDS = {
    "float32": "float_val", "float64": "double_val", "int64": "int64_val", "bool": "bool_val",
    "uint32": "uint32_val", "uint64": "uint64_val", "complex64": "scomplex_val", "complex128": "dcomplex_val",
    "float16": "half_val", "bfloat16": "half_val",
    **dict.fromkeys(("int32", "int16", "int8", "uint16", "uint8"), "int_val"),
}  # fmt: skip


def _parse_node(vector: Any) -> Any:
    if not (isinstance(vector, list) and len(vector) == 2 and isinstance(vector[0], str)):
        raise LayoutError("they are not a vector of an op's name and a NodeDef")
    try:
        return node_def_class().FromString(flexbuffer.as_bytes(vector[1]))
    except DecodeError:
        raise LayoutError("the NodeDef is damaged") from None


def decode(vector: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The attributes, and the rest of the node."""
    node = _parse_node(vector)
    details = {
        "op": decode_text(node.op),
        "name": decode_text(node.name),
        "inputs": len(node.input),
        "device": decode_text(node.device),
        "original_names": [decode_text(name) for name in node.debug_info.original_node_names],
    }
    return _attributes(node.attr), {key: value for key, value in details.items() if value or key == "inputs"}


def _attributes(entries: Any) -> dict[str, Any]:
    # Protobuf writes a map in no fixed order.
    return {decode_text(e.key): _attribute(e.value) for e in sorted(entries, key=lambda entry: entry.key)}


def _attribute(attribute: Any) -> Any:
    kind = attribute.WhichOneof("value")
    if kind == "list":
        return [_value(kind, item) for kind in _LIST_KINDS for item in getattr(attribute.list, kind)]
    return kind and _value(kind, getattr(attribute, kind))


def _value(kind: str, stored: Any) -> Any:
    match kind:
        case "s":
            try:
                return stored.decode()
            except UnicodeDecodeError:
                return stored
        case "type":
            return DType(DTYPE_NAMES.get(stored, f"type_{stored}"))
        case "shape":
            return Shape(None if stored.unknown_rank else tuple(dim.size for dim in stored.dim))
        case "tensor":
            dtype, shape = _value("type", stored.dtype), _value("shape", stored.tensor_shape)
            return TensorValue(dtype, shape, _tensor_values(stored, dtype, shape), stored.SerializeToString())
        case "func":
            return Function(decode_text(stored.name), _attributes(stored.attr))
        case "placeholder":
            return Placeholder(decode_text(stored))
    return stored


def _tensor_values(tensor: Any, dtype: str, shape: Shape) -> NDArray[Any] | None:
    name, dims = dtype.removeprefix("q"), shape.dims
    if dims is None or len(dims) > 32 or min(dims, default=0) < 0:
        return None
    try:
        if name == "string" and not tensor.tensor_content:
            values = np.array(list(tensor.string_val) or [b""], object)
        elif tensor.tensor_content and BITS.get(name, 0) >= 8:
            return np.frombuffer(tensor.tensor_content, numpy_dtype(name)).reshape(dims)
        elif name in _VALUE_FIELDS:
            values = _listed_values(list(getattr(tensor, _VALUE_FIELDS[name])), name)
        else:
            return None
        missing = math.prod(dims) - len(values)
        if missing > MAX_FILL:
            return values
        return np.append(values, values[-1:].repeat(max(missing, 0)))[: math.prod(dims)].reshape(dims)
    except (ValueError, OverflowError):
        return None


def _listed_values(listed: list[Any], name: str) -> NDArray[Any]:
    dtype = numpy_dtype(name)
    if not listed:
        return np.zeros(1, dtype)
    if dtype.kind == "c":  # real and imaginary parts alternate
        return np.array(listed, f"f{dtype.itemsize // 2}").view(dtype)
    return np.array(listed, np.uint16).view(dtype) if "float16" in name else np.array(listed, dtype)


def encode(tf_op: str, attributes: Mapping[str, Any], base: bytes = b"", inputs: int = 0) -> bytes:
    """Options with just these attributes. Their kinds, and the rest of the node, are `base`'s."""
    node = node_def_class()(op=tf_op.encode(), input=[b""] * inputs)
    if base:
        node = _parse_node(flexbuffer.parse(base).value)
    _store_attributes(node.attr, attributes)
    return flexbuffer.write([decode_text(node.op), flexbuffer.BinaryString(node.SerializeToString())])


def _store_attributes(entries: Any, attributes: Mapping[str, Any]) -> None:
    for place in reversed(range(len(entries))):
        if decode_text(entries[place].key) not in attributes:
            del entries[place]
    stored = {decode_text(entry.key): entry.value for entry in entries}
    for key, value in attributes.items():
        try:
            attribute = stored[key] if key in stored else entries.add(key=key.encode()).value
            _store(attribute, value, key in TYPE_ATTRIBUTES)
        except (TypeError, ValueError, AttributeError) as error:
            raise InputError(f"The attribute {key!r} cannot hold {value!r}: {error}.") from None


def _store(attribute: Any, value: Any, holds_type: bool) -> None:
    old_kind = attribute.WhichOneof("value")
    if old_kind == "list":
        old_kind = next((kind for kind in _LIST_KINDS if getattr(attribute.list, kind)), None)
    expected = old_kind or ("type" if holds_type else None)
    is_list = isinstance(value, list | tuple) and attribute.WhichOneof("value") != "shape"
    attribute.Clear()
    attribute.SetInParent()
    if is_list:
        attribute.list.SetInParent()
    elif value is None:
        return
    for item in value if is_list else [value]:
        kind, message = _stored_form(item, expected)
        if is_list:
            getattr(attribute.list, kind).append(message)
        elif kind in ("shape", "tensor", "func"):
            getattr(attribute, kind).CopyFrom(message)
        else:
            setattr(attribute, kind, message)


def _stored_form(value: Any, expected: str | None) -> tuple[str, Any]:
    blank = node_def_class()().attr.add().value
    if isinstance(value, np.generic):
        value = value.item()
    if expected == "shape" and isinstance(value, list | tuple):
        value = Shape(tuple(-1 if size is None else size for size in value))
    if isinstance(value, np.ndarray):
        shape = _stored_form(Shape(value.shape), None)[1]
        dtype = _stored_form(DType(value.dtype.name), None)[1]
        return "tensor", type(blank.tensor)(dtype=dtype, tensor_shape=shape, tensor_content=value.tobytes())
    match value:
        case Shape(None):
            return "shape", type(blank.shape)(unknown_rank=True)
        case Shape(dims):
            return "shape", type(blank.shape)(dim=[{"size": size} if size else {} for size in dims or ()])
        case TensorValue():
            return "tensor", type(blank.tensor).FromString(value.message)
        case Function():
            blank.func.name = value.name.encode()
            _store_attributes(blank.func.attr, value.attributes)
            return "func", blank.func
        case Placeholder():
            return "placeholder", value.name.encode()
        case _ if expected == "type" or isinstance(value, DType):
            if value not in DTYPE_CODES:
                raise ValueError(
                    f"it takes a type's name.{did_you_mean(str(value), DTYPE_CODES)}".rstrip(".")
                )
            return "type", DTYPE_CODES[value]
        case str() | bytes():
            return "s", flexbuffer.as_bytes(value)
        case bool():
            return "b", value
        case int() | float():
            return "f" if expected == "f" or isinstance(value, float) else "i", value
    raise TypeError(f"a {type(value).__name__} is no kind of attribute")
