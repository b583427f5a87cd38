"""Whether int8 would hold the arithmetic study's success rates on UC Merced. It is the reason for having none."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import pliant
from benchmarks.common import data, show
from pliant._base.vectors import Floats, Pixels, unit
from pliant._encoders.converted import converted_model
from pliant._encoders.privacy import import_openvino
from pliant._encoders.registry import DEFAULT_MODEL, MODELS
from pliant._encoders.run_openvino import OpenVinoImages
from pliant._estimator.labelled import LabelledImages
from pliant._indexing.pipeline import batches, in_threads
from pliant._sources.images import read_image
from pliant._studies.arithmetic.run import Protocol, Run, rates


def embed(model: Any, pixels: list[Pixels]) -> Floats:
    runner = OpenVinoImages(import_openvino().Core(), model, "f32")
    groups = in_threads(lambda group: runner(np.stack(group)), batches(pixels, runner.batch_size), runner.streams)
    return unit(np.concatenate(list(groups)))


def success(labelled: LabelledImages, vectors: Floats) -> tuple[float, float]:
    """Centroid and per-image success in percent."""
    run = Run(replace(labelled, vectors=vectors), None, ("", ""), Protocol(samples=None))
    return 100 * run.centroid_success().mean(), 100 * rates(run.trials()).mean()


def main(indexed: str | None = None) -> None:
    """`indexed` is a float32 collection of the same images, to save making one."""
    core, spec = import_openvino().Core(), MODELS[DEFAULT_MODEL]
    import nncf  # after import_openvino, which keeps its telemetry package out of reach too

    with tempfile.TemporaryDirectory() as work:
        if indexed:
            collection = pliant.Collection.open(indexed)
        else:
            collection = pliant.Collection.create(work, runtime="openvino-float32")
            collection.index(data("ucm/images"))
        labelled = LabelledImages.of(collection)
    ids, exact = labelled.ids, labelled.vectors
    assert spec.preprocess
    pixels = [spec.preprocess.pixels(read_image(Path(data("ucm/images"), key))) for key in ids]
    path = converted_model(spec).folder / "image.xml"
    calibration = nncf.Dataset([image[None] for image in pixels[::16]])
    quantised = nncf.quantize(core.read_model(path), calibration, model_type=nncf.ModelType.TRANSFORMER)
    ways = {"float32": exact, "int8": embed(quantised, pixels)}
    rows = []
    for way, vectors in ways.items():
        cosines = np.sum(vectors * exact, axis=1)
        figures = [f"{cosines.mean():.3f}", f"{cosines.min():.3f}"]
        rows.append([way, *figures, *(f"{rate:.1f}" for rate in success(labelled, vectors))])
    header = ["Precision", "Mean cosine", "Worst cosine", "Centroid success", "Per-image success"]
    show("int8 on UC Merced", header, rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
