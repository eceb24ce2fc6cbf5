"""One entry point for every static check."""

from collections.abc import Iterable
from typing import Any

from inspector.errors import InputError
from inspector.model.loading import ModelLike, load
from inspector.targets.findings import Check
from inspector.targets.registry import TARGETS, TargetLike, target_for
from inspector.targets.release.check import ReleaseCheck, ReleaseMatrix, check_official_releases, matrix_of


def check(model: ModelLike, target: TargetLike, **options: Any) -> Check:
    """Say what would stop a target from taking the model. The model is not run.

    The target is a release ("tf-2.5", "stock", "patched", "litert"), a registered runtime, a line of a build
    file, "gpu", "litert:gpu", "edgetpu", "micro" or a dated build such as "micro-2023.12", an Ethos-U such as
    "ethos-u55-128", or an op list in any form that `op_list` takes. A resolver for TFLite Micro implies
    "micro". Only accelerators have options. Only an Ethos-U installs or starts anything: its compiler.
    """
    return target_for(target).check(load(model), **options)


def check_releases(model: ModelLike, targets: Iterable[TargetLike] | None = None) -> ReleaseMatrix:
    """Check one model against every official release, or against the runtimes, builds and op lists given."""
    model = load(model)
    if targets is None:
        return check_official_releases(model)
    checks = []
    for target in map(target_for, [targets] if isinstance(targets, str) else targets):
        found = None if target.support is None and target.name in TARGETS else target.check(model)
        if not isinstance(found, ReleaseCheck):
            raise InputError(f"{target.name} is an accelerator, and not a release. Use `check` for it.")
        checks.append(found)
    return matrix_of(model, checks)
