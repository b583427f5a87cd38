import csv
import json

import numpy as np
import pytest
from helpers import read_report, sample

import pliant
from pliant._estimator import prediction
from pliant._estimator.labelled import LabelledImages

NAMES = {"a00": "<script>x</script>", "a01": "=cmd()", "a02": "$\\bad{$", "b00": "dog", "b01": "poodle", "a03": "red"}


def labelled(folder, model, sizes=(5, 6), seed=0):
    _, labels, _ = sample(sizes, 32, each=10, keep=0.95)
    X = sample(sizes, 32, each=10, keep=0.95, noise=0.8 + seed / 10)[0]
    collection = pliant.Collection.create(folder, model)
    columns = {
        name: [NAMES.get(value, value) for value in column]
        for name, column in zip("pqr", zip(*labels, strict=True), strict=False)
    }
    collection.add_vectors(X, [f"{n:04}" for n in range(len(X))], labels=columns)
    return collection


def test_fit_then_classify_files_and_a_collection(cli, collection, images, tmp_path):
    rows = "top.png,red,hat\ncats/a.png,red,cap\ncats/b.png,blue,hat\ndogs/a.png,blue,\n"
    (tmp_path / "t.csv").write_text("image,colour,type\n" + rows)
    fitted = cli(
        "fit", "-c", collection.path, "--labels", tmp_path / "t.csv", "-o", tmp_path / "m", "--set", "ridge=0.01"
    )
    assert "on 3 images: 2 colour × 2 type, with images of 3 of 4" in fitted.out
    assert "Left out 3 images" in fitted.err

    (images / "dogs/bad.png").touch()
    files = json.loads(
        cli("classify", "--composer", tmp_path / "m", images / "top.png", images / "dogs", "-k", 4, "--json").out
    )
    assert (len(files["images"]), len(files["skipped"])) == (4, 1)
    assert files["images"][0]["top"][0]["labels"] == {"colour": "red", "type": "hat"}
    assert [guess["labels"] for guess in files["images"][0]["top"] if not guess["seen"]] == [
        {"colour": "blue", "type": "cap"}
    ]

    stored = list(
        csv.DictReader(
            cli("classify", "--composer", tmp_path / "m", "-c", collection.path, "--csv", "-").out.splitlines()
        )
    )
    assert [(row["colour"], row["type"]) for row in stored[:3]] == [("red", "hat"), ("red", "cap"), ("blue", "hat")]
    (tmp_path / "only.csv").write_text("Type;Colour\nCAP;Blue\n")
    assert (
        cli(
            "classify", "--composer", tmp_path / "m", "-c", collection.path, "--candidates", tmp_path / "only.csv"
        ).out.count("blue")
        == 6
    )


