import io
import json
import os
import zipfile

import numpy as np
import pytest

import inspector
from inspector.cli.main import main
from inspector.errors import InputError
from inspector.investigate.patch_demo import investigate
from inspector.notes import NoteKind
from tests.investigate.networks import buried_product
from tests.shared import each_tflite
from tests.small_models import subtraction, two_outputs, unary

THREE = ["litert", "stock", "tf-2.5"]


def statuses(comparison):
    return [row.status for row in comparison.rows]


def test_the_patch_turns_a_refusal_on_tf_2_5_into_a_failure_or_a_wrong_answer():
    stock, scales_differ, scales_equal = investigate().comparisons.values()
    assert statuses(stock) == ["close", "rejected", "rejected"]
    assert "Didn't find op for builtin opcode 'REDUCE_PROD' version '2'" in stock["tf-2.5"].message
    assert statuses(scales_differ) == ["close", "close", "failed"]
    assert "input->params.scale != op_context->output->params.scale" in scales_differ["tf-2.5"].message
    assert statuses(scales_equal) == ["close", "close", "differs"]
    run = scales_equal["tf-2.5"].run
    raw_products = [case["x"].prod(dtype="i1") for case in run.cases]
    assert [outputs["output_0"].item() for outputs in run.results] == raw_products


def test_many_inputs_catch_what_one_would_miss():
    files = [("litert", unary("ABS")), ("stock", unary("RELU"))]
    assert inspector.compare(files[0][1], files, np.ones((1, 4))).ok
    row = inspector.compare(dict(files)).rows[1]
    assert (row.status, row.basis) == ("differs", "measured")
    assert row.max_error > 0.9
    assert row.passing is None  # a constant 0.5 would pass it too
    assert row.latency > 0


def test_outputs_of_two_files_are_matched_by_name_and_never_by_position():
    assert statuses(inspector.compare({"litert": two_outputs(1), "stock": two_outputs(-1)})) == [
        "same",
        "same",
    ]
    renamed = inspector.compare({"litert": two_outputs(1), "stock": two_outputs(1, ("negated", "other"))})
    assert renamed.rows[1].status == "differs"
    assert "'absolute' is missing" in renamed.rows[1].message


def test_a_float_model_and_its_quantized_twin_get_the_same_real_inputs():
    twin = unary("RELU", dtype="int8", version=2, scale=0.25, zero_point=3)
    row = inspector.compare({"litert": unary("RELU"), "stock": twin}).rows[1]
    assert (row.status, row.max_steps) == ("same", 0)


def test_the_next_runtime_is_the_reference_when_the_first_does_not_run():
    comparison = inspector.compare(subtraction(), ["edgetpu", "litert", "stock"])
    assert (statuses(comparison), comparison.reference) == (["unavailable", "same", "same"], "litert")
    assert comparison.rows[0].message
    assert not comparison.ok


def test_an_expected_function_judges_every_runtime():
    assert inspector.compare(subtraction(), THREE, expected=np.subtract).ok
    assert statuses(inspector.compare(subtraction(), THREE, expected=np.add)) == ["differs"] * 3
    with pytest.raises(InputError, match="outputs are"):
        inspector.compare(subtraction(), THREE, expected=lambda a, b: {"z": a})


def test_an_agreement_on_nothing_but_nan_says_so():
    comparison = inspector.compare(unary("LOG"), ["stock", "tf-2.5"], -np.ones((1, 4)))
    assert "always NaN" in comparison.notes[0]


def test_the_plot_has_a_panel_for_each_other_runtime():
    figure = inspector.compare(unary("ABS"), ["litert", ("stock", unary("NEG")), "edgetpu"]).plot()
    assert [axes.get_title() for axes in figure.axes] == ["stock: differs", "edgetpu: unavailable"]
    assert len(figure.axes[0].collections[0].get_offsets()) == 32 * 4
    assert figure.png().startswith(b"\x89PNG")


