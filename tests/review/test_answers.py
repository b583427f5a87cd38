"""Starting a review, and giving, changing and taking back answers."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import teach

import pliant
from pliant import PliantError


def label(collection, key, factor):
    return collection.labels.get(factor, [None] * len(collection))[collection.ids.index(key)]


def test_a_review_is_opened_by_its_name_or_by_the_same_question(world):
    world.stars().answer({"1": True, "2": np.False_, "3": "No"})
    reopened = pliant.Collection.open(world.collection.path)
    assert reopened.reviews == reopened.info()["reviews"] == ["stars"]
    assert reopened.review(" stars ").answers == world.stars().answers == {"1": True, "2": False, "3": False}
    with pytest.raises(PliantError, match="asks another question"):
        reopened.review("stars", like=np.ones(24))
    with pytest.raises(PliantError, match="Did you mean 'stars'"):
        reopened.review("star")


@pytest.mark.parametrize("limits", [{"min_score": 0.9}, {"k": 3}, {"k": 10_000}, {"max_overlap": 0.0}, {"exact": True}])
def test_the_limits_of_a_search_do_not_change_its_review(world, limits):
    world.collection.review("plain", like="1").answer({"2": False})
    assert world.collection.review("plain", like="1", distinct=True, **limits).answers["2"] is False


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("a/b", {"like": "1"}, "no slash"),
        ("..", {"like": "1"}, "no slash"),
        (7, {"like": "1"}, "is a text"),
        ("x", {"path": "1"}, "needs a question"),
        ("x", {"like": "absent"}, "no image with the id"),
        ("x", {"like": "1", "method": "best"}, "Unknown search method"),
        ("x", {"vocabulary": {"colour": ["red"]}}, "two words or more"),
        ("x", {"vocabulary": {"colour": ["red", "None of these"]}}, "already"),
    ],
)
def test_a_faulty_question_starts_nothing(world, name, arguments, message):
    with pytest.raises(PliantError, match=message):
        world.collection.review(name, **arguments)
    assert world.collection.reviews == []


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"absent": {"colour": "red"}}, "no image with the id"),
        ({2: {"colour": "red"}}, "An id is a text"),
        ({"2": {"colour": "read"}}, "Did you mean 'red'"),
        ({"2": {"size": "big"}}, "Unknown factor 'size'"),
        ({"2": True}, "Give a word"),
    ],
)
def test_one_faulty_answer_stores_none(world, answer, message):
    review = world.labelling()
    with pytest.raises(PliantError, match=message):
        review.answer({"1": {"colour": "red"}, **answer})
    assert (review.answers, world.collection.labels) == ({}, {})


@pytest.mark.parametrize("value", ["maybe", 2, 0.5, {"shape": "star"}])
def test_only_yes_or_no_answers_such_a_question(world, value):
    with pytest.raises(PliantError, match="Answer yes or no"):
        world.stars().answer({"1": value})


def test_an_answer_overrules_the_model_and_can_be_changed_and_undone(world):
    review = world.stars()
    teach(review, world.is_star, 2)
    key = next(key for key, is_star in review.predict().items() if is_star and key not in review.answers)
    review.answer({key: False})
    assert review.predict()[key] is False
    review.answer({key: True})
    assert review.undo() == [key]
    assert review.answers[key] is False
    review.undo()
    assert key not in review.answers
    assert [len(review.undo()) for _ in range(3)] == [10, 10, 0]


def test_next_is_stable_and_leaves_out_what_was_answered_or_skipped(world):
    review = world.stars()
    asked = review.next(6)
    assert review.next(6) == asked
    review.answer({asked[0]: True})
    review.skip(asked[1:3])
    assert set(review.next(1_000)) == set(world.truth) - set(asked[:3])
    assert (review.summary()["answered"], review.summary()["skipped"]) == (1, 2)
    assert asked[1] in review.predict()


def test_answers_about_factors_are_labels_and_undoing_restores_the_earlier_ones(world, tmp_path):
    collection = world.collection
    (tmp_path / "t.csv").write_text("id,colour,shape\n1,blue,cube\n2,blue,star\n")
    collection.add_labels(tmp_path / "t.csv")
    review = world.labelling()
    assert review.predict()["1"] == {"colour": "blue", "shape": None}

    review.answer({"1": {"Colour": "RED", "shape": None}, "2": {"shape": None}})
    assert collection.search(like="5", where={"colour": "red"}).ids == ["1"]
    assert (label(collection, "1", "shape"), label(collection, "2", "shape")) == ("cube", None)
    assert review.answers == {"1": {"colour": "red", "shape": None}, "2": {"shape": None}}
    review.undo()
    assert (label(collection, "1", "colour"), label(collection, "2", "shape")) == ("blue", "star")


def test_a_table_does_not_overrule_an_answer_until_its_review_is_deleted(world, tmp_path):
    review = world.labelling()
    review.answer({"1": {"colour": "red"}, "2": {"colour": "red"}})
    (tmp_path / "t.csv").write_text("id,colour\n1,blue\n2,\n3,blue\n")
    world.collection.add_labels(tmp_path / "t.csv")
    assert world.collection.labels["colour"][1:4] == ["red", "red", "blue"]
    review.delete()
    assert world.collection.labels["colour"][1] == "red"
    world.collection.add_labels(tmp_path / "t.csv")
    assert world.collection.labels["colour"][1:3] == ["blue", "red"]


def test_undoing_in_one_review_leaves_a_later_answer_of_another(world):
    first, second = world.labelling("first"), world.labelling("second")
    first.answer({"1": {"colour": "red"}})
    second.answer({"1": {"colour": "blue"}})
    first.undo()
    assert label(world.collection, "1", "colour") == "blue"
    second.undo()
    assert label(world.collection, "1", "colour") is None


def test_a_new_word_keeps_none_of_these_and_asks_for_it_again(world):
    review = world.collection.review("few", vocabulary={"shape": ["star", "heart"]})
    review.answer({"1": {"shape": None}, "2": {"shape": "star"}})
    world.collection.review("few", vocabulary={"shape": ["moon", "star"], "colour": ["red", "blue"]})
    assert review.summary()["vocabulary"] == {"shape": ["star", "heart", "moon"], "colour": ["red", "blue"]}
    assert review.answers == {"1": {"shape": None}, "2": {"shape": "star"}}
    assert review.next(4)[0] == "1"
    assert "since you answered 1 image." in " ".join(review.summary()["notes"])
    review.answer({"1": {"shape": None, "colour": "red"}})
    assert "1" not in review.next(600)
    with pytest.raises(PliantError, match="no words to add"):
        world.stars().add_words({"shape": ["moon"]})


def test_examples_and_counter_examples_are_answers(world):
    assert world.collection.review("marks", like=["1", "2"], unlike="3").answers == {"1": True, "2": True, "3": False}


def test_filters_limit_a_review_and_later_images_join_it(world):
    review = world.stars(path="6*", k=3)
    assert set(review.predict()) == {"6", *map(str, range(60, 70))}
    added = world.add(5)
    assert set(review.next(100)) == set(review.predict()) == {"6", *map(str, range(60, 70)), *added}


def test_clients_answer_and_audit_at_once(world):
    world.stars()

    def work(client):
        review = pliant.Collection.open(world.collection.path).review("stars")
        drawn = review.audit(5)
        for key in [key for key in world.truth if key not in drawn][client:80:4]:
            review.answer({key: world.is_star[key]})
        return drawn

    with ThreadPoolExecutor(4) as pool:
        draws = list(pool.map(work, range(4)))
    assert draws == [draws[0]] * 4
    assert len(world.stars().answers) == 80
    json.dumps(world.stars().summary(), allow_nan=False)


def test_a_filter_outlasts_the_labels_that_it_names(world):
    labelling = world.labelling()
    labelling.answer({"1": {"colour": "red"}})
    labelling.answer({"2": {"colour": "blue"}})
    review = world.stars(where={"colour": ["red", "blue"]})
    labelling.undo()
    assert list(review.predict()) == ["1"]
    labelling.undo()
    with pytest.raises(PliantError, match="Its answers are kept"):
        review.summary()


def test_values_from_numpy_and_pandas_are_taken(world):
    world.stars().answer({"1": 1.0, "2": np.float32(0), "3": np.int64(1)})
    assert world.stars().answers == {"1": True, "2": False, "3": True}
    world.labelling().add_words({"colour": np.array(["teal", "pink"])})
    assert world.labelling().summary()["vocabulary"]["colour"][-2:] == ["teal", "pink"]
    with pytest.raises(PliantError, match="An id is a text"):
        world.stars().skip(3)


def test_an_earlier_call_is_undone_by_its_receipt(world):
    review = world.stars()
    answered, skipped, nothing = review.answer({"1": True}), review.skip("2"), review.answer({})
    review.answer({"3": False})
    assert [review.undo(receipt) for receipt in (answered, skipped, nothing)] == [["1"], ["2"], []]
    assert review.answers["3"] is False
