"""Values that are ready for the model: those in .npy and .npz files, and those from the user's function."""

import copy
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from inspector.errors import InputError
from inspector.model.graph import Tensor
from inspector.model.signatures import Signature
from inspector.runtimes.inputs.array_files import read_arrays, unstack
from inspector.runtimes.inputs.files.finding import require_content
from inspector.runtimes.inputs.files.origins import Origin
from inspector.runtimes.inputs.files.preprocess import PreprocessFunction
from inspector.runtimes.inputs.files.reader import Reader, Reading
from inspector.runtimes.inputs.fitting import check_shape, input_name


class ArrayReader(Reader):
    noun = "array file"

    def __init__(self, signature: Signature, name: str | None) -> None:
        """`name` is the input for a file of one array, if the user chose one."""
        self._signature = signature
        self._name = name

    def read(self, source: Path) -> Iterator[Reading]:
        require_content(source)
        try:
            arrays = read_arrays([str(source)])
        except MemoryError as error:
            raise InputError(f"{source} has a damaged header: {error}") from None
        try:
            yield from self._readings(arrays)
        except InputError as error:
            raise InputError(f"{source}: {error}") from None

    def _readings(self, arrays: dict[str | int, Any]) -> Iterator[Reading]:
        if not arrays:
            raise InputError("It holds no arrays.")
        if len(arrays) == 1:
            [(key, array)] = arrays.items()
            named = key if key in self._signature.inputs else None
            arrays = {self._name or named or _input_for(self._signature, array): array}
        tensors = {key: _tensor(self._signature, key) for key in arrays}
        is_one_case = all(_suits(tensors[key], array.shape) for key, array in arrays.items())
        is_stack = all(_is_stack(tensors[key], array.shape) for key, array in arrays.items())
        if is_one_case or not is_stack:
            yield Reading(_with_batch_axes(self._signature, arrays))
            return
        for row, case in enumerate(unstack(arrays)):
            yield Reading(_with_batch_axes(self._signature, case), f"[{row}]")

    def steps(self) -> list[str]:
        return ["values as stored"]


class FunctionReader(Reader):
    noun = "file"

    def __init__(self, signature: Signature, name: str | None, function: PreprocessFunction) -> None:
        self._signature = signature
        self._name = name
        self._function = function

    def read(self, source: Any) -> Iterator[Reading]:
        try:
            result = self._function(source)
            if not isinstance(result, Iterator):
                yield Reading(self._values(result))
                return
            for number, case in enumerate(result, 1):
                yield Reading(self._values(case), f" #{number}")
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
        except Exception as error:
            # It is the user's own error, so they need its traceback.
            error.add_note(f"`preprocess` was reading {source}.")
            raise

    def _values(self, case: Any) -> dict[str | int, Any]:
        if case is None:
            raise InputError("`preprocess` gave None. It must return a case, or yield several.")
        case = copy.deepcopy(case)  # the function may fill one buffer again and again
        is_listed = isinstance(case, list | tuple) and len(case) > 0
        if is_listed and (isinstance(case[0], np.ndarray) or len(case) == len(self._signature.inputs) > 1):
            if len(case) > len(self._signature.inputs):
                raise InputError(
                    "`preprocess` returned more arrays than the model has inputs. Yield each case."
                )
            case = dict(enumerate(case))
        elif not isinstance(case, Mapping):
            case = {self._name or _input_for(self._signature, case): case}
        return _with_batch_axes(self._signature, case)

    def steps(self) -> list[str]:
        return [Origin.USER.mark("by a function")]


def _tensor(signature: Signature, key: str | int) -> Tensor:
    return signature.inputs[input_name(signature, key)]


def _has_shape(tensor: Tensor, shape: tuple[int, ...]) -> bool:
    try:
        check_shape("", tensor, shape)
    except InputError:
        return False
    return True


def _suits(tensor: Tensor, shape: tuple[int, ...]) -> bool:
    return _has_shape(tensor, shape) or _has_shape(tensor, (1, *shape))


def _is_stack(tensor: Tensor, shape: tuple[int, ...]) -> bool:
    return len(shape) > 1 and _suits(tensor, shape[1:])


def _input_for(signature: Signature, value: Any) -> str:
    """The first input of the value's shape. If there is none, the first input, which will refuse it."""
    shape = tuple(getattr(value, "shape", ()))
    for test in (_suits, _is_stack):
        for name, tensor in signature.inputs.items():
            if test(tensor, shape):
                return name
    return next(iter(signature.inputs))


def _with_batch_axes(signature: Signature, values: Mapping[str | int, Any]) -> dict[str | int, Any]:
    completed = dict(values)
    for key, value in values.items():
        if isinstance(value, np.ndarray | np.generic):
            tensor = _tensor(signature, key)
            if not _has_shape(tensor, value.shape) and _has_shape(tensor, (1, *value.shape)):
                completed[key] = np.expand_dims(value, 0)
    return completed
