"""The steps of a conversion, put together from the folder that record_task.py leaves."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from inspector.conversion.tracing import passes
from inspector.conversion.tracing.dumps import read_dumps
from inspector.conversion.tracing.exported import Exported, from_ir, from_model
from inspector.conversion.tracing.ir import IrReader, Snapshot
from inspector.conversion.tracing.passes import Stage
from inspector.conversion.tracing.replay import Moment, replay
from inspector.display import Displayable
from inspector.model.loading import load
from inspector.model.model import Model

_HIDDEN = {"json": False}


@dataclass(frozen=True, repr=False, eq=False)
class Pass(Displayable):
    """One pass over the whole program, or a step between passes."""

    view = "trace"

    index: int
    name: str
    stage: Stage
    changed: bool
    """Whether the IR reads differently afterwards. The values of large constants are not seen."""
    added: Counter[str]
    """Ops by name, net. Constants and terminators are not counted."""
    removed: Counter[str]
    is_gap: bool
    """Not a traced pass: only what went in and what came out is known."""
    failed: bool
    purpose: str
    before: Snapshot = field(metadata=_HIDDEN)
    after: Snapshot = field(metadata=_HIDDEN)

    @property
    def ir(self) -> str:
        """The program after this step. Once it is a flatbuffer, a listing of its ops and their versions."""
        return "\n".join(self.after.lines())

    @property
    def ops(self) -> Counter[str]:
        return Counter(self.after.counts)


class Steps:
    def __init__(self) -> None:
        self.passes: list[Pass] = []
        self.exported: Exported | None = None
        self._state = Snapshot({})

    def read(self, folder: Path, final: Model | None) -> None:
        for phase in sorted(folder.glob("[0-9]*-*")):
            self._read_phase(phase, phase.name.partition("-")[2])
        if final is not None:
            exported = self._follow(final)
            if not (state := exported.snapshot()).reads_as(self._state):
                self._add(passes.FINISH, "export", state, is_gap=True)

    def _read_phase(self, folder: Path, phase: str) -> None:
        is_first = phase == "convert"
        if is_first:
            self.exported = None  # the converter starts again after some errors
        moments = replay(read_dumps(folder, IrReader(self.exported.aliases() if self.exported else {})))
        stage: Stage = "before variable freezing" if is_first else "quantization"
        for position, moment in enumerate(moments):
            stage = passes.next_stage(stage, moment.name)
            name = moment.name or _gap_name(moments, position, is_first)
            self._add(name, stage, moment.snapshot, is_gap=not moment.name, failed=moment.kind == "failed")
        if moments and moments[-1].kind == "failed":
            return
        name = passes.EXPORT if moments else passes.PHASE_NAMES[phase]
        stage = "export" if moments or phase in ("set_io_types", "sparsify") else stage
        if not (folder / "model.tflite").exists():
            self._add(name, stage, self._state, is_gap=True, failed=True)
            return
        if moments:
            self.exported = None
        model = load((folder / "model.tflite").read_bytes())
        self._add(name, stage, self._follow(model).snapshot(), is_gap=True)

    def _follow(self, model: Model) -> Exported:
        self.exported = from_model(model, self.exported) if self.exported else from_ir(model, self._state)
        return self.exported

    def _add(self, name: str, stage: Stage, state: Snapshot, *, is_gap: bool, failed: bool = False) -> None:
        before = self._state
        changed = not state.reads_as(before)
        # An unchanged snapshot is shared, unless its locations moved.
        self._state = after = state if changed or state != before else before
        self.passes.append(
            Pass(
                index=len(self.passes),
                name=name,
                stage=stage,
                changed=changed,
                added=after.counts - before.counts,
                removed=before.counts - after.counts,
                is_gap=is_gap,
                failed=failed,
                purpose=passes.purpose_of(name),
                before=before,
                after=after,
            )
        )


def _gap_name(moments: list[Moment], position: int, is_first_phase: bool) -> str:
    if position == 0:
        return passes.IMPORT if is_first_phase else passes.REIMPORT
    lost = moments[position - 1].snapshot.counts - moments[position].snapshot.counts
    return passes.FREEZE if lost.keys() & {"tf.VarHandleOp", "tf.ReadVariableOp"} else passes.BETWEEN
