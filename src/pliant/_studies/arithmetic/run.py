"""One data set under one model, and the paper's two kinds of retrieval on it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pliant._base.errors import PliantError, unknown
from pliant._base.installs import import_faiss
from pliant._base.vectors import Floats, Ints, unit_rows
from pliant._compose.design import group_indices, weighted_sums_by_key
from pliant._encoders.registry import same_model
from pliant._estimator.labelled import LabelledImages
from pliant._io.datasets.registry import in_words
from pliant._io.tables.csv_output import Cell
from pliant._learn.context import EmbeddingBatch
from pliant._search.confidence.calibration import calibration_for
from pliant._search.confidence.features import measure_features
from pliant._search.methods.base import TOP, Method, Scorer
from pliant._search.methods.registry import AUTO, choose_method, usable_methods
from pliant._search.options import with_templates
from pliant._search.query import ALPHA, KNOWLEDGE, Query
from pliant._search.ranking import top_indices
from pliant._search.workspace import CALIBRATION, COMPOSER, VOCABULARY
from pliant._studies.arithmetic.probe_tables import Probe, is_shipped, probe_file, read_probes
from pliant._studies.running import TruncatingEmbedder, cached_in_memory

ENGINES = ("numpy", "faiss")

_SPARE_CANDIDATES = 16  # beyond k, so that rounding in float32 cannot lose a hit
_MAX_BLOCK_CELLS = 2**24  # scores that are held at once
_MAX_BLOCK_SIZE = 256  # queries


class BatchSearch:
    """Searches n vectors. An engine only proposes candidates; these are scored in float64, so both engines agree.

    In both methods, `without` holds for each query one index to leave out, such as that of its own example.
    """

    def __init__(self, vectors: Floats, engine: str = "numpy") -> None:
        if engine not in ENGINES:
            raise unknown("search engine", engine, ENGINES)
        self._vectors = vectors
        self._batch = EmbeddingBatch(vectors)
        self._engine = engine

    def top(self, scorers: Sequence[Scorer], k: int, without: Ints | None = None) -> Ints:
        """Return the (scorers, k) indices of each scorer's best vectors."""
        if all(scorer.point is not None for scorer in scorers):
            return self.nearest(np.array([scorer.point for scorer in scorers]), k, without)
        rankings = []
        for number, scorer in enumerate(scorers):
            allowed = np.ones(len(self._vectors), bool)
            if without is not None:
                allowed[without[number]] = False
            rankings.append(top_indices(scorer.score(self._batch), allowed, k))
        return np.array(rankings)

    def nearest(self, points: Floats, k: int, without: Ints | None = None) -> Ints:
        """Return the (m, k) indices of the vectors with the largest products with each of some points (m, d)."""
        count = len(self._vectors)
        block_size = max(1, min(_MAX_BLOCK_CELLS // count, _MAX_BLOCK_SIZE))
        rankings = []
        for start in range(0, len(points), block_size):
            block = slice(start, start + block_size)
            proposed = self._propose(points[block].astype(np.float32), min(k + _SPARE_CANDIDATES, count))
            candidates = np.sort(proposed, axis=1)  # so that ties go to the lower index
            scores = np.einsum("qcd,qd->qc", self._vectors[candidates], points[block], dtype=np.float64)
            if without is not None:
                scores[candidates == without[block, None]] = -np.inf
            rankings.append(np.take_along_axis(candidates, np.argsort(-scores, axis=1, kind="stable"), axis=1))
        available = count if without is None else count - 1
        return np.concatenate(rankings)[:, : min(k, available)]

    def _propose(self, points: Floats, count: int) -> Ints:
        if self._engine == "faiss":
            _, indices = self._faiss_index.search(points, count)
            return indices
        return np.argpartition(points @ self._vectors.T, -count, axis=1)[:, -count:]

    @cached_property
    def _faiss_index(self) -> Any:
        faiss = import_faiss()
        index = faiss.IndexFlatIP(self._vectors.shape[1])
        index.add(np.ascontiguousarray(self._vectors, np.float32))
        return index


# One data set under one model, and the paper's two kinds of retrieval on it: from centroids and from images

# Takes a probe, its examples (m, d), what to search, k, and an index to leave out for each example.
# Returns the (m, k) indices of what it found.
Retrieve = Callable[[Probe, Floats, BatchSearch, int, Ints | None], Ints]


@dataclass(frozen=True)
class Protocol:
    """The study's settings. The defaults are the paper's."""

    alpha: float = ALPHA
    samples: int | None = 50  # images for each probe; None for all
    k: int = 10  # the neighbours that vote
    engine: str = "numpy"
    resamples: int = 1000
    seed: int = 0


@dataclass(frozen=True)
class Trial:
    """One probe, tried on single images.

    Attributes
    ----------
    queries, neighbours
        The indices of the m example images, and the (m, k) indices of their hits.
    votes, right
        The class that each query's neighbours elect, and whether that is the probe's target.
    """

    queries: Ints
    neighbours: Ints
    votes: Ints
    right: NDArray[np.bool_]


def majority(classes: Ints) -> Ints:
    """Return the commonest class in each row of (m, k). A tie goes to the class with the best-ranked neighbour."""
    support = (classes[:, :, None] == classes[:, None, :]).sum(axis=2)
    return classes[np.arange(len(classes)), support.argmax(axis=1)]


class Run:
    """n images in c classes, and the probes to try on them.

    Attributes
    ----------
    classes, class_of_image
        The classes' names, and (n,) each image's class.
    images_of, sizes
        For each class, its images' indices in order of id, and their number.
    means, centroids
        (c, d) Each class's mean, and that mean normalised.
    probes, targets, shipped
        The probes, each one's target class, and whether they came with Pliant.
    methods
        The search methods that can run, given what the collection remembers.
    """

    def __init__(
        self, labelled: LabelledImages, probes: Path | None, names: tuple[str, str], protocol: Protocol
    ) -> None:
        self.labelled = labelled
        self.vectors = labelled.vectors
        self.protocol = protocol
        self.dataset, self.model = names
        self.name = ", ".join(names)
        self.about: dict[str, Cell] = {"dataset": self.dataset, "model": self.model}

        labels, self.class_of_image = np.unique([label for (label,) in labelled.rows], return_inverse=True)
        self.classes: list[str] = labels.tolist()
        self.images_of = [labelled.by_id[rows] for _, rows in group_indices(self.class_of_image[labelled.by_id])]
        self.sizes = np.bincount(self.class_of_image)
        self.means = weighted_sums_by_key(
            self.class_of_image, len(labels), 1 / self.sizes[self.class_of_image], self.vectors
        )
        self.centroids = unit_rows(self.means, self.classes)

        file = probe_file(probes, self.classes)
        self.shipped = is_shipped(file)
        self.probes = read_probes(file, self.classes)
        self.targets = np.array([probe.target for probe in self.probes])

        workspace = labelled.collection.workspace
        self.embedder = TruncatingEmbedder(labelled.collection)
        self.embed = cached_in_memory(self.embedder)
        self._context = workspace.new_context(self.vectors)
        self._image_search = BatchSearch(self.vectors, protocol.engine)
        self._centroid_search = BatchSearch(self.centroids, protocol.engine)
        self._vocabulary = workspace.remembered(VOCABULARY)
        self._composer = workspace.remembered(COMPOSER)
        self._calibration = workspace.remembered(CALIBRATION)
        self._knowledge = self._query(self.probes[0], self.vectors[0]).parts & KNOWLEDGE
        self.has_text_model = self._context.has_text_model
        self.methods = [*usable_methods(self._knowledge, has_text_model=self.has_text_model), AUTO]
        self._trials: dict[str, list[Trial]] = {}

    def prepare(self, templates: Sequence[str]) -> None:
        """Embed the probes' words in one batch, rather than a pair at a time."""
        words = [word for probe in self.probes for word in (probe.subtract, probe.add)]
        with_templates(self.embed, templates)(words)

    @cached_property
    def class_texts(self) -> Floats:
        """(c, d) The text vectors of the classes' names."""
        return self.embed([in_words(label) for label in self.classes])

    @cached_property
    def entanglement(self) -> Floats:
        """For each probe, the cosine between the word that it adds and the word that it subtracts."""
        return np.array([self._query(probe, self.centroids[0]).entanglement for probe in self.probes])

    def retriever(self, method: str = "arithmetic", alpha: float | None = None, template: str = "{}") -> Retrieve:
        """Return a search method as a `Retrieve`. It uses the very queries that `Collection.search` would build."""

        def retrieve(probe: Probe, examples: Floats, search: BatchSearch, k: int, without: Ints | None) -> Ints:
            queries = [self._query(probe, example, alpha, template) for example in examples]
            return search.top([self._scorer(method, query) for query in queries], k, without)

        return retrieve

    def confidences(self, method: str) -> Floats:
        """Return the confidence that `Collection.search` would give each per-image query, probe after probe."""
        found = []
        for probe, trial in zip(self.probes, self.trials(method), strict=True):
            for image, neighbours in zip(trial.queries, trial.neighbours, strict=True):
                found.append(self._confidence(method, self._query(probe, self.vectors[image]), neighbours[:TOP]))
        return np.array(found)

    def calibration_origin(self, method: str) -> str:
        """Return whose calibration gives a method's confidence: "the collection's", "shipped" or "borrowed"."""
        chosen = self._choose(method, self._query(self.probes[0], self.vectors[0]))
        calibration = calibration_for(chosen.name, self._calibration, self._context.card)
        if calibration is None or calibration is self._calibration:
            return "the collection's"
        return "shipped" if same_model(calibration.card, self._context.card) else "borrowed"

    def mostly_right(self, method: str) -> NDArray[np.bool_]:
        """Return, for the same queries, whether most of the top ten are of the target class."""
        shares = [
            (self.class_of_image[trial.neighbours[:, :TOP]] == target).mean(axis=1)
            for trial, target in zip(self.trials(method), self.targets, strict=True)
        ]
        return np.concatenate(shares) > 0.5

    def by_centroid(self, retrieve: Retrieve | None = None) -> Ints:
        """Return, for each probe, the class nearest to its edited centroid. The reference class is a candidate too.

        The default is plain arithmetic, which is computed once.
        """
        if retrieve is None:
            return self._by_arithmetic_centroid
        nearest = [
            retrieve(probe, self.centroids[[probe.reference]], self._centroid_search, 1, None)[0, 0]
            for probe in self.probes
        ]
        return np.array(nearest)

    @cached_property
    def _by_arithmetic_centroid(self) -> Ints:
        return self.by_centroid(self.retriever())

    def centroid_success(self, retrieve: Retrieve | None = None) -> NDArray[np.bool_]:
        return self.by_centroid(retrieve) == self.targets

    def by_image(self, retrieve: Retrieve) -> list[Trial]:
        """Try each probe on a sample of its reference class. Every method gets the same sample."""
        rng = np.random.default_rng(self.protocol.seed)
        trials = []
        for probe in self.probes:
            queries = np.sort(rng.permutation(self.images_of[probe.reference])[: self.protocol.samples])
            neighbours = retrieve(probe, self.vectors[queries], self._image_search, self.protocol.k, queries)
            votes = majority(self.class_of_image[neighbours])
            trials.append(Trial(queries, neighbours, votes, votes == probe.target))
        return trials

    def trials(self, method: str = "arithmetic") -> list[Trial]:
        """Return `by_image` for a search method. It is computed once."""
        if method == AUTO and not self._knowledge:  # auto then takes one method for every probe
            method = self._choose(AUTO, self._query(self.probes[0], self.vectors[0])).name
        if method not in self._trials:
            self._trials[method] = self.by_image(self.retriever(method))
        return self._trials[method]

    def describe(self, probe: Probe) -> str:
        return f"{self.classes[probe.reference]} − {probe.subtract} + {probe.add} → {self.classes[probe.target]}"

    def _choose(self, name: str, query: Query) -> Method:
        return choose_method(name, query, self._context).method

    def _scorer(self, name: str, query: Query) -> Scorer:
        return self._choose(name, query).scorer(query, self._context)

    def _confidence(self, name: str, query: Query, top: Ints) -> float:
        method = self._choose(name, query)
        calibration = calibration_for(method.name, self._calibration, self._context.card)
        if calibration is None:
            raise PliantError(f"The method {method.name} has no calibration. Fit one with 'pliant study confidence'.")
        scorer = method.scorer(query, self._context)
        features = measure_features(method.features, query, scorer, self._context, self.vectors[top])
        return calibration.chances(method.name, features).confidence

    def _query(self, probe: Probe, example: Floats, alpha: float | None = None, template: str = "{}") -> Query:
        return Query(
            like=example[None],
            unlike=example[:0],
            plus={probe.add: 1},
            minus={probe.subtract: 1},
            embed=with_templates(self.embed, template),
            alpha=self.protocol.alpha if alpha is None else alpha,
            vocabulary=self._vocabulary,
            composer=None if self._composer is None else self._composer.model,
        )


def success_rates(trials: Sequence[Trial]) -> Floats:
    """Return each probe's share of successful queries."""
    return np.array([trial.right.mean() for trial in trials])
