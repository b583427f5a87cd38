"""Answers are a person's work: they outlast kills, moves, absences and indexing."""

import shutil
import signal

import pytest
from helpers import picture, python, save_picture
from land import Land
from PIL import ImageEnhance
from rasters import pixels, write

import pliant
from pliant._indexing import run
from pliant._store import database


@pytest.fixture
def reviews(collection):
    """A review of each kind, with opposite answers for two images."""
    pets = collection.review("pets", plus="pet")
    pets.answer({"cats/a.png": True, "cats/b.png": False})
    colours = collection.review("colours", vocabulary={"colour": ["red", "blue"]})
    colours.answer({"cats/a.png": {"colour": "red"}, "cats/b.png": {"colour": "blue"}})
    return pets, colours


def assert_answers_at(collection, reviews, first, second):
    pets, colours = reviews
    assert pets.answers == {first: True, second: False}
    assert colours.answers == {first: {"colour": "red"}, second: {"colour": "blue"}}
    labels = dict(zip(collection.ids, collection.labels["colour"], strict=True))
    assert {key: label for key, label in labels.items() if label} == {first: "red", second: "blue"}


def test_answers_follow_files_that_swap_names(collection, reviews, images):
    (images / "cats/a.png").rename(images / "t.png")
    (images / "cats/b.png").rename(images / "cats/a.png")
    (images / "t.png").rename(images / "cats/b.png")
    collection.index()
    assert_answers_at(collection, reviews, "cats/b.png", "cats/a.png")


def test_answers_stay_with_a_retouched_or_damaged_file(collection, reviews, images):
    ImageEnhance.Brightness(picture(1, (96, 80))).enhance(0.9).save(images / "cats/a.png")
    (images / "cats/b.png").rename(images.parent / "whole.png")
    (images / "cats/b.png").write_bytes(b"half")
    collection.index()
    assert reviews[0].answers == {"cats/a.png": True}
    (images.parent / "whole.png").replace(images / "cats/b.png")
    collection.index()
    assert_answers_at(collection, reviews, "cats/a.png", "cats/b.png")


def test_answers_wait_for_deleted_content_and_no_namesake_gets_them(collection, reviews, images, tmp_path):
    (images / "cats").rename(tmp_path / "away")
    collection.index()
    save_picture(images / "cats/a.png", 77)
    collection.index()
    assert reviews[0].answers == {}
    assert "2 images wait" in reviews[0].summary()["notes"][-1]
    (tmp_path / "away").rename(images / "back")
    collection.index()
    assert_answers_at(collection, reviews, "back/a.png", "back/b.png")


def test_answers_outlast_an_absent_or_forgotten_source(collection, reviews, images, tmp_path):
    images.rename(tmp_path / "unplugged")
    collection.index()
    assert_answers_at(collection, reviews, "cats/a.png", "cats/b.png")
    collection.forget("images")
    collection.index(tmp_path / "unplugged")
    assert_answers_at(collection, reviews, "cats/a.png", "cats/b.png")


def test_identical_files_each_get_their_own_answers_back(collection, images, tmp_path):
    shutil.copy(images / "cats/a.png", images / "cats/b.png")
    collection.index()
    review = collection.review("pets", plus="pet")
    review.answer({"cats/a.png": True, "cats/b.png": False})
    for origin, target in ((images / "cats", tmp_path / "away"), (tmp_path / "away", images / "cats")):
        origin.rename(target)
        collection.index()
    assert review.answers == {"cats/a.png": True, "cats/b.png": False}


def test_undoing_while_a_file_is_away_takes_back_its_label(collection, reviews, images, tmp_path):
    (images / "cats").rename(tmp_path / "away")
    collection.index()
    reviews[1].undo()
    (tmp_path / "away").rename(images / "cats")
    collection.index()
    assert "colour" not in collection.labels


def test_a_tile_s_answer_outlasts_another_tiling_and_a_move(empty, tmp_path):
    scene = write(tmp_path / "scenes/a.tif", pixels())
    empty.index(scene.parent, tile=32)
    key = empty.ids[1]
    review = empty.review("fields", plus="field")
    review.answer({key: True})
    empty.index(tile=48)
    scene.rename(scene.with_name("b.tif"))
    empty.index()
    empty.index(tile=32)
    assert review.answers == {key.replace("a.tif", "b.tif"): True}


