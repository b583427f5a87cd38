"""When a scene was taken, where its tags or its product's name say."""

import datetime
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

_TAGS = re.compile(r"acqui|sensing.?(start|time|date)|(product|datatake.*).start|^(start.)?date(time)?$|capture", re.I)
_DATE = re.compile(r"(?<!\d)((?:19[3-9]|20\d)\d)([-:_/]?)(\d\d)\2(\d\d)(?:\d{6})?(?!\d)")
_PRODUCT = re.compile(r"S[12][A-D]_|L[COTEM]0[4-9]_|L[12][AC]_T\d\d")


def date_of(tags: Mapping[str, str], path: Sequence[str]) -> str | None:
    """`path` is the folders and the file's name. TIFF's own tag comes last: it is often when the file was made."""
    texts = [value for name, value in tags.items() if _TAGS.search(name)]
    texts += [path[-1], *(folder for folder in reversed(path[:-1]) if _PRODUCT.match(folder))]
    for text in [*texts, tags.get("TIFFTAG_DATETIME", "")]:
        for year, _, month, day in _DATE.findall(text):
            with suppress(ValueError):
                return datetime.date(int(year), int(month), int(day)).isoformat()
    return None
