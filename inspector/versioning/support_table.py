"""One runtime's support, and the file that holds it.

Each entry of a file lists only what differs from the entry before it, so the shipped table reads as a
history of the releases.
"""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from inspector.errors import InputError
from inspector.files import atomic_write

FORMAT = 2
"""Format 1 has no `xnnpack_ops`."""

Ranges: TypeAlias = Mapping[str, tuple[int, int]]


@dataclass(frozen=True, kw_only=True, repr=False)
class Support:
    name: str
    version: str = ""
    """The version of the build that was measured, such as '2.5.0'."""
    versions: Ranges = field(default_factory=dict)
    """The lowest and highest version accepted, for each builtin op that has a kernel."""
    gaps: frozenset[str] = frozenset()
    """Versions inside those ranges that are still refused, written 'ADD v2'."""
    custom_ops: Ranges = field(default_factory=dict)
    absent_custom_ops: frozenset[str] = frozenset()
    """A runtime cannot list its custom ops. These were asked for by name, and are missing."""
    xnnpack_ops: frozenset[str] = frozenset()
    """Custom ops that have no kernel, and that the default delegate, XNNPACK, runs, each with a padding."""
    reference_versions: Ranges = field(default_factory=dict)
    reference_custom_ops: Ranges = field(default_factory=dict)
    highest_code: int | None = None
    """The last builtin code in the runtime's schema. None if it does not tell them from missing kernels."""
    dtypes: frozenset[str] = frozenset()
    refused_faults: frozenset[str] = frozenset()
    """The faults of a tensor that it will not load: 'negative_size', 'quantized_dimension'."""
    flex: bool = False
    flex_ops: frozenset[str] = frozenset()
    """The TensorFlow ops that the Flex delegate could look up. Empty if they are not known."""
    resolves_unused: bool = True
    """Whether an opcode entry that no op uses must have a kernel too."""
    reads_wide_codes: bool = True
    """Whether it reads the 32-bit `builtin_code`, or only the 8-bit field that came before."""
    reads_outside_buffers: bool = True
    """Whether it finds weights stored after the flatbuffer, as in models over 2 GB."""
    exact: bool = True
    """False when this stands in for a build that was not itself measured, such as another patch release."""
    listed: bool = False
    """True for a user's op list, which says nothing of tensor types and was never measured."""

    def accepts(self, op: str, version: int, *, custom: bool = False) -> bool:
        low, high = (self.custom_ops if custom else self.versions).get(op, (1, 0))
        return low <= version <= high and f"{op} v{version}" not in self.gaps

    def runs_flex(self, tensorflow_op: str) -> bool:
        return self.flex and (not self.flex_ops or tensorflow_op in self.flex_ops)

    def __repr__(self) -> str:
        return f"<Support {self.name!r}: {len(self.versions)} builtin ops, {len(self.custom_ops)} custom>"


_SCALARS: dict[str, Any] = {
    "name": str, "version": str, "highest_code": int | None, "flex": bool, "resolves_unused": bool,
    "reads_wide_codes": bool, "reads_outside_buffers": bool,
}  # fmt: skip
_RANGES = ("versions", "custom_ops", "reference_versions", "reference_custom_ops")
_SETS = ("gaps", "absent_custom_ops", "xnnpack_ops", "dtypes", "refused_faults", "flex_ops")


def ranges_of(accepted: Mapping[str, Iterable[int]]) -> tuple[dict[str, tuple[int, int]], frozenset[str]]:
    """From each op's accepted versions to `Support.versions` and `Support.gaps`."""
    sets = {op: set(versions) for op, versions in accepted.items()}
    ranges = {op: (min(versions), max(versions)) for op, versions in sets.items() if versions}
    gaps = (f"{op} v{v}" for op, (low, high) in ranges.items() for v in range(low, high) if v not in sets[op])
    return ranges, frozenset(gaps)


def support_as_data(support: Support) -> dict[str, Any]:
    """Every field, in types that JSON has."""
    return {name: sorted(value) if name in _SETS else value for name, value in vars(support).items()}


def support_from_data(data: Mapping[str, Any]) -> Support:
    fields = dict(data)
    for name in fields.keys() & _SETS:
        fields[name] = frozenset(data[name])
    for name in fields.keys() & _RANGES:
        fields[name] = {op: (low, high) for op, (low, high) in data[name].items()}
    return Support(**fields)


def read_table(path: Path, from_format_1: Callable[[Support], Support] = lambda same: same) -> list[Support]:
    try:
        table = json.loads(path.read_bytes())
        if table["format"] not in (1, FORMAT):
            raise InputError(
                f"{path} is in format {table['format']!r}, and this version reads up to format {FORMAT}. "
                "Upgrade tflite-inspector, or register the runtime again."
            )
        supports = [Support(name="")]
        for entry in table["runtimes"]:
            supports.append(_apply(entry, supports[-1]))
        if len(supports) == 1:
            raise ValueError("it holds no runtime")
    except (OSError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise InputError(f"{path} cannot be read ({error}). Register the runtime again.") from None
    return list(map(from_format_1, supports[1:])) if table["format"] == 1 else supports[1:]


def write_table(path: Path, supports: Iterable[Support]) -> None:
    entries, previous = [], Support(name="")
    for support in supports:
        fields = (f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in _changes(previous, support).items())
        entries.append(" {\n" + ",\n".join(fields) + "\n }")
        previous = support
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write((f'{{"format": {FORMAT}, "runtimes": [\n' + ",\n".join(entries) + "\n]}\n").encode())


def _changes(before: Support, after: Support) -> dict[str, Any]:
    entry = {name: getattr(after, name) for name in _SCALARS}
    for name in _RANGES:
        old, new = getattr(before, name), getattr(after, name)
        if changed := {op: new.get(op) for op in sorted({*old, *new}) if old.get(op) != new.get(op)}:
            entry[name] = changed
    for name in _SETS:
        old, new = getattr(before, name), getattr(after, name)
        entry |= {
            f"{name}_{how}": sorted(s) for how, s in [("added", new - old), ("removed", old - new)] if s
        }
    return entry


def _apply(entry: dict[str, Any], before: Support) -> Support:
    fields = {name: entry[name] for name in _SCALARS}
    for name, kind in _SCALARS.items():
        if not isinstance(fields[name], kind):
            raise TypeError(f"{name} has the wrong type")
    for name in _RANGES:
        ranges = fields[name] = dict(getattr(before, name))
        for op, bounds in entry.get(name, {}).items():
            if bounds is None:
                del ranges[op]
            else:
                ranges[op] = (int(bounds[0]), int(bounds[1]))
    for name in _SETS:
        members = getattr(before, name).union(entry.get(f"{name}_added", ()))
        fields[name] = members.difference(entry.get(f"{name}_removed", ()))
    return Support(**fields)
