"""Searching for change between two dates."""

import json

import numpy as np
import pytest
import rasterio
import shapely
from grids import cells, changing_ground, dated_collection, squares, write_geoparquet
from helpers import by_id, teach
from PIL import Image
from rasterio import Affine
from rasterio.vrt import WarpedVRT
from rasters import UTM, pixels, write

from pliant import PliantError

DATES = {"before": 2020, "after": 2024}
REBUILT = (250, 20, 30)
CHANGED = {"2024/7", "2024/33", "2024/58"}


@pytest.fixture
def ground(tmp_path):
    return dated_collection(tmp_path, "external:mine", changing_ground(), squares(100))


@pytest.fixture
def toys(drawings, tmp_path):
    """A drawing in each cell and year, under the real model. Most hearts of 2024 were hearts already."""
    vectors = by_id(drawings)
    objects = drawings.labels["object"]
    rng = np.random.default_rng(0)
    others = sorted(set(objects) - {"star", "heart"})
    pairs = [("star", "heart")] * 8 + [("heart", "star")] * 4 + [(others[0], "heart"), ("star", others[1])] * 3
    pairs += [("heart", "heart"), ("star", "star")] * 20 + [(other, other) for other in others] * 20

    def drawn(name):
        return vectors[rng.choice([key for key, label in zip(vectors, objects, strict=True) if label == name])]

    years = {year: [drawn(pair[side]) for pair in pairs] for side, year in enumerate((2020, 2024))}
    return dated_collection(tmp_path, drawings.model, years, squares(len(pairs)))


@pytest.mark.full
def test_words_find_what_was_one_thing_and_is_another(toys):
    wanted = {f"2024/{cell}" for cell in range(8)}
    hits = toys.search(**DATES, minus="star", plus="heart", templates="a drawing of a {}", k=8)
    assert (set(hits.ids), hits.method) == (wanted, "change")
    assert hits.before_ids == [key.replace("2024", "2020") for key in hits.ids]
    assert (set(hits.before_dates), set(hits.dates)) == ({"2020-06-01"}, {"2024-06-01"})
    assert set(toys.search(plus="heart", dates=2024, k=8).ids) != wanted

    backward = toys.search(**DATES, minus="heart", plus="star", templates="a drawing of a {}", k=4)
    assert set(backward.ids) == {f"2024/{cell}" for cell in range(8, 12)}


@pytest.mark.full
def test_a_change_that_did_not_happen_gets_a_low_confidence(toys):
    happened = toys.search(**DATES, minus="star", plus="heart")
    absent = toys.search(**DATES, minus="forest", plus="runway")
    assert absent.confidence < 0.5 < happened.confidence
    assert "Few tiles have clearly changed" in absent.reason


@pytest.mark.parametrize("shapes", [squares(100), shapely.points(*cells(100)), squares(100, west=179.955)])
def test_with_no_words_the_most_changed_come_first(tmp_path, shapes):
    hits = dated_collection(tmp_path, "external:mine", changing_ground(), shapes).search(**DATES, k=100)
    assert (set(hits.ids[:3]), len(hits)) == (CHANGED, 100)
    assert hits.scores[2] > 3 * hits.scores[3]
    assert hits.before_ids == [key.replace("2024", "2020") for key in hits.ids]


def test_an_example_finds_changes_of_its_own_kind(ground):
    assert ground.search(**DATES, like="2024/33", k=1).ids == ["2024/58"]  # both were the fourth kind of ground


def test_filters_apply_to_the_later_tile(ground):
    assert ground.search(**DATES, within=(20, 0.031, 21, 0.039), k=1).ids == ["2024/33"]


def test_a_tile_gets_the_latest_earlier_date_that_covers_it(tmp_path):
    years = changing_ground()
    years = {2019: years[2020][:90], 2020: years[2020][:50], 2024: years[2024]}
    hits = dated_collection(tmp_path, "external:mine", years, squares(100)).search(before="/2020", after=2024, k=100)
    dates = dict(zip(hits.ids, hits.before_dates, strict=True))
    assert (dates["2024/49"], dates["2024/50"], len(hits)) == ("2020-06-01", "2019-06-01", 90)
    assert hits.notes[0] == "10 of the 100 later tiles have no earlier tile, and are left out."


def old_ground():
    return pixels(1, 200, 200) // 8 + 100


@pytest.fixture
def town(empty, tmp_path):
    """The ground of 2020, and that of 2024 on a grid that is shifted by a quarter of a tile, with one tile rebuilt."""
    earlier = old_ground()
    later = earlier[:, 8:168, 8:168].copy()
    later[:, 64:96, 96:128] = np.reshape(REBUILT, (3, 1, 1))
    write(tmp_path / "first/town_20200601.tif", earlier)
    write(tmp_path / "s/town_20240601.tif", later, transform=UTM["transform"] @ Affine.translation(8, 8))
    return empty


