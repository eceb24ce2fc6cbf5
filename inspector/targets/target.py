"""What a target is: a name, its options, and its check."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from inspector.errors import InputError, did_you_mean
from inspector.model.model import Model
from inspector.results import Call
from inspector.targets.findings import Check
from inspector.versioning.support_table import Support


@dataclass(frozen=True)
class TargetOption:
    """A keyword of `check`, and the flag of the same name in the shell."""

    name: str
    help: str
    type: type = str
    choices: Sequence[str] | None = None


@dataclass(frozen=True)
class Target:
    name: str
    title: str
    """As it reads after "on the"."""
    checker: Callable[..., Check]
    """Gets a loaded model, and the options that were given. Only an Ethos-U's starts a process."""
    options: Sequence[TargetOption] = ()
    support: Support | None = None
    """For a runtime or an op list, what it accepts."""
    is_known_by_name: bool = False
    """Whether every installation knows it, so that a report need not store its `support`."""

    def check(self, model: Model, **options: Any) -> Check:
        known = [option.name for option in self.options]
        for name in options:
            if not known:
                raise InputError(
                    f"A check against {self.name} takes no options, but got {', '.join(options)}."
                )
            if name not in known:
                raise InputError(
                    f"A check against {self.name} has no option {name!r}.{did_you_mean(name, known)} "
                    f"Its options are {', '.join(known)}."
                )
        target = self.name if self.is_known_by_name else self.support or self.name
        call = Call("check", {"model": model, "target": target, **options})
        return replace(self.checker(model, **options), call=call)
