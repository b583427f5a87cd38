"""Reviews of objects: clicks in tiles and photos, and counts."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import shapely
from farm import OLD, TANKS, in_degrees, picture, place_of, tanks_in
from helpers import detailed
from PIL import Image, ImageDraw
from scipy.spatial.distance import pdist

import pliant
from pliant import PliantError
from pliant._cells.patches import PATCH_WIDTH, PatchMap
from pliant._learn.detection import Detector
from pliant._review.counts import Tallies, object_figures
from pliant._review.estimates import Sample
from pliant._review.first_objects import _guessed_examples
from pliant._review.model import fit_model
from pliant._review.objects import scaling_of

FIRST_TILES = [f"{OLD}#288,0,128", f"{OLD}#96,128,128", f"{OLD}#0,0,128"]


@pytest.fixture
def tanks(farm):
    review = farm.review("tanks")
    review.answer({tile: tanks_in(tile) for tile in FIRST_TILES})
    return review


def assert_at(points, expected, tolerance=8):
    assert len(points) == len(expected)
    assert np.linalg.norm(np.array(points)[:, None] - expected, axis=-1).min(axis=0).max() <= tolerance


def test_a_few_clicks_find_the_rest_and_each_counts_once(tanks, tmp_path):
    predictions = tanks.predict()
    assert sum(map(len, predictions.values())) > len(TANKS)  # since the tiles overlap
    assert_at(predictions[f"{OLD}#192,0,128"], tanks_in(f"{OLD}#192,0,128"))

    tanks.export(tmp_path / "tanks.geojson")
    features = json.loads((tmp_path / "tanks.geojson").read_text())["features"]
    assert_at([[one["properties"][axis] for axis in ("column", "row")] for one in features], TANKS)
    assert_at([one["geometry"]["coordinates"] for one in features], [in_degrees(*tank) for tank in TANKS], 3e-4)
    assert sum(one["properties"]["decided_by"] == "person" for one in features) == 4


def test_with_every_tile_answered_the_count_is_exact_though_clicks_differ(tanks, tmp_path):
    rng = np.random.default_rng(0)
    for tile in tanks.audit(30, seed=0):
        tanks.answer({tile: [np.add(tank, rng.uniform(0, 2, 2)) for tank in tanks_in(tile)]})
    assert tanks.estimate()["count"] == (len(TANKS),) * 3
    assert tanks.summary()["predicted"]["objects"] == len(TANKS)
    tanks.export(tmp_path / "tanks.html")
    assert f"{len(TANKS)} objects are marked" in (tmp_path / "tanks.html").read_text()


def test_a_saved_review_finds_them_at_another_date_before_any_answer(farm, tanks, tmp_path):
    tanks.save(tmp_path / "tanks.review")
    later = farm.review("later", taught=tmp_path / "tanks.review", dates="2024")
    assert len(TANKS) <= later.summary()["predicted"]["objects"] <= len(TANKS) + 1  # the barn may look like one
    assert later.estimate()["count"] == (None, None, None)


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ([(5, 5)], "columns 288 to 416"),
        (True, "column and row of each"),
        ([300, 5], "column and row of each"),
        ([(300, np.nan)], "outside"),
    ],
)
def test_a_wrong_click_is_refused(farm, answer, reason):
    with pytest.raises(PliantError, match=reason):
        farm.review("tanks").answer({FIRST_TILES[0]: answer})


def test_answers_come_in_a_table_or_as_points(farm, cli, tmp_path):
    review = farm.review("tanks")
    cli("review", "next", "-c", farm.path, "tanks", "-n", 2, "--csv", tmp_path / "t.csv", "--sheet", tmp_path / "t.png")
    assert {"proposed:objects", "objects"} <= set(pd.read_csv(tmp_path / "t.csv"))
    pd.DataFrame({"image": FIRST_TILES[::2], "objects": ["330, 50; 400 90", "none"]}).to_csv(
        tmp_path / "a.csv", index=False
    )
    assert "Marked" in cli("review", "answer", "-c", farm.path, "tanks", tmp_path / "a.csv").out
    assert review.answers == {FIRST_TILES[2]: [], FIRST_TILES[0]: [(330, 50), (400, 90)]}

    review.undo()
    searched = shapely.Polygon([in_degrees(*corner) for corner in ((0, 0), (225, 0), (225, 129), (0, 129))])
    shapes = [searched, shapely.Point(in_degrees(*TANKS[0]))]
    features = [{"type": "Feature", "geometry": shape.__geo_interface__, "properties": {}} for shape in shapes]
    (tmp_path / "a.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    review.answer(tmp_path / "a.geojson")
    assert review.answers == {f"{OLD}#0,0,128": [], f"{OLD}#96,0,128": [TANKS[0]]}


def test_a_layer_of_questions_is_read_as_a_table_and_its_blank_tiles_say_nothing(farm, tanks, cli, tmp_path):
    before, path = tanks.answers, tmp_path / "asked.geojson"
    cli("review", "audit", "-c", farm.path, "tanks", "-n", 4, "--layer", path)
    with pytest.raises(PliantError, match="no answer yet"):
        tanks.answer(path)

    layer = json.loads(path.read_text())
    filled, empty, skipped, _ = (feature["properties"] for feature in layer["features"])
    column, row, _ = place_of(filled["image"])
    filled["objects"], empty["objects"], skipped["objects"] = f"{column + 5}, {row + 6}", "None", "skip"
    path.write_text(json.dumps(layer))
    tanks.answer(path)
    assert tanks.answers == before | {filled["image"]: [(column + 5, row + 6)], empty["image"]: []}


def filled_layer(farm, cli, path, **cells):
    """Write a layer that asks about one tile, fill in some of its cells, and return the tile's id."""
    cli("review", "next", "-c", farm.path, "tanks", "-n", 1, "--layer", path)
    layer = json.loads(path.read_text())
    (feature,) = layer["features"]
    feature["properties"] |= cells
    path.write_text(json.dumps(layer))
    return feature["properties"]["image"]


