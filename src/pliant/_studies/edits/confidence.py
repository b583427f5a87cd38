"""The confidence study: it fits a model's calibration, and measures how well that holds."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from pliant._base.errors import PliantError
from pliant._base.model import ModelCard
from pliant._base.vectors import Floats
from pliant._collection.collection import Collection
from pliant._estimator.labelled import LabelledImages
from pliant._io.tables.csv_output import Cell
from pliant._output.figures import chart, lines
from pliant._output.report import Block, Note, Report, Section, Table
from pliant._search.confidence.calibration import Calibration, Coefficient, MethodCalibration, Regression
from pliant._search.methods.base import PLENTY_FEATURES, PRESENCE_FEATURES, Feature, FeatureSet
from pliant._search.methods.registry import all_methods
from pliant._studies.edits.outcomes import Outcome, collect_outcomes
from pliant._studies.running import name_runs, one_each
from pliant._studies.statistics import calibration_error, reliability, roc

MIN_OUTCOMES = 20  # of a method, for it to be fitted

_WEIGHT_PENALTY = 5  # the precision of the Gaussian prior on each standardised feature's weight
_ABSENT_WEIGHT = 3  # how often an absent word counts: to be sure of a thing that is not there is the worse mistake
_RARE_WEIGHT = 3  # likewise, a word with too few images
_INTERCEPT_PENALTY = 0.1  # keeps an intercept finite where all outcomes are of one kind
_MIN_DEVIATION = 1e-9
# Within one collection the size hardly varies. Scaled by that variation, it could get a huge weight by chance.
_MIN_DEVIATIONS: dict[str, float] = {Feature.SIZE: 0.5}
_DECIMALS = 4


def fit_calibration(card: ModelCard, outcomes: Sequence[Outcome]) -> Calibration:
    """Fit the chances of a word's presence and plenty, and every method that has enough outcomes."""
    with_words = [outcome for outcome in outcomes if Feature.PRESENCE_LIFT in outcome.features]
    present = [outcome for outcome in with_words if outcome.present]
    rare = [outcome for outcome in present if not outcome.plentiful]
    present += (_RARE_WEIGHT - 1) * rare
    plenty = _fit(present, [one.plentiful for one in present], PLENTY_FEATURES) if len(rare) >= MIN_OUTCOMES else None
    with_words += (_ABSENT_WEIGHT - 1) * [outcome for outcome in with_words if not outcome.present]
    presence = _fit(with_words, [one.present for one in with_words], PRESENCE_FEATURES) if with_words else None

    methods = {}
    for name, method in all_methods().items():
        own = [outcome for outcome in outcomes if outcome.method == name]
        if len(own) >= MIN_OUTCOMES:
            methods[name] = _fit_method(own, method.features)
    return Calibration(card, methods, presence, plenty)


def _fit_method(outcomes: Sequence[Outcome], features: FeatureSet) -> MethodCalibration:
    # Where the regression for presence does not apply, the chance of the change has to cover absent and rare words.
    covers_absence = not features.uses_words or Feature.PRESENCE_LIFT in features.change
    tried = [one for one in outcomes if one.plentiful or covers_absence]
    changed = [one for one in tried if one.changed and Feature.EXAMPLE_SIMILARITY in one.features]
    return MethodCalibration(
        change=_fit(tried, [one.changed for one in tried], features.change),
        keep=_fit(changed, [one.worked for one in changed], features.keep),
    )


def _fit(outcomes: Sequence[Outcome], successes: Sequence[bool], names: Sequence[str]) -> Regression:
    """Fit one regression on the features `names`. With no outcomes, it gives even odds."""
    if not outcomes:
        return Regression(0, {})
    table = np.ma.masked_invalid([[outcome.features.get(name, np.nan) for name in names] for outcome in outcomes])
    means = table.mean(axis=0).filled(0)
    deviations = np.maximum(table.std(axis=0).filled(1), [_MIN_DEVIATIONS.get(name, _MIN_DEVIATION) for name in names])
    weights, intercept = _monotone_logistic(((table - means) / deviations).filled(0), np.array(successes, float))

    coefficients = {
        name: Coefficient(round(float(mean), _DECIMALS), round(float(weight), _DECIMALS))
        for name, mean, weight in zip(names, means, weights / deviations, strict=True)
    }
    return Regression(round(intercept, _DECIMALS), coefficients)


