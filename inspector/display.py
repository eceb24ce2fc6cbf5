"""The one hook through which results reach `views`, which sits above them."""

from importlib import import_module
from typing import Any, ClassVar


def call_view(module: str, function: str, *arguments: Any, **options: Any) -> Any:
    """Call a function of `inspector.views.<module>`, importing it only now."""
    return getattr(import_module(f"inspector.views.{module}"), function)(*arguments, **options)


class Displayable:
    """A result that shows itself. Declare dataclasses with `repr=False`, to keep this `__repr__`."""

    __slots__ = ()

    view: ClassVar[str] = ""
    """The module of `views.results` that registers `describe` for this class, if not its own."""

    def __repr__(self) -> str:
        return str(call_view("render.formats", "to_text", self))

    def _repr_html_(self) -> str:
        return str(call_view("render.formats", "to_html", self))
