import tracemalloc

import numpy as np
import pytest

import inspector
from inspector.errors import InputError
from inspector.model.edit.builder import ModelBuilder
from inspector.runtimes.inputs.files.cases import file_cases
from inspector.runtimes.inputs.files.preprocess import Preprocess
from tests.model.described import FEATURE, audio, described, entry
from tests.runtimes.file_samples import read, read_one, save_sound, signature_of, taking, tone
from tests.shared import shared_file

SECOND = taking((1, 16000))


@pytest.mark.parametrize(
    ("name", "subtype", "rate", "noise"),
    [
        ("a.wav", "PCM_U8", 16000, 1e-2),
        ("a.WAV", "PCM_16", 16000, 1e-4),
        ("a.wav", "PCM_24", 44100, 1e-4),
        ("a.wav", "PCM_32", 8000, 1e-4),
        ("a.wav", "FLOAT", 48000, 1e-4),
        ("a.flac", None, 22050, 1e-4),
        ("a.aiff", None, 96000, 1e-4),
        ("a.ogg", None, 44100, 3e-2),
        ("a.mp3", None, 44100, 3e-2),
    ],
)
def test_any_format_and_rate_gives_the_same_wave(tmp_path, name, subtype, rate, noise):
    # Five seconds span several of the blocks in which a file is read.
    save_sound(tmp_path / name, tone(5, rate), rate, subtype)
    cases, _ = read(tmp_path, SECOND)
    assert list(cases) == [f"{name} at {second}.00 s" for second in range(5)]
    wave = np.concatenate([case["x"][0] for case in cases.values()])
    assert np.abs(wave - tone(5, 16000))[800:-800].max() < noise


def test_a_tone_above_the_new_rate_does_not_fold_back(tmp_path):
    array, _ = read_one(save_sound(tmp_path / "a.wav", tone(1, 48000, 15000), 48000), SECOND)
    assert np.abs(array[0, 800:-800]).max() < 1e-3


@pytest.mark.parametrize(
    ("length", "hop", "starts"),
    [
        (30, None, [0]),
        (200, None, [0, 100]),
        (230, None, [0, 100, 200]),
        (200, 50, [0, 50, 100]),
        (210, 50, [0, 50, 100, 150]),
        (1000, 450, [0, 450, 900]),
    ],
)
def test_windows(tmp_path, length, hop, starts):
    ramp = np.arange(1, length + 1, dtype=np.int16)
    settings = Preprocess(sample_rate=100, hop=hop and hop / 100)
    cases, _ = read(save_sound(tmp_path / "a.wav", ramp, 100), taking((100,), "int16"), settings)
    padded = np.pad(ramp, (0, 100))
    assert [case["x"].tolist() for case in cases.values()] == [
        padded[at : at + 100].tolist() for at in starts
    ]


def test_labels_and_the_note(tmp_path):
    save_sound(tmp_path / "dog.wav", tone(1.5, 16000))
    save_sound(tmp_path / "short.wav", tone(0.5, 16000))
    cases, notes = read(tmp_path, taking((15600,)))
    assert list(cases) == ["dog.wav at 0.00 s", "dog.wav at 0.98 s", "short.wav"]
    assert notes == (
        "Read 2 sound files for input 'x': 16,000 Hz (assumed), mono, windows of 15,600 samples "
        "every 0.975 s (assumed), the last padded with silence, values from -1 to 1 (assumed). "
        "`preprocess` changes that."
    )


@pytest.mark.parametrize(
    ("model", "wanted"),
    [
        (taking((1, 100)), np.full((1, 100), 0.125)),
        (taking((-1, 100, 1)), np.full((1, 100, 1), 0.125)),
        (taking((1, -1)), np.full((1, 100), 0.125)),
        (taking((1, 100, 2)), np.tile([0.5, -0.25], (1, 100, 1))),
        (taking((1, 2, 100)), np.tile([[0.5], [-0.25]], (1, 1, 100))),
        (described(taking((1, 200)), [entry(audio(16000, 2))]), np.tile([0.5, -0.25], (1, 100))),
        (taking((100,), "int16"), np.full(100, 4096)),
        (taking((100,), "int8", scale=1 / 128), np.full(100, 16)),
        (taking((100,), "int8", scale=256.0), np.full(100, 16)),
    ],
)
def test_stereo_into_each_layout_and_type(tmp_path, model, wanted):
    array, _ = read_one(save_sound(tmp_path / "a.wav", np.tile([0.5, -0.25], (100, 1))), model)
    assert array.tolist() == wanted.tolist()


