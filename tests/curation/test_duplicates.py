import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import detailed, picture, unit
from PIL import Image, ImageDraw, ImageOps

import pliant
from pliant import PliantError
from pliant._curation import pairs
from pliant._search import copies


@pytest.fixture
def vectors(tmp_path):
    """Random vectors, of which the first 50 have a near copy, and the next has 30 exact ones."""
    rng = np.random.default_rng(0)
    X = unit(rng.normal(size=(4_000, 32)))
    X[-50:] = unit(X[:50] + 0.02 * rng.normal(size=(50, 32)))
    X[100:130] = X[50]
    collection = pliant.Collection.create(tmp_path / "vectors.pliant", "external:toy")
    collection.add_vectors(X, range(len(X)))
    return collection


def test_groups_are_found_without_comparing_all_pairs(vectors, monkeypatch):
    sizes = []

    def near_pairs(indices, *others, real=pairs._near_in_cell):
        sizes.append(len(indices))
        return real(indices, *others)

    monkeypatch.setattr(pairs, "_near_in_cell", near_pairs)
    largest, *couples = vectors.duplicates()
    assert largest == ["50", *map(str, range(100, 130))]
    assert sorted(couples) == sorted([str(number), str(3_950 + number)] for number in range(50))
    assert max(sizes) < len(vectors) / 3
    assert vectors.duplicates(1) == [largest]
    with pytest.raises(PliantError, match="a cosine from"):
        vectors.duplicates(98)


def test_a_distinct_search_shows_a_group_once(vectors):
    example = vectors.vectors[50] + vectors.vectors[0]
    assert len(set(vectors.search(like=example).ids) & set(vectors.duplicates()[0])) > 5
    hits = vectors.search(like=example, distinct=True)
    assert len(hits) == 10
    assert [len(set(group) & set(hits.ids)) for group in (vectors.duplicates()[0], ["0", "3950"])] == [1, 1]
    assert "3950" not in vectors.search(like="0", distinct=True).ids
    with pytest.raises(PliantError, match="a k of at most"):
        vectors.search(like="0", distinct=True, min_score=0)


def test_pixels_decide_where_there_are_files(collection, images, cli, monkeypatch, tmp_path):
    monkeypatch.setattr(pairs, "WORTH_A_LOOK", 0.01)  # so that unlike pictures are proposed too
    shutil.copy(images / "top.png", images / "same.png")
    picture(1).resize((96, 80)).save(images / "larger.jpg", quality=90)
    collection.index()

    done = cli("duplicates", "-c", collection.path, "--json", "--sheet", tmp_path / "groups.png")
    assert sorted(map(sorted, json.loads(done.out))) == [["cats/a.png", "larger.jpg"], ["same.png", "top.png"]]
    assert Image.open(tmp_path / "groups.png").height > 400
    assert "6 hits" in cli("search", "-c", collection.path, "red", "--distinct").out
    assert sorted((group.kind, group[0]) for group in collection.duplicates())[1] == ("same picture", "larger.jpg")
    assert sorted(group.kind for group in collection.duplicates()) == ["identical", "same picture"]


@pytest.mark.parametrize("orientation", list(Image.Transpose))
def test_a_turned_or_mirrored_photo_is_the_same_picture(collection, images, orientation):
    picture(1).transpose(orientation).save(images / "turned.png")
    collection.index()
    assert [(sorted(group), group.kind) for group in collection.duplicates()] == [
        (["cats/a.png", "turned.png"], "same picture")
    ]


def test_a_link_is_no_copy_of_its_file(collection, images):
    (images / "link.png").symlink_to(images / "top.png")
    collection.index()
    assert collection.duplicates() == []


def test_one_product_in_two_colours_is_no_copy(empty, data, tmp_path):
    (tmp_path / "shop").mkdir()
    for number in (28130, 57021, 57023, 57024, 57025, 25896, 25897):
        shutil.copy(next(data.glob(f"apparel/**/{number}.*")), tmp_path / "shop")
    empty.index(tmp_path / "shop")
    assert (len(empty), empty.duplicates()) == (7, [])


@pytest.mark.parametrize(
    ("folder", "group"),
    [
        ("different_pages", ["invoice_0.png", "invoice_0_copy.jpg"]),
        ("turned_copies", ["mirrored.jpg", "original.jpg", "turned.jpg"]),
    ],
)
def test_a_layout_makes_no_copy_and_a_turn_does(empty, data, folder, group):
    empty.index(data / "reported" / folder / "images")
    assert [sorted(found) for found in empty.duplicates()] == [group]


def test_a_picture_with_odd_sides_and_its_half_are_the_same():
    sharp = Image.fromarray(np.random.default_rng(0).integers(256, size=(9, 9, 3), dtype=np.uint8)).resize((91, 91), 0)
    assert copies.is_same_picture(sharp, sharp.reduce(2))


def test_two_white_drawings_on_a_clear_ground_are_no_copies(empty, tmp_path):
    for seed in range(2):
        logo = Image.new("RGBA", (48, 40), "white")
        logo.putalpha(picture(seed).convert("L"))
        logo.save(tmp_path / f"{seed}.png")
    empty.index(tmp_path / "0.png", tmp_path / "1.png")
    assert empty.duplicates() == []


