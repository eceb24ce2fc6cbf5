"""From a sound file to windows of the waveform that one input takes. A long file is read in blocks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from inspector.errors import InputError
from inspector.model.graph import Tensor
from inspector.model.layouts import SoundLayout
from inspector.model.values import quantization_of
from inspector.runtimes.inputs.files.finding import require_content
from inspector.runtimes.inputs.files.origins import Origin, user_or_assumed
from inspector.runtimes.inputs.files.preprocess import Preprocess
from inspector.runtimes.inputs.files.reader import Reader, Reading
from inspector.wording import plural

Samples = NDArray[np.float32]
"""By time, and then by channel."""

MAX_SAMPLES = 2**26
"""In one case: 70 minutes at 16 kHz."""
_BLOCK_SECONDS = 2
_MAX_BLOCK = 2**17
_PCM_16 = (-32768.0, 32768.0)


class _ForwardSoundFile(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        # soundfile otherwise seeks after each read, and an MP3 then loses the sound at the block's start.
        return False


class SoundReader(Reader):
    noun = "sound file"
    settings = ("sample_rate", "hop", "size", "range")

    def __init__(self, name: str, tensor: Tensor, layout: SoundLayout, preprocess: Preprocess) -> None:
        self._name = name
        self._tensor = tensor
        self._layout = layout
        self._preprocess = preprocess
        self._rate = preprocess.sample_rate or layout.sample_rate
        self._window = _choose_window(name, layout, preprocess)
        self._hop = max(1, round(preprocess.hop * self._rate)) if preprocess.hop else self._window
        self._range, self._range_origin = _choose_range(tensor, preprocess)

    def read(self, source: Path) -> Iterator[Reading]:
        require_content(source)
        try:
            with source.open("rb") as file, _ForwardSoundFile(file) as sound:
                yield from self._readings(source, sound)
        except soundfile.LibsndfileError as error:
            cause = error.error_string.removeprefix("Error : ").rstrip(".")
            raise InputError(f"{source} is damaged, or is not sound that can be read: {cause}.") from None

    def _readings(self, path: Path, sound: soundfile.SoundFile) -> Iterator[Reading]:
        length = round(sound.frames * self._rate / sound.samplerate)
        blocks = self._blocks(path, sound)
        if self._window and self._hop:
            for start, window in _windows(blocks, self._window, self._hop, self._layout.channels):
                place = self._time(start, self._hop) if start or length > self._window else ""
                yield Reading({self._name: self._as_input(window)}, place)
        elif length > MAX_SAMPLES:
            raise InputError(
                f"{path} has {length:,} samples, and the limit for one case is {MAX_SAMPLES:,}. "
                "Set `size` in `preprocess` to cut it into windows."
            )
        else:
            yield Reading({self._name: self._as_input(np.concatenate(list(blocks)))})

    def _blocks(self, path: Path, sound: soundfile.SoundFile) -> Iterator[Samples]:
        """At the model's rate, and with its number of channels."""
        channels = self._layout.channels
        resampler = soxr.ResampleStream(sound.samplerate, self._rate, channels)
        block_length = min(_BLOCK_SECONDS * sound.samplerate, _MAX_BLOCK)
        total = 0
        is_last = False
        while not is_last:
            block = sound.read(block_length, "float32", always_2d=True)
            is_last = len(block) < block_length
            if sound.channels != channels:
                block = np.repeat(block.mean(axis=1, keepdims=True), channels, axis=1)
            if sound.samplerate != self._rate:
                block = resampler.resample_chunk(block, last=is_last)
            total += len(block)
            yield block
        if not total:
            raise InputError(f"{path} holds no samples. Remove it, or copy it again.")

    def _as_input(self, samples: Samples) -> NDArray[Any]:
        low, high = self._range
        values = samples * ((high - low) / 2) + (high + low) / 2
        if _is_plain_integer(self._tensor):
            limits = np.iinfo(self._tensor.dtype)
            values = values.round().clip(limits.min, limits.max).astype(self._tensor.dtype)
        shape = [max(size, 1) for size in self._tensor.shape_signature]
        shape[self._layout.time_axis] = -1
        return np.ascontiguousarray(values.T if self._layout.channels_first else values).reshape(shape)

    def _time(self, start: int, hop: int) -> str:
        """With enough digits to tell one window from the next."""
        digits = max(2, int(np.ceil(np.log10(self._rate / hop))))
        return f" at {np.round(start / self._rate, digits):.{digits}f} s"

    def steps(self) -> list[str]:
        rate_origin = Origin.METADATA if self._layout.rate_is_from_metadata else Origin.ASSUMED
        if self._preprocess.sample_rate:
            rate_origin = Origin.USER
        windows = "each file whole"
        if self._window and self._hop:
            hop = user_or_assumed(self._preprocess.hop).mark(f"every {self._hop / self._rate:g} s")
            windows = f"windows of {plural(self._window, 'sample')} {hop}, the last padded with silence"
        return [
            rate_origin.mark(f"{self._rate:,} Hz"),
            "mono" if self._layout.channels == 1 else plural(self._layout.channels, "channel"),
            windows,
            self._range_origin.mark(f"values from {self._range[0]:g} to {self._range[1]:g}"),
        ]


