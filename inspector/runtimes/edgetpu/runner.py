"""Getting a model ready for an Edge TPU."""

from inspector.diffing.tensor_matching import match_names
from inspector.errors import UnavailableError
from inspector.model.model import Model
from inspector.model.signatures import Signature
from inspector.runtimes.delegates import Delegate
from inspector.runtimes.edgetpu.compiler import compile_edgetpu, is_compiled
from inspector.runtimes.resolve import obtain
from inspector.runtimes.workers import pool
from inspector.runtimes.workers.client import WorkerFailure

TIMEOUT = 60.0


def require_device(delegate: Delegate) -> None:
    """Open the device and let it go, with no interpreter, so that none is installed for nothing."""
    try:
        runtime = obtain(delegate.on, install=False)
    except UnavailableError:
        runtime = obtain("litert")
    with pool.borrow(runtime) as worker:
        worker.loaded = None
        worker.call("open_delegate", TIMEOUT, library=delegate.library, options=delegate.options)
        worker.call("release", TIMEOUT)


def compiled_for(
    model: Model, signature: Signature, delegate: Delegate, insist: bool
) -> tuple[Model, Signature]:
    """The model to run, and its inputs and outputs under the names that they have in the original."""
    if is_compiled(model):
        return model, signature
    if signature.subgraph:
        raise UnavailableError("The Edge TPU compiler maps only the main subgraph.")
    compilation = compile_edgetpu(model, **dict(delegate.compiler_options))
    if compilation.log.outcome == "unrecognized":
        raise UnavailableError(f"The Edge TPU compiler does not run: {compilation.message}")
    if not compilation.ok:
        raise WorkerFailure(
            "timeout" if compilation.log.outcome == "timeout" else "error", "compile", compilation.message
        )
    compiled = compilation.model
    if insist and not is_compiled(compiled):
        raise UnavailableError("The compiler mapped no op, so nothing would run on the Edge TPU.")
    theirs, sides = compiled.signature(), []
    for ours, others in ((signature.inputs, theirs.inputs), (signature.outputs, theirs.outputs)):
        names = match_names(ours, others)
        if lost := [name for name in ours if name not in names]:
            raise UnavailableError(f"The compiled model has no tensor named like {lost[0]!r}.")
        sides.append({name: others[names[name]] for name in ours})
    return compiled, Signature(signature.key, 0, *sides)
