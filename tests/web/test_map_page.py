"""The Map view in a real browser."""

import base64
import io
import json
import re
import shutil

import numpy as np
import pytest
from helpers import save_picture
from pages import address, card, downloaded, expect_chips, go_back, is_firefox, press, say, settle
from PIL import Image
from playwright.sync_api import expect
from rasterio import Affine
from rasters import pixels, serving, write

import pliant
from pliant._web.basemap import Basemap

OLD, NEW = "town_2020-06-01.tif", "town_2024-07-15.tif"
FIJI, SCAN = "fiji_2023-01-05.tif", "scan.tif"
TOWN_CENTRE = "3.0230,51.4370"  # of NEW, in degrees


@pytest.fixture(scope="module")
def indexed_land(tmp_path_factory, tiny):
    """Two dates of a town, a scene across the antimeridian, and one of 2,100 pixels with no CRS. Tiles overlap."""
    folder = tmp_path_factory.mktemp("land")
    write(folder / "s" / OLD, pixels(1, 320, 320))
    write(folder / "s" / NEW, pixels(2, 320, 320))
    write(
        folder / "s" / FIJI, pixels(3, 192, 192), crs="EPSG:32760", transform=Affine(10, 0, 818_800, 0, -10, 8_140_000)
    )
    write(folder / "s" / SCAN, pixels(4, 2100, 64), crs=None, transform=None)
    collection = pliant.Collection.create(folder / "land.pliant", model=tiny)
    collection.index(folder / "s", tile=64, overlap=0.25)
    return collection


@pytest.fixture
def land(indexed_land, tmp_path):
    return pliant.Collection.open(shutil.copytree(indexed_land.path, tmp_path / "land.pliant"))


def open_map(page, url, query=""):
    page.goto(f"{url}?view=map&{query}")
    expect(page.locator(".sheet")).to_be_visible()
    settle(page)


def go_to_scene(page, scene_id):
    page.get_by_label("Scene", exact=True).select_option(label=page.locator("option", has_text=scene_id).inner_text())
    settle(page)


def position(page):
    """Return the x, the y and the zoom in the address."""
    return [float(number) for number in address(page)["at"][0].split(",")]


def expect_zoom(page, comparison):
    page.wait_for_function(f"() => new URLSearchParams(location.search).get('at').split(',')[2] {comparison}")


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def double_click(page, x, y):
    if not is_firefox(page):
        page.mouse.dblclick(x, y)
        return
    # Firefox's driver sends two single clicks, so the event that a browser makes of them is added.
    page.mouse.click(x, y, click_count=2)
    page.locator(".leaflet-container").dispatch_event("dblclick", {"clientX": x, "clientY": y, "detail": 2})


def outline(page, tile_id):
    return page.locator(f'path[data-id="{tile_id}"]')


def layer_picture(page, pane):
    settle(page)
    return page.locator(f".leaflet-{pane}-pane img").get_attribute("src")


def test_all_scenes_are_on_one_map_that_says_where_it_is(page, serve, land):
    open_map(page, serve(land))
    expect(page.locator(".leaflet-tooltip")).to_have_text([FIJI, "2 scenes"])
    expect(page.locator(".leaflet-control-scale-line")).to_have_text(re.compile(r"\d+00 km"))

    page.locator(".scene-dot").last.click()
    expect(page.locator(".scene-outline")).to_be_visible()
    page.mouse.move(*middle(page.locator(".sheet")))
    expect(page.locator(".readout")).to_have_text(re.compile(r"51\.43\d+° N, 3\.02\d+° E"))

    # The later date is on top, and a choice of date leaves the position as it is.
    latest = layer_picture(page, "imagery")
    place = position(page)
    page.get_by_label("Date", exact=True).select_option("2020-06-01")
    assert layer_picture(page, "imagery") != latest
    assert position(page) == pytest.approx(place, abs=2e-5)  # within a pixel

    go_to_scene(page, FIJI)
    x, y = middle(page.locator(".sheet"))
    for offset, side in ((-150, "E"), (150, "W")):
        page.mouse.move(x + offset, y)
        expect(page.locator(".readout")).to_have_text(re.compile(rf"16\.8\d+° S, 179\.99\d+° {side}"))
    page.get_by_role("button", name="this view").click()
    say(page, "red")
    expect(page.locator(".card")).not_to_have_count(0)
    assert set(page.locator(".card .name").all_inner_texts()) == {FIJI}
    expect(page.locator("path.hit").first).to_be_in_viewport()


