"""A damaged database is said to be damaged, and `pliant check` saves what is sound."""

import json
import random
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from helpers import ROOT, assert_same_items, save_picture

import pliant
from pliant._collection import checking

PAGE_SIZE = 32768
COUNT = 3000
SAMPLES = ("drawings", "reviewed", "placed", "kept", "parked-4", "parked-5", "parked-6")


def execute(collection, sql, *parameters):
    with closing(sqlite3.connect(collection.path / "collection.sqlite")) as db, db:
        return db.execute(sql, parameters).fetchall()


@pytest.fixture
def labelled(collection, tmp_path):
    (tmp_path / "labels.csv").write_text("image,colour\ntop.png,red\ncats/a.png,blue\n")
    collection.add_labels(tmp_path / "labels.csv")
    collection.review("pets", like="top.png").answer({"cats/a.png": True})
    collection.remember(vocabulary={"colour": ["red", "blue"]})
    return collection


@pytest.fixture
def large(tmp_path):
    """Its tables of labels, items and vectors each have several pages."""
    collection = pliant.Collection.create(tmp_path / "large.pliant", "external:mine")
    ids = [f"a-rather-long-name-{number:05}" for number in range(COUNT)]
    collection.add_vectors(
        np.random.default_rng(0).normal(size=(COUNT, 16)), ids, labels={"n": ["x", "y"] * (COUNT // 2)}
    )
    return collection


def repaired(cli, collection, *options):
    told = cli("check", "-c", collection.path, "--repair", "--json", *options)
    assert told.status == 0, told.err
    report = json.loads(told.out)
    assert cli("check", "-c", report["repaired"]).status == 0
    return pliant.Collection.open(report["repaired"]), report


def test_a_sound_collection_of_any_format_passes_and_is_copied_whole(cli, labelled, format_1):
    for sample in ROOT.glob("tests/released/format-[2-9]*.zip"):
        shutil.unpack_archive(sample, format_1)
    for collection in [labelled, *(pliant.Collection.open(format_1 / f"{name}.pliant") for name in SAMPLES)]:
        assert "is sound" in cli("check", "-c", collection.path).out
        copy, report = repaired(cli, collection)
        assert (report["damage"], report["dropped"]) == ([], {})
        assert_same_items(copy, collection)
        assert (copy.labels, copy.vocabulary, copy.reviews) == (
            collection.labels,
            collection.vocabulary,
            collection.reviews,
        )


@pytest.mark.parametrize("data", [np.full(32, np.nan, "<f4").tobytes(), bytes(128), b"short"])
def test_a_bad_vector_is_said_to_be_damage_and_is_embedded_again(cli, labelled, data):
    before = pliant.Collection.open(shutil.copytree(labelled.path, labelled.path.with_name("before")))
    execute(labelled, "UPDATE vectors SET data = ? WHERE item = (SELECT id FROM items WHERE key = 'cats/a.png')", data)
    told = cli("search", "-c", labelled.path, "--like", "top.png", "--plus", "red", "--method", "weicom")
    assert (told.status, "is damaged" in told.err, "pliant check" in told.err) == (1, True, True)
    assert cli("check", "-c", labelled.path).status == 1

    copy, report = repaired(cli, labelled)
    assert report["saved"] == {"labels": 2, "answers": 2, "reviews": 1, "items": 5}  # the example is an answer
    assert copy.index().added == 1
    assert_same_items(copy, before)
    assert copy.review("pets").answers == {"top.png": True, "cats/a.png": True}


@pytest.mark.parametrize("table", ["vectors", "labels"])
def test_the_rows_on_both_sides_of_a_lost_page_are_saved(cli, large, table):
    file = large.path / "collection.sqlite"
    content = bytearray(file.read_bytes())
    ((root,),) = execute(large, "SELECT rootpage FROM sqlite_schema WHERE name = ?", table)
    page = content[(root - 1) * PAGE_SIZE :]
    second_cell = int.from_bytes(page[14:16])
    start = (int.from_bytes(page[second_cell : second_cell + 4]) - 1) * PAGE_SIZE  # of the table's second leaf
    lost = int.from_bytes(content[start + 3 : start + 5])
    content[start : start + PAGE_SIZE] = bytes(PAGE_SIZE)
    file.write_bytes(content)

    _, report = repaired(cli, large)
    expected = (
        {"items": COUNT - lost, "labels": COUNT} if table == "vectors" else {"items": COUNT, "labels": COUNT - lost}
    )
    assert 0 < lost < COUNT / 2
    assert any(f"the table {table}" in clause for clause in report["damage"])
    assert {name: report["saved"][name] for name in expected} == expected


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"SQLite format", b"SQLite foRmat"),
        (b"CREATE TABLE labels", b"CREATE TAXLE labels"),
        (b"file_key TEXT", b"file_kez TEXT"),
        (b'"fingerprint": [', b'"fingerprint": <'),
    ],
)
def test_a_damaged_header_definition_or_card_loses_nothing(cli, labelled, old, new):
    before = (labelled.ids, labelled.labels, labelled.review("pets").answers)
    file = labelled.path / "collection.sqlite"
    assert old in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(old, new))
    damaged = file.read_bytes()

    copy, report = repaired(cli, labelled)
    assert report["damage"]
    assert (copy.ids, copy.labels, copy.review("pets").answers) == before
    assert file.read_bytes() == damaged


