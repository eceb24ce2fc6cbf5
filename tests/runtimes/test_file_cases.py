import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from inspector.errors import InputError
from inspector.runtimes.inputs.files.cases import file_cases
from inspector.runtimes.inputs.files.preprocess import Preprocess, parse_preprocess
from tests.runtimes.file_samples import (
    read,
    read_one,
    save_picture,
    save_sound,
    signature_of,
    taking,
    taking_several,
    tone,
)

SHAPE = (1, 6, 8, 3)
PICTURES = taking(SHAPE)
IN_ORDER = ["cats/2.JPG", "cats/10.jpg", "Dogs [old]/1.png"]


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "my photos [2024]"
    for name in [*IN_ORDER, ".thumbnails/1.png"]:
        save_picture(folder / name)
    for name in ["README.md", "cats/labels.txt", "cats/._2.JPG", ".DS_Store", "__MACOSX/cats/10.jpg"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("not a picture")
    return folder


def labels(given, model=PICTURES, preprocess=None):
    return list(read(given, model, preprocess)[0])


def test_a_folder_as_people_have_it(photos):
    cases, notes = read(photos, PICTURES)
    assert list(cases) == IN_ORDER
    assert "Left out 2 files that had a suffix that is not read: labels.txt, README.md." in notes
    assert "Left out 4 files that had a hidden name" in notes
    assert "Read 3 pictures for input 'x'" in notes
    assert str(photos.parent) not in notes


def test_patterns(photos):
    assert labels(f"{photos}/**/*.jpg") == ["2.JPG", "10.jpg"]
    assert labels(f"{photos}/*/1*") == ["cats/10.jpg", "Dogs [old]/1.png"]
    assert labels(f"{photos}/cats/[0-9].jpg") == ["2.JPG"]
    assert labels(f"{photos.parent}/*/Dogs [old]/*") == ["1.png"]
    assert labels(f"{photos}/*") == IN_ORDER
    assert len(labels(f"{photos}/**")) == 3


def test_home_and_relative_paths(photos, monkeypatch):
    monkeypatch.setenv("HOME", str(photos))
    monkeypatch.chdir(photos / "cats")
    for given in ("~/cats", ".", "*.jpg", "../cats/", Path("~/cats/*")):
        assert labels(given) == ["2.JPG", "10.jpg"]


def test_a_list_keeps_its_order_and_may_hold_arrays(photos):
    given = [photos / "cats/10.jpg", np.full(SHAPE, 7.0), str(photos / "Dogs [old]"), f"{photos}/cats/2.*"]
    cases, _ = read(given, PICTURES)
    assert list(cases) == ["cats/10.jpg", "case 2", "Dogs [old]/1.png", "cats/2.JPG"]
    assert set(cases["case 2"]["x"].flat) == {7}


def test_a_folders_listing_is_read_as_the_folder_is(photos):
    assert labels(sorted((photos / "cats").iterdir())) == ["10.jpg", "2.JPG"]


def test_labels_grow_only_to_tell_files_apart(tmp_path):
    names = ["train/cats/1.png", "test/cats/1.png", "test/dogs/1.png"]
    assert labels([save_picture(tmp_path / name) for name in names]) == [*names[:2], "dogs/1.png"]


def test_links_and_odd_names(tmp_path):
    save_picture(tmp_path / "store/a.png")
    save_picture(tmp_path / "set" / os.fsdecode(b"caf\xe9.png"))
    (tmp_path / "set/linked").symlink_to(tmp_path / "store")
    (tmp_path / "set/loop").symlink_to(tmp_path / "set")
    assert labels(tmp_path / "set") == ["caf\ufffd.png", "linked/a.png"]
    (tmp_path / "store/b.png").symlink_to("lost.png")
    with pytest.raises(InputError, match=r"b\.png .* a link that leads nowhere"):
        labels(tmp_path / "set")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("catz", "catz does not exist. Did you mean 'cats'?"),
        ("cats/*.gif", r"No file matches cats/\*\.gif"),
        ("README.md", r"found 1 file \(\.md\).*pass `preprocess` a function"),
        ("empty", "There are no files in empty"),
        ("", "An empty string"),
    ],
)
def test_nothing_to_read(photos, monkeypatch, given, message):
    monkeypatch.chdir(photos)
    Path("empty").mkdir()
    with pytest.raises(InputError, match=message):
        file_cases(given, signature_of(PICTURES), None, [])


