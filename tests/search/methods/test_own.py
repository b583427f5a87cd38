"""A researcher's own method, as an instance and as an installed package."""

import json
import sys

import numpy as np
import pytest
from helpers import call, sample

import pliant
from pliant import PliantError
from pliant._search.methods.own import installed_methods

PACKAGE = """
import pliant

class Opposite(pliant.SearchMethod):
    purpose = "looks the other way"

    def score(self, query, vectors):
        return -vectors @ query.like[0]
"""


class Centred(pliant.SearchMethod):
    """Arithmetic about the collection's mean."""

    def __init__(self, centring=1):
        self.centring = centring

    def fit(self, vectors, embed_texts):
        self.mean = self.centring * vectors.mean(axis=0)

    def score(self, query, vectors):
        words = query.plus.sum(axis=0) - query.minus.sum(axis=0)
        return (vectors - self.mean) @ (query.like.sum(axis=0) - self.mean + query.alpha * words)


@pytest.fixture
def shop(empty):
    X, labels, _ = sample((3, 4), 32, each=10, keep=1)
    empty.add_vectors(X, range(len(X)), labels=dict(zip("pq", np.transpose(labels), strict=True)))
    return empty


def test_an_instance_ranks_and_is_fitted_again_when_it_or_the_collection_changes(shop):
    def best_score():
        X, mean = shop.vectors, method.centring * shop.vectors.mean(axis=0)
        return ((X[1:] - mean) @ (X[0] - mean)).max()

    method = Centred(centring=0)
    edit = {"like": "0", "minus": "a00", "plus": "a01"}
    hits = shop.search(**edit, method=method)
    assert (hits.method, hits.to_dict()["method"], hits.confidence) == ("centred", "centred", None)
    assert hits.ids == shop.search(**edit, method="arithmetic").ids
    assert [one.ids for one in shop.search_many([edit, edit], method=method)] == [hits.ids] * 2

    method.centring = 1
    assert shop.search(like="0", method=method).scores[0] == pytest.approx(best_score(), abs=1e-5)
    shop.add_vectors(np.ones((40, 32)), range(1_000, 1_040))
    assert shop.search(like="0", method=method).scores[0] == pytest.approx(best_score(), abs=1e-5)
    assert not hasattr(method, "mean")


def test_the_studies_run_it_beside_the_others(shop):
    def methods(study, table):
        return {row["method"]: row for row in study.tables[table]}

    rows = methods(pliant.edit_study(shop, count=6, resamples=0, methods=Centred(centring=0)), "edits")
    assert rows["centred"]["mAP"] == pytest.approx(rows["arithmetic"]["mAP"])
    assert "centred" not in methods(pliant.edit_study(shop, count=6, resamples=0), "edits")


@pytest.mark.full
def test_the_studies_of_arithmetic_and_of_the_confidence_take_it(shop, tmp_path):
    (tmp_path / "probes.csv").write_text("reference,subtract,add,target\na00,a00,a01,a01\na01,a01,a02,a02\n")
    options = {"factor": "p", "samples": 2, "tirg": False, "resamples": 0, "methods": [Centred()]}
    assert "centred" in str(pliant.arithmetic_study(shop, tmp_path / "probes.csv", **options).tables)

    pliant.confidence_study(shop, count=60, methods=Centred()).save(tmp_path / "r.html")
    shop.remember(calibration=tmp_path / "r.calibration")
    assert shop.search(like="0", plus="a01", method=Centred()).calibrated


@pytest.mark.parametrize(
    ("scores", "message"), [(lambda X: X, "scores of shape"), (lambda X: X[:, 0] * np.nan, "a score of NaN")]
)
def test_wrong_scores_are_named(shop, scores, message):
    class Faulty(pliant.SearchMethod):
        def score(self, query, vectors):
            assert not vectors.flags.writeable
            return scores(vectors)

    with pytest.raises(PliantError, match=message):
        shop.search(like="0", method=Faulty())


def test_what_cannot_be_a_method_here_is_refused(shop):
    namesake = Centred()
    namesake.name = "lexicon"
    with pytest.raises(PliantError, match="Give yours another name"):
        shop.search(like="0", method=namesake)
    with pytest.raises(PliantError, match=r"an instance of pliant\.SearchMethod"):
        shop.search(like="0", method=Centred)
    with pytest.raises(PliantError, match="stores its method by name"):
        shop.review("mine", like="0", method=Centred())


@pytest.fixture
def installed(tmp_path, monkeypatch):
    about = tmp_path / "site/opposite-1.dist-info"
    about.mkdir(parents=True)
    (about / "METADATA").write_text("Name: opposite\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[pliant.methods]\nbroken = absent:Method\naway = opposite:Opposite\n")
    (tmp_path / "site/opposite.py").write_text(PACKAGE)
    monkeypatch.syspath_prepend(tmp_path / "site")
    installed_methods.cache_clear()
    yield
    installed_methods.cache_clear()
    sys.modules.pop("opposite", None)


def test_an_installed_one_serves_the_command_line_and_the_page(shop, installed, cli, serve):
    done = cli("search", "-c", shop.path, "--like", "0", "--method", "away", "--json")
    furthest = str(np.argmin(shop.vectors @ shop.vectors[0]))
    assert json.loads(done.out)["hits"][0]["id"] == furthest
    assert "The installed method broken cannot be loaded" in done.err

    url = serve(shop)
    about = call(url, "/api/collection")[1]
    assert (about["methods"][-1], about["purposes"]["away"]) == ("away", "looks the other way")
    assert call(url, "/api/search", {"like": ["0"], "method": "away"})[1]["hits"][0]["id"] == furthest


def test_a_new_array_is_a_new_setting_though_it_differs_only_in_its_middle(shop):
    class Weighted(pliant.SearchMethod):
        def fit(self, vectors, embed_texts):
            self.total = self.weights.sum()

        def score(self, query, vectors):
            return np.full(len(vectors), self.total)

    method = Weighted()
    for middle in (1, 2):
        method.weights = np.insert(np.zeros(5_000), 2_500, middle)
        assert shop.search(like="0", method=method).scores[0] == middle
