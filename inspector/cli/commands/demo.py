import argparse

from inspector.cli.options import add_output_arguments
from inspector.cli.output import COULD_NOT, NOTHING_FOUND, emit
from inspector.investigate.patch_demo import investigate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_output_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    grid = investigate()
    emit(grid, arguments)
    # The failures in the table are what the demo is there to show.
    rows = [row for comparison in grid.comparisons.values() for row in comparison.rows]
    return NOTHING_FOUND if all(row.basis == "measured" for row in rows) else COULD_NOT
