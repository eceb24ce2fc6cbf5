"""Each test also fails on a console error, a dialog, or a request to anything but Jupyter: see conftest."""

import http.server
import re
import threading

import nbformat
import pytest
from playwright.sync_api import expect

import inspector
from tests.browser.lab import drawn, node, saved
from tests.shared import shared_file
from tests.views import graph_models
from tests.views.graph_models import MARKUP, MATH, SCRIPT, chain, dense, endless


def netron_sidebar(output, op_type):
    frame = drawn(output).frame_locator("iframe")
    frame.locator(".node-item-type", has_text=op_type).first.click()
    return frame.locator("#sidebar")


def brightness(locator, style):
    colour = locator.evaluate("(element, style) => getComputedStyle(element)[style]", style)
    return sum(map(int, re.findall(r"\d+", colour)[:3])) / 3


def test_open_a_model_click_a_node_switch_target_and_compare(lab):
    output = drawn(lab.run("app = inspector.explore(inspector.example('classifier_int8')); app"))
    panel = output.locator(".tfi-panel")
    node(output, 1).click()
    expect(panel).to_contain_text("DEPTHWISE_CONV_2D v3")
    expect(panel).to_contain_text("needs version 3 because")
    expect(panel.get_by_role("img", name="Histogram")).to_be_visible()
    expect(output.locator(".tfi-ops [aria-selected]")).to_contain_text("DEPTHWISE_CONV_2D")
    lab.page.keyboard.press("ArrowUp")
    expect(panel).to_contain_text("Op 0")

    output.locator(".tfi-ops tr", has_text="SOFTMAX").click()
    expect(node(output, 7)).to_contain_class("selected")
    expect(node(output, 7)).to_be_in_viewport()

    output.locator(".tfi-target select").select_option("tf-2.5")
    expect(node(output, 2)).to_contain_text("✗ blocker")
    expect(output.locator(".tfi-status")).to_contain_text("refused")
    output.locator(".tfi-overlay select").select_option("Edge TPU partitions")
    expect(node(output, 0)).to_contain_text("TPU 1")

    output.locator(".tfi-search input").press_sequentially("mean")
    expect(panel).to_contain_text("MEAN v2")
    expect(node(output, 0)).to_contain_class("dimmed")

    output.get_by_role("tab", name="Run").click()
    output.get_by_role("button", name="Compare").click()
    expect(output.locator(".tfi-result tr", has_text="litert:reference")).to_contain_text(
        re.compile("same|close")
    )
    assert lab.value("[app.selected.name, app.target, app.comparison.ok]") == ["MEAN", "edgetpu", True]
    lab.run("app.selected = app.model.ops[3]")
    expect(node(output, 3)).to_contain_class("selected")


def test_a_large_graph_can_be_dragged_zoomed_and_unfolded(lab):
    output = drawn(lab.run(f"inspector.explore({saved(lab, chain(900), 'chain.tflite')})"))
    output.get_by_role("button", name="All ops").click()
    expect(node(output, 2)).to_be_in_viewport()
    first = node(output, 2).bounding_box()
    lab.page.mouse.move(first["x"] + 20, first["y"] + 20)
    lab.page.mouse.down()
    lab.page.mouse.move(first["x"] + 20, first["y"] - 80, steps=3)
    lab.page.mouse.up()
    assert node(output, 2).bounding_box()["y"] == pytest.approx(first["y"] - 100, abs=2)
    expect(output.locator(".node.selected")).to_have_count(0)  # a drag is not a click
    output.get_by_role("button", name="+").click()
    assert node(output, 2).bounding_box()["width"] == pytest.approx(first["width"] * 1.25, abs=2)
    output.get_by_role("button", name="Overview").click()
    expect(node(output, 2)).to_have_count(0)
    output.locator(".tfi-strip").click()
    expect(output.locator(".op.selected")).to_contain_text(re.compile("#4(49|50)"))
    expect(output.locator(".op.selected")).to_be_in_viewport()


