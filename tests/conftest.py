import sys

import pytest


@pytest.fixture(scope="session", autouse=True)
def _private_configuration(tmp_path_factory):
    """Tests share the user's runtime cache, but must not see or change what the user has registered."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TFLITE_INSPECTOR_CONFIG", str(tmp_path_factory.mktemp("config")))
        yield


@pytest.fixture(autouse=True)
def _tensorflow_stays_out_of_the_kernel():
    yield
    assert "tensorflow" not in sys.modules
