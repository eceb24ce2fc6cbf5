"""Taking a task's arrays out of one case's outputs, if they can be read."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy.tasks.boxes import without_padding
from inspector.accuracy.tasks.shapes import can_hold
from inspector.accuracy.tasks.tally import Arrays
from inspector.accuracy.tasks.task import Task

Outputs: TypeAlias = Mapping[str, NDArray[Any]]
"""One case's real values, by the name of the output."""


def task_arrays(task: Task, outputs: Outputs) -> Arrays | None:
    """None if one is missing, holds no numbers, or has a shape that cannot hold the task."""
    if any(name not in outputs for name in task.outputs):
        return None
    arrays = [np.asarray(outputs[name]) for name in task.outputs]
    if any(array.dtype.kind not in "biuf" for array in arrays):
        return None
    if not can_hold(task, [array.shape for array in arrays]):
        return None
    return without_padding(task, arrays)


def problem_with(task: Task, reference: Arrays, outputs: Outputs) -> str:
    """Why a side's outputs cannot be compared with the reference's arrays. Empty if they can."""
    if any(name not in outputs for name in task.outputs):
        return "is missing"
    if any(np.shape(outputs[name]) != want.shape for name, want in zip(task.outputs, reference, strict=True)):
        return "has another shape"
    actual = task_arrays(task, outputs)
    if actual is None:
        return "holds no numbers"
    for want, got in zip(reference, actual, strict=True):
        if (np.isnan(want) != np.isnan(got)).any():
            return "has NaN on one side only"
    return ""
