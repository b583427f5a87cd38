"""The manual: its examples run, its links lead somewhere, and its generated pages are current."""

import math
import re
import shlex
import shutil

import numpy as np
import pytest
import stac
import tiny_models
import typer
from helpers import ROOT, sample, save_picture
from rasters import pixels, write

import pliant
from pliant._cli.app import app
from pliant._encoders import registry
from pliant._sources.datasets.registry import DATASETS, class_key
from pliant._studies.arithmetic import tirg
from tools import python_reference, tutorial

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Commands that never return, or that need what is not here.
PARSED_ONLY = re.compile(r"^pliant (serve|download)|--ray|mit-states|https://")
COLOURS = ["red", "blue", "green"]
TYPES = ["shirt", "jeans", "hat"]

DECIMAL = re.compile(r"-?\d+\.\d+")
DRAWING_NUMBER = re.compile(r"-\d\.png")
# CPUs with and without bfloat16 give slightly different vectors, and so slightly different scores.
RELATIVE_TOLERANCE = 0.1
ABSOLUTE_TOLERANCE = 0.05


@pytest.fixture(scope="module")
def long_context_model(tmp_path_factory):
    """A tiny model whose context holds the manual's longest prompts."""
    folder = tiny_models.write_clip(tmp_path_factory.mktemp("long-context"), context=128)
    return registry.resolve(str(folder))


@pytest.fixture
def workspace(tmp_path, monkeypatch, long_context_model):
    """Work in a folder with the files that the manual speaks of, and with a tiny default model."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(registry.MODELS, registry.DEFAULT_MODEL, long_context_model)
    monkeypatch.setattr(tirg, "TRAINING_STEPS", 10)

    names = ["shirt.jpg", "harbor/harbor03.jpg", *(f"{number}.jpg" for number in range(88))]
    label_rows = ["image,colour,type"]
    for number, name in enumerate(names):
        save_picture(tmp_path / "photos" / name, number)
        label_rows.append(f"{name},{COLOURS[number % 3]},{TYPES[number // 3 % 3]}")
    (tmp_path / "labels.csv").write_text("\n".join(label_rows))
    np.save(tmp_path / "vectors.npy", np.eye(len(names)))

    classes = [class_key(name) for name in DATASETS["ucm"].classes]
    for seed, name in enumerate(classes * 2):
        number = 3 + seed // len(classes)
        save_picture(tmp_path / f"ucm/{name}/{name}0{number}.jpg", seed)

    save_picture(tmp_path / "new-photos/a.jpg", 99)
    write(tmp_path / "scenes/a_20240701.tif", pixels(0, 300, 300))
    write(tmp_path / "scenes/a_20200701.tif", pixels(1, 300, 300))
    stac.save(tmp_path / "catalog.json", stac.sentinel(tmp_path, "item"))
    (tmp_path / "words.csv").write_text("colour,type\nred,shirt\nblue,jeans\n")
    (tmp_path / "filled.csv").write_text("image,colour,type\nshirt.jpg,red,shirt\n")
    (tmp_path / "edits.csv").write_text("image,factor,subtract,add\nshirt.jpg,colour,red,blue\n")
    (tmp_path / "probes.csv").write_text("reference,subtract,add,target\nharbor,water,runway,runway\n")
    return tmp_path


def examples(page):
    """Return the language and text of each example on a page. The Python reference's blocks are only signatures."""
    if page == python_reference.PAGE:
        return []
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def make_collection(name):
    """Create a collection that a page takes as given."""
    collection = pliant.Collection.create(name)
    if name.startswith(("ucm", "mine")):
        collection.index("ucm")
        collection.add_vectors(np.eye(32)[:1], [name], labels={"class": ["beach"]})
    else:
        collection.index("photos", labels="labels.csv")
    return collection


def parse_without_running(arguments):
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command = command.commands[arguments.pop(0)]
    command.make_context("pliant", arguments)


def check_command(line, workspace, cli):
    arguments = shlex.split(line, comments=True)[1:]
    if PARSED_ONLY.search(line):
        parse_without_running(arguments)
        return
    if arguments[0] not in ("index", "import"):
        for name in re.findall(r"-c (\S+)", line):
            if not (workspace / name).exists():
                make_collection(name)
    done = cli(*arguments)
    assert done.status == 0, f"{line}\n{done.err}"


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.stem)
def test_the_examples_run(page, workspace, cli):
    X, labels, _ = sample(dim=32, each=20)
    names = {"pliant": pliant, "X": X, "labels": np.array(labels), "collection": make_collection("given.pliant")}
    for language, text in examples(page):
        if language == "python":
            exec(text, names)
            continue
        for line in text.splitlines():
            if line.startswith("pliant "):
                check_command(line, workspace, cli)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            assert anchor in anchors(target)


def test_the_python_reference_is_current():
    assert python_reference.PAGE.read_text(encoding="utf-8") == python_reference.render_reference(), "run make docs"


def test_every_public_member_is_documented():
    assert python_reference.undocumented() == []


def test_every_fitted_attribute_of_a_composer_is_documented():
    X, labels, _ = sample()
    composer = pliant.Composer().fit(X, labels)
    fitted = {name for name in vars(composer) if name.endswith("_") and not name.startswith("_")}
    assert fitted <= python_reference.listed_attributes(pliant.Composer)


def wording(line):
    """Return a line of output without what varies between CPUs.

    That is its decimals, its column widths, and which of a combination's six drawings it names, since those nearly tie.
    """
    line = DRAWING_NUMBER.sub("-N.png", line)
    line = DECIMAL.sub("X", line)
    line = re.sub("─+", "─", line)
    return " ".join(line.split())


def assert_same_output(shown, actual):
    shown_lines = shown.splitlines()
    actual_lines = actual.splitlines()
    assert [wording(line) for line in shown_lines] == [wording(line) for line in actual_lines], "run make docs"
    for shown_number, actual_number in zip(DECIMAL.findall(shown), DECIMAL.findall(actual), strict=True):
        assert math.isclose(
            float(shown_number), float(actual_number), rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE
        ), "run make docs"


def test_the_tutorial_shows_the_real_output(tour, tmp_path):
    demo = shutil.copytree(tour.collection.parent, tmp_path / tutorial.DEMO_FOLDER)
    pliant.Collection.open(demo / "demo.pliant").index(demo / "images", replaces="images")  # embeds nothing
    shown = tutorial.PAGE.read_text(encoding="utf-8")

    assert_same_output(shown, tutorial.Session(tmp_path).replay(shown))
    for name in tutorial.PICTURE.findall(shown):
        assert name == tutorial.SCREENSHOT or (demo / name).exists()


def test_output_may_differ_in_its_last_digits_and_near_ties():
    assert_same_output("1   -3.69   red-heart-1.png", "1  -3.71  red-heart-3.png")


@pytest.mark.parametrize(
    "actual", ["1 -4.69 red-heart-1.png", "1 -3.69 red-star-1.png", "2 -3.69 red-heart-1.png", "1 -3.69", ""]
)
def test_any_other_difference_makes_output_stale(actual):
    with pytest.raises(AssertionError):
        assert_same_output("1 -3.69 red-heart-1.png", actual)
