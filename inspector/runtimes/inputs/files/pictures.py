"""From a picture to the array that one input takes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from inspector.errors import InputError
from inspector.model.graph import Tensor
from inspector.model.layouts import PictureLayout
from inspector.model.task_metadata import tensor_metadata
from inspector.runtimes.inputs.files.decoding import Decoded, decode_picture
from inspector.runtimes.inputs.files.origins import Origin, user_or_assumed
from inspector.runtimes.inputs.files.preprocess import Preprocess
from inspector.runtimes.inputs.files.reader import Reader, Reading
from inspector.runtimes.inputs.files.scaling import choose_scaling
from inspector.runtimes.inputs.seeded import MAX_ELEMENTS

MAX_OWN_SIDE = 1024
"""For an input of any size. Few models can take a camera's full picture in the time and memory of a run."""
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_FITS = {"stretch": "stretched", "crop": "cropped", "pad": "padded"}


class PictureReader(Reader):
    noun = "picture"
    settings = ("fit", "filter", "channels", "mean", "std", "range", "size")

    def __init__(self, name: str, tensor: Tensor, layout: PictureLayout, preprocess: Preprocess) -> None:
        if preprocess.channels and layout.channels == 1:
            raise InputError(f"Input {name!r} takes grey pictures, so `channels` has nothing to order.")
        self._name = name
        self._tensor = tensor
        self._layout = layout
        self._preprocess = preprocess
        self._height, self._width, self._size_origin = _choose_size(name, tensor, layout, preprocess)
        self._fit = preprocess.fit or "stretch"
        self._filter = preprocess.filter or "bilinear"
        self._scaling = choose_scaling(name, tensor, layout.channels, preprocess)
        self._is_bgr = preprocess.channels == "bgr" if preprocess.channels else self._scaling.is_bgr

    def read(self, source: Path | Image.Image) -> Iterator[Reading]:
        picture = decode_picture(source, _MODES[self._layout.channels], self._final_side())
        pixels = np.atleast_3d(np.asarray(self._resized(picture)))
        del picture  # the full picture would otherwise live while the case is used
        if self._is_bgr:
            pixels = pixels[..., [2, 1, 0, 3][: self._layout.channels]]
        values = self._scaling.apply(pixels)
        if self._scaling.gives_codes:
            values = values.round().astype(self._tensor.dtype)
        if not self._layout.has_channel_axis:
            values = values[..., 0]
        elif self._layout.channels_first:
            values = values.transpose(2, 0, 1)
        if self._layout.has_batch:
            values = np.repeat(values[None], self._layout.batch_size, axis=0)
        yield Reading({self._name: np.ascontiguousarray(values)})

    def _final_side(self) -> int | None:
        if self._filter == "nearest":  # it picks pixels, which quick shrinking would have averaged
            return None
        return max(self._height or 0, self._width or 0) or MAX_OWN_SIDE

    def _size_for(self, picture: Decoded) -> tuple[int, int]:
        """The width and height. A side that is left open keeps the picture's proportions."""
        if self._width and self._height:
            return self._width, self._height
        if self._width:
            scale = self._width / picture.size[0]
        elif self._height:
            scale = self._height / picture.size[1]
        else:
            scale = min(1, MAX_OWN_SIDE / max(picture.size))
        width, height = _scaled(picture, scale)
        _check_size(self._name, height, width, self._layout)
        return width, height

    def _resized(self, picture: Decoded) -> Image.Image:
        width, height = self._size_for(picture)
        resample = Image.Resampling[self._filter.upper()]
        if self._fit != "pad":
            return picture.resized((width, height), resample, crop=self._fit == "crop")
        scale = min(width / picture.size[0], height / picture.size[1])
        inner = picture.resized(_scaled(picture, scale), resample)
        padded = Image.new(inner.mode, (width, height))
        padded.paste(inner, ((width - inner.width) // 2, (height - inner.height) // 2))
        return padded

    def steps(self) -> list[str]:
        steps = [
            self._size_step(),
            user_or_assumed(self._preprocess.filter).mark(f"{self._filter} filter"),
            self._channel_step(),
            self._scaling.describe(),
        ]
        if self._layout.batch_size > 1:
            steps.append(f"repeated to fill the batch of {self._layout.batch_size}")
        return steps

    def _size_step(self) -> str:
        if self._height and self._width:
            fit = user_or_assumed(self._preprocess.fit).mark(_FITS[self._fit])
            size = f"{self._height}x{self._width}"
            if self._size_origin is not Origin.INPUT_SHAPE:
                size = self._size_origin.mark(size)
            return f"{fit} to {size}"
        if self._height:
            return Origin.ASSUMED.mark(f"scaled to a height of {self._height}")
        if self._width:
            return Origin.ASSUMED.mark(f"scaled to a width of {self._width}")
        return Origin.ASSUMED.mark(f"at their own size, up to {MAX_OWN_SIDE} pixels a side")

    def _channel_step(self) -> str:
        if self._layout.channels == 1:
            return Origin.INPUT_SHAPE.mark("grey")
        if self._preprocess.channels:
            origin = Origin.USER
        elif self._is_bgr:
            origin = self._scaling.origin
        elif tensor_metadata(self._tensor).color_space == "RGB":
            origin = Origin.METADATA
        else:
            origin = Origin.ASSUMED
        order = "BGRA" if self._is_bgr else "RGBA"
        return origin.mark(order[: self._layout.channels])


def _scaled(picture: Decoded, scale: float) -> tuple[int, int]:
    width, height = picture.size
    return max(1, round(width * scale)), max(1, round(height * scale))


def _choose_size(
    name: str, tensor: Tensor, layout: PictureLayout, preprocess: Preprocess
) -> tuple[int | None, int | None, Origin]:
    """The height and width, each None if it follows the picture."""
    default_size = tensor_metadata(tensor).default_size
    if preprocess.size is not None:
        size = preprocess.size
        height, width = size if isinstance(size, tuple) else (size, size)
        if layout.height not in (None, height) or layout.width not in (None, width):
            raise InputError(
                f"`size` is {height}x{width}, but input {name!r} has shape {list(tensor.shape_signature)}. "
                "Only a size of -1 can be chosen."
            )
        origin = Origin.USER
    elif default_size and None in (layout.height, layout.width):
        height, width = layout.height or default_size[0], layout.width or default_size[1]
        origin = Origin.METADATA
    else:
        _check_size(name, layout.height or 1, layout.width or 1, layout)
        return layout.height, layout.width, Origin.INPUT_SHAPE
    _check_size(name, height, width, layout)
    return height, width, origin


def _check_size(name: str, height: int, width: int, layout: PictureLayout) -> None:
    if height * width * layout.channels * layout.batch_size > MAX_ELEMENTS:
        raise InputError(
            f"A picture of {height}x{width} is too large for input {name!r}. "
            f"The limit is {MAX_ELEMENTS:,} values."
        )
