"""Places on the ground (points, boxes and polygons), as examples and as filters."""

import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pliant._base.errors import PliantError, gist
from pliant._base.footprints import LONGITUDE_SHIFTS, polygons, shifted
from pliant._base.vectors import Ints
from pliant._search.terms import MAX_TERMS
from pliant._store.reader import Reader
from pliant._store.scenes import dates_of, extent, footprints_near, has_footprints

_FORMS = "LON,LAT; WEST,SOUTH,EAST,NORTH; or GeoJSON in degrees"
_MOSTLY_INSIDE = 0.5  # the share of a tile's area


class _Intersections(NamedTuple):
    """The tiles that meet a place. Each array has an entry for each tile.

    `shapes` holds the place itself, shifted by whole turns of the globe to that tile's longitudes.
    """

    items: Ints
    tiles: Any  # Shapely polygons
    shapes: Any


def items_within(reader: Reader, place: Any) -> Ints:
    """Return the items whose footprints share some ground with a place. To touch an area's edge is not enough."""
    import shapely

    items, tiles, shapes = _intersect(reader, place)
    is_point_or_line = shapely.area(shapes) == 0
    return items[is_point_or_line | ~shapely.touches(tiles, shapes)]


def items_at(reader: Reader, place: Any) -> list[int]:
    """Return the example at a place: the tiles that lie mostly inside it, or else the one best centred on it.

    Of several dates, the latest is taken. Of too many tiles, an even sample is taken.
    """
    import shapely

    items, tiles, shapes = _intersect(reader, place)
    if not len(items):
        box = ", ".join(f"{edge:.5f}" for edge in extent(reader) or ())
        raise PliantError(f"No tile covers that place. Longitude comes first, and the collection spans {box}.")

    is_inside = shapely.area(shapely.intersection(tiles, shapes)) / shapely.area(tiles) >= _MOSTLY_INSIDE
    eligible = is_inside if is_inside.any() else np.ones(len(items), bool)
    dates = np.array(dates_of(reader, items))
    latest = eligible & (dates == max(dates[eligible].tolist()))

    if is_inside.any():
        chosen = np.unique(items[latest])
        return chosen[:: math.ceil(len(chosen) / MAX_TERMS)].tolist()
    distances = shapely.distance(shapely.centroid(tiles[latest]), shapely.centroid(shapes[latest]))
    return [int(items[latest][distances.argmin()])]


def as_geojson(place: Any) -> dict[str, Any]:
    """Return a place in any accepted form as a GeoJSON geometry."""
    import shapely

    return json.loads(shapely.to_geojson(_read_place(place)))


def _intersect(reader: Reader, place: Any) -> _Intersections:
    """Find the tiles that meet a place. Footprints may run past 180°, so it is tried at each turn of the globe."""
    import shapely

    geometry = _read_place(place)
    if not has_footprints(reader):
        raise PliantError("No image of this collection has a footprint. Index georeferenced scenes to search by place.")

    found = []
    for turn in LONGITUDE_SHIFTS:
        shape = shifted(geometry, turn)
        shapely.prepare(shape)
        items, corners = footprints_near(reader, *shape.bounds)
        tiles = polygons(corners)
        meets = shapely.intersects(shape, tiles)
        shapes = np.empty(np.count_nonzero(meets), object)
        shapes.fill(shape)
        found.append((items[meets], tiles[meets], shapes))
    return _Intersections(*(np.concatenate(arrays) for arrays in zip(*found, strict=True)))


def _read_place(place: Any) -> Any:
    """Return a place in any accepted form as a Shapely geometry in degrees."""
    import shapely

    try:
        if isinstance(place, os.PathLike):
            place = json.loads(Path(place).read_bytes())
        place = getattr(place, "__geo_interface__", place)
        if isinstance(place, Mapping):
            parts = shapely.get_parts(shapely.from_geojson(json.dumps(place)))
            shape = shapely.union_all(shapely.make_valid(parts))
        else:
            shape = _point_or_box(place)
    except OSError as error:
        raise PliantError(f"Cannot read {place}: {gist(error)}.") from error
    except (ValueError, TypeError, RecursionError, shapely.errors.ShapelyError) as error:
        raise PliantError(f"That is not a place ({gist(error)}). Give {_FORMS}.") from error

    west, south, east, north = shape.bounds
    if not (-360 <= west <= east <= 540 and -90 <= south <= north <= 90):
        raise PliantError(f"That place is empty, or not in degrees with longitude first. Give {_FORMS}.")
    return shape


def _point_or_box(place: Any) -> Any:
    """Return two numbers as a point, and four as a box. They may be one text with commas."""
    import shapely

    numbers = [float(number) for number in (place.split(",") if isinstance(place, str) else place)]
    if len(numbers) == 2:
        return shapely.Point(numbers)
    west, south, east, north = numbers
    if not south <= north:
        raise ValueError("its southern edge lies north of its northern edge")
    if east < west:  # the box crosses the antimeridian
        east += 360
    return shapely.box(west, south, east, north).envelope  # the envelope of a box with no extent is a point
