"""Example images, in whatever form they come, as vectors."""

import os
from collections.abc import Iterable, Sequence
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pliant._base.errors import PliantError, gist, nearest
from pliant._base.vectors import Floats, as_matrix, unit_rows
from pliant._encoders.encoder import Encoder
from pliant._search.query import MAX_TERMS
from pliant._sources.images import BadImageError, SceneError, content_hash, to_rgb
from pliant._sources.pictures import loose_picture, read_picture
from pliant._sources.tables.matching import IdMatcher
from pliant._store.reader import Reader

_SUGGEST_AMONG = 2_000


def resolve_examples(examples: Any, reader: Reader, encoder: Encoder) -> tuple[Floats, list[int]]:
    """Their unit vectors, and the items of the collection that are among them."""
    listed = as_examples(examples)
    if len(listed) > MAX_TERMS:
        raise PliantError(f"There are {len(listed):,} example images, and the limit is {MAX_TERMS:,}.")
    resolved = [_resolve(example, reader, encoder) for example in listed]
    return np.array([vector for vector, _ in resolved]), [item for _, items in resolved for item in items]


def as_examples(examples: Any) -> list[Any]:
    if examples is None:
        return []
    if isinstance(examples, str | bytes | os.PathLike | Image.Image | Number) or not isinstance(examples, Iterable):
        return [examples]
    listed = list(examples)
    is_one_vector = listed and (isinstance(listed[0], Number) or getattr(listed[0], "ndim", None) == 0)
    return [examples] if is_one_vector and not isinstance(listed[0], str) else listed


def _resolve(example: Any, reader: Reader, encoder: Encoder) -> tuple[Any, list[int]]:
    if isinstance(example, str):
        item = reader.find(example)
        if item is None:
            raise _unknown_id(example, reader.keys())
        return reader.vector(item), [item]
    try:
        if isinstance(example, os.PathLike):
            return _from_file(Path(example), reader, encoder)
        if isinstance(example, Image.Image):
            return encoder.embed_image(to_rgb(example)), []
    except (BadImageError, SceneError, OSError) as error:
        name = example if isinstance(example, os.PathLike) else "the example image"
        raise PliantError(f"Cannot read {name}: {gist(error)}.") from error
    if np.ndim(example.detach().cpu().float() if hasattr(example, "detach") else example) != 1:
        raise PliantError("An example must be an id (str), a file (Path), a Pillow image or a vector.")
    row = example[None] if hasattr(example, "detach") else [example]
    return unit_rows(as_matrix(row, reader.card().dim), ["the example"])[0], []


def _from_file(path: Path, reader: Reader, encoder: Encoder) -> tuple[Any, list[int]]:
    """A file whose content is indexed needs no model. It is left out of the hits; copies of it are not."""
    size = path.stat().st_size
    if not path.is_file():
        raise BadImageError("it is not a file")
    itself = reader.items_at(path)
    if reader.has_file_of_size(size) and (twins := reader.items_with_content(size, content_hash(path))):
        linked = [item for item, about in zip(twins, reader.describe(twins), strict=True) if _same(about.path, path)]
        return reader.vector(twins[0]), itself + linked
    return encoder.embed_image(
        read_picture(loose_picture(path, reader.looks()), encoder.preprocess.decode_size)
    ), itself


def _same(stored: Path | None, path: Path) -> bool:
    return stored is not None and stored.resolve() == path.resolve()


def _unknown_id(key: str, keys: Sequence[str]) -> PliantError:
    key = key[:200]
    if len(keys) > _SUGGEST_AMONG:  # comparing with every id of a large collection would take minutes
        triples = {key[at : at + 3].lower() for at in range(min(len(key), 60) - 2)}
        keys = sorted(keys, key=lambda other: -sum(map(other.lower().__contains__, triples)))[:_SUGGEST_AMONG]
    if near := IdMatcher(keys)(key)[:3] or nearest(key, keys):
        advice = f"Did you mean {' or '.join(map(repr, near))}?"
    else:
        advice = f"Its ids look like {keys[0]!r}."
    return PliantError(f"The collection has no image with the id {key!r}. {advice}")
