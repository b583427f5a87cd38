"""Opening rasters with GDAL, in bounded memory, and with no network unless the user gave an address."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import rasterio
from rasterio._err import CPLE_BaseError

from pliant._base.errors import gist
from pliant._base.scene import is_address
from pliant._sources.images import BadImageError, SceneError
from pliant._sources.scenes.headers import driver, vrt_members
from pliant._sources.scenes.identity import RETRIES, RETRY_DELAY

_ALWAYS = {"GDAL_CACHEMAX": 160 * 2**20, "PROJ_NETWORK": "OFF", "GDAL_VRT_ENABLE_PYTHON": "NO"}
# A second line of defence, behind `_require_local`: no address is allowed, and no proxy can be reached.
_PROXIES = ("GDAL_HTTP_PROXY", "GDAL_HTTPS_PROXY")
_LOCAL = {"CPL_VSIL_CURL_ALLOWED_FILENAME": "/", **dict.fromkeys(_PROXIES, "none://")}
_REMOTE = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_HTTP_MAX_RETRY": RETRIES,
    "GDAL_HTTP_RETRY_DELAY": RETRY_DELAY,
    "GDAL_HTTP_TIMEOUT": 60,
    "CPL_VSIL_CURL_NON_CACHED": "/vsicurl/",  # what was read is forgotten on closing, since the file may change
}

logging.getLogger("rasterio").addHandler(logging.NullHandler())
warnings.filterwarnings("ignore", category=rasterio.errors.NotGeoreferencedWarning, module="rasterio")


@contextmanager
def gdal(location: str) -> Iterator[None]:
    """GDAL's settings for this thread, and its errors as Pliant's. Only a local file is blamed for its content."""
    try:
        with rasterio.Env(**_ALWAYS, **(_remote(location) if is_address(location) else _LOCAL)):
            yield
    except (rasterio.errors.RasterioError, CPLE_BaseError) as error:
        cause = gist(error.__cause__ or error)
        if is_address(location):
            raise SceneError(f"it cannot be fetched or read ({cause.replace(location, 'the address')})") from error
        raise BadImageError(f"the scene is truncated or damaged ({cause})") from error


def _remote(address: str) -> dict[str, Any]:
    """Each of `_LOCAL` is set too, since what the main thread sets holds for any other thread that does not."""
    parts = urlsplit(address)
    usual = "" if proxy_bypass(parts.netloc) else getproxies().get(parts.scheme, "")
    proxies = {name: os.environ.get(name) or os.environ.get("GDAL_HTTP_PROXY", usual) for name in _PROXIES}
    return _REMOTE | proxies | {"CPL_VSIL_CURL_ALLOWED_FILENAME": f"/vsicurl/{address}"}


def open_raster(location: str) -> Any:
    """Call it, and use the data set, within `gdal`."""
    if is_address(location):
        kind = "JP2OpenJPEG" if location.partition("?")[0].lower().endswith(".jp2") else "GTiff"
        return rasterio.open(f"/vsicurl/{location}", driver=kind)
    path = Path(location).absolute()
    if (found := driver(path)) is None:
        raise BadImageError("not a TIFF, JPEG 2000 or VRT file" if path.stat().st_size else "the file is empty")
    for file in [path, *(vrt_members(path) if found == "VRT" else [])]:
        _require_local(file)
    dataset = rasterio.open(path, driver=found)
    if "OVERVIEW_FILE" in dataset.tags(ns="OVERVIEWS"):
        dataset.close()
        raise SceneError("it names another file for its overviews, which Pliant does not follow")
    return dataset


def _require_local(path: Path) -> None:
    """GDAL opens overviews and masks in any format, and some formats are only pointers to a server."""
    for ending in (".ovr", ".OVR", ".msk", ".MSK"):
        if (beside := path.with_name(path.name + ending)).is_file():
            if driver(beside) != "GTiff":
                raise SceneError(f"{beside.name} beside it is not a TIFF; remove that")
            _require_local(beside)
