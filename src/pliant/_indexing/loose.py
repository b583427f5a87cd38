"""Embedding files that belong to no collection."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from pliant._base.errors import PliantError, gist
from pliant._base.scene import Picture
from pliant._base.vectors import Floats
from pliant._encoders.encoder import Encoder
from pliant._indexing.pipeline import Job, embed_jobs
from pliant._indexing.report import Progress
from pliant._indexing.sources import require_images
from pliant._sources.folders import Found, walk
from pliant._sources.pictures import Looks, loose_picture


def embed_loose(
    paths: Sequence[Path], encoder: Encoder, progress: Progress, known: Looks = ()
) -> tuple[list[str], Floats, list[dict[str, str]]]:
    """The paths and vectors of these images and of those in these folders, and the files skipped."""
    files, skipped = [], []
    for path in paths:
        if path.is_file():
            files.append(path)
        elif not path.exists():
            raise PliantError(f"There is no file or folder {path}.")
        else:
            for found in walk(require_images(path)):
                if isinstance(found, Found):
                    files.append(path / found.path)
                else:
                    skipped.append({"path": str(path / found.path), "reason": found.reason})

    def job(file: Path) -> Job:
        try:
            return Job(loose_picture(file, known))
        except (PliantError, OSError):
            return Job(Picture(str(file)))  # read as an image, it fails with a reason of its own

    names, vectors = [], []
    with closing(embed_jobs(encoder, map(job, files), len(files))) as jobs:
        for done, finished in enumerate(jobs, 1):
            if finished.error:
                skipped.append({"path": finished.picture.location, "reason": gist(finished.error)})
            else:
                names.append(finished.picture.location)
                vectors.append(finished.vector)
            progress("Embedding", done, len(files))
    if not names:
        raise PliantError(f"Cannot read {skipped[0]['path']}: {skipped[0]['reason']}.")
    return names, np.array(vectors), skipped
