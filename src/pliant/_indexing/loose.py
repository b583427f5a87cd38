"""Embedding files that belong to no collection."""

import os
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from pliant._base.errors import PliantError, gist
from pliant._base.progress import Progress
from pliant._base.scene import Picture
from pliant._base.vectors import Floats
from pliant._encoders.encoder import Encoder
from pliant._indexing.pipeline import Job, embed_jobs
from pliant._indexing.sources import require_images
from pliant._io.folders import FoundFile, walk
from pliant._io.images import to_rgb
from pliant._io.pictures import SourceLooks, external_picture


class EmbeddedFiles(NamedTuple):
    """The result of `embed_loose`."""

    paths: list[str]
    vectors: Floats  # (n, d), a row for each path
    skipped: list[dict[str, str]]  # a `path` and a `reason` for each file that could not be read


def embed_loose(paths: Sequence[Path], encoder: Encoder, progress: Progress, known: SourceLooks = ()) -> EmbeddedFiles:
    """Embed these images, and the images in these folders. It is an error if none can be read.

    `known` holds a collection's tilings and stretches, so that a scene is drawn like the collection's own.
    """
    files, skipped = _list_files(paths)
    jobs = (Job(_picture_of(file, known)) for file in files)
    embedded = []
    vectors = []
    with closing(embed_jobs(encoder, jobs, len(files))) as finished:
        for done, job in enumerate(finished, 1):
            if job.error:
                skipped.append({"path": job.picture.location, "reason": gist(job.error)})
            else:
                embedded.append(job.picture.location)
                vectors.append(job.vector)
            progress("Embedding", done, len(files))
    if not embedded:
        first = skipped[0]
        raise PliantError(f"Cannot read {first['path']}: {first['reason']}.")
    return EmbeddedFiles(embedded, np.array(vectors), skipped)


def embed_all(images: Any, encoder: Encoder, known: SourceLooks) -> Floats:
    """Return the unit vectors (n, d) of one file or Pillow image, or of n. It is an error if any cannot be read."""
    is_one = isinstance(images, str | os.PathLike | Image.Image) or not isinstance(images, Iterable)
    listed = [images] if is_one else list(images)
    for image in listed:
        if not isinstance(image, str | os.PathLike | Image.Image):
            raise PliantError(f"An image is the path of a file or a Pillow image, and not a {type(image).__name__}.")

    def job_of(image: Any) -> Job:
        if isinstance(image, Image.Image):
            return Job(Picture("a Pillow image"), pixels=encoder.preprocess.pixels(to_rgb(image)))
        return Job(_picture_of(Path(image), known))

    vectors = []
    with closing(embed_jobs(encoder, map(job_of, listed), len(listed))) as finished:
        for job in finished:
            if job.vector is None:
                raise PliantError(f"Cannot read {job.picture.location}: {job.error or 'it has too few valid pixels'}.")
            vectors.append(job.vector)
    return np.array(vectors, np.float32).reshape(len(listed), encoder.card.dim or -1)


def _list_files(paths: Sequence[Path]) -> tuple[list[Path], list[dict[str, str]]]:
    """Return the files at or under these paths, and a `path` and a `reason` for whatever could not be reached."""
    files = []
    skipped = []
    for path in paths:
        if path.is_file():
            files.append(path)
            continue
        if not path.exists():
            raise PliantError(f"There is no file or folder {path}.")
        for found in walk(require_images(path)):
            if isinstance(found, FoundFile):
                files.append(path / found.path)
            else:
                skipped.append({"path": str(path / found.path), "reason": found.reason})
    return files, skipped


def _picture_of(file: Path, known: SourceLooks) -> Picture:
    try:
        return external_picture(file, known)
    except (PliantError, OSError):
        return Picture(str(file))  # reading it as a plain image will fail too, and give the reason to report
