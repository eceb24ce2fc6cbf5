"""The lesson's widget: change a node's types and options, and watch the version that it needs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import ipywidgets
import numpy as np

from inspector.errors import InputError, did_you_mean
from inspector.model.graph import Op
from inspector.model.schema import schema_for
from inspector.versioning.atlas.table import Variant, shipped_table
from inspector.versioning.atlas.traits import Traits, operands, traits_of
from inspector.versioning.nodes import OpBatch
from inspector.versioning.required import Requirement, requirement
from inspector.versioning.rules import RULES
from inspector.versioning.sketch import Settings, choices, settings_of, sketch
from inspector.versioning.support import first_release, release_span, releases, releases_that
from inspector.versioning.traits import Fact, Trait, TypeOf, is_unquantized
from inspector.views.render.document import Block, Cell, Document, Table, Verdict
from inspector.views.render.formats import to_html
from inspector.views.results.atlas import LOOKS
from inspector.views.widgets.base import App

NOT_OPS = ("CUSTOM", "DELEGATE", "PLACEHOLDER_FOR_GREATER_OP_CODES")


def version_lesson(op: str | Op = "CONV_2D", settings: Mapping[str, Any] | None = None) -> "VersionLesson":
    """Start from an op's name, or from a node of a model. `settings` are keyed by the controls' labels."""
    lesson = VersionLesson(op if isinstance(op, str) else op.name)
    if not isinstance(op, str):
        lesson.set({trait.label: value for trait, value in settings_of(op).items()})
    lesson.set(settings or {})
    return lesson


class VersionLesson(App):
    """Every answer comes from the rules that `check` uses, applied to a one-op model built on the spot."""

    def __init__(self, name: str) -> None:
        names = sorted(set(schema_for("tflite").enums["BuiltinOperator"]) - set(NOT_OPS))
        if name not in names:
            raise InputError(f"{name!r} is not a builtin op.{did_you_mean(name.upper(), names)}")
        self.picker = ipywidgets.Dropdown(options=names, value=name, description="op", **_look())
        self._controls: dict[Trait, Any] = {}
        self._panel = ipywidgets.Box(layout={"flex_flow": "row wrap"})
        self._answer = ipywidgets.HTML()
        super().__init__([self.picker, self._panel, self._answer], fallback=self._static)
        self.picker.observe(self._offer_controls, "value")
        self._offer_controls()

    @property
    def settings(self) -> dict[str, Any]:
        return {trait.label: control.value for trait, control in self._controls.items()}

    @property
    def requirement(self) -> Requirement:
        return requirement(sketch(self.picker.value, self._chosen()).subgraphs[0].ops[0])

    @property
    def variant(self) -> Variant | None:
        """The plainest variant of the kernel atlas that has these settings."""
        name = self.picker.value
        wanted = _atlas_traits(name, self._chosen())
        fitting = [variant for variant in shipped_table().rows(name) if variant.has(wanted)]
        return min(fitting, key=lambda variant: variant.name.count("="), default=None)

    def _chosen(self) -> Settings:
        return {trait: control.value for trait, control in self._controls.items()}

    def _blocks(self) -> list[Block]:
        return list(_answer(self.picker.value, self.requirement, self.variant))

    def set(self, settings: Mapping[str, Any]) -> None:
        """Move controls, as the user would."""
        by_label = {trait.label: trait for trait in self._controls}
        offered = choices(self.picker.value)
        for label, value in settings.items():
            if label not in by_label:
                raise InputError(f"{self.picker.value} has no control {label!r}. It has {list(by_label)}.")
            if value not in offered[by_label[label]]:
                raise InputError(f"{label!r} cannot be {value!r}. Choose from {offered[by_label[label]]}.")
            self._controls[by_label[label]].value = value

    def _offer_controls(self, _change: object = None) -> None:
        previous = self._controls
        self._controls = {
            trait: _control(trait, values) for trait, values in choices(self.picker.value).items()
        }
        for control in self._controls.values():
            control.observe(self._show_answer, "value")
        self._panel.children = tuple(self._controls.values())
        for control in previous.values():
            control.close()
        self._show_answer()

    def _show_answer(self, _change: object = None) -> None:
        self._answer.value = to_html(Document("", self._blocks()))
        self.keep_view()

    def _static(self) -> Document:
        chosen = [f"{label}: {value}" for label, value in self.settings.items() if value is not False]
        intro = [f"With {'; '.join(chosen)}."] if chosen else []
        return Document(f"Versions of {self.picker.value}", [*intro, *self._blocks()])


def _look() -> dict[str, Any]:
    return {
        "style": {"description_width": "initial"},
        "layout": {"width": "auto", "margin": "2px 16px 2px 0"},
    }


def _control(trait: Trait, values: tuple[Any, ...]) -> Any:
    if values[0] is False:
        return ipywidgets.Checkbox(description=trait.label, indent=False, **_look())
    options = values if isinstance(values[0], str) else sorted(values)
    return ipywidgets.Dropdown(options=options, value=values[0], description=trait.label, **_look())


def _atlas_traits(name: str, settings: Settings) -> Traits:
    """The types that were chosen, and whatever the other controls change about the node."""

    def read(chosen: Settings) -> Traits:
        return traits_of(name, OpBatch(sketch(name, chosen), np.array([0])))[0][0]

    types = {trait: value for trait, value in settings.items() if isinstance(trait, TypeOf)}
    unchanged = read({trait: values[0] for trait, values in choices(name).items()} | types)
    wanted = {trait: value for trait, value in read(settings).items() if value != unchanged[trait]}
    names = {slot[:2]: operand for operand, slot in operands(name).items()}
    for trait, value in settings.items():
        operand = names.get(trait.slot[:2]) if isinstance(trait, TypeOf | Fact) else None
        # A bias that was left at float32 follows the other types.
        if isinstance(trait, TypeOf) and operand and (operand, value) != ("bias", "float32"):
            wanted.setdefault(operand, value)
        if isinstance(trait, Fact) and trait.read is is_unquantized and value:
            wanted[f"{operand}.scales"] = unchanged[f"{operand}.scales"]
    return wanted


def _measured(variant: Variant | None, accepting: Sequence[str]) -> Iterator[Block]:
    """What the releases that accept the version go on to do with the node."""
    if variant is None:
        yield Verdict(
            "The kernel atlas has no such node, so whether it is computed rightly is not known.", "unknown"
        )
        return
    row = shipped_table().rows(variant.op)[variant]
    for status, (_, tone, words) in LOOKS.items():
        if chosen := [release for release in accepting if row[release].status == status]:
            yield Verdict(f"On {release_span(chosen)}: {words}.", tone)
    call = f"inspector.atlas({variant.op!r}, variant={variant.digest!r})"
    yield f"That was measured on this variant: {variant.name}. For more: `{call}`"


def _answer(name: str, needed: Requirement, variant: Variant | None) -> Iterator[Block]:
    yield needed.why + (f" To avoid it: {needed.avoid}" if needed.avoid else "")
    accepting = releases_that(lambda support: support.accepts(name, needed.version))
    if accepting:
        yield Verdict(f"Version {needed.version} loads on {release_span(accepting)} (measured).", "good")
    if refusing := [release for release in releases() if release not in accepting]:
        yield Verdict(f"Version {needed.version} is refused by {release_span(refusing)} (measured).", "bad")
    if accepting:
        yield from _measured(variant, accepting)
    if name in RULES:
        yield Table(
            ("Version", "When", "First release", "This node"),
            list(_rule_rows(name, needed)),
            "The first row that fits decides. A version does not promise a kernel for every mix of types.",
        )


def _rule_rows(name: str, needed: Requirement) -> Iterator[list[Cell]]:
    rows = [(rule.version, rule.reason) for rule in RULES[name]]
    if RULES[name][-1].conditions:
        rows.append((1, "none of the above"))
    decisive = (needed.version, needed.reason) if needed.version > 1 else rows[-1]
    fitting = {(rule.version, rule.reason) for rule in needed.others}
    for row in rows:
        mark: Cell = "also fits" if row in fitting else ""
        if row == decisive:
            mark = Verdict("decides", "good")
        yield [*row, first_release(name, row[0]) or "none", mark]
