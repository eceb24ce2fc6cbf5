"""One case's input as people know it: a picture, a spectrogram, a map of features or a text."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from inspector.model.graph import Tensor
from inspector.model.layouts import SoundLayout, picture_layout, sound_layout
from inspector.model.signatures import Signature
from inspector.model.task_metadata import tensor_metadata
from inspector.model.values import real_values
from inspector.views.plots.figure import label

Inputs = Mapping[str, NDArray[Any]]

_MAX_SIDE = 512
_MAX_FRAMES = 400
_WINDOW_SECONDS = 0.025
_DECIBELS = 80


def picture_of(signature: Signature, inputs: Inputs) -> NDArray[np.float64] | None:
    """The first picture of the first input that holds any, as [height, width, 3] from 0 to 1."""
    for name, tensor in signature.inputs.items():
        layout = picture_layout(tensor)
        if layout is None or name not in inputs or not inputs[name].size:
            continue
        pixels = inputs[name][0] if layout.has_batch else inputs[name]
        if not layout.has_channel_axis:
            pixels = pixels[..., None]
        if layout.channels_first:
            pixels = np.moveaxis(pixels, 0, -1)
        # A fourth channel is alpha, or the mask of the frame before.
        shown = _displayable(tensor, pixels[..., :3])
        return np.broadcast_to(shown, (*shown.shape[:2], 3))
    return None


def _displayable(tensor: Tensor, pixels: NDArray[Any]) -> NDArray[np.float64]:
    """Undoes the normalization. The codes of an 8-bit input span the range of the pixels."""
    if pixels.dtype in (np.uint8, np.int8):
        return (pixels.astype(np.float64) - np.iinfo(pixels.dtype).min) / 255
    values = np.nan_to_num(pixels.astype(np.float64), posinf=0, neginf=0)
    metadata = tensor_metadata(tensor)
    if len(metadata.mean) == len(metadata.std) and len(metadata.mean) in (1, values.shape[-1]):
        restored = (values * metadata.std + metadata.mean) / 255
        if restored.min() > -0.01 and 0.05 < restored.max() < 1.01:
            return np.asarray(restored.clip(0, 1))
    low, high = values.min(), values.max()
    if low >= 0 and high <= 1:
        return values
    if low >= -1 and high <= 1:
        return (values + 1) / 2
    if low >= 0 and 16 < high <= 255:
        return values / 255
    return np.asarray((values - low) / (high - low or 1))


def draw_picture(axes: Axes, picture: NDArray[np.float64] | None) -> None:
    """Over x and y from 0 to 1, with y downward, so that an answer is drawn in shares of the picture."""
    if picture is None:
        picture = np.full((1, 1, 3), 0.93)
    height, width, _ = picture.shape
    stride = -(-max(height, width) // _MAX_SIDE)
    pixels = (255 * picture[::stride, ::stride]).round().astype(np.uint8)
    # A narrow map of features would be a sliver at its true proportions.
    aspect = min(max(height / width, 0.4), 2.5)
    axes.imshow(pixels, extent=(0, 1, 1, 0), aspect=aspect, interpolation="nearest")
    axes.set(xlim=(0, 1), ylim=(1, 0), anchor="NW")
    axes.set_axis_off()


def draw_input(axes: Axes, signature: Signature, inputs: Inputs) -> None:
    """For a case with no picture: its sound, or else its largest input."""
    given = {name: inputs[name] for name in signature.inputs if name in inputs and inputs[name].size}
    for name, values in given.items():
        if layout := sound_layout(signature.inputs[name]):
            _draw_spectrogram(axes, _wave(real_values(signature.inputs[name], values), layout), layout)
            return
    if not given:
        draw_text(axes, "no input")
        return
    name = max(given, key=lambda name: given[name].size)
    if given[name].dtype.kind not in "biuf":
        first = given[name].flat[0]
        draw_text(axes, first.decode(errors="replace") if isinstance(first, bytes) else str(first))
        return
    values = np.squeeze(real_values(signature.inputs[name], given[name])).astype(np.float64)
    if values.ndim < 2:
        axes.plot(values.ravel()[:: values.size // 2000 + 1], marker=".", markersize=3, linewidth=0.8)
    else:
        axes.imshow(values.reshape(len(values), -1), aspect="auto", interpolation="nearest")
    style_chart(axes, label(name, 30))


def _wave(values: NDArray[Any], layout: SoundLayout) -> NDArray[np.float64]:
    """The first channel."""
    samples = np.nan_to_num(values.astype(np.float64).ravel(), posinf=0, neginf=0)
    if layout.channels_first:
        return samples[: samples.size // layout.channels]
    return samples[:: layout.channels]


def spectrogram(wave: NDArray[np.float64], sample_rate: int) -> NDArray[np.float64]:
    """As [frequencies, frames], in decibels under the loudest."""
    window = min(max(round(_WINDOW_SECONDS * sample_rate), 16), wave.size)
    hop = max(window // 4, wave.size // _MAX_FRAMES, 1)
    frames = np.lib.stride_tricks.sliding_window_view(wave, window)[::hop]
    sizes = np.abs(np.fft.rfft(frames * np.hanning(window))).T
    return np.asarray(20 * np.log10(np.maximum(sizes / (sizes.max() or 1), 10 ** (-_DECIBELS / 20))))


def _draw_spectrogram(axes: Axes, wave: NDArray[np.float64], layout: SoundLayout) -> None:
    extent = (0, wave.size / layout.sample_rate, 0, layout.sample_rate / 2000)
    levels = spectrogram(wave, layout.sample_rate)
    axes.imshow(levels, origin="lower", aspect="auto", extent=extent, cmap="magma", vmin=-_DECIBELS, vmax=0)
    assumed = "" if layout.rate_is_from_metadata else f", if sampled at {layout.sample_rate / 1000:g} kHz"
    style_chart(axes, f"kHz against seconds{assumed}")


def draw_text(axes: Axes, text: str) -> None:
    lines = [label(line) for line in textwrap.wrap(text[:400], 36)]
    axes.text(0, 1, "\n".join(lines), va="top", fontsize=9, transform=axes.transAxes)
    axes.set_axis_off()


def style_chart(axes: Axes, caption: str) -> None:
    """Makes room for the ticks, and keeps them few: they take most of the time of drawing."""
    left, bottom, width, height = axes.get_position(original=True).bounds
    axes.set_position((left + 0.14 * width, bottom + 0.16 * height, 0.84 * width, 0.82 * height))
    axes.locator_params(nbins=3)
    axes.tick_params(labelsize=7, length=2, pad=1)
    axes.set_xlabel(caption, fontsize=8, labelpad=1)
