import json
import shutil

import numpy as np
import pytest
from helpers import picture, unit
from PIL import Image

import pliant
from pliant import PliantError
from pliant._search import copies, duplicates


@pytest.fixture
def vectors(tmp_path):
    """Random vectors, of which the first 50 have a near copy, and the next has 30 exact ones."""
    rng = np.random.default_rng(0)
    X = unit(rng.normal(size=(4_000, 32)))
    X[-50:] = unit(X[:50] + 0.02 * rng.normal(size=(50, 32)))
    X[100:130] = X[50]
    collection = pliant.Collection.create(tmp_path / "vectors.pliant", "external:toy")
    collection.add_vectors(X, range(len(X)))
    return collection


def test_groups_are_found_without_comparing_all_pairs(vectors, monkeypatch):
    sizes = []

    def near_pairs(indices, *others, real=duplicates._near_pairs):
        sizes.append(len(indices))
        return real(indices, *others)

    monkeypatch.setattr(duplicates, "_near_pairs", near_pairs)
    largest, *pairs = vectors.duplicates()
    assert largest == ["50", *map(str, range(100, 130))]
    assert sorted(pairs) == sorted([str(number), str(3_950 + number)] for number in range(50))
    assert max(sizes) < len(vectors) / 3
    assert vectors.duplicates(1) == [largest]
    with pytest.raises(PliantError, match="a cosine from"):
        vectors.duplicates(98)


def test_a_distinct_search_shows_a_group_once(vectors):
    example = vectors.vectors[50] + vectors.vectors[0]
    assert len(set(vectors.search(like=example).ids) & set(vectors.duplicates()[0])) > 5
    hits = vectors.search(like=example, distinct=True)
    assert len(hits) == 10
    assert [len(set(group) & set(hits.ids)) for group in (vectors.duplicates()[0], ["0", "3950"])] == [1, 1]
    assert "3950" not in vectors.search(like="0", distinct=True).ids
    with pytest.raises(PliantError, match="a k of at most"):
        vectors.search(like="0", distinct=True, min_score=0)


def test_pixels_decide_where_there_are_files(collection, images, cli, monkeypatch, tmp_path):
    monkeypatch.setattr(copies, "WORTH_A_LOOK", 0.01)  # so that unlike pictures are proposed too
    shutil.copy(images / "top.png", images / "same.png")
    picture(1).resize((96, 80)).save(images / "larger.jpg", quality=90)
    collection.index()

    done = cli("duplicates", "-c", collection.path, "--json", "--sheet", tmp_path / "groups.png")
    assert sorted(map(sorted, json.loads(done.out))) == [["cats/a.png", "larger.jpg"], ["same.png", "top.png"]]
    assert Image.open(tmp_path / "groups.png").height > 400
    assert "6 hits" in cli("search", "-c", collection.path, "red", "--distinct").out
