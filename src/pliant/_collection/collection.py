"""`Collection`: a folder of image vectors, and all that a user can do with it."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

from pliant._base.errors import PliantError
from pliant._base.files import StrPath
from pliant._base.model import ModelCard
from pliant._base.progress import Progress
from pliant._base.text import count_of
from pliant._base.vectors import Floats
from pliant._collection.browser import Browser
from pliant._collection.factors import Factors
from pliant._collection.outputs import check_outputs
from pliant._collection.scenes import Scenes
from pliant._collection.summary import collection_html, summary
from pliant._curation.duplicates import Duplicates, find_groups, store_decisions, with_advice
from pliant._curation.handover import ExportReport, export_dataset, require_room
from pliant._curation.leaks import leaks_between, leaks_between_splits
from pliant._curation.outliers import KINDS, outlier_scores, worst_outliers
from pliant._curation.suspects import suspect_labels
from pliant._encoders.encoder import Encoder
from pliant._encoders.external import EmbeddingModel, OwnModel, TextTable
from pliant._encoders.registry import DEFAULT_MODEL, EXTERNAL, hub_names, resolve, same_model
from pliant._geo.atlas import Atlas
from pliant._geo.footprints import places_and_dates
from pliant._geo.scenes.tiling import parse_tiling_options
from pliant._geo.stac.search import Search
from pliant._indexing.catalogues import refresh_catalogues
from pliant._indexing.importing import import_vectors
from pliant._indexing.labelling import store_labels
from pliant._indexing.loose import embed_all
from pliant._indexing.on_ray import ray_workers
from pliant._indexing.report import IndexReport
from pliant._indexing.run import IndexRun
from pliant._indexing.sources import checked_patterns, named_source, register, require_sources
from pliant._io.datasets.writers import IMAGE_FOLDER
from pliant._io.tables.frames import frame_columns, is_frame
from pliant._io.tables.labels import LabelReport, LabelTable
from pliant._io.tables.own_columns import decider_columns
from pliant._io.vectors.batches import VectorBatch
from pliant._io.vectors.files import VectorFile, vector_paths, write_vectors
from pliant._io.vectors.readers import read_vectors
from pliant._io.vectors.texts import read_text_vectors
from pliant._learn.vocabulary import Vocabulary
from pliant._review.opening import restore_review
from pliant._review.question import checked_name
from pliant._review.review import Review
from pliant._search.confidence.calibration import Calibration
from pliant._search.hits import Hits
from pliant._search.options import Words
from pliant._search.proposal import propose_words
from pliant._search.query_tables import read_queries
from pliant._search.request import OPTIONS, Request, takes_options
from pliant._search.running import search_once, search_rows
from pliant._search.workspace import CALIBRATION, COMPOSER, TEXTS, VOCABULARY, KnowledgeKind, Workspace, unadopted_notes
from pliant._store.database import Database
from pliant._store.reviews import review_names

_log = logging.getLogger("pliant")


class Collection:
    """A folder of image vectors from one model, with their ids and labels.

    Get one from `create` or `open`. It needs no closing, and threads may share it. It always shows
    what is on disk now, including what another process is adding. ``len(collection)`` counts its items.
    """

    def __init__(self, path: StrPath, *, runtime: str | None = None, own: OwnModel | None = None) -> None:
        # Its parts, which Pliant's command line, page and studies use too.
        self.workspace = Workspace(Path(path), runtime, check_outputs, own)
        self.encoder = self.workspace.encoder
        self.browser = Browser(self.workspace)
        self.factors = Factors(self.workspace)
        self._database = self.workspace.database
        self.scenes = Scenes(self._database)
        self.atlas = Atlas(self._database)

    @classmethod
    def create(
        cls,
        path: StrPath,
        model: StrPath | EmbeddingModel = DEFAULT_MODEL,
        *,
        runtime: str | None = None,
        fast: bool = False,
    ) -> "Collection":
        """Make an empty collection in a new or empty folder.

        Parameters
        ----------
        model
            A name from ``pliant models``, a transformers or open_clip name, or a local folder or checkpoint.
            For vectors of a model that Pliant does not run, give ``external:NAME``. It may also be an object of your
            own, which is an `EmbeddingModel`.
        runtime
            What runs the model: ``auto`` (the default), ``openvino``, ``openvino-float32``, ``cuda``, ``mps``
            or ``torch-cpu``.
        fast
            Embed images about twice as fast on a CPU, and a little less exactly. The collection keeps this choice.
        """
        if isinstance(model, str | os.PathLike):
            Database.create(Path(path), Encoder.for_model(os.fspath(model), runtime, fast=fast).card)
            return cls(path, runtime=runtime)
        if fast:
            raise PliantError("A model of your own has no fast mode.")
        own = OwnModel.of(model)
        Database.create(Path(path), own.card)
        return cls(path, own=own)

    @classmethod
    def open(
        cls, path: StrPath, model: StrPath | EmbeddingModel | None = None, *, runtime: str | None = None
    ) -> "Collection":
        """Open a collection. One of an older format is migrated.

        Parameters
        ----------
        model
            The collection's model, as a check; or a local copy of it, which is used from then on.
            That is how to point to a model that has moved. An `EmbeddingModel` is not stored, so give it each time
            that new images or texts are to be embedded.
        runtime
            As for `create`.
        """
        if not isinstance(model, str | os.PathLike | None):
            collection = cls(path, own=OwnModel.of(model))
            collection.encoder.load()  # refuses another model
            return collection
        collection = cls(path, runtime=runtime)
        if model is not None and collection._switch_model(os.fspath(model), runtime):
            return cls(path, runtime=runtime)
        return collection

    def _switch_model(self, name: str, runtime: str | None) -> bool:
        """Record another copy of the same model, such as one that has moved. Return whether the name was new."""
        spec = resolve(name)
        if self.encoder.card.name == spec.name or self.encoder.card.name in hub_names(spec):
            return False
        card = Encoder.for_model(spec.name, runtime).card if spec.local else spec.card
        self.workspace.require_model(card)
        with self._database.writing() as writer:
            writer.set_card(replace(card, fast=writer.card().fast))
        return True

    @property
    def path(self) -> Path:
        """The collection's folder."""
        return self._database.folder

    @property
    def model(self) -> str:
        """The name of the model that made the vectors."""
        return self.encoder.card.name

    @property
    def ids(self) -> list[str]:
        """Every item's id, in the order of `vectors`. The list is read from disk each time, so keep it."""
        with self._database.reading() as reader:
            return reader.keys()

    @property
    def vectors(self) -> Floats:
        """The unit vectors, as a read-only float32 array of shape (n, d)."""
        with self._database.reading() as reader:
            return self.workspace.vector_files.matrix(reader)

    @property
    def labels(self) -> dict[str, list[str | None]]:
        """For each factor, every item's label in the order of `ids`. An item with no label has None.

        Labels that `Review.adopt` has taken from a model are among them.
        """
        with self._database.reading() as reader:
            return reader.label_columns()

    @property
    def vocabulary(self) -> dict[str, list[str]] | None:
        """The vocabulary that the collection remembers, as ``{factor: words}``, or None."""
        vocabulary = self.workspace.remembered(VOCABULARY)
        return None if vocabulary is None else vocabulary.to_dict()

    @property
    def reviews(self) -> list[str]:
        """The names of the collection's reviews, oldest first."""
        with self._database.reading() as reader:
            return review_names(reader)

    def __len__(self) -> int:
        with self._database.reading() as reader:
            return reader.count()

    def __repr__(self) -> str:
        return f"<Collection {self.path}: {count_of(len(self), 'item')}, {self.model}>"

    def _repr_html_(self) -> str:
        return collection_html(self.info(), self.browser)

    def info(self) -> dict[str, Any]:
        """Return the model, sources and labels as plain data, as ``pliant info --json`` prints them."""
        with self._database.reading() as reader:
            return summary(reader, self.path)

    def index(
        self,
        *sources: Any,
        labels: Any = None,
        clear_blanks: bool = False,
        replaces: str | None = None,
        exclude: str | Sequence[str] | None = None,
        tile: int | str | None = None,
        overlap: float | str | None = None,
        bands: Sequence[int | str] | None = None,
        stretch: str | tuple[float, float] | None = None,
        min_valid: float | None = None,
        max_tiles: int | None = None,
        stac_collection: str | Iterable[str] | None = None,
        within: Any = None,
        dates: Any = None,
        max_cloud: float | None = None,
        max_items: int | None = None,
        ray: str | None = None,
        progress: Progress | None = None,
    ) -> IndexReport:
        """Bring the collection up to date with some sources, and return an `IndexReport`.

        Only new content is embedded, and a run that was interrupted goes on where it stopped. A source
        remembers its settings for scenes, from `tile` to `max_tiles`; ``"auto"`` restores a default.

        Parameters
        ----------
        sources
            Folders, files, web addresses, or STAC: an item, a list of items, a catalogue or an API, by its path or
            address or as an object of pystac. With none, every source that the collection knows is updated.
        labels, clear_blanks
            A table to pass to `add_labels` afterwards, and whether its blank cells clear labels.
        replaces
            The name of a source that has moved to the one folder given. Pliant recognises most moves without it.
        exclude
            Patterns of the files and folders to leave out, such as ``"thumbnails"`` or ``"2019/*.png"``. They replace
            those that the sources remember.
        tile
            The size of a scene's tiles, in pixels or as a length such as ``"500m"``.
        overlap
            How far tiles overlap, as a share of a tile or in pixels.
        bands
            The bands to draw as red, green and blue, or one band to draw as grey.
        stretch
            The values that are drawn as black and as white. ``source`` and ``scene`` find them from the data.
        min_valid
            The share of a tile's pixels that must be valid.
        max_tiles
            A scene with more tiles than this is skipped. The default is a million.
        stac_collection, within, dates, max_cloud
            Which STAC items to take: of these collections, in this place, of these dates, and with at most this
            percentage of cloud. `within` and `dates` are as for `search`. Only the tiles that meet the place are cut.
        max_items
            A STAC search that finds more items than this is refused. The default is 1,000.
        ray
            The address of a Ray cluster to embed on, or ``local``. Its machines must see the files at the same paths.
        progress
            A function that is called with the stage, the files done and the files in all.
        """
        settings = parse_tiling_options(tile, overlap, bands, stretch, min_valid, max_tiles)
        search = Search.of(stac_collection, within, dates, max_cloud, max_items)
        patterns = checked_patterns(exclude)
        given = require_sources(sources, search)
        if clear_blanks and labels is None:
            raise PliantError("Only the blank cells of a table can clear labels. Give the table (--labels).")
        table = None if labels is None else LabelTable.read(labels)

        # First runs that start together all mean to fill the collection, so each waits its turn.
        with self._database.writing(patient=not len(self)) as writer, ray_workers(ray, self.encoder) as embed:
            registered = register(writer, given, replaces, settings, patterns)
            if not registered and table is None:
                raise PliantError("The collection has no source yet. Name a folder of images.")
            self.encoder.pin(writer.card())
            catalogues = [source.catalogue for source in given if source.catalogue]
            registered, skipped = refresh_catalogues(writer, registered, catalogues)
            report = IndexRun(writer, self.encoder, registered, progress, embed).run(skipped)
            if table is not None:
                report.labels = store_labels(writer, table, clear_blanks=clear_blanks)
        self.workspace.update_derived()
        return report

    def add_labels(self, table: Any, *, clear_blanks: bool = False) -> LabelReport:
        """Label items from a table's file or a data frame, and return a `LabelReport`.

        The table has one column that names the images, and a column for each factor. In a data frame, the index may
        name the images. A blank cell leaves a stored label as it is, unless you pass `clear_blanks`. A column
        ``date`` gives the scenes that it names their dates.
        """
        labels = LabelTable.read(table)
        with self._database.writing() as writer:
            return store_labels(writer, labels, clear_blanks=clear_blanks)

    def forget(self, source: StrPath) -> int:
        """Drop a source, given by name or folder, with its vectors. Return how many files it had.

        Its labels and answers wait, and return with its files.
        """
        with self._database.writing() as writer, writer.transaction():
            found = named_source(writer, os.fspath(source))
            count = writer.count_files(found)
            writer.remove_source(found)
        self.workspace.update_derived()
        return count

    def add_vectors(
        self,
        vectors: Any,
        ids: Iterable[str],
        *,
        labels: Any = None,
        model: str | None = None,
        replace: bool = False,
    ) -> IndexReport:
        """Add embeddings that the collection's model made elsewhere. If there is any error, none is added.

        Parameters
        ----------
        vectors, ids
            An array of shape (n, d), which is normalised, and n ids.
        labels
            A column of n values for each factor, as a dictionary or a data frame.
        model
            The model that made the vectors. It is checked against the collection's.
        replace
            Whether to overwrite the vector of an id that is already there. Otherwise that is an error.
        """
        if is_frame(labels):
            labels = frame_columns(labels)
        rows = VectorBatch(vectors, ids, {} if labels is None else labels)
        card = None if model is None else resolve(model).card
        return self.import_batches([rows], card, replace=replace)

    def import_file(self, path: StrPath, *, ids: StrPath | None = None, replace: bool = False) -> IndexReport:
        """Add the vectors of a .npy, .npz or Parquet file, or of a folder of Parquet files, as `add_vectors` does.

        A Parquet file's geometry and dates are kept.

        Parameters
        ----------
        ids
            A table or .txt file with a row for each vector. A table's other columns become labels.
        """
        content = read_vectors(Path(path), None if ids is None else Path(ids))
        return self.import_batches(content.batches, content.card, replace=replace)

    def import_batches(self, batches: Iterable[VectorBatch], card: ModelCard | None, *, replace: bool) -> IndexReport:
        """Add vectors, all or none. `card` is the model that they are said to be of, if any is named."""
        if card is not None:
            self.workspace.require_model(card)
            if card.fingerprint and card.fast != self.workspace.card().fast:
                which = "These vectors" if card.fast else "The collection's vectors"
                _log.warning("%s were made in fast mode, and the others were not. They compare less exactly.", which)
        with self._database.writing() as writer:
            report = import_vectors(writer, batches, replace)
        self.workspace.update_derived()
        return report

    def export(self, path: StrPath) -> None:
        """Write the vectors, ids, labels and model to a .npz or Parquet file, or to .npy with a .ids.json beside it.

        If the items have footprints, a Parquet file is GeoParquet. A factor with labels that were adopted from a
        review gets a column ``decided_by:FACTOR``, which says "model" for those.
        """
        target = Path(path)
        self.workspace.check_outputs(vector_paths(target))
        card = self.workspace.card()
        with self._database.reading() as reader:
            vectors = self.workspace.vector_files.matrix(reader)
            labels = reader.label_columns()
            for note in unadopted_notes(reader, labels):
                _log.warning(note)
            labels |= decider_columns(labels, reader.guessed_rows())
            content = VectorFile(vectors, reader.keys(), labels, card, places_and_dates(reader))
        write_vectors(target, content)

    def export_dataset(
        self, folder: StrPath, format: str = IMAGE_FOLDER, *, boxes: StrPath | Iterable[StrPath] = ()
    ) -> ExportReport:
        """Copy the images into a new folder with their labels as they are now, and return an `ExportReport`.

        It leaves out the copies that `duplicates` does not keep, and whatever you have turned down by `keep_copies`.

        Parameters
        ----------
        format
            ``imagefolder`` with a metadata.csv, ``coco``, or ``label-studio`` for tasks with the model's proposals.
        boxes
            For ``coco``, the files of COCO that the data set came with, whose boxes are carried over. Those of YOLO
            are found beside the images.
        """
        box_files = [Path(one) for one in ([boxes] if isinstance(boxes, str | os.PathLike) else boxes)]
        with self.workspace.viewing(check_all=True) as state:
            require_room(Path(folder), format, box_files, state.reader)
            groups = with_advice(state.reader, find_groups(state.reader, state.cache, None))
            return export_dataset(self.workspace, state, groups, Path(folder), format, box_files)

    def concepts(self) -> list[dict[str, Any]]:
        """Propose a vocabulary from the built-in word list, to correct and then `remember`.

        Each dictionary has a ``factor``, one ``word`` of it, the ``share`` of the images that it clearly suits,
        and the ids of up to five ``examples``. A collection of more than 4,096 images is judged by a sample.
        """
        with self.workspace.viewing() as state:
            if not state.context.has_text_model:
                raise PliantError(f"Pliant cannot embed words for {self.model}, so it finds no concepts.")
            records = []
            for factor, word, share, indices in propose_words(state.context):
                examples = [item.id for item in state.reader.describe(state.cache.items[indices].tolist())]
                records.append({"factor": factor, "word": word, "share": share, "examples": examples})
        return records

    def remember(
        self, *, vocabulary: Any = None, composer: Any = None, calibration: Any = None, texts: Any = None
    ) -> None:
        """Keep a vocabulary, a composer, a calibration or the vectors of texts in the collection, for every search.

        Texts are added to the earlier ones, and each of the others replaces the one before it.
        ``False`` forgets it, and None leaves it as it is.

        Parameters
        ----------
        vocabulary, composer
            As for `search`.
        calibration
            The file that ``pliant study confidence`` writes.
        texts
            For an external model: ``{text: vector}``, a .npz file with ``texts`` and ``vectors``, or a table or a data
            frame with a column ``text`` and the vectors beside it.
        """
        values: dict[KnowledgeKind[Any], Any] = {}
        if vocabulary is not None:
            values[VOCABULARY] = None if vocabulary is False else Vocabulary.of(vocabulary)
        if composer is not None:
            values[COMPOSER] = None if composer is False else self.workspace.checked_composer(composer)
        if calibration is not None:
            values[CALIBRATION] = None if calibration is False else self._checked_calibration(calibration)
        if texts is not None:
            values[TEXTS] = None if texts is False else self._with_earlier_texts(texts)
        with self._database.writing() as writer, writer.transaction():
            for kind, value in values.items():
                writer.set_knowledge(kind.name, None if value is None else kind.encode(value))

    def _with_earlier_texts(self, given: Any) -> TextTable:
        card = self.workspace.card()
        if not card.name.startswith(EXTERNAL):
            raise PliantError(f"Pliant embeds texts for {card.name} itself. A table of them is for an external model.")
        if card.dim is None:
            raise PliantError("Import the images' vectors first, so that those of the texts can be checked by them.")
        return {**(self.workspace.remembered(TEXTS) or {}), **read_text_vectors(given, card.dim)}

    def _checked_calibration(self, path: StrPath) -> Calibration:
        """Return the calibration in a file, after checking that it is of the collection's model."""
        calibration = Calibration.load(path)
        card = self.workspace.card()
        if not same_model(calibration.card, card):
            raise PliantError(f"The calibration is for {calibration.card.name}, and not for {card.name}.")
        return calibration

    def embed_texts(self, texts: str | Iterable[str]) -> Floats:
        """Return the model's unit vectors for n texts, as an array of shape (n, d). They are cached on disk."""
        return self.encoder.embed_texts([texts] if isinstance(texts, str) else list(texts))

    def embed_images(self, images: Any) -> Floats:
        """Return the model's unit vectors for n files or Pillow images, as an array of shape (n, d).

        They are drawn as `index` would draw them, and are not added to the collection. A scene is taken whole.
        """
        with self._database.reading() as reader:
            self.encoder.pin(reader.card())
            known = reader.tilings_and_stretches()
        return embed_all(images, self.encoder, known)

    @takes_options(Request)
    def search(self, text: Words = None, **arguments: Any) -> Hits:
        """Find images by example, by words, or by an example edited with words, and return them as `Hits`.

        It takes every option of ``pliant search`` that makes up a query. In Python, ``--template`` is `templates`, and:

        - An example is an id (a `str`, which is never opened as a file), a file (a `Path`), a Pillow image or a vector.
        - Words are a text, a list of texts, or ``{text: weight}``.
        - ``where`` is ``{factor: value or values}``. Whatever else can be repeated takes one value or a list.
        - A place is ``(lon, lat)``, ``(west, south, east, north)``, GeoJSON as a dictionary, or the `Path` of a file.
        - Dates are a text such as ``"2024-06-01/2024-08-31"``, or a pair.
        - A vocabulary is ``{factor: words}``, a data frame or a table's path. A composer is a `Composer` or its path.
        """
        return search_once(self.workspace, Request.of({"text": text, **arguments}))

    def search_many(self, queries: Any, **shared: Any) -> list[Hits | PliantError]:
        """Run many searches, several times faster than a loop, and return the `Hits` of each in order.

        A faulty query does not stop the others. Its place in the list holds its `PliantError`, and a warning is logged.

        Parameters
        ----------
        queries
            A list of texts, or of dictionaries with the arguments of `search`. It may also be a data frame or the path
            of a table, with a row for each query and those arguments as columns.
        shared
            Arguments of `search` for every query that does not give its own.
        """
        rows = read_queries(queries)
        results = search_rows(self.workspace, rows, shared)
        failed = [(row.name, one) for row, one in zip(rows, results, strict=True) if isinstance(one, PliantError)]
        if failed:
            _log.warning("%s of the queries failed. The first is query %s: %s", f"{len(failed):,}", *failed[0])
        return results

    def review(
        self, name: str, text: Words = None, *, unit: str | None = None, taught: Any = None, **arguments: Any
    ) -> Review:
        """Start a `Review`, or open the one with this name.

        With a query, it asks yes or no of each image. With only a `vocabulary`, it asks for a word of each factor.
        With nothing but its name, or with the same question again, it is opened; new words are added to it.

        Parameters
        ----------
        text, arguments
            As for `search`. Filters limit the review to some images. The arguments that only cut a list of hits
            short have no effect: `k`, `min_score`, `max_overlap`, `exact` and `distinct`.
        unit
            What is answered. By default it is each "item": an image or a tile. With "cell", it is each square of 8
            pixels of the scenes. With "object", it is where in each image the things are that the query names.
        taught
            The file that `Review.save` wrote in a collection of the same model. The review takes its question from it,
            and starts from all that was taught there. Give only filters with it, or more words for its vocabulary.
        """
        asked = {key: value for key, value in arguments.items() if key not in OPTIONS or not OPTIONS[key].only_cuts}
        return Review(self.workspace, name, Request.of({"text": text, **asked}), taught, unit)

    def restore_review(self, name: str, new_name: str | None = None) -> Review:
        """Bring back a deleted review with its answers and its audit: under its own name, or else `new_name`."""
        restored = checked_name(name if new_name is None else new_name)
        with self._database.answering() as writer:
            restore_review(writer, checked_name(name), restored)
        return self.review(restored)

    def suspect_labels(self, k: int = 100, *, factors: str | Iterable[str] | None = None) -> list[dict[str, Any]]:
        """Return up to `k` labels that are probably wrong, the least likely first.

        Each dictionary has the image's ``id``, the ``factor``, its ``label`` with that label's ``probability``, and a
        ``suggestion`` with its ``suggestion_probability``. Labels that were answered in a review are left out, and so
        are images that you can spare. For a factor of tags, the suggestion is the whole list.

        Parameters
        ----------
        factors
            The factors to check. By default, those are checked whose words each have several images.
        """
        _require_count(k)
        with self.workspace.viewing(check_all=True) as state:
            return suspect_labels(state, [factors] if isinstance(factors, str) else factors, k)

    def duplicates(self, min_similarity: float | None = None) -> list[Duplicates]:
        """Return the groups of copies as `Duplicates`, which are lists of ids with a ``kind``, the largest first.

        Tiles, imported vectors and missing files have no pixels to compare. Their groups are only similar.

        Parameters
        ----------
        min_similarity
            If given, all groups are of similar vectors, from this cosine on, and no file is read.
        """
        with self.workspace.viewing(check_all=True) as (reader, cache, _):
            return with_advice(reader, find_groups(reader, cache, min_similarity))

    def leaks(self, other: "Collection | StrPath | None" = None) -> list[dict[str, Any]]:
        """Return the pairs of the same or nearly the same picture in two splits, the closest first.

        Each dictionary has an image's ``id`` and ``split``, the ``other`` image with its ``other_split``, and their
        ``kind`` as for `duplicates`. The other is that in the test or validation split, if there is one. A leak
        ``is_mended`` if an export leaves one side of it out, or between collections if you have spared one.

        Parameters
        ----------
        other
            A collection, whose images are then the others. It may be of another model, if both have their files.
        """
        if other is None:
            if not self.browser.has_splits():
                raise PliantError(
                    "The collection has no two splits. Label them in a column 'split', or name another collection."
                )
            return leaks_between_splits(self.duplicates())
        theirs = (other if isinstance(other, Collection) else Collection.open(other)).workspace
        if theirs.database.folder.samefile(self.path):
            raise PliantError("That is the same collection. Its own copies are its duplicates.")
        with self.workspace.viewing(check_all=True) as own, theirs.viewing(check_all=True) as state:
            return leaks_between(own, state, is_same_model=same_model(self.workspace.card(), theirs.card()))

    def outliers(
        self, k: int = 100, *, kinds: str | Iterable[str] | None = None, min_score: float = 1
    ) -> list[dict[str, Any]]:
        """Return up to `k` images that stand out, the worst first, each with its ``id``, ``kind`` and ``score``.

        One ``is_spared`` if you have told `keep_copies` that you do not want it.

        Parameters
        ----------
        kinds
            Some of "unlike the rest", "dark", "washed out", "blank", "blurred" and "small". All but the first read
            every photo.
        min_score
            An image begins to stand out at 1. With 0, the worst `k` are given in any case.
        """
        _require_count(k)
        with self.workspace.viewing(check_all=True) as state:
            scores = outlier_scores(state, [kinds] if isinstance(kinds, str) else kinds or KINDS)
            return worst_outliers(state, scores, k, min_score)

    def keep_copies(self, decisions: Mapping[str, bool | None]) -> None:
        """Store which copies or outliers you want, as ``{id: True or False}``. None takes a decision back.

        No file is deleted. The ``keep`` of `duplicates` follows them, for as long as the files stay the same.
        `export_dataset` leaves out every photo that you do not want.
        """
        with self._database.answering() as writer:
            store_decisions(writer, decisions)


def _require_count(k: object) -> None:
    if not isinstance(k, Integral) or int(k) < 1:
        raise PliantError(f"k must be a whole number from 1 up, not {k!r}.")
