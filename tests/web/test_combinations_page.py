"""The Combinations view, in a real browser and through the API."""

import re

import numpy as np
import pytest
from helpers import call
from pages import address, filter_by_path, say, settle
from playwright.sync_api import expect

import pliant
from pliant._search import combinations

COLOURS = ["blue", "green", "red"]
TYPES = ["hat", "shoe"]
GRID = {"rows": "colour", "columns": "type"}

# For each combination: how many images have labels, and how many have none. There is no red shoe.
STOCK = {
    ("blue", "hat"): (6, 2),
    ("blue", "shoe"): (5, 0),
    ("green", "hat"): (4, 0),
    ("green", "shoe"): (0, 3),
    ("red", "hat"): (7, 1),
}


def noisy_vectors(pair, count, rng):
    axes = np.eye(8)
    return axes[COLOURS.index(pair[0])] + axes[3 + TYPES.index(pair[1])] + 0.05 * rng.normal(size=(count, 8))


@pytest.fixture
def shop(tmp_path):
    """The stock, with no composer."""
    collection = pliant.Collection.create(tmp_path / "shop", "external:toy")
    rng = np.random.default_rng(0)
    for pair, (labelled, unlabelled) in STOCK.items():
        ids = [f"{pair[0]}-{pair[1]}-{number}" for number in range(labelled + unlabelled)]
        words = [[word] * labelled + [None] * unlabelled for word in pair]
        collection.add_vectors(noisy_vectors(pair, len(ids), rng), ids, labels={"colour": words[0], "type": words[1]})
    return collection


@pytest.fixture
def guessing_shop(shop):
    """The stock, with a composer that was fitted on the labelled images."""
    pairs = list(zip(shop.labels["colour"], shop.labels["type"], strict=True))
    rows = [row for row, pair in enumerate(pairs) if all(pair)]
    composer = pliant.Composer().fit(shop.vectors[rows], [pairs[row] for row in rows], factors=["colour", "type"])
    shop.remember(composer=composer)
    return shop


def counts(grid):
    return [[(cell["labelled"], cell["guessed"]) for cell in row] for row in grid["cells"]]


def test_a_stored_label_overrules_the_guess(serve, guessing_shop, tmp_path):
    url = serve(guessing_shop)
    assert counts(call(url, "/api/combinations", GRID)[1]) == [[(6, 2), (5, 0)], [(4, 0), (0, 3)], [(7, 1), (0, 0)]]

    (tmp_path / "more.csv").write_text("image,colour,type\nblue-hat-7,teal,hats\nblue-hat-6,red,\n")
    guessing_shop.add_labels(tmp_path / "more.csv")
    grid = call(url, "/api/combinations", GRID)[1]
    assert (grid["rows"], grid["columns"]) == ([*COLOURS, "teal"], TYPES)
    assert [row[0] for row in counts(grid)] == [(6, 0), (4, 0), (7, 2), (1, 0)]


def test_a_sample_is_classified_and_every_label_counts(serve, guessing_shop, monkeypatch):
    monkeypatch.setattr(combinations, "MAX_CLASSIFIED", 14)
    grid = call(serve(guessing_shop), "/api/combinations", GRID)[1]
    assert grid["sampled"]
    assert counts(grid) == [[(6, 2), (5, 0)], [(4, 0), (0, 2)], [(7, 0), (0, 0)]]  # every second image, twice


def test_labels_guesses_and_none_are_told_apart_and_obey_the_filters(page, serve, guessing_shop):
    page.goto(serve(guessing_shop) + "?view=combinations")
    cells = page.locator("td button")
    expect(cells).to_have_text(["6+2?", "5", "4", "3?", "7+1?", "0"])
    expect(page.locator(".headline strong")).to_have_text("6 combinations: 4 labelled, 1 guessed, 1 missing")
    expect(cells.last.locator("img")).to_have_count(0)
    assert page.locator(".scroller").bounding_box()["width"] > 1200

    cells.first.click()
    expect(page.locator(".cell .card")).to_have_count(8)
    expect(page.locator(".cell .facts")).to_contain_text(["blue · hat"] * 6 + ["guess"] * 2)
    cells.last.click()
    expect(page.locator(".cell")).to_contain_text("No image is this. These come nearest.")
    page.get_by_role("button", name="Close").click()
    expect(cells.last).to_be_focused()

    page.get_by_text("Filters", exact=True).click()
    filter_by_path(page, "SHOE")
    expect(cells).to_have_text(["0", "5", "0", "3?", "0", "0"])
    filter_by_path(page, "absent")
    expect(cells).to_have_text(["0"] * 6)


def test_labels_alone_make_a_grid_that_says_what_it_leaves_out(page, serve, shop, monkeypatch):
    monkeypatch.setattr(combinations, "MAX_WORDS", 2)
    page.goto(serve(shop) + "?rows=type")
    page.get_by_role("button", name="Combinations").click()
    expect(page.locator("td button")).to_have_text(["6", "7", "5", "0"])
    expect(page.locator(".reason")).to_contain_text(["leaves out 1 column", "leaves out 10 images"])
    expect(page.locator(".scroll-hint")).to_be_hidden()


