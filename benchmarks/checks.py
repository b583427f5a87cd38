"""Planted faults in the suite's images, and how well Pliant, cleanlab, cleanvision and imagededup rank them.

cleanlab gets the same embeddings as Pliant, and for labels a cross-validated logistic regression on those.
imagededup runs with its perceptual hash, since the weights of its network are not on a model hub.
"""

import contextlib
import hashlib
import io
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import KFold, cross_val_predict

import pliant
from benchmarks.common import show
from benchmarks.copies import EDITS
from benchmarks.embedded import images_of
from benchmarks.review_sets import LabelledSet
from pliant._base.vectors import Floats
from pliant._io.images import read_image

# Each set, with the factor in which wrong labels are planted
SETS = {
    "apparel": "type",
    "leaves": "crop",
    "pacs": "object",
    "scenes-tags": "tags",
    "set-cards": "shape",
    "ucm-tags": "tags",
}
SEED = 10  # the settings were chosen with 0
IMAGES = 500  # of each set
PLANTED = 6  # of each edit, and of each kind of poor picture
STRAYS = 3  # from each other set
WRONG_SHARE = 0.05

COPIES, LEAKS, WRONG, STRAY = "Copies", "Leaks", "Wrong labels", "unlike the rest"
_JPEG_QUALITY = 80
_PROBE_STRENGTH = 100  # scikit-learn's C, for unit vectors
_FOLDS = 5
_HASH_BITS = 64

Spoil = Callable[[Image.Image, float], Image.Image]  # by an amount from 0 to 1
_POOR: dict[str, Spoil] = {
    "dark": lambda image, amount: ImageEnhance.Brightness(image).enhance(0.4 - 0.3 * amount),
    "washed out": lambda image, amount: Image.blend(image, Image.new("RGB", image.size, "white"), 0.6 + 0.3 * amount),
    "blank": lambda image, amount: image.resize((1, 1)).resize(image.size),
    "blurred": lambda image, amount: image.filter(ImageFilter.GaussianBlur(max(image.size) * (1 + 2 * amount) / 150)),
    "small": lambda image, amount: image.reduce(4 + round(4 * amount)),
}
_OF_CLEANVISION = {
    "dark": "dark",
    "washed out": "light",
    "blank": "low_information",
    "blurred": "blurry",
    "small": "odd_size",
}

Scores = dict[str, dict[str, float]]  # for each fault, how strongly a tool suspects each file; 0 if it is left out


class StoredFirst:
    """The default model, which looks up the images whose vectors the suite stores, and so embeds only the new ones."""

    def __init__(self, folder: Path) -> None:
        self.known: dict[bytes, Floats] = {}
        self._real = pliant.Collection.create(folder)
        self.embed_texts = self._real.embed_texts
        self.logit_scale = self._real.encoder.load().logit_scale

    @staticmethod
    def key(image: Image.Image) -> bytes:
        return hashlib.sha256(image.tobytes()).digest()

    def embed_images(self, images: list[Image.Image]) -> list[Floats]:
        if new := [image for image in images if self.key(image) not in self.known]:
            self.known |= zip(map(self.key, new), self._real.embed_images(new), strict=True)
        return [self.known[self.key(image)] for image in images]


@dataclass
class Planted:
    """A folder of images with their labels and splits, and the files that have each fault."""

    folder: Path
    labels: dict[str, str] = field(default_factory=dict)
    splits: dict[str, str] = field(default_factory=dict)
    faults: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def judged(self, fault: str) -> list[str]:
        """Return the files that have a fault, and those that have none. A dark picture is no false outlier."""
        harmless = {COPIES: {LEAKS, WRONG}, LEAKS: {COPIES, WRONG}, WRONG: set()}.get(fault, {WRONG})
        others = set().union(*(files for name, files in self.faults.items() if name not in (fault, *harmless)))
        return [name for name in self.labels if name in self.faults[fault] or name not in others]


