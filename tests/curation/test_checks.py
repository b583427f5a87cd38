"""Leaks, outliers, and the report of all checks."""

import json

import numpy as np
import pytest
from helpers import detailed, picture, read_report, unit
from PIL import Image, ImageEnhance, ImageFilter

import pliant
from pliant._output.checks_report import suspect_strips


def pairs(leaks):
    return {(leak["id"], leak["other"]) for leak in leaks}


def test_a_leak_is_mended_in_the_training_split(data_set, cli):
    leaks = json.loads(cli("leaks", "-c", data_set.path, "--json").out)
    assert [list(leak.values()) for leak in leaks] == [
        ["train/cat/part.jpg", "train", "test/cat/0.png", "test", "cropped", True],
        ["train/dog/marked.png", "train", "test/dog/1.png", "test", "nearly the same", True],
    ]
    assert sorted(group.keep for group in data_set.duplicates() if group.is_leak) == [
        ["test/cat/0.png"],
        ["test/dog/1.png"],
    ]


def test_the_test_split_keeps_even_the_worse_copy(data_set, tmp_path):
    detailed(6).reduce(2).save(tmp_path / "set/test/cat/half.png")
    data_set.index()
    (group,) = (group for group in data_set.duplicates() if "train/cat/6.png" in group)
    assert (group[0], group.keep) == ("train/cat/6.png", ["test/cat/half.png"])
    assert group.reasons["train/cat/6.png"] == "It is a copy of test/cat/half.png, which is in the split test."


def test_where_the_best_copy_is_spared_the_next_is_kept(data_set):
    data_set.keep_copies({"test/cat/0.png": False})
    (group,) = (group for group in data_set.duplicates() if "test/cat/0.png" in group)
    assert group.keep == ["train/cat/part.jpg"]
    assert group.reasons == {"test/cat/0.png": "You decided so.", "train/cat/part.jpg": "You can spare the others."}


def test_leaks_into_a_collection_of_another_model_are_found_by_pixels(data_set, tmp_path):
    class Means:
        def embed_images(self, images):
            return [np.mean(image, axis=(0, 1)) for image in images]

        def embed_texts(self, texts):
            return np.ones((len(texts), 3))

    (tmp_path / "theirs").mkdir()
    for name, image in {"a": detailed(7).crop((0, 0, 140, 110)), "b": detailed(50), "c": detailed(50)}.items():
        image.save(tmp_path / f"theirs/{name}.png")
    other = pliant.Collection.create(tmp_path / "theirs.pliant", Means())
    other.index(tmp_path / "theirs")
    assert pairs(data_set.leaks(other)) == {("train/dog/7.png", "a.png")}
    assert pairs(other.leaks(data_set.path)) == {("a.png", "train/dog/7.png")}
    with pytest.raises(pliant.PliantError, match="no two splits"):
        other.leaks()
    with pytest.raises(pliant.PliantError, match="the same collection"):
        other.leaks(other.path)


def test_leaks_of_imported_vectors_are_similar_ones(tmp_path):
    X = unit(np.random.default_rng(0).normal(size=(40, 32)))
    first, second = (pliant.Collection.create(tmp_path / name, "external:toy") for name in "ab")
    first.add_vectors([*X[:30], X[0]], range(31), labels={"split": ["validation", *["train"] * 30]})
    second.add_vectors(X[28:], range(12))
    assert pairs(first.leaks()) == {("30", "0")}
    assert pairs(first.leaks(second)) == {("28", "0"), ("29", "1")}


def test_strays_stand_out_even_from_one_place(tmp_path):
    rng = np.random.default_rng(0)
    X = np.eye(32)[[*np.arange(200) % 4, 9, 9, 9]] + 0.05 * rng.normal(size=(203, 32))
    collection = pliant.Collection.create(tmp_path / "c", "external:toy")
    collection.add_vectors(X, range(len(X)))
    assert {(one["id"], one["kind"]) for one in collection.outliers()} == {
        (key, "unlike the rest") for key in ("200", "201", "202")
    }
    assert len(collection.outliers(7, min_score=0)) == 7
    with pytest.raises(pliant.PliantError, match="Did you mean 'blurred'"):
        collection.outliers(kinds="blurry")


