"""The result of a check against an Ethos-U."""

from dataclasses import dataclass, field
from functools import cached_property

from inspector.model.graph import Op
from inspector.model.model import Model
from inspector.model.options.ethos_u import EthosUProgram
from inspector.results import Basis, KeyFacts
from inspector.runtimes.vela.output import Summary
from inspector.targets.placement.partition import PlacementCheck

_LEAVES_UNKNOWN = ("timeout", "untraced", "unreadable")
"""The kinds of finding with which the placement is not known."""


@dataclass(frozen=True, kw_only=True, repr=False)
class EthosUCheck(PlacementCheck):
    """Where Vela put each op. If Vela failed, `refusals` says how, and every op counts as on the CPU."""

    view = "ethos_u"

    already_compiled: bool = False
    """Whether the model is itself Vela's output. It is then only read."""
    vela_version: str | None = None
    """Of the Vela that was asked, or the one that a compiled model names."""
    compiled: Model | None = None
    """The model to put on the board."""
    programs: tuple[EthosUProgram, ...] = ()
    """What each `ethos-u` op of the compiled model holds."""
    summary: Summary | None = None
    """Memory and the estimated time. None unless Vela compiled the model."""
    removed: tuple[Op, ...] = ()
    """The ops that run nowhere: nothing reads them, or Vela computed them in advance."""
    config: str | None = None
    """The text of the user's config file."""
    log: str = field(default="", compare=False, metadata={"json": False})
    """All that Vela printed."""

    @cached_property
    def on_npu(self) -> tuple[Op, ...]:
        ops = [op for partition in self.partitions if partition.device != "cpu" for op in partition.ops]
        return tuple(sorted(ops, key=lambda op: (op.subgraph.index, op.index)))

    @property
    def basis(self) -> Basis:
        if any(finding.kind in _LEAVES_UNKNOWN for finding in self.findings):
            return "unknown"
        return "predicted" if self.already_compiled else "measured"

    def key_facts(self) -> KeyFacts:
        return super().key_facts() | {"ops on the NPU": str(len(self.on_npu))}
