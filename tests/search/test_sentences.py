import json

import numpy as np
import pytest
from helpers import call
from hypothesis import given
from hypothesis import strategies as st

import pliant
from pliant import PliantError
from pliant._base.text import tidy
from pliant._learn.vocabulary import Vocabulary
from pliant._output import sheets
from pliant._search.grammar import parse

VOCABULARY = {"finding": ["no finding", "cuts and bruises", "in flight"], "smiling": ["yes", "no"]}


def no_labels(phrase):
    return False


def assert_same_hits(first, second):
    assert first.method == second.method
    assert first.ids == second.ids
    np.testing.assert_allclose(first.scores, second.scores, atol=1e-5)


@pytest.mark.parametrize(
    "text",
    [
        "red instead of blue",
        "is not blue and is red",
        "it isn't blue, it's red",
        "doesn’t have blue but has red",
        "I don't want blue, I want red",
        "has no blue and is red",
        "remove the blue and add a red",
        "Remove the blue. Add red.",
        "get rid of blue, put in red",
        "add red, drop blue",
        "replace blue with red",
        "swap the blue for red",
        "substitute red for blue",
        "turn the blue into red",
        "change the colour from blue to red",
        "with the blue replaced by red",
        "instead of blue make it red",
        "was blue, now red",
        "not blue anymore, red instead",
        "less blue, more red",
        "more red than blue",
        "red except blue",
        "red -blue",
        "like this one -blue +red",
        "- blue + red",
        "blue -> red",
        "blue→red",
    ],
)
def test_the_ways_to_say_a_swap(text):
    assert parse(text, no_labels) == {"plus": ["red"], "minus": ["blue"]}


@pytest.mark.parametrize(
    ("text", "keep", "plus", "minus"),
    [
        ("this harbour, minus water, plus runway", "harbour", ["runway"], ["water"]),
        ("harbour - water + runway", "harbour", ["runway"], ["water"]),
        ("this shirt, but red", "shirt", ["red"], []),
        ("this shirt in red", "shirt", ["red"], []),
        ("the same shirt except red", "shirt", ["red"], []),
        ("The shirt is red in color.", "shirt", ["red"], []),
        ("make the shirt red", "shirt", ["red"], []),
        ("a red version of this shirt", "shirt", ["red"], []),
        ("this picture frame but gold", "picture frame", ["gold"], []),
        ("shirts like this but not in blue", "shirts", [], ["blue"]),
        ("don't change the collar, add stripes", "collar", ["stripes"], []),
    ],
)
def test_what_names_the_example_is_kept(text, keep, plus, minus):
    assert parse(text, no_labels) == {"plus": plus, "minus": minus, "keep": [keep]}


def test_with_no_example_a_subject_is_looked_for():
    assert parse("the sky is blue", no_labels, has_example=False) == {"plus": ["the sky is blue"], "minus": []}
    assert parse("sea - sunset + boat", no_labels, has_example=False) == {"plus": ["sea", "boat"], "minus": ["sunset"]}