def test_a_layer_that_is_handed_in_again_undoes_no_correction(farm, cli, tmp_path):
    review = farm.review("tanks")
    tile = filled_layer(farm, cli, tmp_path / "asked.geojson", objects="none")
    review.answer(tmp_path / "asked.geojson")
    corrected = {tile: [place_of(tile)[:2]]}
    review.answer(corrected)
    assert review.answer(tmp_path / "asked.geojson").passed_over == 1
    assert review.answers == corrected


def test_a_layer_that_asked_about_other_pixels_is_refused(farm, cli, tmp_path):
    filled_layer(farm, cli, tmp_path / "asked.geojson", objects="none", version="v00000000")
    with pytest.raises(PliantError, match=r"has changed since asked\.geojson was written"):
        farm.review("tanks").answer(tmp_path / "asked.geojson")


def test_points_answer_the_tile_that_was_searched_and_not_its_neighbour(farm, tmp_path):
    shapes = [shapely.Point(in_degrees(*place)) for place in ((100, 20), (160, 20))]  # the first tile owns column 100
    features = [{"type": "Feature", "geometry": shape.__geo_interface__, "properties": {}} for shape in shapes]
    (tmp_path / "a.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    farm.review("tanks").answer(tmp_path / "a.geojson")
    assert farm.review("tanks").answers == {f"{OLD}#96,0,128": [(100, 20), (160, 20)]}


def test_tiles_that_mostly_repeat_one_another_are_not_asked_together(farm):
    """The last tile of each row and column is moved in from the edge, and so shares three quarters with another."""
    starts = np.array([place_of(key)[:2] for key in farm.review("tanks").next(6)])
    assert pdist(starts, "chebyshev").min() > 32


def test_the_report_marks_each_object_once_and_shows_its_scene(tanks):
    page = tanks.report().decode()
    assert f"with objects: {tanks.summary()['predicted']['images']} tiles" in page
    assert f"{OLD}. 2020-06-01" in page


@pytest.mark.full
def test_a_thing_that_every_image_has_gets_first_guesses_and_an_absent_one_none(data, tmp_path):
    (tmp_path / "photos").mkdir()
    for file in sorted((data / "ground/pools/images").iterdir())[:8]:
        shutil.copy(file, tmp_path / "photos")
    collection = pliant.Collection.create(tmp_path / "c.pliant")
    collection.index(tmp_path / "photos")
    pools, giraffes = (collection.review(word, plus=word, unit="object") for word in ("swimming pool", "giraffe"))
    assert pools.summary()["predicted"]["objects"] >= 8
    assert giraffes.summary()["predicted"]["objects"] == 0
    assert "found no object" in giraffes.summary()["notes"][0]


@pytest.mark.full
def test_objects_in_large_turned_photos_are_in_the_upright_file_s_pixels(empty, tmp_path):
    """Each photo is reduced, and stored on its side."""
    places = {"a.jpg": [(500, 200), (1800, 300)], "b.jpg": [(900, 330), (2200, 150)], "c.jpg": [(1400, 250)]}
    (tmp_path / "photos").mkdir()
    exif = Image.Exif()
    exif[0x0112] = 6
    for name, own in places.items():
        photo = Image.fromarray(picture(is_later=False)[:, 120:170, 100:180].transpose(1, 2, 0)).resize((2560, 500))
        for place in own:
            ImageDraw.Draw(photo).circle(place, 28, "red")
        photo.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "photos" / name, exif=exif)
    empty.index(tmp_path / "photos")
    review = empty.review("dots", plus="dot", unit="object")
    review.answer({name: places[name] for name in ("a.jpg", "b.jpg")})
    assert_at(review.predict()["c.jpg"], places["c.jpg"], 20)


