"""The vocabulary that Pliant proposes, from the library and from the command line."""

import json

import numpy as np
import pytest
from PIL import Image

import pliant
from pliant import PliantError
from pliant._demo.drawings import COLOURS


def test_the_examples_of_a_proposed_colour_have_that_colour(drawings):
    colour_of = dict(zip(drawings.ids, drawings.labels["colour"], strict=True))
    proposed = {row["word"]: row for row in drawings.concepts() if row["factor"] == "colour"}
    assert proposed.keys() == set(COLOURS)
    for word in COLOURS:
        assert {colour_of[key] for key in proposed[word]["examples"]} == {word}
        assert proposed[word]["share"] == pytest.approx(1 / len(COLOURS), abs=0.05)


def test_the_table_can_be_remembered_as_it_is(cli, drawings, tmp_path):
    result = cli("concepts", "-c", drawings.path, "--csv", tmp_path / "words.csv", "--sheet", tmp_path / "words.png")
    assert (result.status, "colour" in result.out) == (0, True)
    rows = json.loads(cli("concepts", "-c", drawings.path, "--json").out)
    assert Image.open(tmp_path / "words.png").height > 200 * len(rows)

    assert cli("remember", "-c", drawings.path, "--vocabulary", tmp_path / "words.csv").status == 0
    remembered = [(factor, word) for factor, words in drawings.vocabulary.items() for word in words]
    assert remembered == [(row["factor"], row["word"]) for row in rows]
    hits = drawings.search(like="blue-star-1.png", plus="red")
    assert (hits.method, hits.ids[0][:8]) == ("vocabulary", "red-star")


def test_an_image_of_the_collection_is_not_overwritten(cli, empty, tmp_path):
    picture = tmp_path / "images" / "a.png"
    picture.parent.mkdir()
    Image.new("RGB", (40, 40), "red").save(picture)
    empty.index(picture.parent)
    assert "one of your images" in cli("concepts", "-c", empty.path, "--sheet", picture).err
    assert Image.open(picture).size == (40, 40)


def test_identical_images_have_no_concepts(cli, empty):
    empty.add_vectors(np.ones((60, 32)), range(60))
    assert empty.concepts() == []
    assert "No listed words" in cli("concepts", "-c", empty.path).err


def test_it_needs_images_and_a_text_model(empty, tmp_path):
    with pytest.raises(PliantError, match="is empty"):
        empty.concepts()
    external = pliant.Collection.create(tmp_path / "external", "external:mine")
    external.add_vectors(np.eye(4), range(4))
    with pytest.raises(PliantError, match="cannot embed words for external:mine"):
        external.concepts()
