"""The data that a confidence is fitted to: many edits, each with its features and whether it worked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from pliant._base.errors import PliantError
from pliant._estimator.labelled import LabelledImages
from pliant._io.datasets.registry import in_words
from pliant._learn.words import categories
from pliant._search.confidence.features import measure_features
from pliant._search.methods.base import TOP, Features
from pliant._studies.arithmetic.probe_tables import probe_file, read_probes
from pliant._studies.edits.trials import Edit, Trials, draw_edits, train_composer

_HARD_EDIT_RATIO = 10  # one edit in this many is of each hard kind
_IMAGES_LEFT = (0, 0, 0, 2, 4, 4)  # of each value that is taken out of the pool, one at a time
_CATEGORIES_OF_THINGS = ("mammal", "bird", "insect", "dish", "appliance", "tool", "instrument", "furniture", "footwear")
_TRAINING_RATIO = 5  # with no split, one image in this many trains the composer


@dataclass(frozen=True)
class Outcome:
    """One edit under one method.

    Attributes
    ----------
    word
        The label that the edit asked for.
    images
        How many images have that label.
    changed, worked
        Whether most of the top ten have that label; and whether most have the example's other labels too.
    """

    method: str
    dataset: str
    word: str
    features: Features
    images: int
    changed: bool
    worked: bool

    @property
    def present(self) -> bool:
        return self.images > 0

    @property
    def plentiful(self) -> bool:
        return self.images > TOP / 2


def collect_outcomes(
    labelled: LabelledImages, dataset: str, splits: Sequence[str], count: int, seed: int, probes: Path | None = None
) -> list[Outcome]:
    """Try about `count` edits, and as many `probes`, under every method.

    Users also ask for what is rare or absent. So a tenth of the edits ask for any value, whether or not
    an image has that combination, and a tenth for a value of which all or all but a few images are taken away. Another
    tenth ask for a thing of another kind, such as a violin among shirts, and count as failed.
    """
    rng = np.random.default_rng(seed)
    if labelled.splits is None:
        position_by_id = np.argsort(labelled.by_id)
        labelled = replace(labelled, splits=np.where(position_by_id % _TRAINING_RATIO == 0, "train", "test"))
        splits = ()
    pool = labelled.within(splits)
    composer = train_composer(labelled, pool)
    values = [sorted(set(column)) for column in zip(*pool.rows, strict=True)]
    hard_count = count // _HARD_EDIT_RATIO

    def random_value() -> tuple[int, str]:
        factor = int(rng.integers(len(values)))
        return factor, values[factor][rng.integers(len(values[factor]))]

    def random_edit(images: LabelledImages, factor: int, value: str) -> Edit:
        return Edit.toward(images, int(rng.choice(images.by_id)), factor, value)

    arbitrary_edits = [random_edit(pool, *random_value()) for _ in range(hard_count)]
    edits = draw_edits(pool, count - 2 * hard_count, seed)
    edits += [edit for edit in arbitrary_edits if edit.wanted != pool.rows[edit.image]]
    runs = [(pool, edits)]
    if probes:
        runs.append((pool, _probe_edits(pool, probes, count, rng)))
    for left in _IMAGES_LEFT:
        factor, value = random_value()
        stays = np.array([row[factor] != value for row in pool.rows])
        stays[rng.permutation(pool.by_id[~stays[pool.by_id]])[:left]] = True
        if stays.sum() > TOP:
            reduced = pool.only(np.flatnonzero(stays))
            drawn = [random_edit(reduced, factor, value) for _ in range(hard_count // len(_IMAGES_LEFT))]
            runs.append((reduced, [edit for edit in drawn if edit.wanted != reduced.rows[edit.image]]))

    outcomes: list[Outcome] = []
    for images, run_edits in runs:
        trials = Trials(images, composer, words_of=pool)
        for edit in run_edits:
            outcomes += _try_edit(trials, edit, dataset)
    outcomes += _try_foreign_words(Trials(pool, composer), pool, arbitrary_edits, dataset, rng)
    return outcomes


def _try_edit(trials: Trials, edit: Edit, dataset: str) -> Iterator[Outcome]:
    """Yield the outcome under each method that did not fall back on another."""
    for trial in trials.run(edit, TOP):
        if trial.method.name == trial.asked:
            top = trials.context.read_rows(trial.hits)
            yield Outcome(
                method=trial.asked,
                dataset=dataset,
                word=edit.wanted[edit.factor],
                features=measure_features(trial.method.features, trial.query, trial.scorer, trials.context, top),
                images=trials.count_label(edit.factor, edit.wanted[edit.factor]),
                changed=bool(trial.changed.sum() > TOP / 2),
                worked=bool(trial.relevant.sum() > TOP / 2),
            )


def _try_foreign_words(
    trials: Trials, pool: LabelledImages, edits: Sequence[Edit], dataset: str, rng: np.random.Generator
) -> Iterator[Outcome]:
    """Try edits again, each with its new value replaced by a thing of a kind that no label is."""
    lexicon = trials.context.lexicon
    own_categories = {lexicon.concept(in_words(label)).category for row in set(pool.rows) for label in row}
    words: list[str] = []
    for number, category in enumerate(categories()):
        if category.name in _CATEGORIES_OF_THINGS and number not in own_categories:
            words += category.words
    if not words:
        return
    for edit, word in zip(edits, rng.choice(words, len(edits)).tolist(), strict=True):
        old_word = in_words(pool.rows[edit.image][edit.factor])
        for outcome in _try_edit(trials, replace(edit, words=(old_word, word)), dataset):
            yield replace(outcome, images=0, changed=False, worked=False)


def _probe_edits(pool: LabelledImages, path: Path, count: int, rng: np.random.Generator) -> list[Edit]:
    """Return `count` edits that take the probes in turn, each on a random image of its reference class."""
    if len(pool.factors) > 1:
        raise PliantError(
            f"Probes are about one factor, and {pool.collection.path} has several. Choose one (--factor)."
        )
    labels, members = np.unique([label for (label,) in pool.rows], return_inverse=True)
    classes = labels.tolist()
    edits = []
    for probe in islice(cycle(read_probes(probe_file(path, classes), classes)), count):
        image = int(rng.choice(pool.by_id[members[pool.by_id] == probe.reference]))
        edits.append(Edit(image, factor=0, wanted=(classes[probe.target],), words=(probe.subtract, probe.add)))
    return edits
