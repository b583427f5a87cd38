"""The share of real captions of edits that the grammar parses right, beside taking each caption whole.

caption_labels.csv has 150 captions that were drawn at random, and first read after the grammar was written. They are
model-labelled, with a letter for each word: p must be added, m taken away, k neither, and o may go anywhere.
"""

import re
from collections.abc import Callable
from pathlib import Path

from benchmarks.common import data, read_csv, show
from pliant._base.errors import PliantError
from pliant._base.text import tidy
from pliant._search.grammar import MINUS, PLUS, Parsed, parse, whole

LABELS = Path(__file__).with_name("caption_labels.csv")
READERS: dict[str, Callable[[str], Parsed]] = {
    "The grammar": lambda text: parse(text, lambda _: False),
    "The whole caption as a plus phrase": whole,
}


def words_of(text: str) -> list[str]:
    return re.findall(r"[\w'-]+", text.lower())


def is_right(read: Callable[[str], Parsed], caption: str, sides: str) -> bool:
    try:
        parsed = read(tidy(caption))
    except PliantError:
        return False
    added, removed = (words_of(" ".join(parsed[side])) for side in (PLUS, MINUS))
    labelled = zip(words_of(caption), sides, strict=True)
    return all(side == "o" or (word in added, word in removed) == (side == "p", side == "m") for word, side in labelled)


def main() -> None:
    captions = read_csv(data("captions.csv"))
    labelled = [(captions[int(label["row"]) - 1]["caption"], label["sides"]) for label in read_csv(LABELS)]
    groups = {
        "All": labelled,
        "That take something away": [one for one in labelled if "m" in one[1]],
        "That name what stays": [one for one in labelled if "k" in one[1]],
    }
    rows = [
        [name, str(len(group)), *(str(sum(is_right(read, *one) for one in group)) for read in READERS.values())]
        for name, group in groups.items()
    ]
    show("Captions that are parsed right", ["Captions", "Number", *READERS], rows)


if __name__ == "__main__":
    main()
