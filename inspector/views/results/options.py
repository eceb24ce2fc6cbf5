"""Custom options: their values, and their bytes."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from inspector.model.options.decoded import CustomOptions, OptionBytes, Span, TypeCode
from inspector.model.options.flex_values import DType, Function, Placeholder, Shape, TensorValue
from inspector.model.options.kernels import kernel_for
from inspector.views.render.data import as_data, plain
from inspector.views.render.document import Block, Cell, Code, Document, Verdict, capped_table, describe
from inspector.wording import plural

MAX_ITEMS = 24
MAX_DUMP = 1024
LAYOUTS = {
    "flexbuffer": "a FlexBuffer",
    "flex": "a TensorFlow NodeDef in a FlexBuffer",
    "struct": "a raw C struct",
    "edgetpu": "an Edge TPU package in a FlexBuffer",
    "dispatch": "two fixed-width names",
    "registered": "read by a registered decoder",
}


def value_text(value: Any, depth: int = 0) -> str:
    """One option's value on one line, of bounded length."""
    match value:
        case bool():
            return str(value).lower()
        case TypeCode() | DType() | Shape():
            return str(value)
        case float():
            return _float_text(value)
        case str():
            return f"{str(value[:200])!r}…" if len(value) > 200 else repr(str(value))
        case bytes():
            text = f"{plural(len(value), 'byte')}: {value[:16].hex(' ')}"
            return f"{text} …" if len(value) > 16 else text
        case TensorValue():
            values = "" if value.values is None else " = " + value_text(value.values, depth)
            return f"{value.dtype}{value.shape}{values}"
        case np.ndarray():
            return value_text(value.flat[: MAX_ITEMS + 1].tolist(), depth).replace("… 1 more", "…")
        case Function():
            return f"function {value.name}" + (
                " " + value_text(value.attributes, depth) if value.attributes else ""
            )
        case Placeholder():
            return f"${value.name}"
        case Mapping():
            entries = (f"{key}: {value_text(item, depth + 1)}" for key, item in value.items())
            return "{" + _joined(entries, len(value), depth) + "}"
        case list() | tuple():
            return "[" + _joined((value_text(item, depth + 1) for item in value), len(value), depth) + "]"
    return "null" if value is None else str(value)


def _float_text(value: float) -> str:
    """Most are float32s, which would show digits that nobody wrote."""
    with np.errstate(over="ignore"):
        narrow = np.float32(value)
    return str(narrow) if float(narrow) == value else repr(value)


def _joined(texts: Iterator[str], total: int, depth: int) -> str:
    shown = list(islice(texts, MAX_ITEMS if depth < 3 else 0))
    if total > len(shown):
        shown.append(f"… {total - len(shown):,} more")
    return ", ".join(shown)


def options_text(options: CustomOptions) -> str:
    """All of an op's options on one line."""
    if options.layout == "unknown":
        return "not decoded, " + value_text(options.data)
    if options.layout == "edgetpu":
        package = options["package"]
        return (
            f"needs runtime version {package['min_runtime_version']}, "
            f"compiler {package.get('compiler_version', 'not named')}, "
            f"{plural(len(package['executables']), 'executable')}"
        )
    text = value_text(options.value)
    return text[1:-1] if isinstance(options.value, Mapping) else text


def hex_dump(data: bytes) -> Code:
    lines = []
    for start in range(0, min(len(data), MAX_DUMP), 16):
        row = data[start : start + 16]
        text = "".join(chr(byte) if 32 <= byte < 127 else "." for byte in row)
        lines.append(f"{start:06x}  {row.hex(' '):<47}  {text}")
    if len(data) > MAX_DUMP:
        lines.append(f"… and {len(data) - MAX_DUMP:,} more bytes")
    return Code("\n".join(lines))


def supplier_cell(name: str) -> Cell:
    kernel = kernel_for(name)
    if kernel is None:
        return "your application"
    return kernel.supplier if kernel.runs else Verdict("nobody: Flex cannot run TF control flow", "bad")


def _kernel_block(name: str) -> Block:
    kernel = kernel_for(name)
    if kernel is None:
        return "Kernel: not one that we know. The application has to register it."
    return f"Kernel: {kernel.supplier}. {kernel.advice}" if kernel.runs else Verdict(kernel.advice, "bad")


def _flattened(path: str, value: Any) -> Iterator[list[Cell]]:
    if isinstance(value, Mapping) and value:
        for key, item in value.items():
            yield from _flattened(f"{path}.{key}" if path else str(key), item)
    elif isinstance(value, list) and value and all(isinstance(item, Mapping) for item in value):
        for place, item in enumerate(value):
            yield from _flattened(f"{path}[{place}]", item)
    else:
        stored = f" (stored as {int(value)})" if isinstance(value, TypeCode) else ""
        yield [path, value_text(value) + stored]


