"""One data set under one model, and the paper's two kinds of retrieval on it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pliant._base.vectors import Floats, Ints, unit_rows
from pliant._compose.design import groups, sums_by
from pliant._estimator.labelled import LabelledImages
from pliant._output.tables import Cell
from pliant._search.confidence.calibration import for_method
from pliant._search.confidence.features import TOP, read_signs
from pliant._search.methods.registry import choose_method, usable
from pliant._search.query import ALPHA, Query, with_templates
from pliant._search.scorer import Plan
from pliant._search.searcher import new_space
from pliant._sources.datasets.registry import in_words
from pliant._studies.arithmetic.batch_search import BatchSearch
from pliant._studies.arithmetic.probe_tables import Probe, is_shipped, probe_file, read_probes
from pliant._studies.running import remembering

# From a probe, its examples' vectors, the place to search, k, and the places to leave out, to the places found.
Retrieve = Callable[[Probe, Floats, BatchSearch, int, Ints | None], Ints]


@dataclass(frozen=True)
class Protocol:
    alpha: float = ALPHA
    samples: int | None = 50  # images for each probe; None for all
    k: int = 10
    engine: str = "numpy"
    resamples: int = 1000
    seed: int = 0


@dataclass(frozen=True)
class Trial:
    """One probe tried on single images."""

    queries: Ints
    neighbours: Ints  # (queries, k)
    votes: Ints  # the class that each query's neighbours elect
    right: NDArray[np.bool_]


def majority(classes: Ints) -> Ints:
    """Each row's commonest class. A tie goes to the class with the best-ranked neighbour."""
    support = (classes[:, :, None] == classes[:, None, :]).sum(axis=2)
    return classes[np.arange(len(classes)), support.argmax(axis=1)]


class Run:
    def __init__(
        self, labelled: LabelledImages, probes: Path | None, names: tuple[str, str], protocol: Protocol
    ) -> None:
        self.labelled, self.vectors, self.protocol = labelled, labelled.vectors, protocol
        self.dataset, self.model = names
        self.name, self.about = ", ".join(names), dict[str, Cell](dataset=names[0], model=names[1])
        labels, self.members = np.unique([label for (label,) in labelled.rows], return_inverse=True)
        self.classes: list[str] = labels.tolist()
        self.images_of = [labelled.by_id[rows] for _, rows in groups(self.members[labelled.by_id])]
        self.sizes = np.bincount(self.members)
        self.means = sums_by(self.members, len(labels), 1 / self.sizes[self.members], self.vectors)
        self.centroids = unit_rows(self.means, self.classes)
        file = probe_file(probes, self.classes)
        self.shipped, self.probes = is_shipped(file), read_probes(file, self.classes)
        self.targets = np.array([probe.target for probe in self.probes])
        self._images, self._classes = (BatchSearch(v, protocol.engine) for v in (self.vectors, self.centroids))
        collection = labelled.collection
        self.embed, self._space = remembering(collection.embed_texts), new_space(self.vectors, collection._encoder)
        composer, self._calibration = collection._remembered("composer"), collection._remembered("calibration")
        self._known = {"vocabulary": collection._remembered("vocabulary"), "composer": composer and composer.model}
        self.methods = [*usable([name for name, known in self._known.items() if known]), "auto"]
        self._trials: dict[str, list[Trial]] = {}

    def prepare(self, templates: Sequence[str]) -> None:
        """Embed the probes' words in one batch, rather than a pair at a time."""
        with_templates(self.embed, templates)([word for probe in self.probes for word in (probe.subtract, probe.add)])

    @cached_property
    def class_texts(self) -> Floats:
        return self.embed([in_words(label) for label in self.classes])

    @cached_property
    def entanglement(self) -> Floats:
        return np.array([self._query(probe, self.centroids[0]).entanglement for probe in self.probes])

    def searching(self, method: str = "arithmetic", alpha: float | None = None, template: str = "{}") -> Retrieve:
        """A search method, with the very queries that `Collection.search` would build."""

        def retrieve(probe: Probe, examples: Floats, search: BatchSearch, k: int, without: Ints | None) -> Ints:
            return search.top(
                [self._plan(method, self._query(probe, e, alpha, template))[1] for e in examples], k, without
            )

        return retrieve

    def confidences(self, method: str) -> Floats:
        """What `Collection.search` would say of each per-image query, probe after probe."""
        found = []
        for probe, trial in zip(self.probes, self.trials(method), strict=True):
            for place, neighbours in zip(trial.queries, trial.neighbours, strict=True):
                name, plan = self._plan(method, query := self._query(probe, self.vectors[place]))
                signs = read_signs(name, query, plan, self._space, self.vectors[neighbours[:TOP]])
                found.append(np.prod(for_method(name, self._calibration).chances(name, signs)))
        return np.array(found)

    def mostly_right(self, method: str) -> NDArray[np.bool_]:
        """For the same queries, whether most of the top ten are of the target class."""
        pairs = zip(self.trials(method), self.targets, strict=True)
        return np.concatenate([(self.members[t.neighbours[:, :TOP]] == goal).mean(axis=1) > 0.5 for t, goal in pairs])

    def by_centroid(self, retrieve: Retrieve | None = None) -> Ints:
        """For each probe, the class nearest its edited centroid. The reference class is a candidate too."""
        retrieve = retrieve or self.searching()
        return np.array([retrieve(p, self.centroids[[p.reference]], self._classes, 1, None)[0, 0] for p in self.probes])

    def centroid_success(self, retrieve: Retrieve | None = None) -> NDArray[np.bool_]:
        return self.by_centroid(retrieve) == self.targets

    def by_image(self, retrieve: Retrieve) -> list[Trial]:
        """Every method gets the same sample of images."""
        rng, trials = np.random.default_rng(self.protocol.seed), []
        for probe in self.probes:
            queries = np.sort(rng.permutation(self.images_of[probe.reference])[: self.protocol.samples])
            neighbours = retrieve(probe, self.vectors[queries], self._images, self.protocol.k, queries)
            votes = majority(self.members[neighbours])
            trials.append(Trial(queries, neighbours, votes, votes == probe.target))
        return trials

    def trials(self, method: str = "arithmetic") -> list[Trial]:
        if method == "auto" and not any(self._known.values()):
            method = self._plan(method, self._query(self.probes[0], self.vectors[0]))[0]
        if method not in self._trials:
            self._trials[method] = self.by_image(self.searching(method))
        return self._trials[method]

    def describe(self, probe: Probe) -> str:
        return f"{self.classes[probe.reference]} − {probe.subtract} + {probe.add} → {self.classes[probe.target]}"

    def _plan(self, method: str, query: Query) -> tuple[str, Plan]:
        chosen = choose_method(method, query, self._space)[0]
        return chosen.name, chosen.plan(query, self._space)

    def _query(self, probe: Probe, example: Floats, alpha: float | None = None, template: str = "{}") -> Query:
        embed, strength = with_templates(self.embed, template), self.protocol.alpha if alpha is None else alpha
        return Query(example[None], example[:0], {probe.add: 1}, {probe.subtract: 1}, embed, strength, **self._known)


def rates(trials: Sequence[Trial]) -> Floats:
    """Each probe's share of successful queries."""
    return np.array([trial.right.mean() for trial in trials])
