"""Steps and checks that the tests of the page share."""

import re
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

# Firefox does not tell its driver of a download, so there the file is caught as the page hands it over.
_CATCH_DOWNLOAD = """() => {
    let blob;
    URL.createObjectURL = (given) => ((blob = given), "");
    window.caughtDownload = new Promise((done) => {
        HTMLAnchorElement.prototype.click = async function () { done([this.download, await blob.text()]); };
    });
}"""


def is_firefox(page):
    return page.context.browser.browser_type.name != "chromium"


def card(page, image_id):
    return page.locator(f'.card[data-id="{image_id}"]')


def shown_ids(page):
    """Return the ids of a review's cards."""
    expect(page.locator(".questions .card").first).to_be_visible()
    return [card.get_attribute("data-id") for card in page.locator(".questions .card").all()]


def expect_first_card(page, id_prefix):
    expect(page.locator(".card").first).to_have_attribute("data-id", re.compile(f"^{id_prefix}"))


def expect_chips(page, *texts):
    expect(page.locator(".chip span")).to_have_text(list(texts))


def settle(page):
    """Wait until the page has been drawn, with any pictures of the map."""
    expect(page.locator("main > :not(noscript)").first).to_be_attached()
    expect(page.locator("[aria-busy], [data-loading], .leaflet-zoom-anim, .leaflet-pan-anim")).to_have_count(0)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def say(page, sentence):
    """Type a sentence in the search box."""
    page.get_by_label("Search", exact=True).fill(sentence)
    press(page, "Enter")


def filter_by_path(page, text):
    """Type over the Path filter. Firefox sees no change in an input that was filled in one go."""
    page.get_by_label("Path").select_text()
    page.keyboard.type(text)
    press(page, "Enter")


def go_back(page):
    page.evaluate("() => new Promise((done) => { addEventListener('popstate', () => done()); history.back(); })")


def address(page):
    """Return the parameters of the page's address, each as a list."""
    return parse_qs(urlsplit(page.evaluate("location.href")).query)


def downloaded(page, button):
    """Click a button, and return the name and the text of the file that it has the browser save."""
    if is_firefox(page):
        page.evaluate(_CATCH_DOWNLOAD)
        button.click()
        name, text = page.evaluate("() => window.caughtDownload")
        return name, text.replace("\r\n", "\n")
    with page.expect_download() as download:
        button.click()
    return download.value.suggested_filename, download.value.path().read_text("utf-8-sig")
