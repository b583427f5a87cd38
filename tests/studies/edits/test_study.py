import itertools

import numpy as np
import pytest
from helpers import read_report, sample
from sklearn.metrics import average_precision_score

import pliant

# Each is a little under the figure in docs/benchmarks.md. Raise it when that figure rises.
FLOORS = {
    "Apparel closed-world AUC": 58,
    "Apparel open-world AUC": 48,
    "Apparel mAP, composer": 61,
    "Apparel mAP, vocabulary": 55,
    "Apparel mAP, lexicon": 43.5,
    "Aerial mAP, vocabulary": 73,
    "Aerial mAP, lexicon": 50,
    # A probe succeeds only with its target's class, and the confidence is about its words alone.
    "ucm failure AUC, arithmetic": 0.67,
    "eurosat failure AUC, arithmetic": 0.66,
}


@pytest.fixture
def shop(tmp_path, tiny):
    X, labels, _ = sample((3, 4), 32, each=9, keep=0.9)
    collection = pliant.Collection.create(tmp_path / "c", tiny)
    collection.add_vectors(X, range(len(X)), labels=dict(zip("pq", np.transpose(labels), strict=True)))
    return collection


def test_drawn_queries_are_scored_as_search_ranks_them(cli, shop, tmp_path):
    assert cli("study", "edits", "-c", shop.path, "--count", 7, "-o", tmp_path / "r.html").status == 0
    tables = read_report(tmp_path / "r.html")["tables"]
    assert [row["factor"] for row in tables["queries"]] == ["p"] * 4 + ["q"] * 3
    words = {factor: sorted(set(values)) for factor, values in shop.labels.items()}
    for row, method in itertools.product(tables["queries"], ["arithmetic", "lexicon", "vocabulary"]):
        wanted = {factor: values[int(row["image"])] for factor, values in shop.labels.items()} | {
            row["factor"]: row["add"]
        }
        hits = shop.search(
            like=row["image"], minus=row["subtract"], plus=row["add"], k=999, method=method, vocabulary=words
        )
        relevant = [labels == wanted for labels in hits.labels]
        assert sum(relevant) >= 5
        assert row[f"AP {method}"] == pytest.approx(100 * average_precision_score(relevant, hits.scores), abs=0.1)
    assert tables["edits"][0]["mAP"] == pytest.approx(np.mean([row["AP arithmetic"] for row in tables["queries"]]))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("nope,p,a00,a01", "row 2: 'nope' is not among"),
        ("0,colour,a00,a01", "row 2: Unknown factor 'colour'"),
        ("0,p,a02,a01", "row 2: 0 has p 'a00', not 'a02'"),
        ("0,p,a00,a09", "row 2: Unknown p 'a09'"),
        ("0,p,a00,", "row 2: 'add' is empty"),
    ],
)
def test_a_bad_query_gets_its_row(cli, shop, tmp_path, row, message):
    (tmp_path / "q.csv").write_text(f"image,factor,subtract,add\n{row}\n")
    assert message in cli("study", "edits", "-c", shop.path, "--queries", tmp_path / "q.csv").err


@pytest.mark.full
def test_the_apparel_benchmark(cli, data, tmp_path):
    collection = pliant.Collection.create(tmp_path / "c")
    collection.import_file(data / "apparel/vectors.npy", ids=data / "apparel/labels.csv")
    cli("study", "edits", "-c", collection.path, "--queries", data / "apparel/edits.csv", "-o", tmp_path / "r.html")
    found = {row["method"]: row["mAP"] for row in read_report(tmp_path / "r.html")["tables"]["edits"][:7]}
    assert found.pop("lexicon") >= 43.5
    assert found.pop("vocabulary") >= 55
    assert found.pop("composer") >= 61
    assert found == pytest.approx({"arithmetic": 22.9, "weicom": 18.5, "image": 3.6, "text": 11.3}, abs=0.3)


@pytest.mark.full
def test_quality_does_not_fall(data, tmp_path):
    from benchmarks.edits import measure

    figures, curve = measure(tmp_path)
    assert {name: figures[name] for name, floor in FLOORS.items() if figures[name] < floor} == {}
    for name in ("ucm", "eurosat"):
        assert figures[f"{name} success, auto"] >= figures[f"{name} success, arithmetic"]
    for world in ("closed auc", "open auc"):
        auc = {
            way: [row[world] for row in curve if row["method"] == way]
            for way in ("joint with prompts", "prompts alone")
        }
        assert min(auc["joint with prompts"]) >= max(auc["prompts alone"]) - 1
