"""What the graph says of an output: the op that really writes it, and whether it holds ids."""

from collections.abc import Sequence

from inspector.model.graph import Op, Tensor
from inspector.model.quantization import Quantization
from inspector.model.task_metadata import tensor_metadata
from inspector.model.values import quantization_of

POSTPROCESS = "TFLite_Detection_PostProcess"

_KEEP_VALUES = frozenset({"DEQUANTIZE", "QUANTIZE", "CAST", "RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE"})
_MOVE_VALUES = _KEEP_VALUES | {
    "CONCATENATION", "PACK", "UNPACK", "SLICE", "STRIDED_SLICE", "SPLIT", "SPLIT_V", "PAD", "PADV2", "TILE",
    "GATHER", "GATHER_ND", "SELECT", "SELECT_V2", "RESIZE_NEAREST_NEIGHBOR",
}  # fmt: skip
_ADJUST_VALUES = frozenset({"ADD", "SUB", "MUL", "DIV", "FLOOR_DIV", "FLOOR_MOD", "MINIMUM", "MAXIMUM"})
"""Exported detectors shift class ids, and scale and clip the boxes that they selected."""
_SELECT = frozenset({
    "ARG_MAX", "ARG_MIN", "TOPK_V2", "WHERE", "UNIQUE", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5",
    POSTPROCESS, "PosenetDecoderOp", "FlexCombinedNonMaxSuppression", "FlexNonMaxSuppressionV3",
})  # fmt: skip
"""Ops that give indices, or results in an order that depends on the data."""
_DETECTOR_NAMES = (
    ("location", "locations", "detection_boxes"),
    ("category", "categories", "classes", "detection_classes"),
    ("score", "scores", "detection_scores"),
    ("number of detections", "num_detections"),
)
"""In the order of the outputs of TFLite_Detection_PostProcess."""
_MAX_STEPS = 64
"""A head is short. Without a limit, a long chain of ops would be walked to its start."""


def forms_of(tensor: Tensor) -> list[Tensor]:
    """The tensor, and those before it that hold the same values in another type or shape."""
    forms = [tensor]
    while len(forms) < _MAX_STEPS:
        op = forms[-1].producer
        source = op.inputs[0] if op and op.name in _KEEP_VALUES and op.input_indices else None
        if source is None:
            break
        forms.append(source)
    return forms


def writer_of(tensor: Tensor | None) -> Op | None:
    """The op that computes the values."""
    return forms_of(tensor)[-1].producer if tensor else None


def last_quantization(tensor: Tensor) -> Quantization | None:
    """Of the tensor, or of the one that it was dequantized from."""
    return next(filter(None, map(quantization_of, forms_of(tensor))), None)


def step_of(tensor: Tensor) -> float:
    """The step of that quantization, or 0."""
    quantization = last_quantization(tensor)
    return quantization.scale if quantization else 0.0


def is_plain(tensor: Tensor) -> bool:
    """Whether it holds integers, booleans or strings that stand for no real number."""
    return tensor.dtype.startswith(("int", "uint", "bool", "string")) and quantization_of(tensor) is None


def detector_order(names: Sequence[str]) -> list[int]:
    """Where the boxes, the classes, the scores and the count are among the names. Empty unless all are."""
    lowered = [name.lower() for name in names]
    places = [[at for at, name in enumerate(lowered) if name in role] for role in _DETECTOR_NAMES]
    if any(len(found) != 1 for found in places):
        return []
    return [found[0] for found in places]


def holds_ids(tensor: Tensor) -> bool:
    """Whether an output holds ids, indices or counts, or is in an order that depends on the data.

    The distance between two such outputs means nothing, so no tolerance suits them.
    """
    return any(map(is_plain, forms_of(tensor))) or _is_selected(tensor) or _is_named_detection(tensor)


def _is_selected(tensor: Tensor) -> bool:
    if not any(opcode.name in _SELECT for opcode in tensor.subgraph.model.opcode_table):
        return False
    found = [tensor]
    for each in found:  # which grows, nearest first
        op = each.producer
        if op is None:
            continue
        # The values that TOPK_V2 gives are sorted, so a small change in its input changes them only a little.
        if op.name in _SELECT and not (op.name == "TOPK_V2" and op.outputs[0] == each):
            return True
        if len(found) < _MAX_STEPS and (op.name in _MOVE_VALUES or op.name in _ADJUST_VALUES):
            found += [source for source in op.inputs if source and not source.is_constant]
    return False


def _is_named_detection(tensor: Tensor) -> bool:
    """For a detector whose last op says nothing, such as one that a compiler has replaced."""
    if len(tensor.subgraph.output_indices) != len(_DETECTOR_NAMES):
        return False
    subgraph = tensor.subgraph
    if detector_order([tensor_metadata(output).name for output in subgraph.outputs]):
        return True
    signatures = (each for each in subgraph.model.signatures if each.subgraph == subgraph.index)
    return any(detector_order(list(each.outputs)) for each in signatures)