@pytest.mark.parametrize(
    ("text", "plus", "minus"),
    [
        ("no sleeves and red", ["red"], ["sleeves"]),
        ("no cars and trucks", [], ["cars", "trucks"]),
        ("without sleeves and longer", ["longer"], ["sleeves"]),
        ("replace the dog and the cat with a bird", ["bird"], ["dog", "cat"]),
        ("a dog that is not running", ["dog"], ["running"]),
        ("change one to two", ["two"], ["one"]),
        ("-2 +3", ["3"], ["2"]),
        ("is upside down and the photo shows no people", ["upside down"], ["people"]),
        ("plus size dress without stripes", ["plus size dress"], ["stripes"]),
        ("same but in red, without stripes", ["red"], ["stripes"]),
        ("The Same BUT Red. NO stripes!", ["Red"], ["stripes"]),
        ("like this one but with a hat", ["hat"], []),
        ("similar to this, but red instead", ["red"], []),
        ("same colour but a dress", ["dress"], []),
        ("same but in front of a house", ["in front of a house"], []),
        ("make it red", ["red"], []),
        ("no stripes and make it red", ["red"], ["stripes"]),
        ("instead of blue, red", ["red"], ["blue"]),
        ("red instead of blue and a hat rather than a cap", ["red", "hat"], ["blue", "cap"]),
        ("not blue but red or green", ["red", "green"], ["blue"]),
        ("without cars or trucks", [], ["cars", "trucks"]),
        ("without any cars and trucks", [], ["cars", "trucks"]),
        ("a road without cars, trucks, or buses", ["road"], ["cars", "trucks", "buses"]),
        ("no stripes, long sleeves", ["long sleeves"], ["stripes"]),
        ("no stripes, red and no dots", ["red"], ["stripes", "dots"]),
        ("without stripes and in red", ["red"], ["stripes"]),
        ("not in red or in blue", [], ["red", "blue"]),
        ("neither red nor blue", [], ["red", "blue"]),
        ("neither black nor white shirts", ["shirts"], ["black", "white"]),
        ("neither cars nor fire trucks", [], ["cars", "fire trucks"]),
        ("neither navy blue nor light blue", [], ["navy blue", "light blue"]),
        ("Non-black shirts", ["shirts"], ["black"]),
        ("a non striped polo shirt with a pocket", ["polo shirt", "pocket"], ["striped"]),
        ("same but non-leather", [], ["leather"]),
        ("a non-stick pan and a lid", ["non-stick pan", "lid"], []),
        ('"non-black shirts" and ties', ["non-black shirts", "ties"], []),
        ("a street with no cars", ["street"], ["cars"]),
        ("not with stripes", [], ["stripes"]),
        ("anything but blue", [], ["blue"]),
        ("nothing but sand", ["sand"], []),
        ("red (not blue) shirt", ["red", "shirt"], ["blue"]),
        ("1,000 birds and a tree", ["1,000 birds", "tree"], []),
        ("same but black and white.", ["black and white"], []),
        ('"salt and pepper" with no plate', ["salt and pepper"], ["plate"]),
        ("“this, not that” without “in red”", ["this, not that"], ["in red"]),
        ('"no parking"', ["no parking"], []),
        ('a 12" pizza and a 9" pie', ['12" pizza', '9" pie'], []),
    ],
)
def test_a_sentence_becomes_plus_and_minus(text, plus, minus):
    assert parse(text, no_labels) == {"plus": plus, "minus": minus}


@pytest.mark.parametrize(
    "text",
    [
        "A big, red car.",
        "red or blue",
        "turn signal",
        "drop earrings",
        "size 10 - 12 dress",
        "-5 degrees",
        "non-stick no-frills pan",
        "nothing on a button, notably sand",
        "Chanel No. 5",
        "how to make it",
        'a sign that says "no entry"',
    ],
)
def test_a_text_with_no_keyword_is_one_phrase_as_typed(text):
    assert parse(text, no_labels) == {"plus": [text], "minus": []}


@pytest.mark.parametrize(
    ("text", "plus", "minus"),
    [
        ("No Finding", ["No Finding"], []),
        ("same but no finding", ["no finding"], []),
        ("finding=cuts and bruises instead of no finding", ["finding=cuts and bruises"], ["no finding"]),
        ("same but in flight", ["in flight"], []),
        ("no", ["no"], []),
        ("no hat", [], ["hat"]),
        ("-yes", [], ["yes"]),
    ],
)
def test_labels_stay_whole(text, plus, minus):
    vocabulary = Vocabulary.of(VOCABULARY)
    assert parse(text, lambda phrase: bool(vocabulary.find(phrase))) == {"plus": plus, "minus": minus}


@pytest.mark.parametrize("text", ["same but", "not", "and, or", "not like this", '""'])
def test_a_text_that_names_nothing_is_an_error(text):
    with pytest.raises(PliantError, match="names nothing to add or take away"):
        parse(text, no_labels)


def test_a_long_text_is_refused_before_it_is_read():
    with pytest.raises(PliantError, match="the limit is 2,000"):
        parse("a and " * 1_000_000, pytest.fail)


PHRASES = st.lists(st.sampled_from(["red", "button", "nothing else", "no-frills", "Café", "long sleeve"]), max_size=4)


@given(PHRASES.filter(bool), PHRASES, st.sampled_from(["without", "but NOT", ", no", "instead of", "and with no"]))
def test_a_sentence_made_from_phrases_gives_them_back(plus, minus, negation):
    text = "same but " + " and ".join(plus)
    if minus:
        text += f" {negation} " + " or ".join(minus)
    assert parse(text, no_labels) == {"plus": plus, "minus": minus}


@given(st.lists(st.sampled_from(["but", "no", "and", "instead of", "this", "in", '"', ",", "."]) | st.text(max_size=4)))
def test_the_phrases_of_any_text_are_parts_of_it(pieces):
    text = tidy("red " + " ".join(pieces))
    parsed = parse(text, no_labels)
    assert parsed["plus"][0].startswith("red")
    for phrase in parsed["plus"] + parsed["minus"]:
        assert phrase == phrase.strip() != ""
        assert phrase in text


