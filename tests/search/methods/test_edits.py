"""Edits that keep the rest, mostly on the demo's drawings with the real model."""

import numpy as np
import pytest
from helpers import sample

import pliant
from pliant import PliantError
from pliant._demo.drawings import COLOURS, OBJECTS

WORDS = {"colour": list(COLOURS), "object": list(OBJECTS)}
STAR = "blue-star-1.png"


def knowledge(method, collection):
    """The arguments with which auto takes this method."""
    if method == "composer":
        return {"composer": pliant.Composer().fit(collection)}
    if method == "vocabulary":
        return {"vocabulary": WORDS}
    return {}


def found(hits):
    return {(labels["colour"], labels["object"]) for labels in hits.labels}


@pytest.mark.parametrize("method", ["lexicon", "vocabulary", "composer"])
def test_auto_uses_what_it_is_given_and_explains_itself(drawings, method):
    given = knowledge(method, drawings)
    for words in ({"minus": "blue", "plus": "red"}, {"plus": "Red"}):
        hits = drawings.search(like=STAR, k=6, **words, **given)
        assert (hits.method, found(hits), hits.notes) == (method, {("red", "star")}, [])
        (change,) = hits.explanation["changed"]
        assert (change["factor"], change["to"].lower()) == ("colour", "red")
        if method == "lexicon":  # it names nothing that it doubts, so it may name less, but nothing wrong
            assert {reading["word"] for reading in hits.explanation["read_as"].values()} <= {"blue", "star"}
            assert change["from"] in ("blue", "")
            assert "star" in hits.explanation["kept"].values()
        else:
            assert (change["from"], hits.explanation["kept"]) == ("blue", {"object": "star"})
        assert hits.calibrated
        assert hits.confidence > 0.5
        assert hits.reason is None
    assert found(drawings.search(like=STAR, plus=["red", "hearts"], k=6, **given)) == {("red", "heart")}
    others = found(drawings.search(like=STAR, minus="blue", k=12, **given))
    assert {thing for _, thing in others} == {"star"}
    assert ("blue", "star") not in others


@pytest.mark.parametrize("method", ["lexicon", "vocabulary", "composer"])
def test_strength_and_counter_examples_count(drawings, method):
    query = {"like": STAR, "plus": "red", **knowledge(method, drawings)}
    assert found(drawings.search(alpha=0, k=3, **query)) == {("blue", "star")}
    plain = drawings.search(k=999, **query)
    marked = drawings.search(unlike="red-heart-1.png", k=999, **query)
    before, after = (dict(zip(hits.ids, hits.scores, strict=True)) for hits in (plain, marked))
    assert (
        before["red-heart-2.png"] - after["red-heart-2.png"]
        > before["red-airplane-2.png"] - after["red-airplane-2.png"] + 1
    )


def test_two_words_of_one_factor_mean_either(drawings):
    hits = drawings.search(like=STAR, plus=["red", "green"], vocabulary=WORDS, k=12)
    assert found(hits) == {("red", "star"), ("green", "star")}


def test_words_outside_the_vocabulary_fall_back_and_say_so(drawings):
    hits = drawings.search(like=STAR, plus="crimson", vocabulary=WORDS, method="vocabulary", k=6)
    assert (hits.method, found(hits)) == ("lexicon", {("red", "star")})
    assert hits.notes == ["The vocabulary does not have 'crimson', so the method lexicon was used."]
    hits = drawings.search(like=STAR, minus="azure", plus="red", vocabulary=WORDS)
    assert hits.method == "vocabulary"
    assert "'azure' is not among the known words" in hits.notes[0]


def test_a_word_of_two_factors_needs_its_factor(drawings):
    words = {"colour": [*COLOURS, "heart"], "object": list(OBJECTS)}
    with pytest.raises(PliantError, match="Write 'colour=heart' or 'object=heart'"):
        drawings.search(like=STAR, plus="heart", vocabulary=words)
    for query in ({"plus": "object=heart"}, {"plus": "heart", "minus": "star"}):
        assert drawings.search(like=STAR, vocabulary=words, **query).explanation["changed"][0]["factor"] == "object"


