"""Time and memory as overlays. The ops that matter most are findings, so a folded picture keeps them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from inspector.errors import InputError
from inspector.investigate.profile.result import OpProfile, Profile
from inspector.model.costs import Costs
from inspector.model.graph import Subgraph
from inspector.model.model import Model
from inspector.results import Basis, Result
from inspector.views.graph.marks import PLAIN, Mark, Overlay, hue
from inspector.views.graph.outline import COMPOSITE
from inspector.views.graph.overlays import headline, overlay_of, require_same
from inspector.views.render.document import Document, describe
from inspector.views.render.wording import byte_size
from inspector.views.results.costs import cost_lines
from inspector.views.results.profile import place_text, share_text, time_text

TIME_BANDS = (
    (0.1, "bad", "10% of the time or more"),
    (0.03, "warning", "3% to 10% of the time"),
    (0.01, hue(0), "1% to 3% of the time"),
    (0.0, "plain", "under 1% of the time"),
)
MEMORY_BANDS = (
    (1.0, "bad", "the peak of live activations"),
    (0.75, "warning", "75% of the peak or more"),
    (0.5, hue(0), "50% to 75% of the peak"),
    (0.0, "plain", "under 50% of the peak"),
)


@dataclass(frozen=True, kw_only=True, repr=False)
class StoredCosts(Result):
    """Behind the memory overlay of a model that was not run. Every model has a peak, which is no fault."""

    model: Model

    @property
    def ok(self) -> bool:
        return True

    @property
    def basis(self) -> Basis:
        return "predicted"


@describe.register
def _(costs: StoredCosts) -> Document:
    return Document(costs.model.name, [*cost_lines(costs.model), "`profile(model)` measures its memory."])


def _banded(
    bands: Sequence[tuple[float, str, str]], share: float, text: str, note: str, amount: float
) -> Mark:
    _, style, meaning = next(band for band in bands if share >= band[0])
    return Mark(style, meaning, text, note, is_finding=style in ("bad", "warning"), amount=amount)


@overlay_of.register
def time_overlay(found: Profile, model: Model) -> Overlay:
    """For a profile with no times, such as one of Micro, the memory."""
    require_same(found.model, model)
    if not found.ok:
        raise InputError(f"{model.name} did not run on {found.runtime} ({found.status}): {found.message}")
    if found.op_seconds is None:
        return memory_overlay(model, found)
    marks = {each.op.index: _time_mark(found, each) for each in found.ops}
    by_subgraph = {found.run.signature.subgraph: marks}
    return Overlay(f"time on {found.runtime}", by_subgraph, headline(found), found, partial(_summed, found))


def _summed(found: Profile, marks: Sequence[Mark]) -> Mark:
    """Ops that were timed as one count in the group of the first of them."""
    if all(mark.style == "unknown" or mark is PLAIN for mark in marks):
        return marks[0]
    seconds = sum(mark.amount for mark in marks)
    share = share_text(found, seconds) or "0%"
    return _banded(
        TIME_BANDS, found.share(seconds) or 0, share, f"{time_text(seconds)}, {share} of the time.", seconds
    )


def _highest(marks: Sequence[Mark]) -> Mark:
    return max(marks, key=lambda mark: mark.amount)


def _time_mark(found: Profile, own: OpProfile) -> Mark:
    leader = found.ops[own.group[0]]
    where = f"Ran on: {place_text(own.placement)}. {own.reason}".strip()
    if leader.seconds is None:
        return Mark("unknown", "not timed", "not timed", where)
    cost = f"{time_text(leader.seconds)}, {share_text(found, leader.seconds) or '0%'} of the time"
    if len(own.group) > 1:
        cost += f", for {len(own.group)} ops that were timed as one"
    text = time_text(own.seconds) if own.leads else f"with {leader.op.index}"
    return _banded(TIME_BANDS, found.share(leader.seconds) or 0, text, f"{cost}. {where}", own.seconds or 0)


def memory_overlay(model: Model, found: Profile | None = None) -> Overlay:
    """By the stored shapes, or by those of a profile's run."""
    if found is None:
        graphs = (graph for graph in model.subgraphs if not _is_decomposition(graph))
        live = {graph.index: Costs(graph).live_bytes.tolist() for graph in graphs}
    else:
        require_same(found.model, model)
        live = {found.run.signature.subgraph: [each.live_bytes for each in found.ops]}
    marks = {subgraph: _memory_marks(sizes) for subgraph, sizes in live.items()}
    first: list[float] = next(iter(live.values()), [])
    summary = ""
    if first:
        peak = max(first)
        summary = f"By the shapes, live activations peak at {byte_size(peak)}, at op {first.index(peak)}."
    source = StoredCosts(model=model) if found is None else found
    return Overlay("live activations", marks, summary, source, _highest)


def _is_decomposition(subgraph: Subgraph) -> bool:
    """It is drawn inside its composite, where a peak of its own would pass for the model's."""
    return subgraph.index > 0 and {op.name for op in subgraph.callers} == {COMPOSITE}


def _memory_marks(sizes: Sequence[float]) -> dict[int, Mark]:
    peak = max(sizes, default=0) or 1
    by_size = {
        size: _banded(
            MEMORY_BANDS, size / peak, byte_size(size), f"{byte_size(size)} are alive as it runs.", size
        )
        for size in set(sizes)
    }
    return {index: by_size[size] for index, size in enumerate(sizes)}
