"""What the user requires of a measure, such as `top1 >= 0.99`."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from inspector.accuracy.tasks.measures import MEASURES, measures_of, qualified
from inspector.accuracy.tasks.task import Task
from inspector.errors import InputError, did_you_mean
from inspector.wording import some

_RELATIONS: dict[str, Callable[[float, float], bool]] = {
    ">=": operator.ge,
    ">": operator.gt,
    "<=": operator.le,
    "<": operator.lt,
}
_BAR = re.compile(
    r"""\s* (?P<measure>[\w-]+) \s* (?:\[(?P<output>.+?)\])?
        \s* (?P<relation>[<>]=?|[≥≤]|==?)
        \s* (?P<number>[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?) \s* (?P<percent>%?)
        \s* (?:,(?![0-9])|and\b|$)""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Bar:
    measure: str
    relation: str
    limit: float
    output: str | None = None
    """None for every output that gives the measure."""

    @property
    def name(self) -> str:
        return self.measure if self.output is None else qualified(self.measure, self.output)

    def __str__(self) -> str:
        return f"{self.name} {self.relation} {repr(self.limit).removesuffix('.0')}"

    def value(self, measures: Mapping[str, float]) -> float | None:
        """What was measured for this bar."""
        if any(name.startswith(f"{self.measure}[") for name in measures):
            return measures.get(self.name)
        return measures.get(self.measure)  # only one task gives it

    def holds(self, measures: Mapping[str, float]) -> bool | None:
        """None if the measure is absent, so that the comparison cannot tell."""
        value = self.value(measures)
        return None if value is None else _RELATIONS[self.relation](value, self.limit)

    def outputs(self, tasks: Sequence[Task]) -> tuple[str, ...]:
        """The outputs that this bar speaks for."""
        measured = [task for task in tasks if self.measure in measures_of(task)]
        return tuple(name for task in measured if self.output in (None, task.name) for name in task.outputs)


def parse_bars(texts: str | Sequence[str] | None) -> tuple[Bar, ...]:
    """Each text has one bar, or several with commas between them."""
    if texts is None:
        return ()
    listed = texts if isinstance(texts, list | tuple) else [texts]
    return tuple(dict.fromkeys(bar for text in listed for bar in _parse_text(str(text))))


def _parse_text(text: str) -> list[Bar]:
    bars: list[Bar] = []
    rest = text
    while rest.strip() or not bars:
        match = _BAR.match(rest)
        if not match:
            raise InputError(
                f"{text!r} is not a bar. Write a measure, >= or <=, and a number, as in 'top1 >= 0.99'. "
                "In a shell, put it in quotes."
            )
        bars.append(_from_match(match))
        rest = rest[match.end() :]
    return bars


def _from_match(match: re.Match[str]) -> Bar:
    measure = match["measure"].lower().replace("-", "")
    if measure not in MEASURES:
        raise InputError(
            f"There is no measure {match['measure']!r}.{did_you_mean(measure, MEASURES)} "
            f"The measures are: {', '.join(MEASURES)}."
        )
    number = Decimal(match["number"])  # 99.9 / 100 is not 0.999 in floats
    limit = float(number / 100 if match["percent"] else number)
    relation = match["relation"].replace("≥", ">=").replace("≤", "<=")
    bar = Bar(measure, relation, limit, match["output"])
    _require_sense(bar)
    return bar


def _require_sense(bar: Bar) -> None:
    measure = MEASURES[bar.measure]
    better, relation = ("higher", ">=") if measure.higher_is_better else ("lower", "<=")
    if bar.relation[0] != relation[0]:
        right = Bar(bar.measure, relation, bar.limit, bar.output)
        raise InputError(f"The bar '{bar}' points the wrong way: {better} is better. Write '{right}'.")
    if not bar.holds({bar.measure: measure.best}):
        advice = f" For a percentage, write {bar.limit:g}%." if 1 < bar.limit <= 100 else ""
        raise InputError(
            f"The bar '{bar}' can never hold: {bar.measure} is {measure.best:g} at best.{advice}"
        )
    if measure.kind == "keypoints" and bar.limit >= 1:
        raise InputError(
            f"The bar '{bar}' passes a point anywhere in the picture: a distance is a share of the picture's "
            "size, and not in pixels."
        )
    if bar.holds({bar.measure: measure.worst}):
        raise InputError(f"The bar '{bar}' can never fail: {bar.measure} is {measure.worst:g} at worst.")


def require_measurable(bars: Sequence[Bar], tasks: Sequence[Task]) -> None:
    """Refuse a bar whose measure no task gives."""
    for bar in bars:
        if bar.outputs(tasks):
            continue
        givers = [task.name for task in tasks if bar.measure in measures_of(task)]
        if givers:
            raise InputError(
                f"The bar '{bar}' names an output that does not give {bar.measure}."
                f"{did_you_mean(bar.output or '', givers)} These do: {some(givers, repr)}."
            )
        if bar.measure == "top5" and any(task.kind == "classes" for task in tasks):
            raise InputError(f"The bar '{bar}' needs the scores of more than five classes. Use top1.")
        found = some(tasks, lambda task: f"{task.name!r} as {task.kind} ({', '.join(measures_of(task))})")
        reading = f" The outputs are read so: {found}." if tasks else ""
        kind = MEASURES[bar.measure].kind
        raise InputError(
            f"No output gives {bar.measure}, so the bar '{bar}' cannot be measured.{reading} "
            f"If an output holds {kind}, say so with task={kind!r} (--task {kind})."
        )
