"""Items that are one acquisition, processed several times. Only one of them is worth indexing."""

import re
from collections import defaultdict
from collections.abc import Container, Mapping
from typing import Any

import shapely

# Each has the parts of an id that stay the same when its acquisition is processed again.
_ACQUISITIONS = (
    re.compile(r"(S2[A-D]_\w{4,5}_\d{8})_\d+(_L[12][AC])"),  # Earth Search
    re.compile(r"(S2[A-D]_MSIL[12][AC]_\d{8}T\d{6})(?:_N\d{4})?(_R\d{3}_T\w{5})_\d{8}T\d{6}"),  # ESA
    re.compile(r"(L[COTEM]0\d_L\w{3}_\d{6}_\d{8})_\d{8}(_\d\d)_\w\w(_S[RT])?"),  # USGS
)
_SAME_GROUND = 0.9  # the share of an item that its twin must cover


def needless_twins(items: Mapping[str, Any], known: Container[str]) -> list[str]:
    """Return the keys of those of some items of pystac whose ground a better twin shows.

    One that is `known` is better, since its tiles may have answers; and then the one that was processed last.
    Where a satellite's strip ends within a tile, twins show different parts of that, and both are needed.
    """
    by_acquisition = defaultdict(list)
    for key, item in items.items():
        match = next(filter(None, (pattern.fullmatch(item.id) for pattern in _ACQUISITIONS)), None)
        if match and item.geometry:
            by_acquisition[item.collection_id, match.groups()].append(key)

    def merit(key: str) -> tuple[Any, ...]:
        item = items[key]
        return key in known, str(item.properties.get("s2:processing_baseline", "")), len(item.id), item.id

    needless = []
    for keys in by_acquisition.values():
        shown = shapely.Polygon()
        for key in sorted(keys, key=merit, reverse=True):
            outline = shapely.make_valid(shapely.geometry.shape(items[key].geometry))
            if outline.area and shown.intersection(outline).area >= _SAME_GROUND * outline.area:
                needless.append(key)
            else:
                shown = shown.union(outline)
    return needless