def test_a_click_offers_a_tile_and_a_double_click_only_zooms(page, serve, land):
    open_map(page, serve(land), f"plus=red&at={TOWN_CENTRE},14")
    double_click(page, *middle(page.locator(".sheet")))
    expect_zoom(page, "== 15")
    page.wait_for_timeout(500)  # longer than a click waits
    expect(page.locator(".tile-popup")).to_have_count(0)

    page.locator(".leaflet-container").focus()
    press(page, "Enter")
    expect(page.locator(".tile-popup")).to_have_attribute("data-id", re.compile(f"{NEW}#(96|144),(96|144),64"))
    tile = page.locator(".tile-popup").get_attribute("data-id")
    expect_chips(page, "red")

    page.locator(".tile-popup").get_by_role("button", name="Use as the example").click()
    expect(page.locator("path.example")).to_have_attribute("data-id", tile)
    _, text = downloaded(page, page.get_by_label("Download GeoJSON"))
    assert json.loads(text) == land.search(like=tile, k=48).to_geojson()


@pytest.mark.full
def test_every_hit_is_outlined_with_its_rank_and_a_click_goes_there(page, serve, land):
    open_map(page, serve(land), "plus=red&path=_20&k=12")
    page.get_by_role("button", name="Show more").click()
    hits = land.search(plus="red", path="*_20*", k=24).ids
    expect(page.locator("path.hit")).to_have_count(len(hits))
    assert len(hits) > 20
    start = position(page)

    card(page, hits[-1]).locator(".stop").click()
    settle(page)
    expect(page.locator(".sheet .rank.lit")).to_have_text(str(len(hits)))
    expect(card(page, hits[-1]).locator(".rank")).to_have_text(str(len(hits)))
    assert middle(outline(page, hits[-1])) == pytest.approx(middle(page.locator(".sheet")), abs=3)
    expect_chips(page, "red", "name has “_20”")

    page.get_by_label("Zoom out").click()
    settle(page)
    expect_zoom(page, f"< {position(page)[2] + 0.1}")
    place = outline(page, hits[-1]).bounding_box()
    page.reload()
    settle(page)
    assert outline(page, hits[-1]).bounding_box() == pytest.approx(place, abs=1)
    go_back(page)
    settle(page)
    assert position(page) == pytest.approx(start, abs=1e-4)

    page.get_by_label(f"Use as the example: {hits[0]}").click()
    expect(page.locator("#examples figure")).to_have_attribute("title", hits[0])


def test_a_hit_is_dashed_while_the_picture_under_it_is_of_another_date(page, serve, land):
    open_map(page, serve(land), f"plus=red&path=town&k=20&at={TOWN_CENTRE},14")
    hits = land.search(plus="red", path="town*", k=20).ids
    for top, covered in ((OLD, NEW), (NEW, OLD)):
        go_to_scene(page, top)
        dashed = {path.get_attribute("data-id") for path in page.locator("path.other-date").all()}
        assert dashed == {key for key in hits if key.startswith(covered)} != set()
    expect(page.locator(".map-view .lead")).to_contain_text("hit of another date")


def test_a_new_search_goes_to_its_hits_and_no_crs_means_pixels(page, serve, land):
    open_map(page, serve(land), f"at={TOWN_CENTRE},14&path=scan")
    say(page, "red")
    expect(page.locator("path.hit").first).to_be_in_viewport()
    expect(page.locator(".readout")).to_have_text(re.compile(r"column 10\d\d, row \d+"))
    expect(page.locator(".leaflet-control-scale")).to_have_count(0)
    expect(page.get_by_role("button", name="a box")).to_have_count(0)

    if is_firefox(page):
        return  # its driver takes a screenshot by adding a style, which the page's security policy refuses

    # Close up, the picture has the scene's own pixels, and the heat ends at the outline.
    last_tile = f"{SCAN}#2036,0,64"
    open_map(page, serve(land), f"plus=red&scene={address(page)['scene'][0]}&at=2068,32,2&path=%232036,&layer=none")
    box = outline(page, last_tile).bounding_box()
    shown = np.asarray(Image.open(io.BytesIO(page.screenshot(clip=box))).convert("RGB").resize((64, 64)), int)
    original = pixels(4, 2100, 64)[:, :, 2036:].transpose(1, 2, 0)
    assert np.abs(shown - original)[8:-4, 8:-4].mean() < 6


