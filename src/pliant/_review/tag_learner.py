"""The learner of a review with tags: each tag is a question of yes or no, and the other factors share a classifier."""

from dataclasses import dataclass, replace

import numpy as np

from pliant._base.vectors import Floats
from pliant._learn.classifiers import UNKNOWN, Labels
from pliant._learn.context import SearchContext
from pliant._learn.open_classifier import OpenClassifier, factor_prior
from pliant._learn.vocabulary import Vocabulary
from pliant._learn.yes_or_no import NO, YES, YesOrNoLearner, YesOrNoParameters
from pliant._review.question import HAS_TAG, Question

_MAX_LABELS = 500  # the latest, that one tag learns from. The time grows with their cube
_TINY = 1e-30

# Few of the answered images lie at the edge of any one tag, so each answer has to reach further.
_PARAMETERS = YesOrNoParameters(score_variance=12, bias_variance=3, linear_variance=60, local_variance=15)

# The first few answers would then undo a good prior. So the kernel grows with their number, and is half as large here.
_HALFWAY_ANSWERS = 25


@dataclass(frozen=True)
class TagLearner:
    """`tags` has the learner of each row that is of a tag, and `others` is that of the other rows, if there are any."""

    tags: dict[int, YesOrNoLearner]
    others: OpenClassifier | None

    @classmethod
    def fit(
        cls, question: Question, untaught: dict[int, YesOrNoLearner], labels: Labels, context: SearchContext
    ) -> "TagLearner":
        """`labels` must bring their vectors."""
        assert labels.vectors is not None
        tags = {}
        for row, learner in untaught.items():
            known = np.flatnonzero(labels.words[row] != UNKNOWN)[:_MAX_LABELS]
            classes = np.where(labels.words[row, known] == HAS_TAG, YES, NO)
            parameters = _PARAMETERS.scaled(len(known) / (len(known) + _HALFWAY_ANSWERS))
            tags[row] = replace(learner, parameters=parameters).fit_as_given(labels.vectors[known], classes)

        rows = [row for row in range(len(labels.words)) if row not in tags]
        if not rows:
            return cls(tags, None)
        factors, words = question.choices.factors, question.choices.words
        choices = Vocabulary(tuple(factors[row] for row in rows), tuple(words[row] for row in rows))
        known = np.flatnonzero(np.any(labels.words[rows] != UNKNOWN, axis=0))
        own_labels = Labels.from_elsewhere(labels.vectors[known], labels.words[rows][:, known])
        priors = [factor_prior(own[:-1], context) for own in choices.words]
        return cls(tags, OpenClassifier(choices, priors, own_labels, context))

    def probabilities(self, vectors: Floats) -> list[Floats]:
        """Return, for each row, the probabilities (classes, m) of some vectors (m, d)."""
        tables = [] if self.others is None else self.others.probabilities(vectors)
        for row, learner in sorted(self.tags.items()):
            tables.insert(row, learner.probabilities(vectors)[0][[YES, NO]])
        return tables

    def uncertainty(self, vectors: Floats) -> Floats:
        """Return (m,) how much there is to learn of the tags from each of some vectors (m, d), from 0 to 1.

        Each image counts for more in a rare tag, so a tag's uncertainty is divided by √(its expected images + 1).
        """
        total = np.zeros(len(vectors), np.float32)
        for learner in self.tags.values():
            expected = learner.probabilities(vectors)[0][YES].sum()
            total += learner.uncertainty(vectors) / np.sqrt(expected + 1)
        return total / max(total.max(), _TINY)
