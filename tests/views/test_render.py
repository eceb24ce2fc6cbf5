import json
import re
from html.parser import HTMLParser

import numpy as np

import inspector
from inspector.views.render.data import as_data
from inspector.views.render.document import MAX_ROWS, Code, Document, Section, Table, Verdict, capped_table

HOSTILE = "<script>x</script> $a$ | [l](u) ``` \x1b[31m @user"
DOCUMENT = Document(
    HOSTILE,
    [
        HOSTILE,
        Verdict(HOSTILE, "bad"),
        Table([HOSTILE], [[HOSTILE]], HOSTILE),
        Section(HOSTILE, [Code(HOSTILE)], True),
    ],
)


def test_text_stays_text_in_html():
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.feed(inspector.to_html(DOCUMENT))
    assert "td" in tags
    assert "script" not in tags


def test_text_cannot_steer_a_terminal():
    text = inspector.to_text(DOCUMENT, full=True)
    assert "\x1b" not in text
    assert "\\x1b[31m" in text


def test_text_stays_text_in_markdown():
    prose, code = inspector.to_markdown(DOCUMENT).split("````text")
    prose = prose.split("<details>")[0]
    assert not any(markup in prose for markup in ("<script>", " $a$", " [l](u)", "@user", "$ | "))
    assert "```" in code.split("````")[0]


def test_a_long_table_is_capped_and_says_so():
    table = capped_table(["n"], ([n] for n in range(10**9)), 10**9)
    assert f"{10**9 - MAX_ROWS:,} more rows" in inspector.to_text(Document("long", [table]))


def test_json_holds_no_nan():
    assert json.dumps(as_data(np.array([np.nan, 1])), allow_nan=False) == '["nan", 1.0]'


def test_a_note_in_a_crowded_table_goes_under_its_row():
    note = "A sentence that would be squeezed into a column of a few letters."
    table = Table([*"abcde", "message"], [[*"12345", note], [*"12345", ""]], ends_with_note=True)
    page = inspector.to_html(Document("", [table]))
    assert page.count("<tr") == 4 and f'colspan="4" style="text-align:left">{note}' in page
    assert ">message<" not in page and "message" in inspector.to_text(Document("", [table]))


def test_a_diff_marks_the_words_that_changed_and_keeps_them_as_text():
    diff = Code('- conv(<b>) {fused = "NONE"}\n+ conv(<b>) {fused = "RELU"}', is_diff=True)
    page = inspector.to_html(Document("", [diff])).partition("</div>")[2]
    assert re.findall("<mark[^>]*>(.*?)</mark>", page) == ["NONE", "RELU"] and "<b>" not in page
