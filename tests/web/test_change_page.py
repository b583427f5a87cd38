"""Change between dates, nearness, and vectors that were imported with places, in a real browser."""

import json
import re

import pytest
import shapely
from grids import cells, changing_ground, dated_collection, squares
from pages import address, card, downloaded, expect_chips, go_back, press, settle
from playwright.sync_api import expect
from rasters import pixels, write

EARLIER, LATER = "town_20200601.tif", "town_20240601.tif"
REBUILT = f"{LATER}#64,32,32"


@pytest.fixture
def town(empty, tmp_path):
    ground = pixels(1, 160, 160)
    write(tmp_path / "s" / EARLIER, ground)
    ground[:, 32:64, 64:96] = 250
    write(tmp_path / "s" / LATER, ground)
    empty.index(tmp_path / "s")
    return empty


def expect_both_dates(pair):
    expect(pair.locator("small")).to_have_text(["2020-06-01", "2024-06-01"])
    expect(pair.locator("img").first).to_have_attribute("src", re.compile(EARLIER))
    expect(pair.locator("img").last).to_have_attribute("src", re.compile(LATER))


def test_the_form_finds_change_and_every_picture_shows_both_dates(page, serve, town):
    page.goto(serve(town))
    page.get_by_text("Change between dates").click()
    expect(page.get_by_label("Before")).to_have_value("2020")
    page.get_by_role("button", name="Find changes").click()
    expect_chips(page, "changed from 2020 to 2024")
    expect(page.locator(".card").first).to_have_attribute("data-id", REBUILT)
    expect_both_dates(card(page, REBUILT))

    name, text = downloaded(page, page.get_by_label("Download GeoJSON"))
    assert name == "hits-change-2020-2024.geojson"
    assert json.loads(text)["features"][0]["properties"]["before_id"] == f"{EARLIER}#64,32,32"

    card(page, REBUILT).locator(".stop").focus()
    press(page, "v")
    expect_both_dates(page.locator("#viewer"))
    press(page, "Escape")

    page.get_by_label("Was").fill("field")
    page.get_by_label("Is now").fill("roof")
    press(page, "Enter")
    expect_chips(page, "changed from 2020 to 2024", "was field", "is now roof")
    expect(page.locator(".confidence")).to_be_visible()
    go_back(page)
    expect(page.get_by_label("Was")).to_have_value("")


def test_a_change_is_mapped_and_reviewed(page, serve, town):
    page.goto(f"{serve(town)}?view=map&before=2020&after=2024&k=3")
    expect(page.locator("path.hit")).to_have_count(3)
    card(page, REBUILT).locator(".stop").click()
    settle(page)
    page.locator(".leaflet-container").focus()
    press(page, "Enter")
    expect_both_dates(page.locator(".tile-popup"))

    page.get_by_role("button", name="Find them all").click()
    expect(page.locator(".review .pair")).to_have_count(12)
    expect_both_dates(page.locator(".review .pair").first)
    expect(page.get_by_label("Download Polygons")).to_be_visible()
    assert town.reviews == ["change"]


def test_dates_that_cannot_be_compared_are_explained(page, serve, town):
    page.goto(f"{serve(town)}?before=2019&after=2024")
    expect(page.locator("body")).to_contain_text("The collection's dates are: 2020-06-01, 2024-06-01")


@pytest.mark.parametrize(("typed", "reason"), [("2019", "2020-06-01, 2024-06-01"), ("last year", "last year")])
def test_a_bad_date_keeps_the_form_says_why_and_runs_no_search(page, serve, town, typed, reason):
    page.goto(f"{serve(town)}?plus=red")
    page.get_by_text("Change between dates").click()
    page.get_by_label("Before").fill(typed)
    page.get_by_label("Is now").fill("roof")
    page.get_by_role("button", name="Find changes").click()
    expect(page.locator("#change-problem")).to_contain_text(reason)
    expect(page.get_by_label("Before")).to_have_value(typed)
    expect(page.get_by_label("Is now")).to_have_value("roof")
    assert address(page) == {"plus": ["red"]}


def test_near_is_a_filter(page, serve, town):
    page.goto(f"{serve(town)}?plus=red")
    page.get_by_text("Filters").click()
    for label, text in (("Distance", "0m"), ("Near", "roof")):
        page.get_by_label(label, exact=True).focus()
        page.keyboard.type(text)
        press(page, "Enter")
    expect(page.locator(".summary")).to_contain_text("Hits lie within 0 m of")
    expect(page.locator(".card")).to_have_count(len(town.search(plus="red", near="roof", distance=0, k=48)))


@pytest.mark.parametrize("shapes", [squares(100), shapely.points(*cells(100))], ids=["squares", "points"])
def test_imported_vectors_with_no_pixels_are_searched_and_mapped(page, serve, tmp_path, shapes):
    collection = dated_collection(tmp_path, "external:mine", changing_ground(), shapes)
    x, y = shapes[44].centroid.coords[0]
    page.goto(f"{serve(collection)}?view=map&at={x},{y},12")
    expect(page.locator(".leaflet-imagery-pane img")).to_be_visible()
    expect(page.get_by_placeholder("This model takes no words")).to_be_visible()
    settle(page)
    page.locator(".leaflet-container").focus()
    press(page, "Enter")
    page.get_by_role("button", name="Use as the example").click()
    expect(page.locator("path.hit").first).to_be_attached()
    assert address(page)["like"] == ["2024/44"]
    assert page.locator(".card").first.get_attribute("data-id") == collection.search(like="2024/44").ids[0]
    expect(page.locator(".leaflet-colours-pane img")).to_be_visible()
