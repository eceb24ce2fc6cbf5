"""From an error message to its cause and remedy."""

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from inspector.errors import InputError
from inspector.files import read_text
from inspector.investigate.diagnose import accelerators, apps, compiler, everyday, kernels, micro, opcodes
from inspector.investigate.diagnose.excerpt import Span, excerpt, whole_lines
from inspector.investigate.diagnose.message import DiagnosisContext, Message
from inspector.investigate.diagnose.pasted import MAX_BYTES, Found, clean
from inspector.investigate.diagnose.result import Cause, Diagnosis
from inspector.model.loading import ModelLike, load
from inspector.results import Call

__all__ = ["Cause", "Diagnosis", "diagnose"]

MESSAGES = [
    *opcodes.MESSAGES,
    *micro.MESSAGES,
    *compiler.MESSAGES,
    *accelerators.MESSAGES,
    *kernels.MESSAGES,
    *everyday.MESSAGES,
    *apps.MESSAGES,
]

MAX_VARIANTS = 20
"""Of one message, such as the different ops that it names."""
MAX_OCCURRENCES = 10_000
SEQUEL_DISTANCE = 400
"""In characters, from the end of a cause's recognized words."""


class _Hit(NamedTuple):
    role: str
    found: Found
    cause: Cause
    used: list[Span]
    """The other parts of the text that the explanation read."""


def diagnose(
    text: str | bytes | os.PathLike[str] | BaseException, model: ModelLike | None = None
) -> Diagnosis:
    """Explain an error from TFLite, TFLite Micro, a delegate or the Edge TPU compiler. Nothing is run.

    `text` is the message as it was pasted, an exception, or a `Path` to a log. With the model, the answer
    names the nodes. Text with no known message gives a result whose `recognized` is false.
    """
    cleaned = clean(_as_text(text))
    context = DiagnosisContext(cleaned, None if model is None else load(model))
    hits = [hit for message in MESSAGES for hit in _hits(message, context)]
    causes = [hit.found for hit in hits if hit.role == "cause"]
    hits = [hit for hit in hits if hit.role != "sequel" or not _follows(hit.found, causes, context)]
    hits.sort(key=lambda hit: (hit.role != "headline", hit.found.start))
    kept = [hit for hit in hits if hit.role != "vague"]
    if not any(hit.cause.is_problem for hit in kept):
        # Under the compiler's -d, failures come before a success. One that comes after it still counts.
        last = max((hit.found.start for hit in kept), default=-1)
        kept = [hit for hit in hits if hit.role == "vague" and hit.found.start > last][:1] + kept
    distinct = {(hit.cause.kind, hit.cause.summary): hit.cause for hit in reversed(kept)}
    ordered = dict.fromkeys((hit.cause.kind, hit.cause.summary) for hit in kept)
    matched = [whole_lines(cleaned, (hit.found.start, hit.found.end)) for hit in kept]
    lines = excerpt(cleaned, matched + [span for hit in kept for span in hit.used])
    return Diagnosis(
        recognized=bool(kept),
        causes=tuple(map(distinct.__getitem__, ordered)),
        model=context.model,
        lines=lines,
        call=Call("diagnose", {"text": "\n".join(lines), "model": context.model}),
    )


def _hits(message: Message, context: DiagnosisContext) -> Iterator[_Hit]:
    """Templates run from the most to the least specific, so the first that matches at a place has it."""
    places: set[int] = set()
    variants: dict[tuple[str, ...], Found] = {}
    for template in message.templates:
        for found in islice(context.occurrences(template), MAX_OCCURRENCES):
            if found.start not in places and len(variants) < MAX_VARIANTS:
                key = tuple(value for field, value in found.fields.items() if field != "count")
                variants.setdefault(key, found)
            places.add(found.start)
    for found in variants.values():
        context.used = []
        if cause := message.explain(context, found):
            yield _Hit(message.role, found, replace(cause, quote=found.quote), context.used)


def _follows(sequel: Found, causes: list[Found], context: DiagnosisContext) -> bool:
    near = (cause for cause in causes if 0 <= sequel.start - cause.end <= SEQUEL_DISTANCE)
    return any(not context.has_gap(cause.end, sequel.start) for cause in near)


def _as_text(source: object) -> str:
    if isinstance(source, BaseException):
        return f"{type(source).__name__}: {source}"
    if isinstance(source, os.PathLike):
        path = Path(source).expanduser()
        try:
            with path.open("rb") as file:
                source = file.read(MAX_BYTES)
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if isinstance(source, bytes):
        # A serial port's log often has invalid bytes, and the message must still be found.
        try:
            return read_text(source)
        except InputError:
            return source.decode(errors="replace")
    if not isinstance(source, str):
        raise InputError(
            f"diagnose takes the error's text first and the model second, not a {type(source).__name__}."
        )
    return source
