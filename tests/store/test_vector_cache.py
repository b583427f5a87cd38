"""The mapped copy of the vectors is checked by a hash that no rearrangement of its numbers passes."""

import json

import numpy as np
import pytest

import pliant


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
