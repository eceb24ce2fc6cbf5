"""`localize` against a source: the whole outputs, then the layers, and then the converter's passes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from inspector.accuracy.criteria import Criteria
from inspector.accuracy.distance import Values
from inspector.accuracy.effect import EffectMeter, overall
from inspector.conversion.sources.float_twin import is_quantized
from inspector.conversion.sources.registry import TensorFlowRunner, source_runner
from inspector.conversion.sources.runner import SourceRunner
from inspector.diffing.tensor_matching import match_names
from inspector.errors import InputError, RunError, UnavailableError
from inspector.investigate.compare.compare import compare, compare_outputs
from inspector.investigate.compare.result import Comparison, Row
from inspector.investigate.compare.source_answers import has_swapped_outputs
from inspector.investigate.localize.against_source.blame import blame_pass
from inspector.investigate.localize.against_source.departures import Departure
from inspector.investigate.localize.against_source.findings import layer_fault, layer_matches, op_errors
from inspector.investigate.localize.against_source.matching import SourceIndex
from inspector.investigate.localize.against_source.result import LayerFault, SourceLocalization
from inspector.investigate.localize.against_source.search import Search
from inspector.investigate.localize.against_source.traced_model import TracedModel
from inspector.investigate.localize.result import LocalizeOutcome
from inspector.investigate.op_by_op.op_errors import OpError
from inspector.model.edit.slicing import Slicer
from inspector.model.graph import Subgraph
from inspector.model.model import Model
from inspector.model.signatures import Signature
from inspector.model.values import real_values
from inspector.notes import Wording
from inspector.progress import Progress
from inspector.runtimes.inputs.choice import Inputs
from inspector.runtimes.registry import runner_for
from inspector.runtimes.result import feeding_arguments
from inspector.runtimes.runner import PieceRunner

TRACED_CASES = 8
TRACE_BYTES = 2**24
"""Of the model's activations, over all traced cases. The source has several times as many."""
REFEREE = "litert:reference"
PHASES = 4


class LayerNote(Wording):
    NOT_TRACED = "The layers could not be compared. {reason}"
    ELSEWHERE = "The layers were run on litert, in float32, since the question is what the file computes."


def localize_source(
    model: Model,
    against: Any,
    runtime: str,
    inputs: Inputs,
    criteria: Criteria,
    *,
    max_noise: float,
    signature: str | None,
    timeout: float,
    progress: Progress | None,
) -> SourceLocalization:
    def announce(phase: int, text: str) -> None:
        if progress:
            progress(phase, PHASES, text)

    source = source_runner(against, model)
    announce(0, f"Running {source.name.text} and {runtime}")
    comparison = compare_outputs(
        model, [runtime], inputs, criteria, expected=source, signature=signature, timeout=timeout
    )
    whole = _ran(comparison)
    notes, subgraph = list(comparison.notes), model.subgraphs[whole.run.signature.subgraph]
    announce(1, f"Reading the layers of {source.name.text}")
    try:
        # Held against another output's values, a right layer would be blamed.
        layers = None if has_swapped_outputs(comparison) else _Layers.of(source, comparison, max_noise)
    except RunError as error:
        layers = None
        notes.append(LayerNote.NOT_TRACED(reason=error))

    search, blame, faults = None, None, []
    if layers:
        if runtime != "litert" and _runs_elsewhere(whole):
            notes.append(LayerNote.ELSEWHERE())
        announce(2, "Matching layers")
        search = layers.search(layers.traced, whole.run.signature)
        found = _faults(search, layers, subgraph)
        faults = [fault for fault, _ in found]
        if faults and not faults[0].is_kernel and isinstance(source, TensorFlowRunner):
            announce(3, f"Converting again on {source.host}")
            blame = blame_pass(source, whole.run.signature, search, found[0][1], layers.search_in)

    ops = (
        op_errors(search, faults, subgraph)
        if search
        else tuple(OpError(op, "unmeasured") for op in subgraph.ops)
    )
    effect = _effect(comparison)
    matches = layer_matches(search, subgraph) if search else ()
    masks = {each.stretch.ops[-1] for each in search.departures if each.loses_mask} if search else set()
    return SourceLocalization(
        model=model,
        reference_model=model,
        reference=source.name.text,
        other=whole.runtime,
        outcome="fault" if faults else _outcome(comparison, search, effect <= max_noise),
        first=faults[0].op if faults else None,
        first_difference=next((error.op for error in ops if error.own and error.own.share), None),
        ops=ops,
        comparison=comparison,
        cases=tuple(whole.run.cases[case] for case in layers.picked) if layers else (),
        tolerance=comparison.tolerance,
        max_noise=max_noise,
        notes=tuple(notes),
        matches=matches,
        layer_faults=tuple(faults),
        blame=blame,
        is_quantized=is_quantized(model),
        is_complete=search is not None and search.is_complete,
        lost_masks=tuple(match for match in matches if match.op.index in masks),
        effect=effect,
    )


