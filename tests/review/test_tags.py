"""Factors of tags, of which an image may have several: in reviews, wrong labels and Combinations."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from helpers import answer_truly, call, share_right, teach, unit
from PIL import Image

import pliant
from pliant import PliantError
from pliant._output.contact_sheet import Strip, Tile, sheet_bytes

TAGS = ["sea", "sunset", "trees"]


class Landscapes:
    """Imported vectors that are the sum of a season, some tags and noise."""

    def __init__(self, path, count=400, seed=0):
        axes = dict(zip([*TAGS, "boats", "summer", "winter"], np.eye(16), strict=False))
        rng = np.random.default_rng(seed)
        self.shown = {str(n): [tag for tag in [*TAGS, "boats"] if rng.random() < 0.35] for n in range(count)}
        self.seasons = {key: str(rng.choice(["summer", "winter"])) for key in self.shown}
        sums = [sum(axes[word] for word in [*tags, self.seasons[key]]) for key, tags in self.shown.items()]
        self.collection = pliant.Collection.create(path, "external:toy")
        self.collection.add_vectors(unit(sums + 0.1 * rng.normal(size=(count, 16))), self.shown)

    def truth(self, offered=TAGS):
        return {key: {"tags": [tag for tag in offered if tag in tags]} for key, tags in self.shown.items()}

    def label(self, factor="tags", **changed):
        labels = {key: ", ".join(one["tags"]) for key, one in self.truth().items()} | changed
        self.collection.add_labels(pd.DataFrame({"id": list(labels), factor: list(labels.values())}))


@pytest.fixture
def land(tmp_path):
    return Landscapes(tmp_path / "land.pliant")


@pytest.fixture
def review(land):
    return land.collection.review("all", vocabulary={"tags": TAGS})


def test_tags_are_learnt_beside_a_factor_and_estimated(land, tmp_path):
    review = land.collection.review("all", vocabulary={"tags": TAGS, "season": ["summer", "winter"]})
    truth = {key: one | {"season": land.seasons[key]} for key, one in land.truth().items()}
    teach(review, truth, 4)
    assert share_right(review, truth) > 0.93

    answer_truly(review, review.audit(80, seed=0), truth)
    estimate = review.estimate()
    for tag in TAGS:
        _, low, high = estimate[f"count:tags={tag}"]
        assert low <= sum(tag in tags for tags in land.shown.values()) <= high < low + 60
    assert estimate["accuracy:tags"][0] > 0.9
    assert "count:tags=none of these" not in estimate
    assert list(review.summary()["predicted"]["tags"]) == TAGS
    review.export(tmp_path / "report.html")
    assert "Each word of tags" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("given", "tags"),
    [(["Sunset", "sea"], TAGS[:2]), ("sunset; sea", TAGS[:2]), ("tree", ["trees"]), ([], []), (None, []), ("None", [])],
)
def test_an_answer_is_a_list_or_a_text_and_becomes_the_label(land, review, given, tags):
    review.answer({"0": {"tags": given}})
    assert review.answers == {"0": {"tags": tags}}
    assert land.collection.labels.get("tags", [None])[0] == (", ".join(tags) or None)


def test_a_wrong_tag_or_several_words_of_a_plain_factor_are_refused(land, review):
    with pytest.raises(PliantError, match=r"no word 'see'\. Did you mean 'sea'"):
        review.answer({"0": {"tags": ["sunset", "see"]}})
    with pytest.raises(PliantError, match="A factor called 'tags' takes several"):
        land.collection.review("one", vocabulary={"scene": TAGS}).answer({"0": {"scene": "sea, trees"}})
    for contradiction in ("none, sea", ["sea", "none of these"]):
        with pytest.raises(PliantError, match="some tags and also none"):
            review.answer({"0": {"tags": contradiction}})
    with pytest.raises(PliantError, match="cannot be one"):
        review.add_words({"tags": ["rocks, sand"]})


def test_labels_make_a_factor_one_of_tags_and_those_not_offered_stay(land):
    land.label("scene", **{"0": "sea, trees"})
    review = land.collection.review("two", vocabulary={"scene": ["sea", "sunset"]})
    review.answer({"0": {"scene": ["sunset"]}})
    assert review.corrections() == [{"id": "0", "factor": "scene", "was": "sea, trees", "now": "sunset, trees"}]
    review.undo()
    assert land.collection.labels["scene"][0] == "sea, trees"


def test_a_new_tag_is_asked_for_again_and_no_table_denies_it(land, review):
    land.label()
    answer_truly(review, ["0", "1"], land.truth())
    review.add_words({"tags": ["boats"]})
    assert {"0", "1"} <= set(review.next(10))

    truth = land.truth([*TAGS, "boats"])
    teach(review, truth, 4)
    assert share_right(review, truth) > 0.93


def test_an_audit_does_not_teach(land, review):
    before = review.predict()
    drawn = review.audit(50, seed=0)
    answer_truly(review, drawn, land.truth())
    assert review.predict() == before | {key: land.truth()[key] for key in drawn}


def test_a_table_is_filled_in_and_the_result_is_exported_and_adopted(land, review, cli, tmp_path):
    teach(review, land.truth(), 3)
    path = tmp_path / "next.csv"
    cli("review", "next", "-c", land.collection.path, "all", "-n", 3, "--csv", path)
    table = pd.read_csv(path, dtype=str).assign(tags=["ok", "none", "Trees, sea"])
    table.to_csv(path, index=False)
    proposed = review.predict()[table["image"][0]]
    review.answer(path)
    assert [review.answers[key] for key in table["image"]] == [proposed, {"tags": []}, {"tags": ["sea", "trees"]}]

    result = {key: ", ".join(one["tags"]) for key, one in review.predict().items()}
    review.export(tmp_path / "all.csv")
    with (tmp_path / "all.csv").open() as file:
        assert {row["image"]: row["tags"].replace("none of these", "") for row in csv.DictReader(file)} == result
    review.adopt()
    assert [label or "" for label in land.collection.labels["tags"]] == list(result.values())


def test_what_was_taught_carries_over(land, review, tmp_path):
    teach(review, land.truth(), 4)
    review.save(tmp_path / "tags.review")
    other = Landscapes(tmp_path / "other.pliant", seed=1)
    assert share_right(other.collection.review("all", taught=tmp_path / "tags.review"), other.truth()) > 0.9


def test_answers_of_tags_are_no_damage(land, review, cli):
    answer_truly(review, ["0", "1"], land.truth())
    assert cli("check", "-c", land.collection.path).status == 0


def test_a_missing_and_a_false_tag_are_suspected(land):
    first, second = [key for key, one in land.truth().items() if one["tags"] == ["sea", "sunset"]][:2]
    land.label(**{first: "sea", second: "sea, sunset, trees"})
    suspects = land.collection.suspect_labels()
    assert {one["id"]: one["suggestion"] for one in suspects} == dict.fromkeys([first, second], "sea, sunset")


def test_an_image_is_in_the_cell_of_each_of_its_tags(land, serve):
    land.label()
    land.collection.add_labels(pd.DataFrame({"id": list(land.seasons), "season": list(land.seasons.values())}))
    url = serve(land.collection)
    grid = call(url, "/api/combinations", {"rows": "tags", "columns": "season"})[1]
    assert (grid["rows"], grid["total"]) == (TAGS, 400)
    assert [[cell["count"] for cell in row] for row in grid["cells"]] == [
        [
            sum(tag in land.shown[key] and own == season for key, own in land.seasons.items())
            for season in grid["columns"]
        ]
        for tag in TAGS
    ]


def test_adopting_is_advised_only_while_some_image_has_neither_label_nor_answer(land, review):
    def is_advised():
        hits = land.collection.search(like="0", where={"tags": "sea"})
        return any("adopt it" in note for note in hits.notes)

    *most, last = sorted(land.shown, key=lambda key: not land.truth()[key]["tags"])
    answer_truly(review, most, land.truth())
    assert is_advised()
    review.answer({last: {"tags": []}})
    assert not is_advised()


def test_the_sheet_of_questions_has_room_for_every_proposed_tag():
    def height(tags):
        tile = Tile(None, f"1.  {', '.join(tags)}?", "a.jpg")
        return Image.open(io.BytesIO(sheet_bytes([Strip("Next", [], [tile])], "PNG"))).height

    assert height(["sea"]) == height(["sea", "trees"]) < height(["bare soil", "buildings", "pavement", "mobile home"])


def test_info_counts_how_often_tags_are_given(land, cli):
    land.label()
    given = sum(len(one["tags"]) for one in land.truth().values())
    assert f"tags: 3 tags, given {given} times" in cli("info", "-c", land.collection.path).out


def test_a_table_contradicts_no_answer_by_its_order_or_its_separator(land, review, caplog):
    review.answer({"0": {"tags": ["sea", "trees"]}, "1": {"tags": ["sea"]}})
    land.label(**{"0": "trees|sea", "1": "sea|trees"})
    assert "Kept 1 answer from reviews that the table contradicts, such as for 1." in caplog.text
