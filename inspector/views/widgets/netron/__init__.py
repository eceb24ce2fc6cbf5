"""The Netron viewer inside a notebook cell."""

from inspector.views.widgets.netron.viewer import netron

__all__ = ["netron"]
