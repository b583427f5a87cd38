"""Exports of a checked data set: read by Pliant again, and in the long tests by each format's real client."""

import json
import os

import pandas as pd
import pytest
from helpers import detailed
from PIL import Image
from rasters import pixels, write

import pliant
from pliant._base.files import content_hash
from pliant._base.tags import tags_of, with_one_separator

TABLES = {"imagefolder": "metadata.csv", "coco": "annotations.json", "label-studio": "tasks.json"}
DROPPED = {"train/cat/part.jpg", "train/dog/marked.png", "train/cat/small.png", "train/dog/13.png"}
CORRECTED = "train/cat/6.png"


@pytest.fixture
def checked(data_set):
    """The data set with tags, names, a corrected class, an image turned down, and a factor that test lacks."""
    ids = [key for key in data_set.ids if key[-5].isdigit()]
    table = {
        "image": ids,
        "tags": [("sea", "sea, sunset", "sunset, café", "café")[number % 4] for number in range(len(ids))],
        "size": ["" if key.startswith("test") else 38 + number % 2 for number, key in enumerate(ids)],
    }
    data_set.add_labels(pd.DataFrame(table))
    data_set.review("mend", vocabulary={"class": ["cat", "dog"]}).answer({CORRECTED: {"class": "dog"}})
    data_set.keep_copies({"train/dog/13.png": False})
    return data_set


def labels_by_id(collection):
    columns = collection.labels
    return {
        key: {factor: set(tags_of(labels[row])) for factor, labels in columns.items() if labels[row]}
        for row, key in enumerate(collection.ids)
    }


def fingerprints(folder):
    return {path: (content_hash(path), path.stat().st_mtime_ns, path.stat().st_nlink) for path in folder.rglob("*.*")}


@pytest.mark.parametrize("layout", TABLES)
def test_an_export_lacks_what_was_dropped_and_gives_the_same_labels_again(checked, layout, tmp_path, tiny):
    before = fingerprints(tmp_path / "set")
    report = checked.export_dataset(tmp_path / "out", layout)
    assert report.left_out.keys() == DROPPED
    assert report.files[CORRECTED] == "train/dog/6.png"
    assert fingerprints(tmp_path / "set") == before

    again = pliant.Collection.create(tmp_path / "again.pliant", tiny)
    again.index(tmp_path / "out")
    for table in (tmp_path / "out").rglob(TABLES[layout]):
        assert again.add_labels(table).unmatched_rows == []
    expected = labels_by_id(checked)
    assert labels_by_id(again) == {file: expected[key] for key, file in report.files.items()}


def test_names_that_clash_or_would_mislead_get_safe_ones(empty, tmp_path, tiny):
    names = {"a/x.png": "../up", "b/X.png": "../up", "b/=1+1.png": "steam train", "b/50%#.png": "steam train"}
    for seed, name in enumerate(names):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        detailed(seed).save(tmp_path / "in" / name)
    empty.index(tmp_path / "in", labels=pd.DataFrame({"image": list(names), "class": list(names.values())}))
    files = empty.export_dataset(tmp_path / "out").files
    assert sorted(files.values()) == [
        "images/(steamtrain)/50__.png",
        "images/(steamtrain)/_1+1.png",
        "images/_._up/X-2.png",
        "images/_._up/x.png",
    ]
    again = pliant.Collection.create(tmp_path / "again.pliant", tiny)
    again.index(tmp_path / "out", labels=tmp_path / "out/metadata.csv")
    assert labels_by_id(again) == {files[key]: {"class": {label}} for key, label in names.items()}


def test_nothing_is_overwritten_and_a_failure_leaves_nothing(checked, tmp_path):
    for folder, message in [
        ("set", "there already"),
        ("set/new", "lies in the source"),
        ("set.pliant/x", "collection"),
    ]:
        with pytest.raises(pliant.PliantError, match=message):
            checked.export_dataset(tmp_path / folder)
    with pytest.raises(pliant.PliantError, match="Did you mean 'label-studio'"):
        checked.export_dataset(tmp_path / "out", "labelstudio")

    before = set(tmp_path.iterdir())
    (tmp_path / "set/train/cat/8.png").write_bytes(b"no picture")
    with pytest.raises(pliant.PliantError):
        checked.export_dataset(tmp_path / "out", "coco")
    (tmp_path / "set/train/cat/8.png").unlink()
    with pytest.raises(pliant.PliantError, match="cannot be found"):
        checked.export_dataset(tmp_path / "out")
    assert set(tmp_path.iterdir()) == before


