"""Searches among the factors of a vocabulary: by its words, and by any answers from reviews."""

from pliant._search.context import SearchContext
from pliant._search.feature_sets import EVIDENCE_FEATURES, PRESENCE_FEATURES, Feature, FeatureSet
from pliant._search.methods.base import Method
from pliant._search.methods.known_factors import KnownFactorParameters, KnownFactorScorer, missing_words
from pliant._search.query import Part, Query
from pliant._search.scorer import Scorer


class VocabularyMethod(Method):
    """Classifies images by a self-trained zero-shot classifier of the vocabulary's words."""

    name = "vocabulary"
    purpose = "uses your vocabulary"
    needs = (Part.WORDS, Part.VOCABULARY)
    ignores = (Part.TEMPLATES,)
    priority = 2
    advice = "Label some images, and fit a composer."
    # A word that the user has listed is far likelier to be present than any word, so presence is only a feature here.
    features = FeatureSet(
        change=(Feature.JOINT_LOG_ODDS, Feature.SCORE_GAP, *PRESENCE_FEATURES, *EVIDENCE_FEATURES),
        keep=(Feature.JOINT_LOG_ODDS, Feature.STABILITY, *EVIDENCE_FEATURES),
        uses_words=True,
    )
    parameters = KnownFactorParameters(example_sharpness=2)

    def obstacle(self, query: Query) -> str | None:
        assert query.vocabulary is not None
        return missing_words(query, query.vocabulary, "vocabulary")

    def scorer(self, query: Query, context: SearchContext) -> Scorer:
        assert query.vocabulary is not None
        classifier = context.vocabulary_classifier(query.vocabulary, query.answers)
        return KnownFactorScorer(query, context, classifier, self.parameters)
