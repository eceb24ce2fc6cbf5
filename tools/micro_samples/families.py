"""Ops with the same kind of operands, the types to try on them, and how to vary them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

from inspector.targets.micro.nodes import HIGHEST_RANK, LSTM, WEIGHTED
from tools.micro_samples.sample import steps

TYPES = "float32 int8 int16 uint8 int32 int64 bool float16 uint32 uint16 float64 complex64".split()  # noqa: SIM905
INDEX_TYPES = ("int32", "int64")
ONE_TYPE = [(dtype,) for dtype in TYPES]
WITH_INDEX = list(product(TYPES, INDEX_TYPES))
ACTIVATIONS = ("NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH")
AT_EVERY_RANK = ("broadcast", "keep_num_dims")


def shape_of_rank(rank):
    return (2, 2, 2, 2, 2, 3, 4)[HIGHEST_RANK - rank :]


@dataclass(frozen=True)
class Family:
    ops: list
    make: Callable
    """Gets the op, a shape, the types, and the keywords of one of `variations`."""
    types: list
    lowest_rank: int | None
    """None if the op has only one rank."""
    variations: tuple
    usual_rank: int

    @property
    def may_lack_scales(self):
        """Whether its ops mean anything on integers that are not quantized."""
        return not set(self.ops) & {*WEIGHTED, LSTM, "SVDF", "QUANTIZE", "DEQUANTIZE"}

    def plain(self, op, types):
        return self.make(op, shape_of_rank(self.usual_rank), *types)

    def varied(self, op, types):
        """Samples that are valid, but differ from the plain one."""
        ranks = [] if self.lowest_rank is None else range(self.lowest_rank, HIGHEST_RANK + 1)
        for rank in ranks:
            yield self.make(op, shape_of_rank(rank), *types)
        for keywords in self.variations:
            highest = self.usual_rank if keywords.keys().isdisjoint(AT_EVERY_RANK) else HIGHEST_RANK
            for rank in range(self.usual_rank, highest + 1):
                yield self.make(op, shape_of_rank(rank), *types, **keywords)
        plain = self.plain(op, types)
        yield from _with_computed_inputs(plain)
        yield from _with_other_scales(plain)
        if "fused_activation_function" in plain.options:
            for activation in ACTIVATIONS:
                yield plain.with_options(fused_activation_function=activation)


FAMILIES = []


def family(ops, types=ONE_TYPE, lowest_rank=None, variations=(), usual_rank=4):
    def register(make):
        FAMILIES.append(Family(ops.split(), make, types, lowest_rank, tuple(variations), usual_rank))
        return make

    return register


def _with_computed_inputs(sample):
    if len(sample.inputs) > 4:  # the weights of an LSTM or an SVDF
        return
    for position, operand in enumerate(sample.inputs):
        if operand and operand.is_constant and operand.dtype not in ("int2", "int4"):
            yield sample.with_inputs({position: replace(operand, is_constant=False)})


def _with_other_scales(sample):
    def changed(operand, factor=1, shift=0):
        old = operand.quantization
        shift = -shift if old.zero_points[0] > 0 else shift
        return replace(operand, quantization=steps(old.scale * factor, old.zero_points[0] + shift))

    if all(output.quantization for output in sample.outputs):
        yield replace(sample, outputs=[changed(output, factor=2) for output in sample.outputs])
        yield replace(sample, outputs=[changed(output, shift=20) for output in sample.outputs])
    filters = sample.inputs[1] if sample.op in WEIGHTED else None
    if filters and filters.dtype == "int8" and not filters.quantization.per_channel:
        yield sample.with_inputs({1: changed(filters, shift=20)})