@pytest.mark.full
def test_a_box_the_view_or_a_scene_becomes_the_filter(page, serve, land):
    open_map(page, serve(land), f"plus=red&at={TOWN_CENTRE},14")
    whole_heat = layer_picture(page, "colours")
    page.get_by_role("button", name="a box").click()
    x, y = middle(page.locator(".sheet"))
    page.mouse.move(x - 60, y - 40)
    page.mouse.down()
    page.mouse.move(x + 20, y + 40, steps=3)
    page.mouse.up()
    expect_chips(page, "red", "inside a box")
    assert layer_picture(page, "colours") != whole_heat
    assert page.locator("path.box").bounding_box()["width"] == pytest.approx(80, abs=5)
    expect(page.locator(".card")).to_have_count(len(land.search(plus="red", within=address(page)["within"][0], k=48)))

    go_to_scene(page, OLD)
    page.get_by_role("button", name="this scene").click()
    expect_chips(page, "red", f"only {OLD}")
    settle(page)
    assert set(page.locator(".card .name").all_inner_texts()) == {OLD}


def test_two_methods_are_compared_on_the_map(page, serve, land):
    open_map(page, serve(land), f"like={NEW}%230,0,64&plus=red&method=image&versus=text&k=5&path=town")
    expect(page.locator(".summary")).to_have_count(2)
    expect(page.locator("path.hit")).to_have_count(10)
    expect(page.locator("path.versus")).to_have_count(5)
    first_heat = layer_picture(page, "colours")
    page.get_by_label("Colour by").select_option(label="scores of text")
    assert layer_picture(page, "colours") != first_heat


@pytest.mark.full
def test_a_review_is_a_layer_in_which_a_tile_can_be_answered(page, serve, land):
    review = land.review("sheds", plus="shed")
    land.review("cover", vocabulary={"cover": ["sand", "grass"]})
    open_map(page, serve(land), f"review=sheds&at={TOWN_CENTRE},14")
    page.get_by_role("button", name="Review").click()
    page.get_by_role("button", name="Show on the map").click()
    expect(page.locator(".map-heading")).to_contain_text("answered 0 of")
    expect(page.get_by_label("Colour by")).to_have_value("review:sheds")
    expect(page.locator(".swatch.answered")).to_be_visible()
    before = layer_picture(page, "colours")

    page.mouse.click(*middle(page.locator(".sheet")))
    popup = page.locator(".tile-popup")
    tile = popup.get_attribute("data-id")
    popup.locator(".yes").click()
    popup.get_by_role("button", name="Confirm").click()
    expect(page.locator(".map-heading")).to_contain_text("answered 1 of")
    assert (review.answers, layer_picture(page, "colours") != before) == ({tile: True}, True)
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".map-heading")).to_contain_text("answered 0 of")

    page.get_by_label("Colour by").select_option("review:cover")
    sand = layer_picture(page, "colours")
    page.get_by_label("Word to show").select_option("cover=grass")
    assert layer_picture(page, "colours") != sand


def colours_on_map(page):
    """Return the colours (r, g, b) that the layer has, wherever it is not clear."""
    picture = Image.open(io.BytesIO(base64.b64decode(layer_picture(page, "colours").partition(",")[2])))
    values = np.asarray(picture.convert("RGBA"))
    return {tuple(colour) for colour in np.unique(values[values[..., 3] > 0][:, :3], axis=0).tolist()}


def test_a_review_opens_on_its_own_place_and_date_and_a_no_looks_answered(page, serve, land):
    review = land.review("old", plus="shed", dates="2020")
    review.answer({f"{OLD}#96,96,64": True, f"{OLD}#192,192,64": True})
    page.goto(serve(land) + "?view=review&review=old")
    page.get_by_role("button", name="Show on the map").click()
    expect(page.get_by_label("Date", exact=True)).to_have_value("2020-06-01")
    before = colours_on_map(page)
    assert before
    assert position(page)[:2] == pytest.approx([3.023, 51.437], abs=0.02)

    review.answer({f"{OLD}#144,144,64": False})
    expect(page.locator(".map-heading")).to_contain_text("answered 3 of")
    assert any(red > 200 and green < 80 for red, green, _ in colours_on_map(page) - before)


