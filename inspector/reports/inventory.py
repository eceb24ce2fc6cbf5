"""Listing what a report holds. It must hold nothing that its pages do not show or list."""

import platform
from collections.abc import Iterator, Mapping, Sequence
from importlib import metadata

from inspector.investigate.compare.expected import StoredAnswers
from inspector.model.model import Model
from inspector.reports.replay import models_in, values_in
from inspector.results import Call
from inspector.runtimes import registrations
from inspector.runtimes.inputs.fitting import label_of
from inspector.targets.builds.build import Build
from inspector.versioning.runtime_names import parse_runtime_name
from inspector.versioning.support_table import Support
from inspector.views.render.document import Block, Cell, Document, Table
from inspector.views.render.wording import byte_size
from inspector.views.results.run import version_text
from inspector.wording import plural

TITLE = "What this report holds"


def inventory(calls: Sequence[Call], versions: Mapping[str, str], *, has_seeded_inputs: bool) -> Document:
    blocks = [*_models(models_in(calls)), *_data(calls, has_seeded_inputs), *_software(versions)]
    return Document(TITLE, blocks)


def _models(models: Sequence[Model]) -> Iterator[Block]:
    if not models:
        return
    rows: list[list[Cell]] = [[m.name, len(m.ops), byte_size(m.size), m.sha256] for m in models]
    yield Table(["model", "ops", "size", "SHA-256"], rows)
    yield "Each model is included whole, with the names of its tensors and its description."
    for model in models:
        if model.metadata:
            yield f"Metadata in {model.name}: {', '.join(model.metadata)}."
        if model.associated_files:
            yield f"Files appended to {model.name}: {', '.join(model.associated_files)}."


def _data(calls: Sequence[Call], has_seeded_inputs: bool) -> Iterator[Block]:
    if count := sum(len(call.arguments.get("cases") or ()) for call in calls):
        origin = "seeded for this report" if has_seeded_inputs else "as they were run"
        yield f"Inputs: {plural(count, 'case')}, {origin}."
        if any(label_of(case) for call in calls for case in call.arguments.get("cases") or ()):
            yield "They were read from your own files, which can be seen or heard again from them."
    values = [value for call in calls for value in values_in(call)]
    if any(isinstance(value, StoredAnswers) for value in values):
        yield "The values that `expected` gave for those inputs."
    for support in {value.name: value for value in values if isinstance(value, Support)}.values():
        custom = ", ".join(support.custom_ops) or "none"
        yield (
            f"The list of what {support.name} accepts: {plural(len(support.versions), 'builtin op')}, "
            f"and these custom ops: {custom}."
        )
    for name in dict.fromkeys(value.name for value in values if isinstance(value, Build)):
        yield f"Of {name}, only which TFLite it names or holds, as the result shows."
    if any(call.arguments.get("text") for call in calls):
        yield "Of the text that was diagnosed, only the lines that matched, which are shown."


def _software(versions: Mapping[str, str]) -> Iterator[Block]:
    if versions:
        yield Table(
            ["runtime", "version"],
            [[name, version_text(name, version)] for name, version in versions.items()],
        )
    packages = ", ".join(f"{name} {metadata.version(name)}" for name in ("tflite-inspector", "numpy"))
    system = f"{platform.system()} {platform.machine()}"
    yield f"Made with {packages} and Python {platform.python_version()}, on {system}."
    if own := [name for name in versions if registrations.is_registered(parse_runtime_name(name).base)]:
        yield f"To run it, register these runtimes under the same names: {', '.join(own)}."
