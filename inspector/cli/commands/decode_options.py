import argparse
import sys
from pathlib import Path

from inspector.cli.options import add_output_arguments
from inspector.cli.output import FINDINGS, NOTHING_FOUND, emit
from inspector.files import read_text
from inspector.model.options.codec import decode_options, option_bytes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", nargs="*", help="byte values (84, 0, 3), hex or a bytes literal; by default, standard input"
    )
    parser.add_argument("--file", type=Path, help="read the raw bytes from this file instead")
    parser.add_argument("--op", help="the op's name, which a raw struct needs")
    parser.add_argument("--bytes", action="store_true", help="show which bytes hold which key and value")
    add_output_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    if arguments.file:
        data = arguments.file.read_bytes()
    elif arguments.data in ([], ["-"]):
        data = read_text(sys.stdin.buffer.read())
    else:
        data = " ".join(arguments.data)
    options = decode_options(data, arguments.op)
    emit(option_bytes(options) if arguments.bytes else options, arguments)
    return FINDINGS if options.layout == "unknown" else NOTHING_FOUND
