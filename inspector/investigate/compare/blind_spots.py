"""What makes an agreement say less than it seems to."""

from collections.abc import Iterator, Sequence

from inspector.accuracy.tasks.task import Task
from inspector.investigate.compare.reference import Reference
from inspector.investigate.compare.result import Comparison, Row
from inspector.model.calls import with_callees
from inspector.notes import Note, NoteKind
from inspector.wording import some


def blind_spots(reference: Reference, rows: Sequence[Row], tasks: Sequence[Task]) -> Iterator[Note]:
    ran = sum(row.run.ok for row in rows)
    if ran == 1 and reference.run is not None:
        yield NoteKind.ONE_RUNTIME()
    if ran and all(spread.is_empty for spread in reference.spreads.values()):
        yield NoteKind.NO_OUTPUT_VALUES()
        return
    # A detector's count is constant by design, and a task that was not exercised says so in its own terms.
    explained = {name for task in tasks if task.kind == "boxes" for name in task.outputs[1:]}
    explained.update(name for row in rows for name in row.task_agreement.unexercised)
    for name, spread in reference.spreads.items():
        if spread.is_always_nan:
            yield NoteKind.OUTPUT_ALWAYS_NAN(name=name)
        elif spread.is_constant and name not in explained:
            yield NoteKind.OUTPUT_CONSTANT(name=name)
    for name in reference.signature.outputs:
        if name not in reference.names:
            yield NoteKind.NOT_EXPECTED(name=name)
    yield from _coarse_outputs(reference, rows)
    yield from (note for row in rows for note in row.task_agreement.notes)


def shared_faults(comparison: Comparison) -> list[Note]:
    """Two runtimes often have the same wrong kernel, and then agree."""
    reference = comparison.reference_row
    if reference is None or not any(row.ok and row is not reference for row in comparison.rows):
        return []
    from inspector.targets.release.known_faults import known_faults  # the searches need no checks

    model = reference.run.model
    reached = {each.index for each in with_callees(model.subgraphs[reference.run.signature.subgraph])}
    faults = known_faults(model, reference.runtime)
    names = {model.subgraphs[at].ops[index].name for at, index in faults if at in reached}
    if not names:
        return []
    return [NoteKind.FAULTY_REFERENCE(reference=reference.runtime, ops=some(sorted(names)))]


def _coarse_outputs(reference: Reference, rows: Sequence[Row]) -> Iterator[Note]:
    """Where a step is so large, as after a bad calibration, that even a constant would be close."""
    for error in (error for row in rows for error in row.errors if error.status == "close"):
        if error.max_error and error.max_steps:
            step, spread = error.max_error / error.max_steps, reference.spreads[error.name]
            if spread.is_lost_in(step):
                yield NoteKind.OUTPUT_COARSE(name=error.name, spread=spread.width, step=step)
