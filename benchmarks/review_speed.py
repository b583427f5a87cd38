"""The time and memory of `answer` and then `next` at 100,000 images, beside a warm exact search."""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import pliant
from benchmarks.common import median_milliseconds, show, time_process
from benchmarks.large_sets import edit_queries, synthetic_blocks
from benchmarks.review_sets import LabelledSet

VECTOR_COUNT = 100_000
ROUNDS = 10  # of ten answers each; they are timed after as many more
SEARCH = "A search by words"
CHEAPEST_SEARCH = "An `arithmetic` edit"
WAYS = (SEARCH, CHEAPEST_SEARCH, "A round of yes or no", "A round with 35 words in two factors")


def make_call(way: str, collection: pliant.Collection) -> Callable[[int], object]:
    """Return the work of one of the `WAYS`. An image's true answer is that of the nearest real apparel photo."""
    if way == SEARCH:
        return lambda _: collection.search(plus="jeans", exact=True)
    if way == CHEAPEST_SEARCH:
        query = edit_queries(3)[0]
        return lambda _: collection.search(**query, method="arithmetic", exact=True)

    real = LabelledSet.read("suite/apparel")
    is_yes_or_no = way == WAYS[2]
    question: dict[str, Any] = {"plus": "jeans"} if is_yes_or_no else {"vocabulary": real.vocabulary}
    review = collection.review(way, **question)
    vectors = collection.vectors
    asked = review.next()

    def answer_and_ask(_: int) -> None:
        nearest = np.argmax(vectors[[int(key) for key in asked]] @ real.vectors.T, axis=1)
        answers = [real.labels[row]["type"] == "jeans" if is_yes_or_no else real.labels[row] for row in nearest]
        review.answer(dict(zip(asked, answers, strict=True)))
        asked[:] = review.next()

    return answer_and_ask


def clear_reviews(collection: pliant.Collection) -> None:
    for name in collection.reviews:
        review = collection.review(name)
        while review.undo():
            pass
        review.delete()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        collection = pliant.Collection.create(Path(folder, "c.pliant"))
        collection.add_vectors(np.concatenate(list(synthetic_blocks(VECTOR_COUNT, ("apparel",)))), range(VECTOR_COUNT))

        # Answers about factors would change the searches' method, so that review is timed after the rest.
        times = median_milliseconds({way: make_call(way, collection) for way in WAYS[:-1]}, range(ROUNDS))
        times |= median_milliseconds({WAYS[-1]: make_call(WAYS[-1], collection)}, range(ROUNDS))
        peaks = {}
        for way in WAYS:
            clear_reviews(collection)
            peaks[way] = time_process(sys.executable, "-m", "benchmarks.review_speed", collection.path, way).peak_mb

    rows = []
    for way in WAYS:
        ratios = [f"{times[way] / times[baseline]:.1f}×" for baseline in (SEARCH, CHEAPEST_SEARCH)]
        rows.append([way, f"{times[way]:.0f}", *ratios, f"{peaks[way]:.0f}"])
    show(f"At {VECTOR_COUNT:,} images", ["Work", "ms", "÷ by words", "÷ arithmetic", "Process's peak MB"], rows)


def run_alone(path: str, way: str) -> None:
    """Do one kind of work in this process, whose memory is being measured."""
    call = make_call(way, pliant.Collection.open(path))
    for index in range(2 * ROUNDS):
        call(index)


if __name__ == "__main__":
    if sys.argv[1:]:
        run_alone(*sys.argv[1:])
    else:
        main()
