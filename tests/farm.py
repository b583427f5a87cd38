"""A drawn farm at two dates, whose every pixel is known: a lake, a wood, fields, red tanks, and one new barn."""

import numpy as np
from rasterio import Affine, warp
from rasters import write

import pliant

WIDTH, HEIGHT = 448, 256
CRS, PLACE = "EPSG:32631", Affine(2, 0, 500_000, 0, -2, 5_700_000)  # so a pixel has 4 m²
OLD, NEW = "farm_2020-06-01.tif", "farm_2024-06-01.tif"
COVERS = ["water", "forest", "field"]
BARN = (272, 168, 40, 32)  # its column, row, width and height
TANKS = [(200, 40), (254, 100), (330, 50), (400, 90), (410, 200), (192, 190), (350, 222), (128, 230)]
TANK_RADIUS = 11

_COLOURS = np.array([(40, 70, 130), (30, 90, 40), (170, 160, 110)])
_ROUGHNESS = np.array([2, 18, 8])


def cover_map():
    """Return (rows, columns) the number of each pixel's cover."""
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    return np.where(columns < 96, np.where(rows < 128, 0, 1), np.where((columns < 160) & (rows < 96), 1, 2))


def picture(*, is_later):
    covers = cover_map()
    values = _COLOURS[covers] + _ROUGHNESS[covers][..., None] * np.random.default_rng(0).normal(size=(HEIGHT, WIDTH, 1))
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    for column, row in TANKS:
        values[np.hypot(columns - column, rows - row) < TANK_RADIUS] = (200, 40, 40)
    if is_later:
        column, row, width, height = BARN
        values[row : row + height, column : column + width] = (210, 210, 225)
        values = (
            values * (1.1, 1.0, 0.85) + 12 + 2 * np.random.default_rng(1).normal(size=values.shape)
        )  # another light
    return values.clip(1, 254).astype(np.uint8).transpose(2, 0, 1)


def indexed(folder, model, **tiling):
    for name in (OLD, NEW):
        write(folder / "scenes" / name, picture(is_later=name == NEW), crs=CRS, transform=PLACE)
    collection = pliant.Collection.create(folder / "farm.pliant", model=model)
    collection.index(folder / "scenes", **({"tile": 128, "overlap": 0.25} | tiling))
    return collection


def place_of(key):
    """Return the column, the row and the side of a cell or a tile."""
    return tuple(map(int, key.rpartition("#")[2].split(",")))


def cover_of(cell, covers=cover_map()):  # noqa: B008
    column, row, _ = place_of(cell)
    return {"cover": COVERS[covers[row + 4, column + 4]]}


def is_barn(cell):
    column, row, _ = place_of(cell)
    return BARN[0] <= column < BARN[0] + BARN[2] and BARN[1] <= row < BARN[1] + BARN[3]


def tanks_in(tile):
    column, row, side = place_of(tile)
    return [(x, y) for x, y in TANKS if column <= x < column + side and row <= y < row + side]


def in_degrees(column, row):
    (longitude,), (latitude,) = warp.transform(CRS, "EPSG:4326", *([one] for one in PLACE @ (column, row)))
    return longitude, latitude


def teach(review, answer, rounds=3, each=12):
    for _ in range(rounds):
        review.answer({key: answer(key) for key in review.next(each)})
    return review
