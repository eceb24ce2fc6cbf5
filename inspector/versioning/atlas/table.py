"""Reading and writing the table: a text file for each op, and `runtimes.txt`, which lists the columns.

    plain input=float32 rank=2 ...                  every trait of the op's first variant
    message 9c1e07 Type INT16 is not supported.     a runtime's own words, under a key

    variant 5be0a1f3 v1 needs v4 input=int8 ...     its digest, its stamp, the version that the rules ask for,
    variant 07d2c4aa v1 needs v4 input=int8 ...     and how it differs from the plain one
      wrong 10% | tf-1.15..tf-2.9                   what holds for each variant of the paragraph
      refused 9c1e07 | micro

A runtime that a paragraph does not name is right.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple, cast

from inspector.versioning.atlas.runtimes import in_order, stretches

SHIPPED = Path(__file__).with_name("table")

Status = Literal["right", "wrong", "fails", "crashes", "refused", "unjudged", "unmeasured"]


class Outcome(NamedTuple):
    status: Status
    message: str = ""
    """The runtime's words, or why the cell cannot be judged."""
    error: float = 0.0
    """For a wrong cell: its largest error is at least this share of the largest output. A power of ten."""
    only_at_edges: bool = False
    """For a wrong cell: it was right on ordinary inputs, and wrong on extreme ones."""


RIGHT, UNMEASURED = Outcome("right"), Outcome("unmeasured")


@dataclass(frozen=True)
class Variant:
    op: str
    name: str
    """The traits in which it differs from the op's plain variant, or "plain"."""
    traits: Mapping[str, str] = field(compare=False, repr=False, metadata={"json": False})
    version: int
    """Its model's stamp: the lowest that a converter or a quantizer writes for such a node."""
    needs: int
    """The version that the rules ask for."""
    digest: str
    """Of its model and inputs."""

    def __str__(self) -> str:
        return self.name

    def has(self, traits: Mapping[str, str]) -> bool:
        return all(self.traits.get(name) == value for name, value in traits.items())


Rows = dict[Variant, Mapping[str, Outcome]]
"""An outcome for each variant, the plain one first, and each runtime of the table."""


def name_of(traits: Mapping[str, str], plain: Mapping[str, str]) -> str:
    return (
        " ".join(f"{name}={value}" for name, value in traits.items() if plain.get(name) != value) or "plain"
    )


class Table:
    """Reads an op's file when it is first asked for. Do not change what it gives."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._rows: dict[str, Rows] = {}
        index = folder / "runtimes.txt"
        listed = index.read_text(encoding="utf-8").splitlines() if index.exists() else []
        self.versions = {name: version for name, _, version in (line.partition(" ") for line in listed)}
        """The version that each runtime reported."""
        self.runtimes = tuple(self.versions)

    @property
    def ops(self) -> list[str]:
        return sorted(path.stem for path in self._folder.glob("*.txt") if path.stem != "runtimes")

    def rows(self, op: str) -> Rows:
        """Empty for an op that the atlas does not have."""
        if op not in self._rows:
            path = self._folder / f"{op}.txt"
            is_there = op.isupper() and op.isidentifier() and path.exists()
            self._rows[op] = self._parse(op, path.read_text(encoding="utf-8")) if is_there else {}
        return self._rows[op]

    def _parse(self, op: str, text: str) -> Rows:
        head, *paragraphs = text.split("\n\n")
        first, *rest = head.splitlines()
        plain = _traits(first.removeprefix("plain"))
        messages = {key: message for _, key, message in (line.split(" ", 2) for line in rest)}
        places = {runtime: place for place, runtime in enumerate(self.runtimes)}
        rows: Rows = {}
        for paragraph in paragraphs:
            outcomes = dict.fromkeys(self.runtimes, RIGHT)
            for line in paragraph.splitlines():
                if line.startswith("variant"):
                    _, digest, version, _, needs, name = line.split(" ", 5)
                    traits = plain | _traits(name)
                    rows[Variant(op, name, traits, int(version[1:]), int(needs[1:]), digest)] = outcomes
                    continue
                words, _, spans = line.partition("|")
                outcome = _outcome(words.split(), messages)
                for span in spans.split():
                    ends = span.split("..")
                    outcomes |= dict.fromkeys(self.runtimes[places[ends[0]] : places[ends[-1]] + 1], outcome)
        return rows


@cache
def shipped_table() -> Table:
    return Table(SHIPPED)


def _traits(text: str) -> dict[str, str]:
    return dict(word.split("=", 1) for word in text.split() if "=" in word)


def _outcome(words: list[str], messages: Mapping[str, str]) -> Outcome:
    status, *details = words
    message = next((messages[word] for word in details if word in messages), "")
    error = next((float(f"{word[:-1]}e-2") for word in details if word.endswith("%")), 0.0)
    return Outcome(cast(Status, status), message, error, "edges" in details)


def write_table(folder: Path, versions: Mapping[str, str], ops: Mapping[str, Rows]) -> None:
    """Replaces the whole table. A cell that a row lacks is written as unmeasured."""
    runtimes = in_order(versions)
    texts = {"runtimes": "".join(f"{runtime} {versions[runtime]}\n" for runtime in runtimes)}
    texts |= {op: "\n".join(_lines(rows, runtimes)) + "\n" for op, rows in ops.items()}
    folder.mkdir(parents=True, exist_ok=True)
    for path in folder.glob("*.txt"):
        if path.stem not in texts:
            path.unlink()
    for name, text in texts.items():
        (folder / f"{name}.txt").write_text(text, encoding="utf-8")


def _lines(rows: Rows, runtimes: Sequence[str]) -> Iterator[str]:
    yield f"plain {name_of(next(iter(rows)).traits, {})}"
    cells = {variant: [row.get(each, UNMEASURED) for each in runtimes] for variant, row in rows.items()}
    for message in sorted({outcome.message for row in cells.values() for outcome in row} - {""}):
        yield f"message {_key(message)} {message}"
    for outcomes, variants in groupby(cells, cells.__getitem__):
        yield ""
        for variant in variants:
            yield f"variant {variant.digest} v{variant.version} needs v{variant.needs} {variant.name}"
        sharing = defaultdict(set)
        for runtime, outcome in zip(runtimes, outcomes, strict=True):
            if outcome != RIGHT:
                sharing[outcome].add(runtime)
        for outcome, chosen in sharing.items():
            spans = ("..".join(dict.fromkeys([run[0], run[-1]])) for run in stretches(chosen, runtimes))
            yield f"  {' '.join(_words(outcome))} | {' '.join(spans)}"


def _words(outcome: Outcome) -> Iterator[str]:
    yield outcome.status
    if outcome.error:
        yield f"{outcome.error * 100:g}%"
    if outcome.only_at_edges:
        yield "edges"
    if outcome.message:
        yield _key(outcome.message)


def _key(message: str) -> str:
    """From the text, so that a new message renumbers no other."""
    return hashlib.sha256(message.encode()).hexdigest()[:6]
