import io
import os
import struct
import sys
import zlib

import numpy as np
import pytest
from helpers import picture, save_picture
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from pliant._base.errors import PliantError
from pliant._base.model import Preprocess
from pliant._sources import images
from pliant._sources.folders import Found, Unreachable, walk
from pliant._sources.images import BadImageError, read_image

PICTURE = picture(1)


def reread(tmp_path, image, name, **options):
    image.save(tmp_path / name, **options)
    found = read_image(tmp_path / name)
    assert found.mode == "RGB"
    return np.asarray(found).astype(int)


@pytest.mark.parametrize("name", ["a.jpg", "a.JPEG", "a.png", "a.Tif", "a.webp", "a.bmp", "a.gif", "a.avif", "a.heic"])
def test_each_format_gives_the_picture(tmp_path, name):
    pytest.importorskip("pillow_heif").register_heif_opener()
    assert np.abs(reread(tmp_path, PICTURE, name) - PICTURE).mean() < 8
    assert [found.path for found in walk(tmp_path)] == [name]


def test_content_decides_the_format(tmp_path):
    assert np.array_equal(reread(tmp_path, PICTURE, "a.jpg", format="PNG"), PICTURE)


def test_heic_without_its_extra_names_the_install_command(tmp_path, monkeypatch):
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic" + bytes(100))
    images._heic_format.cache_clear()
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(PliantError, match=r"pip install 'pliant\[heic\]'") as error:
        read_image(tmp_path / "a.heic")
    assert not isinstance(error.value, BadImageError)  # so a vector made while the extra was there is kept


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp", "a.jpg"])
@pytest.mark.parametrize(
    ("tag", "turn"), [(3, "ROTATE_180"), (6, "ROTATE_90"), (8, "ROTATE_270"), (2, "FLIP_LEFT_RIGHT")]
)
def test_exif_rotation_is_undone(tmp_path, name, tag, turn):
    exif = Image.Exif()
    exif[0x0112] = tag
    found = reread(tmp_path, PICTURE.transpose(Image.Transpose[turn]), name, exif=exif)
    assert np.abs(found - PICTURE).mean() < 8


@pytest.mark.parametrize(
    ("mode", "name"), [("CMYK", "a.jpg"), ("CMYK", "a.tif"), ("L", "a.png"), ("P", "a.png"), ("1", "a.png")]
)
def test_colour_modes(tmp_path, mode, name):
    converted = PICTURE.convert(mode)
    assert np.abs(reread(tmp_path, converted, name) - converted.convert("RGB")).mean() < 4


@pytest.mark.parametrize(
    ("image", "options"),
    [
        (Image.new("RGBA", (4, 4), (0, 0, 0, 0)), {}),
        (Image.new("LA", (4, 4), (0, 0)), {}),
        (Image.new("P", (4, 4), 0), {"transparency": 0}),
        (Image.new("RGB", (4, 4), (1, 2, 3)), {"transparency": (1, 2, 3)}),
        (Image.new("I;16", (4, 4), 9), {"transparency": 9}),
    ],
)
def test_transparency_is_white(tmp_path, image, options):
    assert (reread(tmp_path, image, "a.png", **options) == 255).all()


@pytest.mark.parametrize(
    ("dtype", "top", "name"),
    [
        ("<u2", 65535, "a.png"),
        (">u2", 65535, "a.tif"),
        ("<u2", 4095, "a.tif"),
        ("<i4", 65535, "a.tif"),
        ("<f4", 1, "a.tif"),
    ],
)
def test_deep_grey_is_scaled_not_clipped(tmp_path, dtype, top, name):
    grey = np.asarray(PICTURE.convert("L"))
    deep = Image.fromarray((grey / 255 * top).astype(dtype))
    assert np.abs(reread(tmp_path, deep, name)[..., 0] - grey).max() <= 1


def test_floats_outside_0_to_1_use_their_range_and_nan_is_black(tmp_path):
    values = np.array([[-100, 0, 300, np.nan, -9999]], np.float32)
    assert reread(tmp_path, Image.fromarray(values), "a.tif")[0, :, 0].tolist() == [0, 64, 255, 0, 0]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF"])
def test_truncated_files_are_refused(tmp_path, kind):
    data = io.BytesIO()
    picture(2, (200, 200)).save(data, kind)
    (tmp_path / "a").write_bytes(data.getvalue()[: data.tell() // 2])
    with pytest.raises(BadImageError, match="damaged"):
        read_image(tmp_path / "a")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_000, 100_000])
def test_a_giant_is_refused_from_its_header(tmp_path, side):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b""))
    with pytest.raises(BadImageError, match="limit of 150,000,000 pixels"):
        read_image(tmp_path / "a.png")


@given(st.integers(1, 3000), st.integers(1, 50), st.sampled_from(["squash", "crop", "pad"]), st.booleans())
def test_any_shape_becomes_the_model_input(long, short, fit, upright):
    steps = Preprocess(32, fit, 32, "bicubic", (0, 0, 0), (1, 1, 1))
    pixels = steps.pixels(Image.new("RGB", (short, long) if upright else (long, short), (9, 9, 9)))
    assert pixels.shape == (32, 32, 3)
    assert pixels.max() == 9
    assert fit == "pad" or pixels.min() == 9


def test_walk_passes_over_hidden_files_and_survives_links(tmp_path):
    root = tmp_path / "root"
    for name in ("z/a.jpg", "._a.jpg", "__MACOSX/a.jpg", ".cache/a.jpg", "../outside/b.jpg", "../sibling/c.jpg"):
        save_picture(root / name, 0)
    (root / "notes.txt").touch()
    (root / "z" / "loop").symlink_to(root)
    (root / "alias").symlink_to(root / "z")
    (root / "up").symlink_to(tmp_path)
    (root / "out").symlink_to(tmp_path / "outside")
    (tmp_path / "outside" / "again").symlink_to(tmp_path / "outside")
    (root / "self.jpg").symlink_to("self.jpg")
    (root / "gone.jpg").symlink_to("nowhere")
    os.mkfifo(root / "pipe.jpg")
    found = list(walk(root))
    assert [entry.path for entry in found if isinstance(entry, Found)] == ["out/b.jpg", "z/a.jpg"]
    assert [entry.path for entry in found if isinstance(entry, Unreachable)] == ["gone.jpg", "pipe.jpg", "self.jpg"]
