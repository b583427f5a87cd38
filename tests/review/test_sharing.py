"""People make mistakes, and work in pairs. No review depends on another."""

import shutil

import numpy as np
import pandas as pd
import pytest

import pliant
from benchmarks.change_sets import Mosaic, Pool
from pliant import PliantError


def test_nothing_that_the_collection_learns_later_changes_a_result(drawings):
    review = drawings.review("red stars", like="blue-star-1.png", plus="red")
    review.answer({key: key.startswith("red-star") for key in review.next(4)})

    def result():
        reopened = pliant.Collection.open(drawings.path).review("red stars")
        return [(proposal.value, proposal.probabilities) for proposal in reopened.proposals(drawings.ids)]

    before = result()
    other = drawings.review("stock", vocabulary={"colour": ["red", "teal"], "thing": ["star", "blob"]})
    other.answer({"blue-heart-1.png": {"colour": "red", "thing": "star"}})
    assert result() == before
    drawings.remember(vocabulary={"colour": ["red", "pink"], "size": ["large", "small"]})
    other.adopt()
    assert result() == before


@pytest.mark.full
def test_a_named_change_starts_with_no_yes_that_any_change_lacks(data, tmp_path, monkeypatch):
    monkeypatch.setattr("benchmarks.change_sets._later_vectors", lambda name, _: np.load(data / name / "vectors.npy"))
    mosaic = Mosaic.draw(Pool.of("ucm"), 0, for_tuning=True, other_changes=0)
    collection = mosaic.from_vectors(tmp_path / "mosaic")

    def yeses(name, **query):
        review = collection.review(name, before="2020", after="2024", **query)
        return {key for key, is_yes in review.predict().items() if is_yes}

    assert set() < yeses("named", **mosaic.words) <= yeses("any")


def test_a_proposal_that_was_left_standing_never_overrules_a_person(world):
    review, other_browser = world.labelling(), world.labelling()
    review.answer({"0": {"colour": "blue"}})
    world.collection.review("mend", vocabulary={"shape": ["star", "moon"]}).answer({"1": {"shape": "moon"}})

    proposals = {key: {"colour": "red", "shape": "star"} for key in "012"}
    batch = other_browser.answer({}, confirmed=proposals)
    assert batch.passed_over == 2
    assert world.collection.labels["colour"][:3] == ["blue", "red", "red"]
    assert world.collection.labels["shape"][:3] == ["star", "moon", "star"]

    other_browser.answer({"0": {"colour": "red"}})
    assert review.answers["0"]["colour"] == "red"


def test_answers_that_are_sent_again_are_stored_once(world):
    review = world.stars()
    first = review.answer({"0": True}, receipt="one")
    review.answer({"0": False})
    assert review.answer({"0": True}, receipt="one") == first
    assert review.answers == {"0": False}
    assert [review.undo(), review.undo(), review.undo()] == [["0"], ["0"], []]


def test_one_answer_is_changed_through_a_table_and_the_rest_stay(world, cli, tmp_path):
    review = world.stars()
    for key in "0123":
        review.answer({key: key != "3"})
    common = ("-c", world.collection.path, "stars")
    cli("review", "answers", *common, "--only", "yes", "--csv", tmp_path / "t.csv")
    table = pd.read_csv(tmp_path / "t.csv", dtype=str)
    assert list(table["image"]) == ["2", "1", "0"]
    table.loc[2, "answer"] = "no"
    table.to_csv(tmp_path / "t.csv", index=False)
    assert cli("review", "answer", *common, tmp_path / "t.csv").status == 0
    assert review.answers == {"0": False, "1": True, "2": True, "3": False}


