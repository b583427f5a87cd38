"""The one check that an output replaces nothing of value. It runs before the work of a command or a method begins.

An output may not be an input, a file that a collection has indexed, a part of any collection, a table of answers that
are not stored, or another output. Paths are compared by the files that they lead to, so their spelling does not matter.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import combinations
from pathlib import Path

from pliant._base.errors import PliantError
from pliant._base.files import StrPath, is_stream, real_path
from pliant._base.scene import is_file, is_stac_item
from pliant._geo.gis_files import LAYER_SUFFIXES, split_layer
from pliant._geo.scenes.headers import sidecars
from pliant._geo.scenes.identity import members
from pliant._geo.scenes.item_scene import ItemScene
from pliant._io.folders import SUFFIXES
from pliant._io.layers import layers_of, require_room_for_layer
from pliant._review.table_answers import has_unstored_answers
from pliant._store.database import Database, is_collection, is_part_of_collection
from pliant._store.reader import Reader
from pliant._store.scenes import every_scene

# Of the files that are read from a folder which is an input: images, a benchmark's lists, and WordNet's data.
_READ_FROM_FOLDERS = {*SUFFIXES, ".txt", ".jsonl", ".t7", ".noun", ".adj", ".verb", ".adv", ".exc"}
_SHAPEFILE_SUFFIXES = (".shp", ".shx", ".dbf", ".prj", ".cpg")


def check_outputs(outputs: Sequence[Path], inputs: Iterable[StrPath] = (), collections: Iterable[Path] = ()) -> None:
    """Raise an error if writing some outputs would lose anything.

    An output or an input may be one layer of a GeoPackage, as in areas.gpkg#parks. An input may be a folder, or a text
    that names no file at all. `collections` are the folders of those that the work uses.
    """
    outputs = [output for output in outputs if not is_stream(output)]
    for first, second in combinations(outputs, 2):
        if _is_same_file(split_layer(first)[0], split_layer(second)[0]):
            raise PliantError(f"Two outputs would be written to {second}. Give each its own file.")
    for output in outputs:
        if is_part_of_collection(real_path(output)):
            raise PliantError(f"{output} is a part of a collection. Write to another file.")

    existing = [output for output in outputs if os.path.isfile(split_layer(output)[0])]  # noqa: PTH113 (it never raises)
    if not existing:
        return
    input_paths = [Path(given) for given in inputs]
    with ExitStack() as stack:
        readers = [stack.enter_context(Database(folder).reading()) for folder in collections if is_collection(folder)]
        for output in existing:
            _check_existing(output, input_paths, readers)


def _check_existing(output: Path, inputs: Sequence[Path], readers: Sequence[Reader]) -> None:
    file, layer = split_layer(output)
    if any(_replaces_input(output, given) for given in inputs):
        raise PliantError(f"{output} is one of the inputs. Write to another file.")
    for reader in readers:
        if any(_is_same_file(file, used) for used in _files_in_use(reader, file)):
            raise PliantError(
                f"{file} is one of your images, or one that {reader.folder.name} is made from. Write to another file."
            )
    if has_unstored_answers(file, readers):
        raise PliantError(
            f"{file} has answers that are not stored. Give it to 'pliant review answer', or write to another file."
        )
    if not os.access(file, os.W_OK):
        raise PliantError(f"{file} is write-protected. Write to another file.")
    if layer is not None:
        require_room_for_layer(file, layer)


def _replaces_input(output: Path, given: Path) -> bool:
    file, layer = split_layer(output)
    input_file, input_layer = split_layer(given, LAYER_SUFFIXES)
    if os.path.isdir(given):  # noqa: PTH112 (it never raises)
        return file.suffix.lower() in _READ_FROM_FOLDERS and _lies_in(file, given)
    if given.suffix.lower() == ".shp":
        return any(_is_same_file(file, given.with_suffix(suffix)) for suffix in _SHAPEFILE_SUFFIXES)
    if not _is_same_file(file, input_file):
        return False
    if layer is None:
        return True
    read_layers = layers_of(file) if input_layer is None else [input_layer.lower()]
    return layer.lower() in read_layers


def _files_in_use(reader: Reader, like: Path) -> Iterator[StrPath]:
    """Yield the local files that a collection is made from. Of its images, only those that may be `like`."""
    yield from filter(is_file, reader.locations_like(real_path(like).name, like.stat().st_size))
    for source in reader.sources():
        yield from (search["href"] for search in source.searches or () if is_file(search["href"]))

    for location, scene in every_scene(reader):
        if is_stac_item(location):
            yield from filter(is_file, ItemScene.at(location).hrefs.values())
        elif is_file(location):
            main = Path(location)
            yield from sidecars(main)
            yield from (main.parent / name for name in scene.look.files)
            if main.suffix.lower() == ".vrt":
                yield from members(main)

    model = Path(reader.card().name)
    if model.is_absolute() and model.is_dir():
        yield from model.iterdir()


def _lies_in(file: Path, folder: Path) -> bool:
    return any(_is_same_file(parent, folder) for parent in (*file.absolute().parents, *real_path(file).parents))


def _is_same_file(first: StrPath, second: StrPath) -> bool:
    try:
        return Path(first).samefile(second)
    except FileNotFoundError:
        return not os.path.lexists(first) and real_path(first) == real_path(second)
    except (OSError, ValueError):  # a text that cannot be a path
        return False
