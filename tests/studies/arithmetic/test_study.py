import csv
import json
import shutil

import numpy as np
import pytest
from helpers import read_report

import pliant
from pliant._estimator.labelled import LabelledImages
from pliant._search.methods.registry import METHODS
from pliant._studies.arithmetic import tirg
from pliant._studies.arithmetic.failures import Taxonomy
from pliant._studies.arithmetic.probe_tables import Probe
from pliant._studies.arithmetic.run import Protocol, Run, rates

CLASSES = ["sea", "sand", "<script>", "=cmd()"]
PROBES = """Reference;Subtract;Add;Target;Difficulty
sea;sea;sand;SAND;easy
sand;sand;<script>;<script>;Very_Hard
=cmd();=cmd();sea;sea;easy
sea;sea;grass;=cmd();hard
"""


def make(folder, model, classes=CLASSES, each=12, seed=0):
    """Each class's images lie around the vector of its name."""
    collection = pliant.Collection.create(folder, model)
    members = np.repeat(classes, each)
    vectors = collection.embed_texts(members.tolist()) + 0.05 * np.random.default_rng(seed).normal(
        size=(len(members), 32)
    )
    collection.add_vectors(vectors, [f"{seed}-{n}" for n in range(len(members))], labels={"class": members})
    (folder.parent / "probes.csv").write_text(PROBES)
    return collection


@pytest.fixture
def study(cli, tmp_path):
    def run(*arguments, name="r.html"):
        done = cli("study", "arithmetic", *arguments, "-o", tmp_path / name, "--resamples", 50)
        assert done.status == 0, done.err
        return read_report(tmp_path / name)

    return run


def run_of(collection, **protocol):
    return Run(LabelledImages.of(collection), collection.path.parent / "probes.csv", ("d", "m"), Protocol(**protocol))


@pytest.mark.parametrize("engine", ["numpy", "faiss"])
@pytest.mark.parametrize("method", [*METHODS, "auto"])
def test_the_study_measures_what_search_returns(tiny, tmp_path, method, engine):
    collection = make(tmp_path / "c", tiny)
    if method in ("vocabulary", "composer"):
        words = {word for probe in run_of(collection).probes for word in (probe.add, probe.subtract)}
        composer = pliant.Composer().fit(collection.vectors[: len(words)], sorted(words))
        collection.remember(vocabulary={"word": words}, composer=composer)
    run, ids = run_of(collection, samples=3, engine=engine, alpha=1.5), collection.ids
    confidences = iter(run.confidences(method))
    for probe, trial in zip(run.probes, run.trials(method), strict=True):
        assert len(trial.queries) == 3
        for query, neighbours in zip(trial.queries, trial.neighbours, strict=True):
            hits = collection.search(like=ids[query], minus=probe.subtract, plus=probe.add, method=method, alpha=1.5)
            assert hits.ids == [ids[place] for place in neighbours]
            assert hits.confidence == pytest.approx(next(confidences), abs=1e-3)


def test_the_taxonomy_tests_in_order():
    texts, images = np.eye(5), np.eye(5)
    texts[2, 1] = images[2, 1] = images[3, 0] = 0.9
    taxonomy, probe = Taxonomy(texts, images, 0.5, 0.5), Probe(0, "", "", 1, "")
    assert [taxonomy.kind(probe, found) for found in (0, 2, 3, 4)] == [
        "no effect",
        "entanglement",
        "structural confusion",
        "other",
    ]


def test_tirg_learns_and_never_trains_on_a_probe_s_pair(tiny, tmp_path, monkeypatch):
    run = run_of(make(tmp_path / "c", tiny))
    rows = tirg.triplets(run)
    assert len(rows) == 3 * (4 * 3 - 4)
    assert not {(run.members[image], target) for image, target, _ in rows} & {
        (p.reference, p.target) for p in run.probes
    }
    assert np.array_equal(run.members[rows[:, 2]], rows[:, 1])
    monkeypatch.setattr(tirg, "_STEPS", 150)
    trained = rates(run.by_image(tirg._searching(run, tirg.train(run, rows), by_name=True))).mean()
    monkeypatch.setattr(tirg, "_STEPS", 0)
    assert trained > 0.5 + rates(run.by_image(tirg._searching(run, tirg.train(run, rows), by_name=True))).mean()


