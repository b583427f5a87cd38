"""The method `vocabulary`: the user's words add to what the lexicon knows, and leave room for everything else."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pliant._base.vectors import Floats
from pliant._learn.context import EmbeddingBatch, SearchContext
from pliant._learn.open_classifier import classifier_with_none, incomplete_factors, incompleteness
from pliant._learn.vocabulary import Vocabulary
from pliant._search.methods.base import (
    EVIDENCE_FEATURES,
    WORD_FEATURES,
    Feature,
    Features,
    FeatureSet,
    Method,
    Scorer,
    majority_value,
)
from pliant._search.methods.edits import Prediction, total
from pliant._search.methods.known_factors import (
    KnownFactorParameters,
    KnownFactorScorer,
    chance_of,
    log_odds,
    missing_words,
)
from pliant._search.methods.lexicon import LexiconMethod, Terms
from pliant._search.query import Part, Query

# These floors bound what a classifier that is sure and wrong can do. That of the change is the lower one, so that
# where no image has both the change and the rest, those with the change come first.
_MIN_CHANGE_PROBABILITY = 1e-4
_MIN_KEEP_PROBABILITY = 1e-2
_FALLBACK_SHARE = 0.1  # of its closed probability, that an image keeps when it is taken for "none of these"
_EVEN_ANSWERS = 10  # with so many answered images, the lexicon's terms count half


@dataclass(frozen=True)
class VocabularyWeights:
    """What each term counts for in the score.

    The closed classifier gives every image one of each factor's words, which is right if the vocabulary is complete.
    The open one may also say "none of these". The lexicon does not depend on the vocabulary at all.

    Attributes
    ----------
    closed_change, open_change
        The log-probabilities of a wanted word, under each classifier.
    closed_keep, open_keep
        Those of the example's word, in the factors that are not edited.
    lexicon_change, agreement, similarity
        The lexicon's score for the change, and its two terms for the rest of the example.
    """

    closed_change: float
    open_change: float
    lexicon_change: float
    closed_keep: float
    open_keep: float
    agreement: float
    similarity: float


class WeightRange(NamedTuple):
    """The weights for a complete vocabulary, and for a partial one. `python -m benchmarks.fit_vocabulary` fits them."""

    complete: VocabularyWeights
    partial: VocabularyWeights

    def at(self, incompleteness: float) -> dict[str, float]:
        """Return the weights that lie a share of the way from the first to the second."""
        complete, partial = map(asdict, self)
        return {name: (1 - incompleteness) * complete[name] + incompleteness * partial[name] for name in complete}


class VocabularyMethod(Method):
    """Classifies images by self-trained zero-shot classifiers of the vocabulary's words, and by any answers."""

    name = "vocabulary"
    purpose = "uses your vocabulary"
    needs = (Part.WORDS, Part.VOCABULARY)
    ignores = (Part.TEMPLATES,)
    priority = 2
    features = FeatureSet(
        change=(Feature.CHANGE_LOG_ODDS, Feature.OPEN_CHANGE_LOG_ODDS, *WORD_FEATURES.change),
        keep=(Feature.JOINT_LOG_ODDS, Feature.STABILITY, *EVIDENCE_FEATURES),
        uses_words=True,
    )
    parameters = KnownFactorParameters(example_sharpness=2)
    weights = WeightRange(
        complete=VocabularyWeights(
            closed_change=0.91,
            open_change=0.42,
            lexicon_change=0.26,
            closed_keep=1.53,
            open_keep=0.55,
            agreement=0.36,
            similarity=0.05,  # fitted as zero, but it orders the images that the words cannot
        ),
        partial=VocabularyWeights(
            closed_change=0.36,
            open_change=1.24,
            lexicon_change=1.08,
            closed_keep=0.29,
            open_keep=1.59,
            agreement=1.03,
            similarity=1.78,
        ),
    )

    def obstacle(self, query: Query) -> str | None:
        assert query.vocabulary is not None
        return missing_words(query, query.vocabulary, "vocabulary")

    def scorer(self, query: Query, context: SearchContext) -> Scorer:
        assert query.vocabulary is not None
        if LexiconMethod().suits(context):
            return VocabularyScorer(query, context, self.parameters, self.weights)
        classifier = context.vocabulary_classifier(query.vocabulary, query.answers)
        return KnownFactorScorer(query, context, classifier, self.parameters)


