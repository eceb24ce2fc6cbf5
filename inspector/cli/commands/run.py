import argparse
import zipfile
from pathlib import Path

import numpy as np

from inspector.cli.options import add_input_arguments, check_output, input_options
from inspector.cli.output import COULD_NOT, FINDINGS, NOTHING_FOUND, add_output_arguments, emit
from inspector.files import atomic_write
from inspector.runtimes.run import run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model")
    parser.add_argument("--on", default="litert", metavar="RUNTIME", help="default: litert")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE.npz", help="save the last case's outputs")
    parser.add_argument("--cases", type=int, help="how many inputs to seed")
    add_input_arguments(parser)
    add_output_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    if arguments.output:
        check_output(arguments.output, [arguments.model, *arguments.input])
    result = run(arguments.model, arguments.on, **input_options(arguments))
    emit(result, arguments)
    if result.ok and arguments.output:
        # An array of objects could be saved only as a pickle.
        plain = {name: v.astype(bytes) if v.dtype == object else v for name, v in result.outputs.items()}
        # np.savez takes the names as keywords, and so could not save an output named "file".
        with atomic_write(arguments.output) as file, zipfile.ZipFile(file, "w") as archive:
            for name, array in plain.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                    np.save(entry, array, allow_pickle=False)
    return NOTHING_FOUND if result.ok else COULD_NOT if result.basis == "unknown" else FINDINGS
