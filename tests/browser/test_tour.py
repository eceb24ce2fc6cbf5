from playwright.sync_api import expect

import inspector
from tests.browser.lab import Lab, jupyter


def test_the_lab_command_opens_the_tour_which_runs_and_ends_on_the_users_model(browser, tmp_path):
    inspector.example("flex").save(tmp_path / "my modèl.tflite")
    with jupyter(tmp_path, "my modèl.tflite") as server:
        lab = Lab(browser, server)
        lab.visit("/")
        expect(lab.page.get_by_role("heading", name="Start here")).to_be_in_viewport()
        lab.command("notebook:run-all-cells")
        expect(lab.page.locator(".tfi-explorer").last).to_contain_text("my modèl.tflite")
        lab.page.locator(".tfi-netron").scroll_into_view_if_needed()
        expect(lab.page.locator(".tfi-netron[data-drawn]")).to_have_count(1)
        expect(lab.page.locator('[data-mime-type="application/vnd.jupyter.error"]')).to_have_count(0)
        assert not lab.complaints
        lab.close()
