"""`pliant search`."""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from pliant._base.errors import PliantError, listing
from pliant._base.text import fold_header, tidy
from pliant._cli.console import is_standard_output, require_one_printer, save_csv, say, show_json, show_table, tell
from pliant._cli.options import AsJson, CollectionPath, ComposerPath, CsvPath, RuntimeName, VocabularyPath
from pliant._cli.overwriting import refuse_overwriting
from pliant._collection.core import CollectionCore
from pliant._collection.facade import Collection, core_of
from pliant._output.contact_sheet import MAX_HITS, sheet_format
from pliant._output.score_maps import write_scores
from pliant._output.search_results import Example, summary_line, write_geojson, write_search_sheet
from pliant._output.tables import hit_rows
from pliant._search.hits import Hits
from pliant._search.methods.registry import AUTO, method_names
from pliant._search.query import ALPHA
from pliant._search.sentences import describe, was_split
from pliant._search.terms import checked_weight
from pliant._search.tile_nms import MAX_OVERLAP

Texts = list[str] | None

_COORDINATES = re.compile(r"[-+.,\d\seE]*")


def search(
    collection: CollectionPath,
    text: Annotated[
        str | None,
        typer.Argument(metavar="[TEXT]", help="Words to look for, or a sentence such as 'same but red, no stripes'."),
    ] = None,
    like: Annotated[Texts, typer.Option(metavar="ID_OR_FILE", help="An example image. Repeatable.")] = None,
    unlike: Annotated[Texts, typer.Option(metavar="ID_OR_FILE", help="A counter-example. Repeatable.")] = None,
    at: Annotated[
        str | None,
        typer.Option(metavar="PLACE", help="Take as the example the tile at LON,LAT, or the tiles in a GeoJSON file."),
    ] = None,
    minus: Annotated[
        Texts, typer.Option(metavar="TEXT", help="Words to take away. Write water::2 to give a weight. Repeatable.")
    ] = None,
    plus: Annotated[
        Texts, typer.Option(metavar="TEXT", help="Words to add. Write runway::2 to give a weight. Repeatable.")
    ] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help=f"How to rank: {', '.join(method_names())}.")] = AUTO,
    vocabulary: VocabularyPath = None,
    composer: ComposerPath = None,
    alpha: Annotated[
        float, typer.Option(metavar="NUMBER", help="How much the words count against the example.")
    ] = ALPHA,
    template: Annotated[
        Texts, typer.Option(metavar="TEXT", help="A prompt such as 'a photo of {}'. Several are averaged.")
    ] = None,
    where: Annotated[
        Texts, typer.Option(metavar="FACTOR=VALUE", help="Return only images with this label. Repeatable.")
    ] = None,
    path: Annotated[
        Texts,
        typer.Option(
            metavar="PATTERN", help="Return only ids in this folder, or that match a pattern of * and ?. Repeatable."
        ),
    ] = None,
    within: Annotated[
        str | None,
        typer.Option(
            "--within", "--bbox", metavar="PLACE", help="Return only tiles in WEST,SOUTH,EAST,NORTH or a GeoJSON file."
        ),
    ] = None,
    dates: Annotated[
        str | None,
        typer.Option(metavar="FROM/TO", help="Return only tiles of these dates, such as 2024 or 2024-06/2024-08."),
    ] = None,
    max_overlap: Annotated[
        float,
        typer.Option(
            metavar="SHARE", help="Pass over a tile that overlaps a better hit by more than this. With 1, all are kept."
        ),
    ] = MAX_OVERLAP,
    k: Annotated[
        int | None,
        typer.Option("-k", metavar="N", help="The most hits to return. The default is 10, or all with --min-score."),
    ] = None,
    min_score: Annotated[
        float | None, typer.Option(metavar="NUMBER", help="Return only hits that score at least this.")
    ] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Score every image, however large the collection.")] = False,
    csv: CsvPath = None,
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw a contact sheet, as .png, .jpg or .webp.")
    ] = None,
    geojson: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the hits' footprints as GeoJSON.")] = None,
    scores: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE_OR_DIR",
            help="Write scores as GeoTIFF. A .tif gets the best hit's scene, and a folder gets every scene.",
        ),
    ] = None,
    runtime: RuntimeName = None,
    as_json: AsJson = False,
) -> None:
    """Find images by example, by words, or by an example edited with words."""
    require_one_printer(as_json, csv)
    if sheet:
        sheet_format(sheet)  # refuses a bad name before the slow work
    opened = Collection.open(collection, runtime=runtime)
    core = core_of(opened)
    like = like or []
    unlike = unlike or []
    minus = minus or []
    plus = plus or []
    weighted_text = _parse_weights([] if text is None else [text])
    refuse_overwriting(core, outputs=[sheet, csv, geojson, scores], inputs=[*like, *unlike, at, within])

    examples = [_parse_example(core, name) for name in like]
    counter_examples = [_parse_example(core, name) for name in unlike]
    hits = opened.search(
        weighted_text,
        like=examples,
        unlike=counter_examples,
        at=_parse_place(at),
        minus=_parse_weights(minus),
        plus=_parse_weights(plus),
        k=k,
        method=method,
        vocabulary=vocabulary,
        composer=composer,
        alpha=alpha,
        templates=template,
        where=_parse_where(where or []),
        path=path,
        within=_parse_place(within),
        dates=dates,
        min_score=min_score,
        max_overlap=max_overlap,
        exact=exact,
    )
    for note in hits.notes:
        tell(note)

    if sheet:
        write_search_sheet(
            sheet, core, hits, like=examples, unlike=counter_examples, minus=minus, plus=plus, by_place=bool(at)
        )
        tell(f"Drew {sheet}, with the first {MAX_HITS} hits." if len(hits) > MAX_HITS else f"Drew {sheet}.")
    if geojson:
        if lacking := hits.footprints.count(None):
            tell(f"{lacking:,} of the hits have no footprint, so their geometry is null.")
        write_geojson(geojson, hits)
    if scores:
        tell(f"Wrote {listing(write_scores(core.scenes, hits, scores), 3)}.")
    if csv:
        save_csv(csv, *hit_rows(hits))
    if as_json:
        show_json(hits.to_dict())
    elif not is_standard_output(csv):
        _show_hits(hits, text=next(iter(weighted_text), ""))


