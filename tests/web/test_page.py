"""The page in a real browser."""

import json
import re

import pytest
from helpers import save_picture
from playwright.sync_api import expect
from rasters import pixels, write

import pliant

DARK_BACKGROUND = "rgb(20, 23, 29)"
LIGHT_BACKGROUND = "rgb(255, 255, 255)"

# Playwright cannot drop or paste a file, so this script sends the event that the browser would.
DROP_OR_PASTE_FILE = """([eventType, bytes]) => {
    const data = new DataTransfer();
    data.items.add(new File([new Uint8Array(bytes)], "a.png"));
    const EventClass = eventType === "drop" ? DragEvent : ClipboardEvent;
    dispatchEvent(new EventClass(eventType, {dataTransfer: data, clipboardData: data}));
}"""
ALL_THUMBNAILS_LOADED = "() => [...document.querySelectorAll('.card img')].every((image) => image.naturalWidth === 256)"


def card(page, image_id):
    return page.locator(f'.card[data-id="{image_id}"]')


def expect_first_card(page, id_prefix):
    expect(page.locator(".card").first).to_have_attribute("data-id", re.compile(f"^{id_prefix}"))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def fit_composer_without(collection, unseen_combination):
    """Return a composer fitted on all the collection's images except those of one combination."""
    labels = list(zip(*collection.labels.values(), strict=True))
    training_rows = [row for row, combination in enumerate(labels) if combination != unseen_combination]
    training_labels = [labels[row] for row in training_rows]
    return pliant.Composer().fit(collection.vectors[training_rows], training_labels, factors=["colour", "object"])


def test_an_edit_from_a_click_to_a_bookmark(page, serve, drawings):
    page.goto(serve(drawings))
    card(page, "blue-star-1.png").locator(".stop").click()
    expect_first_card(page, "blue-star")

    page.get_by_label("Add", exact=True).fill("red")
    press(page, "Enter")
    expect_first_card(page, "red-star")
    expect(page.locator(".explanation")).to_contain_text(re.compile("colour: (blue )?→ red"))
    expect(page.locator(".confidence")).to_contain_text("% confidence")

    page.get_by_label("Compare").select_option("image")
    expect(page.locator(".headline strong")).to_have_text(["lexicon", "image"])
    expect(page.locator(".reason").last).to_contain_text("barely moved")
    page.go_back()
    expect(page.locator(".result")).to_have_count(1)

    page.get_by_label("Strength").fill("0")
    expect_first_card(page, "blue-star")
    page.go_back()
    page.reload()
    expect_first_card(page, "red-star")

    page.get_by_text("Filters").click()
    page.locator("#where select").last.select_option("object=heart")
    expect_first_card(page, "red-heart")

    page.get_by_role("button", name="Remove red", exact=True).click()
    expect_first_card(page, "blue-heart")


def test_menus_and_the_grid_of_combinations(page, serve, drawings):
    drawings.remember(composer=fit_composer_without(drawings, ("green", "heart")))
    page.goto(serve(drawings) + "?like=blue-star-1.png")
    expect(page.locator(".factor").first).to_contain_text("colour: blue →")

    # A second choice in a factor's menu replaces the first.
    page.get_by_label("Change colour").select_option("red")
    page.get_by_label("Change colour").select_option("yellow")
    expect_first_card(page, "yellow-star")
    expect(page.locator(".chip")).to_have_count(1)
    expect(page.locator(".explanation")).to_contain_text(re.compile("colour: blue → yellow.*object: star"))

    page.get_by_role("button", name="Combinations").click()
    expect(page.locator("td button")).to_have_count(24)

    page.locator("td button.unseen").click()
    expect_first_card(page, "green-heart")
    expect(page.locator(".tilt polygon")).to_have_count(2)
    expect(page.locator(".tilt figcaption")).to_contain_text(re.compile(r"t = -?\d"))


def test_the_keyboard_alone(page, serve, collection):
    page.goto(serve(collection))
    expect(page.locator(".card")).to_have_count(6)

    # Add the word "x".
    press(page, "+", "x", "Enter")
    expect(page.locator(".headline strong")).to_have_text("text")
    first_hit, second_hit = collection.search(plus="x").ids[:2]

    # Leave the input for the hits, move to the second, and mark it bad.
    press(page, "Escape", "ArrowRight", "b")
    expect(page.locator("#marks .bad")).to_contain_text(second_hit)
    expect(card(page, second_hit)).to_have_count(0)

    # View the first hit.
    card(page, first_hit).locator(".stop").focus()
    press(page, "v")
    expect(page.locator("dialog")).to_contain_text(first_hit)

    # Close the viewer, and mark that hit good.
    press(page, "Escape", "g")
    expect(page.locator("#marks .good")).to_contain_text(first_hit)
    expect(page.locator(".card")).to_have_count(4)

    # The focus is still on a card, which becomes the example.
    press(page, "Enter")
    expect(page.locator("#examples figure")).to_have_count(1)


