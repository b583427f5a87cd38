"""Lists Pliant's public surface as facts, one line of text each.

A fact is something that a program may rely on, such as "search takes k by name" or "the route
/api/status answers with the key version". `surface.txt` holds the facts of every release so far.
"""

import csv
import dataclasses
import inspect
import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import typer
from helpers import call

import pliant
from pliant._cli.app import app

RELEASED = Path(__file__).with_name("surface.txt")

# Ends the one kind of fact that may disappear and must not appear: a new required argument breaks callers.
REQUIRED = " is required"

# Under these JSON keys stand the user's own factors and words, which are data and not surface.
USER_KEYS = {"labels", "vocabulary", "kept", "stretches"}

EDIT = {"like": ["blue-star-1.png"], "plus": ["red"]}
TILE_SEARCH = {"like": ["blue-star-1.png"], "dates": "2024"}


def released_facts():
    return set(RELEASED.read_text(encoding="utf-8").splitlines())


def key_facts(source, value, path=""):
    """Yield a fact for each key of some JSON, at any depth."""
    if isinstance(value, list):
        for element in value:
            yield from key_facts(source, element, f"{path}[]")
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield f"{source} has the key {path}.{key}"
            if key not in USER_KEYS:
                yield from key_facts(source, inner, f"{path}.{key}")


def column_facts(source, text):
    """Yield a fact for each column of a CSV table."""
    for column in next(csv.reader(text.splitlines())):
        yield f"{source} has the column {column}"


