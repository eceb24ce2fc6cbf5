import ast
import base64
import getpass
import io
import json
import re
import zipfile
from html.parser import HTMLParser
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import inspector
from inspector.cli.main import main
from inspector.reports.archive import BEGIN, END, unzipped, zipped
from inspector.reports.privacy import Scrubber
from inspector.views.render.document import Document, Table
from tests.investigate.retarget.built import one_op, product, spanning, spec

ON = ["litert", "tf-2.5"]
SECRET = np.arange(64, dtype=np.float32).reshape(8, 8) + 0.123
HOSTILE = '"""); import os #</script><img src=x onerror=alert(1)>\n```\n[a](http://b) @someone $x$ | <b>'


def wrong_product():
    return product((1, 4), [1], span=(0, 1), result=(0, 1), version=1)


def network(name="x", size=8):
    builder = inspector.ModelBuilder()
    x, h, y = (builder.tensor(name + suffix, [1, size]) for suffix in ("", "h", "y"))
    weights = builder.constant(name + "w", np.resize(SECRET, (size, size)))
    builder.op("FULLY_CONNECTED", [x, weights, -1], [h], options=("FullyConnectedOptions", {}))
    builder.op("GELU", [h], [y])
    return builder.build([x], [y], name)


def everything(written):
    """All the text of a report, and all that its archive holds."""
    archive = base64.b64decode(re.search(r"application/zip;base64,([^\"]*)", written.html)[1])
    texts = (written.html, written.markdown, written.notebook)
    return b"".join([*(text.encode() for text in texts), *unzipped(archive).values()])


RESULTS = {
    "model": network,
    "run": lambda: inspector.run(wrong_product(), "tf-2.5"),
    "compare": lambda: inspector.compare(wrong_product(), ON, cases=4),
    "compare with a function": lambda: inspector.compare(wrong_product(), ON, expected=lambda x: x.prod(1)),
    "compare two files": lambda: inspector.compare(
        {"litert": product((1, 4), [1]), "tf-2.5": wrong_product()}
    ),
    "compare each": lambda: inspector.compare_each({"a": network(), "b": wrong_product()}, ON, cases=2),
    "strings": lambda: inspector.run(
        one_op("SQUEEZE", [spec(1, 2, dtype="string")], spec(2, dtype="string"), ("SqueezeOptions", {}))
    ),
    "check": lambda: inspector.check(network(), "tf-2.5"),
    "check an op list": lambda: inspector.check(network(), inspector.op_list(["GELU"])),
    "check releases": lambda: inspector.check_releases(network()),
    "check gpu": lambda: inspector.check(network(), "gpu", max_partitions=2),
    "check edgetpu": lambda: inspector.check(network(), "edgetpu"),
    "diff": lambda: inspector.diff(network(), network().strip_weights()),
    "diagnose": lambda: inspector.diagnose(inspector.run(network(), "tf-2.5").message, network()),
    "localize": lambda: inspector.localize(wrong_product(), ON),
    "bisect": lambda: inspector.bisect(wrong_product(), releases=["tf-2.5", "tf-2.6", "tf-2.7", "litert"]),
    "reduce": lambda: inspector.reduce(network(), ON),
    "reduce by a predicate": lambda: inspector.reduce(
        network(), predicate=lambda model, *_: any(op.name == "GELU" for op in model.ops)
    ),
    "retarget": lambda: inspector.retarget(network(), "tf-2.5", cases=4),
    "retarget to edgetpu": lambda: inspector.retarget(product((1, 4), [1]), "edgetpu", cases=4),
}


@pytest.fixture(scope="module")
def results():
    return {name: make() for name, make in RESULTS.items()}


@pytest.mark.parametrize("name", RESULTS)
def test_every_file_of_a_report_repeats_the_result(name, results, tmp_path):
    paths = inspector.report(results[name]).save(tmp_path / "a bug é")
    bundles = [inspector.open_report(path) for path in paths.values()]
    assert len({tuple(model.sha256 for model in bundle.models) for bundle in bundles}) == 1
    assert bundles[0].steps
    for step in bundles[0].steps:
        assert step.check(step.rerun()).ok
    for model in bundles[0].models:
        assert model.sha256 in paths["md"].read_text(encoding="utf-8")


