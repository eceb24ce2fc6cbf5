"""The interactive explorer: of one model, or of the changes between two."""

from typing import Any

from inspector.diffing.diff import diff
from inspector.errors import InputError
from inspector.model.loading import ModelLike
from inspector.runtimes.inputs.choice import CasesLike, PreprocessLike
from inspector.targets.registry import TargetLike
from inspector.views.widgets.explorer.app import Explorer
from inspector.views.widgets.explorer.pair import DiffExplorer

__all__ = ["DiffExplorer", "Explorer", "explore"]


def explore(
    model: ModelLike | None = None,
    other: ModelLike | None = None,
    *,
    target: TargetLike | None = None,
    inputs: Any = None,
    cases: CasesLike = None,
    preprocess: PreprocessLike = None,
    height: int = 480,
) -> Explorer | DiffExplorer:
    """Explore a model, or step through the changes from `model` to `other`. With neither, pick a file.

    `target` is what to check against at first, in any form that `check` takes. `inputs` or `cases`, as
    `compare` takes them, are offered in the run panel. `height` is the graph's, in pixels.
    """
    if other is None:
        return Explorer(
            model, target=target, inputs=inputs, cases=cases, preprocess=preprocess, height=height
        )
    if model is None or any(each is not None for each in (target, inputs, cases, preprocess)):
        raise InputError("To see changes, give two models and no target or inputs: explore(a, b).")
    return DiffExplorer(diff(model, other), height)
