"""Write inspector/targets/micro/kernels.json by running one-op samples on every build of TFLite Micro.

python -m tools.measure_micro             every op; it installs the builds that are missing
python -m tools.measure_micro ADD MUL     only these; the other entries are kept

Each op is tried with many types. Where a build takes the types, the sample is varied, one trait at a time.
A result is wrong if LiteRT's reference and optimized kernels agree with each other, and not with it.
"""

import json
import re
import sys
from pathlib import Path

import numpy as np

from inspector.model.loading import load
from inspector.model.schema import schema_for
from inspector.runtimes.micro.interpreter import allocation_arguments, own_words
from inspector.runtimes.probe import models
from inspector.runtimes.registry import runner_for
from inspector.runtimes.workers import pool
from inspector.runtimes.workers.environment import included_environment
from inspector.runtimes.workers.worker import stack_alike, unstack_alike
from inspector.targets.micro.builds import BUILDS
from inspector.targets.micro.nodes import traits_of, types_of
from inspector.targets.micro.table import RAN, TABLE_FILE, TRAIT_JOINER
from inspector.targets.release.op_list import MICRO_CUSTOM_OPS
from tools.micro_samples import layers, tensor_ops  # noqa: F401 (they fill FAMILIES)
from tools.micro_samples.families import FAMILIES

TRIAL_SCRIPT = Path(__file__).parent / "micro_samples" / "trial_task.py"
OK = ("ok", "")
WRONG_SHARE, WRONG_STEPS = 0.05, 3
"""A wrong value is further than both from the right one: a share of the largest, and quantization steps."""
NO_KERNEL = ("Failed to get registration", "Didn't find op", "builtin_code out of range")
SOURCE_PLACE = re.compile(r"^\S+\.(cc|h)(:\d+)? ")


def try_all(environment, trials):
    with pool.borrow(environment) as worker:
        return worker.task([TRIAL_SCRIPT], "try_all", None, trials=trials)


def micro_calls(model, values=None):
    calls = [("allocate", allocation_arguments(model))]
    if values is not None:
        places = {"inputs": list(range(len(model.inputs))), "outputs": list(range(len(model.outputs)))}
        calls.append(("invoke", places | {"values": stack_alike(values)}))
    return calls


def litert_calls(model, values, kernels):
    graph = model.subgraphs[0]
    places = {"inputs": graph.input_indices, "outputs": graph.output_indices}
    return [
        ("load", {"kernels": kernels, "subgraph": 0, "model": model}),
        ("prepare", {"shapes": [], "op_count": 1}),
        ("invoke", places | {"values": stack_alike(values)}),
    ]


def agree(model, first, second):
    pairs = zip(model.outputs, unstack_alike(first["outputs"]), unstack_alike(second["outputs"]), strict=True)
    for tensor, right, other in pairs:
        if right.size != other.size:
            return False
        right, other = right.ravel().astype(complex), other.ravel().astype(complex)
        allowed = 0
        if quantization := tensor.quantization:
            allowed = max(WRONG_STEPS, WRONG_SHARE * np.abs(right - quantization.zero_points[0]).max())
        elif "float" in tensor.dtype:
            allowed = WRONG_SHARE * np.abs(np.nan_to_num(right)).max()
        if not np.allclose(right, other, rtol=0, atol=allowed, equal_nan=True):
            return False
    return True


def right_answers(jobs):
    """None where LiteRT gives no answer to rely on."""
    environment = included_environment()
    reference, optimized = (
        try_all(environment, [litert_calls(*job, kernels) for job in jobs])
        for kernels in ("reference", "optimized")
    )
    answers = []
    for (model, _), first, second in zip(jobs, reference, optimized, strict=True):
        replies = [reply for status, _, reply in (first, second) if status == "ok"]
        answers.append(replies[0] if replies and agree(model, replies[0], replies[-1]) else None)
    return answers


def run_samples(samples):
    """For each sample, its node and an outcome for each build."""
    jobs = [(sample.build(), [operand.values for operand in sample.fed()]) for sample in samples]
    trials = [micro_calls(*job) for job in jobs]
    rows = list(zip(*(try_all(runner_for(build).environment(), trials) for build in BUILDS), strict=True))
    ran = [place for place, row in enumerate(rows) if any(status == "ok" for status, _, _ in row)]
    ran = [place for place in ran if not samples[place].litert_misreads]
    answers = dict(zip(ran, right_answers([jobs[place] for place in ran]), strict=True))
    return [
        (model.ops[0], outcomes_of(model, answers.get(place), rows[place]))
        for place, (model, _) in enumerate(jobs)
    ]


def outcomes_of(model, right, trials):
    outcomes = [outcome_of(model, right, *trial) for trial in trials]
    # The newest build leaves out the assertions on which the others abort, and runs on past them.
    if right is None and any(status == "crashed" for status, _ in outcomes):
        return [("doubtful", "") if outcome == OK else outcome for outcome in outcomes]
    return outcomes


def outcome_of(model, right, status, log, reply):
    if status != "ok":
        first_line = own_words(log).partition("\n")[0] or reply or ""
        return status, "" if first_line.startswith(NO_KERNEL) else SOURCE_PLACE.sub("", first_line)
    return OK if right is None or agree(model, right, reply) else ("wrong", "")


