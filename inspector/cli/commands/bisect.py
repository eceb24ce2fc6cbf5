import argparse
import sys

from inspector.cli.options import add_model_argument, add_output_arguments
from inspector.cli.output import emit, exit_code
from inspector.cli.run_options import add_comparison_arguments, add_expected_argument, comparison_options
from inspector.investigate.bisect.bisect import bisect
from inspector.versioning.runtime_names import KERNELS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument("--between", nargs=2, metavar=("OLDEST", "NEWEST"), help="default: all releases")
    parser.add_argument(
        "--releases",
        nargs="+",
        metavar="RUNTIME",
        help="a list of your own, oldest first; or 'micro' alone, for every build of TFLite Micro",
    )
    parser.add_argument("--kernels", choices=KERNELS, help="default: each release's own choice")
    parser.add_argument("--every", action="store_true", help="go on to the changes before the newest")
    add_expected_argument(parser)
    add_comparison_arguments(parser)
    add_output_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    options = comparison_options(arguments)
    options |= {name: getattr(arguments, name) for name in ("releases", "kernels", "every", "expected")}
    found = bisect(arguments.model, arguments.between, progress=_announce, **options)
    emit(found, arguments)
    return exit_code(found)


def _announce(tried: int, total: int, release: str) -> None:
    if sys.stderr.isatty():
        print(f"Trying {release}", file=sys.stderr)
