"""The mapped copy of the vectors is checked by a hash that no rearrangement of its numbers passes."""

import errno
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import pliant
from pliant._base.vectors import unit
from pliant._store import pq_index, vector_cache


def flip_signs(vectors):
    vectors[1] *= -1


def swap_numbers(vectors):
    vectors[1, [0, 1]] = vectors[1, [1, 0]]


@pytest.mark.parametrize("damage", [flip_signs, swap_numbers])
def test_damage_that_keeps_the_sum_of_a_vector_is_mended(collection, damage):
    expected = np.array(collection.vectors)
    damaged = expected.copy()
    damage(damaged)
    damaged.tofile(collection.path / "scan/vectors.f32")
    assert np.array_equal(pliant.Collection.open(collection.path).vectors, expected)


def test_rows_that_swap_places_with_their_hashes_are_mended(collection):
    expected = np.array(collection.vectors)
    order = [1, 0, *range(2, len(expected))]
    expected[order].tofile(collection.path / "scan/vectors.f32")
    np.fromfile(collection.path / "scan/hashes.u64", "<u8")[order].tofile(collection.path / "scan/hashes.u64")
    assert np.array_equal(pliant.Collection.open(collection.path).vectors, expected)


def test_the_derived_files_of_the_first_release_are_replaced(collection):
    expected = np.array(collection.vectors)
    folder = collection.path / "scan"
    (folder / "hashes.u64").rename(folder / "sums.u32")
    state = json.loads((folder / "state.json").read_text())
    (folder / "state.json").write_text(json.dumps({"epoch": state["epoch"], "count": state["count"], "checksum": 7}))

    assert np.array_equal(pliant.Collection.open(collection.path).vectors, expected)
    assert not (folder / "sums.u32").exists()


@pytest.fixture(params=["exact", "indexed"])
def many(request, tmp_path, monkeypatch):
    if request.param == "indexed":
        monkeypatch.setattr(vector_cache, "LARGE", 0)
        monkeypatch.setattr(pq_index, "SHARD_SIZE", 3000)
        monkeypatch.setattr(pq_index, "MAX_UNINDEXED", 50)
    collection = pliant.Collection.create(tmp_path / "many.pliant", "external:mine")
    collection.add_vectors(np.random.default_rng(0).normal(size=(6000, 16)), map(str, range(6000)))
    collection.search(like="0")
    return collection


def remove(collection, *ids):
    with closing(sqlite3.connect(collection.path / "collection.sqlite")) as db, db:
        db.execute("PRAGMA foreign_keys = ON")
        db.executemany("DELETE FROM items WHERE key = ?", [(key,) for key in ids])


def test_removals_and_changes_only_append_to_the_files(many):
    rng = np.random.default_rng(1)
    truth = dict(zip(many.ids, many.vectors, strict=True))
    mapped = many.vectors
    original = np.array(mapped)
    stamps = {file: file.stat().st_ino for file in many.path.glob("*/*") if file.suffix in (".f32", ".npz")}
    for turn in range(6):
        changed, gone = rng.choice(list(truth), 2, replace=False).tolist()
        gone = list(truth)[-1] if turn % 2 else gone
        remove(many, gone)
        del truth[gone]
        new = unit(rng.normal(size=(2, 16)))
        many.add_vectors(new, [changed, f"new {turn}"], replace=True)
        truth |= {changed: new[0], f"new {turn}": new[1]}

        for handle in (many, pliant.Collection.open(many.path)):
            for point in (new[0], mapped[int(gone)] if gone.isdigit() else new[1]):
                assert handle.search(like=point, k=3).ids == sorted(truth, key=lambda key: -truth[key] @ point)[:3]
    assert {file: file.stat().st_ino for file in stamps} == stamps
    assert np.array_equal(mapped, original)
    np.testing.assert_allclose(many.vectors, [truth[key] for key in many.ids], atol=1e-6)


def test_a_shard_is_built_over_changed_and_removed_vectors(many):
    new = np.random.default_rng(1).normal(size=(200, 16))
    many.add_vectors(new[:20], map(str, range(20)), replace=True)
    remove(many, "3", "5999")
    many.add_vectors(new[20:], [f"new {number}" for number in range(180)])
    assert [many.search(like=new[row], k=1).ids for row in (2, 30)] == [["2"], ["new 10"]]
    assert "3" not in many.search(like=new[3]).ids


def test_many_removals_give_their_room_back(many):
    remove(many, *map(str, range(2000)))
    many.search(like="2000")
    assert (many.path / "scan/vectors.f32").stat().st_size == 4000 * 16 * 4


def test_files_that_windows_would_not_let_go_are_left_beside_new_ones(many, monkeypatch):
    def refuse_mapped(method):
        def refusing(path, *arguments, **options):
            if any(Path(one).suffix in (".f32", ".i64", ".u64") and Path(one).exists() for one in (path, *arguments)):
                raise PermissionError(errno.EACCES, "The file is in use")
            return method(path, *arguments, **options)

        return refusing

    with monkeypatch.context() as windows:
        for name in ("unlink", "replace"):
            windows.setattr(Path, name, refuse_mapped(getattr(Path, name)))
        remove(many, *map(str, range(2000)))
        assert len(many.vectors) == 4000
    assert sorted(file.name for file in many.path.glob("scan/*.f32")) == ["1-vectors.f32", "vectors.f32"]
    remove(many, "2000")
    assert len(many.vectors) == 3999
    assert [file.name for file in many.path.glob("scan/*.f32")] == ["vectors.f32"]
