"""Deciding whether a listed word is likely to be the right name for an example.

A factor is useful for comparing images even where its words are wrong as names: the list's fruits sort
leaves quite well. So a word is told to the user only if the model itself, with no self-training, finds it apt.
"""

from dataclasses import dataclass

import numpy as np

from pliant._base.vectors import Floats, Ints
from pliant._search.concepts.discovery import Factor
from pliant._search.concepts.lexicon import Lexicon

IN_DOUBT = -1


@dataclass(frozen=True)
class NamingThresholds:
    """What a word must reach to be named.

    Attributes
    ----------
    probability
        Under its factor's classifier.
    lead
        The logits by which the model prefers it to the factor's other words.
    margin_over_best
        The logits by which the model prefers it to the best of all listed words. It is at most zero.
    """

    probability: float = 0.8
    lead: float = 0.5
    margin_over_best: float = -3.0


THRESHOLDS = NamingThresholds()


def likely_word(lexicon: Lexicon, factor: Factor, probabilities: Floats, examples: Floats) -> str | None:
    """Return the factor's word for some examples (m, d), given its classifier's (words,) result; None if in doubt."""
    margins = lexicon.logit_scale * lexicon.words.margins_over_best(factor.texts, examples).mean(axis=1)
    (number,) = likely_word_numbers(probabilities[:, None], margins[:, None], THRESHOLDS)
    return None if number == IN_DOUBT else factor.words[number]


def likely_word_numbers(probabilities: Floats, margins: Floats, thresholds: NamingThresholds) -> Ints:
    """Return the number (n,) of each image's word in a factor, or `IN_DOUBT`.

    Both arrays are (words, n): the words' probabilities, and `WordSpace.margins_over_best` in logits.
    """
    best = probabilities.argmax(axis=0)
    is_best = np.arange(len(probabilities))[:, None] == best
    own_margin = np.where(is_best, margins, -np.inf).max(axis=0)
    rival_margin = np.where(is_best, -np.inf, margins).max(axis=0)
    is_likely = (
        (probabilities.max(axis=0) >= thresholds.probability)
        & (own_margin >= thresholds.margin_over_best)
        & (own_margin - rival_margin >= thresholds.lead)
    )
    return np.where(is_likely, best, IN_DOUBT)
