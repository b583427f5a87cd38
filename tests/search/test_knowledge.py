"""Giving a collection a vocabulary or a composer."""

import json

import numpy as np
import pytest
from helpers import modules_after

import pliant
from pliant import PliantError

STAR = "blue-star-1.png"


def test_the_collection_remembers(drawings, cli, tmp_path):
    def method(*more):
        return json.loads(cli("search", "-c", drawings.path, "--like", STAR, "--plus", "red", "--json", *more).out)[
            "method"
        ]

    (tmp_path / "v.csv").write_text("Colour;Object\nred;star\nblue;heart\n;airplane\n;telephone\n;scissors\n")
    assert (method(), method("--vocabulary", tmp_path / "v.csv"), method()) == ("lexicon", "vocabulary", "lexicon")
    assert "remembers: vocabulary." in cli("remember", "-c", drawings.path, "--vocabulary", tmp_path / "v.csv").out
    assert (method(), drawings.vocabulary["colour"]) == ("vocabulary", ["red", "blue"])
    assert cli("fit", "-c", drawings.path).status == 0
    assert (method(), method("--vocabulary", tmp_path / "v.csv")) == ("composer", "vocabulary")
    assert "blue-star-1.png" in cli("classify", "-c", drawings.path).out
    assert not modules_after("search", "-c", drawings.path, "--like", STAR, "--plus", "red") & {"sklearn", "torch"}
    assert (
        "Changed colour from blue to red. Kept star."
        in cli("search", "-c", drawings.path, "--like", STAR, "--plus", "red").out
    )
    cli("remember", "-c", drawings.path, "--forget", "composer", "--forget", "vocabulary")
    assert (drawings.search(like=STAR, plus="red").method, drawings.vocabulary) == ("lexicon", None)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"vocabulary": ["red"]}, "maps factors to words"),
        ({"vocabulary": {"colour": "red"}}, "two words or more"),
        ({"vocabulary": {"colour": ["red", " "]}}, "has no words"),
        ({"vocabulary": {"n": map(str, range(1001))}}, "limit is 1,000"),
        ({"composer": 3}, "fitted Composer or its file"),
        ({"composer": "nowhere"}, "Cannot read the composer"),
        ({"composer": pliant.Composer().fit(np.eye(3), ["a", "b", "c"])}, "3 dimensions"),
        ({"method": "composer"}, "needs a composer"),
        ({"vocabulary": {"colour": ["red", "blue"]}, "minus": "red"}, "leaves no colour"),
    ],
)
def test_bad_knowledge_is_named(collection, given, message):
    with pytest.raises(PliantError, match=message):
        collection.search(like="top.png", plus="red", **given)


def test_an_unrelated_review_changes_no_search(drawings):
    before = drawings.search(like="blue-star-1.png", plus="red")
    review = drawings.review("weather", vocabulary={"weather": ["sunny", "rainy"]})
    review.answer({"red-heart-1.png": {"weather": "sunny"}})
    assert drawings.search(like="blue-star-1.png", plus="red").to_dict() == before.to_dict()
    assert drawings.search(like="blue-star-1.png", plus="sunny").method == "vocabulary"


def test_a_table_of_queries_has_the_chance_of_keeping_if_there_is_one(drawings, cli, tmp_path):
    (tmp_path / "queries.csv").write_text("like,keep,plus\nblue-star-1.png,star,red\n")
    (tmp_path / "words.csv").write_text("colour,object\nred,star\nblue,heart\n")
    search = ["search", "-c", drawings.path, "--queries", tmp_path / "queries.csv", "--csv", tmp_path / "hits.csv"]
    for options, columns in [
        ([], "query,confidence,rank"),
        (["--vocabulary", tmp_path / "words.csv"], "query,confidence,kept,"),
    ]:
        assert cli(*search, *options).status == 0
        assert (tmp_path / "hits.csv").read_text("utf-8-sig").startswith(columns)
