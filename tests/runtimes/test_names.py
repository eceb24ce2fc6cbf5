"""One parser reads a runtime's name for every function."""

import pytest

import inspector
from inspector.errors import UnknownRuntimeError
from inspector.notes import NoteKind
from tests.small_models import unary


@pytest.mark.parametrize(
    ("name", "version"),
    [
        *(
            (name, "2.5.0")
            for name in ("tf-2.5", "2.5", "2.5.0", "TensorFlow 2.5", "tensorflow==2.5.0", "v2.5.0:reference")
        ),
        *((name, "2.10.1") for name in ("stock", "2.10", "tf-2.10.1:optimized")),
    ],
)
def test_a_spelling_means_the_same_release_for_check_and_for_run(name, version):
    assert inspector.check(unary("ABS"), name).measured_version == version
    assert inspector.run(unary("ABS"), name).version == version
    assert inspector.retarget(unary("ABS"), name).comparisons[0].rows[1].version == version


@pytest.mark.parametrize("name", ["tf-2.5:fast", "litert:", "litert@vax", "tf-9.9", "nothing"])
@pytest.mark.parametrize("function", [inspector.check, inspector.run])
def test_a_wrong_name_is_refused_by_both(function, name):
    with pytest.raises(UnknownRuntimeError):
        function(unary("ABS"), name)


def test_another_build_of_a_release_is_predicted_and_never_said_to_have_run():
    assert inspector.check(unary("ABS"), "2.5.3").basis == "predicted"
    with pytest.raises(UnknownRuntimeError, match=r"only 2\.5\.0 can be installed"):
        inspector.run(unary("ABS"), "2.5.3")


def test_a_run_says_when_tensorflow_stood_for_tflites_own_package():
    (note,) = inspector.run(unary("ABS"), "tflite-runtime==2.5.0").notes
    assert note.kind is NoteKind.OTHER_PACKAGE and "TensorFlow 2.5.0" in note