def test_a_run_shows_progress_and_can_be_cancelled(lab):
    output = drawn(lab.run(f"inspector.explore({saved(lab, endless(), 'endless.tflite')})"))
    output.get_by_role("tab", name="Run").click()
    output.get_by_role("button", name="Compare").click()
    expect(output.locator(".tfi-run-status")).to_contain_text("Step 1 of 2")
    node(output, 0).click()
    expect(output.locator(".tfi-panel")).to_contain_text("WHILE v1")
    output.get_by_role("button", name="Cancel").click()
    expect(output.locator(".tfi-run-status")).to_contain_text("Cancelled")
    expect(output.get_by_role("button", name="Compare")).to_be_enabled()


def test_step_through_a_diff(lab):
    output = drawn(lab.run("inspector.explore(inspector.example(), inspector.example('classifier_v2'))"), 2)
    before, after, status = (output.locator(f".tfi-{name}") for name in ("before", "after", "status"))
    expect(status).to_contain_text("v1 to v2")
    expect(node(before, 1)).to_contain_class("selected")
    for number in range(2, 6):
        output.get_by_role("button", name="Next change").click()
        expect(status).to_contain_text(f"Change {number} of")
    expect(after.locator(".node.selected")).to_contain_text("+ added")
    expect(before.locator(".node.selected")).to_have_count(0)
    node(after, 3).click()
    expect(node(before, 2)).to_contain_class("selected")


def test_a_model_over_jupyters_message_limit_can_be_uploaded(lab, tmp_path):
    path = (model := dense(3, 1024)).save(tmp_path / "twelve megabytes.tflite")
    output = lab.run("app = inspector.explore(); app")
    output.locator(".tfi-upload input").first.set_input_files(path)
    expect(node(output, 2)).to_contain_text("FULLY_CONNECTED")
    assert lab.value("[app.model.name, app.model.sha256]") == [path.name, model.sha256]


def test_two_netrons_show_two_models_with_versions_and_options(lab):
    first = drawn(lab.run("inspector.netron(inspector.example('classifier_int8'), height=400)"))
    second = lab.run("inspector.netron(inspector.example('flex'), height=400)")
    expect(netron_sidebar(second, "FlexErf")).to_contain_text("a TensorFlow NodeDef")
    sidebar = netron_sidebar(first, "DepthwiseConv2D")
    expect(sidebar).to_contain_text("needs version 3 because")
    expect(sidebar.locator('.sidebar-item:has(input[value="op version"])')).to_have_text("3")
    with lab.page.expect_download() as download:
        first.frame_locator("iframe").locator("#menu-button").click()
        first.frame_locator("iframe").get_by_text("Export as SVG").click()
    assert "DepthwiseConv2D" in download.value.path().read_text()


def test_names_that_hold_markup_or_maths_stay_text_in_every_view(lab):
    lab.run(
        f"import runpy; awkward = runpy.run_path({graph_models.__file__!r})['awkward']\n"
        "m = awkward(); display({'text/html': '$x^2$'}, raw=True)"
    )
    expect(lab.page.locator("mjx-container")).to_have_count(1)  # so maths would be typeset, if it could be

    output = drawn(lab.run("inspector.explore(m, target='litert')"))
    expect(output.locator(".tfi-panel .tfi-title")).to_contain_text(MARKUP)
    for name in (MATH, SCRIPT):
        expect(output.locator(".tfi-panel")).to_contain_text(name)
    expect(output.locator(".tfi-ops")).to_contain_text(MATH)
    expect(node(output, 1).locator(".name")).to_contain_text("<img src=x")
    expect(drawn(lab.run("inspector.explore(m, awkward(2))"), 2).locator(".tfi-before")).to_contain_text(MATH)

    sidebar = netron_sidebar(lab.run("inspector.netron(m)"), "<img")
    expect(sidebar).to_contain_text(MARKUP)
    expect(sidebar.locator("img")).to_have_count(0)

    output = lab.run(
        "runs = inspector.compare(awkward(custom=False), on=['litert', 'litert:reference'])\n"
        "display(m, m.ops[1], m.tensors[3], inspector.graph(m), inspector.diff(m, awkward(2)), runs,"
        " runs.plot(), *(inspector.check(m, target) for target in ('tf-2.5', 'gpu', 'edgetpu')))"
    )
    expect(output.locator(".tfi-title", has_text=MARKUP)).to_have_count(8)
    lab.page.evaluate("new Promise((resolve) => setTimeout(resolve, 500))")  # typesetting is asynchronous
    expect(lab.page.locator("mjx-container")).to_have_count(1)
    expect(lab.page.locator('img[src$="x"]:not([src^="data:"]), .jp-OutputArea script')).to_have_count(0)


