"""What `atlas` gives. Reading it starts no process, and builds a model only when a cell is asked for one."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from inspector.display import Displayable
from inspector.errors import InputError, InspectorError
from inspector.model.model import Model
from inspector.results import Basis, Result
from inspector.versioning.atlas.faults import Fault, faults, needs_low_stamp
from inspector.versioning.atlas.table import Outcome, Rows, Status, Variant, shipped_table

if TYPE_CHECKING:
    from inspector.investigate.atlas.specimens import Specimen


@dataclass(frozen=True, repr=False)
class AtlasCell(Displayable):
    """One variant on one runtime. The fields after `runtime` are those of an `Outcome`."""

    view = "atlas"

    variant: Variant
    runtime: str
    status: Status
    message: str = ""
    error: float = 0.0
    only_at_edges: bool = False

    @property
    def outcome(self) -> Outcome:
        return Outcome(self.status, self.message, self.error, self.only_at_edges)

    @property
    def needs_low_stamp(self) -> bool:
        """Whether the runtime would refuse the node if it declared the version that it needs."""
        return needs_low_stamp(self.variant, self.runtime)

    @cached_property
    def _specimen(self) -> "Specimen":
        from inspector.investigate.atlas.specimens import specimens

        for specimen in specimens(self.variant.op):
            if specimen.variant.name == self.variant.name:
                return specimen
        raise InspectorError(
            f"The table has a {self.variant.op} that is no longer generated. Run `make atlas`."
        )

    @cached_property
    def model(self) -> Model:
        return self._specimen.model()

    @property
    def cases(self) -> list[dict[str, NDArray[Any]]]:
        """The inputs: ordinary values, and then extreme ones."""
        return self._specimen.named_cases(self.model)

    @property
    def expected(self) -> list[dict[str, NDArray[Any]]]:
        """The outputs by the op's definition, as real values. NaN where it allows any."""
        names = self.model.signature().outputs
        return [
            {name: each.values for name, each in zip(names, case, strict=True)}
            for case in self._specimen.expected
        ]

    def measure(self, on: str | None = None) -> "AtlasCell":
        """Run and judge it now, on its own runtime or any other, such as a device or a build of yours."""
        from inspector.investigate.atlas.asking import Asker, outcome_of

        runtime = on or self.runtime
        (answer,) = Asker(runtime).ask([self._specimen])
        return AtlasCell(self.variant, runtime, *outcome_of(self._specimen, answer, runtime))

    def reproduce(self) -> Result:
        """For `report`: a comparison with a runtime that is right, or a plain run if there is none."""
        from inspector.accuracy.tolerance import Tolerance
        from inspector.investigate.atlas.asking import arithmetic_of
        from inspector.investigate.compare.compare import compare
        from inspector.runtimes.run import run

        row = shipped_table().rows(self.variant.op)[self.variant]
        preferred = ("litert:reference", "litert", *reversed(list(row)))
        right = [name for name in preferred if name != self.runtime and row[name].status == "right"]
        right.sort(key=lambda name: "@" in name or ":gpu" in name)  # these need large installs
        if not right:
            return run(self.model, self.runtime, cases=self.cases)
        bound = max(
            each.bound(arithmetic_of(self.runtime)) for case in self._specimen.expected for each in case
        )
        return compare(
            self.model, [right[0], self.runtime], cases=self.cases, tolerance=Tolerance(atol=bound)
        )

    def save(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write the model, its inputs and the expected outputs. The arrays hold the cases on a first axis."""
        from inspector.runtimes.inputs.array_files import write_cases

        model_path = Path(folder).expanduser() / self.model.name
        paths = [model_path, model_path.with_suffix(".inputs.npz"), model_path.with_suffix(".expected.npz")]
        try:
            model_path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"The folder {model_path.parent} cannot be made: {error.strerror}.") from None
        self.model.save(model_path)
        write_cases(paths[1], self.cases)
        write_cases(
            paths[2], [{name: np.asarray(each) for name, each in case.items()} for case in self.expected]
        )
        return paths


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Atlas(Result):
    """Some variants on some runtimes, as they were measured for this release of the package."""

    view = "atlas"

    op: str | None
    """None for the whole atlas."""
    runtimes: tuple[str, ...]
    rows: Mapping[str, Rows] = field(metadata={"json": False})
    """For each op, the outcomes of the chosen variants."""

    @property
    def ok(self) -> bool:
        """Whether it was measured, and no cell is wrong or crashes. An error message is no fault."""
        return self.basis == "measured" and self.counts.keys().isdisjoint(("wrong", "crashes"))

    @property
    def basis(self) -> Basis:
        return "measured" if self.counts.keys() - {"unmeasured", "unjudged"} else "unknown"

    @property
    def variants(self) -> tuple[Variant, ...]:
        return tuple(variant for rows in self.rows.values() for variant in rows)

    @cached_property
    def cells(self) -> tuple[AtlasCell, ...]:
        return tuple(
            AtlasCell(variant, runtime, *row[runtime])
            for rows in self.rows.values()
            for variant, row in rows.items()
            for runtime in self.runtimes
        )

    @cached_property
    def counts(self) -> Mapping[Status, int]:
        """How many cells have each status."""
        every_row = (row for rows in self.rows.values() for row in rows.values())
        return Counter(row[runtime].status for row in every_row for runtime in self.runtimes)

    @cached_property
    def faults(self) -> tuple[Fault, ...]:
        """The wrong cells, gathered."""
        return tuple(fault for rows in self.rows.values() for fault in faults(rows, self.runtimes))
