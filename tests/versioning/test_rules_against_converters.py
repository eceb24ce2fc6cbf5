"""The rules against the real converters, and the warnings against the real kernels."""

import random
import subprocess
from pathlib import Path

import numpy as np
import pytest

import inspector
from inspector.model.schema import schema_for
from inspector.runtimes.install.obtain import obtain
from inspector.versioning.nodes import Slot
from inspector.versioning.required import (
    misled_releases,
    requirement,
    understated,
)
from inspector.versioning.rules import RULES
from inspector.versioning.sketch import add_sketch, choices, settings_for
from inspector.versioning.support import support_for
from inspector.versioning.traits import Option, TypeOf

NEWEST = "tf-2.22"
SCHEMA = schema_for("tflite")
OPTIONS = {"CONV_2D": "Conv2DOptions"}
SLOTS = [("inputs", 0), ("inputs", 1), ("inputs", 2), ("outputs", 0)]


def run_task(runtime, script, *arguments):
    python = obtain(runtime).command[0]
    command = [python, "-I", Path(__file__).with_name(script), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def corpus(runtime, folder, step=1):
    for _ in range(40):  # some cases abort an older converter, and the task resumes after them
        if run_task(runtime, "corpus_task.py", folder, step).returncode == 0:
            return {path.stem: inspector.load(path) for path in sorted(folder.glob("*.tflite"))}
    pytest.fail(f"the converter of {runtime} keeps dying")


def disagreements(model):
    highest = {}
    for op in (op for subgraph in model.subgraphs for op in subgraph.ops if op.opcode.kind == "builtin"):
        highest[op.opcode] = max(highest.get(op.opcode, 0), requirement(op).version)
    return [(opcode.name, opcode.version, need) for opcode, need in highest.items() if need != opcode.version]


def nodes_to_try(name, rng):
    offered = choices(name)
    plain = {trait: values[0] for trait, values in offered.items()}
    if name in OPTIONS:  # as in every real model; without them TensorFlow skips the 16x8 rule
        plain[Option(OPTIONS[name], "fused_activation_function", "NONE", "RELU")] = False
    by_slot = {trait.slot[:2]: trait for trait in offered if isinstance(trait, TypeOf)}
    every_slot = [by_slot.get(slot, TypeOf(Slot(*slot, ""))) for slot in SLOTS]
    # All of one type: this finds a rule that the table lacks altogether.
    trials = [plain | dict.fromkeys(every_slot, dtype.lower()) for dtype in SCHEMA.enums["TensorType"]]
    for row in range(len(RULES.get(name, ()))):
        fitting = plain | settings_for(name, row)
        trials.append(fitting)
        for _ in range(8):
            trials.append(
                fitting | {t: rng.choice(values) for t, values in offered.items() if rng.random() < 0.3}
            )
    if name in ("CONV_2D", "DEPTHWISE_CONV_2D"):  # TensorFlow reads a second output there, and throws
        return [trial for trial in trials if any(trial[trait] != "int16" for trait in every_slot[:2])]
    return trials


def test_thousands_of_nodes_get_the_version_that_tensorflows_own_routine_gives(tmp_path):
    rng, builder, count = random.Random(1), inspector.ModelBuilder(), 0
    # The routine does not survive these without their options, and has no rule for any of them.
    skipped = ("CUSTOM", "DELEGATE", "REDUCE_WINDOW", "STABLEHLO_")
    for name in SCHEMA.enums["BuiltinOperator"]:
        for settings in [] if name.startswith(skipped) else nodes_to_try(name, rng):
            # A version of its own gives each node its own opcode, and the routine only ever raises it.
            add_sketch(builder, name, settings, version=-count)
            count += 1
    path = builder.build([], []).save(tmp_path / "nodes.tflite")
    result = run_task(NEWEST, "stamp_task.py", path)
    assert result.returncode == 0, result.stderr[-1000:]

    newest, ops = support_for(NEWEST), inspector.load(path).subgraphs[0].ops
    wrong = {(op.name, need) for op in ops if (need := requirement(op).version) != op.version}
    assert len(ops) > 6000
    assert wrong == {  # rules that came after this release, which has no such kernels either
        ("BATCH_MATMUL", 5), ("BROADCAST_TO", 5), ("CAST", 10), ("DEQUANTIZE", 10), ("FULLY_CONNECTED", 15),
        ("GREATER", 3),
    }  # fmt: skip
    assert not any(newest.accepts(*each) for each in wrong)


@pytest.mark.parametrize(("step", "at_least"), [(19, 22), pytest.param(1, 450, marks=pytest.mark.sweep)])
def test_the_highest_required_version_is_the_one_that_the_converter_stamped(tmp_path, step, at_least):
    models = corpus(NEWEST, tmp_path, step)
    # 16x8 goes through the older quantizer, which overwrites the stamps with those for int8.
    by_rule = {name: model for name, model in models.items() if "16x8" not in name}
    assert len(by_rule) >= at_least
    assert {name: wrong for name, model in by_rule.items() if (wrong := disagreements(model))} == {}
    assert not any(map(understated, by_rule.values()))
    assert any(disagreements(model) for name, model in models.items() if name not in by_rule)


def runs_rightly(model, runtime):
    reference = inspector.run(model, NEWEST)
    if not reference.ok:
        return False
    result = inspector.run(model, runtime, cases=reference.cases)
    return result.ok and all(
        np.allclose(value, reference.outputs[name], atol=0.03 * np.abs(reference.outputs[name] * 1.0).max())
        for name, value in result.outputs.items()
    )


@pytest.mark.sweep
@pytest.mark.parametrize("release", ["tf-2.5", "tf-2.10", "tf-2.16"])
def test_no_warning_names_a_release_that_converted_the_model_and_runs_it_rightly(tmp_path, release):
    models = corpus(release, tmp_path)
    accused = [
        name for name, model in models.items() for op in understated(model) if release in misled_releases(op)
    ]
    assert len(models) > 400
    assert [name for name in accused if runs_rightly(models[name], release)] == []
