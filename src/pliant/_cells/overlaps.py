"""Ground that two scenes of one date both show, as neighbouring granules do, and that must count once."""

import numpy as np
from numpy.typing import NDArray

from pliant._base.vectors import Floats, Ints
from pliant._geo.footprints import geometries
from pliant._store.cells import NO_TILE, TileGrid
from pliant._store.places import all_footprints
from pliant._store.reader import Reader
from pliant._store.scenes import stored_scenes

Mask = NDArray[np.bool_]


def are_repeats(reader: Reader, grid: TileGrid, is_in_scope: Mask, files: Ints, places: Floats) -> Mask:
    """Return whether each of m places lies also in a tile of an earlier-indexed scene of its date.

    A place is a column and a row, of `places` (2, m), in one of `files` (m,). Only tiles that are in scope count.
    """
    from pliant._geo.scenes.ground import from_scene_to_scene

    result = np.zeros(len(files), bool)
    for file, older in _overlapping_scenes(reader, grid, is_in_scope):
        if len(own := np.flatnonzero(files == file)):
            (first,), (second,) = stored_scenes(reader, file), stored_scenes(reader, older)
            there = from_scene_to_scene(first.scene, second.scene, *places[:, None, own])[:, 0]
            owners = grid.owners(older, *there)
            result[own] |= (owners != NO_TILE) & is_in_scope[owners]
    return result


def _overlapping_scenes(reader: Reader, grid: TileGrid, is_in_scope: Mask) -> list[tuple[int, int]]:
    """Return the files of each two scenes of one known date whose tiles' boxes meet, the later-indexed first."""
    import shapely

    footprints = all_footprints(reader)
    footprints = footprints.only(np.isin(footprints.items, grid.items[is_in_scope]) & (footprints.dates != ""))
    files, first, which = np.unique(grid.files[grid.indices_of(footprints.items)], True, True)
    if len(files) < 2:
        return []
    bounds = shapely.bounds(geometries(footprints.corners, footprints.shapes))
    low, high = np.full((len(files), 2), np.inf), np.full((len(files), 2), -np.inf)
    np.minimum.at(low, which, bounds[:, :2])
    np.maximum.at(high, which, bounds[:, 2:])
    boxes = shapely.box(*low.T, *high.T)
    one, other = shapely.STRtree(boxes).query(boxes)
    is_pair = (one > other) & (footprints.dates[first[one]] == footprints.dates[first[other]])
    return list(zip(files[one[is_pair]].tolist(), files[other[is_pair]].tolist(), strict=True))