def test_the_notebook_alone_in_an_empty_folder_shows_the_same_results(results, tmp_path):
    written = inspector.report(*results.values())
    notebook = nbformat.reads(written.notebook, 4)
    nbformat.validate(notebook)
    NotebookClient(notebook, timeout=300, kernel_name="python3").execute(cwd=str(tmp_path))
    checks = [
        cell.outputs[0].data["text/plain"] for cell in notebook.cells if cell.source == "step.check(result)"
    ]
    assert len(checks) == len(results) + 1
    assert all("The same result." in text for text in checks), checks
    assert "2.5.0" in written.markdown


def test_another_result_is_noticed(results):
    (step,) = inspector.open_report(inspector.report(results["compare"]).markdown).steps
    assert not step.check(inspector.compare(wrong_product(), ["litert", "tf-2.7"])).ok


def test_a_report_says_when_it_holds_weights_and_can_replace_them():
    result = inspector.compare(network(), ON, cases=2)
    kept = inspector.report(result)
    assert kept.has_weights and "includes the model's weights" in kept.markdown
    assert SECRET[2].tobytes() in everything(kept)
    for fill in ("random", "zeros"):
        replaced = inspector.report(result, inspector.retarget(network(), "tf-2.5"), weights=fill)
        assert not replaced.has_weights and replaced.reproduces
        assert SECRET[2].tobytes() not in everything(replaced)
    assert "includes no weights" in inspector.report(inspector.run(wrong_product())).markdown


def test_a_result_that_is_lost_with_the_weights_is_said_to_be_lost():
    changed = inspector.diff(network(), network().randomize_weights(1))
    written = inspector.report(changed, weights="zeros")
    assert not written.reproduces and "does not give the original result" in written.html


def test_inputs_can_be_replaced():
    result = inspector.compare(network(), ON, SECRET[5:6] * 3)
    assert (SECRET[5] * 3).tobytes() in everything(inspector.report(result))
    assert (SECRET[5] * 3).tobytes() not in everything(inspector.report(result, inputs="seeded"))


def test_a_reduction_does_not_carry_the_whole_model(results):
    assert SECRET[2].tobytes() not in everything(inspector.report(results["reduce"]))


def test_no_path_or_user_name_goes_in(tmp_path, monkeypatch):
    monkeypatch.setenv("LOGNAME", "kmorgan")
    path = network(f"{Path.home()}/nets/kmorgan_net").save(tmp_path / "kmorgan-v2.tflite")
    error = f'File "{tmp_path}/my project/run.py", line 3\n{inspector.run(path, "tf-2.5").message}'
    results = inspector.compare(path, ON, cases=2), inspector.diagnose(error, path), inspector.load(path)
    content = everything(inspector.report(*results, notes=f"See {path} and C:\\Users\\K Morgan\\a.log"))
    for private in (
        getpass.getuser(),
        str(tmp_path),
        f"{Path.home()}/",
        "my project",
        "Morgan",
        str(Path.cwd()),
    ):
        assert private.encode() not in content


@pytest.mark.parametrize(
    "text", ["/model/layer1/Conv", "a/tmp/b", "tensorflow/lite/kernels/reduce.cc:552", "1/2"]
)
def test_what_only_looks_like_a_path_is_kept(text):
    assert Scrubber([]).text(text) == text


def test_text_from_a_model_never_becomes_code_or_markup():
    model = network(HOSTILE)
    written = inspector.report(
        model, inspector.run(model), inspector.retarget(model, "tf-2.5"), notes=HOSTILE
    )
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(written.html)
    assert not [tag for tag, given in tags if tag in ("script", "b") or "onerror" in given]
    cells = json.loads(written.notebook)["cells"]
    for cell in cells:
        source = "".join(cell["source"])
        if cell["cell_type"] == "code":
            assert ast.parse(source) and "onerror" not in source and "import os" not in source
        else:
            assert not re.search(r"(?<!\\)<(img|b|/script)|(?<!\\)\[a\]|@someone", source)
    assert "onerror" in written.markdown
    assert not re.search(r"(?<!\\)<(img|b>|/script)|(?<!\\)\[a\]|@someone", written.markdown)


