"""The ops of a model that a runtime is known to get wrong. It must never be the judge of those."""

from inspector.errors import UnknownRuntimeError
from inspector.model.model import Model
from inspector.model.topology import Place
from inspector.targets.release.check import check_release

_WRONG_KERNELS = ("kernel_fault", "kernel_limit", "understated_version")


def known_faults(model: Model, runtime: str) -> list[Place]:
    try:
        findings = check_release(model, runtime).findings
    except UnknownRuntimeError:  # a delegate, of which nothing is known
        return []
    wrong = (each for each in findings if each.kind in _WRONG_KERNELS and each.severity != "warning")
    return sorted({node for finding in wrong for node in finding.nodes})
