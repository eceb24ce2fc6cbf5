"""Figures that show themselves in a notebook, without pyplot's global state."""

import io

from matplotlib.figure import Figure

from inspector.views.document import printable


class Plot(Figure):
    def png(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", metadata={"Software": None})
        return image.getvalue()

    _repr_png_ = png


def new_plot(width: float, height: float) -> Plot:
    return Plot(figsize=(width, height), dpi=100, layout="constrained", facecolor="white")


def label(text: str, limit: int = 60) -> str:
    """A name for matplotlib, which would otherwise typeset what lies between dollar signs."""
    return printable(text if len(text) <= limit else text[: limit - 1] + "…").replace("$", r"\$")