def test_a_mixed_folder_gives_what_suits_the_model(tmp_path):
    save_picture(tmp_path / "a.png")
    save_sound(tmp_path / "b.wav", tone(1, 16000))
    np.save(tmp_path / "c.npy", np.zeros(SHAPE))
    np.save(tmp_path / "labels.npy", np.arange(3))
    cases, notes = read(tmp_path, PICTURES)
    assert list(cases) == ["a.png", "c.npy"]
    assert "2 files that did not suit the model's inputs: b.wav, labels.npy." in notes
    assert labels(tmp_path, taking((16000,))) == ["b.wav"]
    with pytest.raises(InputError, match=r"c\.npy: Input 'x' needs shape \[2, 2\]"):
        labels(tmp_path, taking((2, 2)))


def test_files_are_read_one_at_a_time_and_again(tmp_path):
    save_picture(tmp_path / "1.png")
    (tmp_path / "2.png").touch()
    notes = []
    cases = file_cases(tmp_path, signature_of(PICTURES), None, notes)
    stream = iter(cases)
    assert (cases.file_count, next(stream)[0]) == (2, "1.png")
    save_picture(tmp_path / "2.png")
    assert (next(stream)[0], cases.files_done) == ("2.png", 1)
    assert len(list(cases)) == len(list(cases)) == cases.files_done == 2
    assert len(notes) == 1


def test_what_names_no_file():
    array, text = np.zeros(SHAPE), taking((1,), "string")
    for given in ([array], [{"x": array}], [[array]], {"x": array}, array, 5, None, []):
        assert file_cases(given, signature_of(PICTURES), None, []) is None
    for given in (["a.jpg"], [{"x": "a.jpg"}], [{"x": ["a.jpg"]}]):
        assert file_cases(given, signature_of(text), None, []) is None


