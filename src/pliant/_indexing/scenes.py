"""The scenes of an indexing run: their stretches, their tiles as jobs, and storing what comes back.

A scene is marked unfinished until every tile is dealt with, so the next run goes on with those that are missing.
The modules that need rasterio are imported inside functions, so that indexing photos never loads it.
"""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from pliant._base.errors import PliantError, gist
from pliant._base.scene import Picture, Scene, is_address
from pliant._base.vectors import Floats
from pliant._encoders.encoder import Encoder
from pliant._indexing.pipeline import Job
from pliant._indexing.report import IndexReport, record_note, record_skip, record_stored
from pliant._sources.images import BadImageError
from pliant._sources.scenes.headers import SCENE_SUFFIXES, is_scene
from pliant._sources.scenes.identity import content_digest, digest_extras
from pliant._sources.scenes.tiling import Grid, Tiling
from pliant._store import scenes as store
from pliant._store.survey import Survey
from pliant._store.writer import Entry, Writer

Stretch = tuple[float, float]  # the values that are drawn as black and as white

_STRETCH_SAMPLE_SIZE = 64  # scenes from which one shared stretch is estimated
_FALLBACK_STRETCH = (0, 1)  # for a scene whose values give no range
_MAX_CONSECUTIVE_FAILURES = 20  # tiles of a scene on the web, after which its server is given up on


def is_scene_entry(entry: Entry) -> bool:
    """Return whether a file is to be indexed as a scene, and not as a plain image."""
    if is_address(entry.location):
        return True
    if not entry.path.lower().endswith(SCENE_SUFFIXES):
        return False
    has_tile_size = bool(entry.source.tiling.get("tile"))
    return is_scene(Path(entry.location), has_tile_size)


class _Layout(NamedTuple):
    """A scene as its header describes it, its tiles, and what to tell the user about it."""

    scene: Scene
    grid: Grid
    notes: list[str]


@dataclass
class _Reservoir:
    """A uniform random sample of a stream of scenes, by reservoir sampling (Algorithm R)."""

    scenes: list[tuple[str, Scene]] = field(default_factory=list)  # each with its location
    offered: int = 0

    def offer(self, location: str, scene: Scene, rng: random.Random) -> None:
        if self.offered < _STRETCH_SAMPLE_SIZE:
            self.scenes.append((location, scene))
        elif (index := rng.randint(0, self.offered)) < _STRETCH_SAMPLE_SIZE:
            self.scenes[index] = (location, scene)
        self.offered += 1


@dataclass
class _SceneState:
    """The bookkeeping of a scene whose tiles are being embedded."""

    entry: Entry
    scene: Scene
    file: int
    had_tiles: bool  # before this run
    altered: bool  # this run has added or dropped tiles, or changed their footprints
    reported: bool  # the report counts it already, as moved
    open_jobs: int = 0  # made, and not yet stored
    all_jobs_made: bool = False
    failures: int = 0
    consecutive_failures: int = 0

    @property
    def is_given_up(self) -> bool:
        return self.consecutive_failures >= _MAX_CONSECUTIVE_FAILURES and is_address(self.entry.location)


class _TileTag(NamedTuple):
    """The `Job.tag` of a tile."""

    state: _SceneState
    part: str


