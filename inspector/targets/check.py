"""One entry point for every static check."""

from typing import Any

from inspector.model.loading import ModelLike, load
from inspector.targets.findings import Check
from inspector.targets.registry import TargetLike, target_for
from inspector.targets.release.check import check_releases as check_releases


def check(model: ModelLike, target: TargetLike, **options: Any) -> Check:
    """Say what would stop a target from taking the model. Nothing is installed, started or run.

    The target is a release ("tf-2.5", "stock", "patched", "litert"), a registered runtime, "gpu",
    "edgetpu", or an op list in any form that `op_list` takes. Only "gpu" and "edgetpu" have options.
    """
    return target_for(target).check(load(model), **options)
