"""A runtime with an external delegate loaded into it."""

from collections.abc import Mapping
from dataclasses import dataclass

from inspector.errors import UnavailableError, UnknownRuntimeError
from inspector.model.model import Model
from inspector.runtimes.install.obtain import obtain
from inspector.runtimes.runners.wheel import WheelRunner
from inspector.runtimes.workers import pool
from inspector.runtimes.workers.client import WorkerFailure
from inspector.runtimes.workers.interpreter import InterpreterSettings
from inspector.versioning.runtime_names import RuntimeName

OPEN_TIMEOUT = 60.0


def delegate_settings(name: RuntimeName, library: str, options: Mapping[str, str]) -> InterpreterSettings:
    """XNNPACK is kept away from an external delegate, so that what was delegated is that delegate's work."""
    name.require_this_machine()
    kernels = "optimized" if name.suffix is None else name.kernels()
    if kernels == "xnnpack":
        raise UnknownRuntimeError(f"{name.base} has no 'xnnpack' kernels: it has a delegate of its own.")
    return InterpreterSettings(kernels, library, tuple(options.items()), required=library)


@dataclass(frozen=True)
class DelegateRunner(WheelRunner):
    def _explain(self, failure: WorkerFailure) -> str:
        if failure.ending == "error" and failure.stage == "library":
            return f"{self.settings.library} cannot be loaded ({failure})."
        if failure.ending == "error" and failure.stage == "delegate":
            return f"{self.settings.library} would not make a delegate: {failure}."
        return str(failure)

    def open_and_release(self) -> str:
        """With no interpreter, so that none is installed if the device is missing. Gives the runtime used."""
        used = self.host if self.is_installed else "litert"
        with pool.borrow(obtain(used)) as worker:
            worker.loaded = None
            worker.call(
                "open_delegate", OPEN_TIMEOUT, library=self.settings.library, options=self.settings.options
            )
            worker.call("release", OPEN_TIMEOUT)
        return used

    def warm_up(self, model: Model) -> None:
        """The delegate may turn out to be missing, so nothing is started for it."""

    def examine(self) -> str:
        try:
            used = self.open_and_release()
        except WorkerFailure as failure:
            raise UnavailableError(self._explain(failure)) from None
        opens = f"{self.settings.library} opens in {used}"
        return opens if used == self.host else f"{opens}; its own runtime is not installed, and was not tried"
