"""Cutting and drawing scenes. The tiny model's input, and so the usual tile, is 32 pixels."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio
from helpers import assert_same_items, by_id, counts, modules_after
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from rasterio import Affine
from rasters import drawn, pixels, serving, write

import pliant
from pliant import PliantError
from pliant._base.scene import Look, Scene
from pliant._sources.scenes.access import gdal
from pliant._sources.scenes.dates import date_of
from pliant._sources.scenes.describe import describe
from pliant._sources.scenes.tiling import Grid

RGB = pixels()
DEEP = RGB.astype("uint16") * 10


@pytest.fixture
def src(tmp_path):
    return tmp_path / "scenes"


@given(st.integers(1, 300), st.integers(1, 300), st.integers(8, 100), st.sampled_from([0, 0.25, 0.5, 3]))
def test_full_size_tiles_cover_the_scene(width, height, size, overlap):
    grid = Grid.over(Scene(width, height, Look((), ""), None, (), None), size, overlap)
    covered, tiles = np.zeros((height, width), bool), dict(grid)
    for part, (column, row, wide, high) in tiles.items():
        assert covered[row : row + high, column : column + wide].shape == (high, wide)
        assert grid.has(part)
        covered[row : row + high, column : column + wide] = True
    assert covered.all()
    assert len(tiles) == len(grid)
    assert len({window[2:] for window in tiles.values()}) == 1


def test_a_tile_is_embedded_as_its_pixels_would_be(empty, src):
    write(src / "a.tif", RGB)
    write(src / "chip.tif", RGB[:, :40, :44])
    Image.fromarray(RGB[:, 38:, 68:].transpose(1, 2, 0)).save(src / "plain.tif")
    report = empty.index(src)
    assert (counts(report), report.tiles_added, report.notes) == ({"added": 3}, 13, [])
    assert empty.ids[:5] == ["a.tif#0,0,32", "a.tif#32,0,32", "a.tif#64,0,32", "a.tif#68,0,32", "a.tif#0,32,32"]
    np.testing.assert_allclose(by_id(empty)["a.tif#68,38,32"], by_id(empty)["plain.tif"], atol=1e-5)
    assert empty.search(like="plain.tif", path="chip.tif").footprints[0]["type"] == "Polygon"
    assert not modules_after("index", "-c", empty.path) & {"rasterio", "openvino"}


@pytest.mark.parametrize(
    ("crs", "transform"),
    [("EPSG:3857", Affine(20, 0, 0, 0, -20, 8_399_738)), ("EPSG:4326", Affine(1.7921e-4, 0, 5, 0, -8.976e-5, 60))],
)
def test_metres_are_on_the_ground(empty, src, crs, transform):
    empty.index(write(src / "a.tif", RGB, crs=crs, transform=transform), tile="0.4km")
    assert empty.ids[0] == "a.tif#0,0,40"


NIR = np.concatenate([RGB, pixels(5)[:1]])
GREY = np.repeat(RGB[:1], 3, axis=0)
ROLES = rasterio.enums.ColorInterp


@pytest.mark.parametrize(
    ("values", "options", "bands", "expected", "note"),
    [
        (RGB[::-1], {"after": {"colorinterp": [ROLES.blue, ROLES.green, ROLES.red]}}, None, RGB, None),
        (RGB[::-1], {"after": {"descriptions": ["B02", "B03", "B04"]}, "photometric": "minisblack"}, None, RGB, None),
        (RGB, {"photometric": "minisblack"}, None, RGB, "is a guess"),
        (RGB, {"driver": "JP2OpenJPEG"}, None, RGB, "is a guess"),
        (NIR, {}, None, RGB, "near-infrared"),
        (NIR, {}, "4,1,2", NIR[[3, 0, 1]], "near-infrared"),
        (RGB[:1], {}, None, GREY, None),
        (RGB, {}, [1], GREY, None),
        (RGB, {"crs": None}, None, RGB, "no footprints"),
    ],
)
def test_bands(empty, src, values, options, bands, expected, note):
    name = "a.jp2" if "driver" in options else "a.tif"
    report = empty.index(write(src / name, values, **options), bands=bands)
    np.testing.assert_array_equal(drawn(empty, f"{name}#32,32,32"), expected[:, 32:64, 32:64])
    assert [note in told["note"] for told in report.notes] == [True] * bool(note)


def test_one_stretch_serves_like_scenes_and_stays(empty, src, tmp_path):
    write(src / "dark.tif", DEEP // 2)
    write(src / "light.tif", DEEP)
    empty.index(src)
    ((low, high),) = (recorded := empty.info()["sources"][0]["stretches"]).values()
    expected = ((DEEP[:, :32, :32] // 2 - low) / (high - low) * 255).clip(0, 255)
    assert np.abs(drawn(empty, "dark.tif#0,0,32") - expected).max() <= 0.51
    write(src / "glare.tif", DEEP * 20)
    empty.index()
    assert empty.info()["sources"][0]["stretches"] == recorded
    query = write(tmp_path / "query.tif", DEEP[:, :32, :32] // 2)
    hits = empty.search(like=query)
    assert (hits.ids[0], hits.scores[0]) == ("dark.tif#0,0,32", pytest.approx(1, abs=1e-5))
    empty.index(stretch="scene")
    assert np.abs(drawn(empty, "dark.tif#0,0,32") - drawn(empty, "glare.tif#0,0,32")).max() <= 1


def test_a_given_range_honours_scale_and_offset(empty, src):
    write(src / "raw.tif", DEEP + 1000, after={"scales": [1e-4] * 3, "offsets": [-0.1] * 3})
    write(src / "real.tif", (DEEP / 1e4).astype("float32"))
    empty.index(src, stretch=(0, 0.255))
    for name in ("raw", "real"):
        np.testing.assert_array_equal(drawn(empty, f"{name}.tif#0,0,32"), RGB[:, :32, :32])


LEFT = np.broadcast_to(np.arange(100) < 50, (70, 100))


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (np.where(LEFT, 65535, DEEP).astype("uint16"), {"nodata": 65535}),
        (np.where(LEFT, np.nan, DEEP).astype("float32"), {}),
        (np.where(LEFT, -3.4e38, DEEP[:1]).astype("float32"), {}),
        (np.concatenate([RGB, [np.where(LEFT, 0, 255)]]).astype("uint8"), {}),
        (RGB, {"mask": ~LEFT}),
        (RGB * ~LEFT, {}),
        (RGB * ~LEFT, {"compress": "jpeg"}),
    ],
    ids=["nodata", "NaN", "fill", "alpha", "mask", "black", "lossy black"],
)
def test_tiles_with_few_valid_pixels_are_left_out_and_counted(empty, src, values, options):
    report = empty.index(write(src / "a.tif", values, **options))
    assert (report.tiles_added, report.tiles_left_out) == (6, 6)
    assert empty.index(min_valid=0.3).tiles_added == 3
    assert drawn(empty, "a.tif#32,0,32")[:, :, :12].max() <= 8
    empty.index(min_valid=0.9)
    assert len(empty) == 6


def test_a_safe_folder_is_one_scene_without_its_clouds(empty, src):
    for product, extra in (("20210614T105031_N0300", 0), ("20230614T105031_N0509", 1000)):
        granule = src / f"S2A_MSIL2A_{product}_R051_T31UES_20230614T170001.SAFE/GRANULE/L2A_T31UES"
        start = f"T31UES_{product[:15]}"
        for band, values in zip(("B04", "B03", "B02", "B08"), NIR.astype("uint16") * 10 + extra, strict=True):
            for metres in (10, 20):
                write(granule / f"IMG_DATA/R{metres}m/{start}_{band}_{metres}m.jp2", values, "JP2OpenJPEG")
        write(granule / f"IMG_DATA/R10m/{start}_TCI_10m.jp2", RGB, "JP2OpenJPEG")
        write(granule / "QI_DATA/MSK_CLDPRB_20m.jp2", RGB[:1], "JP2OpenJPEG")
        classes = np.where(LEFT[::2, ::2], 9, 4).astype("uint8")
        write(
            granule / f"IMG_DATA/R20m/{start}_SCL_20m.jp2",
            classes,
            "JP2OpenJPEG",
            transform=Affine(20, 0, 5e5, 0, -20, 57e5),
        )
    report = empty.index(src, stretch="0,2550")
    assert (counts(report), report.tiles_left_out, report.notes) == ({"added": 2}, 12, [])
    assert empty.info()["dates"] == ["2021-06-14", "2023-06-14"]
    for key in (empty.ids[0], empty.ids[6]):
        assert key.endswith("_B04_10m.jp2#64,0,32")
        np.testing.assert_array_equal(drawn(empty, key), RGB[:, :32, 64:96])
    empty.index(bands="B08,B04,B03")
    np.testing.assert_array_equal(drawn(empty, empty.ids[0]), NIR[[3, 0, 1], :32, 64:96])


@pytest.mark.parametrize(("mission", "bands"), [("LC08", "432"), ("LT05", "321")])
def test_landsat(empty, src, mission, bands):
    product = f"{mission}_L2SP_199024_20110519_20200822_02_T1"
    for band, values in zip(f"{bands}7", NIR, strict=True):
        write(src / f"{product}_SR_B{band}.TIF", np.rint((values / 1000 + 0.2) / 2.75e-5).astype("uint16"))
    write(src / f"{product}_QA_PIXEL.TIF", np.where(LEFT, 0b1000, 0b1000000).astype("uint16"))
    report = empty.index(src, stretch=(0, 0.255))
    assert (counts(report), report.tiles_left_out, empty.info()["dates"][0]) == ({"added": 1}, 6, "2011-05-19")
    np.testing.assert_array_equal(drawn(empty, empty.ids[0]), RGB[:, :32, 64:96])
    write(src / f"{product}_SR_B2.TIF", DEEP[:1])
    assert counts(empty.index()) == {"changed": 1}


def test_pictures_that_are_only_named_like_bands_stay_apart(empty, src):
    src.mkdir()
    for well in (2, 3, 4):
        Image.fromarray(RGB[well - 2]).save(src / f"plate_B0{well}.tif")
    assert empty.index(src).added == 3


def vrt(*names):
    bands = (
        f'<VRTRasterBand dataType="Byte" band="{n}"><SimpleSource><SourceFilename relativeToVRT="1">{name}'
        "</SourceFilename><SourceBand>1</SourceBand></SimpleSource></VRTRasterBand>"
        for n, name in enumerate(names, 1)
    )
    return f'<VRTDataset rasterXSize="100" rasterYSize="70">{"".join(bands)}</VRTDataset>'


def test_a_vrt_stands_for_its_files(empty, src):
    for name, values in zip("rgb", RGB, strict=True):
        write(src / f"bands/{name}.tif", values)
    (src / "stack.vrt").write_text(vrt(*(f"bands/{name}.tif" for name in "rgb")))
    assert counts(empty.index(src)) == {"added": 1}
    np.testing.assert_array_equal(drawn(empty, "stack.vrt#0,0,32"), RGB[:, :32, :32])
    write(src / "bands/g.tif", RGB[0])
    assert counts(empty.index()) == {"changed": 1}


def test_a_local_file_never_reads_from_the_network(empty, src, tmp_path):
    write(tmp_path / "www/a.tif", RGB)
    with serving(tmp_path / "www") as (address, log):
        service = f"<GDAL_WMTS><GetCapabilitiesUrl>{address}/a.tif</GetCapabilitiesUrl></GDAL_WMTS>"
        write(src / "overviews.tif", RGB)
        files = {"curl.vrt": vrt(f"/vsicurl/{address}/a.tif"), "http.vrt": vrt(f"{address}/a.tif")}
        files |= {"nested.vrt": vrt("curl.vrt"), "loop.vrt": vrt("loop.vrt"), "service.vrt": vrt("service.jp2")}
        files |= {"service.jp2": service, "hidden.jp2": files["curl.vrt"], "overviews.tif.ovr": files["curl.vrt"]}
        for name, text in files.items():
            (src / name).write_text(text)
        assert counts(empty.index(src)) == {"skipped": 8}
    assert log == []


def test_an_address_is_read_in_ranges_with_retries(empty, tmp_path, tiny):
    noise = np.random.default_rng(0).integers(1, 256, (3, 512, 512), dtype="uint8")
    file = write(tmp_path / "www/a.tif", noise, "COG", blocksize=128, overviews="NONE")
    local = pliant.Collection.create(tmp_path / "local", tiny)
    local.index(file, tile=96)
    with serving(file.parent, lambda number, start: number in (0, 7, 8)) as (address, log):
        assert counts(empty.index(f"{address}/a.tif?signature=1", tile=96)) == {"added": 1}
        assert max(size for _, size in log) < file.stat().st_size / 2
        assert {path for path, _ in log} == {"/a.tif?signature=1"}
        assert counts(empty.index()) == {"unchanged": 1}
        assert "signature" not in json.dumps(empty.info())
        with pytest.raises(PliantError, match="404"):
            empty.index(f"{address}/none.tif")
        file.unlink()
        assert counts(empty.index()) == {"skipped": 1}
    assert_same_items(empty, local)


def test_an_address_can_be_read_while_the_main_thread_reads_a_local_file(src):
    write(src / "a.tif", RGB)
    with serving(src) as (address, _), gdal(str(src / "a.tif")), ThreadPoolExecutor() as pool:
        assert pool.submit(describe, f"{address}/a.tif").result()[0].width == 100


def test_a_corrupt_block_costs_its_tiles_only(empty, src):
    file = write(src / "a.tif", pixels(0, 128, 128), tiled=True, blockxsize=64, blockysize=64, compress="deflate")
    with rasterio.open(file) as scene:
        offset = int(scene.get_tag_item("BLOCK_OFFSET_1_0", "TIFF", 1))
    with file.open("r+b") as raw:
        raw.seek(offset)
        raw.write(b"\xff" * 200)
    (src / "b.tif").write_bytes(file.read_bytes()[:60])
    report = empty.index(src)
    assert {skip["path"] for skip in report.skipped} == {
        "b.tif",
        *(f"a.tif#{x},{y},32" for x in (64, 96) for y in (0, 32)),
    }
    assert (len(empty), counts(empty.index())) == (12, {"unchanged": 1, "skipped": 5})


@pytest.mark.parametrize(
    ("tags", "path", "date"),
    [
        (
            {"ACQUISITION_DATE": "2020-02-03", "TIFFTAG_DATETIME": "2024:01:01 00:00:00"},
            ["x_20190101.tif"],
            "2020-02-03",
        ),
        ({"TIFFTAG_DATETIME": "2024:01:05 00:00:00"}, ["backup-2022-01-01", "a.tif"], "2024-01-05"),
        ({}, ["S2B_29RKH_20200219_0_L2A", "B04.tif"], "2020-02-19"),
        ({}, ["m_3008601_ne_16_1_20171018.tif"], "2017-10-18"),
        ({}, ["tile_20201399_1203456789.tif"], None),
    ],
)
def test_dates(tags, path, date):
    assert date_of(tags, path) == date


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--tile 2", "from 8 to 8,192"),
        ("--tile wide", "metres as in 500m"),
        ("--overlap 0.95", "from 0 to 0.9"),
        ("--tile 16 --overlap 16", "nine tenths"),
        ("--bands 1,2", "one band, or three"),
        ("--bands 7,8,9", "no band 7, only 1 to 3"),
        ("--tile 1m", "is 0 of its pixels"),
        ("--stretch 5,1", "rising range"),
        ("--min-valid 2", "from 0 to 1"),
    ],
)
def test_a_bad_option_is_named_and_loses_nothing(cli, empty, src, option, message):
    empty.index(write(src / "a.tif", RGB))
    assert message in cli("index", "-c", empty.path, *option.split()).err
    assert len(empty) == 12


def test_the_sample_scenes(data, empty, tmp_path):
    report = empty.index(shutil.copytree(data / "scenes", tmp_path / "scenes"), tile=224)
    assert (counts(report), report.tiles_added, report.tiles_left_out) == ({"added": 7}, 169, 23)
    assert [note["path"] for note in report.notes] == ["uint16-nodata.tif"]
    assert all(drawn(empty, key).std() > 3 for key in empty.ids)


def test_a_corrupt_block_under_the_sample_of_alpha_costs_only_its_tiles(empty, src):
    values = np.concatenate([pixels(0, 192, 192), np.full((1, 192, 192), 255, "uint8")])
    file = write(src / "a.tif", values, tiled=True, blockxsize=64, blockysize=64, compress="deflate")
    with rasterio.open(file) as scene:
        offset = int(scene.get_tag_item("BLOCK_OFFSET_1_1", "TIFF", 1))
    with file.open("r+b") as raw:
        raw.seek(offset)
        raw.write(b"\xff" * 200)
    assert counts(empty.index(src)) == {"added": 1, "skipped": 4}


def test_a_vrt_that_crops_does_not_stand_for_its_file(empty, src):
    write(src / "a_20240101.tif", RGB)
    crop = '<SourceProperties RasterXSize="100" RasterYSize="70"/><SrcRect xOff="0" yOff="0" xSize="50" ySize="70"/>'
    (src / "crop.vrt").write_text(vrt("a_20240101.tif").replace("<SourceBand>", crop + "<SourceBand>"))
    assert empty.index(src).added == 2
    assert set(empty.search(plus="x", k=99, max_overlap=1).dates) == {"2024-01-01"}


def test_odd_scenes_are_noted(empty, src):
    write(src / "blank.tif", RGB * 0)
    write(src / "classes.tif", RGB[:1] // 52 + 1)
    write(src / "strip.tif", RGB[:, :10])
    notes = {note["path"]: note["note"] for note in empty.index(src, stretch=(1, 5)).notes}
    assert notes == {
        "blank.tif": "has no tile with enough valid pixels",
        "strip.tif": "is narrow, so its tiles have only 10 pixels",
    }
    assert drawn(empty, "classes.tif#0,0,32").max() > 60
