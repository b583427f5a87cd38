"""A table of labels: one column names the images, and each other column is a factor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pliant._base.errors import PliantError, listing
from pliant._base.files import StrPath
from pliant._base.text import fold_label
from pliant._sources.images import SUFFIXES
from pliant._sources.tables.matching import IdMatcher
from pliant._sources.tables.table import Table, read_table

ID_COLUMNS = (
    *("image", "image_path", "file_path", "filepath", "path", "file", "filename", "file_name"),
    *("image_file", "image_name", "img", "photo", "picture", "image_id", "id", "ids"),
)


@dataclass(frozen=True)
class LabelReport:
    """What came of a labels table."""

    factors: list[str]
    labelled: int  # images that have a row
    unmatched_rows: list[dict[str, object]]  # each with the row's number and its image cell
    unlabelled_ids: list[str]


@dataclass(frozen=True)
class LabelTable:
    table: Table
    id_column: str

    @classmethod
    def read(cls, path: StrPath) -> "LabelTable":
        table = read_table(path, ID_COLUMNS)
        named = [name for name in ID_COLUMNS if name in table.columns]
        with_files = [name for name, cells in table.columns.items() if any(map(_is_file_name, cells[:20]))]
        if any(map(_is_file_name, table.columns)):
            raise PliantError(f"{path} has no header. Add a first row such as: image,colour,type")
        explicit = [name for name in named if name not in ("id", "ids", "image_id")]
        if candidates := [name for name in named if name in with_files] or explicit or with_files or named:
            return cls(table, candidates[0])
        raise PliantError(
            f"{path} has no column that names the images. Call one 'image'; it has: {listing(table.columns)}."
        )

    @property
    def factors(self) -> list[str]:
        return [name for name in self.table.columns if name != self.id_column]

    def match(
        self, ids: Sequence[str], prefixes: Mapping[Path, str] | None = None
    ) -> tuple[dict[str, dict[str, str | None]], LabelReport]:
        """Each matched id's value for every factor, None where the table gives none."""
        if not self.factors:
            raise PliantError(f"{self.table.name} has no column of labels beside '{self.id_column}'.")
        matcher = IdMatcher(ids, prefixes)
        rows_of: dict[str, list[int]] = {}
        unmatched: list[dict[str, object]] = []
        for row, cell in enumerate(self.table.columns[self.id_column]):
            found = matcher(cell) if cell else []
            if len(found) > 1:
                raise self.table.error(row, f"{cell!r} could be {listing(found, 3)}. Give the image's whole id.")
            if found:
                rows_of.setdefault(found[0], []).append(row)
            else:
                unmatched.append({"row": self.table.lines[row], "image": cell})
        if not rows_of:
            raise self.table.error(
                0,
                f"neither {unmatched[0]['image']!r} nor any other row names an image of the collection"
                + (f", whose ids look like {ids[0]!r}." if ids else ", which is empty."),
            )
        labels = {key: {f: self._value(key, f, rows) for f in self.factors} for key, rows in rows_of.items()}
        return labels, LabelReport(self.factors, len(labels), unmatched, [key for key in ids if key not in labels])

    def _value(self, key: str, factor: str, rows: list[int]) -> str | None:
        cells = self.table.columns[factor]
        first_rows = {fold_label(cells[row]): row for row in reversed(rows) if cells[row]}
        if len(first_rows) > 1:
            earlier, later = sorted(first_rows.values())[:2]
            raise self.table.error(
                later,
                f"{key} has {factor} {cells[later]!r}, but {cells[earlier]!r} in row {self.table.lines[earlier]}. "
                "Keep one of them.",
            )
        return next(iter(first_rows), None)


def _is_file_name(text: str) -> bool:
    return text[text.rfind(".") :].lower() in SUFFIXES
