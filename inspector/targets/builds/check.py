"""Would this build load this model? Answered by each runtime that stands in for it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from inspector.model.model import Model
from inspector.notes import Note
from inspector.results import Basis, Call
from inspector.targets.builds.advice import BuildAdvice
from inspector.targets.builds.build import Build, StandIn
from inspector.targets.release.advice import Advice
from inspector.targets.release.check import ReleaseCheck, worst_first
from inspector.targets.release.findings import findings_for
from inspector.targets.release.subject import ReleaseFinding
from inspector.versioning.needs import ModelNeeds


@dataclass(frozen=True, kw_only=True, repr=False)
class BuildCheck(ReleaseCheck):
    """What would stop a build's TFLite from loading a model. `support` is that of its oldest stand-in."""

    stand_ins: tuple[StandIn, ...]
    """The model has to pass on each."""
    passing: tuple[str, ...]
    """The titles of those on which it does."""
    notes: tuple[Note, ...]

    @property
    def basis(self) -> Basis:
        return "measured" if all(each.is_itself for each in self.stand_ins) else "predicted"


def check_build(model: Model, build: Build) -> BuildCheck:
    needs, judged = ModelNeeds(model), build.judged
    found = {each: _findings(needs, each) for each in build.stand_ins}
    certain = list(_merged((each, finding) for each in judged for finding in found[each]))
    known = {(finding.name, finding.kind) for finding in certain}
    possible = []
    for each in build.stand_ins:
        for finding in found[each] if each.doubt else ():
            if finding.severity != "warning" and (finding.name, finding.kind) not in known:
                known.add((finding.name, finding.kind))
                reason = f"{each.doubt} If so: {finding.reason}"
                possible.append(replace(finding, severity="warning", reason=reason, basis="predicted"))
    return BuildCheck(
        model=model,
        target=build.name,
        findings=worst_first([*certain, *possible]),
        call=Call("check", {"model": model, "target": build}),
        measured_version=judged[0].support.version,
        support=judged[0].support,
        stand_ins=tuple(judged),
        passing=tuple(each.title for each in judged if all(f.severity == "warning" for f in found[each])),
        notes=build.notes,
    )


def _findings(needs: ModelNeeds, stand_in: StandIn) -> list[ReleaseFinding]:
    advice = BuildAdvice(needs, stand_in, stand_in.tool) if stand_in.tool else Advice()
    return list(findings_for(needs, stand_in.support, advice))


def _merged(found: Iterable[tuple[StandIn, ReleaseFinding]]) -> Iterator[ReleaseFinding]:
    """One finding for a cause that several stand-ins share, with the remedies of all."""
    groups: dict[object, list[tuple[StandIn, ReleaseFinding]]] = {}
    for stand_in, finding in found:
        key = (finding.kind, finding.name, finding.version, finding.severity, finding.nodes)
        groups.setdefault(key, []).append((stand_in, finding))
    return map(_as_one, groups.values())


def _as_one(group: Sequence[tuple[StandIn, ReleaseFinding]]) -> ReleaseFinding:
    (first_stand_in, first), *others = group
    titles = dict.fromkeys(each.title for each, _ in others if each.title != first_stand_in.title)
    reason = f"{first.reason} This also holds for {', '.join(titles)}." if titles else first.reason
    remedies = tuple(dict.fromkeys(remedy for _, finding in group for remedy in finding.remedies))
    return replace(first, reason=reason, remedies=remedies, remedy=" ".join(remedies))
