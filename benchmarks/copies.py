"""Whether edited photos are known again: as duplicates, and as the picture that an answer was about.

The photos are of two sets on which no limit of either test was tuned. The baseline is the cosine of their embeddings.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

import pliant
from benchmarks.common import data, show
from benchmarks.review_sets import LabelledSet
from pliant._base.miniatures import is_retouch, miniature_of
from pliant._search.copies import SIMILAR

SETS = ("suite/leaves", "suite/pacs")
PHOTOS_FOR_EACH_EDIT = 15  # of each set
NEIGHBOUR_PAIRS = 300  # of each set

_JPEG_QUALITY = 80


def watermarked(image: Image.Image) -> Image.Image:
    ImageDraw.Draw(image).text((8, 8), "(c) Shop", fill="red")
    return image


EDITS = {
    "Re-encoded": lambda image: image,
    "Halved": lambda image: image.reduce(2),
    "Brightened": lambda image: ImageEnhance.Brightness(image).enhance(1.1),
    "Mirrored": lambda image: image.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    "Turned": lambda image: image.transpose(Image.Transpose.ROTATE_90),
    "Cropped by 2%": lambda image: image.crop((image.width // 50, image.height // 50, *image.size)),
    "Cropped by 10%, and halved": lambda image: ImageOps.crop(image, min(image.size) // 20).reduce(2),
    "Cropped by 25%": lambda image: image.crop((image.width // 7, 0, image.width * 8 // 9, image.height * 3 // 4)),
    "Watermarked": watermarked,
}


def keeps_answers(old: Path, new: Path) -> bool:
    return is_retouch(*(miniature_of(Image.open(file).convert("RGB")) for file in (old, new)))


def edited_copies(folder: Path) -> list[list[object]]:
    """Return for each edit how many copies are grouped by pixels and by vectors, and how many keep their answers."""
    rng = np.random.default_rng(0)
    (folder / "images").mkdir()
    pairs: dict[str, list[tuple[Path, Path]]] = {edit: [] for edit in EDITS}
    for name in SETS:
        ids = rng.choice(LabelledSet.read(name).ids, (len(EDITS), PHOTOS_FOR_EACH_EDIT), replace=False)
        for (edit, apply), keys in zip(EDITS.items(), ids, strict=True):
            for key in keys:
                stem = f"{Path(name).name} {Path(key).stem}"
                original, copy = folder / f"images/{stem}.jpg", folder / f"images/{stem} edited.jpg"
                shutil.copy(data(name) / "images" / key, original)
                apply(Image.open(original).convert("RGB")).save(copy, quality=_JPEG_QUALITY)
                pairs[edit].append((original, copy))
    collection = pliant.Collection.create(folder / "c.pliant")
    collection.index(folder / "images")

    ways = [[set(group) for group in collection.duplicates(cosine)] for cosine in (None, SIMILAR)]
    rows: list[list[object]] = []
    for edit, files in pairs.items():
        grouped = [sum({original.name, copy.name} in groups for original, copy in files) for groups in ways]
        rows.append([edit, len(files), *grouped, sum(keeps_answers(*pair) for pair in files)])
    planted = [{original.name, copy.name} for files in pairs.values() for original, copy in files]
    rows.append(["Other groups", "", *(sum(group not in planted for group in groups) for groups in ways), ""])
    return rows


def other_photos(name: str) -> list[list[object]]:
    """Return how often an answer stays when a photo is overwritten by a random one, or by the most similar one."""
    source = LabelledSet.read(name)
    rng = np.random.default_rng(0)
    chosen = rng.choice(len(source.ids), NEIGHBOUR_PAIRS, replace=False)
    nearest = np.argsort(-source.vectors[chosen] @ source.vectors.T, axis=1)[:, 1]
    files = [data(name) / "images" / key for key in source.ids]
    return [
        [
            Path(name).name,
            way,
            sum(keeps_answers(files[old], files[new]) for old, new in zip(chosen, others, strict=True)),
        ]
        for way, others in (("A random photo", np.roll(chosen, 1)), ("The most similar photo", nearest))
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        header = ["Edit", "Copies", "Grouped", f"Grouped by a cosine of {SIMILAR}", "Keep their answers"]
        show("Edited copies", header, edited_copies(Path(folder)))
    rows = [row for name in SETS for row in other_photos(name)]
    show(f"Of {NEIGHBOUR_PAIRS} photos, those that keep their answers", ["Set", "Overwritten by", "Kept"], rows)


if __name__ == "__main__":
    main()
