"""Where the time of an image goes, exact and fast, and how near that comes to the cores' peak.

The peak is measured as the best rate of NumPy's float32 matrix product.
"""

import time
from collections import Counter
from typing import Any

import numpy as np

from benchmarks.common import show
from pliant._encoders.converted import converted_model, fast_model
from pliant._encoders.fingerprint import fingerprint_pixels
from pliant._encoders.kernels import tune_float32
from pliant._encoders.privacy import import_openvino
from pliant._encoders.registry import DEFAULT_MODEL, MODELS

BATCH_SIZE = 4
REPEATS = 5
PEAK_MATRIX_SIDE = 3072

_LINEAR = "Linear layers"
_PARTS = {"FullyConnected": _LINEAR, "Convolution": _LINEAR, "Subgraph": "Attention and activations"}


def peak_gflops() -> float:
    matrix = np.ones((PEAK_MATRIX_SIDE, PEAK_MATRIX_SIDE), np.float32)
    seconds = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        matrix @ matrix
        seconds.append(time.perf_counter() - start)
    return 2 * PEAK_MATRIX_SIDE**3 / min(seconds) / 1e9


def operation_count(model: Any) -> int:
    """Return the multiplications and additions of a model's products, whose shapes must be fixed."""
    count = 0
    for node in model.get_ordered_ops():
        kind = node.get_type_name()
        if kind in ("MatMul", "Convolution", "ScaledDotProductAttention"):
            outputs = int(np.prod(node.output(0).shape))
            first, second = list(node.input_value(0).shape), list(node.input_value(1).shape)
            if kind == "MatMul":
                count += 2 * outputs * first[-2 if node.get_attributes()["transpose_a"] else -1]
            else:  # attention has two products, each over all the keys
                count += 2 * outputs * (first[1] if kind == "Convolution" else 2 * second[-2])
    return count


def profile(path: Any) -> tuple[float, float, Counter[str]]:
    """Return the operations of one image in billions, the images a second, and the time of each part of the graph."""
    openvino = import_openvino()
    core = openvino.Core()
    model = core.read_model(path)
    tune_float32(model, core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"), bulk=True)
    pixels = fingerprint_pixels(model.input().partial_shape[1].get_length()).repeat(BATCH_SIZE, axis=0)
    model.reshape(list(pixels.shape))
    settings = {"PERFORMANCE_HINT": "THROUGHPUT", "INFERENCE_PRECISION_HINT": "f32", "PERF_COUNT": True}
    requests = openvino.AsyncInferQueue(core.compile_model(model, "CPU", settings))
    for rounds in (1, REPEATS):  # the first warms up
        start = time.perf_counter()
        for _ in range(rounds * len(requests)):
            requests.start_async(pixels)
        requests.wait_all()
    rate = REPEATS * len(requests) * BATCH_SIZE / (time.perf_counter() - start)
    seconds: Counter[str] = Counter()
    for node in requests[0].profiling_info:
        seconds[_PARTS.get(node.node_type, "The rest")] += node.real_time.total_seconds()
    return operation_count(model) / BATCH_SIZE / 1e9, rate, seconds


def main() -> None:
    spec = MODELS[DEFAULT_MODEL]
    exact = converted_model(spec)
    peak = peak_gflops()
    parts = [*dict.fromkeys(_PARTS.values()), "The rest"]
    rows = []
    for name, converted in {"Exact": exact, "Fast": fast_model(spec, exact)}.items():
        billions, rate, seconds = profile(converted.folder / "image.xml")
        shares = [f"{seconds[part] / seconds.total():.0%}" for part in parts]
        rows.append([name, f"{billions:.1f}", f"{rate:.2f}", f"{billions * rate / peak:.0%}", *shares])
    header = ["Graph", "Billions of operations", "Images/s", "Of the peak", *parts]
    show(f"The image graphs alone. The float32 peak is {peak:.0f} GFLOP/s", header, rows)


if __name__ == "__main__":
    main()
