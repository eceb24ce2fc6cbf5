"""What is left of a widget when its kernel is gone."""

import re

import nbformat
from playwright.sync_api import expect

import inspector
from tests.browser.lab import Lab, drawn, group, node, saved
from tests.views.graph_models import MARKUP, awkward, layered, per_channel_dense, with_composites


def test_a_reopened_notebook_shows_each_last_view_and_no_error(lab):
    explorer = drawn(lab.run(f"inspector.explore({saved(lab, layered(12), 'layered.tflite')})"))
    explorer.locator(".tfi-search input").fill("#21")
    expect(explorer.locator(".tfi-panel")).to_contain_text("Op 21")
    lesson = lab.run("inspector.version_lesson()")
    lesson.get_by_label("grouped").check()
    expect(lesson.locator(".tfi-live")).to_contain_text("Version 6")
    drawn(lab.run("inspector.netron(inspector.example(), height=200)"))
    views = lab.page.locator(".tfi-saved")
    expect(views).to_have_count(3)
    expect(views.filter(visible=True)).to_have_count(0)

    lab.reopen_without_a_kernel()
    for view, words in zip(range(3), ("Op 21", "Version 6", "classifier"), strict=True):
        views.nth(view).scroll_into_view_if_needed()
        expect(views.nth(view)).to_be_visible()
        expect(views.nth(view)).to_contain_text(words)
        expect(views.nth(view)).to_contain_text("To make it live")
    errors = lab.page.get_by_text("Error displaying widget")
    expect(errors).to_have_count(3)
    expect(errors.filter(visible=True)).to_have_count(0)
    lab.complaints[:] = [each for each in lab.complaints if "widget model not found" not in each]
    lab.run("import inspector")


def opened(browser, tab, path):
    viewer = Lab(browser, tab.server)
    viewer.page.goto(path.as_uri())
    viewer.complaints.remove(f"request: {path.as_uri()}")
    return viewer, drawn(viewer.page.locator("body"))


def test_a_saved_page_opens_groups_zooms_searches_and_shows_ops(browser, tab, tmp_path):
    path = inspector.explore(layered(60, odd_one=41), target="tf-2.5").save(tmp_path / "graph.html")
    viewer, body = opened(browser, tab, path)
    panel = body.locator(".tfi-panel")
    group(body, "layer_0 … 14").click()
    group(body, "layer_3").click()
    node(body, 13).click()
    expect(panel).to_contain_text("TANH v1")
    width = node(body, 13).bounding_box()["width"]
    body.get_by_role("button", name="+").click()
    assert node(body, 13).bounding_box()["width"] > 1.2 * width
    body.get_by_role("button", name="Next").click()
    expect(node(body, 164)).to_contain_text("✗ blocker")
    body.get_by_role("searchbox").fill("layer_58/scale mul")
    expect(node(body, 234)).to_be_in_viewport()
    panel.get_by_role("link", name=re.compile("#235")).click()
    expect(node(body, 235)).to_contain_class("selected")
    body.get_by_role("button", name="Back").click()
    expect(node(body, 234)).to_contain_class("selected")
    assert not viewer.complaints
    viewer.context.close()


def test_a_saved_page_searches_by_version_and_steps_only_where_it_can(browser, tab, tmp_path):
    model = layered(2, lambda layer, part: f"net/layer_{layer}/{part}/AddV2").with_version("TANH", 2)
    viewer, body = opened(browser, tab, inspector.graph(model).save(tmp_path / "graph.html"))
    expect(body.get_by_role("button", name="Next")).to_be_disabled()
    body.get_by_role("searchbox").fill("v2")
    expect(body.get_by_role("status")).to_have_text("2 found")
    body.get_by_role("button", name="Next").click()
    expect(node(body, 5)).to_contain_class("selected")
    viewer.context.close()


def test_a_saved_page_puts_the_exact_match_first(browser, tab, tmp_path):
    model = layered(12, lambda layer, part: f"net/layer_{11 - layer}/{part}")
    viewer, body = opened(browser, tab, inspector.graph(model).save(tmp_path / "graph.html"))
    body.get_by_role("searchbox").fill("layer_1")
    expect(node(body, 40)).to_contain_class("selected")
    viewer.context.close()


