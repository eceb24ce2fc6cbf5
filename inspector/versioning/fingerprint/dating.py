"""From the markers in a binary to a range of releases."""

import os
from collections import Counter
from collections.abc import Iterable, Set
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from inspector.errors import InputError
from inspector.results import Basis, Result
from inspector.versioning.fingerprint.containers import native_binaries
from inspector.versioning.fingerprint.markers import Marker, Searcher, marker_table

ABSENCE_WEIGHT = 0.25
"""A compiler may drop or split a string, but never invents one."""
ABSENT_ATTRIBUTE_WEIGHT = 0.5
"""An op's attributes are declared together, so a gap among them says more."""
DECISIVE_RATIO = 3
"""A release is ruled out when the evidence against it is this many times the evidence for it."""
SIGNS_OF_NEXT = 2
"""So many strings of the release after the best one keep it in the range, whatever else is missing."""
ENOUGH_COVERAGE = 1 / 3
"""Of a release's messages, in TFLite or in TensorFlow. A binary with fewer holds only a fragment of either,
so its range is tentative, and inside an archive it is not dated on its own."""
NOTABLE_SHARE = 0.1
"""Builds for other platforms always contradict a few markers. More than this share of them is notable."""

_SIGNS = ("tensorflow/", "tensorflow\\", "TfLite", "tflite", "10tensorflow", "TensorFlow")
_FLEX_DELEGATE = "TfLiteFlexDelegate"
"""The name that the delegate gives itself. A TFLite that only looks for the delegate does not hold it."""


@dataclass(frozen=True)
class Evidence:
    marker: str
    kind: str
    """What the string is: a builtin op, a TensorFlow op, an attribute, or a message."""
    found: bool
    """False for a string that is missing although the strings that go with it are there."""
    first: str
    last: str
    """The first and last of the sampled releases that contain it."""
    bears_on: str
    """'earliest' or 'latest' if it rules out the release next to that end of the range; else empty."""
    contradicts: bool
    """Whether it contradicts the release that fits best."""


@dataclass(frozen=True)
class Library:
    """One library of an archive, dated on its own."""

    name: str
    earliest: str
    latest: str
    markers_found: int


@dataclass(frozen=True, kw_only=True, repr=False)
class Fingerprint(Result):
    """The TensorFlow releases that a binary may hold."""

    view = "fingerprint"

    path: Path
    earliest: str | None = None
    latest: str | None = None
    """Runtime names, such as 'tf-2.5'. None if the file shows no TensorFlow that can be dated."""
    best: str | None = None
    or_earlier: bool = False
    or_later: bool = False
    """Whether the range reaches the oldest or the newest release sampled, and so may go beyond it."""
    is_tentative: bool = False
    """Whether it holds only a fragment of TFLite or TensorFlow, which can be dated wrongly."""
    evidence: tuple[Evidence, ...] = ()
    parts: tuple[Library, ...] = ()
    binaries_read: int = 0
    skipped: tuple[str, ...] = ()
    """The members that could not be read, each with the reason."""
    mentions_tensorflow: bool = False
    flex_libraries: tuple[str, ...] = ()
    """The names of the binaries that hold the Flex delegate."""

    @property
    def contradictions(self) -> tuple[Evidence, ...]:
        return tuple(item for item in self.evidence if item.contradicts)

    @property
    def why_undated(self) -> str:
        if self.mentions_tensorflow:
            return (
                "It mentions TensorFlow, but holds no string that dates it. It may only link to the library."
            )
        if not self.binaries_read:
            return "It holds no native program or library. An app may take TFLite from Google Play services."
        return "No TensorFlow was found in it. A packed or encrypted binary would hide one."

    @property
    def is_mixed(self) -> bool:
        """Whether the libraries in it come from different releases."""
        place = marker_table().releases.index
        return bool(self.parts) and (
            max(place(part.earliest) for part in self.parts) > min(place(part.latest) for part in self.parts)
        )

    @property
    def is_contradictory(self) -> bool:
        found = [item for item in self.evidence if item.found]
        return sum(item.contradicts for item in found) > NOTABLE_SHARE * len(found)

    @property
    def ok(self) -> bool:
        """Whether one TensorFlow was found, and the evidence broadly agrees."""
        return self.earliest is not None and not self.is_mixed and not self.is_contradictory

    @property
    def basis(self) -> Basis:
        return "predicted"


