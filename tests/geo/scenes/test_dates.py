"""Finding a scene's date in its tags and its path, and giving it one in a table."""

from pathlib import Path

import pandas as pd
import pytest
from helpers import counts
from rasters import RGB, pixels, write

from pliant import PliantError
from pliant._base.dates import days_of
from pliant._geo.scenes.dating import date_of

WRITTEN = {"TIFFTAG_DATETIME": "2024:01:05 00:00:00"}


@pytest.mark.parametrize(
    ("tags", "path", "date"),
    [
        ({"ACQUISITION_DATE": "2020-02-03", **WRITTEN}, "x_20190101.tif", "2020-02-03"),
        (WRITTEN, "backup-2022-01-01/a.tif", "2024-01-05"),
        ({}, "S2B_29RKH_20200219_0_L2A/B04.tif", "2020-02-19"),
        ({}, "m_3008601_ne_16_1_20171018.tif", "2017-10-18"),
        ({}, "tile_20201399_1203456789.tif", None),
        (WRITTEN, "ortho_2019.tif", "2019-01-01"),
        (WRITTEN, "ortho_2024.tif", "2024-01-05"),
        ({}, "Ortho2019-06.tif", "2019-06-01"),
        ({}, "dop10_2019_2600-1199_0.1_2056.tif", "2019-01-01"),
        (WRITTEN, "flights 2021/north/a.tif", "2021-01-01"),
        ({}, "2021/2019-06-14/a.tif", "2019-06-14"),
        ({}, "project-2021/scenes/north/a.tif", None),  # that folder is not the source's
        ({}, "ortho_15.06.2021.tif", "2021-06-15"),
        ({}, "ortho_202106.tif", "2021-06-01"),
        ({}, "June_2021.tif", "2021-06-01"),
        (WRITTEN, "DJI_2010.tif", "2024-01-05"),
        *(({}, f"{name}.tif", None) for name in ("TQ2015", "Natura2000/a", "row_2001_col_17", "18/2010/1995")),
        ({}, "change_2019_2023.tif", None),
        *(({}, f"{name}.tif", None) for name in ("x2000_y4000", "a_2000x1000", "dem_2000m", "epsg_2016", "a_2048")),
    ],
)
def test_dates(tags, path, date):
    assert date_of(tags, Path("/absent", path), own_folders=2) == date


def test_folders_of_year_month_and_day_are_one_date():
    assert date_of({}, Path("/absent/scenes/2019/06/15/1.tif"), own_folders=4) == "2019-06-15"


@pytest.mark.parametrize(
    ("cells", "days"),
    [
        (["4 March 2014", "2010.0", "Jun 2021"], ["2014-03-04", "2010-01-01", "2021-06-01"]),
        (["3/4/2023", "12/25/2023"], ["2023-03-04", "2023-12-25"]),
        (["3/4/2023", "25/12/2023"], ["2023-04-03", "2023-12-25"]),
        (["3/4/2023", "4/4/2023", "summer", "3/4/23", "2023-13-01"], [None, "2023-04-04", None, None, None]),
    ],
)
def test_a_column_of_dates_is_read_unless_its_order_is_in_doubt(cells, days):
    assert list(days_of(cells).values()) == days


@pytest.mark.parametrize(
    ("names", "years"),
    [
        (["tile_2000"], [None]),
        (["plot2003", "Patch-1999"], [None, None]),
        (["tile_2000", "tile_2001", "tile_2002"], [None, None, None]),
        (["tile_2019", "tile_2023"], ["2019", "2023"]),
        (["ortho_2019", "ortho_2020"], ["2019", "2020"]),
        (["tile_7_2019"], ["2019"]),
    ],
)
def test_the_number_of_a_tile_is_no_year(tmp_path, names, years):
    paths = [tmp_path / f"{name}.tif" for name in names]
    for path in paths:
        path.touch()
    assert [date_of({}, path) for path in paths] == [year and f"{year}-01-01" for year in years]


def dates(collection):
    return {stored.id: stored.scene.date for stored in collection.scenes.tiled()}


def test_years_in_names_make_a_pair_and_numbers_that_count_tiles_do_not(empty, folder):
    for seed, name in enumerate(["ortho_2019", "2023/ortho", "parts/tile_0", "parts/tile_2000"]):
        write(folder / f"{name}.tif", pixels(seed))
    empty.index(folder)
    assert dates(empty) == {
        "ortho_2019.tif": "2019-01-01",
        "2023/ortho.tif": "2023-01-01",
        "parts/tile_0.tif": None,
        "parts/tile_2000.tif": None,
    }
    assert len(empty.search(before="2019", after="2023", k=50)) > 0


@pytest.mark.parametrize("cell", ["2019-06-14", "14.06.2019", "20190614", "2019/6/14", pd.Timestamp("2019-06-14")])
def test_a_table_dates_a_scene(empty, folder, cell):
    write(folder / "north.tif", RGB)
    report = empty.index(folder, labels=pd.DataFrame({"image": ["north"], "Acquisition Date": [cell]})).labels
    assert (report.unmatched_rows, report.unlabelled_ids) == ([], [])
    assert set(empty.search(plus="field", dates="2019-06").dates) == {"2019-06-14"}


def test_a_table_s_date_outlasts_another_tiling_and_a_new_name_until_it_is_cleared(empty, folder):
    write(folder / "a_2016.tif", RGB)
    write(folder / "b_2023.tif", pixels(1))
    empty.index(folder)
    with pytest.raises(PliantError):
        empty.search(before="2019", after="2023")
    empty.add_labels(pd.DataFrame({"image": ["a_2016.tif"], "date": ["2019"]}))
    assert set(empty.search(before="2019", after="2023").before_dates) == {"2019-01-01"}

    (folder / "a_2016.tif").rename(folder / "c_2016.tif")
    empty.index(tile=24)
    assert dates(empty)["c_2016.tif"] == "2019-01-01"

    empty.add_labels(pd.DataFrame({"image": ["c_2016.tif"], "date": [""]}), clear_blanks=True)
    assert counts(empty.index()) == {"unchanged": 2}
    assert dates(empty)["c_2016.tif"] == "2016-01-01"


def test_a_table_s_date_outlasts_another_compression_and_not_another_picture(empty, folder):
    empty.index(write(folder / "a.tif", RGB), labels=pd.DataFrame({"image": ["a.tif"], "date": ["2020-03-04"]}))
    write(folder / "a.tif", RGB, compress="deflate")
    assert counts(empty.index()) == {"changed": 1}
    assert dates(empty) == {"a.tif": "2020-03-04"}

    write(folder / "a.tif", pixels(1))
    assert "loses the date that a table gave it" in str(empty.index().notes)
    assert dates(empty) == {"a.tif": None}


def test_a_date_that_could_be_read_in_two_ways_is_refused(empty, folder):
    empty.index(write(folder / "a.tif", RGB))
    with pytest.raises(PliantError, match="'01/02/2019', which is none, or could be read in two ways"):
        empty.add_labels(pd.DataFrame({"image": ["a.tif"], "date": ["01/02/2019"]}))
    assert dates(empty) == {"a.tif": None}
