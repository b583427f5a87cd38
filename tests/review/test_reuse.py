"""Teach once, use again: saved reviews, labelling new files, and adopting a result as labels."""

import io
import json
import logging

import numpy as np
import pandas as pd
import pytest
from helpers import picture, save_picture
from land import Land

import pliant
from pliant import PliantError


def teach(review, truth, rounds=4):
    for _ in range(rounds):
        review.answer({key: truth[key] for key in review.next(10)})
    return review


def share_right(review, truth):
    return np.mean([truth[key] == value for key, value in review.predict().items()])


@pytest.fixture
def elsewhere(world, tmp_path):
    """Return a function that puts new images of the world in another collection, and gives it with their ids."""

    def move(count):
        twin = pliant.Collection.create(tmp_path / f"elsewhere-{count}.pliant", "external:toy")
        home, world.collection = world.collection, twin
        ids = world.add(count)
        world.collection = home
        return twin, ids

    return move


@pytest.mark.parametrize("count", [3, 400])
@pytest.mark.parametrize("kind", ["stars", "labelling"])
def test_a_saved_review_is_as_right_elsewhere_and_claims_nothing(world, elsewhere, tmp_path, kind, count):
    other, _ = elsewhere(count)
    truth = world.is_star if kind == "stars" else world.truth
    review = teach(getattr(world, kind)(), truth)
    review.answer({key: truth[key] for key in review.audit(20, seed=0)})
    review.save(tmp_path / "taught.review")

    taught = other.review("again", taught=tmp_path / "taught.review")
    assert share_right(taught, truth) >= share_right(review, truth) - 0.03
    assert (taught.answers, taught.estimate()["accuracy"]) == ({}, (None, None, None))
    assert taught.summary()["taught"] == 60
    assert other.labels == {}

    (tmp_path / "taught.review").unlink()
    assert pliant.Collection.open(other.path).review("again").predict() == taught.predict()


def test_what_is_taught_adds_up_from_one_collection_to_the_next(world, elsewhere, tmp_path):
    other, _ = elsewhere(200)
    teach(world.stars(), world.is_star).save(tmp_path / "first.review")
    teach(other.review("stars", taught=tmp_path / "first.review"), world.is_star, 1).save(tmp_path / "second.review")
    assert world.collection.review("back", taught=tmp_path / "second.review").summary()["taught"] == 50


def test_an_answer_here_overrules_what_was_taught_of_the_same_image(world, tmp_path):
    review = world.stars()
    review.answer({"0": True, "1": False})
    review.save(tmp_path / "stars.review")
    again = world.collection.review("again", taught=tmp_path / "stars.review")
    again.answer({"0": False})
    again.save(tmp_path / "again.review")
    assert again.predict()["0"] is False
    assert world.collection.review("third", taught=tmp_path / "again.review").summary()["taught"] == 2


def test_a_saved_review_takes_filters_and_words_but_no_other_query(tmp_path):
    land = Land(tmp_path / "land.pliant").add(2020).add(2024)
    land.covers(dates="2020").save(tmp_path / "cover.review")
    start = land.collection.review
    later = start("later", taught=tmp_path / "cover.review", dates="2024", vocabulary={"cover": ["sand"]})
    assert {key[:4] for key in later.predict()} == {"2024"}
    assert later.question.vocabulary == {"cover": ["forest", "water", "town", "sand"]}
    with pytest.raises(PliantError, match="has its own question"):
        start("mixed", taught=tmp_path / "cover.review", like=land.words["water"])


def test_a_review_of_change_is_taught_to_other_dates(tmp_path):
    land = Land(tmp_path / "land.pliant", noise=0.1).add(2020).add(2022).add(2024)
    truth = {key: cover != land.truth["2020" + key[4:]] for key, cover in land.truth.items()}
    teach(land.collection.review("built", before="2020", after="2024"), truth).save(tmp_path / "built.review")
    with pytest.raises(PliantError, match="Give it two dates"):
        land.collection.review("again", taught=tmp_path / "built.review")
    for name, (before, after) in {"quiet": ("2020", "2022"), "busy": ("2022", "2024")}.items():
        again = land.collection.review(name, taught=tmp_path / "built.review", before=before, after=after)
        assert share_right(again, truth) > 0.97


def test_a_saved_review_is_refused_by_another_model(world, collection, tmp_path):
    world.stars().save(tmp_path / "stars.review")
    with pytest.raises(PliantError, match="external:toy"):
        collection.review("stars", taught=tmp_path / "stars.review")
    assert collection.reviews == []


