import argparse

from inspector.cli.options import add_output_arguments
from inspector.cli.output import emit, exit_code
from inspector.versioning.fingerprint import fingerprint


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", help="a program, library, wheel, .aar, .apk, .deb, tarball or folder")
    add_output_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    result = fingerprint(arguments.path)
    emit(result, arguments)
    return exit_code(result)
