"""The arithmetic study as a whole, on tiny models and on the real data sets."""

import csv
import json
import shutil

import numpy as np
import pytest
from helpers import read_report
from tiny_models import import_or_skip

import pliant
from pliant._estimator.labelled import LabelledImages
from pliant._search.methods.registry import METHODS
from pliant._studies.arithmetic.run import Protocol, Run, success_rates

CLASSES = ["sea", "sand", "<script>", "=cmd()"]
PROBES = """Reference;Subtract;Add;Target;Difficulty
sea;sea;sand;SAND;easy
sand;sand;<script>;<script>;Very_Hard
=cmd();=cmd();sea;sea;easy
sea;sea;grass;=cmd();hard
"""
TINY_DIM = 32


def make_collection(folder, model, classes=CLASSES, each=12, seed=0):
    """Return a collection whose images lie around the vector of their class's name. probes.csv is written beside it."""
    collection = pliant.Collection.create(folder, model)
    labels = np.repeat(classes, each)
    noise = 0.05 * np.random.default_rng(seed).normal(size=(len(labels), TINY_DIM))
    vectors = collection.embed_texts(labels.tolist()) + noise
    ids = [f"{seed}-{number}" for number in range(len(labels))]
    collection.add_vectors(vectors, ids, labels={"class": labels})
    (folder.parent / "probes.csv").write_text(PROBES)
    return collection


def make_run(collection, **protocol):
    probes = collection.path.parent / "probes.csv"
    return Run(LabelledImages.of(collection), probes, ("d", "m"), Protocol(**protocol))


def column(rows, name):
    return [row[name] for row in rows]


@pytest.fixture
def tirg():
    """The module of the learned baseline, which imports torch."""
    import_or_skip("torch")
    from pliant._studies.arithmetic import tirg

    return tirg


@pytest.fixture
def study(cli, tmp_path):
    """A function that runs the study from the command line, and returns its JSON."""

    def run(*arguments, name="r.html"):
        done = cli("study", "arithmetic", *arguments, "-o", tmp_path / name, "--resamples", 50)
        assert done.status == 0, done.err
        return read_report(tmp_path / name)

    return run


@pytest.mark.parametrize("engine", ["numpy", "faiss"])
@pytest.mark.parametrize("method", [*METHODS, "auto"])
def test_the_study_measures_what_search_returns(tiny, tmp_path, method, engine):
    collection = make_collection(tmp_path / "c", tiny)
    if method in ("vocabulary", "composer"):
        probes = make_run(collection).probes
        words = {probe.add for probe in probes} | {probe.subtract for probe in probes}
        composer = pliant.Composer().fit(collection.vectors[: len(words)], sorted(words))
        collection.remember(vocabulary={"word": words}, composer=composer)

    run = make_run(collection, samples=3, engine=engine, alpha=1.5)
    ids = collection.ids
    confidences = iter(run.confidences(method))
    for probe, trial in zip(run.probes, run.trials(method), strict=True):
        assert len(trial.queries) == 3
        for query, neighbours in zip(trial.queries, trial.neighbours, strict=True):
            hits = collection.search(like=ids[query], minus=probe.subtract, plus=probe.add, method=method, alpha=1.5)
            assert hits.ids == [ids[neighbour] for neighbour in neighbours]
            assert hits.confidence == pytest.approx(next(confidences), abs=1e-3)


def test_tirg_never_trains_on_a_probe_s_pair(tirg, tiny, tmp_path):
    run = make_run(make_collection(tmp_path / "c", tiny))
    triplets = tirg.draw_triplets(run, seed=0)
    source_images, target_classes, target_images = triplets.T

    ordered_pairs = 4 * 3
    probed_pairs = 4
    assert len(triplets) == 3 * (ordered_pairs - probed_pairs)
    trained_pairs = set(zip(run.class_of_image[source_images], target_classes, strict=True))
    assert trained_pairs.isdisjoint((probe.reference, probe.target) for probe in run.probes)
    assert np.array_equal(run.class_of_image[target_images], target_classes)


def test_tirg_learns(tirg, tiny, tmp_path, monkeypatch):
    run = make_run(make_collection(tmp_path / "c", tiny))
    triplets = tirg.draw_triplets(run, seed=0)

    def success_after(steps):
        monkeypatch.setattr(tirg, "TRAINING_STEPS", steps)
        retrieve = tirg.make_retriever(run, tirg.train(run, triplets, seed=0), use_target_name=True)
        return success_rates(run.by_image(retrieve)).mean()

    assert success_after(150) > success_after(0) + 0.25  # the probes are pairs that it has not seen


