"""The approximate path, with its limits made small."""

import os

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import counts, latest_context, modules_after, save_picture, unit

import pliant
from pliant import PliantError
from pliant._io.vectors import readers
from pliant._learn.context import SearchContext
from pliant._search import shortlist
from pliant._search.methods.base import Scorer
from pliant._store import pq_index, vector_cache

RNG = np.random.default_rng(0)
X = unit(RNG.normal(size=(40, 32))[RNG.integers(40, size=9_000)] + RNG.normal(size=(9_000, 32)) + 1)
QUERIES = [{"like": str(n), "minus": "ab"[n % 2], "plus": f"word {n}"} for n in range(20)]


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    for module, name, value in (
        (vector_cache, "LARGE", 5_000 * 32),
        (pq_index, "SHARD_SIZE", 4_096),
        (pq_index, "MAX_UNINDEXED", 100),
        (shortlist, "CANDIDATES", 700),
    ):
        monkeypatch.setattr(module, name, value)


@pytest.fixture
def large(empty):
    empty.add_vectors(X, range(len(X)), labels={"kind": np.where(np.arange(len(X)) % 500, np.arange(len(X)) % 3, 9)})
    return pliant.Collection.open(empty.path)


def recall(collection, score_tolerance=1e-5, **options):
    """The share of the exact top ten that the approximate search finds. Every hit must have its exact score."""
    shares = []
    for query in QUERIES:
        approximate = collection.search(**query, **options)
        exact = collection.search(**query, **options, exact=True, k=500)
        exact_scores = dict(zip(exact.ids, exact.scores, strict=True))
        assert len(approximate) == 10
        assert approximate.scores == pytest.approx([exact_scores[key] for key in approximate.ids], abs=score_tolerance)
        shares.append(len(set(approximate.ids) & set(exact.ids[:10])) / 10)
    return np.mean(shares)


def test_a_search_reads_only_candidates_and_finds_the_best(large, monkeypatch):
    read = []
    read_rows = vector_cache.VectorCache.rows

    def counting(cache, indices):
        rows = read_rows(cache, indices)
        read.append(len(rows))
        return rows

    monkeypatch.setattr(vector_cache.VectorCache, "rows", counting)
    monkeypatch.setattr(pq_index, "_build", None)  # the import has built it
    large.search(**QUERIES[0], method="arithmetic")
    assert sum(read) < 1_000
    assert recall(large, method="arithmetic") >= 0.95
    assert len(large.search(like="0", min_score=-1)) == len(X) - 1


@pytest.mark.parametrize("method", ["weicom", "lexicon", "vocabulary"])
def test_methods_that_look_at_the_whole_collection(large, method):
    words = {"word": ["a", "b", *(query["plus"] for query in QUERIES)], "other": ["x", "y"]}
    # weicom standardises candidates by the collection's sample, and an exact search by all of it.
    tolerance = 0.05 if method == "weicom" else 1e-3
    assert recall(large, tolerance, method=method, vocabulary=words) >= 0.8
    assert 0 <= large.search(**QUERIES[0], method=method, vocabulary=words).confidence <= 1


class OrderedIndex:
    """Proposes the rows in their own order."""

    def candidates(self, direction, count, mask):
        return np.flatnonzero(mask)[:count]

    def count_unindexed(self, mask):
        return 0


@pytest.mark.parametrize(("best_rows", "depth"), [([5], 910), ([700, 1_000], 2_047)])
def test_more_candidates_are_scored_only_while_late_ones_win(best_rows, depth):
    """Each of `best_rows` scores higher than the one before it."""
    vectors = X.astype(np.float32)

    class LikesSomeRows(Scorer):
        def score(self, batch):
            is_row = batch.vectors @ vectors[best_rows].T > 0.9999
            return (is_row @ np.arange(1, len(best_rows) + 1)).astype(np.float32)

    mask = np.ones(len(X), bool)
    indices, scores = shortlist.shortlist(LikesSomeRows(), SearchContext(vectors, None), OrderedIndex(), mask, k=1)
    assert len(indices) == depth
    assert indices[scores.argmax()] == best_rows[-1]


@pytest.mark.parametrize("kind", ["1", "9"])
def test_filters(large, kind):
    assert recall(large, method="arithmetic", where={"kind": kind}) >= 0.95
    assert {labels["kind"] for labels in large.search(like="0", where={"kind": kind}).labels} == {kind}


