from playwright.sync_api import expect

TRACE = """
import inspector
def layer(x):
    return tf.nn.relu(tf.matmul(x, tf.ones((4, 3))) + 1)
traced = inspector.trace(layer, inputs=(1, 4))
"""


def test_the_trace_widget_steps_through_the_passes(lab, tmp_path):
    lab.run(TRACE + "traced.ok")
    output = lab.run("traced.widget()")
    expect(output).to_contain_text("Import (#0): before variable freezing")
    chooser = output.get_by_role("combobox")
    chooser.select_option(
        label=next(o for o in chooser.locator("option").all_inner_texts() if "LegalizeTF" in o)
    )
    expect(output).to_contain_text("Replaces each TF op")
    output.get_by_role("button", name="Next").click()
    expect(output.locator(".tfi-live")).to_contain_text("Went: tfl.add, tfl.relu.")
    word = output.locator(".tfi-live mark[style*='46,160,67']", has_text="RELU").last
    expect(word).to_be_visible()
    right_edge = output.bounding_box()["x"] + output.bounding_box()["width"]
    assert word.bounding_box()["x"] + word.bounding_box()["width"] < right_edge
    assert output.locator(".tfi-live img").evaluate("image => image.naturalWidth") > 0
    output.screenshot(path=tmp_path / "trace.png")
