"""The GPU delegate's row in the registry."""

from typing import Any

from inspector.model.model import Model
from inspector.targets.findings import Check
from inspector.targets.target import Target, TargetOption


def _check(model: Model, **options: Any) -> Check:
    from inspector.targets.gpu.check import check_gpu  # its rule tables would slow every other check

    return check_gpu(model, **options)


GPU = Target(
    "gpu",
    "GPU",
    _check,
    [
        TargetOption("max_partitions", "how many parts the delegate may take", int),
        TargetOption("quantized", "whether it takes quantized ops", bool),
        TargetOption("broadcast", "which broadcasting rules it applies", choices=["standard", "enhanced"]),
        TargetOption("offline", "apply only the rules of TensorFlow's offline check", bool),
    ],
)
