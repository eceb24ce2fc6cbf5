"""Reading what the Edge TPU compiler printed, or wrote to its .log.

Nothing is anchored to the start of a line, so that quoting and log prefixes do not matter.
"""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, cast

from inspector.errors import InputError
from inspector.files import read_text
from inspector.results import Basis, Result

CompilerOutcome = Literal[
    "compiled",
    "parse_failed",
    "not_quantized",
    "internal_error",
    "failed",
    "timeout",
    "incomplete",
    "unrecognized",
]

MAPPED = "Mapped to Edge TPU"
MAX_CHARACTERS = 5_000_000
MAX_LINE = 2000

# The last of these in a log decides: with -d, failures come before the attempt that counts.
_OUTCOMES: list[tuple[CompilerOutcome, str]] = [
    ("incomplete", r"Try to compile segment with|Started a compilation timeout timer"),
    ("compiled", r"Models? compiled successfully|Model successfully compiled|Compilation succeeded"),
    ("parse_failed", r"Model could not be parsed"),
    ("not_quantized", r"Model not quantized"),
    ("internal_error", r"Internal compiler error"),
    (
        "timeout",
        r"(?i:Compilation (?:child process )?(?:timed out|did not (?:finish|complete))"
        r"|Compilation timeout\b(?! timer))",
    ),
    ("failed", r"Compilation failed"),
]
_OUTCOME = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _OUTCOMES))
_ERROR = re.compile(
    r"ERROR: .*|Compilation failed: .*|Invalid model: .*|Model could not be parsed|Model not quantized"
    r"|Internal compiler error.*|Compilation timeout\b(?! timer).*"
)
_HEADER = re.compile(r"Operator[ |]+Count[ |]+Status")
_ROW = re.compile(r"\b([A-Z][A-Z0-9_]{1,63})[ |]+(\d{1,9})[ |]+([A-Za-z][\w-]*,? .*[^ |])")
_ROW_UNDER_HEADER = re.compile(r"(?:^|[ |])([A-Za-z][\w.-]{0,63})[ |]+(\d{1,9})(?:[ |]+([^\d |].*?))?[ |]*$")
"""Between the header and the next line of another kind, a row may have any name and any status."""
_VERSION = re.compile(r"Edge TPU Compiler version (\d[\d.]{0,30}\d)")
_PARTLY_MAPPED = "not all operations"
_AFTER_THE_COUNTS = re.compile(r"Operator Count|Compilation succeeded|See the operation log")

_LOG_LEVELS = ("TPU", "INFO", "WARNING", "ERROR")
_SEGMENT = re.compile(r"_segment_(\d{1,4})_of_(\d{1,4})_edgetpu")
_SEARCH, _ATTEMPT, _TIMER = "Searching for valid delegate", "Try to compile segment with", "timeout timer of"
FAILURES = ("parse_failed", "not_quantized", "internal_error", "failed", "timeout")
_FACT = re.compile(
    r"\b(Input(?: model)?|Output(?: model)?|(?:Input|Output) size|O(?:n|ff)-chip memory [a-z ]{1,60}"
    r"|Number of Edge TPU subgraphs|Total number of operations"
    r"|Number of operations that will run on (?:Edge TPU|CPU)): (.+)"
)


@dataclass(frozen=True)
class OpRow:
    """A row counts ops of one type and status. It does not say which nodes they are."""

    op: str
    count: int
    status: str

    @property
    def mapped(self) -> bool:
        return self.status.rstrip(" .,'\"\\") == MAPPED