def test_a_saved_page_opens_a_composite_in_place(browser, tab, tmp_path):
    model = with_composites(range(1, 9), bodies=8)
    viewer, body = opened(browser, tab, inspector.graph(model).save(tmp_path / "graph.html"))
    group(body, "gate").nth(1).click()
    node(body, 6).click()
    expect(body.locator(".tfi-panel")).to_contain_text("Op 0 of subgraph 2")
    body.get_by_role("searchbox").fill("mul")
    expect(node(body, 3)).to_contain_class("selected")
    expect(body.get_by_role("combobox")).to_have_value(re.compile("^0"))
    assert not viewer.complaints
    viewer.context.close()


def test_a_saved_page_keeps_names_as_text_and_has_every_subgraph(browser, tab, tmp_path):
    viewer, body = opened(browser, tab, inspector.graph(awkward()).save(tmp_path / "awkward.html"))
    node(body, 1).click()
    expect(body.locator(".tfi-panel .tfi-title")).to_contain_text(MARKUP)
    assert not viewer.complaints
    viewer.context.close()
    viewer, body = opened(
        browser, tab, inspector.graph(inspector.example("loop")).save(tmp_path / "loop.html")
    )
    node(body, 0).click()
    body.get_by_role("link", name="cond subgraph").click()
    expect(body.locator(".tfi-viewport")).to_contain_text("LESS")
    viewer.context.close()


def test_a_report_has_the_graph_its_notes_line_by_line_and_no_heading_twice(browser, tab, tmp_path):
    small = inspector.reduce(per_channel_dense(), on=["litert", "tf-2.7"])
    first, second = layered(1), layered(2)
    results = (
        small,
        inspector.check(layered(12, odd_one=3).renamed("odd"), "tf-2.5"),
        inspector.diff(first, second),
    )
    files = inspector.report(*results, notes="Step one.\nStep two.", weights="random").save(tmp_path)
    viewer = Lab(browser, tab.server)
    viewer.page.goto(files["html"].as_uri())
    body = viewer.page.locator("body")
    lines = body.inner_text().split("\n")
    assert "Step one." in lines and "Step two." in lines and "Kept from the original" in lines
    text = body.text_content()
    assert re.search(r"LiteRT \d", text) and "TF 2.7" in text and not re.search(r"litert \d", text)
    headings = list(filter(None, body.locator(".tfi-title, summary").all_inner_texts()))
    assert len(set(headings[:3])) == 3
    listed = body.locator("table", has_text="SHA-256").last.locator("td:first-child").all_inner_texts()
    assert len(set(listed)) == len(listed) == 4
    frame = viewer.page.frame_locator('iframe[title="Graph of odd"]')
    frame.get_by_role("button", name="Next").click()
    expect(frame.locator(".op.selected")).to_contain_text("✗ blocker")
    assert viewer.complaints == [f"request: {files['html'].as_uri()}"]
    viewer.context.close()


def test_a_notebook_that_is_not_trusted_keeps_its_verdicts_and_tables_readable(lab):
    result = inspector.diff(inspector.example("classifier"), inspector.example("classifier_v2"))
    output = nbformat.v4.new_output("display_data", {"text/html": inspector.to_html(result)})
    notebook = nbformat.read(lab.path, 4)
    notebook.cells = [nbformat.v4.new_code_cell("", outputs=[output])]
    nbformat.write(notebook, lab.path.with_name("passed-on.ipynb"))
    lab.command("docmanager:open", path="passed-on.ipynb")
    shown = lab.page.locator(".jp-NotebookPanel:not(.lm-mod-hidden) .tfi")
    expect(shown.locator("td").first).to_have_css("text-align", "left")
    expect(shown.locator(".tfi-warning").first).to_have_css("color", "rgb(217, 122, 0)")
    expect(shown.locator("style")).to_have_count(0)
    lab.command("application:close")
