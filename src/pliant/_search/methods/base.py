"""What a search method declares and makes: its confidence features, and its scorer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, ClassVar

import numpy as np

from pliant._base.vectors import Floats
from pliant._learn.context import EmbeddingBatch, SearchContext
from pliant._search.query import KNOWLEDGE, Part, Query

TOP = 10  # the confidence is the chance that most of this many hits have what the words ask

Features = dict[str, float]


class Feature(StrEnum):
    """Each is measured with no labels. The values are the keys in stored calibrations.

    A feature of single hits is their `majority_value`, unless it is called a mean. With several plus
    words, the worst word counts. In a `FeatureSet`, more of a feature never lowers the confidence.
    """

    # Of the plus words in the whole collection, whatever the hits are.
    PRESENCE_LIFT = "presence lift"  # the logits by which it fits its best images better than a typical word fits any
    PRESENCE_SPREAD = "presence spread"  # log of the collection's standard deviation along the word's direction
    DESCRIBES = "describes"  # 1 for a word such as "red", which never fits an image as closely as a thing's name does
    AGREEMENT = "agreement"  # the correlation of its detector with its text axis, which falls if feedback led astray
    LISTED = "listed"  # its centred cosine with the nearest listed word, which is low for jargon and for nonsense
    FAMILIAR = "familiar"  # the same, up to where a word is surely a real one
    SENSE = "sense"  # less the lead of its cosine with gibberish over that of nearly all listed words
    PLATEAU = "plateau"  # less the z-score by which its best three images lead the seventh to the twelfth
    SUPPORT = "support"  # of a thing, the share of its clearest images' z-score that their neighbours reach

    HAS_EXAMPLE = "has example"  # 1 or 0
    SIZE = "size"  # log of the number of images, up to a thousand: a small collection seldom has six right ones

    # Of the hits, from the embeddings alone.
    EXAMPLE_SIMILARITY = "alike"  # the z-score of a hit's similarity to the example
    GOOD_MARKS = "good marks"  # log(1 + the number of good marks)
    BAD_MARKS = "bad marks"  # −log(1 + the number of bad marks)

    # Of the hits, through the lexicon.
    SEPARATION = "separation"  # how cleanly a word's detector divides the collection in two; minus words count too
    SHOWN = "reaches threshold"  # less the standard deviations by which a hit falls short of a plus word's threshold
    SHORTFALL = "shortfall"  # the same for the sample's sixth best image of that word
    COMPROMISE = "compromise"  # the shortfall if there is no example to explain it, as for "red jeans" with none
    GAIN = "gain"  # the standard deviations by which a hit has more of the change than the example has
    SCORE_GAP = "score gap"  # log of how far the hits' lexicon score is above the sample's hundredth best
    STABILITY = "stability"  # −log of a hit's rank, as a mean over random weights for the lexicon's terms
    WORST_RANK = "worst rank"  # −log of a hit's rank by the term on which it does worst
    TAKES_AWAY_ONLY = "takes away only"  # 1 if there is no plus word

    # Of the hits, from the classifier of a vocabulary or a composer.
    CHANGE_PROBABILITY = "changed"  # the probability that a hit has the wanted words
    JOINT_PROBABILITY = "both"  # the probability that it has those, and the example's other words
    JOINT_LOG_ODDS = "joint log-odds"
    CHANGE_LOG_ODDS = "change log-odds"
    OPEN_CHANGE_LOG_ODDS = "open change log-odds"  # the same where an image may be none of the words

    # For the advice alone.
    PAIRWISE_MARGIN = "duel"  # logits of the plus word less those of the minus word
    WORD_OVERLAP = "overlap"  # the correlation between the plus and the minus word over the collection
    MINUS_Z_SCORE = "lingers"  # the mean z-score along the minus word's axis
    KEEP_PROBABILITY = "kept"  # the mean probability that a hit has the example's other words


PRESENCE_FEATURES = (
    Feature.PRESENCE_LIFT,
    Feature.PRESENCE_SPREAD,
    Feature.DESCRIBES,
    Feature.AGREEMENT,
    Feature.FAMILIAR,
    Feature.SENSE,
)
PLENTY_FEATURES = (Feature.PLATEAU, Feature.AGREEMENT, Feature.HAS_EXAMPLE)
EVIDENCE_FEATURES = (Feature.SIZE, Feature.GOOD_MARKS, Feature.BAD_MARKS)


@dataclass(frozen=True)
class FeatureSet:
    """The inputs of a method's two logistic regressions.

    Attributes
    ----------
    change
        The features for the chance that the hits have the plus words and lack the minus words.
    keep
        The features for the chance that, if so, they kept the rest of the example.
    uses_words
        Whether features are measured through the lexicon, which needs a text model.
    """

    change: tuple[str, ...]
    keep: tuple[str, ...]
    uses_words: bool


# These suit any ranking, since they look only at the query and its hits.
WORD_FEATURES = FeatureSet(
    change=(
        Feature.SEPARATION,
        Feature.SHOWN,
        Feature.SHORTFALL,
        Feature.COMPROMISE,
        Feature.GAIN,
        Feature.SCORE_GAP,
        Feature.SUPPORT,
        Feature.LISTED,
        *EVIDENCE_FEATURES,
    ),
    keep=(Feature.STABILITY, Feature.WORST_RANK, Feature.SCORE_GAP, Feature.TAKES_AWAY_ONLY, *EVIDENCE_FEATURES),
    uses_words=True,
)


def majority_value(values: Floats) -> float:
    """Return the highest value that more than half of the values reach: of ten, the sixth best."""
    return float(np.sort(values)[(len(values) - 1) // 2])


class Scorer(ABC):
    """Scores a whole collection, an index's candidates, or a study's centroids, for one query.

    Attributes
    ----------
    point
        (d,) If the score is the cosine with one unit vector, that vector. An index can then be asked directly.
    is_smooth
        Whether the score is a smooth function of a few cosines, so that its gradient leads to the best images.
    explanation
        How the example was classified, and what is changed and kept, as `Hits.explanation` gives it.
    notes
        Things that the user should know about this ranking.
    """

    point: Floats | None = None
    is_smooth: bool = False
    explanation: dict[str, Any] | None = None
    notes: Sequence[str] = ()

    @abstractmethod
    def score(self, batch: EmbeddingBatch) -> Floats:
        """Return a score (n,) for each vector of a batch. Higher is better."""

    def score_vectors(self, vectors: Floats) -> Floats:
        """Return the scores (m,) of any vectors (m, d)."""
        return self.score(EmbeddingBatch(vectors, is_selection=True))

    def features(self, top: EmbeddingBatch) -> Features:
        """Return the confidence features of the top hits that only this scorer can measure."""
        return {}


class CosineScorer(Scorer):
    """Scores by the cosine with one unit vector."""

    point: Floats

    def __init__(self, point: Floats) -> None:
        self.point = point

    def score(self, batch: EmbeddingBatch) -> Floats:
        return batch.cosines(self.point)


class Method(ABC):
    """A way to rank images. The library, the command line, the page and the studies all read these declarations.

    To add one, subclass this, and list it in `registry`.

    Attributes
    ----------
    name
        What users call it. Calibrations are stored under this name.
    purpose
        What it does, in a few plain words for a menu.
    needs
        The parts that a query must have.
    ignores
        The parts that do not change the ranking. The user is told if the query has one.
    needs_text_model
        Whether it embeds the query's words.
    priority
        For a query with words, ``auto`` takes the usable method with the highest priority. None means never.
    features
        What its confidence is predicted from.
    is_always_exact
        Whether it scores every image even of a large collection, and not only those that an index proposes.
    advice_for_weak_edit
        What to try when its hits are still much like the example, if there is anything particular.
    """

    name: str
    purpose: str = ""
    needs: ClassVar[tuple[Part, ...]] = ()
    ignores: ClassVar[tuple[Part, ...]] = ()
    needs_text_model: ClassVar[bool] = True
    priority: ClassVar[int | None] = None
    features: ClassVar[FeatureSet] = WORD_FEATURES
    is_always_exact: ClassVar[bool] = False
    advice_for_weak_edit: ClassVar[str | None] = "Raise the strength (alpha)."

    @abstractmethod
    def scorer(self, query: Query, context: SearchContext) -> Scorer:
        """Return the scorer for a query that has all that the method `needs`."""

    def obstacle(self, query: Query) -> str | None:
        """Return why the method cannot express this query, if it cannot. The next best method then runs."""
        return None

    def suits(self, context: SearchContext) -> bool:
        """Whether ``auto`` may choose the method for this collection."""
        return True

    @property
    def knowledge(self) -> frozenset[Part]:
        """Which of a vocabulary and a composer it needs."""
        return KNOWLEDGE.intersection(self.needs)
