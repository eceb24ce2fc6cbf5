"""Numbers, ops and tensors as people read them."""

from inspector.model.graph import Op, Tensor


def steps_text(steps: float) -> str:
    number = f"{steps:.3g}" if steps < 100 else f"{steps:,.0f}"
    return f"{number} step{'' if number == '1' else 's'}"


def op_text(op: Op) -> str:
    place = f" of subgraph {op.subgraph.index}" if op.subgraph.index else ""
    return f"op {op.index}{place}, {op.name} v{op.version}"


def byte_size(size: float) -> str:
    for unit in ("bytes", "kB", "MB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} GB"


def shape_text(tensor: Tensor) -> str:
    return "[" + ", ".join("?" if size < 0 else str(size) for size in tensor.shape_signature) + "]"


def quantization_text(tensor: Tensor) -> str:
    quantization = tensor.quantization
    if quantization is None:
        return ""
    if quantization.per_channel:
        return f"{len(quantization.scales)} scales along axis {quantization.axis}"
    return f"scale {quantization.scale:.6g}, zero point {quantization.zero_point}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    for unit, size in (("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"
