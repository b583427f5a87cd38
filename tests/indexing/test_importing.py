import numpy as np
import pandas as pd
import pytest
from helpers import PICTURES, counts, unit

import pliant
from pliant import PliantError

RANDOM = np.random.default_rng(0).normal(size=(3, 32))


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".parquet"])
def test_export_and_import_lose_nothing(collection, cli, tmp_path, suffix):
    collection.add_vectors(
        RANDOM, ["007", "=1+1", " two  spaces"], labels={"id": ["NA", "None", None], "vector": "abc"}
    )
    assert cli("export", "-c", collection.path, tmp_path / f"out{suffix}").status == 0
    assert cli("import", "-c", tmp_path / "copy", tmp_path / f"out{suffix}").status == 0
    copy = pliant.Collection.open(tmp_path / "copy")
    assert (copy.model, copy.ids, copy.labels) == (collection.model, collection.ids, collection.labels)
    assert np.array_equal(copy.vectors, collection.vectors)
    assert counts(copy.import_file(tmp_path / f"out{suffix}")) == {"unchanged": 9}

    other = pliant.Collection.create(tmp_path / "other", "external:other")
    with pytest.raises(PliantError, match=r"vectors of external:other, .* those of .*tiny-clip"):
        other.import_file(tmp_path / f"out{suffix}")


def test_files_made_elsewhere(tmp_path):
    np.save(tmp_path / "v.npy", RANDOM.astype(np.float16))
    (tmp_path / "ids.csv").write_text("Image;Colour\na;Red\nb;\nc;blue\n")
    (tmp_path / "ids.txt").write_text("a\r\nb\r\nc\r\n")
    np.savez(tmp_path / "v.npz", embeddings=RANDOM, ids=np.array([b"a", b"b", b"c"]))
    pd.DataFrame({"ID": list("abc"), "e": list(RANDOM), "Colour": ["red", None, "blue"]}).to_parquet(
        tmp_path / "v.parquet"
    )
    for number, (name, ids) in enumerate(
        [("v.npy", "ids.csv"), ("v.parquet", None), ("v.npy", "ids.txt"), ("v.npz", None)]
    ):
        collection = pliant.Collection.create(tmp_path / str(number), "external:mine")
        collection.import_file(tmp_path / name, ids=ids and tmp_path / ids)
        assert collection.ids == ["a", "b", "c"]
        np.testing.assert_allclose(collection.vectors, unit(RANDOM), atol=1e-3)
        assert collection.labels == ({"colour": ["red", None, "blue"]} if number < 2 else {})
    assert len(collection.search(like="a")) == 2
    with pytest.raises(PliantError, match="made elsewhere"):
        collection.search(plus="words")


@pytest.mark.parametrize(
    ("vectors", "ids", "message"),
    [
        (RANDOM * [[1], [np.nan], [1]], list("abc"), "for 'b' holds NaN"),
        (RANDOM * [[1], [1], [0]], list("abc"), "for 'c' is all zeros"),
        (RANDOM[:, :8], list("abc"), "8 dimensions where 32"),
        (RANDOM[0], ["a"], "a row for each item"),
        ([[1, 2], [3]], list("ab"), "all of one length"),
        ([["x"] * 32], ["a"], "real numbers"),
        (RANDOM, list("ab"), "3 vectors and 2 ids"),
        (RANDOM, "abc", "must be a list"),
        (RANDOM, list("aba"), "'a' is given more than once"),
        (RANDOM, ["a", "", "c"], "row 1"),
        (RANDOM, ["a", None, "c"], "row 1"),
        (RANDOM, ["a", "b", "top.png"], "another vector for 'top.png'"),
    ],
)
def test_a_bad_import_adds_nothing(collection, vectors, ids, message):
    with pytest.raises(PliantError, match=message):
        collection.add_vectors(vectors, ids=ids)
    assert collection.ids == PICTURES


def test_extreme_scales_and_tensors_are_normalised(empty):
    import torch

    empty.add_vectors(RANDOM * [[1e-200], [1], [1e200]], list("abc"))
    empty.add_vectors(torch.tensor(RANDOM, dtype=torch.bfloat16, requires_grad=True), list("def"))
    np.testing.assert_allclose(empty.vectors, np.tile(unit(RANDOM), (2, 1)), atol=3e-3)


def test_pickles_and_nameless_vectors_are_refused(empty, tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{"a": 1}], dtype=object))
    np.save(tmp_path / "bare.npy", RANDOM)
    (tmp_path / "cut.parquet").write_bytes(b"PAR1 and no more")
    for name, message in (
        ("objects.npy", "no pickle"),
        ("bare.npy", "holds no ids"),
        ("cut.parquet", "Cannot read"),
        ("v.pt", ".npz"),
    ):
        with pytest.raises(PliantError, match=message):
            empty.import_file(tmp_path / name)


def test_another_model_is_refused_by_name(tmp_path):
    collection = pliant.Collection.create(tmp_path / "c", "google/siglip-base-patch16-224")
    assert collection.model == "siglip-b16"
    with pytest.raises(PliantError, match=r"siglip-b16, .* clip-l14"):
        collection.add_vectors(np.ones((1, 768)), ["a"], model="clip-l14")
    with pytest.raises(PliantError, match=r"siglip-b16, .* clip-l14"):
        pliant.Collection.open(tmp_path / "c", "clip-l14")
