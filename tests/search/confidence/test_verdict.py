"""The confidence of edits, its reasons, and its calibration."""

import pickle

import numpy as np
import pytest
from helpers import read_report, sample

import pliant
from pliant import PliantError
from pliant._demo.drawings import COLOURS, OBJECTS

WORDS = {"colour": list(COLOURS), "object": list(OBJECTS)}
STAR = "blue-star-1.png"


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


def test_a_missing_combination_is_named_as_the_reason(drawings, tmp_path):
    kept = [not key.startswith("red-star") for key in drawings.ids]
    collection = pliant.Collection.create(tmp_path / "c")
    collection.add_vectors(drawings.vectors[kept], np.array(drawings.ids)[kept].tolist())
    hits = collection.search(like=STAR, plus="red", vocabulary=WORDS)
    assert sum(key.startswith("red") for key in hits.ids) >= 9  # the change comes before the rest
    assert hits.confidence > 0.7 > 0.3 > hits.kept
    assert hits.reason == "Few images seem to have both the change and the rest of the example (star)."


def test_a_filter_that_hides_a_thing_does_not_make_it_absent(drawings):
    hits = drawings.search("red", path=["blue-*", "green-*"])
    assert hits.confidence < 0.5
    assert hits.reason == "The filters leave out the images that fit best."


def test_no_strength_does_not_make_a_thing_absent(drawings):
    hits = drawings.search(like=STAR, plus="red", alpha=0)
    assert hits.confidence < 0.5
    assert hits.suggestion == "Raise the strength (alpha)."


@pytest.mark.parametrize("words", [{"plus": "elephant"}, {"minus": "blue"}, {"plus": "red", "alpha": 0}])
def test_auto_never_advises_auto(drawings, words):
    hits = drawings.search(like=STAR, path="blue-*", **words)
    assert "auto" not in hits.suggestion


def test_naming_what_the_example_has_costs_no_confidence(drawings):
    drawings.remember(composer=pliant.Composer().fit(drawings))
    one_change = drawings.search(like=STAR, plus="red")
    assert drawings.search(like=STAR, plus=["red", "star"]).confidence == pytest.approx(one_change.confidence, abs=0.15)
    assert drawings.search(like=STAR, plus=["red", "heart"]).confidence > 0.7


def test_a_small_collection_with_few_right_images_gets_a_low_confidence(data, tmp_path):
    vectors = np.load(data / "apparel/vectors.npy")[::50]  # 100 photos, of which two are orange
    collection = pliant.Collection.create(tmp_path / "c")
    collection.add_vectors(vectors, range(len(vectors)))
    confidences = [collection.search(like=str(number), plus="orange").confidence for number in range(0, 100, 5)]
    assert max(confidences) < 0.5
