"""The parts of TensorFlow's protobuf messages that a Flex op uses, declared without TensorFlow."""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# By DataType number. A reference type adds 100.
_DTYPES = """
    invalid float32 float64 int32 uint8 int16 int8 string complex64 int64 bool qint8 quint8 qint32 bfloat16
    qint16 quint16 uint16 complex128 float16 resource variant uint32 uint64 float8_e5m2 float8_e4m3fn
    float8_e4m3fnuz float8_e4m3b11fnuz float8_e5m2fnuz int4 uint4 int2 uint2 float4_e2m1fn
"""
DTYPE_NAMES = dict(enumerate(_DTYPES.split()))
DTYPE_NAMES |= {code + 100: name + "_ref" for code, name in DTYPE_NAMES.items() if code}
DTYPE_CODES = {name: code for code, name in DTYPE_NAMES.items()}

# Field number: name and type, with * for a repeated field. Text is declared as bytes, which need not be
# UTF-8, and maps as their entries, which keeps their order. Fields that are left out survive an edit.
_ONE_VALUE = {2: "s bytes", 3: "i int64", 4: "f float", 5: "b bool", 6: "type int32", 7: "shape Shape",
              8: "tensor Tensor"}  # fmt: skip
_MESSAGES = {
    "NodeDef": {1: "name bytes", 2: "op bytes", 3: "input bytes*", 4: "device bytes", 5: "attr Entry*",
                6: "debug_info DebugInfo"},
    "DebugInfo": {1: "original_node_names bytes*", 2: "original_func_names bytes*"},
    "Entry": {1: "key bytes", 2: "value AttrValue"},
    "AttrValue": {1: "list List", **_ONE_VALUE, 9: "placeholder bytes", 10: "func Function"},
    "List": {**{number: field + "*" for number, field in _ONE_VALUE.items()}, 9: "func Function*"},
    "Function": {1: "name bytes", 2: "attr Entry*"},
    "Shape": {2: "dim Dim*", 3: "unknown_rank bool"},
    "Dim": {1: "size int64"},
    "Tensor": {1: "dtype int32", 2: "tensor_shape Shape", 4: "tensor_content bytes", 5: "float_val float*",
               6: "double_val double*", 7: "int_val int32*", 8: "string_val bytes*", 9: "scomplex_val float*",
               10: "int64_val int64*", 11: "bool_val bool*", 12: "dcomplex_val double*",
               13: "half_val int32*", 16: "uint32_val uint32*", 17: "uint64_val uint64*"},
}  # fmt: skip


@cache
def node_def_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="flex.proto", package="flex")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        if is_choice := message_name == "AttrValue":
            message.oneof_decl.add(name="value")
        for number, declaration in fields.items():
            name, kind = declaration.rstrip("*").split()
            field = message.field.add(name=name, number=number)
            field.label = field.LABEL_REPEATED if declaration[-1] == "*" else field.LABEL_OPTIONAL
            if kind in _MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, f".flex.{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
                if declaration[-1] == "*" and kind != "bytes":
                    field.options.packed = True
            if is_choice:
                field.oneof_index = 0
    pool = descriptor_pool.DescriptorPool()  # our own, in case the process has TensorFlow's in the default
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("flex.NodeDef"))
