"""What format 1 stored opens, whole, in every later version. Never make the fixture anew; add one for a new format.

It was made with the default model from the demo's drawings, one of each combination, and a GeoTIFF of four of them.
The collection remembers a vocabulary, a composer and a calibration, and `expected.json` holds what it answered then.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import counts

import pliant


@pytest.fixture
def stored(format_1):
    return format_1, json.loads((format_1 / "expected.json").read_text())


def test_a_collection_of_format_1(stored):
    folder, expected = stored
    collection = pliant.Collection.open(folder / "drawings.pliant")
    assert (collection.ids, collection.labels, collection.vocabulary) == (
        expected["ids"],
        expected["labels"],
        expected["vocabulary"],
    )
    np.testing.assert_allclose(collection.vectors @ collection.vectors[0], expected["cosines"], atol=1e-6)
    assert collection.info()["remembers"] == ["vocabulary", "composer", "calibration"]
    hits = collection.search(like="blue-star-1.png", plus="red")
    assert (hits.method, hits.ids[0], hits.calibrated) == ("composer", "red-star-1.png", True)
    tiles = collection.search(like="blue-star-1.png", dates="2024", k=4)
    assert dict(zip(tiles.ids, tiles.footprints, strict=True)) == expected["footprints"]
    assert counts(collection.index(folder / "images")) == {"unchanged": 25}


@pytest.mark.parametrize("method", ["joint", "pde"])
def test_a_composer_of_format_1(stored, method):
    folder, expected = stored
    composer = pliant.Composer.load(folder / f"{method}.composer")
    collection = pliant.Collection.open(folder / "drawings.pliant")
    assert (composer.method, composer.factors_, composer.model_) == (method, ["colour", "object"], "siglip-b16")
    np.testing.assert_allclose(
        composer.scores(collection)[0], expected[method], rtol=1e-3, atol=1e-2 if method == "joint" else 1e-5
    )


def test_a_calibration_of_format_1_is_applied_and_said_to_be_outdated(stored):
    folder, _ = stored
    hits = pliant.Collection.open(folder / "drawings.pliant").search(like="blue-star-1.png", plus="red")
    assert "earlier release" in hits.notes[0]
    assert 0 < hits.confidence < 1


def test_a_calibration_of_format_2(drawings):
    drawings.remember(calibration=Path(__file__).with_name("format-2.calibration"))
    present = drawings.search(like="blue-star-1.png", plus="red")
    assert (present.calibrated, present.notes) == (True, [])
    assert present.confidence > 0.5 > drawings.search(like="blue-star-1.png", plus="elephant").confidence
