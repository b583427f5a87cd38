"""The schemes by which a quality file marks the pixels that cannot be used. Collections store the schemes' names."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

SCL, QA_PIXEL, FMASK = "sentinel-2", "landsat with cirrus", "hls"

_SENTINEL_UNUSABLE_CLASSES = (0, 1, 3, 8, 9, 10)  # no data, defective, cloud shadow, cloud (two classes), cirrus
_UNUSABLE_BITS = {  # from the lowest bit
    QA_PIXEL: 0b11101,  # fill, cirrus, cloud, cloud shadow
    "landsat": 0b11001,  # the same without cirrus, which collections of format 1 hold
    FMASK: 0b1011,  # cirrus, cloud, cloud shadow. Its fill, 255, has them all.
}


def scheme_of_classes(unusable: Iterable[int]) -> str:
    return "classes " + " ".join(map(str, sorted(unusable)))


def scheme_of_bits(unusable: Iterable[int]) -> str:
    """The bits are counted from 0 for the lowest."""
    return "bits " + " ".join(map(str, sorted(unusable)))


def are_clear(quality: NDArray[Any], scheme: str) -> NDArray[np.bool_]:
    """Return which of a quality file's values mark usable pixels."""
    kind, *numbers = scheme.split()
    if scheme in _UNUSABLE_BITS or kind == "bits":
        bits = _UNUSABLE_BITS.get(scheme) or sum(1 << int(number) for number in numbers)
        return (quality.astype(np.int64) & bits) == 0
    return ~np.isin(quality, [int(number) for number in numbers] if kind == "classes" else _SENTINEL_UNUSABLE_CLASSES)