def plant(name: str, folder: Path, model: StoredFirst) -> Planted:
    rng = np.random.default_rng(SEED)
    folder.mkdir()
    planted = Planted(folder)

    def add(source: str, whole: LabelledSet, row: int, label: str, split: str | None = None) -> str:
        file = f"{len(planted.labels)}.jpg"
        shutil.copy(images_of(source) / whole.ids[row], folder / file)
        model.known[model.key(read_image(folder / file, 10_000))] = whole.vectors[row]
        planted.labels[file] = label
        planted.splits[file] = split or str(rng.choice(["train", "test"]))
        return file

    def edit(file: str, change: Callable[[Image.Image], Image.Image]) -> None:
        change(Image.open(folder / file).convert("RGB")).save(folder / file, quality=_JPEG_QUALITY)

    whole = LabelledSet.read(f"suite/{name}")
    rows = rng.permutation(len(whole.ids))[:IMAGES].tolist()
    files = [add(name, whole, row, whole.labels[row][SETS[name]]) for row in rows]
    unused = list(zip(files, rows, strict=True))
    for change in EDITS.values():
        for original, row in (unused.pop() for _ in range(PLANTED)):
            copy = add(name, whole, row, planted.labels[original])
            edit(copy, change)
            planted.faults[COPIES] |= {original, copy}
            planted.faults[LEAKS] |= {original, copy} if planted.splits[original] != planted.splits[copy] else set()
    for fault, spoil in _POOR.items():
        for amount in np.linspace(0, 1, PLANTED).tolist():
            planted.faults[fault].add(file := unused.pop()[0])
            edit(file, lambda image, spoil=spoil, amount=amount: spoil(image, amount))
    for file, _ in unused[: round(WRONG_SHARE * IMAGES)]:
        planted.labels[file] = _another_label(planted.labels[file], whole, SETS[name], rng)
        planted.faults[WRONG].add(file)
    for other in (other for other in SETS if other != name):
        strays = LabelledSet.read(f"suite/{other}")
        for row in rng.choice(len(strays.ids), STRAYS, replace=False).tolist():
            planted.faults[STRAY].add(add(other, strays, row, planted.labels[str(rng.choice(files))]))
    return planted


def _another_label(label: str, whole: LabelledSet, factor: str, rng: np.random.Generator) -> str:
    """Of tags, one is added or taken away."""
    if factor != "tags":
        return str(rng.choice([word for word in whole.vocabulary[factor] if word != label]))
    own = set(label.split("|"))
    return "|".join(sorted(own ^ {str(rng.choice([tag for tag in whole.tags if {tag} != own]))}))


def by_pliant(planted: Planted, collection: pliant.Collection, factor: str) -> Scores:
    scores: Scores = {}
    everything = len(collection)
    for kind in (STRAY, *_POOR):
        scores[kind] = {one["id"]: one["score"] for one in collection.outliers(everything, kinds=kind, min_score=0)}
    scores[WRONG] = {one["id"]: 1 - one["probability"] for one in collection.suspect_labels(everything, factors=factor)}
    groups = collection.duplicates()
    scores[COPIES] = {key: 1 for group in groups for key in group}
    scores[LEAKS] = {key: 1 for group in groups if group.is_leak for key in group}
    return scores


def by_cleanlab(planted: Planted, collection: pliant.Collection, factor: str) -> Scores:
    from cleanlab import Datalab
    from cleanlab.multilabel_classification.rank import get_label_quality_scores as of_tags
    from cleanlab.rank import get_label_quality_scores as of_words

    ids, X = collection.ids, np.array(collection.vectors)
    lab = Datalab({"id": ids})
    lab.find_issues(features=X, issue_types={"outlier": {}, "near_duplicate": {}})
    issues = lab.get_issues()
    qualities = {STRAY: issues["outlier_score"], COPIES: issues["near_duplicate_score"]}

    def chances(targets: Sequence[object]) -> Floats:
        probe = LogisticRegression(C=_PROBE_STRENGTH, max_iter=1_000)
        folds = KFold(_FOLDS, shuffle=True, random_state=0)
        return cross_val_predict(probe, X, np.array(targets), cv=folds, method="predict_proba")

    labels = [planted.labels[key].split("|") for key in ids]
    words = sorted({word for own in labels for word in own})
    numbers = [[words.index(word) for word in own] for own in labels]
    if factor == "tags":
        table = np.array([chances([word in own for own in labels])[:, 1] for word in words]).T
        qualities[WRONG] = of_tags(numbers, table)
    else:
        qualities[WRONG] = of_words(np.ravel(numbers), chances(np.ravel(numbers)))
    return {fault: dict(zip(ids, 1 - np.asarray(own), strict=True)) for fault, own in qualities.items()}


