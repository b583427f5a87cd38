"""The result of a review of cells on the ground: as rasters of classes and probabilities, and as dissolved polygons."""

import colorsys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pliant._base.errors import PliantError
from pliant._base.vectors import Floats, Ints
from pliant._geo.areas import areas_of
from pliant._io.layers import AREA_DECIMALS, Layer
from pliant._learn.yes_or_no import YES
from pliant._review.result import Result, reported_probabilities
from pliant._review.table_answers import answer_columns
from pliant._store.cells import CELL_SIDE, split_cells
from pliant._store.scenes import StoredScene

NO_DATA = 255  # in both bands
MAX_CLASSES = NO_DATA

_SUFFIXES = (".tif", ".tiff")
_OTHER_COLOUR = (213, 217, 224)
_COLOURS = ["e69f00", "0072b2", "009e73", "cc79a7", "56b4e9", "d55e00", "f0e442", "000000"]  # Okabe and Ito's
# Those whom a map is handed to expect water to be blue.
_COLOURS_OF_WORDS = {
    "0072b2": ("water", "sea", "lake", "river", "ocean"),
    "009e73": ("forest", "tree", "trees", "vegetation", "woodland"),
    "d55e00": ("building", "buildings", "houses", "town", "urban", "built"),
    "f0e442": ("crop", "crops", "cropland", "field", "fields", "farmland"),
}
_GOLDEN_TURN = 0.381966  # of the circle of hues, between any further colours
_SEGMENT = 32 * CELL_SIDE  # pixels; a longer straight edge is a curve in degrees


def is_raster(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def class_colours(words: tuple[str, ...], *, is_yes_or_no: bool) -> list[tuple[int, ...]]:
    """Return the red, green and blue of each class. That of "no", or of "none of these", is grey."""
    shown = words[YES:] if is_yes_or_no else words[:-1]
    chosen: dict[int, str] = {}
    for colour, names in _COLOURS_OF_WORDS.items():
        if fitting := [number for number, word in enumerate(shown) if word.split()[-1] in names]:
            chosen[fitting[0]] = colour
    spare = [colour for colour in _COLOURS if colour not in chosen.values()]

    colours: list[tuple[int, ...]] = []
    for number in range(len(shown)):
        if number in chosen or spare:
            colours.append(tuple(bytes.fromhex(chosen.get(number) or spare.pop(0))))
        else:
            colours.append(
                tuple(round(255 * part) for part in colorsys.hsv_to_rgb(number * _GOLDEN_TURN % 1, 0.6, 0.8))
            )
    return [_OTHER_COLOUR, *colours] if is_yes_or_no else [*colours, _OTHER_COLOUR]


class SceneCells(NamedTuple):
    """A result's cells in one scene: their rows in the result, and where they lie in a raster that just holds them.

    `start` is that raster's first column and row among the scene's cells.
    """

    stored: StoredScene
    rows: Ints
    at: tuple[Ints, Ints]
    start: tuple[int, int]

    def painted(self, values: NDArray[Any], background: int) -> NDArray[Any]:
        """Return a raster (rows, columns) of a value (m,) for each of the result's cells."""
        raster = np.full([own.max() + 1 for own in self.at], background, values.dtype)
        raster[self.at] = values[self.rows]
        return raster

    def to_pixels(self, points: Floats) -> Floats:
        """Return columns and rows (k, 2) of the raster as the scene's, and keep them within it."""
        return np.minimum((points + self.start) * CELL_SIDE, [self.stored.scene.width, self.stored.scene.height])


def by_scene(result: Result) -> Iterator[SceneCells]:
    cells = result.state.cells
    assert cells is not None
    tiles, columns, rows = split_cells(result.items)
    files = cells.reader.grid.files[cells.reader.grid.indices_of(tiles)]
    order = np.argsort(files, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(files[order])) + 1):
        left, top = int(columns[own].min()), int(rows[own].min())
        yield SceneCells(cells.reader.scenes[files[own[0]]], own, (rows[own] - top, columns[own] - left), (left, top))


