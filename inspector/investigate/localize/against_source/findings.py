"""From a finished search to the layers, faults and op errors of a result."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy.distance import Cases, Distance
from inspector.accuracy.measure import NOT_FINITE
from inspector.accuracy.statuses import OpStatus
from inspector.conversion.sources.steps import Step
from inspector.investigate.localize.against_source.alignment import MOVERS, Stretch
from inspector.investigate.localize.against_source.departures import PRODUCTS, Departure
from inspector.investigate.localize.against_source.matching import apart, best_factor, members, names_layer
from inspector.investigate.localize.against_source.result import LayerFault, LayerMatch, Symptom
from inspector.investigate.localize.against_source.search import Search
from inspector.investigate.op_by_op.op_errors import OpError
from inspector.model.graph import Op, Subgraph
from inspector.model.source_layers import layer_path
from inspector.runtimes.runner import PieceRunner

EXPLAINED = 0.02
"""A symptom is named if it leaves no more than this share of the error."""
UNRELATED = 0.3
FEWEST_TELLING_VALUES = 4


def steps_between(search: Search, stretch: Stretch, last: int) -> list[Step]:
    """What the source computes from the stretch's inputs, up to the step `last`."""
    places = list(members(search.source.ancestors[last] & ~stretch.known)) or [last]
    return [search.source.steps[place] for place in places]


def _main_step(op: Op, steps: Sequence[Step]) -> tuple[Step, bool]:
    """The one after which the op is called, and whether the file names it."""
    path = layer_path(op)
    likely = [step for step in steps if step.products] if op.name in PRODUCTS else []
    named = [step for step in [*likely, *reversed(steps)] if names_layer(path, step)]
    return (named or likely or steps[-1:])[0], bool(named)


def _distinct(words: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, words)))


def layer_matches(search: Search, subgraph: Subgraph) -> tuple[LayerMatch, ...]:
    """`subgraph` is that of the user's own file."""
    found: dict[int, LayerMatch] = {}
    for tensor, match in search.matches.items():
        if tensor in search.slicer.producers:
            op = subgraph.ops[search.slicer.producers[tensor]]
            steps = steps_between(search, search.stretch_to(tensor), match.step)
            main, is_named = _main_step(op, steps)
            found[op.index] = LayerMatch(
                op=op,
                layer=main.layer,
                layers=_distinct(step.layer for step in steps),
                matched_by="name" if is_named else "value",
                is_transposed=match.layout is not None and not match.layout.is_plain,
            )
    return tuple(found[index] for index in sorted(found))


def suspect_ops(search: Search, departure: Departure) -> list[int]:
    """The stretch, without ops that also serve tensors that agree, such as those that make a mask."""
    slicer, ops = search.slicer, departure.stretch.ops
    last = ops[-1]
    shared: set[int] = set()
    for op in reversed(ops[:-1]):
        readers = {reader for tensor in slicer.writes[op] for reader in slicer.readers.get(tensor, ())}
        if slicer.names[op] not in PRODUCTS and (readers - set(ops) or readers <= shared):
            shared.add(op)
    return [op for op in ops if op == last or op not in shared]


def layer_fault(search: Search, departure: Departure, subgraph: Subgraph, referee: PieceRunner) -> LayerFault:
    """`referee` has the reference kernels."""
    names, ops = search.slicer.names, suspect_ops(search, departure)
    computing = [op for op in ops if names[op] not in MOVERS] or ops
    op = subgraph.ops[next((op for op in computing if names[op] in PRODUCTS), computing[-1])]
    steps = steps_between(search, departure.stretch, departure.match.step)
    main = _main_step(op, steps)[0] if departure.missing is None else search.source.steps[departure.missing]
    if transposes := [mover for mover in departure.movers if names[mover] == "TRANSPOSE"]:
        op = subgraph.ops[transposes[-1]]
    symptom, factor = _symptom(departure)
    given = search.fed(departure.stretch.anchors)
    refereed = search.model.alone(ops[-1:], given, referee).get(departure.tensor)
    tensor = search.slicer.tensor(departure.tensor)
    return LayerFault(
        op=op,
        ops=tuple(subgraph.ops[index] for index in sorted({*departure.movers, *ops})),
        layer=main.layer,
        layers=_distinct(step.layer for step in steps),
        kinds=(main.kind,) if departure.missing is not None else _distinct(step.kind for step in steps),
        error=departure.error,
        symptom=symptom,
        factor=factor,
        is_confirmed=departure.is_confirmed,
        is_kernel=refereed is not None
        and apart(departure.match.values, refereed, tensor).agreement != "differs",
    )


