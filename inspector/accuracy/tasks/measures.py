"""The names of the measures, and which tasks give them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from inspector.accuracy.tasks.task import Kind, Task


@dataclass(frozen=True)
class Measure:
    kind: Kind
    """The task to choose in order to get it."""
    best: float = 1.0
    worst: float = 0.0

    @property
    def higher_is_better(self) -> bool:
        return self.best > self.worst

    def worst_of(self, values: Iterable[float]) -> float:
        return min(values) if self.higher_is_better else max(values)


MEASURES = {
    "top1": Measure("classes"),
    "top5": Measure("classes"),
    "boxes": Measure("boxes"),
    "mask": Measure("mask"),
    "mask_iou": Measure("mask"),
    "keypoints": Measure("keypoints", best=0.0, worst=math.inf),
    "keypoints_max": Measure("keypoints", best=0.0, worst=math.inf),
    "decisions": Measure("decision"),
    "cosine": Measure("values", worst=-1.0),
}


def measures_of(task: Task) -> tuple[str, ...]:
    """Those that it gives if the inputs exercise it."""
    if task.kind == "embedding":
        return ("cosine",)
    if task.kind != "classes":
        return tuple(name for name, measure in MEASURES.items() if measure.kind == task.kind)
    if task.layout == "ids":
        return ("top1",)
    names = ["top1"]
    if task.class_count is None or task.class_count > 5:
        names.append("top5")
    if task.threshold is not None:
        names.append("decisions")
    return (*names, "cosine")


def qualified(measure: str, output: str) -> str:
    return f"{measure}[{output}]"
