import json
import re
from collections import Counter
from pathlib import Path

import pytest

import inspector
from inspector import check, op_list
from inspector.cli.main import main
from inspector.errors import UnknownRuntimeError
from inspector.runtimes.probe import models as probe_models
from inspector.runtimes.registry import runner_for
from inspector.targets.micro.builds import BUILDS
from inspector.targets.micro.resolver import resolver_method
from inspector.targets.micro.table import measured_builds
from tests.micro_models import accumulator, needs_micro, one_op, per_channel_dense
from tests.shared import SHARED, shared_file

OLD = "micro-2023.12"
DENSE_RESOLVER = "resolver.AddRelu();\nresolver.AddFullyConnected();"


def kinds(result):
    return [(finding.kind, finding.severity) for finding in result.findings]


def test_the_table_is_of_the_builds_that_are_installed():
    table = json.loads(
        Path(inspector.__file__).with_name("targets").joinpath("micro/kernels.json").read_bytes()
    )
    assert {build: facts["version"] for build, facts in table["builds"].items()} == BUILDS


def test_each_build_has_its_own_answer_for_a_per_channel_dense_layer():
    results = [check(per_channel_dense(), build) for build in BUILDS]
    assert [result.ok for result in results[:2]] == [False, False]
    assert results[-1].ok
    (wrong,), (refused,) = results[0].findings, results[1].findings
    assert (wrong.kind, wrong.severity, wrong.op_index) == ("kernel_fault", "unsafe", 1)
    assert (refused.severity, "per-channel quantization not yet supported" in refused.reason) == (
        "blocker",
        True,
    )
    assert check(per_channel_dense(), wrong.first_release).ok


@needs_micro
def test_channels_that_all_have_one_scale_raise_no_alarm():
    model = per_channel_dense(highest_scale=0.0005)
    assert check(model, OLD).ok and inspector.compare(model, on=["litert", OLD]).ok
    assert not check(model, "micro-2024.06").ok


def test_versions_and_unused_opcodes_mean_nothing():
    assert check(one_op("NEG", version=77), "micro").ok
    assert not check(probe_models.unused_opcode_model(), "micro").findings


CASES = {
    "no kernel": (lambda: one_op("GELU"), "missing_op"),
    "a Flex op": (lambda: one_op("FlexErf"), "flex_op"),
    "a custom op": (lambda: one_op("Mine"), "custom_op"),
    "int8 EXP": (lambda: one_op("EXP", "int8", scale=0.1), "op_types"),
    "uint8": (lambda: one_op("RELU", "uint8", scale=0.1), "op_types"),
    "hybrid": (lambda: per_channel_dense(hybrid=True), "op_types"),
    "five dimensions": (lambda: one_op("L2_NORMALIZATION", shape=(1, 2, 1, 2, 3)), "kernel_limit"),
}


@needs_micro
@pytest.mark.parametrize("case", CASES)
def test_a_blocker_has_its_cause_and_the_real_build_stops_too(case):
    make, kind = CASES[case]
    assert kinds(check(make(), "micro")) == [(kind, "blocker")]
    assert inspector.run(make(), "micro").status in ("rejected", "failed")


def test_types_that_no_sample_had_never_pass():
    builder = inspector.ModelBuilder()
    x, y = builder.tensor("x", (2,)), builder.tensor("y", (2,), "int64")
    builder.op("NEG", [x], [y])
    (finding,) = check(builder.build([x], [y]), "micro").findings
    assert (finding.kind, finding.severity, finding.basis) == ("not_measured", "unsafe", "unknown")


def test_a_dynamic_batch_passes_and_another_dynamic_size_does_not():
    assert check(one_op("NEG", shape=(-1, 2)), "micro").ok
    assert kinds(check(one_op("NEG", shape=(1, -1)), "micro")) == [("dynamic_size", "unsafe")]


