"""The names of the columns in a review's tables."""

from pliant._review.question import Question
from pliant._sources.tables.labels import ID_COLUMNS
from pliant._sources.tables.own_columns import REVIEW_COLUMNS, label_column

NUMBER = "#"  # the column that numbers the images as their contact sheet does
PROPOSED = "proposed:"  # begins the column that has the model's proposal for a column of answers

_ANSWER = "answer"
_RESERVED = (*ID_COLUMNS, *REVIEW_COLUMNS, NUMBER)


def answer_columns(question: Question) -> list[str]:
    """Return the column that holds the answers for each factor."""
    if question.is_yes_or_no:
        return [_ANSWER]
    return [label_column(factor, _RESERVED) for factor in question.choices.factors]


def columns_about(name: str, question: Question) -> list[str]:
    """Return a column for each factor, such as "probability:colour". A question of yes or no has the bare name."""
    return [name] if question.is_yes_or_no else [f"{name}:{factor}" for factor in question.choices.factors]
