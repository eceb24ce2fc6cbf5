"""Fitting the user's arrays to a model's inputs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from inspector.diffing.tensor_matching import match_names
from inspector.errors import InputError, did_you_mean
from inspector.model.graph import Tensor
from inspector.model.quantization import Quantization, clipped_codes
from inspector.model.signatures import Signature
from inspector.model.values import can_feed, quantization_of, real_values
from inspector.notes import Note, NoteKind
from inspector.runtimes.inputs.store import converted

Arrays: TypeAlias = dict[str, NDArray[Any]]
"""One case: an array for each input or output, by name, in the model's order."""


class LabelledCase(dict[str, NDArray[Any]]):
    """A case that knows where it came from, such as 'cats/1.jpg'."""

    def __init__(self, arrays: Arrays, label: str) -> None:
        super().__init__(arrays)
        self.label = label


def label_of(case: object) -> str:
    return case.label if isinstance(case, LabelledCase) else ""


def with_label(arrays: Arrays, label: str) -> Arrays:
    return LabelledCase(arrays, label) if label else arrays


def note_order(kind: NoteKind, signature: Signature, names: Iterable[str], notes: list[Note]) -> None:
    """For values given by position. The converters that write signatures also shuffle their tensors."""
    listed = list(names)
    if signature.key is not None and len(listed) > 1:
        _note_once(kind(names=", ".join(listed)), notes)


def _note_once(note: Note, notes: list[Note]) -> None:
    if note not in notes:
        notes.append(note)


def fit_case(signature: Signature, case: Any, notes: list[Note]) -> Arrays:
    """Arrays of exactly the inputs' types. `notes` gains a line if values had to be clipped."""
    given = _by_name(signature, case)
    if not isinstance(case, Mapping) or any(isinstance(key, int) for key in case):
        note_order(NoteKind.INPUTS_BY_POSITION, signature, signature.inputs, notes)
    if missing := [name for name in signature.inputs if name not in given]:
        raise InputError(f"No value was given for {', '.join(map(repr, missing))}. {_listing(signature)}")
    fitted = {name: _fit(name, tensor, given[name], notes) for name, tensor in signature.inputs.items()}
    return with_label(fitted, label_of(case))


def input_name(signature: Signature, key: str | int) -> str:
    """An input answers to its signature name, its tensor's name and its position."""
    names = list(signature.inputs)
    if key in names:
        return str(key)
    if isinstance(key, int) and 0 <= key < len(names):
        return names[key]
    matches = [name for name, tensor in signature.inputs.items() if tensor.name == key]
    if len(matches) != 1:
        raise InputError(
            f"The model has no input {key!r}.{did_you_mean(str(key), names)} {_listing(signature)}"
        )
    return matches[0]


def check_shape(name: str, tensor: Tensor, shape: tuple[int, ...]) -> None:
    wanted = tensor.shape_signature
    if not wanted and tensor.dtype == "string":
        return  # text models leave the rank open
    if len(shape) == len(wanted) and all(
        want < 0 or want == size for want, size in zip(wanted, shape, strict=True)
    ):
        return
    advice = " Add the batch dimension, as in x[None]." if (1, *shape) == tensor.shape else ""
    advice += " -1 stands for any size." if -1 in wanted else ""
    raise InputError(f"Input {name!r} needs shape {list(wanted)}, but got {list(shape)}.{advice}")


def _listing(signature: Signature) -> str:
    described = (f"{name!r} {t.dtype}{list(t.shape_signature)}" for name, t in signature.inputs.items())
    return f"Its inputs are: {', '.join(described) or 'none'}."


