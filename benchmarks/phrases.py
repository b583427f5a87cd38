"""Development probes in free words, between other pairs of classes than those of the test probes.

A probe starts from an image of a reference class, subtracts one phrase and adds another, and should arrive at a target
class. The phrases are model-written.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

import pliant
from benchmarks.common import data, read_csv, write_csv

_SIMILAR_CLASS_COUNT = 3  # a similar target is one of this many classes that are nearest to the reference


class Phrases(NamedTuple):
    """For one class: ways to ask for it as a target, and things to take away from it as a reference."""

    add: list[str]
    subtract: list[str]


class Probe(NamedTuple):
    """A row of a probes file, whose columns these fields name."""

    reference: str
    subtract: str
    add: str
    target: str


_UCM_PHRASES = {
    "agricultural": Phrases(
        add=["farmland", "planted rows", "tilled earth"],
        subtract=["furrows", "plants"],
    ),
    "airplane": Phrases(
        add=["parked jets", "planes at a gate", "airliners"],
        subtract=["wings", "jets"],
    ),
    "baseballdiamond": Phrases(
        add=["a ballpark", "a pitcher's mound", "a softball pitch"],
        subtract=["dirt and grass", "bases"],
    ),
    "beach": Phrases(
        add=["a shoreline", "surf", "a sandy coast"],
        subtract=["surf", "sand"],
    ),
    "buildings": Phrases(
        add=["office blocks", "large roofs", "a business district"],
        subtract=["roofs", "concrete"],
    ),
    "chaparral": Phrases(
        add=["scattered bushes", "arid brush", "sagebrush"],
        subtract=["bushes", "dry ground"],
    ),
    "denseresidential": Phrases(
        add=["a crowded neighbourhood", "rows of homes", "homes wall to wall"],
        subtract=["roofs", "homes"],
    ),
    "forest": Phrases(
        add=["woodland", "a thick canopy", "treetops"],
        subtract=["leaves", "canopy"],
    ),
    "freeway": Phrases(
        add=["a motorway", "a multi-lane road", "fast traffic"],
        subtract=["lanes", "traffic"],
    ),
    "golfcourse": Phrases(
        add=["golf holes", "bunkers", "a mown fairway"],
        subtract=["grass", "bunkers"],
    ),
    "harbor": Phrases(
        add=["yachts", "moorings", "sailing boats at jetties"],
        subtract=["yachts", "jetties"],
    ),
    "intersection": Phrases(
        add=["a four-way junction", "street corners", "where two roads meet"],
        subtract=["streets", "road markings"],
    ),
    "mediumresidential": Phrases(
        add=["a quiet suburb", "family homes", "homes with driveways"],
        subtract=["homes", "gardens"],
    ),
    "mobilehomepark": Phrases(
        add=["caravans", "a trailer park", "long narrow cabins"],
        subtract=["caravans", "cabins"],
    ),
    "overpass": Phrases(
        add=["a flyover", "a viaduct", "one road above another"],
        subtract=["flyover", "ramps"],
    ),
    "parkinglot": Phrases(
        add=["a car park", "rows of vehicles", "parking bays"],
        subtract=["vehicles", "bays"],
    ),
    "river": Phrases(
        add=["a stream", "a winding channel", "a creek with banks"],
        subtract=["stream", "banks"],
    ),
    "runway": Phrases(
        add=["an airstrip", "a landing strip", "a taxiway"],
        subtract=["painted lines", "tarmac"],
    ),
    "sparseresidential": Phrases(
        add=["a country home", "an isolated villa", "a farmhouse"],
        subtract=["villa", "yard"],
    ),
    "storagetanks": Phrases(
        add=["fuel depots", "cylindrical containers", "silos"],
        subtract=["cylinders", "silos"],
    ),
    "tenniscourt": Phrases(
        add=["a sports court", "a tennis club", "courts with white lines"],
        subtract=["nets", "white lines"],
    ),
}

_EUROSAT_PHRASES = {
    "annualcrop": Phrases(
        add=["arable land", "a patchwork of plots", "cornfields"],
        subtract=["plots", "farmland"],
    ),
    "forest": Phrases(
        add=["woods", "a dark canopy", "conifers"],
        subtract=["canopy", "woods"],
    ),
    "herbaceousvegetation": Phrases(
        add=["heath", "steppe", "rough hillsides"],
        subtract=["heath", "vegetation"],
    ),
    "highway": Phrases(
        add=["an expressway", "a long main road", "a dual carriageway"],
        subtract=["expressway", "asphalt"],
    ),
    "industrial": Phrases(
        add=["an industrial estate", "large sheds", "a logistics park"],
        subtract=["sheds", "big roofs"],
    ),
    "pasture": Phrases(
        add=["meadows", "paddocks", "grassy farmland"],
        subtract=["meadows", "hedges"],
    ),
    "permanentcrop": Phrases(
        add=["olive groves", "fruit plantations", "vines"],
        subtract=["groves", "fruit trees"],
    ),
    "residential": Phrases(
        add=["a town", "suburbs", "a housing estate"],
        subtract=["homes", "streets"],
    ),
    "river": Phrases(
        add=["a waterway", "a meandering stream", "a broad canal"],
        subtract=["stream", "channel"],
    ),
    "sealake": Phrases(
        add=["the ocean", "a lake", "deep blue water"],
        subtract=["ocean", "waves"],
    ),
}

PHRASES = {"ucm": _UCM_PHRASES, "eurosat": _EUROSAT_PHRASES}


def write_probes(collection: pliant.Collection, folder: Path, count: int = 100) -> Path:
    """Draw `count` probes for a collection named in PHRASES, write the distinct ones as CSV, and return the path.

    Half of the targets are among the classes that look most like the reference, as in the edits that people try.
    """
    name = collection.path.stem
    phrases = PHRASES[name]
    targets_by_reference = _allowed_targets(collection)
    rng = np.random.default_rng(0)

    probes = []
    for index, reference in enumerate(rng.choice(list(phrases), count).tolist()):
        targets = targets_by_reference[reference]
        if index % 2 == 0:
            targets = targets[:_SIMILAR_CLASS_COUNT]
        target = str(rng.choice(targets))
        subtract = str(rng.choice(phrases[reference].subtract))
        add = str(rng.choice(phrases[target].add))
        probes.append(Probe(reference, subtract, add, target))

    path = folder / f"{name}-probes.csv"
    distinct_probes = list(dict.fromkeys(probes))
    write_csv(path, Probe._fields, distinct_probes)
    return path


def _allowed_targets(collection: pliant.Collection) -> dict[str, list[str]]:
    """Return for each class the other classes that no test probe leads to from it, nearest centroid first."""
    name = collection.path.stem
    classes = list(PHRASES[name])
    test_pairs = {(row["reference"].lower(), row["target"].lower()) for row in read_csv(data(name) / "probes.csv")}
    labels = np.array(collection.labels["class"])
    centroids = {label: collection.vectors[labels == label].mean(axis=0) for label in classes}

    targets_by_reference = {}
    for reference in classes:
        targets = [label for label in classes if label != reference and (reference, label) not in test_pairs]
        distances = {target: np.linalg.norm(centroids[target] - centroids[reference]) for target in targets}
        targets_by_reference[reference] = sorted(targets, key=distances.get)
    return targets_by_reference
