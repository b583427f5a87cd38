"""What is known of Sentinel-2, Landsat and HLS: their names, their bands, and how their values become reflectance.

A function that takes `notes` appends to it whatever it had to guess.
"""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from pliant._base.vectors import Floats

Calibration = tuple[float, float]  # a value is raw × scale + offset

SENTINEL, LANDSAT, HLS, UNKNOWN = "sentinel-2", "landsat", "hls", "unknown"  # collections store these in `Look.kind`

RGB_BANDS = ("4", "3", "2")  # Sentinel-2, HLS, and Landsat 8 and 9
EARLY_LANDSAT_RGB_BANDS = ("3", "2", "1")  # Landsat 4 to 7
AS_STORED: Calibration = (1, 0)
REFLECTANCE_SCALE = 1e-4  # of Sentinel-2 and HLS, and the usual one for reflectance in whole numbers

_LANDSAT_NAME = re.compile(r"(?:^|_)L[COTEM]0?(?P<mission>[4-9])(?:_|\d{13})")
_LANDSAT_REFLECTANCE_NAME = re.compile(r"_02_\w\w_SR_|_L2S[PR]_")  # level 2 of Collection 2
_LANDSAT_CALIBRATION = (2.75e-5, -0.2)
_FIRST_OLI_MISSION = 8

_HLS_NAME = re.compile(r"HLS\.[SL]30\.")
_SENTINEL_NAME = re.compile(r"(?:^|_)(?:S2[A-D]_|T\d\d[A-Z]{3}_\d{8})")
_SENTINEL_BASELINE = re.compile(r"_MSIL\w\w_\d{8}T\d{6}_N(\d\d)(\d\d)_")
_SENTINEL_DAY = re.compile(r"(?<!\d)(20\d\d)(\d\d)(\d\d)T\d{6}")  # of sensing or of processing
_SENTINEL_WITH_OFFSET = (1, -1000)
_FIRST_BASELINE_WITH_OFFSET = "04.00"
_FIRST_DAY_WITH_OFFSET = "2022-01-25"
# With the offset, only noise over dark water reads under 1000. Without it, shadows and plants read far less.
_DARK_PERCENTILE = 0.1
_MIN_DARK_WITH_OFFSET = 850


def sensor_of(name: str) -> str:
    """Return the sensor that a file's name shows."""
    if _HLS_NAME.match(name):
        return HLS
    if _LANDSAT_NAME.search(name):
        return LANDSAT
    return SENTINEL if _SENTINEL_NAME.search(name) else UNKNOWN


def rgb_bands_of(name: str) -> tuple[str, ...]:
    """Return the numbers of red, green and blue, for the mission that a file's name shows."""
    landsat = _LANDSAT_NAME.search(name)
    return EARLY_LANDSAT_RGB_BANDS if landsat and int(landsat["mission"]) < _FIRST_OLI_MISSION else RGB_BANDS


def band_number(name: str) -> str:
    """Return a band's name in the form in which bands are compared: "B04" gives "4", and "b8a" gives "8A"."""
    return name.upper().removeprefix("B").lstrip("0")


def implied_calibration(
    sensor: str, path: Path, tags: Mapping[str, str], date: str | None, sample: Callable[[], Floats], notes: list[str]
) -> Calibration:
    """Return the calibration of a file of whole numbers that declares none. `sample` gives some of its raw values."""
    if sensor == HLS:
        return REFLECTANCE_SCALE, 0
    if sensor == LANDSAT:
        return _LANDSAT_CALIBRATION if _LANDSAT_REFLECTANCE_NAME.search(path.name) else AS_STORED
    if sensor == SENTINEL and _has_sentinel_offset(path, tags, date, sample, notes):
        return _SENTINEL_WITH_OFFSET
    return AS_STORED


def _has_sentinel_offset(
    path: Path, tags: Mapping[str, str], date: str | None, sample: Callable[[], Floats], notes: list[str]
) -> bool:
    """Since processing baseline 04.00, ESA adds 1000 to every value. Some distributors take it off again."""
    if baselines := _SENTINEL_BASELINE.findall(str(path)):
        return ".".join(baselines[-1]) >= _FIRST_BASELINE_WITH_OFFSET
    if baseline := tags.get("PROCESSING_BASELINE"):
        may_have_offset = baseline.zfill(len(_FIRST_BASELINE_WITH_OFFSET)) >= _FIRST_BASELINE_WITH_OFFSET
    else:
        days = ["-".join(day) for day in _SENTINEL_DAY.findall(f"{path.parent.name}/{path.name}")]
        may_have_offset = max([date or "", *days]) >= _FIRST_DAY_WITH_OFFSET
    if not may_have_offset:
        return False

    values = sample()
    has_offset = len(values) > 0 and bool(np.percentile(values, _DARK_PERCENTILE) >= _MIN_DARK_WITH_OFFSET)
    verdict = "still hold" if has_offset else "be free of"
    notes.append(f"is guessed, from its date and its darkest values, to {verdict} ESA's offset of 1000")
    return has_offset
