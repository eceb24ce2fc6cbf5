import argparse
import re

from inspector.cli.options import add_model_argument, add_output_arguments, add_output_path, check_output
from inspector.cli.output import NOTHING_FOUND, emit
from inspector.errors import InputError
from inspector.investigate.extract import extract
from inspector.model.loading import load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument("ops", help="indices and ranges with both ends included, such as 3-7 or 3,5,9-12")
    add_output_path(parser, "FILE", "where to save the new model", required=True)
    parser.add_argument("--subgraph", type=int, default=0)
    add_output_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    check_output(arguments.output, [arguments.model], is_model=True)
    model = load(arguments.model)
    piece = extract(model, _indices(arguments.ops, len(model.ops)), subgraph=arguments.subgraph)
    piece.save(arguments.output)
    emit(piece, arguments)
    return NOTHING_FOUND


def _indices(text: str, op_count: int) -> list[int]:
    indices: list[int] = []
    for part in text.split(","):
        ends = re.fullmatch(r"\s*(\d{1,12})(?:-(\d{1,12}))?\s*", part)
        first, last = (int(ends[1]), int(ends[2] or ends[1])) if ends else (1, 0)
        if first > last:
            raise InputError(f"Ops are written as 3, 3-7 or 3,5,9-12, but got {part!r}.")
        indices += [last] if last >= op_count else range(first, last + 1)  # `extract` refuses the former
    return indices
