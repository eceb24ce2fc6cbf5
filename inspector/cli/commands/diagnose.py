import argparse
import os
import sys
from pathlib import Path

from inspector.cli.options import add_output_arguments
from inspector.cli.output import COULD_NOT, FINDINGS, NOTHING_FOUND, emit
from inspector.errors import InputError
from inspector.investigate.diagnose import diagnose
from inspector.investigate.diagnose.pasted import MAX_BYTES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "text",
        nargs="?",
        default="-",
        help="the message, or a file that holds it; by default, standard input",
    )
    parser.add_argument("model_after", nargs="?", metavar="model", help="the model that gave the message")
    parser.add_argument("-m", "--model", help="the same, for when the message is on standard input")
    add_output_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    diagnosis = diagnose(_source(arguments.text), arguments.model or arguments.model_after)
    emit(diagnosis, arguments)
    if not diagnosis.recognized:
        return COULD_NOT
    return NOTHING_FOUND if diagnosis.ok else FINDINGS


def _source(word: str) -> str | bytes | Path:
    if word == "-":
        if sys.stdin.isatty():
            print("Paste the message, then press Ctrl-D (on Windows, Ctrl-Z and Enter).", file=sys.stderr)
        return sys.stdin.buffer.read(MAX_BYTES)
    is_file = os.path.exists(word)
    if is_file and word.endswith((".tflite", ".circle")):
        raise InputError(f"{word} is a model. Give the message first, or name the model with --model.")
    return Path(word) if is_file or (word.endswith((".log", ".txt")) and " " not in word) else word
