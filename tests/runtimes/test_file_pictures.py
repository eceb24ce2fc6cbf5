import struct
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

import inspector
from inspector.errors import InputError
from inspector.model.edit.builder import ModelBuilder
from inspector.model.layouts import picture_layout
from inspector.model.task_metadata import tensor_metadata
from inspector.runtimes.inputs.files.preprocess import Preprocess
from tests.model.described import described, entry, image, normalization
from tests.runtimes.file_samples import PHOTOS, read, read_one, save_picture, taking
from tests.shared import shared_file

SHAPE = (1, 6, 8, 3)
PIXELS = taking(SHAPE, "uint8")
ORANGE = Image.new("RGB", (12, 8), (255, 51, 0))
IMAGENET_ORANGE = [(1 - 0.485) / 0.229, (0.2 - 0.456) / 0.224, -0.406 / 0.225]


def distance(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float))


@pytest.mark.parametrize(
    ("shape", "wanted", "first_pixel"),
    [
        ((1, 6, 8, 3), (1, 6, 8, 3), np.s_[0, 0, 0]),
        ((-1, 3, 6, 8), (1, 3, 6, 8), np.s_[0, :, 0, 0]),
        ((6, 8, 3), (6, 8, 3), np.s_[0, 0]),
        ((3, 6, 8), (3, 6, 8), np.s_[:, 0, 0]),
        ((4, 6, 8, 3), (4, 6, 8, 3), np.s_[3, 0, 0]),
        ((1, -1, -1, 3), (1, 8, 12, 3), np.s_[0, 0, 0]),
        ((1, 32, -1, 3), (1, 32, 48, 3), np.s_[0, 0, 0]),
    ],
)
def test_layouts(shape, wanted, first_pixel):
    array, _ = read_one([ORANGE], taking(shape, "uint8"))
    assert (array.shape, array[first_pixel].tolist()) == (wanted, [255, 51, 0])


@pytest.mark.parametrize("shape", [(1, 6, 8, 1), (1, 1, 6, 8), (1, 6, 8), (-1, 6, 8)])
def test_grey_inputs_get_the_luma(shape):
    array, _ = read_one([ORANGE], taking(shape, "uint8"))
    assert (array.shape[1:], set(array.flat)) == (shape[1:], {106})


@pytest.mark.parametrize("shape", [(1, 1000), (1, 16000, 1), (1, 7, 7, 64), (-1, 128, 4), (1, 1, 1, 3)])
def test_other_shapes_are_no_pictures(shape):
    assert picture_layout(taking(shape).subgraphs[0].inputs[0]) is None
    with pytest.raises(InputError, match=r"no input of a picture's shape: 'x' is float32.*a function"):
        read([ORANGE], taking(shape))


def test_sizes_of_a_dynamic_input():
    model = taking((1, -1, -1, 3))
    assert read_one([Image.new("RGB", (4000, 1000))], model)[0].shape == (1, 256, 1024, 3)
    assert read_one([ORANGE], model, Preprocess(size=(5, 7)))[0].shape == (1, 5, 7, 3)
    array, notes = read_one([ORANGE], described(model, [entry(image(width=20, height=10))]))
    assert array.shape == (1, 10, 20, 3)
    assert "10x20 (metadata)" in notes


def test_fits():
    stripes = Image.fromarray(np.tile(np.repeat(np.uint8([50, 100, 150, 200]), 2), (4, 1)))

    def fitted(fit):
        settings = Preprocess(fit=fit, filter="nearest")
        return read_one([stripes], taking((1, 4, 4, 1), "uint8"), settings)[0][0, ..., 0].tolist()

    assert fitted("stretch") == [[50, 100, 150, 200]] * 4
    assert fitted("crop") == [[100, 100, 150, 150]] * 4
    assert fitted("pad") == [[0] * 4, [50, 100, 150, 200], [50, 100, 150, 200], [0] * 4]


