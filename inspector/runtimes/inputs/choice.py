"""The user's choice of inputs, as one value. Every function that runs a model gets its cases from it."""

import copy
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from inspector.errors import InputError, UnavailableError
from inspector.model.graph import Tensor
from inspector.model.signatures import Signature
from inspector.notes import Note, NoteKind
from inspector.runtimes.inputs.files.preprocess import Preprocess, PreprocessFunction
from inspector.runtimes.inputs.fitting import Arrays, LabelledCase, fit_case
from inspector.runtimes.inputs.seeded import default_count, seeded_cases
from inspector.runtimes.inputs.store import collect, converted, is_stored, with_progress

CasesLike: TypeAlias = Iterable[Any] | str | os.PathLike[str] | int | None
"""The cases, the files that hold them, or how many to seed."""
PreprocessLike: TypeAlias = Preprocess | PreprocessFunction | None


@dataclass(frozen=True)
class Inputs:
    given: Any = None
    """The user's own cases, not yet fitted to a model: a list of them, or what names their files."""
    count: int | None = None
    """How many cases to seed, if the user said."""
    seed: int = 0
    shapes: Mapping[str, Sequence[int]] | None = None
    preprocess: PreprocessLike = None
    _read: dict[tuple[Tensor, ...], tuple[Sequence[Arrays], list[Note]]] = field(default_factory=dict)
    """Files are read once, however many runs they serve."""

    @classmethod
    def from_arguments(
        cls,
        inputs: Any,
        cases: CasesLike,
        seed: int = 0,
        shapes: Mapping[str, Sequence[int]] | None = None,
        preprocess: PreprocessLike = None,
    ) -> "Inputs":
        """From the arguments of those names. An iterator is read now, so that it can serve several runs."""
        if not (isinstance(preprocess, Preprocess | None) or callable(preprocess)):
            raise InputError("`preprocess` is an inspector.Preprocess(...), or a function of a file's path.")
        if isinstance(cases, int | np.integer) and inputs is None:
            return cls(None, int(cases), seed, shapes, preprocess)
        return cls(_as_cases(inputs, cases), None, seed, shapes, preprocess)

    @property
    def is_left_open(self) -> bool:
        """Whether the user asked for no cases in particular, so that a recording's own can be used."""
        return self.given is None and self.count is None

    def cases_for(
        self, signature: Signature, notes: list[Note], usual_count: int | None = None
    ) -> Sequence[Arrays]:
        """Empty, with a note that says why, if none can be seeded.

        `usual_count` is for when none was given.
        """
        if (from_files := self._from_files(signature, notes)) is not None:
            return from_files
        if self.preprocess is not None:
            raise InputError("`preprocess` says how files are read, and `cases` names none.")
        if isinstance(self.given, Mapping):
            raise InputError("`cases` is a list with one case in each item. For a single case, use `inputs`.")
        if self.given is not None:
            return converted(self.given, lambda case: fit_case(signature, case, notes))
        count = self.count
        if count is None:
            count = usual_count or default_count(signature)
        try:
            return seeded_cases(signature, count, self.seed, self.shapes)
        except UnavailableError as error:
            notes.append(NoteKind.INPUTS_NOT_SEEDED(reason=error))
            return []

    def _from_files(self, signature: Signature, notes: list[Note]) -> Sequence[Arrays] | None:
        if self.given is None or is_stored(self.given):
            return None
        from inspector.runtimes.inputs.files.cases import file_cases  # most runs need none of its modules

        key = tuple(signature.inputs.values())
        if key not in self._read:
            own_notes: list[Note] = []
            files = file_cases(
                self.given, signature, self.preprocess, own_notes, seed=self.seed, shapes=self.shapes
            )
            if files is None:
                return None
            labelled = (LabelledCase(case, label) for label, case in files)
            self._read[key] = collect(with_progress(labelled, "Reading files", files.file_count)), own_notes
        cases, own_notes = self._read[key]
        notes += [note for note in own_notes if note not in notes]
        return cases


def _as_cases(inputs: Any, cases: Any) -> Any:
    if inputs is not None and cases is not None:
        raise InputError("Give `inputs` for one case or `cases` for several, but not both.")
    if isinstance(inputs, list | tuple) and inputs and all(isinstance(case, Mapping) for case in inputs):
        cases = inputs
    if cases is None:
        return None if inputs is None else [inputs]
    if isinstance(cases, str | os.PathLike | Mapping) or is_stored(cases):
        return cases
    if not isinstance(cases, Iterable):
        raise InputError("`cases` is a list with one case in each item. For a single case, use `inputs`.")
    listed = collect(snapshots(cases)) if isinstance(cases, Iterator) else list(cases)
    if not len(listed):
        raise InputError("`cases` is empty.")
    return listed


def snapshots(items: Iterable[Any]) -> Iterable[Any]:
    """Each item as it was when it was yielded: a generator may fill one buffer again and again."""
    return map(copy.deepcopy, items) if isinstance(items, Iterator) else items