def _symptom(departure: Departure) -> tuple[Symptom, float | None]:
    if departure.missing is not None:
        return "missing", None
    if departure.movers:
        return "input order", None
    if departure.match.values[0].shape != departure.got[0].shape:
        return "shape", None
    if departure.error.problem == NOT_FINITE:
        return "not finite", None
    if departure.got[0].dtype.kind != "f":
        return "other", None
    want, got = _by_channel(departure.match.values), _by_channel(departure.got)
    is_usable = np.isfinite(want) & np.isfinite(got)
    want, got = np.where(is_usable, want, 0), np.where(is_usable, got, 0)
    bound = EXPLAINED * np.linalg.norm(got - want)
    if np.linalg.norm(np.sort(got, axis=None) - np.sort(want, axis=None)) <= bound:
        return "order", None
    if np.count_nonzero(want) < FEWEST_TELLING_VALUES:
        return "other", None
    factor = best_factor([want], [got])
    if np.linalg.norm(got - factor * want) <= bound:
        return "factor", factor
    # A fused activation hides the shift wherever it clamps.
    is_free = (want != 0) & (got != 0)
    counts = is_free.sum(axis=0)
    offsets = ((got - want) * is_free).sum(axis=0) / np.maximum(counts, 1)
    shift, rest = np.linalg.norm(offsets * is_free), np.linalg.norm((got - want - offsets) * is_free)
    if counts.max() > 1 and shift > bound and rest <= EXPLAINED * shift:
        return "offset", None
    is_unrelated = departure.error.noise > 1 - UNRELATED and abs(_correlation(want, got)) < UNRELATED
    return "unrelated" if is_unrelated else "other", None


def _by_channel(cases: Cases) -> NDArray[np.float64]:
    return np.concatenate([case.reshape(-1, *case.shape[-1:] or (1,)) for case in cases]).astype(np.float64)


def _correlation(want: NDArray[Any], got: NDArray[Any]) -> float:
    with np.errstate(all="ignore"):
        return float(np.corrcoef(want.ravel(), got.ravel())[0, 1])


def op_errors(search: Search, faults: Sequence[LayerFault], subgraph: Subgraph) -> tuple[OpError, ...]:
    slicer, matches, model = search.slicer, search.matches, search.model
    made = [tensor for tensor in matches if tensor in slicer.producers]
    alone = model.alone(sorted({slicer.producers[tensor] for tensor in made}), search.fed(matches))
    at_fault = {fault.op.index: fault for fault in reversed(faults)}
    in_a_fault = {op.index for fault in faults for op in fault.ops}
    inherited: set[int] = set()

    def worst(op: int, values: dict[int, Any]) -> Distance | None:
        tensors = (tensor for tensor in slicer.writes[op] if tensor in matches and tensor in values)
        found = (apart(matches[tensor].values, values[tensor], slicer.tensor(tensor)) for tensor in tensors)
        return max(found, key=lambda each: each.noise, default=None)

    errors = []
    for op in subgraph.ops:
        index = op.index
        own, accumulated = worst(index, alone), worst(index, model.values)
        if index in at_fault or not inherited.isdisjoint(slicer.reads[index]):
            inherited.update(slicer.writes[index])
        status: OpStatus = "unmeasured"
        message = ""
        if index in at_fault:
            status, own = "fault", at_fault[index].error
        elif slicer.unpacks_weights(index) or not slicer.from_constants.isdisjoint(slicer.writes[index]):
            status = "constant"
        elif index in model.failures:
            message = f"It could not be run alone: {model.failures[index].message}"
        elif own is None or index in in_a_fault:
            message = "The source has no value like its output, so it is judged with the ops after it."
        elif (
            accumulated and accumulated.agreement == "differs" and inherited.issuperset(slicer.writes[index])
        ):
            status = "inherits"
        else:
            status = "same" if own.agreement == "same" else "rounding"
        errors.append(OpError(op, status, own, accumulated, message))
    return tuple(errors)