def test_a_thin_picture_can_be_padded():
    array, _ = read_one([Image.new("L", (900, 1), 255)], PIXELS, Preprocess(fit="pad"))
    assert array[0, :, 0, 0].tolist() == [0, 0, 255, 0, 0, 0]


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [
        *((suffix, "RGB") for suffix in ("JPG", "png", "webp", "bmp", "tif", "ppm", "avif", "jp2")),
        ("jpg", "CMYK"),
        ("tif", "CMYK"),
        ("tif", "LAB"),
        ("png", "RGBA"),
        ("png", "P"),
        ("gif", "P"),
    ],
)
def test_the_format_changes_only_noise(tmp_path, suffix, mode):
    model = taking((1, 48, 64, 3), "uint8")
    with Image.open(PHOTOS / "chelsea.png") as photo:
        photo.convert(mode).save(tmp_path / f"cat.{suffix}")
    wanted, _ = read_one(PHOTOS / "chelsea.png", model)
    assert distance(read_one(tmp_path, model)[0], wanted).mean() < 2


@pytest.mark.parametrize("fit", ["stretch", "crop", "pad"])
def test_a_large_jpeg_is_near_its_full_decoding(tmp_path, fit):
    with Image.open(PHOTOS / "coffee.png") as photo:
        photo.resize((2403, 1605)).save(tmp_path / "large.jpg")
    resize = {"stretch": Image.Image.resize, "crop": ImageOps.fit, "pad": ImageOps.pad}[fit]
    with Image.open(tmp_path / "large.jpg") as large:
        wanted = resize(large, (64, 63), Image.Resampling.BILINEAR)
    array, _ = read_one(tmp_path, taking((1, 63, 64, 3), "uint8"), Preprocess(fit=fit))
    assert distance(array[0], wanted).mean() < 1


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_are_turned_upright(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = tmp_path / f"turned.{suffix}"
    with Image.open(PHOTOS / "chelsea.png") as photo:
        stored = photo.resize((30, 20))
    stored.save(path, exif=exif)
    stored.info["exif"] = exif.tobytes()
    wanted = np.asarray(ImageOps.exif_transpose(stored.copy()))
    array, _ = read_one(path, taking((1, -1, -1, 3), "uint8"))
    assert array.shape[1:] == wanted.shape
    assert distance(array[0], wanted).mean() < 7


def test_damaged_tags_do_not_matter(tmp_path):
    ORANGE.save(tmp_path / "a.png", exif=b"Exif\0\0not tags")
    assert read_one(tmp_path, PIXELS)[0][0, 0, 0].tolist() == [255, 51, 0]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("a.png", np.uint8(100)),
        ("a.png", np.uint16(100 * 257)),
        ("a.tif", np.uint16(100 * 257)),
        ("a.pgm", np.uint16(100 * 257)),
        ("a.tif", np.int32(100)),
        ("a.tif", np.float32(100 / 255)),
    ],
)
def test_grey_pictures_of_any_depth(tmp_path, name, value):
    Image.fromarray(np.full((5, 5), value)).save(tmp_path / name)
    assert set(read_one(tmp_path, PIXELS)[0].flat) == {100}


def test_transparency_is_white_unless_the_input_has_alpha(tmp_path):
    half = Image.new("RGBA", (8, 6), (255, 0, 0, 128))
    assert read_one([half], PIXELS)[0][0, 0, 0].tolist() == [255, 127, 127]
    with_alpha, _ = read_one([half], taking((1, 6, 8, 4), "uint8"), Preprocess(channels="bgr"))
    assert with_alpha[0, 0, 0].tolist() == [0, 0, 255, 128]
    Image.new("P", (5, 5)).save(tmp_path / "clear.png", transparency=0)
    assert set(read_one(tmp_path, PIXELS)[0].flat) == {255}


@pytest.mark.parametrize("suffix", ["gif", "webp", "png"])
def test_an_animation_gives_its_first_frame(tmp_path, suffix):
    later = [Image.new("RGB", ORANGE.size, "blue")]
    ORANGE.save(tmp_path / f"a.{suffix}", save_all=True, append_images=later, lossless=True)
    assert read_one(tmp_path, PIXELS)[0][0, 0, 0].tolist() == [255, 51, 0]


def test_heic(tmp_path, monkeypatch):
    exif = Image.Exif()
    exif[0x0112] = 6
    pillow_heif.from_pillow(ORANGE.resize((96, 64))).save(tmp_path / "IMG_1.HEIC", exif=exif.tobytes())
    array, _ = read_one(tmp_path, taking((1, -1, -1, 3), "uint8"))
    assert array.shape == (1, 96, 64, 3)
    assert distance(array, [255, 51, 0]).max() < 5
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match=r"IMG_1\.HEIC is a HEIC picture.*pip install pillow-heif"):
        read(tmp_path, PIXELS)


