import json
import shutil

import nbformat
from nbformat.sign import NotebookNotary

import inspector
from inspector.cli.commands import lab
from inspector.cli.main import main
from inspector.files import bundled_folder


def test_a_checkout_opens_its_own_notebooks():
    assert (lab.notebook_folder(None) / lab.TOUR).samefile(bundled_folder("notebooks") / lab.TOUR)


def test_naming_the_checkouts_own_folder_copies_nothing_into_it(tmp_path, monkeypatch):
    for name in ("notebooks", "docs"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "page.md").touch()
    monkeypatch.setattr(lab, "bundled_folder", tmp_path.joinpath)
    assert [path.name for path in lab.notebook_folder(tmp_path / "notebooks").iterdir()] == ["page.md"]


def test_a_model_that_was_converted_again_gets_a_new_picture_and_keeps_the_users_cells(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path))

    def written(name):
        return lab.model_notebook(inspector.example(name).renamed("m.tflite"), "/models/m.tflite", tmp_path)

    def opened(name):
        path = written(name)
        return path, nbformat.read(path, 4)

    opened("classifier")
    path, notebook = opened("flex")
    assert "FlexErf" in str(notebook.cells[0].outputs) and NotebookNotary().check_signature(notebook)
    notebook.cells[1].source = "my work"
    nbformat.write(notebook, path)
    _, notebook = opened("loop")
    assert "WHILE" in str(notebook.cells[0].outputs) and notebook.cells[1].source == "my work"
    assert not NotebookNotary().check_signature(notebook)  # what another hand changed is not vouched for
    path.write_text("damaged")
    assert written("classifier").read_text() == "damaged"


def test_an_installed_package_copies_its_notebooks_and_never_overwrites_one(tmp_path, monkeypatch):
    bundled = tmp_path / "site-packages/inspector/bundled/notebooks"
    (bundled / ".ipynb_checkpoints").mkdir(parents=True)
    for name in (lab.TOUR, "other.ipynb", ".ipynb_checkpoints/old.ipynb"):
        (bundled / name).write_text("shipped")
    (docs := bundled.with_name("docs")).mkdir()
    (docs / "page.md").write_text("[tour](../notebooks/00.ipynb)")
    monkeypatch.setattr(lab, "bundled_folder", bundled.with_name)
    monkeypatch.setattr(lab.Path, "home", lambda: tmp_path / "hôme dir")

    folder = lab.notebook_folder(None)
    (folder / lab.TOUR).write_text("my work")
    (folder / "other.ipynb").unlink()

    assert lab.notebook_folder(None) == folder == tmp_path / "hôme dir" / lab.DEFAULT_FOLDER
    assert {path.name: path.read_text() for path in folder.rglob("*.*")} == {
        "page.md": "[tour](../00.ipynb)",
        lab.TOUR: "my work",
        "other.ipynb": "shipped",
    }


def test_only_notebooks_that_are_as_we_ship_them_are_trusted(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "data"))
    folder = lab.notebook_folder(tmp_path / "notebooks")
    bundled = list(json.loads(lab.BUNDLED_DIGESTS.read_bytes()))
    assert sorted(path.name for path in folder.glob("*.ipynb")) == bundled
    changed = (folder / lab.TOUR).read_text().replace("Start here", "Somebody else's")
    for name in (lab.TOUR, "11-downloaded.ipynb"):
        (folder / name).write_text(changed)
    lab.trust_bundled(folder)
    is_trusted = {
        path.name: NotebookNotary().check_signature(nbformat.read(path, 4)) for path in folder.glob("*.ipynb")
    }
    assert sorted(name for name in is_trusted if is_trusted[name]) == bundled[1:]


def test_a_notebook_that_was_overwritten_in_a_checkout_is_not_trusted(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "data"))
    folder = shutil.copytree(bundled_folder("notebooks"), tmp_path / "notebooks")
    monkeypatch.setattr(lab, "bundled_folder", tmp_path.joinpath)
    tour, untouched = folder / lab.TOUR, folder / "03-diff.ipynb"
    tour.write_text(tour.read_text().replace("Start here", "Somebody else's"))
    lab.trust_bundled(folder)
    assert not NotebookNotary().check_signature(nbformat.read(tour, 4))
    assert NotebookNotary().check_signature(nbformat.read(untouched, 4))


def test_a_bad_model_is_refused_before_jupyter_starts(tmp_path, capsys):
    assert main(["lab", str(tmp_path / "absent.tflite")]) == 2
    assert "does not exist" in capsys.readouterr().err
