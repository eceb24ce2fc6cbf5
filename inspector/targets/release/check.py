"""Would this release load this model? Answered from its measured support, with nothing installed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import get_args

from inspector.errors import InputError
from inspector.model.loading import ModelLike, load
from inspector.model.model import Model
from inspector.results import Basis, Call, KeyFacts, Result, weakest_basis
from inspector.targets.findings import Check
from inspector.targets.release.findings import findings_for
from inspector.targets.release.subject import ReleaseFinding as ReleaseFinding
from inspector.targets.release.subject import basis_of
from inspector.versioning.conflicts import Severity
from inspector.versioning.kernel_faults import Coverage, coverage, source_for
from inspector.versioning.needs import ModelNeeds
from inspector.versioning.support import releases, support_for
from inspector.versioning.support_table import Support


@dataclass(frozen=True, kw_only=True, repr=False)
class ReleaseCheck(Check):
    """What would stop a release, a registered runtime or an op list from loading a model."""

    findings: tuple[ReleaseFinding, ...]
    """Blockers first."""
    measured_version: str
    """The build whose answers were used; empty for an op list."""
    support: Support = field(metadata={"json": False})

    @property
    def basis(self) -> Basis:
        return basis_of(self.support)

    @cached_property
    def coverage(self) -> Coverage | None:
        """The nodes that the kernel atlas has a verdict on, and the others. None for an op list."""
        source = source_for(self.support)
        return coverage(self.model, source) if source else None


@dataclass(frozen=True, kw_only=True, repr=False)
class ReleaseMatrix(Result):
    """One model against many releases."""

    view = "check"

    model: Model
    checks: tuple[ReleaseCheck, ...]
    accepted: tuple[str, ...]
    """The targets that are `ok`, in the order checked. A later one may refuse what an earlier one takes."""

    @property
    def ok(self) -> bool:
        """Whether any target takes the model."""
        return bool(self.accepted)

    @property
    def basis(self) -> Basis:
        return weakest_basis(self.checks)

    def key_facts(self) -> KeyFacts:
        return {"accepted by": ", ".join(self.accepted) or "none"}

    def __getitem__(self, target: str) -> ReleaseCheck:
        for check in self.checks:
            if check.target == target:
                return check
        raise InputError(f"The matrix has no {target!r}. It has {', '.join(c.target for c in self.checks)}.")


def check_release(model: ModelLike, target: str | Support) -> ReleaseCheck:
    """Everything that stops a release, a registered runtime or an op list from loading the model."""
    return _check(ModelNeeds(load(model)), target)


def check_official_releases(model: Model) -> ReleaseMatrix:
    needs = ModelNeeds(model)
    return matrix_of(model, [_check(needs, name) for name in releases()])


def matrix_of(model: Model, checks: Sequence[ReleaseCheck]) -> ReleaseMatrix:
    targets = [check.call.arguments["target"] for check in checks if check.call]
    return ReleaseMatrix(
        model=model,
        checks=tuple(checks),
        accepted=tuple(check.target for check in checks if check.ok),
        call=Call("check_releases", {"model": model, "targets": targets}),
    )


def worst_first(findings: Iterable[ReleaseFinding]) -> tuple[ReleaseFinding, ...]:
    return tuple(sorted(findings, key=lambda finding: get_args(Severity).index(finding.severity)))


def _check(needs: ModelNeeds, target: str | Support) -> ReleaseCheck:
    support = target if isinstance(target, Support) else support_for(target)
    return ReleaseCheck(
        model=needs.model,
        target=support.name,
        findings=worst_first(findings_for(needs, support)),
        call=Call("check", {"model": needs.model, "target": support}),
        measured_version=support.version,
        support=support,
    )
