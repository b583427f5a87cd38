"""A study's findings, and their form as one HTML file with JSON and CSV beside it."""

import base64
import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from html import escape
from importlib.resources import files
from pathlib import Path

from pliant._base.errors import PliantError
from pliant._base.files import writing
from pliant._base.text import printable
from pliant._output.tables import Cell, cell_string, csv_bytes


@dataclass(frozen=True)
class Table:
    """Tables of one `name` go into one CSV file and one JSON list, told apart by their `about`."""

    name: str
    caption: str
    rows: Sequence[dict[str, Cell]]
    about: dict[str, Cell] = field(default_factory=dict)
    decimals: int = 1
    shown: int | None = None  # the most rows on the page; 0 leaves the table to the files
    places: dict[str, int] = field(default_factory=dict)  # the decimals of columns that differ

    @property
    def records(self) -> list[dict[str, Cell]]:
        return [{key: _finite(value) for key, value in (self.about | row).items()} for row in self.rows]


@dataclass(frozen=True)
class Picture:
    caption: str
    data: bytes
    kind: str = "png"


@dataclass(frozen=True)
class Note:
    """Something that could not be done, and what it needs."""

    text: str


Block = str | Note | Table | Picture


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Report:
    title: str
    lead: str
    sections: Sequence[Section]

    def tables(self) -> dict[str, list[dict[str, Cell]]]:
        merged: dict[str, list[dict[str, Cell]]] = {}
        for block in (block for section in self.sections for block in section.blocks):
            if isinstance(block, Table):
                merged.setdefault(block.name, []).extend(block.records)
        return merged


def report_paths(page: Path) -> tuple[Path, Path]:
    """The JSON file and the folder of CSV files that go with a page."""
    if page.suffix.lower() not in (".html", ".htm"):
        raise PliantError(f"The report is a web page: end {page} in .html.")
    return page.with_suffix(".json"), page.with_name(f"{page.stem}-tables")


def write_report(report: Report, page: Path) -> None:
    data, folder = report_paths(page)
    tables = report.tables()
    notes = [block.text for section in report.sections for block in section.blocks if isinstance(block, Note)]
    with suppress(OSError, ValueError, KeyError, TypeError):  # an earlier report's tables would pass for this one's
        for name in {f"{name}.csv" for name in json.loads(data.read_bytes())["tables"] if name not in tables}:
            (folder / Path(name).name).unlink(missing_ok=True)
    with writing(data) as file:
        file.write(json.dumps({"title": report.title, "notes": notes, "tables": tables}, indent=1).encode())
    for name, records in tables.items():
        header = _columns(records)
        with writing(folder / f"{name}.csv") as file:
            file.write(csv_bytes(header, [[record.get(key) for key in header] for record in records]))
    with writing(page) as file:
        file.write(_page(report).encode())


def _finite(value: Cell) -> Cell:
    return (float(value) if math.isfinite(value) else None) if isinstance(value, float) else value


def _columns(rows: Sequence[dict[str, Cell]]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row))


def _text(text: str) -> str:
    return escape(printable(text))


def _page(report: Report) -> str:
    numbered = list(enumerate(report.sections, 1))
    contents = "".join(f'<li><a href="#s{n}">{_text(section.title)}</a></li>' for n, section in numbered)
    body = "\n".join(
        f'<section id="s{n}"><h2>{n}. {_text(section.title)}</h2>\n{"".join(map(_block, section.blocks))}</section>'
        for n, section in numbered
    )
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{_text(report.title)}</title><style>{files(__package__).joinpath("report.css").read_text()}</style></head>
<body><h1>{_text(report.title)}</h1><p class="lead">{_text(report.lead)}</p><nav><ol>{contents}</ol></nav>
{body}
</body></html>
"""


def _block(block: Block) -> str:
    if isinstance(block, str):
        return f"<p>{_text(block)}</p>\n"
    if isinstance(block, Note):
        return f'<p class="note">{_text(block.text)}</p>\n'
    if isinstance(block, Picture):
        source = f"data:image/{block.kind};base64,{base64.b64encode(block.data).decode()}"
        caption = _text(block.caption)
        return f'<figure><img src="{source}" alt="{caption}"><figcaption>{caption}</figcaption></figure>\n'
    return _table(block) if block.rows and block.shown != 0 else ""


def _table(table: Table) -> str:
    """Columns 'x low' and 'x high' show as an interval beside the column 'x'."""
    rows, columns = table.rows[: table.shown], _columns(table.rows)
    bounds = {f"{name} {end}" for name in columns for end in ("low", "high")}
    columns = [name for name in columns if name not in bounds]
    align = {name: ' class="n"' * any(isinstance(row.get(name), int | float) for row in rows) for name in columns}

    def cell(row: dict[str, Cell], name: str) -> str:
        value, low, high = (_finite(row.get(name + end)) for end in ("", " low", " high"))
        text = (
            _text(cell_string(value, table.places.get(name, table.decimals)))
            if value is not None
            else "undefined"
            if name in row
            else ""
        )
        if low is not None and high is not None:
            text += f" <small>{cell_string(low, table.decimals)} to {cell_string(high, table.decimals)}</small>"
        return f"<td{align[name]}>{text}</td>"

    head = "".join(f"<th{align[name]}>{_text(re.sub('^accuracy:', '', name))}</th>" for name in columns)
    body = "\n".join(f"<tr>{''.join(cell(row, name) for name in columns)}</tr>" for row in rows)
    more = f" The first {len(rows)} of {len(table.rows):,} rows; {table.name}.csv has all." * (
        len(rows) < len(table.rows)
    )
    return (
        f'<div class="scroll"><p class="caption">{_text(table.caption + more)}</p>'
        f"<table><thead><tr>{head}</tr></thead><tbody>\n{body}</tbody></table></div>\n"
    )
