import gzip
import io
import os
import struct
import subprocess
import sys
import tracemalloc
import zipfile

import numpy as np
import pytest

import inspector
from inspector.errors import ModelError
from inspector.model.wire import source
from inspector.model.wire.appending import TAIL
from tests.model.samples import WEIGHTS, dense, edited, with_files


def zipped():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("model.tflite", bytes(dense()))
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\x1c\0\0", "truncated"),
        (bytes(dense())[:200], "truncated or corrupt"),
        (b"\x08\x07\x12\x07pytorch\x1a\x052.1.0:\x80\x01", "ONNX"),
        (zipped()[:-30], "zip archive, but truncated"),
        (gzip.compress(bytes(dense())), "gzip archive"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
        (b"\n\n<!DOCTYPE html>\n<html>", "web page"),
        (b"\xef\xbb\xbf<html>\r\n", "web page"),
        (bytes(range(200, 256)), "not a TFLite or Circle model"),
        (b"\0\0\0\0TFL3", "no root table"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_model_gets_one_error_that_names_it(tmp_path, content, cause):
    path = tmp_path / "mödel one.tflite"
    path.write_bytes(content)
    with pytest.raises(ModelError, match=cause) as raised:
        inspector.load(path)
    assert str(path) in str(raised.value)


def test_a_missing_file_a_folder_and_a_wrong_argument_are_told_apart(tmp_path):
    for argument, cause in [
        (tmp_path / "no", "does not exist"),
        (tmp_path, "folder"),
        (3, "int"),
        ("a\0", "null"),
    ]:
        with pytest.raises(ModelError, match=cause):
            inspector.load(argument)


def test_the_identifier_tells_the_format_and_not_the_extension(tmp_path):
    assert inspector.load(dense(format="circle").save(tmp_path / "é a.tflite")).format == "circle"


def test_a_model_cut_at_any_length_is_refused_or_has_lost_only_padding():
    data = bytes(dense())
    for length in range(len(data)):
        try:
            model = inspector.load(data[:length])
        except ModelError:
            continue
        assert not any(data[length:])
        assert len(model.ops) == 4


def test_a_cut_through_outside_weights_is_refused():
    model = dense()
    with pytest.raises(ModelError, match="after the flatbuffer"):
        inspector.load(bytes(model.with_tree(model.to_tree(), outside=True))[: -TAIL - 4])


def test_a_cut_through_the_associated_files_is_reported():
    tagged = edited(dense(), lambda tree: tree.update(metadata=[{"name": "TFLITE_METADATA", "buffer": 0}]))
    whole = with_files(tagged, {"labels.txt": "cat\n" * 100})
    assert not whole.problems
    assert "cut short" in repr(inspector.load(bytes(whole)[:-100]))


def truncate(path):
    os.truncate(path, 16)


def overwrite(path):
    stamp = path.stat().st_mtime_ns
    path.write_bytes(bytes(path.stat().st_size))
    os.utime(path, ns=(stamp, stamp + 10**9))  # file systems keep coarse times


def replace(path):
    dense().strip_weights().save(path)


@pytest.mark.parametrize("change", [truncate, overwrite, replace, os.remove])
def test_a_small_model_is_untouched_by_what_happens_to_its_file(tmp_path, change):
    model = inspector.load(dense().save(tmp_path / "m.tflite"))
    change(model.path)
    assert np.array_equal(model.ops[1].inputs[1].data, WEIGHTS)
    assert bytes(model) == bytes(dense())


@pytest.fixture
def mapped(tmp_path):
    path = dense().save(tmp_path / "m.tflite")
    os.truncate(path, source.LARGE_FILE)
    return inspector.load(path)


@pytest.mark.parametrize("change", [truncate, overwrite])
def test_a_mapped_model_says_that_its_file_was_overwritten(mapped, change):
    tensor = mapped.ops[1].inputs[1]
    earlier = tensor.data
    change(mapped.path)
    for read in (lambda: tensor.data, lambda: tensor.name, lambda: bytes(mapped), lambda: repr(mapped)):
        with pytest.raises(ModelError, match="Load it again"):
            read()
    assert np.array_equal(earlier, WEIGHTS)


def test_a_file_that_is_truncated_during_a_read_gives_an_error_and_no_crash(tmp_path):
    path = dense().save(tmp_path / "m.tflite")
    os.truncate(path, 2**31)
    code = (
        "import os, sys, threading, inspector; model = inspector.load(sys.argv[1]);"
        "threading.Timer(0.05, os.truncate, [sys.argv[1], 100]).start(); model.sha256"
    )
    done = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True)
    assert done.returncode == 1 and "Load it again" in done.stderr


@pytest.mark.parametrize("change", [replace, os.remove])
def test_a_mapped_model_outlives_the_name_of_its_file(mapped, change):
    change(mapped.path)
    assert np.array_equal(mapped.ops[1].inputs[1].data, WEIGHTS)


def test_the_summary_of_a_gigabyte_of_weights_does_not_read_them(tmp_path):
    model = dense()
    content = bytearray(bytes(model.with_tree(model.to_tree(), outside=True)))
    _, places = inspector.load(content).root.children("buffers").field_positions("size")
    struct.pack_into("<Q", content, places[0], 2**30)
    path = tmp_path / "large.tflite"
    path.write_bytes(content)
    os.truncate(path, len(content) + 2**30)
    repr(model)
    tracemalloc.start()
    summary = inspector.to_text(inspector.load(path), full=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "float32 constants" in summary
    assert "1.07 GB" in summary
    assert peak < 2**22


def test_a_mapped_model_whose_buffers_lie_far_apart_reads_as_it_does_in_memory(tmp_path):
    spread = edited(
        dense(), lambda t: t["buffers"].extend({"data": bytes([i]) * (2**21 + i)} for i in range(17))
    )
    mapped = inspector.load(spread.save(tmp_path / "m.tflite"))
    assert mapped.size > source.LARGE_FILE
    assert np.array_equal(mapped.buffer_sizes, spread.buffer_sizes)
    assert np.array_equal(mapped.buffer_starts, spread.buffer_starts)


def aliased(model, tables):
    """Point every entry of a vector of tables at its first."""
    content, slots = bytearray(bytes(model)), tables[0].vectors(tables[1]).positions.tolist()
    first = tables[0].children(tables[1]).positions.item(0)
    for slot in slots:
        struct.pack_into("<I", content, slot, first - slot)
    return bytes(content)


def test_a_small_file_that_describes_millions_of_ops_is_refused():
    model = edited(dense(), lambda t: t.update(subgraphs=[{"operators": [{}] * 2000}, *[{}] * 2000]))
    with pytest.raises(ModelError, match="more operators than the limit"):
        inspector.load(aliased(model, (model.root, "subgraphs")))


def test_a_long_name_that_thousands_of_tensors_share_is_refused():
    model = edited(
        dense(), lambda t: t.update(subgraphs=[{"tensors": [{"name": "n" * 10**5}, *[{}] * 2000]}])
    )
    with pytest.raises(ModelError, match=r"Tensor\.name would expand"):
        inspector.load(aliased(model, (model.root.children("subgraphs"), "tensors")))


def test_an_archive_that_unpacks_to_far_more_than_its_size_is_listed_but_not_unpacked():
    model = with_files(dense(), {"zeros": bytes(2**25), "small": b"x"}, zipfile.ZIP_DEFLATED)
    assert model.associated_files.sizes == {"zeros": 2**25, "small": 1}
    with pytest.raises(ModelError, match="limit"):
        model.associated_files["zeros"]
