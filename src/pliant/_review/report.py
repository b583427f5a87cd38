"""A review's result as one page to hand over."""

from collections import Counter
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup
from PIL import Image, ImageOps

from pliant._base.scene import Window
from pliant._base.vectors import Ints
from pliant._cells.views import object_marks, with_objects
from pliant._io import markup
from pliant._io.pictures import resize_to_fit, thumbnail
from pliant._io.tables.own_columns import MODEL
from pliant._io.thumbnails import data_url, footprint_plan, thumbnail_grid
from pliant._learn.yes_or_no import NO
from pliant._review.question import LACKS_TAG, Question
from pliant._review.rasters import by_scene, class_colours
from pliant._review.result import Result, deciders
from pliant._review.wording import describe_estimate, summary_tables
from pliant._store.cells import ITEM, OBJECT, tile_grid
from pliant._store.scenes import StoredScene, stored_scenes

_EXAMPLES = 48  # in all sheets together, unless each class would then have too few
_MIN_EXAMPLES, _MAX_EXAMPLES = 6, 24  # of one class
_MAX_SHOWN_CLASSES = 20  # the commonest
_MAX_MAPS = 6  # of the latest dates
_MAP_SIDE = 900  # pixels
_MAX_MAPPED_CLASSES = 8
_OPACITY = 150  # of 255, of a cell's colour over its scene
_OTHER_COLOUR = "#d5d9e0"


class _Class(NamedTuple):
    """A class that the report shows, its rows in the result, and its colour."""

    title: str
    rows: Ints
    colour: str


def is_report(path: Path) -> bool:
    return path.suffix.lower() in (".html", ".htm")


