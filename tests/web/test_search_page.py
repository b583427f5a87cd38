"""Searching, in a real browser."""

import re

import pytest
from helpers import save_picture
from pages import (
    address,
    card,
    downloaded,
    expect_chips,
    expect_first_card,
    filter_by_path,
    go_back,
    is_firefox,
    press,
    say,
    settle,
)
from playwright.sync_api import expect

import pliant

DARK_BACKGROUND = "rgb(20, 23, 29)"
LIGHT_BACKGROUND = "rgb(255, 255, 255)"

# Playwright cannot drop or paste a file, so this script sends the event that the browser would.
DROP_OR_PASTE_FILE = """([eventType, bytes]) => {
    const data = new DataTransfer();
    data.items.add(new File([new Uint8Array(bytes)], "a.png"));
    dispatchEvent(Object.assign(new Event(eventType), {dataTransfer: data, clipboardData: data}));
}"""
ALL_THUMBNAILS_LOADED = "() => [...document.querySelectorAll('.card img')].every((image) => image.naturalWidth === 256)"
IS_ANY_CUT = "(all) => all.some((one) => one.scrollHeight > one.clientHeight || one.scrollWidth > one.clientWidth)"
MAIN_SCROLL = "document.querySelector('main').scrollTop"


@pytest.fixture
def catalogue(collection, tmp_path):
    """The collection, with a vocabulary and with labels whose words begin alike."""
    collection.remember(
        vocabulary={"colour": ["blue", "green", "grey", "red", "yellow"], "type": ["dresses", "shirts"]}
    )
    rows = zip(collection.ids, ["harbor", "airplane", "river", "beach", "harbor", "overpass"], strict=True)
    (tmp_path / "labels.csv").write_text("image,place\n" + "".join(f"{key},{place}\n" for key, place in rows))
    collection.add_labels(tmp_path / "labels.csv")
    return collection


def test_from_words_to_an_example_to_an_edit_and_a_bookmark(page, serve, drawings):
    page.goto(serve(drawings))
    say(page, "blue star")
    expect_first_card(page, "blue-star")
    page.locator(".stop").first.click()
    expect_chips(page)

    say(page, "same but in red")
    expect_chips(page, "red")
    expect_first_card(page, "red-star")
    expect(page.locator(".explanation")).to_contain_text(re.compile("colour(: blue)? → red"))
    expect(page.locator(".confidence")).to_contain_text(
        "% confidence that most of the first ten have what your words ask"
    )
    expect(page.locator("main")).not_to_contain_text(re.compile(r"lexicon|\d\.\d{3}"))
    expect(page.locator(".rank").nth(2)).to_have_text("3")

    page.get_by_text("Advanced").click()
    page.get_by_label("Compare").select_option("image")
    expect(page.locator(".headline strong")).to_have_text(["lexicon", "image"])
    expect(page.locator(".reason").last).to_contain_text("barely moved")
    go_back(page)
    expect(page.locator(".summary")).to_have_count(1)

    page.get_by_label("Strength").fill("0")
    expect_first_card(page, "blue-star")
    go_back(page)
    page.reload()
    expect_first_card(page, "red-star")

    page.get_by_text("Filters", exact=True).click()
    page.get_by_label("Filter by object").select_option("object=heart")
    expect_first_card(page, "red-heart")

    page.get_by_role("button", name="Remove red", exact=True).click()
    expect_first_card(page, "blue-heart")


def test_a_vocabulary_typed_on_the_page_is_used_and_not_stored(page, serve, drawings):
    page.goto(serve(drawings, read_only=True) + "?like=blue-star-1.png&scores=on")
    page.get_by_text("Vocabulary", exact=True).click()
    page.get_by_role("button", name="Suggest").click()
    words = page.get_by_label("Your vocabulary")
    expect(words).to_have_value(re.compile("colour: .*red"))

    words.fill("Colour: red")
    page.get_by_role("button", name="Use these words").click()
    expect(page.locator("#notice")).to_contain_text("two words or more")
    words.fill("Colour: Red, blue, green, yellow\nthing: star, heart, airplane, telephone")
    page.get_by_role("button", name="Use these words").click()
    expect(page.locator(".factor").first).to_contain_text("colour: blue →")

    # A second choice in a factor's menu replaces the first.
    page.get_by_label("Change colour").select_option("red")
    expect_chips(page, "red")
    page.get_by_label("Change colour").select_option("yellow")
    expect_chips(page, "yellow")
    page.reload()
    expect_first_card(page, "yellow-star")
    expect(page.locator(".headline strong")).to_have_text("vocabulary")
    expect(page.locator(".explanation")).to_contain_text(re.compile("colour: blue → yellow.*thing: star"))
    assert drawings.info()["remembers"] == []


