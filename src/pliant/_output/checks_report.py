"""All the checks of a data set as one report, with pictures."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from pliant._base.errors import PliantError, listing
from pliant._base.tags import tags_of
from pliant._base.text import count_of
from pliant._collection.collection import Collection
from pliant._curation.duplicates import Duplicates
from pliant._curation.leaks import leaks_between_splits
from pliant._io.tables.own_columns import NONE_OF_THESE
from pliant._output.contact_sheet import Strip, Tile, sheet_bytes
from pliant._output.report import Block, Note, Picture, Report, Section, Table
from pliant._output.tables import group_rows, in_words

Records = Sequence[dict[str, Any]]

_MAX_LISTED = 1_000  # suspects, and outliers
_MAX_PAGE_ROWS = 15
_MAX_DRAWN = 30  # images or pairs of one check
_MAX_DRAWN_GROUPS = 10
_MAX_DRAWN_COPIES = 6  # of each group
_COLUMNS = 6  # of a sheet


def checks_report(collection: Collection, against: Sequence[Collection] = ()) -> Report:
    """`against` are other collections, with which this one should share no picture."""
    groups = collection.duplicates()
    sections = [
        _suspects(collection),
        _outliers(collection),
        _duplicates(collection, groups),
        _leaks_between_splits(collection, groups),
        *(_leaks_into(collection, other) for other in against),
    ]
    lead = (
        f"The checks of {count_of(len(collection), 'image')}. "
        "They only point to faults, so look before you drop or correct."
    )
    return Report(f"Checks of {collection.path.stem}", lead, sections)


def suspect_strips(collection: Collection, suspects: Records) -> list[Strip]:
    return [_strip(collection, "The least likely labels", suspects, _correction)]


def _correction(suspect: dict[str, Any]) -> str:
    """Lists of tags are too long for a caption, so it has only those to add and to take away."""
    label, suggestion = tags_of(suspect["label"]), tags_of(suspect["suggestion"])
    if len(label) == len(suggestion) == 1:
        return f"{label[0]} → {suggestion[0]}?"
    added = [f"+{tag}" for tag in suggestion if tag not in (*label, NONE_OF_THESE)]
    return " ".join([*added, *(f"−{tag}" for tag in label if tag not in suggestion)]) + "?"


def outlier_strips(collection: Collection, outliers: Records) -> list[Strip]:
    return [_strip(collection, "Images that stand out", outliers, _oddity)]


def _oddity(outlier: dict[str, Any]) -> str:
    return f"{outlier['kind']}, {outlier['score']:.1f}" + (", spare" if outlier["is_spared"] else "")


def group_strips(collection: Collection, groups: Sequence[Duplicates]) -> list[Strip]:
    strips = []
    for number, group in enumerate(groups, 1):
        tiles = []
        for item in collection.browser.items(group[:_MAX_DRAWN_COPIES]):
            verdict = "spare" if item.id in group.left_out else "keep"
            caption = ", ".join(filter(None, [verdict, group.splits.get(item.id)]))
            tiles.append(Tile(item.picture, caption, item.id))
        strips.append(Strip(f"Group {number}, of {len(group):,} images: {group.kind}", [], tiles))
    return strips


def leak_strips(collection: Collection, other: Collection, leaks: Records) -> list[Strip]:
    """`other` is the collection itself, for leaks between its splits."""
    tiles = []
    for leak in leaks:
        (first,), (second,) = collection.browser.items([leak["id"]]), other.browser.items([leak["other"]])
        own, theirs = (
            (leak["split"], leak["other_split"]) if other is collection else (collection.path.stem, other.path.stem)
        )
        tiles.append(Tile(second.picture, theirs, second.id, Tile(first.picture, own, first.id)))
    return [Strip("The same or nearly the same picture", [], tiles)]


def _strip(collection: Collection, heading: str, records: Records, caption: Callable[[Any], str]) -> Strip:
    items = collection.browser.items(record["id"] for record in records)
    return Strip(
        heading, [], [Tile(item.picture, caption(one), item.id) for item, one in zip(items, records, strict=True)]
    )


def _section(title: str, text: str, name: str, records: Records, strips: list[Strip], decimals: int = 2) -> Section:
    if not records:
        return Section(f"{title}: none", ["The check has found nothing."])
    blocks: list[Block] = [text]
    if any(tile.picture for strip in strips for tile in strip.hits):
        blocks.append(Picture("The first pictures of this check.", sheet_bytes(strips, "JPEG", _COLUMNS), "jpeg"))
    rows = [{column: "" if cell is None else in_words(cell) for column, cell in record.items()} for record in records]
    blocks.append(Table(name, "", rows, decimals=decimals, max_page_rows=_MAX_PAGE_ROWS))
    return Section(title, blocks)


def mended_text(leaks: Records) -> str:
    return f"An export mends {sum(leak['is_mended'] for leak in leaks):,} of them."


def _counted(records: Records, noun: str) -> str:
    return count_of(len(records), noun) + (" or more" if len(records) == _MAX_LISTED else "")


def _by(records: Records, column: str) -> str:
    return listing(f"{count:,} {value}" for value, count in Counter(one[column] for one in records).most_common())


def _suspects(collection: Collection) -> Section:
    try:
        suspects = collection.suspect_labels(_MAX_LISTED)
    except PliantError as error:
        return Section("Doubtful labels: not checked", [Note(str(error))])
    text = (
        f"The model doubts {_counted(suspects, 'label')}. The least likely come first. Further down, it is more and "
        "more often the model that is wrong. Correct them with Check labels on the page of 'pliant serve'."
    )
    return _section("Doubtful labels", text, "suspects", suspects, suspect_strips(collection, suspects[:_MAX_DRAWN]), 3)


def _outliers(collection: Collection) -> Section:
    outliers = collection.outliers(_MAX_LISTED)
    text = (
        f"The check found {_counted(outliers, 'outlier')}: {_by(outliers, 'kind')}. An export leaves out only "
        "those that you turn down, on the page or with 'pliant outliers --spare'."
    )
    return _section("Outliers", text, "outliers", outliers, outlier_strips(collection, outliers[:_MAX_DRAWN]))


def _duplicates(collection: Collection, groups: Sequence[Duplicates]) -> Section:
    header, rows = group_rows(groups)
    spares = sum(len(group.left_out) for group in groups)
    text = f"{len(rows):,} images are in {count_of(len(groups), 'group')}. An export leaves out {spares:,} of them."
    records = [dict(zip(header, row, strict=True)) for row in rows]
    return _section("Duplicates", text, "duplicates", records, group_strips(collection, groups[:_MAX_DRAWN_GROUPS]))


def _leaks_between_splits(collection: Collection, groups: Sequence[Duplicates]) -> Section:
    if not collection.browser.has_splits():
        return Section("Leaks between splits: not checked", [Note("The collection has no two splits.")])
    leaks = leaks_between_splits(groups)
    text = (
        f"The check found {count_of(len(leaks), 'image')} in two splits, which flatters a model: {_by(leaks, 'kind')}."
        f" {mended_text(leaks)}"
    )
    strips = leak_strips(collection, collection, leaks[:_MAX_DRAWN_GROUPS])
    return _section("Leaks between splits", text, "leaks", leaks, strips)


def _leaks_into(collection: Collection, other: Collection) -> Section:
    leaks = [leak | {"collection": other.path.stem} for leak in collection.leaks(other)]
    text = f"The check found {count_of(len(leaks), 'pair')} with an image in each collection: {_by(leaks, 'kind')}."
    text += f" {mended_text(leaks)}"
    strips = leak_strips(collection, other, leaks[:_MAX_DRAWN_GROUPS])
    return _section(f"Leaks into {other.path.stem}", text, "leaks", leaks, strips)
