import pytest

from tests.browser.lab import NO_BROWSER, Lab, chromium, find_browser, jupyter


@pytest.fixture(scope="module")
def browser():
    if not find_browser():
        pytest.skip(NO_BROWSER)
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def tab(browser, tmp_path_factory):
    """JupyterLab takes seconds to load, so a file's tests share one notebook."""
    with jupyter(tmp_path_factory.mktemp("jupyter")) as server:
        lab = Lab(browser, server)
        lab.new_notebook()
        yield lab
        lab.close()


@pytest.fixture
def lab(tab):
    yield tab
    tab.command("notebook:clear-all-cell-outputs")
    complaints, tab.complaints[:] = list(tab.complaints), []
    assert not complaints
