"""The scenes of an indexing run: their stretches, their tiles as jobs, and storing what comes back.

A scene is marked unfinished until every tile is settled, so the next run goes on with those that are missing.
"""

import random
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pliant._base.errors import PliantError, gist
from pliant._base.scene import Picture, Scene, is_address
from pliant._encoders.encoder import Encoder
from pliant._indexing.pipeline import Job
from pliant._indexing.report import IndexReport
from pliant._sources.images import BadImageError
from pliant._sources.scenes.headers import SCENE_SUFFIXES, is_scene
from pliant._sources.scenes.identity import content_digest, digest_extras
from pliant._sources.scenes.tiling import Grid, Tiling
from pliant._store import scenes as store
from pliant._store.survey import Survey
from pliant._store.writer import Entry, Writer

_SAMPLED = 64  # scenes, for one stretch
_MOST_FAILURES = 20  # in a row, before a server is given up on


def is_scene_entry(entry: Entry) -> bool:
    if is_address(entry.location):
        return True
    return entry.path.lower().endswith(SCENE_SUFFIXES) and is_scene(
        Path(entry.location), bool(entry.source.tiling.get("tile"))
    )


@dataclass
class Progressing:
    """A scene whose tiles are out."""

    entry: Entry
    scene: Scene
    file: int
    had_tiles: bool
    altered: bool
    out: int = 1  # one more than the jobs that are out, until the last has been made
    counted: bool = False
    failures: int = 0
    in_a_row: int = 0


