"""The learned baseline of appendix H: a gate and a residual in the style of TIRG (Vo et al., 2019)."""

from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np
import torch

from pliant._base.vectors import Floats, Ints
from pliant._output.report import Block, Note, Section, Table
from pliant._sources.tables.csv_output import Cell
from pliant._studies.arithmetic.batch_search import BatchSearch
from pliant._studies.arithmetic.probe_tables import Probe
from pliant._studies.arithmetic.run import Retrieve, Run
from pliant._studies.arithmetic.success import success_cells

TRIPLETS_PER_PAIR = 3  # for each ordered pair of classes, which gives the paper's numbers of triplets

HIDDEN_WIDTH = 512
INITIAL_WEIGHTS = (1.0, 0.1)  # of the gated image and of the residual, so that training starts near the image
BATCH_SIZE = 64
TRAINING_STEPS = 600
LEARNING_RATE = 1e-3
TEMPERATURE = 0.05  # of the softmax over a batch's target images


class Tirg(torch.nn.Module):
    """Composes an image x and a text t as w₁ · sigmoid(gate(x, t)) · x + w₂ · residual(x, t), normalised."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.gate = _two_layer_network(dim)
        self.residual = _two_layer_network(dim)
        self.weights = torch.nn.Parameter(torch.tensor(INITIAL_WEIGHTS))

    def forward(self, images: Any, texts: Any) -> Any:
        """Return the (n, d) unit compositions of (n, d) unit images and texts."""
        dim = images.shape[1]
        inputs = torch.cat([images, texts], dim=1) * dim**0.5  # the entries of a unit vector are about 1/√d
        gated = self.weights[0] * self.gate(inputs).sigmoid() * images
        residual = self.weights[1] * self.residual(inputs)
        return torch.nn.functional.normalize(gated + residual, dim=1)


def _two_layer_network(dim: int) -> Any:
    """Return a network from an image and a text, concatenated, to one vector of their size."""
    return torch.nn.Sequential(
        torch.nn.Linear(2 * dim, HIDDEN_WIDTH),
        torch.nn.ReLU(),
        torch.nn.Linear(HIDDEN_WIDTH, dim),
    )


def draw_triplets(run: Run) -> Ints:
    """Return training examples for each ordered pair of classes that no probe uses.

    The result is (triplets, 3). Its columns are the indices of a source image, a target class, and a target image.
    """
    rng = np.random.default_rng(run.protocol.seed)
    probed_pairs = {(probe.reference, probe.target) for probe in run.probes}
    triplets = []
    for source_class, target_class in permutations(range(len(run.classes)), 2):
        if (source_class, target_class) in probed_pairs:
            continue
        for _ in range(TRIPLETS_PER_PAIR):
            source_image = rng.choice(run.images_of[source_class])
            target_image = rng.choice(run.images_of[target_class])
            triplets.append([source_image, target_class, target_image])
    return np.array(triplets, np.int64).reshape(-1, 3)


def train(run: Run, triplets: Ints) -> Tirg:
    """Return a network trained with a contrastive loss: each composition must pick its target out of its batch's."""
    images = torch.tensor(run.vectors)
    class_texts = torch.tensor(run.class_texts)
    rng = np.random.default_rng(run.protocol.seed)
    batch_size = min(BATCH_SIZE, len(triplets))
    with torch.random.fork_rng(devices=[]), torch.enable_grad():  # whatever the caller's state, and without changing it
        torch.manual_seed(run.protocol.seed)
        model = Tirg(images.shape[1])
        optimiser = torch.optim.AdamW(model.parameters(), lr=LEARNING_RATE, fused=True)
        for _ in range(TRAINING_STEPS):
            batch = triplets[rng.choice(len(triplets), batch_size, replace=False)]
            source_images, target_classes, target_images = torch.tensor(batch).T
            composed = model(images[source_images], class_texts[target_classes])
            logits = composed @ images[target_images].T / TEMPERATURE
            loss = torch.nn.functional.cross_entropy(logits, torch.arange(batch_size))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    return model.eval().requires_grad_(False)


def make_retriever(run: Run, model: Tirg, *, use_target_name: bool) -> Retrieve:
    """Return a search with the network's compositions. The text is the probe's added words, or its target's name."""

    def retrieve(probe: Probe, examples: Floats, search: BatchSearch, k: int, without: Ints | None) -> Ints:
        text = run.class_texts[probe.target] if use_target_name else run.embed([probe.add])[0]
        texts = torch.tensor(text).expand(len(examples), -1)
        composed = model(torch.tensor(examples), texts)
        return search.nearest(composed.numpy(), k, without)

    return retrieve


def learned_baseline(runs: Sequence[Run]) -> Section:
    """Return the section that compares arithmetic with a network trained for each run."""
    blocks: list[Block] = [
        f"Trained on {TRIPLETS_PER_PAIR} triplets (an image, the target's name, a target image) for each ordered pair "
        "of classes that no probe uses. With the added words, the network is tested on the same text as arithmetic "
        "adds. With the target's name, as in training, it is told the answer, and it has seen that name with other "
        "source classes."
    ]
    rows: list[dict[str, Cell]] = []
    for run in runs:
        triplets = draw_triplets(run)
        if not len(triplets):
            blocks.append(Note(f"{run.name}: the probes use every pair of classes, which leaves none to train on."))
            continue
        model = train(run, triplets)
        with_words = make_retriever(run, model, use_target_name=False)
        with_name = make_retriever(run, model, use_target_name=True)
        rows.append(_method_row(run, "arithmetic", run.retriever(), triplet_count=0))
        rows.append(_method_row(run, "TIRG, the added words", with_words, len(triplets)))
        rows.append(_method_row(run, "TIRG, the target's name", with_name, len(triplets)))
    blocks.append(Table("tirg", "Success in percent.", rows))
    return Section("A learned baseline", blocks)


def _method_row(run: Run, method: str, retrieve: Retrieve, triplet_count: int) -> dict[str, Cell]:
    cells = success_cells(run, run.centroid_success(retrieve), run.by_image(retrieve))
    return {**run.about, "method": method, "triplets": triplet_count, **cells}