def test_one_seed_gives_one_report_and_users_text_stays_text(study, tirg, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(tirg, "TRAINING_STEPS", 10)
    collection = make_collection(tmp_path / "c", tiny)
    arguments = ["-c", collection.path, "--probes", tmp_path / "probes.csv", "--samples", 5]
    report = study(*arguments)
    study(*arguments, "--engine", "faiss", name="again/r.html")
    for name in ("r.html", "r.json"):
        assert (tmp_path / name).read_bytes() == (tmp_path / "again" / name).read_bytes()

    tables = report["tables"]
    assert column(tables["probes"][:3], "centroid") == ["reached", "reached", "reached"]
    assert column(tables["difficulty"], "difficulty") == ["easy", "hard", "very hard"]
    assert column(tables["methods"], "method") == [*list(METHODS)[:5], "auto"]
    assert ["centroid SD" in row for row in tables["tirg"]] == [False, True, True]
    assert column(tables["confidence"], "calibration") == ["borrowed", "borrowed"]
    assert any("borrows the default model's" in note for note in report["notes"])
    quartiles, papers = tables["taxonomy"][:2]
    assert (papers["semantic"], papers["visual"]) == (0.5, quartiles["visual"])
    page = (tmp_path / "r.html").read_text()
    assert page.count("<h2>") == page.count('</h2>\n<p class="lead">')
    assert any("needs one data set indexed with four models" in note for note in report["notes"])

    probe_lines = (tmp_path / "r-tables/probes.csv").read_text(encoding="utf-8-sig").splitlines()
    assert "'=cmd()" in column(csv.DictReader(probe_lines), "reference")

    study(*arguments, "--no-tirg")
    assert not (tmp_path / "r-tables/tirg.csv").exists()


@pytest.mark.full
def test_four_models_on_two_data_sets(study, tiny, tmp_path):
    cells = {"a": "small,general", "b": "small,specialised", "c": "large,general", "d": "large,specialised"}
    labels = np.repeat(CLASSES, 4)
    name_vectors = make_collection(tmp_path / "names", tiny).embed_texts(labels.tolist())
    arguments = ["--probes", tmp_path / "probes.csv", "--no-tirg", "--samples", 2]
    for name, cell in cells.items():
        model = shutil.copytree(tiny, tmp_path / name)
        arguments += ["--cell", f"{name}={cell}"]
        noise_level = 0.55 if cell.startswith("small") else 0.05
        for seed in (0, 1):
            collection = pliant.Collection.create(tmp_path / f"set{seed}{name}", model)
            noise = noise_level * np.random.default_rng(seed).normal(size=name_vectors.shape)
            ids = [f"{seed}-{number}" for number in range(len(labels))]
            collection.add_vectors(name_vectors + noise, ids, labels={"class": labels})
            arguments += ["-c", collection.path]

    tables = study(*arguments)["tables"]
    small, large = np.reshape(column(tables["success"], "centroid"), (2, 4))
    assert tables["effects"][0]["effect"] == pytest.approx(large.mean() - small.mean())
    assert column(tables["summary"], "model") == ["a", "b", "c", "d"]
    assert column(tables["summary"], "data sets") == [2, 2, 2, 2]
    assert tables["geometry-correlation"][0]["collections"] == 8

    centroid = np.reshape(column(tables["success"], "centroid"), (4, 2))
    grid = [[row["set0a"], row["set1a"], row["mean"]] for row in tables["centroid-grid"]]
    with_mean_row = np.vstack([centroid, centroid.mean(axis=0)])
    np.testing.assert_allclose(grid, np.column_stack([with_mean_row, with_mean_row.mean(axis=1)]))
    easy = [row["centroid"] for row in tables["difficulty"] if (row["difficulty"], row["dataset"]) == ("easy", "set1a")]
    assert tables["difficulty-pooled"][0]["set1a"] == pytest.approx(np.mean(easy))
    assert sum(value for name, value in tables["bins-pooled"][0].items() if name.startswith("probes")) == 4 * 4
    for success, prediction in zip(tables["success"], tables["prediction"][::2], strict=True):
        assert 100 * prediction["failures"] / prediction["of"] == pytest.approx(100 - success["centroid"])


@pytest.mark.parametrize(
    ("classes", "each", "probe", "phrases"),
    [
        (["sea"], 5, "sea,waves,foam,sea", ["single class", "AUC is undefined", "no probe failed", "none to train on"]),
        (["sea", "sand"], 1, "sea,sea,sand,sand", ["one image", "AUC is undefined"]),
    ],
)
def test_degenerate_studies_say_so(study, tirg, tiny, tmp_path, monkeypatch, classes, each, probe, phrases):
    monkeypatch.setattr(tirg, "TRAINING_STEPS", 2)
    collection = make_collection(tmp_path / "c", tiny, classes, each)
    (tmp_path / "probes.csv").write_text(f"reference,subtract,add,target\n{probe}\n")
    report = study("-c", collection.path, "--probes", tmp_path / "probes.csv")
    notes = " ".join(report["notes"])
    for phrase in phrases:
        assert phrase in notes
    assert report["tables"]["prediction"][0]["auc"] is None


def test_failed_probes_are_pictured(study, collection, tmp_path):
    (tmp_path / "probes.csv").write_text("reference,subtract,add,target\ncats,a,b,dogs\n")
    report = study("-c", collection.path, "--probes", tmp_path / "probes.csv", "--no-tirg", "--alpha", 0)
    assert report["tables"]["failed-probes"][0]["query"].startswith("cats/")
    assert (tmp_path / "r.html").read_text().count("% of the images succeed.</figcaption>") == 1


def test_look_alikes_and_successes_are_pictured(study, collection, tmp_path):
    (tmp_path / "probes.csv").write_text("reference,subtract,add,target\ncats,a,b,cats\n")
    report = study("-c", collection.path, "--probes", tmp_path / "probes.csv", "--no-tirg", "--alpha", 0, "-k", 1)
    assert report["tables"]["look-alikes"][0]["first"] == "cats"
    page = (tmp_path / "r.html").read_text()
    assert "<figcaption>Figure 1" in page
    assert ("<figcaption>Figure 2(a)" in page) == (report["tables"]["success"][0]["per image"] >= 50)


def test_a_template_that_makes_a_text_too_long_is_truncated(study, tiny, tmp_path):
    collection = make_collection(tmp_path / "c", tiny)
    (tmp_path / "probes.csv").write_text(f"reference,subtract,add,target\nsea,sea,{'s' * 30},sand\n")
    report = study("-c", collection.path, "--probes", tmp_path / "probes.csv", "--no-tirg", "--samples", 2)
    assert any("2 texts were too long" in note for note in report["notes"])


def test_an_unknown_class_gets_its_row_and_the_nearest(cli, tiny, tmp_path):
    collection = make_collection(tmp_path / "c", tiny)
    (tmp_path / "probes.csv").write_text(PROBES + "\nsnad;a;b;sea;easy\n")
    done = cli("study", "arithmetic", "-c", collection.path, "--probes", tmp_path / "probes.csv")
    assert "row 7: there is no class 'snad'. The nearest is 'sand'." in done.err


def test_classes_of_no_known_data_set_need_a_table_of_probes(cli, tiny, tmp_path):
    collection = make_collection(tmp_path / "c", tiny)
    assert "no probes for them" in cli("study", "arithmetic", "-c", collection.path).err


@pytest.mark.full
@pytest.mark.parametrize("source", ["vectors", "images"])
@pytest.mark.parametrize("name", ["ucm", "eurosat"])
def test_the_expected_figures(data, study, tmp_path, name, source):
    collection = pliant.Collection.create(tmp_path / "c", runtime="auto")
    if source == "images":
        assert not collection.index(data / name / "images").skipped
    else:
        collection.import_file(data / name / "vectors.npy", ids=data / name / "labels.csv")
    tables = study("-c", collection.path, "--samples", "all", "--no-tirg")["tables"]
    expected = json.loads((data / name / "expected.json").read_text())
    assert len(tables["probes"]) == expected["probes"]

    one_probe = 100 / expected["probes"] + 0.1  # in percent, with room for the expected figure's rounding
    for alpha, success in expected["centroid_success_by_alpha"].items():
        assert tables["alpha"][0][f"α = {alpha}"] == pytest.approx(success, abs=one_probe)
    text_only = next(row for row in tables["methods"] if row["method"] == "text")
    assert text_only["centroid"] == pytest.approx(expected["centroid_success_text_only"], abs=one_probe)
    assert tables["success"][0]["per image"] == pytest.approx(expected["per_image_success"], abs=2)

    by_centroid, by_image = tables["prediction"]
    assert [by_image["least score"], by_image["most"]] == pytest.approx(expected["entanglement_range"], abs=0.01)
    assert by_centroid["auc"] == pytest.approx(expected["entanglement_auc_centroid"], abs=0.05)
    assert by_image["auc"] == pytest.approx(expected["entanglement_auc_per_image"], abs=0.05)

    assert column(tables["confidence"], "held out") == ["no" if name == "ucm" else "yes"] * 2

    geometry = tables["geometry"][0]
    assert geometry["separation"] == pytest.approx(expected["separation"], abs=0.01)
    assert geometry["uniformity"] == pytest.approx(expected["uniformity"], abs=0.01)
