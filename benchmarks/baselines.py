"""The ordinary ways to embed a folder, each run as a process: python -m benchmarks.baselines WAY IMAGES WORK"""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1")

MODEL = "google/siglip-base-patch16-224"


def transformers_loop(work: Path) -> tuple[Callable[[list[Image.Image]], Any], int]:
    import torch
    from transformers import AutoModel, AutoProcessor

    model, processor = AutoModel.from_pretrained(MODEL).eval(), AutoProcessor.from_pretrained(MODEL)

    @torch.inference_mode()
    def embed(images: list[Image.Image]) -> Any:
        return model.get_image_features(**processor(images=images, return_tensors="pt")).pooler_output.numpy()

    return embed, 32


def onnx_loop(work: Path) -> tuple[Callable[[list[Image.Image]], Any], int]:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(work / "image.onnx")

    def embed(images: list[Image.Image]) -> Any:
        pixels = np.stack([image.resize((224, 224), Image.Resampling.BICUBIC) for image in images])
        return session.run(None, {"pixels": pixels})[0]

    return embed, 8


def export_onnx(work: Path) -> None:
    import torch

    from pliant._encoders.load import load_towers
    from pliant._encoders.registry import resolve

    tower, example = load_towers(resolve(MODEL)).image, torch.zeros(2, 224, 224, 3, dtype=torch.uint8)
    torch.onnx.export(tower, (example,), work / "image.onnx", input_names=["pixels"], dynamic_shapes=[{0: "n"}])


def main(way: str, images: Path, work: Path) -> None:
    if way == "export":
        export_onnx(work)
        return
    embed, size = {"transformers": transformers_loop, "onnx": onnx_loop}[way](work)
    files, start = sorted(images.iterdir()), time.perf_counter()
    batches = [
        embed([Image.open(f).convert("RGB") for f in files[at : at + size]]) for at in range(0, len(files), size)
    ]
    np.save(work / f"{way}.npy", np.concatenate(batches))
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
