"""Audits, and whether their intervals hold."""

import numpy as np
import pytest
from helpers import answer_truly, teach
from scipy.stats import binomtest

from benchmarks import audits
from pliant._learn import intervals


def width(review, name="count"):
    _, low, high = review.estimate()[name]
    return high - low


def test_with_no_audit_there_is_no_interval(world):
    review = world.stars()
    teach(review, world.is_star, 2)
    drawn = review.audit(20)
    assert set(review.estimate().values()) == {(None, None, None)}
    assert "No audit" in review.summary()["notes"][0]
    assert review.audit(25)[:20] == drawn == review.summary()["awaiting_audit"][:20]
    assert set(drawn).isdisjoint([*review.next(1_000), *review.answers])


def test_with_everything_answered_the_figures_are_exact(world):
    review = world.stars()
    answer_truly(review, review.audit(10_000), world.is_star)
    count = sum(world.is_star.values())
    assert review.estimate() == {"count": (count,) * 3} | dict.fromkeys(["precision", "recall", "accuracy"], (1, 1, 1))


def test_an_audit_does_not_teach_until_a_new_one_begins(world):
    review = world.collection.review("stars", like=np.ones(24))
    before = review.predict()
    drawn = review.audit(60, seed=0)
    answer_truly(review, drawn, world.is_star)
    assert review.predict() == before | {key: world.is_star[key] for key in drawn}
    poor = review.estimate()["accuracy"]

    teach(review, world.is_star, 1)
    answer_truly(review, review.audit(60, seed=0), world.is_star)
    assert review.summary()["audited"] == 60
    assert review.estimate()["accuracy"][1] > poor[2]


def test_more_draws_narrow_an_interval_and_gaps_or_new_images_widen_it(world):
    review = world.stars()
    answer_truly(review, review.audit(50, seed=0), world.is_star)
    first = width(review)
    more = review.audit(100, seed=1)
    assert width(review) == first  # draws after the last answer are not gaps
    answer_truly(review, more[30:], world.is_star)
    with_gaps = width(review)
    answer_truly(review, more[:30], world.is_star)
    second = width(review)
    assert second < min(first, with_gaps)
    assert review.summary()["audited"] == 150

    world.add(40)
    assert width(review) == pytest.approx(second + 40, abs=3)
    assert "40 newer images" in review.summary()["notes"][-1]


def test_an_audit_that_has_been_begun_is_finished_first(world):
    review = world.stars()
    drawn = review.audit(50, seed=0)
    answer_truly(review, drawn[:30], world.is_star)
    teach(review, world.is_star, 2)
    assert review.audit(100)[:20] == drawn[30:]
    assert review.summary()["audited"] == 30


def test_a_corrected_image_stays_in_a_review_that_is_filtered_by_its_label(world, tmp_path):
    (tmp_path / "t.csv").write_text("id,colour\n" + "".join(f"{key},blue\n" for key in range(300)))
    world.collection.add_labels(tmp_path / "t.csv")
    review = world.collection.review(
        "blue", vocabulary={"colour": world.vocabulary["colour"]}, where={"Colour": "blue"}
    )
    truth = {key: {"colour": labels["colour"]} for key, labels in world.truth.items()}
    answer_truly(review, review.audit(50, seed=0), truth)
    assert (review.summary()["total"], review.summary()["audited"]) == (300, 50)
    assert review.estimate()["accuracy"][2] < 0.7


def test_an_audit_tests_labels_from_a_table(world, tmp_path):
    (tmp_path / "t.csv").write_text(
        "id,shape\n" + "".join(f"{key},{['star', 'moon'][int(key) % 2]}\n" for key in world.truth)
    )
    world.collection.add_labels(tmp_path / "t.csv")
    review = world.collection.review("check", vocabulary={"shape": world.vocabulary["shape"]})
    truth = {key: {"shape": labels["shape"]} for key, labels in world.truth.items()}
    answer_truly(review, review.audit(100, seed=0), truth)
    _, low, high = review.estimate()["accuracy"]
    assert low < audits.true_figures(review.predict(), truth)["accuracy"] < high < 0.55


@pytest.mark.parametrize(
    "afterwards",
    [None, *(pytest.param(step, marks=pytest.mark.full) for step in (audits.answer_more, audits.audit))],
    ids=["once", "taught", "twice"],
)
@pytest.mark.parametrize("situation", ["good model", "bad model", "rare class"])
def test_the_intervals_hold(make_world, monkeypatch, situation, afterwards):
    """A true 95% interval holds in fewer than 20 of 25 runs about once in 800 tries."""
    monkeypatch.setattr(audits, "RUNS", 25)
    world = make_world(noise=0.4)
    truth = {key: int(key) % 100 == 0 for key in world.truth} if situation == "rare class" else world.is_star
    case = audits.Case.of(world.collection, {"like": np.ones(24)}, truth, 30 if situation == "good model" else 0)
    *coverages, _ = audits.simulate([case], afterwards)
    assert min(float(coverage) for coverage in coverages if coverage) >= 80


@pytest.mark.parametrize("hits", [0, 1, 30, 100])
def test_one_stratum_gives_clopper_and_pearson(hits):
    rest = 10**7
    counts = intervals.Counts(*np.array([[hits], [100 - hits], [0], [rest]]))
    low, high = intervals.hits_in_rest(counts, np.array([True]), np.random.default_rng(0))
    _, *bounds = intervals.Simulated(np.zeros(1), low, high).total().interval()
    assert np.array(bounds) / rest == pytest.approx(tuple(binomtest(hits, 100).proportion_ci()), abs=0.004)
