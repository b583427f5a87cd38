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
from rasterio.env import get_gdal_config

from pliant._base.errors import BadImageError, SceneError, gist
from pliant._base.scene import NO_NETWORK, is_remote
from pliant._geo.scenes.headers import detect_driver, mapped_picture_driver
from pliant._geo.scenes.idle import IDLE_DATASETS
from pliant._geo.scenes.refusals import fetch_failure, require_endpoint
from pliant._geo.scenes.servers import RETRIES, RETRY_DELAY, signed
from pliant._geo.scenes.vrt import vrt_members

_BLOCK_CACHE_BYTES = 160 * 2**20
_TIMEOUT_SECONDS = 60
_REMOTE_PATHS = ("/vsicurl/", "/vsis3/")
_PROXY_OPTIONS = ("GDAL_HTTP_PROXY", "GDAL_HTTPS_PROXY")
_OVERVIEW_AND_MASK_SUFFIXES = (".ovr", ".OVR", ".msk", ".MSK")

_COMMON_OPTIONS = {
    "GDAL_CACHEMAX": _BLOCK_CACHE_BYTES,
    "PROJ_NETWORK": "OFF",
    "GDAL_VRT_ENABLE_PYTHON": "NO",
}
_REMOTE_OPTIONS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_HTTP_MAX_RETRY": RETRIES,
    "GDAL_HTTP_RETRY_DELAY": RETRY_DELAY,
    "GDAL_HTTP_TIMEOUT": _TIMEOUT_SECONDS,
    "CPL_VSIL_CURL_NON_CACHED": ":".join(_REMOTE_PATHS),  # what was read is forgotten on closing, since it may change
}

logging.getLogger("rasterio").addHandler(logging.NullHandler())
warnings.filterwarnings("ignore", category=rasterio.errors.NotGeoreferencedWarning, module="rasterio")


@contextmanager
def gdal_env(location: str) -> Iterator[None]:
    """Configure GDAL in this thread to read `location`, and turn its errors into Pliant's.

    A failure on a local file raises `BadImageError`. One on an address raises `SceneError`, because the network
    may be at fault rather than the content.
    """
    try:
        options = _remote_options(location) if is_remote(location) else NO_NETWORK
        with rasterio.Env(**_COMMON_OPTIONS, **options):
            yield
    except (rasterio.errors.RasterioError, CPLE_BaseError) as error:
        cause = error.__cause__ or error
        if is_remote(location):
            raise SceneError(fetch_failure(location, str(cause))) from None  # a traceback would show the address
        raise BadImageError(f"the scene is truncated or damaged ({gist(cause)})") from error


def open_raster(location: str) -> Any:
    """Return the rasterio dataset at a path or an address. Call this, and use the dataset, inside `gdal_env`."""
    if is_remote(location):
        return _open_remote(location)
    return _open_local(Path(location).absolute())


@contextmanager
def reading(location: str) -> Iterator[Any]:
    """Give the dataset at a path or an address, inside its `gdal_env`."""
    with gdal_env(location):
        dataset = open_raster(location)
        try:
            yield dataset
        finally:
            put_away(dataset)


def put_away(dataset: Any) -> None:
    """Close a dataset. One on a server may stay open for its next reader."""
    if not (dataset.name.startswith(_REMOTE_PATHS) and IDLE_DATASETS.keep(dataset)):
        dataset.close()


def is_outdated(dataset: Any, location: str) -> bool:
    """Whether an open dataset has a token that is about to end."""
    return is_remote(location) and dataset.name != _gdal_path(location)


def _remote_options(address: str) -> dict[str, Any]:
    """Return the GDAL options that allow this one address, through the user's proxy if there is one.

    Every key of `NO_NETWORK` is set here too, because an option that the main thread sets holds for any other
    thread that does not set it.
    """
    url = urlsplit(_s3_endpoint() if address.startswith("s3://") else address)
    system_proxy = "" if proxy_bypass(url.netloc) else getproxies().get(url.scheme, "")
    default_proxy = os.environ.get("GDAL_HTTP_PROXY", system_proxy)

    options = dict(_REMOTE_OPTIONS)
    for name in _PROXY_OPTIONS:
        options[name] = os.environ.get(name) or default_proxy
    options["CPL_VSIL_CURL_ALLOWED_FILENAME"] = _gdal_path(address)
    return options


def _s3_endpoint() -> str:
    """Return the server that GDAL's usual settings name."""
    endpoint = os.environ.get("AWS_S3_ENDPOINT", "s3.amazonaws.com")
    return endpoint if "://" in endpoint else f"https://{endpoint}"


def _gdal_path(address: str) -> str:
    if address.startswith("s3://"):
        return address.replace("s3://", "/vsis3/", 1)
    return f"/vsicurl/{signed(address)}"


def _open_remote(address: str) -> Any:
    require_endpoint(address, get_gdal_config("AWS_S3_ENDPOINT"))
    path = _gdal_path(address)
    if (dataset := IDLE_DATASETS.take(path)) is not None:
        return dataset
    driver_name = "JP2OpenJPEG" if path.partition("?")[0].lower().endswith(".jp2") else "GTiff"
    with rasterio.Env(CPL_VSIL_CURL_ALLOWED_FILENAME=path):  # its token may be newer than that of `gdal_env`
        return rasterio.open(path, driver=driver_name)


def _open_local(path: Path) -> Any:
    """Open a local raster, after checking that nothing in or beside it can lead GDAL to a server."""
    driver_name = detect_driver(path) or mapped_picture_driver(path)
    if driver_name is None:
        raise BadImageError("not a TIFF, JPEG 2000 or VRT file" if path.stat().st_size else "the file is empty")

    files = [path]
    if driver_name == "VRT":
        files.extend(vrt_members(path))
    for file in files:
        _require_tiff_sidecars(file)

    dataset = rasterio.open(path, driver=driver_name)
    if "OVERVIEW_FILE" in dataset.tags(ns="OVERVIEWS"):
        dataset.close()
        raise SceneError("it names another file for its overviews, which Pliant does not follow")
    return dataset


def _require_tiff_sidecars(path: Path) -> None:
    """Refuse a raster whose external overviews or mask are not TIFF files.

    GDAL opens these in any format, and some formats are only pointers to a server.
    """
    for suffix in _OVERVIEW_AND_MASK_SUFFIXES:
        sidecar = path.with_name(path.name + suffix)
        if not sidecar.is_file():
            continue
        if detect_driver(sidecar) != "GTiff":
            raise SceneError(f"the file {sidecar.name} beside it is not a TIFF; remove that file")
        _require_tiff_sidecars(sidecar)
