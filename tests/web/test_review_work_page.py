"""A week's work on a review in real browsers: mistakes, reloads, failures, a colleague, and handing it on."""

import pytest
from pages import card, is_firefox, shown_ids
from playwright.sync_api import expect


@pytest.fixture
def pets(many):
    return many.review("pets", plus="pet")


def confirm(page, answered):
    page.get_by_role("button", name="Confirm these").click()
    expect(page.locator(".progress")).to_contain_text(f"answered {answered} of")


def choose(page, key, is_yes):
    page.get_by_label(f"{'Yes' if is_yes else 'No'}: {key}", exact=True).click()


def test_choices_outlast_a_reload_even_if_the_model_has_learnt_meanwhile(page, serve, many, pets):
    page.goto(serve(many) + "?view=review&review=pets")
    ids = shown_ids(page)
    chosen = not pets.predict()[ids[3]]
    choose(page, ids[3], chosen)
    page.get_by_label(f"Skip {ids[5]}").check()
    pets.answer({next(key for key in many.ids if key not in ids): True})

    page.reload()
    assert sorted(shown_ids(page)) == sorted(ids)
    confirm(page, 12)
    assert pets.answers[ids[3]] is chosen
    assert ids[5] not in pets.answers


@pytest.mark.full
def test_two_people_get_their_own_images_and_a_proposal_overrules_nobody(page, other_page, serve, many, pets):
    url = serve(many) + "?view=review&review=pets"
    page.goto(url)
    ids = shown_ids(page)
    other_page.goto(url)
    assert set(shown_ids(other_page)).isdisjoint(ids)

    mended = not pets.predict()[ids[0]]
    pets.answer({ids[0]: mended})
    confirm(page, 12)
    expect(page.locator("#notice")).to_contain_text("Their answers stay")
    assert pets.answers[ids[0]] is mended
    confirm(other_page, 24)


def test_a_confirm_whose_reply_was_lost_is_stored_once(page, serve, many, pets):
    if is_firefox(page):
        pytest.skip("Firefox's driver cannot pass a request on and drop its reply")
    page.goto(serve(many) + "?view=review&review=pets")
    ids = shown_ids(page)
    page.route("**/answers", lambda route: (route.fetch(), route.abort()), times=1)
    page.get_by_role("button", name="Confirm these").click()
    expect(page.locator("#notice")).to_contain_text("does not answer")
    confirm(page, 12)
    assert (sorted(pets.undo()), pets.undo()) == (sorted(ids), [])


@pytest.mark.full
def test_any_answer_or_result_is_found_enlarged_and_changed(page, serve, many, pets):
    for number, key in enumerate(many.ids[:6]):
        pets.answer({key: number < 2})
    before = pets.answers
    page.goto(serve(many) + "?view=review&review=pets")
    page.get_by_role("button", name="Answers", exact=True).click()
    expect(page.locator(".questions .card")).to_have_count(6)
    page.get_by_label("Show only").select_option(label="Only yes")
    expect(page.locator(".questions .card")).to_have_count(2)

    first = many.ids[0]
    width = card(page, first).bounding_box()["width"]
    page.get_by_label("Size").select_option("large")
    expect(page.locator(".cards")).to_have_attribute("data-size", "large")
    assert card(page, first).bounding_box()["width"] > 2 * width

    choose(page, first, False)
    expect(page.locator("#notice")).to_contain_text("stored")
    assert pets.answers == before | {first: False}
    page.get_by_role("button", name="Undo").click()
    expect(card(page, first).locator(".yes")).to_have_attribute("aria-pressed", "true")
    assert pets.answers == before

    page.get_by_role("button", name="Results", exact=True).click()
    page.get_by_label("Show only").select_option(label="All")
    expect(page.locator(".questions .card")).to_have_count(40)
    least_sure = shown_ids(page)[0]
    expect(card(page, least_sure).locator(".note")).to_contain_text("model")
    choose(page, least_sure, True)
    expect(card(page, least_sure).locator(".note")).to_have_text("answered")
    assert pets.answers == before | {least_sure: True}


def test_a_word_is_removed_and_the_result_becomes_labels(page, serve, many):
    review = many.review("stock", vocabulary={"colour": ["red", "blue", "teal"]})
    page.goto(serve(many) + "?view=review&review=stock")
    page.get_by_label("Word to add or remove").fill("teal")
    page.get_by_role("button", name="Remove", exact=True).click()
    expect(page.locator(".menus select").first).not_to_contain_text("teal")
    assert review.question.vocabulary == {"colour": ["red", "blue"]}

    page.get_by_role("button", name="Use as labels").click()
    expect(page.locator("#notice")).to_contain_text("marked as the model's")
    assert many.info()["guessed"]["colour"] == sum(bool(words["colour"]) for words in review.predict().values()) > 0
    page.get_by_role("button", name="Remove labels").click()
    expect(page.get_by_role("button", name="Use as labels")).to_be_visible()
    assert many.info()["guessed"] == {}


def test_a_deleted_review_is_restored(page, serve, many, pets):
    pets.answer({"top.png": True})
    pets.delete()
    page.goto(serve(many) + "?view=review")
    page.get_by_text("1 deleted review").click()
    page.get_by_label("Restore pets").click()
    expect(page.locator(".reviews li")).to_contain_text("1 answered")
    assert many.review("pets").answers == {"top.png": True}


def test_a_saved_review_is_downloaded_and_started_from(page, serve, many, pets, tmp_path):
    if is_firefox(page):
        pytest.skip("Firefox's driver is not told of a download")
    pets.answer({"top.png": True, "cats/a.png": False})
    page.goto(serve(many) + "?view=review&review=pets")
    with page.expect_download() as download:
        page.get_by_role("button", name="Saved review").click()
    download.value.save_as(saved := tmp_path / download.value.suggested_filename)
    page.get_by_role("button", name="All reviews").click()

    (tmp_path / "other.review").write_text("not one")
    page.get_by_label("A saved review", exact=True).set_input_files(tmp_path / "other.review")
    page.get_by_label("Start: Start from a saved review").click()
    expect(page.locator("#notice")).to_contain_text("not a saved review")
    page.get_by_label("A saved review", exact=True).set_input_files(saved)
    page.get_by_label("Start: Start from a saved review").click()
    expect(page.locator(".progress")).to_contain_text("taught with 2 images elsewhere")
    assert many.reviews == ["pets", "pets 2"]
