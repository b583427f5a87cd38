"""The suite: labelled sets from six domains, each with fixed queries of six kinds."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.common import data, read_csv
from benchmarks.embedded import set_vectors
from pliant._base.vectors import Floats, Ints, unit
from pliant._encoders.encoder import Encoder
from pliant._learn.context import SearchContext
from pliant._learn.vocabulary import Vocabulary, stem
from pliant._learn.words import WordEmbedder, WordSpace, categories
from pliant._search.methods.base import TOP
from pliant._search.query import Query
from pliant._search.ranking import top_indices
from pliant._store.fit_files import FitFiles

KINDS = ("swap", "plus", "minus", "two", "words")  # of query that some image answers
ABSENT = "absent"  # the kind that none does
RARE, RARE_EDIT = "rare", "rare edit"  # a word of which few images are left, by itself and added to an example
RARE_IMAGES = 4
ALONE, APART = "alone", "apart"  # one common word; and two that too few images have together

_NONSENSE = (
    "blorf",
    "xqzvt",
    "asdfghjkl",
    "wuggle snarp",
    "zzxxyy",
    "flimber",
    "kjhsdf",
    "glorptastic",
    "ヘリコプター",
    "ケーキ",
    "自転車",
    "小提琴",
    "вертолёт",
    "بطريق",
)

_JAPANESE = {
    "dog": "犬",
    "horse": "馬",
    "guitar": "ギター",
    "elephant": "象",
    "giraffe": "キリン",
    "house": "家",
    "sea": "海",
    "sunset": "夕焼け",
    "desert": "砂漠",
    "mountains": "山",
    "jeans": "ジーンズ",
    "red": "赤",
    "dresses": "ワンピース",
    "shirts": "シャツ",
    "airplane": "飛行機",
    "cars": "車",
    "ship": "船",
    "court": "テニスコート",
    "tomato": "トマト",
    "potato": "ジャガイモ",
    "strawberry": "イチゴ",
    "green": "緑",
    "purple": "紫",
}

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class SuiteQuery:
    """One query and its answer key.

    Attributes
    ----------
    example
        The index of its example, if it has one.
    relevant, changed
        For each image, whether it is a right hit; and whether it has the plus words and lacks the minus words.
    """

    kind: str
    example: int | None
    plus: list[str]
    minus: list[str]
    relevant: Mask
    changed: Mask


@dataclass(frozen=True)
class SuiteSet:
    """A set's unit vectors (n, d), each image's labels by column, and its queries."""

    name: str
    vectors: Floats
    labels: list[dict[str, str]]
    queries: list[SuiteQuery]
    encoder: Encoder

    @classmethod
    def read(cls, folder: Path, encoder: Encoder) -> "SuiteSet":
        rows = read_csv(folder / "labels.csv")
        index_of = {row.pop("image"): index for index, row in enumerate(rows)}
        tags = [{tag for cell in row.values() for tag in _split(cell)} for row in rows]

        def images_with(wanted: Sequence[str], avoided: Sequence[str]) -> Mask:
            return np.array([own.issuperset(wanted) and own.isdisjoint(avoided) for own in tags])

        queries = []
        for row in read_csv(folder / "queries.csv"):
            plus = _split(row["plus"])
            minus = _split(row["minus"])
            relevant = images_with(_split(row["want"]), _split(row["avoid"]))
            example = index_of.get(row["image"])
            queries.append(SuiteQuery(row["kind"], example, plus, minus, relevant, images_with(plus, minus)))
        vectors = set_vectors(folder, encoder.card.name, fast=encoder.card.fast)
        return cls(folder.name, vectors, rows, queries, encoder)

    @property
    def answerable(self) -> list[SuiteQuery]:
        return [query for query in self.queries if query.kind != ABSENT]

    @cached_property
    def vocabulary(self) -> Vocabulary | None:
        """The factors' words. A set of tags has none."""
        if "tags" in self.labels[0]:
            return None
        return Vocabulary.of({factor: sorted({row[factor] for row in self.labels}) for factor in self.labels[0]})

    @cached_property
    def images_with(self) -> dict[str, Mask]:
        """For each word of the labels, whether each image has it."""
        tags = [{tag for cell in row.values() for tag in _split(cell)} for row in self.labels]
        return {word: np.array([word in own for own in tags]) for word in sorted(set().union(*tags))}

    def part_of_vocabulary(self, share: float, rng: np.random.Generator) -> Vocabulary:
        """Return a random share of each factor's words, and at least two."""
        assert self.vocabulary is not None
        lists = self.vocabulary.to_dict().items()
        return Vocabulary.of({name: rng.permutation(own)[: max(int(share * len(own)), 2)] for name, own in lists})

    def with_nonsense(self) -> "SuiteSet":
        """Return the set with only queries for words that mean nothing, or for absent things in other scripts."""
        nothing = np.zeros(len(self.vectors), bool)
        examples = [None, 0] * len(_NONSENSE)
        asked = zip(_NONSENSE, examples, strict=False)
        return replace(self, queries=[SuiteQuery(ABSENT, one, [word], [], nothing, nothing) for word, one in asked])

    def with_plain_words(self, pairs: int) -> "SuiteSet":
        """Return the set with only queries for each of its words alone, and for some pairs such as "red jeans"."""
        queries = [SuiteQuery(ALONE, None, [word], [], mask, mask) for word, mask in self.images_with.items()]
        apart = []
        for words in itertools.combinations(self.images_with, 2):
            both = self.images_with[words[0]] & self.images_with[words[1]]
            are_rivals = self.vocabulary and len({self.vocabulary.find(word)[0][0] for word in words}) == 1
            if both.sum() <= TOP // 2 and not are_rivals:
                apart.append(SuiteQuery(APART, None, list(words), [], both, both))
        drawn = np.random.default_rng(0).permutation(len(apart))[:pairs]
        return replace(self, queries=queries + [apart[number] for number in drawn])

    def in_japanese(self) -> "SuiteSet":
        """Return the set with only queries for some of its words in Japanese, alone and added to an example."""
        queries = []
        for word in _JAPANESE.keys() & self.images_with:
            mask = self.images_with[word]
            queries += [SuiteQuery("words", one, [_JAPANESE[word]], [], mask, mask) for one in (None, mask.argmin())]
        return replace(self, queries=sorted(queries, key=lambda query: query.plus))

    def grown(self, count: int) -> "SuiteSet":
        """Return the set with synthetic images added, up to `count`.

        Each is a real image, moved by half the difference of two others with the same labels.
        """
        rng = np.random.default_rng(0)
        _, classes = np.unique([str(row) for row in self.labels], return_inverse=True)
        sources = np.append(np.arange(len(classes)), rng.integers(len(classes), size=count - len(classes)))
        vectors = self.vectors[sources]
        for number in range(classes.max() + 1):
            added = len(classes) + np.flatnonzero(classes[sources[len(classes) :]] == number)
            first, second = self.vectors[rng.choice(np.flatnonzero(classes == number), (2, len(added)))]
            vectors[added] = unit(vectors[added] + (first - second) / 2)
        queries = [replace(one, relevant=one.relevant[sources], changed=one.changed[sources]) for one in self.queries]
        return replace(self, vectors=vectors, labels=[self.labels[source] for source in sources], queries=queries)

    def with_rare_words(self, count: int, images: int = RARE_IMAGES) -> Iterator["SuiteSet"]:
        """Yield `count` sets, in each of which one word is left with a few images. Their queries ask for that word."""
        rng = np.random.default_rng(images)
        words = [word for word, mask in self.images_with.items() if images <= mask.sum() <= len(mask) / 2]
        for word in np.resize(rng.permutation(words), count).tolist():
            has_word = self.images_with[word]
            kept = ~has_word
            examples = rng.choice(np.flatnonzero(kept), 2).tolist()
            kept[rng.choice(np.flatnonzero(has_word), images, replace=False)] = True
            asked = [(RARE, None), *((RARE_EDIT, example) for example in examples)]
            queries = [SuiteQuery(kind, example, [word], [], has_word, has_word) for kind, example in asked]
            yield replace(self, queries=queries).only(kept)

    def only(self, kept: Mask) -> "SuiteSet":
        """Return the set with only some of its images, and without the queries whose example is not among them."""
        new_index = np.cumsum(kept) - 1
        queries = []
        for query in self.queries:
            if query.example is None or kept[query.example]:
                example = None if query.example is None else int(new_index[query.example])
                queries.append(
                    replace(query, example=example, relevant=query.relevant[kept], changed=query.changed[kept])
                )
        labels = [self.labels[index] for index in np.flatnonzero(kept)]
        return replace(self, vectors=self.vectors[kept], labels=labels, queries=queries)

    def thinned(self, count: int) -> "SuiteSet":
        """Return the set with `count` images drawn at random. Up to half are drawn from the queries' examples."""
        rng = np.random.default_rng(0)
        examples = sorted({query.example for query in self.queries if query.example is not None})
        kept = np.zeros(len(self.vectors), bool)
        kept[rng.permutation(examples)[: count // 2]] = True
        kept[rng.permutation(np.flatnonzero(~kept))[: count - kept.sum()]] = True
        return self.only(kept)

    def context(self, *, without_own_words: bool = False) -> SearchContext:
        """Return the set as the search methods see it.

        With `without_own_words`, the word list lacks every entry that shares a word with one of the set's labels.
        """
        context = SearchContext(self.vectors, self.encoder)
        if without_own_words:
            cells = {cell for row in self.labels for cell in row.values()}
            stems = {stem(word) for cell in cells for label in _split(cell) for word in label.split()}
            reduced = []
            for category in categories():
                words = tuple(entry for entry in category.words if stems.isdisjoint(map(stem, entry.split())))
                reduced.append(replace(category, words=words))
            embedder = WordEmbedder(self.encoder.embed_texts, self.encoder.card.fingerprint)
            words_left = WordSpace(embedder, [category for category in reduced if len(category.words) > 1], FitFiles())
            context.fitted.get("words", lambda: words_left)  # in place of the whole list
        else:
            context.fitted.get("words", lambda: _word_space(self.encoder))
        return context

    def as_query(self, query: SuiteQuery, good: Sequence[int] = (), bad: Sequence[int] = ()) -> Query:
        """Return a query as `Collection.search` would build it, with any marks as the page sends them."""
        examples = [] if query.example is None else [query.example]
        return Query(
            like=self.vectors[[*examples, *good]],
            unlike=self.vectors[list(bad)],
            plus=dict.fromkeys(query.plus, 1.0),
            minus=dict.fromkeys(query.minus, 1.0),
            embed=self.encoder.embed_texts,
        )


def read_suite(encoder: Encoder) -> list[SuiteSet]:
    return [SuiteSet.read(folder, encoder) for folder in sorted(data("suite").glob("*/"))]


def leave_one_out(sets: Sequence[SuiteSet]) -> Iterator[tuple[SuiteSet, list[SuiteSet]]]:
    """Yield each set with all the others."""
    for left_out in sets:
        yield left_out, [other for other in sets if other is not left_out]


def ranking(scores: Floats, query: SuiteQuery, without: Sequence[int] = (), depth: int | None = None) -> Ints:
    """Return all images but the example and those in `without`, best first; or the first `depth` of them."""
    allowed = np.ones(len(scores), bool)
    allowed[list(without)] = False
    if query.example is not None:
        allowed[query.example] = False
    return top_indices(scores, allowed, depth)


def average_precision(relevant_in_order: Mask) -> float:
    ranks = 1 + np.flatnonzero(relevant_in_order)
    return float(np.mean(np.arange(1, len(ranks) + 1) / ranks)) if len(ranks) else 0.0


def mean_over_kinds(queries: Sequence[SuiteQuery], values: Sequence[float]) -> float:
    """Return, in percent, the mean over the kinds of query of each kind's mean value."""
    kinds = np.array([query.kind for query in queries])
    return 100 * float(np.mean([np.mean(np.array(values)[kinds == kind]) for kind in KINDS if kind in kinds]))


@cache
def _word_space(encoder: Encoder) -> WordSpace:
    """It is the same for every set, and takes a while to make."""
    return WordSpace(WordEmbedder(encoder.embed_texts, encoder.card.fingerprint), categories(), FitFiles())


def _split(cell: str) -> list[str]:
    return cell.split("|") if cell else []
