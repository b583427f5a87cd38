"""Fit the axes to which the patches' tokens are reduced, on images that no benchmark of cells or objects uses.

Saved reviews hold coordinates on these axes, so new axes are a change of their format.
"""

import numpy as np
from PIL import Image

from benchmarks.common import data
from pliant._cells.blocks import BASIS, EARLY_DIMENSIONS, LAST_DIMENSIONS
from pliant._encoders.patches import PREPROCESS, patch_runner
from pliant._learn.stats import Spectrum

IMAGES = {"ucm": 168, "eurosat": 32, "suite/scenes-tags": 32, "suite/pacs": 24}

_LARGEST_LEVEL = 30  # of the first axis's deviation, so that four deviations fit in an int8


def main() -> None:
    rng = np.random.default_rng(0)
    runner = patch_runner()
    tokens = []
    for name, count in IMAGES.items():
        files = rng.choice(sorted(data(f"{name}/images").rglob("*.jpg")), count, replace=False)
        pixels = np.array([PREPROCESS.pixels(Image.open(file).convert("RGB")) for file in files])
        tokens += [runner(pixels[at : at + runner.batch_size]) for at in range(0, count, runner.batch_size)]

    rows = np.concatenate(np.concatenate(tokens))
    axes = []
    for part, kept in zip(np.split(rows, 2, axis=1), (LAST_DIMENSIONS, EARLY_DIMENSIONS), strict=True):
        spectrum = Spectrum.of(np.cov(part.T))
        axes.append(spectrum.axes[:, :kept] * _LARGEST_LEVEL / np.sqrt(spectrum.variances[0]))
        print(f"{kept} axes keep {spectrum.variances[:kept].sum() / spectrum.variances.sum():.0%} of the variance.")
    np.savez(str(BASIS), mean=rows.mean(axis=0), last=axes[0].astype(np.float16), early=axes[1].astype(np.float16))


if __name__ == "__main__":
    main()
