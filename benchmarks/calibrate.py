"""Renews the calibrations that ship with Pliant, from every method's searches on the suite.

python -m benchmarks.calibrate [--fast] [MODEL ...]

With --fast, a model whose vectors the data sets do not store embeds their images in fast mode, in half the time.
"""

import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.suite_sets import SuiteSet, read_suite
from benchmarks.suite_trials import Result, run_method, run_with_absent_words_listed
from pliant._encoders.encoder import Encoder
from pliant._encoders.registry import DEFAULT_MODEL
from pliant._search.confidence.calibration import SHIPPED
from pliant._search.methods.base import TOP
from pliant._search.methods.registry import METHODS
from pliant._search.query import Part
from pliant._studies.edits.confidence import fit_calibration
from pliant._studies.edits.outcomes import Outcome

WITH_MARKS = "{} with marks"
IN_SIZE = "{} in {:,} images"
WITH_RARE = "{} with rare words"
WITH_NONSENSE = "{} with nonsense"
WITH_PLAIN = "{} with plain words"
IN_JAPANESE = "{} in Japanese"
WITH_HALF = "vocabulary with half of the words"
SIZES = (100, 300, 100_000)
RARE_WORDS = {4: 12, 10: 4}  # by the number of images that are left, how many words of each set
LARGE_RARE_WORDS = {4: 2, 40: 2}
HALVES = 4
PAIRS_APART = 20  # of each set

_MAX_RANKED = 5_000  # images, beyond which only the top ten are ranked
_SIZE_RATIO = 3  # of the queries, one in this many is asked at each other size
_WITH_FILTER = "{} with a filter"
_LISTED_ABSENT = "vocabulary with absent words"

Runs = dict[str, list[Result]]  # by the name of the method that was asked for, or of a variant of it


def run_all(source: SuiteSet) -> Runs:
    """Return all the searches on one set that a calibration is fitted to."""
    runs: Runs = defaultdict(list)

    def run(variant: str, searched: SuiteSet, names: Iterable[str] = METHODS, **settings: Any) -> None:
        context = whole if searched.vectors is source.vectors else searched.context()
        depth = TOP if len(searched.vectors) > _MAX_RANKED else None
        for name in names:
            runs[variant.format(name)] += run_method(searched, context, name, depth=depth, **settings)

    whole = source.context()
    without_labels = [name for name, method in METHODS.items() if Part.COMPOSER not in method.needs]
    run("{}", source)
    run(WITH_MARKS, source, ("lexicon", "vocabulary"), with_marks=True)
    run(_WITH_FILTER, source, hide_change=True)
    run(WITH_NONSENSE, source.with_nonsense())
    run(WITH_PLAIN, source.with_plain_words(PAIRS_APART))
    run(IN_JAPANESE, source.in_japanese(), without_labels)
    for size in SIZES:
        is_large = size > len(source.vectors)
        resized = source.grown(size) if is_large else source.thinned(size)
        asked = replace(resized, queries=resized.queries[::_SIZE_RATIO])
        run(IN_SIZE.format("{}", size), asked, without_labels if is_large else METHODS)
        for images, count in LARGE_RARE_WORDS.items() if is_large else ():
            for rare in resized.with_rare_words(count, images):
                run(IN_SIZE.format("{}", size), rare, without_labels)
    for images, count in RARE_WORDS.items():
        for rare in source.with_rare_words(count, images):
            run(WITH_RARE, replace(rare, queries=rare.queries[:2]), without_labels)

    if source.vocabulary is not None:
        rng = np.random.default_rng(1)
        for _ in range(HALVES):
            run(WITH_HALF, source, ["vocabulary"], vocabulary=source.part_of_vocabulary(0.5, rng))
        runs[_LISTED_ABSENT] = list(run_with_absent_words_listed(source, whole))
    return runs


def outcomes_of(runs_of_sets: Iterable[Runs]) -> list[Outcome]:
    """Return the outcomes of some sets' runs, without those of fallbacks, which repeat another run."""
    return [
        result.outcome
        for runs in runs_of_sets
        for name, results in runs.items()
        for result in results
        if name.startswith(result.outcome.method)
    ]


def renew(model: str, *, fast: bool) -> None:
    encoder = Encoder.for_model(model, fast=fast and model != DEFAULT_MODEL)
    card = replace(encoder.load(), fast=False)
    calibration = fit_calibration(card, outcomes_of(run_all(source) for source in read_suite(encoder)))
    Path(str(SHIPPED[model])).write_bytes(calibration.to_bytes())


def main(arguments: Sequence[str] = ()) -> None:
    models = [argument for argument in arguments if argument != "--fast"]
    for model in models or SHIPPED:
        renew(model, fast="--fast" in arguments)


if __name__ == "__main__":
    main(sys.argv[1:])
