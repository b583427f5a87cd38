import csv
import io
import json
import re

import numpy as np
import pytest
import typer
from helpers import PICTURES, ROOT, picture, python, save_picture
from PIL import Image

from pliant._cli.app import app


def test_index_json(cli, images, tiny, tmp_path):
    (images / "bad.jpg").touch()
    (tmp_path / "t.csv").write_text("image,mood\ntop.png,calm\nnone.png,sad\n")
    done = cli("index", images, "-c", tmp_path / "c", "--model", tiny, "--labels", tmp_path / "t.csv", "--json")
    report = json.loads(done.out)
    assert done.status == 0
    assert [report[name] for name in ("added", "changed", "moved", "removed", "unchanged")] == [6, 0, 0, 0, 0]
    assert report["skipped"] == [{"path": "bad.jpg", "reason": "the file is empty"}]
    for told in ("Skipped bad.jpg", "no image: 1: row 3 (none.png)", "no row: 5: cats/a.png"):
        assert told in done.err


def test_a_run_that_skips_every_file_fails(cli, tiny, tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/bad.jpg").touch()
    done = cli("index", tmp_path / "photos", "-c", tmp_path / "c", "--model", tiny)
    assert done.status == 1
    assert "Skipped bad.jpg: the file is empty" in done.err and "Nothing was indexed" in done.err


def test_search_gives_what_the_library_gives(cli, collection, images):
    done = cli(
        "search", "sand", "-c", collection.path, "--like", images / "top.png", "--unlike", "dogs/a.png",
        "--plus", "16:9::2", "--minus", "sea", "--alpha", "2", "--template", "a {}", "--where", "class=cats",
        "--where", "Class=dogs", "--path", "*.png", "-k", "3", "--json",
    )  # fmt: skip
    hits = collection.search(
        "sand", like="top.png", unlike="dogs/a.png", plus={"16:9": 2}, minus="sea", alpha=2, templates="a {}", k=3
    )
    assert json.loads(done.out) == hits.to_dict()
    assert {"method", "confidence", "hits"} <= hits.to_dict().keys()


def test_users_text_stays_text(cli, collection):
    nasty = ["=cmd()", "[red]x[/red]", 'a,"b"']
    collection.add_vectors(np.eye(32)[:3], nasty, labels={"score": ["+1", "\x1b[2J", "@x"]})
    table = cli("search", "-c", collection.path, "--like", "top.png").out
    assert all(key in table for key in nasty)
    assert "\x1b" not in table
    rows = list(
        csv.DictReader(io.StringIO(cli("search", "-c", collection.path, "--like", "top.png", "--csv", "-").out))
    )
    assert {(row["id"], row["label:score"]) for row in rows} >= {("'=cmd()", "'+1"), ('a,"b"', "'@x")}


def test_the_contact_sheet_shows_the_hits_and_survives_a_missing_file(cli, collection, images, tmp_path):
    first, second = collection.search(like="top.png").ids[:2]
    (images / second).unlink()
    assert cli("search", "-c", collection.path, "--like", "top.png", "--sheet", tmp_path / "s.png").status == 0
    sheet = Image.open(tmp_path / "s.png")
    for x, key in ((12 + 80, "top.png"), (208 + 80, first)):
        assert sheet.getpixel((x, 46 + 80)) == pytest.approx(picture(PICTURES.index(key)).getpixel((24, 20)), abs=12)


def test_info_models_and_forget(cli, collection):
    assert "class: 2 values on 5 items: cats, dogs" in cli("info", "-c", collection.path).out
    assert json.loads(cli("info", "-c", collection.path, "--json").out)["sources"][0]["files"] == 6
    verified = [model["name"] for model in json.loads(cli("models", "--json").out) if model["verified"]]
    assert verified == ["siglip-b16", "siglip2-b16"]
    assert "real weights" in cli("models").out
    assert cli("forget", "images", "-c", collection.path).out == "Forgot 6 files.\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("search -c c.pliant", "query is empty"),
        ("search -c nowhere x", "no collection at nowhere"),
        ("search -c c.pliant --like tpo.png", "Did you mean 'top.png'"),
        ("search -c c.pliant --plus a::b", "weight in 'a::b'"),
        ("search -c c.pliant x --where cats", "FACTOR=VALUE"),
        ("search -c c.pliant x -k many", "k must be a whole number"),
        ("search -c c.pliant x --sheet a.doc", ".png"),
        ("search -c c.pliant x --sheet images/top.png", "one of your images"),
        ("search -c c.pliant --like top.png --csv images", "Cannot write images"),
        ("search -c c.pliant x --runtime tpu", "Unknown runtime"),
        ("search --lik x", "--lik"),
        ("serch", "serch"),
        ("index images", "--collection"),
        ("index absent -c new", "does not exist"),
        ("index s3://bucket/a.tif -c new", "Give its https address"),
        ("index images -c new --labels absent.csv", "absent.csv"),
        ("index images -c images", "holds other files"),
        ("index images -c c.pliant --model clip-b32", "those of clip-b32"),
        ("index -c new", "no source yet"),
        ("import absent.npy -c new", "absent.npy"),
        ("demo images", "holds other things"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing_behind(cli, collection, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    done = cli(*arguments.split())
    assert done.status in (1, 2)
    assert done.out == ""
    (line,) = done.err.splitlines()
    assert message in line
    assert not (tmp_path / "new").exists()


def test_a_failed_labels_table_keeps_what_was_embedded(cli, tiny, tmp_path):
    save_picture(tmp_path / "in/a.png", 0)
    (tmp_path / "t.csv").write_text("image,mood\nb.png,calm\n")
    assert (
        cli("index", tmp_path / "in", "-c", tmp_path / "c", "--model", tiny, "--labels", tmp_path / "t.csv").status == 1
    )
    assert json.loads(cli("info", "-c", tmp_path / "c", "--json").out)["items"] == 1


def test_importing_pliant_loads_nothing():
    done = python("import sys, pliant; print({'numpy', 'torch', 'openvino', 'sklearn'} & set(sys.modules))")
    assert done.stdout == "set()\n"


def test_the_help_lists_every_command_once_under_a_heading(cli):
    shown = cli("--help").out
    listed = re.findall(r"^  (\w[\w-]*)  ", shown, re.MULTILINE)
    assert sorted(listed) == sorted(typer.main.get_command(app).commands)
    assert "\nLabel:\n  review " in shown


def test_the_command_reference_is_current(tmp_path):
    arguments = ["pliant._cli.app", "utils", "docs", "--name", "pliant", "--title", "Command reference"]
    python("from typer.cli import main; main()", *arguments, "--output", tmp_path / "cli.md", check=True)
    assert (ROOT / "docs/cli.md").read_text() == (tmp_path / "cli.md").read_text(), "run make docs"
