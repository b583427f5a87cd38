"""Dealing with the pending files whose content is already stored, so that they are not embedded again."""

import os
from collections import defaultdict
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from pliant._base.errors import PliantError
from pliant._base.miniatures import correlations_by_orientation, is_retouch
from pliant._base.progress import Progress
from pliant._base.scene import Picture, is_file
from pliant._geo.scenes.identity import content_digest
from pliant._indexing.pipeline import READER_THREADS, batches, in_threads
from pliant._indexing.report import IndexReport, record_stored
from pliant._indexing.scenes import is_scene_entry
from pliant._io.folders import has_images
from pliant._io.images import suffix_of, was_misread
from pliant._io.photos.raw import twin_suffixes
from pliant._io.pictures import read_miniature
from pliant._store.parking import own_ticket
from pliant._store.scenes import is_stored_as_scene
from pliant._store.survey import Pending, Subset, Survey
from pliant._store.writer import Entry, Writer

_MINIATURES_AT_A_TIME = 256
_SAME_SHOT_CORRELATION = 0.8  # of the miniatures of a RAW file and its JPEG


def recognise(writer: Writer, survey: Survey, report: IndexReport, progress: Progress) -> None:
    """Hash the pending files that have the size of a stored one, and record those that were touched, moved or copied.

    Such images stop being pending. Scenes stay pending, since their tiles have to be checked.
    """
    total = survey.count(Subset.KNOWN_SIZE)
    done = 0
    for page in survey.pages(Subset.KNOWN_SIZE):
        hashes = list(in_threads(_hash, page, READER_THREADS))
        with writer.transaction():
            for pending, sha256 in zip(page, hashes, strict=True):
                if sha256 is not None:
                    _record_hash(writer, survey, report, pending, sha256)
        done += len(page)
        progress("Comparing", done, total)
    with writer.transaction():
        _find_moves(writer, survey)
        _apply_moves(writer, survey, report)
        _hand_over_to_twins(writer, survey)
        _store_copies(writer, survey, report)


def queue_misread_images(writer: Writer, survey: Survey, report: IndexReport) -> None:
    """Make pending those stored images that an earlier release drew wrongly. Each image is looked at only once."""
    for page in survey.outdated_images():
        verdicts = list(in_threads(_was_misread, [entry for _, entry in page], READER_THREADS))
        with writer.transaction():
            for (file, entry), is_wrong in zip(page, verdicts, strict=True):
                if is_wrong:
                    survey.add_pending(entry)
                    report.unchanged = max(report.unchanged - 1, 0)
                elif is_wrong is not None:
                    writer.set_revision(file)


def add_missing_miniatures(writer: Writer, survey: Survey, progress: Progress) -> None:
    """Make the miniatures that unchanged local items lack, if they have labels or answers to lose."""
    items = survey.without_miniatures()
    done = 0
    for page in batches(items, _MINIATURES_AT_A_TIME):
        pictures = {item: record.picture for item, record in zip(page, writer.describe(page), strict=True)}
        local = {item: picture for item, picture in pictures.items() if picture and is_file(picture.location)}
        miniatures = list(in_threads(read_miniature, local.values(), READER_THREADS))
        with writer.transaction():
            for item, miniature in zip(local, miniatures, strict=True):
                writer.set_miniature(item, miniature)
        done += len(page)
        progress("Reading labelled images", done, len(items))


def _was_misread(entry: Entry) -> bool | None:
    """Return None if the file cannot be read now."""
    try:
        return was_misread(Path(entry.location))
    except (OSError, PliantError):
        return None


def _hash(pending: Pending) -> bytes | None:
    """Return a file's SHA-256, or None if it cannot be read. Embedding will meet the same error, and report it."""
    try:
        return content_digest(pending.entry.location)
    except (OSError, PliantError):
        return None


def _record_hash(writer: Writer, survey: Survey, report: IndexReport, pending: Pending, sha256: bytes) -> None:
    """Finish an image that was only touched. Keep the hash of any other content, which may be a move or a copy."""
    stored = survey.stored_file(pending.entry)
    if stored is None or stored.sha256 != sha256:
        if not survey.clashes(pending.entry):
            survey.set_hash(pending, sha256)
        return
    if _is_or_was_scene(writer, pending, stored.id):
        return  # the files beside it may have changed; the tiles that are still right will be kept
    writer.restamp_file(stored.id, pending.entry)
    survey.mark_done(pending)
    report.unchanged += 1


