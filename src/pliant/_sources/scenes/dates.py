"""Finding the day on which a scene was taken, from its tags or its product's name."""

import datetime
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

# The names under which providers record the time of acquisition.
_DATE_TAG = re.compile(
    r"acqui|sensing.?(start|time|date)|(product|datatake.*).start|^(start.)?date(time)?$|capture", re.IGNORECASE
)
_DATE = re.compile(
    r"""
    (?<!\d)
    (?P<year>(?:19[3-9]|20\d)\d)  # 1930 to 2099
    (?P<separator>[-:_/]?)
    (?P<month>\d\d)
    (?P=separator)
    (?P<day>\d\d)
    (?:\d{6})?  # a time of day may follow directly
    (?!\d)
    """,
    re.VERBOSE,
)
_DAY_OF_YEAR = re.compile(
    r"^(?:HLS\.\w+\.\w+\.|L[COTEM][4-9]\d{6})(?P<date>(?:19|20)\d{5})"
)  # of HLS and old Landsat ids
# Only the folder of a Sentinel or Landsat product is trusted: a date in any other may be that of a backup.
_PRODUCT_FOLDER = re.compile(r"S[12][A-D]_|L[COTEM]0[4-9]_|L[12][AC]_T\d\d")


def date_of(tags: Mapping[str, str], path: Sequence[str]) -> str | None:
    """Return a scene's date as YYYY-MM-DD, or None if nothing gives one. `path` holds the parts of its path.

    The first valid date wins, from: acquisition tags, the file's name, product folders from the innermost outwards,
    and TIFF's own date tag. That tag comes last because it often says when the file was written.
    """
    folders = path[:-1]
    file_name = path[-1]
    candidates = [value for name, value in tags.items() if _DATE_TAG.search(name)]
    candidates.extend([_with_calendar_date(file_name), file_name])
    candidates.extend(folder for folder in reversed(folders) if _PRODUCT_FOLDER.match(folder))
    candidates.append(tags.get("TIFFTAG_DATETIME", ""))

    for text in candidates:
        for match in _DATE.finditer(text):
            with suppress(ValueError):  # digits that are no date, such as a 13th month
                return datetime.date(int(match["year"]), int(match["month"]), int(match["day"])).isoformat()
    return None


def _with_calendar_date(name: str) -> str:
    """Return the date of a name that gives it as a day of the year, as in 2023152; or else nothing."""
    if match := _DAY_OF_YEAR.match(name):
        with suppress(ValueError):
            return datetime.datetime.strptime(match["date"], "%Y%j").date().isoformat()
    return ""