class SceneRun:
    def __init__(self, writer: Writer, survey: Survey, encoder: Encoder, report: IndexReport) -> None:
        self._writer, self._survey, self._encoder, self._report = writer, survey, encoder, report
        self._samples: dict[tuple[int, str], tuple[int, list[tuple[str, Scene]]]] = {}
        self._chance = random.Random(0)
        self.spared = 0  # of the tiles that `count` gave, those that needed no job

    def count(self, entry: Entry) -> int:
        """A scene's tiles. All scenes are counted before any is cut, which also draws the sample for their stretch."""
        with suppress(PliantError, OSError):  # `jobs` will meet the same error, and report it
            scene, grid, _ = self._lay_out(entry)
            seen, sample = self._samples.get(key := (entry.source.id, scene.look.kind), (0, []))
            if (place := seen if seen < _SAMPLED else self._chance.randint(0, seen)) < _SAMPLED:
                sample[place : place + 1] = [(entry.location, scene)]
            self._samples[key] = seen + 1, sample
            return len(grid)
        return 0

    def jobs(self, entry: Entry, moved: bool) -> Iterator[Job]:
        """A scene that has `moved` is counted already."""
        try:
            scene, grid, notes = self._lay_out(entry)
            stretch, extras = self._stretch(entry, scene), digest_extras(entry.location, scene.look)
            scene = replace(scene, look=replace(scene.look, stretch=stretch, extras=extras))
            state = self._begin(entry, scene, grid, content_digest(entry.location))
        except (PliantError, OSError) as error:
            self._report._skip(entry.key, gist(error))
            if isinstance(error, BadImageError):
                self._report.removed += self._writer.remove_damaged(entry)
            return
        state.counted = moved
        self._report.notes += [{"path": entry.key, "note": note} for note in notes]
        for part, window in grid:
            if store.has_tile(self._writer, state.file, part) or (
                state.in_a_row >= _MOST_FAILURES and is_address(entry.location)
            ):
                self.spared += 1
            else:
                state.out += 1
                yield Job(Picture(entry.location, scene, window), (state, part))
        self._settle(state)

    def commit(self, jobs: Iterable[Job]) -> None:
        """Within the caller's transaction."""
        from pliant._sources.scenes.ground import footprints

        by_scene: dict[int, list[Job]] = {}
        for job in jobs:
            by_scene.setdefault(job.ticket[0].file, []).append(job)
        for own in by_scene.values():
            state: Progressing = own[0].ticket[0]
            places = footprints(state.scene, [state.scene.window(job.ticket[1]) for job in own])
            for job, corners in zip(own, places, strict=True):
                entry, part = state.entry, job.ticket[1]
                state.in_a_row = state.in_a_row + 1 if job.error else 0
                if job.error or self._survey.clashes(entry, part):
                    self._report._skip(entry.key + part, gist(job.error) if job.error else "another file has its id")
                    state.failures += 1
                elif job.vector is None:
                    self._report.tiles_left_out += 1
                else:
                    self._writer.put_part(state.file, entry, part, job.vector)
                    store.set_footprint(self._writer, self._writer.item(entry.key + part) or 0, corners)
                    self._report.tiles_added += 1
                    state.altered = True
                self._settle(state)

    def _settle(self, state: Progressing) -> None:
        state.out -= 1
        if state.out:
            return
        if not state.failures:
            self._writer.restamp_file(state.file, state.entry)
        if not (state.failures or self._writer.value("SELECT 1 FROM items WHERE file = ?", state.file)):
            self._report.notes.append({"path": state.entry.key, "note": "has no tile with enough valid pixels"})
        if state.counted:
            return
        if state.had_tiles and not state.altered:
            self._report.unchanged += 1
        elif state.altered or not state.failures:
            self._report._stored(state.had_tiles)

    def _lay_out(self, entry: Entry) -> tuple[Scene, Grid, list[str]]:
        from pliant._sources.scenes.describe import describe
        from pliant._sources.scenes.ground import metres_a_pixel

        tiling = Tiling.from_dict(entry.source.tiling)
        scene, notes = describe(entry.location, tiling.bands)
        scene = replace(scene, look=replace(scene.look, min_valid=tiling.min_valid))
        size = tiling.size(self._encoder.preprocess.size, metres_a_pixel(scene) if tiling.metres else None)
        grid = Grid.over(scene, size, tiling.overlap)
        return (
            scene,
            grid,
            notes + [f"is narrow, so its tiles have only {grid.size} pixels"] * (2 * (grid.size or size) < size),
        )

    def _stretch(self, entry: Entry, scene: Scene) -> tuple[float, float] | None:
        """The source's for scenes of this kind. The first one found is recorded, and stays."""
        from pliant._sources.scenes.render import find_stretch

        source = entry.source
        asked, kind, recorded = Tiling.from_dict(source.tiling).stretch, scene.look.kind, self._writer.stretches(source)
        if isinstance(asked, tuple) and (scene.look.deep or (asked[0] >= 0 and 1 < asked[1] <= 255)):
            stretch: tuple[float, float] | None = asked
        elif not scene.look.deep or asked == "scene":
            stretch = None
        else:
            sample = self._samples.get((source.id, kind), (0, []))[1]
            stretch = recorded.get(kind) or find_stretch(sample) or find_stretch([(entry.location, scene)])
        if kind not in recorded or recorded[kind] != stretch:
            store.set_stretch(self._writer, source, kind, stretch)
        return stretch or (find_stretch([(entry.location, scene)]) or (0, 1) if scene.look.deep else None)

    def _begin(self, entry: Entry, scene: Scene, grid: Grid, sha256: bytes) -> Progressing:
        from pliant._sources.scenes.ground import footprints

        with self._writer.transaction():
            file, dropped, moved = store.begin_scene(self._writer, entry, sha256, scene, grid.has)
            for stored in store.stored_scenes(self._writer, file) if moved else []:
                items, windows = store.tiles_of(self._writer, stored)
                for item, corners in zip(items.tolist(), footprints(scene, windows), strict=True):
                    store.set_footprint(self._writer, item, corners)
        kept = bool(self._writer.value("SELECT 1 FROM items WHERE file = ?", file))
        return Progressing(entry, scene, file, dropped or kept, dropped or moved)
