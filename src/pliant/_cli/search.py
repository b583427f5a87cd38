"""`pliant search`."""

import json
import os
import re
from pathlib import Path
from typing import Annotated

import typer

from pliant._base.errors import PliantError, listing
from pliant._base.files import writing
from pliant._base.scene import Picture
from pliant._base.text import fold_header
from pliant._cli.console import require_one_printer, save_csv, say, show_json, show_table, tell
from pliant._cli.options import AsJson, CollectionPath, ComposerPath, RuntimeName, VocabularyPath
from pliant._collection.facade import Collection
from pliant._output.contact_sheet import MAX_HITS, Strip, Tile, hit_tiles, sheet_format, write_contact_sheet
from pliant._output.score_maps import write_scores
from pliant._output.tables import hit_rows
from pliant._search.hits import Hits
from pliant._search.methods.registry import METHOD_NAMES
from pliant._search.query import ALPHA, positive
from pliant._search.tile_nms import MAX_OVERLAP
from pliant._sources.pictures import loose_picture

Texts = list[str] | None


def search(
    collection: CollectionPath,
    text: Annotated[str | None, typer.Argument(metavar="[TEXT]", help="Words to look for; the same as --plus.")] = None,
    like: Annotated[Texts, typer.Option(metavar="ID_OR_FILE", help="An example image. Repeatable.")] = None,
    unlike: Annotated[Texts, typer.Option(metavar="ID_OR_FILE", help="A counter-example. Repeatable.")] = None,
    at: Annotated[
        str | None,
        typer.Option(metavar="PLACE", help="The tile at LON,LAT, or those in a GeoJSON file, as the example."),
    ] = None,
    minus: Annotated[
        Texts, typer.Option(metavar="TEXT", help="Words to take away; water::2 weights them. Repeatable.")
    ] = None,
    plus: Annotated[
        Texts, typer.Option(metavar="TEXT", help="Words to add; runway::2 weights them. Repeatable.")
    ] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help=f"One of {', '.join(METHOD_NAMES)}.")] = "auto",
    vocabulary: VocabularyPath = None,
    composer: ComposerPath = None,
    alpha: Annotated[
        float, typer.Option(metavar="NUMBER", help="How much the words count against the example.")
    ] = ALPHA,
    template: Annotated[
        Texts, typer.Option(metavar="TEXT", help="A prompt such as 'a photo of {}'. Several are averaged.")
    ] = None,
    where: Annotated[
        Texts, typer.Option(metavar="FACTOR=VALUE", help="Only images with this label. Repeatable.")
    ] = None,
    path: Annotated[
        Texts,
        typer.Option(metavar="PATTERN", help="Only ids in this folder, or matching * and ?. Repeatable."),
    ] = None,
    within: Annotated[
        str | None,
        typer.Option(
            "--within", "--bbox", metavar="PLACE", help="Only tiles in WEST,SOUTH,EAST,NORTH or a GeoJSON file."
        ),
    ] = None,
    dates: Annotated[
        str | None, typer.Option(metavar="FROM/TO", help="Only scenes of these dates, as in 2024 or 2024-06/2024-08.")
    ] = None,
    max_overlap: Annotated[
        float, typer.Option(metavar="SHARE", help="Pass over a tile that shares more with a better hit; 1 for none.")
    ] = MAX_OVERLAP,
    k: Annotated[
        int | None, typer.Option("-k", metavar="N", help="The most hits: 10, or all with --min-score.")
    ] = None,
    min_score: Annotated[
        float | None, typer.Option(metavar="NUMBER", help="Only hits that score at least this.")
    ] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Score every image, however large the collection.")] = False,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the hits as CSV; - prints them.")] = None,
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw a contact sheet: .png, .jpg or .webp.")
    ] = None,
    geojson: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the hits' footprints as GeoJSON.")] = None,
    scores: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE_OR_DIR", help="A GeoTIFF of scores: a .tif for the best hit's scene, a folder for all."
        ),
    ] = None,
    runtime: RuntimeName = None,
    as_json: AsJson = False,
) -> None:
    """Find images by example, by words, or by an example edited with words."""
    require_one_printer(as_json, csv)
    if sheet:
        sheet_format(sheet)
    opened = Collection.open(collection, runtime=runtime)
    with opened._database.reading() as reader:
        for target in filter(None, (sheet, csv, geojson, scores)):
            if reader.items_at(target) or any(
                Path(name) == target for name in [*(like or []), *(unlike or []), at or "", within or ""]
            ):
                raise PliantError(f"{target} is one of your images or inputs. Write to another file.")
    plus = ([] if text is None else [text]) + (plus or [])
    examples = {
        side: [_example(opened, name) for name in names or []] for side, names in (("like", like), ("unlike", unlike))
    }
    hits = opened.search(
        like=examples["like"],
        unlike=examples["unlike"],
        at=_place(at),
        minus=_weighted(minus or []),
        plus=_weighted(plus),
        k=k,
        method=method,
        vocabulary=vocabulary,
        composer=composer,
        alpha=alpha,
        templates=template,
        where=parse_where(where),
        path=path,
        within=_place(within),
        dates=dates,
        min_score=min_score,
        max_overlap=max_overlap,
        exact=exact,
    )
    for note in hits.notes:
        tell(note)
    if sheet:
        tiles = [Tile(_picture(opened, one), side, str(one)) for side in examples for one in examples[side]]
        tiles += [
            Tile(item.picture, "at", item.id) for item in hits._examples[-20:] if at and item.id not in (like or [])
        ]
        words = [*(f"− {word}" for word in minus or []), *(f"+ {word}" for word in plus)]
        heading = f"{'  '.join([*(like or []), *words])}    ({_summary(hits)})"
        write_contact_sheet(sheet, [Strip(heading, tiles, hit_tiles(hits))])
        tell(f"Drew {sheet}" + (f", with the first {MAX_HITS} hits." if len(hits) > MAX_HITS else "."))
    if geojson:
        if lacking := hits.footprints.count(None):
            tell(f"{lacking:,} of the hits have no footprint, so their geometry is null.")
        with writing(geojson) as file:
            file.write(json.dumps(hits.to_geojson(), ensure_ascii=False).encode())
    if scores:
        with opened._database.reading() as reader:
            tell(f"Wrote {listing(write_scores(reader, hits, scores), 3)}.")
    if csv:
        save_csv(csv, *hit_rows(hits))
    if as_json:
        show_json(hits.to_dict())
    elif str(csv) != "-":
        if len(hits):
            show_table(*hit_rows(hits))
            say()
        say(f"{len(hits):,} hit{'s' * (len(hits) != 1)}; {_summary(hits)}")
        if hits.explanation:
            say(hits.explanation["text"])
        if hits.reason:
            say(f"Low confidence. {hits.reason} {hits.suggestion}")


