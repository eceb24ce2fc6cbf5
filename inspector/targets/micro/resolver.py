"""The C++ that registers a model's kernels with TFLite Micro."""

from inspector.model.model import Model
from inspector.targets.micro.builds import NEWEST
from inspector.targets.micro.table import measured_builds
from inspector.targets.release.op_list import MICRO_CUSTOM_OPS

_IRREGULAR = {
    "BATCH_MATMUL": "BatchMatMul",
    "CUMSUM": "CumSum",
    "PADV2": "PadV2",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "UnidirectionalSequenceLSTM",
} | {op: method for method, op in MICRO_CUSTOM_OPS.items()}
ETHOS_U_OP = MICRO_CUSTOM_OPS["EthosU"]
"""Every build has its method, but the kernel exists only in a build for that processor."""


def resolver_method(op: str, build: str = NEWEST) -> str | None:
    """The method of MicroMutableOpResolver that registers an op. None if the build has none."""
    if op != ETHOS_U_OP and op not in measured_builds()[build].ops:
        return None
    return "Add" + _IRREGULAR.get(op, op.title().replace("_", ""))


def resolver_code(model: Model, build: str = NEWEST) -> str:
    """It compiles as it is. An op that has no method is a comment, and has a place kept for it."""
    names = sorted({opcode.name for opcode in model.opcodes})
    lines = [f"static tflite::MicroMutableOpResolver<{max(len(names), 1)}> resolver;"]
    for name in names:
        method = resolver_method(name, build)
        # ascii() keeps a name from the model on its comment's line.
        lines.append(f"resolver.{method}();" if method else f"// no kernel: {name!a}")
    return "\n".join(lines)
