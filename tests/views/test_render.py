import json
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
