"""Reading segmentation masks, and counting the pixels on which two agree."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy.tasks.classes import same_top, score_rows
from inspector.accuracy.tasks.shapes import plane
from inspector.accuracy.tasks.tally import Arrays, Disagreement, Tally, cannot_tell, rounded_down
from inspector.accuracy.tasks.task import Task
from inspector.notes import Note

BACKGROUND = 0
SPECK = 0.001
"""A class that never covers this share of a picture is noise, and rounding alone can remove it."""
_CHANGED = 0.1
"""The share of the foreground that must differ for the answer to be another. Edges always differ a little."""


def channels_last(task: Task, values: NDArray[Any]) -> NDArray[Any]:
    """Maps as [pictures, height, width, channels]."""
    maps = values if values.ndim == 4 else values[None]
    return np.moveaxis(maps, 1, -1) if task.layout == "nchw" else maps


def read_mask(task: Task, values: NDArray[Any]) -> NDArray[np.int64]:
    """The class of each pixel, as [pictures, height, width]."""
    if task.layout in ("nhwc", "nchw"):
        return np.asarray(channels_last(task, values).argmax(axis=-1), np.int64)
    pixels = values.reshape(-1, *plane(values.shape)[-2:])
    if task.layout == "score":
        return (pixels > task.cutoff).astype(np.int64)
    return (
        np.rint(np.nan_to_num(pixels)).astype(np.int64)
        if pixels.dtype.kind == "f"
        else pixels.astype(np.int64)
    )


def differing_pixels(
    task: Task, reference: NDArray[Any], actual: NDArray[Any], step: float = 0.0
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.bool_]]:
    """Both masks, and where they differ. Where only a tie is broken otherwise, they are made the same."""
    want, got = read_mask(task, reference), read_mask(task, actual)
    differs = want != got
    if task.layout in ("nhwc", "nchw") and differs.any():
        rows = [score_rows(channels_last(task, values)[differs]) for values in (reference, actual)]
        differs[differs.copy()] = ~same_top(rows[0], rows[1], step)
        got = np.where(differs, got, want)
    return want, got, differs


def class_areas(pixels: NDArray[np.int64]) -> Counter[int]:
    """The number of pixels of each class but the background."""
    classes, counts = np.unique(pixels[pixels != BACKGROUND], return_counts=True)
    return Counter(dict(zip(classes.tolist(), counts.tolist(), strict=True)))


class MaskTally(Tally):
    """Leaves out what is background on both sides. Over all pixels, an empty mask would score well."""

    def __init__(self, task: Task, step: float) -> None:
        self._task = task
        self._step = step
        self._foreground = 0
        self._shared, self._in_either = Counter[int](), Counter[int]()
        self._reference_classes: set[int] = set()
        self._classes: set[int] = set()
        """Of either side. Both sets leave out specks."""
        self._has_unusable = False

    def add(self, reference: Arrays, actual: Arrays) -> Disagreement:
        want, got, differs = differing_pixels(self._task, reference[0], actual[0], self._step)
        wanted, found, shared = self._see(want), class_areas(got), class_areas(want[~differs])
        wrong = int(differs.sum())
        foreground = shared.total() + wrong
        self._foreground += foreground
        self._shared += shared
        self._in_either += wanted + found - shared
        self._classes |= {each for each, area in found.items() if area >= SPECK * got.size}
        is_changed = wrong > _CHANGED * foreground and wrong >= SPECK * want.size
        return Disagreement(is_changed, wrong / want.size)

    def add_unusable(self, reference: Arrays) -> None:
        want = read_mask(self._task, reference[0])
        self._in_either += self._see(want)
        self._foreground += want.size
        self._has_unusable = True

    def _see(self, mask: NDArray[np.int64]) -> Counter[int]:
        areas = class_areas(mask)
        classes = {each for each, area in areas.items() if area >= SPECK * mask.size}
        self._classes |= classes
        self._reference_classes |= classes
        if mask.size - areas.total() >= SPECK * mask.size:
            self._reference_classes.add(BACKGROUND)
        return areas

    def measures(self) -> dict[str, float]:
        if not self._classes and not self._has_unusable:
            return {}
        ious = [self._shared[each] / self._in_either[each] for each in sorted(self._classes)]
        return {"mask": self._shared.total() / self._foreground, "mask_iou": sum(ious) / max(len(ious), 1)}

    def phrases(self) -> list[str]:
        if not (measures := self.measures()):
            return ["the mask is all background"]
        return [f"{rounded_down(100 * measures['mask'], 1)}% of the mask's foreground agrees"]

    def blind_spot(self) -> Note | None:
        if len(self._reference_classes) > 1:
            return None
        only = min(self._reference_classes, default=BACKGROUND)
        label = "background" if only == BACKGROUND else repr(self._task.label(only))
        reason = f"the reference's mask is all {label}, or nearly so"
        return cannot_tell(f"whether {self._task.name!r} outlines the same things", reason)
