"""`Composer`: the composition methods as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from pliant._base.errors import PliantError, unknown
from pliant._base.files import StrPath
from pliant._base.model import ModelCard
from pliant._base.vectors import Floats, Ints
from pliant._collection.facade import Collection
from pliant._compose import analysis
from pliant._compose.design import Design
from pliant._compose.ideal_words import IdealWords, with_covariances
from pliant._compose.methods import fit_model, model_class
from pliant._compose.metrics import Task
from pliant._compose.model import Model
from pliant._compose.ranking import COMPOSE_BLOCK, top_k
from pliant._compose.settings import Settings
from pliant._compose.training import Training
from pliant._estimator.inputs import as_prompts, combinations, label_rows, require_pairs, unit_vectors
from pliant._estimator.labelled import LabelledImages, make_task
from pliant._store import composer_file

MAX_CELLS = 2**30
MAX_TOP = 100


class Composer(BaseEstimator):
    """Learns a vector for each primitive, such as "red" or "shirt", and composes combinations from them.

    Parameters
    ----------
    method
        ``joint``; the PDE paper's ``e``, ``lde``, ``gde`` and their probabilistic forms ``pe``, ``plde``,
        ``pde``; or ``prompts``, the baseline that composes nothing. docs/composition.md has the formulas.
    shrinkage, epsilon
        α and ε in Σ = (1 − α)C + α·tr(C)/d·I + εI. This and the next five are for the probabilistic methods.
    prior_precision
        λ, the precision of the prior that pulls a fused point toward the context.
    covariance
        ``full`` or ``diagonal``.
    eta
        The trust in the fused point: ``auto`` (eq. 32), ``no-root`` (appendix B.5), or a number from 0 to 1.
    scale
        ``count`` (of factors), a number, ``all`` (match each equal-weight composite's length) or ``median``.
    samples
        Covariances from one sample a ``combination``, or one an ``image``.
    temperature
        Weights a combination's images by their prompt (eq. 17): None, a number, or ``search`` for the best of
        0.01 to 0.30 on the validation images. For the paper's methods.
    normalize
        Whether ``e``, ``lde``, ``pe`` and ``plde`` normalise their composites. The paper's tables seem not to.
    ridge, prompt_weight
        For ``joint``: the regression's penalty; and what a prompt's cosine counts for against −½ the squared
        distance, which ``auto`` finds by cross-validation.

    Attributes
    ----------
    factors_, primitives_
        The factors' names, and for each its sorted values.
    combinations_
        The combinations seen in fitting.
    context_, ideal_words_
        The origin (d,), and for each factor an array with a row for each primitive. ``prompts`` has no words.
    temperature_, n_features_in_, model_
        The temperature in use; d; and the embedding model's name, if fitted from a collection.
    """

    def __init__(
        self,
        method: str = Settings.method,
        *,
        shrinkage: float = Settings.shrinkage,
        epsilon: float = Settings.epsilon,
        prior_precision: float = Settings.prior_precision,
        covariance: str = Settings.covariance,
        eta: str | float = Settings.eta,
        scale: str | float = Settings.scale,
        samples: str = Settings.samples,
        temperature: str | float | None = Settings.temperature,
        normalize: bool = Settings.normalize,
        ridge: float = Settings.ridge,
        prompt_weight: str | float = Settings.prompt_weight,
    ) -> None:
        self.method = method
        self.shrinkage = shrinkage
        self.epsilon = epsilon
        self.prior_precision = prior_precision
        self.covariance = covariance
        self.eta = eta
        self.scale = scale
        self.samples = samples
        self.temperature = temperature
        self.normalize = normalize
        self.ridge = ridge
        self.prompt_weight = prompt_weight

    def fit(
        self,
        X: Any,
        labels: Any = None,
        *,
        prompts: Mapping[Any, Any] | str | None = None,
        validation: tuple[Any, Any] | None = None,
        factors: Sequence[str] | None = None,
    ) -> Self:
        """Fit on image vectors, or on prompt vectors for the text modality.

        Parameters
        ----------
        X
            (n, d) vectors, which are normalised; or a `Collection`.
        labels
            n rows of k strings, a data frame, or ``{factor: column}``. Left out for a collection, they are
            its own labels, and only its ``train`` images are used if it has a ``split``.
        prompts
            ``{combination: text vector}``, for a temperature or as ``joint``'s prior. With a collection's own
            labels, a template such as ``"an image of a {colour} {type}"`` will do.
        validation
            ``(X, labels)`` for ``temperature="search"``; by default a collection's ``val`` images.
        factors
            The columns to use, or names for columns that have none.
        """
        self._settings()
        card = X._card() if isinstance(X, Collection) else None
        if isinstance(X, Collection) and labels is None:
            labelled = LabelledImages.of(X, None, factors, prompts if isinstance(prompts, str) else None)
            data = labelled.training()
            if isinstance(prompts, str):
                data, prompts = replace(data, prompts=labelled.prompts(data.design)), None
            if self.temperature == "search" and validation is None:
                validation = labelled.part("val")
        else:
            vectors = unit_vectors(X.vectors if isinstance(X, Collection) else X)
            names, rows = label_rows(labels, factors)
            require_pairs(vectors, rows)
            names = names or list(factors or (f"factor{number + 1}" for number in range(len(rows[0]))))
            if len(set(names)) != len(rows[0]):
                raise PliantError(f"The labels have {len(rows[0])} factors, and each needs a name of its own.")
            design = Design.of(names, rows)
            data = Training(design, vectors, design.encode(rows))
        if prompts is not None:
            data = replace(data, prompts=as_prompts(prompts, data.design, data.vectors.shape[1]))
        return self._fit(data, card, validation)

    def compose(self, combinations: Any) -> Floats:
        """The (m, d) float32 embeddings of some combinations, seen in fitting or not."""
        codes = self._codes(combinations)
        _require_room(len(codes), self.n_features_in_)
        return self._fitted.compose(codes)

    def scores(self, X: Any, candidates: Any = None) -> Floats:
        """(n, m) scores, higher for a better fit. By default for every combination, the last factor changing fastest.

        They are cosines, except that ``joint`` gives log-probabilities up to a constant for each row.
        """
        vectors, codes = self._vectors(X).astype(np.float32, copy=False), self._codes(candidates)
        _require_room(len(vectors), len(codes))
        scores = np.empty((len(vectors), len(codes)), np.float32)
        for start in range(0, len(codes), COMPOSE_BLOCK):
            weights, offsets = self._fitted.scorer(codes[start : start + COMPOSE_BLOCK])
            block = np.matmul(vectors, weights.T, out=scores[:, start : start + COMPOSE_BLOCK])
            if offsets is not None:
                block += offsets
        return scores

    def predict(self, X: Any, candidates: Any = None) -> NDArray[np.str_]:
        """The best combination for each vector, as (n, k) strings. Every combination is a candidate unless told."""
        return self.predict_top(X, 1, candidates)[0][:, 0]

    @available_if(lambda self: self.method == "joint")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any, candidates: Any = None) -> Floats:
        """(n, m) probabilities of the candidates, in the order of `scores`. Only ``joint`` has them.

        They are calibrated by cross-validation in `fit`, and take all candidates as equally common.
        """
        return softmax(self.scores(X, candidates), axis=1)

    def predict_top(self, X: Any, top: int = 5, candidates: Any = None) -> tuple[NDArray[np.str_], Floats]:
        """The best few combinations for each vector, (n, top, k), and their scores, (n, top)."""
        codes = self._codes(candidates)
        (best,) = top_k(self._fitted, self._vectors(X), codes, min(checked_top(top), len(codes)))
        return np.array(self._fitted.design.names)[codes[best.indices]], best.scores

    def score(self, X: Any, labels: Any) -> float:
        """The share of vectors whose whole combination `predict` gets right."""
        vectors, rows = self._vectors(X), combinations(labels, self._fitted.design)
        require_pairs(vectors, rows)
        return float((self.predict(vectors) == np.array(rows)).all(axis=1).mean())

    def pliability(self, factor: str, primitive: str, directions: Any) -> Floats:
        """wᵀΣw for each row w of `directions`, normalised: how far a primitive yields along it (eq. 20)."""
        return self._along(factor, primitive, directions)[0]

    def stiffness(self, factor: str, primitive: str, directions: Any) -> Floats:
        """wᵀPw. The paper's other stiffness is ``1 / pliability``, which is never larger."""
        return self._along(factor, primitive, directions)[1]

    def tilt(self, combinations: Any) -> tuple[Floats, Floats]:
        """s_E and t for pairs (eqs. 33, 34). With s_E > 0, or t > ½, the first factor dominates."""
        return analysis.tilt(self._probabilistic, self._codes(combinations))

    def save(self, path: StrPath) -> None:
        """Write a versioned file of plain arrays. `Composer.load` reads it."""
        composer_file.save(Path(path), self._saved)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        return cls._restored(composer_file.load(Path(path)))

    @classmethod
    def _restored(cls, saved: composer_file.Saved) -> Self:
        return cls(**saved.parameters)._adopt(saved.model, saved.card)

    def _settings(self) -> Settings:
        model_class(self.method)
        return Settings(**self.get_params())

    def _fit(self, data: Training, card: ModelCard | None, validation: tuple[Any, Any] | None = None) -> Self:
        task: Task | None = None
        if validation is not None and self.temperature == "search":
            vectors = unit_vectors(validation[0], data.vectors.shape[1])
            rows = combinations(validation[1], data.design)
            require_pairs(vectors, rows)
            task = make_task(data.design, vectors, rows, data.seen, "closed")
        return self._adopt(fit_model(data, self._settings(), task), card)

    def _adopt(self, model: Model, card: ModelCard | None) -> Self:
        self._model, self._card = model, card
        self.factors_ = list(model.design.factors)
        self.primitives_ = [list(names) for names in model.design.primitives]
        self.combinations_ = model.design.decode(model.seen)
        self.context_ = model.context
        words = getattr(model, "words", None)
        self.ideal_words_ = None if words is None else [words[list(codes.values())] for codes in model.design.codes]
        self.temperature_ = model.settings.temperature
        self.n_features_in_ = len(model.context)
        self.model_ = card.name if card else None
        return self

    @property
    def _fitted(self) -> Model:
        if not hasattr(self, "_model"):
            raise NotFittedError("This Composer is not fitted yet. Call fit first.")
        return self._model

    @property
    def _saved(self) -> composer_file.Saved:
        return composer_file.Saved(self._fitted, self.get_params(), self._card)

    @property
    def _probabilistic(self) -> IdealWords:
        return with_covariances(self._fitted)

    def _require_model_of(self, collection: Collection) -> None:
        collection._require_composer(self._saved)

    def _vectors(self, X: Any) -> Floats:
        width = len(self._fitted.context)
        if isinstance(X, Collection):
            self._require_model_of(X)
            X = X.vectors
        return unit_vectors(X, width)

    def _codes(self, rows: Any) -> Ints:
        design = self._fitted.design
        return design.product() if rows is None else design.encode(combinations(rows, design))

    def _along(self, factor: str, primitive: str, directions: Any) -> tuple[Floats, Floats]:
        model = self._probabilistic
        if factor not in self.factors_:
            raise unknown("factor", factor, self.factors_)
        codes = model.design.codes[self.factors_.index(factor)]
        if primitive not in codes:
            raise unknown(factor, primitive, codes)
        return analysis.pliability(model, codes[primitive], self._vectors(directions))


def checked_top(top: int) -> int:
    if not isinstance(top, Integral) or not 1 <= top <= MAX_TOP:
        raise PliantError(f"The number of best candidates must be from 1 to {MAX_TOP}, not {top!r}.")
    return int(top)


def _require_room(rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise PliantError(
            f"The result would be {rows:,} × {columns:,} numbers, and the limit is {MAX_CELLS:,}. "
            "Ask for it in parts, or use predict, which has no such limit."
        )
