import argparse
from pathlib import Path

from inspector.cli.commands.convert import add_conversion_arguments, conversion_options
from inspector.cli.options import add_output_arguments
from inspector.cli.output import FINDINGS, NOTHING_FOUND, emit, exit_code
from inspector.conversion.trace import Trace, trace
from inspector.conversion.trace_diff import diff_traces
from inspector.files import atomic_write


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_conversion_arguments(parser)
    question = parser.add_mutually_exclusive_group()
    question.add_argument("--first-seen", metavar="OP", help="which pass made the first op of this name?")
    question.add_argument("--fate", metavar="OP", help="what became of these ops, or of this node?")
    question.add_argument("--origin", metavar="OP", help="what did this op of the final model come from?")
    question.add_argument(
        "--pass", dest="step", metavar="PASS", help="show what one pass did, by name or number"
    )
    question.add_argument("--against", metavar="RUNTIME", help="also trace on this runtime, and compare")
    parser.add_argument(
        "--ir-folder", type=Path, metavar="FOLDER", help="write the IR after each change here"
    )
    add_output_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    options = conversion_options(arguments)
    traced = trace(arguments.source, **options)
    if arguments.ir_folder:
        _write_ir(traced, arguments.ir_folder)
    if arguments.against:
        compared = diff_traces(traced, trace(arguments.source, **options | {"on": arguments.against}))
        emit(compared, arguments)
        return NOTHING_FOUND if compared.ok and traced.ok else FINDINGS
    emit(_answer(traced, arguments), arguments)
    return exit_code(traced)


def _answer(traced: Trace, arguments: argparse.Namespace) -> object:
    for question in ("first_seen", "fate", "origin"):
        if subject := getattr(arguments, question):
            return getattr(traced, question)(subject)
    if arguments.step:
        return traced.step(int(arguments.step) if arguments.step.isdecimal() else arguments.step)
    return traced


def _write_ir(traced: Trace, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for step in traced.changed:
        with atomic_write(folder / f"{step.index:03}-{step.name}.txt") as file:
            file.write(step.ir.encode() + b"\n")
