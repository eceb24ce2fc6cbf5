"""One entry point for every static check."""

import os
from importlib import import_module
from typing import Any, TypeAlias

from inspector.errors import InputError, UnknownRuntimeError, did_you_mean
from inspector.model.loading import ModelLike, load
from inspector.targets.findings import Check
from inspector.targets.release.check import check_release
from inspector.targets.release.check import check_releases as check_releases
from inspector.targets.release.op_list import OpListSource, op_list
from inspector.versioning.support import support_for
from inspector.versioning.support_table import Support

TargetLike: TypeAlias = Support | OpListSource

ACCELERATORS = ("gpu", "edgetpu")


def check(model: ModelLike, target: TargetLike, **options: Any) -> Check:
    """Say what would stop a target from taking the model. Nothing is installed, started or run.

    The target is a release ("tf-2.5", "stock", "patched", "litert"), a registered runtime, "gpu",
    "edgetpu", or an op list in any form that `op_list` takes. Only "gpu" and "edgetpu" have options.
    """
    resolved = resolve_target(target)
    if isinstance(resolved, str):
        # Imported on demand: their rule tables would slow every check of a release.
        module = import_module(f"inspector.targets.{resolved}")
        function = getattr(module, f"check_{resolved}")
        known = list(function.__kwdefaults__)
        for name in options:
            if name not in known:
                raise InputError(
                    f"A check against {resolved} has no option {name!r}.{did_you_mean(name, known)} "
                    f"Its options are {', '.join(known)}."
                )
        result: Check = function(load(model), **options)
        return result
    if options:
        raise InputError(f"A check against {resolved.name} takes no options, but got {', '.join(options)}.")
    return check_release(model, resolved)


def resolve_target(target: TargetLike) -> Support | str:
    """An accelerator's name, or else the support to check against. A name wins over a file of that name."""
    if isinstance(target, Support):
        return target
    if not isinstance(target, str):
        return op_list(target)
    if target.lower() in ACCELERATORS:
        return target.lower()
    try:
        return support_for(target)
    except UnknownRuntimeError:
        if not os.path.isfile(os.path.expanduser(target)):
            raise
    return op_list(target)
