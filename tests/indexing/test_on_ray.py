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
from pliant._indexing.on_ray import Worker


def test_a_worker_turns_paths_into_the_same_vectors(collection, images):
    task = pickle.dumps((7, [Picture(str(images / "none.png")), Picture(str(images / "top.png"))]))
    (result,) = Worker()({"task": [task]}, collection._card(), "openvino-float32")["result"]
    number, ((_, _, error), (_, vector, _)) = pickle.loads(result)
    assert (number, str(error)) == (7, "no such file or directory")
    np.testing.assert_allclose(vector, by_id(collection)["top.png"], atol=1e-5)


def test_the_missing_extra_is_named(collection, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(PliantError, match=r"pip install 'pliant\[ray\]'"):
        collection.index(ray="local")


@pytest.mark.full
def test_a_cluster_of_two_nodes_equals_a_local_run_whatever_is_killed(empty, tiny, tmp_path):
    if subprocess.run(["sh", "-c", '"$@"', "-", *ray_cluster.isolated("true")], capture_output=True).returncode:
        pytest.skip("this machine cannot make a network namespace (unshare and ip)")
    for seed in range(3000):
        save_picture(tmp_path / f"images/{seed % 7}/{seed}.png", seed)
    write(tmp_path / "images/3/scene.tif", pixels(0, 3200, 3200).astype("uint16"))
    (tmp_path / "images/bad.jpg").write_text("no image")
    assert counts(empty.index(tmp_path / "images")) == {"added": 3001, "skipped": 1}
    scenario = ray_cluster.isolated(sys.executable, ray_cluster.__file__, tmp_path / "images", tiny, tmp_path)
    subprocess.run(scenario, check=True, timeout=900)
    for name in ("worker-killed", "driver-killed", "local"):
        other, report = pliant.Collection.open(tmp_path / name), json.loads((tmp_path / f"{name}.json").read_text())
        assert_same_items(empty, other)
        assert (len(other), other.info()["extent"]) == (13_000, empty.info()["extent"])
        assert [skip["path"] for skip in report["skipped"]] == ["bad.jpg"]
        assert (report["added"] == 3001) == (name != "driver-killed")
        assert counts(other.index()) == {"unchanged": 3001, "skipped": 1}
