"""Writing kinds of photo that Pillow cannot: colour profiles, 16-bit PNG, and RAW."""

import struct
import zlib

import numpy as np
import tifffile

# The columns are the primaries, in XYZ under D50.
SRGB_PRIMARIES = np.array([(0.4361, 0.3851, 0.1431), (0.2225, 0.7169, 0.0606), (0.0139, 0.0971, 0.7141)])
PROPHOTO_PRIMARIES = np.array([(0.7977, 0.1352, 0.0313), (0.2880, 0.7119, 0.0001), (0, 0, 0.8249)])
D50 = (0.9642, 1.0, 0.8249)


def matrix_profile(gamma, primaries=None):
    """Return an ICC profile of version 2: of RGB with these primaries, or else of grey."""

    def xyz(values):
        return b"XYZ \0\0\0\0" + struct.pack(">3i", *(round(65536 * value) for value in values))

    curve = b"curv\0\0\0\0" + struct.pack(">IH2x", 1, round(256 * gamma))
    tags = {b"wtpt": xyz(D50)}
    if primaries is None:
        tags[b"kTRC"] = curve
    else:
        for letter, primary in zip((b"r", b"g", b"b"), primaries.T, strict=True):
            tags |= {letter + b"XYZ": xyz(primary), letter + b"TRC": curve}

    table = struct.pack(">I", len(tags))
    end = 128 + 4 + 12 * len(tags)
    for name, body in tags.items():
        table += name + struct.pack(">II", end, len(body))
        end += len(body)
    space = b"GRAY" if primaries is None else b"RGB "
    header = struct.pack(">I4xI4s4s4s12x4s28x", end, 0x02100000, b"mntr", space, b"XYZ ", b"acsp") + xyz(D50)[8:]
    return header.ljust(128, b"\0") + table + b"".join(tags.values())


PROPHOTO = matrix_profile(1.8, PROPHOTO_PRIMARIES)


def in_prophoto(pixels):
    """Return bytes of sRGB as ProPhoto's values from 0 to 1."""
    values = pixels / 255
    linear = np.where(values < 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)
    return (linear @ np.linalg.solve(PROPHOTO_PRIMARIES, SRGB_PRIMARIES).T).clip(0, 1) ** (1 / 1.8)


def write_png16(path, pixels):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    height, width, _ = pixels.shape
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 16, 2, 0, 0, 0))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b""))


def write_dng(path, light, orientation=1):
    """Write linear light (height, width, 3), from 0 to 1, as a sensor with a Bayer filter would record it."""
    rows, columns = np.indices(light.shape[:2])
    mosaic = np.uint16(4095 * light[rows, columns, rows % 2 + columns % 2])
    tags = [
        (274, "H", 1, orientation, True),
        (33421, "H", 2, (2, 2), True),  # the size of the filter's pattern
        (33422, "B", 4, (0, 1, 1, 2), True),  # its colours
        (50706, "B", 4, (1, 4, 0, 0), True),  # the version of DNG
        (50717, "H", 1, 4095, True),  # the white level
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, mosaic, photometric="cfa", extratags=tags)