def rewritten(content, change):
    arrays = dict(np.load(io.BytesIO(content)))
    about = json.loads(arrays.pop("about").item())
    change(about, arrays)
    file = io.BytesIO()
    np.savez(file, about=np.array(json.dumps(about).encode()), **arrays)
    return file.getvalue()


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda content: b"", "not a saved review"),
        (lambda content: b"id,answer\n", "not a saved review"),
        (lambda content: content[: len(content) // 2], "not a saved review"),
        (lambda content: rewritten(content, lambda about, _: about.update(format=99)), "Upgrade Pliant"),
        (lambda content: rewritten(content, lambda about, _: about["words"]["taught"].pop()), "damaged"),
        (lambda content: rewritten(content, lambda _, arrays: arrays["taught"].fill(np.nan)), "damaged"),
        (lambda content: rewritten(content, lambda about, _: about["question"].update(vocabulary="w.csv")), "damaged"),
    ],
)
def test_a_spoilt_file_is_refused_and_starts_nothing(world, tmp_path, spoil, reason):
    (tmp_path / "bad.review").write_bytes(spoil(teach(world.stars(), world.is_star, 1).to_bytes()))
    with pytest.raises(PliantError, match=reason):
        world.collection.review("again", taught=tmp_path / "bad.review")
    assert world.collection.reviews == ["stars"]


def test_new_files_are_labelled_without_joining_the_collection(collection, cli, tmp_path):
    review = collection.review("cats", like="cats/a.png")
    review.answer({key: key.startswith("cats") for key in collection.ids})
    pictures = {key: collection.path.parent / "images" / key for key in ("cats/b.png", "top.png")}
    expected = review.label(list(pictures.values()))
    assert expected == [True, False]
    assert len(review.label([picture(50)])) == 1
    assert len(collection) == 6

    for key, path in pictures.items():
        save_picture(tmp_path / "new" / key, 0).write_bytes(path.read_bytes())
    assert cli("review", "save", "-c", collection.path, "cats", tmp_path / "cats.review").status == 0
    result = cli("review", "label", tmp_path / "cats.review", tmp_path / "new", "-o", tmp_path / "new.csv")
    assert "no estimate" in result.out
    table = pd.read_csv(tmp_path / "new.csv")
    assert dict(zip(table["image"], table["answer"], strict=True)) == {"cats/b.png": "yes", "top.png": "no"}


def test_adopted_labels_filter_and_export_and_are_marked(world, tmp_path, caplog):
    collection = world.collection
    review = teach(world.labelling(), world.truth)
    before = review.predict()

    def reds():
        return collection.search(like="0", where={"colour": "red"}, k=600)

    assert len(reds()) < 40
    assert "adopt" in " ".join(reds().notes)
    with caplog.at_level(logging.WARNING, "pliant"):
        collection.export(tmp_path / "few.parquet")
    assert "adopt" in caplog.text

    assert review.adopt() == 560
    assert set(reds().ids) | {"0"} == {key for key, words in before.items() if words["colour"] == "red"} | {"0"}
    assert collection.info()["guessed"] == {"colour": 560, "shape": 560}
    assert review.predict() == before

    collection.export(tmp_path / "all.parquet")
    table = pd.read_parquet(tmp_path / "all.parquet")
    assert table["colour"].notna().all()
    assert set(table["id"][table["decided_by:colour"] != "model"]) == set(review.answers)

    copy = pliant.Collection.create(tmp_path / "copy.pliant", "external:toy")
    assert "guessed were left out" in str(copy.import_file(tmp_path / "all.parquet").notes)
    assert review.adopt(undo=True) == 0
    assert copy.labels == collection.labels
    assert sum(label is not None for label in collection.labels["colour"]) == 40


def test_a_person_overrules_an_adopted_label_and_nothing_learns_from_one(world):
    collection = world.collection
    review = teach(world.labelling(), world.truth)
    second = collection.review("second", vocabulary={"shape": world.vocabulary["shape"]})
    before = second.predict()
    review.adopt()
    assert second.predict() == before

    key = next(key for key in collection.ids if key not in review.answers)
    position = collection.ids.index(key)
    guess = collection.labels["shape"][position]
    other = next(shape for shape in world.vocabulary["shape"] if shape != guess)
    second.answer({key: {"shape": other}})
    assert collection.labels["shape"][position] == other
    second.answer({key: {"shape": None}})
    assert collection.labels["shape"][position] is None


def test_yes_and_no_are_adopted_under_the_name_of_the_review(world):
    review = teach(world.stars(), world.is_star)
    review.adopt()
    assert world.collection.labels["stars"] == ["yes" if is_yes else "no" for is_yes in review.predict().values()]
    assert world.collection.info()["guessed"] == {"stars": 560}

    before = world.collection.labels
    key, guess = next(pair for pair in review.predict().items() if pair[0] not in review.answers)
    review.answer({key: not guess})
    assert world.collection.labels != before
    review.undo()
    assert (world.collection.labels, world.collection.info()["guessed"]) == (before, {"stars": 560})
