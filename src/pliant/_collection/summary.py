"""What a collection holds, as plain data and as a notebook shows it."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pliant._base.errors import listing
from pliant._base.tags import counted_by_tag, is_of_tags
from pliant._base.text import count_of
from pliant._collection.browser import Browser
from pliant._geo.scenes.tiling import Tiling
from pliant._io import markup
from pliant._io.thumbnails import thumbnail_grid
from pliant._search.filters import Filters
from pliant._search.workspace import KNOWLEDGE_NAMES
from pliant._store.parking import count_waiting
from pliant._store.places import all_dates, extent
from pliant._store.reader import Reader, Source
from pliant._store.reviews import review_names
from pliant._store.scenes import count_scenes


def summary(reader: Reader, path: Path) -> dict[str, Any]:
    """Return the content of `Collection.info`."""
    card = reader.card()
    dates = all_dates(reader)
    return {
        "path": str(path),
        "format": reader.format(),
        "model": card.name,
        "fast": card.fast,
        "dimensions": card.dim,
        "preprocessing": card.to_dict()["preprocess"],
        "items": reader.count(),
        "sources": [_source_summary(reader, source) for source in reader.sources()],
        "labels": {factor: counted_by_tag(counts) for factor, counts in reader.label_counts().items()},
        "tagged": [factor for factor, counts in reader.label_counts().items() if is_of_tags(factor, counts)],
        "guessed": reader.guess_counts(),
        "waiting": count_waiting(reader),
        "remembers": [name for name in KNOWLEDGE_NAMES if reader.knowledge_digest(name)],
        "reviews": review_names(reader),
        "scenes": count_scenes(reader),
        "extent": extent(reader),
        "dates": [dates[0], dates[-1]] if dates else None,
    }


def _source_summary(reader: Reader, source: Source) -> dict[str, Any]:
    return {
        "name": source.name,
        "folder": source.url or str(source.folder),
        "only": None if source.files is None else list(source.files),
        "exclude": list(source.exclude),
        "id_prefix": source.prefix,
        "files": reader.count_files(source),
        "present": None if source.url else source.folder.is_dir(),
        "tiling": asdict(Tiling.from_dict(source.tiling)),
        "stretches": {kind: list(ends) for kind, ends in reader.stretches(source).items() if ends},
    }


# A collection as a notebook shows it

_SAMPLE_SIZE = 6
_LISTED_LABELS = 6  # of each factor


def collection_html(summary: dict[str, Any], browser: Browser) -> str:
    """Return what the collection holds, over a varied sample of its images."""
    rows = [("Model", summary["model"])]
    rows += [
        (f"Source {source['name']}", f"{source['folder']} ({count_of(source['files'], 'file')})")
        for source in summary["sources"]
    ]
    for factor, counts in summary["labels"].items():
        commonest = (f"{label} {count:,}" for label, count in Counter(counts).most_common())
        rows.append((f"Labels of {factor}", listing(commonest, _LISTED_LABELS)))
    rows += [
        ("Dates", " to ".join(summary["dates"] or [])),
        ("Remembers", listing(summary["remembers"])),
        ("Reviews", listing(summary["reviews"])),
    ]
    items = browser.page(Filters(), 0, _SAMPLE_SIZE, varied=True).items if summary["sources"] else []
    return markup.panel(
        f"{Path(summary['path']).name}: {count_of(summary['items'], 'item')}",
        markup.table([], [(name, value) for name, value in rows if value]),
        thumbnail_grid(items, [item.id for item in items]),
    )
