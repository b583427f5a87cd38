"""Settling the files whose content is already stored: touched, moved or copied."""

import os
from dataclasses import replace
from functools import cache

from pliant._base.errors import PliantError
from pliant._indexing.pipeline import READERS, in_threads
from pliant._indexing.report import IndexReport, Progress
from pliant._indexing.scenes import is_scene_entry
from pliant._sources.folders import has_images
from pliant._sources.scenes.identity import content_digest
from pliant._store.scenes import was_scene
from pliant._store.survey import FAMILIAR, HASHED, MOVED, Pending, Survey
from pliant._store.writer import Writer


def recognise(writer: Writer, survey: Survey, report: IndexReport, progress: Progress) -> None:
    done, total = 0, survey.count(FAMILIAR)
    for page in survey.pages(FAMILIAR):
        hashes = list(in_threads(_hash, page, READERS))
        with writer.transaction():
            for pending, sha256 in zip(page, hashes, strict=True):
                stored = survey.stored(pending.entry)
                if stored and stored[1] == sha256 and _is_or_was_scene(writer, pending, stored[0]):
                    continue  # what lies beside it may have changed, and its tiles stay if they still hold
                if stored and stored[1] == sha256:
                    writer.restamp_file(stored[0], pending.entry)
                    survey.settle(pending)
                    report.unchanged += 1
                elif sha256 and not survey.clashes(pending.entry):
                    survey.set_hash(pending, sha256)
        done += len(page)
        progress("Comparing", done, total)
    with writer.transaction():
        _move(writer, survey, report)
        for pending in survey.each(HASHED):
            twin = None if is_scene_entry(pending.entry) else survey.twin(pending.entry, pending.sha256)
            if twin and (vector := writer.vector(twin)) is not None:
                report._stored(writer.put_file(pending.entry, pending.sha256, vector))
                survey.settle(pending)


def _move(writer: Writer, survey: Survey, report: IndexReport) -> None:
    """All movers step aside first, so that files can swap names or be renumbered."""
    folders, mounted = {source.id: source.folder for source in writer.sources()}, cache(has_images)

    def has_left(source: int, path: str) -> bool:
        return mounted(folders[source]) and not os.path.lexists(folders[source] / path)

    for pending in survey.each(HASHED):
        imported = writer.item(pending.entry.key) is not None and not survey.stored(pending.entry)
        if not imported:
            survey.claim_origin(pending, has_left)
    for pending in survey.each(MOVED):
        writer.move_file(
            pending.origin, replace(pending.entry, path=f"/\n{pending.origin}")
        )  # no file or id is so named
    for pending in survey.each(MOVED):
        if overwritten := survey.stored(pending.entry):
            writer.remove_file(overwritten[0])
            report.removed += 1
        if _is_or_was_scene(writer, pending, pending.origin):  # its new name or source may give it another date or look
            writer.move_file(pending.origin, replace(pending.entry, stamp=""))
        else:
            writer.move_file(pending.origin, pending.entry)
            survey.settle(pending)
        report.moved += 1


def _is_or_was_scene(writer: Writer, pending: Pending, file: int) -> bool:
    return was_scene(writer, file) or is_scene_entry(pending.entry)


def _hash(pending: Pending) -> bytes | None:
    try:
        return content_digest(pending.entry.location)
    except (OSError, PliantError):
        return None  # reading it to embed it will meet the same error, and report it
