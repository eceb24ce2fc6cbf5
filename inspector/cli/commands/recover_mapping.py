import argparse

from inspector.cli.options import add_output_arguments
from inspector.cli.output import emit, exit_code
from inspector.targets.edgetpu.mapping import recover_mapping


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="the file that the Edge TPU compiler read")
    parser.add_argument("compiled", nargs="+", help="the file that it wrote, or each of its segments")
    add_output_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    mapping = recover_mapping(arguments.model, arguments.compiled)
    emit(mapping, arguments)
    return exit_code(mapping)
