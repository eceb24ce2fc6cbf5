"""Finding the release at which a model's loading, running or result changes."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from inspector.accuracy.criteria import Criteria
from inspector.accuracy.tasks.inference import TaskChoice
from inspector.accuracy.tolerance import Tolerance
from inspector.errors import InputError, InspectorError, UnavailableError
from inspector.investigate.bisect.release_search import ReleaseSearch
from inspector.investigate.bisect.result import (
    Bisection,
    ReleaseChange,
    main_change,
)
from inspector.investigate.bisect.trials import ReleaseTrials
from inspector.investigate.compare.compare import Expected, compare_outputs
from inspector.model.loading import ModelLike, load
from inspector.model.model import Model
from inspector.progress import Progress
from inspector.runtimes.inputs.choice import CasesLike, Inputs, PreprocessLike
from inspector.runtimes.registry import runner_for
from inspector.runtimes.runner import DEFAULT_TIMEOUT
from inspector.targets.check import check
from inspector.versioning import support
from inspector.versioning.runtime_names import GPU_KERNELS, parse_runtime_name

SHORT_LINE = 6
"""A line with so few releases, such as TFLite Micro's, is run whole."""


def bisect(
    model: ModelLike,
    between: Sequence[str] | None = None,
    inputs: Any = None,
    *,
    releases: Sequence[str] | None = None,
    kernels: str | None = None,
    every: bool = False,
    cases: CasesLike = None,
    preprocess: PreprocessLike = None,
    expected: Expected | None = None,
    tolerance: Tolerance | None = None,
    task: TaskChoice = None,
    bar: str | Sequence[str] | None = None,
    signature: str | None = None,
    seed: int = 0,
    shapes: Mapping[str, Sequence[int]] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress | None = None,
) -> Bisection:
    """Search back from the newest release for the neighbours between which the model's behaviour changes.

    `between` is the oldest and newest release to consider, and `releases` a list of your own, oldest first.
    "micro" alone, as either, means all builds of TFLite Micro. They are few and small, so all are run.
    `every` goes on to earlier changes. Outputs that differ only by rounding that adds up count as unchanged,
    unless `tolerance`, `bar` or `expected` is given. A release is installed only when the search reaches it.
    `progress(tried, releases, name)` is called before each.
    """
    model, names = load(model), _candidates(between, releases)
    labels = [parse_runtime_name(name).with_kernels(kernels) if kernels else name for name in names]
    runners = list(map(runner_for, labels))
    criteria = Criteria.from_arguments(tolerance, task, bar)
    compare_on = partial(
        compare_outputs,
        model,
        inputs=Inputs.from_arguments(inputs, cases, seed, shapes, preprocess),
        criteria=criteria,
        expected=expected,
        signature=signature,
        timeout=timeout,
    )
    is_strict = expected is not None or tolerance is not None or bool(criteria.bars)
    trials = ReleaseTrials(compare_on, labels, is_strict, progress)
    newest = next((place for place in reversed(range(len(labels))) if trials.can_run(place)), None)
    line = runner_for(names[0]).releases()
    changes: list[ReleaseChange] = []
    if newest is not None and len(line) <= SHORT_LINE and set(names) <= set(line):
        changes = _all_changes(trials, newest)
    elif newest is not None:
        # Releases that the user lists are searched in the same way on every machine.
        at_hand = [place for place, runner in enumerate(runners) if releases or runner.is_installed]
        search = ReleaseSearch(trials.is_alike, at_hand, _predicted_changes(model, names))
        changes = _searched_changes(trials, search, newest, every)
    trials.judge_those_that_only_ran()
    probes = tuple(trials.probes[place] for place in sorted(trials.probes))
    tried = [probe for probe in probes if probe.status != "unavailable"]
    if len(tried) < 2:
        reasons = dict.fromkeys(probe.message for probe in probes if probe.status == "unavailable")
        missing = "be judged" if sum(probe.run.ok for probe in probes) > 1 else "run the model"
        raise UnavailableError(
            f"Fewer than two of the releases could {missing}. {' '.join(list(reasons)[:2])}"
        )
    main = main_change(changes)
    return Bisection(
        call=trials.call(changes, tried),
        model=model,
        before=main.before if main else None,
        after=main.after if main else None,
        kind=main.kind if main else None,
        changes=tuple(changes),
        probes=probes,
        not_run=tuple(label for place, label in enumerate(labels) if place not in trials.probes),
        line=tuple(line or support.releases()),
        cases=tried[-1].run.cases,
        tolerance=tolerance or Tolerance(),
        notes=tuple(trials.notes),
    )


