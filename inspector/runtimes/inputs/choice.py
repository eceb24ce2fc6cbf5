"""The user's choice of inputs, as one value. Every function that runs a model gets its cases from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from inspector.errors import UnavailableError
from inspector.model.signatures import Signature
from inspector.notes import Note, NoteKind
from inspector.runtimes.inputs.fitting import Arrays, as_cases, fit_case
from inspector.runtimes.inputs.seeded import default_count, seeded_cases


@dataclass(frozen=True)
class Inputs:
    given: list[Any] | None = None
    """The user's own cases, not yet fitted to a model."""
    count: int | None = None
    """How many cases to seed, if the user said."""
    seed: int = 0
    shapes: Mapping[str, Sequence[int]] | None = None

    @classmethod
    def from_arguments(
        cls, inputs: Any, cases: Any, seed: int = 0, shapes: Mapping[str, Sequence[int]] | None = None
    ) -> "Inputs":
        """From the arguments of those names. An iterator is read now, so that it can serve several runs."""
        if isinstance(cases, int | np.integer) and inputs is None:
            return cls(None, int(cases), seed, shapes)
        return cls(as_cases(inputs, cases), None, seed, shapes)

    @property
    def is_left_open(self) -> bool:
        """Whether the user asked for no cases in particular, so that a recording's own can be used."""
        return self.given is None and self.count is None

    def as_arguments(self) -> dict[str, Any]:
        return {"cases": self.given or self.count, "seed": self.seed, "shapes": self.shapes}

    def cases_for(
        self, signature: Signature, notes: list[Note], usual_count: int | None = None
    ) -> list[Arrays]:
        """Empty, with a note that says why, if none can be seeded.

        `usual_count` is for when none was given.
        """
        if self.given:
            return [fit_case(signature, case, notes) for case in self.given]
        count = self.count
        if count is None:
            count = usual_count or default_count(signature)
        try:
            return seeded_cases(signature, count, self.seed, self.shapes)
        except UnavailableError as error:
            notes.append(NoteKind.INPUTS_NOT_SEEDED(reason=error))
            return []
