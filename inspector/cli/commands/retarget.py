import argparse
import sys
from pathlib import Path

from inspector.cli.commands.compare import add_tolerance_arguments, tolerance_of
from inspector.cli.options import add_input_arguments, check_output, input_options
from inspector.cli.output import FINDINGS, NOTHING_FOUND, add_output_arguments, emit
from inspector.investigate.retarget import retarget

WRITTEN = ("verified", "unverified", "approximate")
"""A model that is known to be refused or wrong is written only with --force."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model")
    parser.add_argument(
        "target", help="a release such as tf-2.5, a registered runtime, an op list, or edgetpu"
    )
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="where to write the result")
    parser.add_argument("--force", action="store_true", help="write it even if it is refused or differs")
    parser.add_argument("--reference", metavar="RUNTIME", help="runs the original; default: litert")
    parser.add_argument("--no-verify", action="store_true", help="install and run nothing")
    parser.add_argument("--no-lossy", action="store_true", help="for edgetpu: keep accuracy rather than map")
    parser.add_argument("--cases", type=int, help="how many inputs to seed")
    add_tolerance_arguments(parser)
    add_input_arguments(parser)
    add_output_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    if arguments.output:
        check_output(arguments.output, [arguments.model, arguments.target, *arguments.input], is_model=True)
    result = retarget(
        arguments.model,
        arguments.target,
        reference=arguments.reference,
        tolerance=tolerance_of(arguments),
        verify=not arguments.no_verify,
        allow_lossy=not arguments.no_lossy,
        **input_options(arguments),
    )
    if not arguments.output:
        outcome = "Nothing was written: -o FILE saves the result."
    elif result.status in WRITTEN or arguments.force:
        outcome = f"Wrote {result.model.save(arguments.output)} ({result.status})."
    else:
        outcome = f"{arguments.output} was not written. --force writes it all the same."
    emit(result, arguments)
    print(outcome, file=sys.stderr)
    return NOTHING_FOUND if result.ok else FINDINGS
