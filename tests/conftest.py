import gc
import os
import shutil
import sys
import threading
import zipfile
from dataclasses import dataclass
from unittest import mock

import farm as farms
import pytest
import tiny_models
from filelock import FileLock
from helpers import DATA, PICTURES, ROOT, TOKEN, save_picture
from hypothesis import settings

import pliant
from pliant._cli import main
from pliant._demo.tour import run_demo
from pliant._encoders.privacy import import_openvino
from pliant._web.server import Server

import_openvino()  # before any test's library can import it with its telemetry on

settings.register_profile("pliant", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("pliant")


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory, pytestconfig):
    """A temporary folder that all workers of this run share."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if hasattr(pytestconfig, "workerinput") else own


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory, run_folder):
    """Every run converts its models afresh, and leaves the user's cache alone."""
    (run_folder / "cache").mkdir(exist_ok=True)
    os.environ["PLIANT_CACHE"] = str(run_folder / "cache")
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))
    os.environ["PLIANT_RUNTIME"] = "openvino-float32"  # so that close comparisons hold on any machine


@pytest.fixture(scope="session")
def data():
    if not (DATA / "ucm").is_dir():
        pytest.skip(f"the real data sets are not in {DATA}; set PLIANT_DATA")
    return DATA


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a tiny CLIP with random weights."""
    return str(tiny_models.write_clip(tmp_path_factory.mktemp("tiny-clip")))


@pytest.fixture(scope="session")
def tour(tmp_path_factory, run_folder):
    """The demo's drawings under the real model. A test that changes the collection copies it first."""
    embedded = run_folder / "embedded"  # by the first worker
    with mock.patch.dict(os.environ, PLIANT_RUNTIME="auto"):
        with FileLock(run_folder / "demo.lock"):
            if not embedded.exists():
                run_demo(run_folder / "first")
                (run_folder / "first").rename(embedded)  # so that each copy finds its own drawings
        return run_demo(shutil.copytree(embedded, tmp_path_factory.mktemp("demo"), dirs_exist_ok=True))


@pytest.fixture
def drawings(tour, tmp_path):
    return pliant.Collection.open(shutil.copytree(tour.collection, tmp_path / "drawings.pliant"))


@pytest.fixture(scope="session")
def reviewed_farm(tmp_path_factory, tiny):
    """The folder of the farm, with an untaught review of each kind, whose features the real second model computed."""
    folder = tmp_path_factory.mktemp("farm")
    collection = farms.indexed(folder / "first", tiny)
    collection.review("cover", vocabulary={"cover": farms.COVERS}, dates="2020", unit="cell")
    collection.review("built", before="2020", after="2024", unit="cell")
    collection.review("tanks", plus="tank", dates="2020", unit="object")
    return (folder / "first").rename(folder / "moved")  # so that each copy finds its own scenes


@pytest.fixture
def farm(reviewed_farm, tmp_path):
    return pliant.Collection.open(shutil.copytree(reviewed_farm, tmp_path / "farm") / "farm.pliant")


@pytest.fixture
def format_1(tmp_path):
    """A folder with a collection, its images and two composers, as the first release stored them."""
    with zipfile.ZipFile(ROOT / "tests/released/format-1.zip") as archive:
        archive.extractall(tmp_path)
    return tmp_path


@pytest.fixture
def images(tmp_path):
    for seed, name in enumerate(PICTURES):
        save_picture(tmp_path / "images" / name, seed)
    return tmp_path / "images"


@pytest.fixture
def empty(tmp_path, tiny):
    return pliant.Collection.create(tmp_path / "c.pliant", model=tiny)


@pytest.fixture
def collection(empty, images):
    empty.index(images)
    return empty


@pytest.fixture
def serve(monkeypatch):
    """Starts a real server for a collection, on a free port of loopback, and gives its address without the token.

    The token that a server makes for itself is `TOKEN`, which `call` and the browser's pages carry.
    """
    monkeypatch.setattr("pliant._web.server.own_token", lambda *_, **__: TOKEN)
    running = []

    def start(collection, token=None, **options):
        server = Server(collection, "127.0.0.1", 0, token, **options)
        running.append((server, threading.Thread(target=server.run)))
        running[-1][1].start()
        return server.url.partition("?")[0]

    yield start
    for server, thread in running:
        server.stop()
        thread.join()


@dataclass
class Result:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command line in this process."""

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["pliant", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        gc.unfreeze()  # the command exempts all older objects from collection
        return Result(exit_.value.code, *capsys.readouterr())

    return run
