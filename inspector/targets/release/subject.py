"""A model and the runtime that it is checked against, from which every finding is made."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from inspector.model.columns import Ints
from inspector.model.topology import Place
from inspector.notes import Remedy, RemedyKind
from inspector.results import Basis
from inspector.targets.findings import Finding
from inspector.targets.release.advice import Advice, Test, without_faults
from inspector.versioning.conflicts import NO_ROWS
from inspector.versioning.needs import ModelNeeds
from inspector.versioning.support import official_build, releases_that
from inspector.versioning.support_table import Support

in_model = RemedyKind.CHANGE_MODEL
in_application = RemedyKind.CHANGE_APPLICATION
in_runtime = RemedyKind.CHANGE_RUNTIME


@dataclass(frozen=True, kw_only=True)
class ReleaseFinding(Finding):
    """One cause, however many nodes it touches. `subgraph` and `op_index` are those of the first."""

    nodes: tuple[Place, ...] = ()
    bystanders: tuple[Place, ...] = ()
    """Nodes that the target could run, but that share the refused opcode."""
    version: int | None = None
    """The version that the file declares."""
    accepted: tuple[int, int] | None = None
    """The lowest and highest version of this op that the target takes."""
    first_release: str | None = None
    """The oldest official release that is free of this finding."""
    remedies: tuple[Remedy, ...] = field(default=(), metadata={"json": False})
    """The sentences of `remedy`."""

    @property
    def places(self) -> tuple[Place, ...]:
        return self.nodes or super().places

    def remedy_without(self, *kinds: RemedyKind) -> str:
        return (
            " ".join(each for each in self.remedies if each.kind not in kinds)
            if self.remedies
            else self.remedy
        )


def basis_of(support: Support) -> Basis:
    return "measured" if support.exact and not support.listed else "predicted"


def range_text(accepted: tuple[int, int]) -> str:
    low, high = accepted
    return f"v{low} only" if low == high else f"v{low} to v{high}"


class Subject:
    def __init__(self, needs: ModelNeeds, support: Support, advice: Advice) -> None:
        self.needs = needs
        self.support = support
        self.advice = advice
        self.target = support.name
        self.official = official_build(support)

    def finding(
        self,
        kind: str,
        name: str,
        reason: str,
        *remedies: Remedy,
        rows: Ints = NO_ROWS,
        fixed_by: Test | None = None,
        upgrade: Iterable[Remedy] | None = None,
        **fields: Any,
    ) -> ReleaseFinding:
        """`upgrade` takes the place of the usual advice to use a runtime that passes `fixed_by`."""
        nodes = self.needs.model.layout.op_places(rows)
        subgraph, op_index = nodes[0] if nodes else (None, None)
        if fixed_by:
            fixed_by = without_faults(fixed_by, self.needs.model, rows)
        fixes = releases_that(fixed_by) if fixed_by else ()
        remedies = tuple(filter(None, remedies))
        if fixed_by and not self.support.listed:
            remedies += tuple(upgrade or self.advice.upgrade(fixed_by, is_alternative=bool(remedies)))
        fields.setdefault("basis", basis_of(self.support))
        return ReleaseFinding(
            subgraph=subgraph,
            op_index=op_index,
            name=name,
            kind=kind,
            reason=reason,
            remedy=" ".join(remedies),
            remedies=remedies,
            nodes=nodes,
            first_release=fixes[0] if fixes else None,
            **fields,
        )
