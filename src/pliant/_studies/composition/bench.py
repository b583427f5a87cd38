"""One data set under one model, ready for any method to be fitted and measured on it."""

import time
from dataclasses import dataclass, replace
from typing import Any

from pliant._base.errors import PliantError
from pliant._compose.ideal_words import FUSED, IdealWords, with_covariances
from pliant._compose.methods import fit_model
from pliant._compose.metrics import Task
from pliant._compose.model import Model
from pliant._compose.settings import Settings
from pliant._encoders.registry import EXTERNAL
from pliant._estimator.evaluation import Evaluation, measure
from pliant._estimator.labelled import LabelledImages, make_task
from pliant._output.report import Note
from pliant._output.tables import Cell


@dataclass(frozen=True)
class Result:
    evaluation: Evaluation
    seconds: float  # to fit and to evaluate
    settings: Settings  # as fitting resolved them

    @property
    def auc(self) -> float:
        return self.evaluation.figures["auc"]


class Bench:
    def __init__(self, labelled: LabelledImages, dataset: str, model: str, prompts: str, seed: int) -> None:
        self.labelled, self.seed = labelled, seed
        self.name, self.about = f"{dataset}, {model}", dict[str, Cell](dataset=dataset, model=model)
        self.notes: list[Note] = []
        image = labelled.training()
        self.design, self.seen = image.design, image.observed
        test = labelled.part("test")
        self.offered = len(test[1])
        self.tasks = {"closed": make_task(self.design, *test, self.seen, "closed")}
        self.validation: Task | None = None
        try:
            self.tasks["open"] = make_task(self.design, *test, self.seen, "open")
        except PliantError as error:
            self.note(f"There is no open world. {error}")
        try:
            self.validation = make_task(self.design, *labelled.part("val"), self.seen, "closed")
        except PliantError as error:
            self.note(f"Nothing is tuned, for want of validation images. {error}")
        external = labelled.collection.model.startswith(EXTERNAL)
        self.prompts = labelled.prompts(self.design, "none" if external else prompts)
        self.data = {"image": image, "image and text": replace(image, prompts=self.prompts)}
        if self.prompts:
            self.data["text"] = self.data["image and text"].as_text()
        else:
            self.note("The text modality and the temperature need prompts, and so a model that Pliant can run.")
        self._results: dict[tuple[str, Settings], dict[str, Result]] = {}
        self._pde: dict[str, IdealWords] = {}

    @property
    def modalities(self) -> list[str]:
        return [modality for modality in ("text", "image") if modality in self.data]

    def note(self, text: str) -> None:
        self.notes.append(Note(f"{self.name}: {text}"))

    def fit(self, modality: str, **settings: Any) -> Model:
        return fit_model(self.data[modality], Settings(**settings), self.validation)

    def pde(self, modality: str) -> IdealWords:
        if modality not in self._pde:
            self._pde[modality] = with_covariances(self.fit(modality, method="pde"))
        return self._pde[modality]

    def run(self, modality: str, resamples: int = 0, **settings: Any) -> dict[str, Result]:
        """The results on the test images in each world. A repeated question gets the first answer."""
        key = modality, Settings(**settings)
        if key not in self._results:
            start = time.perf_counter()
            model = self.fit(modality, **settings)
            if model.settings.method in FUSED:
                _ = with_covariances(model).gaussians
            fitting, self._results[key] = time.perf_counter() - start, {}
            for world in self.tasks if model.limited_to is None else ["closed"]:
                evaluation = measure(model, self.tasks[world], self.offered, resamples=resamples, seed=self.seed)
                self._results[key][world] = Result(evaluation, fitting + evaluation._seconds, model.settings)
        return self._results[key]