class SceneRun:
    """The part of an indexing run that deals with scenes.

    Call `count_tiles` for every scene first, then `jobs` for each, and pass the finished jobs to `store_tiles`.
    """

    def __init__(self, writer: Writer, survey: Survey, encoder: Encoder, report: IndexReport) -> None:
        self._writer = writer
        self._survey = survey
        self._encoder = encoder
        self._report = report
        self._samples: dict[tuple[int, str], _Reservoir] = defaultdict(_Reservoir)  # by source id and kind of scene
        self._rng = random.Random(0)
        self.tiles_without_job = 0  # were counted, but are stored already or were given up on

    def count_tiles(self, entry: Entry) -> int:
        """Return the number of tiles in a scene, and offer the scene to the sample that decides its stretch."""
        with suppress(PliantError, OSError):  # `jobs` will meet the same error, and report it
            scene, grid, _ = self._lay_out(entry)
            sample = self._samples[entry.source.id, scene.look.kind]
            sample.offer(entry.location, scene, self._rng)
            return len(grid)
        return 0

    def jobs(self, entry: Entry, *, moved: bool) -> Iterator[Job]:
        """Yield a job for each tile of a scene that is not stored. The report counts a `moved` scene already."""
        try:
            scene, grid, notes = self._lay_out(entry)
            stretch = self._choose_stretch(entry, scene)
            extras = digest_extras(entry.location, scene.look)
            scene = replace(scene, look=replace(scene.look, stretch=stretch, extras=extras))
            state = self._begin(entry, scene, grid, reported=moved)
        except (PliantError, OSError) as error:
            record_skip(self._report, entry.key, gist(error))
            if isinstance(error, BadImageError) and self._writer.remove_damaged(entry):
                self._report.removed += 1
            return
        for note in notes:
            record_note(self._report, entry.key, note)
        for part, window in grid:
            if store.has_tile(self._writer, state.file, part) or state.is_given_up:
                self.tiles_without_job += 1
            else:
                state.open_jobs += 1
                yield Job(Picture(entry.location, scene, window), tag=_TileTag(state, part))
        state.all_jobs_made = True
        self._finish_if_complete(state)

    def store_tiles(self, jobs: Iterable[Job]) -> None:
        """Store finished jobs with their footprints, within the caller's transaction."""
        from pliant._sources.scenes.ground import footprints

        jobs_by_file: dict[int, list[Job]] = defaultdict(list)
        for job in jobs:
            jobs_by_file[job.tag.state.file].append(job)
        for scene_jobs in jobs_by_file.values():
            state: _SceneState = scene_jobs[0].tag.state
            windows = [state.scene.window(job.tag.part) for job in scene_jobs]
            for job, corners in zip(scene_jobs, footprints(state.scene, windows), strict=True):
                self._store_tile(job, corners)
                state.open_jobs -= 1
                self._finish_if_complete(state)

    def _store_tile(self, job: Job, corners: Floats | None) -> None:
        state, part = job.tag
        key = state.entry.key + part
        if job.error:
            record_skip(self._report, key, gist(job.error))
            state.failures += 1
            state.consecutive_failures += 1
            return
        state.consecutive_failures = 0
        if self._survey.clashes(state.entry, part):
            record_skip(self._report, key, "another file has its id")
            state.failures += 1
        elif job.vector is None:
            self._report.tiles_left_out += 1
        else:
            self._writer.put_part(state.file, state.entry, part, job.vector)
            item = self._writer.item(key)
            assert item is not None
            store.set_footprint(self._writer, item, corners)
            self._report.tiles_added += 1
            state.altered = True

    def _finish_if_complete(self, state: _SceneState) -> None:
        """Once a scene has no job left, count it in the report, and mark it finished unless a tile failed."""
        if state.open_jobs or not state.all_jobs_made:
            return
        if not state.failures:
            self._writer.restamp_file(state.file, state.entry)
            if not store.has_any_tile(self._writer, state.file):
                record_note(self._report, state.entry.key, "has no tile with enough valid pixels")
        if state.reported:
            return
        if state.had_tiles and not state.altered:
            self._report.unchanged += 1
        elif state.altered or not state.failures:
            record_stored(self._report, replaced=state.had_tiles)

    def _lay_out(self, entry: Entry) -> _Layout:
        """Read a scene's header, and cut the scene by its source's tiling."""
        from pliant._sources.scenes.describe import describe
        from pliant._sources.scenes.ground import metres_per_pixel

        tiling = Tiling.from_dict(entry.source.tiling)
        scene, notes = describe(entry.location, tiling.bands)
        scene = replace(scene, look=replace(scene.look, min_valid=tiling.min_valid))
        model_size = self._encoder.preprocess.size
        resolution = metres_per_pixel(scene) if tiling.metres else None
        size = tiling.size(model_size, resolution)
        grid = Grid.over(scene, size, tiling.overlap)
        if grid.size and grid.size < size / 2:
            notes = [*notes, f"is narrow, so its tiles have only {grid.size} pixels"]
        return _Layout(scene, grid, notes)

    def _choose_stretch(self, entry: Entry, scene: Scene) -> Stretch | None:
        """Return the stretch to draw a scene with: its source's, else its own, or None if it needs none."""
        from pliant._sources.scenes.render import find_stretch

        if shared := self._shared_stretch(entry, scene):
            return shared
        if not scene.look.needs_stretch:
            return None
        return find_stretch([(entry.location, scene)]) or _FALLBACK_STRETCH

    def _shared_stretch(self, entry: Entry, scene: Scene) -> Stretch | None:
        """Return and record the stretch that a source's scenes of this kind share. An estimate, once made, stays."""
        from pliant._sources.scenes.render import find_stretch

        source = entry.source
        kind = scene.look.kind
        requested = Tiling.from_dict(source.tiling).stretch
        recorded = self._writer.stretches(source)
        stretch: Stretch | None
        if isinstance(requested, tuple) and (scene.look.needs_stretch or _suits_bytes(requested)):
            stretch = requested
        elif not scene.look.needs_stretch or requested == "scene":
            stretch = None
        else:
            sample = self._samples[source.id, kind].scenes
            stretch = recorded.get(kind) or find_stretch(sample) or find_stretch([(entry.location, scene)])
        if kind not in recorded or recorded[kind] != stretch:
            store.set_stretch(self._writer, source, kind, stretch)
        return stretch

    def _begin(self, entry: Entry, scene: Scene, grid: Grid, *, reported: bool) -> _SceneState:
        """Store a scene as unfinished, drop its outdated tiles, and correct the footprints of the others."""
        from pliant._sources.scenes.ground import footprints

        sha256 = content_digest(entry.location)
        with self._writer.transaction():
            update = store.begin_scene(self._writer, entry, sha256, scene, grid.has)
            if update.stale_footprints:
                for stored in store.stored_scenes(self._writer, update.file):
                    items, windows = store.tiles_of(self._writer, stored)
                    for item, corners in zip(items.tolist(), footprints(scene, windows), strict=True):
                        store.set_footprint(self._writer, item, corners)
        kept_tiles = store.has_any_tile(self._writer, update.file)
        return _SceneState(
            entry,
            scene,
            update.file,
            had_tiles=update.dropped_tiles or kept_tiles,
            altered=update.dropped_tiles or update.stale_footprints,
            reported=reported,
        )


def _suits_bytes(stretch: Stretch) -> bool:
    """Return whether a range makes sense for 8-bit values. One such as 0 to 0.3, or 0 to 3000, is for other scenes."""
    black, white = stretch
    return black >= 0 and 1 < white <= 255
