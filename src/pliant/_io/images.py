"""Decoding any supported image file to upright 8-bit RGB."""

import io
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import BinaryIO

from PIL import ExifTags, Image, ImageOps, JpegImagePlugin, UnidentifiedImageError

from pliant._base.errors import BadImageError, PliantError, gist
from pliant._base.files import hash_of_open_file
from pliant._base.installs import import_extra
from pliant._io.photos import depth, mending, profiles, raw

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
    *raw.RAW_SUFFIXES,
}
MAX_PIXELS = 150_000_000  # bounds the memory that one decoded image can take
MAX_JPEG_PIXELS = 4 * MAX_PIXELS  # since a JPEG can be decoded at half its size

_PILLOW_FORMATS = ("PNG", "TIFF", "WEBP", "BMP", "GIF", "AVIF")
_SIGNATURE_BYTES = 12
_TIFF_SIGNATURES = (b"II*", b"II+", b"MM\0")
_HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1", b"ftypmsf1")  # bytes 4 to 11 of the file
_UPRIGHT = 1  # the EXIF orientation that needs no turning

Decode = Callable[[BinaryIO], Image.Image]


def suffix_of(name: str) -> str:
    """Return a file name's extension in lower case, for a look-up in a set of suffixes.

    This is much faster than `Path.suffix`. A name without a dot gives its last character, which is in no such set.
    """
    return name[name.rfind(".") :].lower()


def read_image(path: Path, at_least: int | None = None) -> Image.Image:
    """Decode a file. A large one may be decoded at a lower resolution, with both sides `at_least` pixels or more."""
    with path.open("rb") as file:
        return _read(file, path, at_least)


def read_thinned(path: Path, at_least: int, max_pixels: int) -> Image.Image:
    """Decode a file as `read_image` does, but first drop rows and columns until about `max_pixels` are left.

    Turning, flattening and scaling an image each copy it, which for a huge one takes several times its memory.
    """
    with path.open("rb") as file:
        return _despite_faults(file, partial(_decode, at_least=at_least, max_pixels=max_pixels))


def image_size(path: Path) -> tuple[int, int]:
    """Return an image's width and height, from its header alone."""
    with path.open("rb") as file:
        return _despite_faults(file, _open).size


def upright_size(path: Path) -> tuple[int, int]:
    """Return the width and height that an image has once it is upright. It is decoded, but as small as it can be."""
    image = read_image(path, 1)
    short, long = sorted(image_size(path))
    return (long, short) if image.width > image.height else (short, long)


def is_one_frame(path: Path) -> bool:
    """Whether a file holds one picture, and not an animation or several pages."""
    if suffix_of(path.name) in raw.RAW_SUFFIXES:
        return True
    with path.open("rb") as file, _translate_decoder_errors():
        return not getattr(_despite_faults(file, _open), "is_animated", False)


def read_transparency(path: Path) -> Image.Image | None:
    """Return a file's opacity as an upright grey RGB image, or None if all of it is opaque."""
    if suffix_of(path.name) in raw.RAW_SUFFIXES:
        return None
    with path.open("rb") as file, _translate_decoder_errors():
        image = _despite_faults(file, _open)
        if not image.has_transparency_data:
            return None
        opacity = ImageOps.exif_transpose(image).convert("RGBA").getchannel("A")
    return None if opacity.getextrema() == (255, 255) else opacity.convert("RGB")


def read_and_hash(path: Path, at_least: int) -> tuple[Image.Image, bytes]:
    """Return the image, as `read_image` does, and the SHA-256 of the same open file."""
    with path.open("rb") as file:
        return _read(file, path, at_least), hash_of_open_file(file)


def was_misread(path: Path) -> bool:
    """Whether an earlier `PHOTO_REVISION` drew a file differently. For nearly all files, the header tells."""
    with path.open("rb") as file, _translate_decoder_errors():
        image = _open(file)
        if depth.is_deep_grey(image):
            return False
        return (image.mode != "CMYK" and profiles.changes_colours(image)) or depth.needs_all_bits(image)