def _all_changes(trials: ReleaseTrials, newest: int) -> list[ReleaseChange]:
    older = [place for place in reversed(range(newest)) if trials.is_alike(place, newest) is not None]
    neighbours = pairwise([newest, *older])
    return [
        trials.change(before, after) for after, before in neighbours if not trials.is_alike(before, after)
    ]


def _searched_changes(
    trials: ReleaseTrials, search: ReleaseSearch, newest: int, every: bool
) -> list[ReleaseChange]:
    changes: list[ReleaseChange] = []
    while pair := search.last_change(newest):
        changes.append(trials.change(*pair))
        if not every and not changes[-1].is_slight:
            break
        newest = pair[0]
    return changes


def _whole_line(given: Sequence[str] | None) -> list[str]:
    """For one name alone, the line of releases that it belongs to, if it has its own."""
    names = [given] if isinstance(given, str) else list(given or ())
    return runner_for(names[0]).releases() if len(names) == 1 else []


def _candidates(between: Sequence[str] | None, releases: Sequence[str] | None) -> list[str]:
    if releases is None and (line := _whole_line(between)):
        return line
    releases = _whole_line(releases) or releases
    if isinstance(between, str) or isinstance(releases, str) or (between is not None and len(between) != 2):
        raise InputError(
            "`between` is two releases, such as ('tf-2.5', 'litert'), and `releases` is a list. "
            "Either may be 'micro' alone."
        )
    if releases is None:
        own_line = runner_for(between[0]).releases() if between else []
        releases = own_line or support.releases()
    names = list(releases)
    parsed = [runner_for(name).name for name in names]
    if on_gpu := [name.text for name in parsed if name.suffix in GPU_KERNELS]:
        raise InputError(f"{on_gpu[0]} is not a release. To find where it leaves the CPU, use `localize`.")
    known = [name.runtime for name in parsed]
    if between is not None:
        ends = [runner_for(end).name for end in between]
        if any(end.suffix is not None for end in ends):
            raise InputError("Name the releases without a suffix, and choose their kernels with `kernels`.")
        if ends[0].platform != ends[1].platform:
            raise InputError(
                f"{ends[0].text} and {ends[1].text} are on different platforms. Give both the same one, or "
                "use `compare`."
            )
        if strays := [end.text for end in ends if end.runtime not in known]:
            raise InputError(f"{strays[0]} is not one of the releases: {', '.join(names)}.")
        first, last = sorted(known.index(end.runtime) for end in ends)
        names = names[first : last + 1]
    if len(set(names)) < max(len(names), 2):
        raise InputError("A bisection needs at least two releases, each named once.")
    return names


def _predicted_changes(model: Model, names: Sequence[str]) -> list[int]:
    """Where the static check changes its answer. That decides only what is run first."""

    def outlook(name: str) -> str | None:
        try:
            findings = check(model, name).findings
        except InspectorError:
            return None
        if any(f.severity == "blocker" for f in findings):
            return "refuses"
        return "is misled" if any(f.severity == "unsafe" for f in findings) else "takes it"

    answers = pairwise(map(outlook, names))
    return [place for place, pair in enumerate(answers) if None not in pair and pair[0] != pair[1]]
