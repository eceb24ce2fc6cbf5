"""Which input a file goes to, and which reader takes it there."""

import math
from collections.abc import Callable, Iterable

from inspector.errors import InputError
from inspector.model.graph import Tensor
from inspector.model.layouts import picture_layout, sound_layout
from inspector.model.signatures import Signature
from inspector.model.task_metadata import tensor_metadata
from inspector.runtimes.inputs.files.arrays import ArrayReader, FunctionReader
from inspector.runtimes.inputs.files.finding import Kind
from inspector.runtimes.inputs.files.preprocess import Preprocess, PreprocessFunction
from inspector.runtimes.inputs.files.reader import Reader
from inspector.runtimes.inputs.fitting import input_name
from inspector.wording import some

_USE_A_FUNCTION = "Pass `preprocess` a function that takes a file's path and returns the input."
_LAYOUTS: dict[Kind, Callable[[Tensor], object]] = {Kind.PICTURE: picture_layout, Kind.SOUND: sound_layout}


class Router:
    """In each method, `name` is the input that the user gave the file for, or None."""

    def __init__(self, signature: Signature, preprocess: Preprocess | PreprocessFunction | None) -> None:
        if not signature.inputs:
            raise InputError("The model has no inputs, so it cannot take files.")
        if not (preprocess is None or isinstance(preprocess, Preprocess) or callable(preprocess)):
            raise InputError(
                f"`preprocess` is an inspector.Preprocess or a function, not a {type(preprocess).__name__}."
            )
        self.signature = signature
        self.function = preprocess if callable(preprocess) else None
        self._preprocess = preprocess if isinstance(preprocess, Preprocess) else Preprocess()
        self._chosen_input = None
        if self._preprocess.input is not None:
            self._chosen_input = input_name(signature, self._preprocess.input)
        self._readers: dict[tuple[Kind | None, str | None], Reader] = {}

    def takes(self, kind: Kind, name: str | None) -> bool:
        """Whether some input can hold a picture, or a sound."""
        return any(_LAYOUTS[kind](tensor) for tensor in self._candidates(name).values())

    def reader(self, kind: Kind | None, name: str | None) -> Reader:
        if self.function:
            kind = None
        if (kind, name) not in self._readers:
            self._readers[kind, name] = self._new_reader(kind, name)
        return self._readers[kind, name]

    def check_settings_are_used(self, readers: Iterable[Reader]) -> None:
        """A setting that silently did nothing would let the user believe in inputs that were never fed."""
        distinct = set(readers)
        used = {"input"}.union(*(reader.settings for reader in distinct))
        if unused := [f"`{setting}`" for setting in self._preprocess.chosen() if setting not in used]:
            nouns = " or ".join(sorted({f"{reader.noun}s" for reader in distinct}))
            raise InputError(f"`preprocess` sets {some(unused)}, which cannot be applied to {nouns}.")

    def _candidates(self, name: str | None) -> dict[str, Tensor]:
        name = name or self._chosen_input
        return {name: self.signature.inputs[name]} if name else self.signature.inputs

    def _new_reader(self, kind: Kind | None, name: str | None) -> Reader:
        if self.function:
            return FunctionReader(self.signature, name, self.function)
        if kind is Kind.ARRAY:
            return ArrayReader(self.signature, name or self._chosen_input)
        candidates = self._candidates(name)
        is_waveform = None not in (self._chosen_input, self._preprocess.sample_rate)
        # The decoders are imported only now, since they take long to load.
        for best, tensor in sorted(candidates.items(), key=lambda item: _rank(item[1]), reverse=True):
            if kind is Kind.PICTURE and (picture := picture_layout(tensor)):
                from inspector.runtimes.inputs.files.pictures import PictureReader

                return PictureReader(best, tensor, picture, self._preprocess)
            if kind is Kind.SOUND and (sound := sound_layout(tensor, is_waveform)):
                from inspector.runtimes.inputs.files.sounds import SoundReader

                return SoundReader(best, tensor, sound, self._preprocess)
        listing = ", ".join(f"{key!r} is {t.dtype}{list(t.shape_signature)}" for key, t in candidates.items())
        if kind is Kind.SOUND:
            raise InputError(
                f"The sound files have no input that takes a waveform: {listing}. "
                "If the model takes features, such as MFCCs or a spectrogram, they must be computed as in "
                f"training. {_USE_A_FUNCTION} If it does take a waveform, say so: set both `input` and "
                "`sample_rate` in `preprocess`."
            )
        raise InputError(f"The pictures have no input of a picture's shape: {listing}. {_USE_A_FUNCTION}")


def _rank(tensor: Tensor) -> tuple[bool, bool, float]:
    """Masks and states can have a fitting shape too, but the main input is mostly in colour, and larger."""
    is_declared = tensor_metadata(tensor).content in ("image", "audio")
    picture = picture_layout(tensor)
    shape = tensor.shape_signature
    is_open = -1 in shape[1:] or shape == (-1,)
    size = math.inf if is_open else abs(math.prod(shape))
    return is_declared, picture is not None and picture.channels == 3, size
