import re
import shlex
from pathlib import Path

import pytest

import inspector
from inspector.cli.main import COMMANDS, main
from tests.runtimes.file_samples import save_picture

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_readmes_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save_picture(tmp_path / "photos" / "a.jpg")
    readme = PAGES[0].read_text(encoding="utf-8")
    for code in re.findall(r"```python\n(.*?)```", readme, re.DOTALL):
        exec(code, {})
    assert "'REDUCE_PROD' version '2'" in capsys.readouterr().out
    commands = re.findall(r"^tflite-inspector (.*)", readme, re.MULTILINE)
    assert [main(shlex.split(command)) for command in commands] == [0, 0, 0]


def test_the_reference_names_every_function_and_command():
    listed = set(re.findall(r"`([\w-]+)[`(]", (ROOT / "docs/reference.md").read_text(encoding="utf-8")))
    assert {*inspector.__all__, *COMMANDS} - listed == set()


def test_every_public_name_exists_and_says_what_it_does():
    assert [name for name in inspector.__all__ if not getattr(inspector, name).__doc__] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