def _faults(search: Search, layers: "_Layers", subgraph: Subgraph) -> list[tuple[LayerFault, Departure]]:
    """In the model's order. An op with several outputs may leave the source at each, and is listed once."""
    comparison = layers.comparison
    found: dict[int, tuple[LayerFault, Departure]] = {}
    referee = runner_for(REFEREE).piece_runner(comparison.timeout)
    for departure in search.departures:
        if departure.is_fault:
            fault = layer_fault(search, departure, subgraph, referee)
            found.setdefault(fault.op.index, (fault, departure))
    listed = [found[index] for index in sorted(found)]
    whole = comparison.rows[0]
    if listed and whole.runtime != "litert" and not _runs_elsewhere(whole):
        on_litert = layers.search_in(comparison.model)
        if on_litert.is_complete and not any(each.is_fault for each in on_litert.departures):
            return [(replace(fault, is_kernel=True), departure) for fault, departure in listed]
    return listed


def _ran(comparison: Comparison) -> Row:
    (whole,) = comparison.rows
    if whole.run.status == "unavailable":
        raise UnavailableError(f"{whole.runtime} cannot be used: {whole.message}")
    if not whole.run.ok:
        raise RunError(
            f"{comparison.model.name} does not run on {whole.runtime} ({whole.status}), so it cannot be held "
            f"against its source. Name another runtime in `on`, or try `reduce`.\n{whole.message}"
        )
    return whole


@dataclass(frozen=True)
class _Layers:
    """Both sides' activations, on the cases that show the most."""

    comparison: Comparison
    picked: Sequence[int]
    traced: TracedModel
    source: SourceIndex
    max_noise: float

    @classmethod
    def of(cls, source: SourceRunner, comparison: Comparison, max_noise: float) -> "_Layers":
        (whole,), timeout = comparison.rows, comparison.timeout
        run, picked = whole.run, _pick_cases(comparison.rows[0])
        while True:
            traced = _traced(run.model, run.signature, comparison, picked, _piece_runner(whole, timeout))
            sizes = {cases[0].size for cases in traced.values.values()}
            steps = source.steps(run.signature, [run.cases[case] for case in picked], sizes, timeout)
            kept = max((len(step.values) for step in steps), default=0)
            if len(picked) == 1 or (traced.has_steady_shapes and kept == len(picked)):
                return cls(comparison, picked, traced, SourceIndex(steps), max_noise)
            picked = picked[:1]  # the data decide a shape or a branch, so cases cannot be taken together

    def search(self, traced: TracedModel, signature: Signature) -> Search:
        names = match_names(self.comparison.rows[0].run.signature.outputs, signature.outputs)
        expected: Values = {
            signature.outputs[names[name]].index: [values[case] for case in self.picked]
            for name, values in self.comparison.reference_values.items()
            if name in names
        }
        if not expected:
            raise InputError("The new conversion has other outputs than the model.")
        return Search(traced, self.source, expected, self.comparison.criteria.tolerance, self.max_noise)

    def search_in(self, model: Model) -> Search:
        """For any conversion of the source, on litert if that has its ops."""
        key = self.comparison.rows[0].run.signature.key
        signature = model.signature(key if key in (each.key for each in model.signatures) else None)
        has_flex = any(opcode.kind == "flex" for opcode in model.opcodes)
        runner = runner_for(self.comparison.rows[0].runtime if has_flex else "litert")
        pieces = runner.piece_runner(self.comparison.timeout)
        return self.search(_traced(model, signature, self.comparison, self.picked, pieces), signature)


