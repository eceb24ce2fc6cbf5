"""The values that the runtimes are judged against: a runtime's, a function's or a recording's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from operator import itemgetter
from typing import Any, TypeAlias

from numpy.typing import NDArray

from inspector.accuracy.spread import Spread
from inspector.model.signatures import Signature
from inspector.model.values import real_values
from inspector.runtimes.inputs.fitting import Arrays
from inspector.runtimes.inputs.store import Computed
from inspector.runtimes.result import Run

Series: TypeAlias = dict[str, Sequence[NDArray[Any]]]
"""Real values of each output, for each case."""


@dataclass(frozen=True)
class Reference:
    signature: Signature
    """Names the outputs."""
    cases: Sequence[Arrays]
    """Each case's real outputs. A function may answer for only some of them."""
    run: Run | None = None
    is_exact: bool = False
    """Whether the values came from a function, so that no quantization step of its own applies."""
    is_float16: bool = False

    @classmethod
    def of(cls, run: Run) -> "Reference":
        return cls(run.signature, real_cases(run.signature, run.results), run, is_float16=run.is_float16)

    @cached_property
    def names(self) -> list[str]:
        return list(self.cases[0]) if self.cases else []

    @cached_property
    def spreads(self) -> dict[str, Spread]:
        spreads = {name: Spread() for name in self.names}
        for case in self.cases:
            for name, spread in spreads.items():
                spread.add(case[name])
        return spreads


def real_cases(signature: Signature, results: Sequence[Arrays]) -> Sequence[Arrays]:
    return Computed(results, partial(_real_case, signature))


def _real_case(signature: Signature, case: Arrays) -> Arrays:
    return {name: real_values(tensor, case[name]) for name, tensor in signature.outputs.items()}


def series_of(cases: Sequence[Arrays], names: dict[str, str]) -> Series:
    """`names` maps each name that is wanted to the one that the cases use."""
    return {name: Computed(cases, itemgetter(own)) for name, own in names.items()}