def signature_facts(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, parameter in enumerate(parameters):
        subject = f"{name}: {parameter.name}"
        if parameter.kind is parameter.VAR_POSITIONAL:
            yield f"{name}: takes any number of arguments from position {position}"
            continue
        if parameter.kind is not parameter.POSITIONAL_ONLY:
            yield f"{subject} is taken by name"
        if parameter.kind is not parameter.KEYWORD_ONLY:
            yield f"{subject} is at position {position}"
        if parameter.default is parameter.empty:
            yield subject + REQUIRED
        else:
            yield f"{subject} defaults to {parameter.default!r}"


def object_facts(name, instance):
    """Yield the attributes and methods of an object that a user can hold."""
    special = {"__len__", "__iter__", "__getitem__", "__enter__"}
    for member in {*dir(type(instance)), *vars(instance)}:
        if member in special:
            yield f"python {name}.{member}: exists"
        elif not member.startswith("_") and not _is_scikit_learn_s(instance, member):
            yield f"python {name}.{member}: exists"
            value = getattr(instance, member)
            if inspect.ismethod(value):
                yield from signature_facts(f"python {name}.{member}", value)
    if dataclasses.is_dataclass(instance):
        yield f"python {name}: is a dataclass"


def _is_scikit_learn_s(instance, member):
    """Whether scikit-learn adds a member, whose signature then depends on its version."""
    inherited = {"get_params", "set_params", "get_metadata_routing"}
    return isinstance(instance, pliant.Composer) and (member in inherited or member.endswith("_request"))


def python_facts(folder):
    """Yield the library's facts. `folder` holds the unpacked files of format 1."""
    for name in [*pliant.__all__, "__version__"]:
        yield f"python pliant.{name}: exists"
    for name in ("Collection", "Composer", "evaluate", "compositional_split"):
        yield from signature_facts(f"python pliant.{name}", getattr(pliant, name))
    for base in pliant.PliantError.__mro__:
        yield f"python PliantError: is a {base.__name__}"

    collection = pliant.Collection.open(folder / "drawings.pliant")
    composer = pliant.Composer.load(folder / "joint.composer")
    hits = collection.search(**EDIT)
    tiles = collection.search(**TILE_SEARCH)

    rows = [row for row in zip(*collection.labels.values(), strict=True) if all(row)]
    vectors = collection.vectors[[all(row) for row in zip(*collection.labels.values(), strict=True)]]
    evaluation = pliant.evaluate(composer, vectors, rows, seen=rows[::2], resamples=20)

    (folder / "labels.csv").write_text("image,mood\nblue-star-1.png,calm\nabsent.png,sad\n")
    (folder / "images/empty.png").touch()
    report = collection.index(folder / "images", labels=folder / "labels.csv")

    objects = {
        "Collection": collection,
        "Composer": composer,
        "Hits": hits,
        "Evaluation": evaluation,
        "IndexReport": report,
        "LabelReport": report.labels,
    }
    for name, instance in objects.items():
        yield from object_facts(name, instance)
    yield from key_facts("python Collection.info:", collection.info())
    yield from key_facts("python Hits.to_dict:", [hits.to_dict(), tiles.to_dict()])
    yield from key_facts("python Hits.to_geojson:", tiles.to_geojson())
    yield from key_facts("python Evaluation.figures:", evaluation.figures)
    yield from key_facts("python IndexReport:", dataclasses.asdict(report))


def option_facts(command, name):
    """Yield the arguments and flags of a command, and of the commands under it."""
    yield f"{name}: exists"
    arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
    for parameter in command.params:
        if parameter in arguments:
            spellings = [f"argument {arguments.index(parameter)}"]
        else:
            spellings = [*parameter.opts, *parameter.secondary_opts]
        for spelling in spellings:
            subject = f"{name}: {spelling}"
            yield f"{subject} is a switch" if getattr(parameter, "is_flag", False) else f"{subject} takes a value"
            if parameter.multiple or parameter.nargs == -1:
                yield f"{subject} may be repeated"
            if parameter.envvar:
                yield f"{subject} is also read from {parameter.envvar}"
            if parameter.required:
                yield subject + REQUIRED
            else:
                yield f"{subject} defaults to {parameter.default}"
    for child_name, child in getattr(command, "commands", {}).items():
        yield from option_facts(child, f"{name} {child_name}")


def command_facts(folder, cli):
    """Yield the command line's flags, and the keys and columns of what it prints and writes."""
    yield from option_facts(typer.main.get_command(app), "command pliant")

    def printed(*arguments):
        done = cli(*arguments)
        assert done.status == 0, done.err
        return done.out

    collection = ["-c", folder / "drawings.pliant"]
    edit = ["search", *collection, "--like", "blue-star-1.png", "--plus", "red"]
    tile_search = ["search", *collection, "--like", "blue-star-1.png", "--dates", "2024"]
    comparison = ["evaluate", *collection, "--method", "joint", "--method", "gde", "--split", "all", "--resamples", 20]
    for arguments in (edit, tile_search, comparison, ["classify", *collection]):
        yield from column_facts(f"command pliant {arguments[0]}: --csv", printed(*arguments, "--csv", "-"))
        yield from key_facts(f"command pliant {arguments[0]}: --json", json.loads(printed(*arguments, "--json")))

    for suffix in ("npy", "npz", "parquet"):
        printed("export", *collection, folder / f"vectors.{suffix}")
    yield from key_facts("command pliant export: .ids.json", json.loads((folder / "vectors.ids.json").read_text()))
    with np.load(folder / "vectors.npz") as arrays:
        yield from column_facts("command pliant export: .npz", ",".join(arrays))
    yield from column_facts(
        "command pliant export: .parquet", ",".join(pq.read_schema(folder / "vectors.parquet").names)
    )

    others = (
        ["models"],
        ["info", *collection],
        ["index", folder / "images", *collection],
        ["import", folder / "vectors.npz", "-c", folder / "copy.pliant"],
    )
    for arguments in others:
        yield from key_facts(f"command pliant {arguments[0]}: --json", json.loads(printed(*arguments, "--json")))


def request_facts(specification):
    """Yield each route's parameters and body fields, from the API's OpenAPI specification."""
    for path, operations in specification["paths"].items():
        for verb, operation in operations.items():
            route = f"route {verb.upper()} {path}"
            yield f"{route}: exists"
            fields = {p["name"]: (p["schema"], p["required"]) for p in operation.get("parameters", [])}
            if "requestBody" in operation:
                reference = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"]
                body = specification["components"]["schemas"][reference.rpartition("/")[2]]
                for name, schema in body["properties"].items():
                    fields[name] = (schema, name in body.get("required", []))
            for name, (schema, required) in fields.items():
                yield f"{route}: {name} is taken"
                if required:
                    yield f"{route}: {name}{REQUIRED}"
                else:
                    yield f"{route}: {name} defaults to {schema.get('default')!r}"


def route_facts(folder, serve):
    """Yield what the API takes, and the keys of what it answers."""
    url = serve(pliant.Collection.open(folder / "drawings.pliant"))

    def answer(path, body=None):
        status, content, _ = call(url, path, body)
        assert status == 200, content
        return content

    yield from request_facts(answer("/api/openapi.json"))

    scene = f"/api/scenes/{answer('/api/scenes')[0]['number']}"
    grid = "rows=colour&columns=object"
    requests = [
        ("/api/collection", None),
        ("/api/status", None),
        ("/api/items", {}),
        ("/api/uploads", (folder / "images/red-star-1.png").read_bytes()),
        ("/api/search", EDIT),
        ("/api/search", TILE_SEARCH),
        ("/api/search.geojson", TILE_SEARCH),
        ("/api/reading", {"like": EDIT["like"]}),
        (f"/api/combinations?{grid}", None),
        (f"/api/combination?{grid}&row=red&column=star", None),
        ("/api/scenes", None),
        (scene, None),
        (f"{scene}/tile?column=5&row=5", None),
    ]
    for path, body in requests:
        name = path.partition("?")[0].replace(scene, "/api/scenes/{number}")
        yield from key_facts(f"route {'GET' if body is None else 'POST'} {name}: the answer", answer(path, body))
    table = answer("/api/search.csv", TILE_SEARCH).decode("utf-8-sig")
    yield from column_facts("route POST /api/search.csv: the answer", table)
    yield from key_facts("route POST /api/search: an error", call(url, "/api/search", {})[1])


def study_facts(folder, cli, data):
    """Yield the tables and columns that each study writes as JSON, on the stored vectors of two data sets."""
    for name in ("ucm", "apparel"):
        cli("import", data / name / "vectors.npy", "--ids", data / name / "labels.csv", "-c", folder / name)
    studies = {
        "arithmetic": ["-c", folder / "ucm", "--samples", 3, "--resamples", 20],
        "edits": ["-c", folder / "apparel", "--count", 10, "--resamples", 20],
        "confidence": ["-c", folder / "apparel", "--count", 60],
        "composition": ["-c", folder / "apparel", "--best-of", 1, "--resamples", 20],
    }
    for name, arguments in studies.items():
        done = cli("study", name, *arguments, "-o", folder / f"{name}.html")
        assert done.status == 0, done.err
        yield from key_facts(f"study {name}:", json.loads((folder / f"{name}.json").read_text()))
