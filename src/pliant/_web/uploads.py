"""Dropped and pasted images. They are kept in memory, the latest few, and never enter the collection."""

import hashlib
import tempfile
from dataclasses import dataclass
from pathlib import Path

from pliant._base.errors import PliantError, gist
from pliant._base.vectors import Floats
from pliant._collection.facade import Collection
from pliant._output.previews import jpeg
from pliant._sources.pictures import fitted, loose_picture, read_picture
from pliant._sources.scenes.headers import driver
from pliant._web import limits


@dataclass(frozen=True)
class Upload:
    vector: Floats
    thumbnail: bytes


class Uploads:
    def __init__(self, collection: Collection) -> None:
        self._collection, self._held = collection, dict[str, Upload]()

    def __getitem__(self, key: str) -> Upload:
        if (upload := self._held.get(key)) is None:
            raise PliantError("The uploaded example is no longer on the server. Drop or paste it again.")
        return upload

    def add(self, data: bytes) -> str:
        key = hashlib.sha256(data).hexdigest()[:24]
        self._held[key] = self._held.pop(key) if key in self._held else self._embed(data)
        if len(self._held) > limits.UPLOADS_KEPT:
            del self._held[next(iter(self._held))]
        return key

    def _embed(self, data: bytes) -> Upload:
        """The suffix comes from the content, and is never that of a VRT, which names other files."""
        encoder = self._collection._encoder
        size = encoder.preprocess.decode_size
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "upload")).write_bytes(data)
            file = file.rename(file.with_suffix({"GTiff": ".tif", "JP2OpenJPEG": ".jp2"}.get(driver(file) or "", "")))
            try:
                image = read_picture(loose_picture(file, self._collection._looks(), limits.UPLOAD_PIXELS), size)
            except PliantError as error:
                raise PliantError(f"Cannot use that file: {gist(error).replace(folder, '')}.") from error
        return Upload(encoder.embed_image(image), jpeg(fitted(image, 320)))
