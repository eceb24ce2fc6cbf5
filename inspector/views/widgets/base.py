"""The base of every widget: live with a kernel, and a static document without one."""

from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets

from inspector.views.render.document import Document, describe, document_of
from inspector.views.render.formats import to_html, to_text


class App(ipywidgets.VBox):  # type: ignore[misc]
    """A column of widgets that also writes `fallback()`, a result or a Document, into the saved notebook."""

    def __init__(self, children: Sequence[Any], fallback: Callable[[], object], **traits: Any) -> None:
        self.fallback = fallback
        super().__init__(children, **traits)

    def __repr__(self) -> str:
        return to_text(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return {**super()._repr_mimebundle_(**options), "text/plain": repr(self), "text/html": to_html(self)}


@describe.register
def _(app: App) -> Document:
    return document_of(app.fallback())
