"""One data set under one embedding model, prepared so that any method can be fitted and measured on it."""

import time
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

from cachetools import cachedmethod

from pliant._base.errors import PliantError
from pliant._compose.ideal_words import FUSED, IdealWords, require_covariances
from pliant._compose.methods import fit_model
from pliant._compose.metrics import Task
from pliant._compose.model import Model, Settings, Training
from pliant._estimator.evaluation import Evaluation, measure
from pliant._estimator.labelled import LabelledImages, make_task
from pliant._io.tables.csv_output import Cell
from pliant._output.report import Note
from pliant._search.workspace import TEXTS
from pliant._studies.running import TruncatingEmbedder


@dataclass(frozen=True)
class Result:
    """How one method did on the test images, in one world."""

    evaluation: Evaluation
    seconds: float  # to fit and to evaluate
    settings: Settings  # as fitting resolved them

    @property
    def auc(self) -> float:
        return self.evaluation.figures["auc"]


def _result_key(_bench: "Bench", modality: str, resamples: int = 0, **settings: Any) -> Hashable:
    """Return the key of `Bench.evaluate` in its cache. It omits `resamples`, which changes only the intervals."""
    return modality, Settings(**settings)


class Bench:
    """The training data and the tasks of one collection.

    Attributes
    ----------
    name, about
        The data set and the model, as a caption and as the cells that tell this bench's rows apart in a table.
    training
        The data of each modality: "image", "image and text", and, if there are prompts, "text".
    tasks
        The test images in the "closed" world and, if the product of the factors is small enough, the "open" one.
    validation
        The validation images in the closed world, or None if they cannot be used.
    test_image_count
        The number of test images, including those that the tasks leave out for an unseen primitive.
    notes
        What cannot be done with this collection, and why.
    """

    def __init__(self, labelled: LabelledImages, dataset: str, model: str, prompts: str, seed: int) -> None:
        labelled = labelled.only(labelled.by_id)  # so that no random draw depends on the order of indexing
        self.labelled = labelled
        self.dataset = dataset
        self.model = model
        self.seed = seed
        self.name = f"{dataset}, {model}"
        self.about: dict[str, Cell] = {"dataset": dataset, "model": model}
        self.notes: list[Note] = []

        images = labelled.training()
        self.design = images.design
        self.seen = images.observed

        test_vectors, test_labels = labelled.part("test")
        self.test_image_count = len(test_labels)
        self.tasks = {"closed": make_task(self.design, test_vectors, test_labels, self.seen, "closed")}
        try:
            self.tasks["open"] = make_task(self.design, test_vectors, test_labels, self.seen, "open")
        except PliantError as error:
            self._add_note(f"The open world is left out. {error}")
        self.validation = self._make_validation_task()

        collection = labelled.collection
        has_texts = collection.encoder.embeds_any_text or collection.workspace.remembered(TEXTS) is not None
        if prompts == "auto" and not has_texts:
            prompts = "none"
        self.embedder = TruncatingEmbedder(collection)
        self.prompts = labelled.prompts(self.design, prompts, self.embedder)
        self.notes += self.embedder.notes(self.name)
        self.training: dict[str, Training] = {"image": images, "image and text": replace(images, prompts=self.prompts)}
        if self.prompts is not None:
            self.training["text"] = self.training["image and text"].as_text()
        else:
            self._add_note(
                "The text modality and the temperature need prompts. For an external model, '--prompts product' lists "
                "them, and 'pliant remember --texts' takes their vectors."
            )

        self._result_cache: dict[Hashable, dict[str, Result]] = {}
        self._pde_cache: dict[Hashable, IdealWords] = {}

    @property
    def modalities(self) -> list[str]:
        """The paper's modalities that this bench has data for."""
        return [modality for modality in ("text", "image") if modality in self.training]

    def worlds_for(self, model: Model) -> list[str]:
        """Return the worlds that a model can be tested in. One that lacks some prompts has only the closed world."""
        return list(self.tasks) if model.limited_to is None else ["closed"]

    def fit(self, modality: str, **settings: Any) -> Model:
        """Fit a method on the data of one modality."""
        return fit_model(self.training[modality], Settings(**settings), self.validation)

    @cachedmethod(lambda self: self._pde_cache)
    def pde(self, modality: str) -> IdealWords:
        """Return PDE with its default settings, which is fitted once for each modality."""
        return require_covariances(self.fit(modality, method="pde"))

    @cachedmethod(lambda self: self._result_cache, key=_result_key)
    def evaluate(self, modality: str, resamples: int = 0, **settings: Any) -> dict[str, Result]:
        """Fit a method, and return its result on the test images in each world.

        A later call with the same modality and settings returns the first call's results, whatever its `resamples`.
        """
        start = time.perf_counter()
        model = self.fit(modality, **settings)
        if model.settings.method in FUSED:
            _ = require_covariances(model).gaussians  # these are computed on first use, but count as fitting
        fit_seconds = time.perf_counter() - start

        results = {}
        for world in self.worlds_for(model):
            measured = measure(model, self.tasks[world], self.test_image_count, resamples=resamples, seed=self.seed)
            results[world] = Result(measured.evaluation, fit_seconds + measured.seconds, model.settings)
        return results

    def _make_validation_task(self) -> Task | None:
        try:
            vectors, labels = self.labelled.part("val")
            return make_task(self.design, vectors, labels, self.seen, "closed")
        except PliantError as error:
            self._add_note(f"Nothing is tuned, because there are no usable validation images. {error}")
            return None

    def _add_note(self, text: str) -> None:
        self.notes.append(Note(f"{self.name}: {text}"))
