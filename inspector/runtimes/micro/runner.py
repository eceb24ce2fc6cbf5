"""A build of TFLite Micro, with its reference kernels, run in a worker process."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from inspector.errors import UnavailableError, UnknownRuntimeError
from inspector.model.model import Model
from inspector.model.signatures import Signature
from inspector.runtimes.inputs.fitting import Arrays
from inspector.runtimes.inputs.store import with_progress
from inspector.runtimes.install.installable import Installable
from inspector.runtimes.micro.install import INSTALLABLES, micro_environment
from inspector.runtimes.micro.interpreter import MicroInterpreter, own_words
from inspector.runtimes.runner import Execution, Runner
from inspector.runtimes.runners.wheel import status_of
from inspector.runtimes.workers import pool
from inspector.runtimes.workers.client import WorkerFailure
from inspector.runtimes.workers.environment import Environment
from inspector.targets.micro.builds import BUILDS, require_build
from inspector.versioning.runtime_names import RuntimeName


@dataclass(frozen=True)
class MicroRunner(Runner):
    """It gives no times: reference kernels on a desktop say nothing about a microcontroller."""

    build: Installable

    resizes_inputs = False

    def execute(
        self, model: Model, signature: Signature, cases: Sequence[Arrays], timeout: float
    ) -> Execution:
        if signature.subgraph:
            raise UnavailableError(
                f"TFLite Micro has no signatures, and runs only the main subgraph. {signature.key!r} is "
                f"subgraph {signature.subgraph}: convert it as a model of its own."
            )
        for problem in model.problems if cases else ():
            if problem.kind in ("missing_values", "external_values"):
                raise UnavailableError(
                    f"{problem.message} TFLite Micro would run it on whatever its memory holds."
                )
        seen = Execution(version=self.build.version)
        with pool.borrow(self.environment()) as worker:
            interpreter = MicroInterpreter(worker, signature, timeout)
            failure = None
            try:
                seen.arena_bytes = interpreter.allocate(model)
                for case in with_progress(cases, f"Running {self.name.text}", len(cases)):
                    seen.results.append(interpreter.invoke(case))
            except WorkerFailure as error:
                failure = error
            except UnavailableError as error:
                seen.status, seen.message = "unavailable", str(error)
            log = worker.read_log()
            seen.log = interpreter.allocation_log + log
            if failure:
                _record_failure(seen, failure, own_words(log))
        return seen

    def environment(self, install: bool = True) -> Environment:
        return micro_environment(self.build.name, self.build.obtain(install=install))

    def releases(self) -> list[str]:
        return list(BUILDS)

    def install(self) -> None:
        self.build.obtain()

    @property
    def is_installed(self) -> bool:
        return self.build.is_installed

    def warm_up(self, model: Model) -> None:
        with contextlib.suppress(UnavailableError):
            pool.warm_up(self.environment(install=False))

    def examine(self) -> str:
        with pool.borrow(self.environment(install=False), reuse=False) as worker:
            return f"starts: {worker.identity['package']} {worker.identity['version']}"


def _record_failure(seen: Execution, failure: WorkerFailure, words: str) -> None:
    if failure.stage == "allocate":  # a crash or a hang is named after the call
        failure = WorkerFailure(failure.ending, "prepare", str(failure))
    seen.status, seen.stage = status_of(failure), failure.stage
    seen.message = words or str(failure)
    if failure.ending != "error" and words:
        seen.message = f"{words}\n{failure}"


def micro_runner(name: RuntimeName) -> Runner:
    require_build(name.base)
    if name.platform is not None:
        raise UnknownRuntimeError(
            f"TFLite Micro has no wheel for the platform {name.platform!r}. Name it as {name.base!r}."
        )
    if name.suffix not in (None, "reference"):
        raise UnknownRuntimeError(
            f"{name.base} has no {name.suffix!r} kernels. Its wheel holds only the reference kernels."
        )
    return MicroRunner(name, next(build for build in INSTALLABLES if build.name == name.base))
