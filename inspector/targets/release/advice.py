"""Which other runtime to use, in words that go into a build file."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import TypeAlias

from inspector.model.columns import Ints
from inspector.model.model import Model
from inspector.notes import Remedy, RemedyKind
from inspector.targets.release.packages import FLEX, RUNTIMES, Offer, offers, runtime_offers
from inspector.versioning.conflicts import conflicts
from inspector.versioning.kernel_faults import Soundness
from inspector.versioning.needs import ModelNeeds
from inspector.versioning.support import release_span, releases_that
from inspector.versioning.support_table import Support

Test: TypeAlias = Callable[[Support], bool]


class Advice:
    """For a target that is named as a release, where the user's build tool is not known."""

    def upgrade(self, fixed_by: Test, *, is_alternative: bool) -> Iterator[Remedy]:
        """`is_alternative` says that another remedy comes before this one."""
        if fixes := releases_that(fixed_by):
            yield RemedyKind.CHANGE_RUNTIME(f"{use(is_alternative)} {release_span(fixes)}.")
            if lines := build_file_lines(fixed_by):
                yield RemedyKind.BUILD_FILE(lines)

    def missing_flex(self, op: str) -> Iterator[Remedy]:
        def runs_it(support: Support) -> bool:
            return support.runs_flex(op)

        if fixes := releases_that(runs_it):
            yield RemedyKind.CHANGE_RUNTIME(f"Or use {release_span(fixes)}.")
            if lines := flex_lines(runs_it):
                yield RemedyKind.BUILD_FILE(lines)

    def present_flex(self, op: str, target: str) -> tuple[str, Remedy]:
        """Why an op that the target runs still earns a warning, and what to do about it."""
        reason = (
            f"It runs through the Flex delegate, which the full TensorFlow package of {target} has. "
            "tflite-runtime and the plain Android, iOS and C libraries do not."
        )
        remedy = (
            f"On a device, link the select-tf-ops library too (`{FLEX['Gradle'].name}`, or the pod "
            f"`{FLEX['CocoaPods'].name}`), or replace {op} with builtin ops."
        )
        return reason, RemedyKind.CHANGE_APPLICATION(remedy)


def without_faults(fixed_by: Test, model: Model, rows: Ints) -> Test:
    """The test, less the runtimes whose kernels get these nodes wrong. Unchanged if none would be left."""
    if not len(rows):
        return fixed_by
    is_sound = Soundness(model, rows)

    def is_enough(support: Support) -> bool:
        return fixed_by(support) and is_sound(support)

    return is_enough if releases_that(is_enough) else fixed_by


def use(is_alternative: bool) -> str:
    return "Or use" if is_alternative else "Use"


def build_file_lines(is_enough: Test, model: Model | None = None) -> str:
    """A sentence with the oldest package of each build tool that passes. Empty if none does.

    With a model, it is the oldest that will not just stop at the model's next op, where there is one.
    """
    needs = ModelNeeds(model) if model else None
    chosen = []
    for tool in RUNTIMES:
        candidates = _last_run(runtime_offers(tool), is_enough)
        if needs:
            candidates.sort(key=lambda offer: count_obstacles(needs, offer.support))
        chosen += candidates[:1]
    return _sentence(chosen)


def count_obstacles(needs: ModelNeeds, support: Support) -> int:
    return sum(conflict.severity != "warning" for conflict in conflicts(needs, support))


def flex_lines(is_enough: Test) -> str:
    """The same for the newest packages that bring the Flex delegate."""
    passing = ([offer for offer in offers(package) if is_enough(offer.support)] for package in FLEX.values())
    return _sentence([each[-1] for each in passing if each])


def _last_run(candidates: Sequence[Offer], is_enough: Test) -> list[Offer]:
    """Newer is not always more compatible, so a lone old version that passes is not the one to advise."""
    runs = [
        list(run) for passes, run in groupby(candidates, lambda offer: is_enough(offer.support)) if passes
    ]
    return runs[-1] if runs else []


def _sentence(chosen: Sequence[Offer]) -> str:
    lines = [f"`{offer.spelling}` ({offer.package.tool})" for offer in chosen]
    return f"In a build file: {', '.join(lines)}." if lines else ""
