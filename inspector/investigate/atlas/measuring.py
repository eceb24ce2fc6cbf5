"""Filling in the table. Every answer is kept on disk as it comes, so a run that is stopped loses little."""

import hashlib
import pickle
import sqlite3
from collections.abc import Iterable, Sequence
from pathlib import Path

from inspector.investigate.atlas.asking import Answer, Asker, arithmetic_of, asker_for, outcome_of
from inspector.investigate.atlas.families import LISTERS
from inspector.investigate.atlas.specimens import Specimen, specimens
from inspector.runtimes.workers import pool
from inspector.versioning.atlas.table import UNMEASURED, Outcome, Rows, Table, Variant, write_table


class AnswerStore:
    """What runtimes gave, before it was judged. Most give the same bytes, which are stored once."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._base = sqlite3.connect(path, timeout=60)
        self._base.executescript(
            "pragma synchronous = off;"
            "create table if not exists answers (key blob primary key, answer blob);"
            "create table if not exists cells"
            " (build, op, digest, key, primary key (build, op, digest)) without rowid;"
        )

    def keys(self, build: str, op: str) -> dict[str, bytes]:
        """By the digest of the variant."""
        return dict(
            self._base.execute("select digest, key from cells where build = ? and op = ?", (build, op))
        )

    def answer(self, key: bytes) -> Answer:
        (stored,) = self._base.execute("select answer from answers where key = ?", (key,)).fetchone()
        return Answer(*pickle.loads(stored))

    def add(self, build: str, answers: Iterable[tuple[Variant, Answer]]) -> None:
        with self._base:
            for variant, answer in answers:
                stored = pickle.dumps(tuple(answer), 4)
                key = hashlib.sha256(stored).digest()[:12]
                self._base.execute("insert or ignore into answers values (?, ?)", (key, stored))
                self._base.execute(
                    "replace into cells values (?, ?, ?, ?)", (build, variant.op, variant.digest, key)
                )


class Survey:
    """The table in a folder, brought up to date with the generator. A changed variant loses its cells."""

    def __init__(self, folder: Path, store: AnswerStore, ops: Sequence[str] = tuple(LISTERS)) -> None:
        self._folder, self._store = folder, store
        self._specimens = {op: specimens(op) for op in sorted(ops)}
        self._judged: dict[tuple[str, str, bytes, str], Outcome] = {}
        table = Table(folder)
        self._versions = dict(table.versions)
        self._cells: dict[str, dict[str, dict[str, Outcome]]] = {}
        """By op, digest and runtime."""
        for op, listed in self._specimens.items():
            known = {variant.digest: row for variant, row in table.rows(op).items()}
            self._cells[op] = {
                each.variant.digest: dict(known.get(each.variant.digest, {})) for each in listed
            }

    def measure(self, runtime: str, ops: Sequence[str] = (), *, again: bool = False) -> int:
        """Run what is missing, or with `again` everything, and say how many that was.

        Stored answers are judged anew, so a change of the oracle needs no runs.
        """
        asker = asker_for(runtime)
        version = asker.version()
        if self._versions.setdefault(runtime, version) != version:
            self._versions[runtime] = version
            for row in (row for rows in self._cells.values() for row in rows.values()):
                row.pop(runtime, None)
        try:
            return sum(self._measure_op(asker, runtime, op, again) for op in ops or self._specimens)
        finally:
            pool.stop_workers()

    def _measure_op(self, asker: Asker, runtime: str, op: str, again: bool) -> int:
        build, rows = f"{runtime} {self._versions[runtime]}", self._cells[op]
        stored = self._store.keys(build, op)

        def is_missing(digest: str) -> bool:
            return digest not in stored and rows[digest].get(runtime, UNMEASURED) == UNMEASURED

        missing = [each for each in self._specimens[op] if again or is_missing(each.variant.digest)]
        if missing:
            self._store.add(
                build, zip((each.variant for each in missing), asker.ask_and_confirm(missing), strict=True)
            )
            stored = self._store.keys(build, op)
        for specimen in self._specimens[op]:
            if key := stored.get(specimen.variant.digest):
                rows[specimen.variant.digest][runtime] = self._outcome(specimen, key, runtime)
        return len(missing)

    def _outcome(self, specimen: Specimen, key: bytes, runtime: str) -> Outcome:
        place = specimen.variant.op, specimen.variant.digest, key, arithmetic_of(runtime)
        if place not in self._judged:
            self._judged[place] = outcome_of(specimen, self._store.answer(key), runtime)
        return self._judged[place]

    def save(self) -> None:
        ops: dict[str, Rows] = {
            op: {each.variant: self._cells[op][each.variant.digest] for each in listed}
            for op, listed in self._specimens.items()
        }
        write_table(self._folder, self._versions, ops)
