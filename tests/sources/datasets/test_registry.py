import hashlib
import shutil
import threading
from collections import Counter
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
from helpers import save_picture

import pliant
from pliant._estimator.labelled import LabelledImages
from pliant._sources.datasets.layouts import read_layout
from pliant._sources.datasets.registry import DATASETS, dataset_with, in_words
from pliant._studies.arithmetic.probe_tables import DIFFICULTIES, probe_file, read_probes


@pytest.mark.parametrize("name", DATASETS)
def test_each_data_set_ships_probes_spread_over_the_levels(name):
    probes = read_probes(probe_file(Path(name), []), DATASETS[name].classes)
    levels = Counter(probe.difficulty for probe in probes)
    assert 27 <= len(set(probes)) == len(probes) <= 34
    assert set(levels) == set(DIFFICULTIES)
    assert max(levels.values()) - min(levels.values()) <= 2
    assert all(probe.reference != probe.target for probe in probes)


def test_the_declared_classes_are_the_real_ones(data):
    real = {name: [folder.name for folder in (data / name / "images").iterdir()] for name in ("ucm", "eurosat")}
    real |= {name: (data / "layouts" / name / "classes.txt").read_text().split() for name in ("aid", "patternnet")}
    real["rsicd"] = {example.labels[0] for example in read_layout(data / "layouts/rsicd").examples}
    assert {name: dataset_with(classes).name for name, classes in real.items()} == {name: name for name in DATASETS}
    assert [in_words(label) for label in ("baseballdiamond", "sealake", "my_class")] == [
        "baseball diamond",
        "sea lake",
        "my class",
    ]


def test_rsicd_s_flat_folder_gets_its_classes_from_the_lists(data, tmp_path):
    ids = [f"RSICD_images/{example.paths[0]}" for example in read_layout(data / "layouts/rsicd").examples]
    collection = pliant.Collection.create(tmp_path / "c", "external:x")
    collection.add_vectors(np.ones((len(ids), 2)), ids)
    labelled = LabelledImages.of(collection, data / "layouts/rsicd")
    assert (len(labelled.ids), labelled.splits) == (10_921, None)
    assert labelled.rows[labelled.ids.index("RSICD_images/00433.jpg")] == ("airport",)


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A miniature UC Merced on a local server, in place of the real one."""
    for seed, name in enumerate(["harbor/harbor00.tif", "runway/runway00.tif"]):
        save_picture(tmp_path / "packed/UCMerced_LandUse/Images" / name, seed)
    archive = Path(shutil.make_archive(tmp_path / "site/ucm", "zip", tmp_path / "packed"))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=archive.parent)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, md5 = f"http://127.0.0.1:{server.server_port}/ucm.zip", hashlib.md5(archive.read_bytes()).hexdigest()
        monkeypatch.setitem(DATASETS, "ucm", replace(DATASETS["ucm"], url=url, md5=md5))
        yield archive
        server.shutdown()


def test_a_download_unpacks_and_indexes_with_its_classes(cli, served, empty, tmp_path):
    assert cli("download", "ucm", tmp_path / "ucm").status == 0
    empty.index(tmp_path / "ucm")
    assert empty.labels == {"class": ["harbor", "runway"]}
    assert "already exists" in cli("download", "ucm", tmp_path / "ucm").err


def test_a_bad_download_leaves_nothing(cli, served, tmp_path):
    served.write_bytes(served.read_bytes()[:-9])
    assert "has the MD5" in cli("download", "ucm", tmp_path / "out/ucm").err
    served.unlink()
    assert "404" in cli("download", "ucm", tmp_path / "out/ucm").err
    assert not list((tmp_path / "out").iterdir())
    assert "no direct download. Get the archive" in cli("download", "aid", tmp_path / "aid").err
    assert "txtclasses_rsicd" in cli("datasets").out
