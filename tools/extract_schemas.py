"""Write inspector/model/schemas/*.json from the published Python bindings.

The bindings take longer to import than most models take to read, and ai-edge-litert loads a native
library when imported, so the package reads this digest instead. A test keeps the two in step.
"""

import ast
import json
import re
from importlib.metadata import distribution
from pathlib import Path

OUTPUT = Path(__file__).parent.parent / "inspector" / "model" / "schemas"
BINDINGS = {
    "tflite": ("ai-edge-litert", "ai_edge_litert/schema_py_generated.py"),
    "circle": ("circle-schema", "circle_schema/v0_10/circle/*.py"),
}

# Generated Python does not record which enum a field holds. Keys are `Table.field`, or any table's `field`.
FIELD_ENUMS = {
    "padding": "Padding",
    "fused_activation_function": "ActivationFunctionType",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
    "kernel_type": "LSTMKernelType",
    "combiner": "CombinerType",
    "custom_options_format": "CustomOptionsFormat",
    "precision_config": "StablehloPrecisionConfig",
    "comparison_direction": "StablehloComparisonDirection",
    "compare_type": "StablehloComparisonType",
    "algorithm": "RngAlgorithm",
    "reduce_function": "ReduceWindowFunction",
    "composite_attributes_format": "CustomOptionsFormat",
    "compression_type": "CompressionType",
    "MirrorPadOptions.mode": "MirrorPadMode",
    "RoPEOptions.mode": "RoPEMode",
    "LSHProjectionOptions.type": "LSHProjectionType",
    "DimensionMetadata.format": "DimensionType",
    **dict.fromkeys(
        [
            "Tensor.type",
            "VariantSubType.type",
            "quantized_bias_type",
            "out_type",
            "output_type",
            "idx_out_type",
            "in_data_type",
            "out_data_type",
            "key_dtype",
            "value_dtype",
        ],
        "TensorType",
    ),
}


def snake_case(name):
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=Options)(?=2)", "_", name).lower()


def read_enum(node):
    """The members of a class that holds nothing but integer constants."""
    if all(isinstance(statement, ast.Assign) for statement in node.body):
        return {statement.targets[0].id: ast.literal_eval(statement.value) for statement in node.body}
    return None


def read_field(table, accessor, unpack, slot):
    name = snake_case(accessor.name)
    body = ast.unparse(accessor)
    field = {"name": name, "slot": slot}
    is_vector = len(accessor.args.args) == 2
    if "_tab.Union(" in body:
        union = re.search(rf"(\w+)Creator\(self\.{accessor.name}Type\b", unpack, re.IGNORECASE)
        return field | {"kind": "union", "type": union[1]}
    if "_tab.String(" in body:
        return field | {"kind": "strings" if is_vector else "string", "type": "uint8"}
    if child := re.search(r"obj = (\w+)\(\)", body):
        return field | {"kind": "tables" if is_vector else "table", "type": child[1]}
    field |= {
        "kind": "vector" if is_vector else "scalar",
        "type": re.search(r"_tab\.Get\(flatbuffers\.number_types\.(\w+)Flags", body)[1].lower(),
    }
    if not is_vector:
        field["default"] = ast.literal_eval(accessor.body[-1].value)
    enum = FIELD_ENUMS.get(f"{table}.{name}") or FIELD_ENUMS.get(name)
    is_stablehlo_padding = is_vector and name == "padding"  # amounts, not a scheme
    return field | {"enum": enum} if enum and not is_stablehlo_padding else field


def extract(package, pattern):
    installed = distribution(package)
    source = "\n".join(path.read_text() for path in sorted(Path(installed.locate_file("")).glob(pattern)))
    classes = {node.name: node for node in ast.parse(source).body if isinstance(node, ast.ClassDef)}
    enums = {name: members for name, node in classes.items() if (members := read_enum(node))}
    tables = {}
    for name, node in classes.items():
        if name + "T" not in classes:
            continue
        methods = {method.name: method for method in node.body if isinstance(method, ast.FunctionDef)}
        unpack = ast.unparse(classes[name + "T"])
        adders = re.findall(
            rf"^def {name}Add(\w+)\(builder.*\n\s+builder\.Prepend\w+Slot\((\d+)", source, re.M
        )
        tables[name] = [read_field(name, methods[field], unpack, int(slot)) for field, slot in adders]
        unions = {
            field["name"] + "_type": field["type"] for field in tables[name] if field["kind"] == "union"
        }
        for field in tables[name]:
            if field["name"] in unions:
                field["enum"] = unions[field["name"]]
    return {"source": f"{package} {installed.version}", "enums": enums, "tables": tables}


def as_lines(schema):
    """JSON with one enum or table to a line, so that a schema update reads as a short diff."""
    sections = [
        f'"{section}": {{\n'
        + ",\n".join(f"{json.dumps(name)}: {json.dumps(body)}" for name, body in schema[section].items())
        + "\n}"
        for section in ("enums", "tables")
    ]
    return f'{{"source": {json.dumps(schema["source"])},\n' + ",\n".join(sections) + "}\n"


if __name__ == "__main__":
    for format_name, bindings in BINDINGS.items():
        (OUTPUT / f"{format_name}.json").write_text(as_lines(extract(*bindings)))