class VocabularyScorer(KnownFactorScorer):
    """Ranks by a weighted sum of the terms that `VocabularyWeights` lists.

    Attributes
    ----------
    incompleteness
        From 0 to 1, how much the vocabulary seems to leave out.
    lexicon
        The lexicon's scorer of the same words.
    """

    def __init__(
        self, query: Query, context: SearchContext, parameters: KnownFactorParameters, weights: WeightRange
    ) -> None:
        vocabulary = query.vocabulary
        assert vocabulary is not None
        super().__init__(query, context, context.vocabulary_classifier(vocabulary, query.answers), parameters)
        self.incompleteness = incompleteness(self.classifier, context)
        self._weights = weights.at(self.incompleteness)
        self._open = classifier_with_none(vocabulary, query.answers, context)

        plus, minus, keep = (_in_one_spelling(words, vocabulary) for words in (query.plus, query.minus, query.keep))
        unknown = {word: weight for word, weight in keep.items() if not vocabulary.find(word)}
        self.lexicon = LexiconMethod().scorer(replace(query, plus=plus, minus=minus, keep=unknown), context)
        answered = 0 if query.answers is None else len(query.answers.indices)
        self._lexicon_share = np.float32(_EVEN_ANSWERS / (_EVEN_ANSWERS + answered))

    def change(self, batch: EmbeddingBatch) -> list[Floats]:
        return self._weighted(self.change_terms(batch))

    def keep(self, batch: EmbeddingBatch) -> list[Floats]:
        return self._weighted(self.keep_terms(batch))

    def keep_words(self, batch: EmbeddingBatch) -> list[Floats]:
        return [*super().keep_words(batch), *self.lexicon.keep_words(batch)]

    def change_terms(self, batch: EmbeddingBatch) -> Terms:
        closed, opened = np.zeros((2, len(batch)), np.float32)
        for factor, edit in self.edits.items():
            closed_chance, open_chance = self._change_chances(factor, batch)
            closed += edit.weight * np.log(closed_chance + _MIN_CHANGE_PROBABILITY)
            opened += edit.weight * np.log(open_chance + _FALLBACK_SHARE * closed_chance + _MIN_CHANGE_PROBABILITY)
        lexicon = self._lexicon_share * self._lexicon_change(batch)
        return {"closed_change": closed, "open_change": opened, "lexicon_change": lexicon}

    def keep_terms(self, batch: EmbeddingBatch) -> Terms:
        closed, opened = np.zeros((2, len(batch)), np.float32)
        for factor in self.kept:
            closed_chance, open_chance = self._keep_chances(factor, batch)
            closed += np.log(closed_chance + _MIN_KEEP_PROBABILITY)
            opened += np.log(open_chance + _FALLBACK_SHARE * closed_chance + _MIN_KEEP_PROBABILITY)
        agreement, similarity = (self._lexicon_share * term for term in self.lexicon.keep(batch))
        return {
            "closed_keep": closed,
            "open_keep": opened,
            "agreement": agreement,
            "similarity": similarity,
        }

    def features(self, top: EmbeddingBatch) -> Features:
        changed = np.prod([self._change_chances(factor, top)[1] for factor in self.edits], axis=0)
        return {**super().features(top), Feature.OPEN_CHANGE_LOG_ODDS: log_odds(majority_value(changed))}

    def _change_chances(self, factor: int, batch: EmbeddingBatch) -> tuple[Floats, Floats]:
        """Return the closed and the open probability (n,) of a wanted word. With no plus word, none will do too."""
        edit = self.edits[factor]
        or_none = np.append(edit.wanted, np.float32(not edit.change.new))
        return chance_of(edit.wanted, self.classifier, factor, batch), chance_of(or_none, self._open, factor, batch)

    def _keep_chances(self, factor: int, batch: EmbeddingBatch) -> tuple[Floats, Floats]:
        """Return the closed and the open probability (n,) of the example's word."""
        closed = chance_of(self.kept[factor], self.classifier, factor, batch)
        return closed, chance_of(self._open_kept[factor], self._open, factor, batch)

    def likely_words(self) -> dict[str, Prediction]:
        """The closed classifier names a word even for an example that has none of them."""
        vocabulary = self.classifier.vocabulary
        example = dict(zip(vocabulary.factors, self.read_example(self._open), strict=True))
        incomplete = incomplete_factors(vocabulary, self.query.answers, self.context)
        lacking = [factor for factor in incomplete if example[factor].argmax() == len(example[factor]) - 1]
        return {factor: word for factor, word in super().likely_words().items() if factor not in lacking}

    @cached_property
    def _open_kept(self) -> dict[int, Floats]:
        return self.kept_words(self._open)

    def _lexicon_change(self, batch: EmbeddingBatch) -> Floats:
        """Return the lexicon's score (n,), in which only the best of one factor's plus words counts."""
        scores = self.lexicon.word_scores(batch)
        alternatives: dict[int | str, list[Floats]] = {}
        for word, score in zip(self.lexicon.plus, scores, strict=False):
            found = self.classifier.vocabulary.find(word)
            alternatives.setdefault(found[0].factor if len(found) == 1 else word, []).append(score)
        return total([*(np.max(own, axis=0) for own in alternatives.values()), *scores[len(self.lexicon.plus) :]])

    def _weighted(self, terms: Terms) -> list[Floats]:
        return [np.float32(self._weights[name]) * values for name, values in terms.items()]


def _in_one_spelling(weights: Mapping[str, float], vocabulary: Vocabulary) -> dict[str, float]:
    """Return the words of some phrases. Those of a single factor are spelt as the vocabulary spells them."""
    joined: dict[str, float] = {}
    for word, weight in vocabulary.split_phrases(weights).items():
        found = vocabulary.find(word)
        spelling = vocabulary.words[found[0].factor][found[0].word] if len(found) == 1 and "=" not in word else word
        joined[spelling] = joined.get(spelling, 0) + weight
    return joined
