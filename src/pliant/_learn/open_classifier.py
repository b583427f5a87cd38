"""Classifiers of a vocabulary that is not complete: each factor has a class for "none of these"."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pliant._base.vectors import Floats
from pliant._io.tables.own_columns import NONE_OF_THESE
from pliant._learn.classifiers import AttributeClassifier, Labels, LinearLogits, zero_shot_logits
from pliant._learn.context import SearchContext
from pliant._learn.discovery import explained_share
from pliant._learn.vocabulary import Vocabulary

_CACHED_FACTORS = 16
_CACHED_CLASSIFIERS = 4
_ABSENT_LOGITS = np.float32(1_000)  # by which a word is ruled out
_BEST_IMAGES_QUANTILE = 0.99
_COMPLETE_SHARE, _PARTIAL_SHARE = 0.8, 0.4  # of the images' variance, that such vocabularies explain
_MIN_DIFFUSED_IMAGES = 100  # among fewer, an image's nearest neighbours need not be like it


@dataclass(frozen=True)
class NoneParameters:
    """The tuned numbers by which "none of these" is predicted.

    An image's lead is the logits by which the best rival of a factor's words fits it better than the best word.
    The near rivals are the other words of the word list's nearest category. Any other listed word is a far rival.
    A rival may only be more exact, as "river" is beside "water", or name another side of the image. So a lead counts
    only as far as all of the factor's words also fit the image worse than they fit their own best images.

    Attributes
    ----------
    synonym_cosine
        A listed word that is nearer than this to one of the factor's means the same, and is no rival.
    far_discount
        Is taken off a far rival's lead.
    diffusion
        The share of an image's lead that comes from its neighbours.
    clear_lead, min_share
        Until someone answers "none of these", the class exists only if this share of the images has such a lead.
        Self-training would otherwise give it a part of some word's images.
    even_lead
        The lead at which an image starts as likely to be none of the words as to be the best of them.
    member_lead
        Where the class always exists, it is taken to be real if `min_share` of the images are in it, and if most of
        those have this lead.
    """

    synonym_cosine: float = 0.75
    far_discount: float = 3.0
    diffusion: float = 0.7
    clear_lead: float = 6.0
    min_share: float = 0.1
    even_lead: float = 2.0
    member_lead: float = 3.0


PARAMETERS = NoneParameters()


@dataclass(frozen=True)
class FactorPrior:
    """What its words alone say of a factor: their logits, those of "none of these", and the sample's leads (s,)."""

    words: LinearLogits
    none: LinearLogits
    leads: Floats
    lacks_words: bool

    @classmethod
    def of(cls, words: tuple[str, ...], context: SearchContext) -> "FactorPrior":
        stats = context.stats
        word_logits = context.word_logits(words)
        leads = own_leads = _leads(words, context)
        if len(leads) >= _MIN_DIFFUSED_IMAGES:
            leads = stats.neighbours.diffuse(leads, PARAMETERS.diffusion)
        targets = word_logits.at(stats.centred).max(axis=0) + leads - PARAMETERS.even_lead
        none_logits = LinearLogits(stats.regress(targets)[None], targets.mean(keepdims=True))
        lacks_words = float(np.mean(leads > PARAMETERS.clear_lead)) >= PARAMETERS.min_share
        return cls(word_logits, none_logits, own_leads, lacks_words)


def _leads(words: tuple[str, ...], context: SearchContext) -> Floats:
    """Return the lead (s,) of each sampled image. With no text model, all are zero."""
    if not context.has_text_model:
        return np.zeros(len(context.stats.centred), np.float32)

    def logits(texts: Floats) -> Floats:
        return zero_shot_logits(texts, context.stats, context.logit_scale)

    own = logits(context.words.embed_factor(words))
    near_leads, far_leads = (
        logits(rivals).max(axis=0) - own.max(axis=0) if len(rivals) else np.zeros(own.shape[1], np.float32)
        for rivals in context.words.rivals_of_factor(words, PARAMETERS.synonym_cosine)
    )
    shortfalls = np.min(np.quantile(own, _BEST_IMAGES_QUANTILE, axis=1, keepdims=True) - own, axis=0)
    leads = np.maximum(np.minimum(near_leads, shortfalls), np.minimum(far_leads, shortfalls) - PARAMETERS.far_discount)
    return leads.astype(np.float32)


