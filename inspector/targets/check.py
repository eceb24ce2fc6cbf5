"""One entry point for every static check."""

from typing import Any

from inspector.model.loading import ModelLike, load
from inspector.targets.findings import Check
from inspector.targets.registry import TargetLike, target_for
from inspector.targets.release.check import check_releases as check_releases


def check(model: ModelLike, target: TargetLike, **options: Any) -> Check:
    """Say what would stop a target from taking the model. The model is not run.

    The target is a release ("tf-2.5", "stock", "patched", "litert"), a registered runtime, a line of a build
    file, "gpu", "litert:gpu", "edgetpu", "micro" or a dated build such as "micro-2023.12", an Ethos-U such as
    "ethos-u55-128", or an op list in any form that `op_list` takes. A resolver for TFLite Micro implies
    "micro". Only accelerators have options. Only an Ethos-U installs or starts anything: its compiler.
    """
    return target_for(target).check(load(model), **options)
