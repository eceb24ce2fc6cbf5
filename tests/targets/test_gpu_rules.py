"""Each GPU rule by itself, and all of them against TensorFlow 2.16.2's analyzer."""

import re

import pytest

import inspector
from inspector.targets.gpu.check import gpu_rules
from tests.shared import shared_file
from tests.targets.gpu_cases import DELEGATE_CASES, NEIGHBOUR_RULES, OFFLINE_CASES
from tests.targets.oracles import ask
from tests.targets.sketches import kinds

ADDED_SINCE = {
    "BITCAST", "DYNAMIC_UPDATE_SLICE", "EMBEDDING_LOOKUP", "STABLEHLO_BROADCAST_IN_DIM", "STABLEHLO_CBRT",
    "STABLEHLO_CLAMP", "ATAN2", "CEIL", "LOGICAL_NOT", "LOGICAL_OR", "REDUCE_ALL", "REDUCE_ANY", "REVERSE_V2",
    "RIGHT_SHIFT", "ROUND", "STABLEHLO_REMAINDER", "STABLEHLO_SHIFT_LEFT", "TOPK_V2",
}  # fmt: skip


def is_float16_weight(tensor):
    producer = tensor and tensor.producer
    source = producer and producer.name == "DEQUANTIZE" and producer.inputs[0]
    return bool(source and source.dtype == "float16" and source.is_constant)


def lies_after_the_flatbuffer(tensor):
    return tensor and tensor.subgraph.model.root.children("buffers").scalars("offset")[tensor.buffer] > 1


# Where 2.16.2 flags a node and we do not. Each takes the op and the analyzer's message.
DEPARTURES = {
    "changed since: the op was added": lambda op, said: said.startswith("Not supported op")
    and op.name in ADDED_SINCE,
    "changed since: neither operand of a MUL need be the larger": lambda op, said: said.startswith(
        "MUL requires one tensor that not less"
    ),
    "changed since: a SELECT's branches need not be floats": lambda op, said: said.startswith("Cond must be")
    and not op.inputs[1].dtype.startswith("float"),
    "changed since: a 2-D branch of a SELECT must be constant, not computed": lambda op, said: "2-D" in said
    and op.inputs[1].is_constant,
    "wrong: the delegate reads float16 weights as constants": lambda op, said: "runtime input" in said
    and any(map(is_float16_weight, op.inputs)),
    "wrong: the delegate is given a custom op's options": lambda op, said: "Unable to retrieve" in said
    and op.opcode.kind == "custom",
    "wrong: weights after the flatbuffer are constants too": lambda op, said: "runtime input" in said
    and any(map(lies_after_the_flatbuffer, op.inputs)),
}  # fmt: skip

# Where we flag a node and 2.16.2 does not.
RULES_ADDED_SINCE = {"broadcast-standard", "lstm-basic-depth", "resampler-shapes"}


def flagged_by_analyzer(text):
    flagged = {}
    for line in text.splitlines():
        if match := re.match(r"Subgraph#(\d+)", line):
            subgraph = int(match[1])
        elif match := re.match(r"  Op#(\d+)", line):
            index = int(match[1])
        elif match := re.match(r"GPU COMPATIBILITY WARNING: (?!Subgraph#)(.*)", line):
            flagged[subgraph, index] = match[1]
    return flagged


def compare_with_analyzer(models):
    """How many nodes both flag, and the listed departures that were needed. Any other difference fails."""
    agreed, used = 0, set()
    for model, text in zip(models, ask("tf-2.16", "analyze", models), strict=True):
        theirs, ours = flagged_by_analyzer(text), {}
        for finding in inspector.check(model, "gpu", offline=True, broadcast="standard").findings:
            if finding.severity == "blocker" and finding.op_index is not None:
                ours.setdefault((finding.subgraph, finding.op_index), set()).add(finding.kind)
        agreed += len(theirs.keys() & ours.keys())
        for subgraph, index in theirs.keys() - ours.keys():
            op, said = model.subgraphs[subgraph].ops[index], theirs[subgraph, index]
            reasons = {name for name, applies in DEPARTURES.items() if applies(op, said)}
            assert reasons, f"{model.name}: only the analyzer flags {op}: {said}"
            used |= reasons
        for place in ours.keys() - theirs.keys():
            assert ours[place] <= RULES_ADDED_SINCE, f"{model.name}: only we flag {place}: {ours[place]}"
            used |= ours[place]
    return agreed, used


def test_every_rule_has_a_case():
    rules = {rule.id for mode in ("standard", "enhanced") for rule in gpu_rules(mode, quantized=False)}
    assert rules == {*OFFLINE_CASES, *DELEGATE_CASES, *NEIGHBOUR_RULES}


@pytest.mark.parametrize("rule", [*OFFLINE_CASES, *DELEGATE_CASES])
def test_a_rule_passes_one_node_and_flags_its_twin(rule):
    options = {
        "offline": rule in OFFLINE_CASES,
        "broadcast": "enhanced" if rule == "broadcast-enhanced" else "standard",
        "quantized": rule != "quantized-models-off",
    }
    good, bad = (inspector.check(s.build(), "gpu", **options) for s in (OFFLINE_CASES | DELEGATE_CASES)[rule])
    assert good.ok and not good.findings and not good.on_cpu
    assert kinds(bad) - {"opengl-batch"} == {rule} and not bad.ok and len(bad.on_cpu) == 1
    assert bad.findings[0].remedy and bad.findings[0].basis == "predicted"


def test_the_real_analyzer_judges_each_rules_cases_as_we_do():
    agreed, used = compare_with_analyzer([case.build() for pair in OFFLINE_CASES.values() for case in pair])
    assert agreed >= 55
    assert used >= RULES_ADDED_SINCE


def test_the_real_analyzer_agrees_node_by_node_on_real_models():
    paths = [path for folder in ("models", "cases") for path in shared_file(folder).rglob("*.tflite")]
    agreed, used = compare_with_analyzer([inspector.load(path) for path in sorted(paths)])
    assert agreed > 1000
    assert len(used) >= 6 and not used & RULES_ADDED_SINCE