def test_it_opens_on_a_sample_of_the_whole_collection_with_whole_names(page, serve, crowd):
    page.goto(serve(crowd))
    expect(page.locator(".card")).to_have_count(48)
    expect(page.locator("main")).to_contain_text("Search by words above")
    shown = page.locator(".card").evaluate_all("(cards) => cards.map((card) => card.dataset.id)")
    assert {4 * crowd.ids.index(key) // len(crowd) for key in shown[:8]} == {0, 1, 2, 3}
    assert not page.locator(".name").evaluate_all(IS_ANY_CUT)
    expect(page.locator(".name", has_text="Photo-of-something").first).to_be_visible()


def test_picking_an_example_drops_what_found_it_until_undone(page, serve, catalogue):
    page.goto(serve(catalogue) + "?where=place=harbor")
    say(page, "blue shirt")
    expect_chips(page, "blue", "shirt", "only place: harbor")
    settle(page)
    page.locator(".stop").first.click()
    expect_chips(page)
    expect(page.locator("#notice")).to_contain_text("without the words (blue, shirt) and the filters")

    page.get_by_role("button", name="Undo").click()
    expect_chips(page, "blue", "shirt", "only place: harbor")
    expect(page.locator("#examples figure")).to_have_count(0)

    settle(page)
    page.locator(".stop").first.click()
    page.get_by_label("Change colour").select_option("red")
    expect(page.locator(".tag.changed")).to_have_text(re.compile("→ red$"))
    expect(page.locator("#notice")).to_be_hidden()


def test_a_sentence_starts_a_new_search_unless_it_goes_on(page, serve, catalogue):
    page.goto(serve(catalogue))
    for sentence, chips in [
        ("blue shirt", ["blue", "shirt"]),
        ("red dress", ["red", "dress"]),
        ("without stripes", ["red", "dress", "without stripes"]),
        ("but green", ["dress", "green", "without stripes"]),
        ("+stripes -green", ["dress", "stripes", "without green"]),
        ("harbour, minus water, plus runway", ["harbour", "runway", "without water"]),
    ]:
        say(page, sentence)
        expect_chips(page, *chips)
    say(page, "same but")
    expect(page.locator("#notice")).to_contain_text("names nothing")
    expect(page.get_by_label("Search", exact=True)).to_have_value("same but")


def test_the_factor_menus_show_how_the_words_were_read(page, serve, catalogue):
    page.goto(serve(catalogue) + "?like=top.png")
    colour = page.get_by_label("Change colour").locator("option:checked")
    expect(colour).to_have_text("keep")
    say(page, "-blue")
    expect(colour).to_have_text("not blue")
    say(page, "Red")
    expect(colour).to_have_text("red")
    say(page, "+green")
    expect(colour).to_have_text("red or green")
    say(page, "dress")
    expect(page.get_by_label("Change type")).to_have_value("dresses")
    page.get_by_label("Change colour").select_option(label="keep")
    expect_chips(page, "dress")


def test_a_word_typed_in_a_closed_menu_is_chosen_in_one_step(page, serve, catalogue):
    page.goto(serve(catalogue) + "?like=top.png")
    page.get_by_label("Change colour").focus()
    page.keyboard.type("grey", delay=120)
    expect_chips(page, "grey")

    page.get_by_text("Filters", exact=True).click()
    page.get_by_label("Filter by place").focus()
    page.keyboard.type("harbor", delay=120)
    expect_chips(page, "grey", "only place: harbor")
    go_back(page)
    expect(page.get_by_label("Filter by place")).to_have_value("")
    go_back(page)
    expect_chips(page)


def test_the_keyboard_alone(page, serve, collection):
    page.goto(serve(collection))
    expect(page.locator(".card")).to_have_count(6)

    press(page, "-", "w", "Enter", "+", "x", "Enter")
    expect_chips(page, "x", "without w")
    press(page, "Backspace")
    expect_chips(page, "x")
    settle(page)
    first_hit, second_hit = collection.search(plus="x").ids[:2]

    # Leave the box for the hits, move to the second, and mark it bad.
    press(page, "Escape", "ArrowRight", "b")
    expect(page.locator("#marks .bad")).to_have_attribute("title", second_hit)
    expect(card(page, second_hit)).to_have_count(0)

    # View the first hit, close the viewer, and mark that hit good.
    card(page, first_hit).locator(".stop").focus()
    press(page, "v")
    expect(page.locator("dialog")).to_contain_text(first_hit)
    press(page, "Escape")
    expect(card(page, first_hit).locator(".stop")).to_be_focused()
    press(page, "g")
    expect(page.locator("#marks .good")).to_have_attribute("title", first_hit)
    expect(page.locator(".card")).to_have_count(4)

    # The focus is still on a card, which becomes the example.
    press(page, "Enter")
    expect(page.locator("#examples figure")).to_have_count(1)


def test_the_place_in_a_long_list_outlasts_a_mark_back_and_a_reload(page, serve, crowd):
    page.goto(serve(crowd) + "?like=top.png")
    page.get_by_role("button", name="Show more").press("Enter")
    expect(page.locator(".stop").nth(48)).to_be_focused()
    expect(page.locator(".stop").nth(48)).to_be_in_viewport()

    far = page.locator(".stop").nth(80)
    far.focus()
    place = page.evaluate(MAIN_SCROLL)
    press(page, "b")
    expect(page.locator("#marks figure")).to_have_count(1)
    settle(page)
    expect(page.locator(".card")).to_have_count(96)
    expect(far).to_be_focused()
    assert page.evaluate(MAIN_SCROLL) == place > 1000

    press(page, "Enter")
    expect(page.locator(".card")).to_have_count(48)
    expect(page.locator(".stop").first).to_be_focused()
    expect(page.locator(".stop").first).to_be_in_viewport()

    for come_back in (lambda: go_back(page), page.reload):
        come_back()
        expect(page.locator(".card")).to_have_count(96)
        assert page.evaluate(MAIN_SCROLL) == place


def test_the_viewer_steps_marks_and_closes_on_back(page, serve, collection):
    ids = collection.search(like="top.png").ids
    page.goto(serve(collection) + "?like=top.png")
    viewer = page.locator("dialog")
    page.get_by_label(f"View larger: {ids[0]}").click()
    viewer.get_by_role("button", name="Next").click()
    press(page, "ArrowRight", "ArrowRight")
    viewer.get_by_role("button", name="Previous").click()
    expect(viewer).to_contain_text("3 of 5")
    page.reload()
    expect(viewer.locator("img")).to_have_attribute("alt", ids[2])
    go_back(page)
    expect(viewer).to_be_hidden()

    page.get_by_label(f"View larger: {ids[1]}").click()
    viewer.get_by_role("button", name="Bad").click()
    expect(viewer).to_contain_text("2 of 4")
    viewer.get_by_role("button", name="Close").click()
    expect(viewer).to_be_hidden()
    assert address(page) == {"like": ["top.png"], "bad": [ids[1]]}

    first = collection.search(like="top.png", unlike=ids[1]).ids[0]  # the mark may have reordered the hits
    page.get_by_label(f"View larger: {first}").click()
    viewer.get_by_role("button", name="Good").click()
    expect(viewer).to_contain_text("1 of 3")
    go_back(page)
    expect(viewer).to_be_hidden()
    assert address(page) == {"like": ["top.png"], "good": [first], "bad": [ids[1]]}


def test_a_comparison_has_reachable_buttons_and_distinct_downloads(page, serve, collection):
    page.goto(serve(collection) + "?like=top.png&plus=red&method=arithmetic&versus=text&scores=on")
    expect(page.locator(".both")).to_have_count(10)
    names = [downloaded(page, button)[0] for button in page.get_by_label("Download CSV").all()]
    assert names == ["hits-top-red-arithmetic.csv", "hits-top-red-text.csv"]
    expect(page.locator(".score").first).to_have_text(f"{collection.search(like='top.png', plus='red').scores[0]:.3f}")
    assert page.evaluate("import('/static/base/format.js').then(({ decimal }) => decimal(-0.0001, 3))") == "0.000"

    page.locator(".actions .bad").first.click()  # which fails if anything covers the button
    expect(page.locator(".both")).to_have_count(8)


def test_the_path_filter_matches_a_part_in_any_case(page, serve, collection):
    page.goto(serve(collection))
    page.get_by_text("Filters", exact=True).click()
    for text, count in (("OGS", 3), ("ts/A", 1), ("absent", 0)):
        filter_by_path(page, text)
        expect_chips(page, f"name has “{text}”")
        expect(page.locator(".card")).to_have_count(count)
    expect(page.locator(".message")).to_contain_text("None passes")


def test_on_a_phone_a_tap_shows_its_result(phone, serve, crowd):
    crowd.remember(vocabulary={"colour": ["red", "blue"], "type": ["dress", "shirt"]})
    phone.goto(serve(crowd))
    phone.locator(".stop").nth(40).click()
    expect(phone.locator(".rank").first).to_be_in_viewport()
    expect(phone.locator("#examples img")).to_be_in_viewport()


def test_each_stale_part_of_an_address_is_dropped_with_a_reason(page, serve, collection):
    url = serve(collection)
    for stale, reason in [
        ("like=gone.png&bad=lost.png", "no image called “gone.png”. The collection has no image called “lost.png”"),
        ("upload=abc", "Drop or paste it again"),
        ("where=class=birds", "Unknown class 'birds'"),
        ("where=mood=calm", "Unknown factor 'mood'"),
        ("dates=2024&within=1,2,3,4&inside=a.tif", "has a date"),
        ("method=magic&k=lots&view=nowhere", "method=magic"),
        ("vocabulary=red", "a name, a colon and its words"),
        ("vocabulary=colour:red", "two words or more"),
        ("show=gone.png", "not among these images"),
    ]:
        page.goto(f"{url}?plus=<i>x</i>&{stale}")
        expect(page.locator("#notice")).to_contain_text(reason)
        expect(page.locator(".card")).to_have_count(6)
        expect_chips(page, "<i>x</i>")
        assert address(page) == {"plus": ["<i>x</i>"]}


def test_an_error_speaks_plainly_and_has_a_way_out(page, serve, collection):
    page.goto(serve(collection) + "?plus=red&method=weicom")
    expect(page.get_by_role("alert")).to_contain_text("needs an example image")
    page.get_by_role("button", name="Let Pliant choose").click()
    expect(page.locator(".card")).to_have_count(6)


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


def test_empty_growing_missing_and_failing(page, serve, empty, tmp_path):
    url = serve(empty)
    page.goto(url)
    expect(page.get_by_text("This collection is empty")).to_be_visible()

    # New images appear without a reload, and markup in their names stays text.
    name_with_markup = "<img src=x onerror=alert(1)> & #1.png"
    save_picture(tmp_path / "s" / name_with_markup, 1)
    file_to_delete = save_picture(tmp_path / "s/<b>/gone.png", 2)
    pliant.Collection.open(empty.path).index(tmp_path / "s")
    expect(page.locator(".name", has_text=name_with_markup)).to_be_visible()
    expect(page.get_by_title("<b>/gone.png")).to_have_text("gone.png")
    page.wait_for_function(ALL_THUMBNAILS_LOADED)

    # An image whose file is gone gets the placeholder.
    file_to_delete.unlink()
    response = page.request.get(url + "api/image", params={"id": "<b>/gone.png"})
    assert response.headers["content-type"] == "image/svg+xml"

    # The server stops answering, and comes back.
    page.route("**/api/**", lambda route: route.abort())
    page.locator(".stop").first.click()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    expect(page.locator("#notice")).to_contain_text("The server does not answer")
    page.unroute("**/api/**")
    expect(page.locator(".card")).to_have_count(1)


def test_a_narrow_window_and_both_themes(page, serve, collection):
    width = 360
    page.set_viewport_size({"width": width, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.goto(serve(collection) + "?like=top.png&plus=red&versus=text")
    expect(page.locator(".summary")).to_have_count(2)
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    if is_firefox(page):  # whose driver cannot pretend that the system is dark
        page.get_by_label("Switch between light and dark").click()
    expect(page.locator("body")).to_have_css("background-color", DARK_BACKGROUND)
    page.get_by_label("Switch between light and dark").click()
    expect(page.locator("body")).to_have_css("background-color", LIGHT_BACKGROUND)


def test_the_readme_s_sentence_keeps_what_it_names(page, serve, drawings):
    page.goto(serve(drawings) + "?like=blue-star-1.png")
    say(page, "this star, but red")
    expect_chips(page, "keep star", "red")
    expect_first_card(page, "red-star")


@pytest.mark.parametrize("vocabulary", ["", "colour: red, blue"])
def test_a_word_outside_the_vocabulary_replaces_the_one_of_its_kind(page, serve, drawings, vocabulary):
    page.goto(serve(drawings) + f"?like=blue-star-1.png&vocabulary={vocabulary}")
    for colour in ("red", "green", "yellow", "red"):
        say(page, f"but {colour}")
        expect_chips(page, colour)
        expect_first_card(page, f"{colour}-star")


def test_an_upload_drops_the_last_search_s_words_as_a_pick_does(page, serve, collection, images):
    page.goto(serve(collection) + "?plus=tennis court")
    expect_chips(page, "tennis court")
    page.locator("#file").set_input_files(images / "dogs/c.png")
    expect(page.locator("#notice")).to_contain_text("without the words (tennis court)")
    expect_chips(page)
    expect_first_card(page, "dogs/c.png")


@pytest.mark.parametrize("in_viewer", [False, True])
def test_a_double_click_marks_one_image(page, serve, crowd, in_viewer):
    first = crowd.search(like="top.png").ids[0]
    page.goto(serve(crowd) + "?like=top.png" + (f"&show={first}" if in_viewer else ""))
    button = page.locator("dialog .bad" if in_viewer else ".actions .bad").first
    button.click()
    expect(card(page, first)).to_have_count(0)  # the next image has slid under the pointer
    settle(page)
    button.dispatch_event("click", {"detail": 2})  # Firefox counts real clicks by the time between them
    settle(page)
    assert address(page)["bad"] == [first]


def test_after_a_mark_the_viewer_goes_on_to_images_that_it_has_not_shown(page, serve, crowd):
    page.goto(serve(crowd) + f"?like=top.png&show={crowd.search(like='top.png').ids[0]}")
    viewer = page.locator("dialog")
    shown = []
    for button in ["Next"] * 6 + ["Bad", "Next", "Good", "Next", "Next", "Bad", *["Next"] * 8]:
        shown.append(viewer.locator("img").get_attribute("alt"))
        viewer.get_by_role("button", name=button).click()
        expect(viewer.locator("img")).not_to_have_attribute("alt", shown[-1])
        settle(page)
    assert len(set(shown)) == len(shown)
    viewer.get_by_role("button", name="Previous").click()
    expect(viewer.locator("img")).to_have_attribute("alt", shown[-1])


def test_suggesting_twice_repeats_nothing_and_blocks_nothing(page, serve, drawings):
    page.goto(serve(drawings))
    page.get_by_text("Vocabulary", exact=True).click()
    words = page.get_by_label("Your vocabulary")
    suggest = page.get_by_role("button", name="Suggest")
    words.fill("Colour: Red, teal")

    waiting = []
    page.route("**/api/concepts", lambda route: waiting.append(route), times=1)
    suggest.click()
    page.get_by_role("button", name="Use these words").click()
    expect(page.locator("#notice")).to_contain_text("Searches now use your words")
    waiting[0].continue_()
    expect(words).to_have_value(re.compile("Colour: Red, teal, .*blue"))

    once = words.input_value()
    with page.expect_response("**/api/concepts"):
        suggest.click()
    expect(suggest).not_to_have_attribute("aria-busy", "true")
    assert (words.input_value(), once.lower().count("red"), once.lower().count("colour")) == (once, 1, 1)
