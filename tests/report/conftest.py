import os
import shutil

import pytest


@pytest.fixture(scope="package")
def browser():
    """One Chromium for all the pages' tests."""
    playwright = pytest.importorskip("playwright.sync_api")
    names = ["chromium", "chromium-browser", "google-chrome"]
    chromium = next(filter(None, map(shutil.which, names)), None)
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield (launched := driver.chromium.launch(executable_path=chromium))
        launched.close()


@pytest.fixture(scope="package")
def tab(browser):
    """One tab too, since a new one takes as long as most tests."""
    page = browser.new_context().new_page()
    page.on("dialog", lambda dialog: dialog.accept())
    return page


@pytest.fixture
def browse(tab):
    """Opens a file, with no edits kept. The test fails if a script does, or fetches anything."""
    errors, requests, opened = [], set(), set()

    def note_error(error):
        errors.append(error)

    def note_request(request):
        requests.add(request.url)

    def open_file(path):
        opened.add(path.as_uri())
        tab.goto(path.as_uri())
        return tab

    tab.on("pageerror", note_error)
    tab.on("request", note_request)
    tab.set_viewport_size({"width": 1280, "height": 720})
    yield open_file
    tab.evaluate("localStorage.clear()")
    tab.remove_listener("pageerror", note_error)
    tab.remove_listener("request", note_request)
    assert not errors
    assert requests == opened
