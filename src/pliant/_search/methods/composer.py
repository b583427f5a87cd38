"""Searches among the factors of a composer that was fitted on labelled images."""

from pliant._search.context import SearchContext
from pliant._search.feature_sets import Feature, FeatureSet
from pliant._search.methods.base import Method
from pliant._search.methods.known_factors import KnownFactorParameters, KnownFactorScorer, missing_words
from pliant._search.query import Part, Query
from pliant._search.scorer import Scorer


class ComposerMethod(Method):
    """Classifies images by the composer's posterior. It needs no text model, so it also serves imported vectors."""

    name = "composer"
    purpose = "uses what was learnt from labels"
    needs = (Part.WORDS, Part.COMPOSER)
    ignores = (Part.TEMPLATES,)
    needs_text_model = False
    priority = 3
    advice = "Label more images, and fit the composer again."
    features = FeatureSet(change=(Feature.JOINT_LOG_ODDS,), keep=(Feature.JOINT_LOG_ODDS,), uses_words=False)
    parameters = KnownFactorParameters(example_sharpness=1)

    def obstacle(self, query: Query) -> str | None:
        assert query.composer_vocabulary is not None
        return missing_words(query, query.composer_vocabulary, "composer")

    def scorer(self, query: Query, context: SearchContext) -> Scorer:
        assert query.composer is not None
        return KnownFactorScorer(query, context, context.composer_classifier(query.composer), self.parameters)
