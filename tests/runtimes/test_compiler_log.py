import random
import re

import pytest

import inspector
from inspector.cli.main import main
from inspector.errors import InputError
from tests.shared import each_shared, shared_file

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