@pytest.mark.parametrize("lost", ["sqlite_schema", "items", "vectors"])
def test_a_lost_root_page_costs_no_row(cli, large, lost):
    before = (large.ids, large.labels, np.array(large.vectors))
    ((root,),) = execute(large, "SELECT rootpage FROM sqlite_schema WHERE name = ?", lost) or [(1,)]
    with (large.path / "collection.sqlite").open("r+b") as file:
        file.seek((root - 1) * PAGE_SIZE)
        file.write(bytes(PAGE_SIZE))
    copy, _ = repaired(cli, large)
    assert (copy.ids, copy.labels) == before[:2]
    assert np.array_equal(copy.vectors, before[2])


def zero_root_page(collection, name):
    ((root,),) = execute(collection, "SELECT rootpage FROM sqlite_schema WHERE name = ?", name)
    with (collection.path / "collection.sqlite").open("r+b") as file:
        file.seek((root - 1) * PAGE_SIZE)
        file.write(bytes(PAGE_SIZE))


def test_any_lost_page_is_found_and_costs_only_the_answers_on_it(cli, labelled, tiny, tmp_path):
    names = [name for (name,) in execute(labelled, "SELECT name FROM sqlite_schema WHERE rootpage > 0")]
    assert {"reviews", "sqlite_sequence"} < set(names)
    for name in set(names) - {"answers"}:
        damaged = pliant.Collection.open(shutil.copytree(labelled.path, tmp_path / f"{name}.pliant"))
        zero_root_page(damaged, name)
        assert cli("check", "-c", damaged.path).status == 1, name
        _, report = repaired(cli, damaged, "--model", tiny)
        assert report["saved"]["answers"] == 2, name


def test_a_review_whose_question_is_lost_goes_on_when_it_is_asked_again(cli, labelled):
    zero_root_page(labelled, "reviews")
    copy, _ = repaired(cli, labelled)
    assert copy.review("pets").answers == {"top.png": True, "cats/a.png": True}
    with pytest.raises(pliant.PliantError, match="Start it again"):
        copy.review("pets").predict()
    assert copy.review("pets", plus="pet").predict()["cats/a.png"] is True


@pytest.mark.parametrize("cut", [100, 20_000, 3 * PAGE_SIZE])
def test_a_file_that_was_cut_short_keeps_its_start(cli, large, cut):
    file = large.path / "collection.sqlite"
    file.write_bytes(file.read_bytes()[:-cut])
    copy, report = repaired(cli, large)
    assert len(copy) == COUNT and COUNT / 10 < report["saved"]["labels"] < COUNT