def test_classify_gives_each_factor_s_probability_and_its_table_can_be_labels(cli, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(prediction, "COMPOSE_BLOCK", 7)  # so that there are several blocks of candidates
    collection = labelled(tmp_path / "c", tiny)
    composer = pliant.Composer().fit(collection)
    collection.remember(composer=composer)
    best = [image["top"][0] for image in json.loads(cli("classify", "-c", collection.path, "--json").out)["images"]]
    marginals = composer.predict_proba(collection).reshape(len(best), len(composer.primitives_[0]), -1).sum(axis=2)
    expected = [
        row[list(composer.primitives_[0]).index(one["labels"]["p"])] for row, one in zip(marginals, best, strict=True)
    ]
    assert [one["probabilities"]["p"] for one in best] == pytest.approx(expected, abs=1e-4)

    cli("classify", "-c", collection.path, "-k", 3, "--csv", tmp_path / "guesses.csv")
    assert collection.add_labels(tmp_path / "guesses.csv").factors == ["p", "q"]
    assert collection.labels["q"] == [one["labels"]["q"] for one in best]


def test_a_user_s_own_columns_of_rank_and_score_stay_factors(collection, tmp_path):
    (tmp_path / "cards.csv").write_text("image,rank,score,seen\ntop.png,ace,11,often\n")
    assert collection.add_labels(tmp_path / "cards.csv").factors == ["rank", "score", "seen"]


def test_classify_by_a_vocabulary(cli, drawings, tour, tmp_path):
    drawings.remember(vocabulary={"colour": ["red", "blue", "green", "yellow"], "object": ["star", "heart"]})
    cli("classify", "-c", drawings.path, "-k", 2, "--csv", tmp_path / "guesses.csv")
    rows = list(csv.DictReader((tmp_path / "guesses.csv").read_text().splitlines()))
    best = {row["image"]: row for row in rows if row["rank"] == "1"}
    assert (best["red-star-1.png"]["colour"], best["red-star-1.png"]["object"]) == ("red", "star")
    assert best["blue-telephone-1.png"]["object"] == "none of these"
    for row in rows:
        product = float(row["probability:colour"]) * float(row["probability:object"])
        assert product == pytest.approx(float(row["score"]), abs=1e-5)
        assert float(row["score"]) <= float(best[row["image"]]["score"])

    (tmp_path / "words.csv").write_text("colour\nred\nblue\ngreen\nyellow\n")
    file = tour.collection.parent / "images/green-heart-1.png"
    done = cli("classify", "-c", drawings.path, "--vocabulary", tmp_path / "words.csv", file, "--json")
    assert json.loads(done.out)["images"][0]["top"][0]["labels"] == {"colour": "green"}


def test_evaluate_gives_the_library_s_figures(cli, tiny, tmp_path):
    collection = labelled(tmp_path / "c", tiny)
    records = json.loads(
        cli("evaluate", "-c", collection.path, "--method", "gde", "--method", "pde", "--seed", 3, "--json").out
    )
    rows = np.transpose(list(collection.labels.values()))
    split = pliant.compositional_split(rows, seed=3)
    model = pliant.Composer("pde").fit(collection.vectors[split == "train"], rows[split == "train"], factors="pq")
    expected = pliant.evaluate(model, collection.vectors[split == "test"], rows[split == "test"], world="open", seed=3)
    assert records[3]["figures"] == expected.figures
    assert records[3]["difference"]["auc"][0] == records[3]["figures"]["auc"] - records[2]["figures"]["auc"]
    assert (
        cli("evaluate", "-c", collection.path, "--method", "pde", "--method", "prompts", "--modality", "text").status
        == 0
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit -c c -o m --factor colour", "Unknown factor 'colour'"),
        ("fit -c c -o m --set shrinkge=1", "Did you mean 'shrinkage'"),
        ("fit -c c -o m --split test", "No image is in the split 'test'"),
        ("fit -c c -o m --modality text", "made elsewhere"),
        ("fit -c c -o m --method gde --modality both", "temperature"),
        ("classify --composer absent -c c", "Cannot read the composer"),
        ("evaluate -c c --world half", "Unknown world"),
        ("evaluate -c c -k 0", "from 1 to 100"),
        ("study composition -c c -o report.pdf", ".html"),
        ("study composition -c c --factor p", "two factors"),
        ("study composition -c c -c c", "repeats"),
        ("study composition -c c --pair mossy,apple", "has the pair 'mossy,apple'"),
    ],
)
def test_mistakes(cli, tmp_path, monkeypatch, arguments, message):
    labelled(tmp_path / "c", "external:x")
    monkeypatch.chdir(tmp_path)
    done = cli(*arguments.split())
    assert done.status == 1
    assert message in done.err.splitlines()[-1]


@pytest.mark.full
def test_the_study_of_two_models(cli, tiny, tmp_path):
    first = labelled(tmp_path / "shop.pliant", tiny)
    second = labelled(tmp_path / "other", "external:second", seed=1)
    page = tmp_path / "out/r.html"
    assert (
        cli(
            "study", "composition", "-c", first.path, "-c", second.path, "-o", page, "--resamples", 20, "--best-of", 3
        ).status
        == 0
    )
    report = read_report(page)
    tables = report["tables"]
    assert {
        "classification",
        "curves",
        "sweeps",
        "scale",
        "best-of",
        "pliability",
        "tilt",
        "traces",
        "normality",
    } < tables.keys()
    assert [(row["dataset"], row["prompts"]) for row in tables["data"]] == [("shop", 30), ("shop", 0)]
    assert any("need prompts" in note for note in report["notes"])

    auc = {
        (r["method"], r["modality"], r["world"]): r["auc"] for r in tables["classification"] if r["model"] != "second"
    }
    assert len(auc) == 2 * 20
    assert tables["margins"][0]["text, open"] == auc["pde", "text", "open"] - auc["gde", "text", "open"]
    tuned = auc["gde, temperature tuned", "image and text", "closed"]
    assert tables["margins"][0]["image, closed"] == auc["pde", "image", "closed"] - tuned
    assert [row["gde (image)"] for row in tables["margins"]] == ["tuned", "untuned"]
    assert {row["method"] for row in tables["classification"] if row["source"] == "Pliant"} == {"joint"}
    table_9 = [row for row in tables["best-of-figures"] if row["model"] != "second" and row["world"] == "open"]
    assert [row["method"] for row in table_9[:5]] == ["prompts", "lde", "gde", "pde, default", "pde, best of 3"]
    assert table_9[3]["auc"] == auc["pde", "text", "open"]
    with_all = next(
        row for row in tables["few-images"] if (row["images"], row["method"]) == ("all", "joint with prompts")
    )
    assert with_all["closed auc"] == pytest.approx(auc["joint", "image and text", "closed"], abs=1e-6)
    assert "closed auc SD" in tables["few-images"][0]
    at_zero = next(r for r in tables["sweeps"] if (r["setting"], r["value"], r["modality"]) == ("eta", 0, "image"))
    assert at_zero["auc"] == pytest.approx(auc["gde", "image", "closed"], abs=1e-3)

    assert "&lt;script&gt;" in page.read_text()
    firsts = {row["first"] for row in csv.DictReader((tmp_path / "out/r-tables/tilt.csv").read_text().splitlines())}
    assert "'=cmd()" in firsts


