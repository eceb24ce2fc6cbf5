"""The attributes of TensorFlow ops that hold a type."""

from collections.abc import Mapping
from typing import Any

from inspector.errors import InputError, did_you_mean
from inspector.model.options.decoded import TypeCode
from inspector.model.schema import schema_for

# From TensorFlow's op registry: names that hold a type in some op and a number in none.
# Those that another author's op might well use for a number (R, S, U, dt, type) are left out.
_NAMES = """
    DstT Index Rtype SrcT T T1 T2 T3 TI TInput T_threshold Ta Tactivation Targmax Taxis Tb Tbias Tblock_shape
    Tcomplex Tcond Tcrops Tdim Tfilter Tidx Tin Tindex Tindices Tinput Tk Tkey Tkeys Tlabels Tlen Tlhs
    Tmultiples Tnumsegments Tout Toutput Tpaddings Tparams Tperm Treal Trhs Tseed Tsegmentids Tserialized
    Tshape Tshift Tsplits Tsummand Tval Tvalues dtype elem_type element_dtype index_type internal_type
    key_dtype out_idx out_row_splits_type out_type out_values_type output_dtype output_idx_type output_type
    shape_dtype shape_type value_dtype
"""
TYPE_ATTRIBUTES = frozenset(_NAMES.split())


def with_type_names(options: Mapping[str, Any]) -> dict[str, Any]:
    """When the converter exports a TF op as a custom op, it writes types in TFLite's numbering."""
    schema, named = schema_for("tflite"), dict(options)
    for key in TYPE_ATTRIBUTES.intersection(options):
        if type(options[key]) is int and schema.enum_name("TensorType", options[key]):
            named[key] = TypeCode.named(options[key], schema.dtype_name(options[key]))
    return named


def with_type_codes(options: Mapping[str, Any]) -> dict[str, Any]:
    codes = {name.lower(): code for name, code in schema_for("tflite").enums["TensorType"].items()}
    numbered = dict(options)
    for key in TYPE_ATTRIBUTES.intersection(options):
        if isinstance(name := options[key], str):
            if name.lower() in codes:
                numbered[key] = codes[name.lower()]
            elif key.startswith("T"):
                raise InputError(f"{key} holds a type, and {name!r} is none.{did_you_mean(name, codes)}")
    return numbered
