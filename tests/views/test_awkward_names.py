"""Names that hold HTML, script or TeX stay text in the views of an investigation."""

import html
import json
import re
from html.parser import HTMLParser

import pytest

import inspector
from tests.investigate.networks import buried_product
from tests.views.graph_models import MARKUP, MATH, SCRIPT, awkward

ON = ["litert", "tf-2.5"]
NAME = MARKUP + SCRIPT + MATH


def wrong_on_old_releases():
    model = buried_product(2, 1)
    tree = model.to_tree()
    for index, tensor in enumerate(tree["subgraphs"][0]["tensors"]):
        tensor["name"] = f"{NAME}{index}"
    return model.with_tree(tree, NAME)


def twins():
    model = wrong_on_old_releases()
    return inspector.localize(model, ON, against=model.with_version("REDUCE_PROD", 2))


RESULTS = {
    "localize": lambda: inspector.localize(wrong_on_old_releases(), ON),
    "localize two files": twins,
    "kernel sets": lambda: inspector.compare_kernels(wrong_on_old_releases()),
    "bisect": lambda: inspector.bisect(wrong_on_old_releases(), releases=["tf-2.6", "tf-2.7"]),
    "reduce": lambda: inspector.reduce(wrong_on_old_releases(), ON),
    "reduce to a custom op": lambda: inspector.reduce(awkward(), "litert"),
    "retarget": lambda: inspector.retarget(wrong_on_old_releases(), "tf-2.5", cases=4),
    "retarget a custom op": lambda: inspector.retarget(awkward(), "tf-2.5"),
    "diagnose": lambda: inspector.diagnose(inspector.run(awkward()).message, awkward()),
}


def assert_stays_text(page):
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    assert not [tag for tag, given in tags if tag == "script" or "onerror" in given]
    assert html.escape(MARKUP) in page and "mathjax_ignore" in page


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_and_its_report_show_names_as_text(name):
    result = RESULTS[name]()
    written = inspector.report(result)
    assert_stays_text(inspector.to_html(result))
    assert_stays_text(written.html)
    prose = re.sub(r"(?ms)^(`{3,})text\n.*?^\1$|^<details><summary>[^<]*</summary>$", "", written.markdown)
    assert not re.search(r"(?<!\\)(<img|</?script|\$)", prose)
    assert json.loads(inspector.to_json(result))


def test_a_trace_shows_the_converters_strings_as_text():
    def labelled(x):
        return tf.strings.join([tf.strings.as_string(x), NAME])

    trace = inspector.trace(labelled, "stock", inputs=(2,), flex=True)
    widget, pages = trace.widget(), [inspector.to_html(step) for step in trace.changed]
    for _ in widget.steps:
        pages.append(widget.detail.value)
        widget.next.click()
    page = "".join([inspector.to_html(trace), *pages])
    assert "&lt;/script&gt;" in page
    assert "<script" not in page and "<img src=x" not in page
