"""The answer to a question about one op of a trace."""

from collections.abc import Iterator

from inspector.conversion.tracing.history import Event, History
from inspector.conversion.tracing.passes import is_unlegalized
from inspector.views.render.document import Block, Document, Verdict, capped_table, describe
from inspector.views.results.trace import MAX_KINDS, ops_text, pass_label
from inspector.wording import some

QUESTIONS = {
    "first_seen": "Where did {} first appear?",
    "fate": "Where did {} go?",
    "origin": "What did {} come from?",
}


@describe.register
def _(history: History) -> Document:
    blocks = list(_answer(history))
    if history.events:
        rows = (
            [pass_label(e.step), e.step.stage, _before_text(e), ops_text(e.after) or "nothing"]
            for e in history.events
        )
        blocks.append(capped_table(["pass", "stage", "from", "to"], rows, len(history.events)))
    if nodes := history.nodes:
        blocks.append(f"TensorFlow nodes: {some(nodes, limit=MAX_KINDS)}.")
    return Document(QUESTIONS[history.question].format(history.subject), blocks)


def _before_text(event: Event) -> str:
    return ops_text(event.before) or ("nothing recorded" if event.step.index else "the TensorFlow graph")


def _answer(history: History) -> Iterator[Block]:
    step, fused_by = history.step, history.fused_by
    if history.question == "fate":
        yield f"{pass_label(step)} was the first to take it." if step else "No pass took it."
    elif step is None or step.index == 0:
        yield "It was in the TensorFlow graph before any pass ran."
    else:
        purpose = step.purpose and f", which {step.purpose[0].lower()}{step.purpose[1:-1]}"
        where = f"the gap {pass_label(step)}" if step.is_gap else pass_label(step)
        yield f"It appeared in {where}{purpose}."
    if fused_by:
        yield f"{pass_label(fused_by)} fused {'it' if history.question == 'fate' else 'its parts'}."
    if history.question != "origin":
        yield (
            f"At the end: {ops_text(history.survivors)}."
            if history.survivors
            else "At the end no op carries its name: it was unused, folded into a constant, or absorbed."
        )
    if history.passed_over:
        left = [name for name in history.survivors if is_unlegalized(name)]
        passes = ", ".join(map(pass_label, history.passed_over))
        yield Verdict(
            f"No pass legalized {', '.join(left[:MAX_KINDS])}. It went through {passes}.", "warning"
        )
