"""Finding one's way about a large model, and the faults that a user once met in the explorer."""

import re

import pytest
from playwright.sync_api import expect

import inspector
from tests.browser.lab import drawn, group, node, saved
from tests.shared import shared_file
from tests.views.graph_models import dense, layered, per_channel_dense, with_composites


def explore(lab, model, arguments=""):
    return drawn(lab.run(f"app = inspector.explore({saved(lab, model, 'model.tflite')}, {arguments}); app"))


def test_a_group_opens_in_place_and_closes_again(lab):
    output = explore(lab, layered(30))
    group(output, "layer_2").click(trial=True)
    before = group(output, "layer_2").bounding_box()
    group(output, "layer_2").dblclick()
    expect(node(output, 9)).to_be_in_viewport()
    expect(output.locator(".tfi-panel")).to_contain_text("4 ops")
    frame = output.locator(".frame").bounding_box()
    assert frame["x"] + frame["width"] / 2 == pytest.approx(before["x"] + before["width"] / 2, abs=25)
    expect(group(output, "layer_3")).to_be_attached()
    group(output, "layer_2", ".title").click()
    expect(node(output, 9)).to_have_count(0)


def test_from_afar_names_stay_readable_and_inside_their_boxes(lab):
    output = explore(lab, dense(9, 2), "height=420")
    output.get_by_role("button", name="Fit").click()
    box, name = (node(output, 3).locator(part).bounding_box() for part in ("rect", ".name"))
    assert name["x"] + name["width"] <= box["x"] + box["width"]
    expect(node(output, 3).locator(".detail")).to_be_hidden()
    output = explore(lab, layered(12), "height=420")
    assert group(output, "layer_1").first.locator(".name").bounding_box()["height"] >= 12


def test_a_composite_opens_in_place_on_its_decomposition(lab):
    output = explore(lab, with_composites(range(1, 9), bodies=8))
    group(output, "gate").nth(1).click()
    node(output, 6).click()
    expect(output.locator(".tfi-panel")).to_contain_text("Op 0 of subgraph 2")
    expect(node(output, 6)).to_contain_class("selected")
    expect(group(output, "gate")).to_have_count(7)
    output.locator(".tfi-panel").get_by_role("link", name="#3 STABLEHLO_COMPOSITE").click()
    expect(node(output, 5)).to_contain_class("selected")


def test_links_lead_to_producers_and_consumers_and_back(lab):
    output = explore(lab, layered(30), "height=200")
    panel = output.locator(".tfi-panel")
    output.locator(".tfi-search input").fill("#43")
    panel.get_by_role("link", name="#39 ADD").click()
    expect(node(output, 39)).to_contain_class("selected")
    assert panel.evaluate("panel => panel.scrollTop") == 0
    panel.get_by_role("link", name="#40 RELU").click()
    expect(node(output, 40)).to_contain_class("selected")
    for index in (39, 43):
        output.get_by_role("button", name="Back").click()
        expect(node(output, index)).to_contain_class("selected")


def test_the_group_at_the_end_of_an_edge_opens_on_the_op_at_that_end(lab):
    path = next(shared_file("models/visqol").glob("*.tflite"))
    output = drawn(lab.run(f"app = inspector.explore({str(path)!r}); app"))
    output.locator(".tfi-search input").fill("#6000")
    expect(node(output, 6000)).to_be_in_viewport()
    key = lab.value("next(b.group.key for b in app._canvas.drawn.boxes if b.group and 1842 in b.group)")
    output.locator(f'.node[data-group="{key}"]').dispatch_event("click")
    expect(node(output, 1842)).to_contain_class("selected")


def test_a_verdict_names_its_runtimes_and_goes_when_it_is_stale(lab):
    output = explore(lab, per_channel_dense())
    status = output.locator(".tfi-status")
    output.get_by_role("tab", name="Run").click()
    output.get_by_role("button", name="Localize").click()
    expect(status).to_contain_text("✓ litert:reference against litert")
    output.locator(".tfi-others select").select_option("tf-2.7")
    output.get_by_role("button", name="Compare").click()
    expect(output.locator(".tfi-result")).to_contain_text("differs")
    expect(status).not_to_contain_text("✓")
    output.get_by_role("button", name="Localize").click()
    expect(output.locator(".tfi-panel")).to_contain_text(re.compile(r"Its own error: up to [\d.]+ steps"))


def test_a_refused_model_is_explained_by_its_blocker(lab):
    path = shared_file("models/micro-wake-word/okay_nabu.tflite")
    status = drawn(lab.run(f"inspector.explore({str(path)!r}, target='edgetpu')")).locator(".tfi-status")
    expect(status).to_contain_text("VAR_HANDLE")
    expect(status).not_to_contain_text("main subgraph")


