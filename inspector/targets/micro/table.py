"""What each build of TFLite Micro did with one-op samples. tools/measure_micro.py writes the data."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

from inspector.model.graph import Op
from inspector.targets.micro.nodes import has_one_scale, traits_of, types_of

TABLE_FILE = Path(__file__).with_name("kernels.json")
TRAIT_JOINER = " and "

Status = Literal["ok", "wrong", "doubtful", "rejected", "failed", "crashed"]
"""A wrong sample ran with no error, and its result was far from LiteRT's.

A doubtful one ran too, but another build crashes on it, and LiteRT gave no result to compare with.
"""
RAN = ("ok", "wrong", "doubtful")


@dataclass(frozen=True)
class Outcome:
    status: Status
    words: str = ""
    """The first line that Micro printed."""
    traits: str = ""
    """What set the sample apart from the plain one with the same types."""

    @property
    def stops(self) -> bool:
        return self.status not in RAN


@dataclass(frozen=True)
class Kernels:
    """Those of one build."""

    build: str
    ops: frozenset[str]
    """Builtin and custom ops that have a kernel."""
    dtypes: frozenset[str]
    reads_outside_buffers: bool
    _column: int
    _samples: Mapping[str, Mapping[str, Mapping[str, Any]]]
    """By op, types and traits: the number of an outcome, or one for each build."""
    _outcomes: list[tuple[Status, str]]

    def has_samples(self, op: str) -> bool:
        return op in self._samples

    def working_types(self, op: str) -> list[str]:
        samples = self._samples.get(op, {})
        return [types for types in samples if self._outcome(samples[types], "").status == "ok"]

    def outcome(self, op: Op) -> Outcome | None:
        """The worst of the samples that the node is like. None if no sample had its types."""
        by_types, types = self._samples.get(op.name, {}), types_of(op)
        samples = by_types.get(types)
        if samples is None:
            return None
        # A kernel that reads only the first channel's scale is right where all are the same.
        if self._outcome(samples, "").status == "wrong" and has_one_scale(op):
            samples = by_types.get(types.replace(" per-channel", ""), samples)
        traits = traits_of(op) if len(samples) > 1 else frozenset()
        alike = [key for key in samples if not key or traits.issuperset(key.split(TRAIT_JOINER))]
        outcomes = [self._outcome(samples, key) for key in alike]
        return max(outcomes, key=lambda outcome: (outcome.stops, outcome.status != "ok"))

    def _outcome(self, samples: Mapping[str, Any], traits: str) -> Outcome:
        number = samples[traits]
        if isinstance(number, list):
            number = number[self._column]
        status, words = self._outcomes[number]
        return Outcome(status, words, traits)


@cache
def measured_builds() -> dict[str, Kernels]:
    """Oldest first."""
    table = json.loads(TABLE_FILE.read_bytes())
    return {
        build: Kernels(
            build,
            frozenset(facts["ops"].split()),
            frozenset(facts["dtypes"].split()),
            facts["reads_outside_buffers"],
            column,
            table["samples"],
            table["outcomes"],
        )
        for column, (build, facts) in enumerate(table["builds"].items())
    }
