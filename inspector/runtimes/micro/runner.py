from inspector.errors import UnknownRuntimeError
from inspector.runtimes.runner import Runner
from inspector.versioning.runtime_names import RuntimeName


def micro_runner(name: RuntimeName) -> Runner:
    raise UnknownRuntimeError(f"There is no runtime {name.text!r}.")