def result_report(result: Result) -> bytes:
    """Return one self-contained page: the question, the figures, maps and examples, and how all that was obtained."""
    summary = result.summary()
    by_factor = _classes(result)
    shown = [one for classes in by_factor for one in classes][:_MAX_SHOWN_CLASSES]
    each = int(np.clip(_EXAMPLES // max(len(shown), 1), _MIN_EXAMPLES, _MAX_EXAMPLES))
    page = markup.render(
        "review_report.html",
        summary=summary,
        today=date.today().isoformat(),
        figures=describe_estimate(summary["estimate"]),
        tables=summary_tables(summary),
        maps=_maps(result, by_factor[0]),
        sheets=[(one.title, len(one.rows), _sheet(result, one.rows, each)) for one in shown],
        guessed=int(np.count_nonzero(np.any(deciders(result.state.question, result.predictions) == MODEL, axis=0))),
        is_of_parts=result.state.question.unit != ITEM,
        strata=result.sample.stratum_count - 1,
    )
    return page.encode()


def _classes(result: Result) -> list[list[_Class]]:
    """Return each factor's classes that have images, the commonest first. Of yes and no, only yes is of interest."""
    question = result.state.question
    by_factor = []
    for factor, words, classes in zip(
        question.choices.factors, question.choices.words, result.predictions.classes, strict=True
    ):
        if question.unit == OBJECT:  # each counts for one image
            classes = np.isin(np.arange(len(classes)), result.objects.rows).astype(classes.dtype)
        counts = np.bincount(classes, minlength=len(words))
        if question.is_yes_or_no:
            counts[NO] = 0
        if factor in question.tagged:
            counts[LACKS_TAG] = 0
        colours = ["#" + bytes(own).hex() for own in class_colours(words, is_yes_or_no=question.is_yes_or_no)]
        titles = [f"{factor}: {word}" if factor else _title_of_yes(question) for word in words]
        numbers = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        by_factor.append([_Class(titles[one], np.flatnonzero(classes == one), colours[one]) for one in numbers])
    return by_factor


def _title_of_yes(question: Question) -> str:
    if question.unit == OBJECT:
        return "with objects"
    return "changed" if question.scope.is_change else "yes"


def _sheet(result: Result, rows: Ints, count: int) -> Markup:
    """Return thumbnails of a few of some rows. They are drawn at random, since the surest would flatter the result."""
    chosen = np.random.default_rng(0).permutation(rows)[:count]
    items = result.state.describe(result.predictions.indices[chosen])
    if result.state.question.unit == OBJECT:
        rows_of, places, _ = result.objects
        items = [with_objects(item, places[rows_of == row].tolist()) for item, row in zip(items, chosen, strict=True)]
    has_pictures = any(item.picture for item in items)
    return thumbnail_grid(items, [item.id for item in items], names_missing=False) if has_pictures else Markup()


def _maps(result: Result, classes: list[_Class]) -> list[dict[str, Any]]:
    """Return a plan of the footprints of each date, or of each scene's cells, coloured by some classes."""
    if result.state.question.unit == OBJECT:
        return _plans_of_objects(result)
    legend = {}
    colours = np.full(len(result.items), _OTHER_COLOUR)
    for one in classes[:_MAX_MAPPED_CLASSES]:
        legend[one.title] = one.colour
        colours[one.rows] = one.colour
    if result.state.cells is not None:
        return [plan | {"legend": legend} for plan in _plans_of_cells(result, colours)]
    if _OTHER_COLOUR in colours and _OTHER_COLOUR not in legend.values():
        legend["no" if result.state.question.is_yes_or_no else "other"] = _OTHER_COLOUR

    footprints = result.footprints
    colours = colours[np.searchsorted(result.items, footprints.items)]
    maps = []
    for day in np.unique(footprints.dates)[-_MAX_MAPS:].tolist():
        rows = np.flatnonzero(footprints.dates == day)
        rows = rows[np.argsort(colours[rows] != _OTHER_COLOUR, kind="stable")]  # the classes lie on top
        picture, (west, south, east, north) = footprint_plan(
            footprints.corners[rows], colours[rows].tolist(), _MAP_SIDE
        )
        where = f"North is up. Longitudes {west:.4f} to {east:.4f}, latitudes {south:.4f} to {north:.4f}."
        maps.append({"picture": picture, "caption": f"{day}. {where}" if day else where, "legend": legend})
    return maps


def _plans_of_cells(result: Result, colours: Any) -> list[dict[str, Any]]:
    """Return a picture of each of the scenes that have most to show, with a colour (m,) laid over each cell."""
    names, numbers = np.unique(colours, return_inverse=True)
    opacities = [0 if name == _OTHER_COLOUR else _OPACITY for name in names]
    palette = [(*bytes.fromhex(name[1:]), opacity) for name, opacity in zip(names, opacities, strict=True)]
    rgba = np.array([*palette, (255, 255, 255, 255)], np.uint8)  # and last, where there is no cell
    scenes = sorted(by_scene(result), key=lambda scene: -np.count_nonzero(colours[scene.rows] != _OTHER_COLOUR))
    plans = []
    for scene in scenes[:_MAX_MAPS]:
        cells = Image.fromarray(rgba[scene.painted(numbers, len(names))])
        (left, top), (right, bottom) = scene.to_pixels(np.array([(0, 0), cells.size])).astype(int).tolist()
        ground = thumbnail(
            replace(scene.stored.picture, window=Window(left, top, right - left, bottom - top)), _MAP_SIDE
        )
        ground = ground or resize_to_fit(Image.new("RGB", cells.size, _OTHER_COLOUR), _MAP_SIDE)
        cells = cells.resize(ground.size, Image.Resampling.NEAREST)
        cells = ImageOps.flip(cells) if scene.stored.scene.look.mirrored else cells
        ground.paste(cells, mask=cells)
        plans.append(_plan(ground, scene.stored, len(scenes)))
    return plans


def _plans_of_objects(result: Result) -> list[dict[str, Any]]:
    """Return a picture of each of the scenes that have most objects, with a mark on each."""
    reader = result.state.view.reader
    grid = tile_grid(reader)
    in_scenes = result.objects.only(np.isin(result.items[result.objects.rows], grid.items))
    files = grid.files[grid.indices_of(result.items[in_scenes.rows])]
    counts = Counter(files.tolist())
    plans: list[dict[str, Any]] = []
    for file, _ in counts.most_common(_MAX_MAPS):
        (stored,) = stored_scenes(reader, file)
        tiles = grid.indices_of(np.intersect1d(result.items, grid.items[grid.files == file]))
        start, end = grid.starts[tiles].min(axis=0), (grid.starts + grid.sizes)[tiles].max(axis=0)
        marks = object_marks(in_scenes.places[files == file].tolist())
        picture = replace(stored.picture, window=Window(*start.tolist(), *(end - start).tolist()), marks=marks)
        if ground := thumbnail(picture, _MAP_SIDE):
            plans.append(_plan(ground, stored, len(counts)) | {"legend": {}})
    return plans


def _plan(picture: Image.Image, stored: StoredScene, scene_count: int) -> dict[str, Any]:
    others = f"This is one of {scene_count:,} scenes." if scene_count > _MAX_MAPS else None
    caption = ". ".join(filter(None, [stored.id, stored.scene.date, others]))
    return {"picture": data_url(picture, "jpeg"), "caption": caption}