def test_the_summary_fits_an_issue_however_large_the_result():
    builder = inspector.ModelBuilder()
    x = builder.tensor("x", [1, 40_000])
    for place in range(400):
        builder.op(f"Custom{place}" + "n" * 300, [x], [builder.tensor(f"y{place}", [1])])
    model = builder.build([x], [x])
    written = inspector.report(inspector.check(model, "tf-2.5"), inspector.run(model))
    assert (
        len(written.markdown) < 65_536 and BEGIN not in written.markdown and "report.zip" in written.markdown
    )


def test_of_many_large_cases_those_that_show_the_problem_are_kept():
    model = one_op("EXP", [spanning((300_000,), -1, 1)], spanning((300_000,), 0, 3))
    count = iter(range(10**6))
    result = inspector.compare(
        model, ["litert"], cases=20, expected=lambda x: np.exp(x) + (next(count) == 17)
    )
    written = inspector.report(result)
    (step,) = inspector.open_report(written.notebook.encode()).steps
    assert written.reproduces and len(step["cases"]) < 20 and not step.rerun().ok


def test_a_pasted_summary_is_read_however_it_was_saved(results, tmp_path):
    text = inspector.report(results["run"]).markdown.replace("\n", "\r\n")
    (tmp_path / "pasted.txt").write_bytes(text.encode("utf-16"))
    assert inspector.open_report(tmp_path / "pasted.txt").models[0].sha256 == wrong_product().sha256


def test_damaged_data_gives_an_inspector_error(results, tmp_path):
    content = inspector.report(results["compare"]).save(tmp_path)["zip"].read_bytes()
    files, generator, refused = unzipped(content), np.random.default_rng(0), 0
    del files["report.ipynb"]
    for _ in range(600):
        name = generator.choice(["", *files])
        data = np.frombuffer(files[name] if name else zipped(files), np.uint8).copy()
        data[generator.integers(0, len(data), 2)] = generator.integers(0, 128, 2)
        try:
            inspector.open_report(zipped(files | {name: data.tobytes()}) if name else data.tobytes())
        except inspector.InspectorError:
            refused += 1
    assert refused > 200
    for text in (b"hello", f"{BEGIN}\nAAAA\n{END}".encode(), content[:200]):
        with pytest.raises(inspector.InspectorError):
            inspector.open_report(text)
    newer = files | {"manifest.json": files["manifest.json"].replace(b'"format": 2', b'"format": 3')}
    with pytest.raises(inspector.InspectorError, match="format 3"):
        inspector.open_report(zipped(newer))


def test_the_command_reports_on_another_and_reruns_it(tmp_path):
    path, folder = wrong_product().save(tmp_path / "m.tflite"), tmp_path / "bug"
    assert main(["report", "-o", str(folder), "compare", str(path), "--on", *ON]) == 1
    assert "report.ipynb" in zipfile.ZipFile(io.BytesIO((folder / "report.zip").read_bytes())).namelist()
    assert main(["report", "--rerun", str(folder / "report.md")]) == 0
    assert main(["report", "lab"]) == 2


def test_a_path_in_a_tables_header_is_removed():
    shown = Scrubber([]).document(Document("Checks", [Table(["model", "/home/ada/ops.txt"], [])]))
    assert shown.blocks[0].headers == ["model", "[path]/ops.txt"]


def test_a_comparison_with_a_recording_is_shown_with_its_model(tmp_path):
    path = tmp_path / "device.recording"
    inspector.record(wrong_product(), "tf-2.5", path)
    written = inspector.report(inspector.compare(wrong_product(), ["litert", path]))
    assert "differs" in written.markdown and "cannot repeat it" in written.markdown
    assert str(tmp_path).encode() not in everything(written)
    assert len(inspector.open_report(written.markdown).models) == 1