def test_additions_changes_and_removals(large, tmp_path):
    def best(vector):
        return large.search(like=vector).ids[0]

    new = unit(RNG.normal(size=(300, 32)))
    save_picture(tmp_path / "s/a.png", 1)
    pliant.Collection.open(large.path).index(tmp_path / "s")
    assert best(picture := np.array(large.vectors[-1])) == "a.png"
    pliant.Collection.open(large.path).add_vectors(new[:-1], [f"new {n}" for n in range(299)])
    assert [best(vector) for vector in new[:3]] == ["new 0", "new 1", "new 2"]
    pliant.Collection.open(large.path).add_vectors(new[-1:], ["17"], replace=True)
    assert best(new[-1]) == "17" != best(X[17])
    pliant.Collection.open(large.path).forget("s")
    assert (best(picture) != "a.png", best(new[5])) == (True, "new 5")


@pytest.mark.parametrize("change", [np.negative, np.flip], ids=["signs flipped", "numbers swapped"])
def test_a_vector_whose_numbers_have_the_same_sum_is_indexed_again(large, change):
    changed = change(np.array(large.vectors[17]))
    large.add_vectors([changed], ["17"], replace=True)
    assert large.search(like=changed).ids[0] == "17"
    assert pliant.Collection.open(large.path).search(like=changed).ids[0] == "17"


def scramble(path):
    data = np.frombuffer(path.read_bytes(), np.uint8).copy()
    data[len(data) // 4 : len(data) // 2] ^= 5
    path.write_bytes(data.tobytes())


@pytest.mark.parametrize("name", ["scan/vectors.f32", "scan/hashes.u64", "codes/0.npz", "codes/2.npz"])
@pytest.mark.parametrize("damage", [os.remove, scramble, lambda path: os.truncate(path, 300)])
def test_damaged_files_rebuild(large, name, damage):
    expected = large.search(like="3000").to_dict()
    content = (large.path / name).stat().st_size
    damage(large.path / name)
    assert pliant.Collection.open(large.path).search(like="3000").to_dict() == expected
    assert (large.path / name).stat().st_size == content


def test_a_small_collection_does_not_load_faiss(collection):
    assert "faiss" not in modules_after("search", "-c", collection.path, "--like", "top.png")


@pytest.mark.parametrize("kind", ["npy", "parquet"])
def test_an_import_in_batches_is_still_all_or_none(empty, tmp_path, monkeypatch, kind):
    def write(ids):
        np.save(tmp_path / "v.npy", X[:50])
        (tmp_path / "ids.txt").write_text("\n".join(ids))
        pq.write_table(pa.table({"id": ids, "vector": X[:50].tolist()}), tmp_path / "v.parquet")
        return empty.import_file(tmp_path / f"v.{kind}", ids=tmp_path / "ids.txt" if kind == "npy" else None)

    monkeypatch.setattr(readers, "_BATCH_SIZE", 8)
    monkeypatch.setattr(readers, "_MAX_SMALL_ID_FILE_BYTES", 8)
    with pytest.raises(PliantError, match="'é0' is given more than once"):
        write([f"é{n % 49}" for n in range(50)])
    assert len(empty) == 0
    assert counts(write(ids := [f"é{n}" for n in range(50)])) == {"added": 50}
    assert empty.ids == ids
    np.testing.assert_allclose(empty.vectors, X[:50], atol=1e-6)


def test_growth_keeps_what_is_known_and_changes_no_answer(empty, monkeypatch):
    monkeypatch.setattr(vector_cache, "LARGE", 10**9)
    vectors = unit(np.concatenate([X, X + 0.1 * RNG.normal(size=X.shape)]))
    empty.add_vectors(vectors[:17_930], range(17_930))
    empty.search(**QUERIES[0])
    lexicon = latest_context(empty).lexicon
    empty.add_vectors(vectors[17_930:], range(17_930, 18_000))
    grown, fresh = (one.search(**QUERIES[0], k=18_000) for one in (empty, pliant.Collection.open(empty.path)))
    assert latest_context(empty).lexicon is lexicon
    assert dict(zip(grown.ids, grown.scores, strict=True)) == pytest.approx(
        dict(zip(fresh.ids, fresh.scores, strict=True)), abs=1e-3
    )
