"""Searches as people really ask for them, on the stored vectors of real data sets."""

from collections import Counter

import numpy as np
import pytest
from helpers import call

import pliant
from benchmarks.common import read_csv

PLACEHOLDER = {"colour": ["red", "blue", "green"], "type": ["shirt", "jeans"]}  # the page's own example


def collection_of(folder, path, is_kept=lambda row: True):
    rows = read_csv(folder / "labels.csv")
    kept = [number for number, row in enumerate(rows) if is_kept(row)]
    labels = {factor: [rows[number][factor] for number in kept] for factor in rows[0].keys() - {"image", "split"}}
    collection = pliant.Collection.create(path)
    collection.add_vectors(np.load(folder / "vectors.npy")[kept], [rows[n]["image"] for n in kept], labels=labels)
    return collection


@pytest.fixture(scope="module")
def aerial(data, tmp_path_factory):
    return collection_of(data / "ucm", tmp_path_factory.mktemp("aerial"))


@pytest.fixture(scope="module")
def clothes(data, tmp_path_factory):
    return collection_of(data / "apparel", tmp_path_factory.mktemp("clothes"))


def counts(hits, factor):
    return Counter(labels[factor] for labels in hits.labels)


def test_the_readmes_harbour(aerial):
    hits = aerial.search("this harbour, minus water, plus runway", like="harbor/harbor03.jpg", k=48)
    assert hits.parsed == {"plus": ["runway"], "minus": ["water"], "keep": ["harbour"]}
    assert counts(hits, "class")["runway"] >= 18  # arithmetic finds 15; most others are airplanes
    assert counts(hits[:10], "class")["runway"] >= 8
    assert hits.explanation["kept"] == {}


@pytest.mark.parametrize("vocabulary", [None, PLACEHOLDER])
def test_the_readmes_shirt(clothes, vocabulary):
    example = clothes.search("shirt", where={"colour": "blue", "type": "tshirts"}).ids[0]
    hits = clothes.search("this shirt, but red", like=example, vocabulary=vocabulary)
    assert counts(hits, "colour")["red"] >= 7
    assert set(counts(hits, "type")) <= {"shirts", "tshirts"}
    assert hits.confidence > 0.7
    assert (hits.kept is None) == (vocabulary is None)


@pytest.mark.parametrize(
    ("comparative", "colours"),
    [("darker", {"black", "navy blue", "maroon", "brown"}), ("lighter", {"white", "beige", "pink", "yellow"})],
)
def test_a_darker_or_lighter_shirt_is_still_a_shirt(clothes, comparative, colours):
    example = clothes.search("shirt", where={"colour": "blue", "type": "shirts"}).ids[0]
    hits = clothes.search(f"this shirt, but {comparative}", like=example)
    assert sum(counts(hits, "colour")[colour] for colour in colours) >= 6
    assert counts(hits, "type")["shirts"] >= 8


def test_a_rare_thing_comes_first_and_is_called_rare(data, tmp_path):
    def is_kept(row):
        return row["class"] != "tenniscourt" or row["image"].endswith(("00.jpg", "25.jpg", "50.jpg", "75.jpg"))

    hits = collection_of(data / "ucm", tmp_path / "c", is_kept).search("tennis court")
    assert counts(hits[:5], "class")["tenniscourt"] >= 3
    assert hits.confidence < 0.5
    assert hits.reason.startswith("There seem to be only a few images of 'tennis court'")


def test_pools_are_found_among_houses_as_the_bare_text_finds_them(aerial):
    hits = aerial.search("swimming pool")
    assert len(set(hits.ids) & set(aerial.search("swimming pool", method="text").ids)) >= 5
    assert "chaparral" not in counts(hits, "class")


@pytest.mark.parametrize("word", ["giraffe", "snorkelwacker", "blorf", "キリン"])
def test_what_is_absent_or_means_nothing_gets_a_low_confidence(aerial, word):
    hits = aerial.search(word)
    assert hits.confidence < 0.2
    assert hits.reason.startswith("Nothing in this collection") or hits.reason.endswith("if any.")


@pytest.mark.parametrize("words", ["red jeans", "green jeans"])
def test_words_that_no_image_has_together_get_a_low_confidence(clothes, words):
    hits = clothes.search(words)
    assert hits.confidence < 0.4
    assert hits.reason.startswith("The hits do not show {!r} and {!r} as clearly as".format(*words.split()))


@pytest.mark.parametrize("word", ["shirts", "jeans", "sarees"])
def test_a_common_thing_is_found_with_a_fair_confidence(clothes, word):
    hits = clothes.search(word)
    assert counts(hits, "type")[word] >= 8
    assert hits.confidence > 0.5


def test_no_filter_is_blamed_for_an_absent_thing(aerial):
    assert "filter" not in aerial.search("giraffe", where={"class": "beach"}).suggestion


def test_a_few_words_do_not_force_other_things_into_them(clothes):
    hits = clothes.search("blue shirt", vocabulary=PLACEHOLDER)
    types = counts(hits, "type")
    assert hits.method == "vocabulary"
    assert types["shirts"] + types["tshirts"] >= 7


def test_combinations_leave_out_most_of_what_a_few_words_do_not_name(data, tmp_path, serve):
    collection = pliant.Collection.create(tmp_path / "c")
    vectors = np.load(data / "apparel/vectors.npy")
    collection.add_vectors(vectors, range(len(vectors)))
    grid = call(
        serve(collection), "/api/combinations", {"rows": "colour", "columns": "type", "vocabulary": PLACEHOLDER}
    )[1]
    (_, red_jeans), (blue_shirts, blue_jeans), _ = ([cell["count"] for cell in row] for row in grid["cells"])
    assert red_jeans < 10 < 30 < min(blue_jeans, blue_shirts)  # there are 0 and 36 of these jeans
    assert sum(cell["count"] for row in grid["cells"] for cell in row) < len(vectors) / 8


def test_a_vocabulary_is_not_advised_to_someone_who_gave_one(clothes):
    def suggestions(**knowledge):
        words = ["beige", "maroon", "olive", "cream", "capris", "tunics", "nightdress", "checked"]
        return {clothes.search(word, like=clothes.ids[0], **knowledge).suggestion or "" for word in words}

    assert any(one.startswith("Give a vocabulary") for one in suggestions())
    assert not any(one.startswith("Give a vocabulary") for one in suggestions(vocabulary=PLACEHOLDER))


def test_a_review_of_an_absent_thing_starts_with_no_yes(aerial):
    giraffes = aerial.review("giraffes", plus="giraffe")
    assert not any(giraffes.predict().values())
    giraffes.answer(dict.fromkeys(giraffes.next(5), False))
    assert not any(giraffes.predict().values())
    assert sum(aerial.review("harbours", plus="harbour").predict().values()) >= 40