@pytest.fixture
def boxed(empty, tmp_path):
    """Three photos of 160 by 120 pixels, with the same boxes in the layout of YOLO and in a file of COCO."""
    boxes = {"a": [(0, 20, 30, 40, 60), (1, 100, 10, 20, 20)], "b": [(1, 0, 0, 80, 60)], "c": [(0, 140, 100, 20, 20)]}
    coco = {"images": [], "annotations": [], "categories": [{"id": 0, "name": "cat"}, {"id": 1, "name": "dog"}]}
    for part in ("images", "labels"):
        (tmp_path / "set" / part).mkdir(parents=True)
    for number, (name, own) in enumerate(boxes.items()):
        detailed(number).save(tmp_path / f"set/images/{name}.png")
        lines = [f"{kind} {(x + w / 2) / 160} {(y + h / 2) / 120} {w / 160} {h / 120}" for kind, x, y, w, h in own]
        (tmp_path / f"set/labels/{name}.txt").write_text("\n".join(lines))
        coco["images"].append({"id": number, "file_name": f"{name}.png"})
        coco["annotations"] += [{"image_id": number, "category_id": kind, "bbox": box} for kind, *box in own]
    (tmp_path / "set/data.yaml").write_text("names: [cat, dog]\n")
    (tmp_path / "set/coco.json").write_text(json.dumps(coco))
    empty.index(tmp_path / "set")
    return empty


@pytest.mark.parametrize("file", ["data.yaml", "coco.json"])
def test_a_data_set_s_boxes_are_clicks_at_their_centres(boxed, tmp_path, file):
    review = boxed.review("cats", plus="cats", unit="object")
    review.answer(tmp_path / "set" / file)
    assert review.answers == {"images/a.png": [(40, 60)], "images/b.png": [], "images/c.png": [(150, 110)]}


def test_a_category_is_asked_for_where_the_words_name_none(boxed, tmp_path):
    review = boxed.review("pets", plus="puppy", unit="object")
    with pytest.raises(PliantError, match=r"Say which category.*'?cat'?, '?dog"):
        review.answer(tmp_path / "set/coco.json")
    review.answer(tmp_path / "set/coco.json", category="dog")
    assert review.answers["images/b.png"] == [(40, 30)]


