"""Small models for the tests of TFLite Micro."""

import numpy as np
import pytest

from inspector import ModelBuilder
from inspector.runtimes.micro.install import INSTALLABLES

needs_micro = pytest.mark.skipif(bool(INSTALLABLES[-1].why_not_here), reason=INSTALLABLES[-1].why_not_here)


def one_op(name, dtype="float32", shape=(2, 3), version=1, **quantization):
    builder = ModelBuilder()
    x, y = (builder.tensor(each, shape, dtype, **quantization) for each in "xy")
    builder.op(name, [x], [y], version=version)
    return builder.build([x], [y])


def per_channel_dense(hybrid=False, highest_scale=0.003):
    """RELU, a dense layer with a scale for each channel, and RELU again."""
    builder, random = ModelBuilder(), np.random.default_rng(0)
    kind = {} if hybrid else {"dtype": "int8", "scale": 0.05}
    x, before = (builder.tensor(name, (1, 16), **kind) for name in ("x", "before"))
    after, y = (builder.tensor(name, (1, 8), **kind) for name in ("after", "y"))
    codes = random.integers(-127, 128, (8, 16)).astype("int8")
    weights = builder.constant("weights", codes, scale=np.linspace(0.0005, highest_scale, 8))
    builder.op("RELU", [x], [before])
    builder.op("FULLY_CONNECTED", [before, weights, -1], [after], options=("FullyConnectedOptions", {}))
    builder.op("RELU", [after], [y])
    return builder.build([x], [y])


def _with_subgraphs(model, *others):
    """The model, with the main subgraphs of the others after its own."""
    tree = model.to_tree()
    for other in (each.to_tree() for each in others):
        (graph,) = other["subgraphs"]
        for op in graph.get("operators", ()):
            op["opcode_index"] = op.get("opcode_index", 0) + len(tree["operator_codes"])
        for tensor in graph["tensors"]:
            if data := len(other["buffers"][tensor.get("buffer", 0)].get("data", ())):
                tree["buffers"].append(other["buffers"][tensor["buffer"]])
            tensor["buffer"] = len(tree["buffers"]) - 1 if data else 0
        tree["operator_codes"] += other.get("operator_codes", [])
        tree["subgraphs"].append(graph)
    return model.with_tree(tree)


def _handle(builder):
    handle = builder.tensor("handle", (), "resource")
    builder.op("VAR_HANDLE", [], [handle], options=("VarHandleOptions", {"shared_name": "total"}))
    return handle


def accumulator():
    """Adds each input to a resource variable, which starts at zero."""
    start, main = ModelBuilder(), ModelBuilder()
    start.op("ASSIGN_VARIABLE", [_handle(start), start.constant("zeros", np.zeros(2, "float32"))], [])
    x, old, total = (main.tensor(name, (2,)) for name in ("x", "old", "total"))
    main.op("CALL_ONCE", [], [], options=("CallOnceOptions", {"init_subgraph_index": 1}))
    handle = _handle(main)
    main.op("READ_VARIABLE", [handle], [old])
    main.op("ADD", [old, x], [total])
    main.op("ASSIGN_VARIABLE", [handle, total], [])
    return _with_subgraphs(main.build([x], [total]), start.build([], []))


def endless_loop():
    condition, main = ModelBuilder(), ModelBuilder()
    value, is_equal = condition.tensor("value", (1,)), condition.tensor("is_equal", (1,), "bool")
    condition.op("EQUAL", [value, value], [is_equal])
    x, y = (main.tensor(name, (1,)) for name in "xy")
    main.op("WHILE", [x], [y], options=("WhileOptions", {"cond_subgraph_index": 1, "body_subgraph_index": 2}))
    return _with_subgraphs(
        main.build([x], [y]), condition.build([value], [is_equal]), one_op("NEG", shape=(1,))
    )