class OpenClassifier:
    """A review's learner. It classifies by each factor's words and "none of these", which is the last class of each."""

    def __init__(
        self, choices: Vocabulary, priors: list[FactorPrior], labels: Labels | None, context: SearchContext
    ) -> None:
        """The words of `choices` end in "none of these"."""
        self._class_counts = [len(words) for words in choices.words]
        used_words = []
        used_priors = []
        for factor, (words, prior) in enumerate(zip(choices.words, priors, strict=True)):
            has_none = prior.lacks_words or (labels is not None and len(words) - 1 in labels.words[factor])
            used_words.append(words if has_none else words[:-1])
            used_priors.append(LinearLogits.joined([prior.words, prior.none]) if has_none else prior.words)
        used = Vocabulary(choices.factors, tuple(used_words))
        self._classifier: AttributeClassifier = context.fit_classifier(used, used_priors, labels)

    def probabilities(self, vectors: Floats) -> list[Floats]:
        """Return, for each factor, the probabilities (classes, m) of some vectors (m, d)."""
        table = self._classifier.probabilities(vectors)
        tables = [table[rows] for rows in self._classifier.rows]
        return [
            np.pad(own, ((0, count - len(own)), (0, 0))) for own, count in zip(tables, self._class_counts, strict=True)
        ]


def factor_prior(words: tuple[str, ...], context: SearchContext) -> FactorPrior:
    """Return the prior of a factor's words, which is kept for as long as the collection's sample is."""
    return context.fitted.get("factor prior", lambda: FactorPrior.of(words, context), words, _CACHED_FACTORS)


def classifier_with_none(
    vocabulary: Vocabulary,
    labels: Labels | None,
    context: SearchContext,
    factors: Sequence[str] | None = None,
    absent: frozenset[str] = frozenset(),
) -> AttributeClassifier:
    """Return a classifier in which some factors, or all, end in "none of these", whether or not any image clearly is.

    Of a complete vocabulary, that class takes some images from their words. So it serves as a second opinion, beside
    `SearchContext.vocabulary_classifier`, which gives every image one of the words. No image gets an `absent` word.
    """
    opened = vocabulary.factors if factors is None else tuple(factors)
    if not (opened or absent):
        return context.vocabulary_classifier(vocabulary, labels)

    def fit() -> AttributeClassifier:
        choices = []
        priors = []
        for factor, words in zip(vocabulary.factors, vocabulary.words, strict=True):
            own = context.word_logits(words)
            own = own._replace(offsets=own.offsets - _ABSENT_LOGITS * np.isin(words, [*absent]))
            none = factor_prior(without(words, absent), context).none
            choices.append((*words, NONE_OF_THESE) if factor in opened else words)
            priors.append(LinearLogits.joined([own, none]) if factor in opened else own)
        return context.fit_classifier(Vocabulary(vocabulary.factors, tuple(choices)), priors, labels)

    key = (vocabulary, opened, absent, None if labels is None else labels.digest)
    return context.fitted.get("classifier with none", fit, key, _CACHED_CLASSIFIERS)


def without(words: tuple[str, ...], absent: frozenset[str]) -> tuple[str, ...]:
    """Return a factor's words that are not absent, or all if every one is."""
    return tuple(word for word in words if word not in absent) or words


def incomplete_factors(vocabulary: Vocabulary, labels: Labels | None, context: SearchContext) -> list[str]:
    """Return the factors whose words seem to leave out a part of the collection."""
    if not context.has_text_model:
        return []
    classifier = classifier_with_none(vocabulary, labels, context)
    table = context.sample.table(classifier.probabilities)
    found = []
    for factor, words, rows in zip(vocabulary.factors, vocabulary.words, classifier.rows, strict=True):
        prior = factor_prior(words, context)
        is_none = table[rows].argmax(axis=0) == len(words)
        is_real = is_none.mean() >= PARAMETERS.min_share and np.median(prior.leads[is_none]) >= PARAMETERS.member_lead
        if prior.lacks_words or is_real:
            found.append(factor)
    return found


def incompleteness(classifier: AttributeClassifier, context: SearchContext) -> float:
    """Return, from 0 to 1, how much a vocabulary leaves out: words of its factors, or whole factors.

    It is judged by how little the words' probabilities explain of the main ways in which the images differ.
    """

    def measure() -> float:
        share = explained_share(context.lexicon.similarity_space.sample, context.sample.table(classifier.probabilities))
        return float(np.interp(share, [_PARTIAL_SHARE, _COMPLETE_SHARE], [1, 0]))

    return context.fitted.get("incompleteness", measure, classifier, _CACHED_CLASSIFIERS)