def test_the_users_own_image_is_left_as_it_was(tmp_path):
    with Image.open(save_picture(tmp_path / "a.jpg", size=(800, 600))) as picture:
        assert list(read([picture], PIXELS)[0]) == ["picture 1"]
        assert picture.size == (800, 600)


def png_header(side):
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0), b"IDAT" + zlib.compress(b"\0")]
    framed = (
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"<html>Not found</html>", "is not a picture"),
        ((PHOTOS / "rocket.jpg").read_bytes()[:9000], "cannot be decoded: image file is truncated"),
        (png_header(12_000), "is over the limit of 134,217,728 pixels"),
        (png_header(100_000), "is over the limit of 134,217,728 pixels"),
    ],
    ids=["empty", "text", "cut", "large", "huge"],
)
def test_bad_files_are_named(tmp_path, content, cause):
    (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(InputError, match=rf"bad\.jpg {cause}"):
        read(tmp_path, PIXELS)


def quantized(low, high, dtype="int8"):
    scale = (high - low) / 255
    return taking(SHAPE, dtype, scale=scale, zero_point=np.iinfo(dtype).min - round(low / scale))


def starting_with(*steps):
    builder = ModelBuilder()
    x = value = builder.tensor("x", SHAPE)
    for op, constant in steps:
        result = builder.tensor(op, SHAPE)
        builder.op(op, [value, builder.constant("c", np.array(constant, np.float32))], [result])
        value = result
    return builder.build([x], [value])


def quantizing_first():
    builder = ModelBuilder()
    x, y = builder.tensor("x", SHAPE), builder.tensor("y", SHAPE, "int8", scale=1.0, zero_point=-128)
    builder.op("QUANTIZE", [x], [y])
    return builder.build([x], [y])


def normalized(model, mean, std):
    return described(model, [entry(image(), normalization(mean, std))])


IMAGENET = ([123.675, 116.28, 103.53], [58.395, 57.12, 57.375])
SCALINGS = {
    "float": (taking(SHAPE), [1, 0.2, 0], "values from 0 to 1 (assumed)"),
    "float16": (taking(SHAPE, "float16"), [1, 0.2, 0], "values from 0 to 1 (assumed)"),
    "plain int8": (taking(SHAPE, "int8"), [127, -77, -128], "-128 to 127 (the input's type)"),
    "plain int32": (taking(SHAPE, "int32"), [255, 51, 0], "0 to 255 (the input's type)"),
    "signed codes": (quantized(-1, 1, "uint8"), [255, 51, 0], "codes from 0 to 255 (the input's range)"),
    "unit codes": (quantized(0, 1), [127, -77, -128], "codes from -128 to 127 (the input's range)"),
    "strange range": (quantized(-7, 20), [127, -77, -128], "codes from -128 to 127 (assumed)"),
    "imagenet": (quantized(-2.118, 2.64), [107, -75, -111], "std 58.395/57.12/57.375 (the input's range)"),
    "caffe": (quantized(-123.68, 151.06), [-109, -74, 109], "BGR (the input's range)"),
    "int16": (
        taking(SHAPE, "int16", scale=1 / 32767),
        [32767, -19660, -32767],
        "-1 to 1 (the input's range)",
    ),
    "quantize op": (quantizing_first(), [255, 51, 0], "values from 0 to 255 (the input's range)"),
    "rescales": (starting_with(("MUL", 1 / 255)), [255, 51, 0], "0 to 255 (the model's first ops)"),
    "centres": (starting_with(("SUB", 127.5), ("DIV", 127.5)), [255, 51, 0], "(the model's first ops)"),
    "doubles": (starting_with(("MUL", 2), ("SUB", 1)), [1, 0.2, 0], "0 to 1 (the model's first ops)"),
    "other arithmetic": (starting_with(("MUL", 7)), [1, 0.2, 0], "0 to 1 (assumed)"),
    "metadata": (normalized(taking(SHAPE), 127.5, 127.5), [1, -0.6, -1], "-1 to 1 (metadata)"),
    "metadata by channel": (normalized(taking(SHAPE), *IMAGENET), IMAGENET_ORANGE, "57.375 (metadata)"),
    "metadata, codes": (normalized(quantized(-1, 1, "uint8"), 127.5, 127.5), [255, 51, 0], "255 (metadata)"),
    "metadata, quantized": (normalized(quantized(-2.118, 2.64), *IMAGENET), [107, -75, -111], "5 (metadata)"),
    "metadata, unfit": (normalized(quantized(0, 255, "uint8"), 127.5, 127.5), [255, 51, 0], "do not fit"),
    "metadata, no std": (normalized(taking(SHAPE), 1, 0), [1, 0.2, 0], "do not fit"),
}


@pytest.mark.parametrize(("model", "pixel", "said"), SCALINGS.values(), ids=SCALINGS)
def test_the_default_scale(model, pixel, said):
    array, notes = read_one([ORANGE], model)
    assert array.dtype == model.subgraphs[0].inputs[0].dtype
    assert array[0, 0, 0].tolist() == pytest.approx(pixel, abs=1e-3)
    assert said in notes


def test_the_users_choices_beat_the_metadata():
    model = normalized(taking(SHAPE), 127.5, 127.5)
    array, notes = read_one([ORANGE], model, Preprocess(range=(0, 10), channels="bgr", fit="crop"))
    assert array[0, 0, 0].tolist() == pytest.approx([0, 2, 10])
    assert notes == (
        "Read 1 picture for input 'x': cropped (yours) to 6x8, bilinear filter (assumed), BGR (yours), "
        "pixels as values from 0 to 10 (yours). `preprocess` changes that."
    )
    array, _ = read_one([ORANGE], model, Preprocess(mean=IMAGENET[0], std=IMAGENET[1]))
    assert array[0, 0, 0].tolist() == pytest.approx(IMAGENET_ORANGE)


def test_the_users_scale_is_quantized_and_clipping_is_reported():
    array, notes = read_one([ORANGE], quantized(0, 1, "uint8"), Preprocess(range=(0, 2)))
    assert array[0, 0, 0].tolist() == [255, 102, 0]
    assert "were clipped" in notes


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (PIXELS, {"range": (0, 1)}, "uint8 and not quantized"),
        (PIXELS, {"size": 224}, "Only a size of -1"),
        (PIXELS, {"hop": 1}, "sets `hop`, which cannot be applied to pictures"),
        (taking(SHAPE), {"mean": 0.5, "std": 0.5}, "Multiply both by 255"),
        (taking((1, 6, 8, 1)), {"mean": (1, 2, 3)}, "'x' has 1"),
        (taking((1, 6, 8, 1)), {"channels": "bgr"}, "takes grey pictures"),
        (taking((1, -1, -1, 3)), {"size": 100_000}, "too large"),
    ],
)
def test_choices_that_cannot_be_followed(model, settings, message):
    with pytest.raises(InputError, match=message):
        read([ORANGE], model, Preprocess(**settings))


def run_on_photo(relative, photo):
    model = inspector.load(shared_file(f"models/{relative}.tflite"))
    array, _ = read_one(PHOTOS / photo, model)
    outputs = inspector.run(model, on="litert", inputs=array).outputs
    return list(outputs.values()), [tensor_metadata(tensor).labels for tensor in model.subgraphs[0].outputs]


@pytest.mark.parametrize(("photo", "label"), [("chelsea.png", "cat"), ("astronaut.png", "person")])
def test_a_real_detector_finds_the_subject(photo, label):
    (_, classes, scores, _), labels = run_on_photo(
        "tflite-support/coco_ssd_mobilenet_v1_1.0_quant_2018_06_29", photo
    )
    assert labels[1][int(classes[0, 0])] == label
    assert scores[0, 0] > 0.5


def test_a_real_float_segmenter_finds_the_cat():
    [scores], [labels] = run_on_photo("tflite-support/deeplabv3", "chelsea.png")
    assert np.mean(scores.argmax(-1) == labels.index("cat")) > 0.5


def test_a_real_classifier_without_metadata_finds_the_cat():
    [scores], _ = run_on_photo("mlperf-tiny/pretrainedResnet_quant", "chelsea.png")
    assert scores.argmax() == 3  # of CIFAR-10
