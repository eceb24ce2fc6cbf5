"""What `reduce` gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from inspector.accuracy.tolerance import Tolerance
from inspector.investigate.compare.result import Comparison
from inspector.investigate.reduce.failures import Failure
from inspector.model.graph import Op
from inspector.model.model import Model
from inspector.notes import Note
from inspector.results import Basis, Result
from inspector.runtimes.inputs.fitting import Arrays


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Reduction(Result):
    """A small model that fails as the original does."""

    view = "reduction"

    model: Model
    """The small model. It holds the original's weights for these ops."""
    original: Model
    ops: tuple[Op, ...]
    """The original's ops that were kept."""
    cases: tuple[Arrays, ...] = field(metadata={"json": False})
    """Inputs on which `model` fails, to be run in order. There are several only if it keeps state."""
    on: tuple[str, ...]
    """The reference, if there is one, and the runtime that fails. Empty for a predicate or the compiler."""
    failure: Failure
    """As the small model shows it."""
    original_failure: Failure
    comparison: Comparison | None
    """Of the small model, on `on` and `cases`."""
    tolerance: Tolerance
    is_minimal: bool
    """Whether the failure was seen to go with the removal of any one op."""
    trials: int
    notes: tuple[Note, ...]

    @property
    def inputs(self) -> Arrays:
        return self.cases[-1] if self.cases else {}

    @property
    def ok(self) -> bool:
        """Never: a reduction is a failure, made small."""
        return False

    @property
    def basis(self) -> Basis:
        return "measured"

    def reported_parts(self) -> Sequence[object]:
        """Never the original. A predicate is the user's code, so only its small model can go along."""
        if self.comparison is not None:
            return [self.comparison]
        return [self] if self.call else [self.model]
