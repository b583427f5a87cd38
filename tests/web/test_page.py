"""The page in a real browser."""

import json
import re
import shutil

import pytest
from helpers import save_picture
from playwright.sync_api import expect, sync_playwright
from rasters import pixels, write

import pliant

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed (Debian's chromium)")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(viewport={"width": 1280, "height": 800}), []
    page.on("pageerror", faults.append)
    page.on(
        "request", lambda request: re.match(r"(blob:)?http://127.0.0.1:", request.url) or faults.append(request.url)
    )
    yield page
    page.close()
    assert faults == []


def card(page, key):
    return page.locator(f'.card[data-id="{key}"]')


def expect_first(page, start):
    expect(page.locator(".card").first).to_have_attribute("data-id", re.compile(f"^{start}"))


def test_an_edit_from_a_click_to_a_bookmark(page, serve, drawings):
    page.goto(serve(drawings))
    card(page, "blue-star-1.png").locator(".stop").click()
    expect_first(page, "blue-star")
    page.get_by_label("Add", exact=True).fill("red")
    page.keyboard.press("Enter")
    expect_first(page, "red-star")
    expect(page.locator(".explanation")).to_contain_text(re.compile("colour: .*blue → red.*object: star"))
    expect(page.locator(".confidence")).to_contain_text("% confidence")
    page.get_by_label("Compare").select_option("image")
    expect(page.locator(".headline strong")).to_have_text(["lexicon", "image"])
    expect(page.locator(".reason").last).to_contain_text("barely moved")
    page.go_back()
    expect(page.locator(".result")).to_have_count(1)
    page.get_by_label("Strength").fill("0")
    expect_first(page, "blue-star")
    page.go_back()
    page.reload()
    expect_first(page, "red-star")
    page.get_by_text("Filters").click()
    page.locator("#where select").last.select_option("object=heart")
    expect_first(page, "red-heart")
    page.get_by_role("button", name="Remove red", exact=True).click()
    expect_first(page, "blue-heart")


def test_menus_and_the_grid_of_combinations(page, serve, drawings):
    labels = list(zip(*drawings.labels.values(), strict=True))
    known = [place for place, row in enumerate(labels) if row != ("green", "heart")]
    composer = pliant.Composer().fit(drawings.vectors[known], [labels[n] for n in known], factors=["colour", "object"])
    drawings.remember(composer=composer)
    page.goto(serve(drawings) + "?like=blue-star-1.png")
    expect(page.locator(".factor").first).to_contain_text("colour: blue →")
    page.get_by_label("Change colour").select_option("red")
    page.get_by_label("Change colour").select_option("yellow")
    expect_first(page, "yellow-star")
    expect(page.locator(".chip")).to_have_count(1)
    page.get_by_role("button", name="Combinations").click()
    expect(page.locator("td button")).to_have_count(24)
    page.locator("td button.unseen").click()
    expect_first(page, "green-heart")
    expect(page.locator(".tilt polygon")).to_have_count(2)
    expect(page.locator(".tilt figcaption")).to_contain_text(re.compile(r"t = -?\d"))


def test_the_keyboard_alone(page, serve, collection):
    page.goto(serve(collection))
    expect(page.locator(".card")).to_have_count(6)
    for key in ("+", "x", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".headline strong")).to_have_text("text")
    first, second = collection.search(plus="x").ids[:2]
    for key in ("Escape", "ArrowRight", "b"):
        page.keyboard.press(key)
    expect(page.locator("#marks .bad")).to_contain_text(second)
    expect(card(page, second)).to_have_count(0)
    card(page, first).locator(".stop").focus()
    page.keyboard.press("v")
    expect(page.locator("dialog")).to_contain_text(first)
    for key in ("Escape", "g"):
        page.keyboard.press(key)
    expect(page.locator("#marks .good")).to_contain_text(first)
    expect(page.locator(".card")).to_have_count(4)
    page.keyboard.press("Enter")
    expect(page.locator("#examples figure")).to_have_count(1)


@pytest.mark.parametrize("how", ["open", "drop", "paste"])
def test_a_file_as_the_example(page, serve, collection, images, how):
    page.goto(serve(collection))
    expect(page.locator(".card")).to_have_count(6)
    if how == "open":
        page.locator("#file").set_input_files(images / "dogs/c.png")
    else:
        script = """([how, bytes]) => {
            const data = new DataTransfer();
            data.items.add(new File([new Uint8Array(bytes)], "a.png"));
            const Kind = how === "drop" ? DragEvent : ClipboardEvent;
            dispatchEvent(new Kind(how, {dataTransfer: data, clipboardData: data}));
        }"""
        page.evaluate(script, [how, list((images / "dogs/c.png").read_bytes())])
    expect(page.locator("#examples")).to_contain_text("your image")
    expect_first(page, "dogs/c.png")


def test_the_map(page, serve, empty, tmp_path):
    empty.index(write(tmp_path / "s/a.tif", pixels(0, 160, 160)))
    page.goto(serve(empty) + "?view=map")
    stage = page.locator(".stage > svg")
    stage.click()
    expect(page.locator(".stage .example")).to_have_attribute("data-id", "a.tif#64,64,32")
    expect(page.locator(".stage .heat")).to_be_visible()
    expect(page.locator(".stage .hit")).to_have_count(20)
    for _ in range(3):
        page.get_by_label("Zoom in").click()
    box = stage.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x + 200, y)
    page.mouse.down()
    page.mouse.move(x - 200, y, steps=4)
    page.mouse.up()
    page.mouse.click(x, y)
    expect(page.locator(".stage .example")).to_have_attribute("data-id", "a.tif#96,64,32")
    with page.expect_download() as download:
        page.get_by_label("Download GeoJSON").click()
    assert json.loads(download.value.path().read_text()) == empty.search(like="a.tif#96,64,32", k=48).to_geojson()


def test_empty_growing_missing_and_failing(page, serve, empty, tmp_path):
    url, name = serve(empty), "<img src=x onerror=alert(1)> & #1.png"
    page.goto(url)
    expect(page.get_by_text("This collection is empty")).to_be_visible()
    save_picture(tmp_path / "s" / name, 1)
    gone = save_picture(tmp_path / "s/<b>/gone.png", 2)
    pliant.Collection.open(empty.path).index(tmp_path / "s")
    expect(page.locator(".caption .id")).to_have_text([name, "<b>/gone.png"])
    page.wait_for_function(
        "() => [...document.querySelectorAll('.card img')].every((image) => image.naturalWidth === 256)"
    )
    gone.unlink()
    assert page.request.get(url + "api/image", params={"id": "<b>/gone.png"}).headers["content-type"] == "image/svg+xml"
    page.goto(url + "?like=nothing.png&plus=<i>x</i>")
    expect(page.get_by_role("alert")).to_contain_text("no image with the id 'nothing.png'")
    expect(page.locator(".chip span")).to_have_text("<i>x</i>")
    expect(page.locator("#examples img")).to_have_attribute("src", "/static/missing.svg")
    page.route("**/api/**", lambda route: route.abort())
    page.get_by_text("Try again").click()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")


def test_a_narrow_window_and_both_themes(page, serve, collection):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.goto(serve(collection) + "?like=top.png&plus=red&versus=text")
    expect(page.locator(".result")).to_have_count(2)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 23, 29)")
    page.get_by_label("Switch between light and dark").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
