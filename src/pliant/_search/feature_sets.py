"""The features from which a confidence is predicted, and the sets of them that methods choose from."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from pliant._base.vectors import Floats

TOP = 10  # the confidence is the chance that most of this many hits are right

Features = dict[str, float]


class Feature(StrEnum):
    """Each is measured on the top hits, with no labels. The values are the keys in stored calibrations.

    A feature of single hits is their `majority_value`, unless it is called a mean. With several plus
    words, the worst word counts.
    """

    # From the embeddings alone.
    EXAMPLE_SIMILARITY = "alike"  # the z-score of a hit's similarity to the example
    COHERENCE = "coherent"  # a centred hit's mean cosine with the other hits

    # From the words, through the lexicon.
    PRESENCE = "present"  # the most logits by which any image prefers the plus word to its rivals; at most 0
    TEXT_Z_SCORE = "text"  # the mean z-score of the cosine with the plus word
    CONCEPT_Z_SCORE = "shown"  # the z-score along the plus word's axis
    PAIRWISE_MARGIN = "duel"  # logits of the plus word less those of the minus word
    MARGIN_OVER_BEST = "preferred"  # logits of the plus word less those of the best listed word
    PROXY_PROBABILITY = "named"  # the probability of the listed words that stand for the plus word
    LEXICON_SCORE = "fit"  # the score under the method lexicon
    LEXICON_RANK = "rank"  # log(1 + the sampled images that score better than that)
    EXPECTED_MATCHES = "supply"  # log(1 + the expected number of sampled images that are right)
    WORD_OVERLAP = "overlap"  # the cosine between the axes of the plus and the minus word
    MINUS_Z_SCORE = "lingers"  # the mean z-score along the minus word's axis

    # From the classifier of a vocabulary or a composer. The lexicon gives the second of these too.
    CHANGE_PROBABILITY = "changed"  # the probability that a hit has the wanted words
    KEEP_PROBABILITY = "kept"  # the mean probability that a hit has the example's other words
    JOINT_PROBABILITY = "both"  # the product of those two
    LOG_PREVALENCE = "share"  # the log of the share of the collection that has the wanted words


@dataclass(frozen=True)
class FeatureSet:
    """The inputs of a method's two logistic regressions. Methods with one set share the regressions' weights.

    Attributes
    ----------
    change
        The features for the chance that the hits have the change.
    keep
        The features for the chance that, if so, they kept the rest of the example.
    uses_words
        Whether some come through the lexicon, which needs a text model.
    """

    change: tuple[str, ...]
    keep: tuple[str, ...]
    uses_words: bool


# These suit any ranking, since they look only at the query and its hits.
WORD_FEATURES = FeatureSet(
    change=(
        Feature.PRESENCE,
        Feature.TEXT_Z_SCORE,
        Feature.CONCEPT_Z_SCORE,
        Feature.PAIRWISE_MARGIN,
        Feature.MARGIN_OVER_BEST,
        Feature.PROXY_PROBABILITY,
        Feature.LEXICON_SCORE,
        Feature.LEXICON_RANK,
        Feature.EXPECTED_MATCHES,
    ),
    keep=(Feature.COHERENCE, Feature.KEEP_PROBABILITY, Feature.WORD_OVERLAP, Feature.MINUS_Z_SCORE),
    uses_words=True,
)


def majority_value(values: Floats) -> float:
    """Return the highest value that more than half of the values reach: of ten, the sixth best."""
    return float(np.sort(values)[(len(values) - 1) // 2])