def test_the_commands_take_arrays_from_files_and_exit_by_the_result(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    subtraction().save("sub.tflite")
    unary("ABS", version=99).save("new.tflite")
    a, b = np.full((1, 4), 5, "f4"), np.ones((1, 4), "f4")
    np.save("a.npy", a), np.save("b.npy", b), np.savez("named.npz", b=b, a=a), np.savez("plain.npz", a, b)
    for files in (["a.npy", "b.npy"], ["b=b.npy", "a=a.npy"], ["named.npz"], ["plain.npz"]):
        assert main(["run", "sub.tflite", "-o", "out.npz", *(f"--input={file}" for file in files)]) == 0
        assert np.load("out.npz")["y"].tolist() == [[4] * 4]
    capsys.readouterr()
    assert main(["compare", "sub.tflite", "--on", "litert,stock", "--json"]) == 0
    assert [row["status"] for row in json.loads(capsys.readouterr().out)["rows"]] == ["same", "same"]
    assert main(["compare", "new.tflite", "--on", "litert"]) == 1
    assert main(["compare", "sub.tflite", "--on", "litert", "edgetpu"]) == 2
    np.save("pickled.npy", np.array([{}]))
    assert main(["run", "sub.tflite", "--input", "pickled.npy"]) == 2
    assert "Pickles are not read" in capsys.readouterr().err


@each_tflite
def test_every_real_model_gets_a_measured_row_from_every_runtime(path):
    comparison = inspector.compare(path, THREE, cases=2, timeout=4)
    assert [(row.runtime, row.basis) for row in comparison.rows] == [(name, "measured") for name in THREE]
    assert all(row.message for row in comparison.rows if not row.ok)
    assert all(runtime in inspector.to_html(comparison) for runtime in THREE)


def test_files_whose_outputs_cannot_be_matched_get_no_verdict():
    row = inspector.compare({"litert": two_outputs(1), "stock": two_outputs(1, ("p", "q"))}).rows[1]
    assert (row.status, row.basis) == ("unavailable", "unknown")
    assert "none of its outputs" in row.message


def test_a_mapping_in_on_gives_each_runtime_its_own_file():
    model = unary("ABS")
    assert statuses(inspector.compare(model, {"litert": model, "stock": unary("NEG")})) == ["same", "differs"]


def test_cases_from_a_generator_that_refills_one_buffer_stay_distinct():
    def cases(buffer):
        for value in (-1, 1):
            buffer[:] = value
            yield buffer

    files = {"litert": unary("ABS"), "stock": unary("RELU")}
    assert inspector.compare(files, cases=cases(np.zeros((1, 4), "f4"))).rows[1].errors[0].wrong_cases == (0,)


def test_outputs_with_no_elements_are_read_and_said_to_prove_nothing():
    comparison = inspector.compare(unary("NEG", (0, 4)), [*THREE, "tf-2.16", "tf-2.22"])
    assert statuses(comparison) == ["same"] * 5
    assert "no output values" in comparison.notes[-1]


def test_run_seeds_a_number_of_cases_and_takes_an_endless_timeout():
    assert len(inspector.run(subtraction(), cases=np.int64(3), timeout=np.inf).results) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tolerance": 1e-3}, "Tolerance"),
        ({"expected": np.ones((1, 4))}, "is a function"),
        ({"expected": lambda x: x}, "but the inputs are"),
        ({"expected": lambda a, b: None}, "returned None"),
        ({"seed": -1}, "seed"),
        ({"timeout": None}, "timeout"),
        ({"cases": 2.5}, "`cases` is a list"),
        ({"shapes": (1, 4)}, "maps input names"),
        ({"shapes": {0: (2, 4)}}, "needs shape"),
        ({"on": subtraction()}, "For two files"),
    ],
)
def test_an_ordinary_mistake_is_refused_with_its_cause(options, message):
    with pytest.raises(InputError, match=message):
        inspector.compare(subtraction(), **{"on": ["litert"]} | options)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run m.tflite -o m.tflite", "is a source"),
        ("run m.tflite --input x=x.npz -o x.npz", "is a source"),
        ("run m.tflite -o absent/y.npz", "no folder absent"),
        ("run m.tflite --stacked", "there is none"),
        ("run m.tflite --input other.zip", "not a whole .npy"),
        ("compare m.tflite --on litert --plot m.tflite", "A plot's name"),
        ("convert . -o saved_model.pb", "is a source"),
        ("convert . --quantize int8 --calibration x.npz -o x.npz", "is a source"),
    ],
)
def test_a_mistaken_command_changes_no_file(command, message, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    unary("ABS").save("m.tflite"), np.savez("x.npz", np.ones((1, 4))), (tmp_path / "saved_model.pb").touch()
    with zipfile.ZipFile("other.zip", "w") as archive:
        archive.writestr("notes.txt", "text")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_outputs_of_any_name_are_saved_and_a_pipe_stays_a_pipe(tmp_path):
    model, pipe = two_outputs(1, ("file", "a/b:0")).save(tmp_path / "m.tflite"), tmp_path / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        assert main(["run", str(model), "-o", str(pipe)]) == 0
        assert list(np.load(io.BytesIO(reader.read()))) == ["file", "a/b:0"]
    assert pipe.is_fifo()


@pytest.mark.parametrize(("scale", "is_noted"), [(10.0, True), (0.01, False)])
def test_a_step_so_coarse_that_a_constant_would_pass_is_pointed_out(scale, is_noted):
    files = {"litert": unary("RELU"), "stock": unary("RELU", dtype="int8", version=2, scale=scale)}
    comparison = inspector.compare(files, inputs=[[0.123, 0.456, 0.789, 1.0]])
    assert statuses(comparison) == ["same", "unavailable" if is_noted else "close"]
    assert any("close says little" in note for note in comparison.notes) == is_noted


def test_two_files_run_the_same_signature_whichever_is_their_main_subgraph():
    def signed(**ops):
        tree = unary("ABS").to_tree()
        parts = [unary(op).to_tree() for op in ops.values()]
        for number, part in enumerate(parts):
            part["subgraphs"][0]["operators"][0]["opcode_index"] = number
        tree |= {field: [part[field][0] for part in parts] for field in ("subgraphs", "operator_codes")}
        ends = {"inputs": [{"name": "x", "tensor_index": 0}], "outputs": [{"name": "y", "tensor_index": 1}]}
        tree["signature_defs"] = [
            {"signature_key": key, "subgraph_index": number, **ends} for number, key in enumerate(ops)
        ]
        return unary("ABS").with_tree(tree)

    files = {"litert": signed(size="ABS", flip="NEG"), "stock": signed(flip="NEG", size="ABS")}
    assert statuses(inspector.compare(files)) == ["same", "same"]
    assert "only for the main" in inspector.run(files["stock"], "litert:xnnpack", signature="size").notes[0]


def test_the_table_says_whose_version_each_is():
    text = str(inspector.compare(inspector.example(), ["litert", "tf-2.5"], cases=1))
    assert "LiteRT 2." in text and "TF 2.5.0" in text


@pytest.mark.parametrize(
    ("on", "is_noted"),
    [(["tf-2.5", "tf-2.6"], True), (["tf-2.5", "litert"], False), (["litert", "litert:reference"], False)],
)
def test_agreeing_with_a_reference_that_is_known_to_be_wrong_is_noted(on, is_noted):
    comparison = inspector.compare(buried_product(1, 1), on)
    notes = [note for note in comparison.notes if note.kind is NoteKind.FAULTY_REFERENCE]
    assert bool(notes) == is_noted
    assert not is_noted or (comparison.ok and "REDUCE_PROD" in notes[0])
