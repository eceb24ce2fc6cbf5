"""Recognizing a patched TensorFlow by its behaviour, since it still calls itself 2.10.1."""

from dataclasses import dataclass
from pathlib import Path

from inspector.model.loading import load
from inspector.results import Basis, Judged, Result, weakest_basis
from inspector.runtimes.workers.client import Worker

TASK = Path(__file__).with_name("patch_checks_task.py")
TIMEOUT = 600.0


@dataclass(frozen=True)
class PatchCheck(Judged):
    claim: str
    expected: str
    observed: str

    @property
    def ok(self) -> bool:
        return self.observed == self.expected

    @property
    def basis(self) -> Basis:
        return "measured"


@dataclass(frozen=True, repr=False)
class PatchChecks(Result):
    view = "runtimes"

    checks: tuple[PatchCheck, ...]

    @property
    def ok(self) -> bool:
        return all(check.ok for check in self.checks)

    @property
    def basis(self) -> Basis:
        return weakest_basis(self.checks)


def check_patch(worker: Worker) -> PatchChecks:
    """Needs a full worker."""
    seen = worker.task([TASK], "observe", TIMEOUT)
    models = {name: load(content) for name, content in seen["models"].items()}
    checks = []
    for name, model in models.items():
        products = [op for op in model.subgraphs[0].ops if op.name == "REDUCE_PROD"]
        stamps = ", ".join(f"{op.inputs[0] and op.inputs[0].dtype} v{op.version}" for op in products)
        expected = "int16 v1" if name == "int16" else "int8 v1"
        checks.append(PatchCheck(f"{name} conversion stamps version 1", expected, stamps))
    minimum = str(models["int8"].stored_min_runtime)
    checks.append(PatchCheck("the stored minimum runtime is version 1's", "1.11.0", minimum))
    checks += [
        PatchCheck(f"version 2 on the {who}", "refused", how) for who, how in seen["version_2"].items()
    ]
    checks += [PatchCheck(f"the {dtype} product", "right", how) for dtype, how in seen["products"].items()]
    return PatchChecks(tuple(checks))
