import shutil

import pytest


@pytest.fixture
def browse(require):
    """Opens a file in Chromium. The test fails if a script does, or if anything else is fetched."""
    playwright = pytest.importorskip("playwright.sync_api")
    names = ["chromium", "chromium-browser", "google-chrome"]
    chromium = next(filter(None, map(shutil.which, names)), None)
    require(chromium, "Chromium on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        page, errors, requests = browser.new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))

        def open_file(path):
            page.goto(path.as_uri())
            return page

        yield open_file
        browser.close()
    assert not errors
    assert len(requests) == 1
