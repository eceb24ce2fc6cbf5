import argparse

from inspector.cli.output import NOTHING_FOUND, add_output_arguments, emit
from inspector.model.loading import load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a .tflite or .circle file")
    add_output_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    emit(load(arguments.model), arguments)
    return NOTHING_FOUND
