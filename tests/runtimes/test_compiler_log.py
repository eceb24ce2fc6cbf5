import random
import re

import pytest

import inspector
from inspector.cli.main import main
from inspector.errors import InputError
from tests.runtimes.stand_ins import install_compiler
from tests.shared import each_shared, shared_file
from tests.small_models import unary

HEAD = "Edge TPU Compiler version 16.0.384591198\n"
TABLE = """Operator                       Count      Status

CONV_2D                        3          Mapped to Edge TPU
CONV_2D                        1          More than one subgraph is not supported
CUSTOM                         2          A status that nobody has seen
"""


def summary(text):
    log = inspector.parse_compiler_log(text)
    return log.outcome, log.on_edgetpu, log.on_cpu


@pytest.fixture
def published():
    return re.findall(r"```\n(.*?)```", shared_file("facts/targets.md").read_text(), re.DOTALL)


@pytest.mark.parametrize("prefix", ["", "> ", "2024-01-01 10:00:00 INFO "])
def test_every_published_output_parses_to_its_result(published, prefix):
    assert [summary(re.sub("(?m)^", prefix, text)) for text in published] == [
        ("compiled", 246, 0),
        ("compiled", 46, 0),
        ("compiled", 264, 3),
        ("compiled", 264, 3),
        ("compiled", 0, 2),
        ("parse_failed", None, None),
        ("failed", None, None),
        ("incomplete", None, None),
        ("internal_error", None, None),
        ("not_quantized", None, None),
    ]


def test_output_and_log_pasted_together_count_once(published):
    assert summary(published[2] + published[3]) == ("compiled", 264, 3)


def test_a_search_is_judged_by_its_last_attempt(published):
    log = inspector.parse_compiler_log(published[7] + published[2].split("\n", 1)[1])
    assert (log.outcome, log.attempts, log.errors) == ("compiled", 2, ())


@each_shared("models/edgetpu-logs/*.log")
def test_a_real_log_gives_every_row(path):
    rows = [line.split(None, 2) for line in path.read_text().split("Status\n")[1].strip().splitlines()]
    log = inspector.parse_compiler_log(path)
    assert [[row.op, str(row.count), row.status] for row in log.rows] == rows
    assert log.on_edgetpu + log.on_cpu == sum(int(row[1]) for row in rows)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_log_reads_the_same_however_it_was_saved(encoding, tmp_path, capsys):
    (tmp_path / "a.log").write_text(HEAD + TABLE, encoding=encoding, newline="\r\n")
    assert main(["compile", "--log", str(tmp_path / "a.log")]) == 1
    assert "3 of 6 ops" in capsys.readouterr().out


def test_success_without_counts_is_not_taken_for_a_full_mapping():
    log = inspector.parse_compiler_log(
        HEAD + "Model compiled successfully in 5 ms.\nTotal number of operations: 9\n"
    )
    assert (log.outcome, log.on_cpu, log.ok) == ("compiled", None, False)


def test_other_text_is_unrecognized_and_a_huge_one_refused():
    assert summary("Hello") == ("unrecognized", None, None)
    with pytest.raises(InputError, match="limit"):
        summary("x" * 6_000_000)


def test_any_mangling_of_a_log_parses_and_renders():
    generator, words = (
        random.Random(0),
        re.split(r"(\s)", HEAD + "Output: a\nCompilation failed: x\n" + TABLE),
    )
    outcomes = set()
    for _ in range(2000):
        start = generator.randrange(len(words))
        log = inspector.parse_compiler_log(
            "".join(words[:start] + generator.choices(words, k=9) + words[start + 9 :])
        )
        assert inspector.to_text(log, full=True)
        outcomes.add(log.outcome)
    assert outcomes >= {"failed", "compiled"}


def job(number, rows, *, searched=False, ending="Compilation succeeded! "):
    search = (
        "Searching for valid delegate with step 10\nTry to compile segment with 9 ops\n" if searched else ""
    )
    text = search + "Started a compilation timeout timer of 180 seconds.\n"
    if rows:
        text += (
            f"Model compiled successfully in 2 ms.\nOutput model: m_segment_{number}_of_2_edgetpu.tflite\n"
        )
        text += f"Operator  Count  Status\n\n{rows}\n"
    return f"{text}{ending}\n"


MAPPED, LEFT = "CONV_2D  40  Mapped to Edge TPU", "LEAKY_RELU  5  Operation not supported"
TIMEOUT = "Compilation timeout. This is usually caused by large activations."


@pytest.mark.parametrize("searched", [False, True])
def test_every_segment_counts(searched):
    first, second = job(0, f"{MAPPED}\n{LEFT}", searched=searched), job(1, MAPPED, searched=searched)
    failed = job(0, "", searched=searched, ending="Compilation failed! ")
    assert summary(HEAD + first + second) == ("compiled", 80, 5)
    assert summary(HEAD + failed + second) == summary(HEAD + second + failed) == ("failed", None, None)
    assert summary(HEAD + second) == ("incomplete", None, None)


def test_the_shared_log_of_two_segments():
    assert summary(shared_file("faults/two_segments.log")) == ("compiled", 119, 5)


@pytest.mark.parametrize(
    "row",
    [
        "RESIZE_BILINEAR 1 Image-interpolation layer won't run precisely enough on Edge TPU",
        "RESIZE_BILINEAR 1 unsupported",
        "RESIZE_BILINEAR 1",
        "my-op 1 (no status)",
        "ADD 1 Mapped to Edge TPU in part",
    ],
)
@pytest.mark.parametrize("prefix", ["", "> ", "2024-01-01 10:00:00 INFO "])
def test_a_row_with_an_unknown_status_is_never_a_pass(row, prefix):
    text = (
        f"{HEAD}Operator  Count  Status\n\n{MAPPED}\n{row}\nCompilation succeeded!\nExport took 12 seconds\n"
    )
    assert summary(re.sub("(?m)^", prefix, text)) == ("compiled", 40, 1)


@pytest.mark.parametrize("line", [TIMEOUT, f"Compilation failed: {TIMEOUT}"])
def test_the_real_timeout_line_is_a_timeout(line):
    log = inspector.parse_compiler_log(HEAD + job(0, "", ending=f"{line}\nCompilation failed! "))
    assert (log.outcome, log.errors) == ("timeout", (line,))
    assert "large activations" in str(log)


def test_a_compilation_whose_second_segment_fails_is_not_ok_and_is_not_kept(tmp_path, monkeypatch):
    calls = install_compiler(tmp_path, monkeypatch)
    for _ in range(2):
        compilation = inspector.compile_edgetpu(unary("ABS"), num_segments=2)
        assert (compilation.ok, compilation.log.outcome) == (False, "internal_error")
    assert len(calls.read_text().splitlines()) == 2


@pytest.mark.parametrize("op", ["ethos-u", "DISPATCH_OP", "NEG"])
def test_no_mapping_is_recovered_from_another_compilers_output(op):
    with pytest.raises(InputError, match=r"another compiler|none of the source's ops"):
        inspector.recover_mapping(unary("ABS"), unary(op))
