"""Filling in what a task leaves out, from the outputs that it reads."""

from collections.abc import Sequence
from dataclasses import replace

from inspector.accuracy.tasks.recognition import FACE_PART_LAYOUTS, LANDMARK_LAYOUTS, Output
from inspector.accuracy.tasks.shapes import can_hold, plane
from inspector.accuracy.tasks.task import Task
from inspector.accuracy.tasks.writers import is_plain, last_quantization
from inspector.errors import InputError

_LAYERS = ("FULLY_CONNECTED", "CONV_2D", "TRANSPOSE_CONV", "BATCH_MATMUL")


def fits(task: Task, outputs: Sequence[Output]) -> bool:
    """Whether the outputs can hold this task. A shape that the file does not give can hold any."""
    task = replace(task, layout=task.layout or _layout(task, outputs))
    first = outputs[0]
    if first.tensor.dtype.startswith(("string", "complex", "resource", "variant")):
        return False
    if task.kind == "boxes" and len(outputs) not in ((3, 4) if task.layout in ("yxyx", "xyxy") else (1,)):
        return False
    if task.kind != "boxes" and len(outputs) != 1:
        return False
    if any(not output.shape or output.has_open_shape for output in outputs):
        return True
    return can_hold(task, [output.shape for output in outputs])


def complete(task: Task, outputs: Sequence[Output]) -> Task:
    layout = task.layout or _layout(task, outputs)
    class_count = None
    if task.kind == "classes" and layout == "scores" and outputs[0].width > 1:
        class_count = outputs[0].width
    if class_count and task.labels and len(task.labels) != class_count:
        raise InputError(
            f"Output {task.name!r} has {class_count:,} classes, but there are {len(task.labels):,} labels. "
            "Some models have a first class for the background, which needs a label too."
        )
    labels = task.labels or next((each.metadata.labels for each in outputs if each.metadata.labels), ())
    if class_count and len(labels) != class_count:
        labels = ()  # they could be off by one, and no label is better than a wrong one
    threshold = _threshold(task, layout, outputs) if task.threshold is None else task.threshold
    return replace(task, layout=layout, class_count=class_count, labels=labels, threshold=threshold)


def _layout(task: Task, outputs: Sequence[Output]) -> str:
    output = outputs[0]
    holds_ids = is_plain(output.tensor) or output.writer == "ARG_MAX"
    match task.kind:
        case "classes":
            return "ids" if holds_ids else "scores"
        case "decision":
            return "pair" if output.writer == "SOFTMAX" and output.shape[-1:] == (2,) else "scores"
        case "mask":
            return "ids" if holds_ids else _map_layout(output)
        case "keypoints":
            return _keypoint_layout(output)
        case "boxes" if len(outputs) > 1:
            return "yxyx"
        case "boxes":
            # A detector that has selected its boxes gives a few hundred at most. Raw ones are thousands.
            return "rows" if output.shape[-1:] == (6,) and output.size <= 6 * 1000 else "yolo"
    return ""


def _map_layout(output: Output) -> str:
    if output.map_layout:
        return output.map_layout
    if len(plane(output.shape)) <= 2:
        return "score"
    return "nchw" if output.shape[-3] < output.shape[-1] and output.shape[-2] == output.shape[-1] else "nhwc"


def _keypoint_layout(output: Output) -> str:
    if len(plane(output.shape)) > 2 and output.width > 5:
        return _map_layout(output)
    if output.is_one_row:
        return (LANDMARK_LAYOUTS | FACE_PART_LAYOUTS).get(output.size, "xy")
    # A third number may be a score or a depth. Taken for a depth, it hides no point.
    return {3: "xyz", 5: "xyzvp"}.get(output.width, "xy")


def _threshold(task: Task, layout: str, outputs: Sequence[Output]) -> float | None:
    has_threshold = task.kind in ("boxes", "decision") or layout in ("score", "yxs", "xys")
    if not has_threshold:
        return None
    for output in outputs:
        if output.metadata.score_threshold:
            return round(output.metadata.score_threshold, 6)  # it was stored as float32
    if task.kind in ("decision", "mask") and _holds_logits(outputs[0]):
        return 0.0  # a logit of 0 is a probability of one half
    return task.cutoff


def _holds_logits(output: Output) -> bool:
    if output.writer in _LAYERS:
        return True
    # A compiler hides the ops. What is left is a range of codes that reaches well below zero.
    quantization = last_quantization(output.tensor)
    codes = output.written.dtype
    if output.writer != "edgetpu-custom-op" or not quantization or not codes.endswith("int8"):
        return False
    return quantization.real_range(codes)[0] < -1
