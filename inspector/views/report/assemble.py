"""From results to a report: what goes in, what is replaced, and what the reader is told about it."""

import functools
import os
import platform
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

from inspector.display import Displayable
from inspector.errors import InputError
from inspector.files import atomic_write
from inspector.model.anonymizing import COMPILED_OPS, weights_of
from inspector.model.model import Model
from inspector.runtimes.resolve import built_in_names
from inspector.runtimes.seeded import seeded_cases
from inspector.versioning.support_table import Support
from inspector.views.document import Block, Document, Section, Table, Verdict, describe, document_of
from inspector.views.report import formats
from inspector.views.report.bundle import MAX_UNPACKED, Step, pack, unzipped, zipped
from inspector.views.report.calls import Answers, Call, calls_for, distinct, outcome_of, runs_of
from inspector.views.report.formats import Contents, Part
from inspector.views.report.privacy import Scrubber
from inspector.views.wording import byte_size, plural

Weights = Literal["keep", "random", "zeros"]

MAX_CASE_BYTES = 2**21
"""For each step. One case is kept however large it is."""
MAX_MODEL_BYTES = MAX_UNPACKED // 2
MAX_ARCHIVE = 50_000_000
FACTS_TITLE = "What this report holds"


@dataclass(frozen=True, kw_only=True, repr=False)
class Report(Displayable):
    view = "report"

    title: str
    has_weights: bool
    """Whether the user's own weights are in it."""
    reproduces: bool
    """False if the result changed when weights or inputs were replaced."""
    warnings: tuple[str, ...]
    _contents: Contents = field(compare=False)

    @cached_property
    def notebook(self) -> str:
        return formats.notebook(self._contents)

    @cached_property
    def html(self) -> str:
        return formats.page(self._contents)

    @cached_property
    def markdown(self) -> str:
        return formats.summary(self._contents)

    def save(self, folder: str | os.PathLike[str]) -> dict[str, Path]:
        """Write report.ipynb, .html, .md, and .zip, which an issue takes as an attachment.

        An earlier report is replaced. Any other file of those names is not.
        """
        texts = {"report.ipynb": self.notebook, "report.html": self.html, "report.md": self.markdown}
        files = {name: text.encode() for name, text in texts.items()}
        files["report.zip"] = zipped(
            {**unzipped(self._contents.archive), "report.ipynb": files["report.ipynb"]}
        )
        home = Path(folder).expanduser()
        try:
            for path in (home / name for name in files):
                mark = "manifest.json" if path.suffix == ".zip" else FACTS_TITLE
                if path.is_file() and mark.encode() not in path.read_bytes():
                    raise InputError(
                        f"{path} is not an earlier report, so it is kept. Choose another folder."
                    )
            home.mkdir(parents=True, exist_ok=True)
            for name, content in files.items():
                with atomic_write(home / name) as file:
                    file.write(content)
        except OSError as error:
            raise InputError(f"The report cannot be written to {home}: {error.strerror}.") from None
        return {name.partition(".")[2]: home / name for name in files}


@describe.register
def _(written: Report) -> Document:
    contents = written._contents
    parts = [Section(part.shown.title, part.shown.blocks, collapsed=True) for part in contents.parts]
    return Document(written.title, [*contents.head.blocks, *contents.facts.blocks, *parts])


