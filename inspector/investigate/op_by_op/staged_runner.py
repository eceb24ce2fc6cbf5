"""Taking a float reference's outputs from its stages, so that its weights are loaded only once."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from inspector.errors import RunError
from inspector.investigate.op_by_op.staged import StagedModel
from inspector.model.model import Model
from inspector.model.signatures import Signature
from inspector.runtimes.inputs.fitting import Arrays
from inspector.runtimes.inputs.store import with_progress
from inspector.runtimes.runner import Execution, Runner


@dataclass(frozen=True)
class StagedRunner(Runner):
    """For the model that `staged` holds. Where the stages do not run, the runtime gets the file itself."""

    staged: StagedModel

    def execute(
        self, model: Model, signature: Signature, cases: Sequence[Arrays], timeout: float
    ) -> Execution:
        if cases and _is_all_in_stages(model):
            with suppress(RunError):
                return self._execute_stages(signature, cases)
        return self.staged.runner.execute(model, signature, cases, timeout)

    def warm_up(self, model: Model) -> None:
        if self.staged.runner.is_installed:
            self.staged.start()

    def _execute_stages(self, signature: Signature, cases: Sequence[Arrays]) -> Execution:
        inputs = ({tensor.index: case[name] for name, tensor in signature.inputs.items()} for case in cases)
        answers = self.staged.outputs(inputs, [tensor.index for tensor in signature.outputs.values()])
        seen = Execution()
        for values in with_progress(answers, f"Running {self.name.text}", len(cases)):
            seen.results.append({name: values[tensor.index] for name, tensor in signature.outputs.items()})
        seen.version, seen.delegated_parts = self.staged.version, self.staged.delegated_parts
        return seen


def _is_all_in_stages(model: Model) -> bool:
    """A runtime can refuse a file for what its stages leave out, and state needs the cases in order."""
    uses_all_opcodes = all(opcode.count for opcode in model.opcode_table)
    return len(model.subgraphs) == 1 and uses_all_opcodes and not model.is_stateful
