import hashlib
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from inspector.errors import BuildError
from inspector.runtimes.install import catalogue, source_build, store
from inspector.runtimes.install.catalogue import releases
from inspector.runtimes.install.obtain import obtain
from inspector.runtimes.install.patch_checks import check_patch
from inspector.runtimes.install.source_build import SourceBuild
from inspector.runtimes.install.wheel_edits import patch_wheel, read_edits
from inspector.runtimes.workers import pool
from tests.shared import shared_file

ROOT = Path(__file__).parents[2]
PATCH = next((ROOT / "patches").glob("*.patch"))


def checks_on(name):
    with pool.borrow(obtain(name), "full") as worker:
        return {check.claim: check.ok for check in check_patch(worker).checks}


def test_the_checks_pass_on_patched_and_all_but_the_arithmetic_fail_on_stock():
    assert all(checks_on("patched").values())
    assert [claim for claim, ok in checks_on("stock").items() if ok] == [
        "the int8 product",
        "the int16 product",
    ]


def test_the_installed_libraries_differ_from_stock_by_exactly_the_edits():
    obtain("stock"), obtain("patched")
    edits = read_edits()
    assert edits["wheel"]["sha256"] == releases()["stock"].wheels["linux-x86_64"].sha256
    for library in edits["library"]:
        stock, patched = (
            bytearray(
                next(
                    store.installed(name)["python"].parents[1].glob(f"lib/*/site-packages/{library['path']}")
                ).read_bytes()
            )
            for name in ("stock", "patched")
        )
        for edit in library["edit"]:
            after = bytes.fromhex(edit["after"])
            stock[edit["offset"] : edit["offset"] + len(after)] = after
        assert hashlib.sha256(stock).digest() == hashlib.sha256(patched).digest()


@pytest.fixture
def small_wheel(tmp_path):
    path = tmp_path / "demo-1.0-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr("demo/lib.so", b"\0\2\0")
        wheel.writestr("demo-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n")
        wheel.writestr("demo-1.0.dist-info/RECORD", "")
    edit = {"source": "lib.cc", "offset": 1, "before": "02", "after": "01"}
    return path, {
        "wheel": {
            "name": path.name,
            "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
            "local_version": "p1",
        },
        "library": [{"path": "demo/lib.so", "sha256": hashlib.sha256(b"\0\2\0").hexdigest(), "edit": [edit]}],
    }


def test_the_patched_wheel_is_valid_and_has_a_local_version(small_wheel, tmp_path):
    wheel = patch_wheel(small_wheel[0], tmp_path, small_wheel[1])
    # `wheel unpack` verifies every hash in RECORD.
    subprocess.run([sys.executable, "-m", "wheel", "unpack", wheel, "-d", tmp_path], check=True)
    assert (tmp_path / "demo-1.0+p1/demo/lib.so").read_bytes() == b"\0\1\0"
    assert "Version: 1.0+p1" in (tmp_path / "demo-1.0+p1/demo-1.0+p1.dist-info/METADATA").read_text()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda edits: edits["wheel"].update(sha256="0"), "whl is not the file"),
        (lambda edits: edits["library"][0].update(sha256="0"), "lib.so is not the file"),
        (lambda edits: edits["library"][0].update(path="other.so"), "lacks other.so"),
        (lambda edits: edits["library"][0]["edit"][0].update(offset=0), "holds 00 at 0x0"),
    ],
)
def test_anything_unexpected_is_refused_and_nothing_is_written(small_wheel, tmp_path, spoil, message):
    path, edits = small_wheel
    spoil(edits)
    with pytest.raises(BuildError, match=message):
        patch_wheel(path, tmp_path, edits)
    assert list(tmp_path.iterdir()) == [path]


def test_the_script_refuses_a_foreign_wheel_and_keeps_the_installed_runtime(small_wheel):
    before = obtain("patched")
    done = subprocess.run([ROOT / "build_tf.sh", "--wheel", small_wheel[0]], capture_output=True, text=True)
    assert done.returncode == 2
    assert "SHA-256" in done.stderr
    assert obtain("patched", install=False) == before


def write_old_sides(diff, folder):
    """Files that hold, at the right lines, what a diff's hunks expect."""
    for part in diff.split("\n--- a/")[1:]:
        name, _, header, *lines = part.split("\ndiff --git")[0].split("\n")
        start, count = map(int, header.split()[1][1:].split(","))
        old = [line[1:] for line in lines if not line.startswith("+")][:count]
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("\n".join(["//"] * (start - 1) + old + ["//"] * 3) + "\n")


