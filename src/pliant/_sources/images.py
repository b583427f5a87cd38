"""Any supported image file as upright 8-bit RGB."""

import hashlib
import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from pliant._base.errors import PliantError, gist, import_extra

_HEIC_SUFFIXES = {".heic", ".heif"}
SUFFIXES = {
    ".jpg",
    ".jpeg",
    ".jpe",
    ".jfif",
    ".png",
    ".tif",
    ".tiff",
    ".webp",
    ".bmp",
    ".gif",
    ".avif",
} | _HEIC_SUFFIXES
MAX_PIXELS = 150_000_000

_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "AVIF")
_NO_DATA = -9999  # the customary marker for it; others are lower still
_HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1", b"ftypmsf1")


class BadImageError(PliantError):
    """The content of a file is no usable image, as opposed to the file being out of reach."""


class SceneError(PliantError):
    """A scene cannot be read as asked, through no fault of its content. The message is a clause about it."""


def read_image(path: Path, at_least: int | None = None) -> Image.Image:
    """Decode a file. A large JPEG may be decoded smaller, with both sides `at_least` pixels or more."""
    with path.open("rb") as file:
        return _decode(_open(file), at_least)


def image_size(path: Path) -> tuple[int, int]:
    """From the header alone."""
    with path.open("rb") as file:
        return _open(file).size


def read_and_hash(path: Path, at_least: int) -> tuple[Image.Image, bytes]:
    """`read_image`, and the SHA-256 of the same open file."""
    with path.open("rb") as file:
        return _decode(_open(file), at_least), _digest(file)


def content_hash(path: Path) -> bytes:
    with path.open("rb") as file:
        return _digest(file)


def to_rgb(image: Image.Image) -> Image.Image:
    """Upright, 8 bits a channel, with transparency on white. `image` itself is not changed."""
    if image.width == 0 or image.height == 0:
        raise BadImageError("the image has no pixels")
    _require_bounded(image)
    with _blaming_content():
        image.load()
    with suppress(Exception):  # damaged EXIF data fails in many ways, and the pixels are still good
        if image.getexif().get(0x0112, 1) != 1:
            image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I") or image.mode == "F":
        image = _to_8_bits(image)
    elif image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _digest(file: BinaryIO) -> bytes:
    file.seek(0)
    return hashlib.file_digest(file, "sha256").digest()  # type: ignore[call-overload]


def _open(file: BinaryIO) -> Image.Image:
    start = file.read(12)
    if not start:
        raise BadImageError("the file is empty")
    formats = _heic_format() if start[4:] in _HEIC_BRANDS else _FORMATS
    with _blaming_content(tiff=start.startswith((b"II*", b"II+", b"MM\0"))):
        image = Image.open(file, formats=formats)
    _require_bounded(image)
    return image


def _decode(image: Image.Image, at_least: int | None) -> Image.Image:
    with _blaming_content():
        if at_least:
            image.draft(None, (at_least, at_least))
        return to_rgb(image)


@cache
def _heic_format() -> tuple[str]:
    import_extra("pillow_heif", "heic", "Reading HEIC").register_heif_opener()
    return ("HEIF",)


def _require_bounded(image: Image.Image) -> None:
    if image.width * image.height > MAX_PIXELS:
        raise BadImageError(f"{image.width:,} × {image.height:,} is over the limit of {MAX_PIXELS:,} pixels")


@contextmanager
def _blaming_content(tiff: bool = False) -> Iterator[None]:
    try:
        yield
    except (PliantError, MemoryError):
        raise
    except UnidentifiedImageError as error:
        kind = (
            "a TIFF with bands or a sample type that Pliant does not read"
            if tiff
            else "not an image in a supported format"
        )
        raise BadImageError(f"{kind}, or its header is damaged") from error
    except Image.DecompressionBombError as error:
        raise BadImageError(f"it is over the limit of {MAX_PIXELS:,} pixels") from error
    except Exception as error:  # decoders raise OSError, SyntaxError, struct.error, EOFError and more
        if isinstance(error, OSError) and error.errno:
            raise
        raise BadImageError(f"the image is truncated or damaged ({gist(error)})") from error


def _to_8_bits(image: Image.Image) -> Image.Image:
    """Scale deep grey: integers from the fewest of 8, 10, 12, 14 or 16 bits that hold them (sensors
    put 12 in a 16-bit file), floats from 0–1, and anything else from its own range.
    """
    raw = np.asarray(image)
    values = raw.astype(np.float32)
    finite = np.isfinite(values) & (values > _NO_DATA)
    low, high = (float(values[finite].min()), float(values[finite].max())) if finite.any() else (0.0, 0.0)
    ceilings = [1] if image.mode == "F" else [2**bits - 1 for bits in (8, 10, 12, 14, 16)]
    if low >= 0 and high <= ceilings[-1]:
        low, high = 0, next(ceiling for ceiling in ceilings if high <= ceiling)
    values[~finite] = low
    scaled = np.rint((values - low) * (255 / (high - low or 1))).astype(np.uint8)
    if "transparency" in image.info:
        scaled[raw == image.info["transparency"]] = 255
    return Image.fromarray(scaled)