def test_a_review_does_not_need_its_example(collection, images):
    review = collection.review("alike", like=images / "top.png", plus="red")
    (images / "top.png").unlink()
    collection.index()
    assert len(pliant.Collection.open(collection.path).review(review.name).predict()) == 5


def test_answers_are_stored_at_every_stage_of_indexing(collection, reviews, images, monkeypatch):
    monkeypatch.setattr(database, "_BUSY_TIMEOUT", 0.1)
    other_client = pliant.Collection.open(collection.path).review("pets")
    stages = []

    def answer(stage, *_):
        other_client.answer({"top.png": len(stages) % 2 == 0})
        stages.append(stage)

    def walk(*arguments, real_walk=run.walk):
        answer("Walking")
        yield from real_walk(*arguments)

    monkeypatch.setattr(run, "walk", walk)
    save_picture(images / "new.png", 77)
    (images / "cats").rename(images / "moved")
    collection.index(progress=answer)
    assert set(stages) == {"Walking", "Comparing", "Embedding"}
    assert other_client.answers.keys() == {"top.png", "moved/a.png", "moved/b.png"}


def test_a_kill_keeps_what_was_answered_and_no_part_of_what_was_not(world):
    world.labelling()
    program = """
import os, signal, sys, pliant
from pliant._store.writer import Writer
review = pliant.Collection.open(sys.argv[1]).review("all")
review.answer({"1": {"colour": "red"}})
Writer.replace_labels = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
review.answer({"2": {"colour": "red"}})
"""
    assert python(program, world.collection.path).returncode == -signal.SIGKILL
    assert world.labelling().answers == {"1": {"colour": "red"}}
    assert world.collection.labels["colour"][1:3] == ["red", None]


def test_a_copy_gets_the_answers_of_its_deleted_original(collection, reviews, images):
    shutil.copy(images / "cats/a.png", images / "copy.png")
    collection.index()
    (images / "cats/a.png").unlink()
    collection.index()
    assert_answers_at(collection, reviews, "copy.png", "cats/b.png")


def audited(review, count):
    review.answer({key: number % 3 == 0 for number, key in enumerate(review.audit(count, seed=0))})
    assert review.estimate()["count"][0] is not None
    return review.estimate()


def test_an_audit_outlasts_a_folder_that_is_away_for_one_run(collection, images, tmp_path):
    for seed in range(30):
        save_picture(images / f"more/{seed}.png", 100 + seed)
    collection.index()
    review = collection.review("pets", plus="pet")
    before = audited(review, 15)
    for origin, target in ((images / "more", tmp_path / "away"), (tmp_path / "away", images / "more")):
        origin.rename(target)
        collection.index()
    assert review.estimate() == before


def test_an_audit_outlasts_another_tiling(empty, tmp_path):
    empty.index(write(tmp_path / "scenes/a.tif", pixels(1, 192, 192)).parent, tile=32)
    review = empty.review("fields", plus="field")
    before = audited(review, 15)
    empty.index(tile=48)
    empty.index(tile=32)
    assert review.estimate() == before


def test_an_estimate_stays_until_the_next_audit_is_answered(world):
    review = world.stars()

    def answer(ids):
        review.answer({key: world.is_star[key] for key in ids})

    answer(review.audit(40, seed=0))
    answer(review.next(20))
    before = review.estimate()
    second = review.audit(60, seed=1)
    assert review.estimate() == before
    answer(second[:10])
    assert review.summary()["audited"] == 40
    answer(second[10:])
    assert review.summary()["audited"] == 60


def test_a_date_keeps_its_figures_when_the_next_is_indexed_and_audited(tmp_path):
    land = Land(tmp_path / "land.pliant").add(2020)
    review = land.water()
    review.answer({key: land.truth[key] == "water" for key in review.next(20)})
    review.answer({key: land.truth[key] == "water" for key in review.audit(80, seed=0)})
    before = review.estimate()["count"]

    land.add(2024)
    assert review.estimate(dates="2020")["count"] == before
    drawn = review.audit(60, seed=0)
    assert {key[:4] for key in drawn} == {"2024"}
    review.answer({key: land.truth[key] == "water" for key in drawn})
    assert review.estimate(dates="2020")["count"] == pytest.approx(before, abs=1)  # a bound is simulated, and rounded
    _, low, high = review.estimate(dates="2024")["count"]
    assert low <= 120 <= high < low + 80