def test_the_study_of_three_factors_with_only_the_data_set_s_prompts(cli, tiny, tmp_path):
    collection = labelled(tmp_path / "c", tiny, (3, 4, 4))
    page = tmp_path / "r.html"
    options = ["--prompts", "observed", "--no-sweeps", "--best-of", 1, "--resamples", 0, "--template", "{p}{q}{r}"]
    assert cli("study", "composition", "-c", collection.path, "-o", page, *options).status == 0
    report = read_report(page)
    rows = report["tables"]["classification"]
    assert "accuracy:r" in rows[0]
    assert [row["world"] for row in rows if row["method"] == "prompts"] == ["closed"]
    assert any("tilt needs exactly two" in note for note in report["notes"])


def test_the_study_truncates_long_prompts_and_draws_a_chosen_pair(tiny, tmp_path):
    collection = labelled(tmp_path / "c", tiny)
    first, second = (labels[0] for labels in collection.labels.values())
    options = {"sweeps": False, "best_of": 1, "resamples": 0}
    study = pliant.composition_study(collection, template="{p} {q} " + "x" * 50, pairs=f"{first},{second}", **options)
    assert study.tables["data"][0]["truncated"] == 30
    assert any("30 texts were too long" in note for note in study.notes)
    assert "the chosen pairs" in study._repr_html_()


def test_prompts_follow_the_table_s_order_and_splits_ignore_the_order_of_indexing(tmp_path):
    X, labels, _ = sample(each=6)
    splits = []
    for name, order in (("a", np.arange(len(X))), ("b", np.arange(len(X))[::-1])):
        collection = pliant.Collection.create(tmp_path / name, "external:x")
        columns = dict(zip(("state", "object"), np.transpose(labels)[:, order], strict=True))
        collection.add_vectors(X[order], order, labels=columns)
        found = LabelledImages.of(collection).with_splits(0)
        assert found.template == "an image of a {state} {object}"
        splits.append(dict(zip(found.ids, found.splits, strict=True)))
    assert splits[0] == splits[1]


def test_saved_composers_are_evaluated_with_what_they_can_score(cli, tiny, tmp_path):
    collection = labelled(tmp_path / "c", tiny, (3, 4, 4))
    saved = tmp_path / "m"
    rows = np.transpose(list(collection.labels.values()))
    for seed in (0, 1):
        train = pliant.compositional_split(rows, seed=seed) == "train"
        pliant.Composer().fit(collection.vectors[train], rows[train], factors="pqr").save(tmp_path / str(seed))
    done = cli("evaluate", "-c", collection.path, "--composer", tmp_path / "0", "--composer", tmp_path / "1", "--json")
    assert len(json.loads(done.out)) == 4
    assert "all images are evaluated" in done.err
    assert "not paired" in done.err
    assert (
        "needs labels with a split"
        in cli("evaluate", "-c", collection.path, "--composer", tmp_path / "0", "--method", "e").err
    )

    options = ["-c", collection.path, "--modality", "both", "--prompts", "observed", "--template", "{p}{q}{r}"]
    assert [record["world"] for record in json.loads(cli("evaluate", *options, "--json").out)] == ["closed"]
    cli("fit", *options, "-o", saved)
    assert "that have prompts" in cli("classify", "--composer", saved, "-c", collection.path).err
