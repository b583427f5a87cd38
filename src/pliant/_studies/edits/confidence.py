"""Fitting the confidence of edits for a model, and checking it on data that the fit left out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from pliant._base.errors import PliantError
from pliant._collection.facade import Collection
from pliant._estimator.labelled import LabelledImages
from pliant._output.figures import chart, lines
from pliant._output.report import Block, Note, Report, Section, Table
from pliant._output.tables import Cell
from pliant._search.concepts.word_list import kinds
from pliant._search.confidence.calibration import Calibration, Regression
from pliant._search.confidence.features import FAMILIES, TOP, Signs, family, read_signs
from pliant._sources.datasets.registry import in_words
from pliant._studies.arithmetic.probe_tables import probe_file, read_probes
from pliant._studies.edits.queries import Edit, draw_edits
from pliant._studies.edits.trials import Trials, train_composer
from pliant._studies.running import name_runs, one_each
from pliant._studies.statistics import calibration_error, reliability, roc

_PARTS = 4  # that a lone data set is cut into, by the word added
_ABSENT_WORDS = 3
_LEAST = 20  # edits, to fit a method
_FREEDOM = 4  # a method's intercept is penalised less than the weights


@dataclass(frozen=True)
class Outcome:
    method: str
    dataset: str
    word: str
    signs: Signs
    changed: bool
    worked: bool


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
    for other in collections[1:]:
        collections[0]._require_model(other._card())
    tables = one_each(labels, collections, "sets of labels")
    labelled = [LabelledImages.of(c, table, factors) for c, table in zip(collections, tables, strict=True)]
    found = [
        outcome
        for one, (name, _), own in zip(
            labelled, name_runs(labelled), one_each(probes, collections, "probe tables"), strict=True
        )
        for outcome in outcomes(one, name, splits, count, seed, own)
    ]
    calibration = Calibration(collections[0]._card(), fit_methods(found))
    if not calibration.methods:
        raise PliantError(f"A calibration needs {_LEAST} edits or more. Label more images.")
    lead = (
        "An edit has worked if most of its top ten have the new value and the example's other labels. Some of the "
        f"edits ask for what is rare or absent, as users do. Seed {seed}."
    )
    return Report("Confidence study", lead, [_held_out(found)]), calibration


def outcomes(
    labelled: LabelledImages, name: str, splits: Sequence[str], count: int, seed: int, probes: Path | None = None
) -> list[Outcome]:
    """A tenth of the edits ask for a value whose images are taken out of the pool, and a tenth for any value.

    Another tenth ask for a word of the wrong world, such as "a runway" among shirts, and count as failed.
    """
    rng = np.random.default_rng(seed)
    if labelled.splits is None:  # every fifth image trains the composer
        parts = np.where(np.argsort(labelled.by_id) % 5, "test", "train")
        labelled, splits = replace(labelled, splits=parts), ()
    pool = labelled.within(splits)
    composer, values = train_composer(labelled, pool), [sorted(set(column)) for column in zip(*pool.rows, strict=True)]

    def toward(within: LabelledImages, factor: int, value: str) -> Edit:
        image = int(rng.choice(within.by_id))
        return Edit(image, factor, (*within.rows[image][:factor], value, *within.rows[image][factor + 1 :]))

    def any_value() -> tuple[int, str]:
        factor = int(rng.integers(len(values)))
        return factor, values[factor][rng.integers(len(values[factor]))]

    wild = [toward(pool, *any_value()) for _ in range(count // 10)]
    runs = [(pool, draw_edits(pool, count - 2 * len(wild), seed) + [e for e in wild if e.wanted != pool.rows[e.image]])]
    if probes:
        runs.append((pool, _probe_edits(pool, probes, count, rng)))
    for factor, value in (any_value() for _ in range(_ABSENT_WORDS)):
        if len(places := np.flatnonzero([row[factor] != value for row in pool.rows])) > TOP:
            less = pool.only(places)
            runs.append((less, [toward(less, factor, value) for _ in range(len(wild) // _ABSENT_WORDS)]))
    found = []
    for within, edits in runs:
        trials = Trials(within, composer, words=pool)
        found += [outcome for edit in edits for outcome in _tried(trials, edit, name)]
    trials = Trials(pool, composer)
    words = [word for kind in kinds() if kind.view != trials.space.lexicon.view for word in kind.words]
    for edit, word in zip(wild, rng.choice(words, len(wild)).tolist(), strict=True):
        foreign = replace(edit, words=(in_words(pool.rows[edit.image][edit.factor]), word))
        found += [replace(outcome, changed=False, worked=False) for outcome in _tried(trials, foreign, name)]
    return found


def _tried(trials: Trials, edit: Edit, dataset: str) -> Iterator[Outcome]:
    for asked, method, trial in trials.run(edit, TOP):
        if asked == method:
            signs = read_signs(method, trial.query, trial.plan, trials.space, trials.top(trial))
            most = (bool(right.sum() > TOP / 2) for right in (trial.changed, trial.relevant))
            yield Outcome(method, dataset, edit.wanted[edit.factor], signs, *most)


def _probe_edits(pool: LabelledImages, path: Path, count: int, rng: np.random.Generator) -> list[Edit]:
    if len(pool.factors) > 1:
        raise PliantError(
            f"Probes are about one factor, and {pool.collection.path} has several. Choose one (--factor)."
        )
    classes, members = np.unique([label for (label,) in pool.rows], return_inverse=True)
    probes = read_probes(probe_file(path, classes.tolist()), classes.tolist())
    return [
        Edit(
            int(rng.choice(pool.by_id[members[pool.by_id] == p.reference])),
            0,
            (str(classes[p.target]),),
            (p.subtract, p.add),
        )
        for p in islice(cycle(probes), count)
    ]


def fit_methods(found: Sequence[Outcome]) -> dict[str, tuple[Regression, Regression]]:
    """The methods of a family share the weights of their signs, and each has its own intercept."""
    fitted: dict[str, tuple[Regression, Regression]] = {}
    for name, (change_signs, keep_signs) in FAMILIES.items():
        own = [outcome for outcome in found if family(outcome.method) == name]
        if methods := [method for method, count in Counter(o.method for o in own).items() if count >= _LEAST]:
            changes = _fit(own, [o.changed for o in own], change_signs, methods)
            changed = [outcome for outcome in own if outcome.changed]
            keeps = _fit(changed or own, [o.worked for o in changed or own], keep_signs, methods)
            fitted |= dict(zip(methods, zip(changes, keeps, strict=True), strict=True))
    return fitted


def _fit(found: Sequence[Outcome], truth: list[bool], names: Sequence[str], methods: list[str]) -> list[Regression]:
    """One success and one failure are added at the mean, so that all of one kind can be fitted too."""
    scaler = StandardScaler()
    signs = scaler.fit_transform([[outcome.signs[name] for name in names] for outcome in found])
    which = _FREEDOM * np.array([[outcome.method == method for method in methods] for outcome in found])
    rows = np.pad(np.hstack([signs, which]), ((0, 2), (0, 0)))
    model = LogisticRegression(C=0.07, max_iter=1000).fit(rows, [*truth, True, False])
    weights, shifts = np.split(model.coef_[0], [len(names)])
    pairs = np.round(np.transpose([scaler.mean_, weights / scaler.scale_]), 4).tolist()
    shared = dict(zip(names, map(tuple, pairs), strict=True))
    return [Regression(round(float(model.intercept_[0] + _FREEDOM * shift), 4), shared) for shift in shifts]


def _held_out(found: Sequence[Outcome]) -> Section:
    datasets, words = list(dict.fromkeys(o.dataset for o in found)), sorted({o.word for o in found})
    parts = [o.dataset if len(datasets) > 1 else words.index(o.word) % _PARTS for o in found]
    fits = {part: fit_methods([o for o, own in zip(found, parts, strict=True) if own != part]) for part in set(parts)}
    scored: dict[str, dict[str, list[tuple[float, bool]]]] = {}
    for outcome, part in zip(found, parts, strict=True):
        if pair := fits[part].get(outcome.method):
            pairs = scored.setdefault(outcome.method, {}).setdefault(outcome.dataset, [])
            pairs.append((pair[0](outcome.signs) * pair[1](outcome.signs), outcome.worked))
    rows: list[dict[str, Cell]] = []
    panels = []
    for method, by_dataset in scored.items():
        curves = {}
        for dataset in datasets:
            confidence, worked = np.reshape(by_dataset.get(dataset, []), (-1, 2)).T
            curves[dataset] = reliability(confidence, worked, 10)[:2]
            if len(worked):
                separation = roc(worked == 0, -confidence)
                row: dict[str, Cell] = {"method": method, "dataset": dataset, "edits": len(worked)}
                row |= {"worked": float(worked.mean()), "confidence": float(confidence.mean())}
                rows.append(
                    row
                    | {"error": calibration_error(confidence, worked), "auc": separation.auc if separation else None}
                )
        panels.append(lines(method, "confidence", "share that worked", curves | {"ideal": ([0, 1], [0, 1])}))
    left_out = "that data set" if len(datasets) > 1 else f"its word: the words are dealt into {_PARTS} parts"
    blocks: list[Block] = [
        f"Each edit is judged by a calibration fitted without {left_out}. The error is the expected calibration "
        "error over ten bins, and the AUC is for telling failures from successes.",
        Table("calibration", "", rows, decimals=3),
    ]
    blocks.append(
        chart("Reliability. Bins with under ten edits are not drawn.", panels)
        if panels
        else Note("There are too few edits to leave any out.")
    )
    return Section("On data left out", blocks)
