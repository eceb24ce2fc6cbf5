"""Two traces, compared."""

from collections.abc import Iterator

from inspector.conversion.trace import Trace
from inspector.conversion.trace_diff import Divergence, TraceDiff
from inspector.conversion.tracing.passes import VERSIONS_ARE_STAMPED
from inspector.views.render.document import (
    Block,
    Code,
    Document,
    Section,
    Verdict,
    capped_table,
    describe,
    document_of,
)
from inspector.views.results.trace import ops_text, pass_label


@describe.register
def _(result: TraceDiff) -> Document:
    blocks = list(_verdicts(result))
    if result.divergences:
        rows = ([_place(d), ops_text(d.only_a), ops_text(d.only_b)] for d in result.divergences)
        headers = ["after", "only A has", "only B has"]
        blocks.append(capped_table(headers, rows, len(result.divergences), "Where the ops differ"))
    alone = [("A", step) for step in result.only_in_a] + [("B", step) for step in result.only_in_b]
    for changed, title in ((True, "changed something"), (False, "changed nothing")):
        chosen = [
            [side, f"{pass_label(s)} (gap)" if s.is_gap else pass_label(s), s.stage, s.purpose]
            for side, s in alone
            if s.changed == changed
        ]
        if chosen:
            table = capped_table(["in", "pass", "stage", "what it does"], chosen, len(chosen))
            blocks.append(
                Section(f"Ran in only one, and {title}: {len(chosen)}", [table], collapsed=not changed)
            )
    if result.models is not None:
        blocks.append(Section("The final models", document_of(result.models).blocks))
    return Document(f"A: {_name(result.a)}, against B: {_name(result.b)}", blocks)


def _name(trace: Trace) -> str:
    return f"{trace.name} on {trace.runtime}"


def _place(divergence: Divergence) -> str:
    steps = [f"{side} #{step.index}" for side, step in (("A", divergence.a), ("B", divergence.b)) if step]
    where = f"{steps[0]} only" if len(steps) == 1 else ", ".join(steps)
    return f"{divergence.name} ({where})"


def _verdicts(result: TraceDiff) -> Iterator[Block]:
    for side, trace in (("A", result.a), ("B", result.b)):
        if trace.failure:
            yield Verdict(f"{side} failed; its last step is {pass_label(trace.passes[-1])}.", "bad")
            yield Section(f"The converter's error in {side}", [Code(trace.failure.message)], collapsed=True)
    if not (result.only_in_a or result.only_in_b):
        yield "The same passes ran."
    if result.first is None:
        yield Verdict("The ops are the same after every pass.", "good")
    else:
        yield Verdict(f"The ops first differ after {_place(result.first)}.", "warning")
        if result.lasting is None:
            yield "They agree again by the end."
        elif result.lasting is not result.first:
            yield f"They agree again later, and part for good at {_place(result.lasting)}."
    if result.models is not None and result.models.of("version"):
        yield VERSIONS_ARE_STAMPED
