"""What an `ethos-u` op holds. Its options say nothing: Vela puts everything into its first four inputs."""

import struct
from dataclasses import dataclass
from typing import TYPE_CHECKING

from inspector.errors import ModelError
from inspector.model.options.decoded import LayoutError

if TYPE_CHECKING:
    from inspector.model.graph import Op, Tensor
    from inspector.model.model import Model

ETHOS_U_OP = "ethos-u"
OWN_INPUTS = 4
"""The command stream, the constants, the scratch area and the fast one. The model's own tensors follow."""

_PRODUCTS = {0: "ethos-u55", 1: "ethos-u65", 2: "ethos-u85"}
_CONFIG_ACTION = 1
_HEADER_SIZE = 48


@dataclass(frozen=True, kw_only=True)
class EthosUProgram:
    """Sizes are in bytes."""

    configuration: str
    """The NPU that it was compiled for, such as 'ethos-u55-128'."""
    architecture: str
    """The version of the NPU's command set."""
    driver_format: str
    command_stream_bytes: int
    flash_bytes: int
    """The encoded weights, scales and tables."""
    scratch_bytes: int
    fast_scratch_bytes: int
    """0 where the op has one scratch tensor for both."""


def is_compiled_by_vela(model: "Model") -> bool:
    return any(opcode.name == ETHOS_U_OP for opcode in model.opcodes)


def vela_version_of(model: "Model") -> str | None:
    """Older releases of Vela write it into the file."""
    return model.metadata.get("vela_version", b"")[:40].rstrip(b"\0").decode(errors="replace") or None


def read_program(op: "Op") -> EthosUProgram:
    """Raises LayoutError unless the op is as Vela writes it."""
    own = [tensor for tensor in op.inputs[:OWN_INPUTS] if tensor is not None]
    if len(own) < OWN_INPUTS:
        raise LayoutError(f"it lacks one of its first {OWN_INPUTS} inputs")
    commands, flash, scratch, fast_scratch = own
    header = _header(commands)
    config, identity = _registers(header)
    product, macs = config >> 28, 1 << (config & 0xF)
    if product not in _PRODUCTS:
        raise LayoutError(f"its command stream is for product {product}, which we do not know")
    return EthosUProgram(
        configuration=f"{_PRODUCTS[product]}-{macs}",
        architecture=f"{identity >> 28}.{identity >> 20 & 0xFF}.{identity >> 16 & 0xF}",
        driver_format=header[:4].decode(),
        command_stream_bytes=commands.nbytes,
        flash_bytes=flash.nbytes,
        scratch_bytes=_length(scratch),
        fast_scratch_bytes=0 if fast_scratch.index == scratch.index else _length(fast_scratch),
    )


def _length(area: "Tensor") -> int:
    return area.shape[0] if area.shape else 0


def _header(commands: "Tensor") -> bytes:
    if not commands.is_constant:
        raise LayoutError("its command stream is empty")
    try:
        return bytes(commands.raw[:_HEADER_SIZE])
    except ModelError:
        raise LayoutError("its command stream is damaged") from None


def _registers(header: bytes) -> tuple[int, int]:
    """The CONFIG and ID registers that the program expects. Arm's driver compares them with the NPU's."""
    if header[:4] == b"COP1" and len(header) >= 16 and header[4] == _CONFIG_ACTION:
        return struct.unpack_from("<II", header, 8)
    if header[:4] == b"COP2" and len(header) >= _HEADER_SIZE and header[28:32] == b"VEUM":
        return struct.unpack_from("<II", header, 40)
    raise LayoutError("its command stream does not start with a configuration in the format COP1 or COP2")
