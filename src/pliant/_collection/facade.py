"""The user's handle on a collection of embedded images."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pliant._base.errors import PliantError
from pliant._base.files import StrPath
from pliant._base.model import ModelCard
from pliant._base.vectors import Floats
from pliant._collection.summary import summary
from pliant._encoders.encoder import Encoder
from pliant._encoders.registry import DEFAULT_MODEL, resolve, same_model
from pliant._indexing.importing import import_vectors
from pliant._indexing.on_ray import ray_workers
from pliant._indexing.report import IndexReport, Progress
from pliant._indexing.run import IndexRun
from pliant._indexing.sources import named_source, register, require_source
from pliant._search.concepts.vocabulary import Vocabulary
from pliant._search.filters import Paths, Where
from pliant._search.hits import Hits
from pliant._search.knowledge import encode, read_calibration
from pliant._search.query import ALPHA, Words
from pliant._search.request import Request
from pliant._search.searcher import Searcher
from pliant._search.tile_nms import MAX_OVERLAP
from pliant._sources.scenes.tiling import changes
from pliant._sources.tables.labels import LabelReport, LabelTable
from pliant._sources.tables.vector_files import VectorFile, write_vectors
from pliant._sources.tables.vector_readers import Incoming, Rows, read_vectors
from pliant._store import scenes
from pliant._store.database import Database
from pliant._store.reader import Item
from pliant._store.writer import Writer

if TYPE_CHECKING:
    from pliant._store.composer_file import Saved


class Collection:
    """A folder of image vectors from one model, with their ids and labels.

    Get one from `create` or `open`. It needs no closing, may be shared between threads, and always
    shows what is on disk now, including what another process is adding.
    """

    def __init__(self, path: StrPath, *, runtime: str | None = None) -> None:
        self._database = Database(Path(path))
        with self._database.reading() as reader:
            self._encoder = Encoder(reader.card(), runtime)
        self._searcher = Searcher(self.path, self._encoder)
        self._scan = self._searcher.scans

    @classmethod
    def create(cls, path: StrPath, model: StrPath = DEFAULT_MODEL, *, runtime: str | None = None) -> "Collection":
        """Make an empty collection in a new or empty folder.

        Parameters
        ----------
        model
            A name from ``pliant models``, a transformers or open_clip name, a local folder or
            checkpoint, or ``external:NAME`` for vectors of a model that Pliant does not run.
        runtime
            ``auto`` (the default), ``openvino``, ``openvino-float32``, ``cuda``, ``mps`` or ``torch-cpu``.
        """
        Database.create(Path(path), Encoder.for_model(os.fspath(model), runtime).card)
        return cls(path, runtime=runtime)

    @classmethod
    def open(cls, path: StrPath, model: StrPath | None = None, *, runtime: str | None = None) -> "Collection":
        """Open a collection. If `model` is given it must be the collection's, or a local copy of it.

        A local copy is used from then on, which is how to point to a model that has moved.
        """
        collection = cls(path, runtime=runtime)
        if model is None or (spec := resolve(os.fspath(model))).name == collection.model:
            return collection
        card = Encoder.for_model(spec.name, runtime).card if spec.local else spec.card
        collection._require_model(card)
        with collection._database.writing() as writer:
            writer.set_card(card)
        return cls(path, runtime=runtime)

    @property
    def path(self) -> Path:
        return self._database.folder

    @property
    def model(self) -> str:
        return self._encoder.card.name

    @property
    def ids(self) -> list[str]:
        """Every item's id, in the order of `vectors`. Read from disk each time, so keep the list."""
        with self._database.reading() as reader:
            return reader.keys()

    @property
    def vectors(self) -> Floats:
        """Unit vectors, (n, d) float32, read-only."""
        with self._database.reading() as reader:
            return self._scan.current(reader).vectors

    @property
    def labels(self) -> dict[str, list[str | None]]:
        """For each factor, every item's label in the order of `ids`; None where it has none."""
        with self._database.reading() as reader:
            return reader.label_columns()

    @property
    def vocabulary(self) -> dict[str, list[str]] | None:
        """The vocabulary that the collection remembers."""
        return (remembered := self._remembered("vocabulary")) and remembered.to_dict()

    def __len__(self) -> int:
        with self._database.reading() as reader:
            return reader.count()

    def __repr__(self) -> str:
        return f"<Collection {self.path}: {len(self):,} items, {self.model}>"

    def info(self) -> dict[str, Any]:
        """The model, sources and labels as plain data, as ``pliant info --json`` prints them."""
        with self._database.reading() as reader:
            return summary(reader, self.path)

    def index(
        self,
        *sources: StrPath | Iterable[StrPath],
        labels: StrPath | None = None,
        replaces: str | None = None,
        tile: int | str | None = None,
        overlap: float | str | None = None,
        bands: Sequence[int | str] | None = None,
        stretch: str | tuple[float, float] | None = None,
        min_valid: float | None = None,
        ray: str | None = None,
        progress: Progress | None = None,
    ) -> IndexReport:
        """Bring the collection up to date with some folders, files or addresses, or with all that it knows.

        Only new content is embedded. A run that is interrupted goes on where it stopped.

        Parameters
        ----------
        labels
            A table to pass to `add_labels` afterwards.
        replaces
            The name of the source whose new place the one folder given is. A folder that simply moved
            is recognised without it.
        tile, overlap, bands, stretch, min_valid
            For scenes: pixels or ``"500m"``; a share of a tile, or pixels; red, green and blue, or one band;
            ``source``, ``scene`` or a range; and the share of a tile that must be valid. A source remembers
            them, and ``"auto"`` brings back a default. docs/scenes.md has the rules.
        ray
            The address of a Ray cluster to embed on, or ``local``. Its machines must see the files at the same paths.
        progress
            Called with the stage, the files done and the files in all.

        Returns
        -------
        The counts of files `added`, `changed`, `moved`, `removed` and `unchanged`; `skipped`, a list of
        ``{"path", "reason"}``; `tiles_added`, `tiles_left_out` and `notes` on scenes;
        and `labels`, what `add_labels` returned.
        """
        given = [path for group in sources for path in ([group] if isinstance(group, str | os.PathLike) else group)]
        tiling, places = changes(tile, overlap, bands, stretch, min_valid), [*map(require_source, given)]
        table = None if labels is None else LabelTable.read(labels)
        with self._changing() as writer, ray_workers(ray, self._encoder) as embed:
            chosen = register(writer, places, replaces, tiling)
            if not chosen and table is None:
                raise PliantError("The collection has no source yet. Name a folder of images.")
            self._encoder.pin(writer.card())
            report = IndexRun(writer, self._encoder, chosen, progress or (lambda *_: None), embed).run()
            if table is not None:
                report.labels = _store_labels(writer, table)
        return report

    def add_labels(self, table: StrPath) -> LabelReport:
        """Label items from a table with a column that names images and a column for each factor.

        Returns `factors`, the count `labelled`, `unmatched_rows` and `unlabelled_ids`.
        """
        labels = LabelTable.read(table)
        with self._database.writing() as writer:
            return _store_labels(writer, labels)

    def forget(self, source: StrPath) -> int:
        """Drop a source, by name or folder, with its vectors and labels. Returns how many files it had."""
        with self._changing() as writer, writer.transaction():
            found = named_source(writer, os.fspath(source))
            count = writer.count_files(found)
            writer.remove_source(found)
        return count

    def add_vectors(
        self,
        vectors: Any,
        ids: Iterable[str],
        *,
        labels: Mapping[str, Sequence[Any]] | None = None,
        model: str | None = None,
        replace: bool = False,
    ) -> IndexReport:
        """Add (n, d) embeddings made elsewhere by the collection's model: all, or on any error none.

        `labels` has a column of n values for each factor. `model`, if given, is checked against the
        collection's. An id that is there with another vector is an error unless `replace` is set.
        """
        if model is not None:
            self._require_model(resolve(model).card)
        with self._changing() as writer:
            return import_vectors(writer, [Rows(vectors, ids, {} if labels is None else labels)], replace)

    def import_file(self, path: StrPath, *, ids: StrPath | None = None, replace: bool = False) -> IndexReport:
        """`add_vectors` from a .npy, .npz or Parquet file.

        `ids` is a table or .txt file with a row for each vector; a table's other columns are labels.
        """
        return self._import(read_vectors(Path(path), None if ids is None else Path(ids)), replace)

    def export(self, path: StrPath) -> None:
        """Write the vectors, ids, labels and model to .npz or Parquet, or to .npy and a .ids.json beside it.

        With footprints, Parquet is GeoParquet.
        """
        with self._database.reading() as reader:
            vectors, places = self._scan.current(reader).vectors, scenes.places_and_dates(reader)
            content = VectorFile(vectors, reader.keys(), reader.label_columns(), self._card(), places)
        write_vectors(Path(path), content)

    def remember(self, *, vocabulary: Any = None, composer: Any = None, calibration: Any = None) -> None:
        """Keep a vocabulary, a composer or a calibration in the collection, for every later search.

        The first two are as for `search`, and a calibration is the file of ``pliant study confidence``.
        Each replaces the one before. ``False`` forgets it, and None leaves it as it is.
        """
        given = {"vocabulary": vocabulary, "composer": composer, "calibration": calibration}
        readers = {
            "vocabulary": Vocabulary.of,
            "composer": self._searcher.knowledge.composer,
            "calibration": read_calibration,
        }
        new: dict[str, Any] = {
            name: value is not False and readers[name](value) for name, value in given.items() if value is not None
        }
        if new.get("composer"):
            self._require_composer(new["composer"])
        if new.get("calibration") and not same_model(new["calibration"].card, self._card()):
            raise PliantError(f"The calibration is for {new['calibration'].card.name}, and not for {self.model}.")
        with self._database.writing() as writer, writer.transaction():
            for name, value in new.items():
                writer.set_knowledge(name, encode(value) if value else None)

    def embed_texts(self, texts: str | Iterable[str]) -> Floats:
        """The model's unit vectors for some texts, (n, d). They are cached on disk."""
        return self._encoder.embed_texts([texts] if isinstance(texts, str) else list(texts))

    def search(
        self,
        *,
        like: Any = None,
        minus: Words = None,
        plus: Words = None,
        unlike: Any = None,
        at: Any = None,
        k: int | None = None,
        method: str = "auto",
        vocabulary: Any = None,
        composer: Any = None,
        alpha: float = ALPHA,
        templates: str | Iterable[str] | None = None,
        where: Where = None,
        path: Paths = None,
        within: Any = None,
        dates: Any = None,
        min_score: float | None = None,
        max_overlap: float = MAX_OVERLAP,
        exact: bool = False,
    ) -> Hits:
        """Find images by example, by words, or by an example edited with words.

        Parameters
        ----------
        like, unlike
            An example, or a list of them: an id (`str`, never opened as a file), a file (`Path`), a
            Pillow image or a vector. An id or file of the collection is never among its own hits.
        at
            A place whose tiles are the example: ``(lon, lat)``, ``(west, south, east, north)``, or GeoJSON
            as a dictionary or a `Path`.
        minus, plus
            Text, a list of texts, or ``{text: weight}``.
        k
            The most hits to return: 10 by default, or no limit if `min_score` is given.
        method
            ``auto``, which is the best that the knowledge at hand allows; ``composer``, ``vocabulary`` or
            ``lexicon``, which keep the rest of the picture; ``arithmetic``, ``weicom``, ``image`` or ``text``.
        vocabulary, composer
            ``{factor: words}`` or a table; a fitted `Composer` or its file. With neither, what the
            collection remembers.
        alpha
            How much the words count against the example.
        templates
            Prompts such as ``"an aerial image of {}"``. Several are averaged.
        where
            ``{factor: value or values}``: only items with these labels.
        path
            Only ids in these folders or matching these patterns, where ``*`` and ``?`` are wildcards.
        within, dates
            Only tiles that meet this place; only those of ``"2024-06"``, ``"2024-06-01/2024-08-31"`` or a pair.
        min_score
            Only hits that score at least this.
        max_overlap
            A tile that shares more than this of its ground with a better hit is passed over.
        exact
            Score every vector even of a large collection, where otherwise an index proposes candidates.
        """
        if composer is not None:
            self._require_composer(composer := self._searcher.knowledge.composer(composer))
        request = Request(**{name: value for name, value in locals().items() if name != "self"})
        with self._database.reading() as reader:
            if reader.is_empty():
                raise PliantError(f"The collection {self.path} is empty. Index some images first.")
            self._encoder.pin(reader.card())
            return self._searcher.search(reader, request)

    @contextmanager
    def _changing(self) -> Iterator[Writer]:
        """For changes to the vectors."""
        with self._database.writing() as writer:
            yield writer
        with self._database.reading() as reader:
            self._searcher.prepare(reader)

    def _card(self) -> ModelCard:
        with self._database.reading() as reader:
            self._encoder.pin(card := reader.card())
        return card if card.fingerprint or not self._encoder.card.fingerprint else self._encoder.card

    def _snapshot(self) -> tuple[list[str], Floats, dict[str, list[str | None]]]:
        """Ids, vectors and labels of one moment, so that they line up even while another process writes."""
        with self._database.reading() as reader:
            return reader.keys(), self._scan.current(reader).vectors, reader.label_columns()

    def _items(self, ids: Iterable[str]) -> list[Item]:
        """Those of `ids` that the collection has."""
        with self._database.reading() as reader:
            return reader.describe(filter(None, map(reader.find, ids)))

    def _looks(self) -> list[Any]:
        with self._database.reading() as reader:
            return reader.looks()

    def _import(self, content: Incoming, replace: bool) -> IndexReport:
        if content.card is not None:
            self._require_model(content.card)
        with self._changing() as writer:
            return import_vectors(writer, content.batches, replace)

    def _require_composer(self, saved: "Saved") -> None:
        card = self._card()
        if saved.card and not same_model(saved.card, card):
            raise PliantError(
                f"This composer was fitted on vectors of {saved.card.name}, and {self.path} holds those of "
                f"{self.model}. Fit one on that collection."
            )
        if card.dim not in (None, width := len(saved.model.context)):
            raise PliantError(
                f"This composer was fitted on vectors of {width} dimensions, and those of {self.path} have {card.dim}."
            )

    def _remembered(self, name: str) -> Any:
        with self._database.reading() as reader:
            return self._searcher.knowledge.remembered(reader, name)

    def _require_model(self, other: ModelCard) -> None:
        card = self._card()
        if not same_model(card, other):
            which = "other weights of that name" if card.name == other.name else other.name
            raise PliantError(
                f"The collection {self.path} holds vectors of {card.name}, which do not compare with those "
                f"of {which}. Use a collection for each model."
            )


def _store_labels(writer: Writer, table: LabelTable) -> LabelReport:
    labels, report = table.match(writer.keys(), writer.prefixes())
    with writer.transaction():
        writer.set_labels((key, factor, value) for key, row in labels.items() for factor, value in row.items())
    return report
