"""The learned baseline of appendix H: a gate and a residual in the style of TIRG (Vo et al., 2019)."""

from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np
import torch

from pliant._base.vectors import Floats, Ints
from pliant._output.report import Block, Note, Section, Table
from pliant._output.tables import Cell
from pliant._studies.arithmetic.batch_search import BatchSearch
from pliant._studies.arithmetic.probe_tables import Probe
from pliant._studies.arithmetic.run import Retrieve, Run
from pliant._studies.arithmetic.success import success_cells

TRIPLETS_A_PAIR = 3

_HIDDEN, _BATCH, _STEPS, _RATE, _TEMPERATURE = 512, 64, 600, 1e-3, 0.05


class Tirg(torch.nn.Module):
    """w₁ · sigmoid(gate(x, t)) · x + w₂ · residual(x, t), normalised."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.gate, self.residual = (
            torch.nn.Sequential(torch.nn.Linear(2 * dim, _HIDDEN), torch.nn.ReLU(), torch.nn.Linear(_HIDDEN, dim))
            for _ in range(2)
        )
        self.weights = torch.nn.Parameter(torch.tensor([1.0, 0.1]))

    def forward(self, images: Any, texts: Any) -> Any:
        both = torch.cat([images, texts], dim=1) * images.shape[1] ** 0.5  # entries of unit size
        composed = self.weights[0] * self.gate(both).sigmoid() * images + self.weights[1] * self.residual(both)
        return torch.nn.functional.normalize(composed, dim=1)


def triplets(run: Run) -> Ints:
    """Rows of an image, a target class and a target image, for each ordered pair of classes that no probe uses."""
    rng, probed = np.random.default_rng(run.protocol.seed), {(probe.reference, probe.target) for probe in run.probes}
    members = run.images_of
    rows = [
        (rng.choice(members[source]), target, rng.choice(members[target]))
        for source, target in permutations(range(len(members)), 2)
        if (source, target) not in probed
        for _ in range(TRIPLETS_A_PAIR)
    ]
    return np.array(rows, np.int64).reshape(-1, 3)


def train(run: Run, rows: Ints) -> Tirg:
    """Each composition learns to pick its own target image out of the batch's."""
    images, texts, rng = (
        torch.tensor(run.vectors),
        torch.tensor(run.class_texts),
        np.random.default_rng(run.protocol.seed),
    )
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.manual_seed(run.protocol.seed)
        model = Tirg(images.shape[1])
        optimiser = torch.optim.AdamW(model.parameters(), _RATE, fused=True)
        for _ in range(_STEPS):
            batch = torch.tensor(rows[rng.choice(len(rows), min(_BATCH, len(rows)), replace=False)])
            logits = model(images[batch[:, 0]], texts[batch[:, 1]]) @ images[batch[:, 2]].T / _TEMPERATURE
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(logits, torch.arange(len(batch))).backward()
            optimiser.step()
    return model.eval().requires_grad_(False)


def _searching(run: Run, model: Tirg, by_name: bool) -> Retrieve:
    def retrieve(probe: Probe, examples: Floats, search: BatchSearch, k: int, without: Ints | None) -> Ints:
        text = torch.tensor(run.class_texts[probe.target] if by_name else run.embed([probe.add])[0])
        return search.nearest(model(torch.tensor(examples), text.expand(len(examples), -1)).numpy(), k, without)

    return retrieve


def learned(runs: Sequence[Run]) -> Section:
    blocks: list[Block] = [
        f"Trained on {TRIPLETS_A_PAIR} triplets (an image, the target's name, a target image) for each ordered pair of "
        "classes that no probe uses. With the added words, it gets what arithmetic gets. With the target's name, as in "
        "training, it is told the answer, and has met that name with other source classes."
    ]
    rows: list[dict[str, Cell]] = []
    for run in runs:
        training = triplets(run)
        if not len(training):
            blocks.append(Note(f"{run.name}: the probes use every pair of classes, which leaves none to train on."))
            continue
        model = train(run, training)
        ways = {"arithmetic": run.searching()}
        ways["TIRG, the added words"] = _searching(run, model, by_name=False)
        ways["TIRG, the target's name"] = _searching(run, model, by_name=True)
        for name, retrieve in ways.items():
            row: dict[str, Cell] = {"method": name, "triplets": 0 if name == "arithmetic" else len(training)}
            rows.append(run.about | row | success_cells(run, run.centroid_success(retrieve), run.by_image(retrieve)))
    return Section("A learned baseline", [*blocks, Table("tirg", "Success in percent.", rows)])
