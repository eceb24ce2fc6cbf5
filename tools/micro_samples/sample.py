"""A model of one op, described so that it is easy to vary."""

from dataclasses import dataclass, field, replace

import numpy as np

from inspector.model.dtypes import numpy_dtype
from inspector.model.edit.editor import Editor
from inspector.model.edit.entries import options_for_op, tensor_entry
from inspector.model.quantization import Quantization
from inspector.targets.micro.nodes import FIXED_OUTPUTS, SMALL_INTEGERS
from inspector.versioning.support import support_for

STEPS = {"int8": (2**-5, 0), "uint8": (2**-5, 128), "int16": (2**-12, 0), "int4": (0.25, 0), "int2": (1, 0)}
"""The scale and zero point of each quantized type. Each holds the numbers from -2 to 2, or nearly."""
LITERT_VERSIONS = support_for("litert").versions


@dataclass(frozen=True)
class Operand:
    dtype: str
    shape: tuple
    values: np.ndarray | None = None
    """As stored. None for an output or a variable."""
    quantization: Quantization | None = None
    is_constant: bool = False


@dataclass(frozen=True)
class Sample:
    op: str
    inputs: list
    outputs: list
    options: dict = field(default_factory=dict)
    custom_options: bytes = b""
    intermediates: list = field(default_factory=list)
    litert_misreads: bool = False
    """For a form that only Micro has, and that LiteRT runs all the same."""

    def with_options(self, **options):
        return replace(self, options=self.options | options)

    def with_inputs(self, changes):
        return replace(self, inputs=[changes.get(place, old) for place, old in enumerate(self.inputs)])

    def without_scales(self):
        """With small integers that stand for themselves."""

        def plain(operand):
            if operand is None or operand.quantization is None:
                return operand
            values = operand.values
            if values is not None:
                values = (np.abs(values.astype(int)) % 7 + 1).astype(values.dtype)
            return replace(operand, values=values, quantization=None)

        return replace(self, inputs=list(map(plain, self.inputs)), outputs=list(map(plain, self.outputs)))

    @property
    def is_quantized(self):
        return any(x and x.dtype in SMALL_INTEGERS and x.quantization for x in self.inputs + self.outputs)

    def fed(self):
        return [x for x in self.inputs if x and x.values is not None and not x.is_constant]

    def build(self):
        editor = Editor.empty()
        inputs = [_add(editor, operand, is_input=True) for operand in self.inputs]
        outputs = [_add(editor, operand) for operand in self.outputs]
        lowest_version = LITERT_VERSIONS.get(self.op, (1, 1))[0]
        entry = {"opcode_index": editor.opcode(self.op, lowest_version), "inputs": inputs, "outputs": outputs}
        entry |= options_for_op(editor.schema, self.op, self.options)
        if self.custom_options:
            entry["custom_options"] = self.custom_options
        if self.intermediates:
            entry["intermediates"] = [_add(editor, operand) for operand in self.intermediates]
        editor.add_op(entry)
        fed = {id(operand) for operand in self.fed()}
        editor.set_interface([i for i, x in zip(inputs, self.inputs, strict=True) if id(x) in fed], outputs)
        return editor.snapshot(self.op)


def _add(editor, operand, is_input=False):
    if operand is None:
        return -1
    entry = tensor_entry(f"t{len(editor.tensors())}", operand.dtype, operand.shape, operand.quantization)
    if operand.is_constant:
        entry["buffer"] = editor.add_buffer({"data": _packed(operand)})
    elif is_input and operand.values is None:
        entry["is_variable"] = True
    return editor.add_tensor(entry)


def _packed(operand):
    bits = {"int2": 2, "int4": 4}.get(operand.dtype)
    if bits is None:
        return operand.values.tobytes()
    codes = (operand.values.ravel() & (2**bits - 1)).reshape(-1, 8 // bits)
    return (codes << np.arange(0, 8, bits)).sum(axis=1).astype(np.uint8).tobytes()


def steps(scale, zero_point=0):
    return Quantization((scale,), (zero_point,))


def result(dtype, shape, op=""):
    found = FIXED_OUTPUTS.get(op, {}).get(dtype) or STEPS.get(dtype)
    return Operand(dtype, tuple(shape), None, steps(*found) if found else None)


def data(dtype, shape, seed=0, positive=False):
    """Seeded values, none of them near zero, so that any can be a divisor."""
    random = np.random.default_rng(seed)
    real = random.uniform(0.5, 1.7, shape)
    if not positive and (dtype in STEPS or not dtype.startswith("uint")):
        real = real * random.choice([-1, 1], shape)
    if dtype == "bool":
        real = real > 0
    elif dtype in STEPS:
        real = np.trunc(real / STEPS[dtype][0]) + STEPS[dtype][1]
    elif "int" in dtype:
        real = np.round(real * 4)
    return replace(result(dtype, shape), values=np.asarray(real).astype(numpy_dtype(dtype)))


def constant(operand):
    return replace(operand, is_constant=True)


def integers(values, dtype="int32"):
    """A parameter, such as an axis."""
    array = np.asarray(values, dtype)
    return Operand(dtype, array.shape, array, is_constant=True)


def weights(kind, shape, axis=0, seed=1):
    """`kind` is a type, which may be followed by ' per-channel'."""
    dtype, _, per_channel = kind.partition(" ")
    operand = constant(data(dtype, shape, seed))
    if dtype not in STEPS:
        return operand
    scale, zero_point = STEPS[dtype]
    scale /= 8  # so that the sums stay within the output's range
    if not per_channel:
        return replace(operand, quantization=steps(scale, zero_point))
    scales = tuple(scale * np.linspace(0.25, 1.5, shape[axis]))
    return replace(operand, quantization=Quantization(scales, (zero_point,) * len(scales), axis))


def bias(dtype, source, filters, size):
    if dtype is None:
        return None
    if dtype == "float32":
        return constant(data(dtype, (size,), 2))
    scales = np.multiply(
        source.quantization.scale, filters.quantization.scales if filters.quantization else [1]
    )
    values = np.round(np.linspace(-0.5, 0.5, size) / scales).astype(dtype)
    return Operand(dtype, (size,), values, Quantization(tuple(scales), (0,) * len(scales)), True)
