"""Renews the calibration that ships with Pliant, and shows its error on each development set when left out."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks import sets
from benchmarks.common import show
from pliant._search.confidence.calibration import SHIPPED
from pliant._studies.edits.confidence import confidence_study

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        collections = sets.development(Path(work))
        probes = sets.development_probes(collections, Path(work))
        report, calibration = confidence_study(collections, probes=probes, splits=["val"])
    Path(str(SHIPPED)).write_bytes(calibration.to_bytes())
    errors: dict[object, dict[object, float]] = {}
    for row in report.tables()["calibration"]:
        errors.setdefault(row["method"], {})[row["dataset"]] = row["error"]
    rows = [[m, *(f"{e:.2f}" for e in [*own.values(), np.mean([*own.values()])])] for m, own in errors.items()]
    show("Calibration error, each set left out in turn", ["Method", *errors["lexicon"], "Mean"], rows)