def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.org", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def test_the_patch_applies_to_the_lines_of_the_real_v2_10_1(tmp_path):
    write_old_sides(next(shared_file("reference").glob("000_*")).read_text(), tmp_path)
    git(tmp_path, "init")
    assert len(git(tmp_path, "apply", "--numstat", "--apply", PATCH).splitlines()) == 5


@pytest.fixture
def clone(tmp_path):
    folder = tmp_path / "my clone"
    write_old_sides(PATCH.read_text(), folder)
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "release")
    (tmp_path / "build").mkdir()
    return folder, git(folder, "rev-parse", "HEAD")


def test_the_source_is_fetched_and_patched_once_and_the_users_clone_is_untouched(clone, tmp_path):
    build = SourceBuild(tmp_path / "build", clone[0], commit=clone[1])
    build.get_source()
    half_patched = build.checkout / "tensorflow/lite/kernels/register.cc"
    half_patched.write_text("left by an interruption")
    build.apply_patches()
    assert len(git(build.checkout, "status", "--short").splitlines()) == 5
    stamp = half_patched.stat().st_mtime_ns
    build.get_source()
    build.apply_patches()
    assert half_patched.stat().st_mtime_ns == stamp
    assert git(clone[0], "status", "--short") == ""


def test_a_source_at_another_commit_is_refused(clone, tmp_path, monkeypatch):
    with pytest.raises(BuildError, match=source_build.COMMIT):
        SourceBuild(tmp_path / "build", clone[0]).get_source()
    git(clone[0], "tag", source_build.TAG)
    monkeypatch.setattr(source_build, "UPSTREAM", clone[0].as_uri())
    with pytest.raises(BuildError, match=f"gave {clone[1]}"):
        SourceBuild(tmp_path / "build").get_source()


def test_every_missing_prerequisite_is_named_at_once(tmp_path, monkeypatch):
    (tmp_path / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    with pytest.raises(BuildError, match=r"needs:\n  - gcc.*\n  - g\+\+.*\n  - Bazel 5.1.1"):
        SourceBuild(tmp_path / "build").run()


def test_a_gcc_that_is_too_new_is_refused_before_anything_is_fetched(tmp_path, monkeypatch):
    for major, is_refused in ((12, False), (13, True)):
        compiler = tmp_path / f"gcc-{major}"
        compiler.write_text(f'#!/bin/sh\nexec gcc -w -U__GNUC__ -D__GNUC__={major} "$@"\n')
        compiler.chmod(0o755)
        monkeypatch.setenv("CC", str(compiler))
        monkeypatch.setattr(source_build, "FREE_SPACE", 10**18)  # so that neither goes on to build
        build = SourceBuild(tmp_path / "build")
        with pytest.raises(BuildError) as raised:
            build.run()
        assert ("GCC 12 or older" in str(raised.value)) == is_refused
        assert not build.checkout.exists()


@pytest.mark.parametrize(("system", "machine"), [("Darwin", "arm64"), ("Windows", "AMD64")])
def test_a_platform_where_the_wheel_would_not_install_is_refused_first(
    system, machine, tmp_path, monkeypatch
):
    monkeypatch.setattr(catalogue.platform, "system", lambda: system)
    monkeypatch.setattr(catalogue.platform, "machine", lambda: machine)
    with pytest.raises(BuildError, match="installs only on linux-x86_64"):
        SourceBuild(tmp_path / "build").run()
    assert not list(tmp_path.iterdir())


@pytest.mark.sweep
def test_the_builds_python_has_what_tensorflow_needs(tmp_path):
    build = SourceBuild(tmp_path)
    build.checkout.mkdir()
    build.prepare_python()
    code = "import sys, numpy, packaging; print(sys.version[:4], numpy.__version__[0])"
    assert subprocess.check_output([build.python, "-c", code], text=True).split() == ["3.10", "1"]


def test_a_build_folder_that_holds_the_users_files_is_left_alone(tmp_path):
    work = tmp_path / "tensorflow" / "unsaved work.cc"
    work.parent.mkdir()
    work.touch()
    with pytest.raises(BuildError, match="holds other files"):
        SourceBuild(tmp_path).run()
    assert sorted(tmp_path.rglob("*")) == [work.parent, work]
    resumed = SourceBuild(tmp_path / "build")
    resumed.claim_folder()
    resumed.checkout.mkdir()
    resumed.claim_folder()
