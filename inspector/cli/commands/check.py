import argparse
import os
from pathlib import Path
from typing import Any

from inspector.cli.output import COULD_NOT, FINDINGS, NOTHING_FOUND, add_output_arguments, emit
from inspector.errors import InputError, UnknownRuntimeError
from inspector.files import MODEL_SUFFIXES, holds_model
from inspector.targets.batch import check_files
from inspector.targets.check import ACCELERATORS, check, resolve_target
from inspector.targets.findings import Check
from inspector.targets.release.check import ReleaseMatrix, check_releases

_ACCELERATOR_FLAGS: dict[str, dict[str, dict[str, Any]]] = {
    "gpu": {
        "--max-partitions": {"type": int, "metavar": "N", "help": "how many parts the delegate may take"},
        "--quantized": {"action": argparse.BooleanOptionalAction, "help": "whether it takes quantized ops"},
        "--broadcast": {"choices": ["standard", "enhanced"], "help": "which broadcasting rules it applies"},
        "--offline": {"action": "store_true", "help": "apply only the rules of TensorFlow's offline check"},
    },
    "edgetpu": {
        "--multiple-subgraphs": {"action": "store_true", "help": "as the compiler's -a"},
        "--device-runtime": {"metavar": "RELEASE", "help": "the TFLite on the device"},
    },
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "models", nargs="+", metavar="MODEL", help="a model, or a folder to search for models"
    )
    parser.add_argument(
        "-t",
        "--target",
        "--on",
        action="append",
        default=[],
        help="tf-2.5 or another release, stock, patched, litert, a registered runtime, gpu, edgetpu, or a "
        "file that lists ops. May be repeated. With none, every release is checked",
    )
    parser.add_argument("--strict", action="store_true", help="exit with 1 on warnings too")
    for target, flags in _ACCELERATOR_FLAGS.items():
        group = parser.add_argument_group(f"for the {target} target")
        for flag, settings in flags.items():
            group.add_argument(flag, default=None, **settings)
    add_output_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    paths, targets = list(arguments.models), list(arguments.target)
    if len(paths) > 1 and not targets and _is_target(paths[-1]):
        targets.append(paths.pop())
    targets = [target.lower() if target.lower() in ACCELERATORS else target for target in targets]
    options = _accelerator_options(arguments, targets)
    if len(paths) == 1 and len(targets) <= 1 and not os.path.isdir(paths[0]):
        result = (
            check(paths[0], targets[0], **options.get(targets[0], {}))
            if targets
            else check_releases(paths[0])
        )
        emit(result, arguments)
        results = [result]
    else:
        batch = check_files(paths, targets, options)
        emit(batch, arguments)
        if any(file.error for file in batch.files):
            return COULD_NOT
        results = [result for file in batch.files for result in file.results]
    return NOTHING_FOUND if all(_passes(result, arguments.strict) for result in results) else FINDINGS


def _accelerator_options(arguments: argparse.Namespace, targets: list[str]) -> dict[str, dict[str, Any]]:
    options: dict[str, dict[str, Any]] = {}
    for target, flags in _ACCELERATOR_FLAGS.items():
        for flag in flags:
            name = flag.removeprefix("--").replace("-", "_")
            if (value := getattr(arguments, name)) is not None:
                if target not in targets:
                    raise InputError(f"{flag} applies only with --target {target}.")
                options.setdefault(target, {})[name] = value
    return options


def _is_target(word: str) -> bool:
    """So that `check model.tflite tf-2.5` reads as the Python call does."""
    if word.lower().endswith(MODEL_SUFFIXES) or holds_model(Path(word)):
        return False
    try:
        resolve_target(word)
    except UnknownRuntimeError as error:
        if os.sep in word or os.path.lexists(word):
            return False
        raise UnknownRuntimeError(f"{word} is neither a file nor a target. {error}") from None
    return True


def _passes(result: Check | ReleaseMatrix, strict: bool) -> bool:
    if isinstance(result, ReleaseMatrix):
        return any(_passes(check, strict) for check in result.checks)
    return result.ok and not (strict and result.findings)