def test_tiles_are_drawn(empty, tmp_path):
    write(tmp_path / "scenes/a.tif", pixels(0, 128, 64))
    empty.index(tmp_path / "scenes", tile=64, overlap=0)
    files = empty.export_dataset(tmp_path / "out").files
    assert [Image.open(tmp_path / "out" / file).size for file in files.values()] == [(64, 64)] * 2


def boxes_in(path):
    content = json.loads(path.read_text())
    names = {one["id"]: one["name"] for one in content["categories"]}
    files = {one["id"]: one["file_name"].rpartition("/")[2] for one in content["images"]}
    return sorted((files[one["image_id"]], names[one["category_id"]], one["bbox"]) for one in content["annotations"])


def test_boxes_are_carried_over_and_follow_a_corrected_label(empty, tmp_path):
    (tmp_path / "yolo/images").mkdir(parents=True)
    (tmp_path / "yolo/labels").mkdir()
    (tmp_path / "yolo/data.yaml").write_text("names: [cat, dog]\n")
    for seed, lines in enumerate(
        ["0 0.5 0.5 0.25 0.5\n1 0 0 0.5 0 0.5 0.25", "0 0.25 0.25 0.5 0.5", "1 0.5 0.5 1 0.5"]
    ):
        detailed(seed).save(tmp_path / f"yolo/images/{seed}.png")
        (tmp_path / f"yolo/labels/{seed}.txt").write_text(lines)
    empty.index(tmp_path / "yolo")
    empty.review("mend", vocabulary={"class": ["cat", "dog"]}).answer({"images/1.png": {"class": "dog"}})
    expected = [
        ("0.png", "cat", [60, 30, 40, 60]),
        ("0.png", "dog", [0, 0, 80, 30]),
        ("1.png", "dog", [0, 0, 80, 60]),
        ("2.png", "dog", [0, 30, 160, 60]),
    ]
    empty.export_dataset(tmp_path / "first", "coco")
    assert boxes_in(tmp_path / "first/annotations.json") == expected

    again = pliant.Collection.create(tmp_path / "again.pliant", empty.model)
    again.index(tmp_path / "first", labels=tmp_path / "first/annotations.json")
    again.export_dataset(tmp_path / "second", "coco", boxes=tmp_path / "first/annotations.json")
    assert boxes_in(tmp_path / "second/annotations.json") == expected


def test_no_box_is_lost_or_made_up(empty, tmp_path, caplog):
    """Image 0 has only its folder's class, 1 has a class and no box, and 3 is a copy of 2 with a box more."""
    (tmp_path / "in/frames").mkdir(parents=True)
    for number in range(4):
        detailed(min(number, 2)).save(tmp_path / f"in/frames/{number}.png")
    coco = {
        "images": [{"id": number, "file_name": f"{number}.png"} for number in (0, 2, 3)],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [{"image_id": number, "category_id": 1, "bbox": [1, 2, 3, 4]} for number in (0, 2, 3, 3)],
    }
    (tmp_path / "coco.json").write_text(json.dumps(coco))
    empty.index(tmp_path / "in", labels=pd.DataFrame({"image": ["1.png", "2.png", "3.png"], "class": "cat"}))
    empty.export_dataset(tmp_path / "out", "coco", boxes=tmp_path / "coco.json")
    assert boxes_in(tmp_path / "out/annotations.json") == [(f"{n}.png", "cat", [1, 2, 3, 4]) for n in (0, 2, 3, 3)]
    assert "no box of their class: frames/1.png" in caplog.text


def test_a_faulty_line_of_yolo_costs_no_other_box(empty, tmp_path, caplog):
    (tmp_path / "in").mkdir()
    detailed(0).save(tmp_path / "in/a.png")
    (tmp_path / "in/classes.txt").write_text("cat\ndog\n")
    (tmp_path / "in/a.txt").write_text("0 0.5 0.5 1 1\nsee me\n1 0,5 0,5 0,5 0,5\n")
    empty.index(tmp_path / "in")
    assert "1 of the lines" in caplog.text
    empty.export_dataset(tmp_path / "out", "coco")
    expected = [("a.png", "cat", [0, 0, 160, 120]), ("a.png", "dog", [40, 30, 80, 60])]
    assert boxes_in(tmp_path / "out/annotations.json") == expected

    (tmp_path / "in/a.txt").write_text("0 80 60 40 40")
    with pytest.raises(pliant.PliantError, match="in pixels"):
        empty.export_dataset(tmp_path / "pixels", "coco")


