"""Scenes that tests write, and a server that answers range requests."""

import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import rasterio
from helpers import picture
from rasterio import Affine

from pliant._sources.pictures import read_picture

UTM = {"crs": "EPSG:32631", "transform": Affine(10, 0, 500_000, 0, -10, 5_700_000)}


def pixels(seed=0, width=100, height=70):
    """(3, height, width) bytes, none of them zero."""
    return np.maximum(np.asarray(picture(seed, (width, height))).transpose(2, 0, 1), 1)


def write(path, values, driver="GTiff", tags=None, mask=None, after=None, **options):
    values = np.asarray(values).reshape(-1, *np.shape(values)[-2:])
    path.parent.mkdir(parents=True, exist_ok=True)
    if driver == "JP2OpenJPEG":
        options |= {"reversible": "YES", "quality": 100}
    shape = {"count": len(values), "height": values.shape[1], "width": values.shape[2], "dtype": values.dtype}
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True),
        rasterio.open(path, "w", driver=driver, **shape, **UTM | options) as file,
    ):
        file.write(values)
        file.update_tags(**tags or {})
        if mask is not None:
            file.write_mask(mask)
        for name, value in (after or {}).items():
            setattr(file, name, value)
    return path


def drawn(collection, key):
    (item,) = collection._items([key])
    return np.asarray(read_picture(item.picture, 999)).transpose(2, 0, 1).astype(int)


@contextmanager
def serving(folder, fail=lambda number, start: False):
    """Yields the address and a log of (path, bytes sent). `fail` picks the requests that get a 503."""
    log = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            file = folder / self.path.partition("?")[0].lstrip("/")
            data = file.read_bytes() if file.is_file() else b""
            asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
            start, end = (int(asked[1]), min(int(asked[2]) + 1, len(data))) if asked else (0, len(data))
            status = 404 if not data else 503 if fail(len(log), start) else 206 if asked else 200
            body = data[start:end] if status < 300 else b""
            sent = body if self.command == "GET" else b""
            log.append((self.path, len(sent)))
            self.send_response(status)
            if status == 206:
                self.send_header("Content-Range", f"bytes {start}-{end - 1}/{len(data)}")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(sent)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", log
        finally:
            server.shutdown()
