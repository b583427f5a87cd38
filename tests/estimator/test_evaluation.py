import csv
from collections import Counter

import numpy as np
import oracle
import pytest
from helpers import sample
from hypothesis import given
from hypothesis import strategies as st

from pliant import Composer, PliantError, compositional_split, evaluate
from pliant._compose import ranking


def halves(sizes=(5, 6), seed=0):
    X, labels, product = sample(sizes, each=14, keep=0.9, noise=1.2, seed=seed)
    train = compositional_split(labels, seed=seed) == "train"
    return *((X[rows], [z for z, keep in zip(labels, rows, strict=True) if keep]) for rows in (train, ~train)), product


@pytest.mark.parametrize("world", ["closed", "open"])
@pytest.mark.parametrize("top", [1, 3])
@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(("method", "sizes"), [("gde", (5, 6)), ("joint", (3, 3, 3))])
def test_the_one_pass_is_the_literal_sweep(world, top, exact, method, sizes, monkeypatch):
    monkeypatch.setattr(ranking, "COMPOSE_BLOCK", 7)
    monkeypatch.setattr(ranking, "SCORE_CELLS", 200)
    train, test, product = halves(sizes)
    model = Composer(method).fit(*train)
    candidates = product if world == "open" else sorted({*train[1], *test[1]})
    expected = oracle.figures(model.scores(test[0], candidates), candidates, test[1], set(train[1]), top, exact)
    result = evaluate(model, *test, world=world, top=top, exact=exact, resamples=0)
    np.testing.assert_allclose(list(result.figures.values()), expected, atol=1e-6)


def test_intervals_are_seeded_as_wide_as_theory_says_and_paired():
    train, test, _ = halves()
    gde, lde = (evaluate(Composer(method).fit(*train), *test) for method in ("gde", "lde"))
    assert gde.intervals == evaluate(Composer("gde").fit(*train), *test).intervals
    share = gde.figures["accuracy:factor1"]
    low, high = gde.intervals["accuracy:factor1"]
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(share * (100 - share) / gde.images), rel=0.2)
    assert gde.minus(gde)["auc"] == (0, 0, 0)
    difference, low, high = gde.minus(lde)["auc"]
    assert difference == gde.figures["auc"] - lde.figures["auc"]
    assert 0 < high - low < np.ptp(gde.intervals["auc"]) / 2
    with pytest.raises(PliantError, match="can be paired"):
        gde.minus(evaluate(Composer("gde").fit(*train), *test, seed=1))


def test_unknown_primitives_are_counted_and_a_split_without_unseen_ones_is_refused():
    train, (X, labels), _ = halves()
    model = Composer().fit(*train)
    result = evaluate(model, X, [("mauve", "b00"), *labels[1:]], resamples=0)
    assert (result.images, result.left_out) == (len(X) - 1, 1)
    with pytest.raises(PliantError, match="No image of this split has an unseen combination"):
        evaluate(model, *train)


@given(st.integers(0, 1000), st.sampled_from([(3, 3), (6, 4), (3, 3, 3)]))
def test_a_compositional_split_keeps_every_primitive_and_hides_combinations(seed, sizes):
    _, labels, _ = sample(sizes, each=6, keep=1, seed=seed)
    split = compositional_split(labels, seed=seed)
    parts = {name: {z for z, s in zip(labels, split, strict=True) if s == name} for name in ("train", "val", "test")}
    assert {p for z in parts["train"] for p in z} == {p for z in labels for p in z}
    assert parts["val"] - parts["train"]
    assert parts["test"] - parts["train"]
    assert parts["val"] & parts["test"] <= parts["train"]
    assert Counter(split).total() == len(labels)
    assert np.array_equal(split, compositional_split(labels, seed=seed))


def test_every_expected_figure_on_the_apparel_photos(data):
    def rows(name):
        return list(csv.DictReader((data / "apparel" / name).read_text().splitlines()))

    table = rows("labels.csv")
    X = np.load(data / "apparel/vectors.npy")
    texts = np.load(data / "apparel/prompt-vectors.npy")
    labels = np.array([(row["colour"], row["type"]) for row in table])
    split = np.array([row["split"] for row in table])
    prompted = [(row["colour"], row["type"]) for row in rows("prompt-labels.csv")]
    training = {"image": (X[split == "train"], labels[split == "train"]), "text": (texts, prompted)}
    variants = {"": {}, "unnormalised": {"normalize": False}, "temperature-0.05": {"temperature": 0.05}}
    assert len(rows("expected.csv")) == 32
    for row in rows("expected.csv"):
        method, _, variant = row["method"].partition("-")
        model = Composer(method, **variants[variant])
        model.fit(*training[row["modality"]], prompts=dict(zip(prompted, texts, strict=True)))
        result = evaluate(
            model,
            X[split == "test"],
            labels[split == "test"],
            world=row["world"],
            seen=training["image"][1],
            resamples=0,
        )
        expected = [float(row[name]) for name in ("colour", "type", "seen", "unseen", "hm", "auc")]
        np.testing.assert_allclose(list(result.figures.values()), expected, atol=0.3, err_msg=str(row))
