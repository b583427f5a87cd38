"""Indexing on a Ray cluster of two nodes on this machine, against a local run. Both have only loopback."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import pliant
from benchmarks.common import PLIANT, data, show, timed
from pliant._encoders.encoder import Encoder
from pliant._encoders.registry import DEFAULT_MODEL
from tests.ray_cluster import isolated, two_nodes


def measure() -> None:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        (work / "images").mkdir()
        for file in sorted(data("ucm/images").glob("*/*.jpg"))[::2]:
            shutil.copy(file, work / "images")

        def index(way: str, *options: str) -> float:
            return timed(*PLIANT, "index", work / "images", "-c", work / way, *options).seconds

        seconds = {"local": index("local"), "--ray local": index("--ray local", "--ray", "local")}
        with two_nodes() as address:
            seconds["two nodes"] = index("two nodes", "--ray", address)
        found = {way: pliant.Collection.open(work / way) for way in seconds}
        vectors = {way: collection.vectors[np.argsort(collection.ids)] for way, collection in found.items()}
        rows = [
            [
                way,
                f"{own:.1f}",
                f"{own / seconds['local']:.2f}×",
                f"{np.sum(vectors[way] * vectors['local'], 1).min():.5f}",
            ]
            for way, own in seconds.items()
        ]
    show(
        f"Indexing {len(vectors['local']):,} files", ["Way", "Seconds", "Against local", "Worst cosine to local"], rows
    )


if __name__ == "__main__":
    if os.environ.get("PLIANT_ISOLATED"):
        measure()
    else:
        Encoder.for_model(DEFAULT_MODEL).load()  # while there is a network
        subprocess.run(
            isolated(sys.executable, "-m", __spec__.name), env=os.environ | {"PLIANT_ISOLATED": "1"}, check=True
        )
