"""Reading a place in any form that users give: numbers, GeoJSON, a GeoPackage, a Shapefile or GeoParquet."""

import json
import os
from collections.abc import Mapping
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pliant._base.errors import PliantError, gist, listing, unknown
from pliant._geo.geoparquet import GeometryColumn
from pliant._geo.projections import to_degrees

_FORMS = "LON,LAT; WEST,SOUTH,EAST,NORTH; or a GeoJSON, GeoPackage, Shapefile or GeoParquet file"
_GDAL_SIGNATURES = (b"SQLite format 3\0", b"\0\0\x27\x0a")  # of a GeoPackage and a Shapefile; others can name servers
_PARQUET_SIGNATURE = b"PAR1"
_ZIP_SIGNATURE = b"PK\x03\x04"
_SEGMENTS = 64  # across a projected shape, whose straight edges are curves in degrees


def read_place(place: Any) -> Any:
    """Return a place as one Shapely geometry in degrees."""
    import shapely

    subject = f"{place} holds no place" if isinstance(place, os.PathLike) else "That is not a place"
    try:
        shape = _read_any(place)
    except OSError as error:
        raise PliantError(f"Cannot read {place}: {gist(error)}.") from error
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError, shapely.errors.ShapelyError) as error:
        raise PliantError(f"{subject} ({gist(error)}). Give {_FORMS}.") from error

    west, south, east, north = shape.bounds
    if not (-360 <= west <= east <= 540 and -90 <= south <= north <= 90):
        raise PliantError(f"That place is empty, or not in degrees with longitude first. Give {_FORMS}.")
    return shape


def as_geojson(place: Any) -> dict[str, Any]:
    """Return a place in any accepted form as a GeoJSON geometry."""
    import shapely

    return json.loads(shapely.to_geojson(read_place(place)))


def split_layer(path: Path) -> tuple[Path, str | None]:
    """Return the file and the layer of a name such as areas.gpkg#parks. Any other name has no layer."""
    name, _, layer = path.name.rpartition("#")
    if not name.lower().endswith(".gpkg"):
        return path, None
    return path.with_name(name), layer or None


def _read_any(place: Any) -> Any:
    if isinstance(place, os.PathLike):
        return _read_file(Path(place))
    if getattr(place, "crs", None) is not None and hasattr(place, "to_crs"):  # GeoPandas leaves its CRS out of GeoJSON
        place = place.to_crs("EPSG:4326")
    place = getattr(place, "__geo_interface__", place)
    return _from_geojson(place) if isinstance(place, Mapping) else _point_or_box(place)


def _read_file(path: Path) -> Any:
    """Read a file by its content. One layer of a GeoPackage is named as in areas.gpkg#parks."""
    path, layer = split_layer(path)
    with path.open("rb") as file:
        start = file.read(len(_GDAL_SIGNATURES[0]))

    if start.startswith(_GDAL_SIGNATURES):
        return _read_with_gdal(path, layer)
    if start.startswith(_PARQUET_SIGNATURE):
        return _read_geoparquet(path)
    if start.startswith(_ZIP_SIGNATURE):
        raise ValueError("it is an archive; unpack it first")
    return _from_geojson(json.loads(path.read_bytes()))


class Features(NamedTuple):
    """The n features of a layer: an array of their geometries, and their attributes by name."""

    shapes: Any
    columns: dict[str, list[Any]]


def read_features(path: Path) -> Features:
    """Return the features of a GeoJSON, GeoPackage or Shapefile, in degrees. Those with no geometry are left out."""
    import shapely

    file, layer = split_layer(path)
    try:
        with file.open("rb") as opened:
            is_for_gdal = opened.read(len(_GDAL_SIGNATURES[0])).startswith(_GDAL_SIGNATURES)
        if is_for_gdal:
            features, crs = _features_with_gdal(file, layer, None)
        else:
            features, crs = _features_of_geojson(json.loads(file.read_bytes()))
        is_placed = ~(shapely.is_missing(features.shapes) | shapely.is_empty(features.shapes))
        shapes = to_degrees(features.shapes[is_placed], crs)
    except OSError as error:
        raise PliantError(f"Cannot read {path}: {gist(error)}.") from error
    except PliantError as error:
        raise PliantError(f"Cannot use {path}: {str(error).rstrip('.')}.") from error
    except (ValueError, TypeError, KeyError, AttributeError, shapely.errors.ShapelyError) as error:
        raise PliantError(f"{path} holds no layer ({gist(error)}). Give a GeoJSON, GeoPackage or Shapefile.") from error
    return Features(shapes, {name: list(compress(cells, is_placed)) for name, cells in features.columns.items()})


