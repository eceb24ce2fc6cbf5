"""The boundaries that import-linter cannot express."""

import ast
import importlib.metadata
from pathlib import Path

import grimp

import inspector

PACKAGE = Path(inspector.__file__).parent


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("inspector", exclude_type_checking_imports=True, cache_dir=None)
    circles = {
        module: graph.find_upstream_modules(module) & graph.find_downstream_modules(module)
        for module in graph.modules
    }
    assert {module for module, circle in circles.items() if circle} == set()


def test_only_the_model_package_reads_the_wires_tables():
    readers = {
        f"{path.relative_to(PACKAGE)}:{node.lineno}"
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Attribute) and node.attr in ("root", "op_table", "tensor_table")
    }
    assert {reader.partition("/")[0] for reader in readers} == {"model"}, sorted(readers)


def test_the_result_classes_and_the_version_are_exported():
    assert isinstance(inspector.check(inspector.example(), "gpu"), inspector.GpuCheck)
    assert issubclass(inspector.Comparison, inspector.Result)
    assert inspector.__version__ == importlib.metadata.version("tflite-inspector")