def _monotone_logistic(features: Floats, targets: Floats) -> tuple[Floats, float]:
    """Return the weights (f,) and the intercept of a penalised logistic regression on features (n, f).

    No weight may be negative, which scikit-learn cannot enforce. With few data sets, a free weight learns
    which data set a search was on, and not why it failed.
    """
    count, feature_count = features.shape
    columns = np.column_stack([features, np.ones(count)])
    penalties = np.append(np.full(feature_count, _WEIGHT_PENALTY), _INTERCEPT_PENALTY)

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        logits = columns @ weights
        loss = np.sum(np.logaddexp(0, logits) - targets * logits) + penalties @ weights**2 / 2
        return float(loss), columns.T @ (special.expit(logits) - targets) + penalties * weights

    bounds = [(0, None)] * feature_count + [(None, None)]
    fitted = optimize.minimize(loss_and_gradient, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    return fitted[:-1], float(fitted[-1])


# The confidence study: it calibrates a model's confidence, and checks that on data that the fit left out

_WORD_FOLDS = 4  # into which a lone data set is cut, by the word that an edit adds
_MIN_BIN_SIZE = 10  # edits, for a bin of the reliability diagram to be drawn


class _Prediction(NamedTuple):
    """An outcome, and its confidence under a calibration that was fitted without it."""

    outcome: Outcome
    confidence: float


def confidence_study(
    collections: Sequence[Collection],
    labels: Sequence[Path] = (),
    probes: Sequence[Path | None] = (),
    *,
    factors: Sequence[str] | None = None,
    splits: Sequence[str] = (),
    count: int = 400,
    seed: int = 0,
) -> tuple[Report, Calibration]:
    """Fit one calibration on all the collections. `pliant study confidence --help` describes the arguments."""
    if not all(one.encoder.embeds_any_text for one in collections):
        raise PliantError("The confidence rests on a list of words, so this study needs the model itself.")
    first = collections[0].workspace
    for other in collections[1:]:
        first.require_model(other.workspace.card())
    label_sources = one_each(labels, collections, "sets of labels")
    probe_tables = one_each(probes, collections, "probe tables")
    datasets = [
        LabelledImages.of(collection, source, factors)
        for collection, source in zip(collections, label_sources, strict=True)
    ]

    outcomes = []
    for dataset, (name, _), probe_table in zip(datasets, name_runs(datasets), probe_tables, strict=True):
        outcomes += collect_outcomes(dataset, name, splits, count, seed, probe_table)
    calibration = fit_calibration(first.card(), outcomes)
    if not calibration.methods:
        raise PliantError(f"A calibration needs {MIN_OUTCOMES} edits or more. Label more images.")

    introduction = (
        "The confidence is the chance that most of an edit's top ten have the new value. Some of the "
        f"edits ask for what is rare or absent, as users do. Seed {seed}."
    )
    return Report("Confidence study", introduction, [_held_out_section(first.card(), outcomes)]), calibration


def _cross_validate(card: ModelCard, outcomes: Sequence[Outcome], by_dataset: bool) -> list[_Prediction]:
    """Predict each outcome from a fit without its data set, or else without its fold of words."""
    words = sorted({outcome.word for outcome in outcomes})

    def fold_of(outcome: Outcome) -> Hashable:
        return outcome.dataset if by_dataset else words.index(outcome.word) % _WORD_FOLDS

    fits = {
        fold: fit_calibration(card, [outcome for outcome in outcomes if fold_of(outcome) != fold])
        for fold in {fold_of(outcome) for outcome in outcomes}
    }
    predictions = []
    for outcome in outcomes:
        calibration = fits[fold_of(outcome)]
        if outcome.method in calibration.methods:
            predictions.append(_Prediction(outcome, calibration.chances(outcome.method, outcome.features).confidence))
    return predictions


def _held_out_section(card: ModelCard, outcomes: Sequence[Outcome]) -> Section:
    datasets = list(dict.fromkeys(outcome.dataset for outcome in outcomes))
    by_dataset = len(datasets) > 1
    predictions = _cross_validate(card, outcomes, by_dataset)

    rows = []
    panels = []
    for method in dict.fromkeys(prediction.outcome.method for prediction in predictions):
        curves = {}
        for dataset in datasets:
            chosen = [one for one in predictions if (one.outcome.method, one.outcome.dataset) == (method, dataset)]
            confidence, worked = _as_arrays(chosen)
            curves[dataset] = reliability(confidence, worked, _MIN_BIN_SIZE)[:2]
            if chosen:
                rows.append(_summary_row(method, dataset, chosen))
        panels.append(lines(method, "confidence", "share that worked", {**curves, "ideal": ([0, 1], [0, 1])}))

    left_out = "that data set" if by_dataset else f"its word: the words are dealt into {_WORD_FOLDS} parts"
    blocks: list[Block] = [
        f"Each edit is judged by a calibration fitted without {left_out}. The error is the expected calibration "
        "error over ten bins, and the AUC is for telling failures from successes.",
        Table("calibration", "", rows, decimals=3),
    ]
    if panels:
        blocks.append(chart("Reliability. Bins with under ten edits are not drawn.", panels))
    else:
        blocks.append(Note("There are too few edits to leave any out."))
    return Section("On data left out", blocks)


def _summary_row(method: str, dataset: str, predictions: Sequence[_Prediction]) -> dict[str, Cell]:
    confidence, worked = _as_arrays(predictions)
    separation = roc(worked == 0, -confidence)
    return {
        "method": method,
        "dataset": dataset,
        "edits": len(worked),
        "worked": float(worked.mean()),
        "confidence": float(confidence.mean()),
        "error": calibration_error(confidence, worked),
        "auc": None if separation is None else separation.auc,
    }


def _as_arrays(predictions: Sequence[_Prediction]) -> tuple[Floats, Floats]:
    """Return each prediction's confidence, and 1 or 0 for whether most of its top ten had the new value."""
    confidence = np.array([prediction.confidence for prediction in predictions], float)
    worked = np.array([prediction.outcome.changed for prediction in predictions], float)
    return confidence, worked