def _by_name(signature: Signature, case: Any) -> dict[str, Any]:
    names = list(signature.inputs)
    if isinstance(case, Mapping):
        given = {input_name(signature, key): value for key, value in case.items()}
        if len(given) < len(case):
            raise InputError(f"One input was given twice, under two names. {_listing(signature)}")
        return given
    is_listed = isinstance(case, list | tuple)
    # For a sole input, a list is its value, unless it holds arrays.
    is_positional = is_listed and (len(names) != 1 or (case and isinstance(case[0], np.ndarray)))
    values = list(case) if is_positional else [case]
    if len(values) != len(names):
        advice = " Several cases go in `cases`." if len(values) > len(names) else ""
        raise InputError(f"Got {len(values)} arrays for {len(names)} inputs.{advice} {_listing(signature)}")
    return dict(zip(names, values, strict=True))


def _fit(name: str, tensor: Tensor, value: Any, notes: list[Note]) -> NDArray[Any]:
    if not can_feed(tensor):
        raise InputError(f"Input {name!r} is {tensor.dtype}, which cannot be set from Python.")
    try:
        array = np.asarray(value, object if tensor.dtype == "string" else None)
    except ValueError as error:
        raise InputError(f"Input {name!r} is not an array: {error}") from None
    check_shape(name, tensor, array.shape)
    if tensor.dtype == "string":
        return _fit_strings(name, array)
    if array.dtype == tensor.dtype:
        return array
    if array.dtype.kind not in "biufc" or (array.dtype.kind == "c" and "complex" not in tensor.dtype):
        raise InputError(f"Input {name!r} is {tensor.dtype}, but got {array.dtype} values.")
    if quantization := quantization_of(tensor):
        return _quantize(name, tensor, quantization, array, notes)
    with np.errstate(all="ignore"):
        converted = array.astype(tensor.dtype)
    if converted.dtype.kind in "biu" and not np.array_equal(converted, array):
        raise InputError(f"Input {name!r} is {tensor.dtype}, which cannot hold these {array.dtype} values.")
    return converted


def _fit_strings(name: str, array: NDArray[Any]) -> NDArray[Any]:
    items = [item.encode() if isinstance(item, str) else item for item in array.ravel().tolist()]
    if not all(isinstance(item, bytes) for item in items):
        raise InputError(f"Input {name!r} is a string tensor, and takes only str or bytes.")
    return np.array(items, object).reshape(array.shape)


def _quantize(
    name: str, tensor: Tensor, quantization: Quantization, array: NDArray[Any], notes: list[Note]
) -> NDArray[Any]:
    if array.dtype.kind != "f":
        raise InputError(
            f"Input {name!r} is quantized, so {array.dtype} values are ambiguous. "
            f"Pass floats for real values, or a {tensor.dtype} array for the codes themselves."
        )
    if np.isnan(array).any():
        raise InputError(f"Input {name!r} is quantized, and has no code for NaN.")
    limits = np.iinfo(tensor.dtype)
    codes = quantization.unclipped_codes(array)
    # One step of grace: the end of a calibrated range often rounds just past the last code.
    if codes.min(initial=0) < limits.min - 1 or codes.max(initial=0) > limits.max + 1:
        low, high = quantization.real_range(tensor.dtype)
        _note_once(NoteKind.INPUT_CLIPPED(name=name, low=low, high=high), notes)
    return clipped_codes(codes, tensor.dtype)


def carry_cases(
    cases: Sequence[Arrays], source: Signature, target: Signature, notes: list[Note]
) -> Sequence[Arrays]:
    """The same real values, as inputs of another file."""
    if source is target:
        return cases
    return converted(cases, lambda case: _carry_case(case, source, target, notes))


def _carry_case(case: Arrays, source: Signature, target: Signature, notes: list[Note]) -> Arrays:
    names = match_names(source.inputs, target.inputs)
    if not len(names) == len(source.inputs) == len(target.inputs):
        raise InputError(f"The models' inputs do not match: {list(source.inputs)} and {list(target.inputs)}.")
    carried = {}
    for name, other in names.items():
        ours, theirs = source.inputs[name], target.inputs[other]
        is_alike = ours.dtype == theirs.dtype and quantization_of(ours) == quantization_of(theirs)
        carried[other] = case[name] if is_alike else real_values(ours, case[name])
    return with_label(fit_case(target, carried, notes), label_of(case))
