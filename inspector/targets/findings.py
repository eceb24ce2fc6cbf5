"""What every static check returns."""

from dataclasses import dataclass, field

from inspector.model.model import Model
from inspector.model.topology import Place
from inspector.notes import RemedyKind
from inspector.results import Basis, KeyFacts, Result, tally
from inspector.versioning.conflicts import Severity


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
    cut_off_by: int | None = field(default=None, metadata={"json": False})
    """For a stranded op, the index of the refused op that keeps it on the CPU."""

    @property
    def places(self) -> tuple[Place, ...]:
        """Every op that it is about."""
        if self.subgraph is None or self.op_index is None:
            return ()
        return ((self.subgraph, self.op_index),)

    def remedy_without(self, *kinds: RemedyKind) -> str:
        """Only a finding that keeps its remedies apart can leave some out."""
        return self.remedy


@dataclass(frozen=True, kw_only=True, repr=False)
class Check(Result):
    """What would stop a target from taking a model."""

    view = "check"

    model: Model
    target: str
    findings: tuple[Finding, ...]

    @property
    def ok(self) -> bool:
        return all(finding.severity == "warning" for finding in self.findings)

    @property
    def basis(self) -> Basis:
        return "predicted"

    def key_facts(self) -> KeyFacts:
        return {"findings": tally(f"{finding.name} {finding.kind}" for finding in self.findings)}
