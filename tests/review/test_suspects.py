import json

import pytest

from benchmarks import catalogue
from benchmarks.review_sets import LabelledSet
from pliant import PliantError


def test_planted_errors_come_first_and_leave_the_list_once_answered(make_world, cli, tmp_path):
    world = make_world(noise=0.15)
    rows = ["id,colour,shape,name,split"]
    for key, labels in world.truth.items():
        colour = labels["colour"] if int(key) % 100 else {"red": "blue"}.get(labels["colour"], "red")
        rows.append(f"{key},{colour},{labels['shape']},item {key},{['train', 'test'][int(key) % 2]}")
    (tmp_path / "t.csv").write_text("\n".join(rows))
    world.collection.add_labels(tmp_path / "t.csv")

    suspects = json.loads(cli("suspects", "-c", world.collection.path, "-k", 6, "--json").out)
    planted = [str(number) for number in range(0, 600, 100)]
    assert {one["id"]: one["suggestion"] for one in suspects} == {key: world.truth[key]["colour"] for key in planted}

    world.labelling().answer({"0": {"colour": suspects[0]["label"]}})
    assert "0" not in [one["id"] for one in world.collection.suspect_labels()]
    assert {one["factor"] for one in world.collection.suspect_labels(factors="shape")} <= {"shape"}
    with pytest.raises(PliantError, match="several images of each"):
        world.collection.suspect_labels(factors="name")


def test_a_collection_with_no_labels_is_refused(world):
    with pytest.raises(PliantError, match="has no labels to check"):
        world.collection.suspect_labels()


def test_wrong_colours_in_a_real_catalogue(data, tmp_path):
    colours_only, _ = catalogue.found_wrong_colours(LabelledSet.read("apparel"), tmp_path / "c", seed=10)
    assert colours_only >= 100
