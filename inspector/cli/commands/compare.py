import argparse

from inspector.cli.options import (
    add_model_argument,
    add_output_arguments,
    add_plot_argument,
    add_runtimes_argument,
    check_plot,
    chosen_runtimes,
)
from inspector.cli.output import emit, exit_code
from inspector.cli.run_options import add_comparison_arguments, comparison_options
from inspector.investigate.compare.compare import DEFAULT_RUNTIMES, compare


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    add_runtimes_argument(parser, f"the first is the reference; default: {' '.join(DEFAULT_RUNTIMES)}")
    add_plot_argument(parser, "save a plot against the reference")
    add_comparison_arguments(parser)
    add_output_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    check_plot(arguments)
    comparison = compare(arguments.model, chosen_runtimes(arguments), **comparison_options(arguments))
    emit(comparison, arguments)
    if arguments.plot and comparison.reference_values:
        comparison.plot().savefig(arguments.plot)
    return exit_code(comparison)
