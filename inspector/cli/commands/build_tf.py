import argparse
import sys
from pathlib import Path

from inspector.cli.options import add_output_arguments
from inspector.cli.output import NOTHING_FOUND, emit
from inspector.errors import InputError
from inspector.files import cache_folder
from inspector.runtimes.install.patched import build_patched, install_built_wheel
from inspector.runtimes.install.source_build import SourceBuild


def _path(text: str) -> Path:
    return Path(text).expanduser().absolute()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    route = parser.add_mutually_exclusive_group()
    route.add_argument("--wheel", type=_path, help="the official wheel, if you have it already")
    route.add_argument("--from-source", action="store_true", help="compile with Bazel, which takes hours")
    source = parser.add_argument_group("with --from-source")
    source.add_argument("--source", type=_path, metavar="DIR", help="a TensorFlow clone, which is only read")
    source.add_argument("--build-dir", type=_path, metavar="DIR", help="default: in the cache folder")
    source.add_argument("--bazel-flag", action="append", default=[], help="such as --bazel-flag=--jobs=4")
    add_output_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    if arguments.from_source:
        folder = arguments.build_dir or cache_folder() / "source-build"
        build = install_built_wheel(SourceBuild(folder, arguments.source, arguments.bazel_flag).run())
    elif arguments.source or arguments.build_dir or arguments.bazel_flag:
        raise InputError("--source, --build-dir and --bazel-flag go with --from-source.")
    else:
        build = build_patched(rebuild=True, official_wheel=arguments.wheel)
    emit(build.checks, arguments)
    print(f"Installed as the runtime `patched`. Its wheel is {build.wheel}", file=sys.stderr)
    return NOTHING_FOUND
