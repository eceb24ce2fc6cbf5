"""From a runtime's name to its environment, which is installed first if need be."""

from inspector.errors import UnavailableError
from inspector.runtimes import registrations
from inspector.runtimes.install import store
from inspector.runtimes.install.builds import Build
from inspector.runtimes.workers.environment import (
    Environment,
    included_environment,
    installed_environment,
    own_environment,
)
from inspector.versioning.runtime_names import parse_runtime_name


def obtain(name: str, *, install: bool = True) -> Environment:
    """Raises UnavailableError, with the reason, if it cannot be had."""
    if name == "litert":
        return included_environment()
    if registrations.is_registered(name):
        registration = registrations.read_registration(name)
        if registration["kind"] != "python":
            raise UnavailableError(f"{name} is a delegate, and no other can be loaded into it.")
        return own_environment(name, registration)
    if name != "patched":
        return Build.named(parse_runtime_name(name)).environment(install=install)
    if record := store.installed(name):
        return installed_environment(name, record["python"])
    if not install:
        raise UnavailableError(f"{name} is not installed.")
    # The installers are imported only now: they take longer to import than a warm run takes.
    from inspector.runtimes.install.patched import build_patched

    return build_patched(rebuild=False).runtime
