"""Embedding on Ray: one worker by itself, and a real cluster."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import ray_cluster
from helpers import assert_same_items, by_id, counts, save_picture
from rasters import pixels, write

import pliant
from pliant import PliantError
from pliant._base.scene import Picture
from pliant._collection.facade import core_of
from pliant._indexing.on_ray import Outcome, Worker, _finish_task
from pliant._indexing.pipeline import Job


def test_a_worker_turns_paths_into_the_same_vectors(collection, images):
    task = pickle.dumps((7, [Picture(str(images / "none.png")), Picture(str(images / "top.png"))]))
    (result,) = Worker()({"task": [task]}, core_of(collection).card(), "openvino-float32")["result"]
    number, (missing, found) = pickle.loads(result)
    assert number == 7
    assert str(missing.error) == "no such file or directory"
    np.testing.assert_allclose(found.vector, by_id(collection)["top.png"], atol=1e-5)


def test_a_task_that_ran_twice_counts_once():
    job = Job(Picture("a.png"))
    unfinished = {7: [job]}
    result = pickle.dumps((7, [Outcome(b"hash", None, None)]))
    assert list(_finish_task(result, unfinished)) == [job]
    assert job.sha256 == b"hash"
    assert list(_finish_task(result, unfinished)) == []


def test_the_missing_extra_is_named(collection, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(PliantError, match=r"pip install 'pliant\[ray\]'"):
        collection.index(ray="local")


@pytest.mark.full
def test_a_cluster_of_two_nodes_equals_a_local_run_whatever_is_killed(empty, tiny, tmp_path):
    trial = ["sh", "-c", '"$@"', "-", *ray_cluster.isolated("true")]  # through sh, in case unshare is missing
    if subprocess.run(trial, capture_output=True).returncode:
        pytest.skip("this machine cannot make a network namespace (unshare and ip)")
    for seed in range(3000):
        save_picture(tmp_path / f"images/{seed % 7}/{seed}.png", seed)
    write(tmp_path / "images/3/scene.tif", pixels(0, 3200, 3200).astype("uint16"))
    (tmp_path / "images/bad.jpg").write_text("no image")
    assert counts(empty.index(tmp_path / "images")) == {"added": 3001, "skipped": 1}
    scenario = ray_cluster.isolated(sys.executable, ray_cluster.__file__, tmp_path / "images", tiny, tmp_path)
    subprocess.run(scenario, check=True, timeout=900)
    for name in ("worker-killed", "driver-killed", "local"):
        other = pliant.Collection.open(tmp_path / name)
        report = json.loads((tmp_path / f"{name}.json").read_text())
        assert_same_items(empty, other)
        assert len(other) == 13_000
        assert other.info()["extent"] == empty.info()["extent"]
        assert [skip["path"] for skip in report["skipped"]] == ["bad.jpg"]
        if name == "driver-killed":  # the report is of the second run, which adds only the rest
            assert report["added"] < 3001
        else:
            assert report["added"] == 3001
        assert counts(other.index()) == {"unchanged": 3001, "skipped": 1}
