"""Development probes in free words, between other pairs of classes than those of the test probes."""

import csv
from pathlib import Path

import numpy as np

import pliant
from benchmarks.common import data

# Model-written. For each class, ways to ask for it; and after the bar, things to take away from it.
PHRASES = {
    "ucm": {
        "agricultural": "farmland; planted rows; tilled earth | furrows; plants",
        "airplane": "parked jets; planes at a gate; airliners | wings; jets",
        "baseballdiamond": "a ballpark; a pitcher's mound; a softball pitch | dirt and grass; bases",
        "beach": "a shoreline; surf; a sandy coast | surf; sand",
        "buildings": "office blocks; large roofs; a business district | roofs; concrete",
        "chaparral": "scattered bushes; arid brush; sagebrush | bushes; dry ground",
        "denseresidential": "a crowded neighbourhood; rows of homes; homes wall to wall | roofs; homes",
        "forest": "woodland; a thick canopy; treetops | leaves; canopy",
        "freeway": "a motorway; a multi-lane road; fast traffic | lanes; traffic",
        "golfcourse": "golf holes; bunkers; a mown fairway | grass; bunkers",
        "harbor": "yachts; moorings; sailing boats at jetties | yachts; jetties",
        "intersection": "a four-way junction; street corners; where two roads meet | streets; road markings",
        "mediumresidential": "a quiet suburb; family homes; homes with driveways | homes; gardens",
        "mobilehomepark": "caravans; a trailer park; long narrow cabins | caravans; cabins",
        "overpass": "a flyover; a viaduct; one road above another | flyover; ramps",
        "parkinglot": "a car park; rows of vehicles; parking bays | vehicles; bays",
        "river": "a stream; a winding channel; a creek with banks | stream; banks",
        "runway": "an airstrip; a landing strip; a taxiway | painted lines; tarmac",
        "sparseresidential": "a country home; an isolated villa; a farmhouse | villa; yard",
        "storagetanks": "fuel depots; cylindrical containers; silos | cylinders; silos",
        "tenniscourt": "a sports court; a tennis club; courts with white lines | nets; white lines",
    },
    "eurosat": {
        "annualcrop": "arable land; a patchwork of plots; cornfields | plots; farmland",
        "forest": "woods; a dark canopy; conifers | canopy; woods",
        "herbaceousvegetation": "heath; steppe; rough hillsides | heath; vegetation",
        "highway": "an expressway; a long main road; a dual carriageway | expressway; asphalt",
        "industrial": "an industrial estate; large sheds; a logistics park | sheds; big roofs",
        "pasture": "meadows; paddocks; grassy farmland | meadows; hedges",
        "permanentcrop": "olive groves; fruit plantations; vines | groves; fruit trees",
        "residential": "a town; suburbs; a housing estate | homes; streets",
        "river": "a waterway; a meandering stream; a broad canal | stream; channel",
        "sealake": "the ocean; a lake; deep blue water | ocean; waves",
    },
}


def write_probes(collection: pliant.Collection, folder: Path, count: int = 100) -> Path:
    """Half of the targets are among the classes that look most like the reference, as in edits that people try."""
    name, rng = collection.path.stem, np.random.default_rng(0)
    phrases, labels = PHRASES[name], np.array(collection.labels["class"])
    with (data(name) / "probes.csv").open() as file:
        taken = {(row["reference"].lower(), row["target"].lower()) for row in csv.DictReader(file)}
    centres = {label: collection.vectors[labels == label].mean(axis=0) for label in phrases}
    rows = [("reference", "subtract", "add", "target")]
    for number, reference in enumerate(rng.choice(list(phrases), count).tolist()):
        free = [label for label in phrases if label != reference and (reference, label) not in taken]
        free.sort(key=lambda label: np.linalg.norm(centres[label] - centres[reference]))
        target = str(rng.choice(free if number % 2 else free[:3]))
        old, new = (rng.choice(phrases[c].split(" | ")[side].split("; ")) for c, side in ((reference, 1), (target, 0)))
        rows.append((reference, str(old), str(new), target))
    with (path := folder / f"{name}-probes.csv").open("w", newline="") as file:
        csv.writer(file).writerows(dict.fromkeys(rows))
    return path