def _show_hits(hits: Hits, text: str) -> None:
    """Print the table and what there is to say of it. `text` is the search's text, without its weight."""
    if len(hits):
        show_table(*hit_rows(hits))
        say()
    count = "1 hit" if len(hits) == 1 else f"{len(hits):,} hits"
    say(f"{count}; {summary_line(hits)}")
    if hits.parsed is not None and was_split(tidy(text), hits.parsed):
        say(f"The text was read as {describe(hits.parsed)}.")
    if hits.explanation:
        say(hits.explanation["text"])
    if hits.reason:
        say(f"Low confidence. {hits.reason} {hits.suggestion}")


def _parse_example(core: CollectionCore, name: str) -> Example:
    """Take a name as an id if the collection has it, or else as a file if it looks like one."""
    # Unlike Path.exists, os.path.exists is simply false for a name that is empty or too long for a file.
    looks_like_file = Path(name).is_absolute() or os.path.exists(name)  # noqa: PTH110
    return Path(name) if looks_like_file and not core.items([name]) else name


def _parse_place(text: str | None) -> str | Path | None:
    """Take a text as coordinates if it has only numbers, or else as a file."""
    if text is None or _COORDINATES.fullmatch(text):
        return text
    return Path(text)


def _parse_weights(terms: list[str]) -> dict[str, float]:
    """Return terms such as "water" and "runway::2" as words with weights. A repeated word counts again."""
    weights: dict[str, float] = {}
    for term in terms:
        if "::" in term:
            words, _, text = term.rpartition("::")
            weight = checked_weight(text, f"The weight in {term!r}")
        else:
            words = term
            weight = 1
        weights[words] = weights.get(words, 0) + weight
    return weights


def _parse_where(conditions: list[str]) -> dict[str, list[str]]:
    where: dict[str, list[str]] = {}
    for condition in conditions:
        factor, equals, value = condition.partition("=")
        if not equals:
            raise PliantError(f"--where takes FACTOR=VALUE, as in class=runway, not {condition!r}.")
        where.setdefault(fold_header(factor), []).append(value)
    return where
