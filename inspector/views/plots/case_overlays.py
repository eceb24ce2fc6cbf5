"""Boxes, masks and keypoints, drawn over a picture. What differs is marked by shape as well as by colour."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Rectangle
from numpy.typing import NDArray

from inspector.accuracy.tasks.answers import mask_label, scored_label
from inspector.accuracy.tasks.boxes import match_boxes, read_boxes
from inspector.accuracy.tasks.keypoints import MOVED, distances, extent, read_keypoints
from inspector.accuracy.tasks.masks import BACKGROUND, SPECK, class_areas, differing_pixels, read_mask
from inspector.accuracy.tasks.tally import Arrays
from inspector.accuracy.tasks.task import Task
from inspector.views.plots.case_inputs import draw_picture
from inspector.views.plots.figure import label

AGREES = "#0072b2"
DIFFERS = "#d55e00"
_MAX_BOXES = 30
_MAX_TAGS = 8
_TAG_HEIGHT = 0.06


@dataclass(frozen=True)
class Answer:
    """One side's answer to one case, with what it is compared to."""

    task: Task
    arrays: Arrays
    others: Sequence[Arrays]
    """For the reference, all other sides. For another side, the reference. Only those that are comparable."""
    is_reference: bool
    picture: NDArray[np.float64] | None
    step: float

    @property
    def reference(self) -> Arrays | None:
        return self.others[0] if self.others and not self.is_reference else None

    @property
    def picture_size(self) -> tuple[int, int] | None:
        return None if self.picture is None else self.picture.shape[:2]


def _tag(axes: Axes, x: float, y: float, text: str, colour: str, *, centred: bool = False) -> None:
    """A label that stays inside the picture, and goes under any that is in its place."""
    x, y = min(max(x, 0.01), 0.99), min(max(y, 0.01), 1 - _TAG_HEIGHT)
    for other_x, other_y in sorted((other.get_position() for other in axes.texts), key=lambda at: at[1]):
        if abs(x - other_x) < 0.5 and abs(y - other_y) < _TAG_HEIGHT and other_y + 2 * _TAG_HEIGHT <= 1:
            y = other_y + _TAG_HEIGHT
    alignment = "right" if x > 0.6 else "left"
    axes.text(
        x,
        y,
        label(text, 34),
        ha="center" if centred and 0.2 < x < 0.8 else alignment,
        va="top",
        fontsize=7.5,
        color="white",
        bbox={"facecolor": colour, "edgecolor": "none", "pad": 1.2},
        clip_on=True,
    )


def draw_boxes(axes: Axes, answer: Answer) -> None:
    task = answer.task
    draw_picture(axes, answer.picture)
    boxes = read_boxes(task, answer.arrays)[0]
    unmatched: set[int] = set()
    shown = set(np.flatnonzero(boxes.scores > task.cutoff).tolist())
    for other in answer.others:
        matching = match_boxes(task, boxes, read_boxes(task, other)[0])
        unmatched.update(matching.lost)
        shown.update(own for own, _ in matching.pairs)  # also one that is just under the threshold
    corners = (boxes.corners / np.tile(extent(boxes.corners, answer.picture_size), 2)).clip(0, 1)
    # Those that differ come first, so that they are not among the ones left out.
    ranked = sorted(shown, key=lambda place: (place not in unmatched, place))[:_MAX_BOXES]
    for rank, place in enumerate(ranked):
        left, top, right, bottom = corners[place].tolist()
        text = scored_label(task, int(boxes.classes[place]), boxes.scores[place])
        colour, line = AGREES, "-"
        if place in unmatched:
            colour, line = DIFFERS, "--"
            text = f"✗ {'lost' if answer.is_reference else 'extra'}: {text}"
        outline = Rectangle((left, top), right - left, bottom - top, fill=False, linewidth=1.8)
        outline.set(edgecolor=colour, linestyle=line)
        axes.add_artist(outline)
        if rank < _MAX_TAGS:
            _tag(axes, right if left > 0.6 else left, top, text, colour)


def draw_mask(axes: Axes, answer: Answer) -> None:
    task = answer.task
    draw_picture(axes, answer.picture)
    mask = read_mask(task, answer.arrays[0])[0]
    # Steps of the golden ratio around the hues keep any few classes apart.
    palette = colormaps["hsv"](np.arange(64) * 0.618 % 1, bytes=True)
    palette[:, 3] = 120
    overlay = palette[mask % len(palette)]
    overlay[mask == BACKGROUND] = (255, 255, 255, 110)
    if answer.reference is not None:
        _, _, differs = differing_pixels(task, answer.reference[0], answer.arrays[0], answer.step)
        rows, columns = np.nonzero(differs[0])
        # Every third stripe is left open, so that the answer still shows.
        stripes = (rows + columns) // max(len(mask) // 80, 1) % 3
        for stripe, colour in enumerate([(0, 0, 0, 255), (255, 255, 0, 255)]):
            overlay[rows[stripes == stripe], columns[stripes == stripe]] = colour
    axes.imshow(overlay, extent=(0, 1, 1, 0), aspect=axes.get_aspect(), interpolation="nearest")
    for index, area in class_areas(mask).most_common(_MAX_TAGS):
        if area >= SPECK * mask.size:
            # The middle pixel of the class is inside it, and its centre may not be.
            row = np.nonzero(mask == index)[0][area // 2]
            columns = np.flatnonzero(mask[row] == index)
            x, y = columns[len(columns) // 2] / mask.shape[1], row / mask.shape[0]
            _tag(axes, x, y, mask_label(task, index), "#333333", centred=True)


def draw_keypoints(axes: Axes, answer: Answer) -> None:
    task = answer.task
    draw_picture(axes, answer.picture)
    points = read_keypoints(task, answer.arrays[0])
    shown = points.shown(task)
    size = 28 if len(shown) <= 50 else 4
    places = points.places / extent(points.places, answer.picture_size)
    has_moved = np.zeros(len(shown), bool)
    if answer.reference is not None:
        reference = read_keypoints(task, answer.reference[0])
        scale = extent(reference.places, answer.picture_size)
        places, starts = points.places / scale, reference.places / scale
        found = distances(task, reference, points, answer.picture_size)
        has_moved, wanted = found > MOVED, reference.shown(task)
        shown = shown | wanted
        paths = np.stack([starts[wanted], places[wanted]], axis=1)
        axes.add_collection(LineCollection(list(paths), colors="yellow", linewidths=1.2), autolim=False)
    kept, moved = places[shown & ~has_moved], places[has_moved]
    rim: dict[str, Any] = {"edgecolors": "white", "linewidths": 0.6, "zorder": 3}
    axes.scatter(kept[:, 0], kept[:, 1], s=size, color=AGREES, **rim)
    axes.scatter(moved[:, 0], moved[:, 1], s=2.5 * size, color=DIFFERS, marker="X", **rim)
