"""Tables of vectors that lie on a grid, as programs other than Pliant write them."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

import pliant

STEP = 0.01  # degrees between neighbouring cells, which is 1,112 m along the equator


def cells(count, columns=10, west=20.0):
    """Return the longitudes and latitudes of some cells' south-west corners, row by row from the equator."""
    rows, across = np.divmod(np.arange(count), columns)
    return west + STEP * across, STEP * rows


def squares(count, **grid):
    x, y = cells(count, **grid)
    return shapely.box(x, y, x + STEP, y + STEP)


def write_geoparquet(path, columns, shapes, **about):
    """`about` holds further metadata of the geometry's column, such as its `crs`."""
    geo = {"version": "1.0.0", "primary_column": "geom", "columns": {"geom": {"encoding": "WKB", **about}}}
    table = pa.table({**columns, "geom": pa.array(shapely.to_wkb(shapes), pa.binary())})
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), path)
    return path


def dated_collection(folder, model, vectors_by_year, shapes):
    """Return a collection with a vector for each shape and year, whose ids are as in 2020/17."""
    collection = pliant.Collection.create(folder / "grid.pliant", model)
    for year, vectors in vectors_by_year.items():
        ids = [f"{year}/{number}" for number in range(len(vectors))]
        columns = {"id": ids, "date": [f"{year}-06-01"] * len(ids), "vector": list(np.float32(vectors))}
        collection.import_file(write_geoparquet(folder / f"{year}.parquet", columns, shapes[: len(ids)]))
    return collection


def changing_ground(count=100, changed=(7, 33, 58), dim=16):
    """Return vectors of five kinds of ground for 2020 and 2024. Each later one is shifted, as by another season."""
    rng = np.random.default_rng(0)
    kinds = 3 * np.eye(5, dim)
    earlier = np.arange(count) % 5
    later = earlier.copy()
    later[list(changed)] = (later[list(changed)] + 2) % 5
    season = 2 * np.eye(dim)[-1]
    noise = 0.2 * rng.normal(size=(2, count, dim))
    return {2020: kinds[earlier] + noise[0], 2024: kinds[later] + season + noise[1]}