def _windows(
    blocks: Iterator[Samples], length: int, hop: int, channels: int
) -> Iterator[tuple[int, Samples]]:
    """Each with its start. A last one is padded, if it has samples that no other window had."""
    pending = np.zeros((0, channels), np.float32)
    start = received = covered = 0
    for block in blocks:
        # A hop that is longer than the window passes over some samples.
        pending = np.concatenate([pending, block[max(0, start - received) :]])
        received += len(block)
        while len(pending) >= length:
            yield start, pending[:length]
            covered = start + length
            start += hop
            pending = pending[hop:]
    if len(pending) and received > covered:
        yield start, np.pad(pending, [(0, length - len(pending)), (0, 0)])


def _choose_window(name: str, layout: SoundLayout, preprocess: Preprocess) -> int | None:
    size = preprocess.size
    if isinstance(size, tuple):
        raise InputError(f"For sound, `size` is one number, the samples in a window, but got {size}.")
    if size and layout.samples not in (None, size):
        raise InputError(f"`size` is {size:,}, but input {name!r} always takes {layout.samples:,} samples.")
    window = size or layout.samples
    if window is None and preprocess.hop:
        raise InputError(
            f"Input {name!r} takes sound of any length, so `hop` needs a `size` for the windows."
        )
    if window and window > MAX_SAMPLES:
        raise InputError(f"A window of {window:,} samples is too long. The limit is {MAX_SAMPLES:,}.")
    return window


def _choose_range(tensor: Tensor, preprocess: Preprocess) -> tuple[tuple[float, float], Origin]:
    if preprocess.range:
        low, high = preprocess.range
        if _is_plain_integer(tensor) and abs(high - low) < 127:
            raise InputError(
                f"The input is {tensor.dtype} and not quantized, so it cannot hold sound as values from "
                f"{low:g} to {high:g}. Leave out `range`."
            )
        return preprocess.range, Origin.USER
    if quantization := quantization_of(tensor):
        # Even quiet sound reaches hundreds as 16-bit integers.
        is_pcm = quantization.real_range(tensor.dtype)[1] > 100
        return _PCM_16 if is_pcm else (-1, 1), Origin.INPUT_RANGE
    if not _is_plain_integer(tensor):
        return (-1, 1), Origin.ASSUMED
    limits = np.iinfo(tensor.dtype)
    if limits.bits > 16:
        return _PCM_16, Origin.ASSUMED
    return (limits.min, limits.max + 1), Origin.INPUT_TYPE


def _is_plain_integer(tensor: Tensor) -> bool:
    return not tensor.dtype.startswith("float") and quantization_of(tensor) is None
