"""Filling in a table of one's own, on real runtimes."""

from dataclasses import replace

import pytest

from inspector.investigate.atlas import measuring
from inspector.investigate.atlas.asking import asker_for, outcome_of
from inspector.investigate.atlas.measuring import AnswerStore, Survey
from inspector.investigate.atlas.specimens import specimens
from inspector.versioning.atlas.table import Table, shipped_table

OPS = ("LOCAL_RESPONSE_NORMALIZATION", "SIGN")
COUNT = sum(len(shipped_table().rows(op)) for op in OPS)


@pytest.fixture
def survey(tmp_path):
    return lambda store="answers": Survey(tmp_path / "table", AnswerStore(tmp_path / store), OPS)


def statuses(table, runtime):
    return [row[runtime].status for op in OPS for row in table.rows(op).values()]


def test_a_runtime_is_added_without_running_the_others_again(survey, tmp_path):
    first = survey()
    assert first.measure("litert") == COUNT
    first.save()
    on_another_machine = survey("no answers yet")
    assert on_another_machine.measure("litert") == 0
    assert on_another_machine.measure("litert:reference") == COUNT
    on_another_machine.save()
    for runtime in ("litert", "litert:reference"):
        assert statuses(Table(tmp_path / "table"), runtime) == statuses(shipped_table(), runtime)
    assert on_another_machine.measure("litert", again=True) == COUNT


def test_a_run_that_never_saved_goes_on_where_it_stopped(survey, tmp_path):
    done = survey().measure("litert", OPS[:1])
    resumed = survey()
    assert resumed.measure("litert") == COUNT - done
    resumed.save()
    assert statuses(Table(tmp_path / "table"), "litert") == statuses(shipped_table(), "litert")


def test_a_changed_variant_loses_its_cells_and_only_it_is_run_again(survey, tmp_path, monkeypatch):
    first = survey()
    first.measure("litert")
    first.save()

    def with_one_changed(op):
        plain, *rest = specimens(op)
        return (replace(plain, variant=replace(plain.variant, digest="00000000")), *rest)

    monkeypatch.setattr(measuring, "specimens", with_one_changed)
    changed = survey()
    changed.save()
    assert statuses(Table(tmp_path / "table"), "litert").count("unmeasured") == len(OPS)
    assert changed.measure("litert") == len(OPS)


def test_a_crash_costs_only_its_cell():
    rows = shipped_table().rows("ADD")
    crashing = next(each for each in specimens("ADD") if rows[each.variant]["tf-2.10"].status == "crashes")
    batch = [specimens("ADD")[0], crashing, specimens("ADD")[1]]
    answers = asker_for("tf-2.10").ask(batch)
    found = [outcome_of(each, answer, "tf-2.10").status for each, answer in zip(batch, answers, strict=True)]
    assert found == ["right", "crashes", "right"]