def test_a_word_is_removed_and_its_answers_are_asked_again_or_come_back(world):
    review = world.labelling()
    review.answer({"0": {"colour": "green", "shape": "star"}, "1": {"colour": "blue", "shape": None}})
    review.remove_words({"colour": ["green"]})
    assert review.answers == {"0": {"colour": None, "shape": "star"}, "1": {"colour": "blue", "shape": None}}
    assert "green" not in {words["colour"] for words in review.predict().values()}
    assert "0" in review.next(4)

    review.add_words({"colour": ["green"]})
    assert review.answers["0"] == {"colour": "green", "shape": "star"}
    with pytest.raises(PliantError, match="gren"):
        review.remove_words({"colour": ["gren"]})
    with pytest.raises(PliantError):
        review.remove_words(world.vocabulary)


def test_a_deleted_review_comes_back_with_its_answers_and_its_audit(world, cli):
    review = world.stars()
    review.answer({key: world.is_star[key] for key in review.audit(30, seed=0)})
    before = review.summary()
    review.delete()
    assert world.collection.reviews == []
    with pytest.raises(PliantError, match="restore"):
        world.collection.review("stars")
    assert "stars" in cli("review", "list", "-c", world.collection.path, "--deleted").out

    assert world.stars().answers == {}
    with pytest.raises(PliantError, match="another name"):
        world.collection.restore_review("stars")
    assert world.collection.restore_review("stars", "old stars").summary() == before | {"name": "old stars"}


def test_corrected_labels_are_listed(world):
    review = world.labelling()
    world.labelling("first").answer({"0": {"colour": "red"}, "1": {"colour": "red"}})
    review.answer({"0": {"colour": "blue"}, "1": {"colour": "red"}, "2": {"colour": "red"}})
    assert review.corrections() == [{"id": "0", "factor": "colour", "was": "red", "now": "blue"}]


def test_decisions_on_copies_are_kept_in_the_collection(collection, images, cli):
    shutil.copy(images / "top.png", images / "twin.png")
    collection.index()
    assert collection.duplicates()[0].keep == ["top.png"]
    cli("duplicates", "-c", collection.path, "--keep", "twin.png", "--spare", "top.png")
    assert pliant.Collection.open(collection.path).duplicates()[0].keep == ["twin.png"]

    collection.keep_copies({"twin.png": False})
    assert collection.duplicates()[0].keep == ["top.png", "twin.png"]  # no picture is left without a file
    collection.keep_copies({"top.png": None, "twin.png": None})
    assert collection.duplicates()[0].keep == ["top.png"]
    with pytest.raises(PliantError, match="nowhere"):
        collection.keep_copies({"nowhere.png": True})


def test_a_table_that_is_handed_in_again_undoes_no_later_correction(world, cli, tmp_path):
    review = world.stars()
    common = ("-c", world.collection.path, "stars")
    cli("review", "audit", *common, "-n", 4, "--csv", tmp_path / "t.csv")
    table = pd.read_csv(tmp_path / "t.csv", dtype=str)
    first, second, third, _ = table["image"]

    def hand_in(*cells):
        table.assign(answer=cells).to_csv(tmp_path / "t.csv", index=False)
        return cli("review", "answer", *common, tmp_path / "t.csv").err

    hand_in("yes", "yes", "", "")
    review.answer({first: False})
    assert "The changes stay" in hand_in("yes", "no", "yes", "")
    assert review.answers == {first: False, second: False, third: True}
    assert "no new answer" in hand_in("yes", "no", "yes", "")
    assert review.undo() == [second, third]


def test_the_correction_of_a_folder_s_name_is_listed(collection):
    review = collection.review("check", vocabulary={"class": ["cats", "dogs"]})
    review.answer({"cats/a.png": {"class": "dogs"}, "cats/b.png": {"class": "cats"}})
    assert review.corrections() == [{"id": "cats/a.png", "factor": "class", "was": "cats", "now": "dogs"}]


def test_words_are_added_as_people_type_them(world, cli):
    review = world.labelling()
    common = ("review", "add-words", "-c", world.collection.path, "all")
    cli(*common, "colour", "teal,gold")
    assert review.question.vocabulary["colour"][-2:] == ["teal", "gold"]
    assert "Did you mean 'colour'" in cli(*common, "color", "pink").err
