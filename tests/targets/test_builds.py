import importlib.util
import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import inspector
from inspector import InspectorError, ModelBuilder, check, retarget
from inspector.cli.main import main
from inspector.files import cache_folder
from inspector.runtimes.install.obtain import obtain
from inspector.targets.builds.build import BuildNote
from inspector.targets.builds.target import build_target
from inspector.targets.release.packages import FLEX, RUNTIMES

FILES = Path(__file__).with_name("build_files")
ANDROID = "org.tensorflow:tensorflow-lite"
LITERT = "com.google.ai.edge.litert:litert"


def one_op(name, version=1, dtype="float32"):
    builder = ModelBuilder()
    x, y = (builder.tensor(n, [2], dtype, scale=0.5 if dtype == "int8" else None) for n in "xy")
    builder.op(name, [x], [y], version=version)
    return builder.build([x], [y])


ABS, FLEX_ERF = one_op("ABS"), one_op("FlexErf")
FROM_2_13, FROM_2_17 = one_op("EXP", 2, "int8"), one_op("FULLY_CONNECTED", 12)


def runtimes(target):
    return [each.runtime for each in check(ABS, target).stand_ins]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder / next(iter(files))


@pytest.mark.parametrize(
    "line",
    [
        f"{ANDROID}:2.9.0",
        f'implementation("{ANDROID}:2.9.0")',
        f"  implementation '{ANDROID}:2.9.0' // not {ANDROID}:2.4.0\r\n",
        f"implementation \u2018{ANDROID}:2.9.0@aar\u2019",
        f"api '{ANDROID}:2.9.+'",
        f"api '{ANDROID}:[2.8, 2.10)'",
        f'implementation("{ANDROID}") {{ version {{ strictly("2.9.0") }} }}',
        "implementation group: 'org.tensorflow', name: 'tensorflow-lite', version: '2.9.0'",
        f"ext.v = '2.9.0'\nimplementation '{ANDROID}:' + v",
        f"+--- {ANDROID}:2.4.0 -> 2.9.0 (*)",
        f'tflite = {{ module = "{ANDROID}", version = "2.9.0" }}',
        f'v = "2.9.0"\ntflite = {{ module = "{ANDROID}", version.ref = "v" }}',
        f'tflite = "{ANDROID}:2.9.0"',
        f"{ANDROID}-support:0.4.1",
        f"{ANDROID}:2.5.0 {ANDROID}-support:0.4.1",
        "pod 'TensorFlowLiteSwift', '~> 2.9.1'",
        'pod "TensorFlowLiteObjC/Metal", ">= 2.9.1", "< 2.10"',
        "s.dependency 'TensorFlowLiteC', '2.9.1'",
        "pod 'TensorFlowLiteSwift'\npod 'TensorFlowLiteC', '2.9.1'",
        "- TensorFlowLiteSwift (2.9.1):",
        "TensorFlowLiteSwift 2.9.1",
        "tflite-runtime>=2.8,<2.10",
        "tflite_runtime~=2.9.0  # pinned",
        '"tflite-runtime==2.9.*",',
        'tflite-runtime = "~2.9"',
        "pip install -U 'tflite-runtime<2.10' numpy",
        "tflite-runtime==2.9.1; sys_platform == 'linux'",
        "https://wheels.example/tflite_runtime-2.9.1-cp39-cp39-linux_armv7l.whl",
    ],
)
def test_a_pasted_line_names_its_runtime(line):
    assert runtimes(line) == ["tflite-runtime-2.9"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (f"{ANDROID}:2.16.1", ["tf-2.16"]),
        (f"{ANDROID}:2.17.0", ["litert-1.0"]),
        (f"{LITERT}:1.0.1", ["litert-1.0"]),
        ("pod 'TensorFlowLiteSwift', '~> 2.14'", ["tf-2.17"]),
        ("tflite_flutter: ^0.10.4", ["tflite-runtime-2.11", "tflite-runtime-2.12"]),
        ("tflite_flutter 0.12.1", ["tflite-runtime-2.12", "litert-1.4"]),
        ("dependencies:\n  tflite_flutter: '>=0.12.0 <0.12.1'", ["tflite-runtime-2.12"] * 2),
    ],
)
def test_each_package_has_its_stand_in_and_no_flex_ops(line, expected):
    assert runtimes(line) == expected
    result = check(FLEX_ERF, line)
    assert (result.ok, result.basis, result.findings[0].basis) == (False, "predicted", "predicted")
    assert all(re.search(f"{name} .* stands in for", inspector.to_text(result)) for name in expected)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("path", sorted(FILES.iterdir()), ids=lambda path: path.name)
