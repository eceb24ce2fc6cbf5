import argparse

from inspector.cli.output import FINDINGS, NOTHING_FOUND, add_output_arguments, emit
from inspector.versioning.fingerprint import fingerprint


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", help="a program, library, wheel, .aar, .apk, .deb, tarball or folder")
    add_output_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    result = fingerprint(arguments.path)
    emit(result, arguments)
    return NOTHING_FOUND if result.ok else FINDINGS
