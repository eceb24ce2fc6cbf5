"""Asking the user's own function what the outputs should be."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.diffing.tensor_matching import in_returned_order
from inspector.errors import InputError
from inspector.investigate.compare.reference import Reference
from inspector.model.signatures import Signature
from inspector.model.values import real_values
from inspector.notes import Note, NoteKind
from inspector.runtimes.inputs.fitting import Arrays, note_order
from inspector.runtimes.inputs.store import CaseStore, with_progress


def evaluate(expected: Any, signature: Signature, cases: Sequence[Arrays], notes: list[Note]) -> Reference:
    """Names win over positions, on both sides, since converters reorder inputs and outputs."""
    if not callable(expected):
        raise InputError(
            "`expected` is a function of the inputs, or a recording's path. For fixed values: "
            "lambda *inputs: values."
        )
    is_named = _takes_names(expected, list(signature.inputs))
    if not is_named:
        note_order(NoteKind.EXPECTED_FED_BY_POSITION, signature, signature.inputs, notes)
    answers = CaseStore[Arrays]()
    for case in with_progress(cases, "Calling `expected`", len(cases)):
        real = {name: real_values(signature.inputs[name], value.copy()) for name, value in case.items()}
        answer = _by_name(expected(**real) if is_named else expected(*real.values()), signature, notes)
        if answers and answer.keys() != answers[0].keys():
            raise InputError(
                f"`expected` returned {list(answers[0])} for one case, and {list(answer)} for another."
            )
        answers.append({name: _as_array(name, value) for name, value in answer.items()})
    return Reference(signature, answers, is_exact=True)


def _as_array(name: str, value: Any) -> NDArray[Any]:
    if value is None:
        raise InputError(f"`expected` returned None for {name!r}.")
    array = np.array(value)  # a copy, since the function may fill one buffer again and again
    return np.char.encode(array) if array.dtype.kind == "U" else array


def _takes_names(expected: Callable[..., Any], names: list[str]) -> bool:
    try:
        parameters = inspect.signature(expected)
    except ValueError:  # a function written in C
        return False
    if set(names) <= set(parameters.parameters) and _binds(parameters, **dict.fromkeys(names)):
        return True
    if not _binds(parameters, *names):
        raise InputError(f"`expected` takes {parameters}, but the inputs are {names}.")
    return False


def _binds(parameters: inspect.Signature, /, *values: Any, **named: Any) -> bool:
    try:
        parameters.bind(*values, **named)
    except TypeError:
        return False
    return True


def _by_name(answer: Any, signature: Signature, notes: list[Note]) -> Mapping[str, Any]:
    names = list(signature.outputs)
    if isinstance(answer, Mapping):
        if not answer or not set(answer) <= set(names):
            raise InputError(f"`expected` returned {list(answer)}, but the outputs are {names}.")
        return answer
    is_sole = len(names) == 1 and not (isinstance(answer, tuple) and len(answer) == 1)
    listed = [answer] if is_sole or not isinstance(answer, list | tuple) else answer
    if len(listed) != len(names):
        raise InputError(f"`expected` returned {len(listed)} values for the outputs {names}.")
    if not (numbered := in_returned_order(names)):
        note_order(NoteKind.EXPECTED_READ_BY_POSITION, signature, names, notes)
    return dict(zip(numbered or names, listed, strict=True))


@dataclass
class StoredAnswers:
    """What the user's `expected` function returned, case by case. A report holds no code of theirs."""

    series: Mapping[str, Sequence[NDArray[Any]]]
    _calls: int = 0

    def __call__(self, *_: object) -> dict[str, NDArray[Any]]:
        self._calls += 1
        return {name: values[(self._calls - 1) % len(values)] for name, values in self.series.items()}
