import argparse
import sys

from inspector.cli.commands.localize import add_search_arguments, search_options
from inspector.cli.output import FINDINGS, NOTHING_FOUND, emit
from inspector.investigate.bisect.bisect import bisect
from inspector.runtimes.resolve import KERNELS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model")
    parser.add_argument("--between", nargs=2, metavar=("OLDEST", "NEWEST"), help="default: all releases")
    parser.add_argument("--releases", nargs="+", metavar="RUNTIME", help="a list of your own, oldest first")
    parser.add_argument("--kernels", choices=KERNELS, help="default: each release's own choice")
    parser.add_argument("--every", action="store_true", help="go on to the changes before the newest")
    add_search_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    options = search_options(arguments)
    options |= {name: getattr(arguments, name) for name in ("releases", "kernels", "every")}
    found = bisect(arguments.model, arguments.between, progress=_announce, **options)
    emit(found, arguments)
    return NOTHING_FOUND if found.ok else FINDINGS


def _announce(tried: int, total: int, release: str) -> None:
    if sys.stderr.isatty():
        print(f"Trying {release}", file=sys.stderr)
