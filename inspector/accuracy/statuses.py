"""The words for how a run ended and how well it agreed. Every result's statuses are made of these."""

from collections.abc import Iterable
from typing import Literal, get_args

Agreement = Literal["same", "close", "differs"]
"""Best first."""
Stop = Literal["rejected", "failed", "crashed", "timeout"]
"""How a runtime can stop on a model. Each is a measured fact about that model."""
RunStatus = Literal["ok", Stop, "unavailable"]
RowStatus = Literal[Agreement, "rounding", Stop, "unavailable"]
OpStatus = Literal["same", "rounding", "inherits", "fault", Stop, "unmeasured", "constant"]

AGREEMENTS: tuple[Agreement, ...] = get_args(Agreement)
STOPS: tuple[Stop, ...] = get_args(Stop)
PASSING = ("ok", "same", "close", "rounding")
"""With any of these, nothing stands in the user's way."""


def worst_agreement(agreements: Iterable[Agreement]) -> Agreement:
    return max(agreements, key=AGREEMENTS.index, default="same")