def report(
    *results: object,
    to: str | os.PathLike[str] | None = None,
    title: str | None = None,
    notes: str = "",
    weights: Weights = "keep",
    inputs: Literal["keep", "seeded"] = "keep",
) -> Report:
    """Make a bug report of one or more results, and write its files to the folder `to` if that is given.

    `weights` and `inputs` replace the user's own. Every result is then made again, so that the report shows
    what its own files do, and says if that is no longer what the originals did.
    """
    if weights not in ("keep", "random", "zeros") or inputs not in ("keep", "seeded"):
        raise InputError('`weights` is "keep", "random" or "zeros", and `inputs` is "keep" or "seeded".')
    if not results or not all(isinstance(result, Displayable) for result in results):
        raise InputError("A report is made from results, such as those of `compare`, `reduce` or `retarget`.")
    assembly = _Assembly(results, weights, inputs == "seeded")
    parts = [assembly.part(result) for result in results]
    steps = [step for part in parts for step, _ in part.steps]
    archive = pack(steps)
    if len(archive) > MAX_ARCHIVE:
        raise _too_large(len(archive), MAX_ARCHIVE)
    models = list(distinct(model for step in steps for model in step.call.models()).values())
    has_weights = weights == "keep" and any(map(_has_weights, models))
    scrubber = assembly.scrubber
    warnings = [*assembly.warnings, *_warnings(models, weights, scrubber)]
    head: list[Block] = [*filter(None, notes.split("\n\n")), _weights_verdict(has_weights, weights, models)]
    head += [Verdict(warning, "warning") for warning in dict.fromkeys(warnings)]
    heading = scrubber.document(Document(title or parts[0].shown.title, head))
    facts = scrubber.document(Document(FACTS_TITLE, list(assembly.facts(models, steps))))
    made = Report(
        title=heading.title,
        has_weights=has_weights,
        reproduces=assembly.reproduces,
        warnings=tuple(dict.fromkeys(map(scrubber.text, warnings))),
        _contents=Contents(heading, parts, facts, archive),
    )
    if to is not None:
        made.save(to)
    return made


class _Assembly:
    def __init__(self, results: Sequence[object], weights: Weights, seeds_inputs: bool) -> None:
        calls = [call for result in results for _, call in calls_for(result) if call]
        models = list(dict.fromkeys(model for call in calls for model in call.models()))
        if (size := sum(model.size for model in models)) > MAX_MODEL_BYTES:
            raise _too_large(size, MAX_MODEL_BYTES)
        self.scrubber = Scrubber(models)
        self.warnings: list[str] = []
        self.reproduces = True
        self._weights, self._seeds_inputs = weights, seeds_inputs
        self._versions: dict[str, str] = {}
        self._shared: Callable[[Model], Model] = functools.cache(self._for_sharing)

    def _for_sharing(self, model: Model) -> Model:
        if self._weights != "keep" and _has_weights(model):
            model = model.randomize_weights() if self._weights == "random" else model.strip_weights()
        return self.scrubber.model(model)

    def part(self, result: object) -> Part:
        steps, is_as_it_was = [], True
        for made, call in calls_for(result):
            if call is None:
                if self._weights != "keep" or self._seeds_inputs:
                    raise InputError(
                        f"A {type(result).__name__} cannot be made again with other weights or inputs."
                    )
                self.warnings.append(
                    f"The {type(result).__name__} is shown, but the notebook cannot repeat it."
                )
                continue
            shared = self._shareable(call)
            if shared is not call:
                before, made = outcome_of(made), shared.make()
                self._compare(before, outcome_of(made), call.function)
                shared = replace(shared, products=[made.model] if call.products else [])
                is_as_it_was = False
            self._versions |= {run.runtime: run.version for run in runs_of(made) if run.version}
            outcome = {self.scrubber.text(k): self.scrubber.text(v) for k, v in outcome_of(made).items()}
            steps.append((Step(shared, outcome), self.scrubber.document(document_of(made))))
        if steps and steps[0][0].call.function != "load" and calls_for(result)[0][0] is result:
            return Part(steps[0][1], steps)
        if is_as_it_was or (self._weights == "keep" and not self._seeds_inputs):
            return Part(self.scrubber.document(document_of(result)), steps)
        # The result as it was may show the very values that were to be left out.
        sections = [Section(shown.title, shown.blocks) for _, shown in steps]
        return Part(Document(self.scrubber.text(document_of(result).title), sections), steps)

    def _shareable(self, call: Call) -> Call:
        """The same object if nothing had to change."""
        changed = False

        def share(value: Any) -> Any:
            nonlocal changed
            if isinstance(value, Support) and (name := self.scrubber.text(value.name)) != value.name:
                shared: Any = replace(value, name=name)
            elif isinstance(value, str):
                shared = value if (text := self.scrubber.text(value)) == value else text
            else:
                shared = self._shared(value) if isinstance(value, Model) else value
            changed |= shared is not value
            return shared

        arguments = call.mapped(share).arguments
        is_replaced = self._weights != "keep" and any(map(_has_weights, call.models()))
        if "expected" in arguments and (is_replaced or self._seeds_inputs):
            raise InputError(
                "`expected` answered for the real weights and inputs. Compare two runtimes instead."
            )
        if cases := arguments.get("cases"):
            kept = _cases_to_keep(call, arguments["model"].is_stateful)
            if self._seeds_inputs:
                names = arguments["model"].signature(arguments.get("signature"))
                shapes = dict(zip(names.inputs, (array.shape for array in cases[0]), strict=True))
                seeded = seeded_cases(names, len(kept), shapes=shapes)
                arguments["cases"], changed = [list(case.values()) for case in seeded], True
            elif len(kept) < len(cases):
                arguments["cases"], changed = [cases[case] for case in kept], True
                if answers := arguments.get("expected"):
                    series = {
                        name: [values[case] for case in kept] for name, values in answers.series.items()
                    }
                    arguments["expected"] = Answers(series)
        return replace(call, arguments=arguments) if changed else call

    def _compare(self, before: dict[str, str], after: dict[str, str], function: str) -> None:
        # A digest of a file or of outputs is bound to change with the weights or the inputs.
        lost = [
            f"{name}: {value}, now {after.get(name, 'absent')}"
            for name, value in before.items()
            if after.get(name) != value and "SHA-256" not in name + value
        ]
        if lost:
            self.reproduces = False
            self.warnings.append(
                f"With the files in this report, `{function}` does not give the original result "
                f"({'; '.join(lost)})."
            )

    def facts(self, models: Sequence[Model], steps: Sequence[Step]) -> Iterator[Block]:
        if models:
            rows = [[model.name, len(model.ops), byte_size(model.size), model.sha256] for model in models]
            yield Table(["model", "ops", "size", "SHA-256"], rows)  # type: ignore[arg-type]
        if self._versions:
            yield Table(["runtime", "version"], list(self._versions.items()))
        if count := sum(len(step.call.arguments.get("cases") or ()) for step in steps):
            origin = "seeded for this report" if self._seeds_inputs else "as they were run"
            yield f"Inputs: {plural(count, 'case')}, {origin}."
        packages = ", ".join(f"{name} {metadata.version(name)}" for name in ("tflite-inspector", "numpy"))
        system = f"{platform.system()} {platform.machine()}"
        yield f"Made with {packages} and Python {platform.python_version()}, on {system}."
        if own := [name for name in self._versions if name.partition(":")[0] not in built_in_names()]:
            yield f"To run it, register these runtimes under the same names: {', '.join(own)}."