def _traced(
    model: Model, signature: Signature, comparison: Comparison, picked: Sequence[int], runner: PieceRunner
) -> TracedModel:
    run = comparison.rows[0].run
    names = match_names(run.signature.inputs, signature.inputs)
    if len(names) != len(signature.inputs):
        raise InputError("The new conversion has other inputs than the model.")
    cases = [
        {names[name]: real_values(run.signature.inputs[name], run.cases[case][name]) for name in names}
        for case in picked
    ]
    return TracedModel(model, signature, cases, runner)


def _pick_cases(whole: Row) -> list[int]:
    """The worst first. They have one shape, and a model with state has only one, from its initial state."""
    run = whole.run
    if any(opcode.name == "VAR_HANDLE" for opcode in run.model.opcodes):
        return [0]
    order = list(dict.fromkeys([*(e.worst_case for e in whole.errors if e.worst_case is not None), 0]))
    size = sum(Slicer(run.model, run.signature.subgraph).activation_bytes) * (
        4 if is_quantized(run.model) else 1
    )
    count = 1 if run.model.has_variables else min(TRACED_CASES, max(2, int(TRACE_BYTES // max(size, 1))))
    if size > 4 * TRACE_BYTES:
        count = 1

    def shapes(case: int) -> list[tuple[int, ...]]:
        return [value.shape for value in run.cases[case].values()]

    others = range(min(len(run.cases), 4 * TRACED_CASES))
    return [case for case in dict.fromkeys([*order, *others]) if shapes(case) == shapes(order[0])][:count]


def _runs_elsewhere(whole: Row) -> bool:
    """A runtime that computes in float16, or only in integers, would hide what the file computes."""
    needs_its_ops = any(opcode.kind != "builtin" for opcode in whole.run.model.opcodes)
    return not needs_its_ops and (whole.run.is_float16 or is_quantized(whole.run.model))


def _piece_runner(whole: Row, timeout: float) -> PieceRunner:
    if _runs_elsewhere(whole):
        return runner_for("litert").piece_runner(timeout)
    return runner_for(whole.runtime).piece_runner(timeout, whole.run)


def _effect(comparison: Comparison) -> float:
    """Of all that parts the file from its source, by the measure that ranks quantized layers."""
    (whole,), expected = comparison.rows, comparison.reference_values
    if any(error.problem or (error.wrong_cases and error.max_error is None) for error in whole.errors):
        return 1.0
    meter = EffectMeter(whole.run.signature, comparison.tasks, expected)
    effects, has_codes = [], is_quantized(comparison.model)
    for case in range(comparison.case_count):
        want, got = ({name: side[name][case] for name in expected} for side in (expected, whole.values))
        effects.append(meter.measure(want, got, is_quantized=has_codes))
    return overall(effects, whole.agreement)


def _only_rounds_in_float16(comparison: Comparison) -> bool:
    """The layers were not run on this runtime, whose kernels may be wrong."""
    run = comparison.rows[0].run
    feeding = feeding_arguments(run.signature, run.cases, comparison.timeout)
    return compare(run.model, ["litert", run.runtime], **feeding).ok


def _outcome(comparison: Comparison, search: Search | None, is_within_noise: bool) -> LocalizeOutcome:
    """When no layer is at fault."""
    (whole,), criteria = comparison.rows, comparison.criteria
    if whole.ok:
        return "same" if whole.status == "same" else "rounding"
    if whole.run.is_float16 and not _only_rounds_in_float16(comparison):
        return "unexplained"
    is_complete = search is not None and search.is_complete
    if is_quantized(comparison.model) or whole.run.is_float16:
        if not is_complete and not is_within_noise:
            return "unexplained"
    elif not (search and is_complete and search.departures):
        return "unexplained"  # as when the traced ops agree, and the whole model does not
    if criteria.tolerance is not None or criteria.bars or whole.status != "differs":
        return "accumulated"
    return "rounding" if is_within_noise else "accumulated"
