"""The Edge TPU's row in the registry."""

from typing import Any

from inspector.model.model import Model
from inspector.targets.findings import Check
from inspector.targets.target import Target, TargetOption


def _check(model: Model, **options: Any) -> Check:
    from inspector.targets.edgetpu.check import check_edgetpu  # its rule tables would slow every other check

    return check_edgetpu(model, **options)


EDGE_TPU = Target(
    "edgetpu",
    "Edge TPU",
    _check,
    [
        TargetOption("multiple_subgraphs", "as the compiler's -a", bool),
        TargetOption("device_runtime", "the release of the TFLite on the device"),
    ],
)
