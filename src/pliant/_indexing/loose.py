"""Embedding files that belong to no collection."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from pliant._base.errors import PliantError, gist
from pliant._base.vectors import Floats
from pliant._encoders.encoder import Encoder
from pliant._indexing.pipeline import embed_files
from pliant._indexing.report import Progress
from pliant._indexing.sources import require_images
from pliant._sources.folders import Found, walk
from pliant._store.reader import Source
from pliant._store.writer import Entry


def embed_loose(
    paths: Sequence[Path], encoder: Encoder, progress: Progress
) -> tuple[list[str], Floats, list[dict[str, str]]]:
    """The paths and vectors of these images and of those in these folders, and the files skipped."""
    here, files, skipped = Source(0, "", Path(), ""), [], []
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
    names, vectors = [], []
    with closing(embed_files((Entry(here, str(file), 0, "") for file in files), len(files), encoder)) as jobs:
        for done, job in enumerate(jobs, 1):
            if job.error:
                skipped.append({"path": job.entry.path, "reason": gist(job.error)})
            else:
                names.append(job.entry.path)
                vectors.append(job.vector)
            progress("Embedding", done, len(files))
    if not names:
        raise PliantError(f"Cannot read {skipped[0]['path']}: {skipped[0]['reason']}.")
    return names, np.array(vectors), skipped
