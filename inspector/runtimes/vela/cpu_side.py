"""Whether TFLite Micro can run the ops that Vela left on the CPU."""

from collections.abc import Iterator, Sequence

from inspector.model.graph import Op
from inspector.model.model import Model
from inspector.targets.check import check
from inspector.targets.findings import Finding

MICRO_KIND = "micro"


def micro_findings(model: Model, on_cpu: Sequence[Op]) -> Iterator[Finding]:
    """From the newest Micro's table, so nothing is installed. What it says of the NPU's ops is left out."""
    if not on_cpu:
        return
    ops = {(op.subgraph.index, op.index): op for op in on_cpu}
    for finding in check(model, "micro").findings:
        for op in (ops[place] for place in finding.places if place in ops):
            yield Finding(
                subgraph=op.subgraph.index,
                op_index=op.index,
                name=op.name,
                kind=MICRO_KIND,
                reason=finding.reason,
                remedy=finding.remedy,
                basis=finding.basis,
                severity=finding.severity,
            )
