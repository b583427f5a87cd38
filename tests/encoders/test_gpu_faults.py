"""A GPU that fails, simulated by running the GPU's code on the CPU."""

import pytest
from tiny_models import NEEDS_TORCH

pytest.importorskip("torch", reason=NEEDS_TORCH)

import numpy as np
import torch
from helpers import picture, unit

from pliant import PliantError
from pliant._base.model import ModelCard
from pliant._encoders import run_torch, runtime_pool, towers
from pliant._encoders.encoder import Encoder
from pliant._encoders.fingerprint import HALF_PRECISION_COSINE
from pliant._encoders.run_torch import TorchImages, TorchRuntime

TOO_OLD = RuntimeError("CUDA error: no kernel image is available for execution on the device")
FULL = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


@pytest.fixture
def on_gpu(tiny, monkeypatch):
    """Returns an encoder whose GPU passes each batch's features through `fault(features, half)`."""
    run = TorchImages._run

    def make(fault):
        def run_with_fault(self, pixels, *, half):
            on_cpu = TorchImages(self._tower, "cpu", half=False, batch_size=1)
            return fault(run(on_cpu, pixels, half=False), half)

        monkeypatch.setattr(TorchImages, "_run", run_with_fault)
        return Encoder(ModelCard(tiny), "auto")

    monkeypatch.setattr(runtime_pool, "accelerator", lambda: "cuda")
    monkeypatch.setattr(run_torch.torch.cuda, "is_available", lambda: True)
    for tower in (towers.ImageTower, towers.TextTower):
        monkeypatch.setattr(tower, "to", lambda self, device: self)
    return make


@pytest.fixture
def batch(tiny):
    exact = Encoder.for_model(tiny)
    pixels = np.stack([exact.preprocess.pixels(picture(seed)) for seed in range(9)])
    return pixels, np.concatenate([exact.image_runner()(one[None]) for one in pixels])


def fail(error):
    raise error


@pytest.mark.parametrize(
    ("fault", "label", "warning"),
    [
        (lambda features, half: features, "torch on cuda, float16", None),
        (lambda features, half: features[:, ::-1] if half else features, "torch on cuda, float32", None),
        (lambda features, half: features[:, ::-1], "OpenVINO", "disagree with the CPU's"),
        (lambda features, half: fail(TOO_OLD), "OpenVINO", "no kernel image"),
        (lambda features, half: fail(FULL), "OpenVINO", "out of memory"),
    ],
)
def test_a_gpu_is_tried_before_it_is_trusted(on_gpu, warnings_logged, fault, label, warning):
    assert on_gpu(fault).image_runner().label.startswith(label)
    assert [warning in logged for logged in warnings_logged()] == ([True] if warning else [])


def test_a_model_that_does_not_fit_stays_on_the_cpu(on_gpu, monkeypatch):
    monkeypatch.setattr(towers.TextTower, "to", lambda *_: fail(FULL))
    assert on_gpu(None).image_runner().label.startswith("OpenVINO")


def test_a_batch_that_does_not_fit_is_split(on_gpu, batch, warnings_logged):
    pixels, expected = batch
    runner = on_gpu(lambda features, half: fail(FULL) if len(features) > 2 else features).image_runner()
    np.testing.assert_allclose(runner(pixels), expected, atol=1e-4)
    assert not warnings_logged()


def test_a_gpu_that_fails_in_the_middle_of_a_run_is_replaced(on_gpu, batch, warnings_logged):
    pixels, expected = batch
    errors = []
    runner = on_gpu(lambda features, half: fail(errors[0]) if errors else features).image_runner()
    runner(pixels)
    errors.append(FULL)
    for _ in range(2):
        cosines = unit(runner(pixels)) @ unit(expected).T
        assert cosines.diagonal().min() >= HALF_PRECISION_COSINE  # the CPU may run in bfloat16
        assert cosines.argmax(axis=1).tolist() == list(range(len(pixels)))
    assert ["Falling back on openvino" in logged for logged in warnings_logged()] == [True]


def test_texts_fall_back_too(on_gpu, tiny, monkeypatch):
    texts = [f"text {number}" for number in range(40)]
    on_failing_gpu = on_gpu(None)
    tensor = torch.tensor
    monkeypatch.setattr(
        torch, "tensor", lambda values, device=None: fail(TOO_OLD) if device == "cuda" else tensor(values)
    )
    found = on_failing_gpu._embed_new(texts, bulk=True)
    assert isinstance(on_failing_gpu._runtimes._started["cuda"], TorchRuntime)
    np.testing.assert_allclose(
        [*found.values()], [*Encoder.for_model(tiny)._embed_new(texts, bulk=False).values()], atol=1e-5
    )


def test_a_transformers_that_cannot_load_the_model_leaves_it_to_the_cpu(on_gpu, monkeypatch):
    monkeypatch.setattr(run_torch, "load_towers", lambda spec: fail(PliantError("Cannot load the model.")))
    assert on_gpu(None).image_runner().label.startswith("OpenVINO")