def _edgetpu_blocks(options: CustomOptions) -> list[Block]:
    packages = [options["package"], *options.get("further_packages", ())]
    packages += [chip for package in packages for chip in package.get("chip_packages", ())]
    rows = list(_flattened("", {k: v for k, v in options.items() if "package" not in k}))
    blocks: list[Block] = [capped_table(["option", "value"], rows, len(rows))] if rows else []
    for number, package in enumerate(packages):
        facts = {k: v for k, v in package.items() if k not in ("executables", "chip_packages")}
        rows = list(_flattened("", facts))
        blocks.append(capped_table(["field", "value"], rows, len(rows), f"Package {number}"))
        executables = package["executables"]
        headers = ["executable", "chip", "parameter bytes", "instruction bytes", "inputs", "outputs"]
        blocks.append(capped_table(headers, map(_executable_row, executables), len(executables)))
    return blocks


def _executable_row(executable: Mapping[str, Any]) -> list[Cell]:
    def layers(side: str) -> str:
        stored = executable.get(side, ())
        texts = (f"{at.get('name', '')} [{at['y_dim']}, {at['x_dim']}, {at['z_dim']}]" for at in stored)
        return _joined(texts, len(stored), 0)

    facts = [executable.get(key, "") for key in ("type", "chip", "parameter_bytes", "instruction_bytes")]
    return [*facts, layers("input_layers"), layers("output_layers")]


def option_blocks(options: CustomOptions) -> list[Block]:
    size = plural(len(options.data), "byte")
    blocks: list[Block]
    if options.layout == "empty":
        blocks = ["No custom options."]
    elif options.layout == "unknown":
        advice = "" if options.op else " If they are a raw struct, name the op."
        blocks = [
            Verdict(f"{size} in a layout that we do not know.{advice}", "unknown"),
            hex_dump(options.data),
        ]
    else:
        blocks = [f"{size}, {LAYOUTS[options.layout]}."]
        if options.layout == "edgetpu":
            blocks += _edgetpu_blocks(options)
        elif isinstance(options.value, Mapping) and options.value:
            rows = list(_flattened("", options.value))
            blocks.append(capped_table(["option", "value"], rows, len(rows)))
        else:
            blocks.append(f"Value: {value_text(options.value)}")
    if options.details:
        blocks.append("Node: " + value_text(options.details)[1:-1])
    blocks += [note if options.layout == "unknown" else Verdict(note, "warning") for note in options.notes]
    return blocks + ([_kernel_block(options.op)] if options.op else [])


@describe.register
def _(options: CustomOptions) -> Document:
    return Document(f"Options of {options.op}" if options.op else "Custom options", option_blocks(options))


@plain.register
def _(options: CustomOptions) -> Any:
    """Types go by name, which `encode-options` reads back."""
    value = options.value
    if isinstance(value, dict):
        value = {key: item.name if isinstance(item, TypeCode) else item for key, item in value.items()}
    data = {"op": options.op, "layout": options.layout, "size": len(options.data), "value": as_data(value)}
    if options.layout == "unknown":
        data["hex"] = options.data.hex()
    kernel = kernel_for(options.op) if options.op else None
    return data | as_data({"details": options.details, "notes": options.notes, "kernel": kernel})


@describe.register
def _(view: OptionBytes) -> Document:
    rows = (_span_row(span, view.data) for span in view.spans)
    blocks: list[Block] = [capped_table(["at", "bytes", "role", "of", "meaning"], rows, len(view.spans))]
    if any(span.role == "unknown" for span in view.spans):
        blocks = [Verdict("The layout is not known.", "unknown"), hex_dump(view.data)]
    return Document(plural(len(view.data), "byte"), [*blocks, *view.notes])


def _span_row(span: Span, data: bytes) -> list[Cell]:
    size = span.end - span.start
    place = str(span.start) if size == 1 else f"{span.start}-{span.end - 1}"
    shown = " ".join(map(str, data[span.start : span.start + min(size, 12)]))
    if size > 12:
        shown += " …"
    if span.role in ("padding", "unused"):
        return [place, shown, span.role, "", ""]
    meanings = {"offset": "points to byte {target}", "width": "{value}-byte slots", "type": "{value}"}
    target = span.start - span.value if span.role == "offset" else 0
    meaning = meanings.get(span.role, "").format(target=target, value=span.value) or value_text(span.value)
    return [place, shown, span.role, span.path or "(root)", meaning]
