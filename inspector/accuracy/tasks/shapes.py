"""Which shapes can hold which task."""

import math
from collections.abc import Sequence
from typing import TypeAlias

from inspector.accuracy.tasks.task import Task
from inspector.model.layouts import picture_layout
from inspector.model.signatures import Signature

Shape: TypeAlias = tuple[int, ...]

_SMALLEST_PICTURE = 16


def picture_size(signature: Signature) -> tuple[int, int] | None:
    """The height and width of the first input that has the shape of a picture."""
    for layout in map(picture_layout, signature.inputs.values()):
        if layout and layout.has_channel_axis:
            height, width = layout.height or 0, layout.width or 0
            if min(height, width) >= _SMALLEST_PICTURE:
                return height, width
    return None


def trimmed(shape: Shape) -> Shape:
    """Without the ones at its end. A head that ends in a convolution gives [1, classes, 1, 1]."""
    while len(shape) > 2 and shape[-1] == 1:
        shape = shape[:-1]
    return shape


def plane(shape: Shape) -> Shape:
    """Without the ones before and after its last two sizes that matter."""
    shape = trimmed(shape)
    while len(shape) > 2 and shape[0] == 1:
        shape = shape[1:]
    return shape


def can_hold(task: Task, shapes: Sequence[Shape]) -> bool:
    """Whether arrays of these shapes, one for each of the task's outputs, can be read in its layout."""
    shape, size = shapes[0], math.prod(shapes[0])
    if task.kind == "boxes":
        return _can_hold_boxes(task.layout, shapes)
    if task.layout in ("nhwc", "nchw"):
        return len(shape) in (3, 4) and size > 0
    if task.kind == "mask":
        return len(shape) >= 2 and min(plane(shape)[-2:]) > 1
    if task.kind == "keypoints":
        return size > 0 and size % len(task.layout) == 0  # the layout has a letter for each number of a point
    if task.layout == "pair":
        return shape[-1:] == (2,)
    if task.kind == "decision" or task.layout == "ids":
        return size > 0
    if task.kind == "classes":
        return size > 1 and trimmed(shape)[-1] > 1
    return size > 1


def _can_hold_boxes(layout: str, shapes: Sequence[Shape]) -> bool:
    shape = shapes[0]
    if len(shape) not in (2, 3):
        return False
    if layout in ("yxyx", "xyxy"):
        sizes = [math.prod(each) for each in shapes]
        has_counts = len(shapes) == 3 or sizes[3:] == [math.prod(shape[:-2])]
        return has_counts and shape[-1] == 4 and sizes[0] == 4 * sizes[1] == 4 * sizes[2]
    if len(shapes) != 1:
        return False
    if layout == "rows":
        return shape[-1] == 6
    return min(shape[-2:]) >= (6 if layout == "yolov5" else 5)
