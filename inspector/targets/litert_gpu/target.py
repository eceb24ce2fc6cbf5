"""The rows of LiteRT's GPU accelerator in the registry."""

from functools import partial

from inspector.model.model import Model
from inspector.targets.findings import Check
from inspector.targets.target import Target


def _check(name: str, model: Model) -> Check:
    from inspector.targets.litert_gpu.check import check_litert_gpu  # its tables would slow every other check

    return check_litert_gpu(model, name)


LITERT_GPU_TARGETS = tuple(
    Target(name, title, partial(_check, name))
    for name, title in (("litert:gpu", "LiteRT GPU"), ("litert:gpu-f32", "LiteRT float32 GPU"))
)
