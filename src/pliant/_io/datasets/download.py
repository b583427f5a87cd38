"""Downloading and unpacking a data set's archive, which happens only when the user asks."""

import logging
import tempfile
from pathlib import Path

import pooch
import requests

from pliant._base.errors import PliantError, gist
from pliant._base.progress import Progress
from pliant._io.datasets.registry import Dataset

_MEGABYTE = 2**20
_TIMEOUT_SECONDS = 60


def download(dataset: Dataset, folder: Path, progress: Progress) -> None:
    """Download a data set and unpack it as `folder`, which appears only once it is complete and verified.

    `progress` is called with a caption, the megabytes received, and their total (0 if the server does not say).
    """
    if not dataset.url:
        raise PliantError(f"{dataset.title} has no direct download. {dataset.directions}")
    if folder.exists():
        raise PliantError(f"{folder} already exists. Index it, or choose a new folder.")

    folder.parent.mkdir(parents=True, exist_ok=True)
    # The work is done beside `folder`, so that the final rename stays within one file system.
    with tempfile.TemporaryDirectory(prefix=".download-", dir=folder.parent) as scratch:
        unpacked = Path(scratch, "unpacked")
        _fetch_and_unpack(dataset, unpacked, progress)
        unpacked.rename(folder)


def _fetch_and_unpack(dataset: Dataset, target: Path, progress: Progress) -> None:
    """Save the archive beside `target`, check it, and unpack it there."""
    pooch.get_logger().setLevel(logging.WARNING)  # or it would announce the scratch files
    try:
        pooch.retrieve(
            dataset.url,
            known_hash=f"md5:{dataset.md5}",
            path=target.parent,
            downloader=pooch.HTTPDownloader(_ProgressBar(progress), chunk_size=_MEGABYTE, timeout=_TIMEOUT_SECONDS),
            processor=pooch.Unzip(extract_dir=target.name),
        )
    except requests.RequestException as error:
        # The text of a failed connection is a nest of urllib3's objects.
        reason = "the connection failed" if type(error) is requests.ConnectionError else gist(error)
        raise PliantError(f"Cannot download {dataset.url}: {reason}. Try again, or fetch it yourself.") from error
    except ValueError as error:
        raise PliantError(
            f"The download of {dataset.title} does not have the MD5 {dataset.md5}, so it was discarded. Try again."
        ) from error


class _ProgressBar:
    """Takes the calls that pooch makes to a progress bar, in bytes, and reports them in megabytes."""

    def __init__(self, progress: Progress) -> None:
        self.total = 0  # pooch sets it
        self._received = 0
        self._progress = progress

    def update(self, byte_count: int) -> None:
        self._received += byte_count
        # pooch counts the last block as a whole one.
        received = min(self._received, self.total) if self.total else self._received
        self._progress("Downloading, MB", received // _MEGABYTE, self.total // _MEGABYTE)

    def reset(self) -> None:
        """pooch starts again at the end only to fill the bar, which is full already."""

    def close(self) -> None:
        """The caller owns the display."""
