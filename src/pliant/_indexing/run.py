"""One indexing run: survey the sources, recognise known content, embed the rest, drop what is gone.

Every step commits as it goes and removal comes last, so a run that is cut short leaves a sound
collection, and the next run goes on from it.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing

from pliant._base.errors import gist
from pliant._encoders.encoder import Encoder
from pliant._indexing.pipeline import Job, embed_files
from pliant._indexing.recognise import recognise
from pliant._indexing.report import IndexReport, Progress
from pliant._sources.folders import Found, Unreachable, walk
from pliant._sources.images import BadImageError
from pliant._store.reader import Source
from pliant._store.survey import Survey
from pliant._store.writer import Writer

COMMIT_FILES = 64
COMMIT_SECONDS = 2.0


class IndexRun:
    def __init__(self, writer: Writer, encoder: Encoder, sources: Sequence[Source], progress: Progress) -> None:
        self._writer, self._encoder, self._sources, self._progress = writer, encoder, sources, progress
        self._survey = Survey(writer, sources)
        self._report = IndexReport()

    def run(self) -> IndexReport:
        for source in self._sources:
            self._look_at(source)
        recognise(self._writer, self._survey, self._report, self._progress)
        self._embed()
        self._report.removed += self._survey.remove_gone()
        return self._report

    def _look_at(self, source: Source) -> None:
        obstacles: list[Unreachable] = []
        seen = 0

        def files() -> Iterator[tuple[str, int, str]]:
            nonlocal seen
            for found in walk(source.folder):
                if isinstance(found, Found):
                    seen += 1
                    yield found.path, found.size, found.stamp
                else:
                    obstacles.append(found)

        self._report.unchanged += self._survey.compare(source, files())
        if not seen:
            self._report._skip(str(source.folder), "the source is absent or has no images; its items are kept")
            return
        for obstacle in obstacles:
            self._survey.spare(source, obstacle.path)
            self._report._skip(source.prefix + obstacle.path, obstacle.reason)

    def _embed(self) -> None:
        total = self._survey.count()
        if not total:
            return
        self._progress("Embedding", 0, total)
        batch: list[Job] = []
        due = time.monotonic() + COMMIT_SECONDS
        with closing(embed_files((pending.entry for pending in self._survey.each()), total, self._encoder)) as jobs:
            try:
                for done, job in enumerate(jobs, 1):
                    batch.append(job)
                    if len(batch) >= COMMIT_FILES or time.monotonic() >= due or done == total:
                        self._commit(batch)
                        batch, due = [], time.monotonic() + COMMIT_SECONDS
                    self._progress("Embedding", done, total)
            except KeyboardInterrupt:
                self._commit(batch)
                raise

    def _commit(self, jobs: list[Job]) -> None:
        with self._writer.transaction():
            self._writer.complete_card(self._encoder.card)
            for job in jobs:
                if job.error:
                    self._report._skip(job.entry.key, gist(job.error))
                    if isinstance(job.error, BadImageError):  # its old vector is of a picture that is no more
                        self._report.removed += self._writer.remove_damaged(job.entry)
                elif self._survey.clashes(job.entry):
                    self._report._skip(job.entry.key, "a file of another source has the same id; rename one")
                elif job.vector is not None:
                    self._report._stored(self._writer.put_file(job.entry, job.sha256, {"": job.vector}))
