"""Edits that keep the rest, mostly on the demo's drawings with the real model."""

import gc
import json
import pickle
import weakref

import numpy as np
import pytest
from helpers import modules_after, read_report, sample

import pliant
from pliant import PliantError
from pliant._demo.drawings import COLOURS, OBJECTS
from pliant._encoders.encoder import Encoder
from pliant._search.concepts.vocabulary import Vocabulary
from pliant._search.concepts.word_list import STORED, all_texts

WORDS = {"colour": list(COLOURS), "object": list(OBJECTS)}
STAR = "blue-star-1.png"


def knowledge(method, collection):
    return (
        {"composer": pliant.Composer().fit(collection)}
        if method == "composer"
        else {"vocabulary": WORDS}
        if method == "vocabulary"
        else {}
    )


def found(hits):
    return {(labels["colour"], labels["object"]) for labels in hits.labels}


@pytest.mark.parametrize("method", ["lexicon", "vocabulary", "composer"])
def test_auto_uses_what_it_is_given_and_explains_itself(drawings, method):
    given = knowledge(method, drawings)
    for words in ({"minus": "blue", "plus": "red"}, {"plus": "Red"}):
        hits = drawings.search(like=STAR, k=6, **words, **given)
        assert (hits.method, found(hits), hits.notes) == (method, {("red", "star")}, [])
        assert hits.explanation["read_as"]["colour"]["word"].endswith("blue")
        assert [(c["factor"], c["from"][-4:], c["to"].lower()) for c in hits.explanation["changed"]] == [
            ("colour", "blue", "red")
        ]
        assert hits.explanation["kept"]["object"] == "star"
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


def test_low_confidence_comes_with_a_reason(drawings):
    absent = drawings.search(like=STAR, minus="star", plus="elephant")
    assert absent.confidence < 0.2
    assert absent.reason == "Nothing in this collection looks much like 'elephant'."
    timid = drawings.search(like=STAR, minus="blue", plus="red", method="arithmetic", alpha=0.05)
    assert timid.confidence < 0.3
    assert ("barely moved" in timid.reason, timid.suggestion) == (True, "Raise the strength (alpha).")
    assert drawings.search(like=STAR, plus="red", path="red-star-1.png").confidence == 0
    assert drawings.search(like=STAR).confidence is None
    assert (
        drawings.search(like=STAR, plus="red", k=1).confidence
        == drawings.search(like=STAR, plus="red", k=50).confidence
    )
    assert pickle.loads(pickle.dumps(absent)).to_dict() == absent.to_dict()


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


def test_what_is_precomputed_is_kept_until_the_collection_changes(drawings, monkeypatch):
    from pliant._search.concepts.classifiers import Reading

    sizes, read = [], Reading.probabilities
    monkeypatch.setattr(Reading, "probabilities", lambda self, rows: sizes.append(len(rows)) or read(self, rows))
    first = drawings.search(like=STAR, plus="red", vocabulary=WORDS)
    drawings.search(like="red-heart-1.png", plus="green", vocabulary=WORDS)
    assert sizes.count(144) == 1
    pliant.Collection.open(drawings.path).add_vectors(drawings.vectors[[drawings.ids.index(first.ids[0])]], ["twin"])
    assert "twin" in drawings.search(like=STAR, plus="red", vocabulary=WORDS, k=7).ids
    assert sizes.count(145) == 1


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


def test_a_study_calibrates_another_model(cli, tmp_path, empty, drawings):
    X, labels, _ = sample((3, 4), 32, each=30, keep=1)
    empty.add_vectors(X, range(len(X)), labels=dict(zip("pq", np.transpose(labels), strict=True)))
    borrowed = empty.search(like="0", plus="a01")
    assert cli("study", "confidence", "-c", empty.path, "--count", 60, "-o", tmp_path / "r.html").status == 0
    assert {row["method"] for row in read_report(tmp_path / "r.html")["tables"]["calibration"]} >= {"composer", "text"}
    assert cli("remember", "-c", empty.path, "--calibration", tmp_path / "r.calibration").status == 0
    own = empty.search(like="0", plus="a01")
    assert (borrowed.calibrated, own.calibrated, own.notes) == (False, True, [])
    assert own.confidence < 0.1  # a random model's words find nothing
    with pytest.raises(PliantError, match="and not for siglip-b16"):
        drawings.remember(calibration=tmp_path / "r.calibration")
    with pytest.raises(PliantError, match="is not a calibration"):
        empty.remember(calibration=tmp_path / "r.json")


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
        ({"method": "composer"}, "needs composer"),
        ({"vocabulary": {"colour": ["red", "blue"]}, "minus": "red"}, "leaves no colour"),
    ],
)
def test_bad_knowledge_is_named(collection, given, message):
    with pytest.raises(PliantError, match=message):
        collection.search(like="top.png", plus="red", **given)


@pytest.mark.parametrize(
    "text",
    [
        "colour,type\nred,shirt\nblue,jeans\n,cap\n,hat\n,sock\n",
        "My words\n\nColour\tTYPE\nRed\tshirt\nblue\tjeans\nred\tcap\n\that\n\tsock\n",
        "```csv\ncolour,type,notes\nred,shirt,ok\nblue,jeans,\n,cap,\n,hat,\n,sock,\n```\n",
        "factor,word\ncolour,red\ntype,shirt\ntype,jeans\nColour,blue\ntype,cap\ntype,hat\ntype,sock\n",
        "image,colour,type\n1,red,shirt\n2,blue,jeans\n3,red,cap\n4,red,hat\n5,red,sock\n",
    ],
)
def test_vocabulary_tables(tmp_path, text):
    (tmp_path / "v.csv").write_text(text)
    expected = {"colour": ["red", "blue"], "type": ["shirt", "jeans", "cap", "hat", "sock"]}
    assert Vocabulary.of(tmp_path / "v.csv").to_dict() == expected


def test_the_stored_word_vectors_are_the_model_s(tour):
    with np.load(STORED) as stored:
        assert stored["texts"].tolist() == all_texts()
        np.testing.assert_allclose(
            stored["vectors"][::100], Encoder.for_model("siglip-b16").embed_texts(all_texts()[::100]), atol=1e-3
        )


@pytest.mark.parametrize("method", ["lexicon", "vocabulary", "composer"])
def test_a_phrase_of_known_words_is_split(drawings, method):
    hits = drawings.search(like=STAR, plus="red heart", k=6, **knowledge(method, drawings))
    assert (hits.method, found(hits), len(hits.explanation["changed"])) == (method, {("red", "heart")}, 2)


@pytest.mark.parametrize("first", ["red", "green"])
def test_weights_order_the_words_of_one_factor(drawings, first):
    weights = {"red": 0.1, "green": 0.1} | {first: 5}
    assert found(drawings.search(like=STAR, plus=weights, vocabulary=WORDS, k=6)) == {(first, "star")}


def test_a_missing_combination_is_named_as_the_reason(drawings):
    hits = drawings.search(like=STAR, plus="red", vocabulary=WORDS, path=["blue-*", "green-*", "red-h*", "red-t*"])
    assert hits.reason == "Few images seem to have both the change and the rest of the example (star)."


def test_what_was_precomputed_is_freed_without_the_garbage_collector(drawings):
    gc.disable()
    try:
        assert drawings.search(like=STAR, plus="red").confidence
        spread = weakref.ref(drawings._searcher._held[1].spread)
        drawings.add_vectors(drawings.vectors[:1], ["twin"])
        drawings.search(like=STAR)
        assert spread() is None
    finally:
        gc.enable()