def test_a_build_file_is_read_as_windows_saves_it_and_its_comments_are_not(path, encoding, tmp_path):
    copy = tmp_path / path.name
    copy.write_text(path.read_text(encoding="utf-8"), encoding=encoding, newline="\r\n")
    expected = {
        "pubspec.yaml": ["tflite-runtime-2.11", "tflite-runtime-2.12"],
        "pubspec.lock": ["tflite-runtime-2.12"] * 2,
    }
    assert runtimes(copy) == runtimes(str(copy)) == expected.get(path.name, ["tflite-runtime-2.9"])
    assert not check(FLEX_ERF, copy).ok


@pytest.mark.parametrize(
    "files",
    [
        {"app/build.gradle": f'api "{ANDROID}:$tfl"', "gradle.properties": "tfl=2.9.0"},
        {
            "app/build.gradle": f'api "{ANDROID}:${{rootProject.ext.tfl}}"',
            "build.gradle": "ext { tfl = '2.9.0' }",
        },
        {
            "app/build.gradle.kts": "implementation(libs.bundles.ml)",
            "gradle/libs.versions.toml": f'[libraries]\ntf-lite = "{ANDROID}:2.9.0"\n'
            f'unused = "{ANDROID}:2.4.0"\n[bundles]\nml = ["tf-lite"]',
        },
        {"Podfile": "pod 'TensorFlowLiteSwift'", "Podfile.lock": "PODS:\n  - TensorFlowLiteSwift (2.9.1)"},
        {
            "Podfile": "pod 'TensorFlowLiteC', '~> 2.9.1'",
            "Podfile.lock": "PODS:\n  - TensorFlowLiteC (2.4.0)",
        },
        {"Podfile": "flutter_install_all_ios_pods", "Podfile.lock": "PODS:\n  - TensorFlowLiteC (2.9.1)"},
        {"requirements.txt": "-r base.txt", "base.txt": "-r requirements.txt\ntflite-runtime==2.9.1"},
        {"deps.txt": "tflite-runtime==2.9.1"},
        {
            "pyproject.toml": '[project]\ndependencies = ["tflite-runtime==2.9.1"]\n[dependency-groups]\n'
            'dev = ["tensorflow"]'
        },
        {
            "pyproject.toml": '[tool.poetry.dependencies]\ntflite-runtime = {version = "^2.8"}',
            "poetry.lock": '[[package]]\nname = "tflite-runtime"\nversion = "2.9.1"',
        },
    ],
)
def test_the_files_beside_a_build_file_settle_its_version(files, tmp_path):
    assert runtimes(write(tmp_path, files)) == ["tflite-runtime-2.9"]


def test_only_the_very_wheel_is_measured():
    assert check(ABS, FILES / "sample-requirements.txt").basis == "measured"
    assert check(ABS, "tflite-runtime>=2.14").basis == "predicted"


def test_a_flutter_app_has_to_pass_on_each_platform_that_it_has(tmp_path):
    pubspec = write(tmp_path, {"pubspec.yaml": "dependencies:\n  tflite_flutter: ^0.12.1"})
    result = check(FROM_2_13, pubspec)
    assert (result.ok, result.passing) == (False, ("tflite_flutter 0.12.1 on Android",))
    assert "TensorFlowLiteSwift 2.13.0" in result.findings[0].remedy
    (tmp_path / "android").mkdir()
    assert check(FROM_2_13, pubspec).ok


def test_a_range_is_judged_by_its_newest_version_and_warns_of_its_oldest():
    (finding,) = check(FROM_2_13, "tflite-runtime>=2.10").findings
    assert (finding.severity, "2.10.0" in finding.reason) == ("warning", True)
    assert not check(FROM_2_13, "tflite-runtime>=2.13").findings
    assert not check(FROM_2_13, "tflite-runtime<2.13").ok


@pytest.mark.parametrize(
    ("model", "line", "advised"),
    [
        (FROM_2_13, f"{ANDROID}:2.9.0", f"{ANDROID}:2.13.0"),
        (FROM_2_17, f"{ANDROID}:2.16.1", f"{LITERT}:1.0.1"),
        (FROM_2_17, "pod 'TensorFlowLiteObjC', '2.12.0'", "pod 'TensorFlowLiteObjC', '2.17.0'"),
        (FROM_2_17, "tflite-runtime>=2.13", "ai-edge-litert==1.0.1"),
        (FLEX_ERF, "tflite-runtime>=2.13", "tensorflow==2.18.1"),
    ],
)
def test_the_remedy_is_a_line_that_then_passes(model, line, advised):
    assert f"`{advised}`" in check(model, line).findings[0].remedy
    assert check(model, advised).ok


