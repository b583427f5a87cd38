"""A review's result as labels of the collection. They are marked as the model's, and give way to any person's."""

from pliant._base.errors import PliantError
from pliant._base.text import fold_header
from pliant._io.tables.own_columns import NONE_OF_THESE
from pliant._learn.classifiers import UNKNOWN
from pliant._review.result import Result, result_words

AdoptedLabel = tuple[int, str, str, bool]  # an item, a factor, a value, and whether a person gave it


def adopted_labels(result: Result) -> list[AdoptedLabel]:
    """Of a vocabulary only guessed words are taken: answers are labels already, and "none of these" is no label."""
    question, predictions = result.state.question, result.predictions
    is_answer = predictions.answered != UNKNOWN
    if question.is_yes_or_no:
        factor = _factor_of_yes_or_no(result)
        results = zip(result.items.tolist(), predictions.classes[0].tolist(), is_answer[0].tolist(), strict=True)
        return [(item, factor, question.choices.words[0][number], is_own) for item, number, is_own in results]

    labels = []
    is_guess = ~(is_answer | predictions.is_labelled)
    for factor, rows in question.rows.items():
        words = result_words(question, factor, predictions.classes)
        is_taken = is_guess[rows].all(axis=0) & (words != NONE_OF_THESE)
        pairs = zip(result.items[is_taken].tolist(), words[is_taken].tolist(), strict=True)
        labels += [(item, factor, word, False) for item, word in pairs]
    return labels


def _factor_of_yes_or_no(result: Result) -> str:
    factor = fold_header(result.name)
    if result.state.view.reader.label_counts().get(factor, {}).keys() - {"yes", "no"}:
        raise PliantError(
            f"The labels would be of a factor {factor!r}, after the review's name, and that factor has other words. "
            "Save the review, start from that under another name, and adopt it there."
        )
    return factor