def test_the_views_follow_jupyterlabs_theme(lab):
    explorer = drawn(lab.run("inspector.explore(inspector.example(), height=200)"))
    frame = drawn(lab.run("inspector.netron(inspector.example(), height=200)")).frame_locator("iframe")
    for theme, background in (("Dark", "rgb(64, 64, 64)"), ("Light", "rgb(255, 255, 255)")):
        lab.set_theme(theme)
        expect(frame.locator("body")).to_have_css("background-color", background)
        assert (brightness(node(explorer, 0).locator(".name"), "fill") > 128) == (theme == "Dark")


def test_a_saved_notebook_shows_the_graph_and_tables_without_a_kernel(lab):
    from nbconvert import HTMLExporter

    drawn(lab.run("inspector.explore(inspector.example('loop'))"))
    lab.command("docmanager:save")
    page, _ = HTMLExporter(template_name="basic").from_notebook_node(nbformat.read(lab.path, 4))
    assert "data:image/svg+xml" in page and ">WHILE</td>" in page


@pytest.mark.sweep
def test_a_gigabyte_of_weights_opens_in_both_viewers_and_stays_in_the_kernel(lab):
    path = lab.server.folder / "gigabyte.tflite"
    dense(400, 800).save(path)
    try:
        assert path.stat().st_size > 10**9
        lab.received_bytes = 0
        output, ours = lab.seconds_to_draw(f"inspector.explore({str(path)!r})")
        output.locator(".tfi-search input").fill("w399")
        expect(output.locator(".tfi-panel")).to_contain_text("640,000 stored values")
        output, theirs = lab.seconds_to_draw(f"inspector.netron({str(path)!r})")
        sidebar = netron_sidebar(output, "FullyConnected")
        sidebar.locator('.sidebar-item:has(input[value="weights"]) .sidebar-item-value-expander').click()
        expect(sidebar).to_contain_text("Weights left in the kernel")
        expect(sidebar).to_contain_text("float32[800,800]")
        print(f"explore {ours:.2f} s, netron {theirs:.2f} s, {lab.received_bytes:,} bytes to the browser")
        assert 10**6 < lab.received_bytes < 10**7
    finally:
        path.unlink()


@pytest.mark.sweep
def test_netron_draws_every_real_model(lab):
    undrawn = []
    for path in sorted(p for p in shared_file("models").glob("*/*") if p.suffix in (".tflite", ".circle")):
        if 0 < len(inspector.load(path).ops) < 2000:
            output = lab.run(f"inspector.netron({str(path)!r})")
            body = output.frame_locator("iframe").locator("body")
            expect(body).to_have_class(re.compile("default|alert"))
            if message := body.locator("#message-text").text_content():
                undrawn.append((path.name, message))
            lab.command("notebook:clear-all-cell-outputs")
    assert not undrawn


def test_the_watch_notices_an_error_and_a_request_to_another_server(tab):
    other = http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler)
    threading.Thread(target=other.serve_forever, daemon=True).start()
    try:
        address = f"http://127.0.0.1:{other.server_port}/"
        tab.page.evaluate("(url) => (console.error('planted'), fetch(url).catch(() => {}))", address)
    finally:
        other.shutdown()
        other.server_close()
    complaints, tab.complaints[:] = list(tab.complaints), []
    assert f"request: {address}" in complaints and any("planted" in complaint for complaint in complaints)