@dataclass(frozen=True)
class CompiledFile:
    """One output file: there are several with -n, or when models are compiled together."""

    facts: dict[str, str] = field(default_factory=dict)
    """Under the compiler's own words: sizes, memory and counts."""
    rows: list[OpRow] = field(default_factory=list)

    def count(self, words: str) -> int | None:
        number = re.match(r"\d{1,9}", self.facts.get(words, ""))
        return int(number[0]) if number else None

    def placement(self, is_whole: bool) -> tuple[int, int] | None:
        """Ops on the Edge TPU and on the CPU, or None if the log was cut before it said.

        `is_whole`: the log goes on past where the compiler would have said that ops stay on the CPU.
        """
        on_tpu, on_cpu = (
            self.count(f"Number of operations that will run on {d}") for d in ("Edge TPU", "CPU")
        )
        total, listed = self.count("Total number of operations"), sum(row.count for row in self.rows)
        unmapped = sum(row.count for row in self.rows if not row.mapped)
        if on_tpu is not None and on_cpu is not None:
            return on_tpu, max(on_cpu, unmapped)
        if self.rows and total in (None, listed):
            return listed - unmapped, unmapped
        return (total, 0) if total is not None and is_whole and not unmapped else None


@dataclass(frozen=True, kw_only=True, repr=False)
class CompilerLog(Result):
    """What the Edge TPU compiler's output says."""

    view = "compiler"

    outcome: CompilerOutcome
    version: str | None
    errors: tuple[str, ...]
    """Of each segment's last attempt."""
    attempts: int
    on_edgetpu: int | None
    on_cpu: int | None
    parts: tuple[CompiledFile, ...]
    text: str = field(metadata={"json": False})

    @property
    def rows(self) -> tuple[OpRow, ...]:
        return tuple(row for part in self.parts for row in part.rows)

    @property
    def ok(self) -> bool:
        """Whether it compiled and is known to have mapped every op. "Compiled successfully" is less."""
        return self.outcome == "compiled" and self.on_cpu == 0

    @property
    def basis(self) -> Basis:
        is_counted = self.outcome == "compiled" and self.on_cpu is not None
        return "measured" if is_counted or self.outcome in FAILURES else "unknown"


def parse_compiler_log(log: str | bytes | os.PathLike[str]) -> CompilerLog:
    """Parse the compiler's output or its .log: as text, or the path of a file."""
    text = _text_of(log)
    plain = re.sub(r"\x1b\[[\d;]{0,20}m", "", text).replace("\\_", "_")
    lines = [" ".join(line[:MAX_LINE].split()) for line in plain.splitlines()]
    jobs = _jobs(lines)
    counted = [line for attempts in jobs for line in attempts[-1]]
    parts, joined = _parts(counted), "\n".join(counted)
    is_whole = _PARTLY_MAPPED not in joined and bool(_AFTER_THE_COUNTS.search(joined))
    placements = [placement for part in parts if (placement := part.placement(is_whole))]
    version = _VERSION.search("\n".join(lines))
    outcome = _worst([_outcome("\n".join(attempts[-1])) for attempts in jobs])
    if outcome is None and (placements or any(part.rows for part in parts)):
        outcome = "compiled"
    elif outcome is None:
        outcome = "incomplete" if version else "unrecognized"
    # A .log file is of one segment. What the compiler prints, with "Output model", is of them all.
    if (
        outcome == "compiled"
        and "Output model" in joined
        and lacks_segments(p.facts.get("Output", "") for p in parts)
    ):
        outcome = "incomplete"
    is_counted = outcome == "compiled" and bool(parts) and len(placements) == len(parts)
    return CompilerLog(
        outcome=outcome,
        version=version[1] if version else None,
        errors=tuple(found[0] for line in counted if (found := _ERROR.search(line))),
        attempts=max(map(len, jobs)),
        on_edgetpu=sum(on_tpu for on_tpu, _ in placements) if is_counted else None,
        on_cpu=sum(on_cpu for _, on_cpu in placements) if is_counted else None,
        parts=tuple(parts),
        text=text,
    )


def _text_of(log: str | bytes | os.PathLike[str]) -> str:
    if isinstance(log, str) and log.endswith((".log", ".txt")) and "\n" not in log and ": " not in log:
        log = Path(log)
    try:
        size = len(log) if isinstance(log, str | bytes) else os.stat(log).st_size
        if size > MAX_CHARACTERS:
            raise InputError(f"The log is longer than the limit of {MAX_CHARACTERS:,} characters.")
        if isinstance(log, str):
            return log
        return read_text(log if isinstance(log, bytes) else Path(log))
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from None


