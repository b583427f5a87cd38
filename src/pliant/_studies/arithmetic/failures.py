"""The four kinds of failure (section 2.2), with pictures of each probe that failed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pliant._base.vectors import Floats
from pliant._output.contact_sheet import Strip, Tile, sheet_bytes
from pliant._output.report import Block, Note, Picture, Section, Table
from pliant._output.tables import Cell
from pliant._studies.arithmetic.probe_tables import Probe
from pliant._studies.arithmetic.run import Run

KINDS = ("no effect", "entanglement", "structural confusion", "other")

_PAPER = 0.5
_MOST_PICTURES = 60
_SHOWN = 5


@dataclass(frozen=True)
class Taxonomy:
    texts: Floats  # cosines between the classes' names
    images: Floats  # cosines between their centroids
    semantic: float
    visual: float

    @classmethod
    def of(cls, run: Run, semantic: float | None, visual: float | None) -> "Taxonomy":
        """A threshold that is not given is the upper quartile of its cosine over all pairs of classes."""
        texts, images = run.class_texts @ run.class_texts.T, run.centroids @ run.centroids.T
        pairs = np.triu_indices(len(texts), 1)
        quartiles = [float(np.percentile(cosines[pairs], 75)) if len(texts) > 1 else 1.0 for cosines in (texts, images)]
        return cls(
            texts, images, quartiles[0] if semantic is None else semantic, quartiles[1] if visual is None else visual
        )

    def kind(self, probe: Probe, found: int) -> str:
        ends = [probe.reference, probe.target]
        tests = (
            found == probe.reference,
            self.texts[found, ends].max() > self.semantic,
            self.images[found, ends].max() > self.visual,
            True,
        )
        return KINDS[tests.index(True)]


def failures(runs: Sequence[Run], semantic: float | None, visual: float | None) -> Section:
    blocks: list[Block] = [
        "A failure has no effect if it returns the reference class. Otherwise it is entanglement if the name of the "
        "class returned is close to the reference's or the target's, structural confusion if its images are, and "
        "else other. The paper's threshold of 0.5 suits CLIP at best, so the upper quartile over all pairs of "
        "classes stands beside it."
    ]
    for run in runs:
        fitted = Taxonomy.of(run, semantic, visual)
        wrong = {
            "centroid": [
                (p, found) for p, found in zip(run.probes, run.by_centroid(), strict=True) if found != p.target
            ],
            "per image": [
                (p, found) for p, t in zip(run.probes, run.trials(), strict=True) for found in t.votes[~t.right]
            ],
        }
        rows: list[dict[str, Cell]] = []
        for retrieval, cases in wrong.items():
            ours = "upper quartile" if semantic is None and visual is None else "yours"
            for name, taxonomy in ((ours, fitted), ("the paper's", Taxonomy.of(run, _PAPER, _PAPER))):
                tally = Counter(taxonomy.kind(*case) for case in cases)
                row: dict[str, Cell] = {"retrieval": retrieval, "thresholds": name}
                row |= {"semantic": taxonomy.semantic, "visual": taxonomy.visual, "failures": len(cases)}
                rows.append(row | {kind: 100 * tally[kind] / len(cases) if cases else None for kind in KINDS})
        blocks.append(
            Table("taxonomy", f"{run.name}: percent of failures.", rows, run.about, places={"semantic": 2, "visual": 2})
        )
        blocks += _examples(run, fitted)
    return Section("How it fails", blocks)


def _examples(run: Run, taxonomy: Taxonomy) -> list[Block]:
    """A probe has failed if its centroid does, or most of its images. The query shown is the most mistaken."""
    rows: list[dict[str, Cell]] = []
    pictures: list[Block] = []
    for probe, by_centroid, trial in zip(run.probes, run.by_centroid(), run.trials(), strict=True):
        if by_centroid == probe.target and trial.right.mean() >= 0.5:
            continue
        mostly_right = trial.right.mean() >= 0.5
        found = int(by_centroid if mostly_right else np.bincount(trial.votes[~trial.right]).argmax())
        example = int((run.members[trial.neighbours] == found).sum(axis=1).argmax())
        failed = "the centroid" if mostly_right else "single images"
        places = [trial.queries[example], *trial.neighbours[example, :_SHOWN]]
        ids, kind = [run.labelled.ids[place] for place in places], taxonomy.kind(probe, found)
        rows.append(
            {
                "probe": run.describe(probe),
                "failed for": failed,
                "got": run.classes[found],
                "kind": kind,
                "query": ids[0],
            }
        )
        originals = [item.picture for item in run.labelled.collection._items(ids)]
        if any(originals) and len(pictures) < _MOST_PICTURES:
            tiles = [
                Tile(original, run.classes[run.members[place]], key)
                for original, place, key in zip(originals, places, ids, strict=True)
            ]
            caption = f"{run.name}: {failed} got {run.classes[found]} ({kind}); "
            caption += f"{trial.right.mean():.0%} of the images succeed."
            pictures.append(
                Picture(caption, sheet_bytes([Strip(run.describe(probe), tiles[:1], tiles[1:])], "JPEG"), "jpeg")
            )
    if not rows:
        return [Note(f"{run.name}: no probe failed.")]
    if not pictures:
        pictures.append(Note(f"{run.name}: example pictures need indexed images, and these vectors were imported."))
    return [
        Table("failed-probes", f"{run.name}: the probes that failed.", rows, run.about, shown=_MOST_PICTURES),
        *pictures,
    ]
