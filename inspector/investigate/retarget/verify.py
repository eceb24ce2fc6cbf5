"""Running the rewritten model on the target, and judging it against the original."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from inspector.accuracy.tolerance import Tolerance, widest
from inspector.errors import UnknownRuntimeError
from inspector.investigate.compare.compare import compare
from inspector.investigate.compare.result import Comparison
from inspector.investigate.retarget.draft import OpKey
from inspector.investigate.retarget.plan import with_ops_computed_exactly
from inspector.model.graph import Tensor
from inspector.model.model import Model
from inspector.model.signatures import Signature
from inspector.notes import Note, NoteKind
from inspector.runtimes.inputs.choice import Inputs
from inspector.runtimes.inputs.fitting import Arrays
from inspector.runtimes.registry import runner_for
from inspector.runtimes.run import run
from inspector.targets.release.check import check_release

OTHER_KERNELS = ("optimized", "reference")
DYNAMIC_RANGE_SHARE = 0.02
"""A dynamic-range layer rounds its input to 8 bits, so the least change upstream moves it by about 1%."""
FLOAT_FLOOR = 1e-6
"""For a case whose outputs are all close to zero, which a relative tolerance would hold to the last digit."""
SIXTEEN_BIT_STEPS = 32
"""16-bit kernels interpolate in tables and shorten their multipliers. This is an eighth of an 8-bit step."""
LOOSE_SHARE, LOOSE_STEPS = 0.25, 32
"""An error beyond this share of an output's range, and these steps, could as well be a wrong model's."""
OTHER_BATCH, OTHER_SIZE = 3, 16
_HYBRID_OPS = ("CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV", "BATCH_MATMUL", "LSTM", "RNN", "SVDF")

_WRONG_KERNELS = ("kernel_fault", "understated_version")


@dataclass(frozen=True)
class Verifier:
    """Where and how models are run."""

    reference: str
    target: str
    tolerance: Tolerance | None
    seed: int
    timeout: float
    notes: list[Note] = field(default_factory=list)

    def compare(
        self, entries: Sequence[tuple[str, Model]], cases: Sequence[Arrays] | int, **options: Any
    ) -> Comparison:
        options = {"tolerance": self.tolerance, "seed": self.seed, "timeout": self.timeout} | options
        return compare(entries[0][1], entries, cases=cases, **options)

    def with_working_reference(self, model: Model) -> "Verifier":
        """Where the default kernels cannot run the model, but another set can."""
        runs = (run(model, each, seed=self.seed, timeout=self.timeout) for each in self.references())
        return replace(self, reference=next((each.runtime for each in runs if each.ok), self.reference))

    def references(self) -> list[str]:
        names = runner_for(self.reference).kernel_sets()
        return [self.reference, *(names[kernels] for kernels in OTHER_KERNELS if kernels in names)]


def known_faults(model: Model, runtime: str) -> list[OpKey]:
    """The ops that a runtime is known to get wrong. It must never be the judge of those."""
    try:
        findings = check_release(model, runtime).findings
    except UnknownRuntimeError:  # a delegate, of which nothing is known
        return []
    return sorted({node for finding in findings if finding.kind in _WRONG_KERNELS for node in finding.nodes})


def trusted_form(model: Model, runtime: str, also_exact: Sequence[OpKey] = ()) -> Model:
    """The model, with the ops that the runtime is known to get wrong computed in another way."""
    return with_ops_computed_exactly(model, sorted({*known_faults(model, runtime), *also_exact}))


def signatures_of(model: Model) -> list[Signature]:
    return [model.signature(), *(signature for signature in model.signatures if signature.subgraph)]


def choose_cases(verifier: Verifier, model: Model, signature: Signature, inputs: Inputs) -> list[Arrays]:
    """The user's, or seeded ones at each size that the original runs at. Empty if none can be made."""
    stored = inputs.cases_for(signature, verifier.notes)
    other_shapes = {
        name: _other_shape(tensor.shape_signature)
        for name, tensor in signature.inputs.items()
        if -1 in tensor.shape_signature
    }
    if inputs.given or inputs.shapes or not other_shapes or not stored:
        return stored
    larger = Inputs(count=max(len(stored) // 8, 2), seed=inputs.seed + 1, shapes=other_shapes)
    resized = larger.cases_for(signature, verifier.notes)
    runner = runner_for(verifier.reference)
    working = [
        each for each in (stored, resized) if runner.run(model, signature, each[:1], verifier.timeout).ok
    ]
    if len(working) == 1 and working[0] is stored:
        verifier.notes.append(NoteKind.STORED_SIZES_ONLY())
    return [case for each in working for case in each] or stored


def _other_shape(sizes: Sequence[int]) -> list[int]:
    shape = [OTHER_SIZE if size < 0 else size for size in sizes]
    if sizes[0] < 0:
        shape[0] = OTHER_BATCH
    return shape


def agreement(
    verifier: Verifier,
    baselines: Sequence[Model],
    result: Model,
    cases: Sequence[Arrays] | int,
    key: str | None,
) -> Comparison:
    """Against the first baseline that the result agrees with, on any of the reference's kernel sets.

    Those are all right, and round differently. If it agrees with none, the comparison is with the first.
    """

    def comparisons() -> Iterator[Comparison]:
        for runtime in verifier.references():
            for baseline in baselines:
                yield verifier.compare([(runtime, baseline), (verifier.target, result)], cases, signature=key)

    attempts = comparisons()
    first = next(attempts)
    if not first.rows[0].ok or first.rows[1].status != "differs":
        return first
    if (agreeing := next((attempt for attempt in attempts if attempt.ok), None)) is not None:
        return agreeing
    if verifier.tolerance is None and (tolerance := _wide_tolerance(first) or _float_tolerance(first)):
        entries = [(verifier.reference, baselines[0]), (verifier.target, result)]
        if (widened := verifier.compare(entries, cases, signature=key, tolerance=tolerance)).ok:
            return widened
    return first


def within_spread(verifier: Verifier, baseline: Model, failed: Comparison) -> Comparison | None:
    """A passing comparison, if the result is no further off than the reference's own kernel sets are."""
    run = failed.rows[-1].run
    cases, key = failed.rows[0].run.cases, run.signature.key
    own = verifier.compare([(runtime, baseline) for runtime in verifier.references()], cases, signature=key)
    spreads = [row.passing for row in own.rows if row.status == "differs" and row.passing]
    if verifier.tolerance or not spreads:
        return None
    tolerance = widest([Tolerance(), *spreads])
    for runtime in verifier.references():
        entries = [(runtime, baseline), (verifier.target, run.model)]
        if (comparison := verifier.compare(entries, cases, signature=key, tolerance=tolerance)).ok:
            return comparison
    return None


def is_blind(comparison: Comparison) -> bool:
    """Whether the reference gave nothing that a wrong model could differ from."""
    arrays = [array for series in comparison.reference_values.values() for array in series]
    return all(not array.size or (array.dtype.kind == "f" and np.isnan(array).all()) for array in arrays)


def is_loose(comparison: Comparison) -> bool:
    """Whether it passed only under an allowance so wide that a wrong model could have passed too."""
    for error in comparison.rows[-1].errors:
        if error.status == "close" and error.max_error and (error.max_steps or np.inf) > LOOSE_STEPS:
            values = np.concatenate([array.ravel() for array in comparison.reference_values[error.name]])
            finite = values[np.isfinite(values)].astype(float)
            if error.max_error > LOOSE_SHARE * max(np.ptp(finite), np.abs(finite).max()):
                return True
    return False


def _wide_tolerance(comparison: Comparison) -> Tolerance | None:
    def is_sixteen_bit(tensor: Tensor) -> bool:
        producer = tensor.producer
        source = producer.inputs[0] if producer and producer.name == "DEQUANTIZE" else tensor
        return source is not None and source.dtype == "int16"

    row = comparison.rows[-1]
    outputs = [row.run.signature.outputs.get(error.name) for error in row.errors if error.status == "differs"]
    return Tolerance(SIXTEEN_BIT_STEPS) if all(each and is_sixteen_bit(each) for each in outputs) else None


def _float_tolerance(comparison: Comparison) -> Tolerance | None:
    def is_hybrid(types: Sequence[str]) -> bool:
        return "float32" in types and any(each in types for each in ("int8", "uint8", "int4", "int2"))

    layers = (op for op in comparison.model.ops if op.name.endswith(_HYBRID_OPS))
    is_dynamic_range = any(is_hybrid([tensor.dtype for tensor in op.inputs if tensor]) for op in layers)
    peaks = [
        max(float(np.abs(array[np.isfinite(array)]).max(initial=0)) for array in series)
        for error in comparison.rows[-1].errors
        if error.status == "differs"
        and (series := comparison.reference_values.get(error.name))
        and series[0].dtype.kind == "f"
    ]
    if not peaks:
        return None
    atol = DYNAMIC_RANGE_SHARE * min(peaks) if is_dynamic_range else FLOAT_FLOOR * min(*peaks, 1)
    return Tolerance(atol=float(f"{atol:.2g}"))