def fingerprint(path: str | os.PathLike[str]) -> Fingerprint:
    """Date the TensorFlow or TFLite in a binary, wheel, .aar, .apk, .deb, tarball or folder."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a binary or an archive, but got {type(path).__name__}.")
    file = Path(os.path.expanduser(path))
    skipped: list[str] = []
    searched = [(name, _searcher().search(chunks)) for name, chunks in native_binaries(file, skipped)]
    if skipped and not searched:
        raise InputError(f"{file} cannot be read: {skipped[0]}.")
    mentions = any(not strings.isdisjoint(_SIGNS) for _, strings in searched)
    # Other projects use some of the same words, so a library that never names TensorFlow is left out.
    libraries = [(name, s) for name, s in searched if not s.isdisjoint(_SIGNS) or len(searched) == 1]
    flex = tuple(name for name, strings in searched if _FLEX_DELEGATE in strings)
    whole = _Tally(set().union(*(strings for _, strings in libraries)))
    if whole.found_count < (1 if mentions else 2) or not (mentions or whole.names_an_op):
        return Fingerprint(
            path=file,
            binaries_read=len(searched),
            skipped=tuple(skipped),
            mentions_tensorflow=mentions,
            flex_libraries=flex,
        )
    tallies = [(name, _Tally(strings)) for name, strings in libraries]
    dated = [(name, tally) for name, tally in tallies if tally.coverage >= ENOUGH_COVERAGE]
    low, high = whole.span
    spans = [tally.span for _, tally in dated]
    if spans and max(first for first, _ in spans) > min(last for _, last in spans):
        low, high = min(first for first, _ in spans), max(last for _, last in spans)
    releases = marker_table().releases
    return Fingerprint(
        path=file,
        earliest=releases[low],
        latest=releases[high],
        best=releases[whole.best],
        or_earlier=low == 0,
        or_later=high == len(releases) - 1,
        is_tentative=whole.coverage < ENOUGH_COVERAGE,
        evidence=tuple(whole.evidence(low, high)),
        parts=tuple(
            Library(name, releases[t.span[0]], releases[t.span[1]], t.found_count) for name, t in dated
        ),
        binaries_read=len(searched),
        skipped=tuple(skipped),
        mentions_tensorflow=mentions,
        flex_libraries=flex,
    )


@cache
def _searcher() -> Searcher:
    texts = {text for marker in marker_table().markers for text in (marker.text, *marker.anchors)}
    return Searcher(sorted(texts.union(_SIGNS, [_FLEX_DELEGATE])))


class _Tally:
    """Each marker that was found, or is missing from its place, and the releases that it contradicts."""

    def __init__(self, strings: Set[str]) -> None:
        table = marker_table()
        self._seen: list[tuple[Marker, bool]] = [
            (marker, marker.text in strings)
            for marker in table.markers
            if marker.text in strings or (marker.anchors and strings >= set(marker.anchors))
        ]
        found = np.array([found for _, found in self._seen], bool)
        bounds = np.array([(marker.first, marker.last) for marker, _ in self._seen]).reshape(-1, 2)
        places = np.arange(len(table.releases))
        contains = (bounds[:, :1] <= places) & (places <= bounds[:, 1:])
        self._against = contains != found[:, None]
        is_attribute = [marker.kind == "attribute" for marker, _ in self._seen]
        self._weights = np.where(found, 1.0, np.where(is_attribute, ABSENT_ATTRIBUTE_WEIGHT, ABSENCE_WEIGHT))
        self.found_count = int(found.sum())
        self.names_an_op = any(found and marker.kind.endswith("op") for marker, found in self._seen)
        self._found_from = bounds[found, 0]
        self.best = int((self._weights @ self._against).argmin())

    @property
    def coverage(self) -> float:
        """The share of the best release's messages that were found, for the kind that has most."""
        expected = [
            m for m in marker_table().markers if m.first <= self.best <= m.last and "message" in m.kind
        ]
        found = {marker.text for marker, is_found in self._seen if is_found}
        totals = Counter(marker.kind for marker in expected)
        hits = Counter(marker.kind for marker in expected if marker.text in found)
        return max(hits[kind] / total for kind, total in totals.items())

    def _is_ruled_out(self, release: int) -> bool:
        """Only the markers that tell this release from the best one count."""
        here, at_best = self._against[:, release], self._against[:, self.best]
        return bool(
            self._weights[here & ~at_best].sum() > DECISIVE_RATIO * self._weights[at_best & ~here].sum()
        )

    @property
    def span(self) -> tuple[int, int]:
        possible = [r for r in range(self._against.shape[1]) if not self._is_ruled_out(r)]
        # A build from the main branch has some of the next release's strings, and already has its number.
        is_ahead = np.count_nonzero(self._found_from == self.best + 1) >= SIGNS_OF_NEXT
        return possible[0], max(possible[-1], self.best + int(is_ahead))

    def evidence(self, low: int, high: int) -> Iterable[Evidence]:
        releases = marker_table().releases
        for (marker, found), against in zip(self._seen, self._against.tolist(), strict=True):
            bears_on = ""
            if low > 0 and against[low - 1] and not against[low]:
                bears_on = "earliest"
            elif high + 1 < len(releases) and against[high + 1] and not against[high]:
                bears_on = "latest"
            first, last = releases[marker.first], releases[marker.last]
            yield Evidence(marker.text, marker.kind, found, first, last, bears_on, against[self.best])
