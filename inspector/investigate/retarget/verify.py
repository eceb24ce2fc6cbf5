"""Running the rewritten model on the target, and judging it against the original."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from inspector.accuracy.criteria import Criteria
from inspector.investigate.compare.compare import compare_outputs
from inspector.investigate.compare.result import Comparison
from inspector.investigate.retarget.draft import OpKey
from inspector.investigate.retarget.plan import with_ops_computed_exactly
from inspector.investigate.retarget.result import Rewrite
from inspector.investigate.retarget.steps import Steps
from inspector.model.graph import Op
from inspector.model.model import Model
from inspector.model.signatures import Signature
from inspector.notes import Note, NoteKind
from inspector.runtimes.inputs.choice import Inputs
from inspector.runtimes.inputs.fitting import Arrays
from inspector.runtimes.inputs.store import collect
from inspector.runtimes.registry import runner_for
from inspector.runtimes.run import run
from inspector.targets.release.known_faults import known_faults

OTHER_KERNELS = ("optimized", "reference")
OTHER_BATCH, OTHER_SIZE = 3, 16

_LAYERS = ("BATCH_MATMUL", "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")


@dataclass(frozen=True)
class Verifier:
    """Where and how models are run."""

    reference: str
    target: str
    criteria: Criteria
    seed: int
    timeout: float
    is_seeded: bool
    is_on_gpu: bool = False
    notes: list[Note] = field(default_factory=list)
    steps: Steps = field(default_factory=Steps)

    def compare(
        self, entries: Sequence[tuple[str, Model]], cases: Sequence[Any] | int, **options: Any
    ) -> Comparison:
        """Of the outputs alone."""
        inputs = Inputs(count=cases, seed=self.seed) if isinstance(cases, int) else Inputs(cases)
        found = compare_outputs(
            entries[0][1],
            entries,
            inputs,
            self.criteria,
            timeout=self.timeout,
            progress=lambda done, total, runtime: self.steps.say(f"Running {runtime}"),
            **options,
        )
        return replace(found, is_seeded=self.is_seeded)

    def on(self, runtime: str) -> "Verifier":
        """With a CPU in the target's place."""
        return replace(self, target=runtime, is_on_gpu=False)

    def without_tasks(self) -> "Verifier":
        """For a part of the model, or another signature, to which the user's task and bars do not apply."""
        return replace(self, criteria=Criteria(self.criteria.tolerance, reads_tasks=False))

    def with_working_reference(self, model: Model) -> "Verifier":
        """Where the default kernels cannot run the model, but another set can."""
        runs = (run(model, each, seed=self.seed, timeout=self.timeout) for each in self.references())
        return replace(self, reference=next((each.runtime for each in runs if each.ok), self.reference))

    def references(self) -> list[str]:
        names = runner_for(self.reference).kernel_sets()
        return [self.reference, *(names[kernels] for kernels in OTHER_KERNELS if kernels in names)]


def trusted_form(model: Model, runtime: str, also_exact: Sequence[OpKey] = ()) -> Model:
    """The model, with the ops that the runtime is known to get wrong computed in another way."""
    return with_ops_computed_exactly(model, sorted({*known_faults(model, runtime), *also_exact}))


def rounds_its_input(op: Op, rewrite: Rewrite) -> bool:
    """A kernel for quantized weights quantizes its float input as it runs. The op in float32 does not."""
    if op.name == "FULLY_CONNECTED" and any(tensor and tensor.blockwise for tensor in op.inputs):
        return True
    dtypes = [tensor.dtype for tensor in op.inputs[:2] if tensor]
    return "through-float" in rewrite.kinds and op.name in _LAYERS and dtypes == ["float32", "int8"]


def signatures_of(model: Model) -> list[Signature]:
    return [model.signature(), *(signature for signature in model.signatures if signature.subgraph)]


def choose_cases(verifier: Verifier, model: Model, signature: Signature, inputs: Inputs) -> Sequence[Arrays]:
    """The user's, or seeded ones at each size that the original runs at. Empty if none can be made."""
    stored = inputs.cases_for(signature, verifier.notes)
    other_shapes = {
        name: _other_shape(tensor.shape_signature)
        for name, tensor in signature.inputs.items()
        if -1 in tensor.shape_signature
    }
    if inputs.given is not None or inputs.shapes or not other_shapes or not stored:
        return stored
    if not runner_for(verifier.target).resizes_inputs:
        return stored
    larger = Inputs(count=max(len(stored) // 8, 2), seed=inputs.seed + 1, shapes=other_shapes)
    resized = larger.cases_for(signature, verifier.notes)
    runner = runner_for(verifier.reference)
    working = [
        each for each in (stored, resized) if runner.run(model, signature, each[:1], verifier.timeout).ok
    ]
    if len(working) == 1 and working[0] is stored:
        verifier.notes.append(NoteKind.STORED_SIZES_ONLY())
    return collect(case for each in working for case in each) or stored


def _other_shape(sizes: Sequence[int]) -> list[int]:
    shape = [OTHER_SIZE if size < 0 else size for size in sizes]
    if sizes[0] < 0:
        shape[0] = OTHER_BATCH
    return shape


def is_blind(comparison: Comparison) -> bool:
    """Whether the reference gave nothing that a wrong model could differ from."""
    arrays = (array for series in comparison.reference_values.values() for array in series)
    return all(not array.size or (array.dtype.kind == "f" and np.isnan(array).all()) for array in arrays)
