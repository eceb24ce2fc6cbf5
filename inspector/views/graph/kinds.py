"""Broad kinds of op, which help the eye find its way about a graph. No verdict rests on them."""

import re

from inspector.model.opcodes import Opcode
from inspector.views.graph.marks import Mark, hue

_KINDS = {
    "layer": r"CONV|FULLY_CONNECTED|MATMUL|LSTM|RNN|SVDF|EMBEDDING|DOT_GENERAL",
    "pooling or reduction": r"POOL|REDUCE|^(MEAN|SUM|CUMSUM|ARG_M..|TOPK_V2)$",
    "activation or normalization": r"ELU|SOFTMAX|LOGISTIC|TANH|SWISH|NORM",
    "conversion": r"QUANT|^(BIT)?CAST|DENSIFY",
    "control flow or state": r"(IF|WHILE|CALL|CALL_ONCE|COMPOSITE)$|^VAR_|_VARIABLE|HASHTABLE",
    "shape or data movement": (
        r"SHAPE|SLICE|CONCAT|SPLIT|PACK|PAD|TRANSPOSE|GATHER|SCATTER|SQUEEZE|EXPAND|TILE|RESIZE|_TO_|BROADCAST"
        r"|REVERSE"
    ),
}


def is_layer(name: str) -> bool:
    return bool(re.search(_KINDS["layer"], name))


def kind_of(opcode: Opcode) -> Mark:
    if opcode.kind != "builtin":
        return Mark("unknown", f"{opcode.kind} op", opcode.kind)
    for number, (meaning, pattern) in enumerate(_KINDS.items()):
        if re.search(pattern, opcode.name):
            return Mark(hue(number), meaning)
    return Mark("plain", "arithmetic or other")
