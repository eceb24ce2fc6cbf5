"""Figures that show themselves in a notebook, without pyplot's global state."""

import io
import os
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from inspector.files import atomic_write
from inspector.views.render.document import printable


class Plot(Figure):
    def savefig(self, fname: Any, **options: Any) -> None:
        """As matplotlib's, but a file that is there is replaced only by a whole picture."""
        if not isinstance(fname, str | os.PathLike):
            super().savefig(fname, **options)
            return
        path = Path(fname).expanduser()
        if not path.suffix and "format" not in options:
            path = path.with_suffix(".png")
        options.setdefault("format", path.suffix[1:].lower())
        with atomic_write(path) as file:
            super().savefig(file, **options)

    def png(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", metadata={"Software": None})
        return image.getvalue()

    _repr_png_ = png


def new_plot(width: float, height: float) -> Plot:
    return Plot(figsize=(width, height), dpi=100, layout="constrained", facecolor="white")


def label(text: str, limit: int = 60) -> str:
    """A name for matplotlib, which would otherwise typeset what is between dollar signs."""
    return printable(text if len(text) <= limit else text[: limit - 1] + "…").replace("$", r"\$")
