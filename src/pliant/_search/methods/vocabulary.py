"""Edits among the factors of a vocabulary: words alone, with no labelled image."""

from pliant._search.context import SearchContext
from pliant._search.feature_sets import Feature, FeatureSet
from pliant._search.methods.base import EDIT, Method
from pliant._search.methods.known_factors import KnownFactorParameters, KnownFactorScorer, missing_words
from pliant._search.query import Part, Query
from pliant._search.scorer import Scorer


class VocabularyMethod(Method):
    """Classifies images by a self-trained zero-shot classifier of the vocabulary's words."""

    name = "vocabulary"
    needs = (*EDIT, Part.VOCABULARY)
    ignores = (Part.TEMPLATES,)
    edit_priority = 2
    advice = "Label some images, and fit a composer."
    features = FeatureSet(
        change=(
            Feature.CHANGE_PROBABILITY,
            Feature.LOG_PREVALENCE,
            Feature.PAIRWISE_MARGIN,
            Feature.MARGIN_OVER_BEST,
            Feature.PRESENCE,
        ),
        keep=(Feature.JOINT_PROBABILITY, Feature.COHERENCE),
        uses_words=True,
    )
    # The power of 2 undoes, for the example, the classifier's inverse temperature of ½.
    parameters = KnownFactorParameters(example_sharpness=2)

    def obstacle(self, query: Query) -> str | None:
        assert query.vocabulary is not None
        return missing_words(query, query.vocabulary, "vocabulary")

    def scorer(self, query: Query, context: SearchContext) -> Scorer:
        assert query.vocabulary is not None
        return KnownFactorScorer(query, context, context.vocabulary_classifier(query.vocabulary), self.parameters)
