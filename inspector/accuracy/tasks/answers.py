"""One case's answer as a line of text."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy.tasks.boxes import read_boxes
from inspector.accuracy.tasks.classes import is_flat, score_rows
from inspector.accuracy.tasks.decisions import decision_scores
from inspector.accuracy.tasks.keypoints import read_keypoints
from inspector.accuracy.tasks.masks import SPECK, class_areas, read_mask
from inspector.accuracy.tasks.reading import Outputs, task_arrays
from inspector.accuracy.tasks.tally import Arrays
from inspector.accuracy.tasks.task import Task
from inspector.wording import abridged, plural

_LISTED = 3


def answer_text(task: Task, outputs: Outputs) -> str:
    """Such as 'tabby 0.71, tiger cat 0.12'. It holds the model's labels as they are, so a view escapes it."""
    if any(name not in outputs for name in task.outputs):
        return "no output"
    arrays = task_arrays(task, outputs)
    if arrays is None:
        return f"an output of shape {list(np.shape(outputs[task.name]))}"
    if invalid := sum(int(np.isnan(array).sum()) for array in arrays):
        return f"NaN in {plural(invalid, 'value')}"
    with np.errstate(all="ignore"):
        match task.kind:
            case "classes":
                return _classes(task, arrays[0])
            case "boxes":
                return _boxes(task, arrays)
            case "mask":
                return _mask(task, arrays[0])
            case "keypoints":
                return _keypoints(task, arrays[0])
            case "decision":
                return _decision(task, arrays[0])
    values = arrays[0].ravel()
    return f"{plural(values.size, 'value')}: {abridged(values[:5].tolist(), 4, '{:.3g}'.format)}"


def short_label(task: Task, index: int) -> str:
    """ImageNet's labels list synonyms, as in 'tabby, tabby cat'. The first is enough."""
    return task.label(index).partition(", ")[0]


def top_classes(scores: NDArray[Any], count: int) -> list[int]:
    """Best first. Those that have the lowest score are no answer."""
    best = np.argsort(-scores.astype(np.float64), kind="stable")[:count]
    return [index for index in best.tolist() if scores[index] > scores.min() or len(scores) <= count]


def _classes(task: Task, values: NDArray[Any]) -> str:
    if task.layout == "ids":
        ids = np.nan_to_num(values.ravel()[:9]).tolist()
        return abridged(ids, 8, lambda index: short_label(task, int(index)))
    rows = score_rows(values)
    if is_flat(rows).all():
        return f"every class has {rows[0, 0]:.3g}"
    if len(rows) > 1:
        return abridged(rows[:9].argmax(axis=1).tolist(), 8, lambda index: short_label(task, index))
    scores = rows[0]
    return ", ".join(scored_label(task, index, scores[index]) for index in top_classes(scores, _LISTED))


def scored_label(task: Task, index: int, score: float) -> str:
    is_ordinary = score == 0 or 0.01 <= abs(score) < 1000
    return _with_figure(short_label(task, index), f"{score:.2f}" if is_ordinary else f"{score:.2g}")


def _with_figure(name: str, figure: str) -> str:
    return f"{name}: {figure}" if name[-1:].isdigit() else f"{name} {figure}"


def _boxes(task: Task, arrays: Arrays) -> str:
    found = [
        scored_label(task, index, score)
        for boxes in read_boxes(task, arrays)
        for index, score in zip(boxes.classes.tolist(), boxes.scores.tolist(), strict=True)
        if score > task.cutoff
    ]
    if not found:
        return f"no box above {task.cutoff:g}"
    return f"{len(found):,} {'box' if len(found) == 1 else 'boxes'}: {abridged(found, _LISTED)}"


def mask_label(task: Task, index: int) -> str:
    return "foreground" if task.layout == "score" else short_label(task, index)


def _mask(task: Task, values: NDArray[Any]) -> str:
    mask = read_mask(task, values)
    shares = [(index, area / mask.size) for index, area in class_areas(mask).most_common()]
    found = [
        _with_figure(mask_label(task, index), f"{share:.1%}") for index, share in shares if share >= SPECK
    ]
    return abridged(found, _LISTED) or "all background"


def _keypoints(task: Task, values: NDArray[Any]) -> str:
    points = read_keypoints(task, values)
    total = plural(len(points.places), "keypoint")
    if points.scores is None:
        return total
    return f"{points.shown(task).sum():,} of {total} above {task.cutoff:g}"


def _decision(task: Task, values: NDArray[Any]) -> str:
    scores = decision_scores(task, values)
    if scores.size > 1:
        return f"{(scores > task.cutoff).sum():,} of {scores.size:,} scores above {task.cutoff:g}"
    if scores[0] > task.cutoff:
        return f"fires: {scores[0]:.3g} is above {task.cutoff:g}"
    return f"does not fire: {scores[0]:.3g} is not above {task.cutoff:g}"
