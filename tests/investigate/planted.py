"""Faults planted in one layer of a real network: in its file, or in a runtime that computes it wrongly."""

from dataclasses import dataclass

import numpy as np

from inspector.model.edit.editor import Editor
from inspector.runtimes.registry import runner_for
from inspector.runtimes.runner import Runner


@dataclass(frozen=True)
class Fault:
    kind: str
    amount: float
    layer: str
    """The name of the tensor that the layer writes."""

    def planted_in(self, model):
        """The model, or a part of it, with the layer changed if it is there."""
        places = [op.index for op in model.ops if op.outputs[0].name == self.layer]
        if not places:
            return model
        editor = Editor(model)
        PLANTERS[self.kind](editor, places[0], self.amount)
        return editor.snapshot()


def _copy_of(editor, tensor, **changes):
    return editor.add_tensor(editor.tensors()[tensor] | {"name": f"planted {tensor}", "buffer": 0} | changes)


def _constant(editor, values):
    buffer = editor.add_buffer({"data": values.tobytes()})
    return editor.add_tensor({"name": "planted", "type": "INT32", "shape": values.shape, "buffer": buffer})


def _scale(editor, place, factor):
    for tensor in editor.ops()[place]["inputs"][1:]:  # the weights and the bias
        quantization = editor.tensors()[tensor]["quantization"]
        quantization["scale"] = quantization["scale"] * factor


def _zero_point(editor, place, shift):
    """The layer writes codes for another zero point, and a RESHAPE hands them on as they are."""
    op = editor.ops()[place]
    (output,) = op["outputs"]
    entry = editor.tensors()[output]
    zero_point = entry["quantization"]["zero_point"]
    shift = int(shift) if zero_point[0] < 100 else -int(shift)
    op["outputs"] = [
        _copy_of(editor, output, quantization=entry["quantization"] | {"zero_point": zero_point + shift})
    ]
    inputs = [*op["outputs"], _constant(editor, np.array(entry["shape"], np.int32))]
    editor.ops().insert(
        place + 1, {"opcode_index": editor.opcode("RESHAPE"), "inputs": inputs, "outputs": [output]}
    )


def _bias(editor, place, steps):
    """Every third channel is off by that many steps of the output."""
    op = editor.original.ops[place]
    bias = op.inputs[2]
    shift = steps * op.outputs[0].quantization.scale / np.array(bias.quantization.scales)
    values = bias.data + np.where(np.arange(bias.data.size) % 3 == 0, shift, 0)
    editor.tensors()[bias.index]["buffer"] = editor.add_buffer({"data": values.astype(np.int32).tobytes()})


def _padding(editor, place, _):
    """All of it goes before the values, and none after them."""
    op, source = editor.ops()[place], editor.original.ops[place]
    batch, height, width, depth = source.inputs[0].shape
    size = (source.outputs[0].shape[1] - 1) * source.options["stride_h"] + source.inputs[1].shape[1]
    padded = _copy_of(editor, op["inputs"][0], shape=[batch, size, size, depth], shape_signature=None)
    amounts = np.array([[0, 0], [size - height, 0], [size - width, 0], [0, 0]], np.int32)
    inputs = [op["inputs"][0], _constant(editor, amounts)]
    editor.ops().insert(
        place, {"opcode_index": editor.opcode("PAD", 2), "inputs": inputs, "outputs": [padded]}
    )
    op["inputs"] = [padded, *op["inputs"][1:]]
    op["builtin_options"]["padding"] = "VALID"


def _activation(editor, place, _):
    editor.ops()[place]["builtin_options"]["fused_activation_function"] = "RELU_N1_TO_1"


PLANTERS = {
    "scale": _scale,
    "zero point": _zero_point,
    "bias": _bias,
    "padding": _padding,
    "activation": _activation,
}
AMOUNTS = {
    "scale": (1.01, 1.03, 1.3),
    "zero point": (1, 6),
    "bias": (1, 2, 12),
    "padding": (0,),
    "activation": (0,),
}


def faults_for(model, seed):
    """Each kind and amount, in a layer of the first quarter and in one of the last."""
    generator = np.random.default_rng(seed)
    layers = [op for op in model.ops if op.name in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")]
    padded = [op for op in layers if op.options.get("padding") == "SAME" and op.inputs[1].shape[1] == 3]
    for kind, amounts in AMOUNTS.items():
        suited = padded if kind == "padding" else layers
        quarter = max(1, len(suited) // 4)
        for amount in amounts:
            for part in (suited[:quarter], suited[-quarter:]):
                yield Fault(kind, amount, part[generator.integers(len(part))].outputs[0].name)


@dataclass(frozen=True)
class FaultyDelegate(Runner):
    """LiteRT's built-in kernels, but for one layer."""

    fault: Fault

    def execute(self, model, signature, cases, timeout):
        changed = self.fault.planted_in(model)
        return runner_for("litert:optimized").execute(changed, signature, cases, timeout)
