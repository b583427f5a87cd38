"""The ordinary ways to embed a folder of images, which the indexing benchmark runs as processes.

    python -m benchmarks.indexing_baselines COMMAND IMAGES WORK

`export` writes the model to WORK/image.onnx. `transformers` and `onnx` embed the files in IMAGES, save the vectors
as WORK/COMMAND.npy, and print the seconds that they took after loading the model. Each command imports only the
libraries that it uses, since the whole process is timed.
"""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1")

MODEL = "google/siglip-base-patch16-224"
INPUT_SIZE = (224, 224)  # pixels
ONNX_FILE = "image.onnx"


class Embedder(NamedTuple):
    """A loaded model: a function from n images to (n, d) vectors, and the n to call it with."""

    embed: Callable[[list[Image.Image]], np.ndarray]
    batch_size: int


def load_with_transformers() -> Embedder:
    import torch
    from transformers import AutoModel, AutoProcessor

    model = AutoModel.from_pretrained(MODEL).eval()
    processor = AutoProcessor.from_pretrained(MODEL)

    @torch.inference_mode()
    def embed(images: list[Image.Image]) -> np.ndarray:
        inputs = processor(images=images, return_tensors="pt")
        return model.get_image_features(**inputs).pooler_output.numpy()

    return Embedder(embed, batch_size=32)


def load_with_onnx_runtime(path: Path) -> Embedder:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(path)

    def embed(images: list[Image.Image]) -> np.ndarray:
        pixels = np.stack([image.resize(INPUT_SIZE, Image.Resampling.BICUBIC) for image in images])
        return session.run(None, {"pixels": pixels})[0]

    return Embedder(embed, batch_size=8)


def export_to_onnx(path: Path) -> None:
    """Export the model's image tower, which takes uint8 pixels of shape (n, height, width, 3)."""
    import torch

    from pliant._encoders.load import load_towers
    from pliant._encoders.registry import resolve

    tower = load_towers(resolve(MODEL)).image
    example_batch = torch.zeros(2, *INPUT_SIZE, 3, dtype=torch.uint8)
    torch.onnx.export(tower, (example_batch,), path, input_names=["pixels"], dynamic_shapes=[{0: "n"}])


def embed_folder(embedder: Embedder, images: Path, output: Path) -> None:
    """Embed the folder's files in order of name, save the vectors, and print the seconds that this took."""
    files = sorted(images.iterdir())
    start = time.perf_counter()
    vectors = []
    for first in range(0, len(files), embedder.batch_size):
        batch = files[first : first + embedder.batch_size]
        vectors.append(embedder.embed([Image.open(file).convert("RGB") for file in batch]))
    np.save(output, np.concatenate(vectors))
    print(time.perf_counter() - start)


def main(command: str, images: Path, work: Path) -> None:
    if command == "export":
        export_to_onnx(work / ONNX_FILE)
    elif command == "transformers":
        embed_folder(load_with_transformers(), images, work / "transformers.npy")
    elif command == "onnx":
        embed_folder(load_with_onnx_runtime(work / ONNX_FILE), images, work / "onnx.npy")
    else:
        sys.exit(f"There is no baseline command '{command}'. Use export, transformers or onnx.")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
