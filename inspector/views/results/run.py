"""One run of a model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy.statuses import PASSING
from inspector.runtimes.result import Run
from inspector.views.render.document import (
    Block,
    Code,
    Document,
    Section,
    Tone,
    Verdict,
    capped_table,
    describe,
)
from inspector.views.render.wording import duration
from inspector.wording import plural

TONES: dict[str, Tone] = {**dict.fromkeys(PASSING, "good"), "unavailable": "unknown"}


def status_verdict(status: str, run: Run) -> Verdict:
    return Verdict(status, TONES.get(status, "bad"))


def log_section(run: Run) -> list[Block]:
    return (
        [Section(f"What {run.runtime} printed", [Code(run.log)], collapsed=True)] if run.log.strip() else []
    )


@describe.register
def _(run: Run) -> Document:
    title = f"{run.model.name} on {run.runtime}" + (f" ({run.version})" if run.version else "")
    if not run.ok:
        return Document(
            title,
            [status_verdict(run.status, run), *filter(None, run.message.splitlines()), *log_section(run)],
        )
    summary = f"ran {plural(len(run.results), 'case')}"
    if run.latency is not None:
        summary += f", {duration(run.latency)} each"
    if run.arena_bytes is not None:
        summary += f", in an arena of {run.arena_bytes:,} bytes"
    if run.delegated_parts:
        summary += f", with {plural(run.delegated_parts, 'part')} on a delegate"
    rows = (
        [name, run.signature.outputs[name].dtype, str(list(values.shape)), _preview(values)]
        for name, values in run.real_outputs.items()
    )
    caption = "Outputs" if len(run.results) == 1 else "Outputs of the last case"
    table = capped_table(["name", "type", "shape", "real values"], rows, len(run.outputs), caption)
    return Document(title, [Verdict(summary, "good"), table, *run.notes, *log_section(run)])


def _preview(values: NDArray[Any]) -> str:
    return np.array2string(values.ravel(), max_line_width=10_000, threshold=8, precision=5, separator=", ")
