"""The ways in which converters and quantizers store an op that has weights."""

from dataclasses import replace
from typing import NamedTuple

from inspector.investigate.atlas.operands import Operand, Shape, bias, data, sparse, weights
from inspector.investigate.atlas.oracle import DYNAMIC_RANGE_SHARE


class Scheme(NamedTuple):
    activations: str
    weights: str
    scales: str
    bias: str
    unpacked_by: str = ""
    sparse_block: int = 0

    @property
    def share(self) -> float:
        is_dynamic_range = self.activations == "float32" and "int" in self.weights
        return DYNAMIC_RANGE_SHARE if is_dynamic_range else 0.0

    def operands(
        self, shape: Shape, kernel: Shape, axis: int = 0, has_bias: bool = True, is_constant: bool = True
    ) -> tuple[Operand, Operand, Operand | None]:
        """The input, the weights, whose output channels are along `axis`, and the bias."""
        source = data(self.activations, shape, -1.0, 1.5)
        stored = weights(self.weights, kernel, self.scales, axis)
        offsets = bias(self.bias, kernel[axis], source, stored) if has_bias else None
        if offsets and self.bias == "float16":
            offsets = replace(offsets, unpacked_by=self.unpacked_by)
        if self.sparse_block:
            stored = sparse(stored, self.sparse_block)
        stored = replace(stored, unpacked_by=self.unpacked_by)
        return source, stored.constant(is_constant or not self.may_be_computed), offsets

    @property
    def may_be_computed(self) -> bool:
        is_packed = self.weights in ("int4", "int2") or self.unpacked_by or self.sparse_block
        return not (is_packed or self.share or self.scales == "channel")

    @property
    def bias_option(self) -> dict[str, str]:
        return {"quantized_bias_type": "INT32"} if (self.activations, self.bias) == ("q16", "int32") else {}


SCHEMES = {
    "float": Scheme("float32", "float32", "one", "float32"),
    "half": Scheme("float16", "float16", "one", "float16"),
    "half-weights": Scheme("float32", "float16", "one", "float16", "DEQUANTIZE"),
    "half-weights-bias32": Scheme("float32", "float16", "one", "float32", "DEQUANTIZE"),
    "weights-only": Scheme("float32", "int8", "channel", "float32", "DEQUANTIZE"),
    "densified": Scheme("float32", "float32", "one", "float32", "DENSIFY", 1),
    "uint8": Scheme("qu8", "uint8", "one", "int32"),
    "int8": Scheme("q8", "int8", "one", "int32"),
    "int8-channel": Scheme("q8", "int8", "channel", "int32"),
    "8x4": Scheme("q8", "int4", "one", "int32"),
    "8x4-channel": Scheme("q8", "int4", "channel", "int32"),
    "8x2-channel": Scheme("q8", "int2", "channel", "int32"),
    "16x8": Scheme("q16", "int8", "one", "int64"),
    "16x8-channel": Scheme("q16", "int8", "channel", "int64"),
    "16x8-bias32": Scheme("q16", "int8", "one", "int32"),
    "16x8-channel-bias32": Scheme("q16", "int8", "channel", "int32"),
    "16x4-channel": Scheme("q16", "int4", "channel", "int64"),
    "dynamic": Scheme("float32", "int8", "one", "float32"),
    "dynamic-channel": Scheme("float32", "int8", "channel", "float32"),
    "dynamic4": Scheme("float32", "int4", "one", "float32"),
    "dynamic4-channel": Scheme("float32", "int4", "channel", "float32"),
    "dynamic4-block": Scheme("float32", "int4", "block", "float32"),
    "dynamic2-channel": Scheme("float32", "int2", "channel", "float32"),
    "sparse": Scheme("float32", "float32", "one", "float32", "", 1),
    "sparse-1x4": Scheme("float32", "float32", "one", "float32", "", 4),
    "sparse-int8": Scheme("q8", "int8", "one", "int32", "", 16),
    "sparse-int8-channel": Scheme("q8", "int8", "channel", "int32", "", 16),
}

COMMON = (
    "float half-weights weights-only uint8 int8 int8-channel 16x8 16x8-channel 16x8-bias32 "
    "16x8-channel-bias32 dynamic dynamic-channel"
)
