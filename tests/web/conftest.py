import re
import shutil

import pytest
from helpers import TOKEN, save_picture
from playwright.sync_api import expect, sync_playwright

from pliant._web.guard import cookie_name

expect.set_options(timeout=20_000)

LOCAL_URL = re.compile(r"data:|(blob:)?http://127.0.0.1:")
PROGRAMS = {"chromium": ["chromium", "chromium-browser"], "firefox": ["firefox-esr", "firefox"]}


@pytest.fixture(scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.full)])
def browser(request):
    program = next(filter(None, map(shutil.which, PROGRAMS[request.param])), None)
    if not program:
        pytest.skip(f"{request.param} is not installed (Debian's {PROGRAMS[request.param][0]})")
    with sync_playwright() as playwright:
        # This channel drives an ordinary Firefox, through WebDriver BiDi.
        channel = "moz-firefox" if request.param == "firefox" else None
        launched = getattr(playwright, request.param).launch(executable_path=program, channel=channel)
        yield launched
        launched.close()


def watched_page(browser, **settings):
    """Yield a new tab. The test fails if a script in it throws, or if it requests anything from another host."""
    page = browser.new_page(**settings)
    page.context.add_cookies([{"name": cookie_name(TOKEN), "value": TOKEN, "domain": "127.0.0.1", "path": "/"}])
    script_errors = []
    requested_urls = []
    page.on("pageerror", lambda error: script_errors.append(error))
    page.on("request", lambda request: requested_urls.append(request.url))
    yield page
    page.close()
    assert script_errors == []
    assert [url for url in requested_urls if not LOCAL_URL.match(url)] == []


@pytest.fixture
def page(browser):
    yield from watched_page(browser, viewport={"width": 1280, "height": 800})


@pytest.fixture
def other_page(browser):
    """That of a second person."""
    yield from watched_page(browser, viewport={"width": 1280, "height": 800})


@pytest.fixture
def phone(browser):
    yield from watched_page(browser, viewport={"width": 390, "height": 720}, has_touch=True)


@pytest.fixture
def crowd(collection, images):
    """The collection, with more images than two lists of hits hold."""
    for seed in range(104):
        save_picture(images / f"More/Photo-of-something-{seed}.png", 100 + seed)
    collection.index()
    return collection


@pytest.fixture
def many(collection, images):
    """The collection, with enough images for several screenfuls of a review."""
    for seed in range(34):
        save_picture(images / f"more/<b>{seed}.png", 100 + seed)
    collection.index()
    return collection
