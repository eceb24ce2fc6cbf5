"""What makes an agreement say less than it seems to."""

from collections.abc import Iterator, Sequence

import numpy as np

from inspector.investigate.compare.expected import Series
from inspector.investigate.compare.result import Row
from inspector.notes import Note, NoteKind


def blind_spots(wanted: Series, rows: Sequence[Row], has_expected: bool) -> Iterator[Note]:
    ran = sum(row.run.ok for row in rows)
    if ran == 1 and not has_expected:
        yield NoteKind.ONE_RUNTIME()
    if ran and not any(value.size for values in wanted.values() for value in values):
        yield NoteKind.NO_OUTPUT_VALUES()
        return
    for name, values in wanted.items():
        if values[0].dtype.kind == "f" and all(value.size and np.isnan(value).all() for value in values):
            yield NoteKind.OUTPUT_ALWAYS_NAN(name=name)
        elif len(values) > 1 and all(np.array_equal(values[0], value) for value in values[1:]):
            yield NoteKind.OUTPUT_CONSTANT(name=name)
    for name in rows[0].run.signature.outputs:
        if has_expected and name not in wanted:
            yield NoteKind.NOT_EXPECTED(name=name)
    yield from _coarse_outputs(wanted, rows)


def _coarse_outputs(wanted: Series, rows: Sequence[Row]) -> Iterator[Note]:
    """Where a step is so large, as after a bad calibration, that even a constant would be close."""
    for error in (error for row in rows for error in row.errors if error.status == "close"):
        if error.max_error and error.max_steps:
            step = error.max_error / error.max_steps
            spread = np.ptp(np.concatenate([value.ravel() for value in wanted[error.name]]).astype(float))
            if 0 < spread <= 2 * step:
                yield NoteKind.OUTPUT_COARSE(name=error.name, spread=spread, step=step)
