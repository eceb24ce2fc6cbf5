import argparse
import sys
from pathlib import Path

from inspector.cli.options import add_multiple_subgraphs_argument, add_output_arguments
from inspector.cli.output import emit, exit_code
from inspector.errors import InputError
from inspector.runtimes.edgetpu.compiler import compile_edgetpu
from inspector.runtimes.edgetpu.compiler_log import MAX_CHARACTERS, parse_compiler_log

OPTIONS = ("min_runtime_version", "num_segments", "delegate_search_step", "timeout_sec")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="*", help="several are compiled together")
    parser.add_argument("--log", metavar="FILE", help="only read this output or .log; - for standard input")
    parser.add_argument("-o", "--out-dir", type=Path, default=Path(), help="default: the current folder")
    for letter, name in zip("mnkt", OPTIONS, strict=True):
        parser.add_argument(f"-{letter}", "--" + name.replace("_", "-"), type=int, metavar="N")
    parser.add_argument("-i", "--intermediate-tensors", default="", metavar="NAME,NAME")
    parser.add_argument("-d", "--search-delegate", action="store_true")
    add_multiple_subgraphs_argument(parser)
    add_output_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    if bool(arguments.log) == bool(arguments.models):
        raise InputError("Give either models to compile, or --log.")
    if arguments.log:
        is_piped = arguments.log == "-"
        log = parse_compiler_log(
            sys.stdin.buffer.read(MAX_CHARACTERS + 1) if is_piped else Path(arguments.log)
        )
        emit(log, arguments)
    else:
        names = (*OPTIONS, "intermediate_tensors", "search_delegate", "multiple_subgraphs")
        compilation = compile_edgetpu(arguments.models, **{name: getattr(arguments, name) for name in names})
        if len({model.name for model in compilation.models}) < len(compilation.models):
            raise InputError(
                "Two of the models have one file name, so their outputs would overwrite each other."
            )
        for model in compilation.models:
            arguments.out_dir.mkdir(parents=True, exist_ok=True)
            print(f"Wrote {model.save(arguments.out_dir / model.name)}", file=sys.stderr)
        emit(compilation, arguments)
        log = compilation.log
    return exit_code(log)
