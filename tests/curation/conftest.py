import pytest
from helpers import detailed
from PIL import ImageDraw

import pliant


@pytest.fixture
def data_set(tmp_path, tiny):
    """Cats and dogs in two splits. Of the test images, 0 has a crop in train and 1 a marked copy; train has a pair."""
    root = tmp_path / "set"
    images = {f"{'test' if n < 4 else 'train'}/{('cat', 'dog')[n % 2]}/{n}.png": detailed(n) for n in range(14)}
    images["train/cat/part.jpg"] = detailed(0).crop((10, 5, 150, 120))
    images["train/dog/marked.png"] = detailed(1)
    ImageDraw.Draw(images["train/dog/marked.png"]).text((8, 8), "(c) Shop", fill="red")
    images["train/cat/small.png"] = detailed(4).reduce(2)
    for name, image in images.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(root / name, quality=90)
    collection = pliant.Collection.create(tmp_path / "set.pliant", tiny)
    collection.index(root)
    return collection
