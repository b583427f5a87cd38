"""What the routes of one server share: the collection, the uploaded examples, and the threads for slow work."""

import asyncio
import hashlib
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from starlette.exceptions import HTTPException

from pliant._base.cache import SharedCache
from pliant._base.errors import PliantError, gist
from pliant._base.vectors import Floats
from pliant._collection.collection import Collection
from pliant._geo.scenes.headers import detect_driver
from pliant._io.images import read_thinned
from pliant._io.pictures import read_picture, resize_to_fit
from pliant._output.previews import jpeg
from pliant._search.hits import Hits
from pliant._search.request import OPTIONS
from pliant._web import forms, limits
from pliant._web.basemap import Basemap
from pliant._web.leases import Leases

_KEY_LENGTH = 24  # hexadecimal digits
_THUMBNAIL_SIDE = 320
_KEPT_PIXELS = 4_000_000  # of a huge upload; far more than the model sees

# A scene's suffix comes from its content. It is never that of a VRT, which could name other files.
_SCENE_SUFFIXES = {"GTiff": ".tif", "JP2OpenJPEG": ".jp2"}


@dataclass(frozen=True)
class Upload:
    vector: Floats
    thumbnail: bytes


class Uploads:
    def __init__(self, collection: Collection) -> None:
        self._collection = collection
        self._uploads = SharedCache[str, Upload](limits.UPLOADS_KEPT)

    def __contains__(self, key: str) -> bool:
        return self._uploads.get(key) is not None

    def __getitem__(self, key: str) -> Upload:
        upload = self._uploads.get(key)
        if upload is None:
            raise PliantError("The uploaded example is no longer on the server. Drop or paste it again.")
        return upload

    def add(self, data: bytes) -> str:
        """Embed an image's bytes, and return the key by which it is known."""
        key = hashlib.sha256(data).hexdigest()[:_KEY_LENGTH]
        self._uploads.get_or_make(key, lambda: self._embed(data))
        return key

    def _embed(self, data: bytes) -> Upload:
        encoder = self._collection.encoder
        size = encoder.preprocess.decode_size
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "upload")
            file.write_bytes(data)
            file = file.rename(file.with_suffix(_SCENE_SUFFIXES.get(detect_driver(file) or "", "")))
            try:
                picture = self._collection.scenes.external_picture(file, limits.UPLOAD_PIXELS)
                image = read_picture(picture, size) if picture.scene else read_thinned(file, size, _KEPT_PIXELS)
            except PliantError as error:
                raise PliantError(f"Cannot use that file: {gist(error).replace(folder, '')}.") from error
        return Upload(encoder.embed_image(image), jpeg(resize_to_fit(image, _THUMBNAIL_SIDE)))


Result = TypeVar("Result")

_WORKERS = 3


class Service:
    """A collection, the images uploaded as examples, and the threads that do slow work."""

    def __init__(self, collection: Collection, *, read_only: bool, basemap: Basemap | None) -> None:
        self.collection = collection
        self.read_only = read_only
        self.basemap = basemap
        self.uploads = Uploads(collection)
        self.leases = Leases()
        self._workers = ThreadPoolExecutor(_WORKERS, "pliant-search")

    async def in_turn(self, work: Callable[[], Result]) -> Result:
        """Queue slow work for a few threads. With one, a slow request would hold up all; with many, memory grows."""
        return await asyncio.wrap_future(self._workers.submit(work))

    def require_writable(self) -> None:
        if self.read_only:
            raise HTTPException(403, "This server is read-only. Start it without --read-only to store anything.")

    def examples(self, form: forms.Examples) -> list[Any]:
        """Return a form's examples as the library takes them: ids, and the vectors of uploads."""
        return [*form.like, *(self.uploads[key].vector for key in form.uploads)]

    def arguments(self, form: forms.Query) -> dict[str, Any]:
        """Return a form's options as `Collection.search` takes them."""
        return form.model_dump(include=set(OPTIONS), exclude_none=True) | {"like": self.examples(form)}

    def search(self, form: forms.Search) -> Hits:
        arguments = self.arguments(form)
        if "min_score" in arguments:  # which would otherwise set no bound on the answer
            arguments.setdefault("k", limits.K)
        return self.collection.search(**arguments)
