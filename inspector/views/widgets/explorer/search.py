"""Finding ops by what a user might remember of them."""

import re
from functools import cached_property

import numpy as np

from inspector.model.columns import Mask
from inspector.model.model import Model
from inspector.model.opcodes import Opcode

_INDEX = re.compile(r"#?(\d{1,9})")


class Search:
    def __init__(self, model: Model) -> None:
        self._model = model

    @cached_property
    def _names(self) -> list[list[str]]:
        return [[name.casefold() for name in graph.tensor_columns.names] for graph in self._model.subgraphs]

    def rows(self, query: str) -> list[int]:
        """Positions in `model.ops`.

        "#12" is an op's index. Otherwise each word must occur in the op's name, or be its version as in
        "v3", or occur in the name of a tensor that it reads or writes.
        """
        matches = np.ones(len(self._model.ops), bool)
        for word in query.casefold().split():
            matches &= self._matching(word)
        return np.flatnonzero(matches).tolist()

    def _matching(self, word: str) -> Mask:
        model = self._model
        is_index = _INDEX.fullmatch(word)
        is_version = re.fullmatch(r"v\d+", word)

        def fits(opcode: Opcode) -> bool:
            return word == f"v{opcode.version}" if is_version else word in opcode.name.casefold()

        # Converters name tensors after ops, so too many tensors would match a search for "conv_2d" or "add".
        names_an_opcode = any(
            word in (opcode.name.casefold(), f"v{opcode.version}") for opcode in model.opcode_table
        )
        parts = [np.zeros(0, bool)]
        for subgraph in model.subgraphs:
            if is_index:
                parts.append(np.arange(len(subgraph.ops)) == int(is_index[1]))
                continue
            found = subgraph.op_columns.where(fits)
            if not names_an_opcode:
                named = np.array([word in name for name in self._names[subgraph.index]], bool)
                found |= subgraph.topology.ops_touching("inputs", named)
                found |= subgraph.topology.ops_touching("outputs", named)
            parts.append(found)
        return np.concatenate(parts)