def parse_where(conditions: Texts) -> dict[str, list[str]]:
    where: dict[str, list[str]] = {}
    for condition in conditions or []:
        factor, equals, value = condition.partition("=")
        if not equals:
            raise PliantError(f"--where takes FACTOR=VALUE, as in class=runway, not {condition!r}.")
        where.setdefault(fold_header(factor), []).append(value)
    return where


def _summary(hits: Hits) -> str:
    figures = {"confidence": hits.confidence, "entanglement": hits.entanglement}
    return ", ".join([f"method {hits.method}", *(f"{name} {v:.2f}" for name, v in figures.items() if v is not None)])


def _example(collection: Collection, name: str) -> str | Path:
    """An id if the collection has it, else a file if there is one."""
    is_file = name and (Path(name).is_absolute() or os.path.exists(name))  # noqa: PTH110
    return Path(name) if is_file and not collection._items([name]) else name


def _picture(collection: Collection, example: str | Path) -> Picture | None:
    if isinstance(example, Path):
        return loose_picture(example, collection._looks())
    return collection._items([example])[0].picture


def _place(text: str | None) -> str | Path | None:
    """Numbers, or else a file."""
    return text if text is None or re.fullmatch(r"[-+.,\d\seE]*", text) else Path(text)


def _weighted(terms: list[str]) -> dict[str, float]:
    weights: dict[str, float] = {}
    for term in terms:
        words, marker, weight = term.rpartition("::")
        words = words if marker else term
        weights[words] = weights.get(words, 0) + (positive(weight, f"The weight in {term!r}") if marker else 1)
    return weights
