import argparse
import os
import re
import shlex
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from inspector.cli.options import (
    add_model_argument,
    add_output_arguments,
    add_output_path,
    add_runtimes_argument,
    check_output,
    chosen_runtimes,
)
from inspector.cli.output import FINDINGS, NOTHING_FOUND, emit
from inspector.cli.run_options import (
    add_input_arguments,
    add_tolerance_arguments,
    chosen_tolerance,
    input_files,
    input_options,
)
from inspector.errors import InputError, NoFailureError
from inspector.investigate.reduce.failures import COMPILER
from inspector.investigate.reduce.reduce import MAX_TRIALS, reduce
from inspector.model.model import Model
from inspector.runtimes.inputs.array_files import write_cases
from inspector.runtimes.inputs.fitting import Arrays
from inspector.runtimes.workers.process import describe_exit, run_captured
from inspector.views.render.document import Document, Verdict


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    on_help = f"the one that fails, after a reference if its results are wrong; or {COMPILER}"
    add_runtimes_argument(parser, on_help, "RUNTIME")
    parser.add_argument(
        "--command",
        help="a program that fails on the model; {model} and {inputs} stand for a .tflite and a .npz",
    )
    parser.add_argument("--match", metavar="REGEX", help="what --command must print, whatever its exit code")
    add_output_path(parser, "FILE", "where to save the model; its inputs go beside it")
    parser.add_argument("--max-trials", type=int, default=MAX_TRIALS)
    add_tolerance_arguments(parser)
    add_input_arguments(parser)
    add_output_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    if arguments.match and not arguments.command:
        raise InputError("--match looks at what --command prints, so it needs one.")
    predicate = _Command(arguments.command, arguments.match, arguments.timeout) if arguments.command else None
    on = chosen_runtimes(arguments)
    options: dict[str, Any] = input_options(arguments) | {"tolerance": chosen_tolerance(arguments)}
    if arguments.output:
        check_output(arguments.output, [arguments.model, *input_files(arguments)], is_model=True)
        check_output(_inputs_path(arguments.output), [arguments.model, *input_files(arguments)])
    try:
        reduction = reduce(
            arguments.model, on, predicate=predicate, max_trials=arguments.max_trials, **options
        )
    except NoFailureError as error:
        message = str(error)
        nothing = Document("Nothing to reduce", [Verdict(message, "good")])
        emit({"ok": True, "message": message} if arguments.json else nothing, arguments)
        return NOTHING_FOUND
    if arguments.output:
        reduction.model.save(arguments.output)
        if reduction.cases:
            _save_inputs(_inputs_path(arguments.output), reduction.cases)
    emit(reduction, arguments)
    return FINDINGS


def _inputs_path(output: Path) -> Path:
    return output.with_suffix(".inputs.npz")


def _save_inputs(path: Path, cases: Sequence[Arrays]) -> None:
    """By position, since a tensor's name need not make a file's."""
    write_cases(
        path, [{f"arr_{place}": array for place, array in enumerate(case.values())} for case in cases]
    )


class _Command:
    """A program as a predicate. `reduce` keeps a model for which this returns what it did at first."""

    def __init__(self, command: str, match: str | None, timeout: float) -> None:
        try:
            self._words, self._match = shlex.split(command), re.compile(match) if match else None
        except (ValueError, re.error) as error:
            raise InputError(f"--command or --match cannot be read: {error}.") from None
        if not any("{model}" in word for word in self._words):
            raise InputError("--command must say where the model goes, as in './my_app {model}'.")
        self._timeout = timeout

    def __call__(self, model: Model, inputs: Arrays) -> str:
        with tempfile.TemporaryDirectory() as folder:
            paths = {"{model}": Path(folder, f"model.{model.format}"), "{inputs}": Path(folder, "inputs.npz")}
            model.save(paths["{model}"])
            _save_inputs(paths["{inputs}"], [inputs])
            words = [re.sub(r"\{model}|\{inputs}", lambda m: os.fspath(paths[m[0]]), w) for w in self._words]
            deadline = time.monotonic() + self._timeout
            code, printed = run_captured(words, on_wait=lambda: time.monotonic() > deadline)
        if self._match:
            return f"The command printed {self._match.pattern!r}." if self._match.search(printed) else ""
        if code is None:
            return "The command did not finish in time."
        return f"The command {describe_exit(code)}." if code else ""