@pytest.mark.parametrize("crs", ["EPSG:32631", "EPSG:3035", "EPSG:4326"])
def test_scenes_are_paired_across_grids_and_projections(town, tmp_path, crs):
    with rasterio.open(tmp_path / "first/town_20200601.tif") as first, WarpedVRT(first, crs=crs) as warped:
        write(tmp_path / "s/town_20200601.tif", warped.read(), crs=crs, transform=warped.transform)
    town.index(tmp_path / "s", tile="320m")

    hits = town.search(**DATES, k=99)
    assert (hits.ids[0], len(hits)) == ("town_20240601.tif#96,64,32", 25)
    earlier = town.search(plus="field", dates=2020, k=999, max_overlap=1)
    outlines = dict(zip(earlier.ids, map(shapely.geometry.shape, earlier.footprints), strict=True))
    for footprint, partner in zip(map(shapely.geometry.shape, hits.footprints), hits.before_ids, strict=True):
        most = max(footprint.intersection(outline).area for outline in outlines.values())
        assert footprint.intersection(outlines[partner]).area == pytest.approx(most, rel=1e-3)


def test_every_output_shows_both_dates(cli, town, tmp_path):
    town.index(tmp_path / "s", tmp_path / "first")
    search = ("search", "-c", town.path, "--before", "2020", "--after", "2024", "-k", 2)
    told = cli(*search, "--layer", tmp_path / "a.geojson", "--sheet", tmp_path / "pairs.png", "--csv", "-")
    header, first, _ = told.out.splitlines()
    assert header.endswith("date,before_id,before_date")
    assert first.endswith('2024-06-01,"first:town_20200601.tif#96,64,32",2020-06-01')
    layer = json.loads((tmp_path / "a.geojson").read_text())
    assert layer["features"][0]["properties"]["before_date"] == "2020-06-01"
    assert json.loads(cli(*search, "--json").out)["hits"][0]["before_date"] == "2020-06-01"

    def has_rebuilt_and_old_ground(sheet):
        colours = {colour for _, colour in Image.open(sheet).convert("RGB").getcolors(10**6)}
        old = old_ground()[:, 88, 120].astype(int)
        return [np.abs(np.array([*colours]) - one).sum(axis=1).min() <= 3 for one in (REBUILT, old)]

    assert has_rebuilt_and_old_ground(tmp_path / "pairs.png") == [True, True]


def test_pairs_without_pixels_do_not_keep_the_others_from_being_looked_into(town, tmp_path):
    town.index(tmp_path / "s", tmp_path / "first")
    dim = len(next(iter(by_id(town).values())))
    for year, vectors in changing_ground(dim=dim).items():
        ids = [f"{year}/{number}" for number in range(len(vectors))]
        columns = {"id": ids, "date": [f"{year}-06-01"] * len(ids), "vector": list(np.float32(vectors))}
        town.import_file(write_geoparquet(tmp_path / f"{year}.parquet", columns, squares(len(ids))))

    hits = town.search(**DATES, k=999)
    tiles = [hit for hit in hits.to_dict()["hits"] if "#" in hit["id"]]
    assert tiles[0]["id"] == "town_20240601.tif#96,64,32"
    assert tiles[0]["changed"]
    assert set([key for key in hits.ids if "#" not in key][:3]) == CHANGED


def test_tiles_of_different_sizes_are_said_to_look_like_change(town, tmp_path):
    town.index(tmp_path / "s")
    town.index(tmp_path / "first", tile=64)
    assert "differ in size" in town.search(**DATES).notes[0]


def test_a_review_of_change_asks_of_the_later_tiles(ground, tmp_path):
    review = ground.review("changed", **DATES)
    truth = {f"2024/{cell}": f"2024/{cell}" in CHANGED for cell in range(100)}
    teach(review, truth, rounds=2)
    assert ground.review("changed").predict() == truth
    review.export(tmp_path / "review.geojson")
    row = json.loads((tmp_path / "review.geojson").read_text())["features"][0]["properties"]
    assert (row["date"], row["before_date"]) == ("2024-06-01", "2020-06-01")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"before": 2020}, "needs two dates"),
        ({"before": 2024, "after": 2020}, "must end before"),
        ({"before": "2020/2024", "after": 2024}, "must end before"),
        ({"before": 2019, "after": 2024}, "dates are: 2020-06-01, 2024-06-01"),
        ({**DATES, "like": "2020/7"}, "must be a later tile"),
        ({**DATES, "method": "weicom"}, "has the methods auto and arithmetic"),
        ({**DATES, "plus": "houses"}, "external:mine"),
    ],
)
def test_a_bad_search_for_change_is_named(ground, query, message):
    with pytest.raises(PliantError, match=message):
        ground.search(**query)


def test_the_overlap_rule_says_what_it_passed_over(ground):
    hits = ground.search(like="2020/0", min_score=0.6)
    everything = ground.search(like="2020/0", min_score=0.6, max_overlap=1)
    (note,) = hits.notes
    assert f"{len(everything) - len(hits)} " in note and "--max-overlap 1" in note
    assert len(everything) > len(hits) and everything.notes == []