def by_cleanvision(planted: Planted, *_: object) -> Scores:
    from cleanvision import Imagelab

    lab = Imagelab(str(planted.folder), verbose=False)
    lab.find_issues(n_jobs=1, verbose=False)
    names = [Path(path).name for path in lab.issues.index]
    qualities = {fault: lab.issues[f"{own}_score"] for fault, own in _OF_CLEANVISION.items()}
    qualities[COPIES] = np.minimum(lab.issues["near_duplicates_score"], lab.issues["exact_duplicates_score"])
    return {fault: dict(zip(names, 1 - np.asarray(own), strict=True)) for fault, own in qualities.items()}


def by_imagededup(planted: Planted, *_: object) -> Scores:
    """An image is suspected by how near its hash is to another's: any other's, or one's in the other split."""
    from imagededup.methods import PHash

    hasher = PHash(verbose=False)
    hashes = {name: int(hasher.encode_image(planted.folder / name), 16) for name in planted.labels}

    def nearness(name: str, others: list[str]) -> float:
        return 1 - min((hashes[name] ^ hashes[other]).bit_count() for other in others) / _HASH_BITS

    splits = planted.splits
    return {
        COPIES: {name: nearness(name, [other for other in hashes if other != name]) for name in hashes},
        LEAKS: {name: nearness(name, [one for one in hashes if splits[one] != splits[name]]) for name in hashes},
    }


TOOLS = {"Pliant": by_pliant, "cleanlab": by_cleanlab, "cleanvision": by_cleanvision, "imagededup": by_imagededup}


def indexed(planted: Planted, factor: str, model: StoredFirst) -> pliant.Collection:
    collection = pliant.Collection.create(planted.folder.with_suffix(".pliant"), model)
    table = planted.folder.with_suffix(".csv")
    rows = (f"{file},{label},{planted.splits[file]}\n" for file, label in planted.labels.items())
    table.write_text(f"image,{factor},split\n" + "".join(rows))
    collection.index(planted.folder, labels=table)
    return collection


def precisions(planted: Planted, scores: Scores) -> dict[str, float]:
    """Return the average precision for each fault, in percent."""
    figures = {}
    for fault, own in scores.items():
        files = planted.judged(fault)
        truth = [file in planted.faults[fault] for file in files]
        figures[fault] = 100 * average_precision_score(truth, [own.get(file, 0) for file in files])
    return figures


def main() -> None:
    figures: dict[tuple[str, str], list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as work:
        model = StoredFirst(Path(work, "model.pliant"))
        for name, factor in SETS.items():
            planted = plant(name, Path(work, name), model)
            collection = indexed(planted, factor, model)
            for tool, score in TOOLS.items():
                progress = io.StringIO()  # which the others report
                with contextlib.redirect_stdout(progress), contextlib.redirect_stderr(progress):
                    scores = score(planted, collection, factor)
                for fault, figure in precisions(planted, scores).items():
                    figures[fault, tool].append(figure)
    rows = [[*pair, *(f"{one:.1f}" for one in (*figures[pair], np.mean(figures[pair])))] for pair in sorted(figures)]
    show("Planted faults, average precision in percent", ["Fault", "Tool", *SETS, "Mean"], rows)


if __name__ == "__main__":
    main()