@pytest.mark.full
def test_one_date_shows_and_filters_and_no_scene_is_named_over_another_date(page, serve, land):
    open_map(page, serve(land), f"plus=red&path=town&at={TOWN_CENTRE},14")
    go_to_scene(page, NEW)
    page.get_by_label("Date", exact=True).select_option("2020-06-01")
    expect(page.get_by_label("Scene", exact=True)).to_have_value("")
    settle(page)
    assert set(page.locator(".card .name").all_inner_texts()) == {OLD}
    old_pixels = layer_picture(page, "imagery")

    go_to_scene(page, NEW)
    expect(page.get_by_label("Date", exact=True)).to_have_value("2024-07-15")
    assert set(page.locator(".card .name").all_inner_texts()) == {NEW}
    assert layer_picture(page, "imagery") != old_pixels

    open_map(page, serve(land), f"scene={address(page)['scene'][0]}&dates=2020&at={TOWN_CENTRE},14")
    expect(page.get_by_label("Scene", exact=True)).to_have_value("")


def test_ranks_do_not_pile_up_when_zoomed_out(page, serve, land):
    open_map(page, serve(land), f"plus=red&path=town&k=20&at={TOWN_CENTRE},15")
    assert page.locator(".sheet .rank:visible").count() > 8
    open_map(page, serve(land), f"plus=red&path=town&k=20&at={TOWN_CENTRE},8")
    expect(page.locator(".sheet .rank:visible")).to_have_text(["1"])


def test_the_map_recovers_by_itself_when_the_server_returns(page, serve, land):
    page.route("**/api/map/scenes", lambda route: route.abort())
    open_map(page, serve(land), f"at={TOWN_CENTRE},14")
    expect(page.locator(".map-notes")).to_contain_text("The server does not answer")
    page.unroute("**/api/map/scenes")
    expect(page.locator(".leaflet-imagery-pane img")).to_be_visible()
    expect(page.get_by_text("The server does not answer")).to_have_count(0)


@pytest.mark.full
def test_a_pinch_zooms_and_a_tapped_hit_is_in_sight(phone, serve, land, browser):
    open_map(phone, serve(land), f"plus=red&path=town&at={TOWN_CENTRE},13")
    phone.locator(".stop").nth(12).click()
    expect(phone.locator("path.lit")).to_be_in_viewport(ratio=1)
    if browser.browser_type.name != "chromium":
        return  # only Chromium's protocol can touch with two fingers

    settle(phone)
    zoom = position(phone)[2]
    x, y = middle(phone.locator(".sheet"))
    session = phone.context.new_cdp_session(phone)
    for kind, gap in (("touchStart", 30), ("touchMove", 60), ("touchMove", 120), ("touchEnd", None)):
        fingers = [] if gap is None else [{"x": x - gap, "y": y, "id": 0}, {"x": x + gap, "y": y, "id": 1}]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    expect_zoom(phone, f"== {zoom + 2}")


@pytest.mark.full
def test_a_picture_that_fails_says_so(page, serve, empty, tmp_path):
    empty.index(write(tmp_path / "s/a.tif", pixels()))
    (tmp_path / "s/a.tif").unlink()
    page.route("**/api/map/scenes", lambda route: route.abort())
    open_map(page, serve(empty))
    expect(page.locator(".map-notes")).to_contain_text("The server does not answer")
    expect(page.get_by_role("button", name="Try again")).to_be_visible()
    page.unroute("**/api/map/scenes")
    expect(page.locator(".map-notes")).to_contain_text("The scene a.tif cannot be drawn")


def test_a_stale_scene_date_or_review_is_dropped(page, serve, land):
    open_map(page, serve(land), "scene=99&date=1999-01-01&layer=review:gone&at=nowhere")
    expect(page.locator("#notice")).to_contain_text(re.compile("no scene “99”.*1999-01-01.*no review called “gone”"))
    assert set(address(page)) == {"view", "at"}


def test_a_basemap_comes_only_from_the_given_address(page, serve, land, tmp_path):
    save_picture(tmp_path / "tiles/any.png", 1)
    with serving(tmp_path / "tiles") as (tile_server, requests):
        basemap = Basemap(tile_server + "/any.png?tile={z}/{x}/{y}", credit="<b>Our tiles</b>")
        open_map(page, serve(land, basemap=basemap), f"at={TOWN_CENTRE},14")
        expect(page.locator(".leaflet-tile-loaded").first).to_be_visible()
        assert requests[0].path.startswith("/any.png?tile=14/83")
    expect(page.locator("small.readout")).to_have_text("<b>Our tiles</b>")