@pytest.mark.parametrize("method", ["joint", "pde"])
@pytest.mark.parametrize("sizes", [(3, 4, 3), (40, 40)])
def test_a_composer_edits_vectors_of_a_model_that_pliant_cannot_run(tmp_path, method, sizes):
    X, labels, _ = sample(sizes, 48, each=4, keep=0.5 if len(sizes) == 2 else 1, noise=0.1)
    collection = pliant.Collection.create(tmp_path / "c", "external:mine")
    collection.add_vectors(X, range(len(X)))
    pliant.Composer(method).fit(X, labels).save(tmp_path / "m")
    wanted = next(row for row in labels if row[0] != labels[0][0] and row[1:] == labels[0][1:])
    hits = collection.search(like="0", plus=wanted[0], composer=tmp_path / "m")
    assert labels[int(hits.ids[0])] == wanted
    assert 0 <= hits.confidence <= 1
    assert (hits.calibrated, "no calibration of its own" in hits.notes[0]) == (False, True)
    with pytest.raises(PliantError, match="does not have 'red'"):
        collection.search(like="0", plus="red", composer=tmp_path / "m")
    with pytest.raises(PliantError, match="made elsewhere"):
        collection.search(like="0", plus="red")


@pytest.mark.parametrize("count", [2, 3, 60])
@pytest.mark.parametrize("method", ["lexicon", "vocabulary"])
def test_identical_images_give_finite_answers(empty, count, method):
    empty.add_vectors(np.ones((count, 32)), range(count))
    hits = empty.search(like="0", minus="a", plus="b", vocabulary={"x": ["a", "b"]}, method=method)
    assert np.isfinite([*hits.scores, hits.confidence]).all()


@pytest.mark.parametrize("method", ["lexicon", "vocabulary", "composer"])
def test_a_phrase_of_known_words_is_split(drawings, method):
    hits = drawings.search(like=STAR, plus="red heart", k=6, **knowledge(method, drawings))
    assert (hits.method, found(hits), len(hits.explanation["changed"])) == (method, {("red", "heart")}, 2)


@pytest.mark.parametrize("first", ["red", "green"])
def test_weights_order_the_words_of_one_factor(drawings, first):
    weights = {"red": 0.1, "green": 0.1} | {first: 5}
    assert found(drawings.search(like=STAR, plus=weights, vocabulary=WORDS, k=6)) == {(first, "star")}


@pytest.mark.parametrize("first_weight", [1, 1.01, 500])
def test_every_plus_word_of_a_factor_counts_whatever_the_weights(tmp_path, first_weight):
    X, labels, _ = sample((20, 2), 48, each=4, keep=1, noise=0.05)
    collection = pliant.Collection.create(tmp_path / "c", "external:mine")
    collection.add_vectors(X, range(len(X)))
    words = [f"a{number:02}" for number in range(1, 16)]
    weights = {**dict.fromkeys(words, 1), "a01": first_weight}
    wanted = [row for row in labels if row[0] in words and row[1] == labels[0][1]]

    hits = collection.search(like="0", plus=weights, composer=pliant.Composer().fit(X, labels), k=len(X))
    in_order = [labels[int(key)] for key in hits.ids if labels[int(key)][1] == labels[0][1]]
    assert sorted(in_order[: len(wanted)]) == sorted(wanted)


def test_two_spellings_of_a_word_add_their_weights(drawings):
    spelled_twice = drawings.search(like=STAR, plus={"red": 3, "Reds": 1, "green": 2}, vocabulary=WORDS)
    summed = drawings.search(like=STAR, plus={"red": 4, "green": 2}, vocabulary=WORDS)
    assert np.array_equal(spelled_twice.scores, summed.scores)
