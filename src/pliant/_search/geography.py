"""Points, boxes, polygons and dates, as examples and as filters."""

import calendar
import datetime
import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from pliant._base.errors import PliantError, gist
from pliant._base.footprints import TURNS, polygons, shifted
from pliant._base.vectors import Ints
from pliant._search.query import MAX_TERMS
from pliant._store.reader import Reader
from pliant._store.scenes import dates_of, extent, footprints_near, has_dates, has_footprints, items_dated

_FORMS = "LON,LAT; WEST,SOUTH,EAST,NORTH; or GeoJSON in degrees"


def items_within(reader: Reader, place: Any) -> Ints:
    """Those whose footprints share some ground with it."""
    import shapely

    return np.concatenate(
        [items[~shapely.touches(tiles, shape) | (shape.area == 0)] for items, tiles, shape in _meeting(reader, place)]
    )


def items_at(reader: Reader, place: Any) -> list[int]:
    """The example at a place: the tiles that lie mostly inside it, or else the one that is best centred on it.

    Of several dates, the latest is taken.
    """
    import shapely

    meeting = _meeting(reader, place)
    items = np.concatenate([found for found, _, _ in meeting])
    if not len(items):
        box = ", ".join(f"{edge:.5f}" for edge in extent(reader) or ())
        raise PliantError(f"No tile covers that place. Longitude comes first, and the collection spans {box}.")
    inside = np.concatenate(
        [shapely.area(shapely.intersection(tiles, shape)) / shapely.area(tiles) for _, tiles, shape in meeting]
    )
    away = np.concatenate([shapely.distance(shapely.centroid(tiles), shape.centroid) for _, tiles, shape in meeting])
    fitting = inside >= 0.5 if (inside >= 0.5).any() else np.ones(len(items), bool)
    dates = np.array(dates_of(reader, items))
    fitting &= dates == max(dates[fitting].tolist())
    chosen = np.unique(items[fitting]) if (inside >= 0.5).any() else items[fitting][[away[fitting].argmin()]]
    return chosen[:: -(-len(chosen) // MAX_TERMS)].tolist()


def items_between(reader: Reader, dates: Any) -> Ints:
    """`dates` is a year, month or day, or two as a pair or with a slash. Either end may be empty."""
    ends = list(dates) if isinstance(dates, tuple | list) else re.split(r"/|\.\.", str(dates), maxsplit=1)
    if len(ends) not in (1, 2):
        raise PliantError(f"dates must be one date or two, not {dates!r}.")
    first, last = _span(ends[0])[0], _span(ends[-1])[1]
    if first > last:
        raise PliantError(f"The dates run backward, from {first} to {last}. Swap them.")
    if not has_dates(reader):
        raise PliantError("No scene of this collection has a date, so none can be chosen by it.")
    return items_dated(reader, first, last)


def _span(date: Any) -> tuple[str, str]:
    text = "" if date is None else str(date).strip()
    if text in ("", ".."):
        return "0000", "9999"
    if match := re.fullmatch(r"(\d{4})(?:-(\d\d?)(?:-(\d\d?)(?:[T ].*)?)?)?", text):
        year, (month, day) = int(match[1]), match.groups()[1:]
        with suppress(ValueError):
            first, last_month = datetime.date(year, int(month or 1), int(day or 1)), int(month or 12)
            last = datetime.date(year, last_month, int(day or calendar.monthrange(year, last_month)[1]))
            return first.isoformat(), last.isoformat()
    raise PliantError(f"{text[:40]!r} is not a date. Write 2024, 2024-06, 2024-06-15, or FROM/TO.")


def _meeting(reader: Reader, place: Any) -> list[tuple[Ints, Any, Any]]:
    """For the place at each turn of the globe: the items that meet it, their polygons, and its shape there."""
    import shapely

    whole, found = _shape(place), []
    if not has_footprints(reader):
        raise PliantError("No image of this collection has a footprint. Index georeferenced scenes to search by place.")
    for shape in (shifted(whole, turn) for turn in TURNS):
        items, corners = footprints_near(reader, *shape.bounds)
        shapely.prepare(shape)
        meets = shapely.intersects(shape, tiles := polygons(corners))
        found.append((items[meets], tiles[meets], shape))
    return found


def _shape(place: Any) -> Any:
    import shapely

    try:
        if isinstance(place, os.PathLike):
            place = json.loads(Path(place).read_bytes())
        place = getattr(place, "__geo_interface__", place)
        if isinstance(place, Mapping):
            shape = shapely.union_all(shapely.make_valid(shapely.get_parts(shapely.from_geojson(json.dumps(place)))))
        else:
            numbers = [float(number) for number in (place.split(",") if isinstance(place, str) else place)]
            if len(numbers) == 2:
                shape = shapely.Point(numbers)
            else:
                west, south, east, north = numbers
                if not south <= north:
                    raise ValueError("its south is north of its north")
                shape = shapely.box(west, south, east + 360 * (east < west), north).envelope
    except OSError as error:
        raise PliantError(f"Cannot read {place}: {gist(error)}.") from error
    except (ValueError, TypeError, RecursionError, shapely.errors.ShapelyError) as error:
        raise PliantError(f"That is not a place ({gist(error)}). Give {_FORMS}.") from error
    west, south, east, north = shape.bounds
    if not (-360 <= west <= east <= 540 and -90 <= south <= north <= 90):
        raise PliantError(f"That place is empty, or not in degrees with longitude first. Give {_FORMS}.")
    return shape
