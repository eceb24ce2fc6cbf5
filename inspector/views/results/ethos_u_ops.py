"""What the `ethos-u` ops of a compiled model hold."""

from collections.abc import Sequence

from inspector.model.graph import Op
from inspector.model.options.decoded import LayoutError
from inspector.model.options.ethos_u import read_program
from inspector.views.render.document import Block, Cell, Verdict, capped_table
from inspector.views.render.wording import byte_size


def ethos_u_blocks(ops: Sequence[Op]) -> list[Block]:
    headers = ["subgraph", "op", "compiled for", "command stream", "flash", "scratch", "fast scratch"]
    blocks: list[Block] = [capped_table(headers, map(_ethos_u_row, ops), len(ops), "Compiled for Ethos-U")]
    if len(ops) > 1:
        blocks.append("Ops can share their flash and scratch tensors, so do not add those sizes up.")
    return blocks


def _ethos_u_row(op: Op) -> list[Cell]:
    try:
        program = read_program(op)
    except LayoutError as error:
        return [op.subgraph.index, op.index, Verdict(f"not known: {error}", "unknown"), "", "", "", ""]
    sizes = (program.command_stream_bytes, program.flash_bytes, program.scratch_bytes)
    fast_scratch = byte_size(program.fast_scratch_bytes) if program.fast_scratch_bytes else "none"
    return [op.subgraph.index, op.index, program.configuration, *map(byte_size, sizes), fast_scratch]