def test_the_advised_version_clears_the_whole_model_and_not_only_one_op():
    builder = ModelBuilder()
    x, y, z = (builder.tensor(name, [2], "int8", scale=0.5) for name in "xyz")
    builder.op("EXP", [x], [y], version=2)
    builder.op("FULLY_CONNECTED", [y], [z], version=12)
    findings = check(builder.build([x], [z]), f"{ANDROID}:2.9.0").findings
    assert [f"`{LITERT}:1.0.1`" in finding.remedy for finding in findings] == [True, True]


@pytest.mark.parametrize(
    "line", [f"{ANDROID}:2.9.0", f"{LITERT}:1.4.0", "pod 'TensorFlowLiteSwift', '2.14.0'"]
)
def test_the_flex_library_that_is_advised_adds_flex(line):
    (advised,) = re.findall(r"Or add `(.*?)`", check(FLEX_ERF, line).findings[0].remedy)
    assert [finding.severity for finding in check(FLEX_ERF, f"{line}\n{advised}").findings] == ["warning"]
    assert not check(one_op("FlexNoSuchOp"), f"{line}\n{advised}").ok


def test_a_plain_release_and_a_diagnosis_name_the_line_for_each_tool():
    said = "Didn't find op for builtin opcode 'FULLY_CONNECTED' version '12'"
    for remedy in (check(FROM_2_17, "tf-2.5").findings[0].remedy, inspector.diagnose(said).remedy):
        lines = re.findall(r"`([^`]*)` \((?:pip|Gradle|CocoaPods)\)", remedy)
        assert [check(FROM_2_17, line).ok for line in lines] == [True] * 3


def test_every_listed_version_has_a_stand_in_and_a_source():
    for package in [*(each for line in RUNTIMES.values() for each in line), *FLEX.values()]:
        assert all(map(package.stand_in, package.versions))
        assert package.source or package.tool == "pip"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("com.google.android.gms:play-services-tflite-java:16.4.0", "Play services"),
        (f"{ANDROID}-task-vision:0.4.4", "of its own"),
        (f"{ANDROID}-support:0.4.4", "gradlew dependencies"),
        (f"{ANDROID}-gpu:2.9.0", "no TFLite runtime"),
        (f"{ANDROID}:2.18.0", "ends at 2.16.1"),
        (f"{ANDROID}:1.13.1", "No runtime that was measured"),
        (ANDROID, "no version"),
        (f"{ANDROID}:0.0.0-nightly-SNAPSHOT", "nightly"),
        (f'implementation "{ANDROID}:$elsewhere"', "elsewhere"),
        (f"// implementation '{ANDROID}:2.9.0'", "no TFLite runtime"),
        (f"{LITERT}:9.0.0", "newest"),
        ("pod 'TensorFlowLiteSwift', '~> 0.0.1-nightly'", "nightly"),
        ("pod 'TensorFlowLiteSwift', :git => 'https://git.example/x'", "fork"),
        ("tflite_flutter: ^0.9.0", "0.10.0 to 0.12.1"),
        ("tflite_flutter:\n  git: https://git.example/x", "fork"),
        ("tflite-runtime>=2.15", "ai-edge-litert"),
        ("tflite-runtime=>2.13", "=>2.13"),
        ("tflite-runtme-2.14", "Did you mean"),
        ("missing/build.gradle", "cannot be read"),
        ("missing.apk", "does not exist"),
    ],
)
def test_what_is_not_known_is_not_guessed(line, words):
    with pytest.raises(InspectorError, match=words):
        check(ABS, line)


@pytest.mark.parametrize(
    "name", ["pubspec.yaml", "pubspec.lock", "Podfile.lock", "pyproject.toml", "uv.lock"]
)
@pytest.mark.parametrize(
    "text", ["", "[a", "- 1", "PODS: [[]]\npackages: 1\ndependencies: []", "package = 1"]
)
def test_a_damaged_build_file_is_refused_by_name(name, text, tmp_path):
    with pytest.raises(InspectorError, match=name):
        check(ABS, write(tmp_path, {name: text}))


def test_a_library_with_an_unknown_tflite_is_named_beside_the_one_that_was_judged():
    result = check(ABS, f"{ANDROID}:2.9.0\n{ANDROID}-task-vision:0.4.4")
    assert [note.kind for note in result.notes] == [BuildNote.NOT_JUDGED]


def test_runtime_names_and_op_lists_are_left_alone(tmp_path):
    ops = f"# for {ANDROID}:2.9.0\nABS\n"
    files = [write(tmp_path, {name: ops}) for name in ("requirements.txt", "tflite.txt", "tflite_ops")]
    for given in [
        "tf-2.5",
        "tensorflow==2.5.0",
        "litert:reference",
        "ai-edge-litert==1.2.0",
        ["ABS"],
        *files,
    ]:
        assert build_target(given) is None
    assert all(check(ABS, str(file)).support.listed for file in files)


