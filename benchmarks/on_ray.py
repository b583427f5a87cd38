"""Indexing with Ray, on one node and on a cluster of two on this machine, beside a local run.

The benchmark starts itself again in isolation, so that every run has loopback as its only network.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

import pliant
from benchmarks.common import PLIANT, row_cosines, show, time_process
from benchmarks.indexing import DEFAULT_FILE_COUNT, copy_sample
from pliant._base.vectors import Floats
from pliant._encoders.encoder import Encoder
from pliant._encoders.registry import DEFAULT_MODEL
from tests.ray_cluster import isolated, two_nodes

ISOLATED_VARIABLE = "PLIANT_ISOLATED"  # set in the environment of the isolated process


class Measurement(NamedTuple):
    """One run of `pliant index`: its time, and its vectors in order of id."""

    seconds: float
    vectors: Floats


def measure_indexing(images: Path, collection_path: Path, *options: str) -> Measurement:
    run = time_process(*PLIANT, "index", images, "-c", collection_path, *options)
    collection = pliant.Collection.open(collection_path)
    return Measurement(run.seconds, collection.vectors[np.argsort(collection.ids)])


def table_row(name: str, measurement: Measurement, local: Measurement) -> list[str]:
    return [
        name,
        f"{measurement.seconds:.1f}",
        f"{measurement.seconds / local.seconds:.2f}×",
        f"{row_cosines(measurement.vectors, local.vectors).min():.5f}",
    ]


def report_indexing(work: Path) -> None:
    """Index some of UC Merced in each of the three ways, and print their times and the agreement of their vectors."""
    images = copy_sample(work / "images", DEFAULT_FILE_COUNT)
    local = measure_indexing(images, work / "local")
    one_node = measure_indexing(images, work / "one-node", "--ray", "local")
    with two_nodes() as address:
        cluster = measure_indexing(images, work / "two-nodes", "--ray", address)

    rows = [
        table_row("local", local, local),
        table_row("--ray local", one_node, local),
        table_row("two nodes", cluster, local),
    ]
    header = ["Way", "Seconds", "Against local", "Worst cosine to local"]
    show(f"Indexing {len(local.vectors):,} files", header, rows)


def restart_in_isolation() -> None:
    Encoder.for_model(DEFAULT_MODEL).load()  # downloads the model while there is a network
    command = isolated(sys.executable, "-m", "benchmarks.on_ray")
    subprocess.run(command, env=os.environ | {ISOLATED_VARIABLE: "1"}, check=True)


def main() -> None:
    if not os.environ.get(ISOLATED_VARIABLE):
        restart_in_isolation()
        return
    with tempfile.TemporaryDirectory() as folder:
        report_indexing(Path(folder))


if __name__ == "__main__":
    main()
