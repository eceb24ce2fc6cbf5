"""A trace, and one of its passes."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from inspector.conversion.trace import ConversionFailure, Trace
from inspector.conversion.tracing.passes import VERSIONS_ARE_STAMPED
from inspector.conversion.tracing.steps import Pass
from inspector.views.render.document import (
    Block,
    Cell,
    Code,
    Document,
    Picture,
    Section,
    Verdict,
    capped_table,
    describe,
)
from inspector.views.results.trace_ir import diff_lines
from inspector.wording import plural, some

MAX_KINDS = 8
MAX_DIFF_LINES = 60


def ops_text(ops: Counter[str]) -> str:
    kinds = [name if count == 1 else f"{count:,} {name}" for name, count in ops.most_common()]
    return some(kinds, limit=MAX_KINDS)


def pass_label(step: Pass) -> str:
    return f"{step.name} (#{step.index})"


def title_of(trace: Trace) -> str:
    return f"Trace of {trace.name} on {trace.runtime} (TensorFlow {trace.version})"


@describe.register
def _(trace: Trace) -> Document:
    steps = trace.notable
    every = capped_table(
        ["#", "pass", "stage", "changed", "what it does"],
        ([s.index, _name_cell(s), s.stage, "yes" if s.changed else "", s.purpose] for s in trace.passes),
        len(trace.passes),
    )
    blocks: list[Block] = [
        *summary_blocks(trace),
        capped_table(
            ["#", "pass", "stage", "went", "came"],
            ([s.index, _name_cell(s), s.stage, ops_text(s.removed), ops_text(s.added)] for s in steps),
            len(steps),
            "Passes that changed something, and gaps",
        ),
        VERSIONS_ARE_STAMPED,
        Section(f"All {plural(len(trace.passes), 'step')}", [every], collapsed=True),
    ]
    return Document(title_of(trace), blocks)


def summary_blocks(trace: Trace) -> Iterator[Block]:
    traced = [step for step in trace.passes if not step.is_gap]
    counts = f"{len(traced)} passes ran, and {sum(step.changed for step in traced)} changed something."
    if trace.failure:
        yield Verdict(f"{_failure_text(trace.failure, trace.passes[-1])} {counts}", "bad")
        yield Section(
            "The converter's error", [Code(trace.failure.message)], collapsed=bool(trace.unlegalized)
        )
    elif trace.model:
        yield Verdict(f"Converted to {plural(len(trace.model.ops), 'op')}. {counts}", "good")
    kinds = {o.name.removeprefix("Flex"): o for o in trace.model.opcodes} if trace.model else {}
    for history in trace.unlegalized[:MAX_KINDS]:
        opcode = kinds.get(history.subject.removeprefix("tf."))
        ending = (
            f"Export wrote it as the {opcode.kind.replace('flex', 'Flex')} op {opcode.name}."
            if opcode
            else "It reached export."
        )
        left = ", ".join(dict.fromkeys(step.name for step in history.passed_over))
        yield Verdict(
            f"No pass legalized {history.subject}: it went through {left or 'them all'}. {ending}", "warning"
        )


def _failure_text(failure: ConversionFailure, last: Pass) -> str:
    where = f"in {pass_label(failure.step)}" if failure.step else f"after {pass_label(last)}"
    if failure.ops:
        where += f", on {some(failure.ops, limit=MAX_KINDS)}"
    return f"The conversion failed {where}."


def _name_cell(step: Pass) -> Cell:
    if step.failed:
        return Verdict(step.name, "bad")
    return Verdict(f"{step.name} (gap)", "unknown") if step.is_gap else step.name


def chart_picture(trace: Trace, current: Pass | None = None) -> Picture:
    def draw() -> Any:
        from inspector.views.plots.trace import op_count_chart

        return op_count_chart(trace, current).png()

    return Picture("Chart of TensorFlow and TFLite op counts after each pass", draw)


def pass_facts(step: Pass) -> Iterator[Block]:
    if step.purpose:
        yield step.purpose
    if step.failed:
        yield Verdict("The conversion failed here. The IR is as this step found it.", "bad")
    elif step.is_gap:
        yield Verdict("A gap: not a traced pass. Only what went in and what came out is known.", "unknown")
    for word, ops in (("Went", step.removed), ("Came", step.added)):
        if ops:
            yield f"{word}: {ops_text(ops)}."
    if not step.changed and not step.failed:
        yield "The IR reads the same afterwards."


def pass_blocks(step: Pass, limit: int) -> list[Block]:
    lines = diff_lines(step, limit)
    return [*pass_facts(step), *([Code("\n".join(lines), is_diff=True)] if lines else [])]


@describe.register
def _(step: Pass) -> Document:
    return Document(f"{pass_label(step)}: {step.stage}", pass_blocks(step, MAX_DIFF_LINES))
