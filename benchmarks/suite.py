"""Rankings, confidence, marks and explanations on the suite. Each set's calibration is fitted without that set.

python -m benchmarks.suite [MODEL [--fast]]
"""

import sys
from collections.abc import Sequence

import numpy as np

from benchmarks.calibrate import (
    IN_JAPANESE,
    IN_SIZE,
    SIZES,
    WITH_HALF,
    WITH_MARKS,
    WITH_NONSENSE,
    WITH_PLAIN,
    WITH_RARE,
    Runs,
    outcomes_of,
    run_all,
)
from benchmarks.common import show
from benchmarks.suite_sets import ABSENT, ALONE, APART, RARE, SuiteSet, mean_over_kinds, read_suite
from benchmarks.suite_trials import Result
from pliant._encoders.encoder import Encoder
from pliant._encoders.registry import DEFAULT_MODEL
from pliant._search.confidence.calibration import Calibration, Chances
from pliant._search.confidence.verdict import LOW_CONFIDENCE
from pliant._search.methods.registry import METHODS
from pliant._search.query import Query
from pliant._studies.edits.confidence import fit_calibration
from pliant._studies.statistics import calibration_error, roc

Figures = dict[str, dict[str, float]]  # by the name of the figure, then by that of the set

_SURE = 0.7  # a confidence from which a failure misleads
_WARNING = 0.3  # a confidence under which a user is warned
_MIN_OUTCOMES = 10  # of each kind, for an AUC
_NAMED_IMAGES = 200  # of each set, whose explanations are checked


def measure(sets: Sequence[SuiteSet], runs: dict[str, Runs]) -> Figures:
    """Return every figure, in percent."""
    figures: Figures = {}
    for source in sets:
        others = outcomes_of(theirs for name, theirs in runs.items() if name != source.name)
        calibration = fit_calibration(source.encoder.card, others)
        found = _naming_figures(source)
        own = runs[source.name]
        found |= _named(_confidence(own[WITH_HALF], calibration), WITH_HALF)
        for method in ("arithmetic", "lexicon", "vocabulary", "composer"):
            if results := own[method]:
                precisions = [result.precision for result in results]
                found[f"mAP, {method}"] = mean_over_kinds([result.query for result in results], precisions)
                found |= _named(_confidence(results + _rare(own, method), calibration), method)
                found |= _named(_keeping(results, calibration), method) if METHODS[method].knowledge else {}
            for variant in (*(IN_SIZE.format(method, size) for size in SIZES), IN_JAPANESE.format(method)):
                found |= _named(_confidence(own[variant], calibration), variant)
            found |= _named(_warnings(own, method, calibration), method)
            if marked := own[WITH_MARKS.format(method)]:
                gains = [result.precision - result.precision_before_marks for result in marked]
                found[f"Gain from five marks, {method}"] = mean_over_kinds([one.query for one in marked], gains)
        for name, value in found.items():
            figures.setdefault(name, {})[source.name] = value
    return dict(sorted(figures.items()))


def _named(figures: dict[str, float], variant: str) -> dict[str, float]:
    return {f"{name}, {variant}": 100 * float(value) for name, value in figures.items()}


def _rare(runs: Runs, method: str) -> list[Result]:
    """Return the searches for a word alone that has too few images to succeed."""
    return [one for one in runs[WITH_RARE.format(method)] if one.query.kind == RARE and not one.outcome.plentiful]


def _chances(results: Sequence[Result], calibration: Calibration) -> list[Chances]:
    return [calibration.chances(result.outcome.method, result.outcome.features) for result in results]


def _confidence(results: Sequence[Result], calibration: Calibration) -> dict[str, float]:
    """Hold the confidence against whether most of the top ten have what the words ask."""
    if not results:
        return {}
    confidence = np.array([chances.confidence for chances in _chances(results, calibration)])
    changed = np.array([result.outcome.changed for result in results])
    figures = {
        "Calibration error": calibration_error(confidence, changed.astype(float)),
        "Misled": np.mean((confidence >= _SURE) & ~changed),
    }
    if min(changed.sum(), (~changed).sum()) >= _MIN_OUTCOMES:
        figures["AUC"] = roc(changed, confidence).auc
    return figures


def _keeping(results: Sequence[Result], calibration: Calibration) -> dict[str, float]:
    edits = [result for result in results if result.outcome.changed and result.query.example is not None]
    kept = np.array([chances.keep for chances in _chances(edits, calibration)])
    return {
        "Calibration error of kept": calibration_error(kept, np.array([one.outcome.worked for one in edits], float))
    }


def _warnings(runs: Runs, method: str, calibration: Calibration) -> dict[str, float]:
    """Return the shares of hopeless searches that get a low confidence, and of easy ones that get it too."""
    plain = runs[WITH_PLAIN.format(method)]
    easy = [one for one in plain if one.query.kind == ALONE and one.outcome.changed]
    groups = {
        "Absent things under 0.3": ([one for one in runs[method] if one.query.kind == ABSENT], _WARNING),
        "Nonsense under 0.3": (runs[WITH_NONSENSE.format(method)], _WARNING),
        "Rare things under 0.5": (_rare(runs, method), LOW_CONFIDENCE),
        "Words that do not meet under 0.5": ([one for one in plain if one.query.kind == APART], LOW_CONFIDENCE),
        "Right searches for one word under 0.5": (easy, LOW_CONFIDENCE),
    }
    return {
        name: np.mean([chances.confidence < limit for chances in _chances(results, calibration)])
        for name, (results, limit) in groups.items()
        if results
    }


def _naming_figures(source: SuiteSet) -> dict[str, float]:
    """Return how many images have a word named in their explanation, and how many of those words are right.

    Only words that are labels of the set can be checked. One is right if the image has that label.
    """
    if source.vocabulary is None:
        return {}
    figures = {}
    context = source.context()
    images = np.linspace(0, len(source.vectors) - 1, _NAMED_IMAGES).astype(int)
    for method, vocabulary in (("lexicon", None), ("vocabulary", source.vocabulary)):
        checks = []
        for image in images:
            # This takes away a word of the first factor; the explanation names that factor and every kept one.
            minus = {source.labels[image][source.vocabulary.factors[0]]: 1.0}
            example = source.vectors[[image]]
            query = Query(example, example[:0], {}, minus, source.encoder.embed_texts, vocabulary=vocabulary)
            for reading in METHODS[method].scorer(query, context).explanation["read_as"].values():
                for factor, word in source.vocabulary.find(reading["word"]):
                    label = source.labels[image][source.vocabulary.factors[factor]]
                    checks.append(label == source.vocabulary.words[factor][word])
        figures[f"Checkable names for 100 images, {method}"] = 100 * len(checks) / len(images)
        if checks:
            figures[f"Right names, {method}"] = 100 * float(np.mean(checks))
    return figures


def main(model: str = DEFAULT_MODEL, *flags: str) -> None:
    encoder = Encoder.for_model(model, fast="--fast" in flags)
    encoder.load()
    sets = read_suite(encoder)
    rows = []
    for name, by_set in measure(sets, {source.name: run_all(source) for source in sets}).items():
        cells = [f"{by_set[source.name]:.1f}" if source.name in by_set else "" for source in sets]
        rows.append([name, *cells, f"{np.mean(list(by_set.values())):.1f}"])
    show(f"The suite under {model}, in percent", ["Figure", *(source.name for source in sets), "Mean"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
