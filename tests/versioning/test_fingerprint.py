import bz2
import gzip
import io
import json
import random
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

import inspector
from inspector import InspectorError, fingerprint
from inspector.cli.main import main
from inspector.runtimes.install.obtain import obtain
from inspector.versioning.fingerprint.containers import CHUNK
from inspector.versioning.fingerprint.markers import marker_table
from inspector.versioning.support import releases

ELF = b"\x7fELF"


def interpreter_of(name):
    environment = Path(obtain(name).command[0]).parents[1]
    return next(environment.glob("lib/*/site-packages/tensorflow/lite/python/interpreter_wrapper/*.so"))


@pytest.fixture(scope="module")
def library():
    return interpreter_of("tf-2.5").read_bytes()


def zipped(members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def tarred(data):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz", compresslevel=1) as archive:
        member = tarfile.TarInfo("usr/bin/tool")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def debian(data):
    members = {"debian-binary": b"2.0\n", "data.tar.gz": tarred(data)}
    entries = (f"{n:48}{len(d):<10}`\n".encode() + d + b"\n" * (len(d) % 2) for n, d in members.items())
    return b"!<arch>\n" + b"".join(entries)


@pytest.fixture
def of(tmp_path):
    def dated(data):
        (tmp_path / "file").write_bytes(data)
        return fingerprint(tmp_path / "file")

    return dated


def holds(result, release):
    place = releases().index
    return place(result.earliest) <= place(release) <= place(result.latest)


def test_the_markers_cover_every_release_and_tell_each_from_the_next():
    table = marker_table()
    assert table.releases == releases()[:-1]
    for step in range(1, len(table.releases)):
        assert sum(marker.first == step or marker.last == step - 1 for marker in table.markers) >= 20


@pytest.mark.parametrize(
    "wrap",
    [
        bytes,
        lambda data: zipped(
            {"jni/arm64-v8a/libtensorflowlite_jni.so": data, "classes.jar": zipped({"a": b"b"})}
        ),
        lambda data: zipped({"base.apk": zipped({"lib/x86_64/libapp.so": data})}),
        tarred,
        debian,
        lambda data: bz2.compress(data, 1),
    ],
    ids=["bare", "aar", "apk in a bundle", "tarball", "deb", "bzip2 -1"],
)
def test_a_library_is_dated_in_any_wrapping(of, library, wrap):
    result = of(wrap(library))
    assert (result.earliest, result.latest, result.ok) == ("tf-2.5", "tf-2.5", True)
    assert {item.bears_on for item in result.evidence} == {"earliest", "latest", ""}


def test_two_releases_in_one_app_are_dated_apart(of, library):
    result = of(zipped({"lib/a.so": library, "lib/b.so": interpreter_of("tf-2.16").read_bytes()}))
    assert [(part.name, part.earliest) for part in result.parts] == [
        ("lib/a.so", "tf-2.5"),
        ("lib/b.so", "tf-2.16"),
    ]
    assert (result.earliest, result.latest, result.is_mixed, result.ok) == ("tf-2.5", "tf-2.16", True, False)


def test_a_string_from_a_later_release_is_shown_as_contradicting(of, library):
    result = of(library + b"tf.BatchMatMulV3\0")
    assert holds(result, "tf-2.5")
    assert "BatchMatMulV3" in {item.marker for item in result.contradictions if item.found}
    assert "BatchMatMulV3" in inspector.to_text(result).partition("Contradicting")[2]


def test_a_build_from_between_two_releases_gets_both(of, library):
    result = of(library + b"tf.BatchMatMulV3\0CONV_3D_TRANSPOSE\0")
    assert (result.earliest, result.latest) == ("tf-2.5", "tf-2.6")


def test_a_few_strings_give_a_tentative_open_range_even_across_a_chunk_boundary(of):
    result = of(b"tensorflow/core".ljust(512 + CHUNK - 5, b"\0") + b"perturb_singular")
    assert (result.earliest, result.or_later, result.is_tentative) == ("tf-2.6", True, True)


def test_the_strings_reported_of_the_edge_tpu_compiler_contradict_each_other(of):
    result = of(b"QuantizeAndDequantizeV4\0tf.BatchMatMulV3\0partial_pivoting\0")
    assert holds(result, "tf-2.5")
    assert [(item.marker, item.found) for item in result.contradictions] == [("perturb_singular", False)]


def test_a_program_without_tensorflow_gets_no_range(capsys):
    assert main(["fingerprint", sys.executable, "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["earliest"] is None


def test_the_file_is_not_executed(tmp_path):
    script = tmp_path / "tool"
    script.write_text(f"#!/bin/sh\ntouch '{tmp_path}/ran'\n")
    script.chmod(0o755)
    assert fingerprint(script).earliest is None
    assert list(tmp_path.iterdir()) == [script]


def test_archives_past_the_limits_are_refused(of):
    nested = ELF
    for _ in range(10):
        nested = zipped({"inner": nested})
    with pytest.raises(InspectorError, match="deeper"):
        of(nested)
    with pytest.raises(InspectorError, match="expands"):
        of(gzip.compress(ELF) + gzip.compress(bytes(2**24)) * 40)


def test_a_missing_or_truncated_file_is_an_error(of, library, tmp_path):
    with pytest.raises(InspectorError, match="does not exist"):
        fingerprint(tmp_path / "none")
    for archive in (zipped({"a.so": library}), tarred(library), debian(library)):
        with pytest.raises(InspectorError, match="cannot be read"):
            of(archive[: len(archive) // 2])


def test_mutated_archives_are_read_or_refused(of):
    rng, refused = random.Random(0), 0
    data = ELF + b"tensorflow/ perturb_singular"
    seeds = [zipped({"a.zip": zipped({"a.so": data})}, zipfile.ZIP_DEFLATED), tarred(data), debian(data)]
    for _ in range(600):
        mutated = bytearray(rng.choice(seeds))
        for _ in range(2):
            mutated[rng.randrange(len(mutated))] = rng.randrange(256)
        try:
            repr(of(mutated))
        except InspectorError:
            refused += 1
    assert 50 < refused < 600


UNSEEN = [
    ("tflite-runtime", "2.7.0", "3.9", "manylinux2014_x86_64"),
    ("tflite-runtime", "2.8.0", "3.9", "manylinux2014_armv7l"),
    ("tflite-runtime", "2.9.1", "3.9", "manylinux2014_x86_64"),
    ("tflite-runtime", "2.10.0", "3.9", "manylinux2014_aarch64"),
    ("tflite-runtime", "2.11.0", "3.9", "manylinux2014_x86_64"),
    ("tflite-runtime", "2.12.0", "3.9", "manylinux2014_armv7l"),
    ("tflite-runtime", "2.13.0", "3.9", "manylinux2014_x86_64"),
    ("tflite-runtime", "2.14.0", "3.9", "manylinux_2_34_aarch64"),
    ("tensorflow-cpu", "2.3.4", "3.7", "win_amd64"),
    ("tensorflow-cpu", "2.6.5", "3.9", "macosx_10_14_x86_64"),
    ("tensorflow", "2.17.0", "3.11", "macosx_12_0_arm64"),
    ("tensorflow", "2.20.0", "3.11", "win_amd64"),
]


@pytest.mark.parametrize(
    ("project", "version", "python", "platform"),
    [
        pytest.param(*row, marks=() if index in (1, 3, 6) else pytest.mark.sweep)
        for index, row in enumerate(UNSEEN)
    ],
)
def test_official_wheels_that_gave_no_markers_are_dated_rightly(project, version, python, platform, tmp_path):
    command = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary", ":all:", "-d", tmp_path]
    command += ["--python-version", python, "--platform", platform, f"{project}=={version}"]
    subprocess.run(command, check=True, capture_output=True)
    (wheel,) = tmp_path.iterdir()
    result = fingerprint(wheel.rename(tmp_path / "unnamed"))
    print(result.earliest, result.latest)
    assert holds(result, "tf-" + version.rpartition(".")[0])
    assert releases().index(result.latest) - releases().index(result.earliest) <= 2


def test_an_encrypted_or_damaged_archive_among_the_assets_is_named_and_passed_over(of, library):
    locked = bytearray(zipped({"secret": b"text"}))
    locked[locked.rindex(b"PK\x01\x02") + 8] |= 1  # the flag that marks a member as encrypted
    assets = {"assets/locked.zip": bytes(locked), "assets/cut.zip": bytes(locked[:40])}
    result = of(zipped(assets | {"lib/x86_64/libtensorflowlite_jni.so": library}))
    assert result.best == "tf-2.5"
    assert [line.partition(":")[0] for line in result.skipped] == [
        "assets/locked.zip/secret",
        "assets/cut.zip",
    ]
    assert "assets/locked.zip/secret: it is encrypted" in str(result)
