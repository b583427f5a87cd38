"""Renews the calibration that ships with Pliant, and shows its error on each development set when that is left out."""

import tempfile
from pathlib import Path
from statistics import mean

from benchmarks import sets
from benchmarks.common import show
from pliant._search.confidence.calibration import SHIPPED
from pliant._studies.edits.confidence import confidence_study


def main() -> None:
    with tempfile.TemporaryDirectory() as work:
        collections = sets.development(Path(work))
        probes = sets.development_probes(collections, Path(work))
        report, calibration = confidence_study(collections, probes=probes, splits=["val"])
    Path(str(SHIPPED)).write_bytes(calibration.to_bytes())

    errors: dict[str, dict[str, float]] = {}  # by method, then by data set
    for row in report.tables()["calibration"]:
        errors.setdefault(row["method"], {})[row["dataset"]] = row["error"]
    rows = []
    for method, by_dataset in errors.items():
        figures = [*by_dataset.values(), mean(by_dataset.values())]
        rows.append([method, *(f"{figure:.2f}" for figure in figures)])
    show("Calibration error, each set left out in turn", ["Method", *errors["lexicon"], "Mean"], rows)


if __name__ == "__main__":
    main()