def to_rgb(image: Image.Image) -> Image.Image:
    """Return the image upright, with 8 bits a channel and transparency on white. `image` itself is not changed."""
    if image.width == 0 or image.height == 0:
        raise BadImageError("the image has no pixels")
    _require_pixel_limit(image, MAX_PIXELS)
    with _translate_decoder_errors():
        image.load()

    with suppress(Exception):  # damaged EXIF data fails in many ways, and the pixels are still good
        if image.getexif().get(ExifTags.Base.Orientation, _UPRIGHT) != _UPRIGHT:
            image = ImageOps.exif_transpose(image)

    image = depth.grey_to_8_bits(image) if depth.is_deep_grey(image) else profiles.in_srgb(image)

    if image.has_transparency_data:
        background = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(background, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _read(file: BinaryIO, path: Path, at_least: int | None) -> Image.Image:
    """A RAW file is known by its name, because most look like a TIFF that holds a thumbnail."""
    if suffix_of(path.name) not in raw.RAW_SUFFIXES:
        return _despite_faults(file, partial(_decode, at_least=at_least))
    try:
        return raw.develop(file, at_least, MAX_PIXELS)
    except PliantError:
        raise
    except ValueError as error:
        raise BadImageError(gist(error)) from error


def _despite_faults(file: BinaryIO, decode: Decode) -> Image.Image:
    """Decode a file. If that fails, try again as if its fault were one that leaves its pixels whole."""
    try:
        return decode(file)
    except BadImageError:
        with suppress(BadImageError):
            if (image := _decode_mended(file, decode)) is not None:
                return image
        raise


def _decode_mended(file: BinaryIO, decode: Decode) -> Image.Image | None:
    file.seek(0)
    signature = file.read(_SIGNATURE_BYTES)
    file.seek(0)
    if signature.startswith(mending.PNG_SIGNATURE):
        data = file.read()
        with suppress(BadImageError):
            return decode(io.BytesIO(mending.png_without_metadata(data, keep_profile=True)))
        return decode(io.BytesIO(mending.png_without_metadata(data, keep_profile=False)))
    if signature.startswith(mending.JPEG_SIGNATURE):
        progressive = bool(_open(file).info.get("progressive"))
        file.seek(0)
        first, *others = (
            decode(io.BytesIO(data)) for data in mending.ended_jpegs(file.read(), progressive=progressive)
        )
        return first if all(other.tobytes() == first.tobytes() for other in others) else None
    return None


def _open(file: BinaryIO) -> Image.Image:
    """Read an image's header. The content decides the format, whatever the file is called."""
    signature = file.read(_SIGNATURE_BYTES)
    if not signature:
        raise BadImageError("the file is empty")
    file.seek(0)
    is_jpeg = signature.startswith(mending.JPEG_SIGNATURE)
    formats = _heic_format() if signature[4:] in _HEIC_BRANDS else _PILLOW_FORMATS
    with _translate_decoder_errors(is_tiff=signature.startswith(_TIFF_SIGNATURES)):
        # `Image.open` has a limit of its own, which takes no account of decoding at a smaller size.
        image = JpegImagePlugin.JpegImageFile(file) if is_jpeg else Image.open(file, formats=formats)
    _require_pixel_limit(image, MAX_JPEG_PIXELS if is_jpeg else MAX_PIXELS)
    return image


def _decode(file: BinaryIO, at_least: int | None, max_pixels: int | None = None) -> Image.Image:
    image = _open(file)
    with _translate_decoder_errors():
        if image.width * image.height > MAX_PIXELS:
            half_side = min(image.size) // 2
            at_least = min(at_least or half_side, half_side)
        if at_least:
            image.draft(None, (at_least, at_least))
        # Pillow forgets a TIFF's orientation once it has loaded the pixels.
        orientation = getattr(image, "tag_v2", {}).get(ExifTags.Base.Orientation)
        if depth.needs_all_bits(image):
            image = depth.read_all_bits(image, file, orientation or image.getexif().get(ExifTags.Base.Orientation))
        if at_least and max_pixels:
            step = math.isqrt(image.width * image.height // max_pixels)
            if step > 1 and min(image.size) // step >= at_least:
                image = image.resize((image.width // step, image.height // step), Image.Resampling.NEAREST)
        return to_rgb(image)


@cache
def _heic_format() -> tuple[str]:
    """Register the optional HEIC plugin with Pillow, and return the name of its format."""
    import_extra("pillow_heif", "heic", "Reading HEIC").register_heif_opener()
    return ("HEIF",)


def _require_pixel_limit(image: Image.Image, limit: int) -> None:
    if image.width * image.height > limit:
        raise BadImageError(f"{image.width:,} × {image.height:,} is over the limit of {limit:,} pixels")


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