def _jobs(lines: list[str]) -> list[list[list[str]]]:
    """The lines of each attempt of each job. Each segment is a job, and under -d it has several attempts."""
    jobs: list[list[list[str]]] = [[[]]]
    marks: set[str] = set()
    for line in lines:
        mark = next((mark for mark in (_SEARCH, _ATTEMPT, _TIMER) if mark in line), None)
        if mark in marks or (mark and _TIMER in marks) or (mark == _SEARCH and marks):
            has_compiled = _outcome("\n".join(jobs[-1][-1])) == "compiled"
            if mark == _ATTEMPT and not has_compiled:
                jobs[-1].append([])
            else:
                jobs.append([[]])
            marks.clear()
        if mark:
            marks.add(mark)
        jobs[-1][-1].append(line)
    return jobs


def _worst(outcomes: list[CompilerOutcome | None]) -> CompilerOutcome | None:
    if len(outcomes) == 1:
        return outcomes[0]
    failed = [outcome for outcome in outcomes if outcome in FAILURES]
    if failed:
        return failed[0]
    return "compiled" if set(outcomes) == {"compiled"} else "incomplete"


def lacks_segments(file_names: Iterable[str]) -> bool:
    """Whether the names of compiled files mention more segments than there are."""
    segments = {(int(found[1]), int(found[2])) for name in file_names if (found := _SEGMENT.search(name))}
    return any(len(segments) < count for _, count in segments)


def _outcome(text: str) -> CompilerOutcome | None:
    outcome = None
    for found in _OUTCOME.finditer(text):
        # A bare "Compilation failed!" closes every kind of failure, and must not hide which one it was.
        if found.lastgroup != "failed" or outcome in (None, "incomplete", "compiled"):
            outcome = found.lastgroup
    return cast(CompilerOutcome | None, outcome)


def _with_rows(lines: list[str]) -> Iterator[tuple[str, OpRow | None]]:
    """Each line, with the row of the operation table that it holds."""
    is_under_header = False
    for line in lines:
        row = _row(line, is_under_header)
        if _HEADER.search(line):
            is_under_header = True
        elif not row and re.search("[a-z]{2}", line):  # not an empty line, a rule or a log's prefix
            is_under_header = False
        yield line, row


def compiler_lines(lines: list[str]) -> Iterator[int]:
    """The indices of the lines that decide a log's outcome and its counts."""
    patterns = (_FACT, _HEADER, _OUTCOME, _VERSION, _AFTER_THE_COUNTS)
    for index, (line, row) in enumerate(_with_rows([line[:MAX_LINE] for line in lines])):
        has_words = _SEARCH in line or _PARTLY_MAPPED in line
        if row or has_words or any(pattern.search(line) for pattern in patterns):
            yield index


def _parts(lines: list[str]) -> list[CompiledFile]:
    """By output file, so that a .log pasted after the output that it belongs to is not counted twice."""
    parts: dict[str, CompiledFile] = {}
    current = CompiledFile()
    pending: dict[str, str] = {}
    for line, row in _with_rows(lines):
        if fact := _FACT.search(line):
            words, value = fact[1].removesuffix(" model"), fact[2]
            if words == "Output":
                current = parts.setdefault(re.split(r"[/\\]", value)[-1], CompiledFile())
                current.facts.update(pending)
            (pending if words.startswith("Input") else current.facts)[words] = value
        elif _HEADER.search(line):
            current.rows.clear()
        elif row:
            current.rows.append(row)
    if not parts and (current.rows or current.facts):
        return [current]
    return list(parts.values())


def _row(line: str, is_under_header: bool) -> OpRow | None:
    found = _ROW.search(line)
    if not found and is_under_header and not _OUTCOME.search(line) and _SEARCH not in line:
        found = _ROW_UNDER_HEADER.search(line)
    if not found or found[1] in _LOG_LEVELS:
        return None
    return OpRow(found[1], int(found[2]), found[3] or "")
