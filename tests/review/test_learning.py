"""What the models make of answers."""

import numpy as np
import pytest
from helpers import answer_truly, share_right, teach

import pliant
from benchmarks.review_sets import TAG_SETS, LabelledSet
from benchmarks.reviews import SEEDS, measure_all_tags, measure_tag
from pliant._review.model import fit_model


def test_yes_or_no_improves_on_a_poor_query(world):
    review = world.collection.review("stars", like=np.ones(24))
    before = share_right(review, world.is_star)
    teach(review, world.is_star, 5)
    assert before < 0.8 < 0.93 < share_right(review, world.is_star)


def test_an_absent_class_ends_with_no_yes(world):
    review = world.stars()
    teach(review, dict.fromkeys(world.truth, False), 2)
    assert not any(review.predict().values())


def test_each_word_is_learnt_apart_from_its_combinations(world):
    review = world.labelling()
    unseen = {"colour": "red", "shape": "star"}
    answer_truly(review, [key for key, labels in world.truth.items() if labels != unseen][:60], world.truth)
    predictions = review.predict()
    assert np.mean([predictions[key] == unseen for key, labels in world.truth.items() if labels == unseen]) > 0.8


def test_a_factor_can_be_taught_alone_and_none_of_these_is_learnt(world):
    review = world.collection.review("few", vocabulary={"shape": ["star", "heart"], "colour": ["red", "blue"]})
    shapes = {key: own["shape"] if own["shape"] in ("star", "heart") else None for key, own in world.truth.items()}
    review.answer({key: {"shape": shapes[key]} for key in list(shapes)[:60]})
    assert np.mean([labels["shape"] == shapes[key] for key, labels in review.predict().items()]) > 0.9


def test_next_is_varied(world):
    review = world.labelling()
    assert len({tuple(world.truth[key].values()) for key in review.next(12)}) >= 10


def test_with_every_image_labelled_next_asks_about_the_doubtful(world, tmp_path):
    shapes = {key: labels["shape"] for key, labels in world.truth.items()}
    shapes["7"] = "star" if shapes["7"] != "star" else "moon"
    (tmp_path / "t.csv").write_text("id,shape\n" + "".join(f"{key},{shape}\n" for key, shape in shapes.items()))
    world.collection.add_labels(tmp_path / "t.csv")
    assert "7" in world.collection.review("check", vocabulary={"shape": world.vocabulary["shape"]}).next(20)


@pytest.mark.parametrize("count", [1, 3])
def test_a_collection_of_identical_vectors(tmp_path, count):
    collection = pliant.Collection.create(tmp_path / "c", "external:toy")
    collection.add_vectors(np.ones((count, 4)), range(count))
    for review, answer in (
        (collection.review("a", like=np.ones(4)), True),
        (collection.review("b", vocabulary={"f": ["x", "y"]}), {"f": None}),
    ):
        review.answer({review.next(1)[0]: answer})
        review.answer(dict.fromkeys(review.audit(5), answer))
        assert review.estimate()["accuracy"] == (1, 1, 1)


def test_the_real_model_starts_from_words_alone(drawings):
    review = drawings.review("stars", "a red star")
    assert all(review.predict()[f"red-star-{number}.png"] for number in range(1, 7))


def test_good_marks_of_a_search_are_kept_but_not_the_example_of_an_edit(drawings):
    marks = {"like": ["blue-star-1.png", "red-star-2.png"], "unlike": "green-star-1.png"}
    assert drawings.review("red", plus="red", **marks).answers == {"red-star-2.png": True, "green-star-1.png": False}


@pytest.fixture(scope="module")
def leaves(data):
    return LabelledSet.read("suite/leaves")


@pytest.mark.full
def test_answers_mend_poor_words_and_edits_gain_from_them(leaves, tmp_path):
    collection = leaves.collection(tmp_path / "c")
    truth = leaves.truth()
    examples = [key for key, labels in truth.items() if labels == {"crop": "tomato", "condition": "healthy"}][:10]

    def right_hits():
        hits = [key for like in examples for key in collection.search(like=like, plus="late blight", k=40).ids]
        return np.mean([truth[key] == {"crop": "tomato", "condition": "late blight"} for key in hits])

    review = collection.review("all", vocabulary=leaves.vocabulary)
    labelled_before, found_before = share_right(review, truth), right_hits()
    teach(review, truth, 5)
    assert labelled_before < 0.6 < 0.85 < share_right(review, truth)
    assert right_hits() > found_before + 0.1


@pytest.mark.full
@pytest.mark.parametrize("name", TAG_SETS)
def test_one_review_of_all_tags_is_within_three_points_of_a_review_for_each(data, tmp_path, name):
    apart, together = [], []
    for seed in SEEDS:
        source = LabelledSet.of_suite(name, seed)
        collection = source.collection(tmp_path / str(seed))
        apart += [measure_tag(source, collection, tag)[0, -1] for tag in source.tags]
        together.append(measure_all_tags(source, collection)[-1])
    assert np.mean(together) >= np.mean(apart) - 3


def test_images_that_no_word_suits_are_none_of_these_before_any_answer(data, tmp_path):
    apparel = LabelledSet.read("suite/apparel")
    collection = apparel.collection(tmp_path / "c")
    predictions = collection.review("few", vocabulary={"type": ["jeans", "shirts", "dresses"]}).predict()

    def share(true_type, predicted):
        return np.mean(
            [predictions[key]["type"] == predicted for key, own in apparel.truth().items() if own["type"] == true_type]
        )

    assert share("briefs", None) > 0.9
    assert share("jeans", "jeans") > 0.9
    complete = collection.review("all", vocabulary=apparel.vocabulary).predict()
    assert not any(None in labels.values() for labels in complete.values())


def test_confirming_many_known_hits_does_not_make_everything_a_hit(data, tmp_path):
    aerial = LabelledSet.read("suite/ucm-tags")
    truth = aerial.truth("tanks")
    review = aerial.collection(tmp_path / "c").review("tanks", plus="storage tanks")
    teach(review, truth, 1, size=20)
    review.answer({key: True for key, is_tank in truth.items() if is_tank})
    assert sum(review.predict().values()) < 1.2 * sum(truth.values())


@pytest.mark.full
def test_broad_or_run_together_words_that_cover_everything_leave_no_image_out(data, tmp_path):
    aerial = LabelledSet.read("ucm")
    classes = sorted({key.partition("/")[0] for key in aerial.ids})
    vocabulary = {
        "class": classes,
        "cover": ["water", "forest", "fields", "buildings", "roads"],
        "use": ["urban", "rural"],
    }
    predictions = aerial.collection(tmp_path / "c").review("all", vocabulary=vocabulary).predict()
    assert not any(None in labels.values() for labels in predictions.values())


def test_a_fitted_learner_scores_vectors_that_are_in_no_collection(world):
    review = world.stars()
    teach(review, world.is_star, 2)
    with review._reviewing() as state:
        learner = fit_model(world.collection.workspace, state).learner
    ids = world.collection.ids[::-1]
    vectors = np.array(world.collection.vectors)[::-1] * np.float32(1 + 1e-6)
    (probabilities,) = learner.probabilities(vectors)
    guesses = dict(zip(ids, probabilities.argmax(axis=0) == 1, strict=True))
    assert guesses | review.answers == review.predict()
