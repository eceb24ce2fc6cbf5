"""How every subcommand prints, and what its exit code means."""

import argparse
import codecs
import io
import json
import sys

from inspector.results import Judged
from inspector.views.render.document import printable
from inspector.views.render.formats import to_json, to_text

NOTHING_FOUND, FINDINGS, COULD_NOT = 0, 1, 2
_IN_ASCII = {"✓": "+", "✗": "x", "→": "->", "…": "...", "µ": "u"}


def emit(result: object, arguments: argparse.Namespace) -> None:
    print(to_json(result) if arguments.json else to_text(result, full=arguments.full), flush=True)
    if collect := getattr(arguments, "on_result", None):  # set by `report`, which runs the other commands
        collect(result)


def exit_code(result: Judged) -> int:
    if result.ok:
        return NOTHING_FOUND
    return COULD_NOT if result.basis == "unknown" else FINDINGS


def report_error(error: Exception, *, as_json: bool) -> None:
    print(f"error: {printable(str(error))}", file=sys.stderr)
    if as_json:
        print(json.dumps({"error": str(error)}))


def tolerate_any_encoding() -> None:
    """A terminal or a pipe may lack our marks, or the characters of a name."""
    codecs.register_error("inspector", _spell_in_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="inspector")


def _spell_in_ascii(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    return _IN_ASCII.get(character, ascii(character)[1:-1]), error.start + 1
