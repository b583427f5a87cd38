"""Reviews of cells and of objects in a real browser."""

import re

import pytest
from farm import BARN, NEW, OLD, cover_of, in_degrees, is_barn, place_of, tanks_in, teach
from pages import address, card, press, settle, shown_ids
from playwright.sync_api import expect


def open_on_map(page, url, review, column, row):
    longitude, latitude = in_degrees(column, row)
    page.goto(f"{url}?view=map&layer=review:{review}&at={longitude},{latitude},17")
    expect(page.locator(".leaflet-colours-pane img")).to_be_visible()
    settle(page)
    page.evaluate(
        "(at) => history.replaceState(null, '', location.href.replace(/at=[^&]*/, at))", f"at={longitude},{latitude},17"
    )
    page.reload()
    settle(page)
    box = page.locator(".sheet").bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def colours(page):
    settle(page)
    return page.locator(".leaflet-colours-pane img").get_attribute("src")


def test_a_review_of_cells_is_started_and_its_cells_are_answered_among_their_surroundings(page, serve, farm):
    page.goto(serve(farm) + "?view=review")
    page.get_by_label("Words for each property").fill("ground: wet, dry")
    page.get_by_label("What to label").select_option("cell")
    page.get_by_label("Start: Label everything").click()
    key = shown_ids(page)[0]
    expect(card(page, key).locator("img")).to_have_attribute("src", re.compile("/api/image"))
    page.get_by_label(f"ground of {key}").select_option("none of these")
    page.get_by_role("button", name="Confirm these").click()
    expect(page.locator(".progress")).to_contain_text("answered 12 of 3,584 cells")
    assert farm.review("ground").answers[key] == {"ground": None}
    expect(page.get_by_label("Download Rasters")).to_be_visible()
    expect(page.get_by_role("button", name="Use as labels")).to_have_count(0)


@pytest.mark.full
def test_a_brush_answers_the_cells_under_it_and_the_layer_follows(page, serve, farm):
    review = teach(farm.review("cover"), cover_of, 1)
    before = review.answers
    x, y = open_on_map(page, serve(farm), "cover", 300, 140)
    first_layer = colours(page)
    page.get_by_label("Brush").select_option("water")
    page.mouse.move(x - 30, y)
    page.mouse.down()
    page.mouse.move(x + 30, y, steps=4)
    page.mouse.up()
    expect(page.locator("#notice")).to_contain_text("cells answered")

    brushed = [place_of(key) for key, words in review.answers.items() if words != before.get(key)]
    assert len(brushed) >= 3
    assert all(abs(column - 296) < 24 and abs(row - 136) < 12 for column, row, _ in brushed)
    expect(page.locator(".leaflet-colours-pane img").last).not_to_have_attribute("src", first_layer)
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".map-heading")).to_contain_text("answered 12 of")
    assert review.answers == before


@pytest.mark.full
def test_a_changed_cell_is_clicked_at_either_date(page, serve, farm):
    x, y = open_on_map(page, serve(farm), "built", BARN[0] + 20, BARN[1] + 12)
    later = page.locator(".leaflet-imagery-pane img").get_attribute("src")
    page.get_by_role("button", name="Flip dates").click()
    expect(page.get_by_label("Date", exact=True)).to_have_value("2020-06-01")
    expect(page.locator(".leaflet-imagery-pane img").last).not_to_have_attribute("src", later)
    settle(page)

    page.mouse.click(x, y)
    popup = page.locator(".tile-popup")
    expect(popup.locator(".pair small")).to_have_text(["2020-06-01", "2024-06-01"])
    popup.get_by_role("button", name="Confirm").click()
    expect(page.locator(".map-heading")).to_contain_text("answered 1 of")
    ((key, answer),) = farm.review("built").answers.items()
    assert (key.startswith(NEW), is_barn(key), answer) == (True, True, True)


