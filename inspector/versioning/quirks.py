"""Nodes that an old kernel gets wrong or fails on, although no version marks them. Each row was measured."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from inspector.model.columns import Column
from inspector.model.model import Model
from inspector.model.opcodes import Opcode
from inspector.versioning import traits
from inspector.versioning.nodes import OpBatch, Slot
from inspector.versioning.rule import (
    CAST_TO_INT32,
    COMPUTE_IN_FLOAT32,
    KEEP_FLOAT,
    USE_INT8,
    of_type,
    off,
    on,
    option,
)
from inspector.versioning.support import generation, releases
from inspector.versioning.support_table import Support
from inspector.versioning.traits import INPUT, OUTPUT, WEIGHTS, Condition, Fact, RankOf, holding
from inspector.versioning.weighted_rules import (
    BIAS,
    HYBRID,
    NO_HYBRID,
    PER_CHANNEL,
    PER_TENSOR_DENSE,
    TRANSPOSED_BIAS,
)

WRONG = "computes that wrongly, with no error"
FAILS = "fails on that"


class Quirk(NamedTuple):
    op: str
    fixed_in: str | None
    """The first release that is right. None if the newest is still wrong."""
    trait: str
    """Completes "It ..."."""
    effect: str
    """What an affected release does."""
    avoid: str
    conditions: tuple[Condition, ...]
    since: str | None = None
    """The first release that is wrong, if earlier ones were right."""

    def reason(self, target: str) -> str:
        return f"It {self.trait}, and {target} {self.effect}."

    def affects(self, support: Support) -> bool:
        first = releases().index(self.since) if self.since else 0
        end = releases().index(self.fixed_in) if self.fixed_in else None
        return generation(support) in releases()[first:end]


_DILATED = on(Fact("a dilation above 1", traits.is_dilated))
_INT8, _INT16 = of_type(INPUT, "int8"), of_type(INPUT, "int16")
_PLAIN = off(Fact("a scale", traits.has_scale))
_ODD_SCALE = on(Fact("a scale that is no power of two", traits.has_odd_scale))
_ONE_SCALE = off(PER_CHANNEL.trait)
_CHANNELS = off(Fact("a single channel", traits.has_one_last_channel, WEIGHTS))
_NO_MATRIX = Condition(RankOf(OUTPUT), (0, 1, 2), negated=True)
_TRANSPOSED_INPUT = Slot("inputs", 2, "the input")

QUIRKS = (
    Quirk("FULLY_CONNECTED", "tf-2.10", "is quantized with a scale for each channel", WRONG, PER_TENSOR_DENSE,
          (of_type(INPUT, "int8 int16"), PER_CHANNEL)),
    Quirk("FULLY_CONNECTED", "tf-2.19", "is per-channel 16x8, with an int64 bias and over two dimensions",
          WRONG, PER_TENSOR_DENSE, (_INT16, PER_CHANNEL, of_type(BIAS, "int64"), _NO_MATRIX),
          since="tf-2.10"),
    Quirk("CONV_2D", "tf-2.6", "is dilated, with float input and per-channel int8 weights", WRONG, NO_HYBRID,
          (*HYBRID, PER_CHANNEL, _DILATED)),
    Quirk("CONV_2D", "tf-2.5", "is dilated, with float input and int8 weights", WRONG, NO_HYBRID,
          (*HYBRID, _ONE_SCALE, _DILATED)),
    Quirk("DEPTHWISE_CONV_2D", None, "has float input, and int8 weights with one scale for all channels",
          WRONG, "Keep a scale for each channel, or leave the weights in float32.",
          (*HYBRID, _ONE_SCALE, _CHANNELS)),
    Quirk("TRANSPOSE_CONV", "tf-2.17", "has float input and int8 weights", FAILS, NO_HYBRID,
          (of_type(_TRANSPOSED_INPUT, "float32"), of_type(WEIGHTS, "int8"))),
    Quirk("TRANSPOSE_CONV", "tf-2.9", "is 16x8, with an int32 bias", FAILS, "Keep the default int64 bias.",
          (of_type(_TRANSPOSED_INPUT, "int16"), of_type(TRANSPOSED_BIAS, "int32"))),
    Quirk("LOG_SOFTMAX", "tf-2.6", "is int8", WRONG, KEEP_FLOAT, (_INT8,), since="tf-2.4"),
    Quirk("RESIZE_BILINEAR", "tf-2.5", "is int8, with half_pixel_centers", WRONG, KEEP_FLOAT,
          (_INT8, option("ResizeBilinear", "half_pixel_centers")), since="tf-2.3"),
    *(Quirk(name, "tf-2.5", "is int16, with an input scale that is no power of two", WRONG, USE_INT8,
            (_INT16, _ODD_SCALE)) for name in ("LOGISTIC", "TANH")),
    Quirk("MUL", "tf-2.13", "works on unquantized int16", WRONG, CAST_TO_INT32, (_INT16, _PLAIN)),
    Quirk("ADD", "tf-2.13", "works on unquantized int16", FAILS, CAST_TO_INT32, (_INT16, _PLAIN)),
    Quirk("CAST", "tf-2.5", "reads int16", FAILS, "Feed the model int32 instead.", (_INT16,)),
    Quirk("CONCATENATION", "tf-2.4", "joins booleans", FAILS, CAST_TO_INT32, (of_type(INPUT, "bool"),)),
    Quirk("LEAKY_RELU", "tf-2.3", "is int8", FAILS, KEEP_FLOAT, (_INT8,)),
    Quirk("GELU", "tf-2.20", "is int16", FAILS, USE_INT8, (_INT16,)),
    Quirk("TILE", "tf-2.22", "is int16", FAILS, "Concatenate copies instead.", (_INT16,)),
    Quirk("STRIDED_SLICE", "tf-2.20", "is float16", FAILS, COMPUTE_IN_FLOAT32, (of_type(INPUT, "float16"),)),
)  # fmt: skip

_found: WeakKeyDictionary[Model, dict[Quirk, Column]] = WeakKeyDictionary()


def quirky_rows(model: Model, support: Support | None = None) -> Iterator[tuple[Quirk, Column]]:
    """The quirks that the model meets on a runtime, or on any, each with its rows of the model's columns."""
    found, names = _found.setdefault(model, {}), {each.name for each in model.opcodes}
    for quirk in QUIRKS:
        if quirk.op in names and (support is None or quirk.affects(support)):
            if quirk not in found:
                rows = np.flatnonzero(model.op_columns.where(partial(_is_builtin, quirk.op)))
                found[quirk] = rows[holding(quirk.conditions, OpBatch(model, rows), {})]
            if len(found[quirk]):
                yield quirk, found[quirk]


def _is_builtin(name: str, opcode: Opcode) -> bool:
    return opcode.name == name and opcode.kind == "builtin"