def test_poor_pictures_are_named(data_set, tmp_path, cli):
    poor = {
        "dark": ImageEnhance.Brightness(detailed(20)).enhance(0.2),
        "washed out": Image.blend(detailed(21), Image.new("RGB", (160, 120), "white"), 0.8),
        "blank": Image.new("RGB", (160, 120), "grey"),
        "blurred": detailed(22).filter(ImageFilter.GaussianBlur(4)),
        "small": detailed(23).reduce(8),
    }
    for kind, image in poor.items():
        image.save(tmp_path / f"set/train/{kind}.png")
    data_set.index()
    kinds = [option for kind in poor for option in ("--kind", kind)]
    found = json.loads(cli("outliers", "-c", data_set.path, *kinds, "--json", "--sheet", tmp_path / "o.png").out)
    assert {one["id"]: one["kind"] for one in found} == {f"train/{kind}.png": kind for kind in poor}


def test_a_white_or_black_picture_is_blank(data_set, tmp_path):
    for colour in ("white", "black"):
        Image.new("RGB", (160, 120), colour).save(tmp_path / f"set/train/{colour}.png")
    data_set.index()
    kinds = {one["id"]: one["kind"] for one in data_set.outliers()}
    assert kinds["train/white.png"] == kinds["train/black.png"] == "blank"


def test_one_report_has_every_check_with_pictures(data_set, collection, tmp_path, cli):
    done = cli("inspect", "-c", data_set.path, "--against", collection.path, "-o", tmp_path / "r.html")
    tables = read_report(tmp_path / "r.html")["tables"]
    assert pairs(tables["leaks"]) >= pairs(data_set.leaks())
    assert [row["keep"] for row in tables["duplicates"]].count("no") == 3
    assert "An export leaves out 3 of them" in done.out
    assert (tmp_path / "r.html").read_text().count("data:image/jpeg") >= 2


def test_a_check_that_cannot_run_says_why(empty, images, tmp_path, cli):
    empty.index(images / "cats")
    assert cli("inspect", "-c", empty.path, "-o", tmp_path / "r.html").status == 0
    assert [note[:25] for note in read_report(tmp_path / "r.html")["notes"]] == [
        "This collection has no la",
        "The collection has no two",
    ]


def test_two_products_of_one_outline_that_fill_their_pictures_are_no_copies(empty, tmp_path):
    (tmp_path / "shop").mkdir()
    for name, badge in (("a", (70, 40)), ("b", (40, 60))):
        photo = Image.new("RGB", (120, 160), "white")
        photo.paste(picture(0, (96, 136)), (12, 12))
        photo.paste("grey", (*badge, badge[0] + 8, badge[1] + 6))
        photo.save(tmp_path / f"shop/{name}.png")
    empty.index(tmp_path / "shop")
    assert empty.duplicates() == []


def test_the_caption_of_doubtful_tags_is_their_change(data_set):
    suspects = [("cat", "dog"), ("desert|sea|trees", "sea, sunset, trees"), ("sea, trees", "none of these")]
    records = [{"id": data_set.ids[0], "label": label, "suggestion": other} for label, other in suspects]
    (strip,) = suspect_strips(data_set, records)
    assert [tile.caption for tile in strip.hits] == ["cat → dog?", "+sunset −desert?", "−sea −trees?"]


def test_the_report_agrees_with_the_export_on_what_was_decided(data_set, tmp_path, cli, caplog):
    whole_group = {"train/cat/4.png": False, "train/cat/small.png": False}
    data_set.keep_copies(whole_group | {"train/dog/marked.png": True})
    left_out = data_set.export_dataset(tmp_path / "out").left_out
    assert set(left_out) == {*whole_group, "train/cat/part.jpg"}
    assert "another split has the same or a like one: train/dog/marked.png." in caplog.text

    done = cli("inspect", "-c", data_set.path, "-o", tmp_path / "r.html")
    tables = read_report(tmp_path / "r.html")["tables"]
    assert "An export leaves out 3 of them" in done.out
    assert {row["id"] for row in tables["duplicates"] if row["keep"] != "yes"} == set(left_out)
    assert "An export mends 1 of them" in done.out
    assert {row["id"]: row["is_mended"] for row in tables["leaks"]} == {
        "train/cat/part.jpg": "yes",
        "train/dog/marked.png": "no",
    }


def test_an_image_that_is_spared_is_marked_so_and_its_label_is_not_doubted(data_set):
    doubted = data_set.suspect_labels()[0]["id"]
    data_set.keep_copies({doubted: False})
    assert doubted not in [one["id"] for one in data_set.suspect_labels()]
    assert [one["id"] for one in data_set.outliers(min_score=0) if one["is_spared"]] == [doubted]


def test_an_original_is_no_copy_of_its_crop(data_set, tmp_path):
    detailed(6).crop((10, 5, 150, 120)).save(tmp_path / "set/test/cat/cut.png")
    data_set.index()
    (group,) = (group for group in data_set.duplicates() if "train/cat/6.png" in group)
    assert group.reasons["train/cat/6.png"].startswith("It has a part in common with test/cat/cut.png")