def test_the_rate_comes_from_the_metadata_or_the_user(tmp_path):
    path = save_sound(tmp_path / "a.wav", tone(1, 16000))
    model = described(taking((-1,)), [entry(audio(44100, 1))])
    array, notes = read_one(path, model)
    assert (len(array), "44,100 Hz (metadata)" in notes) == (44100, True)
    array, notes = read_one(path, model, Preprocess(sample_rate=8000, range=(-100, 100)))
    assert (len(array), "8,000 Hz (yours)" in notes) == (8000, True)
    assert array.max() == pytest.approx(50, abs=1)
    cases, _ = read(path, model, Preprocess(size=22050))
    assert [case["x"].shape for case in cases.values()] == [(22050,), (22050,)]


def flattened_spectrogram():
    builder = ModelBuilder()
    x, grid = builder.tensor("x", (1, 1960)), builder.tensor("grid", (1, 49, 40, 1))
    y = builder.tensor("y", (1, 49, 40, 1))
    builder.op("RESHAPE", [x], [grid])
    builder.op("CONV_2D", [grid, builder.constant("filter", np.ones((1, 1, 1, 1), "f4"))], [y])
    return builder.build([x], [y])


@pytest.mark.parametrize(
    "model",
    [
        taking((1, 49, 10, 1)),
        taking((1, 96, 64)),
        taking((1, 1, 40)),
        taking((1, -1, 80)),
        taking((1, 1960), "int8", scale=0.1, zero_point=-128),
        flattened_spectrogram(),
        described(SECOND, [entry(FEATURE)]),
    ],
)
def test_a_model_of_features_points_to_the_function(tmp_path, model):
    with pytest.raises(InputError, match=r"MFCCs or a spectrogram.*Pass `preprocess` a function"):
        read(save_sound(tmp_path / "a.wav", tone(1, 16000)), model)


def test_the_user_can_say_that_an_input_is_a_waveform(tmp_path):
    model, path = flattened_spectrogram(), save_sound(tmp_path / "a.wav", tone(1, 16000))
    assert inspector.run(model, cases=path, preprocess=inspector.Preprocess(input=0, sample_rate=16000)).cases


def test_real_models_of_waves_and_of_features(tmp_path):
    path = save_sound(tmp_path / "a.wav", tone(0.03, 16000))
    array, _ = read_one(
        path, inspector.load(shared_file("models/tflite-micro/audio_preprocessor_int8.tflite"))
    )
    assert np.abs(array[0] - tone(0.03, 16000) * 32768).max() <= 1
    with pytest.raises(InputError, match="MFCCs"):
        read(path, inspector.load(shared_file("models/mlperf-tiny/kws_ref_model_float32.tflite")))


def test_bad_files_are_named(tmp_path):
    with pytest.raises(InputError, match=r"none\.wav holds no samples"):
        read(save_sound(tmp_path / "none.wav", np.zeros(0), 44100), SECOND)
    (tmp_path / "text.wav").write_text("This is no sound at all.")
    with pytest.raises(InputError, match=r"text\.wav is damaged.*Format not recognised"):
        read(tmp_path / "text.wav", SECOND)
    cut = save_sound(tmp_path / "cut.flac", tone(5, 16000))
    cut.write_bytes(cut.read_bytes()[:9000])
    with pytest.raises(InputError, match=r"cut\.flac is damaged"):
        read(cut, SECOND)


@pytest.mark.parametrize(
    ("shape", "settings", "message"),
    [
        ((-1,), {"hop": 1}, "`hop` needs a `size`"),
        ((100,), {"size": 200}, "always takes 100 samples"),
        ((-1,), {"size": (2, 2)}, "`size` is one number"),
        ((100,), {"fit": "crop"}, "cannot be applied to sound files"),
    ],
)
def test_choices_that_cannot_be_followed(tmp_path, shape, settings, message):
    with pytest.raises(InputError, match=message):
        read(save_sound(tmp_path / "a.wav", tone(1, 16000)), taking(shape), Preprocess(**settings))


def test_integers_cannot_hold_a_narrow_range(tmp_path):
    path = save_sound(tmp_path / "a.wav", tone(1, 16000))
    with pytest.raises(InputError, match="int16 and not quantized"):
        read(path, taking((100,), "int16"), Preprocess(range=(-1, 1)))


def test_a_long_file_is_not_held_whole(tmp_path):
    path = save_sound(tmp_path / "long.wav", np.zeros(16000 * 300, np.int16))
    cases = file_cases(path, signature_of(SECOND), None, [])
    tracemalloc.start()
    count = sum(1 for _ in cases)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 300
    assert peak < 2_000_000  # the whole file is 19 MB as floats
