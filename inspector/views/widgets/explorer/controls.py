"""Small pieces that the explorer's parts share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import ipywidgets

from inspector.errors import InspectorError
from inspector.views.render.document import Block, Document, Verdict
from inspector.views.render.formats import to_html

Widget = TypeVar("Widget")


def classed(widget: Widget, *names: str) -> Widget:
    """Give a widget `tfi-` classes, for explorer.css and the browser tests."""
    for name in names:
        widget.add_class(f"tfi-{name}")  # type: ignore[attr-defined]
    return widget


def bar(*widgets: Any) -> Any:
    return classed(ipywidgets.HBox(widgets), "bar")


def button(description: str, action: Callable[[], object], tooltip: str = "", **traits: Any) -> Any:
    """`description` is typeset as mathematics, so it must hold no text from a model."""
    widget = ipywidgets.Button(description=description, tooltip=tooltip or description, **traits)
    widget.on_click(lambda _: action())
    return widget


def set_visible(widget: Any, is_visible: bool) -> None:
    widget.layout.display = None if is_visible else "none"


class Pane(ipywidgets.HTML):  # type: ignore[misc]
    """Shows results. Everything in it passes through the renderer that escapes."""

    def show(self, result: object) -> None:
        self.value = "" if result is None else to_html(result)

    def say(self, *blocks: Block) -> None:
        self.show(Document("", [block for block in blocks if block]) if any(blocks) else None)

    @contextmanager
    def showing_errors(self) -> Iterator[None]:
        """An error in a callback would otherwise go to a log that nobody has open."""
        try:
            yield
        except (InspectorError, OSError) as error:
            self.say(Verdict(str(error), "bad"))


def tabs(pages: dict[str, Any]) -> Any:
    return ipywidgets.Tab(list(pages.values()), titles=list(pages))
