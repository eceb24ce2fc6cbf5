"""Whether a tensor can hold a picture or a waveform, and what each of its axes then means."""

from dataclasses import dataclass

from inspector.model.graph import Op, Tensor
from inspector.model.task_metadata import tensor_metadata
from inspector.model.values import quantization_of

ASSUMED_SAMPLE_RATE = 16_000
MIN_SAMPLES = 80
"""5 ms at the assumed rate. A shorter vector is not taken for sound."""
MAX_SOUND_CHANNELS = 2
_PICTURE_CHANNELS = (1, 3, 4)
_VALUE_KEEPING_OPS = ("QUANTIZE", "DEQUANTIZE", "CAST", "RESHAPE", "EXPAND_DIMS", "SQUEEZE", "TRANSPOSE")
_MAX_VALUE_KEEPING_OPS = 8


@dataclass(frozen=True, kw_only=True)
class PictureLayout:
    height: int | None
    width: int | None
    """Each is None if it is dynamic."""
    channels: int
    channels_first: bool = False
    has_channel_axis: bool = True
    """False for grey pictures as [1, H, W]."""
    has_batch: bool = True
    batch_size: int = 1


@dataclass(frozen=True, kw_only=True)
class SoundLayout:
    samples: int | None
    """In one window, for each channel. None if it is dynamic."""
    channels: int
    channels_first: bool
    """Otherwise the channels alternate, sample by sample."""
    time_axis: int
    sample_rate: int
    rate_is_from_metadata: bool


def picture_layout(tensor: Tensor) -> PictureLayout | None:
    """By the shape, unless the metadata names another content. A spectrogram can pass for a grey picture."""
    if not _holds_numbers(tensor) or tensor_metadata(tensor).content not in ("image", "unknown"):
        return None
    shape = tensor.shape_signature
    if len(shape) == 4:
        return _with_channel_axis(shape[1:], has_batch=True, batch_size=max(shape[0], 1))
    if len(shape) != 3:
        return None
    first, height, width = shape
    if first in (1, -1) and _is_side(height, 5) and _is_side(width, 5):
        return PictureLayout(height=_fixed(height), width=_fixed(width), channels=1, has_channel_axis=False)
    if first == -1 and height != -1:
        return None  # a batch of sequences
    return _with_channel_axis(shape, has_batch=False, batch_size=1)


def _with_channel_axis(shape: tuple[int, ...], *, has_batch: bool, batch_size: int) -> PictureLayout | None:
    channels_first = shape[-1] not in _PICTURE_CHANNELS
    if channels_first:
        channels, height, width = shape
    else:
        height, width, channels = shape
    if channels not in _PICTURE_CHANNELS or not (_is_side(height, 2) and _is_side(width, 2)):
        return None
    return PictureLayout(
        height=_fixed(height),
        width=_fixed(width),
        channels=channels,
        channels_first=channels_first,
        has_batch=has_batch,
        batch_size=batch_size,
    )


def sound_layout(tensor: Tensor, is_declared: bool = False) -> SoundLayout | None:
    """For a waveform. None for features of sound, such as a spectrogram, also when they are flattened.

    `is_declared` is the user's word that it is a waveform.
    """
    shape = tensor.shape_signature
    metadata = tensor_metadata(tensor)
    if not shape or not _holds_numbers(tensor):
        return None
    is_declared = is_declared or metadata.content == "audio"
    if not is_declared and (metadata.content != "unknown" or not _may_be_waveform(tensor)):
        return None

    time_axis = _time_axis(shape)
    samples = _fixed(shape[time_axis])
    channel_axes = [axis for axis, size in enumerate(shape) if axis != time_axis and size > 1]
    if len(channel_axes) > 1:
        return None
    if channel_axes:
        channels = shape[channel_axes[0]]
        if channels > MAX_SOUND_CHANNELS and channels != metadata.channels:
            return None
    else:
        # The Task library puts all channels on one axis.
        channels = metadata.channels or 1
        if samples is not None:
            samples, left_over = divmod(samples, channels)
            if left_over:
                return None
    if samples is not None and samples < (1 if is_declared else MIN_SAMPLES):
        return None
    return SoundLayout(
        samples=samples,
        channels=channels,
        channels_first=bool(channel_axes) and channel_axes[0] < time_axis,
        time_axis=time_axis,
        sample_rate=metadata.sample_rate or ASSUMED_SAMPLE_RATE,
        rate_is_from_metadata=metadata.sample_rate is not None,
    )


def _time_axis(shape: tuple[int, ...]) -> int:
    """A dynamic axis is time, unless it is the batch axis of a window of fixed length."""
    dynamic = [axis for axis, size in enumerate(shape) if size < 0]
    if not dynamic or (dynamic == [0] and max(shape) > MAX_SOUND_CHANNELS):
        return shape.index(max(shape))
    return dynamic[-1]


def _may_be_waveform(tensor: Tensor) -> bool:
    if quantization := quantization_of(tensor):
        low, _ = quantization.real_range(tensor.dtype)
        if low >= 0:
            return False  # a wave swings to both sides of zero
    elif tensor.dtype != "int16" and not tensor.dtype.startswith("float"):
        return False
    op, operand = first_computing_op(tensor)
    if op is None:
        return True
    if op.name in ("CONV_2D", "DEPTHWISE_CONV_2D"):
        return sum(size > MAX_SOUND_CHANNELS for size in operand.shape) <= 1
    return op.name not in ("FULLY_CONNECTED", "SVDF", "UNIDIRECTIONAL_SEQUENCE_LSTM")


def first_computing_op(tensor: Tensor) -> tuple[Op | None, Tensor]:
    """The first op that does more than reshape or retype the tensor, and what it reads.

    The op is None if the values go to several ops, or to none.
    """
    for _ in range(_MAX_VALUE_KEEPING_OPS):
        readers = [op for op in tensor.consumers if op.name != "SHAPE"]
        if len(readers) != 1:
            break
        op = readers[0]
        if op.name not in _VALUE_KEEPING_OPS or not op.outputs or op.outputs[0] is None:
            return op, tensor
        tensor = op.outputs[0]
    return None, tensor


def _holds_numbers(tensor: Tensor) -> bool:
    return tensor.dtype.startswith(("float", "int", "uint"))


def _is_side(size: int, smallest: int) -> bool:
    return size < 0 or size >= smallest


def _fixed(size: int) -> int | None:
    return None if size < 0 else size
