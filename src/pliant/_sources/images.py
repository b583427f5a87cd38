"""Decoding any supported image file to upright 8-bit RGB."""

import hashlib
import io
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from pliant._base.errors import PliantError, gist, import_extra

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
    ".heic",
    ".heif",
}
MAX_PIXELS = 150_000_000  # bounds the memory that one decoded image can take
FILL_VALUE = -9999  # the customary marker of missing data in files that declare none; others are lower still

_PILLOW_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "AVIF")
_SIGNATURE_BYTES = 12
_TIFF_SIGNATURES = (b"II*", b"II+", b"MM\0")
_HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1", b"ftypmsf1")  # bytes 4 to 11 of the file
_UPRIGHT = 1  # the EXIF orientation that needs no turning
_SENSOR_BIT_DEPTHS = (8, 10, 12, 14, 16)  # a 16-bit file often holds a 12-bit sensor's values


class BadImageError(PliantError):
    """A file could be read, but its content is not a usable image."""


class SceneError(PliantError):
    """A scene cannot be read as asked, although its content may be sound.

    The message is a clause about the scene, such as "it has no band 7", which the caller puts after its name.
    """


def suffix_of(name: str) -> str:
    """Return a file name's extension in lower case, for a look-up in a set of suffixes.

    This is much faster than `Path.suffix`. A name without a dot gives its last character, which is in no such set.
    """
    return name[name.rfind(".") :].lower()


def read_image(path: Path, at_least: int | None = None) -> Image.Image:
    """Decode a file. A large JPEG may be decoded at a lower resolution, with both sides `at_least` pixels or more."""
    with path.open("rb") as file:
        return _decode(_open(file), at_least)


def read_thinned(path: Path, at_least: int, max_pixels: int) -> Image.Image:
    """Decode a file as `read_image` does, but first drop rows and columns until about `max_pixels` are left.

    Turning, flattening and scaling an image each copy it, which for a huge one takes several times its memory.
    """
    with path.open("rb") as file:
        image = _open(file)
        with _translate_decoder_errors():
            image.draft(None, (at_least, at_least))
            step = math.isqrt(image.width * image.height // max_pixels)
            if step > 1 and min(image.size) // step >= at_least:
                image = image.resize((image.width // step, image.height // step), Image.Resampling.NEAREST)
            return to_rgb(image)


def image_size(path: Path) -> tuple[int, int]:
    """Return an image's width and height, from its header alone."""
    with path.open("rb") as file:
        return _open(file).size


def read_and_hash(path: Path, at_least: int) -> tuple[Image.Image, bytes]:
    """Return the image, as `read_image` does, and the SHA-256 of the same open file."""
    with path.open("rb") as file:
        image = _decode(_open(file), at_least)
        return image, _sha256(file)


def content_hash(path: Path) -> bytes:
    """Return the SHA-256 of a file."""
    with path.open("rb") as file:
        return _sha256(file)


def to_rgb(image: Image.Image) -> Image.Image:
    """Return the image upright, with 8 bits a channel and transparency on white. `image` itself is not changed."""
    if image.width == 0 or image.height == 0:
        raise BadImageError("the image has no pixels")
    _require_pixel_limit(image)
    with _translate_decoder_errors():
        image.load()

    with suppress(Exception):  # damaged EXIF data fails in many ways, and the pixels are still good
        if image.getexif().get(ExifTags.Base.Orientation, _UPRIGHT) != _UPRIGHT:
            image = ImageOps.exif_transpose(image)

    if image.mode.startswith("I") or image.mode == "F":
        image = _to_8_bits(image)
    elif image.mode == "CMYK":
        image = _apply_icc_profile(image)

    if image.has_transparency_data:
        background = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(background, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _sha256(file: BinaryIO) -> bytes:
    file.seek(0)
    return hashlib.file_digest(file, "sha256").digest()  # type: ignore[call-overload]


def _open(file: BinaryIO) -> Image.Image:
    """Read an image's header. The content decides the format, whatever the file is called."""
    signature = file.read(_SIGNATURE_BYTES)
    if not signature:
        raise BadImageError("the file is empty")
    formats = _heic_format() if signature[4:] in _HEIC_BRANDS else _PILLOW_FORMATS
    with _translate_decoder_errors(is_tiff=signature.startswith(_TIFF_SIGNATURES)):
        image = Image.open(file, formats=formats)
    _require_pixel_limit(image)
    return image


def _decode(image: Image.Image, at_least: int | None) -> Image.Image:
    with _translate_decoder_errors():
        if at_least:
            image.draft(None, (at_least, at_least))
        return to_rgb(image)


@cache
def _heic_format() -> tuple[str]:
    """Register the optional HEIC plugin with Pillow, and return the name of its format."""
    import_extra("pillow_heif", "heic", "Reading HEIC").register_heif_opener()
    return ("HEIF",)


def _require_pixel_limit(image: Image.Image) -> None:
    if image.width * image.height > MAX_PIXELS:
        raise BadImageError(f"{image.width:,} × {image.height:,} is over the limit of {MAX_PIXELS:,} pixels")


@contextmanager
def _translate_decoder_errors(is_tiff: bool = False) -> Iterator[None]:
    """Raise `BadImageError` for errors that the content causes, and let those of the operating system pass."""
    try:
        yield
    except (PliantError, MemoryError):
        raise
    except UnidentifiedImageError as error:
        if is_tiff:
            cause = "a TIFF with bands or a sample type that Pliant does not read"
        else:
            cause = "not an image in a supported format"
        raise BadImageError(f"{cause}, or its header is damaged") from error
    except Image.DecompressionBombError as error:
        raise BadImageError(f"it is over the limit of {MAX_PIXELS:,} pixels") from error
    except Exception as error:  # decoders raise OSError, SyntaxError, struct.error, EOFError and more
        if isinstance(error, OSError) and error.errno:
            raise
        raise BadImageError(f"the image is truncated or damaged ({gist(error)})") from error


def _apply_icc_profile(image: Image.Image) -> Image.Image:
    """Return the image converted to sRGB by its embedded profile, or unchanged if it has no usable one."""
    profile = image.info.get("icc_profile")
    if not profile:
        return image
    try:
        srgb = ImageCms.createProfile("sRGB")
        return ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    except ImageCms.PyCMSError:
        return image


def _to_8_bits(image: Image.Image) -> Image.Image:
    """Scale a grey image of more than 8 bits to 0–255. Missing values become black, and transparent ones white.

    Integers are scaled from the smallest sensor bit depth that holds them, floats from 0–1, and values that fit
    neither from their own range.
    """
    raw = np.asarray(image)
    values = raw.astype(np.float32)
    valid = np.isfinite(values) & (values > FILL_VALUE)
    low = high = 0.0
    if valid.any():
        low = float(values[valid].min())
        high = float(values[valid].max())

    ceilings = [1] if image.mode == "F" else [2**bits - 1 for bits in _SENSOR_BIT_DEPTHS]
    if low >= 0 and high <= ceilings[-1]:
        low = 0
        high = next(ceiling for ceiling in ceilings if high <= ceiling)

    values[~valid] = low
    span = (high - low) or 1  # a constant image has no range
    scaled = np.rint((values - low) * (255 / span)).astype(np.uint8)
    if "transparency" in image.info:
        scaled[raw == image.info["transparency"]] = 255
    return Image.fromarray(scaled)
