"""The learner of a review of cells: first guesses from the words or the colours, and a correction from the answers."""

from dataclasses import dataclass, replace

import numpy as np

from pliant._base.vectors import Floats, Ints
from pliant._cells.inputs import CHANGE_GROUPS, CHANGE_WIDTH, STILL_GROUPS, STILL_WIDTH
from pliant._learn.classifiers import UNKNOWN, Labels, softmax
from pliant._learn.kernel import Kernel, KernelClassifier, Scaling
from pliant._learn.yes_or_no import YES
from pliant._review.question import Question
from pliant._store.review_file import Lessons, Start
from pliant._store.schema import YES_OR_NO

WAS, IS = "was", "is"  # the factors of the first guesses of a change: the minus words, and the plus words
DOUBTED = "doubted"  # that of a thing which the collection seems to lack; its guesses only rank the cells
MAX_ANSWERS = 2_000  # that it is fitted to


@dataclass(frozen=True)
class CellParameters:
    """The tuned numbers of `CellLearner`.

    Attributes
    ----------
    still_weights, change_weights, dated_weights
        What each group of inputs counts: at one date; and for change, its own groups and then those of either date.
    guess_half_life
        The number of answers at which the first guesses count half.
    balance, spare_answers
        A class's logit loses `balance` · log(its answers + `spare_answers`), so that rare classes are not all missed.
    change_lean
        Is added to the logit of change once there are answers, since F1 is best where fewer than half are changed.
    """

    still_kernel: Kernel
    change_kernel: Kernel
    guess_kernel: Kernel
    still_weights: tuple[float, ...] = (1, 0.5, 0.45, 0.6)
    change_weights: tuple[float, ...] = (0.6, 0.6)
    dated_weights: tuple[float, ...] = (1, 0, 0, 0)
    guess_half_life: float = 10
    balance: float = 0.7
    spare_answers: float = 3
    change_lean: float = 0.7


PARAMETERS = CellParameters(
    still_kernel=Kernel(linear=2.5, local=7, sharpness=1.25),
    change_kernel=Kernel(linear=2.5, local=2),
    guess_kernel=Kernel(linear=3, local=2),
)


def still_scaling(sample: Floats) -> Scaling:
    """Return the scaling of one date's inputs, from those of some cells."""
    return Scaling.fit(
        sample[:, -STILL_WIDTH:], list(zip(STILL_GROUPS.values(), PARAMETERS.still_weights, strict=True))
    )


