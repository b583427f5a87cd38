"""Fetching a data set's archive, on request only."""

import hashlib
import http.client
import tempfile
import urllib.request
import zipfile
from collections.abc import Callable
from pathlib import Path

from pliant._base.errors import PliantError, gist
from pliant._sources.datasets.registry import Dataset


def download(dataset: Dataset, folder: Path, progress: Callable[[str, int, int], None]) -> None:
    """Unpack the data set as `folder`, which appears only once it is whole and its checksum is right."""
    if not dataset.url:
        raise PliantError(f"{dataset.title} has no direct download. {dataset.directions}")
    if folder.exists():
        raise PliantError(f"{folder} already exists. Index it, or choose a new folder.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".download-", dir=folder.parent) as work:
        archive, digest = Path(work, "archive.zip"), hashlib.md5(usedforsecurity=False)
        try:
            with urllib.request.urlopen(dataset.url, timeout=60) as response, archive.open("wb") as file:
                megabytes = int(response.headers.get("Content-Length") or 0) >> 20
                while block := response.read(1 << 20):
                    digest.update(block)
                    file.write(block)
                    progress("Downloading, MB", file.tell() >> 20, megabytes)
        except (OSError, http.client.HTTPException) as error:
            raise PliantError(
                f"Cannot download {dataset.url}: {gist(error)}. Try again, or fetch it yourself."
            ) from error
        if digest.hexdigest() != dataset.md5:
            raise PliantError(
                f"The download of {dataset.title} has the MD5 {digest.hexdigest()}, not {dataset.md5}, "
                "so it was discarded. Try again."
            )
        with zipfile.ZipFile(archive) as packed:
            packed.extractall(Path(work, "unpacked"))
        Path(work, "unpacked").rename(folder)
