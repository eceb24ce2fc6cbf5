"""Strings that only some releases contain. tools/derive_markers.py finds them in the official wheels."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

MARKERS_FILE = Path(__file__).with_name("markers.json")


@dataclass(frozen=True)
class Marker:
    text: str
    kind: str
    first: int
    last: int
    """The releases that contain it, as places in `MarkerTable.releases`."""
    anchors: tuple[str, ...]
    """Strings that go with it. Its absence means something only where they are all present."""


@dataclass(frozen=True)
class MarkerTable:
    releases: tuple[str, ...]
    markers: tuple[Marker, ...]


@cache
def marker_table() -> MarkerTable:
    table = json.loads(MARKERS_FILE.read_bytes())
    releases = tuple(table["releases"])
    markers = (
        Marker(text, kind, releases.index(first), releases.index(last), tuple(anchors))
        for text, kind, first, last, *anchors in table["markers"]
    )
    return MarkerTable(releases, tuple(markers))


class Searcher:
    """Finds which of many strings occur in a stream, in one pass and in constant memory."""

    def __init__(self, texts: Sequence[str]) -> None:
        from ahocorasick_rs import BytesAhoCorasick

        self._texts = texts
        self._overlap = max(map(len, texts))
        self._automaton = BytesAhoCorasick([text.encode() for text in texts])

    def search(self, chunks: Iterable[bytes]) -> set[str]:
        found: set[int] = set()
        tail = b""
        for chunk in chunks:
            window = tail + chunk
            found.update(
                match[0] for match in self._automaton.find_matches_as_indexes(window, overlapping=True)
            )
            tail = window[-self._overlap :]
        return {self._texts[index] for index in found}
