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
from inspector.cli.run_options import add_comparison_arguments, add_expected_argument, comparison_options
from inspector.investigate.compare.compare import DEFAULT_RUNTIMES, compare


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    add_runtimes_argument(parser, f"the first is the reference; default: {' '.join(DEFAULT_RUNTIMES)}")
    add_expected_argument(parser)
    add_plot_argument(parser, "save a plot against the reference")
    add_plot_argument(parser, "save a picture of the worst cases, with each answer", "--plot-cases")
    add_comparison_arguments(parser)
    add_output_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    check_plot(arguments)
    check_plot(arguments, "plot_cases")
    on, options = chosen_runtimes(arguments), comparison_options(arguments)
    comparison = compare(arguments.model, on, expected=arguments.expected, **options)
    emit(comparison, arguments)
    if arguments.plot and comparison.reference_values:
        comparison.plot().savefig(arguments.plot)
    if arguments.plot_cases and comparison.reference_values:
        comparison.plot_cases().savefig(arguments.plot_cases)
    return exit_code(comparison)
