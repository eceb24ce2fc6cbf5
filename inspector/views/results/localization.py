"""Where two runtimes disagree, op by op."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from inspector.investigate.compare.result import Row
from inspector.investigate.localize.kernel_sets import KernelSets
from inspector.investigate.localize.ranking.layers import BY_THE_DATA
from inspector.investigate.localize.result import Localization
from inspector.investigate.op_by_op.examine import shares_version
from inspector.investigate.op_by_op.op_errors import OpError
from inspector.targets.edgetpu.check import COMPILED_OP
from inspector.views.render.document import (
    Block,
    Cell,
    Code,
    Document,
    Picture,
    Section,
    Table,
    Tone,
    Verdict,
    capped_table,
    describe,
    document_of,
    without_empty_columns,
)
from inspector.views.render.wording import op_text, steps_text
from inspector.views.results.comparison import row_verdict
from inspector.views.results.layers import (
    is_told_by_layers,
    layer_blocks,
    layers_verdict,
    method_text,
    next_call,
)
from inspector.views.results.op_errors import (
    STOP_VERBS,
    agreement_sentences,
    distance_text,
    fault_text,
    percent,
)
from inspector.views.results.profile_hints import left_by_xnnpack_blocks
from inspector.views.results.run import split_blocks
from inspector.wording import plural

TONES: dict[str, Tone] = {
    "same": "good",
    "rounding": "good",
    "constant": "good",
    "inherits": "warning",
    "unmeasured": "unknown",
}
_MAX_FAULTS = 20


@describe.register
def _(found: Localization) -> Document:
    if is_told_by_layers(found):
        return _document(found, _by_layer(found))
    blocks: list[Block] = [*_findings(found), _method(found), *_mapping(found)]
    blocks += [block for row in found.comparison.rows for block in split_blocks(row.run)]
    if found.faults:
        shown = found.faults[:_MAX_FAULTS]
        table = _op_table(shown, "Ops at fault")
        blocks.append(replace(table, omitted=len(found.faults) - len(shown)))
    if _is_worth_a_plot(found):
        alt = "A plot of each op's own and accumulated error. `.plot()` gives the figure."
        blocks.append(Picture(alt, lambda: found.plot().png()))
    blocks += [*_caveats(found), *found.notes]
    blocks += left_by_xnnpack_blocks(found)
    others = [
        error for error in found.ops if error.status not in ("same", "constant") and not error.is_at_fault
    ]
    if others:
        blocks.append(Section("The other ops that differ or were not measured", [_op_table(others)], True))
    return _document(found, blocks)


def _is_worth_a_plot(found: Localization) -> bool:
    """Not if ops differ only within the tolerance, and the outputs do too. It takes longer than all else."""
    owns = [error.own for error in found.ops if error.own and error.own.share]
    is_close = found.ok and _examined(found).status != "rounding"
    return bool(owns) and not (is_close and all(own.agreement == "close" for own in owns))


def _by_layer(found: Localization) -> list[Block]:
    blocks: list[Block] = [verdict(found), *layer_blocks(found), method_text(found)]
    blocks += [block for row in found.comparison.rows for block in split_blocks(row.run)]
    blocks += [*_caveats(found), *found.notes, *next_call(found)]
    differing = [error for error in found.ops if error.status not in ("same", "constant")]
    differing.sort(key=lambda error: not error.is_at_fault)
    return [*blocks, Section("Each op's own error", [_op_table(differing)], collapsed=True)]


def _document(found: Localization, blocks: list[Block]) -> Document:
    blocks.append(Section("The whole model", document_of(found.comparison).blocks, collapsed=True))
    reference = found.reference
    if found.reference_model is not found.model:
        reference = f"{found.reference_model.name} on {reference}"
    return Document(f"{found.model.name} on {found.other}, against {reference}", blocks)


def _examined(found: Localization) -> Row:
    return next(row for row in found.comparison.rows if not row.is_reference)


def verdict(found: Localization) -> Verdict:
    if is_told_by_layers(found):
        return layers_verdict(found)
    whole, first = _examined(found), found.first_difference
    if found.first:
        said = fault_text(found.ops[found.first.index], found.other)
        return Verdict(f"The first fault is {op_text(found.first)}. {said}".strip(), "bad")
    if found.outcome == "same":
        return Verdict("The outputs are the same, and so is every op that was measured.", "good")
    if found.outcome == "unexplained":
        what = "the outputs differ" if whole.run.ok else f"the whole model {STOP_VERBS[whole.status]}"
        return Verdict(
            f"No op is at fault when run alone, yet {what}. It may take several ops together, as when a "
            "delegate fuses them, or an op that was not measured. `reduce` searches for such a group.",
            "bad",
        )
    start = ""
    is_float16 = any(row.run.is_float16 for row in found.comparison.rows)
    if not is_float16 and any(error.status == "rounding" and error.message for error in found.ops):
        noisiest = max(found.ops, key=lambda error: error.own.noise if error.own else 0)
        noise = percent(noisiest.own.noise if noisiest.own else 0)
        start = f" Quantization adds the most noise at {op_text(noisiest.op)}: {noise} of the signal."
    elif first:
        size = distance_text(found.ops[first.index].own)
        start = f" The first to differ is {op_text(first)}, by {size}, which is rounding."
    if found.outcome == "rounding" and whole.status != "rounding":
        bound = "the tolerance" if whole.ok else f"{found.max_noise:.0%} noise"
        return Verdict(f"No op is at fault, and the outputs are within {bound}.{start}", "good")
    total = f"{whole.max_error:.3g}" if whole.max_steps is None else steps_text(whole.max_steps)
    text = f"No op is at fault.{start} Such differences add up to {total} at the outputs."
    return Verdict(" ".join([text, *agreement_sentences(whole)]), "good" if found.ok else "warning")


def _findings(found: Localization) -> list[Block]:
    blocks: list[Block] = [verdict(found)]
    whole = _examined(found)
    if found.first and found.ops[found.first.index].status != "fault":
        blocks.append(Code(found.ops[found.first.index].message))
    elif not whole.run.ok:
        blocks += [f"The whole model {STOP_VERBS[whole.status]} on {found.other}:", Code(whole.message)]
    if found.first and whole.ok:
        blocks.append("The fault does not reach the model's outputs on these inputs.")
    if found.first and found.first.opcode.kind == "builtin":
        needed = found.first.required_version or 0
        if needed > found.first.version:
            blocks.append(f"It declares version {found.first.version}, but needs {needed}. {found.first.why}")
    return blocks


def _method(found: Localization) -> str:
    counts = Counter(error.status for error in found.ops)
    tally = ", ".join(f"{status} {count:,}" for status, count in counts.most_common())
    method = (
        f"Measured on {plural(len(found.cases), 'case')}. {plural(len(found.ops), 'op')}, by status: {tally}."
    )
    if taken := sum(error.delegated for error in found.ops):
        method += f" On {found.other}, a delegate ran {taken:,} of them."
    if found.reference_model is not found.model:
        method += f" Quantization may add noise of up to {found.max_noise:.0%} of the signal at an op."
    return method


def _caveats(found: Localization) -> list[Block]:
    caveats: list[Block] = []
    if unmeasured := sum(error.status == "unmeasured" for error in found.ops):
        caveats.append(Verdict(f"{plural(unmeasured, 'op')} could not be measured alone.", "unknown"))
    if found.layers:
        may_be_the_inputs = found.comparison.is_seeded and any(
            layer.cause and layer.cause.kind in BY_THE_DATA for layer in found.layers
        )
    else:
        may_be_the_inputs = found.reference_model is not found.model and bool(found.first)
    if may_be_the_inputs and found.mapping is None:
        caveats.append(
            "Inputs unlike the calibration data are clipped in any quantized model. Use real ones."
        )
    return caveats


def _mapping(found: Localization) -> list[Block]:
    """Where the compiler cut the graph, and how far apart the two sides are there."""
    if found.mapping is None:
        return []
    partitions = [partition for partition in found.mapping.partitions if partition.device == "edgetpu"]
    compiled = [error for error in found.ops if error.op.name == COMPILED_OP]
    rows: list[list[Cell]] = []
    for number, partition in enumerate(partitions):
        makers = (tensor.producer for tensor in partition.outputs)
        ends = compiled[number : number + 1] or [found.ops[op.index] for op in makers if op]
        distances = [error.accumulated for error in ends if error.accumulated]
        worst = max(distances, key=lambda distance: distance.noise, default=None)
        names = ", ".join(tensor.name for tensor in partition.outputs)
        rows.append([len(partition.op_indices), names, distance_text(worst) or "not measured"])
    return [Table(["ops", "cut at", "error at the cut"], rows, "The Edge TPU's part")]


def _op_table(errors: Sequence[OpError], caption: str = "") -> Table:
    headers = ["op", "name", "status", "own error", "values off", "noise", "accumulated", "ran on", "message"]
    table = capped_table(headers, map(_op_row, errors), len(errors), caption)
    return without_empty_columns(replace(table, ends_with_note=True))


def _op_row(error: OpError) -> list[Cell]:
    own, message = error.own, error.message
    if error.status == "rejected" and "version '" in message and shares_version(error.op):
        message = f"It needs only version {error.op.required_version}, but declares {error.op.version}."
    return [
        error.op.index,
        error.op.name,
        Verdict(error.status, TONES.get(error.status, "bad")),
        distance_text(own),
        percent(own.share) if own else "",
        percent(own.noise) if own else "",
        distance_text(error.accumulated),
        "delegate" if error.delegated else "",
        message,
    ]


@describe.register
def _(sets: KernelSets) -> Document:
    comparison = sets.comparison
    rows: list[list[Cell]] = [
        [
            row.runtime,
            row_verdict(row),
            "" if row.max_error is None else f"{row.max_error:.3g}",
            _proof(row, sets.localizations.get(row.runtime)),
        ]
        for row in comparison.rows
    ]
    blocks: list[Block] = [Table(["kernels", "outputs", "max error", "what ran"], rows)]
    for runtime, found in sets.localizations.items():
        said = verdict(found)
        blocks.append(Verdict(f"{runtime}: {said.text}", said.tone))
    blocks += comparison.notes
    blocks += [Section(name, document_of(found).blocks, True) for name, found in sets.localizations.items()]
    return Document(f"{comparison.model.name} on three kernel sets", blocks)


def _proof(row: Row, found: Localization | None) -> str:
    if not row.run.ok:
        return row.message
    if not row.run.delegated_parts:
        return "The interpreter holds no delegate node."
    proof = f"The interpreter holds {plural(row.run.delegated_parts, 'XNNPACK node')}."
    if found is not None:
        proof += (
            f" Alone, {sum(e.delegated for e in found.ops):,} of {plural(len(found.ops), 'op')} ran on it."
        )
    return proof