def measure_op(op):
    """By types, and then by traits, the outcomes on each build."""
    kinds = []
    for family in (family for family in FAMILIES if op in family.ops):
        for types in family.types:
            sample = family.plain(op, types)
            kinds.append((sample, family.varied(op, types)))
            if sample.is_quantized and family.may_lack_scales:
                kinds.append(
                    (sample.without_scales(), (s.without_scales() for s in family.varied(op, types)))
                )
    table = {}
    for (node, outcomes), (_, varied) in zip(run_samples([s for s, _ in kinds]), kinds, strict=True):
        table[types_of(node)] = {"": outcomes}
        if any(status in RAN for status, _ in outcomes):
            table[types_of(node)] |= limits(node, outcomes, run_samples(list(varied)))
    return table


def limits(plain, plain_outcomes, varied):
    """The traits with which a build does worse than on the plain sample, if no sample with them is fine."""
    usual = traits_of(plain)
    seen = [(usual, plain_outcomes)]
    seen += [(traits_of(node), outcomes) for node, outcomes in varied if types_of(node) == types_of(plain)]
    for traits, outcomes in seen:
        if any(new == OK and old[0] not in RAN for new, old in zip(outcomes, plain_outcomes, strict=True)):
            # The table would then block a node that runs. The remedy is another plain sample.
            print(f"Warning: {plain.name} ({types_of(plain)}) runs only with {sorted(traits ^ usual)}")
    found = {}
    for traits, outcomes in sorted(seen, key=lambda each: len(each[0] - usual)):
        unusual, row = traits - usual, []
        for column, outcome in enumerate(outcomes):
            is_disproved = any(unusual <= others and each[column] == OK for others, each in seen)
            is_known = any(fewer <= unusual and each[column] != OK for fewer, each in found.items())
            is_worse = outcome != OK and plain_outcomes[column][0] in RAN
            is_worse = is_worse and outcome != plain_outcomes[column]
            row.append(outcome if is_worse and not is_disproved and not is_known else OK)
        if unusual and any(outcome != OK for outcome in row):
            found[unusual] = row
    return {TRAIT_JOINER.join(sorted(traits)): row for traits, row in found.items()}


def measure_build(build):
    environment, schema = runner_for(build).environment(), schema_for("tflite")
    codes = {op: code for op, code in schema.enums["BuiltinOperator"].items() if op != "CUSTOM"}
    # The second op of such a model is an ADD, which every build has.
    asked = {op: models.opcode_model(code, 1) for op, code in codes.items()}
    asked |= {op: models.custom_model(op, 1) for op in MICRO_CUSTOM_OPS.values()}
    answers = try_all(environment, [micro_calls(load(model)) for model in asked.values()])
    ops = [op for op, (_, log, _) in zip(asked, answers, strict=True) if not any(w in log for w in NO_KERNEL)]
    type_codes = list(schema.enums["TensorType"].values())
    answers = try_all(environment, [micro_calls(load(models.dtype_model(code))) for code in type_codes])
    dtypes = [
        schema.dtype_name(c) for c, answer in zip(type_codes, answers, strict=True) if answer[0] == "ok"
    ]
    ((status, _, reply),) = try_all(
        environment, [micro_calls(load(models.outside_buffer_model()), [models.INPUT])]
    )
    return {
        "version": BUILDS[build],
        "ops": " ".join(sorted(ops)),
        "dtypes": " ".join(sorted(dtypes)),
        "reads_outside_buffers": status == "ok"
        and np.array_equal(unstack_alike(reply["outputs"])[0], 2 * models.INPUT),
    }


def read_samples():
    """The stored table, in the form that `measure_op` gives."""
    table = json.loads(TABLE_FILE.read_bytes())

    def outcomes(numbers):
        numbers = numbers if isinstance(numbers, list) else [numbers] * len(BUILDS)
        return [tuple(table["outcomes"][number]) for number in numbers]

    return _map_rows(table["samples"], outcomes)


def _map_rows(samples, change):
    return {
        op: {types: {traits: change(row) for traits, row in rows.items()} for types, rows in by_types.items()}
        for op, by_types in sorted(samples.items())
    }


def write_table(builds, samples):
    """One line for each op and types, so that a new build's changes are easy to read."""
    numbers = {OK: 0}

    def numbered(row):
        found = [numbers.setdefault(outcome, len(numbers)) for outcome in row]
        return found[0] if len(set(found)) == 1 else found

    def lines(entries, text=json.dumps):
        return (
            "{\n" + ",\n".join(f"{json.dumps(key)}: {text(value)}" for key, value in entries.items()) + "\n}"
        )

    parts = {"builds": lines(builds), "samples": lines(_map_rows(samples, numbered), lines)}
    parts["outcomes"] = "[\n" + ",\n".join(map(json.dumps, numbers)) + "\n]"
    TABLE_FILE.write_text(lines(parts, str) + "\n")


def main(chosen):
    known = sorted({op for family in FAMILIES for op in family.ops})
    if unknown := set(chosen) - set(known):
        sys.exit(f"There are no samples of {', '.join(sorted(unknown))}.")
    samples = read_samples() if chosen else {}
    builds = {build: measure_build(build) for build in BUILDS}
    for op in chosen or known:
        samples[op] = measure_op(op)
        working = sum(rows[""][-1] == OK for rows in samples[op].values())
        print(f"{op}: the newest build takes {working} of {len(samples[op])} sets of types", flush=True)
    write_table(builds, samples)


if __name__ == "__main__":
    main(sys.argv[1:])
