"""Every exception that the package raises on purpose."""

import difflib
from collections.abc import Iterable


class InspectorError(Exception):
    """The root of our exceptions. The message names the cause and, where there is one, the next step."""

    def _render_traceback_(self) -> list[str]:
        # IPython's hook: the message says everything, and our stack frames would only hide it.
        return [f"{type(self).__name__}: {self}"]


class ModelError(InspectorError):
    """The file is missing, damaged or not a model, or cannot be written."""


class InputError(InspectorError):
    """The arguments or input arrays do not fit the model."""


class UnknownRuntimeError(InspectorError):
    """No runtime has this name."""


class UnavailableError(InspectorError):
    """The runtime exists, but cannot be installed or used here."""


class BuildError(UnavailableError):
    """The patched TensorFlow could not be built, or failed its checks."""


class RunError(InspectorError):
    """Outputs were asked of a run that produced none."""


class ConversionError(InspectorError):
    """The converter refused the source or died. `log` holds what it printed."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, with a leading space; empty if none is near."""
    nearest = difflib.get_close_matches(word, list(choices), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


class NoFailureError(InspectorError):
    """The model does not fail, so there is nothing to reduce."""
