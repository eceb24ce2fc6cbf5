"""Saving a runtime's results, to compare with on another machine."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from inspector.errors import InputError, UnavailableError
from inspector.model.loading import ModelLike, load
from inspector.notes import Note
from inspector.runtimes.inputs.choice import CasesLike, Inputs, PreprocessLike
from inspector.runtimes.recording import RECORDING_SUFFIX, write_recording
from inspector.runtimes.registry import runner_for
from inspector.runtimes.result import Run
from inspector.runtimes.runner import DEFAULT_TIMEOUT


def record(
    model: ModelLike,
    on: str,
    path: str | os.PathLike[str],
    inputs: Any = None,
    *,
    cases: CasesLike = None,
    preprocess: PreprocessLike = None,
    signature: str | None = None,
    seed: int = 0,
    shapes: Mapping[str, Sequence[int]] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Run:
    """Run as `compare` would, and save the inputs and results. The path then serves as a runtime, or
    as `expected` for a changed model.

    A refusal or a crash is recorded too. The model is not stored, only its hash.
    """
    model, target = load(model), Path(path).expanduser()
    if target.suffix != RECORDING_SUFFIX:
        raise InputError(f"A recording's name must end in {RECORDING_SUFFIX}, which is how `on` knows it.")
    entry, notes = model.signature(signature), list[Note]()
    fitted = Inputs.from_arguments(inputs, cases, seed, shapes, preprocess).cases_for(entry, notes)
    result = runner_for(on).run(model, entry, fitted, timeout, notes)
    if result.basis != "measured":
        raise UnavailableError(f"Nothing was recorded, since {on} did not run: {result.message}")
    write_recording(result, target)
    return result
