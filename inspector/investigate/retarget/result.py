"""What `retarget` returns."""

from dataclasses import dataclass, field
from typing import Literal

from inspector.investigate.compare.result import Comparison, Row
from inspector.model.model import Model
from inspector.notes import Note, RemedyKind
from inspector.results import Basis, KeyFacts, Result, tally
from inspector.targets.builds.build import StandIn
from inspector.targets.findings import Finding
from inspector.targets.placement.partition import PlacementCheck
from inspector.versioning.support_table import Support

RetargetStatus = Literal["verified", "unverified", "approximate", "differs", "failed", "blocked"]
WORTH_SAVING = ("verified", "unverified", "approximate")
"""With any other status, the model is known to be refused or wrong."""


@dataclass(frozen=True, kw_only=True)
class Rewrite:
    """What became of one op. `subgraph` and `op_index` are its place in the original."""

    subgraph: int
    op_index: int
    name: str
    version: int
    kinds: tuple[str, ...]
    """The steps taken, as short, stable words: 'restamp', 'through-float', 'split-groups' and so on."""
    why: str
    how: str
    replacement: tuple[str, ...]
    """The ops that stand in its place, such as 'QUANTIZE v1'."""
    lossy: bool = False
    """Whether accuracy was given up so that it maps to an NPU, or stays in 8 bits."""
    alone: Row | None = None
    """The replacement on the target, fed what the op is fed. None if that was not measured."""
    against: str = ""
    """What `alone` was judged against: a runtime, or 'exact' for the exact value."""

    @property
    def is_off_alone(self) -> bool:
        return self.alone is not None and not self.alone.ok


@dataclass(frozen=True)
class Repair:
    """A field that the converter wrote wrongly or left open. It was set in `count` tensors or opcodes."""

    kind: str
    how: str
    count: int


@dataclass(frozen=True, kw_only=True)
class Obstacle:
    """Something that could not be fixed."""

    subgraph: int | None
    op_index: int | None
    name: str
    reason: str
    remedy: str = ""

    @classmethod
    def of(cls, finding: Finding) -> "Obstacle":
        """With no place, since a finding's is in the rewritten model, and an obstacle's in the original."""
        remedy = finding.remedy_without(RemedyKind.RETARGET)
        return cls(subgraph=None, op_index=None, name=finding.name, reason=finding.reason, remedy=remedy)


@dataclass(frozen=True, kw_only=True, repr=False)
class Retargeting(Result):
    """A model that was rewritten for a target, and what was measured of it."""

    view = "retarget"

    original: Model
    model: Model
    """The best that could be made. Only `ok` says that it is right."""
    target: str
    status: RetargetStatus
    rewrites: tuple[Rewrite, ...]
    unfixed: tuple[Obstacle, ...]
    comparisons: tuple[Comparison, ...]
    """For each signature: the original on the reference, then the result on the target."""
    notes: tuple[Note, ...]
    cpu_share: Comparison | None = None
    """Where an NPU's own runtime ran only the ops that stay on the CPU: those, there and on the reference."""
    placement: PlacementCheck | None = None
    """For an accelerator, where the ops of the result run. Its `basis` says how that is known."""
    placement_before: PlacementCheck | None = None
    """The same for the original."""
    left_on_cpu: tuple[Obstacle, ...] = ()
    """The ops that the accelerator still refuses. The model runs all the same."""
    is_on_stand_in: bool = False
    """Whether a CPU ran the result in the place of an accelerator, or Micro in that of a firmware."""
    support: Support = field(metadata={"json": False})
    repairs: tuple[Repair, ...] = ()
    dropped_metadata: tuple[str, ...] = ()
    """The names of the entries that the result lacks. They name tensors or ops by index."""
    stand_ins: tuple[StandIn, ...] = ()
    """For a build, the runtimes that were run in its place."""

    @property
    def ok(self) -> bool:
        """Whether it ran on the real target (or what stands in for it) and agreed with the original."""
        return self.status == "verified"

    @property
    def basis(self) -> Basis:
        if self.is_on_stand_in or not all(each.is_itself for each in self.stand_ins):
            return "predicted"
        return "predicted" if self.status == "unverified" or not self.comparisons else "measured"

    def key_facts(self) -> KeyFacts:
        rewrites = tally(f"{rewrite.name} {'+'.join(rewrite.kinds)}" for rewrite in self.rewrites)
        return {"status": self.status, "rewrites": rewrites}

    @property
    def size_change(self) -> int:
        """In bytes."""
        return self.model.size - self.original.size

    @property
    def max_error(self) -> float | None:
        errors = (comparison.rows[-1].max_error for comparison in self.comparisons)
        return max((error for error in errors if error is not None), default=None)

    @property
    def max_steps(self) -> float | None:
        errors = (comparison.rows[-1].max_steps for comparison in self.comparisons)
        return max((error for error in errors if error is not None), default=None)
