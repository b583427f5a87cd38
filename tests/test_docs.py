"""The manual's examples, run page by page in a folder that has the files they speak of, with a tiny model."""

import re
import shlex

import numpy as np
import pytest
import tiny_models
import typer
from helpers import ROOT, sample, save_picture
from rasters import pixels, write

import pliant
from pliant._cli.app import app
from pliant._encoders import registry
from pliant._sources.datasets.registry import DATASETS, class_key

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PARSED_ONLY = re.compile(r"^pliant (serve|download)|--ray|mit-states")  # they run on, or need what is not here
COLOURS, TYPES = ["red", "blue", "green"], ["shirt", "jeans", "hat"]


@pytest.fixture(scope="module")
def wordy(tmp_path_factory):
    return registry.resolve(str(tiny_models.write_clip(tmp_path_factory.mktemp("wordy"), context=128)))


@pytest.fixture
def workspace(tmp_path, monkeypatch, wordy):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(registry.MODELS, registry.DEFAULT_MODEL, wordy)
    names = ["shirt.jpg", "harbor/harbor03.jpg", *(f"{number}.jpg" for number in range(88))]
    for seed, name in enumerate(names):
        save_picture(tmp_path / "photos" / name, seed)
    for seed, name in enumerate(DATASETS["ucm"].classes * 2):
        save_picture(tmp_path / f"ucm/{class_key(name)}/{class_key(name)}0{3 + seed // 21}.jpg", seed)
    save_picture(tmp_path / "new-photos/a.jpg", 99)
    write(tmp_path / "scenes/a_20240701.tif", pixels(0, 300, 300))
    rows = [f"{name},{COLOURS[n % 3]},{TYPES[n // 3 % 3]}" for n, name in enumerate(names)]
    (tmp_path / "labels.csv").write_text("\n".join(["image,colour,type", *rows]))
    (tmp_path / "words.csv").write_text("colour,type\nred,shirt\nblue,jeans\n")
    (tmp_path / "edits.csv").write_text("image,factor,subtract,add\nshirt.jpg,colour,red,blue\n")
    (tmp_path / "probes.csv").write_text("reference,subtract,add,target\nharbor,water,runway,runway\n")
    np.save(tmp_path / "vectors.npy", np.eye(90))


def examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def provide(name):
    """A collection that the page takes as given."""
    collection = pliant.Collection.create(name)
    if name.startswith(("ucm", "mine")):
        collection.index("ucm")
        collection.add_vectors(np.eye(32)[:1], [name], labels={"class": ["beach"]})
    else:
        collection.index("photos", labels="labels.csv")
    return collection


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.stem)
def test_the_examples_run(page, workspace, cli, tmp_path):
    X, labels, _ = sample(dim=32, each=20)
    names = {"pliant": pliant, "X": X, "labels": np.array(labels), "collection": provide("given.pliant")}
    for language, text in examples(page):
        if language == "python":
            exec(text, names)
            continue
        for line in (line for line in text.splitlines() if line.startswith("pliant ")):
            words = shlex.split(line, comments=True)[1:]
            if PARSED_ONLY.search(line):
                command = typer.main.get_command(app)
                while hasattr(command, "commands"):
                    command = command.commands[words.pop(0)]
                command.make_context("pliant", words)
                continue
            for name in re.findall(r"-c (\S+)", line) if words[0] not in ("index", "import") else []:
                if not (tmp_path / name).exists():
                    provide(name)
            done = cli(*words)
            assert done.status == 0, f"{line}\n{done.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
