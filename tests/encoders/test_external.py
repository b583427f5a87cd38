"""A researcher's own model, as an object, as an installed package, and as a table of texts' vectors."""

import zlib
from importlib import metadata
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import read_report
from PIL import Image

import pliant

COLOURS = {"red": (220, 30, 30), "green": (30, 200, 60), "blue": (30, 40, 220)}
SHADES = {"bright": 1.0, "dark": 0.5, "dim": 0.75}


class Colours:
    """It sees an image's mean colour and brightness, and knows the names of some."""

    name = "colours"

    def __init__(self, turn=0):
        self.turn = turn
        self.sizes = set()

    def vector(self, colour, shade, seed):
        known = [*(np.divide(colour, np.linalg.norm(colour) + 1) - 0.4), shade - 0.75, 0.3]
        return np.roll([*known, *np.random.default_rng(seed).normal(0, 0.01, 11)], self.turn)

    def embed_images(self, images):
        self.sizes |= {image.size for image in images}
        means = [np.mean(image, axis=(0, 1)) for image in images]
        return [self.vector(mean, mean.max() / 220, zlib.crc32(mean.tobytes())) for mean in means]

    def embed_texts(self, texts):
        def named(text, table, default):
            return next((value for word, value in table.items() if word in text), default)

        return [
            self.vector(named(text, COLOURS, (1, 1, 1)), named(text, SHADES, 0.75), zlib.crc32(text.encode()))
            for text in texts
        ]


@pytest.fixture
def own(tmp_path):
    rows = []
    (tmp_path / "photos").mkdir()
    for number in range(90):
        colour, shade = list(COLOURS)[number % 3], list(SHADES)[number // 3 % 3]
        levels = tuple(int(level * SHADES[shade]) + number // 9 for level in COLOURS[colour])
        Image.new("RGB", (30, 20 + number % 2), levels).save(tmp_path / f"photos/{number}.png")
        rows.append({"image": f"{number}.png", "class": colour, "shade": shade})
    (tmp_path / "probes.csv").write_text("reference,subtract,add,target\nred,red,blue,blue\nblue,blue,green,green\n")
    collection = pliant.Collection.create(tmp_path / "own.pliant", Colours())
    collection.index(tmp_path / "photos", labels=pd.DataFrame(rows))
    return collection


@pytest.fixture
def imported(own, tmp_path):
    collection = pliant.Collection.create(tmp_path / "imported.pliant", "external:vectors")
    collection.add_vectors(own.vectors, own.ids, labels=own.labels)
    return collection


def colours_of(hits):
    return {labels["class"] for labels in hits.labels}


def table_of(texts):
    return dict(zip(texts, Colours().embed_texts(texts), strict=True))


def test_an_object_indexes_and_searches_and_gets_the_pictures_as_they_are(own, tmp_path):
    assert own.model == "external:colours"
    assert colours_of(own.search("blue")) == colours_of(own.search(like="0.png", minus="red", plus="blue")) == {"blue"}

    model = Colours()
    again = pliant.Collection.open(own.path, model)
    assert colours_of(again.search(like=Image.new("RGB", (50, 7), "green"))) == {"green"}
    again.embed_images([tmp_path / "photos/0.png", tmp_path / "photos/1.png", Image.new("RGB", (3000, 1400))])
    assert model.sizes == {(224, 224), (50, 7), (30, 20), (30, 21), (1500, 700)}


def test_without_its_model_a_collection_says_how_to_give_it(own, tmp_path):
    bare = pliant.Collection.open(own.path)
    assert colours_of(bare.search(like="0.png")) == {"red"}
    with pytest.raises(pliant.PliantError, match=r"cannot embed 'blue'.*remember --texts"):
        bare.search("blue")
    with pytest.raises(pliant.PliantError, match="model=my_model"):
        bare.embed_images(tmp_path / "photos/0.png")


def test_another_model_is_refused(own, imported, collection):
    with pytest.raises(pliant.PliantError, match="not the model"):
        pliant.Collection.open(own.path, Colours(turn=1))
    with pytest.raises(pliant.PliantError, match="Make another collection"):
        pliant.Collection.open(collection.path, Colours())
    narrow = SimpleNamespace(embed_images=lambda x: np.ones((len(x), 3)), embed_texts=lambda x: np.ones((len(x), 3)))
    with pytest.raises(pliant.PliantError, match="has 3 dimensions, and not 16"):
        pliant.Collection.open(imported.path, narrow)


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"embed_texts": None}, "with the methods embed_images and embed_texts"),
        ({"embed_texts": lambda texts: np.ones((1, 3))}, "images 16 dimensions, and texts 3"),
        ({"embed_texts": lambda texts: np.ones((2, 16))}, "2 vectors for 1 texts"),
        ({"embed_texts": lambda texts: np.full((1, 16), np.nan)}, "NaN"),
    ],
)
def test_a_faulty_model_makes_no_collection(tmp_path, methods, message):
    with pytest.raises(pliant.PliantError, match=message):
        pliant.Collection.create(tmp_path / "c", SimpleNamespace(embed_images=Colours().embed_images, **methods))
    assert not (tmp_path / "c").exists()


