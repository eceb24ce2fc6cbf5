"""A recording of an earlier model, as the inputs and the expected outputs of a changed one."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from inspector.accuracy.measure import measure
from inspector.accuracy.tolerance import step_size
from inspector.diffing.tensor_matching import match_names
from inspector.errors import InputError
from inspector.investigate.compare.reference import Reference, real_cases
from inspector.model.model import Model
from inspector.model.signatures import Signature
from inspector.model.values import quantization_of, real_values
from inspector.notes import Note, NoteKind
from inspector.runtimes.inputs.choice import Inputs
from inspector.runtimes.inputs.fitting import Arrays, carry_cases
from inspector.runtimes.inputs.store import Computed
from inspector.runtimes.recording import Recording, read_recording


def read_golden(
    path: str | os.PathLike[str], model: Model, signature: Signature, inputs: Inputs, notes: list[Note]
) -> tuple[Sequence[Arrays], Reference]:
    """The recorded cases as this model takes them, and the recorded outputs under this model's names."""
    recording = read_recording(Path(path).expanduser())
    header = recording.header
    if header["status"] != "ok":
        raise InputError(f"{recording.path} holds no outputs: that run ended as {header['status']!r}.")
    if None not in (header["signature"], signature.key) and header["signature"] != signature.key:
        raise InputError(f"{recording.path} was recorded with another signature, {header['signature']!r}.")
    recorded = signature if header["sha256"] == model.sha256 else _recorded_signature(recording, signature)
    cases = carry_cases(recording.cases, recorded, signature, notes)
    if not inputs.is_left_open or inputs.preprocess is not None:
        given = inputs.cases_for(signature, notes)
        if not _are_alike(given, cases, signature, recorded):
            raise InputError(
                f"{recording.path} was recorded with other inputs. Leave them out to use its own."
            )
    source = header.get("model", "a model")
    notes.append(NoteKind.GOLDEN(name=recording.path.name, model=source, runtime=header["runtime"]))
    return cases, _reference(recording, recorded, signature)


def _recorded_signature(recording: Recording, current: Signature) -> Signature:
    if recording.signature is not None:
        return recording.signature
    # Format 1 has no scales. Floats need none, if the names still fit.
    arrays = [*recording.cases[0].values(), *recording.results[0].values()]
    has_same_names = (recording.header["in"], recording.header["out"]) == (
        [*current.inputs],
        [*current.outputs],
    )
    tensors = [*current.inputs.values(), *current.outputs.values()]
    if (
        not has_same_names
        or any(array.dtype.kind in "iu" for array in arrays)
        or any(map(quantization_of, tensors))
    ):
        raise InputError(
            f"{recording.path} is of another model, and is too old to hold that model's types and scales. "
            "Record it again."
        )
    return current


def _reference(recording: Recording, recorded: Signature, current: Signature) -> Reference:
    names = match_names(recorded.outputs, current.outputs)
    outputs = {names.get(name, name): tensor for name, tensor in recorded.outputs.items()}

    def renamed(case: Arrays) -> Arrays:
        return dict(zip(outputs, case.values(), strict=True))

    cases = Computed(real_cases(recorded, recording.results), renamed)
    return Reference(replace(current, outputs=outputs), cases, is_float16=recording.facts["is_float16"])


def _are_alike(
    given: Sequence[Arrays], kept: Sequence[Arrays], signature: Signature, recorded: Signature
) -> bool:
    """Within the default tolerance, since the two models may quantize their inputs differently."""
    if len(given) != len(kept):
        return False
    old_names = match_names(signature.inputs, recorded.inputs)
    for name, tensor in signature.inputs.items():
        old = recorded.inputs[old_names[name]] if name in old_names else tensor
        step = max(filter(None, map(step_size, (tensor, old))), default=None)
        for ours, theirs in zip(given, kept, strict=True):
            sides = [real_values(tensor, ours[name])], [real_values(tensor, theirs[name])]
            if measure(name, *sides, step).status == "differs":
                return False
    return True
