"""One indexing run: survey the sources, recognise known content, embed the rest, drop what is gone.

Every step commits as it goes and removal comes last, so a run that is cut short leaves a sound
collection, and the next run goes on from it.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial

from pliant._base.errors import gist
from pliant._base.scene import Picture
from pliant._encoders.encoder import Encoder
from pliant._indexing.pipeline import Embed, Job, embed_jobs
from pliant._indexing.recognise import recognise
from pliant._indexing.report import IndexReport, Progress
from pliant._indexing.scenes import SceneRun, is_scene_entry
from pliant._sources.folders import Found, Unreachable, visit, walk
from pliant._sources.images import BadImageError
from pliant._store.reader import Source
from pliant._store.survey import Survey
from pliant._store.writer import Entry, Writer

COMMIT_FILES = 64
COMMIT_SECONDS = 2.0


class IndexRun:
    def __init__(
        self,
        writer: Writer,
        encoder: Encoder,
        sources: Sequence[Source],
        progress: Progress,
        embed: Embed | None = None,
    ) -> None:
        self._embed_jobs = embed or partial(embed_jobs, encoder)
        self._writer, self._encoder, self._sources, self._progress = writer, encoder, sources, progress
        self._survey = Survey(writer, sources)
        self._report = IndexReport()
        self._scenes = SceneRun(writer, self._survey, encoder, self._report)

    def run(self) -> IndexReport:
        for source in self._sources:
            self._look_at(source)
        recognise(self._writer, self._survey, self._report, self._progress)
        self._embed()
        self._report.removed += self._survey.remove_gone()
        return self._report

    def _look_at(self, source: Source) -> None:
        obstacles: list[Unreachable] = []
        covered: set[str] = set()
        seen = 0

        def files() -> Iterator[tuple[str, int, str]]:
            nonlocal seen
            for found in walk(source.folder) if source.files is None else visit(source.folder, source.files):
                if isinstance(found, Found):
                    seen += 1
                    covered.update(
                        f.relative_to(source.folder).as_posix() for f in found.covers if f.is_relative_to(source.folder)
                    )
                    yield found.path, found.size, found.stamp
                else:
                    obstacles.append(found)

        self._report.unchanged += self._survey.compare(source, files(), covered)
        if not seen and not (obstacles and source.files):
            self._report._skip(str(source.folder), "the source is absent or has no images; its items are kept")
            return
        for obstacle in obstacles:
            self._survey.spare(source, obstacle.path)
            self._report._skip(source.prefix + obstacle.path, obstacle.reason)

    def _embed(self) -> None:
        files, total = self._survey.count(), 0
        for done, pending in enumerate(self._survey.each(), 1):
            if is_scene_entry(pending.entry):
                total += self._scenes.count(pending.entry) - 1
                self._progress("Reading headers", done, files)
        if not files:
            return
        if total:
            self._progress("Reading headers", files, files)
        total += files
        self._progress("Embedding", 0, total)
        batch: list[Job] = []
        due = time.monotonic() + COMMIT_SECONDS
        with closing(self._embed_jobs(self._jobs(), total)) as jobs:
            try:
                for done, job in enumerate(jobs, 1):
                    batch.append(job)
                    if len(batch) >= COMMIT_FILES or time.monotonic() >= due or done == total:
                        finished, batch, due = batch, [], time.monotonic() + COMMIT_SECONDS
                        self._commit(finished)
                    self._progress("Embedding", done, max(total - self._scenes.spared, done))
            except KeyboardInterrupt:
                self._commit(batch)
                raise
        self._commit(batch)

    def _jobs(self) -> Iterator[Job]:
        for pending in self._survey.each():
            if is_scene_entry(pending.entry):
                yield from self._scenes.jobs(pending.entry, bool(pending.origin))
            else:
                yield Job(Picture(pending.entry.location), pending.entry)

    def _commit(self, jobs: list[Job]) -> None:
        with self._writer.transaction():
            self._writer.complete_card(self._encoder.card)
            if tiles := [job for job in jobs if job.picture.scene]:
                self._scenes.commit(tiles)
            for job in (job for job in jobs if not job.picture.scene):
                entry: Entry = job.ticket
                if job.error:
                    self._report._skip(entry.key, gist(job.error))
                    if isinstance(job.error, BadImageError):  # its old vector is of a picture that is no more
                        self._report.removed += self._writer.remove_damaged(entry)
                elif self._survey.clashes(entry):
                    self._report._skip(entry.key, "a file of another source has the same id; rename one")
                elif job.vector is not None:
                    self._report._stored(self._writer.put_file(entry, job.sha256, job.vector))