def test_other_targets_import_no_parser():
    code = (
        "import inspector, sys; inspector.check(inspector.example(), 'litert'); "
        "print({'yaml', 'inspector.targets.builds.sources'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def library_of(runtime, pattern):
    obtain(runtime)
    return next((cache_folder() / "runtimes" / runtime).glob(f"*/{pattern}"))


def app_with(path, *libraries):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("classes.dex", b"dex\n035")
        for place, library in enumerate(libraries):
            archive.write(library, f"lib/x86_64/lib{place}.so")
    return path


def small_library(runtime):
    return library_of(runtime, "packages/tflite_runtime/*.so")


def test_an_app_is_dated_and_gets_advice_for_gradle(tmp_path):
    app = app_with(tmp_path / "app.apk", small_library("tflite-runtime-2.9"))
    result = check(FROM_2_13, app)
    assert (runtimes(app), result.basis, result.ok) == (["tflite-runtime-2.9"], "predicted", False)
    assert f"`{ANDROID}:2.13.0`" in result.findings[0].remedy
    assert not check(FLEX_ERF, app).ok
    assert runtimes(small_library("tflite-runtime-2.9")) == ["tflite-runtime-2.9"]
    with pytest.raises(InspectorError, match="Play services"):
        check(ABS, app_with(app))


def test_a_pass_has_to_hold_for_every_release_in_an_apps_range(tmp_path):
    app = app_with(tmp_path / "lib.aar", small_library("tflite-runtime-2.7"))
    assert runtimes(app) == ["tflite-runtime-2.7", "tflite-runtime-2.8"]
    result = check(one_op("BUCKETIZE"), app)
    assert (result.ok, result.passing) == (False, ("lib.aar (as tf-2.8)",))
    assert "May be refused" in inspector.to_text(result)


def test_a_library_newer_than_every_tensorflow_may_be_litert():
    library = Path(importlib.util.find_spec("ai_edge_litert").origin).with_name("libLiteRt.so")
    assert runtimes(library)[-1] == "litert"


def test_a_flex_library_in_an_app_adds_flex(tmp_path):
    flex = library_of("tf-2.5", "env/lib/*/site-packages/tensorflow/python/_pywrap_tensorflow_internal.so")
    app = app_with(tmp_path / "app.apk", small_library("tflite-runtime-2.9"), flex)
    result = check(FLEX_ERF, app)
    app.unlink()
    assert result.ok
    assert [(each.runtime, each.flex) for each in result.stand_ins] == [("tflite-runtime-2.9", "tf-2.5")]


def test_retarget_verifies_on_the_stand_in_and_a_report_needs_no_build_file(tmp_path):
    script = Path(shutil.copy(FILES / "build.gradle", tmp_path))
    checked, result = check(FROM_2_13, script), retarget(FROM_2_13, script)
    assert (result.status, result.basis, result.target) == ("verified", "predicted", "build.gradle")
    assert result.comparisons[0].rows[1].runtime == "tflite-runtime-2.9"
    assert "stands in for" in inspector.to_text(result)
    assert check(result.model, script).ok
    inspector.report(checked, result, to=tmp_path / "report")
    script.unlink()
    steps = inspector.open_report(tmp_path / "report").steps
    again = [step.rerun() for step in steps]
    assert [step.check(each).ok for step, each in zip(steps, again, strict=True)] == [True, True]
    assert inspector.to_text(again[0]) == inspector.to_text(checked)


def test_retarget_runs_every_stand_in(tmp_path):
    result = retarget(FROM_2_13, app_with(tmp_path / "a.apk", small_library("tflite-runtime-2.7")))
    assert result.ok
    assert [each.rows[1].runtime for each in result.comparisons] == [
        "tflite-runtime-2.7",
        "tflite-runtime-2.8",
    ]


def test_what_retarget_cannot_fix_gets_the_builds_remedy():
    result = retarget(one_op("FlexLgamma"), f"{ANDROID}:2.9.0", verify=False)
    assert result.status == "blocked"
    assert f"`{ANDROID}-select-tf-ops:2.9.0`" in result.unfixed[0].remedy


def test_the_shell_takes_a_build_as_the_last_word_or_as_a_flag(tmp_path, capsys):
    model = str(FROM_2_13.save(tmp_path / "m.tflite"))
    assert main(["check", model, str(FILES / "Podfile")]) == 1
    assert main(["check", model, "tflite-runtime>=2.10"]) == 0
    assert main(["check", model, "tflite-runtime>=2.10", "--strict"]) == 1
    capsys.readouterr()
    assert main(["check", model, "-t", f"{LITERT}:1.0.1", "-t", "tflite_flutter: ^0.11.0", "--json"]) == 1
    results = json.loads(capsys.readouterr().out)["files"][0]["results"]
    assert [(each["ok"], each["basis"]) for each in results] == [(True, "predicted"), (False, "predicted")]
