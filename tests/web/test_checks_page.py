"""Tags, outliers and leaks in a real browser."""

import shutil

import numpy as np
from pages import shown_ids
from PIL import Image
from playwright.sync_api import expect

import pliant


def tag(page, image_id, name):
    return page.get_by_role("group", name=f"tags of {image_id}", exact=True).get_by_role("button", name=name)


def test_several_tags_are_pressed_and_an_audit_needs_a_choice(page, serve, collection):
    review = collection.review("all", vocabulary={"tags": ["sea", "<b>trees"]})
    page.goto(serve(collection) + "?view=review&review=all")
    first, second, *_ = shown_ids(page)
    for image_id, names in ((first, ["none of these", "sea", "<b>trees"]), (second, ["sea", "none of these"])):
        for name in names:
            tag(page, image_id, name).click()
    expect(tag(page, first, "none of these")).to_have_attribute("aria-pressed", "false")
    page.get_by_role("button", name="Confirm these").click()
    expect(page.locator(".progress")).to_contain_text("answered 6 of 6")
    assert [review.answers[key]["tags"] for key in (first, second)] == [["sea", "<b>trees"], []]

    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".progress")).to_contain_text("answered 0 of 6")
    page.get_by_role("button", name="Audit", exact=True).click()
    page.get_by_role("button", name="Draw 100 images").click()
    tag(page, first, "none of these").click()
    page.get_by_role("button", name="Confirm these").click()
    expect(page.locator("#notice")).to_contain_text("5 images to go")


def test_a_missing_tag_is_added_in_the_check_of_labels(page, serve, tmp_path):
    kinds = np.arange(90) % 3
    vectors = np.array([[1, 0, 1], [0, 1, 1], [1, 1, 1]])[kinds] + 0.03 * np.random.default_rng(0).normal(size=(90, 3))
    labels = [("sea", "trees", "sea|trees")[kind] for kind in kinds]
    collection = pliant.Collection.create(tmp_path / "c", "external:toy")
    collection.add_vectors(vectors, range(90), labels={"tags": [*labels[:2], "sea", *labels[3:]]})
    page.goto(serve(collection) + "?view=review&check=labels")
    assert shown_ids(page) == ["2"]
    expect(page.locator(".card")).to_contain_text("Perhaps tags: sea, trees?")
    tag(page, "2", "trees").click()
    page.keyboard.press("Control+Enter")
    expect(page.locator(".progress")).to_contain_text("1 label corrected")
    assert page.get_by_role("button", name="Corrections as CSV").bounding_box()["width"] < 300
    assert collection.labels["tags"][2] == "sea, trees"


def test_an_outlier_that_is_unticked_is_left_out(page, serve, collection, images, tmp_path):
    Image.new("RGB", (48, 40), "grey").save(images / "grey.png")
    collection.index()
    page.goto(serve(collection) + "?view=review")
    page.get_by_role("button", name="Find outliers").click()
    expect(page.locator(".outliers .card")).to_have_text(["grey.pngblank"])
    larger = page.get_by_role("link", name="View grey.png larger").get_attribute("href")
    assert page.evaluate("async (url) => (await fetch(url)).headers.get('content-type')", larger).startswith("image/")
    with page.expect_response("**/api/duplicates"):
        page.get_by_label("Keep grey.png").uncheck()
    page.reload()
    expect(page.get_by_label("Keep grey.png")).not_to_be_checked()
    assert list(collection.export_dataset(tmp_path / "out").left_out) == ["grey.png"]


def test_leaks_are_the_copies_in_two_splits(page, serve, empty, images, tmp_path):
    for split, names in {"train": ["top", "cats/a", "cats/a"], "test": ["top"]}.items():
        (tmp_path / "set" / split).mkdir(parents=True)
        for number, name in enumerate(names):
            shutil.copy(images / f"{name}.png", tmp_path / f"set/{split}/{number}.png")
    empty.index(tmp_path / "set")
    page.goto(serve(empty) + "?view=review&check=leaks")
    expect(page.locator(".copies section")).to_have_count(1)
    expect(page.locator(".lead")).to_contain_text("An export leaves the rest out")
    expect(page.get_by_label("Keep test/0.png")).to_be_checked()
    expect(page.get_by_label("Keep train/0.png")).not_to_be_checked()