def _find_moves(writer: Writer, survey: Survey) -> None:
    """Match each hashed file with a stored file that has moved to its path, if there is one."""
    folders = {source.id: source.folder for source in writer.sources()}
    is_mounted = cache(has_images)

    def has_left(source: int, path: str) -> bool:
        folder = folders[source]
        return is_mounted(folder) and not os.path.lexists(folder / path)

    def may_move(pending: Pending) -> bool:
        key_is_imported = writer.item(pending.entry.key) is not None and survey.stored_file(pending.entry) is None
        has_returned = own_ticket(writer, pending.entry.key, pending.sha256) is not None  # as its twin has left
        return not (key_is_imported or has_returned)

    survey.find_moves(has_left, may_move, partial(_still_shows, writer))


def _still_shows(writer: Writer, file: int, entry: Entry) -> bool:
    """Whether the image at an entry is a retouch of a stored file's picture."""
    old = writer.miniature_of_file(file)
    new = None if old is None else read_miniature(Picture(entry.location))
    return old is not None and new is not None and is_retouch(old, new)


def _apply_moves(writer: Writer, survey: Survey, report: IndexReport) -> None:
    """Give the moved files their new paths. All get a temporary path first, so that files can swap names."""
    for pending in survey.pending(Subset.MOVED):
        temporary_path = f"/\n{pending.origin}"  # no real path or id can look like this
        writer.move_file(pending.origin, replace(pending.entry, path=temporary_path))
    for pending in survey.pending(Subset.MOVED):
        if overwritten := survey.stored_file(pending.entry):
            writer.remove_file(overwritten.id)
            report.removed += 1
        if _is_or_was_scene(writer, pending, pending.origin):
            # It stays pending and unfinished, since its new name or source may give it another date or look.
            writer.move_file(pending.origin, replace(pending.entry, stamp=""))
        else:
            writer.move_file(pending.origin, pending.entry)
            survey.mark_done(pending)
        report.moved += 1


def _hand_over_to_twins(writer: Writer, survey: Survey) -> None:
    """When a picture comes back with another extension, give it the old file's item, labels and answers.

    That is so when it was converted, or when a JPEG takes the place of its RAW file or the reverse.
    """
    gone: dict[tuple[int, str], dict[int, str]] = defaultdict(dict)  # the files' suffixes, by their source and stem
    for file, source, path in survey.gone_files():
        gone[source, _stem(path)][file] = suffix_of(path)
    for pending in survey.pending() if gone else ():
        entry = pending.entry
        namesakes = gone.get((entry.source.id, _stem(entry.path)), {})
        for file, suffix in namesakes.items():
            is_twin = suffix in twin_suffixes(entry.path)
            if writer.item(entry.key) is None and (is_twin or _still_shows(writer, file, entry)):
                writer.move_file(file, replace(entry, stamp=""))
                survey.keep(file)
                if is_twin:
                    _accept_other_rendering(writer, entry)
                del namesakes[file]
                break


def _stem(path: str) -> str:
    return path.lower().rpartition(".")[0]


def _accept_other_rendering(writer: Writer, entry: Entry) -> None:
    """Let a twin keep its labels and answers although it differs by more than a retouch, if it is of the same shot.

    A camera gives its JPEG other tones and colours than the RAW file has. It also uses its names again, in time.
    """
    item = writer.item(entry.key)
    if item is None or (new := read_miniature(Picture(entry.location))) is None:
        return
    old = writer.miniature(item)
    if old is None or correlations_by_orientation(old, new).max() >= _SAME_SHOT_CORRELATION:
        writer.set_miniature(item, new)


def _store_copies(writer: Writer, survey: Survey, report: IndexReport) -> None:
    """Store each image that is a copy of a stored one with that one's vector."""
    for pending in survey.pending(Subset.HASHED):
        if is_scene_entry(pending.entry):
            continue
        original = survey.identical_image(pending.entry, pending.sha256)
        if original is None:
            continue
        item, revision = original
        if (vector := writer.vector(item)) is not None:
            replaced = writer.put_file(pending.entry, pending.sha256, vector, writer.miniature(item), revision)
            record_stored(report, replaced=replaced)
            survey.mark_done(pending)


def _is_or_was_scene(writer: Writer, pending: Pending, file: int) -> bool:
    return is_stored_as_scene(writer, file) or is_scene_entry(pending.entry)
