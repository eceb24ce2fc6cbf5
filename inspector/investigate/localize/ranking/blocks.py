"""Joining the steps of a layer that has several, such as a layer norm, so that it is measured as it runs.

Alone, one op's error may be passed on in full, where the next quantized op would have clipped it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from inspector.investigate.localize.ranking.steps import Step, steps_of
from inspector.investigate.op_by_op.rounded_inputs import Twins
from inspector.investigate.op_by_op.traces import Side


def blocks_of(
    effects: Mapping[Step, float], least: float, twins: Twins, examined: Side, names: Sequence[str]
) -> list[Step]:
    """Those whose parts have more than the `least` effect, with the worst part first.

    `names` has each op's layer. A block ends at each tensor that another layer reads, and at a QUANTIZE.
    """
    slicer = twins.examined
    outputs = set(slicer.subgraph.output_indices)
    inner = {
        tensor
        for tensor, op in twins.written()
        if tensor not in outputs
        and slicer.names[op] != "QUANTIZE"
        and {names[each] for each in slicer.readers.get(tensor, ())} == {names[op]}
    }
    by_layer = replace(twins, given={t: cases for t, cases in twins.given.items() if t not in inner})
    by_tensor = {step.tensor.index: step for step in effects}
    parts: dict[int, tuple[Step, ...]] = {}
    for end, last in by_layer.written():
        ops = slicer.with_support([last], by_layer.given)
        tensors = [tensor for op in ops for tensor in slicer.writes[op] if tensor in inner]
        found = [by_tensor[tensor] for tensor in (*tensors, end) if tensor in by_tensor]
        if len(found) > 1 and math.hypot(*(effects[step] for step in found)) > least:
            parts[end] = tuple(sorted(found, key=lambda step: -effects[step]))
    if not parts:
        return []

    last_ops = sorted({slicer.producers[end] for end in parts})
    stored = examined.tracer.isolated(examined.runner, last_ops, by_layer.given).values
    ideal = by_layer.ideal(set(parts))
    return [replace(step, parts=parts[step.tensor.index]) for step in steps_of(by_layer, ideal, stored)]
