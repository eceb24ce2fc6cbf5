"""The layers of a quantized file, by their effect on the outputs."""

from inspector.investigate.localize.ranking.layers import Cause, CauseKind, Layer
from inspector.investigate.localize.result import Localization
from inspector.model.graph import Op
from inspector.model.values import quantization_of
from inspector.views.render.document import Block, Cell, Code, Picture, Table, Verdict, without_empty_columns
from inspector.views.results.op_errors import agreement_sentences, percent
from inspector.wording import plural

CAUSES: dict[CauseKind, tuple[str, str]] = {
    "clipping": (
        "the range clips",
        "Take the range from the lowest and highest values of more data, or keep the layer in float. "
        "ai-edge-quantizer takes an average of them, which more data does not widen.",
    ),
    "coarse": ("the step is too coarse", "Keep the layer in 16 bits or in float."),
    "outlier": (
        "an outlier channel",
        "Keep the layer in 16 bits or in float, or make it weight-only.",
    ),
    "joined": (
        "branches of different ranges are joined",
        "Keep the branches as separate outputs, normalize the large one before joining them, or leave the "
        "head in float.",
    ),
    "mask": (
        "a mask or an infinity",
        "Keep the mask and the ops that apply it in float, or mask with a small finite value, such as -30.",
    ),
    "calibration": (
        "bad calibration",
        "Calibrate on real data, prepared exactly as the model's inputs are.",
    ),
    "dynamic": (
        "dynamic-range activations",
        "Use weight-only quantization, or leave the layer in float.",
    ),
    "different": (
        "it is not the same layer",
        "Rounding does not explain this. Make sure that both files come from the same network. If they do, "
        "the quantizer is wrong.",
    ),
    "kernel": ("the kernel", "Try other kernels or another runtime, or keep the layer in float."),
}
"""Each cause in a few words, and its remedy."""
_FOR_A_BIAS = "Make the layer weight-only, which keeps its bias in float, or leave it in float."
_SHOWN = 8
_CLEAR_LEAD = 3
"""From case to case, the effect of a layer that only rounds varies by about this factor."""


def blamed(found: Localization) -> Layer | None:
    return next((layer for layer in found.layers if layer.is_at_fault and layer.cause), None)


def is_told_by_layers(found: Localization) -> bool:
    """A fault in an op that was not quantized is told as one between two runtimes is."""
    if not found.layers or found.outcome in ("same", "unexplained"):
        return False
    return found.first is None or blamed(found) is not None


def _label(layer: Layer) -> str:
    place = _place(layer.op)
    if layer.name == place:
        return place
    if layer.name in map(_place, layer.ops):  # the file names no layer, and a QUANTIZE serves that op
        return f"{place}, beside {layer.name}"
    return f"{layer.name} ({place})"


def _place(op: Op) -> str:
    return f"op {op.index} {op.name}"


def _share(effect: float | None) -> str:
    return percent(effect or 0) if (effect or 0) >= 1e-4 else "under 0.01%"


def layers_verdict(found: Localization) -> Verdict:
    layer = blamed(found)
    if layer is not None and layer.cause:
        which = "" if layer is found.layers[0] else "at fault "
        return Verdict(f"The worst layer {which}is {_label(layer)}: {CAUSES[layer.cause.kind][0]}.", "bad")
    top = found.layers[0]
    where = " on the worst cases" if len(found.cases) < found.comparison.case_count else ""
    largest = f"The largest of one layer is {_share(top.effect)}{where}, in {_label(top)}."
    together = f"Together, the layers have an effect of {_share(found.effect)} on the outputs"
    if found.ok:
        return Verdict(f"No layer is at fault. {together}. {largest}", "good")
    criteria = found.comparison.criteria
    limit = (
        "your bar or tolerance allows" if criteria.bars or criteria.tolerance else f"{found.max_noise:.0%}"
    )
    return Verdict(
        f"No single layer is at fault. {together}, which is more than {limit}. {largest}", "warning"
    )


