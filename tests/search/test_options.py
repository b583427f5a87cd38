"""Each option of a search is declared once, and every way of asking offers it."""

import inspect
import json

import numpy as np
import pytest
import typer
from helpers import call

import pliant
from pliant._cli.app import app
from pliant._search.query_tables import read_queries
from pliant._search.request import OPTIONS


def test_the_library_the_command_line_and_the_api_take_the_same_options(collection, serve):
    assert set(inspect.signature(collection.search).parameters) == set(OPTIONS)
    commands = typer.main.get_command(app).commands
    assert set(OPTIONS) <= {parameter.name for parameter in commands["search"].params}
    of_review = {parameter.name for parameter in commands["review"].commands["start"].params}
    assert set(OPTIONS) - of_review == {"k", "min_score", "max_overlap", "exact", "distinct"}
    form = call(serve(collection), "/api/openapi.json")[1]["components"]["schemas"]["Search"]
    assert set(OPTIONS) - set(form["properties"]) == {"composer"}


def test_a_part_of_an_id_filters_everywhere(collection, cli, tmp_path):
    (tmp_path / "q.csv").write_text("like,id_contains\ntop.png,CAF\n")
    printed = cli("search", "-c", collection.path, "--like", "top.png", "--id-contains", "CAF", "--json").out
    assert [hit["id"] for hit in json.loads(printed)["hits"]] == ["dogs/café.png"]
    assert collection.search(like="top.png", id_contains="CAF").ids == ["dogs/café.png"]
    assert collection.search_many(tmp_path / "q.csv")[0].ids == ["dogs/café.png"]


@pytest.mark.parametrize(
    ("column", "cell", "value"),
    [
        ("k", "2.0", 2),
        ("k", "2,0", 2),
        ("min_score", "0,15", 0.15),
        ("min_score", "-0,150", -0.15),
        ("alpha", "1.500", 1.5),
        ("plus", "red::0,5", {"red": 0.5}),
        ("distinct", "TRUE", True),
        ("exact", "no", False),
    ],
)
def test_a_table_s_cells_are_read_as_spreadsheets_write_them(tmp_path, column, cell, value):
    (tmp_path / "q.csv").write_text(f"text;{column}\na;{cell}\n")
    assert read_queries(tmp_path / "q.csv")[0].arguments[column] == value


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("k", "2.5", "whole number"),
        ("k", "1.000", "two meanings"),
        ("alpha", "1,500", "two meanings"),
        ("exact", "so so", "yes or no"),
    ],
)
def test_a_cell_that_is_wrong_or_ambiguous_is_named(tmp_path, column, cell, cause):
    (tmp_path / "q.csv").write_text(f"text;{column}\na;{cell}\n")
    assert cause in str(read_queries(tmp_path / "q.csv")[0].arguments)


def test_a_table_can_ask_for_distinct_hits(tmp_path):
    collection = pliant.Collection.create(tmp_path / "v.pliant", "external:mine")
    collection.add_vectors(np.array([[1, 0], [1, 1], [1, 1.001], [0, 1]]), list("abcd"))
    (tmp_path / "q.csv").write_text("like,distinct\na,yes\na,\n")
    assert [hits.ids for hits in collection.search_many(tmp_path / "q.csv")] == [["b", "d"], ["b", "c", "d"]]


def test_the_api_gives_all_that_reach_a_minimum_score(tmp_path, serve):
    collection = pliant.Collection.create(tmp_path / "v.pliant", "external:mine")
    collection.add_vectors(np.eye(30), range(30))
    url = serve(collection)
    bodies = ({"like": ["0"]}, {"like": ["0"], "min_score": -1})
    assert [len(call(url, "/api/search", body)[1]["hits"]) for body in bodies] == [10, 29]


@pytest.mark.parametrize("faulty", [{"id_contains": ["a", "b"]}, {"distinct": "no"}])
def test_a_value_of_the_wrong_type_stops_only_its_own_query(collection, faulty):
    error, hits = collection.search_many([{"like": "top.png", **faulty}, {"like": "top.png"}])
    assert (next(iter(faulty)) in str(error), len(hits)) == (True, 5)
