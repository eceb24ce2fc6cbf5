"""The options of ops that stand for a compiled graph: the Edge TPU's, and LiteRT's NPU dispatch."""

import hashlib
from functools import cache
from typing import Any

from inspector.errors import ModelError
from inspector.model.options.decoded import LayoutError
from inspector.model.options.flexbuffer import as_bytes
from inspector.model.schema import Field, Schema, nested_schema
from inspector.model.wire.reader import Tables, Wire, decode_text
from inspector.model.wire.source import Source

MAX_PARTS = 64
"""Packages in an op, and executables in a package."""

_PLAIN_KEYS = {"1": "format_version", "2": "chip_name", "5": "execution_preference", "6": "chips"}
_DISPATCH_FIELD = 125


@cache
def _schema() -> Schema:
    """What we show of libedgetpu's executable.fbs."""
    tables = {
        "Package": [
            Field("min_runtime_version", 0, "scalar", "int32", 0),
            Field("multi_executable", 1, "vector", "uint8"),
            Field("keypair_version", 3, "scalar", "int32", 0),
            Field("compiler_version", 4, "string", "uint8"),
            Field("virtual_chip_id", 5, "scalar", "int32", 0),
            Field("multi_chip_package", 6, "tables", "SerializedPackage"),
            Field("model_identifier", 7, "string", "uint8"),
        ],
        "SerializedPackage": [Field("content", 0, "vector", "uint8")],
        "MultiExecutable": [Field("offsets", 0, "vector", "uint32")],  # of strings, each an Executable
        "Executable": [
            Field("name", 1, "string", "uint8"),
            Field("type", 13, "scalar", "int16", 0, "ExecutableType"),
            Field("chip", 10, "string", "uint8"),
            Field("batch_size", 3, "scalar", "int32", 0),
            Field("scratch_size_bytes", 4, "scalar", "int32", 0),
            Field("bitstreams", 5, "tables", "Bitstream"),
            Field("parameters", 6, "vector", "uint8"),
            Field("input_layers", 8, "tables", "Layer"),
            Field("output_layers", 9, "tables", "Layer"),
            Field("estimated_cycles", 11, "scalar", "int32", 0),
            Field("parameter_caching_token", 14, "scalar", "uint64", 0),
            Field("use_tpu_dram_for_parameters", 15, "scalar", "bool", False),
            Field("estimated_cycles_64bit", 16, "scalar", "int64", 0),
        ],
        "Bitstream": [Field("content", 0, "vector", "uint8")],
        "Layer": [
            Field("name", 0, "string", "uint8"),
            Field("size_bytes", 1, "scalar", "int32", 0),
            *(Field(f"{axis}_dim", slot, "scalar", "int32", 0) for slot, axis in enumerate("yxz", 2)),
        ],
    }
    kinds = {"STAND_ALONE": 0, "PARAMETER_CACHING": 1, "EXECUTION_ONLY": 2}
    return nested_schema(tables, {"ExecutableType": kinds})


def decode_edgetpu(stored: Any) -> dict[str, Any]:
    if not isinstance(stored, dict) or "4" not in stored:
        raise LayoutError("they are not a map with a package under the key '4'")
    further = stored.get("7", [])
    if not isinstance(further, list) or len(further) > MAX_PARTS:
        raise LayoutError(f"the key '7' does not list up to {MAX_PARTS} packages")
    options = {
        _PLAIN_KEYS.get(key) or str(key): value for key, value in stored.items() if key not in ("4", "7")
    }
    try:
        packages = [_package(memoryview(as_bytes(package))) for package in (stored["4"], *further)]
    except ModelError:
        raise LayoutError("the package is damaged") from None
    return options | {"package": packages[0]} | ({"further_packages": packages[1:]} if further else {})


def _root(content: memoryview, table: str) -> Tables:
    root = Wire(Source(content, table), _schema()).root(table)
    if not root.positions.all():
        raise LayoutError(f"the {table} is empty")
    root.verify()
    return root


def _package(content: memoryview, is_nested: bool = False) -> dict[str, Any]:
    if bytes(content[4:8]) != b"DWN1":
        raise LayoutError("the package lacks the identifier DWN1")
    package = _root(content, "Package").read(0)
    holder, chips = package.pop("multi_executable", ()), package.pop("multi_chip_package", ())
    parts = _strings(holder.data) if len(holder) else []
    if chips and (is_nested or len(chips) > MAX_PARTS):
        raise LayoutError(f"the package nests twice, or is for more than {MAX_PARTS} chips")
    package["executables"] = [_executable(part) for part in parts]
    if chips:
        package["chip_packages"] = [_package(memoryview(chip.get("content", b"")), True) for chip in chips]
    return package


def _strings(content: memoryview) -> list[memoryview]:
    root = _root(content, "MultiExecutable")
    offsets, wire = root.vectors("offsets"), root.wire
    if offsets.lengths[0] > MAX_PARTS:
        raise LayoutError(f"the package has more than the limit of {MAX_PARTS} executables")
    starts = wire.follow(offsets.positions) + 4
    wire.require_inside(starts, 0, "an executable")
    sizes = wire.gather(starts - 4, "uint32").astype(int)
    wire.require_inside(starts, sizes, "an executable")
    wire.require_modest(int(sizes.sum()), "the executables")
    return [
        content[start : start + size] for start, size in zip(starts.tolist(), sizes.tolist(), strict=True)
    ]


def _executable(content: memoryview) -> dict[str, Any]:
    executable = _root(content, "Executable").read(0)
    executable["parameter_bytes"] = len(executable.pop("parameters", ()))
    executable["instruction_bytes"] = sum(len(s.get("content", ())) for s in executable.pop("bitstreams", ()))
    executable["estimated_cycles"] = (
        executable.pop("estimated_cycles_64bit") or executable["estimated_cycles"]
    )
    # Stands for all that is not shown, so that two executables compare equal only if they are.
    return executable | {"sha256": hashlib.sha256(content).hexdigest()[:16]}


def decode_old_dispatch(data: bytes) -> dict[str, Any]:
    """The first form of DISPATCH_OP: two names, each in a fixed field padded with NULs."""
    fields = [data[:_DISPATCH_FIELD].rstrip(b"\0"), data[_DISPATCH_FIELD:].rstrip(b"\0")]
    if len(data) != 2 * _DISPATCH_FIELD or not fields[1] or any(0 in field for field in fields):
        raise LayoutError("they are neither a map nor two padded names")
    return {"entry_point": decode_text(fields[0]), "bytecode_metadata_key": decode_text(fields[1])}
