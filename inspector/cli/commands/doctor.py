import argparse

from inspector.cli.output import FINDINGS, NOTHING_FOUND, add_output_arguments, emit
from inspector.runtimes.doctor import doctor


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_output_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    health = doctor()
    emit(health, arguments)
    return NOTHING_FOUND if health.ok else FINDINGS