def test_one_command_takes_the_tables_of_all_splits(checked, cli, tmp_path, tiny):
    report = checked.export_dataset(tmp_path / "out")
    again = pliant.Collection.create(tmp_path / "again.pliant", tiny)
    tables = [part for split in ("train", "test") for part in ("--labels", tmp_path / f"out/{split}/metadata.csv")]
    done = cli("index", tmp_path / "out", "-c", again.path, *tables)
    assert f"Labelled {len(report.files)} " in done.out
    assert "no row" not in done.err
    assert None not in again.labels["tags"]


def test_a_model_s_guess_is_a_prediction_and_never_an_annotation(data_set, tmp_path):
    review = data_set.review("moods", vocabulary={"mood": ["calm", "wild"]})
    review.answer({"test/cat/0.png": {"mood": "calm"}})
    review.adopt()
    data_set.export_dataset(tmp_path / "out", "label-studio")
    tasks = json.loads((tmp_path / "out/tasks.json").read_text())

    def with_mood(kind):
        return sum(one["from_name"] == "mood" for task in tasks for one in task[kind][0]["result"])

    assert (with_mood("annotations"), with_mood("predictions")) == (1, len(tasks))


def client(name):
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    return pytest.importorskip(name, reason="needs the extra `bench`, which `make test-full` installs")


@pytest.mark.full
@pytest.mark.parametrize("has_splits", [True, False])
def test_datasets_loads_an_image_folder(checked, tmp_path, has_splits, monkeypatch):
    datasets = client("datasets")
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    if not has_splits:
        checked.add_labels(pd.DataFrame({"image": checked.ids, "split": "all"}))
    report = checked.export_dataset(tmp_path / "out")
    loaded = datasets.load_dataset(str(tmp_path / "out"), cache_dir=tmp_path / "cache")
    assert loaded.num_rows == ({"test": 4, "train": 9} if has_splits else {"train": len(report.files)})

    expected = labels_by_id(checked)
    rows = {row.pop("image").filename: row for split in loaded.values() for row in split}
    found = {
        name: {factor: set(tags_of(cell)) for factor, cell in row.items() if (cell or "").strip()}
        for name, row in rows.items()
    }
    assert found == {str(tmp_path / "out" / file): expected[key] for key, file in report.files.items()}


@pytest.mark.full
def test_pycocotools_loads_coco(checked, tmp_path):
    client("pycocotools")
    from pycocotools.coco import COCO

    checked.export_dataset(tmp_path / "out", "coco")
    coco = COCO(tmp_path / "out/train/annotations.json")
    dogs = coco.loadImgs(coco.getImgIds(catIds=coco.getCatIds(catNms=["dog"], supNms=["class"])))
    assert sorted(one["file_name"] for one in dogs) == [f"dog/{number}.png" for number in (11, 5, 6, 7, 9)]
    for one in coco.loadImgs(coco.getImgIds()):
        assert Image.open(tmp_path / "out/train" / one["file_name"]).size == (one["width"], one["height"])


@pytest.mark.full
def test_label_studio_validates_the_tasks(checked, tmp_path):
    client("label_studio_sdk")
    from label_studio_sdk.label_interface import LabelInterface

    checked.export_dataset(tmp_path / "out", "label-studio")
    interface = LabelInterface((tmp_path / "out/config.xml").read_text())
    interface.validate()
    tasks = json.loads((tmp_path / "out/tasks.json").read_text())
    for task in tasks:
        assert interface.validate_task({"data": task["data"]})
        assert interface.validate_annotation(task["annotations"][0])
        assert interface.validate_prediction(task["predictions"][0], return_errors=True) == []
    tasks[0]["predictions"][0]["result"][0]["value"]["choices"] = ["no such word"]
    assert not interface.validate_prediction(tasks[0]["predictions"][0])


def test_answered_tags_are_written_with_the_separator_of_the_table(data_set, tmp_path):
    data_set.add_labels(pd.DataFrame({"image": data_set.ids, "tags": "sea|trees"}))
    review = data_set.review("tags", vocabulary={"tags": ["sea", "sunset", "trees"]})
    review.answer({CORRECTED: {"tags": ["sea", "sunset"]}})
    data_set.export_dataset(tmp_path / "out")
    assert set(pd.read_csv(tmp_path / "out/train/metadata.csv")["tags"]) == {"sea|trees", "sea|sunset"}


def test_no_separator_joins_two_numbers():
    assert list(with_one_separator({"a,b": 5, "1|2": 1}).values()) == ["a, b", "1, 2"]
