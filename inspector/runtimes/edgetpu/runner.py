"""A real Edge TPU: libedgetpu as a delegate, and the compiler for models that need it."""

import platform
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from inspector.diffing.tensor_matching import match_names
from inspector.errors import InputError, UnavailableError
from inspector.model.edit.slicing import Piece
from inspector.model.graph import Tensor
from inspector.model.model import Model
from inspector.model.signatures import Signature
from inspector.runtimes.edgetpu.compiler import compile_edgetpu, is_compiled
from inspector.runtimes.inputs.fitting import Arrays
from inspector.runtimes.install.defaults import default_edgetpu_interpreter
from inspector.runtimes.result import Run
from inspector.runtimes.runner import PieceRunner
from inspector.runtimes.runners.delegate import DelegateRunner, delegate_settings
from inspector.runtimes.runners.wheel import WheelRunner, status_of
from inspector.runtimes.workers.client import WorkerFailure
from inspector.runtimes.workers.interpreter import InterpreterSettings
from inspector.targets.edgetpu.mapping import EdgeTpuMapping
from inspector.versioning.runtime_names import RuntimeName

LINUX_LIBRARY = "libedgetpu.so.1"
_OTHER_LIBRARIES = {"Darwin": "libedgetpu.1.dylib", "Windows": "edgetpu.dll"}
EDGETPU_INTERPRETER = default_edgetpu_interpreter()

_DEVICE = re.compile(r"(usb|pci)?(:\d+)?", re.ASCII)


def edgetpu_library() -> str:
    return _OTHER_LIBRARIES.get(platform.system(), LINUX_LIBRARY)


def device_options(device: str) -> dict[str, str]:
    # libedgetpu gives one and the same error for a misspelt device and a missing one.
    if not _DEVICE.fullmatch(device):
        raise InputError(f"{device!r} is not an Edge TPU device. Use usb, pci, :N, usb:N or pci:N.")
    return {"device": device} if device else {}


def edgetpu_runner(name: RuntimeName, record: Mapping[str, Any] | None = None) -> "EdgeTpuRunner":
    """`record` is the user's registration, if there is one. The name's suffix is a device."""
    record = record or {"library": edgetpu_library(), "on": EDGETPU_INTERPRETER}
    options = record.get("options", {})
    if name.suffix is not None:
        options = device_options(f":{name.suffix}" if name.suffix.isdigit() else name.suffix)
    settings = delegate_settings(replace(name, suffix=None), record["library"], options)
    return EdgeTpuRunner(name, record["on"], settings, record.get("compiler_options", {}))


@dataclass(frozen=True)
class EdgeTpuRunner(DelegateRunner):
    compiler_options: Mapping[str, Any]

    def _as_loaded(self, model: Model, signature: Signature) -> tuple[Model, Signature]:
        self.open_and_release()
        if is_compiled(model):
            return model, signature
        if signature.subgraph:
            raise UnavailableError("The Edge TPU compiler maps only the main subgraph.")
        compiled = self._compile(model)
        theirs = compiled.signature()
        inputs, outputs = (
            _renamed(theirs.inputs, signature.inputs),
            _renamed(theirs.outputs, signature.outputs),
        )
        return compiled, Signature(signature.key, 0, inputs, outputs)

    def _compile(self, model: Model) -> Model:
        compilation = compile_edgetpu(model, **self.compiler_options)
        outcome = compilation.log.outcome
        if outcome == "unrecognized":
            raise UnavailableError(f"The Edge TPU compiler does not run: {compilation.message}")
        if not compilation.ok:
            raise WorkerFailure(
                "timeout" if outcome == "timeout" else "error", "compile", compilation.message
            )
        if self.settings.required and not is_compiled(compilation.model):
            raise UnavailableError("The compiler mapped no op, so nothing would run on the Edge TPU.")
        return compilation.model

    def _explain(self, failure: WorkerFailure) -> str:
        library, message = self.settings.library, super()._explain(failure)
        if failure.ending == "error" and failure.stage == "library":
            return f"{message} Install Coral's libedgetpu, or name it with register_edgetpu(library=...)."
        if failure.ending == "error" and failure.stage == "delegate":
            device = dict(self.settings.options).get("device")
            place = f" at {device!r}" if device else ""
            return (
                f"{library} found no usable Edge TPU{place}. Check that it is plugged in, that no other "
                "program holds it, and that you may open it (group plugdev or apex)."
            )
        if status_of(failure) == "crashed" or "in custom op handler" in message:
            return f"{message} {library} may have been built for another TFLite than {self.host}."
        return message

    def piece_runner(self, timeout: float, whole: Run | None = None) -> PieceRunner:
        mapping = None
        if whole is not None and not is_compiled(whole.model):
            mapping = compile_edgetpu(whole.model, **self.compiler_options).mapping
        return _PiecesAsMapped(self.with_settings(required=""), timeout, mapping)


class _PiecesAsMapped(PieceRunner):
    """Each op runs where the compiler put it in the whole model."""

    holds_a_device = True
    takes_ops_singly = True  # the compiler leaves all after its first cut on the CPU

    def __init__(self, runner: EdgeTpuRunner, timeout: float, mapping: EdgeTpuMapping | None) -> None:
        super().__init__(runner, timeout)
        self.mapping = mapping
        self._cpu = WheelRunner(runner.name, runner.host, InterpreterSettings(runner.settings.kernels))

    def run(self, piece: Piece, cases: Sequence[Arrays]) -> Run:
        if self.mapping is not None and {op.index for op in self.mapping.on_cpu}.issuperset(piece.ops):
            return self._run_on(self._cpu, piece, cases)
        return super().run(piece, cases)

    def was_delegated(self, run: Run, output: int) -> bool:
        # A compiled piece has tensors of its own, but it holds a single op.
        return bool(run.delegated_parts)


def _renamed(compiled: Mapping[str, Tensor], original: Mapping[str, Tensor]) -> dict[str, Tensor]:
    names = match_names(original, compiled)
    if lost := [name for name in original if name not in names]:
        raise UnavailableError(f"The compiled model has no tensor named like {lost[0]!r}.")
    return {name: compiled[names[name]] for name in original}
