"""Searches with no example get the methods, the confidence and the marks that edits get."""

import pytest

import pliant
from pliant._demo.drawings import COLOURS, OBJECTS

WORDS = {"colour": list(COLOURS), "object": list(OBJECTS)}


@pytest.fixture(params=["lexicon", "vocabulary", "composer"])
def method(request, drawings):
    if request.param == "vocabulary":
        drawings.remember(vocabulary=WORDS)
    if request.param == "composer":
        drawings.remember(composer=pliant.Composer().fit(drawings))
    return request.param


def values(hits, factor):
    return {labels[factor] for labels in hits.labels}


def test_plus_words_mean_and(drawings, method):
    hits = drawings.search(plus=["red", "heart"], k=6)
    assert (hits.method, values(hits, "colour"), values(hits, "object")) == (method, {"red"}, {"heart"})
    assert hits.confidence > 0.5


def test_minus_words_mean_not(drawings, method):
    hits = drawings.search("a star without blue", k=12)
    assert (hits.method, values(hits, "object")) == (method, {"star"})
    assert "blue" not in values(hits, "colour")


def test_an_absent_thing_gets_a_warning(drawings, method):
    hits = drawings.search("elephant")
    assert hits.confidence < 0.3
    assert hits.reason == "Nothing in this collection looks much like 'elephant'."


def test_a_bad_mark_keeps_the_method_and_the_right_hits(drawings, method):
    hits = drawings.search("red", unlike="blue-heart-1.png", k=24)
    assert (hits.method, values(hits, "colour")) == (method, {"red"})


def test_good_marks_are_not_examples_to_keep(drawings, method):
    hits = drawings.search("red", like=["red-star-1.png", "red-star-2.png"], k=22)
    assert (values(hits, "colour"), hits.explanation) == ({"red"}, None)


@pytest.mark.parametrize("option", [{"min_score": 0.05}, {"templates": "a drawing of {}"}])
def test_options_that_are_about_cosines_keep_the_method_text(drawings, option):
    assert drawings.search("red", **option).method == "text"
