"""The command line's round trip through tables, and the exports."""

import csv
import json

import pyarrow.parquet as pq
import pytest
import shapely
from helpers import answer_truly, teach
from PIL import Image
from rasters import pixels, write

from pliant import PliantError


def read(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def save(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(rows)


def test_a_review_with_no_browser(cli, collection, tmp_path):
    def review(command, *arguments):
        return cli("review", command, "-c", collection.path, *arguments)

    (tmp_path / "words.csv").write_text("colour,date\nred,old\n=blue,new\n")
    table = tmp_path / "next.csv"
    assert "No audit" in review("start", "stock", "--vocabulary", tmp_path / "words.csv").out
    review("next", "stock", "-n", 4, "--csv", table, "--sheet", tmp_path / "next.png")
    assert Image.open(tmp_path / "next.png").width > 600
    rows = read(table)
    assert list(rows[0]) == [
        "#",
        "image",
        "version",
        "asked_by",
        "proposed:colour",
        "proposed:label:date",
        "colour",
        "label:date",
    ]

    rows[0] |= {"colour": "'=Blue", "label:date": "none"}
    rows[1] |= {"label:date": "OK"}
    rows[2] |= {"colour": "?"}
    save(table, rows)
    assert "not stored" in review("next", "stock", "--csv", table).err
    assert "Answered 2 of 6 images; 1 of them only in some factors; 1 skipped" in review("answer", "stock", table).out
    assert collection.review("stock").answers == {
        rows[0]["image"]: {"colour": "=blue", "date": None},
        rows[1]["image"]: {"date": rows[1]["proposed:label:date"]},
    }

    assert review("audit", "stock", "-n", 2, "--csv", table).status == 0
    assert list(read(table)[0]) == ["#", "image", "version", "asked_by", "colour", "label:date"]
    save(table, [row | {"colour": "red", "label:date": "old"} for row in read(table)])
    assert "accuracy" in review("answer", "stock", table).out
    assert json.loads(review("show", "stock", "--json").out)["audited"] == 2

    assert "teal" in review("add-words", "stock", "colour", "teal").out
    assert "Took back" in review("undo", "stock").out
    assert json.loads(review("list", "--json").out)[0]["answered"] == 2
    assert "--force" in review("delete", "stock").err
    review("delete", "stock", "--force")
    assert collection.reviews == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("image,answer\n1,yes\n9999,no\n", "row 3: '9999' names no image"),
        ("image,answer\n1,yes\n2,perhaps\n", "for '2' is wrong"),
        ("image,answer\n1,yes\n1,no\n", "Keep one"),
        ("image,answer\n1,ok\n", "Answer yes or no"),
        ("image,answer\n1,\n", "no answer yet"),
        ("image,reply\n1,yes\n", "no column of answers"),
        ("image,answer,decided_by\n1,yes,model\n", "is an export"),
    ],
)
def test_a_faulty_table_stores_nothing(world, tmp_path, content, message):
    (tmp_path / "t.csv").write_text(content)
    with pytest.raises(PliantError, match=message):
        world.stars().answer(tmp_path / "t.csv")
    assert world.stars().answers == {}


def test_an_export_says_who_decided_and_how_well(world, tmp_path):
    review = world.stars()
    teach(review, world.is_star, 1)
    answer_truly(review, review.audit(30, seed=0), world.is_star)
    review.export(tmp_path / "all.csv")
    review.export(tmp_path / "yes.parquet", only_yes=True)

    rows = read(tmp_path / "all.csv")
    assert {row["image"]: row["answer"] == "yes" for row in rows} == review.predict()
    assert {row["image"] for row in rows if row["decided_by"] == "person"} == review.answers.keys()
    assert all((float(row["probability"]) > 0.5) == (row["answer"] == "yes") for row in rows)
    assert f"count {review.estimate()['count'][0]:.0f} (" in rows[0]["estimate"]
    assert (rows[0]["query"], rows[0]["model"]) == ("like: an image", "external:toy")

    table = pq.read_table(tmp_path / "yes.parquet")
    assert table["image"].to_pylist() == [row["image"] for row in rows if row["answer"] == "yes"]
    assert json.loads(table.schema.metadata[b"pliant.review"]) == review.summary()
    for name, message in (("a.geojson", "has a footprint"), ("a.xlsx", "end .* in .csv")):
        with pytest.raises(PliantError, match=message):
            review.export(tmp_path / name)


def test_tiles_are_exported_with_their_outlines(empty, tmp_path):
    empty.index(write(tmp_path / "scenes/a_20240701.tif", pixels()).parent, tile=32)
    place = tmp_path / "place.geojson"
    place.write_text(json.dumps(empty.search(plus="field", k=1).footprints[0]))
    review = empty.review("fields", plus="field", within=place, dates=("2024", None))
    place.unlink()
    review.export(tmp_path / "a.geojson")
    review.export(tmp_path / "a.parquet")

    features = json.loads((tmp_path / "a.geojson").read_text())["features"]
    rows = pq.read_table(tmp_path / "a.parquet").to_pylist()
    assert 0 < len(features) == len(rows) < len(empty)
    for feature, row in zip(features, rows, strict=True):
        assert (feature["properties"]["image"], feature["properties"]["date"]) == (row["image"], "2024-07-01")
        assert shapely.geometry.shape(feature["geometry"]).contains(shapely.Point(row["lon"], row["lat"]))
        assert shapely.from_wkb(row["geometry"]).contains(shapely.Point(row["lon"], row["lat"]))


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_an_export_can_be_given_back_as_labels(world, make_world, tmp_path, name):
    review = world.labelling()
    teach(review, world.truth, 2)
    review.answer({"0": {"colour": None}})
    review.export(tmp_path / name)
    other = make_world().collection
    assert other.add_labels(tmp_path / name).factors == ["colour", "shape"]
    assert other.labels["colour"] == [labels["colour"] for labels in review.predict().values()]


@pytest.mark.parametrize(
    "content",
    [
        "#,image,answer\n1,1,yes,a stray note\n",
        "#,image,answer\n1,1,skip\n",
        "#,image,answer,anwser\n1,2,yes,\n2,1,,no\n",
        '"#";"image";"colour"\n1;1;red\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_nothing_overwrites_answers_that_are_not_stored(world, cli, tmp_path, content, encoding):
    world.stars().answer({"2": True})
    table = tmp_path / "t.csv"
    table.write_text(content, encoding)
    for command in (["review", "next", "stars"], ["duplicates"], ["search", "--like", "1"]):
        assert "not stored" in cli(*command, "-c", world.collection.path, "--csv", table).err
    with pytest.raises(PliantError, match="not stored"):
        world.stars().export(table)
    assert table.read_text(encoding) == content


def test_a_doubt_about_one_factor_skips_the_image_and_keeps_the_other(world, tmp_path):
    review = world.labelling()
    (key,) = review.audit(1)
    (tmp_path / "t.csv").write_text(f"image,colour,shape\n{key},red,?\n")
    review.answer(tmp_path / "t.csv")
    assert (review.answers, review.summary()["awaiting_audit"]) == ({key: {"colour": "red"}}, [])