def test_no_decoder_is_loaded_before_it_is_needed():
    code = (
        "import sys, inspector.runtimes.inputs.files.cases;"
        "print({'PIL', 'soundfile', 'soxr', 'natsort'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_array_files(tmp_path):
    np.save(tmp_path / "1.npy", [[0.5, 1.0]])
    np.save(tmp_path / "2.npy", np.int8([3, 4]))
    np.savez(tmp_path / "3.npz", data=[1.5, 2.0])
    np.save(tmp_path / "4.npy", np.int8([[5, 6], [7, 8]]))
    cases, _ = read(tmp_path, taking((1, 2), "int8", scale=0.5))
    assert {label: case["x"].tolist() for label, case in cases.items()} == {
        "1.npy": [[1, 2]],
        "2.npy": [[3, 4]],
        "3.npz": [[3, 4]],
        "4.npy[0]": [[5, 6]],
        "4.npy[1]": [[7, 8]],
    }


def test_a_damaged_array_file_is_named(tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, np.zeros(2))
    path.write_bytes(path.read_bytes().replace(b"}", b" "))
    with pytest.raises(InputError, match=r"a\.npy"):
        read(path, taking((2,)))


def test_an_npz_is_one_case_of_several_inputs(tmp_path):
    model = taking_several(a=(1, 2), b=(1,))
    np.savez(tmp_path / "case.npz", b=3, a=[1, 2])
    case = read(tmp_path, model)[0]["case.npz"]
    assert (case["a"].tolist(), case["b"].tolist()) == ([[1, 2]], [3])
    np.savez(tmp_path / "case.npz", a=[1, 2], c=3)
    with pytest.raises(InputError, match=r"case\.npz: The model has no input 'c'"):
        read(tmp_path, model)
    (tmp_path / "case.npz").write_bytes(b"PK\3\4")
    with pytest.raises(InputError, match=r"case\.npz is not a whole"):
        read(tmp_path, model)


def test_other_inputs_are_seeded(photos):
    model = taking_several(mask=(1, 6, 8, 1), image=SHAPE, noise=(-1,))
    cases, notes = read(photos, model, shapes={"noise": (5,)})
    first, _, last = cases.values()
    assert last["image"][0, 0, 0].tolist() == pytest.approx([1, 0.2, 0])
    assert first["noise"].shape == (5,)
    assert first["noise"].tolist() != last["noise"].tolist()
    assert "for input 'image'" in notes
    assert "seeded values for 'mask', 'noise'" in notes
    assert "for input 'mask'" in read(photos, model, Preprocess(input="mask"))[1]


def test_a_mapping_names_the_inputs(photos):
    model = taking_several(image=SHAPE, threshold=(1,))
    cases, notes = read([{"image": str(photos / IN_ORDER[2]), "threshold": np.array([0.5])}], model)
    assert cases["1.png"]["threshold"].tolist() == [0.5]
    assert "seeded" not in notes


def test_folders_are_paired(tmp_path):
    model = taking_several(left=SHAPE, right=SHAPE)
    for number in (1, 2):
        save_picture(tmp_path / f"l/{number}.png", (51 * number, 0, 0))
        save_picture(tmp_path / f"r/{number}.png", (102 * number, 0, 0))
    given = {"left": tmp_path / "l", "right": str(tmp_path / "r")}
    cases, _ = read(given, model)
    assert list(cases) == ["l/1.png + r/1.png", "l/2.png + r/2.png"]
    assert [array.max() for array in cases["l/2.png + r/2.png"].values()] == pytest.approx([0.4, 0.8])
    assert labels(given | {"right": tmp_path / "r/2.png"}, model)[0] == "l/1.png + r/2.png"
    save_picture(tmp_path / "l/3.png")
    with pytest.raises(InputError, match="'left' has 3, 'right' has 2"):
        read(given, model)


def test_paired_sounds_go_in_step(tmp_path):
    model = taking_several(near=(16000,), far=(16000,))
    one, two, three = (save_sound(tmp_path / f"{n}.wav", tone(n, 16000)) for n in (1, 2, 3))
    assert labels({"near": one, "far": two}, model) == [f"1.wav + 2.wav at {n}.00 s" for n in (0, 1)]
    with pytest.raises(InputError, match="different numbers of cases"):
        labels({"near": two, "far": three}, model)


def test_a_function_reads_any_format(tmp_path):
    (tmp_path / "a.csv").write_text("1,2")
    for given in (tmp_path, tmp_path / "*.csv", [str(tmp_path / "a.csv")]):
        array, notes = read_one(given, taking((1, 2)), lambda path: np.loadtxt(path, delimiter=","))
        assert array.tolist() == [[1, 2]]
        assert "by a function (yours)" in notes


def test_a_function_is_not_given_the_readme_of_a_folder(photos):
    assert labels(photos, taking((1,)), lambda path: [len(path.name)]) == IN_ORDER


def test_a_function_may_yield_several_cases_or_none(tmp_path):
    def rows(path):
        buffer = np.zeros(1, np.float32)
        for word in path.read_text().split():
            buffer[0] = float(word)
            yield {"x": buffer}

    (tmp_path / "a.txt").write_text("1 2")
    (tmp_path / "b.txt").touch()
    cases, notes = read(tmp_path, taking((1,)), rows)
    assert {label: case["x"].item() for label, case in cases.items()} == {"a.txt #1": 1, "a.txt #2": 2}
    assert "Left out 1 file that gave no case: b.txt." in notes
    with pytest.raises(InputError, match="no case for any of 1 file"):
        read(tmp_path / "b.txt", taking((1,)), rows)


def test_a_functions_mistakes_name_the_file(photos):
    with pytest.raises(InputError, match=r"2\.JPG: `preprocess` gave None"):
        read(photos, PICTURES, lambda path: None)
    with pytest.raises(InputError, match=r"cats/2\.JPG: Input 'x' needs shape"):
        read(photos, PICTURES, lambda path: np.zeros(3))
    with pytest.raises(ZeroDivisionError, match=r"was reading .*2\.JPG"):
        read(photos, PICTURES, lambda path: 1 / 0)
    with pytest.raises(InputError, match="or a function, not a dict"):
        read(photos, PICTURES, {"fit": "crop"})


def test_the_shells_words():
    words = [
        "mean=1,2,3",
        "std=127.5",
        "fit=crop",
        "channels=BGR",
        "size=480x640",
        "sample-rate=8000",
        "input=1",
    ]
    assert parse_preprocess(words) == Preprocess(
        mean=np.array([1, 2, 3]),
        std=127.5,
        fit="crop",
        channels="bgr",
        size=[480, 640],
        sample_rate=8000,
        input=1,
    )
    assert repr(parse_preprocess(["range=-1,1", "size=5"])) == "Preprocess(range=(-1.0, 1.0), size=5)"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("crop", "takes KEY=VALUE"),
        ("chanels=bgr", "Did you mean 'channels'"),
        ("fit=crop fit=pad", "twice"),
        ("fit=zoom", "one of stretch, crop, pad"),
        ("mean=grey", "takes numbers"),
        ("mean=nan", "`mean` is one number"),
        ("std=0", "above 0"),
        ("range=1", "two different numbers"),
        ("range=0,1 std=2", "either `range`, or"),
        ("size=2.5", "a whole number"),
        ("sample_rate=0", "from 1 to 768,000"),
        ("hop=-1", "seconds above 0"),
    ],
)
def test_bad_settings(words, message):
    with pytest.raises(InputError, match=message):
        parse_preprocess(words.split())
