"""Finding the op at which two runtimes, kernel sets or files of one network disagree."""

from collections.abc import Mapping, Sequence
from typing import Any

from inspector.accuracy.criteria import Criteria
from inspector.accuracy.tasks.inference import TaskChoice
from inspector.accuracy.tolerance import Tolerance
from inspector.errors import InputError
from inspector.investigate.compare.result import RuntimeChoice
from inspector.investigate.localize.result import Localization
from inspector.investigate.localize.two_runs import localize_entries
from inspector.investigate.op_by_op.op_errors import MAX_NOISE
from inspector.model.loading import ModelLike, load
from inspector.model.model import Model
from inspector.progress import Progress
from inspector.runtimes.inputs.choice import CasesLike, Inputs, PreprocessLike
from inspector.runtimes.runner import DEFAULT_TIMEOUT

DEFAULT_RUNTIMES = ("litert:reference", "litert")


def localize(
    model: ModelLike | Mapping[str, ModelLike],
    on: Sequence[RuntimeChoice] | None = None,
    inputs: Any = None,
    *,
    against: ModelLike | Any = None,
    cases: CasesLike = None,
    preprocess: PreprocessLike = None,
    tolerance: Tolerance | None = None,
    task: TaskChoice = None,
    bar: str | Sequence[str] | None = None,
    max_noise: float = MAX_NOISE,
    signature: str | None = None,
    seed: int = 0,
    shapes: Mapping[str, Sequence[int]] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress | None = None,
) -> Localization:
    """Feed each op the reference's inputs on the other runtime, and name the first that is wrong itself.

    `on` is the reference and the other, each a name or (name, model) as in `compare`. `against` gives the
    reference a file of its own, such as the float twin of a quantized model. Where the two hold numbers
    differently, a layer is at fault if its effect on the outputs is over `max_noise` of their signal.
    `against` may also be the model's source: a torch module or program, a function as `convert` takes one,
    or the path of a Keras file, a SavedModel, or an .onnx or .pt2 file. The result then names the first
    layer at which the model leaves it. A pair such as ("tf-2.16", path) says where the source runs.
    `progress(done, total, step)` is called between runs.
    """
    if not max_noise >= 0:
        raise InputError(f"max_noise is a share of the signal, such as 0.1, not {max_noise}.")
    chosen = Inputs.from_arguments(inputs, cases, seed, shapes, preprocess)
    criteria = Criteria.from_arguments(tolerance, task, bar)
    if _is_source(against) and not isinstance(model, Mapping):
        from inspector.investigate.localize.against_source.entry import localize_source

        source, runtime = _source_and_runtime(against, on)
        return localize_source(
            load(model),
            source,
            runtime,
            chosen,
            criteria,
            max_noise=max_noise,
            signature=signature,
            timeout=timeout,
            progress=progress,
        )
    entries = _entries(model, on, against)
    return localize_entries(
        entries,
        chosen,
        criteria,
        max_noise=max_noise,
        signature=signature,
        timeout=timeout,
        progress=progress,
    )


def _is_source(against: object) -> bool:
    if against is None or isinstance(against, Model):
        return False
    from inspector.conversion.sources.registry import is_source_or_function  # most calls need no conversion

    return is_source_or_function(against)


def _source_and_runtime(against: Any, on: Sequence[RuntimeChoice] | None) -> tuple[Any, str]:
    """Of two runtimes the first is the reference's, as ever, and so runs the source."""
    entries = [on] if isinstance(on, str) else list(on or ["litert"])
    names = [entry for entry in entries if isinstance(entry, str)]
    if names != entries or len(names) > (1 if isinstance(against, tuple) else 2):
        raise InputError("With a source, `on` is the model's runtime, or the source's and then the model's.")
    return (against if len(names) == 1 else (names[0], against)), names[-1]


def _entries(
    model: Any, on: Sequence[RuntimeChoice] | None, against: ModelLike | None
) -> list[tuple[str, Model]]:
    if isinstance(model, Mapping):
        if on is not None or against is not None:
            raise InputError("A mapping already names the runtimes and files. Leave out `on` and `against`.")
        model, on = None, list(model.items())
    usual = DEFAULT_RUNTIMES if against is None else ["litert"]
    names: list[RuntimeChoice] = [on] if isinstance(on, str) else list(on or usual)
    if len(names) == 1 and against is not None:
        names.append(names[0])
    if len(names) != 2:
        raise InputError(f"Name two runtimes, the reference and the one to examine, not {len(names)}.")
    own: Any = None if model is None else load(model)
    files = [own if against is None else load(against), own]
    return [
        (entry[0], load(entry[1])) if isinstance(entry, tuple | list) else (entry, file)
        for entry, file in zip(names, files, strict=True)
    ]
