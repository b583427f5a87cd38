"""Measuring whether a collection has any image of a word at all."""

import numpy as np

from pliant._base.vectors import Floats
from pliant._search.concepts.lexicon import Concept
from pliant._search.context import SearchContext
from pliant._search.feature_sets import Feature, Features

_BEST_IMAGES = 6  # of a word, which are looked at
_ROUNDING = 1e-4  # so that a listed word does not outrank itself


def presence_features(concept: Concept, context: SearchContext, hits: Floats) -> Features:
    """Return the `PRESENCE_FEATURES` of a concept.

    They are measured on the collection's sample, so no filter and no weak edit can make a word seem absent.
    A rare thing may be missing from a large collection's sample, so the hits (m, d) can prove its presence too.
    """
    sample = context.sample.vectors
    _, _, nearness = concept.on_sample
    images = sample[np.argsort(-nearness)[:_BEST_IMAGES]]
    if len(sample) < len(context.collection):
        images = np.concatenate([images, hits])
        images = images[np.argsort(-(images @ concept.text))[:_BEST_IMAGES]]

    best_image = images.mean(axis=0)
    cosine = concept.text @ best_image
    listed = context.words.texts
    return {
        Feature.PRESENCE_LIFT: context.logit_scale * float(cosine - np.median(listed @ context.stats.mean)),
        Feature.PRESENCE_RANK: -float(np.log1p(np.count_nonzero(listed @ best_image > cosine + _ROUNDING))),
    }
