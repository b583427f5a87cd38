"""The Review view in a real browser."""

import shutil

import numpy as np
from helpers import save_picture
from land import Land
from pages import downloaded, press, shown_ids
from playwright.sync_api import expect

import pliant


def test_from_a_search_to_an_estimate_by_mouse_and_keys(page, serve, many):
    page.goto(serve(many) + "?plus=red/blue")
    page.get_by_role("button", name="Find them all").click()
    first_ids = shown_ids(page)
    review = many.review("red blue")
    proposals = review.predict()

    page.locator(".questions .stop").first.click()
    for key in ("ArrowRight", "y", "n", "s", "Control+Enter"):
        page.keyboard.press(key)
    expect(page.locator(".progress")).to_contain_text("answered 11 of 40")
    changed = {first_ids[0]: not proposals[first_ids[0]], first_ids[1]: True, first_ids[2]: False}
    assert review.answers == {key: proposals[key] for key in first_ids[4:]} | changed
    expect(page.locator(".questions .stop").first).to_be_focused()

    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".questions .card").first).to_have_attribute("data-id", first_ids[0])
    assert (shown_ids(page), review.answers) == (first_ids, {})

    page.get_by_role("button", name="Audit", exact=True).click()
    page.get_by_role("button", name="Draw 100 images").click()
    assert len(shown_ids(page)) == 12
    expect(page.locator('.choices [aria-pressed="true"]')).to_have_count(0)
    page.get_by_role("button", name="Confirm these").click()
    expect(page.locator("#notice")).to_contain_text("12 images to go")
    for button in page.locator(".choices .no").all():
        button.click()
    page.get_by_role("button", name="Confirm these").dblclick()
    expect(page.locator(".progress")).to_contain_text("answered 12 of 40")
    expect(page.locator(".estimate")).to_contain_text(f"(0 to {review.estimate()['count'][2]:.0f})")
    page.reload()
    expect(page.locator(".progress")).to_contain_text("waits for 28 more")

    name, text = downloaded(page, page.get_by_role("button", name="Download CSV"))
    assert name == "red blue.csv"
    assert text.count(",person,") == 12


def test_keys_work_at_once_and_choices_outlast_the_audit_tab_and_undo(page, serve, many):
    page.goto(serve(many) + "?plus=red")
    page.get_by_role("button", name="Find them all").click()
    ids = shown_ids(page)
    expect(page.locator(".questions .stop").first).to_be_focused()
    flipped = {key: not many.review("red").predict()[key] for key in ids[:2]}
    page.get_by_label(f"{'Yes' if flipped[ids[0]] else 'No'}: {ids[0]}").click()
    press(page, "ArrowRight", "y" if flipped[ids[1]] else "n", "s")

    page.get_by_role("button", name="Audit", exact=True).click()
    expect(page.get_by_role("button", name="Draw 100 images")).to_be_visible()
    page.get_by_role("button", name="Teach", exact=True).click()
    for _ in ("after the other tab", "after Undo"):
        expect(page.get_by_label(f"Skip {ids[2]}")).to_be_checked()
        page.get_by_role("button", name="Confirm these").click()
        expect(page.locator(".progress")).to_contain_text("answered 11 of 40")
        assert flipped.items() <= many.review("red").answers.items()
        page.get_by_role("button", name="Undo").click()


def test_confirm_covers_no_card(phone, serve, many):
    many.review("red", plus="red")
    phone.goto(serve(many) + "?view=review&review=red")
    shown_ids(phone)
    last_card = phone.locator(".questions .card").last.bounding_box()
    assert phone.locator(".confirm").bounding_box()["y"] >= last_card["y"] + last_card["height"]


def test_a_typed_vocabulary_labels_images_and_choices_outlast_a_change(page, serve, many, images):
    page.goto(serve(many) + "?view=review")
    words = page.get_by_label("Words for each property")
    words.fill("red, blue")
    page.get_by_label("Start: Label everything").click()
    expect(page.locator("#notice")).to_contain_text("a name, a colon and its words")
    words.fill("colour: red, blue\n\n")
    words.press_sequentially("kind: t-shirt, <i>hat")
    page.get_by_label("Start: Label everything").click()

    key = shown_ids(page)[0]
    page.get_by_label(f"colour of {key}").select_option("none of these")
    page.get_by_label(f"kind of {key}").select_option("<i>hat")
    page.get_by_label("Word to add or remove").fill("teal")
    page.get_by_role("button", name="Add", exact=True).click()
    other_key = shown_ids(page)[1]
    page.get_by_label(f"colour of {other_key}").select_option("teal")
    save_picture(images / "late.png", 99)
    many.index()
    expect(page.locator(".progress")).to_contain_text("of 41 images")
    page.get_by_role("button", name="Confirm these").click()
    expect(page.locator(".progress")).to_contain_text("answered 12 of")
    assert many.review("colour and kind").answers[key] == {"colour": None, "kind": "<i>hat"}
    assert many.review("colour and kind").answers[other_key]["colour"] == "teal"

    page.get_by_role("button", name="All reviews").click()
    page.once("dialog", lambda dialog: dialog.dismiss())
    page.get_by_role("button", name="Delete colour and kind").click()
    assert many.reviews == ["colour and kind"]
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete colour and kind").click()
    expect(page.locator(".reviews li")).to_have_count(0)
    assert many.reviews == []


def test_a_stale_name_leads_to_the_list_and_a_read_only_server_offers_no_change(page, serve, collection):
    collection.review("pets", plus="pet")
    page.goto(serve(collection, read_only=True) + "?view=review&review=gone")
    expect(page.locator("#notice")).to_contain_text("no review called “gone”")
    page.get_by_role("button", name="pets").click()
    expect(page.locator(".confirm")).to_contain_text("read-only")
    expect(page.locator(".confirm button")).to_have_count(0)


