"""Taking a float reference's outputs from its stages, so that its weights are loaded only once."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from inspector.errors import ModelError, RunError
from inspector.investigate.op_by_op.staged import StagedModel
from inspector.model.edit.slicing import Slicer
from inspector.model.model import Model
from inspector.model.signatures import Signature
from inspector.runtimes.inputs.fitting import Arrays
from inspector.runtimes.inputs.store import with_progress
from inspector.runtimes.runner import Execution, Runner
from inspector.runtimes.workers.interpreter import InterpreterSettings


@dataclass(frozen=True)
class StagedRunner(Runner):
    """For the model that `staged` holds. Where the stages do not run, the runtime gets the file itself."""

    staged: StagedModel

    def execute(
        self, model: Model, signature: Signature, cases: Sequence[Arrays], timeout: float
    ) -> Execution:
        with suppress(ModelError, RunError):
            if cases and _is_all_in_stages(self.staged.slicer):
                return self._execute_stages(signature, cases)
        return self.staged.runner.execute(model, signature, cases, timeout)

    def warm_up(self, model: Model) -> None:
        if self.staged.runner.is_installed:
            self.staged.start()

    def _execute_stages(self, signature: Signature, cases: Sequence[Arrays]) -> Execution:
        inputs = ({tensor.index: case[name] for name, tensor in signature.inputs.items()} for case in cases)
        answers = self.staged.outputs(inputs, [tensor.index for tensor in signature.outputs.values()])
        seen = Execution(
            message="It was run in stages.",
            version=self.staged.version,
            delegate=InterpreterSettings().delegate,
            delegated_parts=self.staged.delegated_parts,
        )
        for values in with_progress(answers, f"Running {self.name.text}", len(cases)):
            seen.results.append({name: values[tensor.index] for name, tensor in signature.outputs.items()})
        return seen


def _is_all_in_stages(slicer: Slicer) -> bool:
    """A runtime can refuse a file for what its stages leave out, and state needs the cases in order."""
    model = slicer.model
    if len(model.subgraphs) > 1 or model.is_stateful or not all(each.count for each in model.opcode_table):
        return False
    varying = slicer.activations - slicer.from_constants
    ops = slicer.with_support((slicer.producers[t] for t in varying if t in slicer.producers), varying)
    used = {tensor for op in ops for tensor in (*slicer.reads[op], *slicer.writes[op])}
    return len(ops) == len(slicer.names) and len(used) == len(slicer.subgraph.tensors)
