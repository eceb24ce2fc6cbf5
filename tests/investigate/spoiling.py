"""Spoiling one layer of a real quantizer's file, in each of the ways that `localize` names."""

import numpy as np

import inspector
from inspector.model.edit.editor import Editor
from inspector.model.edit.entries import options_for_op, tensor_entry
from inspector.model.quantization import Quantization

WAYS = ("clipping", "coarse", "outlier", "joined", "mask", "calibration")
LAYERS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
KEEP_THE_SCALE = ("PAD", "PADV2", "MAX_POOL_2D", "AVERAGE_POOL_2D", "RESHAPE", "TRANSPOSE", "RESIZE_BILINEAR")


def spoil(plain, int8, way, seed, case):
    """The float file, the int8 file, and the name of the tensor that the spoilt op writes in the latter."""
    random = np.random.default_rng([seed, WAYS.index(way)])
    pairs = list(zip(*([op for op in m.ops if op.name in LAYERS] for m in (plain, int8)), strict=True))[:-1]
    if way == "mask":  # a RELU then takes the mask's place
        pairs = [pair for pair in pairs if pair[0].options["fused_activation_function"] != "NONE"]
    original, op = pairs[random.integers(len(pairs))]
    floats, codes = Side(original), Side(op)
    low, high = op.outputs[0].quantization.real_range("int8")
    if way == "clipping":
        factor = random.uniform(0.04, 0.12)
        blamed = codes.rescale(low * factor, high * factor)
    elif way == "coarse":
        factor = random.uniform(60, 120)
        blamed = codes.rescale(low * factor, high * factor)
    elif way == "calibration":  # on data of the other sign, or on blank inputs
        share = random.uniform(0.01, 0.04)
        shifted, blank = ((share - 1) * (high - low), share * (high - low)), (low / 300, high / 300)
        blamed = codes.rescale(*(shifted if random.integers(2) else blank))
    else:
        head = inspector.extract(plain, 0, original.index)
        given = dict.fromkeys(head.signature().inputs, case)
        name = next(n for n, t in head.signature().outputs.items() if t.name == original.outputs[0].name)
        values = inspector.run(head, "litert", given).outputs[name]
        sizes = np.abs(values).reshape(-1, values.shape[-1]).max(axis=0)
        larger = np.argsort(sizes)[len(sizes) // 2 :]
        channel = random.choice(larger[sizes[larger] > 0])  # after a RELU, most channels may be dead
        factor = random.uniform(60, 120)
        if way == "outlier":
            factor *= max(high, -low) / sizes[channel]
        getattr(floats, way)(channel, factor, sizes[channel])
        blamed = getattr(codes, way)(channel, factor, sizes[channel])
    return floats.model(), codes.model(), blamed


def covering(low, high):
    scale = (high - low) / 255
    return Quantization((scale,), (round(-128 - low / scale),))


class Side:
    """One layer of one of the two files, under edit."""

    def __init__(self, op):
        self.op, self.output, self.editor = op, op.outputs[0], Editor(op.subgraph.model)
        self.tensors, self.added = self.editor.tensors(), []
        self.is_int8 = self.output.quantization is not None
        self.range = self.output.quantization.real_range("int8") if self.is_int8 else (0, 1)

    def model(self):
        self.editor.ops()[self.op.index + 1 : self.op.index + 1] = self.added
        return self.editor.finish(self.op.subgraph.model.name)

    def set_quantization(self, index, quantization):
        self.tensors[index]["quantization"] = tensor_entry("", "int8", (), quantization)["quantization"]

    def set_data(self, tensor, values):
        self.tensors[tensor.index]["buffer"] = self.editor.add_buffer({"data": values.tobytes()})

    def rescale(self, low, high):
        """As a quantizer would with that range: ops that keep the scale follow, and so do biases."""
        new, tensors = covering(low, high), [self.output]
        ratio = new.scale / self.output.quantization.scale
        for tensor in tensors:
            self.set_quantization(tensor.index, new)
            for reader in tensor.consumers:
                if reader.name in KEEP_THE_SCALE:
                    tensors.append(reader.outputs[0])
                if reader.name == "PADV2":
                    self.set_quantization(reader.inputs[2].index, new)
                if reader.name in LAYERS and (bias := reader.inputs[2]):
                    self.scale_channels(bias, ratio)
                    self.set_data(
                        bias, np.clip(np.rint(bias.data / ratio), -(2**31), 2**31 - 1).astype(np.int32)
                    )
        self.tensors[self.output.index]["name"] += ";spoilt"
        return self.tensors[self.output.index]["name"]

    def scale_channels(self, tensor, factors):
        old = tensor.quantization
        scales = np.array(old.scales) * factors
        self.set_quantization(tensor.index, Quantization(tuple(scales), old.zero_points, old.axis))

    def tensor(self, name, shape=None, limits=None, **fields):
        """It is int8 if it has limits, and this is the int8 file."""
        quantization = covering(*limits) if limits and self.is_int8 else None
        dtype = "int8" if quantization else "float32"
        entry = tensor_entry(name, dtype, self.output.shape if shape is None else shape, quantization)
        return self.editor.add_tensor(entry | fields)

    def constant(self, values, limits=None):
        stored = covering(*limits).quantize(values, "int8") if limits and self.is_int8 else values
        buffer = self.editor.add_buffer({"data": stored.tobytes()})
        return self.tensor("", values.shape, limits, buffer=buffer, type=stored.dtype.name.upper())

    def emit(self, name, inputs, output, **options):
        entry = {"opcode_index": self.editor.opcode(name), "inputs": inputs, "outputs": [output]}
        self.added.append(entry | options_for_op(self.editor.schema, name, options))
        return output

    def detach(self, limits):
        """The layer writes a new tensor, and the added ops must write its old one."""
        index = self.tensor(f"{self.output.name};spoilt", limits=limits)
        self.tensors[self.output.index]["name"] = "restored/output"
        self.editor.ops()[self.op.index]["outputs"] = [index]
        return index

    def requantized(self, index, output):
        return self.emit("QUANTIZE", [index], output) if self.is_int8 else index

    def outlier(self, channel, factor, size):
        """One channel grows, and a float MUL after the layer shrinks it again."""
        weights, bias = self.op.inputs[1:]
        factors = np.ones(self.output.shape[-1], np.float32)
        factors[channel] = factor
        for tensor in filter(None, (weights, bias)):
            if self.is_int8:
                self.scale_channels(tensor, factors)
            elif tensor == weights and self.op.name != "DEPTHWISE_CONV_2D":
                self.set_data(tensor, (tensor.data.T * factors).T.copy())
            else:
                self.set_data(tensor, tensor.data * factors)
        if self.op.options["fused_activation_function"] == "RELU6":
            self.editor.ops()[self.op.index]["builtin_options"]["fused_activation_function"] = "RELU"
        reach = 1.5 * factor * size
        grown = self.detach((-reach if self.range[0] < 0 else 0, reach))
        real = self.emit("DEQUANTIZE", [grown], self.tensor("restored/real")) if self.is_int8 else grown
        shrunk = self.tensor("restored/Mul") if self.is_int8 else self.output.index
        self.requantized(self.emit("MUL", [real, self.constant(1 / factors)], shrunk), self.output.index)
        return self.tensors[grown]["name"]

    def joined(self, channel, factor, size):
        """A large copy is joined to the layer's output, and is cut off again."""
        small, wide = self.detach(self.range), tuple(factor * end for end in self.range)
        gain = self.constant(np.array([factor], np.float32), (0, factor))
        large = self.emit("MUL", [small, gain], self.tensor("large/Mul", limits=wide))
        if self.is_int8:
            small = self.emit("QUANTIZE", [small], self.tensor("small", limits=wide))
        shape = (*self.output.shape[:-1], 2 * self.output.shape[-1])
        both = self.emit("CONCATENATION", [small, large], self.tensor("join/concat", shape, wide), axis=-1)
        begin, sizes = (
            self.constant(np.array(each, np.int32)) for each in ([0] * len(shape), self.output.shape)
        )
        half = self.tensor("restored/Slice", limits=wide) if self.is_int8 else self.output.index
        self.requantized(self.emit("SLICE", [both, begin, sizes], half), self.output.index)
        return "join/concat"

    def mask(self, channel, factor, size):
        """One channel is masked out with a huge negative number, which calibration takes at its word."""
        values = np.zeros(self.output.shape[-1], np.float32)
        values[channel] = lowest = -(10.0 ** (4 + channel % 3))
        mask, limits = self.constant(values, (lowest, 0)), (lowest, self.range[1])
        masked = self.emit("ADD", [self.detach(self.range), mask], self.tensor("masking/add", limits=limits))
        self.emit("RELU", [masked], self.output.index)
        return "masking/add"


def names_it(found, way, blamed):
    top = found.layers[0]
    return top.cause is not None and top.cause.kind == way and top.op.outputs[0].name == blamed


def with_output_range(int8, low, high):
    side = Side(int8.ops[-1])
    side.rescale(low, high)
    return side.model()
