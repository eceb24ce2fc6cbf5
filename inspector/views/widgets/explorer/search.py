"""Finding ops by what a user might remember of them."""

import re
from functools import cached_property

import numpy as np

from inspector.model.model import Model

_INDEX = re.compile(r"#?(\d{1,9})")


class Search:
    def __init__(self, model: Model) -> None:
        self._model = model

    @cached_property
    def _names(self) -> list[list[str]]:
        vectors = [subgraph.tensor_table.vectors("name") for subgraph in self._model.subgraphs]
        return [[names.text(row).casefold() for row in range(len(names))] for names in vectors]

    def rows(self, query: str) -> list[int]:
        """Positions in `model.ops`.

        "#12" is an op's index. Otherwise each word must occur in the op's name, or be its version as in
        "v3", or occur in the name of a tensor that it reads or writes.
        """
        matches = np.ones(len(self._model.op_table), bool)
        for word in query.casefold().split():
            matches &= self._matching(word)
        return np.flatnonzero(matches).tolist()

    def _matching(self, word: str) -> np.ndarray[tuple[int], np.dtype[np.bool_]]:
        model = self._model
        is_index = _INDEX.fullmatch(word)
        is_version = re.fullmatch(r"v\d+", word)
        entries = [
            opcode.index
            for opcode in model.opcode_table
            if (word == f"v{opcode.version}" if is_version else word in opcode.name.casefold())
        ]
        parts = [np.zeros(0, bool)]
        for position, subgraph in enumerate(model.subgraphs):
            table = subgraph.op_table
            if is_index:
                parts.append(np.arange(len(table)) == int(is_index[1]))
                continue
            found = np.isin(table.scalars("opcode_index"), entries)
            # Converters name tensors after ops, so tensors would drown a search for "conv_2d" or "add".
            if not any(word == model.opcode_table[entry].name.casefold() for entry in entries) and not (
                is_version and entries
            ):
                named = [index for index, name in enumerate(self._names[position]) if word in name]
                for ends in (table.vectors("inputs"), table.vectors("outputs")):
                    found[ends.rows[np.isin(ends.flat, named)]] = True
            parts.append(found)
        return np.concatenate(parts)