def test_the_oldest_of_equal_copies_is_kept_and_so_is_any_with_a_label(collection, images, tmp_path):
    picture(0).transpose(Image.Transpose.ROTATE_90).save(images / "t.png")
    os.utime(images / "top.png", (1, 1))
    picture(1).resize((96, 80)).save(images / "larger.jpg", quality=90)
    (tmp_path / "labels.csv").write_text("image,kind\ncats/a.png,cat\n")
    collection.index(labels=tmp_path / "labels.csv")
    assert sorted(group.keep for group in collection.duplicates()) == [["larger.jpg", "cats/a.png"], ["top.png"]]


def test_of_identical_files_the_labelled_one_is_kept(collection, images, tmp_path):
    os.utime(shutil.copy(images / "top.png", images / "x.png"), (1, 1))
    (tmp_path / "labels.csv").write_text("image,kind\ntop.png,top\n")
    collection.index(labels=tmp_path / "labels.csv")
    assert [(group, group.keep) for group in collection.duplicates()] == [(["top.png", "x.png"], ["top.png"])]


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    for seed in range(4):
        detailed(seed).save(tmp_path / f"photos/{seed}.png")
    return tmp_path / "photos"


@pytest.mark.parametrize(
    "edit",
    [
        lambda image: image.crop((3, 2, 160, 120)),
        lambda image: image.crop((30, 0, 140, 95)),
        lambda image: image.crop((8, 8, 152, 112)).reduce(2),
        lambda image: ImageOps.mirror(image.crop((0, 11, 147, 120))),
        lambda image: image.crop((20, 15, 140, 105)).resize((320, 240), Image.Resampling.LANCZOS),
    ],
    ids=["a little", "a quarter", "halved", "mirrored", "enlarged"],
)
def test_a_cropped_copy_is_spare_beside_its_whole(empty, photos, edit):
    edit(detailed(1)).save(photos / "part.jpg", quality=90)
    empty.index(photos)
    (group,) = empty.duplicates()
    assert (group, group.kind, group.keep) == (["1.png", "part.jpg"], "cropped", ["1.png"])
    assert group.reasons["part.jpg"] == "It is cut from 1.png."


def test_a_watermarked_copy_is_nearly_the_same_and_is_kept(empty, photos):
    marked = detailed(1)
    ImageDraw.Draw(marked).text((8, 8), "(c) Shop", fill="red")
    marked.save(photos / "marked.png")
    empty.index(photos)
    (group,) = empty.duplicates()
    assert (sorted(group), group.kind, group.keep) == (["1.png", "marked.png"], "nearly the same", group)


def test_a_copy_is_kept_only_for_a_label_that_would_be_lost(empty, photos):
    for name in ("same.png", "other.png"):
        shutil.copy(photos / "0.png", photos / name)
    os.utime(photos / "0.png", (1, 1))
    empty.index(photos, labels=pd.DataFrame({"image": ["0.png", "same.png", "other.png"], "kind": ["a", "a", "b"]}))
    (group,) = empty.duplicates()
    assert group.keep == ["0.png", "other.png"]
    assert group.reasons == {
        "0.png": "It is the oldest file.",
        "same.png": "It is a copy of 0.png.",
        "other.png": "It is a copy of 0.png, but has another label of kind.",
    }


@pytest.fixture
def twins(empty, photos):
    """A photo, an identical file and a smaller copy, all with the same tags, and a review of those."""
    shutil.copy(photos / "0.png", photos / "same.png")
    Image.open(photos / "0.png").reduce(2).save(photos / "half.png")
    os.utime(photos / "0.png", (1, 1))
    labels = {"image": ["0.png", "same.png", "half.png"], "tags": ["sea|trees", "trees; sea", "sea|trees"]}
    empty.index(photos, labels=pd.DataFrame(labels))
    return empty.review("tags", vocabulary={"tags": ["sea", "sunset", "trees"]})


@pytest.mark.parametrize(
    ("answered", "tags", "kept"),
    [
        ("0.png", ["sea", "trees"], ["0.png"]),
        ("half.png", ["sea", "trees"], ["0.png"]),
        ("0.png", ["sunset"], ["0.png"]),
        ("0.png", [], ["0.png"]),
        ("same.png", ["sunset"], ["same.png"]),
        ("half.png", ["sunset"], ["0.png", "half.png"]),
        ("half.png", [], ["0.png", "half.png"]),
    ],
)
def test_an_answer_keeps_a_copy_only_if_its_correction_would_be_lost(
    empty, twins, tmp_path, caplog, answered, tags, kept
):
    twins.answer({answered: {"tags": tags}})
    assert [group.keep for group in empty.duplicates()] == [kept]
    empty.export_dataset(tmp_path / "out")
    assert ("with different labels: 0.png and half.png" in caplog.text) == (len(kept) == 2)


def test_a_copy_with_an_answer_of_yes_or_no_is_kept(empty, twins):
    empty.review("good", like="1.png").answer({"half.png": True})
    assert [group.keep for group in empty.duplicates()] == [["0.png", "half.png"]]