def test_the_picker_reads_a_file_again_and_forgets_old_errors(lab, tmp_path):
    (tmp_path / "a" / "b").mkdir(parents=True)
    layered(1).save(tmp_path / "a" / "m.tflite")
    (bad := tmp_path / "notes.tflite").write_text("not a model at all")
    output = lab.run("inspector.explore()")
    errors, files = output.locator(".tfi-open-status"), output.locator(".tfi-files").first
    output.locator(".tfi-upload input").first.set_input_files(bad)
    expect(errors).to_contain_text("notes.tflite")
    expect(errors).not_to_contain_text("tflite-inspector-")
    output.locator(".tfi-examples select").select_option("loop")
    expect(errors).to_have_text("")

    output.locator(".tfi-path input").fill(str(tmp_path))
    output.locator(".tfi-path input").press("Enter")
    files.get_by_text("a/").dblclick(delay=150)
    files.get_by_text("m.tflite").click()
    expect(output).to_contain_text("m.tflite · 4 ops")
    expect(output.locator(".tfi-path input")).to_have_value(str(tmp_path / "a"))
    layered(2).save(tmp_path / "a" / "m.tflite")
    lab.page.wait_for_timeout(600)  # or the browser would count a double click
    files.get_by_text("m.tflite").click()
    expect(output).to_contain_text("m.tflite · 8 ops")


def test_an_install_reports_to_the_run_tab_and_to_no_other_cell(lab, tmp_path):
    output = explore(lab, layered(1))
    output.get_by_role("tab", name="Run").click()
    output.locator(".tfi-others select").select_option("tflite-runtime-2.14")
    other = lab.run(
        f"import os; before = dict(os.environ); os.environ['TFLITE_INSPECTOR_CACHE'] = {str(tmp_path)!r}\n"
        "said = []; app._runs._status.observe(lambda change: said.append(change.new), 'value')"
    )
    output.get_by_role("button", name="Compare").click()
    expect(output.locator(".tfi-result")).to_contain_text("tflite-runtime-2.14", timeout=600_000)
    expect(other).to_have_text("")
    lab.run("inspector.stop_workers(); os.environ.clear(); os.environ.update(before)")
    assert lab.value("any('Installing tflite-runtime-2.14' in each for each in said)")


def test_search_rows_differ_the_exact_match_leads_and_the_verdict_stays(lab):
    scope = "a_very_long_scope_that_every_tensor_of_this_model_shares/and_another_one"
    model = layered(12, lambda layer, part: f"{scope}/cell_{11 - layer}/{part}", odd_one=3)
    output = explore(lab, model, "target='tf-2.5'")
    names = output.locator(".tfi-ops tbody td:nth-child(5)")
    output.locator(".tfi-search input").fill("cell_1")
    expect(names.first).to_have_text(re.compile("cell_1/expand$"))
    expect(output.locator(".tfi-status")).to_contain_text("refused")
    shown = names.all_inner_texts()
    assert len(set(shown[:4])) == 4 and shown[1].startswith("…")
    output.locator(".tfi-search input").fill(shown[1])
    expect(output.locator(".tfi-panel .tfi-title")).to_contain_text("TANH")


def test_reasons_can_be_read_on_a_small_screen(lab):
    lab.page.set_viewport_size({"width": 1280, "height": 720})
    lab.page.evaluate("jupyterapp.shell.expandLeft()")
    try:
        output = explore(lab, inspector.example("classifier_int8"), "target='edgetpu'")
        reason = output.locator(".tfi-ops tr", has_text="GELU").locator("td").last
        box = reason.bounding_box()
        assert box["width"] > 200 and box["height"] > 30 and box["x"] + box["width"] <= 1280
    finally:
        lab.page.evaluate("jupyterapp.shell.collapseLeft()")
        lab.page.set_viewport_size({"width": 1280, "height": 1100})


def test_next_change_goes_on_from_an_unchanged_op(lab):
    before, after = layered(7), layered(7).with_version("TANH", 2)
    source = f"inspector.explore({saved(lab, before, 'a.tflite')}, {saved(lab, after, 'b.tflite')})"
    output = drawn(lab.run(source), 2)
    side = output.locator(".tfi-after")
    node(side, 14).click()
    expect(output.locator(".tfi-status")).to_contain_text("No change is listed")
    output.get_by_role("button", name="Next change").click()
    expect(node(side, 17)).to_contain_class("selected")


def test_profile_and_a_verified_fix_with_its_diff(lab, tmp_path):
    output = explore(lab, layered(12, odd_one=3), "target='tf-2.5'")
    output.get_by_role("tab", name="Fix").click()
    output.get_by_role("button", name="Fix for the target").click()
    expect(output.locator(".tfi-fixed")).to_contain_text("What changed")
    output.locator(".tfi-fixed-path input").fill(str(tmp_path / "fixed.tflite"))
    output.get_by_role("button", name="Save").click()
    expect(output.locator(".tfi-fix-status")).to_contain_text("Saved")
    assert lab.value("app.retargeting.ok") and inspector.check(tmp_path / "fixed.tflite", "tf-2.5").ok
    output.get_by_role("tab", name="Run").click()
    output.get_by_role("button", name="Profile").click()
    expect(output.locator(".tfi-overlay select")).to_have_value("Time of each op")
    expect(group(output, "layer_8")).to_contain_text(re.compile(r"%|µs"))


def test_plots_are_dark_in_the_dark_theme_and_text_is_calm(lab):
    output = lab.run(
        "m = inspector.example('classifier_v2')\n"
        "display(inspector.compare(m, ['litert', 'litert:reference']).plot(), inspector.check(m, 'tf-2.5'))"
    )
    lab.set_theme("Dark")
    expect(output.locator("img").first).to_have_css("filter", re.compile("invert"))
    lab.set_theme("Light")
    expect(output.locator("img").first).to_have_css("filter", "none")
    expect(output.locator("code").first).to_be_attached()
    assert "`" not in output.inner_text()
    assert max(map(len, output.locator(".tfi-bad").all_inner_texts())) <= 130
