"""One search's result as a line of text or a contact sheet."""

from collections.abc import Sequence
from pathlib import Path

from pliant._collection.core import CollectionCore
from pliant._output.contact_sheet import MAX_EXAMPLES, Strip, Tile, hit_tiles, write_contact_sheet
from pliant._search.hits import Hits, details_of

Example = str | Path  # an id, or a file


def summary_line(hits: Hits) -> str:
    """Return the method, and the confidence and entanglement where there are any."""
    parts = [f"method {hits.method}"]
    if hits.confidence is not None:
        parts.append(f"confidence {hits.confidence:.2f}")
    if hits.entanglement is not None:
        parts.append(f"entanglement {hits.entanglement:.2f}")
    return ", ".join(parts)


def write_search_sheet(
    path: Path,
    core: CollectionCore,
    hits: Hits,
    *,
    like: Sequence[Example],
    unlike: Sequence[Example],
    minus: Sequence[str],
    plus: Sequence[str],
    by_place: bool,
) -> None:
    """Draw the hits beside their query. With `by_place`, the tiles that a place stood for are drawn as examples."""
    examples = [_example_tile(core, example, "like") for example in like]
    examples += [_example_tile(core, example, "unlike") for example in unlike]
    if by_place:
        tiles = details_of(hits).examples[-MAX_EXAMPLES:]
        examples += [Tile(item.picture, "at", item.id) for item in tiles if item.id not in like]

    if hits.parsed is not None:
        minus = [*hits.parsed["minus"], *minus]
        plus = [*hits.parsed["plus"], *plus]
    terms = [str(example) for example in like]
    terms += [f"− {word}" for word in minus]
    terms += [f"+ {word}" for word in plus]
    arguments = details_of(hits).arguments
    if "before" in arguments:
        terms.append(f"from {arguments['before']} to {arguments['after']}")
    heading = f"{'  '.join(terms)}    ({summary_line(hits)})"
    write_contact_sheet(path, [Strip(heading, examples, hit_tiles(hits))])


def _example_tile(core: CollectionCore, example: Example, caption: str) -> Tile:
    if isinstance(example, Path):
        return Tile(core.scenes.external_picture(example), caption, str(example))
    (item,) = core.items([example])
    return Tile(item.picture, caption, example)
