"""What int8 quantisation does to the vectors of UC Merced, and to the arithmetic study's success rates.

    python -m benchmarks.int8 [COLLECTION]

The result is the reason why Pliant has no int8 option. COLLECTION is a float32 collection of the same images, which
saves indexing them.
"""

import sys
import tempfile
from dataclasses import replace
from typing import Any

import numpy as np

import pliant
from benchmarks.common import data, row_cosines, show
from pliant._base.vectors import Floats, Pixels, unit
from pliant._encoders.converted import converted_model
from pliant._encoders.privacy import import_openvino
from pliant._encoders.registry import DEFAULT_MODEL, MODELS
from pliant._encoders.run_openvino import OpenVinoImages
from pliant._estimator.labelled import LabelledImages
from pliant._indexing.pipeline import batches, in_threads
from pliant._sources.images import read_image
from pliant._studies.arithmetic.run import Protocol, Run, success_rates

CALIBRATION_STRIDE = 16  # the quantiser is calibrated on every 16th image


def float32_images(collection_path: str | None) -> LabelledImages:
    """Return UC Merced's labels and float32 vectors, from the given collection or else from a temporary one."""
    if collection_path:
        return LabelledImages.of(pliant.Collection.open(collection_path))
    with tempfile.TemporaryDirectory() as folder:
        collection = pliant.Collection.create(folder, runtime="openvino-float32")
        collection.index(data("ucm/images"))
        return LabelledImages.of(collection)


def read_pixels(ids: list[str]) -> list[Pixels]:
    """Return the images of UC Merced with these ids, prepared as the default model takes them."""
    preprocess = MODELS[DEFAULT_MODEL].preprocess
    assert preprocess
    folder = data("ucm/images")
    return [preprocess.pixels(read_image(folder / image_id)) for image_id in ids]


def embed(model: Any, images: list[Pixels]) -> Floats:
    """Return the (n, d) unit vectors that an OpenVINO model gives for the images."""
    runner = OpenVinoImages(import_openvino().Core(), model, "f32")
    outputs = in_threads(lambda batch: runner(np.stack(batch)), batches(images, runner.batch_size), runner.streams)
    return unit(np.concatenate(list(outputs)))


def table_row(precision: str, vectors: Floats, reference: LabelledImages) -> list[str]:
    """Return the vectors' cosines to the reference's, and the study's success rates with them in percent."""
    cosines = row_cosines(vectors, reference.vectors)
    study = Run(replace(reference, vectors=vectors), None, ("", ""), Protocol(samples=None))
    centroid_success = 100 * study.centroid_success().mean()
    per_image_success = 100 * success_rates(study.trials()).mean()
    return [
        precision,
        f"{cosines.mean():.3f}",
        f"{cosines.min():.3f}",
        f"{centroid_success:.1f}",
        f"{per_image_success:.1f}",
    ]


def main(collection_path: str | None = None) -> None:
    core = import_openvino().Core()
    import nncf  # after import_openvino, which keeps its telemetry package out of reach too

    reference = float32_images(collection_path)
    images = read_pixels(reference.ids)

    image_tower = core.read_model(converted_model(MODELS[DEFAULT_MODEL]).folder / "image.xml")
    calibration = nncf.Dataset([image[None] for image in images[::CALIBRATION_STRIDE]])
    quantised_tower = nncf.quantize(image_tower, calibration, model_type=nncf.ModelType.TRANSFORMER)

    rows = [
        table_row("float32", reference.vectors, reference),
        table_row("int8", embed(quantised_tower, images), reference),
    ]
    header = ["Precision", "Mean cosine", "Worst cosine", "Centroid success", "Per-image success"]
    show("int8 on UC Merced", header, rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
