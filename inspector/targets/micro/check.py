"""Would this build of TFLite Micro run this model? Answered from a table, with nothing installed."""

from dataclasses import dataclass
from functools import cached_property

from inspector.model.model import Model
from inspector.results import Basis
from inspector.targets.micro.builds import BUILDS
from inspector.targets.micro.findings import MicroFindings, atlas_source
from inspector.targets.micro.resolver import resolver_code
from inspector.targets.release.check import ReleaseCheck, worst_first
from inspector.versioning.kernel_faults import Coverage, coverage
from inspector.versioning.support_table import Support


@dataclass(frozen=True, kw_only=True, repr=False)
class MicroCheck(ReleaseCheck):
    """What would stop a build of TFLite Micro, or a resolver for it, from running a model rightly."""

    view = "micro"

    build: str
    """The one whose kernels were looked up. For a resolver, it is the newest."""
    resolver: str
    """The C++ that registers exactly the kernels that the model needs."""

    @property
    def basis(self) -> Basis:
        return "predicted"

    @cached_property
    def coverage(self) -> Coverage | None:
        """The nodes that the kernel atlas has a verdict on, and the others."""
        source = atlas_source(self.build)
        return coverage(self.model, source) if source else None


def check_micro(model: Model, build: str, support: Support) -> MicroCheck:
    """`support` is the build's own, or a resolver's."""
    findings = MicroFindings(model, build, support).all()
    return MicroCheck(
        model=model,
        target=support.name,
        findings=worst_first(findings),
        build=build,
        measured_version=BUILDS[build],
        resolver=resolver_code(model, build),
        support=support,
    )
