"""Finding when a scene was taken, from its tags and from the names of its file and its folders."""

import datetime
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pliant._base.dates import as_day, span_of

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
_PRODUCT_FOLDER = re.compile(r"S[12][A-D]_|L[COTEM]0[4-9]_|L[12][AC]_T\d\d")
_STORAGE_FOLDER = re.compile(r"backup|copy|export|download|snapshot", re.IGNORECASE)  # whose date is not the pictures'

# A year that is no part of a longer number, and no coordinate or size as in x2000 or 2000x1000
_YEAR = re.compile(
    r"""
    (?<!\d) (?<!\d\.) (?<!(?<![a-z])[xyrcen])
    (?P<year>19[3-9]\d|20\d\d)
    (?:-?(?P<month>0[1-9]|1[0-2]))?
    (?!\d|\.\d|x\d|px|m(?![a-z]))
    """,
    re.VERBOSE | re.IGNORECASE,
)
# What comes before a number that is no year: a camera's prefix, a square of a national grid, or a name for numbers
_BEFORE_A_NUMBER = re.compile(
    r"(?<![A-Za-z])((IMG|DJI|DSC[A-Z]?|GOPR)_?|[HNST][A-Z]|(?i:epsg|row|col|natura|scale.1).?)$"
)
# What comes before the number of one part among many, though a year may follow it too
_BEFORE_A_PART = re.compile(
    r"(?<![a-z])(tile|patch|chip|crop|cell|block|sheet|frame|part|plot|parcel|id|no|nr)[-_ .]?$", re.IGNORECASE
)
_WEB_MAP_TILE = re.compile(r"/\d\d?/\d+/\d+\.\w+$")  # zoom, column and row
_DAY_FIRST = re.compile(r"(?<![\d.])\d\d?\.\d\d?\.\d{4}(?!\d)")
_MONTH_NAMES = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]
_CENTURY = 100
_FIRST_YEAR = 1930


def date_of(tags: Mapping[str, str], path: Path, own_folders: int = 0, notes: list[str] | None = None) -> str | None:
    """Return a scene's date as YYYY-MM-DD, or None if nothing gives one. A year stands for its first day.

    The first date wins, from: acquisition tags, a day in the file's name, product folders, a year in the file's name,
    a day or a year in the innermost `own_folders`, and TIFF's own date tag. That tag often says when the file was
    written. The folders further out are not the source's, so they say nothing of it.
    """
    texts = [value for name, value in tags.items() if _DATE_TAG.search(name)]
    texts += [_with_calendar_date(path.name), path.name]
    texts += [folder.name for folder in path.parents if _PRODUCT_FOLDER.match(folder.name)]
    if day := _first_day_in(texts):
        return day

    written = _first_day_in([tags.get("TIFFTAG_DATETIME", "")])
    folders = [folder for folder in path.parents[:own_folders] if not _STORAGE_FOLDER.search(folder.name)]
    own_path = "/" + "/".join(path.parts[-own_folders - 1 :])
    if day := _first_day_in(["/".join(folder.name for folder in folders[::-1] if folder.name.isdecimal())]):
        return day  # as in 2019/06/15
    for named in (path, *folders)[2 if _WEB_MAP_TILE.search(own_path) else 0 :]:
        if day := _first_day_in([named.name]):
            return day
        if period := period_in(named):
            if written and written.startswith(period):
                return written
            if notes is not None:
                notes.append("has only a year or a month in its path, and is dated to the first day of that")
            return span_of(period)[0]
    return written


def common_date(files: Sequence[Path]) -> str | None:
    """Return the date in the names of these files, if they all have the same one."""
    dates = {date_of({}, file) for file in files}
    return dates.pop() if len(dates) == 1 else None


def _first_day_in(texts: Sequence[str]) -> str | None:
    for text in texts:
        if (match := _DAY_FIRST.search(text)) and (day := as_day(match[0])):
            return day
        for match in _DATE.finditer(text):
            with suppress(ValueError):  # digits that are no date, such as a 13th month
                return datetime.date(int(match["year"]), int(match["month"]), int(match["day"])).isoformat()
    return None


def period_in(path: Path) -> str | None:
    """Return the YYYY or YYYY-MM in the name of a file or a folder, if it has exactly one."""
    years = [match for match in _YEAR.finditer(path.name) if _is_year(path, match)]
    if len({match[0] for match in years}) != 1:
        return None
    words = set(re.findall("[a-z]+", path.name.lower()))
    named_months = [number for number, name in enumerate(_MONTH_NAMES, 1) if words & {name, name[:3]}]
    month = years[0]["month"] or (f"{named_months[0]:02}" if len(named_months) == 1 else None)
    return "-".join(filter(None, [years[0]["year"], month]))


def _is_year(path: Path, match: re.Match[str]) -> bool:
    """What looks like one may only number files, as in DJI_2010.tif, or ortho_2000.tif beside ortho_0.tif.

    After a word such as "tile", it is a year only beside another year, and if no neighbouring number is there.
    """
    year, this_year = int(match["year"]), datetime.date.today().year
    before, after = path.name[: match.start()], path.name[match.end("year") :]

    def has_namesake(numbers: Iterable[int | str]) -> bool:
        return any(os.path.lexists(path.with_name(f"{before}{number}{after}")) for number in numbers)

    if year > this_year or _BEFORE_A_NUMBER.search(before) or has_namesake([0, "0000", 1, "0001", year - _CENTURY]):
        return False
    if _BEFORE_A_PART.search(before):
        other_years = (other for other in range(this_year, _FIRST_YEAR - 1, -1) if other != year)
        return not has_namesake([year - 1, year + 1]) and has_namesake(other_years)
    return True


def _with_calendar_date(name: str) -> str:
    """Return the date of a name that gives it as a day of the year, as in 2023152; or else nothing."""
    if match := _DAY_OF_YEAR.match(name):
        with suppress(ValueError):
            return datetime.datetime.strptime(match["date"], "%Y%j").date().isoformat()
    return ""
