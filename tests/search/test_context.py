"""What is fitted to a collection is kept for as long as it holds, and no longer."""

import gc
import shutil
import weakref

import numpy as np
import pytest
from helpers import latest_context

import pliant
from pliant._demo.drawings import COLOURS, OBJECTS
from pliant._learn.classifiers import AttributeClassifier

WORDS = {"colour": list(COLOURS), "object": list(OBJECTS)}
STAR = "blue-star-1.png"


def test_what_is_precomputed_is_kept_until_the_collection_changes(drawings, monkeypatch):
    sizes = []
    classify = AttributeClassifier.probabilities

    def counting(classifier, vectors):
        sizes.append(len(vectors))
        return classify(classifier, vectors)

    monkeypatch.setattr(AttributeClassifier, "probabilities", counting)
    first = drawings.search(like=STAR, plus="red", vocabulary=WORDS)
    tables = sizes.count(144)  # one for each classifier
    drawings.search(like="red-heart-1.png", plus="green", vocabulary=WORDS)
    assert sizes.count(144) == tables > 0
    pliant.Collection.open(drawings.path).add_vectors(drawings.vectors[[drawings.ids.index(first.ids[0])]], ["twin"])
    assert "twin" in drawings.search(like=STAR, plus="red", vocabulary=WORDS, k=7).ids
    assert sizes.count(145) == tables


def test_what_was_precomputed_is_freed_without_the_garbage_collector(drawings):
    gc.disable()
    try:
        assert drawings.search(like=STAR, plus="red").confidence
        stats = weakref.ref(latest_context(drawings).stats)
        drawings.add_vectors(drawings.vectors[:1], ["twin"])
        drawings.search(like=STAR)
        assert stats() is None
    finally:
        gc.enable()


def test_another_process_reads_the_slow_fits_and_gets_the_same_result(drawings, monkeypatch):
    first = drawings.search(like=STAR, plus="red").to_dict()
    monkeypatch.setattr(np.linalg, "eigh", lambda _: pytest.fail("it was fitted again"))
    assert pliant.Collection.open(drawings.path).search(like=STAR, plus="red").to_dict() == first


def test_damaged_fits_are_made_again(drawings):
    first = drawings.search(like=STAR, plus="red").to_dict()
    sound = {path: path.stat().st_size for path in (drawings.path / "fitted").iterdir()}
    assert len(sound) == 5
    for path, size in sound.items():
        with path.open("r+b") as file:
            file.seek(size // 3)
            file.write(b"\x7f" * 64)
    assert pliant.Collection.open(drawings.path).search(like=STAR, plus="red").to_dict() == first


def test_stale_fits_are_not_used(drawings):
    drawings.search(like=STAR, plus="red")
    drawings.add_vectors(drawings.vectors[:40], range(40))
    with_old_files = pliant.Collection.open(drawings.path).search(like=STAR, plus="red").to_dict()
    shutil.rmtree(drawings.path / "fitted")
    assert pliant.Collection.open(drawings.path).search(like=STAR, plus="red").to_dict() == with_old_files
