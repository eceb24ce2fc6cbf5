import argparse

from inspector.cli.options import (
    add_model_argument,
    add_output_arguments,
    add_output_path,
    add_runtime_argument,
    check_output,
)
from inspector.cli.output import emit, exit_code
from inspector.cli.run_options import add_input_arguments, input_files, input_options
from inspector.runtimes.record import record


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    add_runtime_argument(parser, None, "the one to record")
    add_output_path(parser, "FILE.recording", "where to save the recording", required=True)
    add_input_arguments(parser)
    add_output_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    check_output(arguments.output, input_files(arguments))
    result = record(arguments.model, arguments.on, arguments.output, **input_options(arguments))
    emit(result, arguments)
    return exit_code(result)
