import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=20_000)

LOCAL_URL = re.compile(r"(blob:)?http://127.0.0.1:")


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not installed (Debian's chromium)")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A new tab. The test fails if a script in it throws, or if it requests anything from another host."""
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    script_errors = []
    requested_urls = []
    page.on("pageerror", script_errors.append)
    page.on("request", lambda request: requested_urls.append(request.url))
    yield page
    page.close()
    assert script_errors == []
    assert [url for url in requested_urls if not LOCAL_URL.match(url)] == []
