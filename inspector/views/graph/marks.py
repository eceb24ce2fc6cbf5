"""What an overlay says about each op. `overlays` makes these from the results of analyses."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

from inspector.views.graph.members import Group
from inspector.views.graph.outline import Outline
from inspector.views.render.document import MARKS, Tone, Verdict

HUES = 6
"""How many `hue<n>` classes graph.css defines."""


@dataclass(frozen=True)
class Mark:
    style: str
    """A class in graph.css: a tone, a hue, or "plain"."""
    meaning: str
    """The legend's words, shared by all marks of one sort."""
    label: str = ""
    """Written on the node, so that the colour is never the only sign."""
    note: Verdict | str = ""
    is_finding: bool = False
    """Findings are what a folded picture keeps, and what the explorer steps through."""
    amount: float = 0
    """Its share of a total, such as of the time, for an overlay's own `roll_up`."""


PLAIN = Mark("plain", "")


def worst_or_shared(marks: Sequence[Mark]) -> Mark:
    """The mark of a group: its findings are counted, and otherwise it has what all its ops share."""
    if findings := [mark for mark in marks if mark.is_finding]:
        worst = next((mark for mark in findings if mark.style == "bad"), findings[0])
        # Each sign has its own count, or the ops that one blocker cuts off would all pass for blockers.
        counts = Counter(mark.label[:2] for mark in sorted(findings, key=lambda mark: mark.style != "bad"))
        label = " · ".join(f"{sign}{count:,}" for sign, count in counts.items())
        return Mark(worst.style, worst.meaning, label if len(counts) > 1 else f"{label} marked", worst.note)
    first = marks[0]
    if all(mark.style == first.style and mark.label == first.label for mark in marks):
        return Mark(first.style, first.meaning, first.label)
    return PLAIN


def hue(number: int) -> str:
    return f"hue{number % HUES}"


def toned(tone: Tone, meaning: str, label: str, note: str = "", *, is_finding: bool = True) -> Mark:
    sign = MARKS[tone]
    return Mark(tone, f"{sign} {meaning}", f"{sign} {label}", note and Verdict(note, tone), is_finding)


@dataclass(frozen=True)
class Overlay:
    title: str
    marks: Mapping[int, Mapping[int, Mark]]
    """By subgraph index, then op index. An op with no mark is drawn plain."""
    summary: Verdict | str = ""
    source: object = None
    """The result behind the marks, whose own view tells the rest."""
    roll_up: Callable[[Sequence[Mark]], Mark] = worst_or_shared

    def of(self, subgraph: int) -> Mapping[int, Mark]:
        return self.marks.get(subgraph, {})

    @cached_property
    def findings(self) -> list[tuple[int, int]]:
        """Subgraph and op indices, in execution order."""
        return sorted((s, i) for s, marks in self.marks.items() for i, m in marks.items() if m.is_finding)

    @cached_property
    def worst_first(self) -> list[tuple[int, int]]:
        """The findings again, with the culprits before the ops that only suffer by them."""
        return sorted(self.findings, key=lambda place: self.marks[place[0]][place[1]].style != "bad")

    def along(self, outline: Outline) -> Mapping[int, Mark]:
        """By position."""
        if outline not in self._along:
            self._along[outline] = outline.by_position(self.marks)
        return self._along[outline]

    @cached_property
    def _along(self) -> MutableMapping[Outline, Mapping[int, Mark]]:
        return WeakKeyDictionary()

    def of_group(self, outline: Outline, group: Group) -> list[Mark]:
        """An op inside a composite counts only if it has a mark. A time, for one, is the composite's."""
        marks, first = self.along(outline), group.ops[0]
        is_own = (outline.callers[group.ops] <= outline.callers[first]).tolist()
        ops = zip(group.ops.tolist(), is_own, strict=True)
        return [marks.get(op, PLAIN) for op, counts in ops if counts or op in marks]

    def legend(self, outline: Outline) -> list[tuple[str, str]]:
        """Each style in use, with its meaning and the number of ops that have it."""
        counts = Counter((mark.meaning, mark.style) for mark in self.along(outline).values())
        # Padded, so that version 10 follows version 9.
        in_order = sorted(
            counts.items(), key=lambda item: re.sub(r"\d+", lambda n: n[0].zfill(10), item[0][0])
        )
        return [(style, f"{meaning} ({count:,})") for (meaning, style), count in in_order]
