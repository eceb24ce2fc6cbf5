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
from inspector.runtimes.inputs.array_files import write_cases
from inspector.runtimes.run import run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    add_runtime_argument(parser, "litert")
    add_output_path(parser, "FILE.npz", "save the outputs; those of several cases are stacked")
    add_input_arguments(parser)
    add_output_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    if arguments.output:
        check_output(arguments.output, [arguments.model, *input_files(arguments)])
    result = run(arguments.model, arguments.on, **input_options(arguments))
    emit(result, arguments)
    if result.ok and arguments.output:
        write_cases(arguments.output, result.results)
    return exit_code(result)
