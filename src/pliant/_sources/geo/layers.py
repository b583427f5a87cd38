"""A result as a layer for a GIS: GeoJSON, GeoPackage or GeoParquet."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from pliant._base.areas import patches
from pliant._base.errors import PliantError
from pliant._base.footprints import geojson, standard
from pliant._sources.geo.geoparquet import geometry_column

GEOJSON, GEOPACKAGE, GEOPARQUET = "geojson", "gpkg", "parquet"
DATE_COLUMNS = ("date", "before_date")

_FORMAT_OF_SUFFIX = {".gpkg": GEOPACKAGE, ".parquet": GEOPARQUET, ".geoparquet": GEOPARQUET}
_OTHER_GIS_SUFFIXES = (".shp", ".fgb", ".gml", ".kml", ".kmz", ".gdb", ".sqlite")
_AREA_DECIMALS = 9  # of a square kilometre

Columns = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Layer:
    """Features, each with a row of `columns`.

    Attributes
    ----------
    geometries
        An array of Shapely geometries as footprints have them, or of None. It is None for a plain table.
    metadata
        Plain data about the whole layer, by name.
    constants
        Texts to repeat in every row of a GeoPackage or a Parquet file, since a GIS drops metadata when it copies rows.
    """

    name: str
    columns: Columns
    geometries: Any
    metadata: Mapping[str, Any]
    constants: Mapping[str, str] = field(default_factory=dict)

    def merged(self, kept_columns: Sequence[str]) -> "Layer":
        """Return a feature for each patch of neighbours, with its area and some columns of its first member."""
        found = patches(self.geometries)
        if found and not any(patch.square_kilometres for patch in found):
            raise PliantError("These footprints are points, so they have no area to merge.")
        columns = {name: [self.columns[name][patch.members[0]] for patch in found] for name in kept_columns}
        columns["tiles"] = [len(patch.members) for patch in found]
        columns["area_km2"] = [round(patch.square_kilometres, _AREA_DECIMALS) for patch in found]
        return replace(self, columns=columns, geometries=np.array([patch.geometry for patch in found], object))

    def to_geojson(self) -> dict[str, Any]:
        """Return a feature collection (RFC 7946), with the metadata as further members."""
        features = [
            {"type": "Feature", "geometry": geometry, "properties": dict(zip(self.columns, cells, strict=True))}
            for geometry, *cells in zip(geojson(self.geometries), *self.columns.values(), strict=True)
        ]
        return {"type": "FeatureCollection", **self.metadata, "features": features}

    def to_bytes(self, file_format: str) -> bytes:
        if file_format == GEOJSON:
            return json.dumps(self.to_geojson(), ensure_ascii=False).encode()
        return self._geopackage() if file_format == GEOPACKAGE else self._parquet()

    def _table(self) -> Any:
        import pyarrow as pa

        count = len(next(iter(self.columns.values())))
        arrays = {}
        for name, cells in {**self.columns, **{name: [text] * count for name, text in self.constants.items()}}.items():
            array = pa.array(cells)
            array = array.cast(pa.string()) if pa.types.is_null(array.type) else array
            arrays[name] = array.cast(pa.date32()) if name in DATE_COLUMNS and self.geometries is not None else array
        return pa.table(arrays)

    def _parquet(self) -> bytes:
        import pyarrow.parquet as pq

        table = self._table()
        metadata = {f"pliant.{name}": json.dumps(value) for name, value in self.metadata.items()}
        if self.geometries is not None:
            column, about_geometry = geometry_column(self.geometries)
            table = table.append_column("geometry", column)
            metadata |= about_geometry
        file = io.BytesIO()
        pq.write_table(table.replace_schema_metadata(metadata), file)
        return file.getvalue()

    def _geopackage(self) -> bytes:
        """A layer has one type of geometry, so polygons become multipolygons if any is one."""
        import pyarrow as pa
        import pyogrio
        import shapely

        shapes = standard(self.geometries)
        kinds = {shape.geom_type for shape in shapes if shape is not None} or {"Polygon"}
        if kinds == {"Polygon", "MultiPolygon"}:
            kinds = {"MultiPolygon"}
            is_single = shapely.get_type_id(shapes) == shapely.GeometryType.POLYGON
            shapes[is_single] = shapely.multipolygons(shapes[is_single][:, None])

        file = io.BytesIO()
        pyogrio.write_arrow(
            self._table().append_column("geometry", pa.array(shapely.to_wkb(shapes), pa.binary())),
            file,
            layer=self.name,
            driver="GPKG",
            geometry_name="geometry",
            geometry_type=kinds.pop() if len(kinds) == 1 else "Unknown",
            crs="EPSG:4326",
            layer_metadata={name: json.dumps(value) for name, value in self.metadata.items()},
            dataset_options={"VERSION": "1.2"},  # older releases of GDAL warn of a later one
            layer_options={"FID": "pliant_fid", "GEOMETRY_NAME": "geometry"},  # a label may well be called fid
        )
        return file.getvalue()


def layer_format(path: Path) -> str:
    """Return the format that a file's extension asks for. One that is not of a GIS format gets GeoJSON."""
    suffix = path.suffix.lower()
    if suffix in _OTHER_GIS_SUFFIXES:
        raise PliantError(f"Pliant does not write {suffix} files. End {path} in .gpkg, .geojson or .parquet.")
    return _FORMAT_OF_SUFFIX.get(suffix, GEOJSON)