def result_rasters(result: Result, name: str) -> dict[str, bytes]:
    """Return a GeoTIFF for each scene and factor, by a file name that is `name` if there is only one."""
    question = result.state.question
    if result.state.cells is None:
        raise PliantError(
            "Only a review of cells has a raster. Export this one to a table, or if it is of scenes to a layer."
        )
    if max(map(len, question.choices.words)) > MAX_CLASSES:
        raise PliantError(f"A raster has up to {MAX_CLASSES} classes. Export to .gpkg instead.")

    scenes = list(by_scene(result))
    percents = np.rint(100 * reported_probabilities(question, result.predictions)).astype(np.uint8)
    classes = result.predictions.classes.astype(np.uint8)
    files: dict[str, bytes] = {}
    for scene in scenes:
        for number, (factor, words) in enumerate(zip(question.choices.factors, question.choices.words, strict=True)):
            parts = [
                Path(name).stem,
                scene.stored.id.rsplit(".", 1)[0] if len(scenes) > 1 else None,
                factor if len(classes) > 1 else None,
            ]
            stem = "_".join(filter(None, parts)).translate(str.maketrans('/\\:*?"<>|', "-" * 9))
            stem += f"_{scene.stored.file}" * (stem + Path(name).suffix in files)
            bands = np.array([scene.painted(values[number], NO_DATA) for values in (classes, percents)])
            files[stem + Path(name).suffix] = _geotiff(scene, bands, factor, words, result)
    return files


def _geotiff(scene: SceneCells, bands: NDArray[np.uint8], factor: str, words: tuple[str, ...], result: Result) -> bytes:
    from rasterio import Affine, MemoryFile
    from rasterio.control import GroundControlPoint

    from pliant._geo.scenes.access import gdal_env

    source, question = scene.stored.scene, result.state.question
    to_scene = Affine.scale(CELL_SIDE) @ Affine.translation(*scene.start)
    place: dict[str, Any] = {"transform": Affine(*source.transform) @ to_scene}
    if source.control_points:
        moved = [(*(~to_scene @ (column, row))[::-1], x, y) for column, row, x, y in source.control_points]
        place = {"gcps": [GroundControlPoint(*point) for point in moved]}

    _, height, width = bands.shape
    profile = {"count": 2, "dtype": "uint8", "nodata": NO_DATA, "compress": "deflate", "photometric": "palette"}
    with gdal_env(""), MemoryFile() as file:
        with file.open(driver="GTiff", width=width, height=height, crs=source.crs, **place, **profile) as raster:
            colours = class_colours(words, is_yes_or_no=question.is_yes_or_no)
            raster.write_colormap(1, {number: (*colour, 255) for number, colour in enumerate(colours)})
            raster.write(bands)
            of_what = "yes" if question.is_yes_or_no else "that class"
            raster.descriptions = (factor or "answer", f"probability of {of_what}, in percent")
            raster.update_tags(1, **{f"CLASS_{number}": word for number, word in enumerate(words)})
            raster.update_tags(REVIEW=result.name, QUESTION=question.describe(), DATE=source.date or "")
        return bytes(file.read())


def dissolved(result: Result, layer_name: str, *, only_yes: bool) -> Layer:
    """Return a polygon for each patch of neighbouring cells that have the same classes, with its area."""
    import shapely
    from rasterio import features

    from pliant._geo.scenes.ground import in_degrees

    question = result.state.question
    combinations, which = np.unique(result.predictions.classes, axis=1, return_inverse=True)
    shapes, rows = [], []
    for scene in by_scene(result):
        source = scene.stored.scene
        if source.crs is None:
            continue
        raster = scene.painted(which.astype(np.int32), -1)
        is_wanted = (raster >= 0) & (combinations[0, raster] == YES if only_yes else True)
        found = list(features.shapes(raster, is_wanted))
        in_pixels = shapely.transform(
            np.array([shapely.geometry.shape(one) for one, _ in found], object), scene.to_pixels
        )

        def unproject(points: Floats, source: Any = source) -> Floats:
            degrees = in_degrees(source, *points.T) if len(points) else points
            if len(points) and np.ptp(degrees[:, 0]) > 180:  # across the antimeridian
                degrees[:, 0] %= 360
            return degrees

        shapes += list(shapely.transform(shapely.segmentize(in_pixels, _SEGMENT), unproject))
        rows += [(scene.stored.id, source.date, *combinations[:, int(number)]) for _, number in found]

    images, dates, *classes = zip(*rows, strict=True) if rows else [()] * (2 + len(combinations))
    columns: dict[str, Any] = {"image": images}
    for header, words, own in zip(answer_columns(question), question.choices.words, classes, strict=True):
        columns[header] = [words[number] for number in own]
    geometries = np.array(shapes, object)
    columns |= {"date": dates, "area_km2": areas_of(geometries).round(AREA_DECIMALS).tolist()}
    return Layer(
        layer_name, {name: list(cells) for name, cells in columns.items()}, geometries, {"review": result.summary()}
    )
