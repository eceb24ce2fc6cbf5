import json
import sys
from dataclasses import replace

import pytest

import inspector
from inspector.runtimes.install.catalogue import releases as catalogue
from inspector.runtimes.probe.asking import probe
from inspector.runtimes.probe.questions import measure
from inspector.versioning.support import (
    SHIPPED_TABLE,
    first_release,
    probe_path,
    release_span,
    releases,
    shipped,
    support_for,
)
from inspector.versioning.support_table import write_table
from tests.targets.test_release import one_op

USUAL = ("tf-2.5", "patched")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in USUAL else pytest.mark.sweep) for name in shipped()]
)
def test_the_shipped_table_is_what_the_runtime_answers_today(name):
    assert vars(probe(name)) == vars(shipped()[name])


def test_the_table_covers_the_catalogue():
    measured = [(name, shipped()[name].version) for name in releases()[:-1]]
    assert measured == [(release.aliases[0], release.version) for release in catalogue().values()]


def test_the_measurement_wins_over_tensorflows_own_table():
    assert first_release("REDUCE_PROD", 2) == "tf-2.7"
    assert first_release("REDUCE_PROD", 40) is None


def test_patched_differs_from_stock_in_one_op():
    stock, patched = support_for("stock"), support_for("patched")
    assert patched.versions.items() - stock.versions.items() == {("REDUCE_PROD", (1, 1))}


def test_the_reference_kernels_have_a_support_of_their_own():
    assert support_for("tf-2.5:reference").versions.keys() < support_for("tf-2.5:xnnpack").versions.keys()


def test_spans_of_releases_show_their_holes():
    assert release_span(["tf-2.4", "tf-2.6", "tf-2.7", *releases()[-2:]]) == (
        f"tf-2.4, tf-2.6 to tf-2.7, {releases()[-2]} or later"
    )


def test_the_table_survives_a_round_trip(tmp_path):
    write_table(tmp_path / "table.json", shipped().values())
    assert (tmp_path / "table.json").read_bytes() == SHIPPED_TABLE.read_bytes()


def test_a_registered_runtime_is_measured_once_and_checked_without_being_started(monkeypatch):
    inspector.register_runtime("mine", sys.executable)
    with monkeypatch.context() as patch:
        patch.delattr("subprocess.Popen")
        assert support_for("mine").accepts("REDUCE_PROD", 2)
        (finding,) = inspector.check(one_op("FlexErf"), "mine").findings
    assert (finding.severity, finding.basis) == ("blocker", "measured")
    if support_for("litert").exact:
        assert support_for("mine") == replace(support_for("litert"), name="mine")
    inspector.remove_runtime("mine")
    with pytest.raises(inspector.InspectorError, match="mine"):
        support_for("mine")


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda table: table | {"format": 3}, "format 3"),
        (lambda table: table | {"runtimes": []}, "no runtime"),
        (lambda table: table | {"runtimes": [table["runtimes"][0] | {"highest_code": "9"}]}, "highest_code"),
        (lambda table: [], "Register"),
    ],
)
def test_a_damaged_or_newer_record_is_refused(tmp_path, monkeypatch, damage, words):
    monkeypatch.setenv("TFLITE_INSPECTOR_CONFIG", str(tmp_path))
    path = probe_path("mine")
    write_table(path, [support_for("tf-2.5")])
    path.write_text(json.dumps(damage(json.loads(path.read_text()))))
    with pytest.raises(inspector.InspectorError, match=words):
        support_for("mine")


def test_a_runtime_that_takes_every_version_is_not_believed():
    with pytest.raises(inspector.InspectorError, match="does not exist"):
        measure("lenient", "1", lambda function, models, **_: [""] * len(models))
