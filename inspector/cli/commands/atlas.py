import argparse
import sys

from inspector.cli.options import add_output_arguments, add_runtimes_argument
from inspector.cli.output import emit, exit_code
from inspector.errors import InputError
from inspector.investigate.atlas.atlas import atlas


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Example: tflite-inspector atlas FULLY_CONNECTED --where weights.scales=channel"
    parser.add_argument("op", nargs="?", help="a builtin op, such as CONV_2D; default: a summary of all")
    add_runtimes_argument(parser, "default: all that were measured", "RUNTIME")
    parser.add_argument(
        "--where", nargs="+", action="extend", default=[], metavar="TRAIT=VALUE", help="choose variants"
    )
    parser.add_argument("--variant", metavar="DIGEST", help="choose one variant, by its digest in the grid")
    parser.add_argument(
        "--save", metavar="FOLDER", help="write that variant's model, inputs and expected outputs"
    )
    add_output_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    if bad := [word for word in arguments.where if "=" not in word]:
        raise InputError(f"A trait is written as input=int8, but got {bad[0]!r}.")
    runtimes = [name for word in arguments.on for name in word.split(",") if name]
    where = dict(word.split("=", 1) for word in arguments.where)
    result = atlas(arguments.op, runtimes, where=where, variant=arguments.variant)
    if arguments.save and len(result.variants) > 1:
        raise InputError(
            f"--save writes one variant, but {len(result.variants):,} are chosen. Add --variant."
        )
    emit(result, arguments)
    if arguments.save:
        print(f"Wrote {', '.join(map(str, result.cells[0].save(arguments.save)))}.", file=sys.stderr)
    return exit_code(result)
