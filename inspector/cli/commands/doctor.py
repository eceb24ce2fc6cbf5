import argparse

from inspector.cli.options import add_output_arguments
from inspector.cli.output import emit, exit_code
from inspector.runtimes.doctor import doctor


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_output_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    health = doctor()
    emit(health, arguments)
    return exit_code(health)