def layer_blocks(found: Localization) -> list[Block]:
    """Each cause is explained once, for its worst layer."""
    worst, blocks = blamed(found), list[Block]()
    told: set[CauseKind] = set()
    for layer in [worst, *found.layers[:_SHOWN]]:
        if layer is None or layer.cause is None or layer.cause.kind in told:
            continue
        told.add(layer.cause.kind)
        opening = "Also in" if blocks else "In"
        start = "" if layer is worst else f"{opening} {_label(layer)}: {CAUSES[layer.cause.kind][0]}. "
        remedy = "" if found.ok else f" {_remedy(layer.cause)}"
        blocks.append(f"{start}{layer.cause.message}{remedy}")
    whole = next(row for row in found.comparison.rows if not row.is_reference)
    if worst is not None:
        together = f"All layers together have an effect of {_share(found.effect)} on the outputs."
        blocks.append(" ".join([together, *agreement_sentences(whole)]))
    else:
        blocks += agreement_sentences(whole)
    shown = found.layers.index(worst) if worst else 0
    alt = (
        "A plot of the layers' effects, and of one's values in both files. `.plot_layer()` gives the figure."
    )
    return [*blocks, _table(found), Picture(alt, lambda: found.plot_layer(shown).png())]


def _remedy(cause: Cause) -> str:
    tensor = cause.tensor
    if not tensor.is_constant or cause.kind not in ("clipping", "coarse", "outlier"):
        return CAUSES[cause.kind][1]
    if tensor.dtype == "int32":
        return _FOR_A_BIAS
    if cause.kind == "clipping":
        return "Give its weights a scale that covers their largest value, or leave the layer in float."
    quantization = quantization_of(tensor)
    if quantization and not quantization.per_channel and len(tensor.shape) > 1 and tensor.shape[0] > 1:
        return "Give its weights a scale for each channel, or leave the layer in float."
    if tensor.dtype in ("int4", "int2"):
        return "Give its weights 8 bits, or leave the layer in float."
    if tensor.dtype == "int8":
        return (
            "Keep the layer in float16 or in float. In 16x8 and weight-only, its weights still have 8 bits."
        )
    return "Leave the layer in float32."


def method_text(found: Localization) -> str:
    text = (
        "A layer's effect is the error that it alone causes in the float model's outputs, as a share of them."
    )
    if any(task.kind == "classes" for task in found.comparison.tasks):
        text += " For classes, it is measured against the lead of the top class."
    count = found.comparison.case_count
    cases = plural(count, "case")
    if len(found.cases) == count:
        return f"{text} It was measured on {cases}."
    text += f" It was measured on the worst {len(found.cases):,} of {cases}, and is usually less on others."
    effects = [layer.effect for layer in found.layers[:2]]
    if len(effects) > 1 and effects[0] < _CLEAR_LEAD * effects[1]:
        text += " The first layers have similar effects, so other cases may put them in another order."
    return text


def _table(found: Localization) -> Table:
    layers = [layer for place, layer in enumerate(found.layers) if place < _SHOWN or layer.is_at_fault]
    layers = layers[: 3 * _SHOWN]
    columns: dict[str, list[Cell]] = {
        "layer": [layer.name for layer in layers],
        "op": [
            "" if _label(layer) == layer.name else f"{layer.op.index} {layer.op.name}" for layer in layers
        ],
        "effect": [
            Verdict(_share(each.effect), "bad") if each.is_at_fault else _share(each.effect)
            for each in layers
        ],
        "with only its error": ["; ".join(layer.task_agreement.phrases) for layer in layers],
        "cause": [CAUSES[layer.cause.kind][0] if layer.cause else "" for layer in layers],
    }
    rows, omitted = list(zip(*columns.values(), strict=True)), len(found.layers) - len(layers)
    return without_empty_columns(
        Table(list(columns), rows, "Layers, by their effect on the outputs", omitted)
    )


def next_call(found: Localization) -> list[Block]:
    if found.ok:
        return []
    layer = blamed(found)
    kind = layer.cause.kind if layer and layer.cause else None
    if kind == "different":
        return ["To list what differs:", Code("inspector.diff(float_model, model)")]
    if kind == "kernel":
        return ["To try the other kernels:", Code("inspector.compare_kernels(model)")]
    return [
        "To quantize again, with the fewest layers kept in more bits:",
        Code("inspector.quantize(float_model, calibration)"),
    ]
