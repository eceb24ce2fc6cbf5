import json
import re
import shlex
import textwrap
from pathlib import Path

import pytest

import inspector
from inspector.cli.commands import lab
from inspector.cli.main import COMMANDS, main
from tests.runtimes.file_samples import save_picture

ROOT = Path(__file__).parent.parent


def files_in(folder, pattern):
    return sorted(path for path in folder.rglob(pattern) if path.parent.name != ".ipynb_checkpoints")


MANUAL = files_in(ROOT / "docs", "*.md")
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL, *files_in(ROOT / "notebooks", "*.ipynb")]


def prose(page):
    text = page.read_text(encoding="utf-8")
    if page.suffix == ".ipynb":
        cells = [cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "markdown"]
        text = "\n".join("".join(cell["source"]) for cell in cells)
    return re.sub(r"```.*?```", "", text, flags=re.DOTALL)


def links(page):
    """Each link's file and anchor."""
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    if page.suffix == ".ipynb":  # Jupyter keeps the capitals and the punctuation, and GitHub does not
        return {heading.replace(" ", "-") for heading in headings}
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    return [
        (path, anchor)
        for path, anchor in links(page)
        if not path.is_file() or (anchor and anchor not in anchors(path))
    ]


def run_snippets(page, names):
    """Runs a page's Python and our commands in order, and gives the commands' exit codes."""
    codes = []
    text = page.read_text(encoding="utf-8")
    for language, block in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
        code = textwrap.dedent(block)
        if language == "python":
            exec(code, names)
            continue
        for command in re.findall(r"^tflite-inspector (.*)", code, re.MULTILINE):
            codes.append(main(shlex.split(command, comments=True)))
    return codes


def test_the_readmes_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save_picture(tmp_path / "photos" / "a.jpg")
    assert run_snippets(ROOT / "README.md", {}) == [0, 0, 0]
    assert "'REDUCE_PROD' version '2'" in capsys.readouterr().out


# For each folder's first page: the example that stands for model.tflite, and the commands' exit codes.
GUIDES = {
    "changed": ("classifier", [0, 0]),
    "learn": ("classifier", []),
    "load": ("product", [1, 1, 0]),
    "report": ("product", [0]),
    "ship": ("classifier", [0, 0, 0, 0]),
    "slow": ("classifier", []),
    "wrong": ("classifier", []),
}


@pytest.mark.parametrize("folder", [page.parent.name for page in MANUAL if page.name == "README.md"])
def test_a_guides_examples_run(folder, tmp_path, monkeypatch):
    example, exit_codes = GUIDES[folder]
    monkeypatch.chdir(tmp_path)
    for name in ("model", "old", "new"):
        inspector.example(example).save(f"{name}.tflite")
    inspector.example("classifier_int8").save("int8.tflite")
    for name, colour in {"red": (255, 0, 0), "blue": (0, 0, 255), "white": (255, 255, 255)}.items():
        save_picture(tmp_path / "photos" / f"{name}.png", colour)
    Path("error.txt").write_text("Didn't find op for builtin opcode 'REDUCE_PROD' version '2'")
    Path("app").mkdir()
    Path("app/build.gradle.kts").write_text('implementation("org.tensorflow:tensorflow-lite:2.14.0")')

    assert run_snippets(ROOT / "docs" / folder / "README.md", {"inspector": inspector}) == exit_codes


def test_the_reference_names_every_function_and_command():
    listed = set(re.findall(r"`([\w-]+)[`(]", (ROOT / "docs/reference.md").read_text(encoding="utf-8")))
    assert {*inspector.__all__, *COMMANDS} - listed == set()


def test_every_public_name_exists_and_says_what_it_does():
    assert [name for name in inspector.__all__ if not getattr(inspector, name).__doc__] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    assert broken_links(page) == []


def test_a_missing_page_or_heading_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# The `top`\n[a](#the-top) [b](page.md#bottom) [c](gone.md)")
    assert broken_links(page) == [(page, "bottom"), (tmp_path / "gone.md", "")]


def test_links_lead_somewhere_in_the_copy_that_lab_makes(tmp_path):
    folder = lab.notebook_folder(tmp_path / "copy")
    copies = [*files_in(folder, "*.md"), *files_in(folder, "*.ipynb")]
    assert len(copies) > len(MANUAL)
    assert [link for page in copies for link in broken_links(page)] == []


def test_every_page_is_reached_from_the_readme():
    reached, waiting = set(), [ROOT / "README.md"]
    while waiting:
        reached.add(page := waiting.pop())
        waiting += [path for path, _ in links(page) if path.suffix == ".md" and path not in reached]
    assert set(MANUAL) - reached == set()