def test_a_text_adds_to_plus_and_minus(collection):
    hits = collection.search({"same but red, no dots": 2}, like="top.png", plus=["red", "hat"], minus="sea")
    assert hits.parsed == {"plus": ["red"], "minus": ["dots"]}
    assert hits.to_dict()["parsed"] == hits.parsed

    expected = collection.search(like="top.png", plus={"red": 3, "hat": 1}, minus={"dots": 2, "sea": 1})
    assert_same_hits(hits, expected)
    assert expected.parsed is None

    with pytest.raises(PliantError, match="1,001 plus terms in all"):
        collection.search("red", plus=[f"word {number}" for number in range(1_000)])


def test_a_negated_plus_word_is_a_minus_word_unless_it_is_a_label(collection):
    hits = collection.search(like="top.png", plus={"Not blue": 2})
    assert_same_hits(hits, collection.search(like="top.png", minus={"blue": 2}))
    assert hits.notes[0] == "The plus word 'Not blue' was read as minus 'blue'."
    assert hits.parsed is None

    labelled = collection.search(plus="no finding", vocabulary=VOCABULARY)
    assert labelled.method == "vocabulary"
    assert not any("was read as" in note for note in labelled.notes)


def test_methods_that_ignore_minus_keep_the_text_whole(collection):
    for method in ("text", "weicom", "image"):
        hits = collection.search("no cars", like="top.png", method=method)
        assert hits.parsed == {"plus": ["no cars"], "minus": []}
        assert_same_hits(hits, collection.search(plus="no cars", like="top.png", method=method))


def test_a_sentence_reaches_the_remembered_composer(tmp_path):
    labels = [(colour, print_) for colour in ("red", "blue") for print_ in ("no print", "dots")] * 4
    vectors = np.array([[colour == "red", print_ == "dots", 1, 0] for colour, print_ in labels], float)
    vectors += np.random.default_rng(0).normal(scale=0.05, size=vectors.shape)
    collection = pliant.Collection.create(tmp_path / "c.pliant", model="external:test")
    collection.add_vectors(vectors, [str(number) for number in range(len(labels))])
    collection.remember(composer=pliant.Composer().fit(collection.vectors, labels))

    hits = collection.search("same but in red and no print", like="3", k=4)
    assert hits.method == "composer"
    assert {labels[int(name)] for name in hits.ids} == {("red", "no print")}


def test_the_command_line_says_how_it_split_a_text(collection, cli, tmp_path, monkeypatch):
    def search(*arguments):
        return cli("search", "-c", collection.path, *arguments).out

    strips = []
    monkeypatch.setattr(sheets, "write_contact_sheet", lambda path, drawn: strips.extend(drawn))
    shown = search("red, not blue", "--plus", "hat", "--sheet", tmp_path / "sheet.png")
    assert "The text was read as plus 'red' and minus 'blue'.\n" in shown
    assert strips[0].heading.startswith("− blue  + red  + hat ")

    for text in ("red  shirt::2", '"red and blue"'):
        assert "method text" in search(text)
        assert "was read as" not in search(text)

    weighted = json.loads(search("red, not blue::2", "--plus", "hat", "--json"))
    expected = collection.search(plus={"red": 2, "hat": 1}, minus={"blue": 2})
    assert [hit["score"] for hit in weighted["hits"]] == pytest.approx(expected.scores)


def test_the_api_takes_a_text(collection, serve):
    url = serve(collection)
    assert call(url, "/api/search", {"text": "red, not blue"})[1]["parsed"] == {"plus": ["red"], "minus": ["blue"]}
    assert "names nothing" in call(url, "/api/search", {"text": "same but"})[1]["error"]
    assert call(url, "/api/search", {"text": "x" * 301})[0] == 422


@pytest.mark.parametrize(
    ("text", "plus", "minus"),
    [
        ("do you have this in green?", ["green"], []),
        ("can I get it in pink", ["pink"], []),
        ("I'm looking for a red saree", ["red saree"], []),
        ("I am looking for a red saree", ["red saree"], []),
        ("I don't like the blue, show me red", ["red"], ["blue"]),
    ],
)
def test_a_request_loses_its_courtesies(text, plus, minus):
    assert parse(text, no_labels) == {"plus": plus, "minus": minus}


@pytest.mark.parametrize("text", ["more like this", "similar", "Find similar images.", "show me more of the same"])
def test_asking_for_more_of_the_example_changes_nothing(collection, text):
    assert collection.search(text, like="top.png").ids == collection.search(like="top.png").ids
