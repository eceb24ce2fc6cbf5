"""Drawing a model's graph: fold it, lay it out, colour it."""

from inspector.views.graph.picture import Graph, graph

__all__ = ["Graph", "graph"]