def _cases_to_keep(call: Call, is_stateful: bool) -> list[int]:
    cases = call.arguments["cases"]
    room = max(1, MAX_CASE_BYTES // max(1, *(sum(array.nbytes for array in case) for case in cases)))
    telling = [case for case in call.telling_cases if case < len(cases)]
    if is_stateful:
        return list(range(min(len(cases), max(room, min(telling, default=0) + 1))))
    return sorted(list(dict.fromkeys([*telling, *range(len(cases))]))[:room])


def _has_weights(model: Model) -> bool:
    """A compiled op keeps its weights inside."""
    return any(opcode.name in COMPILED_OPS for opcode in model.opcodes) or any(
        map(weights_of, model.subgraphs)
    )


def _weights_verdict(has_weights: bool, weights: Weights, models: Sequence[Model]) -> Verdict:
    if has_weights:
        return Verdict(
            'This report includes the model\'s weights. `weights="random"` replaces them.', "warning"
        )
    if not any(map(_has_weights, models)):
        return Verdict("This report includes no weights.", "good")
    fill = "random numbers" if weights == "random" else "zeros"
    return Verdict(
        f"The weights were replaced by {fill}. Shapes, names and quantization scales remain.", "good"
    )


def _warnings(models: Sequence[Model], weights: Weights, scrubber: Scrubber) -> Iterator[str]:
    for model in models:
        if scrubber.leaks(model):
            yield f"{model.name} holds a local path where it cannot be removed. Look before sharing."
        if weights != "keep" and model.associated_files:
            yield f"{model.name} still holds its associated files: {', '.join(model.associated_files)}."


def _too_large(size: int, limit: int) -> InputError:
    return InputError(
        f"The models and inputs take {byte_size(size)}, and a report holds at most {byte_size(limit)}. "
        "Report what `reduce` or `extract` makes of the model."
    )