def test_the_resolver_is_printed_and_is_itself_a_target_that_passes(tmp_path, capsys):
    model = accumulator()
    assert main(["check", str(model.save(tmp_path / "m.tflite")), "micro", "--json"]) == 0
    code = json.loads(capsys.readouterr().out)["resolver"]
    assert code.splitlines()[:2] == [
        "static tflite::MicroMutableOpResolver<5> resolver;",
        "resolver.AddAdd();",
    ]
    assert "resolver.AddVarHandle();" in repr(check(model, "micro"))
    assert check(model, op_list(code)).ok
    (finding,) = check(model, op_list(code.replace("resolver.AddCallOnce();", ""))).findings
    assert "`AddCallOnce()`" in finding.remedy


def test_every_method_is_read_back_as_its_op():
    for op in measured_builds()["micro"].ops:
        listed = op_list(f"resolver.{resolver_method(op)}();")
        assert [*listed.versions, *listed.custom_ops] == [op]


@needs_micro
@pytest.mark.parametrize("build", [OLD, "micro-2025.12"])
def test_the_methods_are_those_that_the_build_was_compiled_with(build):
    """These wheels keep the symbols of MicroMutableOpResolver, whose mangled names state their lengths."""
    python = Path(runner_for(build).environment().command[0])
    (library,) = python.parents[1].glob("lib/python3.*/site-packages/tflite_micro/python/*/_runtime.so")
    symbols = re.findall(rb"MicroMutableOpResolverILj\d+EE(\d+)(Add\w+)", library.read_bytes())
    compiled = {name[: int(length)].decode() for length, name in symbols}
    ours = {resolver_method(op, build) for op in (*measured_builds()[build].ops, "ethos-u")}
    assert ours == compiled - {"AddBuiltin", "AddCustom"}


def test_a_resolver_implies_micro_and_a_plain_list_does_not():
    hybrid = per_channel_dense(hybrid=True)
    assert kinds(check(hybrid, op_list(DENSE_RESOLVER))) == [("op_types", "blocker")]
    assert check(hybrid, ["RELU", "FULLY_CONNECTED"]).ok
    assert check(one_op("Mine"), op_list('resolver.AddRelu(); resolver.AddCustom("Mine", Mine());')).ok


@pytest.mark.parametrize("target", [OLD, op_list(DENSE_RESOLVER)], ids=["build", "resolver"])
def test_a_report_replays_the_same_check(target):
    result = check(per_channel_dense(hybrid=True), target)
    (step,) = inspector.open_report(inspector.report(result).markdown).steps
    assert step.rerun().findings == result.findings != ()


def test_an_unknown_build_is_answered_with_the_known_ones():
    with pytest.raises(UnknownRuntimeError, match=OLD):
        check(one_op("NEG"), "micro-2023.01")


def test_the_shared_resolver_does_not_pass_the_hybrid_keyword_model():
    resolver = str(shared_file("faults/resolver.cc"))
    result = check(shared_file("models/mlperf-tiny/kws_ref_model_float32.tflite"), resolver)
    assert (result.ok, "Hybrid models are not supported" in result.findings[0].reason) == (False, True)


@needs_micro
@pytest.mark.sweep
@pytest.mark.parametrize("build", BUILDS)
def test_what_passes_runs_and_what_is_blocked_does_not(build):
    shared_file("corpus")
    counts, mistakes = Counter(), []
    for path in sorted([*SHARED.glob("models/*/*.tflite"), *SHARED.glob("corpus/*/*.tflite")]):
        result, run = check(path, build), inspector.run(path, build)
        verdict = "passes" if result.ok else result.findings[0].severity
        if verdict == "passes" and run.status == "failed" and inspector.run(path).status == "failed":
            verdict = "passes, but the seeded inputs are invalid"
        counts[verdict, run.status] += 1
        if (verdict == "passes" and not run.ok) or (verdict == "blocker" and run.ok):
            mistakes.append((path.name, verdict, run.message))
    print(build, dict(counts))
    assert mistakes == []
    assert counts["passes", "ok"] > 100 and counts["blocker", "rejected"] > 50


@needs_micro
@pytest.mark.sweep
@pytest.mark.parametrize("op", ["ADD", "FULLY_CONNECTED", "RESIZE_NEAREST_NEIGHBOR"])
def test_measuring_again_gives_the_stored_table(op):
    from tools.measure_micro import measure_op, read_samples

    assert measure_op(op) == read_samples()[op]
