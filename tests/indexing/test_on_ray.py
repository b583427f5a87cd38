"""Embedding on Ray: one worker by itself, and a real cluster."""

import json
import pickle
import subprocess
import sys
from contextlib import suppress
from unittest import mock

import numpy as np
import pytest
import ray_cluster
from helpers import PICTURES, assert_same_items, by_id, counts, save_picture
from rasters import pixels, write

import pliant
from pliant import PliantError
from pliant._base.scene import Picture
from pliant._indexing import ray_worker
from pliant._indexing.on_ray import _finish_task, _plan_workers
from pliant._indexing.pipeline import Job
from pliant._indexing.ray_worker import Ledger, Outcome, Worker


def worker(collection, ledger, threads=None):
    def ask(method, *arguments):
        return getattr(ledger, method)(*arguments)

    return Worker(collection.workspace.card(), "openvino-float32", threads, ask)


class Death(BaseException):
    """Stands for the end of a worker's process."""


def outcomes_with_restarts(collection, pictures):
    """Give a task to one new worker after another, as Ray does, and return its outcomes and the deaths."""
    ledger = Ledger()
    for deaths in range(20):
        with suppress(Death):
            (result,) = worker(collection, ledger)({"task": [pickle.dumps((0, pictures))]})["result"]
            return pickle.loads(result)[1], deaths
    raise AssertionError("the task never ends")


def test_only_the_pictures_that_kill_their_workers_are_given_up(collection, images, monkeypatch):
    embed_jobs = ray_worker.embed_jobs

    def dying(encoder, jobs, count):
        jobs = list(jobs)
        if any(job.picture.location.endswith("/a.png") for job in jobs):
            raise Death
        return embed_jobs(encoder, jobs, count)

    monkeypatch.setattr(ray_worker, "embed_jobs", dying)
    outcomes, deaths = outcomes_with_restarts(collection, [Picture(str(images / name)) for name in PICTURES])
    assert deaths == 6
    for name, outcome in zip(PICTURES, outcomes, strict=True):
        if name.endswith("/a.png"):
            assert "killed its Ray worker" in str(outcome.error)
        else:
            np.testing.assert_allclose(outcome.vector, by_id(collection)[name], atol=1e-5)


def test_a_model_that_kills_its_workers_is_not_blamed_on_the_pictures(collection, images, monkeypatch):
    monkeypatch.setattr(ray_worker.Encoder, "image_runner", mock.Mock(side_effect=Death))
    error, _ = outcomes_with_restarts(collection, [Picture(str(images / "top.png"))])
    assert "while it loads the model" in str(error)


@pytest.mark.parametrize(
    ("cores", "workers", "size"),
    [((2, 64), 4, 16), ((0, 64, 64), 8, 16), ((8, 64), 9, 8), ((1, 1), 2, 1), ((24,), 2, 12), ((7,), 1, 7)],
)
def test_workers_share_the_cores_without_overlap(cores, workers, size):
    assert _plan_workers([{"CPU": float(count)} for count in cores]) == (workers, {"num_cpus": size})


def test_a_worker_keeps_to_its_threads(collection, monkeypatch):
    monkeypatch.setenv("PLIANT_THREADS", "")  # so that what the worker sets is undone
    runner = worker(collection, Ledger(), threads=1)._encoder.image_runner()
    assert runner._idle_requests.get().get_compiled_model().get_property("INFERENCE_NUM_THREADS") == 1


def test_a_worker_turns_paths_into_the_same_vectors(collection, images):
    task = pickle.dumps((7, [Picture(str(images / "none.png")), Picture(str(images / "top.png"))]))
    (result,) = worker(collection, Ledger())({"task": [task]})["result"]
    number, (missing, found) = pickle.loads(result)
    assert number == 7
    assert str(missing.error) == "no such file or directory"
    np.testing.assert_allclose(found.vector, by_id(collection)["top.png"], atol=1e-5)


def test_a_task_that_ran_twice_counts_once():
    job = Job(Picture("a.png"))
    unfinished = {7: [job]}
    result = pickle.dumps((7, [Outcome(b"hash", None, None, None)]))
    assert list(_finish_task(result, unfinished)) == [job]
    assert job.sha256 == b"hash"
    assert list(_finish_task(result, unfinished)) == []


def test_the_missing_extra_is_named(collection, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(PliantError, match=r'pip install "pliant(-slim)?\[ray\]"'):
        collection.index(ray="local")


def require_namespaces():
    trial = ["sh", "-c", '"$@"', "-", *ray_cluster.isolated("true")]  # through sh, in case unshare is missing
    if subprocess.run(trial, capture_output=True).returncode:
        pytest.skip("this machine cannot make a network namespace (unshare and ip)")


@pytest.mark.full
def test_a_cluster_of_two_nodes_equals_a_local_run_whatever_is_killed(empty, tiny, tmp_path):
    require_namespaces()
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
    report = json.loads((tmp_path / "deadly.json").read_text())
    assert (report["added"], [skip["path"] for skip in report["skipped"]]) == (428, ["7.png"])
    assert "killed its Ray worker" in report["skipped"][0]["reason"]


ON_A_LOGICAL_GPU = """
import sys, pliant
from pliant._indexing.on_ray import _LOCAL_CLUSTER_OPTIONS, _import_ray
_import_ray(local=True).init(num_cpus=2, num_gpus=1, **_LOCAL_CLUSTER_OPTIONS)
pliant.Collection.open(sys.argv[1]).index(sys.argv[2], ray="auto")
"""


@pytest.mark.full
def test_a_node_that_declares_a_gpu_indexes(empty, images):
    require_namespaces()
    subprocess.run(
        ray_cluster.isolated(sys.executable, "-c", ON_A_LOGICAL_GPU, empty.path, images), check=True, timeout=300
    )
    assert counts(empty.index(images)) == {"unchanged": len(PICTURES)}
