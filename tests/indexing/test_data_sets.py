"""Labels as data sets and shops really have them: tags, addresses for names, and the layouts of COCO and YOLO."""

import json

import pandas as pd
import pytest
from helpers import counts, save_picture

import pliant
from pliant import PliantError
from pliant._base.tags import counted_by_tag
from pliant._io.folder_labels import Layout
from pliant._io.tables.labels import LabelTable

TAGS = {"0.jpg": ["sea"], "1.jpg": ["sea", "sunset"], "2.jpg": ["sunset"], "3.jpg": ["desert"], "4.jpg": []}
SHOP = "https://cdn.shop.example/files/"


def pictures(folder, *names):
    for seed, name in enumerate(names):
        save_picture(folder / name, seed)
    return folder


def labels(collection, factor):
    return dict(zip(collection.ids, collection.labels[factor], strict=True))


def tagged(collection, **where):
    return sorted(collection.search(plus="a photo", where=where, k=99).ids)


@pytest.mark.parametrize("form", ["commas", "semicolons", "brackets", "jsonl", "parquet", "frame"])
def test_an_image_is_found_by_each_of_its_tags(empty, tiny, tmp_path, form):
    frame = pd.DataFrame({"file_name": list(TAGS), "tags": list(TAGS.values())})
    table = tmp_path / f"tags.{form}"
    if form == "jsonl":
        frame.assign(objects=[{"bbox": [[1, 2, 3, 4]]}] * len(frame)).to_json(table, orient="records", lines=True)
    elif form == "parquet":
        frame.to_parquet(table)
    else:
        as_text = {"commas": ", ".join, "semicolons": ";".join}.get(form, str)
        frame.assign(tags=frame["tags"].map(as_text)).to_csv(table, index=False)
    empty.index(pictures(tmp_path / "images", *TAGS), labels=frame if form == "frame" else table)

    empty.export(tmp_path / "all.parquet")
    imported = pliant.Collection.create(tmp_path / "imported", tiny)
    imported.import_file(tmp_path / "all.parquet")
    for collection in (empty, imported):
        assert collection.info()["labels"] == {"tags": {"desert": 1, "sea": 2, "sunset": 2}}
        assert tagged(collection, tags="sea") == ["0.jpg", "1.jpg"]
        assert tagged(collection, tags=["sea", "sunset"]) == ["0.jpg", "1.jpg", "2.jpg"]


@pytest.mark.parametrize("whole", [["paris, france", "lyon, france", "oslo"], ["19,99", "29,99", "19,50"]])
def test_labels_that_only_have_a_comma_stay_whole(whole):
    assert list(counted_by_tag(dict.fromkeys(whole, 3))) == whole


@pytest.mark.parametrize(
    ("cell", "named"),
    [
        (f"{SHOP}oak shirt.jpg?v=1700012345&width=800", ["oak shirt.jpg"]),
        (f"{SHOP}oak%20shirt.jpg#zoom", ["oak shirt.jpg"]),
        ("/data/local-files/?d=photos/caf%C3%A9.jpg", ["café.jpg"]),
        (f"{SHOP}café.jpg?v=1, {SHOP}oak%20shirt.jpg", ["café.jpg", "oak shirt.jpg"]),
        (f"{SHOP}café.jpg {SHOP}oak%20shirt.jpg", ["café.jpg", "oak shirt.jpg"]),
        ("café.jpg|oak shirt.jpg", ["café.jpg", "oak shirt.jpg"]),
        ("/data/upload/3/d82c07cd-oak_shirt.jpg", ["oak shirt.jpg"]),
        ("1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed_café.jpg", ["café.jpg"]),
        ("boot.jpg", ["0a1b2c3d-boot.jpg"]),
        ("ffffffff-boot.jpg", []),  # another upload of that name
        ("20230614_café.jpg", []),
        ("100%25.jpg", ["100%25.jpg"]),
    ],
)
def test_a_cell_may_name_its_images_by_addresses(cell, named):
    ids = ["oak shirt.jpg", "café.jpg", "0a1b2c3d-boot.jpg", "100%25.jpg", "100%.jpg", "other.jpg"]
    table = LabelTable.read(pd.DataFrame({"ID": [1, 2], "Images": [cell, "other.jpg"], "type": ["a", "b"]}))
    found, _ = table.match(ids)
    assert [key for key, row in found.items() if row["type"] == "a"] == named


def test_a_product_s_further_photos_get_its_labels_and_a_shared_photo_gets_those_of_both(empty, tmp_path):
    rows = [
        ("oak", "shirts", "S", "front.jpg"),
        ("oak", "", "M", "back.jpg"),
        ("oak", "", "", "model.jpg"),
        ("slim", "jeans", "L", "model.jpg"),
    ]
    products = pd.DataFrame(rows, columns=["Handle", "Type", "Size", "Image Src"])
    products["Image Src"] = SHOP + products["Image Src"] + "?v=17"
    empty.index(pictures(tmp_path / "images", "front.jpg", "back.jpg", "model.jpg"), labels=products)
    assert labels(empty, "type") == {"back.jpg": "shirts", "front.jpg": "shirts", "model.jpg": "shirts, jeans"}
    assert labels(empty, "size") == {"back.jpg": "m", "front.jpg": "s", "model.jpg": "l"}


