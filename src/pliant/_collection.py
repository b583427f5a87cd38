"""The user's handle on a collection of embedded images."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.files import StrPath
from pliant._base.model import ModelCard
from pliant._base.vectors import Floats
from pliant._encoders.encoder import Encoder
from pliant._encoders.registry import DEFAULT_MODEL, resolve, same_model
from pliant._indexing.importing import import_vectors
from pliant._indexing.report import IndexReport, Progress
from pliant._indexing.run import IndexRun
from pliant._indexing.sources import named_source, register, require_images
from pliant._search.examples import resolve_examples
from pliant._search.filters import Paths, Where, allowed
from pliant._search.hits import Hits
from pliant._search.knowledge import NAMES, Knowledge, encode, read_calibration
from pliant._search.query import ALPHA, Query, Words, positive, weighted_words, with_templates
from pliant._search.ranking import check_limits
from pliant._search.searcher import Searcher, Wanted
from pliant._search.vocabulary import Vocabulary
from pliant._sources.labels import LabelReport, LabelTable
from pliant._sources.vector_files import VectorFile, read_vectors, write_vectors
from pliant._store.database import Database
from pliant._store.scan import ScanFiles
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
        self._scan = ScanFiles(self._database.folder / "scan")
        with self._database.reading() as reader:
            self._encoder = Encoder(reader.card(), runtime)
        self._knowledge, self._searcher = Knowledge(), Searcher(self._encoder)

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
            card = reader.card()
            return {
                "path": str(self.path),
                "format": reader.value("PRAGMA user_version"),
                "model": card.name,
                "dimensions": card.dim,
                "preprocessing": card.to_dict()["preprocess"],
                "items": reader.count(),
                "sources": [
                    {
                        "name": source.name,
                        "folder": str(source.folder),
                        "id_prefix": source.prefix,
                        "files": reader.count_files(source),
                        "present": source.folder.is_dir(),
                    }
                    for source in reader.sources()
                ],
                "labels": reader.label_counts(),
                "remembers": [name for name in NAMES if reader.knowledge_digest(name)],
            }

    def index(
        self,
        *sources: StrPath | Iterable[StrPath],
        labels: StrPath | None = None,
        replaces: str | None = None,
        progress: Progress | None = None,
    ) -> IndexReport:
        """Bring the collection up to date with some folders of images; with none, with all that it knows.

        Only new content is embedded. A run that is interrupted goes on where it stopped.

        Parameters
        ----------
        labels
            A table to pass to `add_labels` afterwards.
        replaces
            The name of the source whose new place the one folder given is. A folder that simply moved
            is recognised without it.
        progress
            Called with the stage, the files done and the files in all.

        Returns
        -------
        The counts `added`, `changed`, `moved`, `removed` and `unchanged`; `skipped`, a list of
        ``{"path", "reason"}``; and `labels`, what `add_labels` returned.
        """
        given = [path for group in sources for path in ([group] if isinstance(group, str | os.PathLike) else group)]
        folders = [require_images(Path(path).expanduser()) for path in given]
        table = None if labels is None else LabelTable.read(labels)
        with self._database.writing() as writer:
            chosen = register(writer, folders, replaces) or writer.sources()
            if not chosen and table is None:
                raise PliantError("The collection has no source yet. Name a folder of images.")
            self._encoder.pin(writer.card())
            report = IndexRun(writer, self._encoder, chosen, progress or (lambda *_: None)).run()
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
        with self._database.writing() as writer, writer.transaction():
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
        with self._database.writing() as writer:
            return import_vectors(writer, vectors, ids, {} if labels is None else labels, replace)

    def import_file(self, path: StrPath, *, ids: StrPath | None = None, replace: bool = False) -> IndexReport:
        """`add_vectors` from a .npy, .npz or Parquet file.

        `ids` is a table or .txt file with a row for each vector; a table's other columns are labels.
        """
        return self._import(read_vectors(Path(path), None if ids is None else Path(ids)), replace)

    def export(self, path: StrPath) -> None:
        """Write the vectors, ids, labels and model to .npz or Parquet, or to .npy and a .ids.json beside it."""
        ids, vectors, labels = self._snapshot()
        write_vectors(Path(path), VectorFile(vectors, ids, labels, self._card()))

    def remember(self, *, vocabulary: Any = None, composer: Any = None, calibration: Any = None) -> None:
        """Keep a vocabulary, a composer or a calibration in the collection, for every later search.

        The first two are as for `search`, and a calibration is the file of ``pliant study confidence``.
        Each replaces the one before. ``False`` forgets it, and None leaves it as it is.
        """
        given = {"vocabulary": vocabulary, "composer": composer, "calibration": calibration}
        readers = {"vocabulary": Vocabulary.of, "composer": self._knowledge.composer, "calibration": read_calibration}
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
        k: int | None = None,
        method: str = "auto",
        vocabulary: Any = None,
        composer: Any = None,
        alpha: float = ALPHA,
        templates: str | Iterable[str] | None = None,
        where: Where = None,
        path: Paths = None,
        min_score: float | None = None,
    ) -> Hits:
        """Find images by example, by words, or by an example edited with words.

        Parameters
        ----------
        like, unlike
            An example, or a list of them: an id (`str`, never opened as a file), a file (`Path`), a
            Pillow image or a vector. An id or file of the collection is never among its own hits.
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
        min_score
            Only hits that score at least this.
        """
        k, alpha = check_limits(k, min_score), positive(alpha, "alpha", or_zero=True)
        added, subtracted = weighted_words(plus, "plus"), weighted_words(minus, "minus")
        embed = with_templates(self._encoder.embed_texts, templates)
        words = None if vocabulary is None else Vocabulary.of(vocabulary)
        saved = None if composer is None else self._knowledge.composer(composer)
        if saved:
            self._require_composer(saved)
        with self._database.reading() as reader:
            scan = self._scan.current(reader)
            if not len(scan.items):
                raise PliantError(f"The collection {self.path} is empty. Index some images first.")
            self._encoder.pin(reader.card())
            mask = allowed(reader, scan, where, path)
            liked, liked_items = resolve_examples(like, reader, self._encoder)
            unliked, unliked_items = resolve_examples(unlike, reader, self._encoder)
            mask[scan.places(np.array(liked_items + unliked_items, np.int64))] = False
            remembered = partial(self._knowledge.remembered, reader)
            if (added or subtracted) and len(liked) and not saved and (not words or method == "composer"):
                saved = remembered("composer")
            known = words or remembered("vocabulary"), saved.model if saved else None
            query = Query(liked, unliked, added, subtracted, embed, alpha, *known, templated=bool(templates))
            wanted = Wanted(mask, k, min_score)
            return self._searcher.search(reader, scan, query, method, wanted, remembered("calibration"))

    def _card(self) -> ModelCard:
        with self._database.reading() as reader:
            self._encoder.pin(card := reader.card())
        return card if card.witness or not self._encoder.card.witness else self._encoder.card

    def _snapshot(self) -> tuple[list[str], Floats, dict[str, list[str | None]]]:
        """Ids, vectors and labels of one moment, so that they line up even while another process writes."""
        with self._database.reading() as reader:
            return reader.keys(), self._scan.current(reader).vectors, reader.label_columns()

    def _paths(self, ids: Iterable[str]) -> list[Path | None]:
        """The files of those of `ids` that the collection has."""
        with self._database.reading() as reader:
            return [item.path for item in reader.describe(filter(None, map(reader.find, ids)))]

    def _import(self, content: VectorFile, replace: bool) -> IndexReport:
        if content.card is not None:
            self._require_model(content.card)
        return self.add_vectors(content.vectors, content.ids or [], labels=content.labels, replace=replace)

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
            return self._knowledge.remembered(reader, name)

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
