"""Lists of ops and tensors, which can be filtered and turned into DataFrames."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, overload

from inspector.display import Displayable
from inspector.errors import InputError, did_you_mean

if TYPE_CHECKING:
    import pandas as pd

    from inspector.model.graph import Op, Tensor  # noqa: F401  (OpList names it in a string)

Item = TypeVar("Item")


class Handles(Sequence[Item]):
    """A list whose items are made when they are asked for."""

    columns: ClassVar[dict[str, Callable[[Any], Any]]] = {}

    def __init__(self, make: Callable[[int], Item], indices: Sequence[int]) -> None:
        self._make = make
        self.indices = indices

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[Item]:
        return map(self._make, self.indices)

    @overload
    def __getitem__(self, key: int) -> Item: ...
    @overload
    def __getitem__(self, key: slice) -> Self: ...
    def __getitem__(self, key: int | slice) -> Item | Self:
        if isinstance(key, slice):
            return type(self)(self._make, self.indices[key])
        return self._make(self.indices[key])

    def take(self, places: Iterable[int]) -> Self:
        return type(self)(self._make, [self.indices[place] for place in places])

    def filter(self, test: Callable[[Item], object] | str | None = None, /, **wanted: Any) -> Self:
        """The items that pass a function, or have a name, and whose columns have the wanted values.

        Text may hold the wildcards * and ?. A list or set stands for any of its members.
        """
        if isinstance(test, str):
            test, wanted = None, wanted | {"name": test}
        for column in wanted:
            if column not in self.columns:
                raise InputError(
                    f"There is no column {column!r}.{did_you_mean(column, self.columns)} "
                    f"The columns are {', '.join(self.columns)}."
                )
        return self.take(
            place
            for place, item in enumerate(self)
            if all(_matches(self.columns[column](item), value) for column, value in wanted.items())
            and (test is None or test(item))
        )

    def records(self) -> list[dict[str, Any]]:
        return [{column: read(item) for column, read in self.columns.items()} for item in self]

    def to_dataframe(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.records(), columns=list(self.columns))


def _matches(value: Any, wanted: Any) -> bool:
    if isinstance(value, tuple) and isinstance(wanted, list) and list(value) == wanted:
        return True  # a shape, written as a list
    if isinstance(wanted, list | set | frozenset):
        return any(_matches(value, choice) for choice in wanted)
    if isinstance(wanted, str) and isinstance(value, str):
        return fnmatchcase(value, wanted.replace("[", "[[]"))  # brackets are common in tensor names
    return bool(value == wanted)


def _dtypes(tensors: Sequence[Tensor | None]) -> tuple[str | None, ...]:
    return tuple(tensor.dtype if tensor else None for tensor in tensors)


class OpList(Displayable, Handles["Op"]):
    view = "graph_parts"
    columns: ClassVar[dict[str, Callable[[Any], Any]]] = {
        "subgraph": lambda op: op.subgraph.index,
        "index": lambda op: op.index,
        "name": lambda op: op.name,
        "version": lambda op: op.version,
        "kind": lambda op: op.opcode.kind,
        "dtype": lambda op: next(iter(_dtypes(op.outputs)), None),
        "inputs": lambda op: op.input_indices,
        "outputs": lambda op: op.output_indices,
        "input_dtypes": lambda op: _dtypes(op.inputs),
        "output_dtypes": lambda op: _dtypes(op.outputs),
        "options": lambda op: op.options,
    }


class TensorList(Displayable, Handles["Tensor"]):
    view = "graph_parts"
    columns: ClassVar[dict[str, Callable[[Any], Any]]] = {
        "subgraph": lambda tensor: tensor.subgraph.index,
        "index": lambda tensor: tensor.index,
        "name": lambda tensor: tensor.name,
        "dtype": lambda tensor: tensor.dtype,
        "shape": lambda tensor: tensor.shape_signature,
        "is_constant": lambda tensor: tensor.is_constant,
        "is_variable": lambda tensor: tensor.is_variable,
        "is_quantized": lambda tensor: bool(tensor.quantization or tensor.blockwise),
        "per_channel": lambda tensor: bool((q := tensor.quantization) and q.per_channel),
        "scale": lambda tensor: (q := tensor.quantization) and q.scale,
        "zero_point": lambda tensor: (q := tensor.quantization) and q.zero_point,
        "nbytes": lambda tensor: tensor.nbytes,
    }