def _features_of_geojson(content: Any) -> tuple[Features, Any]:
    import shapely

    listed = content["features"]
    shapes = [one["geometry"] and shapely.from_geojson(json.dumps(one["geometry"])) for one in listed]
    rows = [one.get("properties") or {} for one in listed]
    columns = {name: [row.get(name) for row in rows] for name in dict.fromkeys(name for row in rows for name in row)}
    return Features(np.array(shapes, object), columns), _crs_of_geojson(content)


def _read_with_gdal(path: Path, layer: str | None) -> Any:
    features, crs = _features_with_gdal(path, layer, [])
    return _united(features.shapes, crs)


def _features_with_gdal(path: Path, layer: str | None, columns: list[str] | None) -> tuple[Features, Any]:
    """Return a layer's features with some `columns`, or with None all; and its CRS."""
    import pyogrio
    import shapely

    try:
        names = [name for name, geometry_type in pyogrio.list_layers(path.absolute()) if geometry_type]
        if layer is None and len(names) != 1:
            raise ValueError(f"it has the layers {listing(names) or 'none'}; choose one as in {path.name}#LAYER")
        if layer is not None and layer not in names:
            raise unknown("layer", layer, names)
        about, _, shapes, cells = pyogrio.raw.read(path.absolute(), layer=layer or names[0], columns=columns)
    except RuntimeError as error:  # as are all of pyogrio's
        raise ValueError(gist(error)) from error
    by_name = {name: own.tolist() for name, own in zip(about["fields"], cells, strict=True)}
    return Features(shapely.from_wkb(shapes), by_name), about["crs"]


def _read_geoparquet(path: Path) -> Any:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as parquet:
        column = GeometryColumn.of(parquet)
        if column is None:
            raise ValueError("it has no geometry")
        return _united(column.as_stored(parquet.read(column.names)), column.crs)


def _from_geojson(content: Any) -> Any:
    import shapely

    return _united(shapely.get_parts(shapely.from_geojson(json.dumps(content))), _crs_of_geojson(content))


def _crs_of_geojson(content: Any) -> Any:
    """Before RFC 7946, GeoJSON could name its CRS, and GIS programs still write that."""
    crs = content.get("crs")
    if isinstance(crs, Mapping):
        about = crs["properties"]
        crs = f"EPSG:{about['code']}" if "code" in about else about["name"]
    return crs


def _united(shapes: Any, crs: Any) -> Any:
    import shapely

    shapes = shapes[~shapely.is_missing(shapes)]
    if crs is not None:
        shapes = shapely.get_parts(shapes)
        sides = np.nan_to_num(np.ptp(shapely.bounds(shapes).reshape(-1, 2, 2), axis=1).max(axis=1))
        shapes = to_degrees(shapely.segmentize(shapes, np.where(sides > 0, sides / _SEGMENTS, 1)), crs)
    return shapely.union_all(shapely.make_valid(shapes))


def _point_or_box(place: Any) -> Any:
    """Return two numbers as a point, and four as a box. They may be one text with commas."""
    import shapely

    numbers = [float(number) for number in (place.split(",") if isinstance(place, str) else place)]
    if not np.isfinite(numbers).all():
        raise ValueError("its numbers are not finite")
    if len(numbers) == 2:
        return shapely.Point(numbers)
    west, south, east, north = numbers
    if not south <= north:
        raise ValueError("its southern edge lies north of its northern edge")
    if east < west:  # the box crosses the antimeridian
        east += 360
    return shapely.box(west, south, east, north).envelope  # the envelope of a box with no extent is a point