def test_the_tilt_is_behind_a_link_and_the_same_when_the_axes_are_swapped(page, serve, guessing_shop):
    page.goto(serve(guessing_shop) + "?view=combinations&cell=r:green&cell=c:shoe")
    expect(page.locator(".cell .card")).to_have_count(3)
    expect(page.locator(".tilt")).to_have_count(0)
    page.get_by_role("button", name="Details").click()
    expect(page.locator(".tilt h3")).to_be_visible()
    expect(page.locator(".tilt .key li")).to_have_count(4)
    expect(page.locator(".tilt figcaption")).to_contain_text(re.compile("leans toward|Neither word"))
    expect(page.locator(".cell")).to_contain_text("no training image")
    plot = page.locator(".tilt").inner_html()

    page.get_by_label("Down").select_option("type")
    expect(page.locator(".cell h2")).to_have_text("shoe green")
    assert page.locator(".tilt").inner_html() == plot


def test_a_stale_factor_or_word_is_dropped(page, serve, shop):
    url = serve(shop)
    for stale, reason in (("rows=size", "no property “size”"), ("cell=r:pink&cell=c:hat", "no combination “pink hat”")):
        page.goto(f"{url}?view=combinations&{stale}")
        expect(page.locator("#notice")).to_contain_text(reason)
        expect(page.locator("td button")).to_have_count(6)
        assert address(page) == {"view": ["combinations"]}


def test_on_a_phone_a_cell_opens_in_sight_and_hidden_columns_are_announced(phone, serve, tmp_path):
    collection = pliant.Collection.create(tmp_path / "wide", "external:toy")
    labels = {"a": [f"a{number % 30}" for number in range(90)], "b": [f"b{number % 29}" for number in range(90)]}
    collection.add_vectors(np.random.default_rng(0).normal(size=(90, 8)), range(90), labels=labels)
    phone.goto(serve(collection) + "?view=combinations")
    expect(phone.locator(".scroll-hint")).to_contain_text("all 29 columns", use_inner_text=True)
    expect(phone.locator(".scroll-hint")).to_be_visible()
    phone.locator("td button").first.click()
    settle(phone)
    expect(phone.locator(".cell .card").first).to_be_in_viewport()


def test_a_filter_makes_no_combination_missing(page, serve, shop):
    page.goto(serve(shop) + "?view=combinations&where=colour=red")
    expect(page.locator(".headline strong")).to_have_text("2 combinations after the filters: 1 labelled, 1 missing")
    page.get_by_label("red shoe: none").click()
    expect(page.locator(".cell")).to_contain_text("No image that passes the filters is this.")


@pytest.mark.parametrize("stock", ["shop", "guessing_shop"])
def test_an_empty_cell_offers_its_nearest_images(page, serve, stock, request):
    page.goto(serve(request.getfixturevalue(stock)) + "?view=combinations")
    page.get_by_label("red shoe: none").click()
    expect(page.locator(".cell")).to_contain_text("These come nearest.")
    expect(page.locator(".cell .name")).to_have_text([re.compile("red-hat|-shoe")] * 8)


def test_the_search_box_ignores_the_query_that_the_grid_hides(page, serve, drawings):
    page.goto(serve(drawings) + "?view=combinations&like=blue-star-1.png&plus=red&minus=blue")
    expect(page.get_by_label("Search", exact=True)).to_have_attribute("placeholder", "Describe what to find")
    say(page, "heart")
    expect(page.locator("#notice")).to_contain_text("the example is gone")
    assert address(page) == {"plus": ["heart"]}


def test_images_that_are_none_of_the_words_are_in_no_cell(serve, drawings):
    vocabulary = {"hue": ["red", "blue"], "thing": ["star", "heart"]}
    grid = call(serve(drawings), "/api/combinations", {"rows": "hue", "columns": "thing", "vocabulary": vocabulary})[1]
    truth = sum(bool(re.match("(red|blue)-(star|heart)", key)) for key in drawings.ids)
    assert (grid["rows"], grid["columns"]) == tuple(vocabulary.values())
    assert sum(cell["count"] for row in grid["cells"] for cell in row) == pytest.approx(truth, rel=0.25)


def test_a_thing_that_is_absent_gets_no_images(serve, drawings):
    vocabulary = {"hue": ["red", "blue"], "thing": ["star", "telephone", "giraffe"]}
    grid = call(serve(drawings), "/api/combinations", {"rows": "hue", "columns": "thing", "vocabulary": vocabulary})[1]
    counts = [[cell["count"] for cell in row] for row in grid["cells"]]
    assert counts == [pytest.approx([6, 6, 0], abs=1)] * 2