@pytest.mark.full
def test_objects_that_are_far_larger_than_a_patch_are_found_once_each(empty, tmp_path):
    """At the file's own resolution, most of each disk is beyond the reach of its click, and is taught as a no."""
    rng = np.random.default_rng(0)
    places = {f"{number}.png": [tuple(rng.integers(150, 300, 2).tolist())] for number in range(5)}
    (tmp_path / "photos").mkdir()
    for name, (place,) in places.items():
        photo = Image.fromarray(rng.normal((170, 160, 110), 8, (448, 448, 3)).astype(np.uint8))
        ImageDraw.Draw(photo).circle(place, 140, "red")
        photo.save(tmp_path / "photos" / name)
    empty.index(tmp_path / "photos")
    review = empty.review("disks", plus="disk", unit="object")
    review.answer({name: places[name] for name in ("0.png", "1.png", "2.png")})
    with review._reviewing() as state:
        assert fit_model(empty.workspace, state).objects.zoom < 1
    for name in ("3.png", "4.png"):
        assert_at(review.predict()[name], places[name], 50)


def test_the_first_guesses_are_the_blobs_that_the_words_prefer_and_their_like():
    """Two kinds of thing lie on a rough ground, and only a few of them are judged."""
    rng = np.random.default_rng(0)
    kinds = 6 * rng.normal(size=(2, PATCH_WIDTH))
    places = {0: [(5, 5), (20, 6), (12, 22)], 1: [(25, 25), (4, 16), (14, 12)]}  # columns and rows

    def new_map():
        inputs = rng.normal(size=(30, 30, PATCH_WIDTH))
        for kind, own in places.items():
            for column, row in own:
                inputs[row - 1 : row + 2, column - 1 : column + 2] += kinds[kind]
        return PatchMap(inputs.astype(np.float32), *np.ones((2, 30, 30), bool), np.zeros(2), 1)

    def judge(blobs):
        return np.array([float((column, row) in places[0]) for _, column, row in blobs.tolist()])

    maps = [new_map() for _ in range(3)]
    scaling = scaling_of(maps[0].inputs.reshape(-1, PATCH_WIDTH))
    detector = Detector.fit(scaling, _guessed_examples(maps, scaling, judge))
    unseen = new_map()
    assert_at(detector.peaks(unseen.inputs, unseen.is_valid).found.places, places[0], 1)


@pytest.mark.parametrize("unit", ["cell", "object"])
def test_a_thing_that_seems_absent_starts_with_none(farm, monkeypatch, unit):
    def found(name, *, is_absent):
        monkeypatch.setattr(f"pliant._review.first_{unit}s.seems_absent", lambda *_: is_absent)
        return sum(map(bool, farm.review(name, plus="giraffe", dates="2020", unit=unit).predict().values()))

    assert found("present", is_absent=False) > 0
    assert found("absent", is_absent=True) == 0
    assert len(farm.review("absent").next(3)) == 3


def test_a_review_of_objects_has_one_thing_and_gives_no_labels(farm):
    with pytest.raises(PliantError, match="one thing"):
        farm.review("all", vocabulary={"kind": ["tank", "barn"]}, unit="object")
    with pytest.raises(PliantError, match="Labels are of whole images"):
        farm.review("tanks").adopt()
    with pytest.raises(PliantError, match="is of objects"):
        farm.review("tanks", unit="cell")


@pytest.mark.parametrize("recall", [0, 0.5, 1])
def test_the_count_s_interval_holds_however_bad_the_detector_is(recall):
    rng = np.random.default_rng(0)
    true = rng.poisson(4, 200) * (rng.random(200) < 0.2)
    matched = rng.binomial(true, recall)
    found = matched + rng.poisson(1 - recall, 200)
    held = []
    for _ in range(100):
        is_sampled = rng.permutation(200) < 30
        sample = Sample(np.zeros(200, int), 2, ~is_sampled, is_sampled, np.zeros(200, bool), is_sampled)
        figures = object_figures(sample, Tallies(found, true * is_sampled, matched * is_sampled))
        _, low, high = figures["count"]
        held.append(low <= true.sum() <= high)
    assert np.mean(held) >= 0.92