def test_one_seed_gives_one_report_and_users_text_stays_text(study, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(tirg, "_STEPS", 10)
    arguments = ["-c", make(tmp_path / "c", tiny).path, "--probes", tmp_path / "probes.csv", "--samples", 5]
    report = study(*arguments)
    study(*arguments, "--engine", "faiss", name="again/r.html")
    for name in ("r.html", "r.json"):
        assert (tmp_path / name).read_bytes() == (tmp_path / "again" / name).read_bytes()
    tables = report["tables"]
    assert [row["centroid"] for row in tables["probes"][:3]] == ["reached"] * 3
    assert [row["difficulty"] for row in tables["difficulty"]] == ["easy", "hard", "very hard"]
    assert [row["method"] for row in tables["methods"]] == [*list(METHODS)[:5], "auto"]
    assert len(tables["tirg"]) == 3
    assert any("needs one data set indexed with four models" in note for note in report["notes"])
    rows = csv.DictReader((tmp_path / "r-tables/probes.csv").read_text(encoding="utf-8-sig").splitlines())
    assert "'=cmd()" in [row["reference"] for row in rows]
    study(*arguments, "--no-tirg")
    assert not (tmp_path / "r-tables/tirg.csv").exists()


def test_four_models_on_two_data_sets(study, tiny, tmp_path):
    arguments = ["--probes", tmp_path / "probes.csv", "--no-tirg", "--samples", 2]
    for name, cell in zip(
        "abcd", ["small,general", "small,specialised", "large,general", "large,specialised"], strict=True
    ):
        model = shutil.copytree(tiny, tmp_path / name)
        arguments += ["--cell", f"{name}={cell}"]
        for seed in (0, 1):
            collection = pliant.Collection.create(tmp_path / f"set{seed}{name}", model, runtime="torch-cpu")
            members = np.repeat(CLASSES, 4)
            noise = (0.05 + 0.5 * cell.startswith("small")) * np.random.default_rng(seed).normal(size=(16, 32))
            vectors = make(tmp_path / f"m{seed}{name}", tiny).embed_texts(members.tolist()) + noise
            collection.add_vectors(vectors, [f"{seed}-{n}" for n in range(16)], labels={"class": members})
            arguments += ["-c", collection.path]
    tables = study(*arguments)["tables"]
    success = np.array([row["centroid"] for row in tables["success"]]).reshape(2, 2, 2)
    assert tables["effects"][0]["effect"] == pytest.approx(success[1].mean() - success[0].mean())
    assert [(row["model"], row["data sets"]) for row in tables["summary"]] == [(name, 2) for name in "abcd"]
    assert tables["geometry-correlation"][0]["collections"] == 8


@pytest.mark.parametrize(
    ("classes", "each", "probe", "notes"),
    [
        (["sea"], 5, "sea,waves,foam,sea", ["single class", "AUC is undefined", "no probe failed", "none to train on"]),
        (["sea", "sand"], 1, "sea,sea,sand,sand", ["one image", "AUC is undefined"]),
    ],
)
def test_degenerate_studies_say_so(study, tiny, tmp_path, monkeypatch, classes, each, probe, notes):
    monkeypatch.setattr(tirg, "_STEPS", 2)
    collection = make(tmp_path / "c", tiny, classes, each)
    (tmp_path / "probes.csv").write_text(f"reference,subtract,add,target\n{probe}\n")
    report = study("-c", collection.path, "--probes", tmp_path / "probes.csv")
    assert all(note in " ".join(report["notes"]) for note in notes)
    assert report["tables"]["prediction"][0]["auc"] is None


def test_failed_probes_are_pictured(study, collection, tmp_path):
    (tmp_path / "probes.csv").write_text("reference,subtract,add,target\ncats,a,b,dogs\n")
    report = study("-c", collection.path, "--probes", tmp_path / "probes.csv", "--no-tirg", "--alpha", 0)
    assert report["tables"]["failed-probes"][0]["query"].startswith("cats/")
    assert (tmp_path / "r.html").read_text().count("data:image/jpeg") == 1


def test_an_unknown_class_gets_its_row_and_the_nearest(cli, tiny, tmp_path):
    collection = make(tmp_path / "c", tiny)
    (tmp_path / "probes.csv").write_text(PROBES + "\nsnad;a;b;sea;easy\n")
    done = cli("study", "arithmetic", "-c", collection.path, "--probes", tmp_path / "probes.csv")
    assert "row 7: there is no class 'snad'. The nearest is 'sand'." in done.err
    assert "no probes for them" in cli("study", "arithmetic", "-c", collection.path).err


@pytest.mark.parametrize("source", ["vectors", pytest.param("images", marks=pytest.mark.full)])
@pytest.mark.parametrize("name", ["ucm", "eurosat"])
def test_the_expected_figures(data, study, tmp_path, name, source):
    collection = pliant.Collection.create(tmp_path / "c", runtime="auto")
    if source == "images":
        assert not collection.index(data / name / "images").skipped
    else:
        collection.import_file(data / name / "vectors.npy", ids=data / name / "labels.csv")
    tables = study("-c", collection.path, "--samples", "all", "--no-tirg")["tables"]
    expected = json.loads((data / name / "expected.json").read_text())
    one_probe = 100 / expected["probes"] + 0.1
    by_centroid, by_image = tables["prediction"]
    for ours, theirs, tolerance in [
        (len(tables["probes"]), expected["probes"], 0),
        *(
            (tables["alpha"][0][f"α = {a}"], rate, one_probe)
            for a, rate in expected["centroid_success_by_alpha"].items()
        ),
        (
            next(row["centroid"] for row in tables["methods"] if row["method"] == "text"),
            expected["centroid_success_text_only"],
            one_probe,
        ),
        (tables["success"][0]["per image"], expected["per_image_success"], 2),
        ([by_image["least score"], by_image["most"]], expected["entanglement_range"], 0.01),
        (by_centroid["auc"], expected["entanglement_auc_centroid"], 0.05),
        (by_image["auc"], expected["entanglement_auc_per_image"], 0.05),
        (tables["geometry"][0]["separation"], expected["separation"], 0.01),
        (tables["geometry"][0]["uniformity"], expected["uniformity"], 0.01),
    ]:
        assert ours == pytest.approx(theirs, abs=tolerance)