def test_an_installed_model_serves_the_command_line(cli, own, tmp_path, monkeypatch):
    def entry_points(group, name=None):
        is_asked = (group, name) == ("pliant.models", "colours")
        return [SimpleNamespace(name=name, load=lambda: Colours)] if is_asked else []

    monkeypatch.setattr(metadata, "entry_points", entry_points)
    path = tmp_path / "new.pliant"
    assert cli("index", tmp_path / "photos", "-c", path, "--model", "external:colours").status == 0
    assert f" {own.search('blue').ids[0]}" in cli("search", "-c", path, "blue").out


@pytest.mark.parametrize("form", ["dictionary", "npz", "parquet", "frame", "list in a cell", "decimal commas"])
def test_a_table_of_texts_lets_words_search(imported, own, tmp_path, form):
    table = table_of(["Red", "blue"]) | {"Red": table_of(["red"])["red"]}
    lists = pd.DataFrame({"text": list(table), "embedding": [vector.tolist() for vector in table.values()]})
    wide = pd.DataFrame(table).T.add_prefix("d").reset_index(names="Text")
    np.savez(tmp_path / "t.npz", texts=list(table), vectors=list(table.values()))
    lists.to_parquet(tmp_path / "t.parquet")
    lists.to_csv(tmp_path / "lists.csv")
    wide.assign(note="mine").sort_index(axis=1).to_csv(tmp_path / "wide.csv", sep=";", decimal=",", index=False)
    files = {"npz": "t.npz", "parquet": "t.parquet", "list in a cell": "lists.csv", "decimal commas": "wide.csv"}
    imported.remember(texts=tmp_path / files[form] if form in files else {"dictionary": table, "frame": wide}[form])

    edit = {"like": "0.png", "minus": "red", "plus": "blue"}
    hits = pliant.Collection.open(imported.path).search(**edit)
    assert hits.method == "arithmetic"
    assert hits.scores == pytest.approx(own.search(**edit, method="arithmetic").scores, abs=1e-5)


def test_texts_are_added_to_the_earlier_ones_and_a_vocabulary_needs_all_of_its_words(imported):
    vocabulary = {"colour": list(COLOURS)}
    imported.remember(texts=table_of(["blue"]))
    with pytest.raises(pliant.PliantError, match="cannot embed 'red', 'green'"):
        imported.search("blue", vocabulary=vocabulary)
    with pytest.raises(pliant.PliantError, match="lexicon needs the model itself"):
        imported.search("blue", method="lexicon")
    with pytest.raises(pliant.PliantError, match="3 dimensions where 16"):
        imported.remember(texts={"red": [1, 2, 3]})

    imported.remember(texts=table_of(["red", "green"]))
    hits = imported.search("blue", vocabulary=vocabulary)
    assert (hits.method, colours_of(hits)) == ("vocabulary", {"blue"})
    imported.remember(texts=False)
    assert imported.info()["remembers"] == []


@pytest.mark.parametrize(
    ("study", "table"),
    [
        (["arithmetic", "--probes", "probes.csv", "--no-tirg", "--samples", 5], "probes"),
        (["composition", "--prompts", "product", "--no-sweeps", "--best-of", 1], "classification"),
        (["edits", "--count", 6], "edits"),
    ],
)
def test_a_study_lists_all_the_texts_that_it_needs_and_then_runs(cli, imported, tmp_path, monkeypatch, study, table):
    monkeypatch.chdir(tmp_path)
    command = ["study", *study, "-c", imported.path, "--resamples", 0, "-o", "r.html"]
    first = cli(*command)
    assert (first.status, (tmp_path / "r.html").exists()) == (1, False)

    imported.remember(texts=table_of(first.out.splitlines()))
    assert cli(*command).status == 0
    assert read_report(tmp_path / "r.html")["tables"][table]


def test_both_papers_studies_run_on_imported_vectors_with_their_model(imported, tmp_path):
    opened = pliant.Collection.open(imported.path, Colours())
    study = pliant.arithmetic_study(opened, tmp_path / "probes.csv", tirg=False, samples=5, resamples=0)
    assert [row["target"] for row in study.tables["probes"]] == ["blue", "green"]
    study = pliant.composition_study(opened, sweeps=False, best_of=1, resamples=0)
    assert "text" in {row["modality"] for row in study.tables["classification"]}