def test_a_wrong_label_is_corrected_and_put_back(page, serve, tmp_path):
    collection = pliant.Collection.create(tmp_path / "c", "external:toy")
    vectors = np.eye(8)[np.arange(60) % 2] + 0.05 * np.random.default_rng(0).normal(size=(60, 8))
    collection.add_vectors(vectors, range(60), labels={"colour": ["blue", "blue", *["red", "blue"] * 29]})
    page.goto(serve(collection) + "?view=review")
    page.get_by_role("button", name="Check labels").click()
    assert shown_ids(page) == ["0"]
    expect(page.locator(".card")).to_contain_text("Perhaps colour: red?")
    expect(page.get_by_label("colour of 0")).to_have_value("blue")

    page.get_by_label("colour of 0").select_option("red")
    page.get_by_role("button", name="Confirm these").click()
    expect(page.locator(".message")).to_contain_text("Nothing to check")
    assert collection.labels["colour"][0] == "red"
    expect(page.locator(".progress")).to_contain_text("1 image checked, 1 label corrected, 0 to go")
    _, corrections = downloaded(page, page.get_by_role("button", name="Corrections as CSV"))
    assert corrections == "id,factor,was,now\n0,colour,blue,red\n"
    page.get_by_role("button", name="Undo").click()
    assert (shown_ids(page), collection.labels["colour"][0]) == (["0"], "blue")


def test_duplicates_are_shown_and_a_check_that_fails_can_be_left(page, serve, empty, images):
    shutil.copy(images / "cats/a.png", images / "cats/again.png")
    empty.index(images / "cats")
    page.goto(serve(empty) + "?view=review&check=labels")
    expect(page.get_by_role("alert")).to_contain_text("no labels to check")
    page.get_by_role("button", name="All reviews").click()
    page.get_by_role("button", name="Find duplicates").click()
    expect(page.locator(".copies .card")).to_have_text(
        ["a.pngIt is the oldest file.", "again.pngIt is a copy of a.png."]
    )
    _, text = downloaded(page, page.get_by_role("button", name="CSV"))
    assert text == (
        "group,id,kind,keep,why\n"
        "1,a.png,identical,yes,It is the oldest file.\n"
        "1,again.png,identical,no,It is a copy of a.png.\n"
    )

    page.get_by_label("Keep again.png").check()
    expect(page.get_by_role("button", name="List of 0 spares")).to_be_visible()
    page.get_by_label("Keep a.png").uncheck()
    expect(page.get_by_role("button", name="List of 1 spare")).to_be_visible()
    assert empty.duplicates()[0].keep == ["again.png"]
    page.reload()
    assert downloaded(page, page.get_by_role("button", name="List of 1 spare")) == ("spares.txt", "a.png\n")

    page.get_by_label("Keep again.png").uncheck()
    expect(page.get_by_role("button", name="List of 0 spares")).to_be_visible()
    expect(page.get_by_text("Nothing is ticked")).to_be_visible()


def test_images_that_are_only_similar_are_never_spares(page, serve, tmp_path):
    collection = pliant.Collection.create(tmp_path / "v.pliant", "external:mine")
    collection.add_vectors([[1, 0], [1, 0.01], [0, 1]], ["navy", "teal", "other"])
    page.goto(serve(collection) + "?view=review")
    page.get_by_role("button", name="Find duplicates").click()
    expect(page.get_by_role("heading", name="2 similar images")).to_be_visible()
    expect(page.get_by_role("button", name="List of 0 spares")).to_be_visible()
    expect(page.get_by_role("checkbox")).to_have_count(0)


def test_each_word_and_each_date_has_its_figures_and_its_report(page, serve, tmp_path):
    land = Land(tmp_path / "land.pliant").add(2020).add(2024)
    review = land.covers()
    page.goto(serve(land.collection) + "?view=review&review=cover")
    page.get_by_text("Figures for each word").click()
    expect(page.locator(".tables")).to_contain_text("Confusion of cover")

    page.get_by_label("The date of the figures").select_option("2024-06-01")
    expect(page.locator(".progress")).to_contain_text("of 400")
    value, low, high = review.estimate(dates="2024")["count:cover=town"]
    expect(page.locator(".tables")).to_contain_text(f"{value:.0f} ({low:.0f} to {high:.0f})")
    name, report = downloaded(page, page.get_by_label("Download Report"))
    assert name == "cover 2024-06-01.html"
    assert "400 tiles of 2024-06-01, written" in " ".join(report.split())

    page.get_by_label("Word to add or remove").fill("sand, rock")
    page.get_by_role("button", name="Add", exact=True).click()
    expect(page.locator(".menus select").first).to_contain_text("rock")
    assert review.question.vocabulary["cover"][-2:] == ["sand", "rock"]

    page.get_by_role("button", name="Show on the map").click()
    towns = review.summary(dates="2024")["predicted"]["cover"]["town"]
    expect(page.get_by_label("Word to show")).to_contain_text(f"town ({towns})")


def test_a_download_can_have_only_the_yeses(page, serve, collection):
    collection.review("cats", like="cats/a.png").answer({key: key.startswith("cats") for key in collection.ids})
    page.goto(serve(collection) + "?view=review&review=cats")
    page.get_by_label("Only yes").check()
    _, table = downloaded(page, page.get_by_label("Download CSV"))
    assert "cats/b.png" in table
    assert "dogs/" not in table
    assert str(collection.path.parent) not in table