@dataclass(frozen=True)
class CellLearner:
    """logits(x) = trust · guess(x) + change(x) + correction(x), for each factor. It is a value, and scores any inputs.

    Attributes
    ----------
    guesses
        For each factor of the first guesses, a classifier of one date's inputs.
    corrections, leans
        For each factor, what the answers have taught, and what is added to each class's logit at the end.
    """

    question: Question
    scaling: Scaling
    still_scaling: Scaling
    guesses: dict[str, KernelClassifier]
    trust: float = 1
    corrections: tuple[KernelClassifier, ...] = ()
    leans: tuple[Floats, ...] = ()

    @classmethod
    def untaught(cls, question: Question, start: Start) -> "CellLearner":
        sample = start.sample.inputs
        of_one_date = scaling = still_scaling(sample)
        if sample.shape[1] > STILL_WIDTH:
            dated_groups = list(zip(STILL_GROUPS.values(), PARAMETERS.dated_weights, strict=True))
            own_groups = zip(CHANGE_GROUPS.values(), PARAMETERS.change_weights, strict=True)
            scaling = Scaling.fit(sample, [*own_groups, *dated_groups, *dated_groups])
        return cls(question, scaling, of_one_date, _fit_guesses(question, start.for_query, of_one_date))

    @property
    def is_of_change(self) -> bool:
        return self.scaling is not self.still_scaling

    def fit(self, labels: Labels) -> "CellLearner":
        """Return the learner that has had some answers, whose inputs are `labels.vectors`."""
        assert labels.vectors is not None
        count = len(labels.vectors)
        trusting = replace(self, trust=1 / (1 + count / PARAMETERS.guess_half_life))
        kernel = PARAMETERS.change_kernel if self.is_of_change else PARAMETERS.still_kernel
        X = self.scaling.apply(labels.vectors)
        corrections, leans = [], []
        for classes, offsets in zip(labels.words, trusting.prior_logits(labels.vectors), strict=True):
            known = classes != UNKNOWN
            corrections.append(KernelClassifier.fit(kernel, X[known], classes[known], offsets[known]))
            leans.append(self._lean(classes[known], offsets.shape[1]))
        return replace(trusting, corrections=tuple(corrections), leans=tuple(leans))

    def _lean(self, classes: Ints, class_count: int) -> Floats:
        if self.is_of_change:
            return np.array([0, PARAMETERS.change_lean * bool(len(classes))], np.float32)
        counts = np.bincount(classes, minlength=class_count) + PARAMETERS.spare_answers
        if not self.question.is_yes_or_no:
            counts[-1] = counts.max()  # "none of these" gets no help
        return (-PARAMETERS.balance * np.log(counts)).astype(np.float32)

    def probabilities(self, X: Floats) -> list[Floats]:
        """Return, for each factor, the probabilities (classes, m)."""
        scaled = self.scaling.apply(X)
        parts = zip(self.prior_logits(X), self.corrections, self.leans, strict=True)
        return [softmax((prior + correction.logits(scaled) + lean).T) for prior, correction, lean in parts]

    def prior_logits(self, X: Floats) -> list[Floats]:
        """Return, for each factor, the logits (m, classes) before any answer."""
        if self.is_of_change:
            return [np.column_stack([np.zeros(len(X), np.float32), self._change_logits(X)])]
        if self.question.is_yes_or_no and DOUBTED in self.guesses:
            no, yes = self.guesses[DOUBTED].logits(self.still_scaling.apply(X)).T
            return [self.trust * np.column_stack([np.logaddexp(no, yes), yes])]  # in which yes never wins
        choices = self.question.choices
        logits = []
        for factor, words in zip(choices.factors, choices.words, strict=True):
            guess = self.guesses.get(factor)
            own = (
                np.zeros((len(X), len(words)), np.float32)
                if guess is None
                else guess.logits(self.still_scaling.apply(X))
            )
            logits.append(self.trust * own)
        return logits

    def _change_logits(self, X: Floats) -> Floats:
        """A named change is a change, of what was the minus words into what is the plus words: a soft "and"."""
        logits = X[:, 0]
        dates = dict(zip((IS, WAS), np.split(X[:, CHANGE_WIDTH:], 2, axis=1), strict=True))
        for side, guess in self.guesses.items():
            no, yes = guess.logits(self.still_scaling.apply(dates[side])).T
            fits = yes - no - np.log(np.float32(self.trust))  # so that with many answers, all fit
            logits = -np.logaddexp(-logits, -fits)
        return logits


def _fit_guesses(question: Question, guessed: Lessons, scaling: Scaling) -> dict[str, KernelClassifier]:
    """Spread the first guesses for a few cells over all. A word that was added later has no guess."""
    classifiers = {}
    for factor in dict.fromkeys(name for words in guessed.words for name in words):
        if factor in (YES_OR_NO, DOUBTED, WAS, IS) and question.is_yes_or_no:
            class_count = YES + 1
            classes = np.array([words.get(factor, UNKNOWN) for words in guessed.words], np.int64)
        elif factor in question.choices.factors:
            number = question.factor_number(factor)
            class_count = len(question.choices.words[number])
            classes = np.array([question.class_of(number, words[factor]) for words in guessed.words])
            classes[classes == class_count - 1] = UNKNOWN  # its word has been removed
        else:
            continue
        known = classes != UNKNOWN
        X, offsets = scaling.apply(guessed.inputs[known]), np.zeros((np.count_nonzero(known), class_count), np.float32)
        classifiers[factor] = KernelClassifier.fit(PARAMETERS.guess_kernel, X, classes[known], offsets)
    return classifiers