@pytest.mark.parametrize("gesture", ["open", "drop", "paste"])
def test_a_file_as_the_example(page, serve, collection, images, gesture):
    page.goto(serve(collection))
    expect(page.locator(".card")).to_have_count(6)

    file = images / "dogs/c.png"
    if gesture == "open":
        page.locator("#file").set_input_files(file)
    else:
        page.evaluate(DROP_OR_PASTE_FILE, [gesture, list(file.read_bytes())])
    expect(page.locator("#examples")).to_contain_text("your image")
    expect_first_card(page, "dogs/c.png")


def test_the_map(page, serve, empty, tmp_path):
    empty.index(write(tmp_path / "s/a.tif", pixels(0, 160, 160)))
    page.goto(serve(empty) + "?view=map")
    stage = page.locator(".stage > svg")
    stage.click()
    expect(page.locator(".stage .example")).to_have_attribute("data-id", "a.tif#64,64,32")
    expect(page.locator(".stage .heat")).to_be_visible()
    expect(page.locator(".stage .hit")).to_have_count(20)

    # After zooming in and dragging the scene to the left, the next tile to the right is at the centre.
    for _ in range(3):
        page.get_by_label("Zoom in").click()
    box = stage.bounding_box()
    centre_x = box["x"] + box["width"] / 2
    centre_y = box["y"] + box["height"] / 2
    page.mouse.move(centre_x + 200, centre_y)
    page.mouse.down()
    page.mouse.move(centre_x - 200, centre_y, steps=4)
    page.mouse.up()
    page.mouse.click(centre_x, centre_y)
    expect(page.locator(".stage .example")).to_have_attribute("data-id", "a.tif#96,64,32")

    with page.expect_download() as download:
        page.get_by_label("Download GeoJSON").click()
    downloaded = json.loads(download.value.path().read_text())
    assert downloaded == empty.search(like="a.tif#96,64,32", k=48).to_geojson()


def test_empty_growing_missing_and_failing(page, serve, empty, tmp_path):
    url = serve(empty)
    page.goto(url)
    expect(page.get_by_text("This collection is empty")).to_be_visible()

    # New images appear without a reload, and markup in their names stays text.
    name_with_markup = "<img src=x onerror=alert(1)> & #1.png"
    save_picture(tmp_path / "s" / name_with_markup, 1)
    file_to_delete = save_picture(tmp_path / "s/<b>/gone.png", 2)
    pliant.Collection.open(empty.path).index(tmp_path / "s")
    expect(page.locator(".caption .id")).to_have_text([name_with_markup, "<b>/gone.png"])
    page.wait_for_function(ALL_THUMBNAILS_LOADED)

    # An image whose file is gone gets the placeholder.
    file_to_delete.unlink()
    response = page.request.get(url + "api/image", params={"id": "<b>/gone.png"})
    assert response.headers["content-type"] == "image/svg+xml"

    # The URL names an example that the collection lacks.
    page.goto(url + "?like=nothing.png&plus=<i>x</i>")
    expect(page.get_by_role("alert")).to_contain_text("no image with the id 'nothing.png'")
    expect(page.locator(".chip span")).to_have_text("<i>x</i>")
    expect(page.locator("#examples img")).to_have_attribute("src", "/static/missing.svg")

    # The server stops answering.
    page.route("**/api/**", lambda route: route.abort())
    page.get_by_text("Try again").click()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")


def test_a_narrow_window_and_both_themes(page, serve, collection):
    width = 360
    page.set_viewport_size({"width": width, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.goto(serve(collection) + "?like=top.png&plus=red&versus=text")
    expect(page.locator(".result")).to_have_count(2)
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    expect(page.locator("body")).to_have_css("background-color", DARK_BACKGROUND)
    page.get_by_label("Switch between light and dark").click()
    expect(page.locator("body")).to_have_css("background-color", LIGHT_BACKGROUND)