@pytest.mark.full
def test_objects_are_clicked_taken_away_and_kept_over_a_reload(page, serve, farm):
    page.goto(serve(farm) + "?view=review&review=tanks")
    first, second, *_ = shown_ids(page)
    page.get_by_label(f"None: {first}").click()
    picture = card(page, first).locator(".stop")
    side = picture.bounding_box()["width"]
    for share in (0.25, 0.75, 0.75):
        picture.click(position={"x": share * side, "y": 0.5 * side})
    expect(card(page, first).locator("circle")).to_have_count(1)

    page.get_by_label(f"None: {second}").click()
    press(page, "Shift+ArrowRight", "Enter")
    page.reload()
    expect(card(page, first).locator(".count")).to_have_text("1 object")
    page.get_by_role("button", name="Confirm these").click()
    expect(page.locator(".progress")).to_contain_text("answered 4 of", timeout=90_000)  # it tries every zoom

    answers = farm.review("tanks").answers
    for key, offset in ((first, 32), (second, 66.6)):
        column, row, _ = place_of(key)
        assert answers[key] == [pytest.approx((column + offset, row + 64), abs=1)]


def test_an_audit_of_objects_shows_no_proposal_and_needs_a_word_on_each_image(page, serve, farm):
    review = farm.review("tanks")
    review.answer({f"{OLD}#288,0,128": tanks_in(f"{OLD}#288,0,128")})
    review.audit(4, seed=0)
    page.goto(serve(farm) + "?view=review&review=tanks&task=audit")
    assert len(shown_ids(page)) == 4
    expect(page.locator(".overlay circle")).to_have_count(0)
    page.get_by_role("button", name="Confirm these").click()
    expect(page.locator("#notice")).to_contain_text("4 images to go")
    for button in page.get_by_role("button", name="None").all():
        button.click()
    page.get_by_role("button", name="Confirm these").click()
    expect(page.locator(".estimate")).to_contain_text("objects")


def test_a_hit_of_change_shows_where_and_leads_to_a_map_of_cells(page, serve, farm):
    page.goto(serve(farm) + "?before=2020&after=2024")
    expect(page.locator(".card").first.locator(".overlay rect").first).to_have_attribute("y", str(BARN[1]))
    page.get_by_role("button", name="Map the change").click()
    expect(page.locator(".progress")).to_contain_text("1,792 cells")
    assert address(page)["review"] == ["change map"]


def test_the_map_opens_where_the_changed_cells_are(page, serve, farm):
    page.goto(serve(farm) + "?view=review&review=built")
    page.get_by_role("button", name="Show on the map").click()
    expect(page.locator(".leaflet-colours-pane img")).to_be_visible()
    longitude, _, _ = map(float, address(page)["at"][0].split(","))
    assert abs(longitude - in_degrees(BARN[0], BARN[1])[0]) < abs(longitude - in_degrees(224, 128)[0])


@pytest.mark.full
def test_an_object_is_stored_where_it_is_clicked_in_the_map_s_popup(page, serve, farm):
    page.mouse.click(*open_on_map(page, serve(farm), "tanks&dates=2020", 64, 64))
    popup = page.locator(".tile-popup")
    popup.get_by_role("button", name="None").click()
    box = popup.locator("img").bounding_box()
    assert popup.locator(".overlay").bounding_box() == pytest.approx(box, abs=1)

    popup.locator("img").click(position={"x": box["width"] / 4, "y": box["height"] * 3 / 4})
    popup.get_by_role("button", name="Confirm").click()
    expect(page.locator(".map-heading")).to_contain_text("answered 1 of")
    assert farm.review("tanks").answers == {f"{OLD}#0,0,128": [pytest.approx((32, 96), abs=2)]}


@pytest.mark.full
def test_the_key_s_colours_are_large_enough_to_tell_and_a_chosen_scene_stays(page, serve, farm):
    page.goto(serve(farm) + "?view=map")
    page.get_by_label("Scene").select_option(label=f"{OLD} · 2020-06-01")
    scene = page.get_by_label("Scene").input_value()
    settle(page)
    page.get_by_label("Colour by").select_option("review:cover")
    assert page.locator(".swatch rect").first.bounding_box()["width"] >= 10
    settle(page)
    expect(page.get_by_label("Scene")).to_have_value(scene)
