"""Running a piece of a model on the kernels that the whole model gets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from inspector.errors import InputError
from inspector.model.edit.slicing import Piece
from inspector.runtimes.edgetpu.compiler import compile_edgetpu, is_compiled
from inspector.runtimes.inputs.fitting import Arrays
from inspector.runtimes.resolve import Choice, choose
from inspector.runtimes.run import Run, run_cases
from inspector.targets.edgetpu.mapping import EdgeTpuMapping


@dataclass(frozen=True)
class PieceRunner:
    choice: Choice
    timeout: float
    had_delegate: bool = True
    """False if the whole model was seen to run without one."""
    mapping: EdgeTpuMapping | None = None
    """Where the Edge TPU compiler put the ops of the whole model."""

    @classmethod
    def like(cls, whole: Run, timeout: float) -> "PieceRunner":
        choice = choose(whole.runtime)
        if choice.recording:
            raise InputError(
                f"{choice.label} is a recording of the whole model, and cannot run a part of it."
            )
        mapping = None
        if choice.delegate and choice.delegate.is_edgetpu and not is_compiled(whole.model):
            mapping = compile_edgetpu(whole.model, **dict(choice.delegate.compiler_options)).mapping
        return cls(choice, timeout, not whole.ok or bool(whole.delegated_parts), mapping)

    @property
    def takes_ops_singly(self) -> bool:
        """The Edge TPU compiler leaves all after its first cut on the CPU, so ops would sway each other."""
        return bool(self.choice.delegate and self.choice.delegate.is_edgetpu)

    def run(self, piece: Piece, cases: Sequence[Arrays]) -> Run:
        choice = replace(self.choice, insist=False)
        if self.mapping is not None and {op.index for op in self.mapping.on_cpu}.issuperset(piece.ops):
            choice = replace(choice, delegate=None)
        run = self._run(piece, choice, cases)
        if run.delegated_parts and not self.had_delegate and choice.kernels == "default":
            run = self._run(piece, replace(choice, kernels="optimized"), cases)
        return run

    def was_delegated(self, run: Run, output: int) -> bool:
        # A compiled piece has tensors of its own, but it holds a single op.
        return bool(run.delegated_parts) if self.takes_ops_singly else output in run.delegated_tensors

    def _run(self, piece: Piece, choice: Choice, cases: Sequence[Arrays]) -> Run:
        return run_cases(piece.model, piece.model.signature(), choice, cases, self.timeout)
