"""What every static check returns."""

from dataclasses import dataclass
from typing import Literal

from inspector.display import Displayable
from inspector.model.model import Model
from inspector.versioning.conflicts import Severity

Basis = Literal["measured", "predicted", "unknown"]


@dataclass(frozen=True, kw_only=True)
class Finding:
    subgraph: int | None
    op_index: int | None
    """None when the finding is about the model as a whole, or about an opcode that no op uses."""
    name: str
    kind: str
    """A short, stable word for programs to match on."""
    reason: str
    basis: Basis
    remedy: str = ""
    severity: Severity = "blocker"


@dataclass(frozen=True, kw_only=True, repr=False)
class Check(Displayable):
    view = "check"

    model: Model
    target: str
    findings: tuple[Finding, ...]

    @property
    def ok(self) -> bool:
        return all(finding.severity == "warning" for finding in self.findings)