def test_a_table_in_each_split_labels_the_images_beside_it(empty, tmp_path):
    data = pictures(tmp_path / "data", "0.jpg", "train/0.jpg", "test/0.jpg")
    for split, animal in (("train", "dog"), ("test", "horse")):
        (data / split / "metadata.jsonl").write_text(json.dumps({"file_name": "0.jpg", "object": animal}))
        empty.index(data, labels=data / split / "metadata.jsonl")
    assert labels(empty, "object") == {"0.jpg": None, "test/0.jpg": "horse", "train/0.jpg": "dog"}
    assert labels(empty, "split") == {"0.jpg": None, "test/0.jpg": "test", "train/0.jpg": "train"}
    assert "class" not in empty.labels


def test_the_categories_of_coco_are_classes(empty, tmp_path):
    content = {
        "images": [{"id": 10 + number, "file_name": f"{number}.jpg"} for number in range(3)],
        "categories": [{"id": 1, "name": "Dog"}, {"id": 7, "name": "horse"}],
        "annotations": [{"image_id": image, "category_id": one} for image, one in ((10, 1), (10, 1), (11, 7), (11, 1))],
    }
    (tmp_path / "coco.json").write_text(json.dumps(content, indent=2))
    empty.index(pictures(tmp_path / "images", "0.jpg", "1.jpg", "2.jpg"), labels=tmp_path / "coco.json")
    assert (tagged(empty, **{"class": "dog"}), labels(empty, "class")["2.jpg"]) == (["0.jpg", "1.jpg"], None)

    content["annotations"][0]["category_id"] = 3
    (tmp_path / "coco.json").write_text(json.dumps(content))
    with pytest.raises(PliantError, match="COCO, but lacks the field or the id 3"):
        empty.add_labels(tmp_path / "coco.json")


@pytest.mark.parametrize(
    ("image", "text", "names"),
    [
        ("images/{}/a.jpg", "labels/{}/a.txt", ("data.yaml", "train: images/train\nnames: [dog, no]")),
        ("{}/images/a.jpg", "{}/labels/a.txt", ("coco8.yml", "names:\n  0: dog\n  1: no")),
        ("{}/a.jpg", "{}/a.txt", ("classes.txt", "\ufeffdog\r\nno\r\n")),
    ],
)
def test_the_files_of_yolo_give_classes_and_are_followed_when_they_change(empty, tmp_path, image, text, names):
    data = pictures(tmp_path / "data", image.format("train"), image.format("valid"))
    (data / names[0]).write_text(names[1], "utf-8")

    def annotate(split, *classes):
        (data / text.format(split)).parent.mkdir(parents=True, exist_ok=True)
        (data / text.format(split)).write_text("".join(f"{number} 0.5 0.5 0.2 0.2\n" for number in classes))

    annotate("train", 0, 0)
    annotate("valid", 1, 0)
    empty.index(data)
    assert empty.labels == {"class": ["dog", "dog, no"], "split": ["train", "val"]}

    annotate("valid")
    assert counts(empty.index()) == {"unchanged": 2}
    assert empty.labels["class"] == ["dog", None]


def test_a_class_of_yolo_that_has_no_name_is_reported(empty, tmp_path, caplog):
    data = pictures(tmp_path / "data", "a.jpg")
    (data / "classes.txt").write_text("dog\n")
    (data / "a.txt").write_text("0 0.5 0.5 0.2 0.2\n7 0.5 0.5 0.2 0.2\n")
    empty.index(data)
    assert set(empty.labels["class"][0].split(", ")) == {"dog", "7"}
    assert "The names of the classes lack 7" in caplog.text


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        (["train/cat", "Validation/cat"], [("cat", "train"), ("cat", "val")]),
        (["cat/train", "cat/test"], [("cat", "train"), ("cat", "test")]),
        (["images/train2017", "images/val2017"], [(None, "train"), (None, "val")]),
        (["cat/images", "images"], [("cat", None), (None, None)]),
        (["train", "car"], [("train", None), ("car", None)]),
        (["train/train", "train/car", "test/car"], [("train", "train"), ("car", "train"), ("car", "test")]),
    ],
)
def test_a_split_is_no_class_unless_it_stands_among_classes(folders, expected):
    layout = Layout(None, folders)
    assert [layout.labels(f"{folder}/a.jpg") for folder in folders] == expected


def test_each_split_may_be_a_source_and_a_moved_image_changes_its_split(empty, tmp_path):
    data = pictures(tmp_path / "data", "train/cat/a.jpg", "train/cat/b.jpg", "val/dog/c.jpg")
    empty.index(data / "train", data / "val")
    (data / "train/cat/b.jpg").rename(data / "val/dog/b.jpg")
    empty.index()
    assert empty.labels == {"class": ["cat", "dog", "dog"], "split": ["train", "val", "val"]}
