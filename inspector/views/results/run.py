"""One run of a model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy.statuses import PASSING
from inspector.runtimes.result import Run
from inspector.versioning.runtime_names import parse_runtime_name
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


def split_blocks(run: Run) -> list[Block]:
    """Where LiteRT's GPU accelerator put the ops, and why. If it took none, the run's message says so."""
    split = run.split
    if split is None or not split.uses_gpu:
        return []
    precision = "float16" if run.is_float16 else "float32"
    share = f"{split.on_gpu:,} of {plural(split.on_gpu + split.on_cpu, 'op')}"
    if split.on_gpu_in_calls:
        share += f", and {split.on_gpu_in_calls:,} in called subgraphs,"
    text = f"On {run.runtime}, the GPU took {share} in {precision}. The adapter is {split.adapter}"
    text += ": a software driver, so there is no latency." if split.is_software else "."
    if not split.reasons:
        return [text]
    return [f"{text} The accelerator's reasons for leaving ops to the CPU:", Code("\n".join(split.reasons))]


@describe.register
def _(run: Run) -> Document:
    title = f"{run.model.name} on {run.runtime}"
    if run.version:
        title += f" ({version_text(run.runtime, run.version)})"
    if not run.ok:
        lines = filter(None, run.message.splitlines())
        return Document(
            title, [status_verdict(run.status, run), *lines, *split_blocks(run), *log_section(run)]
        )
    summary = f"ran {plural(len(run.results), 'case')}"
    if run.latency is not None:
        summary += f", {duration(run.latency)} each"
    if run.arena_bytes is not None:
        summary += f", in an arena of {run.arena_bytes:,} bytes"
    if run.delegated_parts and run.split is None:
        summary += f", with {plural(run.delegated_parts, 'part')} on a delegate"
    rows = (
        [name, run.signature.outputs[name].dtype, str(list(values.shape)), _preview(values)]
        for name, values in run.real_outputs.items()
    )
    caption = "Outputs" if len(run.results) == 1 else "Outputs of the last case"
    table = capped_table(["name", "type", "shape", "real values"], rows, len(run.outputs), caption)
    return Document(
        title, [Verdict(summary, "good"), *split_blocks(run), table, *run.notes, *log_section(run)]
    )


def _preview(values: NDArray[Any]) -> str:
    return np.array2string(values.ravel(), max_line_width=10_000, threshold=8, precision=5, separator=", ")


def version_text(runtime: str, version: str) -> str:
    """With its product, since LiteRT counts from 1 again: its 2.4 is years newer than TensorFlow 2.5."""
    base = parse_runtime_name(runtime).base
    if version[:1].isdigit() and base.startswith("litert"):
        return f"LiteRT {version}"
    if version[:1].isdigit() and (base in ("stock", "patched") or base.startswith(("tf-", "tflite-runtime"))):
        return f"TF {version}"
    return version