def test_deleted_rows_stay_deleted_and_the_latest_are_kept(cli, large):
    with closing(sqlite3.connect(large.path / "collection.sqlite", isolation_level=None)) as db:
        db.executescript("PRAGMA secure_delete = OFF; DELETE FROM labels; INSERT INTO labels VALUES ('a', 'b', 'c')")
        _, report = repaired(cli, large)  # while those changes are only in the log
    assert report["saved"]["labels"] == 1


def test_a_moved_collection_is_repaired_with_its_source(cli, tiny, images, tmp_path):
    shutil.copytree(images, tmp_path / "here/photos")
    pliant.Collection.create(tmp_path / "here/c.pliant", tiny).index(tmp_path / "here/photos")
    (tmp_path / "here").rename(tmp_path / "there")
    copy, _ = repaired(cli, pliant.Collection.open(tmp_path / "there/c.pliant"), tmp_path / "far/away.pliant")
    assert copy.index().unchanged == 6


def test_an_older_format_is_saved_without_being_migrated(format_1, tmp_path):
    expected = json.loads((format_1 / "expected.json").read_text())
    checking.repair(format_1 / "drawings.pliant", tmp_path / "new", None)
    copy = pliant.Collection.open(tmp_path / "new")
    assert (copy.ids, copy.labels, checking.check(copy.path)) == (expected["ids"], expected["labels"], [])


def test_an_audit_finds_its_own_images_when_they_are_embedded_again(cli, labelled, images):
    drawn = labelled.review("pets").audit(4, seed=0)
    execute(labelled, "UPDATE vectors SET data = x'00'")
    copy, _ = repaired(cli, labelled)
    copy.index()
    assert len(drawn) == 4 and copy.review("pets").summary()["awaiting_audit"] == drawn


def test_a_lost_model_must_be_named(cli, large):
    execute(large, "DELETE FROM meta WHERE key = 'model'")
    assert "--model" in cli("check", "-c", large.path, "--repair").err
    assert len(repaired(cli, large, "--model", "external:mine")[0].search(like=np.ones(16))) == 10


def test_a_repair_overwrites_nothing(cli, labelled):
    assert "not empty" in cli("check", "-c", labelled.path, "--repair", labelled.path).err


def test_an_error_in_a_sound_collection_is_not_called_damage(collection, images):
    def progress(stage, done, total):
        raise KeyError(stage)

    save_picture(images / "new.png", 50)
    with pytest.raises(KeyError):
        collection.index(progress=progress)


@pytest.mark.parametrize("seeds", [range(12), pytest.param(range(12, 250), marks=pytest.mark.full)])
def test_flipped_bytes_never_end_in_a_traceback(cli, labelled, tmp_path, seeds):
    sound = (labelled.path / "collection.sqlite").read_bytes()
    used = np.flatnonzero(np.frombuffer(sound, np.uint8)).tolist()
    commands = [
        ("info",),
        ("search", "--like", "top.png", "--sheet", tmp_path / "a.png"),
        ("search", "--like", "top.png", "--plus", "red", "--method", "weicom", "--where", "colour=blue"),
        ("review", "show", "pets"),
        ("export", tmp_path / "a.parquet"),
        ("index",),
    ]
    for seed in seeds:
        chance = random.Random(seed)
        content = bytearray(sound)
        for position in chance.sample(used, chance.choice([2, 20])):
            content[position] ^= chance.randrange(1, 256)
        folder = tmp_path / f"{seed}.pliant"
        folder.mkdir()
        (folder / "collection.sqlite").write_bytes(content)

        if cli("check", "-c", folder, "--repair", tmp_path / f"{seed}-new").status == 0:
            assert cli("check", "-c", tmp_path / f"{seed}-new").status == 0, seed
        for command in commands:
            assert cli(*command, "-c", folder).status in (0, 1), seed
        shutil.rmtree(folder)


def test_vectors_that_would_not_line_up_with_their_ids_are_not_exported(labelled, tmp_path):
    execute(labelled, "DELETE FROM vectors WHERE item = 2")
    with pytest.raises(pliant.PliantError, match="is damaged"):
        labelled.export(tmp_path / "out.npz")
