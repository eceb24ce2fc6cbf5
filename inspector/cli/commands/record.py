import argparse
from pathlib import Path

from inspector.cli.options import add_input_arguments, check_output, input_options
from inspector.cli.output import FINDINGS, NOTHING_FOUND, add_output_arguments, emit
from inspector.runtimes.recording import record


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model")
    parser.add_argument("--on", required=True, metavar="RUNTIME")
    parser.add_argument("-o", "--output", required=True, metavar="FILE.recording")
    parser.add_argument("--cases", type=int, help="how many inputs to seed")
    add_input_arguments(parser)
    add_output_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    check_output(Path(arguments.output).expanduser(), [])
    result = record(arguments.model, arguments.on, arguments.output, **input_options(arguments))
    emit(result, arguments)
    return NOTHING_FOUND if result.ok else FINDINGS
